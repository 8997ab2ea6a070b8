"""An exam for a judge: phrase pairs whose verdicts are known. The labels are a model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from itertools import chain
from typing import NamedTuple

from cxr_tasks.core.signature import digest
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.metrics.intervals import Z_95, wilson
from cxr_tasks.metrics.radfact.checker import Checker, Claim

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
    outcomes: dict[str, list[tuple[bool, bool | None]]] = {}
    for item, verdict in zip(asked, verdicts, strict=True):
        given = verdict.entailed if verdict else None
        outcomes.setdefault(item.category, []).append((item.entailed, given))
    outcomes["all"] = list(chain(*outcomes.values()))
    return signature, {category: _grade(its) for category, its in outcomes.items()}


def _grade(outcomes: Sequence[tuple[bool, bool | None]]) -> Grade:
    """Grade pairs of the true verdict and the given one, which is None for a failure."""
    n, failures = len(outcomes), sum(given is None for _, given in outcomes)
    accuracy = sum(true == given for true, given in outcomes) / n
    low, high = (round(wilson(accuracy, n, z), 12) for z in (-Z_95, Z_95))
    accepted, rejected = outcomes.count((False, True)), outcomes.count((True, False))
    return Grade(n, accuracy, low, high, accepted, rejected, failures)
