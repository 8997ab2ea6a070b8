"""The technical quality of a frontal radiograph, from its pixels alone.

It was set and checked on synthetic defects only: see `benchmarks/quality_ranking.py`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from cxr_tasks.images.decoding import WHITE, Values
from cxr_tasks.images.display import load

VERSION: int = 1  # raise it whenever a measure or the tier of any image may change

Tier = Literal["standard", "mild", "severe"]

STANDARD_FROM, MILD_FROM = 0.7, 0.5  # the lowest score of each tier

_MAX_SIDE = 1024
_WIDTH = 256  # every image is judged at this width, so files of any larger size compare
_ASPECTS = (0.5, 2.0)  # what is no radiograph's shape is squeezed to one
_MARGIN = 0.15  # of each side of the exposed field; the rest is mostly chest
_CLIPPED_WITHIN = 3  # grey levels of black or white

# Each measure's value in a flawless image, and the value that alone makes an image severe.
SCALES = {
    "noise": (0.006, 0.025),
    "sharpness": (0.11, 0.045),
    "exposure": (0.0, 0.15),
    "contrast": (0.65, 0.2),
    "cut_off": (0.0, 0.7),
    "tilt": (1.0, 12.0),
}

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

# Noise and sharpness come from the spectra of small patches of the chest.
_PATCH_SIDE = 16
_ROUNDING_POWER = 0.02  # about what rounding to 8 bits leaves; it also keeps ratios finite
_DIRECTIONS = 4
_TAPER = np.outer(*[np.hanning(_PATCH_SIDE + 2)[1:-1]] * 2)
_TAPER /= np.sqrt((_TAPER**2).sum())  # so white noise has its variance as its power
_DOWN, _ACROSS = np.fft.fftfreq(_PATCH_SIDE)[:, np.newaxis], np.fft.rfftfreq(_PATCH_SIDE)
_CYCLES_PER_PIXEL = np.hypot(_DOWN, _ACROSS)
_DIRECTION = np.rint(np.arctan2(_DOWN, _ACROSS) / np.pi * _DIRECTIONS) % _DIRECTIONS
_COARSE = (_CYCLES_PER_PIXEL > 0.05) & (_CYCLES_PER_PIXEL <= 0.13)
_FINE = (_CYCLES_PER_PIXEL > 0.18) & (_CYCLES_PER_PIXEL <= 0.33)
_FINEST = (_CYCLES_PER_PIXEL > 0.33) & (_CYCLES_PER_PIXEL <= 0.5)


@dataclass(frozen=True, slots=True)
class Quality:
    noise: float  # grain and stripes, as a share of the contrast; lower is better
    sharpness: float  # fine detail as a share of coarse, in the worst direction; higher is better
    exposure: float  # the share of the chest that is clipped to black or white; lower is better
    contrast: float  # the chest's range of grey, from 0 to 1; higher is better
    cut_off: float  # from 0 to 1, where lung runs off an edge; lower is better
    tilt: float  # degrees, to either side; lower is better
    score: float  # from 0 to 1; higher is better


def measure(path: Path) -> Quality:
    """Measure the quality of an image file. Raises `ImageError`."""
    return measure_pixels(load(path, _MAX_SIDE))


def measure_pixels(grey: Image.Image) -> Quality:
    height = round(_WIDTH * float(np.clip(grey.height / grey.width, *_ASPECTS)))
    levels = grey.convert("F").resize((_WIDTH, height), Image.Resampling.BICUBIC)
    field = _exposed_field(np.asarray(levels, dtype=np.float64).clip(0, WHITE))
    top, left = (int(side * _MARGIN) for side in field.shape)
    chest = field[top:-top, left:-left]
    dark, bright = np.percentile(chest, (5, 95))
    noise_levels, sharpness = _noise_and_sharpness(chest)
    tilt_degrees, offset = _midline(field)
    measures = {
        "noise": noise_levels / max(1.0, bright - dark),
        "sharpness": sharpness,
        "exposure": np.mean((chest < _CLIPPED_WITHIN) | (chest > WHITE - _CLIPPED_WITHIN)),
        "contrast": (bright - dark) / WHITE,
        "cut_off": _cut_off(field, offset),
        "tilt": tilt_degrees,
    }
    faults = sum(
        max(0.0, (measures[name] - flawless) / (severe - flawless)) ** 2
        for name, (flawless, severe) in SCALES.items()
    )
    measures["score"] = 1 / (1 + faults)
    # Rounded, so that a tier file is short, and its tiers follow from the scores that it shows.
    return Quality(**{name: round(float(value), 5) for name, value in measures.items()})


def tier_of(quality: Quality) -> Tier:
    if quality.score >= STANDARD_FROM:
        return "standard"
    return "mild" if quality.score >= MILD_FROM else "severe"


def _exposed_field(levels: Values) -> Values:
    """Crop blank borders, such as padding or a shutter. A blank image stays whole."""

    def span(axis: int) -> slice:
        low, high = np.percentile(levels, (5, 95), axis=axis)
        shown = np.flatnonzero(high - low > _BLANK_RANGE)
        # The first and last lines are half border.
        return slice(shown[0] + 1, shown[-1]) if len(shown) >= len(low) / 3 else slice(None)

    return levels[span(1), span(0)]


def _midline(field: Values) -> tuple[float, float]:
    """Find the best axis of symmetry: its tilt, and its offset rightwards, in widths of field."""
    slopes = _slopes_by_angle(field)
    # Less of the disc has a mirror image when the axis is off centre. Chance matches grow with
    # the square root of the overlap, so that is what is divided out.
    overlaps = _mirror_matches(_DISC)
    places = np.flatnonzero(overlaps > _LEAST_OVERLAP * overlaps.max())
    matches = -_mirror_matches(slopes)[:, places] * np.sqrt(overlaps.max() / overlaps[places])
    symmetry = matches.max(axis=1) / ((slopes**2).sum(axis=(1, 2)) + 1)
    best = int(symmetry.argmax())
    if symmetry[best] < 0.01:
        return 0.0, 0.0
    degrees = float(_ANGLES[best])
    if 0 < best < len(_ANGLES) - 1:  # the top of a parabola through the best three
        before, peak, after = symmetry[best - 1 : best + 2]
        degrees += (_ANGLES[1] - _ANGLES[0]) * (after - before) / (4 * peak - 2 * (before + after))
    columns_off = (int(places[matches[best].argmax()]) - (slopes.shape[2] - 1)) / 2
    return abs(degrees), columns_off / _SYMMETRY_SIDE * min(field.shape) / field.shape[1]


def _cut_off(field: Values, offset: float) -> float:
    """Rate from 0, where tissue closes the lungs in, to 1, where they run off an edge."""
    picture = Image.fromarray(field.astype(np.float32))
    coarse = np.asarray(picture.resize((_LUNG_MAP_SIDE, _LUNG_MAP_SIDE), _BOX), dtype=float)
    if offset < 0:
        coarse = coarse[:, ::-1]
    spine = min(int((0.5 + abs(offset)) * _LUNG_MAP_SIDE), _LUNG_MAP_SIDE - 1)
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
    at_a_side = (1 - near_wall / (far_wall + 1)) * min(1, abs(offset) / _FULLY_OFF_CENTRE)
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
    """Match rows with their mirror images about every column, by convolving each with itself."""
    return np.fft.irfft((np.fft.rfft(rows, 2 * _SYMMETRY_SIDE) ** 2).sum(axis=-2))


def _lung_by_row(half: Values) -> Values:
    """Sum each row's lung: what is darker than something on either side, as outer air is not."""
    inner = np.maximum.accumulate(half, axis=1)
    outer = np.maximum.accumulate(half[:, ::-1], axis=1)[:, ::-1]
    depths: Values = (np.minimum(inner, outer) - half).sum(axis=1)
    return depths


