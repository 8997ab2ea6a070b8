"""An exam for a judge: phrase pairs whose verdicts are known. The labels are a model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from typing import NamedTuple

from cxr_tasks.core.signature import digest
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.metrics.intervals import Z_95, wilson
from cxr_tasks.metrics.radfact.checker import Checker, Claim, Verdict

CHANCE = 0.5  # each premise has one phrase that follows and one that does not


class Item(NamedTuple):
    category: str
    premise: str
    phrase: str
    entailed: bool


@dataclass(frozen=True)
class Grade:
    """The result on some items, with Wilson's 95% interval. A failure counts as wrong."""

    n: int
    accuracy: float
    low: float
    high: float
    wrongly_accepted: int
    wrongly_rejected: int
    failures: int


def items() -> list[Item]:
    table = resources.files(__package__).joinpath("exam.tsv").read_text(encoding="utf-8")
    rows = (line.split("\t") for line in table.splitlines()[1:])
    return [
        Item(category, premise, phrase, entailed)
        for category, premise, follows, does_not in rows
        for phrase, entailed in ((follows, True), (does_not, False))
    ]


def sit(checker: Checker, runtime: Runtime) -> tuple[str, dict[str, Grade]]:
    """Put the exam to a checker. Return the signature, and grades by category and for "all"."""
    asked = items()
    signature = f"exam:{digest(asked)}|scorer:{checker.prepare(runtime)}"
    claims = [Claim(item.phrase, (item.premise,)) for item in asked]
    try:
        verdicts = checker.verify(claims, replace(runtime, accept_failures="all"))
    finally:
        if runtime.judge:
            runtime.judge.release()
    answers = list(zip(asked, verdicts, strict=True))
    grades = {
        category: _grade(
            [(item, verdict) for item, verdict in answers if item.category == category]
        )
        for category in dict.fromkeys(item.category for item in asked)
    }
    return signature, grades | {"all": _grade(answers)}


def _grade(answers: Sequence[tuple[Item, Verdict | None]]) -> Grade:
    outcomes = [(item.entailed, verdict.entailed) for item, verdict in answers if verdict]
    n = len(answers)
    accuracy = sum(true == given for true, given in outcomes) / n
    low, high = (wilson(accuracy, n, z) for z in (-Z_95, Z_95))
    return Grade(
        n,
        accuracy,
        low=round(low, 12),
        high=round(high, 12),
        wrongly_accepted=outcomes.count((False, True)),
        wrongly_rejected=outcomes.count((True, False)),
        failures=n - len(outcomes),
    )
