"""Frontal or lateral, from the pixels alone, by a fixed rule in integer arithmetic.

The rule asks which way each part of the image brightens. A frontal chest brightens towards a
central spine and again towards both walls; a lateral does not. Directions, unlike grey levels,
survive changes of exposure and contrast. `benchmarks/view_agreement.py` fits and checks the rule.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cxr_tasks.core.records import View
from cxr_tasks.images.display import load

VIEW_RULE_VERSION: int = 1  # raise it whenever the view of any image may change

_MAX_SIDE = 1024  # above the size of NLM's files, so they are not resampled
_REGIONS = 6
_CELLS_PER_REGION = 4
_CELLS = _REGIONS * _CELLS_PER_REGION + 2  # the outermost cells are only neighbours

# One table per direction of brightening: inwards, outwards, downwards, upwards. Its rows are the
# regions from top to bottom, each from the side to the midline. Positive speaks for frontal.
WEIGHTS = (
    ((-19, -18, 7), (5, 6, 6), (4, -2, 35), (2, 3, 31), (-3, 11, 9), (7, -8, -15)),
    ((-5, -4, 3), (32, 28, 43), (25, 28, 30), (-1, -5, 11), (-12, -33, -1), (-12, -28, -23)),
    ((39, 38, -30), (26, 47, -25), (2, 0, -30), (6, 5, -31), (19, -10, -18), (15, -7, -1)),
    ((4, -19, -25), (-19, -60, -74), (-6, -44, -99), (0, -40, -81), (-5, -6, -50), (-6, -3, -18)),
)


def view_from_pixels(path: Path) -> View:
    """Tell whether an upright chest radiograph is frontal or lateral. Raises `ImageError`."""
    return View.FRONTAL if frontal_score(load(path, _MAX_SIDE)) > 0 else View.LATERAL


def frontal_score(grey: Image.Image) -> int:
    """Score above 0 for a frontal. A blank image scores 0, so it never passes for one."""
    return int((direction_counts(grey) * WEIGHTS).sum())


def direction_counts(grey: Image.Image) -> NDArray[np.int64]:
    """Count the cells of each region that brighten in each direction, in the layout of `WEIGHTS`.

    The right half is folded onto the left, so a mirrored image gives the same counts.
    """
    pixels = np.asarray(grey)
    cells = _band_sums(_band_sums(pixels).T).T // pixels.size
    return _left_half_counts(cells) + _left_half_counts(cells[:, ::-1])


def _left_half_counts(cells: NDArray[np.int64]) -> NDArray[np.int64]:
    across = cells[1:-1, 2:] - cells[1:-1, :-2]
    down = cells[2:, 1:-1] - cells[:-2, 1:-1]
    votes = np.array(
        [across > abs(down), -across > abs(down), down > abs(across), -down > abs(across)]
    )
    by_region = votes.reshape(4, _REGIONS, _CELLS_PER_REGION, _REGIONS, _CELLS_PER_REGION)
    counts: NDArray[np.int64] = by_region.sum(axis=(2, 4), dtype=np.int64)
    return counts[..., : _REGIONS // 2]


def _band_sums(rows: NDArray[np.uint8] | NDArray[np.int64]) -> NDArray[np.int64]:
    """The means of `_CELLS` equal bands of rows, times the number of rows, which is exact.

    A row that lies across the edge of a band is shared between the two in proportion.
    """
    whole, part = np.divmod(np.arange(_CELLS + 1) * len(rows), _CELLS)
    sums = np.array([rows[a:b].sum(axis=0, dtype=np.int64) for a, b in pairwise(whole)])
    cut_off = part[:, np.newaxis] * rows[np.minimum(whole, len(rows) - 1)]
    bands: NDArray[np.int64] = _CELLS * sums + np.diff(cut_off, axis=0)
    return bands
