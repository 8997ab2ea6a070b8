"""The publisher's radgraph package, patched. Only the child process may make an `Annotator`."""

from pathlib import Path
from typing import Any

import torch
from radgraph import RadGraph
from radgraph.allennlp.data import Batch
from radgraph.dygie.models.relation import RelationExtractor
from radgraph.utils import batch_to_device, get_entity, preprocess_reports
from transformers import PreTrainedTokenizerFast

from cxr_tasks.metrics.devices import in_float32
from cxr_tasks.metrics.radgraph.extraction import MAX_CHARACTERS
from cxr_tasks.text.preparation import encodable

_PAIRS_PER_BLOCK = 4096


class Annotator:
    def __init__(self, model: str, folder: Path) -> None:
        _patch()
        # Loaded on the CPU, since only there does the package ask torch for tensors alone.
        self._package = RadGraph(model_type=model, model_cache_dir=str(folder), cuda=-1)
        self._indexer = self._package.reader._token_indexers["bert"]._matched_indexer
        self._device = torch.device("cpu")

    def move_to(self, device: torch.device) -> None:
        self._package.model.to(device)
        self._device = device

    def annotate(self, text: str, max_words: int) -> dict[str, object]:
        """Take the package's own steps, less its last, which would drop a report on an error."""
        model, indexer = self._package.model, self._indexer
        start = encodable(text[:MAX_CHARACTERS])
        (document,) = preprocess_reports([start], self._package.model_type)
        (all_words,) = document["sentences"]
        words = all_words[:max_words]
        pieces = sum(len(indexer._tokenizer.tokenize(word)) for word in words)
        if not pieces:  # such as control characters alone
            return {"entities": {}, "empty": True}
        batch = Batch([self._package.reader.text_to_instance(document | {"sentences": [words]})])
        batch.index_instances(model.vocab)
        with in_float32(self._device):
            output = model(**batch_to_device(batch.as_tensor_dict(), self._device))
            found = model.make_output_human_readable(output).to_json()
        entities = get_entity(found["predicted_ner"][0], found["predicted_relations"][0], words)
        windowed = pieces > indexer._effective_max_length
        cut = len(all_words) > max_words or len(text) > MAX_CHARACTERS
        return {"entities": entities, "windowed": windowed, "cut": cut}


def _patch() -> None:
    # Two methods that transformers 5 removed.
    tokeniser: Any = PreTrainedTokenizerFast
    tokeniser.encode_plus = tokeniser.__call__
    tokeniser.build_inputs_with_special_tokens = _between_cls_and_sep
    # The package builds all pairs of spans at once: about 10 GB for a reply of 1,000 words.
    RelationExtractor._compute_span_pair_embeddings = staticmethod(lambda spans: spans)
    RelationExtractor._compute_relation_scores = _relation_scores_in_blocks


def _between_cls_and_sep(tokeniser: Any, token_ids: list[int]) -> list[int]:
    return [tokeniser.cls_token_id, *token_ids, tokeniser.sep_token_id]


def _relation_scores_in_blocks(
    extractor: Any, spans: torch.Tensor, mention_scores: torch.Tensor
) -> torch.Tensor:
    """Scores of shape (1, source, target, kind), where kind 0, "no relation", scores 0."""
    hidden = extractor._relation_feedforwards[extractor._active_namespace]
    last = extractor._relation_scorers[extractor._active_namespace]
    blocks = []
    for some in spans.split(max(1, _PAIRS_PER_BLOCK // spans.shape[1]), dim=1):
        sources, targets = torch.broadcast_tensors(some[:, :, None], spans[:, None])
        blocks.append(last(hidden(torch.cat([sources, targets, sources * targets], dim=-1))))
    scores = torch.cat(blocks, dim=1) + (mention_scores[:, :, None] + mention_scores[:, None])
    return torch.nn.functional.pad(scores, (1, 0))
