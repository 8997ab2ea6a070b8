"""Make sure that a model's files are there before a sweep starts, downloading them if need be."""

from pathlib import Path
from typing import Literal, NamedTuple

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.signature import digest
from cxr_tasks.runs.model_files import cached_snapshot, has_weights, hashes_in

Download = Literal["never", "missing", "always"]

_PATIENCE_S = 10
_OTHER_FORMATS = ("*.onnx", "*.onnx_data", "*.h5", "*.msgpack", "*.ot", "*.tflite", "*.mlmodel")
_OTHER_FOLDERS = ("onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*", "checkpoint-*/*")
_PICKLES = ("*.bin", "*.pt", "*.pth")


class Source(NamedTuple):
    name: str  # a path, or a repository
    revision: str | None = None
    subfolder: str = ""
    cache: str | None = None
    has_weights: bool = True


def identity(source: Source, download: Download) -> str | None:
    """Name the files by their hash or commit. None: the hub has them, and they were not fetched."""
    path = Path(source.name)
    if path.is_dir():
        folder = path / source.subfolder
        if source.has_weights and not has_weights(folder):
            raise SetupError(f"{folder} lacks a model's weights, or some of their files.")
        return digest(hashes_in(folder))
    if path.is_file():
        return hashes_in(path)[""]
    if path.is_absolute():
        raise SetupError(f"There is no {path}. A relative path starts at the sweep file.")
    from huggingface_hub import constants

    snapshot = _in_cache(source)
    if not snapshot and constants.HF_HUB_OFFLINE:
        raise SetupError(
            f"{source.name} is not in {source.cache or constants.HF_HUB_CACHE}, and HF_HUB_OFFLINE "
            "is set. Run `cxr-tasks fetch` with this sweep on a machine that is online."
        )
    if not snapshot or (download == "always" and not constants.HF_HUB_OFFLINE):
        snapshot = _from_hub(source, download != "never")
    return f"{source.name}@{snapshot.name}" if snapshot else None


def _in_cache(source: Source) -> Path | None:
    name, revision, subfolder, cache, needs_weights = source
    try:
        snapshot = cached_snapshot(name, revision, cache, subfolder)
    except ValueError:
        raise SetupError(f"{name} is neither a folder nor a repository's name.") from None
    is_usable = snapshot and (not needs_weights or has_weights(snapshot / subfolder))
    return snapshot if is_usable else None


def _from_hub(source: Source, download: bool) -> Path | None:
    import huggingface_hub as hub

    name, revision, _, cache, needs_weights = source
    try:
        info = hub.model_info(name, revision=revision, timeout=_PATIENCE_S)
        files = [file.rfilename for file in info.siblings or ()]
        # Anyone may list a gated repository, so ask for a file.
        for file in [file for file in files if file.endswith(".json")][:1]:
            hub.get_hf_file_metadata(hub.hf_hub_url(name, file, revision=revision))
        if not download:
            return None
        unwanted = [*_OTHER_FORMATS, *_OTHER_FOLDERS, "*.gguf"]
        if not needs_weights:
            unwanted += ["*.safetensors", *_PICKLES]
        elif any(file.endswith(".safetensors") for file in files):
            unwanted += _PICKLES
        return Path(
            hub.snapshot_download(
                name, revision=revision, cache_dir=cache, ignore_patterns=unwanted
            )
        )
    except Exception as error:  # the hub's HTTP client, and so its errors, vary by release
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise SetupError(
            f"Cannot get {name} from the hub ({f'HTTP {status}' if status else cause}). Check its "
            "name and revision, and for a gated model HF_TOKEN."
        ) from None
