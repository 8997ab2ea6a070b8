"""Cut a report by rule into phrases, or into passages of bounded length, for RadFact."""

import re
import textwrap

from cxr_tasks.text import negation
from cxr_tasks.text.sentences import OPENS_LIST, sentences

_MARKER = r"(?:[-*\u2022]|\d{1,2}[.)])\s"
_LEAD_IN = re.compile(rf"(?:{_MARKER}|\**+(?:findings|impression)[ *]*+:[ *]*+)*", re.IGNORECASE)
_HEADING_OF_LIST = re.compile(rf"^(.*:)[ \t\r*_]*+(?=\n\s*+{_MARKER})", re.MULTILINE)
_LETTER = re.compile(r"[^\W\d_]")
_DENIED_LIST = re.compile(
    rf"(?P<before>.*?)(?P<denial>{negation.any_of(*negation.BEFORE_A_NOUN)})\s"
    r"(?P<sign>(?:\w+ ){0,2}(?:evidence|signs?|findings) (?:of|for) )?"
    rf"(?P<items>.+?)(?: (?:is |are )?{negation.any_of(*negation.SEEN)})?",
    re.IGNORECASE,
)
_SEPARATOR = re.compile(r"\s?,\s?(?:(?:or|and|nor) )?| (?:or|nor) ", re.IGNORECASE)
_REPEATED_DENIAL = re.compile(r"^no ", re.IGNORECASE)
# An item that is no whole finding: a lone modifier of the next one, or a clause of its own.
_NOT_AN_ITEM = re.compile(
    r"(?:al|ar|ic|ive|ous|ed|ary|\bacute|\bbony|\bleft|\bright|\blarge|\bsmall|\bnew|\bupper"
    r"|\blower|\bmoderate|\bsoft tissue|\brib|\blung|\bheart)$"
    r"|\b(?:is|are|was|has|have|but|with|which|though|although|however|to|in|of|at|on|and)\b",
    re.IGNORECASE,
)
_LONGEST_ITEM_WORDS = 5


def passages(report: str, limit: int) -> list[str]:
    """Return the report as it is, or runs of its sentences of up to `limit` characters."""
    if len(report) <= limit:
        return [report.strip()] if report.strip() else []
    runs = [""]
    for sentence in sentences(report):
        for piece in textwrap.wrap(sentence, limit):
            if len(runs[-1]) + len(piece) >= limit:
                runs.append("")
            runs[-1] = f"{runs[-1]} {piece}".lstrip()
    return [run for run in runs if run]


def phrases(report: str) -> list[str]:
    """Split a report into its sentences, and "No A or B" into "No A." and "No B."."""
    # A semicolon parts "Lungs:" from its first item. "No evidence of:" stays with all of its items.
    report = _HEADING_OF_LIST.sub(
        lambda line: line[0] if OPENS_LIST.search(line[1][-80:]) else f"{line[0]};", report
    )
    bare = (_LEAD_IN.sub("", each, count=1).rstrip(" .;") for each in sentences(report))
    parts = [part for each in bare if _LETTER.search(each) for part in _denied_items(each)]
    closed = (f"{part}." if part[-1].isalnum() else part for part in parts)
    return [part[0].upper() + part[1:] for part in closed]


def _denied_items(sentence: str) -> list[str]:
    """Cut a denied list into its items, but not in doubt: a wrong cut changes what it says."""
    if len(sentence) >= 500 or not (match := _DENIED_LIST.fullmatch(sentence)):
        return [sentence]
    items = [_REPEATED_DENIAL.sub("", item) for item in _SEPARATOR.split(match["items"])]
    is_list = re.search(r"\b(?:or|nor|no)\b", match["items"], re.IGNORECASE)
    are_short = all(0 < len(item.split()) <= _LONGEST_ITEM_WORDS for item in items)
    if not (is_list and are_short) or any(map(_NOT_AN_ITEM.search, items)):
        return [sentence]
    opening = f"{match['before']}{match['denial']} {match['sign'] or ''}"
    return [f"{opening}{item}" for item in items]
