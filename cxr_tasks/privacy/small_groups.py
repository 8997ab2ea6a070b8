"""Which groups of patients are too small to be shown."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from cxr_tasks.core import vocabulary
from cxr_tasks.core.records import Sample

LEAST_PATIENTS = 11


class _Case(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def patient(self) -> str | None: ...


def suppressed(groups: Mapping[str, Sequence[_Case]], least: int) -> set[str]:
    """Name the tiny groups, and the next smallest until subtraction yields only a large mixture."""
    patients = {name: {it.patient or (it.id,) for it in its} for name, its in groups.items()}
    hidden = {name for name in groups if len(patients[name]) < least}
    for name in sorted(groups.keys() - hidden, key=lambda name: (len(patients[name]), name)):
        if not hidden or len({it for each in hidden for it in patients[each]}) >= least:
            break
        hidden.add(name)
    return hidden


def publishable_findings(
    cases: Mapping[str, float], samples: Iterable[Sample], least: int
) -> set[str]:
    """Name the findings that have enough cases and patients to be shown.

    A name outside the vocabulary never is, as it may quote a report.
    """
    patients: dict[str, set[str]] = {}
    for sample in samples:
        patients.setdefault(sample.facts.topic, set()).add(sample.patient or sample.id)
    rare = {topic for topic, its in patients.items() if len(its) < least}
    return {
        name for name in cases.keys() - rare if name in vocabulary.NAMES and cases[name] >= least
    }
