"""The check of every image, before generation starts."""

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from cxr_tasks.images.display import decode
from cxr_tasks.images.limits import ImageError

_MAX_THREADS = 8  # each holds one decoded image
_QUIET_SECONDS = 2


@dataclass(frozen=True, slots=True)
class ImageInfo:
    size_px: tuple[int, int]  # width and height of `load(path)`


def inspect_all(paths: Sequence[Path]) -> dict[Path, ImageInfo | ImageError]:
    """Give each distinct path, in order, its size or the error that `load` would raise.

    No header can vouch for the data behind it, so every file goes through the decoder of `load`.
    """
    distinct = list(dict.fromkeys(paths))
    pool = ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1))
    try:
        verdicts = pool.map(_inspect, distinct)
        shown = tqdm(verdicts, "Checking images", len(distinct), delay=_QUIET_SECONDS)
        return dict(zip(distinct, shown, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C ends the check at once


def _inspect(path: Path) -> ImageInfo | ImageError:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return _decoded.__wrapped__(path)
    return _decoded(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@functools.lru_cache(maxsize=2**16)  # the tasks of a group show the same images
def _decoded(path: Path, *stamp: int) -> ImageInfo | ImageError:
    try:
        # At its smallest scale a JPEG is still read to the last coefficient.
        return ImageInfo(decode(path, max_side=1).upright_size_px)
    except ImageError as error:
        return ImageError(str(error))  # the original's traceback holds the file's bytes
