"""A reply as the six sections of an IMCS consultation report."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from cxr_tasks.answers.chinese import common as text_of
from cxr_tasks.answers.report import legible
from cxr_tasks.core.records import Answer, Outcome

HEADINGS = ("主诉", "现病史", "辅助检查", "既往史", "诊断", "建议")
NO_HEADINGS = "replies with none of the six headings, which are scored as written"

_STANDARD = {heading: heading for heading in HEADINGS} | {
    "既往病史": "既往史",
    "初步诊断": "诊断",
    "治疗建议": "建议",
}


def read_report(reply: str) -> Answer:
    """A line for each section that it has. What stands before the first heading is left out."""
    final = text_of.final(reply)
    if final.outcome is Outcome.EMPTY:
        return final
    if sections := sections_of(final.text):
        return replace(final, text=as_lines(sections))
    if text_of.refuses(final.text):
        return replace(final, outcome=Outcome.REFUSED)
    return replace(final, faults=(NO_HEADINGS,))


def sections_of(text: str) -> dict[str, str]:
    """In the publisher's order. Sections under the same heading are joined."""
    written = _in_json(text_of.json_in(text)) or text_of.sections(text, _STANDARD)
    bodies: dict[str, list[str]] = {}
    for heading, body in written:
        first, *others = body.split("\n")
        lines = [first, *(text_of.without_bullet(line) for line in others if line.strip("- "))]
        plain = text_of.unwrapped(" ".join(" ".join(lines).split()), trimmed=",")
        bodies.setdefault(_STANDARD[heading], []).append(plain)
    return {heading: " ".join(bodies[heading]).strip() for heading in HEADINGS if heading in bodies}


def as_lines(sections: Mapping[str, str]) -> str:
    return "\n".join(f"{heading}：{body}" for heading, body in sections.items())


def _in_json(value: object) -> Iterable[tuple[str, str]]:
    if not isinstance(value, dict):
        return []
    return [
        (heading, " ".join(text_of.texts_in(body) or []) if isinstance(body, list) else _text(body))
        for heading, body in value.items()
        if heading in _STANDARD
    ]


def _text(value: object) -> str:
    return "" if value is None else legible(str(value))
