"""The kinds of cell in PhysioNet's tables, as published and as other programs save them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files import spellings
from cxr_tasks.files.columns import shown

_SPLITS = {"val": "validate", "valid": "validate", "validation": "validate"}
_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0{1,2})?")
_GROUPED_DIGITS = re.compile(r"\d{1,3}(?:[,.'\s]\d{3})+")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ t]00:00(?::00)?)?")
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d)([.,]\d+)?")


@dataclass(frozen=True)
class Form:
    meaning: str  # follows "must be"
    pattern: str  # the publisher's spelling, for both Python's and Arrow's engine
    respell: Callable[[str], str] = str  # is given the cell trimmed and in lower case

    def require(self, cell: str, column: str, where: str) -> str:
        """The cell in the publisher's spelling."""
        with suppress(ValueError):
            plain = spellings.code(cell).lower()
            if re.fullmatch(self.pattern, respelled := plain and self.respell(plain)):
                return respelled
        raise SetupError(
            f"{where}: {column} must be {self.meaning}, but is "
            f"{shown(cell) if cell.strip() else 'empty'}. Download the file again, and do not "
            "save it from a spreadsheet."
        )


def _digits(cell: str) -> str:
    """Never by way of a float: 5.04E+07 has lost its last digits."""
    if _GROUPED_DIGITS.fullmatch(cell):
        return re.sub(r"\D", "", cell)
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(cell)) else cell


def _number(cell: str) -> str:
    return str(spellings.number(cell))


def _date(cell: str) -> str:
    if match := _YEAR_FIRST.fullmatch(cell):
        return f"{match[1]}{match[2]:0>2}{match[3]:0>2}"
    return _digits(cell)


def _time(cell: str) -> str:
    if match := _CLOCK.fullmatch(cell):
        cell = "".join(match.groups(""))
    return cell.replace(",", ".")


TEXT = Form("text", "(?s:.*)")
ID = Form("an id with all its digits", "[0-9]+", lambda it: _digits(re.sub("^[ps]", "", it)))
DICOM_ID = Form("an image's id", "[0-9a-z_-]{5,}")
SPLIT = Form("train, validate or test", "train|validate|test", lambda it: _SPLITS.get(it, it))
DATE = Form("a date as YYYYMMDD", "[12][0-9]{3}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])", _date)
TIME = Form("a time as HHMMSS.fff", r"(?:[0-9]{1,6}(?:\.[0-9]*)?)?", _time)
SIDE = Form("a whole number of pixels", "[0-9]{0,6}", _digits)
PIXELS = Form("a number of pixels", r"-?[0-9]{1,6}(?:\.[0-9]+)?", _number)
LABEL = Form("1, 0, -1 or empty", r"(?:(?:-?1|0)(?:\.0)?)?", _number)
