"""Turn Markdown, or a JSON object, into plain paragraphs."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cxr_tasks.text.embedded_json import whole_json
from cxr_tasks.text.observations import describes_chest
from cxr_tasks.text.sentences import is_unfinished

_FENCE = re.compile(r"^ ?```[\w-]{0,20} ?$|```", re.MULTILINE)
_SPACES = re.compile(r"[^\S\n\r\x0b\x0c\x85\u2028\u2029]+")
_QUOTE = re.compile(r"^[> ]++(?!\d+(?:\.\d+)? ?[cm]m)")
_RULE = re.compile(r"[-*=_|: \t]{3,}")
_HEADING = re.compile(r"#{1,6}\s*")
_ITEM = re.compile(r"\A(?:[-*+•\u2013]|\d{1,2}[.)])\s+")
_BOLD_LINE = re.compile(r"\*\*[^*.]{1,60}\*\*:?")
_STARS = re.compile(r"\*{2,}|(?<!\S)\*(?=\S)|(?<=\S)\*(?![\w*])|`")
# Never three underscores: MIMIC-CXR writes ___ for a removed name, and models learn to.
_UNDERSCORES = re.compile(r"(?<!\w)(_{1,2})([^\W_][^_\n]{0,200})\1(?!\w)")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(https?://[^\s()]{1,500}\)")
_SECTION_TAG = re.compile(r"<(findings|impression)>", re.IGNORECASE)
_LAYOUT_TAG = re.compile(r"</(?:findings|impression)>|</?(?:report|p|br) ?/?>", re.IGNORECASE)
_OPEN_START = re.compile(r"(?:or|and|of|in|on|with|is|are|to|at|for|which) ")
_CAPITALISED = re.compile(r"[A-Z][a-z]|A |[A-Z][A-Z /]{2,40}:")
_WRAPPED_WIDTH = 45  # a shorter line was ended by its writer, not by a margin
_LONGEST_COLUMN_NAME = 200  # each row repeats it


class Paragraph(NamedTuple):
    text: str
    is_heading: bool = False
    is_item: bool = False


def paragraphs(text: str, names_a_section: Callable[[str], bool]) -> list[Paragraph]:
    """Cut a text into headings, list items and runs of wrapped lines, without their markup."""
    text = "\n".join(map(_from_json, _FENCE.split(_SPACES.sub(" ", text))))
    text = _LAYOUT_TAG.sub("\n", _SECTION_TAG.sub(r"\n\n\1: ", text))
    blocks: list[list[Paragraph]] = []
    previous = Paragraph("")
    for line in _lines(text):
        if names_a_section(line.text):
            line = line._replace(is_heading=True)
        if line.text and _continues(previous, line):
            blocks[-1].append(line)
        elif line.text:
            blocks.append([line])
        previous = line
    return [block[0]._replace(text=" ".join(line.text for line in block)) for block in blocks]


def _continues(previous: Paragraph, line: Paragraph) -> bool:
    if previous.is_heading or line.is_heading or line.is_item or previous.text.endswith(":"):
        return False
    is_wrapped = len(previous.text) >= _WRAPPED_WIDTH and not _CAPITALISED.match(line.text)
    is_open = is_unfinished(previous.text) or _OPEN_START.match(line.text)
    return is_wrapped or bool(previous.text and is_open)


def _lines(text: str) -> Iterator[Paragraph]:
    lines = [_QUOTE.sub("", line.strip()) for line in text.splitlines()]
    columns: list[str] = []  # a table's header, where it names findings
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if not line or (_RULE.fullmatch(line) and line != "___"):
            yield Paragraph("")
        elif line.startswith("|"):
            cells = [_plain(cell) for cell in line.strip("|").split("|")]
            if _RULE.fullmatch(following):
                is_brief = all(len(cell) <= _LONGEST_COLUMN_NAME for cell in cells)
                columns = cells if is_brief and describes_chest(line) else []
                continue
            rows = zip(columns, cells, strict=True) if len(columns) == len(cells) else [cells]
            yield from (Paragraph(": ".join(filter(None, row)), is_item=True) for row in rows)
        elif marker := _HEADING.match(line):
            yield Paragraph(_ITEM.sub("", _plain(line[marker.end() :])), is_heading=True)
        else:
            bare = _plain(_ITEM.sub("", line))
            is_item = bool(_ITEM.match(line) or _ITEM.match(bare))
            is_heading = not is_item and bool(_BOLD_LINE.fullmatch(line))
            yield Paragraph(_ITEM.sub("", bare), is_heading, is_item)


def _plain(line: str) -> str:
    return _UNDERSCORES.sub(r"\2", _STARS.sub("", _LINK.sub(r"\1", line))).strip()


def _from_json(text: str) -> str:
    value = whole_json(text, may_be_cut_off=True) if text.lstrip().startswith("{") else None
    return text if value is None else "\n\n".join(_json_lines(value, ""))


def _json_lines(value: object, marker: str) -> Iterator[str]:
    """Write the outermost keys as headings, and the inner ones as the items of a list."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            name = key.replace("_", " ")
            if marker and not (inner and isinstance(inner, dict | list)):
                yield f"{marker}{name}: {_in_words(inner)}"
            elif inner != "":
                yield f"{name}:"
                yield from _json_lines(inner, "- ")
    elif isinstance(value, list) and value:
        for inner in value:
            yield from _json_lines(inner, marker)
    else:
        yield _in_words(value)


def _in_words(value: object) -> str:
    return "present" if value is True else str(value or "none")
