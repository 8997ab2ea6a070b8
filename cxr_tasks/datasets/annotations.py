"""Publishers' boxes, labels and dates, turned into a study's findings, labels and prior."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Box, Finding
from cxr_tasks.core.vocabulary import HARDWARE, NO_FINDING, implied_by, standard_name
from cxr_tasks.datasets import cells
from cxr_tasks.files.columns import shown
from cxr_tasks.files.tables import Row

logger = logging.getLogger(__name__)

Dated = tuple[str, str, Any]  # a study's id, its patient, and a time that can be compared

_SLACK = 0.02  # of the frame: a hand that drags a box to the edge overshoots
_THINNEST = 0.001
_MOST_FAULTY = 0.05  # more than this is no slip of the hand, but another scale


@dataclass
class BoxFitter:
    """Fits the boxes of one release into their frames, and keeps count of those that misfit."""

    unit: str  # completes "Boxes must be"
    _count: int = 0
    _faults: list[str] = field(default_factory=list)

    def fit(self, corners: Sequence[float], frame: tuple[float, float], where: str) -> list[Box]:
        """Return the box as fractions, cut at the edges; or nothing if it has no area there."""
        self._count += 1
        fractions = [corner / side for corner, side in zip(corners, frame * 2, strict=True)]
        box = Box(*(min(max(fraction, 0.0), 1.0) for fraction in fractions))
        has_area = box.x1 - box.x0 >= _THINNEST and box.y1 - box.y0 >= _THINNEST
        if not has_area or not all(-_SLACK <= each <= 1 + _SLACK for each in fractions):
            self._faults.append(where)
        return [box] if has_area else []

    def fit_row(self, row: Row, columns: Sequence[str], side_px: int) -> list[Box]:
        """Fit the box whose left, top, width and height in a square frame are in `columns`."""
        numbers = [each for column in columns if (each := cells.number(row, column)) is not None]
        if len(numbers) < len(columns):
            raise cells.damaged(row.where, "the box lacks a number")
        x, y, width, height = numbers
        return self.fit((x, y, x + width, y + height), (side_px, side_px), row.where)

    def report(self) -> None:
        """Warn of a few faulty boxes, and refuse many."""
        if not self._faults:
            return
        problem = (
            f"{len(self._faults):,} of {self._count:,} boxes have no area or reach outside the "
            f"image, first at {self._faults[0]}."
        )
        if len(self._faults) > _MOST_FAULTY * self._count:
            raise SetupError(f"{problem} Boxes must be {self.unit}. Get the publisher's files.")
        logger.warning("%s They are cut at its edge, and left out if nothing remains.", problem)


def in_order(boxes: Iterable[Box]) -> tuple[Box, ...]:
    return tuple(sorted(set(boxes), key=astuple))


def by_label(boxes: Mapping[str, Sequence[Box]]) -> tuple[Finding, ...]:
    """Make a finding without text for each label, for a set that has no sentences."""
    return tuple(Finding("", in_order(boxes[name]), name) for name in sorted(boxes) if boxes[name])


def labels_from(
    coded: Iterable[str], stated: Collection[str], possible: Collection[str], *, is_normal: bool
) -> dict[str, bool]:
    """Label a study. Of the names that the set has codes for, those with no hint are absent.

    `possible` are those for which a vaguer code was given. What is broader than a stated or a
    possible finding is not absent either. Sets differ on whether a device or a worn spine is a
    finding, so No Finding is false only beside a stated disease.
    """
    open_names = implied_by((*stated, *possible)).union(possible)
    labels = {name: name in stated for name in coded if name in stated or name not in open_names}
    is_known = is_normal or not HARDWARE.issuperset(stated)
    return {NO_FINDING: is_normal, **labels} if is_known else labels


def name_among(names: Collection[str], label: str, where: str, title: str) -> str:
    """Return the standard name for a label of the set `title`, whose own are `names`."""
    name = standard_name(label)
    if name is None or name not in names:
        raise cells.damaged(where, f"{shown(label)} is not one of {title}'s labels")
    return name


def latest_earlier(studies: Iterable[Dated], candidates: Iterable[Dated]) -> dict[str, str]:
    """Map the id of each study to that of the patient's last candidate that is strictly earlier.

    A study without one is left out. Of candidates with one time, the highest id is taken.
    """
    histories: dict[str, list[tuple[Any, str]]] = {}
    for name, patient, time in candidates:
        histories.setdefault(patient, []).append((time, name))
    priors = {}
    for name, patient, time in studies:
        if earlier := [each for each in histories.get(patient, ()) if each[0] < time]:
            priors[name] = max(earlier)[1]
    return priors
