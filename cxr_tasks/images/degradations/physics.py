"""Defects that arise between the tube and the detector. They act on transmission."""

import math

import numpy as np
from PIL import Image

from cxr_tasks.images.degradations import kernels, planes
from cxr_tasks.images.degradations.draws import Draws
from cxr_tasks.images.levels import WHITE, to_levels

# Counted at full dose, where nothing attenuates, in a square as wide as the image.
PHOTONS = 1.5e9

_GRAIN_SIGMA_CELLS = 0.7  # the detector spreads each photon, so noise is a mottle
_MOTION_FROM_VERTICAL_DEGREES = 30  # breathing moves the chest mostly up and down
_SCATTER_SIGMA = 0.1  # of the width
_SCATTER_GRID_SIDE = 48  # ample for so smooth a glow
_GRID_LINE_PERIODS = (0.0125, 0.017)  # of the width; finer lines would vanish at 256 pixels
_MARGIN = 0.15  # of each side; the rest is mostly chest


def motion(grey: Image.Image, length: float, draws: Draws) -> Image.Image:
    angle = draws.between("angle", -1, 1) * _MOTION_FROM_VERTICAL_DEGREES
    smeared = kernels.line_blur(planes.transmission(grey), length * grey.width, angle)
    return planes.displayed(smeared)


def blur(grey: Image.Image, sigma: float, _: Draws) -> Image.Image:
    return planes.displayed(kernels.gaussian_blur(planes.transmission(grey), sigma * grey.width))


def scatter(grey: Image.Image, share: float, _: Draws) -> Image.Image:
    """Turn `share` of the signal into a wide glow, and restore the mean grey, as machines do."""
    primary = planes.transmission(grey)
    coarse_px = planes.with_long_side(grey.size, _SCATTER_GRID_SIDE)
    coarse = np.asarray(Image.fromarray(primary).resize(coarse_px, Image.Resampling.BOX))
    glow = kernels.gaussian_blur(coarse, _SCATTER_SIGMA * coarse_px[0]) * np.float32(share)
    fogged = planes.displayed(primary * np.float32(1 - share) + planes.resized(glow, grey.size))
    lost = round(_mean_level(grey) - _mean_level(fogged))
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
    mottle = kernels.gaussian_blur(draws.white_noise(grid_px), _GRAIN_SIGMA_CELLS)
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


def _mean_level(grey: Image.Image) -> float:
    total = sum(level * count for level, count in enumerate(grey.histogram()))
    return total / (grey.width * grey.height)
