"""Turns Hone and each peer into an entry of a race on one case."""

import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from peers import contestants
from peers.contestants import Call
from peers.race import HONE, Entry, Sample, UnavailableError, run_rounds, worst
from peers.workloads import CASES, Case

CALLS_IN_GRAPH = 20  # as bench times Hone
BATCHES = 7


@dataclass(frozen=True)
class Settings:
    device: str
    threads: int
    rounds: int
    seconds: float  # of timing, for each peer in each round
    bench: Sequence[str]  # the command, with the options that hold for every run
    tuning: Sequence[str] | None  # the options of the tuning run, if there is to be one


def set_up_torch(settings: Settings) -> None:
    torch.set_num_threads(settings.threads)
    if settings.device == "cuda":
        if not torch.cuda.is_available():
            raise UnavailableError("PyTorch finds no CUDA device")
        torch.backends.cudnn.benchmark = True
        torch.set_float32_matmul_precision("high")  # TF32 for products as well as convolutions
        torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured


def tensors(result: object) -> list[Tensor]:
    return [torch.as_tensor(leaf).detach().double() for leaf in tree_leaves(result)]


def median_us(call: Call, wait: Callable[[], None], seconds: float) -> float:
    def batch(calls: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    batch(1)  # wakes the threads and fills the caches
    calls = max(1, int(seconds / BATCHES / batch(2)))
    return statistics.median(batch(calls) for _ in range(BATCHES)) * 1e6


def time_peer(call: Call, expected: list[Tensor], settings: Settings) -> Callable[[], Sample]:
    pairs = zip(tensors(call()), expected, strict=True)
    error = worst([float((got - want).norm() / want.norm()) for got, want in pairs])
    if settings.device == "cpu":
        return lambda: Sample(median_us(call, lambda: None, settings.seconds), error)

    graph = torch.cuda.CUDAGraph()  # replaying it leaves Python out of the peer's time
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        for _ in range(CALLS_IN_GRAPH):
            call()
    wait, seconds = torch.cuda.synchronize, settings.seconds / 2
    return lambda: Sample(
        median_us(graph.replay, wait, seconds) / CALLS_IN_GRAPH, error, median_us(call, wait, seconds)
    )


def run_bench(command: Sequence[str]) -> Sample:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.stderr.write(done.stderr)
        raise UnavailableError(f"bench failed with status {done.returncode}")
    row = json.loads(done.stdout)
    return Sample(row["tuned_us"], math.nan if row["error"] is None else row["error"], row.get("call_us"))


def time_hone(case: Case, folder: Path, settings: Settings) -> Callable[[], Sample]:
    model = folder / "model.pt2"
    torch.export.save(torch.export.export(case.module, case.inputs), model)
    command = [*settings.bench, "--model", str(model), *(["--train"] if case.train else [])]
    if settings.tuning is not None:
        run_bench([*command, *settings.tuning])
    return lambda: run_bench([*command, "--no-tune"])


def on_device(case: Case, device: str) -> Case:
    inputs = tuple(x.detach().to(device).requires_grad_(x.requires_grad) for x in case.inputs)
    return Case(case.module.to(device), inputs, case.train)


def race_case(name: str, names: Sequence[str], folder: Path, settings: Settings) -> list[Entry]:
    case = on_device(CASES[name](), settings.device)
    torch.compiler.reset()  # cases share code, and PyTorch limits how often code is recompiled
    entries = [Entry(contestant) for contestant in names]
    with torch.set_grad_enabled(case.train):
        expected = tensors(contestants.exact(case)())
        for entry in entries:
            print(f"{name}: preparing {entry.name}", file=sys.stderr)
            try:
                if entry.name == HONE:
                    entry.measure = time_hone(CASES[name](), folder, settings)
                else:
                    entry.measure = time_peer(contestants.PEERS[entry.name](case, folder), expected, settings)
            except UnavailableError as cause:
                entry.absent = str(cause)
            except Exception as cause:  # each peer has errors of its own, and the others go on
                entry.absent = f"{type(cause).__name__}: {' '.join(str(cause).split())[:200]}"
        print(f"{name}: timing", file=sys.stderr)
        run_rounds(entries, settings.rounds, pause=0.25 if settings.device == "cpu" else 0)
    return entries
