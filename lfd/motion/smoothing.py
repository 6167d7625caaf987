"""From noisy samples to splines, with resolution and smoothness chosen from the data."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from lfd.arrays import Array
from lfd.motion.spline import Basis

COARSEST = Basis(48)
_FINEST = 768  # spans
_KEYFRAMES = 12  # with fewer samples than this, every one is meant


def common_grid(phases: Sequence[Array]) -> Array:
    """An even grid that loses nothing of the densest demo, up to what the finest basis holds."""
    longest = max(map(len, phases))
    n_steps = longest if longest >= 400 else max(2 * longest - 1, 201)
    return np.linspace(0.0, 1.0, min(n_steps, 8 * _FINEST + 1))


def common_basis(bases: Sequence[Basis]) -> Basis:
    """The knots of all, but for those that would leave a sliver of a span."""
    breaks = max(bases, key=lambda basis: basis.n_spans).breaks
    for basis in bases:
        own = np.minimum(basis.widths[1:], basis.widths[:-1])
        span = Basis(breaks).span(inner := basis.breaks[1:-1])
        room = np.minimum(inner - breaks[span], breaks[span + 1] - inner)
        breaks = np.union1d(breaks, inner[room > 0.6 * own])
    return Basis(breaks)


def sensor_noise(phases: Sequence[Array], signals: Sequence[Array]) -> Array:
    """The standard deviation of white noise in each column, from fourth divided differences."""
    squares = []
    for phase, values in list(zip(phases, signals, strict=True))[:: len(phases) // 4 + 1]:
        if len(phase) >= _KEYFRAMES:
            windows = np.arange(0, len(phase) - 4, len(phase) // 150 + 1)[:, None] + np.arange(5)
            nodes = phase[windows.T]
            weights = 1 / (nodes - nodes[:, None] + np.eye(5)[:, :, None]).prod(axis=0)
            weights /= np.sqrt((weights * weights).sum(axis=0))
            squares.append(np.einsum("jn,njd->nd", weights, values.take(windows, axis=0)) ** 2)
    if not squares:
        return np.zeros(signals[0].shape[1])
    ranked = np.sort(np.vstack(squares), axis=0)
    # The largest fifth may be corners. Without its own, a Gaussian keeps 0.44 of its variance.
    noise: Array = np.sqrt(ranked[: int(0.8 * len(ranked))].mean(axis=0) / 0.44)
    return noise


def resolution(curves: Array, tolerance: Array) -> tuple[Basis, Array]:
    """The coarsest basis that holds curves, given on an even grid, within a tolerance a column.

    Also what it loses of each column, as an RMS, if even the finest basis is too coarse.
    """
    basis = COARSEST
    while 2 * basis.n_spans <= len(curves) // 2 or basis.n_spans == _FINEST:
        design, axes, _ = _spectrum(basis, len(curves))
        lost = curves - design @ (axes @ (axes.T @ (design.T @ curves)))
        if basis.n_spans == _FINEST:
            return basis, lost.std(axis=0)
        if (np.abs(lost) <= tolerance).all():
            break
        basis = Basis(2 * basis.n_spans)
    return basis, np.zeros(curves.shape[1])


def smooth(basis: Basis, curves: Array, noise: Array) -> Array:
    """Penalised splines through (n_demos, n_steps, n_columns); (n_demos, size, n_columns).

    Each column gets the penalty that minimises the estimated error of the demos' mean (Mallows).

    Args:
        noise: For each column, the standard deviation that noise gives one step of that mean.
    """
    design, axes, passed = _spectrum(basis, curves.shape[1])
    spectra = axes.T @ np.tensordot(design, curves, (0, 1)).swapaxes(0, 1)
    risk = (1 - passed) ** 2 @ spectra.mean(axis=0) ** 2 + np.outer(
        3 * passed.sum(axis=1), noise**2
    )
    coefficients: Array = axes @ (spectra * passed[risk.argmin(axis=0)].T)
    return coefficients


@lru_cache(maxsize=5)
def _spectrum(basis: Basis, n_steps: int) -> tuple[Array, Array, Array]:
    """Design matrix, coefficients of orthonormal curves, and what each penalty keeps of those."""
    design = basis.matrix(np.linspace(0.0, 1.0, n_steps))
    whiten = np.linalg.inv(np.linalg.cholesky(design.T @ design)).T
    jerk = np.diff(whiten, 3, axis=0)
    roughness, axes = np.linalg.eigh(jerk.T @ jerk)
    penalties = np.append(0.0, np.logspace(-1, 7, 25)) / roughness[-1]
    return design, whiten @ axes, 1 / (1 + penalties[:, None] * np.maximum(roughness, 0.0))


def blur(curves: Array, width: float) -> Array:
    """A Gaussian average over ``width`` of phase, for curves (n_steps, ...) on an even grid."""
    return _blur(len(curves), width) @ curves


@lru_cache(maxsize=8)
def _blur(n_steps: int, width: float) -> Array:
    phase = np.linspace(0.0, 1.0, n_steps)
    weights = np.exp(-0.5 * np.minimum(((phase[:, None] - phase) / width) ** 2, 200.0))
    normalised: Array = weights / weights.sum(axis=1, keepdims=True)
    return normalised
