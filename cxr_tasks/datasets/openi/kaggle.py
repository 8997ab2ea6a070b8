"""Kaggle's copy: the same reports, larger images with other pixels, and a table of views."""

from pathlib import Path

from cxr_tasks.core.dataset import Release, Request
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Image, Study, View
from cxr_tasks.datasets import cells
from cxr_tasks.datasets.folders import find_copy
from cxr_tasks.datasets.openi.coding import labels_of
from cxr_tasks.datasets.openi.layouts import KAGGLE, layouts_in
from cxr_tasks.files.spellings import SPREADSHEET_ERROR
from cxr_tasks.files.tables import Row, index_by, read_table

_ORIGIN = "https://www.kaggle.com/datasets/raddar/chest-xrays-indiana-university"
_STUDIES = 3851
_IMAGE = r"\d+_IM.+\.dcm\.png"


def read(request: Request) -> Release:
    copy = find_copy("openi", _ORIGIN)
    reports = copy.require(KAGGLE, note=layouts_in(copy))
    views = copy.require("indiana_projections.csv")
    folder = copy.fullest(_IMAGE) or reports.parent / "images" / "images_normalized"
    images = _images_by_study(views, folder)
    optional = ("impression", "comparison", "MeSH")
    table = read_table(reports, ("uid", "findings", "indication"), optional)
    rows: dict[int, Row] = {}
    for row in table.rows:
        if (first := rows.setdefault(cells.whole_number(row, "uid"), row)) is not row:
            raise SetupError(f"{row.where}: repeats the uid of {first.place}. Remove one.")
    cells.refuse_more_than(_STUDIES, rows, reports, "Kaggle's copy")
    if unlisted := [row for uid, row in rows.items() if uid not in images]:
        raise SetupError(
            f"{views} lists no image for {len(unlisted):,} of the studies, first for that of "
            f"{unlisted[0].where}. Get both tables again from {_ORIGIN}."
        )
    studies = [
        Study(
            id=f"CXR{uid}",
            images=tuple(images[uid]),
            findings=cells.text(row, "findings"),
            impression=cells.text(row, "impression"),
            indication=_indication(row),
            comparison=cells.text(row, "comparison"),
            labels=labels_of(cells.text(row, "MeSH").split(";")),
        )
        for uid, row in sorted(rows.items())
    ]
    return Release("openi-kaggle", reports, studies, _STUDIES)


def _images_by_study(views: Path, folder: Path) -> dict[int, list[Image]]:
    images: dict[int, list[Image]] = {}
    table = read_table(views, ("uid", "filename", "projection"))
    # By name, so that sorting the table in a spreadsheet cannot change which frontal is first.
    for name, row in sorted(index_by(table, "filename").items()):
        view = row.text("projection").strip().lower()
        if view not in (View.FRONTAL, View.LATERAL):
            raise SetupError(f"{row.where}: the projection must be Frontal or Lateral.")
        image = Image(name.removesuffix(".dcm.png"), folder / name, View(view))
        images.setdefault(cells.whole_number(row, "uid"), []).append(image)
    return images


def _indication(row: Row) -> str:
    # The published table has #NAME? for three that began with + or -.
    text = cells.text(row, "indication")
    return "" if SPREADSHEET_ERROR.fullmatch(text) else text
