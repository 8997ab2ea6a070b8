"""A comparison as one HTML file that needs no network, and its plots as SVG and PDF."""

from pathlib import Path

from cxr_tasks.analysis.results import Comparison
from cxr_tasks.files import private

__all__ = ["write_html", "write_plots"]


def write_html(comparison: Comparison, path: Path) -> None:
    from cxr_tasks.analysis.report import page

    with private.writing(path) as file:  # opened first, because the images may take minutes
        file.write(page.rendered(comparison))


def write_plots(comparison: Comparison, folder: Path) -> list[Path]:
    """The files that were written."""
    from cxr_tasks.analysis.report import figures

    return figures.write_all(comparison, folder)
