"""Exports small programs with PyTorch, runs them with `hone run`, and compares with eager PyTorch.

Hone's interpreter shares its composites with the compiler, so only this check can catch a wrong one.
Each case is exported twice: raw, and after run_decompositions(). Needs torch and safetensors, and for
the cases under model/, torchvision.
"""

import argparse
import fnmatch
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from torch_cases import CASES, FORMS, Case

TOLERANCES = {torch.float64: 1e-11, torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}


@dataclass
class Runner:
    """Runs one exported program."""

    command: list[str]
    folder: Path
    input_names: Sequence[str]

    def run(
        self, inputs: Sequence[Tensor], seeds: dict[str, Tensor] | None = None
    ) -> dict[str, Tensor] | str:
        """The outputs, or the message of a refusal."""
        source, target = self.folder / "in.safetensors", self.folder / "out.safetensors"
        dense = (x.clone(memory_format=torch.contiguous_format) for x in inputs)
        save_file(dict(zip(self.input_names, dense, strict=True)) | (seeds or {}), source)
        target.unlink(missing_ok=True)
        command = [*self.command, "--inputs", str(source), "--outputs", str(target)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
        if done.returncode == 1 and not target.exists():
            return done.stderr.strip()
        if done.returncode != 0:
            raise RuntimeError(f"hone exited with {done.returncode}: {done.stderr}")
        return dict(load_file(target))


def was_written(x: Tensor, version: int, old: Tensor) -> bool:
    """A batch norm changes its statistics and not their version."""
    return x._version != version or (x.dtype == torch.float32 and not x.allclose(old, 0, 0, equal_nan=True))


def eager_outputs(module: nn.Module, names: Sequence[str], inputs: Sequence[Tensor]) -> dict[str, Tensor]:
    module = deepcopy(module)
    live = [x.clone() for x in inputs]
    writable = dict(zip(names, live, strict=True)) | dict(module.named_buffers())
    before = {name: (x._version, x.clone()) for name, x in writable.items()}
    with torch.no_grad():
        results = tree_leaves(module(*live))
    outputs = {f"output_{i}": torch.as_tensor(y) for i, y in enumerate(results) if y is not None}
    return outputs | {name: x for name, x in writable.items() if was_written(x, *before[name])}


def eager_gradients(
    module: nn.Module, names: Sequence[str], inputs: Sequence[Tensor]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Random gradients for the outputs, and those that follow for the inputs and parameters."""
    module = deepcopy(module)
    live = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    outputs = {f"grad_output_{i}": y for i, y in enumerate(tree_leaves(module(*live))) if y.requires_grad}
    seeds = {name: torch.randn(y.shape).to(y.dtype) for name, y in outputs.items()}
    named = (*zip(names, live, strict=True), *module.named_parameters())
    leaves = {f"grad_{name}": x for name, x in named if x.requires_grad}
    gradients = torch.autograd.grad(
        list(outputs.values()), list(leaves.values()), list(seeds.values()), materialize_grads=True
    )
    return seeds, dict(zip(leaves, gradients, strict=True))


def differences(got: dict[str, Tensor], wanted: dict[str, Tensor], tolerance: float) -> Iterator[str]:
    if got.keys() != wanted.keys():
        yield f"the outputs are {sorted(got)}, not {sorted(wanted)}"
        return
    for name, want in wanted.items():
        relative = max(tolerance, TOLERANCES[want.dtype]) if want.is_floating_point() else 0.0
        magnitudes = want[want.isfinite()].double().abs()
        absolute = relative * float(magnitudes.median()) if magnitudes.numel() else 0.0
        try:
            torch.testing.assert_close(got[name], want, rtol=relative, atol=absolute, equal_nan=True)
        except AssertionError as error:
            yield f"{name}: {' '.join(str(error).split())}"


def faults(case: Case, runner: Runner) -> Iterator[str]:
    refusals = case.refuses if case.unsupported is None else [(case.example, case.unsupported)]
    for inputs in [case.example, *case.also] if case.unsupported is None else []:
        seeds, wanted = eager_gradients(case.module, runner.input_names, inputs) if case.grad else ({}, {})
        got = runner.run(inputs, seeds)
        if isinstance(got, str):
            yield f"refused: {got}"
        else:
            wanted |= eager_outputs(case.module, runner.input_names, inputs)
            yield from differences(got, wanted, case.tolerance)
    for inputs, words in refusals:
        got = runner.run(inputs)
        if not isinstance(got, str):
            yield f"not refused, though a message with '{words}' was due"
        elif not all(word in got for word in words.split()):
            yield f"the refusal lacks '{words}': {got}"


def check(case: Case, arguments: argparse.Namespace, folder: Path) -> Iterator[str]:
    program = case.export()
    model = folder / "model.pt2"
    command = [arguments.hone, "run", str(model), "--device", arguments.device, "--results", str(folder)]
    command += ["--set", "conv_precision=highest", *["--grad"] * case.grad]
    runner = Runner(command, folder, program.graph_signature.user_inputs)
    for form in (form for form in case.forms if arguments.form in (None, form)):
        torch.export.save(program if form == "raw" else program.run_decompositions(), model)
        yield from (f"{form}: {fault}" for fault in faults(case, runner))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="cases to run, such as 'pool/*'")
    parser.add_argument("--hone", default="build/bin/hone")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "reference"])
    parser.add_argument("--form", choices=FORMS, help="default: both")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    names = [name for name in CASES if any(fnmatch.fnmatch(name, p) for p in arguments.patterns)]
    failed = 0
    for name in names:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = list(check(CASES[name](), arguments, Path(folder)))
            except Exception as error:  # one broken case must not hide the others
                found = [f"{type(error).__name__}: {error}"]
        failed += bool(found)
        for fault in found:
            print(f"FAILED {name}: {fault[:500]}", flush=True)
    print(f"{len(names) - failed} passed, {failed} failed")
    return int(failed > 0 or not names)


if __name__ == "__main__":
    sys.exit(main())
