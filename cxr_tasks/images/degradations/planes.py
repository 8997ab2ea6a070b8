"""Transmission, resampling, blurs and random draws that are the same on every machine.

Exponentials and logarithms of pixels come from tables: NumPy's own differ in the last bit from one
processor to the next, while sums, products and square roots do not. A blur's spread is exact even
when it is a fraction of a pixel, as it is in small images.
"""

import hashlib
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxr_tasks.images.decoding import WHITE, Size

Plane = NDArray[np.float32]

ATTENUATION = 3.5  # transmission is exp(-ATTENUATION * grey), with grey from 0 (black) to 1
LEVELS_PER_LOG = WHITE / ATTENUATION
# Noise grain and JPEG blocks are laid out on a grid with this long side, whatever the file's size.
GRID_SIDE = 1024

_STEPS = 0xFFFF
_EXACT_LEVEL_BY_STEP = -np.log((np.arange(_STEPS + 1) + 0.5) / _STEPS) * LEVELS_PER_LOG
_LEVEL_BY_STEP = np.rint(_EXACT_LEVEL_BY_STEP.clip(0, WHITE)).astype(np.uint8)
_TRANSMISSION_BY_LEVEL = np.exp(-np.arange(WHITE + 1) / LEVELS_PER_LOG).astype(np.float32)

Kernel = NDArray[np.float64]  # with odd sides, and the same when turned by half a circle

_NEGLIGIBLE_WEIGHT = 1e-5
_SAMPLES_PER_PIXEL = 16
_BAND_PIXELS = 2**16  # a band of rows stays in the processor's cache for all of a kernel's weights

_QUANTILES = np.array([NormalDist().inv_cdf((byte + 0.5) / 256) for byte in range(256)])
_NORMAL_BY_BYTE = (_QUANTILES / _QUANTILES.std()).astype(np.float32)


def transmission(grey: Image.Image) -> Plane:
    return _TRANSMISSION_BY_LEVEL.take(np.asarray(grey))


def displayed(transmitted: Plane) -> Image.Image:
    """Turn transmission back into grey levels, and clip what lies beyond black or white."""
    steps = (transmitted * np.float32(_STEPS)).astype(np.intp)
    return Image.fromarray(_LEVEL_BY_STEP.take(steps, mode="clip"))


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
    """Share each offset among three pixels by a parabola. Two pixels would add blur."""
    nearest = np.rint(offsets).astype(int)
    rest, reach = offsets - nearest, int(abs(nearest).max()) + 1
    shares = np.zeros((len(offsets), 2 * reach + 1))
    for step, share in ((-1, rest * (rest - 1) / 2), (0, 1 - rest**2), (1, rest * (rest + 1) / 2)):
        shares[np.arange(len(offsets)), reach + nearest + step] = share
    return shares


def _convolved(plane: Plane, kernel: Kernel) -> Plane:
    """Convolve the image, which is continued beyond its edges by its outermost pixels."""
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


@dataclass(frozen=True, slots=True)
class Draws:
    """Random draws for one defect on one image. They are the same at every strength."""

    image_id: str
    kind: str

    def between(self, what: str, low: float, high: float) -> float:
        return low + (high - low) * int.from_bytes(self._bytes(what, 4)) / 2**32

    def one_of(self, what: str, count: int) -> int:
        return int(self.between(what, 0, count))

    def white_noise(self, size_px: Size) -> Plane:
        """Draw independent normal values with a variance of 1, for a size within the common grid.

        They are a corner of a square, so a width that is rounded otherwise gets the same ones.
        """
        width, height = size_px
        values = np.frombuffer(self._bytes("noise", GRID_SIDE * height), dtype=np.uint8)
        noise: Plane = _NORMAL_BY_BYTE.take(values.reshape(height, GRID_SIDE)[:, :width])
        return noise

    def _bytes(self, what: str, count: int) -> bytes:
        seed = f"{self.kind}\n{what}\n{self.image_id}".encode(errors="surrogatepass")
        return hashlib.shake_128(seed).digest(count)
