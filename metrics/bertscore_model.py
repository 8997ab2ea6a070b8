"""BERTScore's token embeddings, and the greedy matching of one text's to another's."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from cxr_tasks.files.cache import cached_bytes
from cxr_tasks.metrics import networks
from cxr_tasks.metrics.core import Array, UnavailableError
from cxr_tasks.metrics.devices import Batcher
from cxr_tasks.metrics.encoder import Encoder
from cxr_tasks.metrics.rows import f_score
from cxr_tasks.metrics.weights import weights_in

_MAX_TOKENS = 512
_PAIRS_AT_ONCE = 256  # bounds the embeddings that are in memory

Texts = Sequence[str]  # a prediction and its reference


class Matcher:
    """A network up to `layer`. With a `corpus`, it weighs tokens by their rarity there (idf)."""

    def __init__(
        self, folder: Path, layer: int, network: str, corpus: Sequence[str] | None = None
    ) -> None:
        tensors = networks.read_tensors(weights_in(folder))
        try:
            config = json.loads((folder / "config.json").read_bytes())
            is_roberta = config["model_type"] == "roberta"
            start = config["pad_token_id"] + 1 if is_roberta else 0
            self._encoder = Encoder(tensors, layer, config.get("layer_norm_eps", 1e-12), start)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise UnavailableError(
                f"{folder} is not the model that BERTScore needs ({error!r}). Download it again."
            ) from error
        # RoBERTa's first word is another token without the space, and the reference puts it there.
        self._prefix = " " if is_roberta else ""
        self._tokeniser, self._network = networks.read_tokeniser(folder), network
        ids, _ = self._tokenise({"", *(corpus or ())})
        self._weights = np.ones(self._tokeniser.get_vocab_size())
        if corpus is not None:
            counts = Counter(token for text in corpus for token in set(ids[text]))
            self._weights[list(counts)] += list(counts.values())
            self._weights = np.log((len(corpus) + 1) / self._weights)
        self._weights[ids[""]] = 0  # the special tokens

    def match(
        self, pairs: Sequence[Texts], device: torch.device
    ) -> Iterator[tuple[Texts, list[float]]]:
        """Yield each pair with its precision, recall, F1 and number of texts that were cut."""
        batcher = Batcher(self._encoder, self._embed_batch, device, "BERTScore")
        ordered = sorted(pairs, key=tuple)  # so that a repeated prediction is embedded once
        with tqdm(total=len(pairs), desc="BERTScore", unit="pair", delay=2) as progress:
            for start in range(0, len(pairs), _PAIRS_AT_ONCE):
                some = ordered[start : start + _PAIRS_AT_ONCE]
                yield from zip(some, self._match_some(some, batcher), strict=True)
                progress.update(len(some))

    def _match_some(self, pairs: Sequence[Texts], batcher: Batcher[bytes]) -> Iterator[list[float]]:
        ids, cut = self._tokenise({text for pair in pairs for text in pair})

        def embed(texts: list[str]) -> Iterator[tuple[str, bytes]]:
            return batcher.run({text: ids[text] for text in texts})

        # Only the references are kept: they serve every model, and embeddings are large.
        embedded = cached_bytes(f"embeddings.1@{self._network}", (pair[1] for pair in pairs), embed)
        embedded.update(embed(sorted(ids.keys() - embedded.keys())))
        for pair in pairs:
            vectors = [np.frombuffer(embedded[it], "<f4").reshape(len(ids[it]), -1) for it in pair]
            # einsum, because BLAS's threads would go on spinning while torch's are at work.
            cosines = np.einsum("ik,jk->ij", *vectors)
            scores = _greedy_match(cosines, *(self._weights[ids[text]] for text in pair))
            yield [*scores, sum(text in cut for text in pair)]

    def _tokenise(self, texts: set[str]) -> tuple[dict[str, list[int]], set[str]]:
        return networks.tokenise(self._tokeniser, texts, _MAX_TOKENS, self._prefix)

    def _embed_batch(self, token_ids: torch.Tensor, mask: torch.Tensor) -> list[bytes]:
        states = torch.nn.functional.normalize(self._encoder.forward(token_ids, mask), dim=1).cpu()
        return [rows.numpy().astype("<f4").tobytes() for rows in states.split(mask.sum(1).tolist())]


def _greedy_match(cosines: NDArray[np.float32], ours: Array, theirs: Array) -> list[float]:
    """Give precision, recall and F1, with the tokens of the two texts weighed as given."""
    if not (ours.any() and theirs.any()):
        return [0.0, 0.0, 0.0]
    precision = float(np.average(cosines.max(axis=1), weights=ours))
    recall = float(np.average(cosines.max(axis=0), weights=theirs))
    return [precision, recall, f_score(precision, recall)]
