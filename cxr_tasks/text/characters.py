"""Remove what is not text, and settle the spellings of one text that must not move a score."""

import re
import unicodedata

# Terminal colours, control characters, and the lone surrogates that crash tokenisers.
NOT_TEXT = re.compile("\x1b\\[[0-9;]{0,20}m|[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\ufeff]")
# Composing a run of accents takes quadratic time. `re` has no class for them, but none is in \w.
_SYMBOL_RUN = re.compile(r"([^\w\x00-\x7f]{30})([^\w\x00-\x7f]+)")


def printable(text: str) -> str:
    """Remove control characters and their like, and compose accents."""
    return _composed(NOT_TEXT.sub("", text))


def one_line(text: str) -> str:
    """Put a text on one line, with single spaces and composed accents."""
    return " ".join(_composed(text).split())


def _composed(text: str) -> str:
    def shortened(run: re.Match[str]) -> str:
        return run[1] + "".join(each for each in run[2] if unicodedata.category(each)[0] != "M")

    return unicodedata.normalize("NFC", _SYMBOL_RUN.sub(shortened, text))
