"""Replies that need no model, to show what a score is worth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import ClassVar

from cxr_tasks.analysis import baselines_drawn as drawn
from cxr_tasks.answers import PARSERS, Setting, boxes
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.notes import Note, warn
from cxr_tasks.core.records import Kind, Question
from cxr_tasks.core.samples import Sample, SentImage
from cxr_tasks.core.signature import Signature, digest
from cxr_tasks.runs import pairs
from cxr_tasks.runs.run import BASELINE_BACKEND, UNREAD, Run

VERSION = 1  # raise it whenever any reply would change

# Written from general usage before any score was seen. Never tune them on a test set.
NORMAL_FINDINGS = (
    "The heart is of normal size, and the mediastinal and hilar contours are unremarkable. "
    "Both lungs are well expanded and clear, with no focal consolidation or edema. "
    "There is no pleural effusion and no pneumothorax. "
    "The visible bones show no acute abnormality."
)
NORMAL_IMPRESSION = "The radiograph shows no acute cardiopulmonary abnormality."

_OF_THE_MODEL = ("control", UNREAD)  # conditions that mean nothing without one

Asked = Sample | Question


class Method(StrEnum):
    FIXED_REPORT = "fixed-report"
    RANDOM_REPORT = "random-report"
    COMMONEST_ANSWER = "commonest-answer"
    AVERAGE_BOX = "average-box"


def methods_for(parser: str) -> tuple[Method, ...]:
    """Those that suit a parser, with its default first."""
    kinds = PARSERS[parser].kinds
    if parser == "zh-report":  # the fixed report is in English, and of a radiograph
        return (Method.RANDOM_REPORT,)
    if Kind.TEXT in kinds:
        return Method.FIXED_REPORT, Method.RANDOM_REPORT
    return (Method.AVERAGE_BOX if Kind.BOXES in kinds else Method.COMMONEST_ANSWER,)


@dataclass(frozen=True)
class Baseline:
    method: Method
    parser: str
    own_texts: Mapping[str, str] = field(default_factory=dict)  # by section: findings, impression

    dialect: ClassVar[str] = drawn.DIALECT

    @property
    def model(self) -> dict[str, str]:
        own = f" (own, {digest(self._own_text)[:6]})" if self._own_text else ""
        name = f"baseline: {self.method.replace('-', ' ')}{own}"
        return {"name": name, "backend": BASELINE_BACKEND}

    @property
    def identity(self) -> str:
        return f"{self.method}.{VERSION}{f'@{digest(self._own_text)}' if self._own_text else ''}"

    @property
    def section(self) -> str:
        return "impression" if self.parser == "impression" else "findings"

    @property
    def _own_text(self) -> str | None:
        return self.own_texts.get(self.section) if self.method is Method.FIXED_REPORT else None

    def replies(self, asked: Sequence[Asked]) -> dict[str, str]:
        """By id. `asked` is the whole scored set, on whose references all but one method draw."""
        replies, notes = self.replies_and_notes(asked)
        warn(notes)
        return replies

    def replies_and_notes(self, asked: Sequence[Asked]) -> tuple[dict[str, str], list[Note]]:
        if self.method is Method.FIXED_REPORT:
            ours = NORMAL_IMPRESSION if self.section == "impression" else NORMAL_FINDINGS
            return dict.fromkeys((each.id for each in asked), self._own_text or ours), []
        cases = list(map(self._case, asked))
        if len({case.patient for case in cases}) < 2:
            raise SetupError(
                f"The baseline {self.method} draws on other patients' references, but all "
                "questions are on one patient. Raise the limit, or add studies."
            )
        if self.method is Method.RANDOM_REPORT:
            return drawn.random_reports(cases), []
        if self.method is Method.AVERAGE_BOX:
            return drawn.average_boxes(cases)
        is_choice = Kind.CHOICE in PARSERS[self.parser].kinds
        return (drawn.commonest_choices if is_choice else drawn.commonest_lists)(cases), []

    def _case(self, asked: Asked) -> drawn.Case:
        """With its boxes where they were before a degradation, which a baseline cannot see."""
        reference = (isinstance(asked, Sample) and asked.clean_reference) or asked.reference
        setting = Setting(asked.facts.options, topic=asked.facts.topic)
        truth = pairs.read_reference(self.parser, asked.id, reference, setting)
        return drawn.Case(asked.id, asked.patient or asked.id, truth, asked.facts)


def runs_like(run: Run, own_texts: Mapping[str, str] | None = None) -> tuple[list[Run], list[Note]]:
    """An unscored run of each baseline that suits `run`, on its samples and of its benchmark."""
    runs: list[Run] = []
    notes: list[Note] = []
    if not any(sample.reference.strip() for sample in run.samples):
        return runs, notes  # they are withheld, and nothing is scored
    scored = pairs.signed_references(run)
    for method in methods_for(run.parser):
        baseline = Baseline(method, run.parser, own_texts or {})
        try:
            replies, its = baseline.replies_and_notes([it for it in run.samples if it.id in scored])
        except SetupError as error:
            notes.append(Note(f"The baseline {method} is left out.", str(error)))
        else:
            runs.append(_run_of(baseline, run, replies))
            notes += its
    return runs, notes


def _unseen(image: SentImage) -> SentImage:
    """Its hash is part of the benchmark, but no baseline is shown it."""
    return replace(image, path="", sent_px=image.size_px, padding_px=None, replaced_by=None)


def _run_of(baseline: Baseline, run: Run, replies: Mapping[str, str]) -> Run:
    samples = [
        Sample(
            *(it.id, replies.get(it.id, ""), it.reference, it.patient),
            images=list(map(_unseen, it.images)),
            cut_off=False,
            facts=it.facts,
            clean_reference=it.clean_reference,
        )
        for it in run.samples
    ]
    signature = Signature(
        run.signature.benchmark,
        {key: it for key, it in run.signature.condition.items() if key not in _OF_THE_MODEL},
        {"baseline": baseline.identity},
    )
    dialect = boxes.choose(baseline.dialect) if PARSERS[run.parser].reads_boxes else None
    return replace(
        run,
        samples=samples,
        signature=signature.with_adapter(boxes=dialect.identity) if dialect else signature,
        model=baseline.model,
        box_dialect=dialect.as_json() if dialect else None,
        scores={},
        unscored={},
    )
