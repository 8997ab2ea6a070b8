"""CheXbert's network: bert-base-uncased with one linear head for each finding."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

from cxr_tasks.core.errors import some_of
from cxr_tasks.metrics import checkpoints, tokens
from cxr_tasks.metrics.core import UnavailableError
from cxr_tasks.metrics.devices import run_in_batches
from cxr_tasks.metrics.encoder import Architecture, Encoder
from cxr_tasks.text.labels import FINDINGS

_MAX_TOKENS = 512
_LAYERS, _HIDDEN, _WIDE, _WORDS = 12, 768, 3072, 30522
_HEADS = (*FINDINGS[1:], "No Finding")


def read_reports(
    texts: Sequence[str], checkpoint: Path, vocabulary: Path, device: torch.device
) -> Iterator[tuple[str, list[int], bool, NDArray[np.float32]]]:
    """Each text with its classes in the order of FINDINGS, whether it was cut, and its vector."""
    tensors = read_checkpoint(checkpoint)
    encoder = Encoder(tensors, Architecture(_LAYERS))
    heads = [
        [
            tensors[f"linear_heads.{_HEADS.index(finding)}.{part}"].detach().float().numpy()
            for part in ("weight", "bias")
        ]
        for finding in FINDINGS
    ]

    def summaries(token_ids: torch.Tensor, mask: torch.Tensor) -> list[NDArray[np.float32]]:
        return list(encoder(token_ids, mask, first_token_only=True).cpu().numpy())

    tokeniser = Tokenizer.from_str(BertWordPieceTokenizer(str(vocabulary), lowercase=True).to_str())
    encoded = [tokens.token_ids(tokeniser, text, _MAX_TOKENS) for text in texts]
    sequences, cut = zip(*encoded, strict=True)
    for place, vector in run_in_batches(encoder, summaries, sequences, device, "CheXbert"):
        classes = [int((weight @ vector + bias).argmax()) for weight, bias in heads]
        yield texts[place], classes, cut[place], vector


def read_checkpoint(path: Path) -> dict[str, torch.Tensor]:
    """The network's tensors, all of them and no other."""
    stored = checkpoints.read(path)
    state = stored.get("model_state_dict") if isinstance(stored, Mapping) else None
    if not isinstance(state, Mapping):
        raise UnavailableError(f"{path} holds no model_state_dict. {checkpoints.CURE}")
    tensors = {str(name).removeprefix("module."): tensor for name, tensor in state.items()}
    tensors.pop("bert.embeddings.position_ids", None)  # a constant that some releases saved
    if faults := _faults(tensors):
        raise UnavailableError(
            f"{path} does not fit CheXbert: {some_of(faults)}. {checkpoints.CURE}"
        )
    return tensors


def _faults(tensors: Mapping[str, object]) -> list[str]:
    expected = _published_shapes()
    faults = [f"{name} is missing" for name in expected if name not in tensors]
    for name, tensor in tensors.items():
        if name not in expected:
            faults.append(f"{name} is unexpected")
        elif not isinstance(tensor, torch.Tensor) or tensor.shape != expected[name]:
            faults.append(f"{name} is not of shape {expected[name]}")
        elif not checkpoints.is_finite(tensor):
            faults.append(f"{name} is not finite")
    return faults


def _published_shapes() -> dict[str, tuple[int, ...]]:
    square, norm = (_HIDDEN, _HIDDEN), (_HIDDEN,)
    layer = {
        **{f"attention.self.{part}": square for part in ("query", "key", "value")},
        "attention.output.dense": square,
        "attention.output.LayerNorm": norm,
        "intermediate.dense": (_WIDE, _HIDDEN),
        "output.dense": (_HIDDEN, _WIDE),
        "output.LayerNorm": norm,
    }
    with_bias = {
        "bert.embeddings.LayerNorm": norm,
        "bert.pooler.dense": square,
        **{f"bert.encoder.layer.{n}.{part}": layer[part] for n in range(_LAYERS) for part in layer},
        **{
            f"linear_heads.{n}": (2 if head == "No Finding" else 4, _HIDDEN)
            for n, head in enumerate(_HEADS)
        },
    }
    embeddings = {"word": _WORDS, "position": _MAX_TOKENS, "token_type": 2}
    return {
        **{f"{name}.weight": shape for name, shape in with_bias.items()},
        **{f"{name}.bias": shape[:1] for name, shape in with_bias.items()},
        **{
            f"bert.embeddings.{kind}_embeddings.weight": (n, _HIDDEN)
            for kind, n in embeddings.items()
        },
    }
