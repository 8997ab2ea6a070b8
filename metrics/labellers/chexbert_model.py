"""CheXbert's network: bert-base-uncased with one linear head for each finding."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

from cxr_tasks.metrics import networks
from cxr_tasks.metrics.core import UnavailableError
from cxr_tasks.metrics.devices import run_in_batches
from cxr_tasks.metrics.encoder import Encoder
from cxr_tasks.text.labels import FINDINGS

_MAX_TOKENS = 512
_LAYERS, _HIDDEN, _WIDE, _WORDS = 12, 768, 3072, 30522
_HEADS = (*FINDINGS[1:], "No Finding")


def read_reports(
    texts: Sequence[str], checkpoint: Path, vocabulary: Path, device: torch.device
) -> Iterator[tuple[str, list[int], bool, NDArray[np.float32]]]:
    """Yield each text, its classes in the order of FINDINGS, whether it was cut, and its vector."""
    tensors = read_checkpoint(checkpoint)
    encoder = Encoder(tensors, _LAYERS)
    heads = [f"linear_heads.{_HEADS.index(finding)}" for finding in FINDINGS]
    arrays = {name: it.detach().float().numpy() for name, it in tensors.items() if "heads" in name}

    def summaries(token_ids: torch.Tensor, mask: torch.Tensor) -> list[NDArray[np.float32]]:
        return list(encoder.forward(token_ids, mask, first_token_only=True).cpu().numpy())

    tokeniser = Tokenizer.from_str(BertWordPieceTokenizer(str(vocabulary), lowercase=True).to_str())
    sequences, cut = networks.tokenise(tokeniser, texts, _MAX_TOKENS)
    for text, vector in run_in_batches(encoder, summaries, sequences, device, "CheXbert"):
        logits = (arrays[f"{head}.weight"] @ vector + arrays[f"{head}.bias"] for head in heads)
        yield text, [int(each.argmax()) for each in logits], text in cut, vector


def read_checkpoint(path: Path) -> dict[str, torch.Tensor]:
    """Read the network's tensors. The file must hold all of them, and no other."""
    stored = networks.read_tensors(path)
    state = stored.get("model_state_dict") if isinstance(stored, Mapping) else None
    if not isinstance(state, Mapping):
        raise UnavailableError(f"{path} holds no model_state_dict. {networks.CURE}")
    named = {str(name).removeprefix("module."): tensor for name, tensor in state.items()}
    shapes = _published_shapes()
    tensors = {it: named[it] for it in shapes if getattr(named.get(it), "shape", ()) == shapes[it]}
    faults = [f"{name} is unexpected" for name in named.keys() - shapes.keys()]
    for name in shapes.keys() - tensors.keys():
        fault = f"is not of shape {shapes[name]}" if name in named else "is missing"
        faults.append(f"{name} {fault}")
    networks.check_fit(path, "CheXbert", tensors.items(), faults)
    return tensors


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
    weights = {f"bert.embeddings.{kind}_embeddings": (n, _HIDDEN) for kind, n in embeddings.items()}
    shapes = {f"{name}.weight": shape for name, shape in (with_bias | weights).items()}
    return shapes | {f"{name}.bias": shape[:1] for name, shape in with_bias.items()}
