"""Between grey levels and X-ray transmission, and the resampling of either.

Exponentials and logarithms of pixels come from tables: NumPy's own differ in the last bit from one
processor to the next, while sums, products and square roots do not.
"""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxr_tasks.images.levels import WHITE, Levels
from cxr_tasks.images.sizes import Size

Plane = NDArray[np.float32]

ATTENUATION = 3.5  # transmission is exp(-ATTENUATION * grey), with grey from 0 (black) to 1
LEVELS_PER_LOG = WHITE / ATTENUATION
# Noise grain and JPEG blocks are laid out on a grid with this long side, whatever the file's size.
GRID_SIDE = 1024

_STEPS = 0xFFFF
_TRANSMISSION_BY_LEVEL = np.exp(-np.arange(WHITE + 1) / LEVELS_PER_LOG).astype(np.float32)


def transmission(grey: Image.Image) -> Plane:
    return _TRANSMISSION_BY_LEVEL.take(np.asarray(grey))


def displayed(transmitted: Plane) -> Image.Image:
    """Turn transmission back into grey levels, and clip what lies beyond black or white."""
    steps = (transmitted * np.float32(_STEPS)).astype(np.intp)
    return Image.fromarray(_level_by_step().take(steps, mode="clip"))


def shifted(grey: Image.Image, levels: Plane) -> Image.Image:
    """Add `levels` to `grey`, round, and clip."""
    total = np.asarray(grey) + (levels + np.float32(0.5))
    return Image.fromarray(total.clip(0, WHITE, out=total).astype(np.uint8))


def resized(plane: Plane, size_px: Size) -> Plane:
    """Resample with the filter that `images.load` uses."""
    if plane.shape[::-1] == size_px:
        return plane
    return np.asarray(Image.fromarray(plane).resize(size_px, Image.Resampling.BICUBIC))


def with_long_side(size_px: Size, long_side: int) -> Size:
    """Shrink or enlarge a size to that long side."""
    width, height = (max(1, round(side * long_side / max(size_px))) for side in size_px)
    return width, height


@functools.cache
def _level_by_step() -> Levels:
    levels = -np.log((np.arange(_STEPS + 1) + 0.5) / _STEPS) * LEVELS_PER_LOG
    rounded: Levels = np.rint(levels.clip(0, WHITE)).astype(np.uint8)
    return rounded
