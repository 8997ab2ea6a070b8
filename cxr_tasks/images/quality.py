"""The technical quality of a frontal radiograph, from its pixels alone.

It was set and checked on synthetic defects only: see `benchmarks/quality_ranking.py`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from cxr_tasks.images import quality_position, quality_texture
from cxr_tasks.images.display import load
from cxr_tasks.images.levels import WHITE, Values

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
    field = quality_position.exposed_field(_at_common_width(grey))
    top, left = (int(side * _MARGIN) for side in field.shape)
    chest = field[top:-top, left:-left]
    dark, bright = np.percentile(chest, (5, 95))
    noise_levels, sharpness = quality_texture.noise_and_sharpness(chest)
    axis = quality_position.midline(field)
    measures = {
        "noise": noise_levels / max(1.0, bright - dark),
        "sharpness": sharpness,
        "exposure": np.mean((chest < _CLIPPED_WITHIN) | (chest > WHITE - _CLIPPED_WITHIN)),
        "contrast": (bright - dark) / WHITE,
        "cut_off": quality_position.cut_off(field, axis),
        "tilt": axis.tilt_degrees,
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


def _at_common_width(grey: Image.Image) -> Values:
    height = round(_WIDTH * float(np.clip(grey.height / grey.width, *_ASPECTS)))
    levels = grey.convert("F").resize((_WIDTH, height), Image.Resampling.BICUBIC)
    return np.asarray(levels, dtype=np.float64).clip(0, WHITE)
