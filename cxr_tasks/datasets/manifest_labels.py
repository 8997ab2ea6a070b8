"""The columns of a manifest that hold labels, boxes and progression."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from cxr_tasks.core import references
from cxr_tasks.core.errors import SetupError, some_of, suggestion
from cxr_tasks.core.records import Change, Finding
from cxr_tasks.core.vocabulary import NAMES, NO_FINDING, standard_name
from cxr_tasks.datasets import cells
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import shown
from cxr_tasks.files.tables import Row, Table

logger = logging.getLogger(__name__)

COLUMNS = ("grounded", "labels", "progression", *NAMES)
ALIASES = {"Pleural Effusion": ("effusion",), "Lung Opacity": ("airspace_opacity",)}

Value = TypeVar("Value")

_CHANGES = {change.value: change for change in Change} | {
    "improving": Change.IMPROVED,
    "better": Change.IMPROVED,
    "unchanged": Change.STABLE,
    "worsening": Change.WORSENED,
    "worse": Change.WORSENED,
}


def _structured(row: Row, column: str, read: Callable[[str], Value]) -> Value:
    """Apply `read` to a cell that may hold a JSON list or object, or the text of one."""
    try:
        return read(spellings.intact(spellings.code(row.json_text(column))))
    except ValueError as error:
        raise SetupError(f"{row.where}: {column!r} must be {error}.") from None


def grounded_of(row: Row) -> tuple[Finding, ...]:
    findings = _structured(row, "grounded", lambda text: references.findings_in(text or "[]"))
    return tuple(
        replace(each, label=standard_name(each.label or "") or each.label) for each in findings
    )


def labels_of(table: Table) -> list[dict[str, bool]]:
    """Label each row. A list in `labels` denies what is in another row's list but not its own."""
    lists = [_structured(row, "labels", references.names_in) for row in table.rows]
    named = dict.fromkeys(name for names in lists for name in names)
    if foreign := [shown(name) for name in named if not standard_name(name)]:
        logger.warning(
            "%s: no question is asked about %s, which are not among the standard names.",
            table.path,
            some_of(foreign),
        )
    labelled = [NO_FINDING, *filter(None, map(standard_name, named))]
    return [
        _from_list(row, names, labelled) | _from_columns(row)
        for row, names in zip(table.rows, lists, strict=True)
    ]


def progression_of(row: Row) -> dict[str, Change]:
    return _structured(row, "progression", _changes_in)


def _from_list(row: Row, names: Iterable[str], labelled: Iterable[str]) -> dict[str, bool]:
    present = set(map(standard_name, names))
    if NO_FINDING in present and present - {NO_FINDING, "Support Devices"}:
        raise SetupError(f"{row.where}: 'labels' has a finding beside {NO_FINDING}. Remove one.")
    return {name: name in present for name in labelled} if present else {}


def _from_columns(row: Row) -> dict[str, bool]:
    marks = {name: row.read(name, cells.label_mark) for name in NAMES if row.has(name)}
    return {name: mark == 1 for name, mark in marks.items() if mark in (1, 0)}


def _changes_in(text: str) -> dict[str, Change]:
    changes: dict[str, Change] = {}
    for entry in filter(str.strip, re.split(r"[,;|\n]", re.sub(r"[{}\"']", "", text))):
        label, _, change = (part.strip() for part in entry.replace("=", ":").partition(":"))
        if change.lower() not in _CHANGES:
            raise ValueError(f"like `Edema: improved`, with one of {', '.join(Change)}")
        if not (name := standard_name(label)):
            raise ValueError(f"about standard findings.{suggestion(label, NAMES)}".rstrip("."))
        if changes.setdefault(name, _CHANGES[change.lower()]) is not _CHANGES[change.lower()]:
            raise ValueError(f"one change for each finding, but has two for {name}")
    return dict(sorted(changes.items()))
