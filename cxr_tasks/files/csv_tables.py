"""Tables in delimited text, as programs and spreadsheets write them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.columns import Wanted, plain
from cxr_tasks.files.text import MAX_BYTES

Records = Iterator[tuple[int, list[str]]]  # the line that each starts on, and its cells

MAX_LINES_ABOVE_HEADER = 100
MAX_HEADER_CHARS = 2**16

_DELIMITERS = ",\t;|"
_MAX_HEADER_LINES = 10
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"])"?[,;\t]*\n', re.IGNORECASE)
_ID_NUMBER = re.compile(r"[0-9a-f][0-9a-f-]{7,}|\d+")  # a hash or a count
_QUOTING = 'Put a cell with {!r}, a quote or a line break in quotes, and double each " inside.'


@dataclass(frozen=True, slots=True)
class _Header:
    index: int  # of its first line, from 0
    delimiter: str
    names: list[str]

    @property
    def width(self) -> int:
        """The number of columns, less the unnamed ones at the end."""
        return max((at for at, name in enumerate(self.names, 1) if name.strip()), default=0)


def stream_csv_table(
    lines: Iterator[str], path: Path, wanted: Wanted
) -> tuple[list[str], dict[str, int], Records]:
    """Find the header. Return its names, the wanted columns' positions, and the rows under it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    top = list(islice(lines, MAX_LINES_ABOVE_HEADER + _MAX_HEADER_LINES)) or ["\n"]
    header = _find_header(top, wanted)
    where = f"{path}, line {header.index + 1}"
    if len(top[header.index]) > MAX_HEADER_CHARS:
        limit = f"{MAX_HEADER_CHARS:,} characters, the limit for a header"
        raise SetupError(f"{where}: is longer than {limit}. Keep only the needed columns.")
    positions = wanted.locate(header.names, where)
    _refuse_rows_above(header, top, path, wanted)
    return header.names, positions, _rows(header, chain(top[header.index :], lines), path)


def _find_header(lines: list[str], wanted: Wanted) -> _Header:
    """Find the first line that names all required columns, or else the one that comes closest."""
    declared = _DECLARED_DELIMITER.fullmatch(lines[0])
    best, best_merit = _Header(0, ",", []), (-1, False, False)
    for index in range(1 if declared else 0, min(len(lines), MAX_LINES_ABOVE_HEADER + 1)):
        readings = [
            _Header(index, delimiter, _cells_at(lines, index, delimiter))
            for delimiter in (declared[1] if declared else _DELIMITERS)
        ]
        header = max(readings, key=lambda it: (len(wanted.among(it.names)), len(it.names)))
        found = wanted.among(header.names)
        if found and found >= set(wanted.required):
            return header
        merit = (len(found), header.width > 1, header.width > 0)
        if merit > best_merit:
            best, best_merit = header, merit
    return best


def _cells_at(lines: list[str], index: int, delimiter: str) -> list[str]:
    """Parse the record that starts on this line, which may be a title that follows no rules."""
    start = (line[:MAX_HEADER_CHARS] for line in lines[index : index + _MAX_HEADER_LINES])
    return next(csv.reader(start, delimiter=delimiter, skipinitialspace=delimiter != " "))


def _refuse_rows_above(header: _Header, lines: list[str], path: Path, wanted: Wanted) -> None:
    """Sorting a sheet can move its header down among the rows, and those are not titles."""
    for index in range(header.index):
        cells = _cells_at(lines, index, header.delimiter)
        filled = sum(bool(cell.strip()) for cell in cells)
        is_row = len(cells) == len(header.names) and filled >= max(2, len(wanted.required))
        if is_row and not lines[index].startswith("#"):
            raise SetupError(
                f"{path}, line {index + 1}: looks like a row, but stands above the header on line "
                f"{header.index + 1}. Move the header to the top, or start a title with #."
            )


def _rows(header: _Header, lines: Iterator[str], path: Path) -> Records:
    """Yield the records under the header, but for empty ones and repeats of the header."""
    width, names = header.width, [plain(name) for name in header.names[: header.width]]
    first_cells = {name.strip().casefold() for name in header.names}
    first_lines: dict[int, int] = {}  # by the number of cells
    for line, cells in islice(_records(header, lines, path), 1, None):
        first_cell = cells[0].strip().casefold() if cells else ""
        if not first_cell and not any(cell.strip() for cell in cells):
            continue
        if first_cell in first_cells:
            again = [plain(cell) for cell in cells[:width]]
            if again == names:
                continue
            if sorted(again) == sorted(names):
                problem = "repeats the header with its columns in another order"
                raise SetupError(f"{path}, line {line}: {problem}. Give all parts one order.")
        if len(cells) < width or (len(cells) > width and "".join(cells[width:]).strip()):
            raise _wrong_width(header, path, line, len(cells))
        # Empty cells past the header are padding only if every row has them. In some rows
        # alone, they were pushed there by an unquoted delimiter.
        if len(cells) not in first_lines:
            first_lines[len(cells)] = line
            if len(first_lines) > 1 and (most := max(first_lines)) > len(header.names):
                raise _wrong_width(header, path, first_lines[most], most)
        yield line, cells


def _records(header: _Header, lines: Iterator[str], path: Path) -> Records:
    """Yield every record from the header on."""
    delimiter, first = header.delimiter, next(lines)
    lines, is_spaced = chain([first], lines), f"{delimiter} " in first
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
    line = header.index + 1
    try:
        for cells in reader:
            last_line = header.index + reader.line_num
            if last_line > line and _are_whole_rows(cells, header):
                raise csv.Error
            yield line, cells
            line = last_line + 1
    except csv.Error as error:
        is_open = "end of data" in str(error)
        fault = "is never closed, or the file was cut off" if is_open else "does not close its cell"
        cure = _QUOTING.format(delimiter)
        raise SetupError(f"{path}, line {line}: a quote {fault}. {cure}") from None


def _are_whole_rows(cells: list[str], header: _Header) -> bool:
    """Say whether one record's lines are really rows with like ids, joined by two stray quotes."""
    lines = header.delimiter.join(cells).split("\n")
    if any(line.count(header.delimiter) < header.width - 1 for line in lines):
        return False
    id_forms = {_ID_NUMBER.sub("0", line.partition(header.delimiter)[0]) for line in lines}
    return len(id_forms) == 1 and "0" in id_forms.pop()


def _wrong_width(header: _Header, path: Path, line: int, cells: int) -> SetupError:
    cure = _QUOTING.format(header.delimiter)
    if cells < header.width:
        cure = f"Complete the row if it was cut off, and remove it if it is a note. {cure}"
    counts = f"{cells} {'cell' if cells == 1 else 'cells'}, but the header names {header.width}"
    return SetupError(f"{path}, line {line}: has {counts} columns. {cure}")
