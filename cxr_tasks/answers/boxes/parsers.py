"""The parsers of boxes and of grounded reports."""

from dataclasses import replace
from functools import partial

from cxr_tasks.answers import report
from cxr_tasks.answers.boxes import reading
from cxr_tasks.answers.boxes.anchoring import closed
from cxr_tasks.answers.boxes.numbers import Fault
from cxr_tasks.answers.boxes.review import review
from cxr_tasks.answers.parser import ALL_SHARES, Parser, Setting
from cxr_tasks.core import references
from cxr_tasks.core.records import Answer, Finding, Kind

VERSION = 1  # raise it whenever any reply would be read differently

_SHARES = (*ALL_SHARES, *(fault.value for fault in Fault))


def _reference_boxes(reference: str, setting: Setting) -> Answer:
    boxes = references.boxes_in(reference)
    return Answer(references.of_boxes(boxes), findings=(Finding("", boxes),))


def _reference_findings(reference: str, setting: Setting) -> Answer:
    """Each sentence is closed with a full stop, as those of a reply are."""
    findings = tuple(
        replace(each, text=closed(report.one_line(each.text or each.label or "")))
        for each in references.findings_in(reference)
    )
    return Answer(reading.joined(findings), findings=findings)


PARSERS = {
    "boxes": Parser(
        f"boxes.{VERSION}",
        (Kind.BOXES,),
        reading.boxes,
        _reference_boxes,
        _SHARES,
        partial(review, _reference_boxes),
    ),
    "grounded": Parser(
        f"grounded.{VERSION}+report.{report.VERSION}",
        (Kind.GROUNDED, Kind.TEXT),
        reading.grounded,
        _reference_findings,
        _SHARES,
        partial(review, _reference_findings),
    ),
}
