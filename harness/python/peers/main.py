"""Times Hone and its peers side by side, in interleaved rounds."""

import argparse
import contextlib
import ctypes
import json
import math
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from peers import race

DEFAULT_PEERS = {
    "cpu": "eager,inductor-frozen,onnxruntime,openvino",
    "cuda": "eager,inductor-frozen,cudnn-fused",
}


def seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/peers", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="+", metavar="CASE", help="such as resnet18/b1, or a whole suite such as resnet18")
    add("--device", choices=list(DEFAULT_PEERS), default="cpu", help="default: cpu")
    add(
        "--peers",
        metavar="NAME,...",
        help="; ".join(f"default on {d}: {p}" for d, p in DEFAULT_PEERS.items()),
    )
    add("--rounds", type=count, default=5, help="default: 5")
    add("--seconds", type=seconds, default=0.5, help="of timing for each peer in each round; default: 0.5")
    add("--threads", type=count, default=len(os.sched_getaffinity(0)), help="default: all allowed cores")
    add("--budget", type=seconds, default=30, help="seconds that bench may tune each case; default: 30")
    add("--no-tune", action="store_true", help="time the store's winners, or Hone's defaults")
    add("--build", type=Path, metavar="DIR", help="use DIR/bin/bench as it is, in place of scripts/bench")
    add("--results", type=Path, metavar="DIR", help="Hone's store; default: a temporary one")
    add("--json", action="store_true", help="one object for each case, in place of a Markdown table")
    return parser


def choose(
    parser: argparse.ArgumentParser, words: Iterable[str], known: Iterable[str], kind: str
) -> list[str]:
    """The known names that each word gives, whole or as the part before a slash."""
    chosen = []
    for word in words:
        matches = [name for name in known if word in (name, name.partition("/")[0])]
        if not matches:
            parser.error(f"unknown {kind} {word!r}; there are: {', '.join(known)}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def help_the_peers() -> None:
    """Settings without which PyTorch is far from its best. They must precede its import."""
    # Keep freed blocks in the process: with glibc's defaults, page faults cost up to five times the work.
    mmap_max, trim_threshold, top_pad = -4, -1, -2
    for knob, value in (mmap_max, 0), (trim_threshold, 2**31 - 1), (top_pad, 256 << 20):
        ctypes.CDLL(None).mallopt(knob, value)
    # conda-forge's Inductor fails its vector probe without SLEEF, and then emits scalar code.
    if (sleef := Path(sys.prefix, "lib/libsleef.so.3")).exists():
        ctypes.CDLL(str(sleef), ctypes.RTLD_GLOBAL)
        os.environ["LD_PRELOAD"] = str(sleef)


def bench_command(options: argparse.Namespace, checkout: Path, scratch: Path) -> list[str]:
    program = options.build / "bin/bench" if options.build else checkout / "scripts/bench"
    command = [str(program), "--json", "--counters", "none", "--device", options.device]
    command += ["--results", str(options.results or scratch / "results")]
    if options.device == "cuda":
        return [*command, "--set", "matmul_precision=high"]  # as the peers have it
    return [*command, "--threads", str(options.threads)]


def print_case(case: str, entries: list[race.Entry], options: argparse.Namespace) -> None:
    if options.json:
        rows = [race.json_row(entry, entries) for entry in entries]
        print(json.dumps({"case": case, "device": options.device, "contestants": rows}), flush=True)
    else:
        print("\n".join(race.markdown_row(case, entry, entries) for entry in entries), flush=True)


def main(checkout: Path) -> int:
    """Returns 1 if some case lacks Hone's time or any peer's."""
    parser = make_parser()
    options = parser.parse_args()
    if options.build and not (options.build / "bin/bench").is_file():
        parser.error(f"there is no {options.build / 'bin/bench'}")
    help_the_peers()
    try:
        from peers import contestants, measure, workloads
    except ImportError as cause:
        sys.exit(f"peers: {cause}; run this with a Python that has PyTorch: PYTHON scripts/peers ...")
    cases = choose(parser, options.cases, workloads.CASES, "case")
    peers = choose(
        parser, (options.peers or DEFAULT_PEERS[options.device]).split(","), contestants.PEERS, "peer"
    )

    complete = True
    with tempfile.TemporaryDirectory(prefix="hone-peers-") as scratch:
        bench = bench_command(options, checkout, Path(scratch))
        tuning = None if options.no_tune else ["--budget", str(options.budget)]
        settings = measure.Settings(
            options.device, options.threads, options.rounds, options.seconds, bench, tuning
        )
        try:
            measure.set_up_torch(settings)
        except race.UnavailableError as cause:
            sys.exit(f"peers: {cause}")
        if not options.json:
            print(race.MARKDOWN_HEADER)
        for case in cases:
            # Some peers chatter on standard output.
            with tempfile.TemporaryDirectory(dir=scratch) as folder, contextlib.redirect_stdout(sys.stderr):
                entries = measure.race_case(case, [race.HONE, *peers], Path(folder), settings)
            print_case(case, entries, options)
            complete = complete and bool(entries[0].samples) and race.best_peer(entries) is not None
    return 0 if complete else 1
