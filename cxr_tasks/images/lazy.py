"""A PIL image that holds a path in place of pixels.

This is the only module that touches Pillow's private parts: `_im`, `_mode`, `_size` and `readonly`.
"""

from __future__ import annotations

import copy
import functools
import uuid
import weakref
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from PIL import Image

from cxr_tasks.images.rendering import Rendering

if TYPE_CHECKING:
    from PIL._imaging import ImagingCore, PixelAccess

_CACHED_IMAGES = 4  # one operation asks for the pixels several times, but few images are in hand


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
    def im(self) -> ImagingCore:
        return super().im if self._im is not None else _pixels(self._source).im

    @im.setter
    def im(self, im: ImagingCore) -> None:
        self._im = im

    def load(self) -> PixelAccess | None:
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
