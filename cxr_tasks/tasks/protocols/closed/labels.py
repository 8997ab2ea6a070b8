"""Is this finding present; which one finding; which set of findings."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.errors import some_of
from cxr_tasks.core.records import Question, Study
from cxr_tasks.tasks.protocols.base import Funnel, shuffled
from cxr_tasks.tasks.protocols.closed.base import (
    Block,
    Case,
    Closed,
    in_turn,
    labelled,
    one_of_each,
)
from cxr_tasks.tasks.protocols.closed.facts import in_order, narrowest, shown, spoken, surely_absent
from cxr_tasks.tasks.protocols.closed.rivals import Groups, Rival

logger = logging.getLogger(__name__)

_MOST_OPTIONS = 6


@dataclass(frozen=True)
class Present(Closed):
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
                "present: %s is too small to balance yes and no for %s, which it leaves out.",
                release.source,
                some_of(unasked, shown=len(unasked)),
            )
        return in_turn(blocks[name] for name in shuffled(asked, str))


@dataclass(frozen=True)
class Single(Closed):
    options: int = 4  # fewer only where the labels allow no more

    template = "single"
    _needs = "two patients, each with a finding that is labelled absent in the other"

    def __post_init__(self) -> None:
        super().__post_init__()
        if type(self.options) is not int or not 2 <= self.options <= _MOST_OPTIONS:
            raise ValueError(f"options must be a number from 2 to {_MOST_OPTIONS}")

    @property
    def identity(self) -> str:
        return f"{super().identity},options.{self.options}"

    def pose(self, release: Release, funnel: Funnel) -> list[Question]:
        questions = super().pose(release, funnel)
        counts = Counter(len(question.facts.options) for question in questions)
        if short := len(questions) - counts[self.options]:
            funnel.counts |= {f"of them with {width} options": n for width, n in counts.items()}
            logger.warning(
                "%s: %s has too few known labels to balance %d options in every question. %d of "
                "%d have fewer, which raises accuracy_chance.",
                *(self.template, release.source, self.options, short, len(questions)),
            )
        return questions

    def _blocks(self, release: Release, funnel: Funnel) -> Iterator[Block]:
        by_study = map(self._rivals, labelled(release, funnel))
        kept = funnel.keep(f"with {self._subject} present and another absent", by_study, bool)
        rivals = [rival for its in kept for rival in its]
        groups = Groups(shuffled(rivals, lambda rival: (rival.case.study.id, rival.case.part)))
        for count in range(self.options, 1, -1):
            yield from map(Block, groups.of(count))

    @property
    def _subject(self) -> str:
        return "one finding"

    def _rivals(self, study: Study) -> list[Rival]:
        absent = surely_absent(study.labels)
        return [
            Rival(Case(study, spoken(name), name.lower(), name), frozenset([name]), absent)
            for name in shown(study.labels)
            if absent
        ]


@dataclass(frozen=True)
class Multiple(Single):
    template = "multiple"
    _needs = "two patients with several findings, of which one is labelled absent in the other"

    @property
    def _subject(self) -> str:
        return "several findings"

    def _rivals(self, study: Study) -> list[Rival]:
        names, absent = narrowest(shown(study.labels)), surely_absent(study.labels)
        case = Case(study, ", ".join(map(spoken, in_order(names))), "")
        return [Rival(case, names, absent)] if len(names) > 1 and absent else []
