"""MIMIC's metadata table: each study's images and their views, and the study before it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import View
from cxr_tasks.datasets.mimic import tables
from cxr_tasks.datasets.mimic.layout import study_stem
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import shown


def _words(cell: str) -> str:
    return " ".join(spellings.code(cell).lower().split())


_COLUMNS = {
    "dicom_id": tables.DICOM_ID,
    "subject_id": tables.ID,
    "study_id": tables.ID,
    "ViewPosition": _words,
    "ViewCodeSequence_CodeMeaning": _words,
    "Columns": tables.SIDE,
    "Rows": tables.SIDE,
    "StudyDate": tables.DATE,
    "StudyTime": tables.TIME,
}
# By ViewPosition or, where that is empty, by the view code. Images are put in this order.
_VIEWS = {
    ("pa", ""): (View.FRONTAL, "PA"),
    ("ap", ""): (View.FRONTAL, "AP"),
    ("", "postero-anterior"): (View.FRONTAL, "PA"),
    ("", "antero-posterior"): (View.FRONTAL, "AP"),
    ("lateral", ""): (View.LATERAL, ""),
    ("ll", ""): (View.LATERAL, ""),
    ("", "lateral"): (View.LATERAL, ""),
    ("", "left lateral"): (View.LATERAL, ""),
    ("xtable lateral", ""): (View.LATERAL, ""),
}
_RANKS = {key: rank for rank, key in enumerate(_VIEWS)}
_END_OF_DAY = 240000.0
_FILM_PATH = re.compile(r"\bp(?P<patient>\d+)/s(?P<study>\d+)/(?P<id>[\w-]+)(?:\.\w+)?$")

Moment = tuple[str, float]  # YYYYMMDD, and HHMMSS.fff


@dataclass(frozen=True, slots=True)
class Film:
    """An image as a table lists it, before its file is looked for."""

    id: str
    patient: str
    study: str
    size_px: tuple[int, int] | None = None  # as published
    view: View = View.FRONTAL  # as are all of the MS-CXR sets, even where MIMIC names no view
    projection: str = ""

    @property
    def stem(self) -> str:
        return f"{study_stem(self.patient, self.study)}/{self.id}"


@dataclass(slots=True)
class Exam:
    id: str
    patient: str
    start: Moment
    end: Moment  # later than `start` where the time is unknown, or differs between images
    films: list[Film] = field(default_factory=list)


def read_exams(metadata: Path, column: str, among: Collection[str]) -> dict[str, Exam]:
    """Read, by study id, the rows whose `column` is `among` these. Their order changes nothing."""
    exams: dict[str, Exam] = {}
    listed = []
    rows = tables.select(metadata, _COLUMNS, column, among)
    for image, patient, study, position, code, width, height, date, time in rows:
        start, end = (date, float(time or 0)), (date, float(time or _END_OF_DAY))
        exam = exams.get(study) or exams.setdefault(study, Exam(study, patient, start, end))
        if exam.patient != patient:
            raise SetupError(
                f"{metadata}: the study {study} is listed for two patients. Download it again."
            )
        exam.start, exam.end = min(exam.start, start), max(exam.end, end)
        key = (position, "" if position else code)
        size = (int(width), int(height)) if width and height else None
        film = Film(image, exam.patient, exam.id, size, *_VIEWS.get(key, (View.UNKNOWN, "")))
        listed.append((_RANKS.get(key, len(_RANKS)), image, film))
    for *_, film in sorted(listed):
        exams[film.study].films.append(film)
    return exams


def with_metadata(films: Collection[Film], metadata: Path) -> dict[str, Film]:
    """Return the films by id, with any size and projection that the metadata gives them."""
    exams = read_exams(metadata, "dicom_id", {film.id for film in films})
    listed = {film.id: film for exam in exams.values() for film in exam.films}
    known = ((film, listed.get(film.id, film)) for film in films)
    return {
        film.id: replace(film, size_px=its.size_px or film.size_px, projection=its.projection)
        for film, its in known
    }


def film_at(path: str) -> Film:
    """Read a cell with a path in MIMIC's tree, which is how the MS-CXR sets name their images."""
    if match := _FILM_PATH.search(path.replace("\\", "/").lower()):
        return Film(match["id"], match["patient"], match["study"])
    raise ValueError(
        f"a path like p10/p10000000/s50000000/ID, but is {shown(path) if path else 'empty'}. "
        "Download the file again"
    )
