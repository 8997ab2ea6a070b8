"""Run the NLI model. It is apart because it imports torch."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import BartForSequenceClassification

from cxr_tasks.metrics import checkpoints, tokens
from cxr_tasks.metrics.core import UnavailableError
from cxr_tasks.metrics.devices import run_in_batches
from cxr_tasks.text.preparation import encodable

MAX_TOKENS = 256  # of the two phrases together


def judge(
    pairs: Sequence[Sequence[str]], folder: Path, device: torch.device
) -> Iterator[tuple[int, tuple[bool, bool]]]:
    """Each pair's place, whether its first text entails its second, and whether they were cut."""
    tokeniser, model, entailment = load(folder)
    sequences, cut = [], []
    for premise, phrase in pairs:
        encoded = tokeniser.encode(encodable(premise), encodable(phrase))
        sequences.append(encoded.ids)
        cut.append(bool(encoded.overflowing))

    def forward(token_ids: torch.Tensor, mask: torch.Tensor) -> list[bool]:
        logits = model(input_ids=token_ids, attention_mask=mask).logits
        return list((logits.argmax(dim=-1) == entailment).tolist())

    for place, entails in run_in_batches(
        model, forward, sequences, device, "RadFact (NLI)", model.config.pad_token_id
    ):
        yield place, (entails, cut[place])


def load(folder: Path) -> tuple[Tokenizer, Any, int]:
    """The tokeniser, the network, and the place of entailment among its classes."""
    model = checkpoints.network(BartForSequenceClassification, folder)
    places = {name.lower(): int(place) for place, name in model.config.id2label.items()}
    if "entailment" not in places:
        raise UnavailableError(f"{folder} is not an NLI model. Download it again.")
    tokeniser = tokens.read_tokeniser(folder)
    tokeniser.enable_truncation(MAX_TOKENS)
    # So that a "</s>" in a report is text, and not the token at which BART reads its verdict.
    tokeniser.encode_special_tokens = True
    return tokeniser, model, places["entailment"]
