"""ROUGE-1, 2 and L (Lin 2004) as rouge-score computes them, and pycocoevalcap's ROUGE-L.

On 0..1, higher is better; the corpus value is the mean over pairs. rouge-score's forms read only
a-z and 0-9, and give 0 where a side has none. COCO's form gives 1 for two empty texts.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from cxr_tasks.files.cache import cached
from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime
from cxr_tasks.metrics.languages import LATIN, SPACED
from cxr_tasks.text.preparation import PREPARATIONS, shared_ngrams

_WORD = re.compile(r"[a-z0-9]+")
_COCO_BETA = 1.2


@dataclass(frozen=True)
class _GoogleRouge:
    """Rows of precision, recall and F1, for ROUGE-1, 2 and L in turn."""

    stem: bool

    def prepare(self, runtime: Runtime) -> str:
        return f"rouge-{'stem' if self.stem else 'nostem'}.1"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        texts = {text for pair in pairs for text in (pair.prediction, pair.reference)}
        words = {text: _WORD.findall(text.lower()) for text in texts}
        if self.stem:
            stems = _stems({word for each in words.values() for word in each if len(word) > 3})
            words = {text: [stems.get(word, word) for word in words[text]] for text in texts}
        rows = [self._row(words[pair.prediction], words[pair.reference]) for pair in pairs]
        return Rows(np.array(rows))

    @staticmethod
    def _row(prediction: Sequence[str], reference: Sequence[str]) -> list[float]:
        ours, theirs = len(prediction), len(reference)
        return [
            *overlap(shared_ngrams(prediction, reference, 1), ours, theirs),
            *overlap(shared_ngrams(prediction, reference, 2), ours - 1, theirs - 1),
            *overlap(common_subsequence_length(prediction, reference), ours, theirs),
            1.0,
        ]


@dataclass(frozen=True)
class _CocoRouge:
    preparation: str

    def prepare(self, runtime: Runtime) -> str:
        return f"rouge-coco-{self.preparation}.1"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        return Rows(np.array([[self._f_measure(pair), 1.0] for pair in pairs]))

    def _f_measure(self, pair: Pair) -> float:
        prepared = PREPARATIONS[self.preparation]
        # The reference splits at each single space, so a doubled one makes an empty token.
        prediction = prepared(pair.prediction).split(" ")
        reference = prepared(pair.reference).split(" ")
        shared = common_subsequence_length(prediction, reference)
        return overlap(shared, len(prediction), len(reference), _COCO_BETA)[2]


def overlap(shared: int, ours: int, theirs: int, beta: float = 1) -> tuple[float, float, float]:
    if shared == 0:
        return 0.0, 0.0, 0.0
    precision, recall = shared / ours, shared / theirs
    return precision, recall, (1 + beta**2) * precision * recall / (recall + beta**2 * precision)


def common_subsequence_length(first: Sequence[str], second: Sequence[str]) -> int:
    short, long = sorted((first, second), key=len)
    (last,) = deque(subsequence_rows(short, long), maxlen=1)
    return len(short) - last.bit_count()


def subsequence_rows(across: Sequence[str], down: Sequence[str]) -> Iterator[int]:
    """Hyyrö's bit-parallel table: a row is one integer, with a 0 bit where the length grows."""
    places: dict[str, int] = {}
    for place, token in enumerate(across):
        places[token] = places.get(token, 0) | 1 << place
    unmatched = everywhere = (1 << len(across)) - 1
    yield unmatched
    for token in down:
        if hits := unmatched & places.get(token, 0):
            unmatched = ((unmatched + hits) | (unmatched - hits)) & everywhere
        yield unmatched


def _stems(words: Iterable[str]) -> dict[str, str]:
    """Cached, because importing nltk takes longer than all the rest of a rescoring."""

    def compute(missing: list[str]) -> Iterator[tuple[str, str]]:
        from nltk.stem.porter import PorterStemmer

        return zip(missing, map(PorterStemmer().stem, missing), strict=True)

    return cached("porter.1", words, compute)


def metrics() -> Iterator[Metric]:
    for stemming, stem in (("", True), ("_nostem", False)):
        columns = product("12L", ("_precision", "_recall", ""))
        for column, (kind, measure) in enumerate(columns):
            name = f"rouge{kind}{stemming}{measure}"
            yield Metric(name, _GoogleRouge(stem), Mean(column), languages=LATIN)
    for suffix, preparation in (("", "raw"), ("_dot", "dot"), ("_r2gen", "r2gen")):
        yield Metric(f"rougeL_coco{suffix}", _CocoRouge(preparation), Mean(0), languages=SPACED)
