"""NIH ChestX-ray14: its test list, with text-mined labels and a radiologist's boxes."""

import logging
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from cxr_tasks.core.dataset import Dataset, Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Image, Study, View
from cxr_tasks.core.vocabulary import NO_FINDING
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.annotations import BoxFitter, by_label, name_among
from cxr_tasks.datasets.folders import find_copy, stem_of
from cxr_tasks.files.tables import Row, index_by, read_table, read_text

logger = logging.getLogger(__name__)

ORIGIN = "https://nihcc.app.box.com/v/ChestXray-NIHCC"
_CITATION = "Wang et al., CVPR 2017"
LABELS = (
    *(NO_FINDING, "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Emphysema"),
    *("Fibrosis", "Hernia", "Infiltration", "Mass", "Nodule", "Pleural Effusion"),
    *("Pleural Thickening", "Pneumonia", "Pneumothorax"),
)

_TEST_IMAGES = 25_596
_BOXES = 984
_SIDE_PX = 1024  # of the published PNG files, whatever the size of the user's copy
_IMAGE = "Image Index"
# The header's "Bbox [x,y,w,h]" is not in quotes, so its commas make four names of it.
_BOX_COLUMNS = {"x": ("Bbox [x",), "y": (), "w": (), "h": ("h]",)}


def read(request: Request) -> Release:
    copy = find_copy("nih", ORIGIN)
    entries = copy.require("Data_Entry_2017_v2020.csv", "Data_Entry_2017.csv", "Data_Entry*.csv")
    test_list = copy.require("test_list.txt")
    required = (_IMAGE, "Finding Labels", "Follow-up #", "Patient ID", "View Position")
    optional, aliases = ("Patient Age", "Patient Sex"), {"Patient Sex": ("Patient Gender",)}
    rows = index_by(read_table(entries, required, optional, aliases), _IMAGE)
    listed = {line.strip(' \t",;') for line in read_text(test_list).splitlines()} - {""}
    names = sorted(listed & rows.keys())
    if not names:
        raise SetupError(f"{test_list} names no image of {entries}. Get both from {ORIGIN}.")
    cells.refuse_more_than(_TEST_IMAGES, names, test_list, "NIH's test list")
    priors = _priors(names, rows)
    paths = copy.require_images({*names, *priors.values()})
    alone = {name: _study(name, rows[name], path) for name, path in sorted(paths.items())}
    boxes = _boxes(copy.require("BBox_List_2017.csv"), names)
    studies = [
        replace(alone[name], prior=alone.get(priors.get(name, "")), grounded=by_label(boxes[name]))
        for name in names
    ]
    counts = {"images in the table": len(rows), "in the test list": len(studies)}
    year = 2020 if "v2020" in entries.name.lower() else 2017
    if year == 2017:
        logger.warning(
            f"{entries} is taken for the table of 2017, whose ages and order of visits NIH has "
            f"since corrected. Data_Entry_2017_v2020.csv is at {ORIGIN}."
        )
    return Release(f"nih-test.{year}", entries, studies, _TEST_IMAGES, counts)


def _priors(names: Collection[str], rows: dict[str, Row]) -> dict[str, str]:
    """Find each image's visit before. The number in a file's name is not the order of visits."""
    patients = {_patient(rows[name]) for name in names}
    visits: dict[tuple[int, int], str] = {}
    for name, row in rows.items():
        if (patient := _patient(row)) in patients:
            first = visits.setdefault((patient, cells.whole_number(row, "Follow-up #")), name)
            if first != name:
                problem = f"has the patient and 'Follow-up #' of {rows[first].place}"
                raise cells.damaged(row.where, problem)
    before = {name: visits.get((patient, number - 1)) for (patient, number), name in visits.items()}
    return {name: prior for name in names if (prior := before[name])}


def _patient(row: Row) -> int:
    return cells.whole_number(row, "Patient ID")


def _study(name: str, row: Row, path: Path) -> Study:
    given = cells.filled(row, "Finding Labels").split("|")
    found = {name_among(LABELS, label, row.where, "NIH") for label in given}
    image = Image(stem_of(name), path, View.FRONTAL, cells.projection(row.text("View Position")))
    return Study(
        id=image.id,
        images=(image,),
        patient=str(_patient(row)),
        labels={label: label in found for label in LABELS},
        sex=cells.sex(row.text("Patient Sex")),
        age_years=cells.age_years(row.text("Patient Age")),
    )


def _boxes(path: Path, names: Collection[str]) -> dict[str, dict[str, list[Box]]]:
    table = read_table(path, (_IMAGE, "Finding Label", *_BOX_COLUMNS), (), _BOX_COLUMNS)
    if len(names) == _TEST_IMAGES and len(table.rows) != _BOXES:
        raise cells.damaged(path, f"has {len(table.rows):,} boxes, but NIH published {_BOXES}")
    fitter = BoxFitter(f"in pixels of an image of {_SIDE_PX} x {_SIDE_PX}")
    boxes: dict[str, dict[str, list[Box]]] = {name: {} for name in names}
    for row in table.rows:
        fitted = fitter.fit_row(row, list(_BOX_COLUMNS), _SIDE_PX)
        if (name := cells.filled(row, _IMAGE)) in boxes:
            label = name_among(LABELS, row.text("Finding Label"), row.where, "NIH")
            boxes[name].setdefault(label, []).extend(fitted)
    fitter.report()
    return boxes


DATASETS = [Dataset("nih", read, "NIH ChestX-ray14", "Open", _CITATION, is_open=True)]
