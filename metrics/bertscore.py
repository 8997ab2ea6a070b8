"""BERTScore (Zhang et al. 2020), as the bert-score package computes it.

Higher is better; the corpus value is the mean over pairs. Unscaled values are at most 1, and 0
where a side is empty. Rescaling moves a typical unrelated pair to 0, and an empty one far below.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cxr_tasks.core.signature import digest
from cxr_tasks.files.cache import cached, once
from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime
from cxr_tasks.metrics.languages import ENGLISH
from cxr_tasks.metrics.rows import ALL_COLUMNS
from cxr_tasks.metrics.weights import HubModel

# The columns of a row: rescaled, then unscaled.
PRECISION, RECALL, F1, RAW_PRECISION, RAW_RECALL, RAW_F1 = range(6)


@dataclass(frozen=True)
class Model(HubModel):
    layer: int
    baselines: tuple[float, float, float] = (0, 0, 0)  # of precision, recall and F1
    languages: frozenset[str] = ENGLISH


MODELS = {
    "distilbert": Model(
        "distilbert/distilbert-base-uncased", 5, (0.6666034, 0.66660464, 0.66620487)
    ),
    "distilroberta": Model("distilbert/distilroberta-base", 5, (0.84732, 0.84759504, 0.8473319)),
    "roberta_large": Model("FacebookAI/roberta-large", 17, (0.83150584, 0.8314941, 0.83122575)),
    "chinese": Model("google-bert/bert-base-chinese", 8, languages=ENGLISH | {"zh"}),
}


@dataclass(frozen=True)
class BertScore:
    model: str  # a key of MODELS
    idf: bool = False  # weigh tokens by their rarity among the references that are scored

    def prepare(self, runtime: Runtime) -> str:
        network = self._network(runtime)
        once(f"{network} fits", lambda: self._matcher(runtime, None))
        return f"bertscore{'-idf' if self.idf else ''}.1@{network}"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        texts = [(pair.prediction.strip(), pair.reference.strip()) for pair in pairs]
        corpus = sorted(reference for _, reference in texts) if self.idf else None

        def compute(missing: list[str]) -> Iterator[tuple[str, object]]:
            from cxr_tasks.metrics import devices

            matcher = self._matcher(runtime, corpus)
            for pair, row in matcher.match(list(map(json.loads, missing)), devices.choose(runtime)):
                yield json.dumps(pair), row

        keys = list(map(json.dumps, texts))
        matched = cached(f"bertscore.1@{self._network(runtime)} {digest(corpus)}", keys, compute)
        raw, cut = np.hsplit(np.array([matched[key] for key in keys]), [3])
        baselines = np.array(MODELS[self.model].baselines)
        values = np.hstack([(raw - baselines) / (1 - baselines), raw, np.ones_like(cut)])
        # Under idf, a token that every reference holds has no weight.
        is_weightless = ~raw.any(axis=1) & np.array([self.idf and all(both) for both in texts])
        values[is_weightless] = 0
        notes = {
            "texts cut at 512 tokens": int(cut.sum()),
            "pairs left out, as idf gives a text no weight": int(is_weightless.sum()),
        }
        return Rows(values, notes, ALL_COLUMNS)  # an empty text has the lowest score already

    def _network(self, runtime: Runtime) -> str:
        """Name all that the embeddings depend on."""
        model = MODELS[self.model]
        return f"{model.identity(runtime)}-layer{model.layer}"

    def _matcher(self, runtime: Runtime, corpus: Sequence[str] | None) -> Any:
        from cxr_tasks.metrics.bertscore_model import Matcher

        model = MODELS[self.model]
        return Matcher(model.locate(runtime), model.layer, self._network(runtime), corpus)


def _metric(name: str, scorer: BertScore, column: int) -> Metric:
    model = MODELS[scorer.model]
    baseline = model.baselines[column] if column <= F1 else 0
    bounds = (round(-baseline / (1 - baseline), 2) + 0.0, 1)  # an empty text has the lowest
    needs, languages = model.repository, model.languages
    return Metric(name, scorer, Mean(column), bounds=bounds, needs=needs, languages=languages)


def metrics() -> Iterator[Metric]:
    plain, weighed = BertScore("distilbert"), BertScore("distilbert", idf=True)
    for measure, column in (("", F1), ("_precision", PRECISION), ("_recall", RECALL)):
        raw_column = column + RAW_PRECISION
        yield _metric(f"bertscore{measure}", plain, column)
        yield _metric(f"bertscore_unscaled{measure}", plain, raw_column)
        yield _metric(f"bertscore_idf_unscaled{measure}", weighed, raw_column)
    yield _metric("bertscore_distilroberta", BertScore("distilroberta"), F1)
    yield _metric("bertscore_roberta_large", BertScore("roberta_large"), F1)
    yield _metric("bertscore_roberta_large_unscaled", BertScore("roberta_large"), RAW_F1)
    yield _metric("bertscore_chinese_unscaled", BertScore("chinese"), RAW_F1)
