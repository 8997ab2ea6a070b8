"""The journal's key for each request: all that the model is given, and which asking it is."""

import functools
import hashlib
import logging
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tqdm import tqdm

from cxr_tasks import images
from cxr_tasks.core.signature import digest
from cxr_tasks.files.hashes import UNREADABLE, hash_of
from cxr_tasks.harness.models.notes import images_of, media_of, note_of
from cxr_tasks.images import ImageError, LazyImage, Rendering

logger = logging.getLogger(__name__)


def of_requests(
    requests: Sequence[Any], max_images: int | None, keeps_tokens: Callable[[Any], bool]
) -> list[str | None]:
    """None for a request that holds something whose content cannot be hashed."""
    askings: Counter[str] = Counter()
    keys: list[str | None] = []
    for request in tqdm(requests, desc="Hashing requests", delay=2, mininterval=1):
        shown = [_as_path(image) for image in images_of(request)[:max_images]]
        given = [*request.args[:2], media_of(request) | {"visual": shown}, keeps_tokens(request)]
        try:
            key = digest([given, _origin(request), _seed(request.args[1])], 32, _content)
        except TypeError:
            keys.append(None)
        else:
            askings[key] += 1  # repeats of a sampled request each get a reply of their own
            keys.append(f"{key}.{askings[key]}")
    if unknown := keys.count(None):
        logger.warning(
            "%d requests hold Python objects that cannot be hashed, and are not journalled.",
            unknown,
        )
    return keys


def _origin(request: Any) -> list[object]:
    """Ours go by id, as their place in the task changes with the number of shards."""
    if note := note_of(request):
        question = note.question
        return [request.task_name, question.id, dict(question.fields), question.facts.given]
    return [request.task_name, request.doc_id]


def _seed(settings: Mapping[str, Any]) -> int | None:
    """That of the host's --seed. Servers and vLLM have theirs among the model's arguments."""
    torch = sys.modules.get("torch")
    is_sampled = settings.get("do_sample") or settings.get("temperature")
    return int(torch.initial_seed()) if torch and is_sampled else None


def _as_path(image: object) -> object:
    try:
        return Path(image) if isinstance(image, str) and Path(image).is_file() else image
    except (OSError, ValueError):
        return image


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
    """From the file's bytes and the steps, which takes a fraction of the time of decoding."""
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
