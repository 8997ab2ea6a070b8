"""The figures, as files and as SVG inside the page. Series differ in shape as well as colour."""

import io
import logging
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cxr_tasks.analysis.results import Comparison, Effect, Leaderboard, PerFinding, Role, Row
from cxr_tasks.files import private
from cxr_tasks.images.degradations.defects import MIXTURES, STRENGTHS
from cxr_tasks.metrics.compute import Score
from cxr_tasks.metrics.core import Metric
from cxr_tasks.tasks.protocols.tiers import Tier

logger = logging.getLogger(__name__)

_SERIES = ("#0072b2", "#d55e00", "#009e73", "#b8609a", "#a87400", "#444b54")
# By the name of the style sheet's variable, which takes each one's place in the page.
COLOURS = {
    "ink": "#1b1f24",
    "soft": "#5a626d",
    "rule": "#dde1e6",
    "paper": "#ffffff",
    "heat": "#4ba3dc",
    **{f"series-{number}": colour for number, colour in enumerate(_SERIES)},
}
_MARKERS = "os^DvPX"  # one more than the colours, so that no pair returns before the 43rd model
_PANELS_IN_A_ROW = 4
_LABEL_WIDTH = 36
TIERS = "quality tier"
_STYLE = {
    "text.parse_math": False,  # a model's name may hold dollar signs
    "svg.fonttype": "none",  # text stays text, to be searched and edited
    "savefig.transparent": True,
    "svg.hashsalt": "cxr-tasks",
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.size": 9,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "text.color": COLOURS["ink"],
    "axes.edgecolor": COLOURS["soft"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": COLOURS["rule"],
    "xtick.labelcolor": COLOURS["ink"],
    "ytick.labelcolor": COLOURS["ink"],
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "figure.constrained_layout.wspace": 0.06,
    "figure.constrained_layout.hspace": 0.08,
}
_CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
_UNDATED = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}
_VARIABLES = {colour: f"var(--{name})" for name, colour in COLOURS.items()}


class Curves(NamedTuple):
    family: str  # the mixtures, one kind of defect, or the tiers
    levels: tuple[str, ...]  # the best images first
    runs: Mapping[str, Mapping[str, Row]]  # by model's label, then by level


def curves_of(board: Leaderboard) -> Iterator[Curves]:
    """Gather the runs on each scale of quality, but for those on fewer samples."""
    plain = {row.label: row for row in board.rows}
    families: dict[tuple[str, str], dict[str, dict[str, Row]]] = {}
    for effect in board.effects:
        is_partial = effect.drops.paired and effect.drops.n[0] < board.n
        if not is_partial and (place := _place(effect)):
            (family, best, level), label = place, effect.plain.label
            runs = families.setdefault((family, best), {})
            runs.setdefault(label, {best: plain[label]})[level] = effect.other
    for (family, best), runs in families.items():
        present = {level for its in runs.values() for level in its}
        yield Curves(family, tuple(it for it in (best, *STRENGTHS) if it in present), runs)


def _place(effect: Effect) -> tuple[str, str, str] | None:
    """The family, its best level, and the level of this effect."""
    match list(effect.condition.items()):
        case [("tier", Tier.MILD | Tier.SEVERE as tier)]:
            return TIERS, Tier.STANDARD.value, str(tier)
        case [("degrade", identity)]:
            name = identity.rpartition(".")[0]
            kind, _, strength = name.partition(":")
            if name in MIXTURES:
                return "mixed defects", "clean", name
            if strength in STRENGTHS:
                return kind, "clean", strength
    return None


