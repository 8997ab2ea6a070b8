"""PadChest's images, laterals and priors, with English reports from elsewhere."""

import logging
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from cxr_tasks.core import references
from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.core.signature import digest
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.annotations import Dated, latest_earlier
from cxr_tasks.datasets.folders import find_copy, stem_of
from cxr_tasks.datasets.padchest import grounded, terms
from cxr_tasks.files import spellings
from cxr_tasks.files.tables import Row, index_by, read_own_table, stream_rows

logger = logging.getLogger(__name__)

ORIGIN = "https://bimcv.cipf.es/bimcv-projects/padchest/"

_TABLE = "PADCHEST_chest_x_ray_images_labels"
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
_SPANISH = "PadChest's own reports are stemmed Spanish"
_ALIASES = {"StudyID": ("study_id", "id"), "findings": ("reference",)}


@dataclass(frozen=True)
class _English:
    release: str
    path: Path
    reports: Mapping[str, Study]  # by StudyID, also of studies that serve only as priors
    scored: Collection[str]
    size: int
    boxed_images: Mapping[str, str]  # the image that a report's boxes were drawn on


@dataclass(frozen=True)
class _Visit:
    """A study in PadChest's own table."""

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

    def study(self, paths: Mapping[str, Path], english: _English) -> Study:
        row, day, report = self.rows[0], self.day, english.reports.get(self.id, Study(""))
        birth = cells.number(row, "PatientBirth")
        return Study(
            id=self.id,
            images=tuple(Image(stem_of(it), paths[it], *view) for it, view in self.views.items()),
            patient=self.patient,
            findings=report.findings,
            impression=report.impression,
            labels=terms.labels_of(term for row in self.rows for term in _terms(row)),
            sex=cells.sex(row.text("PatientSex_DICOM")),
            age_years=cells.age_years(str(day.year - birth)) if day and birth else None,
        )


def read(request: Request) -> Release:
    copy = find_copy("padchest", ORIGIN)
    path = copy.require(f"{_TABLE}_160K_01.02.19.csv", f"{_TABLE}*.csv")
    english = _from_table(request.references) if request.references else _from_grounded()
    logger.info("%s, so the references are the English ones of %s.", _SPANISH, english.path)
    rows = stream_rows(path, _REQUIRED, _OPTIONAL)
    by_study = cells.grouped(rows, lambda row: cells.long_id(row, "StudyID"))
    visits = {name: _Visit(name, sorted(its, key=_image)) for name, its in by_study.items()}
    chosen = [visit for name, visit in visits.items() if name in english.scored]
    _check_all_known(english, visits, path)
    priors = _priors(chosen, visits)
    names = {name for visit in (*chosen, *priors.values()) for name in visit.views}
    paths = copy.expect_images({*names, *english.boxed_images.values()})
    studies = []
    for visit in chosen:
        prior = priors[visit.id].study(paths, english) if visit.id in priors else None
        study = replace(visit.study(paths, english), prior=prior)
        if boxed := english.boxed_images.get(visit.id):
            study = _with_boxes(study, english.reports[visit.id], boxed, paths[boxed])
        studies.append(study)
    counts = {"studies": len(visits), "with an English reference to score": len(studies)}
    return Release(english.release, path, studies, english.size, counts)


def _from_table(path: Path) -> _English:
    given = read_own_table(path, ("StudyID", "findings"), ("impression", "split"), _ALIASES)
    rows = dict(sorted(index_by(given, "StudyID").items()))
    reports = {
        name: Study(
            name, findings=cells.text(row, "findings"), impression=cells.text(row, "impression")
        )
        for name, row in rows.items()
    }
    is_split = "split" in given.columns
    scored = {name for name, row in rows.items() if not is_split or cells.split(row) == "test"}
    if not scored:
        raise SetupError(f"{path} has no row whose split is test. Mark some, or drop the column.")
    # Of the priors' reports too, which are in the prompts but in no other part of the signature.
    texts = digest([(name, each.findings, each.impression) for name, each in reports.items()])
    return _English(f"padchest.own-{texts}", path, reports, scored, len(scored), {})


def _from_grounded() -> _English:
    copy = find_copy("padchest-gr", grounded.ORIGIN)
    if not copy.find_all(*grounded.REPORTS):
        raise SetupError(
            f"{_SPANISH}, and cannot serve as references. Name a table of English ones, with the "
            "columns StudyID and findings: --metadata cxr_references=english.csv\n"
            f"Or use those of PadChest-GR. {copy.lacks(grounded.REPORTS[0])}"
        )
    path, reports = grounded.reports_in(copy)
    images = {each.study.id: each.image for each in grounded.in_split(reports, "test", path)}
    by_study = {report.study.id: report.study for report in reports}
    return _English("padchest.gr-test", path, by_study, images, grounded.SIZES["test"], images)


def _check_all_known(english: _English, visits: Collection[str], path: Path) -> None:
    if unknown := sorted(name for name in english.scored if name not in visits):
        share = f"{len(unknown):,} of the {len(english.scored):,} studies of {english.path}"
        problem = f"{share} are not in {path}, first {unknown[0][:45]}."
        if len(unknown) == len(english.scored):
            raise SetupError(f"{problem} Each StudyID must be PadChest's, with all its digits.")
        logger.warning("%s They are left out.", problem)


def _with_boxes(study: Study, report: Study, name: str, path: Path) -> Study:
    """Add the boxes, and make the image that they were drawn on the first frontal."""
    others = [image for image in study.images if image.id != stem_of(name)]
    projection = next((image.projection for image in study.images if image not in others), "")
    images = (Image(stem_of(name), path, View.FRONTAL, projection), *others)
    return replace(study, images=images, grounded=report.grounded, labels=report.labels)


def _priors(chosen: Sequence[_Visit], visits: Mapping[str, _Visit]) -> dict[str, _Visit]:
    """Find each patient's last study with a frontal image on an earlier day. None has a time."""
    patients = {visit.patient for visit in chosen}
    theirs = (visit for visit in visits.values() if visit.patient in patients)
    frontal = (it for it in theirs if any(view is View.FRONTAL for view, _ in it.views.values()))
    priors = latest_earlier(_dated(chosen), _dated(frontal))
    return {name: visits[prior] for name, prior in priors.items()}


def _dated(visits: Iterable[_Visit]) -> list[Dated]:
    return [(visit.id, visit.patient, day) for visit in visits if (day := visit.day)]


def _image(row: Row) -> str:
    return cells.filled(row, "ImageID")


def _terms(row: Row) -> list[str]:
    expected = "a list such as ['normal']"
    listed = row.read("Labels", lambda it: references.listed(spellings.prose(it) or "[]", expected))
    return [term for term in listed if isinstance(term, str)]
