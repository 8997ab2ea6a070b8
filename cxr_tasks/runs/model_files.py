"""A model's files, in a folder or in the hub's cache."""

import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cxr_tasks.core.errors import SetupError
from cxr_tasks.metrics.weights import fingerprint

logger = logging.getLogger(__name__)

_WEIGHT_SUFFIXES = (".safetensors", ".bin", ".gguf", ".pt", ".pth", ".ckpt", ".onnx", ".onnx_data")
_SETTINGS = re.compile(r".*\.(json|jinja|model|tiktoken|py)|(merges|vocab)\.txt")
_OF_TRAINING = re.compile(
    r"optimizer|scheduler|scaler|rng_state|trainer_state|training_args|.*results\.json|\."
)
_CONFIGS = ("config.json", "adapter_config.json", "tokenizer_config.json", "params.json")
_SLOW_TO_HASH_BYTES = 2**32


def hashes_in(place: str | Path, subfolder: str = "") -> dict[str, str]:
    """Hash the files at `place` that can move a reply. There are none if it is not a path here.

    A model goes by content: one folder may see many checkpoints, and each node may have a copy.
    """
    try:
        path = Path(place).expanduser()
        if path.is_file():
            return {"": fingerprint(path)}
        files = {
            str(file.relative_to(path)): file
            for folder in {path, path / subfolder}
            for file in folder.iterdir()
            if _is_model_file(file.name) and file.is_file()
        }
    except (OSError, ValueError, RuntimeError):
        return {}
    if sum(file.stat().st_size for file in files.values()) > _SLOW_TO_HASH_BYTES:
        logger.info("Hashing the files in %s, unless they are unchanged since the last run.", path)
    try:
        with ThreadPoolExecutor(4) as pool:
            return dict(zip(files, pool.map(fingerprint, files.values()), strict=True))
    except OSError as error:
        raise SetupError(
            f"Cannot tell which model {path} holds: {error}. Make the file readable."
        ) from None


def cached_snapshot(
    repository: str, revision: str | None, cache: str | None, subfolder: str = ""
) -> Path | None:
    """Find the revision's folder in the hub's cache. Its name is the commit.

    Raises ValueError if `repository` cannot be the name of one.
    """
    from huggingface_hub import try_to_load_from_cache

    for config in _CONFIGS:
        inner = Path(subfolder, config)
        found = try_to_load_from_cache(
            repository, inner.as_posix(), cache_dir=cache, revision=revision
        )
        if isinstance(found, str):
            return Path(found).parents[len(inner.parts) - 1]
    return None


def has_weights(folder: Path) -> bool:
    """Tell whether a folder holds weights, and all their parts if they have an index."""
    if indexes := list(folder.glob("*.index.json")):
        return any(map(_is_whole, indexes))
    return any(path.suffix in _WEIGHT_SUFFIXES and path.is_file() for path in folder.glob("*"))


def _is_whole(index: Path) -> bool:
    try:
        parts = set(json.loads(index.read_bytes())["weight_map"].values())
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False
    return all((index.parent / part).is_file() for part in parts)


def _is_model_file(name: str) -> bool:
    is_read = name.endswith(_WEIGHT_SUFFIXES) or _SETTINGS.fullmatch(name)
    return bool(is_read) and not _OF_TRAINING.match(name)
