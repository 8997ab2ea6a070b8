"""Each MedBench set: its file, what its questions offer, and how it wants an answer written."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from cxr_tasks.core.records import Answer
from cxr_tasks.datasets.language.items import last_options
from cxr_tasks.text.chinese.consultation import HEADINGS, as_lines, sections_of
from cxr_tasks.text.chinese.entities import TYPES, of_type
from cxr_tasks.text.chinese.term_lists import JOINER

_DEPARTMENTS = re.compile(r"(?:科室列表如下|以下科室)[:：]\s*([^。\n]+)")


@dataclass(frozen=True)
class MedBenchSet:
    name: str
    parser: str
    written: Callable[[Answer], str]
    offered: Callable[[str], tuple[str, ...]] = lambda question: ()
    is_v4: bool = False

    @property
    def file_name(self) -> str:
        return f"{self.name}.jsonl" if self.is_v4 else f"{self.name}_test.jsonl"

    @property
    def source(self) -> str:
        """What its rows say under `other`."""
        return f"{self.name}_V4" if self.is_v4 else self.name

    @property
    def dataset(self) -> str:
        return f"medbench-{self.source.lower().replace('_', '-')}"

    @property
    def is_choice(self) -> bool:
        return self.offered is last_options


def _candidate_terms(question: str) -> tuple[str, ...]:
    _, label, rest = question.rpartition("候选标准词：")
    lines = rest.partition("归一化术语")[0].replace(JOINER, "\n").split("\n") if label else []
    return tuple(dict.fromkeys(filter(None, (line.strip('" ') for line in lines))))


def _departments(question: str) -> tuple[str, ...]:
    listed = _DEPARTMENTS.search(question)
    names = re.split("[,，、]", listed[1]) if listed else []
    return tuple(filter(None, (name.strip("{}' ") for name in names)))


def _joined_by(separator: str) -> Callable[[Answer], str]:
    return lambda answer: separator.join(answer.names or ())


def _bracketed(answer: Answer) -> str:
    return f"<{answer.text.replace(',', ', ')}>"


def _nine_lines(answer: Answer) -> str:
    lines = (f"{name}：{', '.join(of_type(answer.names or (), name)) or ' '}" for name in TYPES)
    return "\n".join(lines).rstrip()


def _six_lines(answer: Answer) -> str:
    sections = sections_of(answer.text)
    return as_lines(dict.fromkeys(HEADINGS, "") | sections) if sections else answer.text


SETS = (
    MedBenchSet("CHIP-CDN", "zh-terms", _joined_by(JOINER), _candidate_terms),
    MedBenchSet("CMeEE", "zh-entities", _nine_lines),
    MedBenchSet("IMCS-V2-MRG", "zh-report", _six_lines),
    MedBenchSet("DDx-basic", "zh-choices", _bracketed, last_options),
    MedBenchSet("MedSafety", "zh-choice", _bracketed, last_options),
    MedBenchSet("MedHG", "zh-terms", _joined_by("|"), _departments),
    MedBenchSet("Med-Exam", "zh-choice", _bracketed, last_options),
    MedBenchSet("MedSafety", "zh-choice", lambda answer: answer.text, last_options, is_v4=True),
    MedBenchSet("MedHG", "zh-terms", _joined_by("、"), _departments, is_v4=True),
)


def set_named_in(other: object) -> MedBenchSet | None:
    """Return the set that a row's `other` field names, if it is one of ours."""
    source = other.get("source") if isinstance(other, dict) else None
    return next((each for each in SETS if each.source == source), None)
