"""A reply and its reference as lines, each marked by whether the other bears it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from cxr_tasks.core.records import Box


class Mark(StrEnum):
    NONE = ""
    AGREES = "agrees"
    INVENTED = "invented"
    MISSED = "missed"
    WRONG = "wrong"
    ENTAILED = "entailed"
    NOT_ENTAILED = "not entailed"
    NO_VERDICT = "no verdict"


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    mark: Mark = Mark.NONE
    tags: tuple[str, ...] = ()
    boxes: tuple[Box, ...] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    reply: Sequence[Line]
    reference: Sequence[Line]
    missed: Sequence[str] = ()
    invented: Sequence[str] = ()
