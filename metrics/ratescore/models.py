"""RaTEScore's two models as the scorer sees them: through the cache, loaded only on a miss."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from cxr_tasks.files.cache import cached, cached_bytes, once
from cxr_tasks.metrics import tokens
from cxr_tasks.metrics.core import Array, Runtime
from cxr_tasks.metrics.ratescore import sentences
from cxr_tasks.metrics.weights import HubModel

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Entity = tuple[str, str]  # its text and its kind


class _Model:
    on_hub: ClassVar[HubModel]
    max_tokens: ClassVar[int]

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.folder = self.on_hub.locate(runtime)
        self.name = self.on_hub.identity(runtime)

    def check(self) -> None:
        def try_out() -> None:
            self._tokens("")
            self._load()

        once(f"ratescore.1@{self.name} fits", try_out)

    def _load(self) -> object:
        raise NotImplementedError

    def _tokens(self, text: str) -> tuple[list[int], bool]:
        return tokens.token_ids(self._tokeniser, text, self.max_tokens)

    @cached_property
    def _tokeniser(self) -> "Tokenizer":
        return tokens.read_tokeniser(self.folder)


class Tagger(_Model):
    on_hub = HubModel("Angelakeke/RaTE-NER-Deberta")
    max_tokens = 512

    def entities(self, texts: Iterable[str]) -> tuple[dict[str, list[Entity]], set[str]]:
        """Each text's entities, and the texts of which a sentence was cut."""
        split = {text: sentences.split(text) for text in dict.fromkeys(texts)}
        wanted = (sentence for its_sentences in split.values() for sentence in its_sentences)
        tagged = cached(f"ratescore-entities.1@{self.name}", wanted, self._tag)
        entities = {
            text: [(name, kind) for each in split[text] for name, kind in tagged[each]["entities"]]
            for text in split
        }
        return entities, {text for text in split if any(tagged[s]["cut"] for s in split[text])}

    def _tag(self, texts: list[str]) -> Iterator[tuple[str, object]]:
        from cxr_tasks.metrics.ratescore import networks

        ids, cut = zip(*map(self._tokens, texts), strict=True)
        for place, tags in networks.tag(self.folder, ids, self.runtime):
            pieces = list(map(self._tokeniser.id_to_token, ids[place]))
            decode = self._tokeniser.decoder.decode
            entities = [(decode(pieces[start:end]), kind) for start, end, kind in spans(tags)]
            yield texts[place], {"entities": entities, "cut": cut[place]}

    def _load(self) -> object:
        from cxr_tasks.metrics.ratescore import networks

        return networks.tagger(self.folder)


class Encoder(_Model):
    on_hub = HubModel("FremyCompany/BioLORD-2023-C")
    max_tokens = 30

    def vectors(self, names: Iterable[str]) -> tuple[dict[str, Array], set[str]]:
        """Each entity's unit vector, and the entities that were cut."""
        encoded = {name: self._tokens(name) for name in sorted(names)}
        # By tokens, so that "Effusion" and "effusion" tie exactly, whatever batches they fall in.
        keys = {name: json.dumps(ids) for name, (ids, _) in encoded.items()}
        stored = cached_bytes(f"ratescore-vectors.1@{self.name}", keys.values(), self._embed)
        vectors = {name: _unit(stored[key]) for name, key in keys.items()}
        return vectors, {name for name, (_, cut) in encoded.items() if cut}

    def _embed(self, keys: list[str]) -> Iterator[tuple[str, bytes]]:
        from cxr_tasks.metrics.ratescore import networks

        for place, vector in networks.embed(self.folder, list(map(json.loads, keys)), self.runtime):
            yield keys[place], vector.astype("<f4").tobytes()

    def _load(self) -> object:
        from cxr_tasks.metrics.ratescore import networks

        return networks.encoder(self.folder)


def spans(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Each B- with the I- tags after it. The first and last tags are those of [CLS] and [SEP]."""
    letters = "O" + "".join(tag[0] for tag in tags[1:])
    for span in re.finditer("BI*", letters):
        start, end = span.span()
        if end == len(tags):
            end -= 1
            # The reference loses an entity that runs into [SEP] straight after another's tag.
            if start == end or letters[start - 1] != "O":
                continue
        yield start, end, tags[start].removeprefix("B-")


def _unit(stored: bytes) -> Array:
    vector = np.frombuffer(stored, "<f4").astype(np.float64)
    return vector / np.linalg.norm(vector)
