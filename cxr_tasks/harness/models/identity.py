"""What makes two loaded models the same, so that one may be given the other's replies."""

import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.secrets import names_a_secret
from cxr_tasks.core.signature import digest
from cxr_tasks.harness.backends import Backend
from cxr_tasks.metrics.weights import fingerprint
from cxr_tasks.runs.identity import PLACEMENT, is_model_file

logger = logging.getLogger(__name__)

# Each request's key has the images that get through.
_PLACEMENT = {*PLACEMENT, "max_images", "limit_mm_per_prompt"}
_WEIGHTS = ("pretrained", "model", "peft", "delta", "tokenizer", "lora_local_path")
_SOFTWARE = ("lm_eval", "transformers", "vllm")
_SLOW_TO_HASH_BYTES = 2**32


class Identity(NamedTuple):
    """Hashes, so no argument reaches the disk."""

    of_model: str | None  # for run records, if it has a name: it may be served at several addresses
    of_replies: str  # for the journal: also a server's address, or the software's versions
    is_verified: bool  # by the files of its weights, so that a reply never goes stale


def identify(
    backend: Backend, arguments: Mapping[str, Any] | None, weights_id: str | None
) -> Identity:
    """`backend` is loaded, so its files are in the cache. `arguments` are None if it came so."""
    given = dict(arguments or {})
    if arguments is not None and backend.default_weights:
        given.setdefault("pretrained", backend.default_weights)
    given = {name: given[name] for name in given if name not in _PLACEMENT}
    settings = {name: _plain(given[name]) for name in given if not names_a_secret(name)}
    url = settings.pop("base_url", None)
    has_objects = arguments is None or _OBJECT in settings.values()
    is_verified = backend.loads_files and not has_objects and "pretrained" in settings
    for name, value in settings.items():
        if not isinstance(value, str) or not value:
            continue
        if backend.is_api:
            settings[name] = [value, files_in(value) if name in _WEIGHTS else None]
        elif name in _WEIGHTS:
            content = files_in(value, str(given.get("subfolder") or ""))
            commit = None if content else _commit(value, arguments or {})
            settings[name] = content or [value, commit]
            is_verified &= bool(content or commit)
        elif "/" in value:
            settings[name] = [value, files_in(value)]
    kind = type(backend.model)
    software = [] if backend.is_api else list(map(_version, _SOFTWARE))
    address = _address(str(url)) if url and not weights_id else None
    of_model = digest([f"{kind.__module__}.{kind.__name__}", settings, weights_id])
    if has_objects and not weights_id:
        return Identity(None, digest([of_model, _traits(vars(backend.model)), software], 20), False)
    return Identity(of_model, digest([of_model, address, software], 20), is_verified)


_OBJECT = "a Python object"


def _plain(value: object) -> Any:
    if isinstance(value, Mapping):
        items = {str(key): _plain(value[key]) for key in value if not names_a_secret(str(key))}
        return _OBJECT if any(each is _OBJECT for each in items.values()) else items
    if isinstance(value, list | tuple):
        listed = list(map(_plain, value))
        return _OBJECT if any(each is _OBJECT for each in listed) else listed
    if isinstance(value, Path) or type(value).__name__ == "dtype":
        return str(value)
    return value if isinstance(value, str | int | float | None) else _OBJECT


def _traits(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Describe a model that has no name: by its settings, and a sum of each tensor of weights."""
    import torch

    traits = {}
    for name, value in attributes.items():
        if isinstance(value, torch.nn.Module):
            tensors = (each.detach() for each in value.parameters() if not each.is_meta)
            traits[name] = [each.sum(dtype=torch.float32).item() for each in tensors]
        elif name.lstrip("_") not in _PLACEMENT and not names_a_secret(name):
            plain = _plain(value)
            if plain not in (None, _OBJECT) and not isinstance(plain, bool | list):  # mostly state
                traits[name] = plain
    return traits


def _address(url: str) -> list[object]:
    parts = urlsplit(url)
    query = [pair for pair in parse_qsl(parts.query) if not names_a_secret(pair[0], in_query=True)]
    return [parts.netloc.rpartition("@")[2], parts.path, query]


def files_in(place: str, subfolder: str = "") -> dict[str, str]:
    """Their hashes: a folder may see many checkpoints, and each node may have a copy of one."""
    try:
        path = Path(place).expanduser()
        if path.is_file():
            return {"": fingerprint(path)}
        files = {
            str(file.relative_to(path)): file
            for folder in {path, path / subfolder}
            for file in folder.iterdir()
            if is_model_file(file.name) and file.is_file()
        }
    except (OSError, ValueError, RuntimeError):  # not a place on this machine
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


def _commit(repository: str, arguments: Mapping[str, Any]) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    caches = (arguments.get("cache_dir"), arguments.get("download_dir"), None)
    for cache in dict.fromkeys(caches):
        for revision in dict.fromkeys((arguments.get("revision"), None)):
            for file in (
                "config.json",
                "adapter_config.json",
                "tokenizer_config.json",
                "params.json",
            ):
                with suppress(ValueError):  # not a repository's name
                    found = try_to_load_from_cache(
                        repository, file, cache_dir=cache, revision=revision and str(revision)
                    )
                    if isinstance(found, str):
                        return Path(found).parent.name
    return None


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None
