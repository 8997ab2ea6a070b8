"""All that is done to an image between its file and the model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps

from cxr_tasks.core.records import Canvas
from cxr_tasks.images.display import load
from cxr_tasks.images.limits import ImageError
from cxr_tasks.images.sizes import Size, bounded_size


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
