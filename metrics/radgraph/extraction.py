"""Texts to graphs: from the cache, or else from the radgraph package in a child process.

The child keeps our patches of transformers, and the package's changes to logging and warnings,
out of the user's process. All of its GPU memory comes back when it ends.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from tqdm import tqdm

from cxr_tasks.core.errors import SetupError
from cxr_tasks.files.cache import cached, once
from cxr_tasks.metrics.core import Runtime, UnavailableError
from cxr_tasks.metrics.radgraph.files import ModelFiles, locate
from cxr_tasks.metrics.radgraph.graphs import MAX_WORDS, Graph

logger = logging.getLogger(__name__)

PACKAGE_VERSION = "0.1.18"  # the patches reach into this release's inner parts

_VERSION = 1
# -P: a file named radgraph.py in the working folder must not hide the package.
_CHILD = (sys.executable, "-P", "-m", "cxr_tasks.metrics.radgraph.child")
_TRIAL_TEXT = "No pleural effusion. " + "xqzjxqzjxqzjxqzj " * 60  # few words, but two windows


class _GpuFullError(UnavailableError):
    pass


def prepare(model: str, runtime: Runtime) -> str:
    """Prove that the model runs offline, once for each set of files, libraries and device."""
    if _installed("radgraph") != PACKAGE_VERSION:
        raise UnavailableError(
            f"RadGraph needs the package radgraph {PACKAGE_VERSION} (installed: "
            f"{_installed('radgraph')}). Run: pip install 'cxr-tasks[radgraph]'"
        )
    files = locate(model, runtime)
    libraries = [_installed(name) for name in ("torch", "transformers", "tokenizers", "numpy")]
    trial = f"{_identity(files)} tried on {runtime.device} by {sys.executable} with {libraries}"
    once(trial, lambda: list(_annotate(files, [_TRIAL_TEXT], runtime.device)))
    return _identity(files)


def extract(model: str, texts: Sequence[str], runtime: Runtime) -> list[Graph]:
    """Give each text's graph."""
    files = locate(model, runtime)

    def compute(missing: list[str]) -> Iterator[tuple[str, object]]:
        annotated = _annotate(files, missing, runtime.device)
        yield from tqdm(annotated, model, len(missing), unit="text", delay=2)

    found = cached(_identity(files), filter(str.strip, texts), compute)
    graphs = {text: Graph.from_package(**annotation) for text, annotation in found.items()}
    return [graphs[text] if text.strip() else Graph(empty=True) for text in texts]


def _identity(files: ModelFiles) -> str:
    return f"{files.model}.{_VERSION}@{files.fingerprint}"


def _installed(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "none"


def _annotate(
    files: ModelFiles, texts: Sequence[str], device: str | None
) -> Iterator[tuple[str, object]]:
    done = 0
    try:
        for annotation in _ask_child(files, texts, device):
            yield texts[done], annotation
            done += 1
    except _GpuFullError:
        logger.warning("%s ran out of GPU memory: moving to the CPU.", files.model)
        yield from zip(texts[done:], _ask_child(files, texts[done:], "cpu"), strict=True)


def _ask_child(files: ModelFiles, texts: Sequence[str], device: str | None) -> Iterator[object]:
    """Yield an annotation for each text, in order, or raise the child's failure."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()  # what this process holds idle, another cannot have
    with tempfile.TemporaryDirectory(prefix="cxr-radgraph-") as temporary:
        folder = Path(temporary)
        files.lay_out(folder)
        job = {"model": files.model, "device": device, "max_words": MAX_WORDS, "texts": texts}
        (folder / "job.json").write_text(json.dumps(job))
        with (folder / "log").open("wb") as log:
            child = subprocess.Popen(
                [*_CHILD, temporary],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"HF_HUB_OFFLINE": "1"},
            )
        with child:
            assert child.stdout
            try:
                for done in range(len(texts)):
                    line = child.stdout.readline()
                    if not line.endswith(b"\n"):
                        how = _last_words(child.wait(), folder / "log")
                        raise UnavailableError(
                            f"RadGraph's process ended after {done} of {len(texts)} texts ({how}). "
                            "Finished graphs are cached, so scoring again resumes."
                        )
                    yield _annotation_in(json.loads(line), files)
            finally:
                child.kill()


def _annotation_in(message: dict[str, Any], files: ModelFiles) -> object:
    match message:
        case {"failure": "gpu", "cause": cause}:
            raise _GpuFullError(cause)
        case {"failure": "device", "cause": cause}:
            raise SetupError(cause)
        case {"failure": "import", "cause": cause}:
            raise UnavailableError(
                f"The package radgraph does not start ({cause}). "
                "Install 'cxr-tasks[radgraph]' in a fresh environment."
            )
        case {"failure": "load", "cause": cause}:
            raise UnavailableError(
                f"RadGraph cannot load {files.archive} ({cause}). Delete it, {files.unpacked} and "
                f"the tokeniser in {files.encoder[-1].parent}, and download them again."
            )
        case {"failure": "text", "cause": cause}:
            raise UnavailableError(f"RadGraph failed on a text ({cause}). Please report this.")
    return message


def _last_words(status: int, log: Path) -> str:
    if status < 0:
        return f"killed by signal {-status}, perhaps for want of memory"
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return f"status {status}: {last_line[:200]}"
