"""Where a model's coordinates lie on the image, after every resize, crop and padding."""

import math
from typing import NamedTuple

from cxr_tasks.core.records import Canvas

Size = tuple[int, int]  # width, height


class Axis(NamedTuple):
    """One axis of a model's coordinates. Its ends are in fractions of the image."""

    start: float
    end: float
    units: float  # how many of the model's lie between them

    def fraction(self, value: float) -> float:
        return self.start + value * (self.end - self.start) / self.units

    def value(self, fraction: float) -> float:
        return (fraction - self.start) * self.units / (self.end - self.start)


def axis(canvas: Canvas, along: int, seen_px: int, units: float) -> Axis:
    """Make the axis of a model that sees `seen_px` about the middle, by a crop or by padding."""
    side, before, after = canvas.size_px[along], *canvas.padding_px[along::2]
    margin = abs(side - seen_px) // 2
    start = (margin if seen_px < side else -margin) - before
    image_px = max(side - before - after, 1)
    return Axis(start / image_px, (start + seen_px) / image_px, units)


def squared(size_px: Size) -> Canvas:
    """Pad an image of this size to a square, with the image in the middle."""
    side = max(size_px)
    across, down = (side - own for own in size_px)
    return Canvas((side, side), (across // 2, down // 2, across - across // 2, down - down // 2))


def on_grid(size_px: Size, grid: int, least: int, most: int | None) -> Size:
    """Return the size to which Qwen's processor resizes, within its limits on pixels."""
    area = math.prod(size_px)
    cells = [round(side / grid) for side in size_px]
    if most and math.prod(cells) * grid**2 > most:
        cells = [math.floor(side / math.sqrt(area / most) / grid) for side in size_px]
    elif math.prod(cells) * grid**2 < least:
        cells = [math.ceil(side * math.sqrt(least / area) / grid) for side in size_px]
    return max(cells[0], 1) * grid, max(cells[1], 1) * grid
