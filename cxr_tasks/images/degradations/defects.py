"""Every kind of defect, how much of it each strength means, and the mixtures.

A defect of positioning has one function for the pixels and one for a box's outline.
Those that arise between the tube and the detector act on transmission, and the rest on grey levels.
"""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageStat

from cxr_tasks.core.records import Box
from cxr_tasks.images.decoding import WHITE, Size, to_levels
from cxr_tasks.images.degradations import planes
from cxr_tasks.images.degradations.planes import Draws

Point = tuple[float, float]  # in fractions of the width and the height
Outline = Sequence[Point]  # convex; empty when nothing is left

_WHOLE_IMAGE = Box(0.0, 0.0, 1.0, 1.0)

# Counted at full dose, where nothing attenuates, in a square as wide as the image.
PHOTONS = 1.5e9

_GRAIN_SIGMA_CELLS = 0.7  # the detector spreads each photon, so noise is a mottle
_MOTION_FROM_VERTICAL_DEGREES = 30  # breathing moves the chest mostly up and down
_SCATTER_SIGMA = 0.1  # of the width
_SCATTER_GRID_SIDE = 48  # ample for so smooth a glow
_GRID_LINE_PERIODS = (0.0125, 0.017)  # of the width; finer lines would vanish at 256 pixels
_MARGIN = 0.15  # of each side; the rest is mostly chest

_BICUBIC = Image.Resampling.BICUBIC

VERSION: int = 1  # raise it whenever the pixels or the boxes of any recipe change

STRENGTHS = ("mild", "moderate", "severe")


def tilt(grey: Image.Image, degrees: float, draws: Draws) -> Image.Image:
    return grey.rotate(_anticlockwise(degrees, draws), _BICUBIC, fillcolor=0)


def tilted(outline: Outline, size_px: Size, degrees: float, draws: Draws) -> Outline:
    angle = math.radians(_anticlockwise(degrees, draws))
    cos, sin, aspect = math.cos(angle), math.sin(angle), size_px[1] / size_px[0]
    centred = [(x - 0.5, y - 0.5) for x, y in outline]
    turned = [(x * cos + y * sin * aspect, y * cos - x * sin / aspect) for x, y in centred]
    return _within([(x + 0.5, y + 0.5) for x, y in turned], _WHOLE_IMAGE)


def cut_off(grey: Image.Image, share: float, draws: Draws) -> Image.Image:
    field = _field(share, draws)
    left, right = round(field.x0 * grey.width), round(field.x1 * grey.width)
    top, bottom = round(field.y0 * grey.height), round(field.y1 * grey.height)
    masked = Image.new("L", grey.size)
    masked.paste(grey.crop((left, top, right, bottom)), (left, top))
    return masked


def cut(outline: Outline, _: Size, share: float, draws: Draws) -> Outline:
    return _within(outline, _field(share, draws))


def outline_of(box: Box) -> Outline:
    corners = [(box.x0, box.y0), (box.x1, box.y0), (box.x1, box.y1), (box.x0, box.y1)]
    return _within(corners, _WHOLE_IMAGE)


def box_around(outline: Outline) -> Box | None:
    if not outline:
        return None
    # Rounded, since the last bits of a sine differ between machines and would reach the record.
    xs, ys = ([round(point[axis], 6) for point in outline] for axis in (0, 1))
    box = Box(max(0.0, min(xs)), max(0.0, min(ys)), max(xs), max(ys))
    return box if box.x0 < box.x1 and box.y0 < box.y1 else None


def _anticlockwise(degrees: float, draws: Draws) -> float:
    return degrees if draws.one_of("direction", 2) else -degrees


def _field(share: float, draws: Draws) -> Box:
    """What stays in view: all but the apices, the bases or one side."""
    return (
        Box(0.0, share, 1.0, 1.0),
        Box(0.0, 0.0, 1.0, 1 - share),
        Box(share, 0.0, 1.0, 1.0),
        Box(0.0, 0.0, 1 - share, 1.0),
    )[draws.one_of("side", 4)]


def _within(outline: Outline, field: Box) -> Outline:
    """Sutherland and Hodgman's clipping, by one edge of `field` after another."""
    edges = ((0, field.x0, 1), (0, field.x1, -1), (1, field.y0, 1), (1, field.y1, -1))
    for axis, edge, inwards in edges:
        kept = []
        for start, end in zip(outline, [*outline[1:], *outline[:1]], strict=True):
            start_depth, end_depth = ((point[axis] - edge) * inwards for point in (start, end))
            if start_depth >= 0:
                kept.append(start)
            if start_depth * end_depth < 0:
                way = start_depth / (start_depth - end_depth)
                x, y = (a + way * (b - a) for a, b in zip(start, end, strict=True))
                kept.append((x, y))
        outline = kept
    return outline


def motion(grey: Image.Image, length: float, draws: Draws) -> Image.Image:
    angle = draws.between("angle", -1, 1) * _MOTION_FROM_VERTICAL_DEGREES
    smeared = planes.line_blur(planes.transmission(grey), length * grey.width, angle)
    return planes.displayed(smeared)


def blur(grey: Image.Image, sigma: float, _: Draws) -> Image.Image:
    return planes.displayed(planes.gaussian_blur(planes.transmission(grey), sigma * grey.width))


