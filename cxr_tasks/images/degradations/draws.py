"""Randomness from a hash, which no change in a library's generator can move."""

import hashlib
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from cxr_tasks.images.degradations.planes import GRID_SIDE, Plane
from cxr_tasks.images.sizes import Size

_QUANTILES = np.array([NormalDist().inv_cdf((byte + 0.5) / 256) for byte in range(256)])
_NORMAL_BY_BYTE = (_QUANTILES / _QUANTILES.std()).astype(np.float32)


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
