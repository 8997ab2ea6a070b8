"""How one family of models writes boxes."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from string import Template
from typing import Annotated, Any, Self

from cxr_tasks.answers.boxes import frames
from cxr_tasks.answers.boxes.frames import Axis, Size
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Canvas
from cxr_tasks.core.signature import digest
from cxr_tasks.core.validation import InvalidValueError, Must, Switch, check_keys, validated

# Each order, with the names of its numbers in a prompt.
ORDERS = {
    "xyxy": ("XMIN", "YMIN", "XMAX", "YMAX"),
    "yxyx": ("YMIN", "XMIN", "YMAX", "XMAX"),
    "xywh": ("XMIN", "YMIN", "WIDTH", "HEIGHT"),
    "cxcywh": ("XCENTER", "YCENTER", "WIDTH", "HEIGHT"),
    "cells": ("FIRST", "LAST"),
}


def _whole(least: int, most: int) -> Must:
    expected = f"a whole number from {least} to {most:,}, without quotes"
    return Must(expected, strict=True, ge=least, le=most)


def _one_of(*choices: str) -> Must:
    return Must(f"one of {', '.join(choices)}", test=choices.__contains__)


def _template(*choices: set[str]) -> Must:
    """Demand a template whose fields are exactly those of one of the `choices`."""

    def fits(value: object) -> bool:
        if not isinstance(value, str) or "${" in value:
            return False
        return Template(value).is_valid() and set(Template(value).get_identifiers()) in choices

    wanted = (" and ".join(f"${name}" for name in sorted(names)) for names in choices)
    return Must(f"a text in quotes with {', or with '.join(wanted)}", test=fits)


_NAME = Must("made of letters, digits, dots and hyphens", pattern=r"^[a-z0-9][a-z0-9._+-]*$")
_SCALE = Must(
    "pixels, or the whole number that stands for the full side, such as 1 or 1000",
    test=lambda value: value == "pixels" or (type(value) is int and 1 <= value <= 10**12),
)
_JSON_KEY = Must("a word that holds box, such as bbox_2d", pattern=r"^\w*box\w*$")
_Count = Annotated[int | None, _whole(1, 10**12)]
_Separator = Annotated[str, Must("a text in quotes, without digits", pattern=r"^[^\d$]*$")]


@dataclass(frozen=True)
class Dialect:
    """What a model's numbers mean, and how it writes them. The fields are a table's keys."""

    name: Annotated[str, _NAME]
    # What the numbers mean.
    order: Annotated[str, _one_of(*ORDERS)] = "xyxy"
    scale: Annotated[int | str, _SCALE] = 1
    bins: Switch = False
    frame: Annotated[str, _one_of("whole", "crop", "square")] = "whole"
    grid: Annotated[int | None, _whole(1, 1024)] = None
    min_pixels: _Count = None
    max_pixels: _Count = None
    # How they are written.
    box: Annotated[str, _template({"n"})] = "[$n, $n, $n, $n]"
    decimals: Annotated[int, _whole(0, 9)] = 0
    digits: Annotated[int, _whole(1, 9)] = 1
    largest: _Count = None
    between_boxes: _Separator = ", "
    finding: Annotated[str, _template({"text", "boxes"}, {"text", "box"})] = "$text $boxes"
    unboxed: Annotated[str, _template({"text"})] = "$text"
    between_findings: _Separator = "\n"
    json_key: Annotated[str | None, _JSON_KEY] = None
    phrase_prompt: Annotated[str, _template({"phrase"}, {"phrase", "box_format"})] | None = None

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """Build a dialect from plain values, or raise an InvalidValueError that names the key."""
        check_keys(values, [field.name for field in fields(cls)])
        dialect = validated(cls, values)
        dialect._check_together()
        return dialect

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Build the dialect that a run record holds."""
        try:
            if not isinstance(stored, Mapping) or not {"name", "order", "scale"} <= stored.keys():
                raise InvalidValueError([], "needs a name, an order and a scale")
            return cls.checked(stored)
        except InvalidValueError as error:
            raise SetupError(
                f"The run's box dialect is damaged, or from a later version: "
                f"{str(error).removesuffix('.')}. Name one with --boxes."
            ) from None

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def identity(self) -> str:
        return f"{self.name}@{digest(self.as_json())[:8]}"

    @property
    def needs_size(self) -> bool:
        return self.scale == "pixels" or self.frame != "whole"

    @property
    def boxes_come_first(self) -> bool:
        return not self.json_key and self.finding.index("$box") < self.finding.index("$text")

    def with_pixel_limits(self, least: int | None, most: int | None) -> Self:
        """Take the limits of a model's own processor, if this dialect resizes to a grid."""
        if not self.grid:
            return self
        return replace(
            self,
            min_pixels=int(least) if least else self.min_pixels,
            max_pixels=int(most) if most else self.max_pixels,
        )

    def canvas(self, size_px: Size) -> Canvas:
        """Choose how to send an image of this size, so that the model changes it least."""
        if self.frame == "square":
            return frames.squared(size_px)
        return Canvas(self._resized(size_px))

    def axes(self, canvas: Canvas | None) -> tuple[Axis, Axis]:
        """Give the model's x and y axes. Without `needs_size`, the canvas may be unknown."""
        canvas = canvas or Canvas((1, 1))
        seen = canvas.size_px
        if self.frame == "crop":
            seen = (min(seen), min(seen))
        elif self.frame == "square" and not any(canvas.padding_px):  # then its caller padded it
            seen = (max(seen), max(seen))
        units = self._resized(seen) if isinstance(self.scale, str) else (self.scale, self.scale)
        return frames.axis(canvas, 0, seen[0], units[0]), frames.axis(canvas, 1, seen[1], units[1])

    def _resized(self, size_px: Size) -> Size:
        if not self.grid:
            return size_px
        return frames.on_grid(size_px, self.grid, self.min_pixels or 0, self.max_pixels)

    def _check_together(self) -> None:
        count, in_pixels = len(ORDERS[self.order]), self.scale == "pixels"
        if self.box.count("$n") != count:
            raise InvalidValueError(["box"], f"needs $n {count} times, with order {self.order}")
        if re.search(r"<\|[^<>|]*\$n", self.box):
            raise InvalidValueError(["box"], "cannot have $n inside a control token, <|...|>")
        if "$n$n" in self.box:
            raise InvalidValueError(["box"], "needs something between the numbers")
        if (self.bins or self.order == "cells") and (in_pixels or self.scale == 1):
            raise InvalidValueError(["scale"], "must be the number of bins or cells on a side")
        if self.scale == 1 and not self.decimals:
            raise InvalidValueError(["decimals"], "must be 1 or more on a scale of 1, such as 3")
        if self.grid and not in_pixels:
            raise InvalidValueError(["grid"], "goes only with scale: pixels. Remove it")
        if (self.min_pixels or self.max_pixels) and in_pixels and not self.grid:
            raise InvalidValueError(["grid"], "is missing, which limits on pixels need")
