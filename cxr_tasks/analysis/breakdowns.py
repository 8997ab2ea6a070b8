"""Where a score comes from: each finding, and each kind of patient and image."""

from collections.abc import Iterator, Sequence

from cxr_tasks.analysis.results import PerFinding, Row, Subgroup
from cxr_tasks.analysis.significance import bootstraps
from cxr_tasks.analysis.traits import subgroups_of
from cxr_tasks.answers import PARSERS
from cxr_tasks.core.records import Kind
from cxr_tasks.metrics.bootstrap import Patients
from cxr_tasks.metrics.core import Metric
from cxr_tasks.metrics.intervals import Estimate
from cxr_tasks.privacy.small_groups import suppressed

_COUNTS = ("support", "n", "predicted")


def per_finding(rows: Sequence[Row], metrics: Sequence[Metric]) -> list[PerFinding]:
    """Make each metric's table of findings, unless it adds nothing, as micro to macro."""
    tables: list[PerFinding] = []
    for metric in metrics:
        scores = {row.label: row.scores.get(metric.name) for row in rows}
        found = {label: its.per_label for label, its in scores.items() if its and its.per_label}
        first = next(iter(found.values()), {})
        keys = list(dict.fromkeys(key for its in first.values() for key in its))
        candidates = (*metric.name.split("_"), "value", *keys)
        measure = next((it for it in candidates if it in keys and it not in _COUNTS), None)
        if not (measure and ("support" in keys or "n" in keys)):
            continue
        table = PerFinding(
            metric.name,
            metric.name if measure == "value" else measure,
            {name: int(its.get("support") or its.get("n") or 0) for name, its in first.items()},
            {label: {name: its[name].get(measure) for name in its} for label, its in found.items()},
        )
        if not any(_holds(earlier, table) for earlier in tables):
            tables.append(table)
    return tables


def _holds(whole: PerFinding, part: PerFinding) -> bool:
    return part.cases.items() <= whole.cases.items() and all(
        values.items() <= whole.values.get(label, {}).items()
        for label, values in part.values.items()
    )


def subgroups(
    rows: Sequence[Row], metrics: Sequence[Metric], resamples: int, least: int
) -> Iterator[Subgroup]:
    """Score the runs on each group, but for those that tell of under `least` patients."""
    pairs, runs = rows[0].measured.pairs, {row.label: row.measured for row in rows}
    sums = [metric for metric in metrics if metric.has_interval]  # the others need the whole set

    def scored(trait: str, name: str, places: list[int]) -> Subgroup:
        patients = Patients([pairs[place] for place in places])
        scores: dict[str, dict[str, Estimate]] = {label: {} for label in runs}
        for metric, bootstrap in bootstraps(
            sums, runs, patients, resamples, lambda _, it: it[places]
        ):
            for label, estimate in bootstrap.estimates(metric).items():
                scores[label][metric.name] = estimate
        return Subgroup(trait, name, len(places), patients.count, scores)

    are_reports = Kind.TEXT in PARSERS[rows[0].run.parser].kinds
    for trait, groups in subgroups_of(pairs, are_reports=are_reports).items():
        hidden = suppressed({name: [pairs[at] for at in groups[name]] for name in groups}, least)
        for name, places in groups.items():
            yield Subgroup(trait, name) if name in hidden else scored(trait, name, places)
