"""A RadGraph model's files: its archive, unpacked, and the tokeniser that the archive names."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxr_tasks.core import paths
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.signature import digest
from cxr_tasks.files.archives import unpack
from cxr_tasks.metrics import weights
from cxr_tasks.metrics.core import Runtime, UnavailableError

ORIGINAL, XL = "radgraph", "radgraph-xl"
REPOSITORY = "StanfordAIMI/RRG_scorers"

_MAX_BYTES = 2**31
# The archive holds the encoder's weights, so these are all that its repository must give.
_ENCODER_FILES = ("config.json", "tokenizer_config.json", "vocab.txt")
_REPOSITORY_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_RENAMED = {
    "microsoft/BiomedNLP-PubMedBERT-base-uncased-abstract-fulltext": (
        "microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext"
    )
}


@dataclass(frozen=True)
class ModelFiles:
    model: str
    archive: Path
    unpacked: Path
    encoder: tuple[Path, ...]

    @property
    def fingerprint(self) -> str:
        """The fingerprint of the archive and of the tokeniser, since either moves the graphs."""
        tokeniser = digest([weights.fingerprint(path) for path in self.encoder])
        return f"{weights.fingerprint(self.archive)}+{tokeniser[:6]}"

    def lay_out(self, folder: Path) -> None:
        """Fill `folder` as the radgraph package's cache, with the encoder named by its path."""
        model, encoder = folder / self.model, folder / "encoder"
        (model / "vocabulary").mkdir(parents=True)
        for pattern in ("*labels.txt", "non_padded_namespaces.txt"):
            for path in self.unpacked.glob(pattern):
                shutil.copyfile(path, model / "vocabulary" / path.name)
        try:
            (model / "weights.th").symlink_to(self.unpacked / "weights.th")
        except OSError:  # Windows keeps links for administrators
            shutil.copyfile(self.unpacked / "weights.th", model / "weights.th")
        encoder.mkdir()
        for path in self.encoder:
            shutil.copyfile(path, encoder / path.name)
        config = json.loads((self.unpacked / "config.json").read_bytes())
        for settings in _encoder_settings(config):
            settings["model_name"] = str(encoder)
        (model / "config.json").write_text(json.dumps(config))


def locate(model: str, runtime: Runtime) -> ModelFiles:
    archive = weights.HubFile(REPOSITORY, f"{model}.tar.gz").locate(runtime)
    try:
        unpacked = paths.home() / "cache" / f"{model}-{weights.fingerprint(archive)}"
        unpack(archive, unpacked, suffix="", max_bytes=_MAX_BYTES)
    except (SetupError, OSError) as error:
        raise UnavailableError(str(error)) from error
    repository = _encoder_named(unpacked)
    if repository is None or not (unpacked / "weights.th").is_file():
        raise UnavailableError(
            f"{archive} is not a RadGraph model: it needs weights.th, and a config.json that names "
            "an encoder on the hub and gives its modules only numbers. "
            f"Delete it and {unpacked}, and download it again."
        )
    # Not flat: the vocab.txt at the top of CXR_WEIGHTS is CheXbert's, and would fit.
    parts = (weights.HubFile(repository, name, flat=False) for name in _ENCODER_FILES)
    encoder = tuple(part.locate(runtime) for part in parts)
    return ModelFiles(model, archive, unpacked, encoder)


def _encoder_named(unpacked: Path) -> str | None:
    try:
        config = json.loads((unpacked / "config.json").read_bytes())
        (name,) = {settings["model_name"] for settings in _encoder_settings(config)}
        is_sound = _REPOSITORY_NAME.fullmatch(name) and _is_numbers(config["model"]["modules"])
        return _RENAMED.get(name, name) if is_sound else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _is_numbers(settings: object) -> bool:
    """The package would take a text among these for the name of a function, and call it."""
    if isinstance(settings, dict):
        return all(map(_is_numbers, settings.values()))
    return isinstance(settings, int | float | None)


def _encoder_settings(config: Any) -> tuple[Any, Any]:
    return (
        config["dataset_reader"]["token_indexers"]["bert"],
        config["model"]["embedder"]["token_embedders"]["bert"],
    )
