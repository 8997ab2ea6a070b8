"""Prepare the next chunk's images while the model works on this one."""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from cxr_tasks.harness.request_data import images_of, lazy_images_of
from cxr_tasks.images import LazyImage

MAX_THREADS = 8
CHUNK_BYTES = 2**29  # of pixels; the images of a chunk beyond that are decoded when asked for


def prepared_chunks(
    chunks: Sequence[Sequence[Any]], prepare: Callable[[Any], Any]
) -> Generator[list[Any], None, None]:
    """Yield each chunk with `prepare` applied to its requests. Two are in memory at a time."""
    pool = ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1), "cxr-images")
    number = 0
    try:
        coming = _started(chunks[0], prepare, pool) if chunks else []
        for number, chunk in enumerate(chunks):
            ready = [
                prepare(request) if future is None else future.result()
                for request, future in zip(chunk, coming, strict=True)
            ]
            coming = _started(chunks[number + 1], prepare, pool) if number + 1 < len(chunks) else []
            yield ready
            ready.clear()
            _release(chunk)
    finally:
        pool.shutdown(cancel_futures=True)
        for chunk in chunks[number : number + 2]:
            _release(chunk)


def _started(
    chunk: Sequence[Any], prepare: Callable[[Any], Any], pool: ThreadPoolExecutor
) -> list[Future[Any] | None]:
    """Start on a chunk. Other people's images may be shared, so they stay in the main thread."""
    futures: list[Future[Any] | None] = []
    room = CHUNK_BYTES
    for request in chunk:
        lazy = lazy_images_of(request)
        room -= sum(image.width * image.height for image in lazy)
        is_ours = lazy and len(lazy) == len(images_of(request))
        futures.append(pool.submit(_decoded, request, prepare) if is_ours and room >= 0 else None)
    return futures


def _decoded(request: Any, prepare: Callable[[Any], Any]) -> Any:
    for image in lazy_images_of(request):
        image.hold()
    ready = prepare(request)
    if not images_of(ready):  # they are in the prompt now
        _release([request])
    return ready


def _release(chunk: Sequence[Any]) -> None:
    for request in chunk:
        for image in images_of(request):
            if isinstance(image, LazyImage):
                image.release()
