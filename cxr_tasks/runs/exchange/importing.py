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
from cxr_tasks.core.samples import Sample, SentImage
from cxr_tasks.core.signature import Signature
from cxr_tasks.files.columns import shown
from cxr_tasks.files.hashes import hashes_of
from cxr_tasks.runs import scoring
from cxr_tasks.runs.exchange import inputs, matching, predictions
from cxr_tasks.runs.exchange.predictions import Prediction
from cxr_tasks.runs.predictions_table import size_of
from cxr_tasks.runs.run import IMPORTED_BACKEND, Run
from cxr_tasks.tasks import presentation, questions
from cxr_tasks.tasks.presentation import Presentation
from cxr_tasks.tasks.registry import Task

logger = logging.getLogger(__name__)

_VIEWS_FROM_PIXELS = ("openi",)  # without its files, other studies would have a frontal image
_NO_SIZE = (1, 1)  # for a missing prediction, which has no box to scale
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class ImportSettings:
    """The flags of `cxr-tasks import`."""

    model: str
    missing: str = "stop"  # or "empty", or "skip"
    duplicates: str = "stop"  # or "first"
    inputs: str | None = None  # "own" or "exported"; None: as the file tells
    id_column: str | None = None
    prediction_column: str | None = None


def run_from(
    path: Path, task: Task, options: Options, settings: ImportSettings
) -> tuple[Run, Release]:
    """Join a file's predictions to a task's questions. Also return the data that was read."""
    kinds = task.parser.kinds
    rows = predictions.read(
        path,
        is_text=kinds == (Kind.TEXT,),
        id_column=settings.id_column,
        column=settings.prediction_column,
    )
    releases: questions.Releases = {}
    whole = questions.for_task(task, replace(options, limit=None, shard=None), releases=releases)
    is_cut = options.limit or options.shard
    selected = questions.for_task(task, options, releases=releases) if is_cut else whole
    if task.dataset in _VIEWS_FROM_PIXELS:
        questions.check_images([each for each in selected.questions if not _has_its_files(each)])
    setup = presentation.for_task(task, options, selected.questions, settings.model)
    signature = setup.signed(selected.signature)
    source = _source(path, rows, task, signature, settings.inputs)
    found = matching.match(
        rows, whole.questions, whole.release.studies, any_view=not task.parser.reads_boxes
    )
    _warn_of_rows(found, path, task, settings)
    missing = _missing(selected.questions, found, path, task, settings)
    asked = [q for q in selected.questions if q.id in found.chosen or settings.missing == "empty"]
    replies = {key: row.reply for key, row in found.chosen.items()}
    samples = [
        replace(sample, reply=replies.get(sample.id, ""))
        for sample in _as_shown(asked, found.chosen, setup, source, path)
    ]
    _warn_of_references(samples, path)
    has_no_key = selected.release.submit is not None
    defaults, named = ((), Options()) if has_no_key else (task.default_metrics, options)
    run = Run(
        samples=samples,
        parser=task.protocol.parser,
        metrics=scoring.metric_names(defaults, named, task.parser),
        signature=_signed(signature, source, missing, len(found.conflicts), settings),
        task=task.name,
        task_version=task.version,
        dataset=task.dataset,
        shard=options.shard,
        whole=selected.whole,
        model={"name": settings.model, "backend": IMPORTED_BACKEND},
        box_dialect=setup.dialect.as_json() if setup.dialect else None,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        software={"cxr-tasks": __version__},
        counts=selected.counts,
    )
    return run, selected.release


def _has_its_files(question: Question) -> bool:
    return all(image.path.is_file() for image in question.images)


def _source(
    path: Path, rows: Sequence[Prediction], task: Task, signature: Signature, stated: str | None
) -> str | None:
    """Tell what the model was given: "exported", "own", or None where nobody has said.

    Tasks share ids, so lines that we exported are held to what they were exported for.
    """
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


