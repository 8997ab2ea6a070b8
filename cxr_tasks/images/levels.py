"""Sample values to the 256 display levels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.integer[Any]]
Values = NDArray[np.float64]
Levels = NDArray[np.uint8]

WHITE = 255


def to_levels(values: Values, black: float, white: float) -> Levels:
    """Map `black` to 0 and `white` to 255 by a straight line, round, and clip."""
    line = (values - black) * WHITE / (white - black)
    levels: Levels = np.floor(np.clip(line, 0, WHITE) + 0.5).astype(np.uint8)
    return levels


def stretched(samples: Samples, shown: NDArray[np.bool_] | None = None) -> Levels:
    """Map unsigned 16-bit samples so that the lowest is black and the highest white.

    Files rarely say how many of the 16 bits they use, so the range has to come from the pixels.
    Only those that are `shown` count. A blank image keeps its place in the 16-bit range.
    """
    counted = samples if shown is None or not shown.any() else samples[shown]
    lowest, highest = int(counted.min()), int(counted.max())
    if lowest == highest:
        lowest, highest = 0, 0xFFFF
    return to_levels(np.arange(0x10000, dtype=np.float64), lowest, highest)[samples]


def luma(rgb: Samples) -> Samples:
    """Give the ITU-R 601 brightness of samples of up to 16 bits, with Pillow's weights."""
    total = np.full(rgb.shape[:2], 0x8000, dtype=np.uint32)
    for channel, weight in enumerate((19595, 38470, 7471)):
        total += rgb[..., channel].astype(np.uint32) * np.uint32(weight)
    return (total >> 16).astype(np.uint16)
