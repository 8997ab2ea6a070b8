"""Noise and sharpness, from the spectra of small patches of the chest."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cxr_tasks.images.levels import WHITE, Values

_SIDE = 16  # of a patch
_ROUNDING_POWER = 0.02  # about what rounding to 8 bits leaves; it also keeps ratios finite
_DIRECTIONS = 4
_TAPER = np.outer(*[np.hanning(_SIDE + 2)[1:-1]] * 2)
_TAPER /= np.sqrt((_TAPER**2).sum())  # so white noise has its variance as its power
_DOWN, _ACROSS = np.meshgrid(np.fft.fftfreq(_SIDE), np.fft.rfftfreq(_SIDE), indexing="ij")
_CYCLES_PER_PIXEL = np.hypot(_DOWN, _ACROSS)
_DIRECTION = np.rint(np.arctan2(_DOWN, _ACROSS) / np.pi * _DIRECTIONS) % _DIRECTIONS
_COARSE = (_CYCLES_PER_PIXEL > 0.05) & (_CYCLES_PER_PIXEL <= 0.13)
_FINE = (_CYCLES_PER_PIXEL > 0.18) & (_CYCLES_PER_PIXEL <= 0.33)
_FINEST = (_CYCLES_PER_PIXEL > 0.33) & (_CYCLES_PER_PIXEL <= 0.5)


def noise_and_sharpness(chest: Values) -> tuple[float, float]:
    """Measure noise in grey levels, and the amplitude of fine detail as a share of coarse."""
    windows = sliding_window_view(chest, _TAPER.shape)[:: _SIDE // 2, :: _SIDE // 2]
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
    """In one direction, since motion spares the others. Noise must not pass for detail."""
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