def _warn_of_rows(found: matching.Match, path: Path, task: Task, settings: ImportSettings) -> None:
    empty = [row for row in found.chosen.values() if not row.reply.strip()]
    for what, rows in (
        ("ids matched in another spelling", found.in_another_spelling),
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
        if settings.duplicates != "first":
            raise SetupError(f"{fault} Keep one row for each, or add --duplicates first.")
        logger.warning("%s The first of each is kept.", fault)


def _missing(
    asked: Sequence[Question],
    found: matching.Match,
    path: Path,
    task: Task,
    settings: ImportSettings,
) -> int:
    missing = [question.id for question in asked if question.id not in found.chosen]
    if len(missing) == len(asked):
        raise SetupError(
            f"{path}: no id matches {task.name}, whose ids are like {some_of(missing[:2])}. Check "
            "the task and --id-column. `cxr-tasks export inputs` lists the ids."
        )
    fault = f"{path}: {len(missing):,} of {len(asked):,} ids are missing ({some_of(missing)})."
    if missing and settings.missing == "stop":
        raise SetupError(
            f"{fault} Add them, or score them as empty replies with --missing empty, or leave "
            "them out with --missing skip, which makes it another benchmark."
        )
    if missing:
        fate = "left out" if settings.missing == "skip" else "scored as empty replies"
        logger.warning("%s They are %s.", fault, fate)
    return len(missing)


def _as_shown(
    asked: Sequence[Question],
    chosen: Mapping[str, Prediction],
    setup: Presentation,
    source: str | None,
    path: Path,
) -> list[Sample]:
    """The samples without replies. Images are needed only where a score depends on them."""
    if (setup.recipe or setup.control) and source != "exported":
        raise SetupError(
            "The images are degraded or replaced, so the model must be given the pixels of "
            "`cxr-tasks export inputs --images`. If it was, add --inputs exported."
        )
    needs_sizes = setup.dialect and (setup.dialect.needs_size or setup.recipe)
    if source == "exported" and (needs_sizes or all(map(_has_its_files, asked))):
        ours = setup.samples(asked, questions.check_images(asked))
        hashes = hashes_of([image.path for question in asked for image in question.images])
        return [replace(it, images=[image.hashed(hashes) for image in it.images]) for it in ours]
    sent = {}
    if setup.dialect and needs_sizes:
        sent = _sent_images(asked, chosen, setup.dialect.name, source, path)
    return [
        Sample(
            question.id,
            "",
            question.reference,
            question.patient,
            images=sent.get(question.id, ()),
            facts=question.facts if source == "exported" else replace(question.facts, given=None),
        )
        for question in asked
    ]


def _sent_images(
    asked: Sequence[Question],
    chosen: Mapping[str, Prediction],
    dialect: str,
    source: str | None,
    path: Path,
) -> dict[str, list[SentImage]]:
    """Each question's first image, at the size that its row states, or else at its file's."""
    sizes = {}
    for key, row in chosen.items():
        try:
            if size := size_of(row.size_px):
                sizes[key] = size
        except ValueError as error:
            raise SetupError(f"{path}, {row.place}: {error}.") from None
    if unsized := [each for each in asked if each.id in chosen and each.id not in sizes]:
        if source is None:
            raise SetupError(
                f"Boxes in the dialect {dialect} depend on the size of the image that the model "
                f"was given, which {path} does not tell for {len(unsized):,} predictions. Add the "
                "columns width and height, or --inputs own if it was given the dataset's files, or "
                "--inputs exported if it was given the pixels of `cxr-tasks export inputs`."
            )
        unsized = [each for each in asked if each.id not in sizes]  # the files are at hand, then
        files = questions.check_images(unsized)
        sizes |= {each.id: files[each.images[0].path].size_px for each in unsized}
    sent = {}
    for question in asked:
        image, size = question.images[0], sizes.get(question.id, _NO_SIZE)
        sent[question.id] = [SentImage(image.id, str(image.path), image.view.value, size, size)]
    return sent


def _signed(
    signature: Signature, source: str | None, missing: int, conflicts: int, settings: ImportSettings
) -> Signature:
    adapter: Mapping[str, str] = signature.adapter
    if source != "exported":
        adapter = {key: adapter[key] for key in adapter if key == "boxes"}
    signature = replace(signature, adapter={**adapter, "imported": f"{source or 'own'}-inputs"})
    if conflicts:
        signature = signature.with_adapter(first_of_duplicates=str(conflicts))
    if missing and settings.missing == "skip":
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
            "%s: %s predictions repeat their reference. Is this the file of references?",
            path,
            f"{same} of {len(samples)}",
        )
