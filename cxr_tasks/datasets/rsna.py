"""The RSNA Pneumonia Detection Challenge: its train set, the one whose labels are published."""

import logging
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from cxr_tasks.core.dataset import Dataset, Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.core.vocabulary import NO_FINDING
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.boxes import BoxFitter, by_label
from cxr_tasks.datasets.folders import Copy, find_copy
from cxr_tasks.files.columns import plain
from cxr_tasks.files.tables import Row, index_by, read_table

logger = logging.getLogger(__name__)

ORIGIN = "https://www.kaggle.com/c/rsna-pneumonia-detection-challenge/data"

_IMAGES = 26_684
_SIDE_PX = 1024  # of the published DICOM files, whatever the size of the user's copy
_ID = "patientId"  # despite its name, of an image
_BOX_COLUMNS = ("x", "y", "width", "height")
_OPACITY = "Lung Opacity"
_LABELS = {
    "normal": {NO_FINDING: True, _OPACITY: False},
    "lung_opacity": {NO_FINDING: False, _OPACITY: True},
    # No opacity that suggests pneumonia. It may be a nodule, a collapse or edema instead.
    "no_lung_opacity_/_not_normal": {NO_FINDING: False},
}
_TAGS = ("ViewPosition", "PatientSex", "PatientAge")


def read(request: Request) -> Release:
    copy = find_copy("rsna", ORIGIN)
    labels = copy.require("stage_2_train_labels.csv")
    boxed = _by_image(labels, (*_BOX_COLUMNS, "Target"))
    details = copy.require("stage_2_detailed_class_info.csv")
    classes = _by_image(details, ("class",))
    if unclassed := sorted(boxed.keys() - classes.keys()):
        raise SetupError(
            f"{details} has no class for {len(unclassed):,} images, first for that of "
            f"{boxed[unclassed[0]][0].where}. Get both tables again from {ORIGIN}."
        )
    cells.refuse_more_than(_IMAGES, boxed, labels, "RSNA's train set")
    paths = copy.require_images([f"{name}.dcm" for name in boxed])
    patients = _patients(copy, boxed)
    fitter = BoxFitter(f"in pixels of an image of {_SIDE_PX} x {_SIDE_PX}")
    studies = []
    for name, rows in boxed.items():
        known = _labels(classes[name], rows)
        positive = rows if known.get(_OPACITY) else ()
        boxes = [box for row in positive for box in fitter.fit_row(row, _BOX_COLUMNS, _SIDE_PX)]
        image = Image(name, paths[f"{name}.dcm"], View.FRONTAL)
        grounded = by_label({_OPACITY: boxes})
        studies.append(Study(name, (image,), patients.get(name), grounded=grounded, labels=known))
    fitter.report()
    studies = _with_headers(studies)
    # Patients and headers both decide which closed questions are drawn.
    release = "rsna-train.patients" if patients else "rsna-train"
    if not all(study.images[0].projection for study in studies):
        release += ".without-headers"
    return Release(release, labels, studies, _IMAGES, {"images in the train set": len(studies)})


def _by_image(path: Path, columns: Sequence[str]) -> dict[str, list[Row]]:
    """Group the rows of either table, which has one for each box."""
    rows = read_table(path, (_ID, *columns)).rows
    return cells.grouped(rows, lambda row: cells.filled(row, _ID))


def _labels(classes: Sequence[Row], boxes: Sequence[Row]) -> dict[str, bool]:
    labels = _LABELS.get(plain(cells.agreed(classes, "class")))
    if labels is None:
        raise SetupError(
            f"{classes[0].where}: the class must be Normal, Lung Opacity, or "
            "No Lung Opacity / Not Normal."
        )
    for row in boxes:
        if cells.whole_number(row, "Target") != labels.get(_OPACITY, 0):
            raise SetupError(
                f"{row.where}: 'Target' contradicts the class at {classes[0].where}. Get both "
                f"tables again from {ORIGIN}."
            )
    return dict(labels)


def _patients(copy: Copy, names: Collection[str]) -> dict[str, str]:
    """Find each image's patient, which only RSNA's map to NIH's file names tells."""
    path = copy.find("pneumonia-challenge-dataset-mappings_2018.json")
    if path is None:
        logger.info(
            "RSNA's tables name no patients, so intervals treat each image as another person's. "
            "To mend that, put RSNA's pneumonia-challenge-dataset-mappings_2018.json in %s.",
            copy.root,
        )
        return {}
    rows = index_by(read_table(path, ("subset_img_id", "img_id")), "subset_img_id")
    if unmapped := sum(name not in rows for name in names):
        raise SetupError(f"{path} lacks {unmapped:,} of the images. Get it again, or remove it.")
    return {name: cells.filled(rows[name], "img_id").partition("_")[0] for name in names}


def _with_headers(studies: Sequence[Study]) -> list[Study]:
    """Add the projection, sex and age, which stand only in the DICOM files."""
    described, lacking = [], []
    for study in tqdm(studies, "Reading DICOM headers", unit="image", delay=2):
        view, sex, age = _header(study.images[0].path)
        image = replace(study.images[0], projection=cells.projection(view))
        sex, years = cells.sex(sex), cells.age_years(age)
        described.append(replace(study, images=(image,), sex=sex, age_years=years))
        if not image.projection:
            lacking.append(image.path)
    if lacking:
        logger.warning(
            "%s of RSNA's images, first %s, are missing or have no DICOM header that gives their "
            "projection, sex and age.",
            f"{len(lacking):,}",
            lacking[0],
        )
    return described


def _header(path: Path) -> list[str]:
    import pydicom

    try:
        with warnings.catch_warnings(action="ignore"):  # RSNA's ages lack their unit
            header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=list(_TAGS))
            return [str(header.get(tag) or "") for tag in _TAGS]
    except Exception:  # pydicom raises many kinds; the check of the images names the fault
        return [""] * len(_TAGS)


DATASETS = [
    Dataset(
        "rsna",
        read,
        "RSNA Pneumonia",
        "Kaggle account",
        "Shih et al., Radiology: AI 2019; Wang et al., CVPR 2017",
        is_open=True,
    )
]
