"""Rewrites compiler/tests/exports/, with which the C tests compare Hone and PyTorch where that is absent.

Each case of check_torch.py that is listed here gives an archive, and a safetensors file of its calls:
N/in/NAME and N/out/NAME are the inputs of call N and what eager PyTorch returned.
"""

import io
import json
import zipfile
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from check_torch import eager_outputs
from torch_cases import CASES, Case

FOLDER = Path(__file__).resolve().parents[2] / "compiler/tests/exports"
RAW = """pointwise/functions pointwise/activations pointwise/division pointwise/promotion pointwise/selection
    shape/views shape/movement shape/indexing shape/factories reduce/all reduce/running product/matmul
    product/einsum product/convolution product/transposed product/attention norm/all pool/max pool/average
    resize/all dynamic/arithmetic dynamic/derived dynamic/guard write/views write/inputs control/cond
    state/weights state/buffers state/float8 control/autocast scatter/elements scatter/slices
    scatter/assignments order/ranks data/masks data/items data/counts refuse/ops refuse/training"""
DECOMPOSED = "norm/all write/inputs state/channels-last state/buffers"


def without_traces(entry: dict[str, object]) -> dict[str, object]:
    """Stack traces are most of a graph's text, and name the exporting machine's files."""
    return entry | {"metadata": {}} if "metadata" in entry else entry


def write_archive(program: torch.export.ExportedProgram, path: Path) -> None:
    saved = io.BytesIO()
    torch.export.save(program, saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith("models/model.json"):
                data = json.dumps(json.loads(data, object_hook=without_traces)).encode()
            if "/sample_inputs/" not in name and "/.data/" not in name:
                target.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def write_calls(case: Case, names: list[str], path: Path) -> None:
    tensors: dict[str, Tensor] = {}
    for call, inputs in enumerate([case.example, *case.also]):
        tensors |= {f"{call}/in/{name}": x for name, x in zip(names, inputs, strict=True)}
        tensors |= {f"{call}/out/{name}": y for name, y in eager_outputs(case.module, names, inputs).items()}
    save_file({name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}, path)


def record(name: str, decomposed: bool) -> None:
    torch.manual_seed(0)
    case = CASES[name]()
    program = case.export()
    stem = name.replace("/", "-") + "-decomposed" * decomposed
    write_archive(program.run_decompositions() if decomposed else program, FOLDER / f"{stem}.pt2")
    if case.unsupported is None:
        write_calls(case, program.graph_signature.user_inputs, FOLDER / f"{stem}.safetensors")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for names, decomposed in (RAW, False), (DECOMPOSED, True):
        for name in names.split():
            record(name, decomposed)
