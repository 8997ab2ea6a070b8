"""The hashes of many small files, such as images."""

import functools
import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

UNREADABLE = "unreadable"

_THREADS = 8


def hash_of(path: Path) -> str:
    """Return the file's SHA-256, or `UNREADABLE`. It is read again only when it has changed."""
    try:
        status = path.stat()
        return _hashed(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except (OSError, ValueError):
        return UNREADABLE


def hashes_of(paths: Iterable[Path]) -> dict[Path, str]:
    distinct = list(dict.fromkeys(paths))
    pool = ThreadPoolExecutor(_THREADS)
    try:
        hashes = tqdm(pool.map(hash_of, distinct), "Reading images", len(distinct), delay=2)
        return dict(zip(distinct, hashes, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


@functools.lru_cache(maxsize=2**17)
def _hashed(path: Path, *stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
