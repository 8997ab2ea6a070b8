"""Replies in a dialect, and the words that ask for them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from string import Template

from cxr_tasks.answers.boxes import numbers
from cxr_tasks.answers.boxes.dialect import ORDERS, Dialect
from cxr_tasks.core.records import Canvas, Finding


def write_reply(
    dialect: Dialect, findings: Iterable[Finding], canvas: Canvas | None, *, report: bool
) -> str:
    """Write a reply as the model would. It cannot box what lies outside its crop."""
    axes = dialect.axes(canvas)
    entries: list[str] = []
    for finding in findings:
        listed = filter(None, (numbers.numbers_of(box, dialect, axes) for box in finding.boxes))
        boxes = [_box(dialect, [_spelled(dialect, each) for each in box]) for box in listed]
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
    most = numbers.largest(dialect, across)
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


def _spelled(dialect: Dialect, value: float) -> str:
    return f"{abs(value):0{dialect.digits}.{dialect.decimals}f}"
