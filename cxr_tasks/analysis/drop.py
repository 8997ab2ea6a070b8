"""How much a score falls from a baseline run to one under a worse condition."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from cxr_tasks.analysis.case_mix import case_mix
from cxr_tasks.analysis.rounding import interval_end
from cxr_tasks.core.alignment import aligned
from cxr_tasks.metrics import intervals
from cxr_tasks.metrics.bootstrap import RESAMPLES, Patients
from cxr_tasks.metrics.compute import Measured
from cxr_tasks.metrics.core import Array, Scorer
from cxr_tasks.metrics.intervals import Estimate as Estimate
from cxr_tasks.privacy.small_groups import LEAST_PATIENTS


@dataclass(frozen=True, slots=True)
class Drop:
    """Above 0 means worse, also for a metric on which lower is better."""

    baseline: float
    score: float
    absolute: Estimate
    relative: Estimate  # as a share of the baseline


@dataclass(frozen=True)
class Drops:
    paired: bool
    n: tuple[int, int]
    metrics: Mapping[str, Drop]
    case_mix: Mapping[str, tuple[float | None, float | None]]  # empty where it is the same


def between(
    baseline: Measured,
    other: Measured,
    times: int = RESAMPLES,
    least_patients: int = LEAST_PATIENTS,
) -> Drops:
    """Both runs are resampled in one draw of patients.

    That pairs the runs where they hold the same studies. Where they do not, it allows for the
    patients who have images in both, and the case mix tells of no group under `least_patients`.
    """
    paired = [pair.id for pair in baseline.pairs] == [pair.id for pair in other.pairs]
    patients = Patients([*baseline.pairs, *other.pairs])
    resamples: dict[Scorer, list[tuple[Array, Array]]] = {}
    drops = {}
    for metric in other.plan.variants:
        scorer = metric.scorer
        if metric.higher_is_better is None or not (
            scorer in baseline.rows and scorer in other.rows
        ):
            continue
        if scorer not in resamples:
            rows = _apart(baseline.rows[scorer].values, other.rows[scorer].values)
            resamples[scorer] = list(zip(rows, patients.resampled(rows, times), strict=True))
        before, after = (intervals.resampled(metric, patients, *its) for its in resamples[scorer])
        if math.isnan(before.value - after.value):
            continue
        sides = (before, after) if metric.higher_is_better else (after, before)
        relative = intervals.relative_fall(before, after, 1 if metric.higher_is_better else -1)
        drops[metric.name] = Drop(before.value, after.value, intervals.difference(*sides), relative)
    mix = {} if paired else case_mix(baseline.pairs, other.pairs, least_patients)
    return Drops(paired, (len(baseline.pairs), len(other.pairs)), drops, mix)


def as_text(drops: Drops, baseline: str, other: str) -> str:
    how = (
        f"paired on {drops.n[0]:,} samples"
        if drops.paired
        else "unpaired, so it mixes the condition with the case mix below"
    )
    rows = [
        (name, f"{drop.baseline:.4f}", f"{drop.score:.4f}", *_cells(drop))
        for name, drop in drops.metrics.items()
    ]
    header = ("metric", "baseline", "score", "drop", "95% interval", "relative", "95% interval")
    blocks = [f"The drop from {baseline} to {other}, {how}:", aligned([header, *rows])]
    if drops.case_mix:
        mix = [
            (trait, *("" if each is None else f"{round(each, 3):,}" for each in both))
            for trait, both in drops.case_mix.items()
        ]
        blocks.append(aligned([("case mix", "baseline", "other"), *mix]))
        blocks.append("What is blank or absent is unknown, or tells of too few patients.")
    return "\n\n".join(blocks)


def _apart(first: Array, second: Array) -> list[Array]:
    """Each run's rows, with rows of 0 for the other run's samples."""
    return [np.pad(first, ((0, len(second)), (0, 0))), np.pad(second, ((len(first), 0), (0, 0)))]


def _cells(drop: Drop) -> Iterator[str]:
    for estimate, scale, decimals, unit in (
        (drop.absolute, 1, 4, ""),
        (drop.relative, 100, 1, "%"),
    ):
        value, ends = estimate.value, (estimate.low, estimate.high)
        yield "undefined" if value is None else f"{scale * value:z.{decimals}f}{unit}"
        yield " to ".join(
            interval_end(scale * end, decimals) + unit for end in ends if end is not None
        )
