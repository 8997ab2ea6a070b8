"""Is this finding present; which one finding; which set of findings."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.records import Question, Study
from cxr_tasks.core.validation import Must
from cxr_tasks.tasks.protocols.base import Funnel, shuffled
from cxr_tasks.tasks.protocols.closed.base import (
    Block,
    Case,
    Closed,
    in_turn,
    labelled,
    one_of_each,
)
from cxr_tasks.tasks.protocols.closed.distractors import Groups, Rival
from cxr_tasks.tasks.protocols.closed.label_logic import (
    in_order,
    narrowest,
    shown,
    spoken,
    surely_absent,
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Present(Closed):
    """Is this finding present?"""

    template = "present"
    _needs = "a finding that is labelled present in one study and absent in another"

    def _blocks(self, release: Release, funnel: Funnel) -> Iterator[Block]:
        studies = labelled(release, funnel)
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
    """Which one of these findings is present?"""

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
        by_study = map(self._rivals, labelled(release, funnel))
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
    """Which of these sets of findings is present?"""

    template = "multiple"
    _subject = "several findings"
    _needs = "two patients with several findings, of which one is labelled absent in the other"

    def _rivals(self, study: Study) -> list[Rival]:
        names, absent = narrowest(shown(study.labels)), surely_absent(study.labels)
        case = Case(study, ", ".join(map(spoken, in_order(names))), "")
        return [Rival(case, names, absent)] if len(names) > 1 and absent else []