def _wall_rise(half: Values, row_weights: Values) -> float:
    """How much brighter than its lung the chest wall is."""
    outwards = np.average(half, axis=0, weights=row_weights)
    return float((outwards - np.minimum.accumulate(outwards)).max())


def _noise_and_sharpness(chest: Values) -> tuple[float, float]:
    """Measure noise in grey levels, and the amplitude of fine detail as a share of coarse."""
    windows = sliding_window_view(chest, _TAPER.shape)[:: _PATCH_SIDE // 2, :: _PATCH_SIDE // 2]
    patches = windows.reshape(-1, *_TAPER.shape)
    means = patches.mean(axis=(1, 2))
    # Where the grey is clipped there is neither noise nor detail to be seen.
    unclipped = (means > 0.05 * WHITE) & (means < 0.97 * WHITE)
    if not unclipped.any():
        return 0.0, 0.0
    patches, means = patches[unclipped], means[unclipped]
    power = abs(np.fft.rfft2((patches - means[:, np.newaxis, np.newaxis]) * _TAPER)) ** 2
    finest = power[:, _FINEST].mean(axis=1)
    # The bright half has the fewest photons and the least anatomy. The dark half is the lungs.
    middle = np.median(means)
    grain = float(np.median(finest[means >= middle]))
    lungs = means <= middle
    sharpness = min(
        _detail_share(power[lungs], finest[lungs], direction == _DIRECTION)
        for direction in range(_DIRECTIONS)
    )
    stripes = max(_stripe_power(chest), _stripe_power(chest.T))
    return float(np.sqrt(grain + stripes)), sharpness


def _detail_share(power: Values, floor: Values, direction: NDArray[np.bool_]) -> float:
    """Measure fine detail above the noise, in one direction, since motion spares the others."""
    fine = power[:, _FINE & direction].mean(axis=1) - floor
    coarse = power[:, _COARSE & direction].mean(axis=1)
    return float(np.sqrt(max(0.0, np.median(fine / (coarse + _ROUNDING_POWER)))))


def _stripe_power(chest: Values) -> float:
    """The variance of the strongest fine, regular pattern that runs the whole way down."""
    profile = np.median(np.diff(chest, axis=1), axis=0)
    taper = np.hanning(len(profile))
    count = 4 * len(profile)  # padded, so that a peak cannot fall between two frequencies
    cycles = np.fft.rfftfreq(count)
    fine = cycles > 0.18
    slopes = 2 * abs(np.fft.rfft(profile * taper, count))[fine] / taper.sum()
    amplitudes = slopes / (2 * np.sin(np.pi * cycles[fine]))
    return float(amplitudes.max() ** 2 / 2)
