"""Where the images of CheXpert's downloads lie, and what their paths say."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, View
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.folders import Copy
from cxr_tasks.files.tables import Row

ORIGIN = "https://aimi.stanford.edu/shared-datasets"

_PATH = re.compile(
    r"(?:^|/)(?:(\w+)/)?(patient\d+)/(study\d+)/(view(\d+)_(frontal|lateral))\.\w+$", re.IGNORECASE
)
_SMALL = re.compile(r"chexpert[^/]*small", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A row of a table, which has one for each image."""

    row: Row
    split: str
    patient: str
    study: str
    stem: str
    number: int
    view: View

    def inner_path(self, suffix: str) -> str:
        return f"{self.patient}/{self.study}/{self.stem}{suffix}"

    def image(self, folder: Path, suffix: str, projection: str) -> Image:
        name = f"{self.patient}_{self.study}_{self.stem}"
        known = cells.projection(projection) if self.view is View.FRONTAL else ""
        return Image(name, folder / self.inner_path(suffix), self.view, known)


def entries_by_study(rows: Iterable[Row], column: str) -> dict[str, list[Entry]]:
    """Group rows by the study in their path. What stands before the patient is passed over."""
    studies: dict[str, dict[str, Entry]] = {}
    for row in rows:
        if not (match := _PATH.search(row.text(column).strip().replace("\\", "/"))):
            raise SetupError(
                f"{row.where}: {column!r} must end like patient64541/study1/view1_frontal.jpg."
            )
        split, patient, study, stem, number, view = (part.lower() for part in match.groups(""))
        entry = Entry(row, split, patient, study, stem, int(number), View(view))
        first = studies.setdefault(f"{patient}_{study}", {}).setdefault(stem, entry)
        if first is not entry:
            raise SetupError(f"{row.where}: repeats the image of {first.row.place}. Remove one.")
    return {
        name: sorted(entries.values(), key=lambda entry: (entry.number, entry.stem))
        for name, entries in sorted(studies.items())
    }


def image_folder(copy: Copy, table: Path, entries: Sequence[Entry], suffix: str) -> Path | None:
    """Find the folder of patients that has these images: one beside the table, or else any."""
    folders = copy.holding([entry.inner_path(suffix) for entry in entries])
    return min(folders, key=lambda it: (table.parent not in it.parents, is_small(it)), default=None)


def is_small(folder: Path) -> bool:
    """Say whether a folder of patients, or one named in a table, is of the 320-pixel release."""
    return any(_SMALL.search(name) for name in folder.parts[-2:])
