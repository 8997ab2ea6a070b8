"""The records that pass between the layers: a Study becomes a Question, a reply an Answer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class View(StrEnum):
    FRONTAL = "frontal"
    LATERAL = "lateral"
    UNKNOWN = "unknown"


class Change(StrEnum):
    IMPROVED = "improved"
    STABLE = "stable"
    WORSENED = "worsened"


class Given(StrEnum):
    """The parts of a study that a model can be shown, in the order in which it gets them."""

    FRONTAL = "frontal"
    LATERAL = "lateral"
    PRIOR = "prior"
    PRIOR_REPORT = "prior_report"
    INDICATION = "indication"
    TECHNIQUE = "technique"
    COMPARISON = "comparison"


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle in fractions of the whole image, from its top left corner."""

    x0: float
    y0: float
    x1: float
    y1: float


@dataclass(frozen=True, slots=True)
class Finding:
    """One sentence of a report, with its boxes on the frontal image."""

    text: str  # empty where a dataset gives only a label and its boxes
    boxes: tuple[Box, ...] = ()
    label: str | None = None  # the standard name of what the sentence says is present


@dataclass(frozen=True, slots=True)
class Image:
    id: str
    path: Path
    view: View = View.UNKNOWN
    projection: str = ""  # PA or AP, where the publisher says which


@dataclass(frozen=True, slots=True)
class Canvas:
    """An image as a model is given it. The padding is left, top, right and bottom."""

    size_px: tuple[int, int]  # width and height, with the padding
    padding_px: tuple[int, int, int, int] = (0, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class Study:
    """One examination. A section that the report lacks is empty."""

    id: str
    images: tuple[Image, ...] = ()
    patient: str | None = None
    findings: str = ""
    impression: str = ""
    indication: str = ""
    technique: str = ""
    comparison: str = ""
    grounded: tuple[Finding, ...] = ()
    prior: Study | None = None
    labels: Mapping[str, bool] = field(default_factory=dict)  # by standard name; else unknown
    progression: Mapping[str, Change] = field(default_factory=dict)  # since `prior`
    sex: str = ""  # F or M
    age_years: int | None = None

    def first(self, view: View) -> Image | None:
        return next((image for image in self.images if image.view is view), None)


@dataclass(frozen=True, slots=True)
class Item:
    """One entry of a text-only set."""

    id: str
    text: str
    reference: str = ""
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Facts:
    """What scoring and analysis need to know of a question, besides its reference."""

    options: tuple[str, ...] = ()  # in the order of their letters; or all names that count
    topic: str = ""  # what it asks about, for the values of each finding
    given: tuple[str, ...] | None = None  # values of Given; None where that is unknown
    sex: str = ""
    age_years: int | None = None
    projection: str = ""
    has_prior: bool | None = None
    is_normal: bool | None = None  # by the dataset's own labels


@dataclass(frozen=True, slots=True)
class Question:
    """What a model is asked. Its prompt is the named template, filled with `fields`."""

    id: str
    template: str
    fields: Mapping[str, str]
    images: tuple[Image, ...]
    reference: str  # a report or a letter; a set, boxes or findings as JSON
    patient: str | None = None
    facts: Facts = Facts()
    donors: tuple[Image, ...] = ()  # under the shuffled control, shown in place of `images`


class Kind(StrEnum):
    """What a parser makes of a reply, and so which metrics can score it."""

    TEXT = "text"
    GROUNDED = "grounded report"
    BOXES = "boxes"
    CHOICE = "choice"
    FINDINGS = "list of findings"
    TERMS = "list of terms"


class Outcome(StrEnum):
    OK = "ok"
    EMPTY = "empty"
    REFUSED = "refused"
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Answer:
    """What is scored of a reply or a reference. `cut_off` is None where it does not tell."""

    text: str
    outcome: Outcome = Outcome.OK
    cut_off: bool | None = None
    findings: tuple[Finding, ...] | None = None  # of a grounded report; one, for bare boxes
    names: tuple[str, ...] | None = None  # of a list
    faults: tuple[str, ...] = ()  # what was wrong with it, each counted beside the scores
