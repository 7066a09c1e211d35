"""Interleaved timing, and its report. A machine drifts, so only times from the same rounds are compared."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

HONE = "hone"


class UnavailableError(Exception):
    """A contestant cannot run this case here. The message says why."""


@dataclass(frozen=True)
class Sample:
    us: float  # one call; device time on CUDA
    error: float  # relative L2 distance from float64
    call_us: float | None = None  # on CUDA, one call with its launch


@dataclass
class Entry:
    name: str
    measure: Callable[[], Sample] | None = None
    samples: list[Sample] = field(default_factory=list)
    absent: str = ""  # why there are no samples

    @property
    def us(self) -> float:
        return statistics.median(sample.us for sample in self.samples)

    @property
    def call_us(self) -> float | None:
        times = [sample.call_us for sample in self.samples if sample.call_us is not None]
        return statistics.median(times) if times else None

    @property
    def error(self) -> float:
        return worst([sample.error for sample in self.samples])


def worst(errors: Sequence[float]) -> float:
    """Unlike max, this never hides a NaN."""
    return math.nan if any(map(math.isnan, errors)) else max(errors)


def run_rounds(entries: Sequence[Entry], rounds: int, pause: float) -> None:
    """Each round starts with another entry. The pause lets the last one's threads stop spinning."""
    for number in range(rounds):
        first = number % len(entries)
        for entry in (*entries[first:], *entries[:first]):
            if entry.measure is None:
                continue
            time.sleep(pause)
            try:
                entry.samples.append(entry.measure())
            except UnavailableError as cause:
                entry.measure, entry.samples, entry.absent = None, [], str(cause)


def ratios(peer: Entry, entries: Sequence[Entry]) -> list[float]:
    """The peer's time over Hone's, in each round. Above 1, Hone is faster."""
    hone = next((entry.samples for entry in entries if entry.name == HONE), [])
    return [theirs.us / ours.us for theirs, ours in zip(peer.samples, hone, strict=False)]


def best_peer(entries: Sequence[Entry]) -> Entry | None:
    timed = [entry for entry in entries if entry.name != HONE and entry.samples]
    return min(timed, key=lambda entry: entry.us, default=None)


def json_row(entry: Entry, entries: Sequence[Entry]) -> dict[str, object]:
    if not entry.samples:
        return {"name": entry.name, "absent": entry.absent}
    by_round = ratios(entry, entries)
    return {
        "name": entry.name,
        "us": entry.us,
        "call_us": entry.call_us,
        "rounds_us": [sample.us for sample in entry.samples],
        "error": entry.error if math.isfinite(entry.error) else None,
        "ratio": statistics.median(by_round) if by_round else None,
        "best_peer": entry is best_peer(entries),
    }


MARKDOWN_HEADER = (
    "| Case | Contestant | Time (us) | Error | Time / Hone's | Over the rounds |\n|---|---|--:|--:|--:|---|"
)


def markdown_row(case: str, entry: Entry, entries: Sequence[Entry]) -> str:
    if not entry.samples:
        cells = [entry.name, "", "", "", entry.absent.replace("|", "\\|")]
    else:
        name = f"**{entry.name}**" if entry is best_peer(entries) else entry.name
        cells = [name, f"{entry.us:,.2f}", f"{entry.error:.1e}", "", ""]
        if entry.name != HONE and (by_round := ratios(entry, entries)):
            cells[3:] = f"{statistics.median(by_round):.2f}", f"{min(by_round):.2f} to {max(by_round):.2f}"
    return f"| {case} | {' | '.join(cells)} |"
