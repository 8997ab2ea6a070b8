"""Captions: the labels of boxes, in JSON or before a colon, beside a report in prose.

One that only repeats a sentence gives its boxes to it. In doubt it stays a finding of its own.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from cxr_tasks.answers.boxes.numbers import RawBox
from cxr_tasks.text import negation

# Words that point at a box and state nothing.
POINTING = (
    "the|an?|its|this|there|is|are|at|in|of|for|bounding|b?box(?:es)?|coordinates?|locations?"
    "|located|approximate(?:ly)?|finding|regions?|areas?|sided?"
)
_POINTING = re.compile(POINTING)
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")
_SERIAL = re.compile(r"(?<=[a-z])[ _]#?\d\W*+$")  # of "Nodule 2"
_SIDES = frozenset({"left", "right"})
_BOTH_SIDES = frozenset({"bilateral", "bilaterally", "bibasilar", "bibasal", "biapical", "both"})
_PLACES = _SIDES | {"upper", "mid", "middle", "lower", "lung", "lobe", "zone", "base", "apex"}
_DENIED_TAIL = re.compile(r"\bwithout\b|(?:,|;|\bwith|\band|\bbut) no\b", re.IGNORECASE)
_DENIALS = {*negation.NONE, *negation.ABSENT, *negation.GONE, "no", "not", "negative", "removed"}
_MOST_SENTENCES = 100  # that are sought in, so that a looping reply takes linear time


class Sentence(NamedTuple):
    """One sentence of a grounded report, with its boxes as they were written."""

    text: str
    boxes: list[RawBox]
    is_caption: bool = False


class _Prose(NamedTuple):
    words: list[str]
    affirmed: frozenset[str]


def without_repeats(sentences: Sequence[Sentence], dropped: Iterable[Sentence]) -> list[Sentence]:
    """Give the boxes of each caption that repeats a sentence to that sentence, and drop it.

    The cleaner drops captions that follow the Impression. They can still box a sentence with none.
    """
    places = (place for place, each in enumerate(sentences) if not each.is_caption)
    prose = {place: _prose(sentences[place].text) for place in islice(places, _MOST_SENTENCES)}
    kept = {place: each._replace(boxes=[*each.boxes]) for place, each in enumerate(sentences)}
    given = set()  # a caption that comes again is a loop, and stays
    previous = -1
    for place, (text, boxes, is_caption) in enumerate(sentences):
        owner = _owner(text, bool(boxes), prose, previous) if is_caption else None
        if owner is None or (text, *boxes) in given:
            previous = place
        else:
            given.add((text, *boxes))
            kept[owner].boxes.extend(kept.pop(place).boxes)
    unboxed = {place for place in prose if not kept[place].boxes}
    for text, boxes, _ in dropped:
        owner = _owner(text, True, prose, len(sentences))
        if owner is not None and owner in unboxed:
            kept[owner].boxes.extend(boxes)
    return list(kept.values())


def _owner(caption: str, has_boxes: bool, prose: Mapping[int, _Prose], previous: int) -> int | None:
    words = _words(caption)
    named = frozenset(words)
    owners = [place for place, each in prose.items() if each.words == words]
    if owners or not has_boxes:
        return owners[0] if owners else None
    owners = [
        place for place, each in prose.items() if place <= previous and named <= each.affirmed
    ]
    if len(owners) == 1:
        return owners[0]
    affirmed = prose[previous].affirmed if previous in prose else None
    return previous if affirmed and named <= _PLACES and named & _SIDES <= affirmed else None


def _prose(text: str) -> _Prose:
    affirmed = frozenset(_words(_DENIED_TAIL.split(text, maxsplit=1)[0]))
    if affirmed & _BOTH_SIDES:
        affirmed |= _SIDES
    return _Prose(_words(text), frozenset() if affirmed & _DENIALS else affirmed)


def _words(text: str) -> list[str]:
    """Those that state something, in the singular."""
    text = _SERIAL.sub("", text.lower())
    words = (word for word in _WORD.findall(text) if not _POINTING.fullmatch(word))
    return [re.sub("ies$", "y", word).removesuffix("s") for word in words]