def intervals(board: Leaderboard) -> Figure:
    """Draw each run's score and interval, with a panel for each metric."""
    labels = [_label(row.label) for row in board.rows]
    step_in = 0.14 + 0.14 * max(label.count("\n") + 1 for label in labels)
    margin_in = 0.075 * max(len(line) for label in labels for line in label.split("\n"))
    figure, panels = _panels(board.metrics, 0.75 + step_in * len(labels), margin_in, sharey=True)
    for metric, axes in panels.items():
        for place, row in enumerate(board.rows):
            score = row.scores.get(metric.name)
            if score is None or score.value is None:
                word = "undefined" if score else "not scored"
                middle = axes.get_yaxis_transform()
                axes.text(0.5, place, word, transform=middle, ha="center", va="center", alpha=0.7)
                continue
            is_baseline = row.role is Role.BASELINE
            leads = board.leaders.get(metric.name) == row.label
            colour = COLOURS["soft"] if is_baseline else _SERIES[0]
            axes.plot(_ends(score), [place] * 2, color=colour, solid_capstyle="butt")
            axes.plot(
                score.value,
                place,
                marker="*" if leads else "s" if is_baseline else "o",
                markersize=11 if leads else 5,
                color=colour,
                markerfacecolor=COLOURS["paper"] if is_baseline else colour,
            )
        axes.set_yticks(range(len(labels)), labels)
        axes.set_ylim(len(labels) - 0.4, -0.6)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.margins(x=0.08)
        axes.grid(axis="x")
        axes.spines["left"].set_visible(False)
        if not axes.lines:
            axes.set_xticks([])
    return figure


def robustness(board: Leaderboard, curves: Curves) -> Figure:
    """Draw each model's scores as its images get worse."""
    columns = 2 if len(board.metrics) < 3 else 3
    legend_in = 0.1 + 0.25 * math.ceil(len(curves.runs) / columns)
    figure, panels = _panels(board.metrics, 2.3, 0, legend_in=legend_in)
    order = [row.label for row in board.rows]  # so that a model looks alike in every figure
    handles: dict[str, Line2D] = {}
    for metric, axes in panels.items():
        for number, (label, runs) in enumerate(curves.runs.items()):
            shift = (number - (len(curves.runs) - 1) / 2) * min(0.07, 0.4 / len(curves.runs))
            points = {
                place + shift: score
                for place, level in enumerate(curves.levels)
                if level in runs and (score := runs[level].scores.get(metric.name))
            }
            style = order.index(label)
            colour, marker = _SERIES[style % len(_SERIES)], _MARKERS[style % len(_MARKERS)]
            for x, score in points.items():
                axes.plot([x, x], _ends(score), color=colour, linewidth=0.9)
            values = np.array([score.value for score in points.values()], dtype=float)
            (handles[label],) = axes.plot(list(points), values, color=colour, marker=marker)
        axes.set_xticks(range(len(curves.levels)), curves.levels)
        axes.set_xlim(-0.4, len(curves.levels) - 0.6)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid(axis="y")
    names = [_label(label) for label in handles]
    figure.legend(handles.values(), names, loc="outside lower center", ncols=columns, frameon=False)
    return figure


def heat_map(table: PerFinding) -> Figure:
    """Draw each finding's values. One with no case is blank: its 0 says nothing of a model."""
    findings = [f"{_label(name)} ({cases:,})" for name, cases in table.cases.items()]
    labels = [_label(label) for label in table.values]
    rows = [[its.get(name) for its in table.values.values()] for name in table.cases]
    values = np.array(rows, dtype=float)
    values[[not cases for cases in table.cases.values()]] = np.nan
    size_in = (3.6 + 0.55 * len(labels), 1.8 + 0.26 * len(findings))
    figure = Figure(size_in, layout="constrained")
    axes = figure.subplots()
    shades = LinearSegmentedColormap.from_list("heat", ["#f5f6f8", COLOURS["heat"]])
    axes.pcolormesh(values, cmap=shades, vmin=0, vmax=1, edgecolors=COLOURS["paper"], linewidth=1)
    for (row, column), value in np.ndenumerate(values):
        text = "\u2013" if math.isnan(value) else f"{value:.2f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center")
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(labels)) + 0.5, labels, **slant)  # type: ignore[arg-type]
    axes.set_yticks(np.arange(len(findings)) + 0.5, findings)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    figure.suptitle(f"{table.measure} behind {table.metric} (cases)", fontsize="medium")
    return figure


