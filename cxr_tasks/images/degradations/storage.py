"""Defects that arise when an image is exported. They act on grey levels."""

import io

import numpy as np
from PIL import Image

from cxr_tasks.images.degradations import planes
from cxr_tasks.images.degradations.draws import Draws

_BICUBIC = Image.Resampling.BICUBIC


def low_resolution(grey: Image.Image, long_side: float, _: Draws) -> Image.Image:
    small = grey.resize(planes.with_long_side(grey.size, int(long_side)), _BICUBIC)
    return small.resize(grey.size, _BICUBIC)


def compression(grey: Image.Image, quality: float, _: Draws) -> Image.Image:
    """Save as JPEG on the common grid, so that a block covers the same anatomy at any size."""
    exported = grey.resize(planes.with_long_side(grey.size, planes.GRID_SIDE), _BICUBIC)
    file = io.BytesIO()
    exported.save(file, "JPEG", quality=int(quality))
    opened = Image.open(file, formats=["JPEG"])
    if max(grey.size) >= planes.GRID_SIDE:
        return opened.resize(grey.size, _BICUBIC)
    # Only the error is shrunk back, as the way to the grid and back would blur a small image.
    error = np.subtract(np.asarray(opened), np.asarray(exported), dtype=np.float32)
    return planes.shifted(grey, planes.resized(error, grey.size))
