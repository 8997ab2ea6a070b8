"""How a frontal chest lies in its image: the exposed field, the midline, and lung at the edges."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from cxr_tasks.images.levels import Values

_BLANK_RANGE = 6  # grey levels between the extremes of a border's row or column, markers aside
_ANGLES = np.arange(-24, 25, 2)
_SYMMETRY_SIDE = 96
_FROM_CENTRE = np.linspace(-1, 1, _SYMMETRY_SIDE)
# The frame's own edges are upright whatever the patient does, so only a disc counts.
_DISC = np.clip((0.95 - np.hypot(_FROM_CENTRE[:, np.newaxis], _FROM_CENTRE[1:-1])) * 8, 0, 1)
_LEAST_OVERLAP = 0.45  # of the disc and its mirror image
_LUNG_MAP_SIDE = 32
_FULLY_OFF_CENTRE = 0.1  # of the field's width
_BILINEAR, _BOX = Image.Resampling.BILINEAR, Image.Resampling.BOX


@dataclass(frozen=True, slots=True)
class Midline:
    tilt_degrees: float = 0.0  # to either side
    offset: float = 0.0  # rightwards of the field's centre, as a share of its width


def exposed_field(levels: Values) -> Values:
    """Crop blank borders, such as padding or a shutter. A blank image stays whole."""

    def span(axis: int) -> slice:
        low, high = np.percentile(levels, (5, 95), axis=axis)
        shown = np.flatnonzero(high - low > _BLANK_RANGE)
        # The first and last lines are half border.
        return slice(shown[0] + 1, shown[-1]) if len(shown) >= len(low) / 3 else slice(None)

    return levels[span(1), span(0)]


def midline(field: Values) -> Midline:
    """Find the axis about which the chest is most symmetric."""
    slopes = _slopes_by_angle(field)
    # Less of the disc has a mirror image when the axis is off centre. Chance matches grow with
    # the square root of the overlap, so that is what is divided out.
    overlaps = _mirror_matches(_DISC)
    places = np.flatnonzero(overlaps > _LEAST_OVERLAP * overlaps.max())
    matches = -_mirror_matches(slopes)[:, places] * np.sqrt(overlaps.max() / overlaps[places])
    symmetry = matches.max(axis=1) / ((slopes**2).sum(axis=(1, 2)) + 1)
    best = int(symmetry.argmax())
    if symmetry[best] < 0.01:
        return Midline()
    degrees = float(_ANGLES[best])
    if 0 < best < len(_ANGLES) - 1:  # the top of a parabola through the best three
        before, peak, after = symmetry[best - 1 : best + 2]
        degrees += (_ANGLES[1] - _ANGLES[0]) * (after - before) / (4 * peak - 2 * (before + after))
    columns_off = (int(places[matches[best].argmax()]) - (slopes.shape[2] - 1)) / 2
    return Midline(abs(degrees), columns_off / _SYMMETRY_SIDE * min(field.shape) / field.shape[1])


def cut_off(field: Values, axis: Midline) -> float:
    """Rate from 0, where tissue closes the lungs in, to 1, where they run off an edge."""
    picture = Image.fromarray(field.astype(np.float32))
    coarse = np.asarray(picture.resize((_LUNG_MAP_SIDE, _LUNG_MAP_SIDE), _BOX), dtype=float)
    if axis.offset < 0:
        coarse = coarse[:, ::-1]
    spine = min(int((0.5 + abs(axis.offset)) * _LUNG_MAP_SIDE), _LUNG_MAP_SIDE - 1)
    # Each half runs from the spine outwards. The first is nearer to its edge.
    halves = coarse[:, spine:], coarse[:, spine::-1]
    lungs = [_lung_by_row(half) for half in halves]
    lung_by_row = lungs[0] + lungs[1]
    if lung_by_row.max() < _BLANK_RANGE:
        return 0.0
    # Both lungs must show in the row: air between the neck and a marker looks like one.
    at_an_end = 2 * np.minimum(*lungs)[[0, -1]].max() / lung_by_row.max()
    near_wall, far_wall = (_wall_rise(half, lung_by_row**2) for half in halves)
    # An opaque lung shows no wall either, so the chest must also lie towards that edge.
    at_a_side = (1 - near_wall / (far_wall + 1)) * min(1, abs(axis.offset) / _FULLY_OFF_CENTRE)
    return float(max(at_an_end, at_a_side))


def _slopes_by_angle(field: Values) -> Values:
    """The brightening from left to right in the central disc, once for each of `_ANGLES`."""
    height, width = field.shape
    side = min(height, width)
    square = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
    coarse = Image.fromarray(field.astype(np.float32)).resize((_SYMMETRY_SIDE,) * 2, _BOX, square)
    turned = np.array([np.asarray(coarse.rotate(float(a), _BILINEAR)) for a in _ANGLES], float)
    slopes = turned[..., 2:] - turned[..., :-2]
    # Strong edges are damped, or the heart, which is not symmetric, would outweigh the ribs.
    damped: Values = slopes / (abs(slopes) + abs(slopes).mean() / 2 + 0.01) * _DISC
    return damped


def _mirror_matches(rows: Values) -> Values:
    """A row convolved with itself is its match with its mirror image, about every column."""
    return np.fft.irfft((np.fft.rfft(rows, 2 * _SYMMETRY_SIDE) ** 2).sum(axis=-2))


def _lung_by_row(half: Values) -> Values:
    """Lung is darker than something on either side of it. The air outside the body is not."""
    inner = np.maximum.accumulate(half, axis=1)
    outer = np.maximum.accumulate(half[:, ::-1], axis=1)[:, ::-1]
    depths: Values = (np.minimum(inner, outer) - half).sum(axis=1)
    return depths


def _wall_rise(half: Values, row_weights: Values) -> float:
    """How much brighter than its lung the chest wall is."""
    outwards = np.average(half, axis=0, weights=row_weights)
    return float((outwards - np.minimum.accumulate(outwards)).max())
