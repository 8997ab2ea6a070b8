"""Replies in a dialect, and the words that ask for them."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from string import Template

from cxr_tasks.answers.boxes.dialect import ORDERS, Axis, Dialect
from cxr_tasks.core.records import Box, Canvas, Finding


def write_reply(
    dialect: Dialect, findings: Iterable[Finding], canvas: Canvas | None, *, report: bool
) -> str:
    """Write a reply as the model would. It cannot box what lies outside its crop."""
    axes = dialect.axes(canvas)
    style = f"0{dialect.digits}.{dialect.decimals}f"
    entries: list[str] = []
    for finding in findings:
        listed = filter(None, (_numbers_of(box, dialect, axes) for box in finding.boxes))
        boxes = [_box(dialect, [format(abs(each), style) for each in box]) for box in listed]
        if boxes or report:
            entries += _entries(dialect, finding.text or finding.label or "", boxes)
    if dialect.json_key:
        return "```json\n[\n" + ",\n".join(f"  {entry}" for entry in entries) + "\n]\n```"
    return dialect.between_findings.join(entries).strip()


def box_format(dialect: Dialect, canvas: Canvas | None, *, report: bool) -> str:
    """Write the part of a prompt that says how to give boxes.

    Its example has names for numbers, so a model that echoes it has given no box.
    """
    box = _box(dialect, ORDERS[dialect.order])
    text = "SENTENCE" if report else "NAME"
    [boxed], [unboxed] = _entries(dialect, text, [box]), _entries(dialect, text, [])
    if dialect.json_key:
        form = f"Answer with only a JSON list that has one object for each box: {boxed}"
    elif report:
        form = f"Write each sentence that has a box like this: {boxed}"
    else:
        is_bare = dialect.finding == "$text $boxes"
        form = f"Answer with only the boxes, written like this: {box if is_bare else boxed}"
    if report and unboxed != text:
        form += f"\nWrite a sentence that has no box like this: {unboxed}"
    return f"{form}\n{_meaning(dialect, canvas)}"


def _meaning(dialect: Dialect, canvas: Canvas | None) -> str:
    across, down = dialect.axes(canvas)
    if dialect.order == "cells":
        return (
            f"Divide the image into {dialect.scale} rows of {dialect.scale} cells, numbered row by "
            "row from 0. FIRST is the top left cell of the box, and LAST its bottom right cell."
        )
    if dialect.scale == "pixels":
        return (
            "Give the numbers in pixels from the top left corner of the image, which is "
            f"{across.units} pixels wide and {down.units} pixels high."
        )
    most = _largest(dialect, across)
    return (
        f"Give {'decimal' if dialect.decimals else 'whole'} numbers from 0 to {most}. "
        f"X is 0 at the left edge of the image and {most} at the right edge. "
        f"Y is 0 at the top and {most} at the bottom."
    )


def _entries(dialect: Dialect, text: str, boxes: Sequence[str]) -> Iterator[str]:
    if dialect.json_key:
        label = f'"label": {json.dumps(text, ensure_ascii=False)}'
        keyed = [f'"{dialect.json_key}": {box}, ' for box in boxes]
        yield from (f"{{{box}{label}}}" for box in keyed or [""])
    elif not boxes:
        yield Template(dialect.unboxed).substitute(text=text)
    elif "$boxes" in dialect.finding:
        joined = dialect.between_boxes.join(boxes)
        yield Template(dialect.finding).substitute(text=text, boxes=joined)
    else:
        yield from (Template(dialect.finding).substitute(text=text, box=box) for box in boxes)


def _box(dialect: Dialect, values: Sequence[str]) -> str:
    first, *rest = dialect.box.split("$n")
    return first + "".join(value + after for value, after in zip(values, rest, strict=True))


def _numbers_of(box: Box, dialect: Dialect, axes: tuple[Axis, Axis]) -> tuple[float, ...] | None:
    """Return the nearest numbers that the dialect has, or None for a box outside its view."""
    across = _span(box.x0, box.x1, dialect, axes[0])
    down = _span(box.y0, box.y1, dialect, axes[1])
    if not (across and down):
        return None
    (x0, x1), (y0, y1) = across, down
    return {
        "xyxy": (x0, y0, x1, y1),
        "yxyx": (y0, x0, y1, x1),
        "xywh": (x0, y0, x1 - x0, y1 - y0),
        "cxcywh": ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0),
        "cells": (y0 * axes[0].units + x0, y1 * axes[0].units + x1),
    }[dialect.order]


def _largest(dialect: Dialect, axis: Axis) -> float:
    """Return the largest number that the dialect writes on an axis."""
    counts_cells = dialect.bins or dialect.order == "cells"
    return dialect.largest or (axis.units - 1 if counts_cells else axis.units)


def _span(start: float, end: float, dialect: Dialect, axis: Axis) -> tuple[float, float] | None:
    low, high = max(axis.value(start), 0), min(axis.value(end), axis.units)
    if low >= high:
        return None
    if dialect.order == "cells":
        return math.floor(low), math.ceil(high) - 1
    step, most = 10.0**-dialect.decimals, _largest(dialect, axis)
    low, high = (
        math.floor(edge) if dialect.bins else round(edge, dialect.decimals) for edge in (low, high)
    )
    low = min(low, most - step)
    return low, min(max(high, low + step), most)  # a thin box keeps an area
