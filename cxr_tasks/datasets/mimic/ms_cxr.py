"""MS-CXR: phrases from MIMIC's reports, each with its boxes on one frontal image."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding, Study
from cxr_tasks.core.vocabulary import standard_name
from cxr_tasks.datasets.mimic import forms, layout
from cxr_tasks.datasets.mimic.exams import Film, described, film_at, read_metadata
from cxr_tasks.datasets.mimic.pixels import find_pixels
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import shown
from cxr_tasks.files.tables import read_json, read_table

VERSION = 1

_IMAGES, _TEST_IMAGES = 1047, 155
_NUMBERS = ("x", "y", "w", "h", "image_width", "image_height")
_COLUMNS = ("path", "category_name", "label_text", *_NUMBERS)


@dataclass(frozen=True)
class _Mark:
    """One box."""

    film: Film
    phrase: str
    label: str
    box: Box
    split: str | None


def read_test(request: Request) -> Release:
    return _read(test_only=True)


def read_all(request: Request) -> Release:
    return _read(test_only=False)


def _read(*, test_only: bool) -> Release:
    copy = layout.survey(layout.MS_CXR.dataset)
    path = copy.require(layout.MS_CXR)
    marks = _marks_by_image(path)
    counts = {"images": len(marks)}
    if test_only:
        if any(its[0].split is None for its in marks.values()):
            raise SetupError(
                f"{path} has no split, which came with release 1.1.0. Get {layout.MS_CXR.name} "
                "from https://physionet.org/content/ms-cxr/, or score all images with a task "
                "whose dataset is ms-cxr-all."
            )
        marks = {image: its for image, its in marks.items() if its[0].split == "test"}
        counts["in the test split"] = len(marks)
    films = [marks[image][0].film for image in sorted(marks)]
    if layout.METADATA in copy.files:
        films = list(described(films, read_metadata(copy.files[layout.METADATA])).values())
    pixels = find_pixels(copy, films, has_boxes=True)
    studies = [
        Study(
            film.id,
            (pixels.image(film),),
            film.patient,
            grounded=_findings(marks[film.id]),
            labels=dict.fromkeys(sorted(mark.label for mark in marks[film.id]), True),
        )
        for film in films
    ]
    name = f"ms-cxr-{'test' if test_only else 'all'}.{VERSION}-{pixels.name}"
    return Release(name, path, studies, _TEST_IMAGES if test_only else _IMAGES, counts)


def _findings(marks: Sequence[_Mark]) -> tuple[Finding, ...]:
    boxes: dict[tuple[str, str], set[Box]] = {}
    for mark in marks:
        boxes.setdefault((mark.phrase, mark.label), set()).add(mark.box)
    return tuple(
        Finding(phrase, tuple(sorted(boxes[phrase, label], key=astuple)), label)
        for phrase, label in sorted(boxes)
    )


def _marks_by_image(path: Path) -> dict[str, list[_Mark]]:
    marks: dict[str, list[_Mark]] = {}
    for where, row in _coco_rows(path) if ".json" in path.name.lower() else _csv_rows(path):
        mark = _mark(row, where)
        same_image = marks.setdefault(mark.film.id, [])
        same_image.append(mark)
        if (mark.film, mark.split) != (same_image[0].film, same_image[0].split):
            raise SetupError(
                f"{where}: gives its image another path, size or split than an earlier box does. "
                "Download the file again."
            )
    return marks


def _mark(row: Mapping[str, str], where: str) -> _Mark:
    x, y, w, h, width, height = (float(forms.PIXELS.require(row[it], it, where)) for it in _NUMBERS)
    if min(w, h, width, height) < 1 or not (-w < x < width and -h < y < height):
        raise SetupError(
            f"{where}: the box is empty or outside its image. x, y, w and h must be pixels of an "
            "image of image_width by image_height. Download the file again."
        )
    label = standard_name(row["category_name"])
    if not label:
        raise SetupError(
            f"{where}: {shown(row['category_name'])} is not one of MS-CXR's categories. Download "
            "the file again."
        )
    if not spellings.code(row["label_text"]):
        raise SetupError(f"{where}: label_text is empty. Download the file again.")
    return _Mark(
        replace(film_at(row["path"], "path", where), size_px=(round(width), round(height))),
        " ".join(row["label_text"].split()),
        label,
        Box(
            max(x, 0) / width, max(y, 0) / height, min((x + w) / width, 1), min((y + h) / height, 1)
        ),
        forms.SPLIT.require(row["split"], "split", where) if "split" in row else None,
    )


def _csv_rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    table = read_table(path, _COLUMNS, ["split"])
    for row in table.rows:
        yield row.where, {column: row.text(column) for column in table.columns}


def _coco_rows(path: Path) -> list[tuple[str, dict[str, str]]]:
    """The annotations, as the rows that the CSV file has for them."""
    coco: Any = read_json(path)
    where, rows = str(path), []
    try:
        images = {image["id"]: image for image in coco["images"]}
        categories = {category["id"]: category["name"] for category in coco["categories"]}
        for number, annotation in enumerate(coco["annotations"], 1):
            where = f"{path}, annotation {number}"
            both = images[annotation["image_id"]] | annotation
            numbers = (*both["bbox"], both["width"], both["height"])
            row = {
                **{key: both[key] for key in ("path", "label_text")},
                **dict(zip(_NUMBERS, numbers, strict=True)),
                "category_name": categories[both["category_id"]],
                **({"split": both["split"]} if "split" in both else {}),
            }
            rows.append((where, {key: "" if it is None else str(it) for key, it in row.items()}))
    except (KeyError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else "a value has a wrong type"
        raise SetupError(
            f"{where}: is not in MS-CXR's COCO format: {fault}. Download the file again."
        ) from None
    return rows