def scatter(grey: Image.Image, share: float, _: Draws) -> Image.Image:
    """Turn `share` of the signal into a wide glow, and restore the mean grey, as machines do."""
    primary = planes.transmission(grey)
    coarse_px = planes.with_long_side(grey.size, _SCATTER_GRID_SIDE)
    coarse = np.asarray(Image.fromarray(primary).resize(coarse_px, Image.Resampling.BOX))
    glow = planes.gaussian_blur(coarse, _SCATTER_SIGMA * coarse_px[0]) * np.float32(share)
    fogged = planes.displayed(primary * np.float32(1 - share) + planes.resized(glow, grey.size))
    lost = round(ImageStat.Stat(grey).mean[0] - ImageStat.Stat(fogged).mean[0])
    return fogged.point(np.clip(np.arange(WHITE + 1) + lost, 0, WHITE).tolist())


def grid_lines(grey: Image.Image, amplitude: float, draws: Draws) -> Image.Image:
    are_upright = draws.one_of("direction", 2) == 0
    side_px = grey.width if are_upright else grey.height
    cycles = side_px / grey.width / draws.between("period", *_GRID_LINE_PERIODS)
    # Drawn finely and then shrunk, so that lines too fine for the image fade and do not alias.
    count = max(side_px, planes.GRID_SIDE)
    turns = (np.arange(count) + 0.5) / count * cycles + draws.between("phase", 0, 1)
    levels = -np.log1p(amplitude * np.sin(math.tau * turns)) * planes.LEVELS_PER_LOG
    across = planes.resized(levels.astype(np.float32)[np.newaxis], (side_px, 1))
    return planes.shifted(grey, across if are_upright else across.T)


def low_dose(grey: Image.Image, dose: float, draws: Draws) -> Image.Image:
    """Add the quantum noise that the image, which has that of the full dose, still lacks.

    Counts are Poisson, taken as normal: a cell of N photons has the variance T / (N * dose).
    """
    grid_px = planes.with_long_side(grey.size, planes.GRID_SIDE)
    photons_per_cell = PHOTONS / grid_px[0] ** 2
    mottle = planes.gaussian_blur(draws.white_noise(grid_px), _GRAIN_SIGMA_CELLS)
    signal = planes.transmission(grey)
    noisy = np.sqrt(signal * np.float32((1 / dose - 1) / photons_per_cell))
    noisy *= planes.resized(mottle, grey.size)
    noisy += signal
    return planes.displayed(noisy)


def over_exposure(grey: Image.Image, burnt_share: float, _: Draws) -> Image.Image:
    """Raise the exposure until `burnt_share` of the chest saturates the detector.

    Margins and what is black already do not count, or air and borders would use up the share.
    The display spreads what is left over its whole range, so only the lungs go dark.
    """
    left, top = (int(side * _MARGIN) for side in grey.size)
    counts = grey.crop((left, top, grey.width - left, grey.height - top)).histogram()
    darker = np.cumsum([0, *counts[1:]])
    burnt = min(WHITE - 1, int(np.searchsorted(darker, burnt_share * darker[-1])))
    return grey.point(to_levels(np.arange(WHITE + 1.0), burnt, WHITE).tolist())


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


@dataclass(frozen=True, slots=True)
class Defect:
    apply: Callable[[Image.Image, float, Draws], Image.Image]
    amounts: tuple[float, float, float]  # in the order of STRENGTHS
    wording: str  # of an amount
    move: Callable[[Outline, Size, float, Draws], Outline] | None = None

    def amount(self, strength: str) -> float:
        return self.amounts[STRENGTHS.index(strength)]


# In the order in which they arise: patient, beam, detector, the shutter drawn on the image, export.
DEFECTS = {
    "tilt": Defect(tilt, (3, 8, 15), "{} degrees", tilted),
    "motion": Defect(motion, (0.003, 0.008, 0.016), "{:.1%} of the width"),
    "scatter": Defect(scatter, (0.2, 0.4, 0.6), "{:.0%} of the signal"),
    "grid-lines": Defect(grid_lines, (0.02, 0.05, 0.1), "{:.0%} amplitude"),
    "blur": Defect(blur, (0.0006, 0.0015, 0.003), "sigma {:.2%} of the width"),
    "low-dose": Defect(low_dose, (0.5, 0.25, 0.1), "{:.0%} of the dose"),
    "over-exposure": Defect(over_exposure, (0.02, 0.08, 0.2), "{:.0%} burnt out"),
    "cut-off": Defect(cut_off, (0.05, 0.1, 0.2), "{:.0%} of a side", cut),
    "low-resolution": Defect(low_resolution, (384, 224, 112), "{} pixels"),
    "compression": Defect(compression, (50, 20, 8), "JPEG quality {}"),
}

# A hurried bedside film. Nothing moves or leaves the frame, so references stay as they are.
# Severe is poor but still readable, which it is not with all four at their worst.
MIXTURES = {
    "mild": {"motion": "mild", "scatter": "mild", "blur": "mild", "low-dose": "mild"},
    "severe": {"motion": "severe", "scatter": "moderate", "blur": "moderate", "low-dose": "severe"},
}