def _panels(
    metrics: Sequence[Metric],
    height_in: float,
    margin_in: float,
    *,
    legend_in: float = 0,
    sharey: bool = False,
) -> tuple[Figure, Mapping[Metric, Axes]]:
    rows = math.ceil(len(metrics) / _PANELS_IN_A_ROW)
    columns = math.ceil(len(metrics) / rows)
    size_in = (max(margin_in + 2.45 * columns, 5), height_in * rows + legend_in)
    figure = Figure(size_in, layout="constrained")
    grid = figure.subplots(rows, columns, sharey=sharey, squeeze=False).ravel()
    for axes in grid[len(metrics) :]:
        axes.remove()
    for metric, axes in zip(metrics, grid, strict=False):
        lower = " \u2193" if metric.higher_is_better is False else ""
        axes.set_title(metric.name + lower, loc="left", fontsize="medium", fontweight="bold")
    return figure, dict(zip(metrics, grid, strict=False))


def _ends(score: Score) -> list[float]:
    return [math.nan if end is None else end for end in (score.low, score.high)]


def _label(text: str) -> str:
    """Wrap a name. A long one keeps its end too, where the names of two checkpoints differ."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    if len(printable) > 2 * _LABEL_WIDTH:
        printable = f"{printable[: _LABEL_WIDTH - 1]}\u2026{printable[-_LABEL_WIDTH:]}"
    return textwrap.fill(printable, _LABEL_WIDTH, break_on_hyphens=False)


@contextmanager
def styled() -> Iterator[None]:
    """Apply our style over the user's matplotlibrc. It must hold from drawing to saving."""
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in installed)]
    with (
        matplotlib.style.context(["default", {**_STYLE, "font.family": fonts}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG uses its reader's fonts
        yield


def inline(figure: Figure, name: str) -> Markup:
    """Write a figure as SVG in the page's colours, with ids that no other figure there has."""
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata=_UNDATED["svg"])
    _, start, rest = file.getvalue().decode().partition("<svg")

    def adapted(tag: re.Match[str]) -> str:
        text = re.sub(r' xmlns(:\w+)?="[^"]*"', "", tag[0])
        text = re.sub(r"(?<=: )#[0-9a-f]{6}", lambda it: _VARIABLES.get(it[0], it[0]), text)
        return re.sub(r'( id="|href="#|url\(#)', rf"\1{name}-", text)

    # Its style sheet would apply to the whole page. Labels are escaped, so hold no "<".
    return Markup(re.sub(r"<[^>]*>", adapted, re.sub(r"<style.*?</style>", "", start + rest)))


def write_plots(comparison: Comparison, folder: Path) -> list[Path]:
    """Save each figure as SVG and as PDF, and return the files."""
    paths = []
    with styled():
        for number, board in enumerate(comparison.boards, start=1):
            prefix = f"{number}-{_slug(board.title)}-" if len(comparison.boards) > 1 else ""
            for name, figure in _figures(board):
                paths += [_saved(figure, folder / f"{prefix}{name}.{form}") for form in _UNDATED]
    return paths


def _figures(board: Leaderboard) -> Iterator[tuple[str, Figure]]:
    if not board.metrics:
        logger.warning("%s has no scores, and so no plots.", board.title)
        return
    yield "intervals", intervals(board)
    for table in board.per_finding:
        yield f"findings-{_slug(table.metric)}", heat_map(table)
    for curves in curves_of(board):
        yield f"robustness-{_slug(curves.family)}", robustness(board, curves)


def _saved(figure: Figure, path: Path) -> Path:
    with private.writing(path, binary=True) as file, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        figure.savefig(file, format=path.suffix[1:], metadata=_UNDATED[path.suffix[1:]])
    if path.suffix == ".pdf" and any("Glyph" in str(each.message) for each in caught):
        logger.warning("No font here has every character in %s. The SVG beside it is whole.", path)
    return path


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text, flags=re.ASCII).strip("-")[:60]
