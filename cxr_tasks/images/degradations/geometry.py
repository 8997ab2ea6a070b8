"""Defects of positioning. Each has one function for the pixels and one for a box's outline."""

import math
from collections.abc import Sequence

from PIL import Image

from cxr_tasks.core.records import Box
from cxr_tasks.images.degradations.draws import Draws
from cxr_tasks.images.sizes import Size

Point = tuple[float, float]  # in fractions of the width and the height
Outline = Sequence[Point]  # convex; empty when nothing is left

_WHOLE_IMAGE = Box(0.0, 0.0, 1.0, 1.0)


def tilt(grey: Image.Image, degrees: float, draws: Draws) -> Image.Image:
    return grey.rotate(_anticlockwise(degrees, draws), Image.Resampling.BICUBIC, fillcolor=0)


def tilted(outline: Outline, size_px: Size, degrees: float, draws: Draws) -> Outline:
    angle = math.radians(_anticlockwise(degrees, draws))
    cos, sin, aspect = math.cos(angle), math.sin(angle), size_px[1] / size_px[0]
    centred = [(x - 0.5, y - 0.5) for x, y in outline]
    turned = [(x * cos + y * sin * aspect, y * cos - x * sin / aspect) for x, y in centred]
    return _within([(x + 0.5, y + 0.5) for x, y in turned], _WHOLE_IMAGE)


def cut_off(grey: Image.Image, share: float, draws: Draws) -> Image.Image:
    field = _field(share, draws)
    left, right = round(field.x0 * grey.width), round(field.x1 * grey.width)
    top, bottom = round(field.y0 * grey.height), round(field.y1 * grey.height)
    masked = Image.new("L", grey.size)
    masked.paste(grey.crop((left, top, right, bottom)), (left, top))
    return masked


def cut(outline: Outline, _: Size, share: float, draws: Draws) -> Outline:
    return _within(outline, _field(share, draws))


def outline_of(box: Box) -> Outline:
    return _within(
        [(box.x0, box.y0), (box.x1, box.y0), (box.x1, box.y1), (box.x0, box.y1)], _WHOLE_IMAGE
    )


def box_around(outline: Outline) -> Box | None:
    if not outline:
        return None
    # Rounded, since the last bits of a sine differ between machines and would reach the record.
    xs, ys = ([round(point[axis], 6) for point in outline] for axis in (0, 1))
    box = Box(max(0.0, min(xs)), max(0.0, min(ys)), max(xs), max(ys))
    return box if box.x0 < box.x1 and box.y0 < box.y1 else None


def _anticlockwise(degrees: float, draws: Draws) -> float:
    return degrees if draws.one_of("direction", 2) else -degrees


def _field(share: float, draws: Draws) -> Box:
    """What stays in view: all but the apices, the bases or one side."""
    return (
        Box(0.0, share, 1.0, 1.0),
        Box(0.0, 0.0, 1.0, 1 - share),
        Box(share, 0.0, 1.0, 1.0),
        Box(0.0, 0.0, 1 - share, 1.0),
    )[draws.one_of("side", 4)]


def _within(outline: Outline, field: Box) -> Outline:
    """Sutherland and Hodgman's clipping, by one edge of `field` after another."""
    edges = ((0, field.x0, 1), (0, field.x1, -1), (1, field.y0, 1), (1, field.y1, -1))
    for axis, edge, inwards in edges:
        kept = []
        for start, end in zip(outline, [*outline[1:], *outline[:1]], strict=True):
            start_depth, end_depth = ((point[axis] - edge) * inwards for point in (start, end))
            if start_depth >= 0:
                kept.append(start)
            if start_depth * end_depth < 0:
                way = start_depth / (start_depth - end_depth)
                x, y = (a + way * (b - a) for a, b in zip(start, end, strict=True))
                kept.append((x, y))
        outline = kept
    return outline
