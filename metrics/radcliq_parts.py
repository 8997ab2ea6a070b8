"""Two inputs of RadCliQ that ReXrank also prints. Each is a mean over pairs; higher is better."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime, ratio
from cxr_tasks.metrics.labellers.chexbert import CheXbert
from cxr_tasks.metrics.languages import SPACED
from cxr_tasks.metrics.rows import PlainScorer, mean_rows
from cxr_tasks.text.preparation import shared_ngrams


def sentence_bleu2(prediction: str, reference: str) -> float:
    """Compute BLEU-2 as CXR-Report-Metric does, where no shared bigram counts as a tenth."""
    predicted, true = _words(prediction), _words(reference)
    unigrams, bigrams = (shared_ngrams(predicted, true, order) for order in (1, 2))
    if not unigrams:
        return 0.0
    precisions = unigrams / len(predicted) * (bigrams or 0.1) / max(1, len(predicted) - 1)
    return math.sqrt(precisions) * math.exp(min(0, 1 - len(true) / len(predicted)))


def _words(text: str) -> list[str]:
    """Not quite `text.dot`: the original parts words at spaces alone, not at line breaks."""
    return [word for word in text.lower().replace(".", " .").split(" ") if word]


def _bleu_rows(pairs: Sequence[Pair]) -> Rows:
    return mean_rows([sentence_bleu2(pair.prediction, pair.reference) for pair in pairs])


@dataclass(frozen=True)
class Similarity:
    """The cosine between CheXbert's vectors of the two reports."""

    def prepare(self, runtime: Runtime) -> str:
        return CheXbert().prepare(runtime)

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        texts = [pair.prediction for pair in pairs] + [pair.reference for pair in pairs]
        vectors, cut = CheXbert().embed(texts, runtime)
        predicted, true = np.split(vectors.astype(np.float64), 2)
        lengths = np.linalg.norm(predicted, axis=1) * np.linalg.norm(true, axis=1)
        cosines = ratio((predicted * true).sum(axis=1), lengths)
        return mean_rows(cosines, {"texts cut at 512 tokens for CheXbert": cut})


def metrics() -> Iterator[Metric]:
    bleu = PlainScorer("bleu-sentence.1", _bleu_rows)
    yield Metric("bleu2_sentence", bleu, Mean(0), languages=SPACED)
    yield Metric("chexbert_similarity", Similarity(), Mean(0), bounds=(-1, 1), needs=CheXbert.needs)
