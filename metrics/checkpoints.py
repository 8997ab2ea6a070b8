"""Read weights without running any code that comes with them."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from cxr_tasks.core.errors import some_of
from cxr_tasks.metrics.core import UnavailableError

CURE = "Replace it with the published file."


def read(path: Path) -> Any:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise UnavailableError(
            f"{path} is not a checkpoint of plain tensors, and pickled code is never run. {CURE}"
        ) from error
    except Exception as error:  # torch raises many kinds for a damaged file
        raise UnavailableError(f"{path} is damaged or cut short. {CURE}") from error


def network(architecture: Any, folder: Path) -> Any:
    """A transformers model. Its class is given, because an Auto class may offer to run code."""
    try:
        model, report = architecture.from_pretrained(
            folder,
            local_files_only=True,
            weights_only=True,
            attn_implementation="eager",  # or config.json could name a kernel on the hub
            output_loading_info=True,
        )
    except Exception as error:  # torch, safetensors and transformers raise many kinds
        raise UnavailableError(
            f"{folder} is damaged, or holds no {architecture.__name__} of plain tensors "
            f"({type(error).__name__}). Download it again."
        ) from error
    faults = [
        *(f"{name} is missing" for name in report["missing_keys"]),  # it was filled in at random
        *(f"{name} is unexpected" for name in report["unexpected_keys"]),
        *(f"{name} is not finite" for name, t in model.named_parameters() if not is_finite(t)),
    ]
    # Some releases saved the constant position_ids.
    if faults := sorted(fault for fault in faults if "position_ids" not in fault):
        raise UnavailableError(
            f"{folder} does not fit {architecture.__name__}: {some_of(faults)}. Download it again."
        )
    return model.float().eval()


def is_finite(tensor: torch.Tensor) -> bool:
    return bool(tensor.sum(dtype=torch.float32).isfinite())
