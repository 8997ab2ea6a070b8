"""What writers of large files share: one writer at a time, a progress bar and plain errors."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import filelock
from tqdm import tqdm

from cxr_tasks.core.errors import SetupError

CHUNK_BYTES = 2**16

logger = logging.getLogger(__name__)


def beside(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


@contextmanager
def sole_writer(target: Path, failure: type[SetupError] = SetupError) -> Iterator[None]:
    """Keep other jobs from writing `target`, and word the disk's errors as `failure`."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(beside(target, ".lock"))
        try:
            lock.acquire(timeout=5)
        except filelock.Timeout:
            logger.warning("Waiting for another job that is writing %s.", target)
            lock.acquire()
        try:
            yield
        finally:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
            lock.release()
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = "the disk is full. Free some space, or set CXR_HOME to a larger disk."
        else:
            cause = f"{error.strerror or error}. Set CXR_HOME to a folder that you can write to."
        raise failure(f"Cannot write {target}: {cause}") from error


def progress_bar(title: str, total: int | None, done: int = 0) -> "tqdm[NoReturn]":
    """Open a bar of bytes on standard error."""
    return tqdm(desc=title, total=total, initial=done, unit="B", unit_scale=True, mininterval=1)
