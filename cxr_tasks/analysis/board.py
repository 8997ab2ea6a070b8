"""Score, rank and test the runs of one group."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from cxr_tasks.analysis import (
    baselines,
    breakdowns,
    drop,
    grouping,
    methods,
    naming,
    pairing,
    remarks,
)
from cxr_tasks.analysis.grouping import Group
from cxr_tasks.analysis.results import Board, Effect, PairedTest, Row
from cxr_tasks.analysis.rows import comparable, row_of, with_shared_facts
from cxr_tasks.analysis.significance import PairedBootstrap, leaders
from cxr_tasks.analysis.sources import Source
from cxr_tasks.answers import PARSERS
from cxr_tasks.core.notes import Note
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Outcome
from cxr_tasks.core.signature import digest
from cxr_tasks.metrics import catalogue
from cxr_tasks.metrics.bootstrap import RESAMPLES, Patients
from cxr_tasks.metrics.compute import Plan
from cxr_tasks.metrics.core import Metric, UnavailableError
from cxr_tasks.privacy import restricted
from cxr_tasks.privacy.small_groups import LEAST_PATIENTS
from cxr_tasks.runs import scoring


@dataclass(frozen=True)
class Settings:
    options: Options = field(default_factory=Options)
    common: bool = False
    baselines: bool = False
    resamples: int = RESAMPLES
    least_patients: int = LEAST_PATIENTS


def board_of(group: Group, title: str, settings: Settings) -> Board:
    runs = with_shared_facts([each.cut(group.studies).run for each in group.members])
    sources = [replace(each, run=run) for each, run in zip(group.members, runs, strict=True)]
    made, on_baselines = _baselines(sources) if settings.baselines else ([], [])
    sources += made
    plan, wanted = _plan(sources, title, settings.options)
    labelled = zip(naming.labels_of(sources), sources, strict=True)
    rows = comparable([row_of(label, source, plan) for label, source in labelled])
    metrics, shares = _columns(wanted, rows)
    for name, why in plan.left_out.items():
        if name in (settings.options.metrics or ()) and not any(name in row.scores for row in rows):
            raise UnavailableError(
                f"Cannot compute {name}, and no run has it stored in a comparable form. {why}"
            )
    pairs = rows[0].measured.pairs
    patients = Patients(pairs)
    rows, tests = _tested(rows, [*metrics, *shares], metrics, patients, settings.resamples)
    by_source = dict(zip(group.members, rows, strict=False))  # the baselines come last
    effects = [
        _effect(by_source[plain], other, plan, settings)
        for plain, other in group.experiments
        if pairing.are_tiers(plain.run, other.run) or other.studies.keys() & group.studies.keys()
    ]
    rows.sort(key=lambda row: _rank(row, metrics))
    board = Board(
        title=title,
        benchmark=_shared_benchmark(group),
        condition=group.condition,
        n=len(pairs),
        patients=patients.count if any(each.patient for each in pairs) else None,
        metrics=metrics,
        shares=shares,
        rows=tuple(rows),
        tests=tuple(tests),
        leaders=dict(leaders(tests, len(rows))),
        per_finding=tuple(breakdowns.per_finding(rows, metrics)),
        subgroups=tuple(
            breakdowns.subgroups(rows, metrics, settings.resamples, settings.least_patients)
        ),
        effects=tuple(sorted(effects, key=lambda each: (_rank(each.plain, metrics), each.name))),
        notes=(),
    )
    notes = (*remarks.notes_on(board, group, settings.least_patients), *on_baselines)
    paragraph = methods.paragraph(board, group, settings.resamples)
    return replace(board, notes=notes, methods=paragraph)


def _baselines(sources: Sequence[Source]) -> tuple[list[Source], list[Note]]:
    """Those that are not among the runs already."""
    present = [each.run.model.get("name") for each in sources]
    made, notes = baselines.runs_like(sources[0].run)
    return [Source(None, run) for run in made if run.model["name"] not in present], notes


def _plan(sources: Sequence[Source], title: str, options: Options) -> tuple[Plan, list[str]]:
    """A table has no metrics of its own, so it takes those of the runs beside it."""
    runs = [each.run for each in sources if each.run.task] or [sources[0].run]
    defaults = list(dict.fromkeys(name for run in runs for name in run.metrics))
    parser = PARSERS[runs[0].parser]
    options = scoring.narrowed(options, parser, title)
    dataset = max((run.dataset for run in runs), key=restricted.is_restricted)
    plan = scoring.plan(defaults, options, parser, strict=False, has_replies=True, dataset=dataset)
    return plan, scoring.metric_names(defaults, options, parser)


def _columns(
    wanted: Sequence[str], rows: Sequence[Row]
) -> tuple[tuple[Metric, ...], tuple[Metric, ...]]:
    beside = PARSERS[rows[0].run.parser].shares
    outcomes = [f"replies_{outcome}" for outcome in Outcome]
    names = [name for name in wanted if any(name in row.scores for row in rows)]
    return (
        tuple(catalogue.find(name for name in names if name not in beside)),
        tuple(catalogue.find(name for name in names if name in beside and name not in outcomes)),
    )


def _tested(
    rows: Sequence[Row],
    shown: Sequence[Metric],
    ranked: Sequence[Metric],
    patients: Patients,
    resamples: int,
) -> tuple[list[Row], list[PairedTest]]:
    """The rows with their intervals from so many resamples, and the tests."""
    scores, tests = {row.label: dict(row.scores) for row in rows}, {}
    masks = {
        row.label: np.array([[pair.is_answered] for pair in row.measured.pairs])
        for row in rows
        if row.answered
    }
    for scorer in dict.fromkeys(metric.scorer for metric in shown):
        measured = {row.label: row.measured.rows.get(scorer) for row in rows}
        blocks = {label: its.values for label, its in measured.items() if its}
        bootstrap = PairedBootstrap(patients, blocks, resamples)
        kept = {label: blocks[label] * mask for label, mask in masks.items() if label in blocks}
        alone = PairedBootstrap(patients, kept, resamples)
        for metric in (each for each in shown if each.scorer == scorer):
            for label, estimate in bootstrap.estimates(metric).items():
                scores[label][metric.name] = replace(scores[label][metric.name], **asdict(estimate))
            for label, estimate in alone.estimates(metric).items():
                score = scores[label][metric.name]
                answered = score.answered and replace(score.answered, **asdict(estimate))
                scores[label][metric.name] = replace(score, answered=answered)
            tests[metric] = bootstrap.tests(metric) if metric in ranked else []
    rows = [replace(row, scores=scores[row.label]) for row in rows]
    return rows, [test for metric in ranked for test in tests[metric]]


def _effect(plain: Row, source: Source, plan: Plan, settings: Settings) -> Effect:
    before, after = (run.signature.condition for run in (plain.run, source.run))
    condition = {key: value for key, value in sorted(after.items()) if before.get(key) != value}
    label = f"{plain.label} ({', '.join(f'{key}: {its}' for key, its in condition.items())})"
    runs = with_shared_facts([plain.run, source.run])
    first, second, notes = pairing.as_experiment(*(Source(None, run) for run in runs))
    _, other = comparable([plain, row_of(label, Source(source.file, second), plan)])
    if len(first.samples) < len(plain.run.samples):
        plain = row_of(plain.label, Source(plain.file, first), plan)
    drops = drop.between(
        plain.measured, other.measured, settings.resamples, settings.least_patients
    )
    return Effect(plain, other, condition, drops, notes)


def _rank(row: Row, metrics: Sequence[Metric]) -> tuple[bool, float, str]:
    score = row.scores.get(metrics[0].name) if metrics else None
    if score is None or score.value is None:
        return True, 0, row.label
    return False, score.value if metrics[0].higher_is_better is False else -score.value, row.label


def _shared_benchmark(group: Group) -> dict[str, str]:
    runs = [each.run for each in group.members if each.run.signature.benchmark]
    first, *others = (
        {**run.signature.benchmark, **grouping.benchmark_of(run)}
        for run in runs or [each.run for each in group.members]
    )
    shared = {key: its for key, its in first.items() if all(its == run.get(key) for run in others)}
    return shared | {"n": str(len(group.studies)), "studies": digest(sorted(group.studies.items()))}
