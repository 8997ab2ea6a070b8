"""The journal's key for a request: a hash of all that the model is given, images by content."""

import functools
import hashlib
import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import astuple
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_tasks import images
from cxr_tasks.core.signature import digest
from cxr_tasks.files.hashes import UNREADABLE, hash_of
from cxr_tasks.images import ImageError, LazyImage, Rendering

logger = logging.getLogger(__name__)


def keys_of(requests: Iterable[object]) -> list[str | None]:
    """Hash each request, given as JSON values, images, paths, bytes and arrays.

    One that holds anything else gets None. Repeats are numbered, so that each repeat of a sampled
    request gets a reply of its own.
    """
    repeats: Counter[str] = Counter()
    keys: list[str | None] = []
    for request in requests:
        try:
            key = digest(request, 32, _content)
        except TypeError:
            keys.append(None)
        else:
            repeats[key] += 1
            keys.append(f"{key}.{repeats[key]}")
    if unknown := keys.count(None):
        logger.warning(
            "%d requests hold Python objects that cannot be hashed, and are not journalled.",
            unknown,
        )
    return keys


def _content(value: object) -> object:
    if isinstance(value, LazyImage) and value.is_lazy:
        return _of_rendering(value.rendering)
    if isinstance(value, Image.Image):
        return [value.mode, value.size, value.getpalette(), _sha256(value.tobytes())]
    if isinstance(value, Path):
        return _of_file(value)
    if isinstance(value, bytes | bytearray):
        return _sha256(bytes(value))
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return [str(value.dtype), value.shape, _sha256(value.tobytes())]
    raise TypeError(type(value).__name__)


def _of_rendering(rendering: Rendering) -> object:
    """Describe an image by its file and the steps, in a fraction of the time of decoding it."""
    load = rendering.load
    steps: object = None
    if load is not images.load:
        recipe = getattr(getattr(load, "func", None), "__self__", None)
        if not (isinstance(load, functools.partial) and recipe and hasattr(recipe, "identity")):
            return [rendering.size_px, _sha256(rendering.pixels().tobytes())]
        steps = [recipe.identity, load.func.__name__, load.args, load.keywords]
    canvas = rendering.canvas and astuple(rendering.canvas)
    return [_of_file(rendering.path), images.VERSION, rendering.max_side, canvas, steps]


def _of_file(path: Path) -> str:
    if (found := hash_of(path)) == UNREADABLE:
        raise ImageError(f"{path} cannot be read")
    return found


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
