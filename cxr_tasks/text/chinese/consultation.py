"""The six sections of an IMCS consultation report."""

from collections.abc import Iterable, Mapping

from cxr_tasks.text.characters import printable
from cxr_tasks.text.chinese import layout

HEADINGS = ("主诉", "现病史", "辅助检查", "既往史", "诊断", "建议")

_STANDARD = {heading: heading for heading in HEADINGS} | {
    "既往病史": "既往史",
    "初步诊断": "诊断",
    "治疗建议": "建议",
}


def sections_of(text: str) -> dict[str, str]:
    """Read the sections, in the publisher's order. Those under the same heading are joined."""
    written = _in_json(layout.json_in(text)) or layout.sections(text, _STANDARD)
    bodies: dict[str, list[str]] = {}
    for heading, body in written:
        first, *others = body.split("\n")
        lines = [first, *(layout.without_bullet(line) for line in others if line.strip("- "))]
        plain = layout.unwrapped(" ".join(" ".join(lines).split()), trimmed=",")
        bodies.setdefault(_STANDARD[heading], []).append(plain)
    return {heading: " ".join(bodies[heading]).strip() for heading in HEADINGS if heading in bodies}


def as_lines(sections: Mapping[str, str]) -> str:
    return "\n".join(f"{heading}：{body}" for heading, body in sections.items())


def _in_json(value: object) -> Iterable[tuple[str, str]]:
    if not isinstance(value, dict):
        return []
    return [
        (heading, " ".join(layout.texts_in(body) or []) if isinstance(body, list) else _text(body))
        for heading, body in value.items()
        if heading in _STANDARD
    ]


def _text(value: object) -> str:
    return "" if value is None else printable(str(value))
