"""ROUGE-1, 2 and L (Lin 2004) as rouge-score computes them, and pycocoevalcap's ROUGE-L.

On 0..1, higher is better; the corpus value is the mean over pairs. rouge-score's forms read only
a-z and 0-9, and give 0 where a side has none. COCO's form gives 1 for two empty texts.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import product

from cxr_tasks.files.cache import cached
from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows
from cxr_tasks.metrics.languages import LATIN, SPACED
from cxr_tasks.metrics.rows import PlainScorer, f_score, mean_rows
from cxr_tasks.text.preparation import PREPARATIONS, shared_ngrams

_WORD = re.compile(r"[a-z0-9]+")
_COCO_BETA = 1.2


def _rouge_score_rows(stem: bool, pairs: Sequence[Pair]) -> Rows:
    texts = {text for pair in pairs for text in (pair.prediction, pair.reference)}
    words = {text: _WORD.findall(text.lower()) for text in texts}
    if stem:
        stems = _stems({word for each in words.values() for word in each if len(word) > 3})
        words = {text: [stems.get(word, word) for word in words[text]] for text in texts}
    return mean_rows([on_tokens(words[pair.prediction], words[pair.reference]) for pair in pairs])


def _coco_rows(preparation: str, pairs: Sequence[Pair]) -> Rows:
    prepared, scores = PREPARATIONS[preparation], []
    for pair in pairs:
        # The reference splits at each single space, so a doubled one makes an empty token.
        ours, theirs = prepared(pair.prediction).split(" "), prepared(pair.reference).split(" ")
        shared = _subsequence_length(ours, theirs)
        scores.append(overlap(shared, len(ours), len(theirs), _COCO_BETA)[2])
    return mean_rows(scores)


def on_tokens(ours: Sequence[str], theirs: Sequence[str]) -> list[float]:
    """Give precision, recall and F1, for ROUGE-1, 2 and L in turn."""
    return [
        *overlap(shared_ngrams(ours, theirs, 1), len(ours), len(theirs)),
        *overlap(shared_ngrams(ours, theirs, 2), len(ours) - 1, len(theirs) - 1),
        *overlap(_subsequence_length(ours, theirs), len(ours), len(theirs)),
    ]


def overlap(shared: int, ours: int, theirs: int, beta: float = 1) -> tuple[float, float, float]:
    """Give precision, recall and F, from the number shared and the two totals."""
    precision, recall = (shared / ours, shared / theirs) if shared else (0.0, 0.0)
    return precision, recall, f_score(precision, recall, beta)


def _subsequence_length(first: Sequence[str], second: Sequence[str]) -> int:
    short, long = sorted((first, second), key=len)
    (last,) = deque(subsequence_rows(short, long), maxlen=1)
    return len(short) - last.bit_count()


def subsequence_rows(across: Sequence[str], down: Sequence[str]) -> Iterator[int]:
    """Yield Hyyrö's bit-parallel table: a row is an integer, with a 0 where the length grows."""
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
    """Stem words through the cache: importing nltk takes longer than the rest of a rescoring."""

    def compute(missing: list[str]) -> Iterator[tuple[str, str]]:
        from nltk.stem.porter import PorterStemmer

        return zip(missing, map(PorterStemmer().stem, missing), strict=True)

    return cached("porter.1", words, compute)


def metrics() -> Iterator[Metric]:
    for suffix, variant, stem in (("", "stem", True), ("_nostem", "nostem", False)):
        scorer = PlainScorer(f"rouge-{variant}.1", partial(_rouge_score_rows, stem))
        for column, (kind, measure) in enumerate(product("12L", ("_precision", "_recall", ""))):
            yield Metric(f"rouge{kind}{suffix}{measure}", scorer, Mean(column), languages=LATIN)
    for suffix, preparation in (("", "raw"), ("_dot", "dot"), ("_r2gen", "r2gen")):
        scorer = PlainScorer(f"rouge-coco-{preparation}.1", partial(_coco_rows, preparation))
        yield Metric(f"rougeL_coco{suffix}", scorer, Mean(0), languages=SPACED)
