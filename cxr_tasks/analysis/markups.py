"""A comparison for the terminal, in Markdown and in LaTeX. Whatever a name holds stays text."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence

from tabulate import tabulate

from cxr_tasks.analysis.notes import on_subgroups
from cxr_tasks.analysis.results import Comparison
from cxr_tasks.analysis.tables import SECTIONS, Cell, Number, Table
from cxr_tasks.core.notes import published

_MARKDOWN = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# All of these work in the default font encoding. Braces keep [ and * from being read as arguments.
_LATEX = (
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}
    | {"\\": r"\textbackslash{}", "|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': r"\texttt{\char34}"}
)
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))
# A wide table shrinks to the line if graphicx is loaded, and compiles without it too.
_FIT = (
    "\\providecommand{\\resizebox}[3]{#3}%\n"
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
)
_LINES_A_PAGE = 40
_FLOATS_HELD = 12  # LaTeX stops with an error when too many wait for a page


class Terminal:
    """Writes plain text. The other markups change what they must."""

    style = "simple"
    stacks = True  # many intervals go under their values, to save width

    def text(self, text: str) -> str:
        """Put text on one line, with nothing that could steer a terminal."""
        line = " ".join(text.split())
        return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)

    def heading(self, text: str) -> str:
        return f"== {self.text(text)} =="

    def paragraph(self, title: str, text: str) -> str:
        return _wrapped(self.text(f"{title}: {text}"))

    def table(self, table: Table, subject: str) -> Iterator[str]:
        grid = self._grid(table, self._lines(table))
        yield "\n".join(filter(None, [self.text(table.title), grid, _wrapped(table.legend)]))

    def _value(self, number: Number) -> str:
        return f"* {number.value}" if number.leads else number.value

    def _interval(self, cell: Cell) -> str:
        return cell.interval if isinstance(cell, Number) else ""

    def _lines(self, table: Table) -> list[list[list[str]]]:
        """For each row, its one or two lines of cells."""
        below = [[self._interval(it) for it in row] for row in table.rows]
        is_stacked, rows = self.stacks and any(sum(map(bool, its)) > 2 for its in below), []
        for row, intervals in zip(table.rows, below, strict=True):
            values = [self.text(it) if isinstance(it, str) else self._value(it) for it in row]
            joined = [" ".join(filter(None, each)) for each in zip(values, intervals, strict=True)]
            rows.append([values, intervals] if is_stacked and any(intervals) else [joined])
        return rows

    def _grid(self, table: Table, rows: Sequence[list[list[str]]]) -> str:
        columns = zip(*table.rows, strict=True)
        return tabulate(
            [line for lines in rows for line in lines],
            list(map(self.text, table.header)),
            self.style,
            disable_numparse=True,
            colalign=["right" if Number in map(type, cells) else "left" for cells in columns],
        )


class Markdown(Terminal):
    style, stacks = "pipe", False

    def text(self, text: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", super().text(text)).translate(_ENTITIES)

    def heading(self, text: str) -> str:
        return f"## {self.text(text)}"

    def paragraph(self, title: str, text: str) -> str:
        return f"**{title}.** {self.text(text)}"

    def table(self, table: Table, subject: str) -> Iterator[str]:
        yield f"### {self.text(table.title)}"
        yield self._grid(table, self._lines(table))
        yield self.text(table.legend)

    def _value(self, number: Number) -> str:
        return f"**{number.value}**\\*" if number.leads else self.text(number.value).lstrip("\\")


class Latex(Terminal):
    style = "latex_raw"  # tabulate's own escapes miss |, [ and all beyond ASCII
    _floats = 0  # how many tables this one has written

    def text(self, text: str) -> str:
        letters = unicodedata.normalize("NFC", super().text(text))
        return re.sub("-(?=-)", "-{}", "".join(map(_in_latex, letters)))

    def heading(self, text: str) -> str:
        return f"% {self.text(text)}. Needs \\usepackage{{booktabs}}."

    def paragraph(self, title: str, text: str) -> str:
        return f"\\noindent\\textbf{{{title}.}} {self.text(text)}"

    def table(self, table: Table, subject: str) -> Iterator[str]:
        rows = self._lines(table)
        step = _LINES_A_PAGE // max(map(len, rows))
        for start in range(0, len(rows), step):
            grid = self._grid(table, rows[start : start + step])
            for rule in ("top", "mid", "bottom"):
                grid = grid.replace("\\hline", f"\\{rule}rule", 1)
            caption = f"{table.title}, {subject}. {'Continued.' if start else table.legend}"
            yield (
                "\\begin{table}[htbp]\n\\centering\\footnotesize\n"
                f"\\caption{{{self.text(caption)}}}\n{_FIT}{{%\n{grid}}}\n\\end{{table}}"
            )
            self._floats += 1
            yield "" if self._floats % _FLOATS_HELD else "\\clearpage"

    def _value(self, number: Number) -> str:
        value = self.text(number.value).replace("-", "$-$")
        return f"\\textbf{{{value}}}*" if number.leads else value

    def _interval(self, cell: Cell) -> str:
        interval = super()._interval(cell).replace("-", "$-$")
        return interval and f"{{\\scriptsize {interval}}}"


MARKUPS: dict[str, Callable[[], Terminal]] = {"table": Terminal, "md": Markdown, "latex": Latex}


def written(comparison: Comparison, markup: Terminal, sections: Collection[str]) -> str:
    """Write the named sections, and every note but those on subgroups that are not shown."""
    blocks = []
    for board in comparison.boards:
        size = f"n = {board.n:,}" + (f", patients = {board.patients:,}" if board.patients else "")
        title = f"{board.title}: {size}"
        blocks.append(markup.heading(title))
        tables = (it for name in SECTIONS if name in sections for it in SECTIONS[name](board))
        blocks += [block for it in tables if it.rows for block in markup.table(it, title)]
        moot = [] if "subgroups" in sections else [*on_subgroups(board, comparison.least_patients)]
        notes = published(note for note in board.notes if note not in moot)
        blocks += [markup.paragraph("Note", note) for note in notes]
        if "methods" in sections:
            blocks.append(markup.paragraph("Methods", board.methods))
    blocks += [markup.paragraph("Note", note) for note in published(comparison.notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def _in_latex(letter: str) -> str:
    """Escape a letter. One with no glyph would stop pdfLaTeX, so it gets its code point."""
    if letter.isascii():
        return _LATEX.get(letter, letter)
    match tuple(unicodedata.normalize("NFD", letter)):
        case (base, accent) if base.isascii() and base.isalpha() and accent in _ACCENTS:
            return f"\\{_ACCENTS[accent]}{{{base}}}"
    return f"{{[}}U+{ord(letter):04X}{{]}}"
