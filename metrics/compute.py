"""Run metrics over pairs: each scorer once, then every formula and its interval."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cxr_tasks import notes
from cxr_tasks.errors import SetupError, some_of
from cxr_tasks.metrics import intervals
from cxr_tasks.metrics.bootstrap import Patients
from cxr_tasks.metrics.core import (
    Array,
    Metric,
    Pair,
    PerLabel,
    Rows,
    Runtime,
    Scorer,
    UnavailableError,
)
from cxr_tasks.metrics.intervals import FEW_CASES
from cxr_tasks.notes import Note
from cxr_tasks.signature import Signature, digest

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Score:
    """A value with its 95% interval. Either is None where it is undefined."""

    value: float | None
    signature: str
    low: float | None = None
    high: float | None = None
    stderr: float | None = None
    per_label: PerLabel | None = None
    notes: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Plan:
    """Metrics whose scorers have been checked."""

    variants: Mapping[Metric, str]  # those that can run, with their scorer's name for itself
    left_out: Mapping[str, str]  # the others by name, with the reason
    runtime: Runtime


@dataclass(frozen=True, slots=True)
class Measured:
    """What the scorers made of some pairs."""

    plan: Plan
    pairs: Sequence[Pair]  # by id, so that ranks and shards may deliver them in any order
    rows: Mapping[Scorer, Rows]
    errors: Mapping[Scorer, str]  # of the scorers that crashed
    notes: Sequence[Note] = ()


def plan(metrics: Iterable[Metric], runtime: Runtime, *, required: bool) -> Plan:
    """Check each scorer. One that cannot run is an error if `required`, and else left out."""
    by_scorer: dict[Scorer, list[Metric]] = {}
    metrics = list(metrics)
    if runtime.device not in (None, "cpu") and any(metric.needs for metric in metrics):
        from cxr_tasks.metrics import devices

        devices.choose(runtime)
    for metric in metrics:
        by_scorer.setdefault(metric.scorer, []).append(metric)
    variants: dict[Scorer, str] = {}
    left_out: dict[str, str] = {}
    for scorer, its_metrics in by_scorer.items():
        names = [metric.name for metric in its_metrics]
        try:
            variants[scorer] = scorer.prepare(runtime)
        except UnavailableError as error:
            if required:
                raise UnavailableError(f"Cannot compute {', '.join(names)}. {error}") from error
            left_out |= dict.fromkeys(names, str(error))
    ready = {metric: variants[metric.scorer] for metric in metrics if metric.scorer in variants}
    return Plan(ready, left_out, runtime)


def measure(plan: Plan, pairs: Iterable[Pair]) -> Measured:
    ordered = sorted(pairs, key=lambda pair: pair.id)
    measured = Measured(plan, ordered, *_run_scorers(plan, ordered))
    return replace(measured, notes=(*_counted(measured), *_on_scarce_findings(measured)))


def compute(
    plan: Plan, pairs: Iterable[Pair], signature: Signature
) -> tuple[dict[str, Score], dict[str, str]]:
    measured = measure(plan, pairs)
    notes.warn(measured.notes)
    return summarise(measured, signature)


def summarise(measured: Measured, signature: Signature) -> tuple[dict[str, Score], dict[str, str]]:
    """The scores, and the error of each metric whose scorer crashed."""
    ordered, rows, errors = measured.pairs, measured.rows, measured.errors
    studies = digest([(pair.id, pair.signed or pair.reference) for pair in ordered])
    signature = signature.with_benchmark(
        n=str(len(ordered)), studies=studies, intervals=intervals.VERSION
    )
    patients = Patients(ordered)
    blocks = [its_rows.values for its_rows in rows.values()]
    resamples = dict(zip(rows, patients.resampled(blocks), strict=True))
    scores, failed = {}, {}
    for metric, variant in measured.plan.variants.items():
        if metric.scorer in errors:
            failed[metric.name] = errors[metric.scorer]
        else:
            signed = str(signature.with_benchmark(metric=metric.name, scorer=variant))
            score = _score(metric, signed, rows[metric.scorer], patients, resamples[metric.scorer])
            if metric.by_topic:
                score = replace(score, per_label=_by_topic(metric, ordered, rows[metric.scorer]))
            scores[metric.name] = score
    return scores, failed


def _counted(measured: Measured) -> Iterator[Note]:
    for scorer, name in {it.scorer: name for it, name in measured.plan.variants.items()}.items():
        for note, count in measured.rows[scorer].notes.items() if scorer in measured.rows else ():
            yield Note(f"{name.partition('@')[0]}: {note}: {count}.")


def _on_scarce_findings(measured: Measured) -> Iterator[Note]:
    names: dict[str, list[str]] = {}
    for metric in measured.plan.variants:
        if metric.is_macro and metric.per_label and (rows := measured.rows.get(metric.scorer)):
            labels = metric.per_label(rows.values.sum(axis=0)).items()
            scarce = {name: n for name, its in labels if (n := its["support"]) < FEW_CASES}
            listed = [f"{name} {scarce[name]}" for name in sorted(scarce, key=scarce.__getitem__)]
            names.setdefault(some_of(listed), []).append(metric.name)
    for findings in filter(None, names):
        yield Note(
            f"{some_of(names[findings], shown=3)}: findings with under {FEW_CASES} cases make a "
            "macro score unsteady, and one with no case counts as 0.",
            f"Cases: {findings}.",
        )


def _run_scorers(plan: Plan, pairs: Sequence[Pair]) -> tuple[dict[Scorer, Rows], dict[Scorer, str]]:
    rows, errors = {}, {}
    for scorer, variant in {metric.scorer: name for metric, name in plan.variants.items()}.items():
        try:
            rows[scorer] = scorer.rows(pairs, plan.runtime)
        except SetupError as error:
            errors[scorer] = str(error)
        except Exception as error:  # the other scorers' work must survive
            logger.exception("The scorer %s crashed.", variant)
            errors[scorer] = f"{type(error).__name__}: {error}"
    return rows, errors


def _by_topic(metric: Metric, pairs: Sequence[Pair], rows: Rows) -> PerLabel | None:
    topics = np.array([pair.facts.topic for pair in pairs])
    per_topic: PerLabel = {}
    for topic in filter(None, np.unique(topics).tolist()):
        its_rows = rows.values[topics == topic]
        if not math.isnan(value := float(metric.formula(its_rows.sum(axis=0)))):
            per_topic[topic] = {"value": value, "n": len(its_rows)}
    return per_topic or None


def _score(metric: Metric, signature: str, rows: Rows, patients: Patients, drawn: Array) -> Score:
    found = intervals.estimate(intervals.resampled(metric, patients, rows.values, drawn))
    if found.value is None:
        return Score(None, signature, notes=rows.notes)
    per_label = metric.per_label(rows.values.sum(axis=0)) if metric.per_label else None
    return Score(found.value, signature, found.low, found.high, found.stderr, per_label, rows.notes)
