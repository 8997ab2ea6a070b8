"""How one family of models writes boxes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from cxr_tasks.answers.boxes import definitions, frames, writing
from cxr_tasks.answers.boxes.frames import Axis, Size
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Canvas, Finding
from cxr_tasks.core.signature import digest


@dataclass(frozen=True)
class Dialect:
    """docs/boxes.md explains the fields, which are the keys of a table of dialects."""

    name: str
    # What the numbers mean.
    order: str = "xyxy"
    scale: int | str = 1
    bins: bool = False
    frame: str = "whole"
    grid: int | None = None
    min_pixels: int | None = None
    max_pixels: int | None = None
    # How they are written.
    box: str = "[$n, $n, $n, $n]"
    decimals: int = 0
    digits: int = 1
    largest: int | None = None
    between_boxes: str = ", "
    finding: str = "$text $boxes"
    unboxed: str = "$text"
    between_findings: str = "\n"
    json_key: str | None = None
    phrase_prompt: str | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Dialect:
        try:
            if not isinstance(stored, Mapping) or not {"name", "order", "scale"} <= stored.keys():
                raise definitions.DefinitionError("name", "it needs a name, an order and a scale")
            definitions.check_each(stored)
            dialect = cls(**stored)
            definitions.check_together(dialect)
        except definitions.DefinitionError as error:
            raise SetupError(
                f"The run's box dialect is damaged, or from a later version: {error}. "
                "Name one with --boxes."
            ) from None
        return dialect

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

    def with_pixel_limits(self, least: int | None, most: int | None) -> Dialect:
        if not self.grid:
            return self
        return replace(
            self,
            min_pixels=int(least) if least else self.min_pixels,
            max_pixels=int(most) if most else self.max_pixels,
        )

    def canvas(self, size_px: Size) -> Canvas:
        """How to send an image of this size, so that the model's own processor changes least."""
        if self.frame == "square":
            return frames.squared(size_px)
        return Canvas(self._resized(size_px))

    def axes(self, canvas: Canvas | None) -> tuple[Axis, Axis]:
        """The model's x and y, for what it was sent. Without `needs_size`, that may be unknown."""
        canvas = canvas or Canvas((1, 1))
        seen = canvas.size_px
        if self.frame == "crop":
            seen = (min(seen), min(seen))
        elif self.frame == "square" and not any(canvas.padding_px):  # then its caller padded it
            seen = (max(seen), max(seen))
        units = self._resized(seen) if isinstance(self.scale, str) else (self.scale, self.scale)
        return frames.axis(canvas, 0, seen[0], units[0]), frames.axis(canvas, 1, seen[1], units[1])

    def box_format(self, canvas: Canvas | None, *, report: bool) -> str:
        return writing.instruction(self, canvas, report)

    def write(self, findings: Iterable[Finding], canvas: Canvas | None, *, report: bool) -> str:
        """A reply as the model would write it. It cannot box what lies outside its crop."""
        return writing.reply(self, findings, canvas, report)

    def _resized(self, size_px: Size) -> Size:
        if not self.grid:
            return size_px
        return frames.on_grid(size_px, self.grid, self.min_pixels or 0, self.max_pixels)
