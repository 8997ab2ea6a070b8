"""From another program's predictions to a run of one of our tasks."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from cxr_tasks import __version__
from cxr_tasks.core.dataset import Release
from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.options import Options
from cxr_tasks.core.records import Kind, Question
from cxr_tasks.core.samples import Sample
from cxr_tasks.core.signature import Signature
from cxr_tasks.files.columns import shown
from cxr_tasks.runs import scoring
from cxr_tasks.runs.exchange import inputs, matching, predictions
from cxr_tasks.runs.exchange.predictions import Prediction
from cxr_tasks.runs.exchange.sizes import with_sizes
from cxr_tasks.runs.run import IMPORTED_BACKEND, Run
from cxr_tasks.tasks import presentation, questions
from cxr_tasks.tasks.registry import Task

logger = logging.getLogger(__name__)

_POSED_FROM_PIXELS = ("openi",)  # which studies have a frontal image
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Choices:
    model: str
    missing: str = "stop"  # or "empty", or "skip"
    duplicates: str = "stop"  # or "first"
    inputs: str | None = None  # "own" or "exported"; None: as the file tells
    id_column: str | None = None
    prediction_column: str | None = None


def run_from(path: Path, task: Task, options: Options, choices: Choices) -> tuple[Run, Release]:
    kinds = task.parser.kinds
    rows = predictions.read(
        path,
        is_text=kinds == (Kind.TEXT,),
        id_column=choices.id_column,
        column=choices.prediction_column,
    )
    releases: questions.Releases = {}
    whole = questions.pose(task, replace(options, limit=None, shard=None), releases=releases)
    is_cut = options.limit or options.shard
    posed = questions.pose(task, options, releases=releases) if is_cut else whole
    if task.dataset in _POSED_FROM_PIXELS:
        questions.check_images([each for each in posed.questions if not _has_its_files(each)])
    setup = presentation.for_task(task, options, posed.questions, choices.model)
    signature = setup.signed(posed.signature)
    source = _source(path, rows, task, signature, choices.inputs)
    found = matching.match(
        rows, whole.questions, whole.release.studies, any_view=not task.parser.reads_boxes
    )
    _report(found, path, task, choices)
    missing = _missing(posed.questions, found, path, task, choices)
    asked = [q for q in posed.questions if q.id in found.chosen or choices.missing == "empty"]
    samples = [_sample(each, found.chosen.get(each.id), source == "exported") for each in asked]
    samples = with_sizes(samples, asked, found.chosen, setup, source, path)
    _warn_of_references(samples, path)
    has_no_key = posed.release.submit is not None
    named = replace(options, metrics=None) if has_no_key else options
    run = Run(
        samples=samples,
        parser=task.protocol.parser,
        metrics=scoring.metric_names(
            () if has_no_key else task.default_metrics, named, task.parser
        ),
        signature=_signed(signature, source, missing, len(found.conflicts), choices),
        task=task.name,
        task_version=task.version,
        dataset=task.dataset,
        shard=options.shard,
        whole=posed.whole,
        model={"name": choices.model, "backend": IMPORTED_BACKEND},
        box_dialect=setup.dialect.as_json() if setup.dialect else None,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        software={"cxr-tasks": __version__},
        counts=posed.counts,
    )
    return run, posed.release


def _has_its_files(question: Question) -> bool:
    return all(image.path.is_file() for image in question.images)


def _source(
    path: Path, rows: Sequence[Prediction], task: Task, signature: Signature, stated: str | None
) -> str | None:
    """Tasks share ids, so lines that we exported are held to what they were exported for."""
    origins = {row.origin[1:] for row in rows if row.origin[0] == inputs.KIND}
    if not origins or stated == "own":
        return stated
    for version, name, signed in sorted(origins):
        if version.isdecimal() and int(version) > inputs.FORMAT:
            raise SetupError(f"{path} was exported by a later release. Upgrade cxr-tasks.")
        if not (version.removesuffix(".0") == str(inputs.FORMAT) and name and signed):
            raise SetupError(
                f"{path} has lines of `export inputs` without their format, task or signature. "
                "Keep those fields, or remove `kind` and add --inputs exported."
            )
        if (name, signed) != (task.name, str(signature)):
            raise SetupError(
                f"{path} answers the inputs of\n  {name} {signed}\nbut this would score it as\n  "
                f"{task.name} {signature}\nRepeat the task and options of the export. If it was "
                "made by an earlier release that asked otherwise, add --inputs own."
            )
    return "exported"


def _report(found: matching.Match, path: Path, task: Task, choices: Choices) -> None:
    empty = [row for row in found.chosen.values() if not row.reply.strip()]
    for what, rows in (
        ("ids matched in another spelling", found.respelled),
        ("of them for another image than the task shows", found.of_other_image),
        (f"extra ids, left out as {task.name} does not ask them", found.extra),
        ("ambiguous ids, left out as each fits several questions", found.ambiguous),
        ("rows left out as another row fits their study better", found.outranked),
        ("duplicate rows with the same prediction, counted once", found.repeated),
        ("empty predictions, scored as such", empty),
    ):
        if rows:
            names = some_of([shown(row.id) for row in rows], shown=3)
            logger.warning("%s: %s %s (%s).", path, f"{len(rows):,}", what, names)
    if found.conflicts:
        places = [
            f"{key} ({some_of([row.place for row in rows], shown=3)})"
            for key, rows in found.conflicts.items()
        ]
        fault = (
            f"{path}: {len(places):,} duplicate ids with different predictions: {some_of(places)}."
        )
        if choices.duplicates != "first":
            raise SetupError(f"{fault} Keep one row for each, or add --duplicates first.")
        logger.warning("%s The first of each is kept.", fault)


def _missing(
    asked: Sequence[Question], found: matching.Match, path: Path, task: Task, choices: Choices
) -> int:
    missing = [question.id for question in asked if question.id not in found.chosen]
    if len(missing) == len(asked):
        raise SetupError(
            f"{path}: no id matches {task.name}, whose ids are like {some_of(missing[:2])}. Check "
            "the task and --id-column. `cxr-tasks export inputs` lists the ids."
        )
    fault = f"{path}: {len(missing):,} of {len(asked):,} ids are missing ({some_of(missing)})."
    if missing and choices.missing == "stop":
        raise SetupError(
            f"{fault} Add them, or score them as empty replies with --missing empty, or leave "
            "them out with --missing skip, which makes it another benchmark."
        )
    if missing:
        fate = "left out" if choices.missing == "skip" else "scored as empty replies"
        logger.warning("%s They are %s.", fault, fate)
    return len(missing)


def _sample(question: Question, prediction: Prediction | None, is_exported: bool) -> Sample:
    facts = question.facts if is_exported else replace(question.facts, given=None)
    reply = prediction.reply if prediction else ""
    return Sample(question.id, reply, question.reference, question.patient, facts=facts)


def _signed(
    signature: Signature, source: str | None, missing: int, conflicts: int, choices: Choices
) -> Signature:
    adapter: Mapping[str, str] = signature.adapter
    if source != "exported":
        adapter = {key: adapter[key] for key in adapter if key == "boxes"}
    signature = replace(signature, adapter={**adapter, "imported": f"{source or 'own'}-inputs"})
    if conflicts:
        signature = signature.with_adapter(first_of_duplicates=str(conflicts))
    if missing and choices.missing == "skip":
        signature = signature.with_benchmark(missing_left_out=str(missing))
    elif missing:
        signature = signature.with_adapter(missing_as_empty=str(missing))
    return signature.with_condition(prompt="unknown")


def _warn_of_references(samples: Sequence[Sample], path: Path) -> None:
    """R2GenGPT writes its references beside its predictions, in the same form."""
    words = [[_WORD.findall(text.lower()) for text in (s.reply, s.reference)] for s in samples]
    same = sum(reply == reference and len(reply) > 8 for reply, reference in words)
    if same > len(samples) / 2:
        logger.warning(
            "%s: %d of %d predictions repeat their reference. Is this the file of references?",
            *(path, same, len(samples)),
        )
