"""The standard deviation of white noise, from fourth differences, which cancel the motion."""

import numpy as np

from lfd.arrays import Array

_FEWEST = 12  # samples that show any noise
_MOST = 2000  # differences a channel; more add nothing


def noise_level(differences: Array) -> Array:
    """For each row of differences that white noise passes with a gain of 1."""
    # The largest fifth may be corners. Without its own, a Gaussian keeps 0.44 of its variance.
    n_kept = int(0.8 * differences.shape[1])
    kept = np.sort(differences * differences)[:, :n_kept]
    return np.asarray(np.sqrt(kept.sum(axis=1) / (0.44 * n_kept)))


def grid_noise(curves: Array, lag: int = 1) -> Array:
    """For each channel of curves (n_demos, n_channels, n_steps) on an even grid.

    Args:
        lag: The steps between the samples that are compared. Tremor shows only at a longer one.
    """
    n_demos, n_channels, n_steps = curves.shape
    if n_steps < _FEWEST * lag:
        return np.zeros(n_channels)
    some = curves[:: 1 + n_demos // 50].swapaxes(0, 1)
    stride = 1 + some.shape[1] * n_steps // _MOST
    a, b, c, d, e = (some[..., k * lag : n_steps - (4 - k) * lag : stride] for k in range(5))
    differences = (a + e - 4 * (b + d) + 6 * c) / 70**0.5
    return noise_level(differences.reshape(n_channels, a.shape[1] * a.shape[2]))
