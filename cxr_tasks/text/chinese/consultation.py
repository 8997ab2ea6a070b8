"""The six sections of an IMCS consultation report."""

from collections.abc import Mapping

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
    fields = value.items() if isinstance(value := layout.json_in(text), dict) else ()
    in_json = [(heading, _json_text(body)) for heading, body in fields if heading in _STANDARD]
    bodies: dict[str, list[str]] = {}
    for heading, body in in_json or layout.sections(text, _STANDARD):
        first, *others = body.split("\n")
        lines = [first, *(layout.BULLET.sub("", line) for line in others if line.strip("- "))]
        plain = layout.unwrapped(" ".join(" ".join(lines).split()), trimmed=",")
        bodies.setdefault(_STANDARD[heading], []).append(plain)
    return {heading: " ".join(bodies[heading]).strip() for heading in HEADINGS if heading in bodies}


def as_lines(sections: Mapping[str, str]) -> str:
    return "\n".join(f"{heading}：{body}" for heading, body in sections.items())


def _json_text(body: object) -> str:
    if isinstance(body, list):
        return " ".join(layout.texts_in(body) or [])
    return "" if body is None else printable(str(body))
