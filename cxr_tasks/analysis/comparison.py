"""Stored runs, set side by side: each group of them is scored, ranked and tested."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cxr_tasks.analysis import baselines, breakdowns, grouping, methods, naming, notes, sources
from cxr_tasks.analysis.grouping import Group
from cxr_tasks.analysis.pairing import are_tiers, as_experiment
from cxr_tasks.analysis.results import Comparison, Effect, Leaderboard, Row
from cxr_tasks.analysis.rows import Settings, comparable, effect_of, require_a_score, row_of
from cxr_tasks.analysis.significance import PairedTest, bootstraps, leaders
from cxr_tasks.analysis.sources import LoadedRun, with_shared_facts
from cxr_tasks.answers import PARSERS
from cxr_tasks.core.notes import Note
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Outcome
from cxr_tasks.core.signature import digest
from cxr_tasks.metrics import catalogue
from cxr_tasks.metrics.bootstrap import Patients
from cxr_tasks.metrics.compute import Plan
from cxr_tasks.metrics.core import Array, Metric, UnavailableError
from cxr_tasks.privacy import restricted
from cxr_tasks.runs import scoring


def compare(paths: Sequence[Path], settings: Settings | None = None) -> Comparison:
    """Compare the runs in some files and folders, with a leaderboard for each benchmark."""
    settings = settings or Settings()
    catalogue.find(settings.options.metrics or ())  # else a wrong name is blamed on each table
    found, on_files = sources.read(paths, settings.options)
    groups = grouping.grouped(found, common=settings.common)
    titles = naming.titles_of(groups)
    boards = tuple(_leaderboard(*each, settings) for each in zip(groups, titles, strict=True))
    said = (*on_files, *notes.why_apart(groups, titles))
    comparison = Comparison(boards, said, settings.resamples, settings.least_patients)
    scored = {name for row in comparison.rows for name in row.scores}
    unscored = {name: why for row in comparison.rows for name, why in row.run.unscored.items()}
    require_a_score(settings.options, scored, unscored)
    return comparison


def _leaderboard(group: Group, title: str, settings: Settings) -> Leaderboard:
    members = with_shared_facts([each.cut(group.studies) for each in group.members])
    on_baselines: list[Note] = []
    if settings.baselines:
        present = [each.run.model.get("name") for each in members]
        made, on_baselines = baselines.runs_like(members[0].run)
        members += [LoadedRun(None, run) for run in made if run.model["name"] not in present]
    plan, wanted = _plan(members, title, settings.options)
    labelled = zip(naming.labels_of(members), members, strict=True)
    rows = comparable([row_of(label, source, plan) for label, source in labelled])
    for name, why in plan.left_out.items():
        if name in (settings.options.metrics or ()) and not any(name in row.scores for row in rows):
            raise UnavailableError(
                f"Cannot compute {name}, and no run has it stored in a comparable form. {why}"
            )
    metrics, shares = _columns(wanted, rows)
    pairs = rows[0].measured.pairs
    patients = Patients(pairs)
    rows, tests = _tested(rows, metrics, shares, patients, settings.resamples)
    by_source = dict(zip(group.members, rows, strict=False))  # the baselines come last
    effects = [
        _effect(by_source[plain], other, plan, settings)
        for plain, other in group.experiments
        if are_tiers(plain.run, other.run) or other.studies.keys() & group.studies.keys()
    ]
    rows.sort(key=lambda row: _rank(row, metrics))
    subgroups = breakdowns.subgroups(rows, metrics, settings.resamples, settings.least_patients)
    board = Leaderboard(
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
        subgroups=tuple(subgroups),
        effects=tuple(sorted(effects, key=lambda each: (_rank(each.plain, metrics), each.name))),
    )
    said = (*notes.notes_on(board, group, settings.least_patients), *on_baselines)
    return replace(board, notes=said, methods=methods.paragraph(board, group, settings.resamples))


def _plan(members: Sequence[LoadedRun], title: str, options: Options) -> tuple[Plan, list[str]]:
    """A table has no metrics of its own, so it takes those of the runs beside it."""
    runs = [each.run for each in members if each.run.task] or [members[0].run]
    defaults = list(dict.fromkeys(name for run in runs for name in run.metrics))
    parser = PARSERS[runs[0].parser]
    options = scoring.narrowed(options, parser, title)
    dataset = max((run.dataset for run in runs), key=restricted.is_restricted)
    plan = scoring.plan(defaults, options, parser, strict=False, has_replies=True, dataset=dataset)
    return plan, scoring.metric_names(defaults, options, parser)


def _columns(
    wanted: Sequence[str], rows: Sequence[Row]
) -> tuple[tuple[Metric, ...], tuple[Metric, ...]]:
    """The metrics to rank by, and the shares that stand beside the outcomes."""
    beside = PARSERS[rows[0].run.parser].shares
    outcomes = [f"replies_{outcome}" for outcome in Outcome]
    names = [name for name in wanted if any(name in row.scores for row in rows)]
    return (
        tuple(catalogue.find(name for name in names if name not in beside)),
        tuple(catalogue.find(name for name in names if name in beside and name not in outcomes)),
    )


def _tested(
    rows: Sequence[Row],
    ranked: Sequence[Metric],
    shares: Sequence[Metric],
    patients: Patients,
    resamples: int,
) -> tuple[list[Row], list[PairedTest]]:
    """The rows with their intervals from so many resamples, and the tests."""
    shown, scores, tests = [*ranked, *shares], {row.label: dict(row.scores) for row in rows}, {}
    runs = {row.label: row.measured for row in rows}
    for metric, bootstrap in bootstraps(shown, runs, patients, resamples):
        tests[metric] = bootstrap.tests(metric) if metric in ranked else []
        for label, estimate in bootstrap.estimates(metric).items():
            scores[label][metric.name] = replace(scores[label][metric.name], **asdict(estimate))

    def answered(label: str, values: Array) -> Array:
        return np.where([[pair.is_answered] for pair in runs[label].pairs], values, 0.0)

    partial = {row.label: row.measured for row in rows if row.answered}
    for metric, bootstrap in bootstraps(shown, partial, patients, resamples, answered):
        for label, estimate in bootstrap.estimates(metric).items():
            if (score := scores[label][metric.name]).answered:
                alone = replace(score.answered, **asdict(estimate))
                scores[label][metric.name] = replace(score, answered=alone)
    rows = [replace(row, scores=scores[row.label]) for row in rows]
    return rows, [test for metric in ranked for test in tests[metric]]


def _effect(plain: Row, other: LoadedRun, plan: Plan, settings: Settings) -> Effect:
    experiment = as_experiment(LoadedRun(plain.file, plain.run), other)
    effect = effect_of(experiment, plan, settings, plain)
    return replace(effect, other=comparable([plain, effect.other])[1])


def _rank(row: Row, metrics: Sequence[Metric]) -> tuple[bool, float, str]:
    score = row.scores.get(metrics[0].name) if metrics else None
    if score is None or score.value is None:
        return True, 0, row.label
    return False, score.value if metrics[0].higher_is_better is False else -score.value, row.label


def _shared_benchmark(group: Group) -> dict[str, str]:
    first, *others = map(grouping.whole_benchmark, group.signed_runs)
    shared = {key: its for key, its in first.items() if all(its == run.get(key) for run in others)}
    return shared | {"n": str(len(group.studies)), "studies": digest(sorted(group.studies.items()))}
