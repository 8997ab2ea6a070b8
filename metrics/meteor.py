"""METEOR (Banerjee and Lavie 2005) as nltk computes it: exact, stem and synonym matches.

On 0..1, higher is better; the corpus value is the mean over pairs, and an empty side gives 0.
It is about twice Meteor 1.5, which the R2Gen family prints under the same name.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cxr_tasks.metrics import wordnet
from cxr_tasks.metrics.core import Mean, Metric, Pair, Rows, Runtime
from cxr_tasks.text.preparation import PREPARATIONS


@dataclass(frozen=True)
class _NltkMeteor:
    preparation: str
    with_synonyms: bool = True

    def prepare(self, runtime: Runtime) -> str:
        synonyms = wordnet.locate(runtime).name if self.with_synonyms else "no-wordnet"
        return f"meteor-nltk-{self.preparation}.1@{synonyms}"

    def rows(self, pairs: Sequence[Pair], runtime: Runtime) -> Rows:
        from nltk.stem.porter import PorterStemmer
        from nltk.translate.meteor_score import single_meteor_score

        stemmer = _Stemmer(cache(PorterStemmer().stem))
        synonyms: dict[str, list[str]] = {}
        if self.with_synonyms:  # nltk looks up the stems of the prediction, not its words
            stems = {stemmer.stem(word) for pair in pairs for word in self._words(pair.prediction)}
            synonyms = wordnet.synonyms(stems, wordnet.locate(runtime))
        thesaurus = _Thesaurus(synonyms)
        scores = [
            single_meteor_score(
                self._words(pair.reference),
                self._words(pair.prediction),
                stemmer=stemmer,
                wordnet=thesaurus,
            )
            for pair in pairs
        ]
        return Rows(np.column_stack([scores, np.ones(len(scores))]))

    def _words(self, text: str) -> list[str]:
        return PREPARATIONS[self.preparation](text).lower().split()


@dataclass(frozen=True, slots=True)
class _Stemmer:
    stem: Callable[[str], str]


@dataclass(frozen=True, slots=True)
class _Synonym:
    """To nltk, both a synset and its only lemma."""

    word: str

    def lemmas(self) -> list["_Synonym"]:
        return [self]

    def name(self) -> str:
        return self.word


class _Thesaurus:
    """Answers nltk in WordNet's place, from synonyms that were each looked up once."""

    def __init__(self, synonyms: Mapping[str, list[str]]) -> None:
        self._synsets = {word: list(map(_Synonym, others)) for word, others in synonyms.items()}

    def synsets(self, word: str) -> list[_Synonym]:
        return self._synsets.get(word, [])


def metrics() -> Iterator[Metric]:
    for suffix, preparation in (("", "dot"), ("_raw", "raw"), ("_r2gen", "r2gen")):
        yield Metric(f"meteor_nltk{suffix}", _NltkMeteor(preparation), Mean(0), needs="WordNet 3.0")
    yield Metric("meteor_nltk_no_wordnet", _NltkMeteor("dot", with_synonyms=False), Mean(0))
