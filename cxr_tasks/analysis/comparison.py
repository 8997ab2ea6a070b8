"""Stored runs, set side by side."""

from collections.abc import Sequence
from pathlib import Path

from cxr_tasks.analysis import grouping, naming, sources
from cxr_tasks.analysis.board import Settings, board_of
from cxr_tasks.analysis.results import Comparison
from cxr_tasks.analysis.rows import require_a_score
from cxr_tasks.metrics import catalogue


def compare(paths: Sequence[Path], settings: Settings | None = None) -> Comparison:
    settings = settings or Settings()
    catalogue.find(settings.options.metrics or ())  # else a wrong name is blamed on each table
    found, notes = sources.read(paths, settings.options)
    groups = grouping.grouped(found, common=settings.common)
    titles = naming.titles_of(groups)
    boards = tuple(board_of(*each, settings) for each in zip(groups, titles, strict=True))
    notes += naming.why_apart(groups, titles)
    comparison = Comparison(boards, tuple(notes), settings.resamples, settings.least_patients)
    scored = {name for row in comparison.rows for name in row.scores}
    unscored = {name: why for row in comparison.rows for name, why in row.run.unscored.items()}
    require_a_score(settings.options, scored, unscored)
    return comparison
