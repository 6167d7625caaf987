"""The standard deviation of white noise, from fourth differences, which cancel the motion."""

from collections.abc import Sequence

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


def sensor_noise(phases: Sequence[Array], signals: Sequence[Array]) -> Array:
    """For each column of signals (n_steps, n_columns) at any spacing, by divided differences."""
    times, values = [], []
    for phase, signal in list(zip(phases, signals, strict=True))[:: len(phases) // 4 + 1]:
        if len(phase) >= _FEWEST:
            windows = np.arange(0, len(phase) - 4, len(phase) // 150 + 1) + np.arange(5)[:, None]
            times.append(phase[windows])
            values.append(signal.take(windows, axis=0))
    if not times:
        return np.zeros(signals[0].shape[1])
    nodes = np.concatenate(times, axis=1)
    weights = 1 / (nodes - nodes[:, None] + np.eye(5)[:, :, None]).prod(axis=0)
    weights /= np.sqrt((weights * weights).sum(axis=0))
    return noise_level(np.einsum("jn,jnd->dn", weights, np.concatenate(values, axis=1)))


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
