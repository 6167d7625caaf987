"""Penalised regression splines, with knots and smoothness chosen from the data."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from lfd.arrays import Array, Mask
from lfd.motion.spline import Basis, Window

COARSEST, _FINE = Basis(48), Basis(96)
FINE_DETAIL = 5e-4  # of a channel's range: detail that all demos share is kept down to this
_SHARED = 25.0  # how many times the variance of chance it takes to call a detail shared
_NARROWEST = 1 / 200  # of phase: a span that only a keypoint asks for
_FEWEST_STEPS = 4  # samples in a span


def common_grid(phases: Sequence[Array]) -> Array:
    """An even grid that loses nothing of the densest demo."""
    longest = max(map(len, phases))
    n_steps = longest if longest >= 400 else max(2 * longest - 1, 201)
    return np.linspace(0.0, 1.0, n_steps)


def common_basis(bases: Sequence[Basis]) -> Basis:
    """The knots of all, but for those that would leave a sliver of a span."""
    breaks = max(bases, key=lambda basis: basis.n_spans).breaks
    for basis in bases:
        own = np.minimum(basis.widths[1:], basis.widths[:-1])
        span = Basis(breaks).span(inner := basis.breaks[1:-1])
        room = np.minimum(inner - breaks[span], breaks[span + 1] - inner)
        breaks = np.union1d(breaks, inner[room > 0.6 * own])
    return Basis(breaks)


def initial_basis(marks: Iterable[float], n_steps: int, fewest: int = 4) -> Basis:
    """Spans about as wide as the coarsest, with a knot at each mark and ``fewest`` between two."""
    narrowest, kept = max(_NARROWEST, _FEWEST_STEPS / (n_steps - 1)), [0.0]
    for mark in sorted(marks):
        if kept[-1] + narrowest <= mark <= 1 - narrowest:
            kept.append(mark)
    if len(kept) == 1:
        return COARSEST
    lengths = np.diff([*kept, 1.0])
    counts = np.maximum(np.rint(COARSEST.n_spans * lengths), fewest)
    counts = np.append(0, np.minimum(counts, np.floor(lengths / narrowest + 1e-9)).cumsum())
    return Basis(np.interp(np.arange(counts[-1] + 1), counts, [*kept, 1.0]))


def refine_basis(basis: Basis, curves: Array, tolerance: Array, fine: Array) -> tuple[Basis, Array]:
    """Halve spans until they hold the mean of curves (n_demos, n_steps, n_columns) on an even grid.

    Args:
        tolerance: How far the spline may lie from the mean, for each column.
        fine: Likewise, where all demos leave the spline in the same way.

    Returns:
        Also the most that it loses of each column, which is more where the samples are too few.
    """
    phase, mean = np.linspace(0.0, 1.0, curves.shape[1]), curves.mean(axis=0)
    while True:
        firsts = phase.searchsorted(basis.breaks[:-1] - 1e-13)
        if basis == COARSEST and _is_short(basis, len(phase)):  # most fits need no other
            windows = [window for window, _, _ in _kept_spectra(basis, len(phase))]
        else:
            windows = list(basis.windows(phase, most=24))
        lost = np.maximum.reduceat(np.abs(_residual(basis, windows, mean, phase)), firsts)
        too_coarse, doubtful = lost > tolerance, ((lost > fine) & (lost <= tolerance)).any(axis=0)
        if len(curves) > 1 and doubtful.any():
            some = curves[:: 1 + (len(curves) - 1) // 8, :, doubtful].swapaxes(0, 1)
            residuals = _residual(basis, windows, some, phase)
            signal = np.add.reduceat(np.square(residuals.mean(axis=1)), firsts)
            chance = np.add.reduceat(residuals.var(axis=1), firsts) / (some.shape[1] - 1)
            chance = np.maximum.reduce(_neighbourhood(chance))
            too_coarse[:, doubtful] |= (lost > fine)[:, doubtful] & (signal > _SHARED * chance)
        room = basis.widths * (len(phase) - 1) >= 2 * _FEWEST_STEPS
        if not (split := too_coarse.any(axis=1) & room).any():
            return basis, lost.max(axis=0)
        basis = _halve(basis, split)
        # Graded spans keep a sharp feature from ringing in a wide neighbour.
        while (steep := basis.widths > 2.5 * np.minimum.reduce(_neighbourhood(basis.widths))).any():
            if not (steep := steep & (basis.widths * (len(phase) - 1) >= 2 * _FEWEST_STEPS)).any():
                break
            basis = _halve(basis, steep)


def _neighbourhood(values: Array) -> list[Array]:
    """The values before, at and after each span."""
    padded = np.concatenate([values[:1], values, values[-1:]])
    return [padded[:-2], values, padded[2:]]


def _halve(basis: Basis, spans: Mask) -> Basis:
    return Basis(np.union1d(basis.breaks, basis.grid[1::2][spans]))


def _residual(basis: Basis, windows: Iterable[Window], values: Array, phase: Array) -> Array:
    """What the least-squares spline leaves of values (n_steps, ...)."""
    flat = values.reshape(len(values), -1)
    coefficients = np.zeros((basis.size, flat.shape[1]))
    for steps, functions, design, gram, share in windows:
        coefficients[functions] += share * np.linalg.solve(gram, design.T @ flat[steps])
    return values - basis.evaluate(coefficients, phase).reshape(values.shape)


def smooth(basis: Basis, curves: Array, noise: Array) -> Array:
    """Penalised splines through (n_demos, n_steps, n_columns); (n_demos, size, n_columns).

    In each column, the mean and the deviations from it each get the penalty on jerk that minimises
    their estimated error (Mallows' Cp).

    Args:
        noise: For each column, the standard deviation that noise gives one step of the mean.
    """
    n_demos, n_steps, n_columns = curves.shape
    coefficients = np.zeros((n_demos, basis.size, n_columns))
    short = _is_short(basis, n_steps)
    for window, axes, passed in (_kept_spectra if short else _spectra)(basis, n_steps):
        values = curves if len(window.steps) == n_steps else curves[:, window.steps]
        spectra = axes.T @ np.tensordot(window.design, values, (0, 1)).swapaxes(0, 1)
        mean = spectra.mean(axis=0)
        cost = np.outer(3 * passed.sum(axis=1), noise**2)
        kept = mean * passed[((1 - passed) ** 2 @ mean**2 + cost).argmin(axis=0)].T
        if n_demos > 1:
            spectra -= mean
            risk = (1 - passed) ** 2 @ np.square(spectra).mean(axis=0) + (n_demos - 1) * cost
            kept = kept + spectra * passed[risk.argmin(axis=0)].T
        coefficients[:, window.functions] += window.share * (axes @ kept)
    return coefficients


def _is_short(basis: Basis, n_steps: int) -> bool:
    """Whether its matrices are small enough to keep."""
    return basis.n_spans * n_steps < 1_000_000


def _spectra(basis: Basis, n_steps: int) -> Iterable[tuple[Window, Array, Array]]:
    """For each window, the coefficients of orthonormal curves, and what each penalty keeps."""
    # Each span's jerk counts in units of its own width, so that a fine span may be sharp.
    jerks = basis.polynomials[:, 3]
    for window in basis.windows(np.linspace(0.0, 1.0, n_steps)):
        whiten = np.linalg.inv(np.linalg.cholesky(window.gram)).T
        n, first = len(whiten) - 3, window.functions.start
        jerk = sum(jerks[first : first + n, k, None] * whiten[k : k + n] for k in range(4))
        jerk = jerk * np.sqrt(basis.widths[first : first + n, None])
        roughness, axes = np.linalg.eigh(jerk.T @ jerk)
        penalties = np.append(0.0, np.logspace(-1, 7, 25)) / roughness[-1]
        yield window, whiten @ axes, 1 / (1 + penalties[:, None] * np.maximum(roughness, 0.0))


@lru_cache(maxsize=5)
def _kept_spectra(basis: Basis, n_steps: int) -> Iterable[tuple[Window, Array, Array]]:
    return list(_spectra(basis, n_steps))


def blur(curves: Array, width: float, phase: Array | None = None) -> Array:
    """A Gaussian average over ``width`` of phase, for curves (n_steps, ...).

    Args:
        phase: Rising from 0 to 1; an even grid if left out.
    """
    phase = np.linspace(0.0, 1.0, len(curves)) if phase is None else phase
    if len(phase) <= len(_FINE.grid):
        return _kept_weights(phase.tobytes(), width) @ curves
    # Through a fixed number of nodes, so that the cost is linear.
    return _FINE.evaluate(_weights(_FINE.greville, phase, width) @ curves, phase)


@lru_cache(maxsize=16)
def _kept_weights(phase: bytes, width: float) -> Array:
    return _weights(np.frombuffer(phase), np.frombuffer(phase), width)


def _weights(nodes: Array, phase: Array, width: float) -> Array:
    weights = np.exp(-0.5 * np.minimum(((nodes[:, None] - phase) / width) ** 2, 200.0))
    weights *= np.gradient(phase)
    normalised: Array = weights / weights.sum(axis=1, keepdims=True)
    return normalised


def differentiate(curves: Array, phase: Array) -> Array:
    """Central differences of curves (n_steps, n_columns), and one-sided ones at the ends."""
    steps = np.arange(len(phase))
    before, after = np.maximum(steps - 1, 0), np.minimum(steps + 1, len(phase) - 1)
    return np.asarray((curves[after] - curves[before]) / (phase[after] - phase[before])[:, None])


def integrate(rate: Array, phase: Array) -> Array:
    """The running integral of positive rates (n_steps, ...), scaled to rise from 0 to 1."""
    done = np.zeros(rate.shape)
    np.cumsum(((rate[1:] + rate[:-1]).T * np.diff(phase)).T, axis=0, out=done[1:])
    return np.asarray(done / done[-1])


def smooth_step(share: Array) -> Array:
    """``3u² − 2u³`` between 0 and 1, and flat outside."""
    u = share.clip(0.0, 1.0)
    return np.asarray(u * u * (3 - 2 * u))
