"""The order of a race and its report, with scripted times."""

import json
import math
import unittest
from collections.abc import Iterable

from peers import race
from peers.race import Entry, Sample, UnavailableError


def scripted(
    name: str, times: Iterable[float], turns: list[str], errors: Iterable[float] = (0, 0, 0)
) -> Entry:
    samples = map(Sample, times, errors)

    def measure() -> Sample:
        turns.append(name)
        if (sample := next(samples, None)) is None:
            raise UnavailableError("it broke")
        return sample

    return Entry(name, measure)


class RaceTest(unittest.TestCase):
    def test_each_round_starts_with_another_entry(self) -> None:
        turns: list[str] = []
        race.run_rounds([scripted(name, [1, 1, 1], turns) for name in "abc"], rounds=3, pause=0)
        self.assertEqual("".join(turns), "abcbcacab")

    def test_ratios_compare_times_of_the_same_round(self) -> None:
        entries = [
            scripted("hone", [10, 30, 20], []),
            scripted("slow", [90, 90, 90], []),
            scripted("fast", [20, 60, 50], []),
        ]
        race.run_rounds(entries, rounds=3, pause=0)
        self.assertEqual(
            race.markdown_row("a/b", entries[2], entries),
            "| a/b | **fast** | 50.00 | 0.0e+00 | 2.00 | 2.00 to 2.50 |",
        )
        self.assertEqual(
            [race.json_row(entry, entries)["best_peer"] for entry in entries], [False, False, True]
        )

    def test_a_failure_voids_its_entry_and_the_ratios(self) -> None:
        entries = [scripted("hone", [10], []), scripted("peer", [20, 20, 20], [])]
        race.run_rounds(entries, rounds=3, pause=0)
        self.assertEqual(race.json_row(entries[0], entries), {"name": "hone", "absent": "it broke"})
        row = race.json_row(entries[1], entries)
        self.assertEqual((row["us"], row["ratio"]), (20, None))

    def test_a_nan_error_shows(self) -> None:
        entries = [scripted("hone", [1, 1, 1], [], errors=[0, math.nan, 0])]
        race.run_rounds(entries, rounds=3, pause=0)
        self.assertIn("| nan |", race.markdown_row("a/b", entries[0], entries))
        self.assertIn('"error": null', json.dumps(race.json_row(entries[0], entries)))
