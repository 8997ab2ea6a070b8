"""Find a scorer's published files: in `CXR_WEIGHTS`, in the hub's cache, or on the hub."""

import hashlib
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub  # it loads its parts only when they are used

from cxr_tasks.core import paths
from cxr_tasks.core.signature import digest
from cxr_tasks.files.cache import cached
from cxr_tasks.metrics.core import Runtime, UnavailableError

logger = logging.getLogger(__name__)

_PATIENCE_S = 10
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_SETTINGS = ("config.json", "tokenizer.json")


@dataclass(frozen=True)
class HubFile:
    """One file of a repository on the hub."""

    repository: str
    name: str
    flat: bool = True  # whether it may lie directly in CXR_WEIGHTS, where names can clash

    def locate(self, runtime: Runtime) -> Path:
        nearby = (folder / self.name for folder in _user_folders(self.repository, flat=self.flat))
        local = next(filter(Path.is_file, nearby), None) or _in_cache(self)
        download = partial(hub.hf_hub_download, self.repository, self.name)
        return local or _fetched(self, self.name, runtime, download)


@dataclass(frozen=True)
class HubModel:
    """A transformers model with its tokeniser. Load it from its folder, which needs no network."""

    repository: str

    def locate(self, runtime: Runtime) -> Path:
        config = HubFile(self.repository, "config.json")
        folder = next(filter(_holds_model, _user_folders(self.repository, flat=False)), None)
        if not folder and (in_cache := _in_cache(config)) and _holds_model(in_cache.parent):
            folder = in_cache.parent
        return folder or _fetched(config, self.repository, runtime, self._download)

    def identity(self, runtime: Runtime) -> str:
        """Name the model, with the fingerprints of its weights and settings, for a signature."""
        folder = self.locate(runtime)
        settings = digest([fingerprint(folder / name) for name in _SETTINGS])
        weights = fingerprint(weights_in(folder))
        return f"{self.repository.rpartition('/')[2]}@{weights}-{settings[:6]}"

    def _download(self) -> Path:
        # The weights come last, so a folder that has them is whole.
        for names in (list(_SETTINGS), *_WEIGHT_FILES):
            folder = Path(hub.snapshot_download(self.repository, allow_patterns=names))
            if _holds_model(folder):
                return folder
        raise FileNotFoundError(self.repository)


def weights_in(folder: Path) -> Path:
    safe, pickled = (folder / name for name in _WEIGHT_FILES)
    return safe if safe.is_file() else pickled


def _holds_model(folder: Path) -> bool:
    return all((folder / name).is_file() for name in _SETTINGS) and weights_in(folder).is_file()


def fingerprint(path: Path) -> str:
    """Give the start of the file's SHA-256. It is read again only when it has changed."""
    status = path.stat()
    return _hashed(path.resolve(), f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")


@cache  # as well, for where the cache on the disk cannot be used
def _hashed(path: Path, state: str) -> str:
    def compute(keys: list[str]) -> Iterator[tuple[str, str]]:
        with path.open("rb") as file:
            yield keys[0], hashlib.file_digest(file, "sha256").hexdigest()[:12]

    key = f"{path}:{state}"
    try:
        return str(cached("sha256", [key], compute)[key])
    except OSError as error:
        raise UnavailableError(f"Cannot read {path}: {error.strerror}.") from error


def _user_folders(repository: str, *, flat: bool) -> Iterator[Path]:
    if folder := paths.existing_folder("CXR_WEIGHTS"):
        yield folder / repository
        yield folder / repository.rpartition("/")[2]
        if flat:
            yield folder


def _in_cache(file: HubFile) -> Path | None:
    found = hub.try_to_load_from_cache(file.repository, file.name)
    return Path(found) if isinstance(found, str) else None


def _fetched(probe: HubFile, what: str, runtime: Runtime, download: Callable[[], Any]) -> Path:
    why = _obstacle(probe) if runtime.download else "a run or `cxr-tasks fetch` downloads it"
    if why is None:
        logger.info("Downloading %s from the Hugging Face hub.", what)
        try:
            return Path(download())
        except Exception as error:  # the hub's HTTP client, and so its errors, vary by release
            cause = getattr(error, "strerror", None) or type(error).__name__  # as of a full disk
            why = f"the download failed: {cause}"
    raise UnavailableError(
        f"{what} is not on this machine ({why}). Get it from https://huggingface.co/"
        f"{probe.repository}, and put it in $CXR_WEIGHTS/{probe.repository}."
    )


@cache
def _obstacle(file: HubFile) -> str | None:
    """Say why the hub will not give `file`. A download would first retry for minutes."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    verdict: str | None = f"the hub did not answer in {_PATIENCE_S} s"

    def ask() -> None:
        nonlocal verdict
        try:
            get_hf_file_metadata(hf_hub_url(file.repository, file.name), timeout=_PATIENCE_S)
            verdict = None
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            verdict = f"the hub answered HTTP {status}" if status else "the hub cannot be reached"

    # A thread, because no time-out covers a name look-up that hangs.
    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_PATIENCE_S)
    return verdict
