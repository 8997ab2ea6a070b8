"""MIMIC's tables of the 14 CheXpert labels, by a labeller or by a radiologist."""

from collections.abc import Container, Mapping
from pathlib import Path

from cxr_tasks.core.vocabulary import NAMES, NO_FINDING
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.mimic import tables

_LABELS = NAMES[:14]
_PATHOLOGIES = [name for name in _LABELS if name not in (NO_FINDING, "Support Devices")]
_COLUMNS = {"study_id": tables.ID, **dict.fromkeys(_LABELS, cells.label_mark)}


def read_labels(path: Path, studies: Container[str] | None = None) -> dict[str, dict[str, bool]]:
    """Read the labels of these studies, or of all, by study id."""
    aliases = {"Lung Opacity": ["Airspace Opacity"]}
    rows = tables.select(path, _COLUMNS, "study_id", studies, aliases)
    return {study: _known(dict(zip(_LABELS, marks, strict=True))) for study, *marks in rows}


def _known(marks: Mapping[str, int | None]) -> dict[str, bool]:
    labels = {name: mark == 1 for name, mark in marks.items() if mark in (1, 0)}
    if labels.get(NO_FINDING):
        if any(labels.get(name) for name in _PATHOLOGIES):
            del labels[NO_FINDING]  # the row contradicts itself
        else:
            labels |= {name: False for name in _PATHOLOGIES if marks[name] is None}
    return labels
