"""PadChest-GR: English sentences with radiologists' boxes, on one frontal image of each study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding, Image, Study, View
from cxr_tasks.core.vocabulary import NO_FINDING
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.annotations import BoxFitter, in_order
from cxr_tasks.datasets.folders import Copy, find_copy, stem_of
from cxr_tasks.datasets.padchest import terms
from cxr_tasks.files.tables import Row, index_by, read_table

ORIGIN = "https://bimcv.cipf.es/bimcv-projects/padchest-gr/"
REPORTS = ("grounded_reports_20240819.json", "grounded_reports*.json")
SIZES = {"train": 3185, "validation": 455, "test": 915}

_UNPACK = "Its images come as a zip in parts. Unpack it with: 7z x PadChest_GR.zip.001"
_UNPACK_PRIORS = "Only tasks with a prior need it. It is in PadChest_GR_progression_prior_studies."


@dataclass(frozen=True)
class Report:
    study: Study  # without its images
    split: str
    image: str
    prior_image: str
    prior_id: str


def read(split: str, request: Request) -> Release:
    copy = find_copy("padchest-gr", ORIGIN)
    path, reports = reports_in(copy)
    chosen = in_split(reports, split, path)
    paths = copy.require_images([report.image for report in chosen], _UNPACK)
    priors = copy.expect_images({report.prior_image for report in chosen} - {""}, _UNPACK_PRIORS)
    studies = []
    for report in chosen:
        study, prior = report.study, None
        if name := report.prior_image:
            prior = Study(report.prior_id or stem_of(name), _frontal(name, priors), study.patient)
        studies.append(replace(study, images=_frontal(report.image, paths), prior=prior))
    counts = {"studies": len(reports), f"in the {split} split": len(studies)}
    return Release(f"padchest-gr-{split}", path, studies, SIZES[split], counts)


def in_split(reports: Sequence[Report], split: str, path: Path) -> list[Report]:
    chosen = [report for report in reports if report.split == split]
    cells.refuse_more_than(SIZES[split], chosen, path, f"PadChest-GR's {split} split")
    return chosen


def reports_in(copy: Copy) -> tuple[Path, list[Report]]:
    path, master = copy.require(*REPORTS), copy.require("master_table.csv")
    optional = ("PatientAge", "PatientSex_DICOM")
    table = read_table(master, ("ImageID", "PatientID", "split"), optional)
    facts = cells.grouped(table.rows, lambda row: cells.filled(row, "ImageID"))  # a row per label
    columns = ("StudyID", "ImageID", "findings")
    table = read_table(path, columns, ("PreviousImageID", "PreviousStudyID"))
    fitter = BoxFitter("[x0, y0, x1, y1] in fractions of the image")
    reports = []
    for image, row in index_by(table, "ImageID").items():
        if image not in facts:
            problem = f"has no row, and so no split, for the image of {row.where}"
            raise cells.damaged(master, problem)
        reports.append(_report(image, row, facts[image], fitter))
    index_by(table, "StudyID")  # refuses a repeated one
    fitter.report()
    return path, sorted(reports, key=lambda report: report.study.id)


def _report(image: str, row: Row, facts: Sequence[Row], fitter: BoxFitter) -> Report:
    split = cells.agreed(facts, "split", cells.split)
    items = row.value("findings")
    if not isinstance(items, list):
        raise SetupError(f"{row.where}: 'findings' must be a list.")
    read = [_finding(item, f"{row.where}, finding {n}", fitter) for n, item in enumerate(items, 1)]
    sentences = tuple(finding for finding, _ in read)
    found = [term for _, its_terms in read for term in its_terms]
    labels = terms.labels_of(found or ["normal"], terms.DIAGNOSES) | {NO_FINDING: not found}
    study = Study(
        id=cells.long_id(row, "StudyID"),
        patient=cells.agreed(facts, "PatientID", cells.long_id),
        findings=" ".join(_with_full_stop(finding.text) for finding in sentences),
        grounded=sentences,
        labels=labels if items else {},
        sex=cells.sex(cells.agreed(facts, "PatientSex_DICOM")),
        age_years=cells.age_years(cells.agreed(facts, "PatientAge")),
    )
    before = cells.text(row, "PreviousImageID"), cells.text(row, "PreviousStudyID")
    return Report(study, split, image, *before)


def _finding(item: object, where: str, fitter: BoxFitter) -> tuple[Finding, list[str]]:
    """Read a sentence, and its terms for what is abnormal. Its `extra_boxes` are not read."""
    match item:
        case {"sentence_en": str(text), "abnormal": bool(abnormal), **rest} if text.strip():
            labels, boxes = rest.get("labels") or [], rest.get("boxes") or []
            if isinstance(labels, list) and isinstance(boxes, list):
                found = [str(label) for label in labels or ["unlabelled"]] if abnormal else []
                fitted = in_order(each for box in boxes for each in _box(box, where, fitter))
                return Finding(text.strip(), fitted, terms.name_of(found)), found
    parts = "a true or false 'abnormal', and lists for any 'boxes' and 'labels'"
    raise cells.damaged(where, f"must have a text 'sentence_en', {parts}")


def _box(box: object, where: str, fitter: BoxFitter) -> list[Box]:
    if isinstance(box, list) and len(box) == 4 and all(isinstance(x, int | float) for x in box):
        return fitter.fit(box, (1, 1), where)
    raise SetupError(f"{where}: each box must be four numbers, [x0, y0, x1, y1].")


def _with_full_stop(sentence: str) -> str:
    """End a sentence, which would else run into the next, and its negation with it."""
    return sentence if sentence.endswith((".", "!", "?")) else f"{sentence}."


def _frontal(name: str, paths: Mapping[str, Path]) -> tuple[Image]:
    return (Image(stem_of(name), paths[name], View.FRONTAL),)
