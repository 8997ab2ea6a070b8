"""From a stored run to a row of a board."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from cxr_tasks.analysis.grouping import role_of
from cxr_tasks.analysis.results import Row, scorers_of
from cxr_tasks.analysis.sources import Source, blamed
from cxr_tasks.answers import PARSERS
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.notes import Note
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Facts, Outcome
from cxr_tasks.metrics import catalogue
from cxr_tasks.metrics.compute import Measured, Plan, is_current
from cxr_tasks.runs import scoring
from cxr_tasks.runs.run import Run


def with_shared_facts(runs: Sequence[Run]) -> list[Run]:
    """What any run knows of a sample's patient, all get, so that all are resampled alike."""
    samples = [sample for run in reversed(runs) for sample in run.samples]
    patients = {sample.id: sample.patient for sample in samples if sample.patient}
    facts = {each.id: each.facts for each in samples if each.facts != Facts(each.facts.options)}
    return [
        replace(
            run,
            samples=[
                replace(
                    sample,
                    patient=patients.get(sample.id),
                    facts=sample.facts if run.task else facts.get(sample.id, sample.facts),
                )
                for sample in run.samples
            ],
        )
        for run in runs
    ]


def measured_run(source: Source, plan: Plan) -> tuple[Run, Measured]:
    """The run with only the samples that were scored."""
    try:
        scored, measured = scoring.score_and_measure(source.run, plan)
    except SetupError as error:
        raise SetupError(blamed(source.file, error)) from None
    ids = {pair.id for pair in measured.pairs}
    return replace(scored, samples=[each for each in scored.samples if each.id in ids]), measured


def row_of(label: str, source: Source, plan: Plan) -> Row:
    scored, measured = measured_run(source, plan)
    stored = {name: its for name, its in source.run.scores.items() if name in scored.unscored}
    scores = {**stored, **scored.scores}
    role, outcomes = role_of(scored), _outcomes(scored)
    count = sum(pair.is_answered for pair in measured.pairs)
    answered = count if 0 < count < len(measured.pairs) else None
    copied = frozenset(stored)
    return Row(label, role, source.file, scored, measured, scores, copied, outcomes, answered)


def require_a_score(options: Options, scored: Collection[str], unscored: Mapping[str, str]) -> None:
    """Raise if none of the metrics that the user named has a score."""
    named = [metric.name for metric in catalogue.find(options.metrics or ())]
    failed = scoring.by_reason({name: unscored[name] for name in named if name in unscored})
    if failed and not any(name in scored for name in named):
        faults = (f"Cannot compute {', '.join(names)}. {why}" for why, names in failed.items())
        raise SetupError("\n".join(faults))


def comparable(rows: Sequence[Row]) -> list[Row]:
    """The rows without the stored scores that cannot stand beside the others."""
    current = [_without(row, set(_outdated(row)), "an earlier version made them") for row in rows]
    mixed = {name for row in current for name in row.stored if len(scorers_of(name, current)) > 1}
    return [_without(row, mixed & row.stored, "the runs' scorers differ") for row in current]


def _outdated(row: Row) -> Iterator[str]:
    parser = f"parser:{PARSERS[row.run.parser].identity}|"
    for name in row.stored:
        signature = row.scores[name].signature
        if parser not in signature or not is_current(signature):
            yield name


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
