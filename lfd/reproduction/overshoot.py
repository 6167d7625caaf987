"""The overshoot clamp: keep a posterior from swinging past what was asked.

A Gaussian extrapolates: lift a path just before its goal by twenty standard deviations, and it
expects the middle to lie twenty of its own, far larger, ones higher. So a path may only move within
the demos' band, or about as far as the via-points themselves lie from it.
"""

from dataclasses import replace

import numpy as np

from lfd.arrays import Array, Indices
from lfd.model import Mode, Observations
from lfd.model.factor import Factor
from lfd.stats.qp import solve_qp

_OVERSHOOT = 0.2  # of the span of the offsets that were asked for
_TOLERATED = 0.5  # likewise: a path that passes them and its band by more is refused
_COAST = 0.25  # of phase: for how long a velocity that was asked for may carry on
_NEAR_END = 0.12  # of phase: an end follows a via-point that lies closer than this
_MOST_STEPS = 200  # at which a path is bounded
_STIFFEST = 1e-4  # of the largest spread: what varies less is not bent, since it would be jerky


def clamp_overshoot(prior: Mode, posterior: Mode, seen: Observations, band: Array) -> Mode:
    """The posterior, with the most probable mean among those that do not swing.

    Args:
        band: How far the path may move in any case, on the basis' grid and in the factor's unit.
    """
    basis, unit = prior.basis, prior.unit
    steps = np.linspace(0, len(band) - 1, min(len(band), _MOST_STEPS)).round().astype(np.intp)
    phase, band = basis.grid[steps], band[steps]
    shift = basis.on_grid(posterior.mean - prior.mean)[steps] / unit
    row, coordinate = np.nonzero(seen.weights)
    asked = seen.select(row)._replace(weights=np.eye(len(unit))[coordinate])
    offset = (posterior.expected(asked) - prior.expected(asked)) / unit[coordinate]
    # An end that lies at a grasp or a release goes where that does.
    free_ends = [end for end in (0, -1) if not prior.at_stops(phase[[end]]).any()]
    mean, design = posterior.mean.copy(), basis.matrix(phase)
    for index in sorted(set(coordinate.tolist())):
        own, moved = coordinate == index, shift[:, index]
        at, derivative = asked.phase[own], asked.derivative[own]
        low, high, margin = _room(phase, free_ends, at, derivative, offset[own])
        low, high = np.minimum(low, -band[:, index]), np.maximum(high, band[:, index])
        if ((moved < low) | (moved > high)).any():
            # Holding it back in one place must not make it rebound in another.
            low = np.maximum(low, np.minimum(moved, 0.0) - margin / 2)
            high = np.minimum(high, np.maximum(moved, 0.0) + margin / 2)
            change = _least_change(posterior.factor, index, design, low - moved, high - moved)
            mean[:, index] += unit[index] * change
    return replace(posterior, mean=mean)


def excess_overshoot(prior: Mode, met: Mode, rows: Observations, band: Array) -> Array:
    """How much further each coordinate passes its own rows than allowed, in its range.

    One that no row weighs may follow as far as any other is asked to go.
    """
    size = np.abs(rows.weights) @ met.scale
    offset = (rows.value - prior.expected(rows)) / np.where(size > 0, size, np.inf)
    offset *= _COAST**rows.derivative
    weighed = rows.weights != 0
    direct = (rows.weights == 1) & ((rows.derivative == 0) & (weighed.sum(axis=1) == 1))[:, None]
    own = np.where(direct, offset[:, None], 0.0)
    either_way = np.abs(offset[:, None] * ((weighed & ~direct) | ~direct.any(axis=0))).max(axis=0)
    low = np.minimum(own.min(axis=0), -either_way)
    high = np.maximum(own.max(axis=0), either_way)
    shift = met.basis.on_grid(met.mean - prior.mean) / met.unit
    beyond = (np.maximum(shift - high, low - shift) - band).max(axis=0)
    return np.asarray(beyond - _TOLERATED * (high - low))


def _room(
    phase: Array, free_ends: list[int], at: Array, derivative: Indices, offset: Array
) -> tuple[Array, Array, float]:
    """How far down and up a coordinate's offsets may carry it, and the margin in that."""
    placed = offset * (derivative == 0)
    low, high = placed.min(initial=0.0), placed.max(initial=0.0)
    margin = _OVERSHOOT * (high - low) + _COAST * np.abs(offset - placed).max(initial=0.0)
    lower, upper = np.full(len(phase), low - margin), np.full(len(phase), high + margin)
    for end in free_ends:
        nearness = np.exp(-np.square((at - phase[end]) / _NEAR_END))
        upper[end] = np.abs(placed * nearness).max(initial=0.0) + margin / 4
        lower[end] = -upper[end]
    return lower, upper, float(margin)


def _least_change(factor: Factor, coordinate: int, design: Array, low: Array, high: Array) -> Array:
    """The most probable coefficients whose curve ``design @ c`` is within bounds; 0 if none is."""
    # The principal axes are found among the coefficients or among the steps, whichever are fewer.
    n_steps, size = design.shape
    inner = np.eye(size) if size < n_steps else design
    cross = factor.cross_covariance(coordinate, inner)
    variance, axes = np.linalg.eigh(inner @ cross)
    free = variance > _STIFFEST**2 * variance[-1]
    # The solver's tolerances are absolute, so rows and bounds are brought near 1.
    root = cross @ (axes[:, free] / np.sqrt(variance[free] * variance[-1]))
    unit = np.maximum(low, -high).max()
    z = solve_qp(design @ root, low / unit, high / unit)
    return np.zeros(size) if z is None else np.asarray(root @ z * unit)
