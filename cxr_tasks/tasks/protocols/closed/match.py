"""Does this text describe this image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.records import Study
from cxr_tasks.core.vocabulary import HARDWARE, NO_FINDING, implied_by
from cxr_tasks.tasks.prompts import quoted
from cxr_tasks.tasks.protocols.base import Funnel
from cxr_tasks.tasks.protocols.closed.base import Block, Case, Closed, labelled
from cxr_tasks.tasks.protocols.closed.distractors import Groups, Rival
from cxr_tasks.tasks.protocols.closed.label_logic import (
    in_order,
    narrowest,
    shown,
    spoken,
    surely_absent,
)
from cxr_tasks.text.finding_names import read_names

Claims = frozenset[tuple[str, bool]]  # each a finding, and whether it is there


@dataclass(frozen=True)
class Match(Closed):
    source: Literal["report", "labels"] = "report"  # of the text

    template = "match"

    @property
    def identity(self) -> str:
        return f"match-{self.source}.1"

    @property
    def _needs(self) -> str:
        cure = ". For a set without reports, use match-labels" if self.source == "report" else ""
        return f"two patients, each with a text that contradicts the other's labels{cure}"

    def _blocks(self, release: Release, funnel: Funnel) -> Iterator[Block]:
        studies = labelled(release, funnel)
        if self.source == "report":
            studies = funnel.keep("with a report", studies, _report)
        rivals = funnel.keep(
            "with a text that their labels bear out",
            map(self._rival, studies),
            lambda rival: rival.claims,
        )
        # Each text is shown with both images, so that neither alone tells the answer.
        for one, other in Groups(rivals).of(2):
            for own, foreign in (one, other), (other, one):
                wrong = replace(foreign, answer="Not matched", part="other", fields=own.fields)
                yield Block([own, wrong])

    def _rival(self, study: Study) -> Rival:
        text, claims = _from_report(study) if self.source == "report" else _from_labels(study)
        refutes = {(name, True) for name in surely_absent(study.labels)}
        refutes |= {(name, False) for name in shown(study.labels)}
        return Rival(
            Case(study, "Matched", "own", fields={"text": text}), claims, frozenset(refutes)
        )


def _report(study: Study) -> str:
    return quoted(study.findings) or quoted(study.impression)


def _from_report(study: Study) -> tuple[str, Claims]:
    """What the text says outright and its own labels agree with; nothing if they disagree."""
    text = _report(study)
    names = read_names(text)
    there, absent = shown(study.labels), surely_absent(study.labels)
    denied = names.denied - names.named - implied_by(names.named)
    if names.affirmed & absent or denied & there:
        return text, frozenset()
    affirmed = there & (names.affirmed | implied_by(names.affirmed))
    # "No focal opacity" does not deny every finding that is one, so denials are not passed down.
    claims = {(name, True) for name in affirmed}
    claims |= {(name, False) for name in denied if study.labels.get(name) is False}
    return text, frozenset(claims)


def _from_labels(study: Study) -> tuple[str, Claims]:
    if names := in_order(narrowest(shown(study.labels))):
        *first, last = (spoken(name).lower() for name in names)
        listed = f"{', '.join(first)} and {last}" if first else last
        return f"The chest X-ray shows {listed}.", frozenset((name, True) for name in names)
    denied = surely_absent(study.labels) - HARDWARE if study.labels.get(NO_FINDING) else ()
    return "The chest X-ray shows no disease.", frozenset((name, False) for name in denied)
