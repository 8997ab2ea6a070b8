"""The questions whose answers follow from a study's labels."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from cxr_tasks.core import references
from cxr_tasks.core.dataset import Release
from cxr_tasks.core.records import Question, Study
from cxr_tasks.core.validation import Must
from cxr_tasks.core.vocabulary import HARDWARE, NO_FINDING, implied_by
from cxr_tasks.tasks.prompts import quoted
from cxr_tasks.tasks.protocols.base import Funnel, frontal, question_on, shuffled
from cxr_tasks.tasks.protocols.closed.base import Block, Case, Closed, Sized, in_turn, one_of_each
from cxr_tasks.tasks.protocols.closed.distractors import Groups, Rival
from cxr_tasks.tasks.protocols.closed.label_logic import (
    in_order,
    narrowest,
    shown,
    spoken,
    surely_absent,
)
from cxr_tasks.text.finding_names import read_names

logger = logging.getLogger(__name__)

_ABNORMAL_PER_NORMAL = 4  # or else "no finding" would score well on a set that is mostly normal

Claims = frozenset[tuple[str, bool]]  # each a finding, and whether it is there


def _labelled(release: Release, funnel: Funnel) -> list[Study]:
    """Keep the studies with a frontal image and labels, and shuffle them."""
    studies = funnel.with_frontal(release.studies)
    studies = funnel.keep("with labels", studies, lambda study: in_order(study.labels))
    return shuffled(studies, lambda study: study.id)


@dataclass(frozen=True)
class Present(Closed):
    """Say whether a finding is present."""

    template = "present"
    _needs = "a finding that is labelled present in one study and absent in another"

    def _blocks(self, release: Release, funnel: Funnel) -> Iterator[Block]:
        studies = _labelled(release, funnel)
        cases: dict[str, list[Case]] = {
            name: [] for name in in_order(name for study in studies for name in study.labels)
        }
        fields = {name: {"finding": spoken(name).lower()} for name in cases}
        for study in studies:
            for answer, names in ("Yes", shown(study.labels)), ("No", surely_absent(study.labels)):
                for name in names:
                    cases[name].append(Case(study, answer, name.lower(), name, fields[name]))
        blocks = {name: one_of_each(its, ("Yes", "No")) for name, its in cases.items()}
        funnel.counts["findings labelled"] = len(blocks)
        asked = funnel.keep("findings with both answers", blocks, blocks.get)
        if asked and (unasked := [name for name in blocks if not blocks[name]]):
            logger.warning(
                f"present: {release.source} is too small to balance yes and no for "
                f"{', '.join(unasked)}, which it leaves out."
            )
        return in_turn(blocks[name] for name in shuffled(asked, str))


@dataclass(frozen=True)
class Single(Closed):
    """Choose the one finding."""

    # A question has fewer only where the labels allow no more.
    options: Annotated[int, Must("a number from 2 to 6", ge=2, le=6)] = 4

    template = "single"
    _subject = "one finding"
    _needs = "two patients, each with a finding that is labelled absent in the other"

    @property
    def identity(self) -> str:
        return f"{super().identity},options.{self.options}"

    def questions(self, release: Release, funnel: Funnel) -> list[Question]:
        questions = super().questions(release, funnel)
        counts = Counter(len(question.facts.options) for question in questions)
        if short := len(questions) - counts[self.options]:
            funnel.counts |= {f"of them with {width} options": n for width, n in counts.items()}
            logger.warning(
                f"{self.template}: {release.source} has too few known labels to balance "
                f"{self.options} options in every question. {short} of {len(questions)} have "
                "fewer, which raises accuracy_chance."
            )
        return questions

    def _blocks(self, release: Release, funnel: Funnel) -> Iterator[Block]:
        by_study = map(self._rivals, _labelled(release, funnel))
        kept = funnel.keep(f"with {self._subject} present and another absent", by_study, bool)
        rivals = [rival for its in kept for rival in its]
        groups = Groups(shuffled(rivals, lambda rival: (rival.case.study.id, rival.case.part)))
        for count in range(self.options, 1, -1):
            yield from map(Block, groups.of(count))

    def _rivals(self, study: Study) -> list[Rival]:
        absent = surely_absent(study.labels)
        return [
            Rival(Case(study, spoken(name), name.lower(), name), frozenset([name]), absent)
            for name in shown(study.labels)
            if absent
        ]


@dataclass(frozen=True)
class Multiple(Single):
    """Choose the set of findings."""

    template = "multiple"
    _subject = "several findings"
    _needs = "two patients with several findings, of which one is labelled absent in the other"

    def _rivals(self, study: Study) -> list[Rival]:
        names, absent = narrowest(shown(study.labels)), surely_absent(study.labels)
        case = Case(study, ", ".join(map(spoken, in_order(names))), "")
        return [Rival(case, names, absent)] if len(names) > 1 and absent else []


@dataclass(frozen=True)
class Match(Closed):
    """Say whether a text matches the image."""

    source: Literal["report", "labels"] = "report"  # of the text

    template = "match"
    _needs = "two patients whose texts contradict each other. Without reports, use match-labels"

    @property
    def identity(self) -> str:
        return f"match-{self.source}.1"

    def _blocks(self, release: Release, funnel: Funnel) -> Iterator[Block]:
        studies = _labelled(release, funnel)
        if self.source == "report":
            studies = funnel.keep("with a report", studies, _report)
        texts = map(self._rival, studies)
        rivals = funnel.keep("with a text that their labels bear out", texts, lambda it: it.claims)
        # Each text is shown with both images, so that neither alone tells the answer.
        for one, other in Groups(rivals).of(2):
            for own, foreign in (one, other), (other, one):
                wrong = replace(foreign, answer="Not matched", part="other", fields=own.fields)
                yield Block([own, wrong])

    def _rival(self, study: Study) -> Rival:
        text, claims = _from_report(study) if self.source == "report" else _from_labels(study)
        refutes = {(name, True) for name in surely_absent(study.labels)}
        refutes |= {(name, False) for name in shown(study.labels)}
        case = Case(study, "Matched", "own", fields={"text": text})
        return Rival(case, claims, frozenset(refutes))


def _report(study: Study) -> str:
    return quoted(study.findings) or quoted(study.impression)


def _from_report(study: Study) -> tuple[str, Claims]:
    """Find what the text says outright and its labels agree with; nothing if they disagree."""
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


@dataclass(frozen=True)
class Diseases(Sized):
    """List the findings."""

    parser = "diseases"
    template = "diseases"
    _needs = "a study with one finding labelled present and another labelled absent"

    def _balanced(self, release: Release, funnel: Funnel) -> Iterator[Question]:
        studies = shuffled(funnel.with_frontal(release.studies), lambda study: study.id)
        names = in_order(name for study in studies for name in study.labels)
        what = "with a finding, or labelled normal"
        studies = funnel.keep(what, studies, lambda s: shown(s.labels) or s.labels.get(NO_FINDING))
        if len(names) > 1:  # where nothing is known to be absent, naming everything would be right
            what = "with one known to be absent"
            studies = funnel.keep(what, studies, lambda s: set(_known(s, names)) - shown(s.labels))
        fields = {"names": ", ".join(map(spoken, names))}
        for study in _mixed(studies, min(_ABNORMAL_PER_NORMAL, len(names))):
            reference = references.of_names(in_order(shown(study.labels)) or [NO_FINDING])
            images, known = [frontal(study)], _known(study, names)
            yield question_on(study, self.template, images, reference, fields=fields, options=known)


def _known(study: Study, names: Sequence[str]) -> list[str]:
    """List the findings that are known either way. A normal study has none of the diseases."""
    known = set(study.labels)
    if study.labels.get(NO_FINDING):
        known |= set(names) - HARDWARE
    there = shown(study.labels)
    return in_order(known - (implied_by(there) - there))  # such a label contradicts the others


def _mixed(studies: Sequence[Study], abnormal_per_normal: int) -> Iterator[Study]:
    normal = (study for study in studies if not shown(study.labels))
    abnormal = (study for study in studies if shown(study.labels))
    for count, study in enumerate(abnormal, start=1):
        yield study
        if count % abnormal_per_normal == 0 and (next_normal := next(normal, None)):
            yield next_normal
