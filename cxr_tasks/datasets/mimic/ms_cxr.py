"""MS-CXR, whose phrases have boxes, and MS-CXR-T, whose pairs of images show a change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Change, Finding, Study
from cxr_tasks.core.vocabulary import NAMES
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.annotations import in_order, name_among
from cxr_tasks.datasets.mimic import layout
from cxr_tasks.datasets.mimic.tables import Film, film_at, with_metadata
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import Wanted
from cxr_tasks.files.json_text import read_json
from cxr_tasks.files.tables import Row, Table, read_table, table_of

VERSION, TEMPORAL_VERSION = 1, 1

_IMAGES, _TEST_IMAGES, _PAIRS = 1047, 155, 1045
_NUMBERS = ("x", "y", "w", "h", "image_width", "image_height")
_COLUMNS = ("path", "category_name", "label_text", *_NUMBERS)
_IMAGE_COLUMNS = ("dicom_id", "previous_dicom_id")
_FINDINGS = {
    f"{name.lower().replace(' ', '_')}_progression": name
    for name in ("Consolidation", "Edema", "Pleural Effusion", "Pneumonia", "Pneumothorax")
}
_CHANGES = {"improving": Change.IMPROVED, "stable": Change.STABLE, "worsening": Change.WORSENED}


@dataclass(frozen=True)
class _Annotation:
    """One box."""

    film: Film
    phrase: str
    label: str
    box: Box
    split: str | None


def read(request: Request, *, test_only: bool = True) -> Release:
    copies = layout.Copies(layout.MS_CXR.project)
    path = copies.require(layout.MS_CXR)
    by_image = _annotations_by_image(path)
    counts = {"images": len(by_image)}
    if test_only:
        if any(its[0].split is None for its in by_image.values()):
            raise SetupError(
                f"{path} has no split, which came with release 1.1.0. Get {layout.MS_CXR.name} "
                "from https://physionet.org/content/ms-cxr/, or score all images with a task "
                "whose dataset is ms-cxr-all."
            )
        by_image = {image: its for image, its in by_image.items() if its[0].split == "test"}
        counts["in the test split"] = len(by_image)
    films = [by_image[image][0].film for image in sorted(by_image)]
    if metadata := copies.find(layout.METADATA):
        films = list(with_metadata(films, metadata).values())
    files = layout.find_images(copies, films, has_boxes=True)
    studies = []
    for film in films:
        grounded, images = _findings(by_image[film.id]), (files.image(film),)
        labels = dict.fromkeys(sorted(each.label for each in by_image[film.id]), True)
        studies.append(Study(film.id, images, film.patient, grounded=grounded, labels=labels))
    name = f"ms-cxr-{'test' if test_only else 'all'}.{VERSION}-{files.name}"
    return Release(name, path, studies, _TEST_IMAGES if test_only else _IMAGES, counts)


def _findings(annotations: Sequence[_Annotation]) -> tuple[Finding, ...]:
    boxes: dict[tuple[str, str], list[Box]] = {}
    for each in annotations:
        boxes.setdefault((each.phrase, each.label), []).append(each.box)
    return tuple(Finding(text, in_order(boxes[text, name]), name) for text, name in sorted(boxes))


def _annotations_by_image(path: Path) -> dict[str, list[_Annotation]]:
    is_coco = ".json" in path.name.lower()
    table = _coco_table(path) if is_coco else read_table(path, _COLUMNS, ["split"])
    by_image: dict[str, list[_Annotation]] = {}
    for row in table.rows:
        annotation = _annotation(row)
        same_image = by_image.setdefault(annotation.film.id, [])
        same_image.append(annotation)
        if (annotation.film, annotation.split) != (same_image[0].film, same_image[0].split):
            raise cells.damaged(row.where, "an earlier box has another path, size or split")
    return by_image


def _annotation(row: Row) -> _Annotation:
    x, y, w, h, width, height = (row.read(column, spellings.number) for column in _NUMBERS)
    if min(w, h, width, height) < 1 or not (-w < x < width and -h < y < height):
        raise cells.damaged(row.where, "the box, in pixels, is empty or outside its image")
    corners = max(x, 0) / width, max(y, 0) / height, (x + w) / width, (y + h) / height
    return _Annotation(
        replace(row.read("path", film_at), size_px=(round(width), round(height))),
        " ".join(cells.filled(row, "label_text").split()),
        name_among(NAMES, row.text("category_name"), row.where, "MS-CXR"),
        Box(*(min(corner, 1) for corner in corners)),
        cells.split(row) if row.has("split") else None,
    )


def _coco_table(path: Path) -> Table:
    """Read the annotations as the rows that the CSV file has for them."""
    coco: Any = read_json(path)
    where, records = str(path), []
    try:
        images = {image["id"]: image for image in coco["images"]}
        categories = {category["id"]: category["name"] for category in coco["categories"]}
        for number, annotation in enumerate(coco["annotations"], 1):
            where = f"{path}, annotation {number}"
            record = images[annotation["image_id"]] | annotation
            numbers = (*record["bbox"], record["width"], record["height"])
            record |= zip(_NUMBERS, numbers, strict=True)
            records.append((number, record | {"category_name": categories[record["category_id"]]}))
    except (KeyError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else "a value has a wrong type"
        raise cells.damaged(where, f"is not in MS-CXR's COCO format: {fault}") from None
    return table_of(records, "annotation", path, Wanted(_COLUMNS, ["split"], {}))


def read_temporal(request: Request) -> Release:
    """Read MS-CXR-T. Labels of every quality count, as they do in the published benchmark."""
    copies = layout.Copies(layout.MS_CXR_T.project)
    path = copies.require(layout.MS_CXR_T)
    pairs: dict[tuple[Film, Film], dict[str, Change]] = {}
    for row in read_table(path, (*_IMAGE_COLUMNS, *_FINDINGS)).rows:
        now, before = (row.read(column, film_at) for column in _IMAGE_COLUMNS)
        if now.patient != before.patient:
            raise cells.damaged(row.where, "the images are of two patients")
        changes = pairs.setdefault((now, before), {})
        for column, name in _FINDINGS.items():
            change = row.read(column, _change)
            if change and changes.setdefault(name, change) is not change:
                raise cells.damaged(row.where, "contradicts an earlier row for the same two images")
    # Only the metadata has the sizes by which a resized copy is known.
    metadata = copies.require(layout.METADATA)
    films = with_metadata([film for pair in pairs for film in pair], metadata)
    files = layout.find_images(copies, films.values())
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
    name = f"ms-cxr-t.{TEMPORAL_VERSION}-{files.name}"
    return Release(name, path, studies, _PAIRS, {"image pairs": len(studies)})


def _change(cell: str) -> Change | None:
    word = spellings.code(cell).lower()
    if word and word not in _CHANGES:
        raise ValueError("improving, stable, worsening or empty. Download the file again")
    return _CHANGES.get(word)
