"""MS-CXR-T: pairs of MIMIC's frontal images, and how five findings changed between them."""

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Change, Study
from cxr_tasks.datasets.mimic import forms, layout
from cxr_tasks.datasets.mimic.exams import Film, described, film_at, read_metadata
from cxr_tasks.datasets.mimic.pixels import find_pixels
from cxr_tasks.files.tables import Row, read_table

VERSION = 1

_PAIRS = 1045
_IMAGE_COLUMNS = ("dicom_id", "previous_dicom_id")
_FINDINGS = {
    f"{name.lower().replace(' ', '_')}_progression": name
    for name in ("Consolidation", "Edema", "Pleural Effusion", "Pneumonia", "Pneumothorax")
}
_CHANGES = {"improving": Change.IMPROVED, "stable": Change.STABLE, "worsening": Change.WORSENED}
_CHANGE = forms.Form("improving, stable, worsening or empty", "|".join(["", *_CHANGES]))

Pair = tuple[Film, Film]  # the current image, and the earlier one


def read(request: Request) -> Release:
    copy = layout.survey(layout.MS_CXR_T.dataset)
    path = copy.require(layout.MS_CXR_T)
    pairs: dict[Pair, dict[str, Change]] = {}
    for row in read_table(path, (*_IMAGE_COLUMNS, *_FINDINGS)).rows:
        changes = pairs.setdefault(_pair(row), {})
        for name, change in _changes(row).items():
            if changes.setdefault(name, change) is not change:
                raise SetupError(
                    f"{row.where}: contradicts an earlier row for the same two images. Download "
                    "the file again."
                )
    # Only the metadata has the sizes by which a resized copy is known.
    metadata = read_metadata(copy.require(layout.METADATA))
    films = described([film for pair in pairs for film in pair], metadata)
    pixels = find_pixels(copy, films.values())
    studies = [
        Study(
            f"{now.id}_{before.id}",
            (pixels.image(films[now.id]),),
            now.patient,
            prior=Study(before.id, (pixels.image(films[before.id]),), before.patient),
            progression=dict(sorted(changes.items())),
        )
        for (now, before), changes in pairs.items()
    ]
    studies.sort(key=lambda study: study.id)
    name = f"ms-cxr-t.{VERSION}-{pixels.name}"
    return Release(name, path, studies, _PAIRS, {"image pairs": len(studies)})


def _pair(row: Row) -> Pair:
    now, before = (film_at(row.text(column), column, row.where) for column in _IMAGE_COLUMNS)
    if now.patient != before.patient:
        raise SetupError(f"{row.where}: the images are of two patients. Download the file again.")
    return now, before


def _changes(row: Row) -> dict[str, Change]:
    """Labels of every quality count, as they do in the published benchmark."""
    said = {name: _CHANGE.require(row.text(it), it, row.where) for it, name in _FINDINGS.items()}
    return {name: _CHANGES[word] for name, word in said.items() if word}
