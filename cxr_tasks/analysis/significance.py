"""Intervals and paired tests of several runs on the same samples."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from cxr_tasks.analysis.results import PairedTest
from cxr_tasks.metrics import intervals
from cxr_tasks.metrics.bootstrap import Patients
from cxr_tasks.metrics.core import Array, Metric
from cxr_tasks.metrics.intervals import Estimate, Resampled


class PairedBootstrap:
    """One scorer's rows for each of several runs, by label, resampled in one draw of patients."""

    def __init__(self, patients: Patients, rows: Mapping[str, Array], resamples: int) -> None:
        self._patients = patients
        self._rows = rows
        self._sums = patients.resampled(list(rows.values()), resamples)
        self._scores: dict[Metric, dict[str, Resampled]] = {}

    def scores(self, metric: Metric) -> dict[str, Resampled]:
        if metric not in self._scores:
            self._scores[metric] = {
                label: intervals.resampled(metric, self._patients, rows, sums)
                for (label, rows), sums in zip(self._rows.items(), self._sums, strict=True)
            }
        return dict(self._scores[metric])

    def estimates(self, metric: Metric) -> dict[str, Estimate]:
        return {label: intervals.estimate(its) for label, its in self.scores(metric).items()}

    def tests(self, metric: Metric) -> list[PairedTest]:
        """Test every pair of runs whose scores are defined. They are one family."""
        if metric.higher_is_better is None or not metric.has_interval or self._patients.count < 2:
            return []
        scores = self.scores(metric)
        values = {label: its.value for label, its in scores.items() if math.isfinite(its.value)}
        ranked = sorted(values, key=values.__getitem__, reverse=metric.higher_is_better)
        pairs = list(combinations(ranked, 2))
        higher_first = pairs if metric.higher_is_better else [pair[::-1] for pair in pairs]
        sides = [(scores[higher], scores[lower]) for higher, lower in higher_first]
        chances = [intervals.p_value(*both) for both in sides]
        return [
            PairedTest(metric.name, *pair, intervals.difference(*both), p, p_holm)
            for pair, both, p, p_holm in zip(pairs, sides, chances, holm(chances), strict=True)
        ]


def holm(chances: Sequence[float]) -> list[float]:
    adjusted, highest = list(chances), 0.0
    for rank, place in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        adjusted[place] = highest = max(highest, min(1.0, (len(chances) - rank) * chances[place]))
    return adjusted


def leaders(tests: Sequence[PairedTest], runs: int) -> Iterator[tuple[str, str]]:
    """Each metric on which one of so many runs significantly leads every other, with its label."""
    wins = [(test.metric, test.better) for test in tests if test.significant]
    return (win for win in dict.fromkeys(wins) if wins.count(win) == runs - 1)
