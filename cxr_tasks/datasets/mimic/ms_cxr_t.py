"""MS-CXR-T: pairs of MIMIC's frontal images, and how five findings changed between them."""

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Change, Study
from cxr_tasks.datasets.mimic import layout
from cxr_tasks.datasets.mimic.exams import Film, film_at, with_metadata
from cxr_tasks.datasets.mimic.image_files import find_images
from cxr_tasks.files import spellings
from cxr_tasks.files.tables import Row, read_table

VERSION = 1

_PAIRS = 1045
_IMAGE_COLUMNS = ("dicom_id", "previous_dicom_id")
_FINDINGS = {
    f"{name.lower().replace(' ', '_')}_progression": name
    for name in ("Consolidation", "Edema", "Pleural Effusion", "Pneumonia", "Pneumothorax")
}
_CHANGES = {"improving": Change.IMPROVED, "stable": Change.STABLE, "worsening": Change.WORSENED}

Pair = tuple[Film, Film]  # the current image, and the earlier one


def read(request: Request) -> Release:
    copies = layout.Copies(layout.MS_CXR_T.project)
    path = copies.require(layout.MS_CXR_T)
    pairs: dict[Pair, dict[str, Change]] = {}
    for row in read_table(path, (*_IMAGE_COLUMNS, *_FINDINGS)).rows:
        changes = pairs.setdefault(_pair(row), {})
        # Labels of every quality count, as they do in the published benchmark.
        for column, name in _FINDINGS.items():
            if (change := row.read(column, _change)) and changes.setdefault(
                name, change
            ) is not change:
                raise SetupError(
                    f"{row.where}: contradicts an earlier row for the same two images. Download "
                    "the file again."
                )
    # Only the metadata has the sizes by which a resized copy is known.
    metadata = copies.require(layout.METADATA)
    films = with_metadata([film for pair in pairs for film in pair], metadata)
    files = find_images(copies, films.values())
    studies = [
        Study(
            f"{now.id}_{before.id}",
            (files.image(films[now.id]),),
            now.patient,
            prior=Study(before.id, (files.image(films[before.id]),), before.patient),
            progression=dict(sorted(changes.items())),
        )
        for (now, before), changes in pairs.items()
    ]
    studies.sort(key=lambda study: study.id)
    name = f"ms-cxr-t.{VERSION}-{files.name}"
    return Release(name, path, studies, _PAIRS, {"image pairs": len(studies)})


def _pair(row: Row) -> Pair:
    now, before = (row.read(column, film_at) for column in _IMAGE_COLUMNS)
    if now.patient != before.patient:
        raise SetupError(f"{row.where}: the images are of two patients. Download the file again.")
    return now, before


def _change(cell: str) -> Change | None:
    word = spellings.code(cell).lower()
    if word and word not in _CHANGES:
        raise ValueError("improving, stable, worsening or empty. Download the file again")
    return _CHANGES.get(word)
