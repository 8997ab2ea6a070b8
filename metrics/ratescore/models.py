"""RaTEScore's networks, behind the cache: one tags entities, and the other embeds them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cxr_tasks.files.cache import cached, cached_bytes
from cxr_tasks.metrics.core import Array, Runtime
from cxr_tasks.metrics.networks import Network, tokenise
from cxr_tasks.metrics.ratescore import sentences
from cxr_tasks.metrics.ratescore.matching import KINDS

Entity = tuple[str, str]  # its text and its kind

TAGGER = Network(
    "Angelakeke/RaTE-NER-Deberta",
    "DebertaV2ForTokenClassification",
    "RaTEScore's tagger",
    ("O", *(f"{place}-{kind}" for place in "BI" for kind in KINDS)),  # one revision has LABEL_0
)
ENCODER = Network("FremyCompany/BioLORD-2023-C", "MPNetModel", "RaTEScore's encoder")
SENTENCE_TOKENS, ENTITY_TOKENS = 512, 30


def entities(texts: Iterable[str], runtime: Runtime) -> tuple[dict[str, list[Entity]], set[str]]:
    """Find each text's entities, and the texts of which a sentence was cut."""

    def tag(missing: list[str]) -> Iterator[tuple[str, object]]:
        tokeniser = TAGGER.tokeniser(runtime)
        ids, cut = tokenise(tokeniser, missing, SENTENCE_TOKENS)
        for sentence, tags in TAGGER.run(ids, _tags, runtime):
            pieces = list(map(tokeniser.id_to_token, ids[sentence]))
            found = [
                (tokeniser.decoder.decode(pieces[start:end]), kind)
                for start, end, kind in spans(tags[: len(pieces)])
            ]
            yield sentence, {"entities": found, "cut": sentence in cut}

    split = {text: sentences.split(text) for text in dict.fromkeys(texts)}
    wanted = (sentence for its_sentences in split.values() for sentence in its_sentences)
    tagged = cached(f"ratescore-entities.1@{TAGGER.identity(runtime)}", wanted, tag)
    by_text = {
        text: [(name, kind) for each in split[text] for name, kind in tagged[each]["entities"]]
        for text in split
    }
    return by_text, {text for text in split if any(tagged[each]["cut"] for each in split[text])}


def vectors(names: Iterable[str], runtime: Runtime) -> tuple[dict[str, Array], set[str]]:
    """Embed each entity as a unit vector, and name those that were cut."""

    def embed(missing: list[str]) -> Iterator[tuple[str, bytes]]:
        return ENCODER.run({key: json.loads(key) for key in missing}, _first_states, runtime)

    ids, cut = tokenise(ENCODER.tokeniser(runtime), sorted(names), ENTITY_TOKENS)
    # By tokens, so that "Effusion" and "effusion" tie exactly, whatever batches they fall in.
    keys = {name: json.dumps(its_ids) for name, its_ids in ids.items()}
    stored = cached_bytes(f"ratescore-vectors.1@{ENCODER.identity(runtime)}", keys.values(), embed)
    found = {name: np.frombuffer(stored[keys[name]], "<f4").astype(np.float64) for name in keys}
    return {name: vector / np.linalg.norm(vector) for name, vector in found.items()}, cut


def spans(tags: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """Yield each B- with the I- tags after it. The first and last tags are [CLS]'s and [SEP]'s."""
    letters = "O" + "".join(tag[0] for tag in tags[1:])
    for span in re.finditer("BI*", letters):
        start, end = span.span()
        if end == len(tags):
            end -= 1
            # The reference loses an entity that runs into [SEP] straight after another's tag.
            if start == end or letters[start - 1] != "O":
                continue
        yield start, end, tags[start].removeprefix("B-")


def _tags(output: Any, names: Mapping[int, str]) -> list[list[str]]:
    return [[names[it].upper() for it in row] for row in output.logits.argmax(dim=2).tolist()]


def _first_states(output: Any, _: object) -> list[bytes]:
    return [row.astype("<f4").tobytes() for row in output.last_hidden_state[:, 0].cpu().numpy()]
