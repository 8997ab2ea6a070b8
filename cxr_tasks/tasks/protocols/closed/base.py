"""What closed questions share: blocks that no blind model can gain from, and their letters.

The questions of a block read alike, and each of its options is right in exactly one of them.
Wrong options come from groups of studies in which what is true of each is false of the others.
"""

import functools
import logging
import operator
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, permutations, zip_longest
from string import ascii_uppercase
from typing import ClassVar

from cxr_tasks.core.dataset import Release
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.records import Given, Image, Question, Study
from cxr_tasks.tasks.prompts import with_letters
from cxr_tasks.tasks.protocols import base
from cxr_tasks.tasks.protocols.base import Funnel, TaskProtocol, frontal, question_on, shuffled

logger = logging.getLogger(__name__)

_MAX_TRIES = 300  # for one group, before its first member is given up

Mask = int  # a set of rivals, with a bit for each place in their list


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
            listed = with_letters(options)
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


@dataclass(frozen=True)
class Rival:
    """A case whose right answer can serve as a wrong option for other cases."""

    case: Case
    claims: frozenset[Hashable]  # what its answer says
    refutes: frozenset[Hashable]  # the claims that are false of its study


class Groups:
    """Draws groups of rivals, each rival once: rare topics first, then unused patients."""

    def __init__(self, rivals: Sequence[Rival]) -> None:
        self._rivals = rivals
        self._claiming = _masks(rival.claims for rival in rivals)
        self._refuting = _masks(rival.refutes for rival in rivals)
        self._topics = _masks([rival.case.topic] for rival in rivals)
        self._by_patient: defaultdict[str, list[int]] = defaultdict(list)
        for place, rival in enumerate(rivals):
            self._by_patient[_patient(rival)].append(place)
        self._left = self._fresh = (1 << len(rivals)) - 1
        self._uses: Counter[Hashable] = Counter()
        self._tries = 0

    def of(self, size: int) -> Iterator[list[Case]]:
        """Yield groups of `size` cases, no two of which are of one patient."""
        candidates = self._left
        while candidates := candidates & self._left:
            self._tries = _MAX_TRIES
            first = self._best(candidates)
            others = self._extended(candidates & self._opposed(first), size - 1)
            if others is None:
                candidates &= ~self._alike(first)
            else:
                yield [self._take(place) for place in (first, *others)]

    def _extended(self, candidates: Mask, count: int) -> list[int] | None:
        if count == 0:
            return []
        while candidates and self._tries > 0:
            self._tries -= 1
            place = self._best(candidates)
            rest = self._extended(candidates & self._opposed(place), count - 1)
            if rest is not None:
                return [place, *rest]
            candidates &= ~self._alike(place)
        return None

    def _best(self, candidates: Mask) -> int:
        def rank(topic: Hashable) -> tuple[int, bool, int]:
            its = candidates & self._topics[topic]
            preferred = its & self._fresh or its
            return self._uses[topic], not its & self._fresh, (preferred & -preferred).bit_length()

        open_topics = [topic for topic, mask in self._topics.items() if candidates & mask]
        return min(map(rank, open_topics))[-1] - 1

    def _opposed(self, place: int) -> Mask:
        rival = self._rivals[place]
        refuted = _union(self._claiming[claim] for claim in rival.refutes)
        refuting = _union(self._refuting[claim] for claim in rival.claims)
        return refuted & refuting & ~self._same_patient(rival)

    def _alike(self, place: int) -> Mask:
        """Find those with its claims that refute no more than it, and so would fare no better."""
        rival = self._rivals[place]
        lacking = _union(~self._claiming[claim] for claim in rival.claims)
        other = _union(mask for claim, mask in self._claiming.items() if claim not in rival.claims)
        more = _union(mask for claim, mask in self._refuting.items() if claim not in rival.refutes)
        own = (self._rivals[each] for each in self._by_patient[_patient(rival)])
        if any(each.claims & rival.refutes and rival.claims & each.refutes for each in own):
            return ~(lacking | other | more) & self._same_patient(rival)  # others might fare better
        return ~(lacking | other | more)

    def _same_patient(self, rival: Rival) -> Mask:
        return _union(1 << place for place in self._by_patient[_patient(rival)])

    def _take(self, place: int) -> Case:
        rival = self._rivals[place]
        self._left &= ~(1 << place)
        self._fresh &= ~self._same_patient(rival)
        self._uses[rival.case.topic] += 1
        return rival.case


def _patient(rival: Rival) -> str:
    return rival.case.study.patient or rival.case.study.id


def _masks(keys_by_place: Iterable[Iterable[Hashable]]) -> defaultdict[Hashable, Mask]:
    listed = list(keys_by_place)
    bits: defaultdict[Hashable, bytearray] = defaultdict(lambda: bytearray(len(listed) // 8 + 1))
    for place, keys in enumerate(listed):
        for key in keys:
            bits[key][place // 8] |= 1 << place % 8
    return defaultdict(int, {key: int.from_bytes(its, "little") for key, its in bits.items()})


def _union(masks: Iterable[Mask]) -> Mask:
    return functools.reduce(operator.or_, masks, 0)
