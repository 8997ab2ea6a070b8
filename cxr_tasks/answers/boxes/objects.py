"""Findings that a reply gives as JSON objects.

Marks have taken the place of their boxes, so they are no longer JSON, and are read field by field.
"""

import re

from cxr_tasks.answers.boxes.scanning import CAPTION, MARKS
from cxr_tasks.text.embedded_json import fields_in

_OBJECT = re.compile(r"\{(?=\s*+[\"'])([^{}]*+)(?:\}|\Z)")
_TEXT_KEY = re.compile(
    r"label|name|finding|sentence|text|phrase|description|caption|text_content|sub_label"
)
_IGNORED_KEY = re.compile(r"\w*box\w*|coordinates|id|index|score|confidence|mask")
_KEY = re.compile(r'"([\w ]{1,60})" ?:\s*+')
_SCAFFOLD = re.compile(r'```(?:json)?|"\s*+,|[\]}]\s*+,|[\[\]{}"]|^[ \t]*+,', re.MULTILINE)
_ENDS_IN_PROSE = re.compile(r"(?<!```)\b[^\W\d_]{2,30}+[.)*]{0,3} {1,3}\Z")


def as_tagged(text: str) -> str:
    """Write each object that holds a finding as <obj>...</obj>, and the other JSON as prose."""
    parts, position = [], 0
    is_inline = False  # it follows a sentence on its line, so its label only names its box
    for match in _OBJECT.finditer(text):
        words, marks = _words(match[1]), "".join(MARKS.findall(match[1]))
        if words or marks:
            is_fragment = not words and not match[0].endswith("}")  # cut off before its label
            before = text[position : match.start()]
            parts.append(_prose(before))
            if before.strip(" ,"):
                is_inline = bool(_ENDS_IN_PROSE.search(before[-40:]))
            if is_inline and marks and not words.endswith("."):
                parts.append(marks)
            elif words:
                parts.append(f"<obj>{words}{CAPTION}{marks}</obj>")
            elif not (is_fragment and _IGNORED_KEY.match(match[1].lstrip(" \n\"'"))):
                parts.append(_prose(match[1]))
            position = match.end()
    if not parts:
        return text
    return "".join(parts) + _prose(text[position:].partition("{")[0])


def ends_inside_object(text: str) -> bool:
    opening = text.rfind("{")
    return opening > text.rfind("}") and bool(_OBJECT.match(text, opening))


def _words(fields: str) -> str:
    """All that an object says, since "present": false changes the meaning of its label."""
    texts, others = [], []
    for key, value, _ in fields_in(MARKS.sub("", fields)):
        if value and _TEXT_KEY.fullmatch(key.lower()):
            texts.append(value)
        elif value and not _IGNORED_KEY.fullmatch(key.lower()):
            others.append(f"{key.replace('_', ' ')}: {value}")
    if not texts:
        return ""
    longest = max(texts, key=len)
    kept = [text for text in texts[:8] if text is longest or text.lower() not in longest.lower()]
    words = ": ".join(kept)
    return ", ".join([words.rstrip("."), *others]) if others else words


def _prose(text: str) -> str:
    def heading(key: re.Match[str]) -> str:
        return "\n\n" if "box" in key[1].lower() else f"\n\n{key[1].replace('_', ' ')}: "

    keyed = _KEY.sub(heading, text)
    return _SCAFFOLD.sub("\n\n", keyed.replace(': "', ": ")).replace("\\n", "\n")
