"""Cut a report by rule: into sentences, into phrases, or into passages of bounded length."""

import re
import textwrap

_MARKER = r"(?:[-*\u2022]|\d{1,2}[.)])\s"
_BOUNDARY = re.compile(
    rf"""
      (?<=[.!?;]) (?<!\b(?i:dr|vs|cf|st)\.) (?<!\b(?i:e\.g|i\.e|a\.m|p\.m)\.) (?<!(?i:approx)\.) \s
    | (?<=[a-z]{{2}}\.) (?=[A-Z][a-z])        # the space was left out
    | (?<=[\u3002\uff01\uff1f\uff1b])
    | \n (?=[^\S\n]*\n | [ \t]*+(?:{_MARKER}|[A-Z][a-z]|[A-Z ]+:))  # any other break is a wrap
    """,
    re.VERBOSE,
)
_LEAD_IN = re.compile(rf"(?:{_MARKER})?(?:(?:findings|impression)\s*:\s*)?", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")

_DENIED_LIST = re.compile(
    r"(?P<before>.*?)\b(?P<denial>no|without|negative for|(?:free|clear) of)\s"
    r"(?P<sign>(?:\w+ ){0,2}(?:evidence|signs?|findings) (?:of|for) )?"
    r"(?P<items>.+?)"
    r"(?P<after> (?:is |are )?"
    r"(?:seen|identified|present|noted|evident|visualized|demonstrated|appreciated))?",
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


def sentences(report: str) -> list[str]:
    pieces = (" ".join(piece.split()) for piece in _BOUNDARY.split(report.replace("\r\n", "\n")))
    return [piece for piece in pieces if piece]


def passages(report: str, limit: int) -> list[str]:
    """The report as it is, or runs of its sentences of up to `limit` characters."""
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
    """Sentences, with each item of a denied list on its own."""
    bare = (_LEAD_IN.sub("", each, count=1).rstrip(" .;") for each in sentences(report))
    parts = [part for each in bare if _LETTER.search(each) for part in _denied_items(each)]
    return [f"{part[0].upper()}{part[1:]}{'.' * part[-1].isalnum()}" for part in parts]


def _denied_items(sentence: str) -> list[str]:
    """A sentence stays whole when in doubt: a wrong cut would change what it says."""
    match = _DENIED_LIST.fullmatch(sentence) if len(sentence) < 500 else None
    if not match:
        return [sentence]
    items = [_REPEATED_DENIAL.sub("", item) for item in _SEPARATOR.split(match["items"])]
    is_list = re.search(r"\b(?:or|nor|no)\b", match["items"], re.IGNORECASE)
    if not is_list or not all(map(_is_item, items)):
        return [sentence]
    opening = f"{match['before']}{match['denial']} {match['sign'] or ''}"
    return [f"{opening}{item}" for item in items]


def _is_item(text: str) -> bool:
    return 0 < len(text.split()) <= _LONGEST_ITEM_WORDS and not _NOT_AN_ITEM.search(text)
