"""MIMIC-CXR's studies: an official split, the radiologist's test set, or those of some images."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.records import Study
from cxr_tasks.datasets.mimic import forms, layout
from cxr_tasks.datasets.mimic.arrow_tables import ArrowTable, read_arrow_table
from cxr_tasks.datasets.mimic.exams import exams_in, priors_of, read_metadata
from cxr_tasks.datasets.mimic.labels import labels_by_study, read_labels
from cxr_tasks.datasets.mimic.pixels import find_pixels
from cxr_tasks.datasets.mimic.reports import read_reports
from cxr_tasks.datasets.mimic.sections import Sections, divide

logger = logging.getLogger(__name__)

VERSION = 1  # raise it whenever a rule for sections, views, priors or labels changes

_PUBLISHED_STUDIES = {"train": 222_758, "validate": 1_808, "test": 3_269}
_RADIOLOGIST_STUDIES = 685  # of the 687 rows, two have no image
_SPLIT_COLUMNS = {"dicom_id": forms.DICOM_ID, "study_id": forms.ID, "split": forms.SPLIT}

Labels = Mapping[str, Mapping[str, bool]]  # by study id


def read_split(split: str, request: Request) -> Release:
    copy = layout.survey()
    metadata, chosen, counts = _split(copy, split)
    studies, pixels = _studies(copy, metadata, chosen, _labels_if_present(copy, chosen))
    name = f"mimic-{split}.{VERSION}-{pixels}"
    return Release(name, metadata.path.parent, studies, _PUBLISHED_STUDIES[split], counts)


def read_labelled(request: Request) -> Release:
    copy = layout.survey()
    table = read_labels(copy.require(layout.CHEXPERT))
    metadata, chosen, counts = _split(copy, "test")
    labels = labels_by_study(table.where("study_id", chosen))
    counts["with a row of labels"] = len(labels)
    studies, pixels = _studies(copy, metadata, labels.keys(), labels, with_reports=False)
    name = f"mimic-labels.{VERSION}-{pixels}"
    return Release(name, table.path, studies, _PUBLISHED_STUDIES["test"], counts)


def read_radiologist(request: Request) -> Release:
    copy = layout.survey()
    table = read_labels(copy.require(layout.RADIOLOGIST))
    labels = labels_by_study(table)
    metadata = read_metadata(copy.require(layout.METADATA))
    chosen = metadata.where("study_id", labels).distinct("study_id")
    counts = {"studies labelled by a radiologist": len(labels), "in MIMIC-CXR-JPG": len(chosen)}
    studies, pixels = _studies(copy, metadata, chosen, labels, with_reports=False)
    name = f"mimic-radiologist.{VERSION}-{pixels}"
    return Release(name, table.path, studies, _RADIOLOGIST_STUDIES, counts)


def read_any(request: Request) -> Release:
    if request.image_ids is None:
        raise SetupError(
            "The dataset mimic-any is for protocols that list their images. Name mimic, "
            "mimic-validate or mimic-train in the task's YAML."
        )
    copy = layout.survey()
    metadata = read_metadata(copy.require(layout.METADATA))
    chosen = metadata.where("dicom_id", request.image_ids).distinct("study_id")
    counts = {"studies": metadata.count("study_id"), "with a listed image": len(chosen)}
    labels = _labels_if_present(copy, chosen)
    studies, pixels = _studies(copy, metadata, chosen, labels, with_priors=False)
    return Release(f"mimic-any.{VERSION}-{pixels}", metadata.path.parent, studies, None, counts)


def _split(copy: layout.Copy, split: str) -> tuple[ArrowTable, set[str], dict[str, int]]:
    """The metadata, the ids of the split's studies, and the counts so far."""
    paths = copy.require(layout.METADATA), copy.require(layout.SPLIT)
    metadata, whole = read_metadata(paths[0]), read_arrow_table(paths[1], _SPLIT_COLUMNS)
    part = whole.where("split", [split])
    chosen = part.distinct("study_id")
    described = set(metadata.where("study_id", chosen).rows("dicom_id", "study_id"))
    if lacking := sorted(set(part.rows("dicom_id", "study_id")) - described):
        raise SetupError(
            f"{metadata.path} lacks {len(lacking):,} of the images that {whole.path.name} puts in "
            f"the {split} split: {some_of([image for image, _ in lacking], 2)}. One of them was "
            "filtered, edited or cut off. Download both again."
        )
    if len(chosen) > _PUBLISHED_STUDIES[split] or (
        whole.where("study_id", chosen).count("split") > 1
    ):
        raise SetupError(
            f"{whole.path} is not the official split, which has {_PUBLISHED_STUDIES[split]:,} "
            f"{split} studies and divides none. Download it again. A split of your own can be "
            "given as a manifest."
        )
    counts = {"studies": whole.count("study_id"), f"in the {split} split": len(chosen)}
    return metadata, chosen, counts


def _labels_if_present(copy: layout.Copy, chosen: Collection[str]) -> Labels:
    if layout.CHEXPERT not in copy.files:
        logger.warning(
            "There is no %s%s, so the studies have no labels.",
            layout.CHEXPERT.name,
            copy.searched(),
        )
        return {}
    return labels_by_study(read_labels(copy.files[layout.CHEXPERT]).where("study_id", chosen))


def _studies(
    copy: layout.Copy,
    metadata: ArrowTable,
    chosen: Collection[str],
    labels: Labels,
    *,
    with_reports: bool = True,
    with_priors: bool = True,
) -> tuple[list[Study], str]:
    """The chosen studies in the order of their ids, and the name of their pixels."""
    rows = metadata.where("study_id", chosen)
    if with_priors:
        rows = metadata.where("subject_id", rows.distinct("subject_id"))
    exams = exams_in(rows)
    priors = priors_of(chosen, exams) if with_priors else {}
    needed = [exams[study] for study in {*chosen, *priors.values()}]
    reports = read_reports(copy, needed) if with_reports else {}
    pixels = find_pixels(copy, (film for exam in needed for film in exam.films))
    alone = {
        exam.id: Study(
            exam.id,
            tuple(map(pixels.image, exam.films)),
            exam.patient,
            labels=labels.get(exam.id, {}),
            **(divide(reports.pop(exam.id)) if with_reports else Sections())._asdict(),
        )
        for exam in needed
    }
    studies = [
        replace(alone[study], prior=alone[priors[study]]) if study in priors else alone[study]
        for study in sorted(chosen)
    ]
    return studies, pixels.name
