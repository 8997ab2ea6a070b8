"""Find wrong options: groups of studies in which what is true of each is false of the others."""

import functools
import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from cxr_tasks.tasks.protocols.closed.base import Case

_MAX_TRIES = 300  # for one group, before its first member is given up

Mask = int  # a set of rivals, with a bit for each place in their list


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
