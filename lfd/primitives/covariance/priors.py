"""Smooth priors over deviations from a mean, all zero at both ends of a step.

Curves here have shape (n_coordinates, n_steps, n_columns); a prior is the sum over its columns of
their outer products.
"""

from functools import lru_cache

import numpy as np

from lfd.arrays import Array, read_only
from lfd.motion.smoothing import blur, differentiate
from lfd.primitives.covariance import constants

N_LONG = 4  # columns of the long kernel
_N_WARPS = 6
_DELAY_LENGTH = 0.6  # of a step: the correlation length of a delay
_ACCELERATION_BLUR = 0.07  # of a step, as BLUR is
BLUR = 0.04
"""The share of a step over which a velocity or a variance is averaged."""


def matern_sines(place: Array, length: Array | float, n_columns: int, order: float = 2.5) -> Array:
    """A root of a Matérn kernel that is zero at 0 and 1, with an average variance of one.

    It is the kernel's sine series, ``√S(ω) sin(ω place)`` with ``ω = π, 2π, ...`` and ``S`` the
    spectral density (Solin and Särkkä, 2020).

    Args:
        length: A number, or shape (n_kernels, 1, 1) for several kernels.
    """
    frequency = np.pi * np.arange(1, n_columns + 1)
    density = (2 * order + (length * frequency) ** 2) ** -(order + 0.5)
    amplitude = np.sqrt(2 * density / density.sum(axis=-1, keepdims=True))
    # Powers of one complex number are several times quicker than as many sines.
    waves = np.exp(1j * np.pi * place)[:, None].repeat(n_columns, axis=1).cumprod(axis=1)
    return np.asarray(amplitude * waves.imag)


def shape_root(clock: Array, way: Array, length: Array | float, n_short: int) -> Array:
    """How a path strays in space; shape (n_steps, N_LONG + n_short), the smoothest first."""
    long = np.sqrt(constants.LONG_SHARE) * matern_sines(way, constants.LONG * length, N_LONG)
    place = way + constants.BY_TIME * (clock - way)
    short = matern_sines(place, constants.SHORT * length, n_short)
    return np.concatenate([long, np.sqrt(1 - constants.LONG_SHARE) * short], axis=-1)


def delays(phase: Array) -> Array:
    """A root of smooth delays with an average variance of one, shape (n_steps, n_columns)."""
    return _delays(phase.tobytes())


@lru_cache(maxsize=4)
def _delays(phase: bytes) -> Array:
    """Kept, since most skills share a grid."""
    return read_only(matern_sines(np.frombuffer(phase), _DELAY_LENGTH, _N_WARPS, order=1.5))


def warps(phase: Array, velocity: Array) -> Array:
    """What running early or late does to first order, with a total variance of one."""
    return with_variance(blur(velocity, BLUR, phase).T[:, :, None] * delays(phase), 1.0)


def timing_root(phase: Array, velocity: Array, smooth: Array, share: float) -> Array:
    """The whole timing prior, of unit variance, for demos that owe ``share`` of theirs to timing.

    Args:
        smooth: The ``warps``. To them comes the second-order term.
    """
    acceleration = differentiate(blur(velocity, _ACCELERATION_BLUR, phase), phase)
    sharper = (acceleration.T * np.sin(np.pi * phase) ** 2)[..., None]
    sharper = with_variance(sharper, constants.SHARPENING * share)
    return with_variance(np.concatenate([smooth, sharper], axis=2), 1.0)


def along_path(phase: Array, velocity: Array, spread: float) -> Array:
    """The displacement that a delay causes along the path, shape (n_steps, n_coordinates).

    It is ``spread × velocity``, at the least speed in that direction within three spreads either
    way. So it is zero near a stop or a corner, which a first-order term would overshoot.
    """
    offsets = spread * np.arange(-3, 4)[:, None]
    nearby = velocity[phase[:-1].searchsorted(phase + offsets)]
    square = np.square(velocity).sum(axis=1) + 1e-12
    kept = ((nearby * velocity).sum(axis=2).min(axis=0) / square).clip(0.0, 1.0)
    kept = np.minimum(kept, np.sqrt(np.median(square) / square))
    return np.asarray(spread * velocity * blur(kept, spread, phase)[:, None])


def variance_of(columns: Array) -> Array:
    """Each coordinate's variance, averaged over the steps."""
    variance: Array = np.einsum("dnr,dnr->d", columns, columns) / columns.shape[1]
    return variance


def with_variance(columns: Array, total: float) -> Array:
    """The columns, scaled to a total variance. Those that are all but zero stay so."""
    scaled: Array = columns * (total / (np.vdot(columns, columns) / columns.shape[1] + 1e-8)) ** 0.5
    return scaled
