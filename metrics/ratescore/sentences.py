"""Sentences as medspaCy's PyRuSH finds them in radiology reports, nearly always.

The reference uses PyRuSH itself, which on Python 3.11 would take numpy back to version 1.
"""

import re
from itertools import pairwise

SPLITTER = "sentences.1"

_SHORTEST = 3
_SHORTEST_TAIL = 6
_CONTEXT = 12  # characters on each side of a gap that decide it

_OPENER = "The|(?:This|That|But|Now|We|I|this|that|but|we|their|they|he|she|his|her) "
_ITEM = r"\d\d?[.)] +[A-Za-z]|\d\d?\.[A-Z]|[-*#] [A-Za-z]|\*\*[A-Z]"

# Whether a gap ends a sentence, by what stands before, in and after it. The first fit decides.
_RULES = [
    (False, r"\b(?:[DdMm]r|Mrs|[Mm]s|pulm)\.", r" +", r""),
    (False, r"\n\d+\.|\. +\d\.", r" +", r"[A-Z]"),  # an item's number stays with it
    (False, r"\b(?:and|[Tt]he|in|for|or|as)", r"\n", r"[A-Za-z]"),
    (True, r"[a-z\d)]\.|[a-z]\.\"|[A-Za-z\d]\?", r"\s+", r"[A-Z]"),
    (True, r"[A-Z]{3}\.|[a-z] \.", r"\s+", r"[A-Z][a-z]"),
    (True, r"[a-z]{2}\.", r"\s+", r"[a-z]"),
    (True, r"\.", r"\s+", rf"{_OPENER}|\d\. *[A-Z]"),
    (True, r"[a-z]\.", r"\s+", r"(?:-|\d\)) +[A-Z]|\.\Z"),
    (True, r"\S", r"\s+", r"FINDINGS:"),
    (True, r"[^,;]", r" *\n\s*", r"[A-Z]"),
    (True, r"[.:a-z]", r"\s*\n", _ITEM),
    (True, r"[A-Za-z]:", r" *\n+", r"[A-Za-z\d]"),
    (True, r"[a-z]\.", r" *\n\s*", r"\d"),
]
_COMPILED = [
    (is_break, re.compile(rf"(?:{before})\Z"), re.compile(gap), re.compile(after))
    for is_break, before, gap, after in _RULES
]
_GAP = re.compile(r"\s+")
_STOP = re.compile(r"\S\.\s+")
_TO_LAST_WORD = re.compile(r'.*(?:[^\W_]|[.!?)\]"])', re.DOTALL)


def split(text: str) -> list[str]:
    kept = _TO_LAST_WORD.match(text)  # other marks at the very end belong to no sentence
    text = kept[0] if kept else text
    pieces = (text[start:end].strip() for start, end in pairwise([0, *_breaks(text), len(text)]))
    return [piece for piece in pieces if len(piece) >= _SHORTEST]


def _breaks(text: str) -> list[int]:
    verdicts = {gap.end(): _verdict(text, gap) for gap in _GAP.finditer(text)}
    breaks = [place for place, is_break in verdicts.items() if is_break]
    doubtful = [stop.end() for stop in _STOP.finditer(text) if verdicts[stop.end()] is None]
    if not (doubtful and (breaks or re.match(r"\s*[A-Z\d]", text))):
        return breaks
    # Near the end of a text, PyRuSH has two habits with full stops that no rule decides.
    # What follows the last is a sentence; and one in the last sentence but two joins the next on.
    if doubtful[-1] > max(breaks, default=0) and len(text) - doubtful[-1] >= _SHORTEST_TAIL:
        breaks.append(doubtful.pop())
    starts = [0, *breaks]
    if len(starts) > 2 and any(starts[-3] < stop < starts[-2] for stop in doubtful):
        del breaks[-2]
    return breaks


def _verdict(text: str, gap: re.Match[str]) -> bool | None:
    start, end = gap.span()
    before, after = text[max(0, start - _CONTEXT) : start], text[end : end + _CONTEXT]
    spaces = gap[0][:_CONTEXT].replace("\r", "\n")
    for is_break, left, middle, right in _COMPILED:
        if right.match(after) and middle.fullmatch(spaces) and left.search(before):
            return is_break
    return None
