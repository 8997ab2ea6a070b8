"""CheXpert's validation and test sets, the two that radiologists labelled."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Study
from cxr_tasks.core.vocabulary import NAMES
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.chexpert.layout import (
    ORIGIN,
    Entry,
    entries_by_study,
    image_folder,
    is_small,
)
from cxr_tasks.datasets.folders import Copy, find_copy
from cxr_tasks.files.tables import read_table

logger = logging.getLogger(__name__)

LABELS = NAMES[:14]

_ALIASES = {"Lung Opacity": ("Airspace Opacity",)}


@dataclass(frozen=True)
class Split:
    name: str
    tables: tuple[str, ...]
    size: int
    download: str

    @property
    def how_to_get(self) -> str:
        return f"The {self.name} set ({self.tables[0]}) comes with {self.download}."


VALIDATION = Split("validation", ("valid.csv", "val_labels.csv"), 200, "CheXpert or CheXlocalize")
TEST = Split("test", ("test_labels.csv",), 500, "CheXlocalize")


@dataclass(frozen=True)
class _Part:
    split: Split
    table: Path
    studies: list[Study]
    is_small: bool

    @property
    def name(self) -> str:
        return f"{self.split.name}-small" if self.is_small else self.split.name


def read(wanted: Sequence[Split], request: Request) -> Release:
    """Read those of the `wanted` sets that the user has."""
    copy = find_copy("chexpert", ORIGIN)
    splits = [split for split in wanted if copy.find_all(*split.tables)] or wanted[:1]
    parts = [_part(copy, split) for split in splits]
    for absent in (split for split in wanted if split not in splits):
        logger.warning(
            "%s has only CheXpert's %s set, so its scores cannot be set beside those on both. %s",
            copy.root,
            splits[0].name,
            absent.how_to_get,
        )
    for part in parts:
        if part.is_small:
            logger.warning(
                "%s is of CheXpert's small release. Scores on its images cannot be set beside "
                "those on the full-size ones.",
                part.table,
            )
    studies = sorted((study for part in parts for study in part.studies), key=lambda it: it.id)
    if len({study.id for study in studies}) < len(studies):
        raise SetupError(
            f"{parts[0].table} and {parts[1].table} share studies, which CheXpert's validation "
            f"and test sets do not. Get them again from {ORIGIN}."
        )
    name = f"chexpert-{'+'.join(part.name for part in parts)}"
    sets = "validation and test sets" if len(splits) > 1 else f"{splits[0].name} set"
    images = sum(len(study.images) for study in studies)
    counts = {"images": images, f"studies in the {sets}": len(studies)}
    return Release(name, parts[0].table, studies, sum(split.size for split in splits), counts)


def _part(copy: Copy, split: Split) -> _Part:
    """Read one set. Of the several downloads that have it, one of full size is preferred."""
    tables = copy.find_all(*split.tables)
    if not tables:
        raise copy.lacks(" or ".join(split.tables), split.how_to_get)
    small = None
    for table in tables:
        if part := _with_images(copy, split, table):
            if not part.is_small:
                return part
            small = small or part
    if small is None:
        raise copy.lacks(f"{split.name} image (patient*/study*/view*.jpg)")
    return small


def _with_images(copy: Copy, split: Split, table: Path) -> _Part | None:
    by_study = entries_of(table, split)
    entries = [entry for its_entries in by_study.values() for entry in its_entries]
    folder = image_folder(copy, table, entries, ".jpg")
    if folder is None:
        return None
    studies = [
        Study(
            id=name,
            images=tuple(entry.image(folder, ".jpg", entry.row.text("AP/PA")) for entry in its),
            patient=its[0].patient,
            labels=labels_of(its),
            sex=cells.sex(its[0].row.text("Sex")),
            age_years=cells.age_years(its[0].row.text("Age")),
        )
        for name, its in by_study.items()
    ]
    # Copies of the small release often lose their folder's name, which the paths still have.
    named = Path(entries[0].row.text("Path").replace("\\", "/")).parent.parent.parent
    small = is_small(folder) or (folder.parent == table.parent and is_small(named))
    return _Part(split, table, studies, small)


def entries_of(table: Path, split: Split) -> dict[str, list[Entry]]:
    rows = read_table(table, ("Path", *LABELS), ("Sex", "Age", "AP/PA"), _ALIASES).rows
    by_study = entries_by_study(rows, "Path")
    for first, *_ in by_study.values():
        if first.split == "train":
            raise SetupError(
                f"{first.row.where}: is of the train set, whose labels a program made. Get the "
                f"publisher's {table.name} from {ORIGIN}."
            )
    cells.refuse_more_than(split.size, by_study, table, f"CheXpert's {split.name} set")
    return by_study


def labels_of(entries: Sequence[Entry]) -> dict[str, bool]:
    """Return the labels on which the rows of a study agree."""
    marks = {name: {it.row.read(name, cells.label_mark) for it in entries} for name in LABELS}
    return {name: 1 in found for name, found in marks.items() if found in ({1}, {0})}
