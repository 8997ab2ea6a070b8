"""BERTScore's token embeddings, and the greedy matching of one text's to another's."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tqdm import tqdm

from cxr_tasks.files.cache import cached_bytes
from cxr_tasks.metrics import checkpoints, tokens
from cxr_tasks.metrics.core import UnavailableError
from cxr_tasks.metrics.devices import Batcher
from cxr_tasks.metrics.encoder import Architecture, Encoder
from cxr_tasks.metrics.weights import weights_in

_MAX_TOKENS = 512
_PAIRS_AT_ONCE = 256  # bounds the embeddings that are in memory

Texts = Sequence[str]  # a prediction and its reference
Vectors = NDArray[np.float32]


def load(folder: Path, layer: int) -> tuple[Encoder, Tokenizer, str]:
    """The network up to `layer`, its tokeniser, and what goes before a text."""
    weights = weights_in(folder)
    assert weights
    tensors = checkpoints.read(weights)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        is_roberta = config["model_type"] == "roberta"
        first_position = config["pad_token_id"] + 1 if is_roberta else 0
        architecture = Architecture(layer, config.get("layer_norm_eps", 1e-12), first_position)
        encoder = Encoder(tensors, architecture)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnavailableError(
            f"{folder} is not the model that BERTScore needs ({error!r}). Download it again."
        ) from error
    # RoBERTa's first word is another token without the space, and the reference puts it there.
    return encoder, tokens.read_tokeniser(folder), " " if is_roberta else ""


class Matcher:
    def __init__(
        self, folder: Path, layer: int, network: str, corpus: Sequence[str] | None
    ) -> None:
        """With a `corpus`, tokens are weighed by their inverse document frequency in it."""
        self._encoder, self._tokeniser, self._prefix = load(folder, layer)
        self._network = network
        self._weights = np.ones(self._tokeniser.get_vocab_size())
        if corpus is not None:
            counts = Counter(token for text in corpus for token in set(self._tokens(text)[0]))
            self._weights[list(counts)] += list(counts.values())
            self._weights = np.log((len(corpus) + 1) / self._weights)
        self._weights[self._tokens("")[0]] = 0  # the special tokens

    def match(
        self, pairs: Sequence[Texts], device: torch.device
    ) -> Iterator[tuple[Texts, list[float]]]:
        """Each pair with its precision, recall, F1 and the number of its texts that were cut."""
        batcher = Batcher(self._encoder, self._embed_batch, device, "BERTScore")
        ordered = sorted(pairs, key=tuple)  # so that a repeated prediction is embedded once
        with tqdm(total=len(pairs), desc="BERTScore", unit="pair", delay=2) as progress:
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                some = ordered[start : start + _PAIRS_AT_ONCE]
                yield from zip(some, self._match_some(some, batcher), strict=True)
                progress.update(len(some))

    def _match_some(self, pairs: Sequence[Texts], batcher: Batcher[bytes]) -> Iterator[list[float]]:
        by_text = {text: self._tokens(text) for text in {text for pair in pairs for text in pair}}

        def embed(texts: list[str]) -> Iterator[tuple[str, bytes]]:
            results = batcher.run([by_text[text][0] for text in texts])
            return ((texts[place], vectors) for place, vectors in results)

        # Only the references are kept: they serve every model, and embeddings are large.
        embedded = cached_bytes(f"embeddings.1@{self._network}", (pair[1] for pair in pairs), embed)
        embedded.update(embed(sorted(by_text.keys() - embedded.keys())))
        for pair in pairs:
            ids, cut = zip(*(by_text[text] for text in pair), strict=True)
            ours, theirs = (
                np.frombuffer(embedded[text], "<f4").reshape(len(its_ids), -1)
                for text, its_ids in zip(pair, ids, strict=True)
            )
            weights = [self._weights[its_ids] for its_ids in ids]
            # einsum, because BLAS's threads would go on spinning while torch's are at work.
            yield [*_greedy_match(np.einsum("ik,jk->ij", ours, theirs), *weights), sum(cut)]

    def _tokens(self, text: str) -> tuple[list[int], bool]:
        return tokens.token_ids(self._tokeniser, self._prefix + text if text else "", _MAX_TOKENS)

    def _embed_batch(self, token_ids: torch.Tensor, mask: torch.Tensor) -> list[bytes]:
        states = torch.nn.functional.normalize(self._encoder(token_ids, mask), dim=1).cpu()
        return [rows.numpy().astype("<f4").tobytes() for rows in states.split(mask.sum(1).tolist())]


def _greedy_match(
    cosines: Vectors, our_weights: NDArray[np.float64], their_weights: NDArray[np.float64]
) -> tuple[float, float, float]:
    if not (our_weights.any() and their_weights.any()):
        return 0.0, 0.0, 0.0
    precision = float(np.average(cosines.max(axis=1), weights=our_weights))
    recall = float(np.average(cosines.max(axis=0), weights=their_weights))
    return precision, recall, 2 * precision * recall / (precision + recall or 1)
