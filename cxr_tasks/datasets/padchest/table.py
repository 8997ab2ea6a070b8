"""PadChest's own table: the images, date and terms of each study."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cxr_tasks.core import references
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.folders import stem_of
from cxr_tasks.datasets.padchest import terms
from cxr_tasks.datasets.priors import Dated, latest_earlier
from cxr_tasks.files.tables import Row, stream_rows

NAMES = (
    "PADCHEST_chest_x_ray_images_labels_160K_01.02.19.csv",
    "PADCHEST_chest_x_ray_images_labels*.csv",
)

_REQUIRED = ("ImageID", "StudyID", "PatientID", "StudyDate_DICOM", "Projection")
_OPTIONAL = ("PatientBirth", "PatientSex_DICOM", "Labels")
# The best frontal first. Rib views, and those marked UNK or EXCLUDE, are not shown to a model.
_PROJECTIONS = {
    "PA": (View.FRONTAL, "PA"),
    "AP": (View.FRONTAL, "AP"),
    "AP_HORIZONTAL": (View.FRONTAL, "AP"),
    "L": (View.LATERAL, ""),
}
_DATE = re.compile(r"(\d{4})[-/]?(\d\d)[-/]?(\d\d)(?:[.,]0+|[ T]00:00:00)?")


@dataclass(frozen=True)
class Visit:
    id: str
    rows: Sequence[Row]  # one for each image, in the order of their names

    @property
    def patient(self) -> str:
        return cells.long_id(self.rows[0], "PatientID")

    @property
    def day(self) -> date | None:
        row = self.rows[0]
        if not (text := cells.text(row, "StudyDate_DICOM")):
            return None
        if match := _DATE.fullmatch(text):
            with suppress(ValueError):
                return date(*map(int, match.groups()))
        raise SetupError(f"{row.where}: 'StudyDate_DICOM' must be a date such as 20140915.")

    @property
    def views(self) -> dict[str, tuple[View, str]]:
        """The view and projection of each image that can be shown, by its file's name."""
        return {
            _image(row): view
            for projection, view in _PROJECTIONS.items()
            for row in self.rows
            if row.text("Projection").strip().upper() == projection
        }

    def study(self, paths: Mapping[str, Path]) -> Study:
        row, day = self.rows[0], self.day
        birth = cells.number(row, "PatientBirth")
        return Study(
            id=self.id,
            images=tuple(
                Image(stem_of(name), paths[name], *view) for name, view in self.views.items()
            ),
            patient=self.patient,
            labels=terms.labels_of(term for row in self.rows for term in _terms(row)),
            sex=cells.sex(row.text("PatientSex_DICOM")),
            age_years=cells.age_years(str(day.year - birth)) if day and birth else None,
        )


def read_visits(path: Path) -> dict[str, Visit]:
    rows = stream_rows(path, _REQUIRED, _OPTIONAL)
    by_study = cells.grouped(rows, lambda row: cells.long_id(row, "StudyID"))
    return {name: Visit(name, sorted(its, key=_image)) for name, its in by_study.items()}


def priors_of(chosen: Sequence[Visit], visits: Mapping[str, Visit]) -> dict[str, Visit]:
    """Find each patient's last study with a frontal image on an earlier day. None has a time."""
    patients = {visit.patient for visit in chosen}
    theirs = (visit for visit in visits.values() if visit.patient in patients)
    frontal = (it for it in theirs if any(view is View.FRONTAL for view, _ in it.views.values()))
    priors = latest_earlier(_dated(chosen), _dated(frontal))
    return {name: visits[prior] for name, prior in priors.items()}


def _dated(visits: Iterable[Visit]) -> list[Dated]:
    return [(visit.id, visit.patient, day) for visit in visits if (day := visit.day)]


def _image(row: Row) -> str:
    return cells.filled(row, "ImageID")


def _terms(row: Row) -> list[str]:
    try:
        listed = references.listed(cells.text(row, "Labels") or "[]", "")
    except ValueError:
        raise SetupError(f"{row.where}: 'Labels' must be a list such as ['normal'].") from None
    return [term for term in listed if isinstance(term, str)]
