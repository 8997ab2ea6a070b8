"""The baselines that draw on the references of the scored set, for each id its reply."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TypeVar

import numpy as np

from cxr_tasks.answers import boxes
from cxr_tasks.core.geometry import boxes_of
from cxr_tasks.core.notes import Note
from cxr_tasks.core.records import Answer, Box, Facts, Finding
from cxr_tasks.tasks.controls import from_other_patients

DIALECT = "fractions"  # whatever the model's is, so that all models get the same row

_MILLIONTHS = 10**6  # whole numbers sum alike in any order


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    patient: str
    truth: Answer
    facts: Facts


Key = TypeVar("Key", bound=Hashable)


def random_reports(cases: Sequence[Case]) -> dict[str, str]:
    dialect = boxes.choose(DIALECT)
    written = {
        case.id: dialect.write(truth.findings, None, report=True) if truth.findings else truth.text
        for case in cases
        for truth in [case.truth]
    }
    drawn = from_other_patients({case.id: case.patient for case in cases}, "random report")
    return {each: written[other] for each, other in drawn.items()}


def commonest_choices(cases: Sequence[Case]) -> dict[str, str]:
    """Where all questions offer the same options, the vote is on those, as their letters vary."""
    offered = {tuple(sorted(case.facts.options)) for case in cases}
    if len(offered) == 1 and all(map(_option, cases)):
        winner = min(_winners(_votes(cases, _option)).values())
        return {case.id: ascii_uppercase[case.facts.options.index(winner)] for case in cases}
    replies: dict[str, str] = {}
    for alike in _grouped(cases, lambda case: len(case.facts.options)).values():
        winners = _winners(_votes(alike, lambda case: case.truth.text))
        replies |= dict.fromkeys((case.id for case in alike), min(winners.values(), default="A"))
    return replies


def _option(case: Case) -> str:
    return dict(zip(ascii_uppercase, case.facts.options, strict=False)).get(case.truth.text, "")


def commonest_lists(cases: Sequence[Case]) -> dict[str, str]:
    spellings = _grouped(cases, lambda case: frozenset(case.truth.names or ()))
    text_of = {names: min(case.truth.text for case in its) for names, its in spellings.items()}
    votes = _votes(cases, lambda case: text_of[frozenset(case.truth.names or ())])
    winners = _winners(votes)
    winner = min(winners.values())
    # Unlike a letter, a list that only one patient has could not be guessed without them.
    holders = [patient for patient in votes if winner in votes[patient]]
    return {
        case.id: winners[case.patient] if holders == [case.patient] else winner for case in cases
    }


def _votes(cases: Iterable[Case], answer: Callable[[Case], str]) -> dict[str, Counter[str]]:
    by_patient = _grouped(cases, lambda case: case.patient)
    return {patient: Counter(map(answer, its)) for patient, its in by_patient.items()}


def _winners(votes: Mapping[str, Counter[str]]) -> dict[str, str]:
    """For each patient, the commonest answer of all the others.

    They differ only in a set that is balanced to within one patient. There each is the answer that
    its patient lacks, and would score 0, so callers give the first of them to everyone.
    """
    total: Counter[str] = Counter()
    for own in votes.values():
        total.update(own)
    ranked = sorted(total, key=lambda answer: (-total[answer], answer))
    return {
        # The patient's own votes can unseat no more answers than they went to.
        patient: min((own[answer] - total[answer], answer) for answer in ranked[: len(own) + 1])[1]
        for patient, own in votes.items()
        if len(votes) > 1
    }


def average_boxes(cases: Sequence[Case]) -> tuple[dict[str, str], list[Note]]:
    dialect = boxes.choose(DIALECT)
    sums: dict[tuple[str | None, str | None], np.ndarray] = defaultdict(
        lambda: np.zeros(5, np.int64)
    )
    for case in cases:
        row = _outline(boxes_of(case.truth.findings))
        for topic in (case.facts.topic, None):  # None: any topic, or any patient
            sums[topic, None] += row
            sums[topic, case.patient] += row
    replies, lacking = {}, 0
    for case in cases:
        alike, every = (sums[it, None] - sums[it, case.patient] for it in (case.facts.topic, None))
        lacking += not alike[-1]
        *corners, count = (alike if alike[-1] else every).tolist()
        found = (Box(*(each / count / _MILLIONTHS for each in corners)),) if count else ()
        replies[case.id] = dialect.write([Finding("", found)], None, report=False)
    note = Note(
        "Where no other patient has a question's finding, the baseline gives the average box of "
        "all findings.",
        f"That is so in {lacking} of {len(cases)} questions.",
    )
    return replies, [note] if lacking else []


def _outline(its_boxes: Sequence[Box]) -> list[int]:
    """The corners of the box around them all, and a count. The mean of two lungs is neither."""
    if not its_boxes:
        return [0] * 5
    x0, y0, x1, y1 = zip(*((box.x0, box.y0, box.x1, box.y1) for box in its_boxes), strict=True)
    return [*(round(each * _MILLIONTHS) for each in (min(x0), min(y0), max(x1), max(y1))), 1]


def _grouped(cases: Iterable[Case], key: Callable[[Case], Key]) -> dict[Key, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return groups
