"""What closed questions share: blocks that no blind model can gain from, and their letters.

The questions of a block read alike, and each of its options is right in exactly one of them.
"""

import logging
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, permutations, zip_longest
from string import ascii_uppercase
from typing import ClassVar

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Given, Image, Question, Study
from cxr_tasks.tasks.protocols import base
from cxr_tasks.tasks.protocols.base import Funnel, TaskProtocol, frontal, question_on, shuffled

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Case:
    """A question that has yet to get its letters."""

    study: Study
    answer: str
    part: str
    topic: str = ""
    fields: Mapping[str, str] = field(default_factory=dict)
    images: tuple[Image, ...] = ()  # empty: its frontal image
    given: tuple[Given, ...] = (Given.FRONTAL,)


@dataclass(frozen=True)
class Block:
    """Questions that read alike, and in which each option is right equally often."""

    cases: Sequence[Case]
    options: tuple[str, ...] = ()  # empty: the answers of its cases


@dataclass(frozen=True)
class Sized(TaskProtocol):
    """A protocol that draws at most `size` questions from a balanced sequence."""

    size: base.MostQuestions = None

    template: ClassVar[str]
    _needs: ClassVar[str]  # what a dataset must have, for the error if it gives no question

    @property
    def identity(self) -> str:
        return f"{self.template}.1"

    @abstractmethod
    def _balanced(self, release: Release, funnel: Funnel) -> Iterable[Question]: ...

    def questions(self, release: Release, funnel: Funnel) -> list[Question]:
        drawn = list(islice(self._balanced(release, funnel), self.size))
        if not drawn:
            raise SetupError(
                f"{release.source} gives no question for the protocol {self.template}: it has "
                f"{base.tally(funnel.counts)}. That needs {self._needs}."
            )
        funnel.counts["questions"] = len(drawn)
        if self.size and len(drawn) < self.size:
            logger.warning(
                f"{self.template}: {release.source} is too small for {self.size:,} balanced "
                f"questions. It gives {len(drawn):,}."
            )
        return drawn


@dataclass(frozen=True)
class Closed(Sized):
    """A protocol whose questions have lettered options, and come in blocks."""

    parser = "choice"

    @abstractmethod
    def _blocks(self, release: Release, funnel: Funnel) -> Iterable[Block]: ...

    def _balanced(self, release: Release, funnel: Funnel) -> Iterator[Question]:
        used: Counter[tuple[object, ...]] = Counter()
        for block in self._blocks(release, funnel):
            options = _least_used_order(block, used)
            lettered = dict(zip(options, ascii_uppercase, strict=False))
            listed = "\n".join(f"{letter}. {text}" for text, letter in lettered.items())
            for case in shuffled(block.cases, lambda case: (case.study.id, case.part)):
                used.update(_places(case, options))
                yield question_on(
                    case.study,
                    self.template,
                    case.images or [frontal(case.study)],
                    lettered[case.answer],
                    part=case.part,
                    fields={**case.fields, "options": listed},
                    options=options,
                    topic=case.topic,
                    given=case.given,
                )

    def _by_finding(self, blocks: Mapping[str, list[Block]], release: Release) -> Iterator[Block]:
        """Take a block of each finding in turn, and name the findings that have none."""
        if any(blocks.values()) and (unasked := sorted(it for it in blocks if not blocks[it])):
            logger.warning(
                f"{self.template}: {release.source} is too small to balance the answers for "
                f"{', '.join(unasked)}, which it leaves out."
            )
        for turn in zip_longest(*(blocks[name] for name in shuffled(blocks, str))):
            yield from filter(None, turn)


def one_of_each(cases: Iterable[Case], answers: Sequence[str]) -> list[Block]:
    """Make blocks with one case for each answer, as many as the rarest answer allows."""
    pools: dict[str, list[Case]] = {answer: [] for answer in answers}
    for case in shuffled(cases, lambda case: (case.part, case.study.id)):
        pools[case.answer].append(case)
    return [Block(block) for block in zip(*pools.values(), strict=False)]


def _least_used_order(block: Block, used: Counter[tuple[object, ...]]) -> tuple[str, ...]:
    options = block.options or {case.answer for case in block.cases}
    seed = min(case.study.id for case in block.cases)

    def times_used(order: tuple[str, ...]) -> list[int]:
        counts = [[used[place] for place in _places(case, order)] for case in block.cases]
        return [sum(column) for column in zip(*counts, strict=True)]

    return min(permutations(shuffled(options, lambda text: (seed, text))), key=times_used)


def _places(case: Case, order: tuple[str, ...]) -> list[tuple[object, ...]]:
    """List what is to be spread evenly over the letters, the most important first."""
    place = (len(order), order.index(case.answer))
    return [place, (case.topic, case.answer, place), (case.answer, place)]
