"""Some rows of MIMIC's large tables, with each cell in the publisher's spelling."""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import Aliases, shown
from cxr_tasks.files.tables import stream_rows

_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0{1,2})?")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:[,.'\s]\d{3})+")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ t]00:00(?::00)?)?")
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d)([.,]\d+)?")


def select(
    path: Path,
    readers: Mapping[str, Callable[[str], Any]],
    column: str,
    among: Container[str] | None,
    aliases: Aliases | None = None,
) -> Iterator[list[Any]]:
    """Yield the cells of each row whose `column` is `among` these, as `readers` read them.

    None selects every row. The first of `readers` is for the key, which no two may share.
    """
    key_column, keys = next(iter(readers)), set()
    for row in stream_rows(path, list(readers), aliases=aliases):
        if among is None or row.read(column, readers[column]) in among:
            values = [row.read(name, reader) for name, reader in readers.items()]
            if values[0] in keys:
                raise SetupError(
                    f"{row.where}: more than one row has the {key_column} {values[0]}. Download "
                    "the file again."
                )
            keys.add(values[0])
            yield values


def _reader(meaning: str, pattern: str, respell: Callable[[str], str]) -> Callable[[str], str]:
    """Make a reader of cells that match `pattern`, or do once `respell` has undone a saving."""
    is_as_published = re.compile(pattern).fullmatch

    def read(cell: str) -> str:
        if is_as_published(cell):
            return cell
        if is_as_published(respelled := respell(spellings.code(cell).lower())):
            return respelled
        raise ValueError(
            f"{meaning}, but is {shown(cell) if cell else 'empty'}. Download the file again, and "
            "do not save it from a spreadsheet"
        )

    return read


def _digits(cell: str) -> str:
    # Never by way of a float: 5.04E+07 has lost its last digits.
    if _GROUPED_DIGITS.fullmatch(cell):
        return re.sub(r"\D", "", cell)
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(cell)) else cell


def _date(cell: str) -> str:
    if match := _YEAR_FIRST.fullmatch(cell):
        return f"{match[1]}{match[2]:0>2}{match[3]:0>2}"
    return _digits(cell)


def _time(cell: str) -> str:
    if match := _CLOCK.fullmatch(cell):
        cell = "".join(match.groups(""))
    return cell.replace(",", ".")


ID = _reader("an id with all its digits", "[0-9]+", lambda it: _digits(re.sub("^[ps]", "", it)))
DICOM_ID = _reader("an image's id", "[0-9a-z_-]{5,}", str)
DATE = _reader("a date as YYYYMMDD", "[12][0-9]{3}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])", _date)
TIME = _reader("a time as HHMMSS.fff", r"([0-9]{1,6}(\.[0-9]*)?)?", _time)
SIDE = _reader("a whole number of pixels", "[0-9]{0,6}", _digits)
