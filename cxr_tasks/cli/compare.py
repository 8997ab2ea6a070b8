"""Set runs side by side, with intervals, paired tests, controls and breakdowns."""

from __future__ import annotations

import argparse
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from cxr_tasks.cli.arguments import add_device, add_metadata, add_metrics, options_from
from cxr_tasks.cli.drop import add_min_group, min_group_from
from cxr_tasks.cli.outputs import keep_replies
from cxr_tasks.core.errors import SetupError, suggestion
from cxr_tasks.files import private

if TYPE_CHECKING:
    from cxr_tasks.analysis.results import Comparison

logger = logging.getLogger(__name__)

EXAMPLES = """
  cxr-tasks compare results/ --baselines --html report.html
  cxr-tasks compare ours.jsonl theirs.csv --common --metrics bleu4,chexbert_f1_macro14
  cxr-tasks compare results/ --only scores,methods --output table.tex"""

_SECTIONS = ("scores", "settings", "effects", "tests", "findings", "subgroups", "methods")
_FORMATS = {".txt": "table", ".json": "json", ".csv": "csv", ".md": "md", ".tex": "latex"}
_RESAMPLES = range(100, 100_001)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", type=Path, nargs="+", metavar="PATH", help="a run, a table or a folder of them")
    add_metrics(parser, "those of the runs")
    add("--format", choices=_FORMATS.values(), help="default: by the name of --output, or table")
    add("--output", type=Path, metavar="FILE", help="in place of standard output")
    add("--only", metavar="A,B", help=f"which of these to write: {', '.join(_SECTIONS)}")
    add("--common", action="store_true", help="rank other benchmarks on the studies they share")
    add("--baselines", action="store_true", help="add rows that need no model")
    add("--resamples", type=int, metavar="N", help="for the intervals (default: 1000, as in score)")
    add_min_group(parser)
    add("--html", type=Path, metavar="OUT.html", help="also write a report with a case viewer")
    add(
        "--aggregates-only", action="store_true", help="no case, path or rare finding in any output"
    )
    add("--plots", type=Path, metavar="FOLDER", help="also save the plots as SVG and PDF")
    add("--boxes", metavar="DIALECT", help="how the tables of predictions write boxes")
    add_device(parser)
    add_metadata(parser)


def run(arguments: argparse.Namespace) -> int:
    from cxr_tasks.analysis.comparison import compare
    from cxr_tasks.analysis.redaction import redacted
    from cxr_tasks.analysis.rows import Settings
    from cxr_tasks.metrics.bootstrap import RESAMPLES

    sections = _sections(arguments.only)
    _check(arguments)
    form = _format(arguments, sections)
    settings = Settings(
        options_from(arguments),
        arguments.common,
        arguments.baselines,
        arguments.resamples or RESAMPLES,
        min_group_from(arguments),
    )
    comparison = compare(arguments.paths, settings)
    _warn(comparison, is_on_screen=form == "table" and not arguments.output and sys.stdout.isatty())
    has_crashed = any(row.measured.errors for row in comparison.rows)
    if arguments.aggregates_only:
        comparison = redacted(comparison)
    _write(comparison, arguments.output, form, sections)
    if arguments.html:
        from cxr_tasks.analysis.report.page import write_html

        write_html(comparison, arguments.html)
    if arguments.plots:
        from cxr_tasks.analysis.report.figures import write_plots

        write_plots(comparison, arguments.plots)
    return int(has_crashed)


def _sections(only: str | None) -> list[str]:
    names = [name.strip() for name in only.split(",")] if only else list(_SECTIONS)
    for name in names:
        if name not in _SECTIONS:
            cure = suggestion(name, _SECTIONS) or f" They are {', '.join(_SECTIONS)}."
            raise SetupError(f"--only names {name!r}, which is no section.{cure}")
    return names


def _check(arguments: argparse.Namespace) -> None:
    if arguments.resamples is not None and arguments.resamples not in _RESAMPLES:
        raise SetupError(f"--resamples must be from {_RESAMPLES[0]} to {_RESAMPLES[-1]:,}.")
    outputs = [path for path in (arguments.output, arguments.html) if path]
    if len({path.absolute() for path in outputs}) < len(outputs):
        raise SetupError("--output and --html name the same file.")
    for path in outputs:
        if path.is_dir():
            raise SetupError(f"Cannot write {path}: it is a folder. Name a file.")
        keep_replies(path)


def _format(arguments: argparse.Namespace, sections: list[str]) -> str:
    from cxr_tasks.analysis.data_formats import CSV_SECTIONS

    ending = arguments.output.suffix.lower() if arguments.output else ""
    if ending in (".html", ".htm"):
        raise SetupError(f"--output writes no HTML. Use --html {arguments.output}.")
    form: str | None = arguments.format or _FORMATS.get(ending or ".txt")
    if not form:
        raise SetupError(
            f"The ending {ending} names no format. Use one of {', '.join(_FORMATS)}, or --format."
        )
    lacking = [name for name in sections if name not in CSV_SECTIONS]
    if form == "csv" and arguments.only and lacking:
        raise SetupError(f"CSV holds numbers, and so no {' or '.join(lacking)}. Use --format md.")
    return form


def _warn(comparison: Comparison, *, is_on_screen: bool) -> None:
    """Show the notes with their details, which only the operator gets."""
    from cxr_tasks.analysis.markups import Terminal

    of_boards = (note.about(board.title) for board in comparison.boards for note in board.notes)
    for note in (*of_boards, *comparison.notes):
        if note.detail or not is_on_screen:
            logger.warning("%s", Terminal().text(str(note)))


def _write(comparison: Comparison, output: Path | None, form: str, sections: list[str]) -> None:
    from cxr_tasks.analysis import data_formats, markups

    if form == "json":
        text = data_formats.as_json(comparison)
    elif form == "csv":
        text = data_formats.as_csv(comparison, sections)
    else:
        text = markups.written(comparison, markups.MARKUPS[form](), sections)
    if output:
        with private.writing(output) as file:
            file.write(text)
    else:
        sys.stdout.write(text)
