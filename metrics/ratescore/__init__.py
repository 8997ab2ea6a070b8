"""RaTEScore (Zhao et al. 2024): reports compared by their medical entities.

Higher is better, and the corpus value is the mean over pairs. An answer scores 0.5 if either side
has no entity, as in the reference. Importing this package does not import torch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime
from cxr_tasks.metrics.ratescore import models, sentences
from cxr_tasks.metrics.ratescore.matching import NO_ENTITIES, Side, similarity
from cxr_tasks.metrics.rows import mean_rows


@dataclass(frozen=True)
class _RaTEScore:
    def prepare(self, runtime: Runtime) -> str:
        tagger, encoder = models.TAGGER.prepare(runtime), models.ENCODER.prepare(runtime)
        return f"ratescore.1@{tagger}+{encoder}+{sentences.SPLITTER}"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        texts = [text for pair in pairs for text in (pair.prediction, pair.reference)]
        entities, cut_texts = models.entities(texts, runtime)
        names = {name for its_entities in entities.values() for name, _ in its_entities}
        vectors, cut_names = models.vectors(names, runtime)

        def side(text: str) -> Side:
            return [(vectors[name], kind) for name, kind in entities[text]]

        scores = [similarity(side(pair.prediction), side(pair.reference)) for pair in pairs]
        notes = {
            f"pairs given {NO_ENTITIES} because a side has no entity": sum(
                not (entities[pair.prediction] and entities[pair.reference])
                for pair in pairs
                if pair.is_answered
            ),
            f"texts with a sentence cut at {models.SENTENCE_TOKENS} tokens": sum(
                text in cut_texts for text in texts
            ),
            f"texts with an entity cut at {models.ENTITY_TOKENS} tokens": sum(
                any(name in cut_names for name, _ in entities[text]) for text in texts
            ),
        }
        return mean_rows(scores, notes)


def metrics() -> Iterator[Metric]:
    needs = f"{models.TAGGER.repository} and {models.ENCODER.repository}"
    yield Metric("ratescore", _RaTEScore(), Mean(0), needs=needs)
