"""Blurs whose spread is exact even when it is a fraction of a pixel, as it is in small images."""

import math

import numpy as np
from numpy.typing import NDArray

from cxr_tasks.images.degradations.planes import Plane

Kernel = NDArray[np.float64]  # with odd sides, and the same when turned by half a circle

_NEGLIGIBLE_WEIGHT = 1e-5
_SAMPLES_PER_PIXEL = 16
_BAND_PIXELS = 2**16  # a band of rows stays in the processor's cache for all of a kernel's weights


def gaussian_blur(plane: Plane, sigma_px: float) -> Plane:
    # Variances add up under convolution, so small steps reach any variance exactly.
    steps = max(1, math.ceil(3 * sigma_px**2))
    side = sigma_px**2 / steps / 2
    weights = np.ones(1)
    for _ in range(steps):
        weights = np.convolve(weights, (side, 1 - 2 * side, side))
        weights = weights[weights > _NEGLIGIBLE_WEIGHT**2]
    return _convolved(_convolved(plane, weights[np.newaxis]), weights[:, np.newaxis])


def line_blur(plane: Plane, length_px: float, from_vertical_degrees: float) -> Plane:
    count = _SAMPLES_PER_PIXEL * math.ceil(length_px)
    along = ((np.arange(count) + 0.5) / count - 0.5) * length_px
    angle = math.radians(from_vertical_degrees)
    rows, columns = _shares(along * math.cos(angle)), _shares(along * math.sin(angle))
    return _convolved(plane, rows.T @ columns / count)


def _shares(offsets: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each offset shared among three pixels by a parabola. Sharing between two would add blur."""
    nearest = np.rint(offsets).astype(int)
    rest, reach = offsets - nearest, int(abs(nearest).max()) + 1
    shares = np.zeros((len(offsets), 2 * reach + 1))
    for step, share in ((-1, rest * (rest - 1) / 2), (0, 1 - rest**2), (1, rest * (rest + 1) / 2)):
        shares[np.arange(len(offsets)), reach + nearest + step] = share
    return shares


def _convolved(plane: Plane, kernel: Kernel) -> Plane:
    """The image is continued beyond its edges by its outermost pixels."""
    kernel = np.where(abs(kernel) > _NEGLIGIBLE_WEIGHT, kernel, 0)
    weights = (kernel / kernel.sum()).astype(np.float32)
    down, across = (side // 2 for side in kernel.shape)
    # In the flattened image a shift in any direction is one slice, which is NumPy's quickest case.
    padded = np.pad(plane, ((down, down + 1), (across, across)), mode="edge")
    stride, source = padded.shape[1], padded.ravel()
    centre = down * stride + across
    shifts = [(row * stride + column, weights[row, column]) for row, column in np.argwhere(weights)]
    result = np.empty(len(plane) * stride, dtype=np.float32)
    spare = np.empty(_BAND_PIXELS, dtype=np.float32)
    for start in range(0, len(result), _BAND_PIXELS):
        band, rest = result[start : start + _BAND_PIXELS], source[start:]
        pair = spare[: len(band)]
        np.multiply(rest[centre:][: len(band)], weights[down, across], out=band)
        for shift, weight in shifts:
            if shift < centre:
                np.add(rest[shift:][: len(band)], rest[2 * centre - shift :][: len(band)], out=pair)
                pair *= weight
                band += pair
    return result.reshape(-1, stride)[:, : plane.shape[1]]
