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
    CHEXPERT,
    Entry,
    entries_by_study,
    image_folder,
    is_small,
)
from cxr_tasks.datasets.folders import Copy
from cxr_tasks.files.tables import Row, read_table

logger = logging.getLogger(__name__)

LABELS = NAMES[:14]

_ALIASES = {"Lung Opacity": ("Airspace Opacity",)}


@dataclass(frozen=True)
class Split:
    name: str
    tables: tuple[str, ...]
    size: int
    download: str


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
        return self.split.name + "-small" * self.is_small


def read_both(request: Request) -> Release:
    copy = CHEXPERT.survey()
    here = [split for split in (VALIDATION, TEST) if copy.find_all(*split.tables)]
    if len(here) == 1:
        absent = TEST if here == [VALIDATION] else VALIDATION
        logger.warning(
            "%s has only CheXpert's %s set, so its scores cannot be set beside those on both. "
            "The %s set (%s) comes with %s.",
            *(copy.root, here[0].name, absent.name, absent.tables[0], absent.download),
        )
    return _release(copy, here or [VALIDATION])


def read_validation(request: Request) -> Release:
    return _release(CHEXPERT.survey(), [VALIDATION])


def read_test(request: Request) -> Release:
    return _release(CHEXPERT.survey(), [TEST])


def _release(copy: Copy, splits: Sequence[Split]) -> Release:
    parts = [_part(copy, split) for split in splits]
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
            f"and test sets do not. Get them again from {CHEXPERT.origin}."
        )
    name = f"chexpert-{'+'.join(part.name for part in parts)}"
    where = f"studies in the {' and '.join(split.name for split in splits)} set"
    counts = {
        "images": sum(len(study.images) for study in studies),
        where + "s" * (len(splits) > 1): len(studies),
    }
    return Release(name, parts[0].table, studies, sum(split.size for split in splits), counts)


def _part(copy: Copy, split: Split) -> _Part:
    """Several downloads have the validation set. One with full-size images is preferred."""
    tables = copy.find_all(*split.tables)
    if not tables:
        cure = f"It comes with {split.download}, from {CHEXPERT.origin}."
        raise copy.lacks(" or ".join(split.tables), cure)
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
                f"publisher's {table.name} from {CHEXPERT.origin}."
            )
    cells.refuse_more_than(split.size, by_study, table, f"CheXpert's {split.name} set")
    return by_study


def labels_of(entries: Sequence[Entry]) -> dict[str, bool]:
    """Those on which the rows of a study agree."""
    verdicts = {name: {_verdict(entry.row, name) for entry in entries} for name in LABELS}
    return {name: True in found for name, found in verdicts.items() if found in ({True}, {False})}


def _verdict(row: Row, column: str) -> bool | None:
    value = cells.number(row, column)
    if value not in (1, 0, -1, None):
        raise SetupError(f"{row.where}: {column!r} must be 1, 0, -1 or empty.")
    return None if value in (-1, None) else value == 1
