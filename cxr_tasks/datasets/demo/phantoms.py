"""Synthetic chest radiographs whose findings, boxes and reports are known exactly."""

import zlib
from dataclasses import replace
from pathlib import Path

from PIL.PngImagePlugin import PngInfo

from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.datasets.demo.cases import CASES, Case
from cxr_tasks.datasets.demo.frontal import draw_frontal
from cxr_tasks.datasets.demo.lateral import draw_lateral
from cxr_tasks.datasets.demo.reports import write_report
from cxr_tasks.files.disk import beside, sole_writer

VERSION = 1  # raise it with any change to a picture, a text or a box
NOTE = "SYNTHETIC phantom drawn by cxr-tasks. It shows no patient and is not for clinical use."


def studies(folder: Path) -> list[Study]:
    """Return all phantom studies. Pictures that `folder` lacks are drawn into it first."""
    if _undrawn(folder):
        with sole_writer(folder / "phantoms"):
            for case, image in _undrawn(folder):  # another job may have drawn them meanwhile
                _draw(case, image)
    cases = {case.id: case for case in CASES}
    reports = {
        case.id: write_report(case, _images(case, folder), cases.get(case.prior_id or ""))
        for case in CASES
    }
    return [replace(reports[case.id], prior=reports.get(case.prior_id or "")) for case in CASES]


def _images(case: Case, folder: Path) -> tuple[Image, ...]:
    views = {View.FRONTAL: "AP"} if case.portable else {View.FRONTAL: "PA", View.LATERAL: ""}
    return tuple(
        Image(f"{case.id}-{view}", folder / f"{case.id}-{view}-v{VERSION}.png", view, projection)
        for view, projection in views.items()
    )


def _undrawn(folder: Path) -> list[tuple[Case, Image]]:
    pictures = [(case, image) for case in CASES for image in _images(case, folder)]
    return [(case, image) for case, image in pictures if not image.path.is_file()]


def _draw(case: Case, image: Image) -> None:
    picture = draw_frontal(case) if image.view is View.FRONTAL else draw_lateral(case)
    notes = PngInfo()
    notes.add_text("Comment", NOTE)
    part = beside(image.path, ".part")
    picture.save(part, "PNG", pnginfo=notes, compress_type=zlib.Z_RLE)  # quickest on grain
    part.replace(image.path)
