"""Score stored runs: one as a row of a leaderboard, and two as the effect of a condition."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cxr_tasks.analysis import drop
from cxr_tasks.analysis.grouping import role_of
from cxr_tasks.analysis.pairing import Experiment
from cxr_tasks.analysis.results import Effect, Row, condition_name, scorers_of
from cxr_tasks.analysis.sources import LoadedRun, message_with
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.notes import Note
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Outcome
from cxr_tasks.metrics import catalogue
from cxr_tasks.metrics.bootstrap import RESAMPLES
from cxr_tasks.metrics.compute import Plan
from cxr_tasks.privacy.small_groups import LEAST_PATIENTS
from cxr_tasks.runs import scoring
from cxr_tasks.runs.run import Run


@dataclass(frozen=True)
class Settings:
    """The flags of `cxr-tasks compare` and `cxr-tasks drop`."""

    options: Options = field(default_factory=Options)
    common: bool = False
    baselines: bool = False
    resamples: int = RESAMPLES
    least_patients: int = LEAST_PATIENTS


def row_of(label: str, source: LoadedRun, plan: Plan) -> Row:
    """Score a run. Where a scorer cannot run, the record's own score stands in."""
    try:
        run, measured = scoring.score_and_measure(source.run, plan)
    except SetupError as error:
        raise SetupError(message_with(source.file, error)) from None
    ids = {pair.id for pair in measured.pairs}
    run = replace(run, samples=[each for each in run.samples if each.id in ids])
    stored = {name: its for name, its in source.run.scores.items() if name in run.unscored}
    answered = sum(pair.is_answered for pair in measured.pairs)
    return Row(
        label=label,
        role=role_of(run),
        file=source.file,
        run=run,
        measured=measured,
        scores={**stored, **run.scores},
        stored=frozenset(stored),
        outcomes=_outcomes(run),
        answered=answered if 0 < answered < len(ids) else None,
    )


def effect_of(
    experiment: Experiment, plan: Plan, settings: Settings, whole: Row | None = None
) -> Effect:
    """Measure the drops of an experiment. `whole` is the plain run's row, if it has one."""
    before, after = (each.run.signature.condition for each in (experiment.plain, experiment.other))
    condition = {key: value for key, value in sorted(after.items()) if before.get(key) != value}
    plain = whole
    if not plain or len(experiment.plain.run.samples) < len(plain.run.samples):
        plain = row_of(whole.label if whole else "", experiment.plain, plan)
    other = row_of(f"{plain.label} ({condition_name(condition)})", experiment.other, plan)
    drops = drop.between(
        plain.measured, other.measured, settings.resamples, settings.least_patients
    )
    return Effect(plain, other, condition, drops, experiment.notes)


def require_a_score(options: Options, scored: Collection[str], unscored: Mapping[str, str]) -> None:
    """Raise if none of the metrics that the user named has a score."""
    named = [metric.name for metric in catalogue.find(options.metrics or ())]
    failed = {name: unscored[name] for name in named if name in unscored}
    if failed and not any(name in scored for name in named):
        raise scoring.cannot_compute(failed)


def comparable(rows: Sequence[Row]) -> list[Row]:
    """Return the rows without the stored scores that cannot stand beside the others."""
    current = [_without(row, _outdated(row), "an earlier version made them") for row in rows]
    mixed = {name for row in current for name in row.stored if len(scorers_of(name, current)) > 1}
    return [_without(row, mixed & row.stored, "the runs' scorers differ") for row in current]


def _outdated(row: Row) -> set[str]:
    run = replace(row.run, scores=row.scores)
    return {name for name in row.stored if not scoring.has_current_score(run, name)}


def _without(row: Row, names: set[str], why: str) -> Row:
    if not names:
        return row
    note = Note(
        f"Stored scores are left out, as {why}: {', '.join(sorted(names))}.",
        "Where the scorer can run, `cxr-tasks score RECORD --save` renews them.",
    )
    return replace(
        row,
        scores={name: score for name, score in row.scores.items() if name not in names},
        stored=row.stored - names,
        measured=replace(row.measured, notes=(*row.measured.notes, note)),
    )


def _outcomes(run: Run) -> dict[str, float | None]:
    counts, size = scoring.outcomes(run), len(run.samples)
    shares = {each.value: counts.get(each, 0) / size for each in Outcome if each is not Outcome.OK}
    flags = [sample.answer.cut_off for sample in run.samples if sample.answer]
    # Unless the back end tells, only some of the cut replies can be seen.
    is_known = any(flags) or None not in flags
    return {**shares, "cut_off": flags.count(True) / size if is_known else None}
