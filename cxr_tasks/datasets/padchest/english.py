"""PadChest's images, laterals and priors, with English reports from elsewhere."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.core.signature import digest
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.folders import find_copy, stem_of
from cxr_tasks.datasets.padchest import grounded, table
from cxr_tasks.files.tables import index_by, read_own_table

logger = logging.getLogger(__name__)

ORIGIN = "https://bimcv.cipf.es/bimcv-projects/padchest/"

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


def read(request: Request) -> Release:
    copy = find_copy("padchest", ORIGIN)
    path = copy.require(*table.NAMES)
    english = _from_table(request.references) if request.references else _from_grounded()
    logger.info("%s, so the references are the English ones of %s.", _SPANISH, english.path)
    visits = table.read_visits(path)
    chosen = [visit for name, visit in visits.items() if name in english.scored]
    _check_all_known(english, visits, path)
    priors = table.priors_of(chosen, visits)
    names = {name for visit in (*chosen, *priors.values()) for name in visit.views}
    paths = copy.expect_images({*names, *english.boxed_images.values()})
    studies = []
    for visit in chosen:
        before = priors.get(visit.id)
        prior = _with_report(before.study(paths), english) if before else None
        study = replace(_with_report(visit.study(paths), english), prior=prior)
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
    scored = {
        name
        for name, row in rows.items()
        if "split" not in given.columns or cells.split(row) == "test"
    }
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
    unknown = sorted(name for name in english.scored if name not in visits)
    if not unknown:
        return
    problem = (
        f"{len(unknown):,} of the {len(english.scored):,} studies of {english.path} are not in "
        f"{path}, first {unknown[0][:45]}."
    )
    if len(unknown) == len(english.scored):
        raise SetupError(f"{problem} Each StudyID must be PadChest's, with all its digits.")
    logger.warning("%s They are left out.", problem)


def _with_report(study: Study, english: _English) -> Study:
    report = english.reports.get(study.id)
    return (
        replace(study, findings=report.findings, impression=report.impression) if report else study
    )


def _with_boxes(study: Study, report: Study, name: str, path: Path) -> Study:
    """Add the boxes, and make the image that they were drawn on the first frontal."""
    others = [image for image in study.images if image.id != stem_of(name)]
    projection = next((image.projection for image in study.images if image not in others), "")
    images = (Image(stem_of(name), path, View.FRONTAL, projection), *others)
    return replace(study, images=images, grounded=report.grounded, labels=report.labels)
