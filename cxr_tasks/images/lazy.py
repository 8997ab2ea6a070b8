"""The steps between an image's file and the model, and a PIL image that takes them when needed.

This is the only module that touches Pillow's private parts: `_im`, `_mode`, `_size` and `readonly`.
"""

import copy
import functools
import uuid
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from cxr_tasks.core.records import Canvas
from cxr_tasks.images.decoding import ImageError, Size, bounded_size
from cxr_tasks.images.display import load

_CACHED_IMAGES = 4  # one operation asks for the pixels several times, but few images are in hand


@dataclass(frozen=True)
class Rendering:
    """A file, and the steps that make of it the pixels which a model is sent."""

    path: Path
    own_size_px: Size
    max_side: int | None
    canvas: Canvas | None = None  # where a box dialect wants another size, or padding
    load: Callable[[Path, int | None], Image.Image] = load  # or a degraded form of that size

    @property
    def size_px(self) -> Size:
        return self.canvas.size_px if self.canvas else bounded_size(self.own_size_px, self.max_side)

    def pixels(self) -> Image.Image:
        """Read the file and take the steps. The result is in mode "L"."""
        grey = self.load(self.path, self.max_side)
        expected = bounded_size(self.own_size_px, self.max_side)
        if grey.size != expected:
            raise ImageError(
                f"{self.path} has changed since it was checked: it gives {grey.width} x "
                f"{grey.height} pixels, not {expected[0]} x {expected[1]}"
            )
        if self.canvas is None:
            return grey
        (width, height), (left, top, right, bottom) = self.canvas.size_px, self.canvas.padding_px
        inner = grey.resize((width - left - right, height - top - bottom), Image.Resampling.BICUBIC)
        return ImageOps.expand(inner, self.canvas.padding_px)


@dataclass(eq=False)
class _Source:
    """What a lazy image shares with its copies."""

    rendering: Rendering
    was_read: bool = False
    held: Image.Image | None = None  # decoded ahead of time, in mode "L"
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        _LIVE_SOURCES[self.key] = self


_LIVE_SOURCES: weakref.WeakValueDictionary[str, _Source] = weakref.WeakValueDictionary()


class LazyImage(Image.Image):
    """A rendering in mode "RGB", decoded whenever its pixels are needed.

    lm-eval keeps every request's images for the whole run, so the pixels live only in a small
    shared cache. An image that is changed in place gets pixels of its own and is lazy no more.
    """

    def __init__(self, rendering: Rendering) -> None:
        super().__init__()
        self._mode = "RGB"
        self._size = rendering.size_px
        self._source = _Source(replace(rendering, path=rendering.path.absolute()))
        self.readonly = 1  # Pillow copies such an image before it writes, which spares the cache

    @property
    def rendering(self) -> Rendering:
        return self._source.rendering

    @property
    def was_read(self) -> bool:
        """Whether pixels were asked of this image, or of a copy of it in this process."""
        return self._source.was_read

    @property
    def is_lazy(self) -> bool:
        """Whether its pixels are still those of its rendering."""
        return self._im is None

    def hold(self) -> None:
        """Decode now, in any thread, and keep the pixels. That does not count as reading them."""
        self._source.held = self.rendering.pixels()

    def release(self) -> None:
        self._source.held = None

    @property
    def im(self) -> Any:
        return super().im if self._im is not None else _pixels(self._source).im

    @im.setter
    def im(self, im: Any) -> None:
        self._im = im

    def load(self) -> Any:
        return super().load() if self._im is not None else _pixels(self._source).load()

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        # Some releases of Pillow make an image writable to save it, which would pin its pixels.
        self.copy().save(fp, format, **params)

    def __copy__(self) -> Image.Image:
        return copy.deepcopy(self)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, tuple[Any, ...]]:
        if self._im is not None:
            return copy.copy, (self.copy(),)
        return _rebuild, (self._source.key, self.rendering, self.info)


def _rebuild(key: str, rendering: Rendering, info: dict[Any, Any]) -> LazyImage:
    image = LazyImage(rendering)
    image._source = _LIVE_SOURCES.get(key, image._source)
    image.info = dict(info)
    return image


@functools.lru_cache(maxsize=_CACHED_IMAGES)
def _pixels(source: _Source) -> Image.Image:
    source.was_read = True
    pixels = (source.held or source.rendering.pixels()).convert("RGB")
    pixels.readonly = 1
    return pixels
