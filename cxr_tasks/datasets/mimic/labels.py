"""MIMIC's tables of the 14 CheXpert labels, by a labeller or by a radiologist."""

from collections.abc import Mapping
from pathlib import Path

from cxr_tasks.core.vocabulary import NAMES, NO_FINDING
from cxr_tasks.datasets.mimic import forms
from cxr_tasks.datasets.mimic.arrow_tables import ArrowTable, read_arrow_table

_LABELS = NAMES[:14]
_PATHOLOGIES = [name for name in _LABELS if name not in (NO_FINDING, "Support Devices")]
_COLUMNS = {"study_id": forms.ID, **dict.fromkeys(_LABELS, forms.LABEL)}


def read_labels(path: Path) -> ArrowTable:
    return read_arrow_table(path, _COLUMNS, aliases={"Lung Opacity": ["Airspace Opacity"]})


def labels_by_study(table: ArrowTable) -> dict[str, dict[str, bool]]:
    return {
        study: _known({name: float(cell) for name, cell in zip(_LABELS, row, strict=True) if cell})
        for study, *row in table.rows(*_COLUMNS)
    }


def _known(stated: Mapping[str, float]) -> dict[str, bool]:
    labels = {name: value == 1 for name, value in stated.items() if value != -1}
    if labels.get(NO_FINDING):
        if any(labels.get(name) for name in _PATHOLOGIES):
            del labels[NO_FINDING]  # the row contradicts itself
        else:
            labels |= {name: False for name in _PATHOLOGIES if name not in stated}
    return labels
