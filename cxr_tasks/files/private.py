"""Files and folders that only their owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from cxr_tasks.core.errors import SetupError


def make_folder(folder: Path) -> None:
    """Make a folder and its parents, for the owner alone. One that exists keeps its mode."""
    for each in reversed([folder, *folder.parents]):
        if not each.is_dir():
            each.mkdir(mode=0o700, exist_ok=True)


def make_writable_folder(folder: Path) -> None:
    """Make a folder, and raise OSError now if a write would later, as on a full disk."""
    make_folder(folder)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.write(b"\n")


@contextmanager
def writing(path: Path, *, binary: bool = False) -> Iterator[IO[Any]]:
    """Open a file for writing that appears whole or not at all, and for its owner alone."""
    # A lone surrogate in a reply becomes its JSON escape.
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    mode, settings = ("wb", {}) if binary else ("w", text)
    try:
        if path.is_relative_to("/dev/fd") or path.parent == Path("/dev") or path.is_fifo():
            with path.open(mode, **settings) as file:
                yield file
            return
        target = path.resolve()
        make_folder(target.parent)
        descriptor, draft = tempfile.mkstemp(".part", ".", target.parent)
        try:
            with os.fdopen(descriptor, mode, **settings) as file:
                yield file
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def owner_only() -> Iterator[None]:
    """Make private whatever other code creates meanwhile."""
    before = os.umask(0o077)
    try:
        yield
    finally:
        os.umask(before)
