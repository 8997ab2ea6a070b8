"""CheXpert Plus: the reports of CheXpert's validation set. It has no test set."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Study
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.chexpert import labelled
from cxr_tasks.datasets.chexpert.layout import (
    ORIGIN,
    Entry,
    entries_by_study,
    image_folder,
    is_small,
)
from cxr_tasks.datasets.folders import Copy, find_copy
from cxr_tasks.datasets.priors import latest_earlier
from cxr_tasks.files.tables import stream_rows

logger = logging.getLogger(__name__)

_ORDER = "patient_report_date_order"
_SECTIONS = {
    "findings": ("section_findings",),
    "impression": ("section_impression",),
    "indication": ("section_clinical_history", "section_history"),
    "technique": ("section_technique", "section_procedure_comments"),
    "comparison": ("section_comparison",),
}
_REQUIRED = ("path_to_image", "split", _ORDER, *chain.from_iterable(_SECTIONS.values()))
_SUFFIXES = (".png", ".dcm", ".jpg")  # the last are CheXpert's own files, which the table names


def read(request: Request) -> Release:
    copy = find_copy("chexpert", ORIGIN)
    path = copy.require("df_chexpert_plus_240401.csv", "df_chexpert_plus*.csv")
    rows, images = [], 0
    for row in stream_rows(path, _REQUIRED, ("ap_pa", "age", "sex")):
        images += 1
        if cells.split(row) == "validation":
            rows.append(row)
    if not rows:
        raise SetupError(f"{path} has no row whose split is valid. Get it from {ORIGIN}.")
    by_study = entries_by_study(rows, "path_to_image")
    size = labelled.VALIDATION.size
    cells.refuse_more_than(size, by_study, path, "the valid split of CheXpert Plus")
    folder, suffix = _images(copy, path, [entry for its in by_study.values() for entry in its])
    labels = _labels(copy)
    alone = {name: _study(name, its, folder, suffix, labels) for name, its in by_study.items()}
    dated = [
        (name, its[0].patient, min(cells.whole_number(entry.row, _ORDER) for entry in its))
        for name, its in by_study.items()
    ]
    priors = latest_earlier(dated, dated)
    studies = [replace(alone[name], prior=alone.get(priors.get(name, ""))) for name in alone]
    counts = {
        "images in the table": images,
        "in the valid split": len(rows),
        "studies": len(studies),
    }
    name = f"chexpert-plus-valid{suffix}{'-small' if is_small(folder) else ''}"
    return Release(name, path, studies, size, counts)


def _images(copy: Copy, table: Path, entries: Sequence[Entry]) -> tuple[Path, str]:
    """Find the images' folder and format. A task on the text alone runs without them."""
    for suffix in _SUFFIXES:
        if folder := image_folder(copy, table, entries, suffix):
            return folder, suffix
    logger.warning("%s", copy.lacks("valid image (patient*/study*/view*.png or .dcm)"))
    return table.parent / "PNG" / "valid", _SUFFIXES[0]


def _labels(copy: Copy) -> dict[str, dict[str, bool]]:
    """Read the radiologists' labels of these studies, which beat those mined from reports."""
    tables = copy.find_all(*labelled.VALIDATION.tables)
    by_study = labelled.entries_of(tables[0], labelled.VALIDATION) if tables else {}
    return {name: labelled.labels_of(entries) for name, entries in by_study.items()}


def _study(
    name: str,
    entries: Sequence[Entry],
    folder: Path,
    suffix: str,
    labels: dict[str, dict[str, bool]],
) -> Study:
    row = entries[0].row
    sections: dict[str, Any] = {
        section: "\n".join(dict.fromkeys(filter(None, (cells.text(row, it) for it in columns))))
        for section, columns in _SECTIONS.items()
    }
    return Study(
        id=name,
        images=tuple(entry.image(folder, suffix, entry.row.text("ap_pa")) for entry in entries),
        patient=entries[0].patient,
        labels=labels.get(name, {}),
        sex=cells.sex(row.text("sex")),
        age_years=cells.age_years(row.text("age")),
        **sections,
    )
