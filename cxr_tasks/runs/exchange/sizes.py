"""What an imported reply's model was shown. Images are needed only where a score depends on it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Question
from cxr_tasks.core.samples import Sample, SentImage
from cxr_tasks.files.hashes import hashes_of
from cxr_tasks.runs import predictions_table
from cxr_tasks.runs.exchange.predictions import Prediction
from cxr_tasks.tasks import questions
from cxr_tasks.tasks.presentation import Presentation

_UNSEEN = (1, 1)  # for a missing prediction, which has no box to scale


def with_sizes(
    samples: Sequence[Sample],
    asked: Sequence[Question],
    chosen: Mapping[str, Prediction],
    setup: Presentation,
    source: str | None,
    path: Path,
) -> list[Sample]:
    """`source` is "exported" or "own", or None where neither the user nor the file has told."""
    dialect = setup.dialect
    if (setup.recipe or setup.control) and source != "exported":
        raise SetupError(
            "The images are degraded or replaced, so the model must be given the pixels of "
            "`cxr-tasks export inputs --images`. If it was, add --inputs exported."
        )
    needs_sizes = dialect is not None and bool(dialect.needs_size or setup.recipe)
    files = [image.path for question in asked for image in question.images]
    if source == "exported" and (needs_sizes or all(map(Path.is_file, files))):
        ours, hashes = setup.samples(asked, questions.check_images(asked)), hashes_of(files)
        return [
            replace(its, reply=each.reply, images=[image.hashed(hashes) for image in its.images])
            for its, each in zip(ours, samples, strict=True)
        ]
    if not (dialect and needs_sizes):
        return list(samples)
    stated = {key: _stated(row, path) for key, row in chosen.items() if any(row.size_px)}
    unsized = [each for each in asked if each.id in chosen and each.id not in stated]
    if unsized and source is None:
        raise SetupError(
            f"Boxes in the dialect {dialect.name} depend on the size of the image that the model "
            f"was given, which {path} does not tell for {len(unsized):,} predictions. Add the "
            "columns width and height, or --inputs own if it was given the dataset's files, or "
            "--inputs exported if it was given the pixels of `cxr-tasks export inputs`."
        )
    if unsized:  # the files are at hand, then
        unsized = [each for each in asked if each.id not in stated]
    own = questions.check_images(unsized)
    sizes = stated | {each.id: own[each.images[0].path].size_px for each in unsized}
    return [
        replace(sample, images=[_sent(question, sizes.get(sample.id, _UNSEEN))])
        for sample, question in zip(samples, asked, strict=True)
    ]


def _stated(row: Prediction, path: Path) -> Sequence[int]:
    try:
        return predictions_table.sample_of(row.id, "", "", size_px=row.size_px).images[0].size_px
    except ValueError as error:
        raise SetupError(f"{path}, {row.place}: {error}.") from None


def _sent(question: Question, size_px: Sequence[int]) -> SentImage:
    image = question.images[0]
    return SentImage(image.id, str(image.path), image.view.value, size_px, size_px)
