"""Limit utilisation: a motion's peak velocity, acceleration and jerk over their limits."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, read_only
from lfd.constraints.limit_checks import travel
from lfd.constraints.limits import Limits
from lfd.model.spline_path import SplinePath
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw, chain_rule

# Where each smooth piece is probed. Just inside its ends, since jerk jumps there.
PROBES = np.linspace(1e-7, 1 - 1e-7, 5)[:, None]
_THROUGH_FIFTHS = np.linalg.inv((np.arange(1, 6)[:, None] / 5) ** np.arange(1, 6))
_QUINTIC_ERROR = 1.002  # covers what a quintic on each span misses of the true derivatives
_WORTH_REFINING = 0.8  # of a limit: below this at the probes, no peak between them reaches it
_CLOSE = 0.99, 1.02  # shares between which the probes cannot tell whether a limit holds
_BLOCK = 400_000  # numbers probed at once, which bounds the memory


class Curve(NamedTuple):
    """Piecewise polynomials over phase; a rotation's are its integrated angular velocity.

    Args:
        slopes: The derivatives where each span begins; shape (degree, n_coordinates, n_pieces).
    """

    basis: Basis
    slopes: Array

    @staticmethod
    def phases(basis: Basis) -> Array:
        """Where a coordinate that is no spline is sampled, to get a quintic on each span."""
        return basis.subdivided(5)

    @classmethod
    def of(cls, path: SplinePath, further: Array | None = None) -> Curve:
        """The curve of a path, and then of further coordinates that are sampled at ``phases``."""
        basis, layout = path.space.basis, path.space.layout
        n, n_plain = basis.n_spans, len(layout.plain)
        coefficients = (path.coefficients - path.coefficients[0])[:, :n_plain].T
        alive = np.stack([coefficients[:, lag : lag + n] for lag in range(4)])
        powers = np.einsum("npj,jdn->pdn", basis.polynomials[:, 1:], alive)
        sampled = [] if further is None else [further]
        if layout.rotations:
            sampled.insert(0, travel(path.position(cls.phases(basis)), layout)[:, n_plain:])
        if sampled:
            values = np.hstack(sampled).T
            samples = np.stack([values[:, k::5] - values[:, :-1:5] for k in range(1, 6)])
            quintics = np.tensordot(_QUINTIC_ERROR * _THROUGH_FIFTHS, samples, 1)
            powers = np.concatenate([np.pad(powers, [(0, 2), (0, 0), (0, 0)]), quintics], axis=1)
        factors = np.cumprod(np.arange(1.0, len(powers) + 1)[:, None] / basis.widths, axis=0)
        return cls(basis, powers * factors[:, None])

    def derivatives(self, law: TimeLaw, time: Array) -> Array:
        """Velocity, acceleration and jerk, shape (3, n_coordinates, *time.shape)."""
        states = law.at(time.ravel(), 3)
        piece = self.basis.span(states[0])
        since = states[0] - self.basis.breaks[piece]
        slopes = self.slopes.take(piece, axis=2)
        for order in range(min(3, len(slopes) - 1)):  # Taylor's series, by Horner
            term = slopes[-1]
            for higher in range(len(slopes) - 2, order - 1, -1):
                term = slopes[higher] + term * (since / (higher + 1 - order))
            slopes[order] = term
        return np.reshape(chain_rule(slopes[:3], states[1:]), (3, -1, *time.shape))

    def times(self, law: TimeLaw) -> Array:
        """The rising times between which the motion is smooth."""
        return smooth_intervals(law, self.basis)


@lru_cache(maxsize=8)  # a skill's own law serves every request, and every sample
def smooth_intervals(law: TimeLaw, basis: Basis) -> Array:
    """The times of a law's knots, and those at which it passes the knots of a basis."""
    time, phase = law.knots[:, :2].T
    breaks = basis.breaks[(basis.breaks > phase[0]) & (basis.breaks < phase[-1])]
    apart = breaks[phase[np.searchsorted(phase[:-1], breaks)] != breaks]
    return read_only(np.union1d(time, law.time_at(apart))) if apart.size else time


class Utilisation(NamedTuple):
    """The peak of each rate over its limit, on each smooth piece of a motion.

    Args:
        share: 1 is at the limit; shape (3, n_pieces).
        time: When the peak comes, likewise.
    """

    share: Array
    time: Array


class RateLimits(NamedTuple):
    """Derivative limits, and what they bound along a path: its own coordinates, or a tool's too."""

    limits: Limits
    curve: Callable[[SplinePath], Curve] = Curve.of


def utilisation(curve: Curve, law: TimeLaw, limits: Limits) -> Utilisation:
    """Measure a motion against the derivative limits at all times, not only at samples."""
    edges = curve.times(law)
    start, width = edges[:-1], np.diff(edges)
    share, time = _probe(curve, law, limits, start, width)
    # Where it is too close to call, look again at each eighth of the piece.
    close = np.flatnonzero(((share > _CLOSE[0]) & (share < _CLOSE[1])).any(axis=0))
    if close.size and share.max() < _CLOSE[1]:
        eighths = start[close] + width[close] * np.arange(8)[:, None] / 8
        fine = _probe(curve, law, limits, eighths.ravel(), np.tile(width[close] / 8, 8))
        share[:, close], time[:, close] = _worst(*np.reshape(fine, (2, 3, 8, -1)))
    return Utilisation(share, time)


def _probe(curve: Curve, law: TimeLaw, limits: Limits, start: Array, width: Array) -> Utilisation:
    probes = start + PROBES * width
    size = 1 + _BLOCK // (len(PROBES) * max(curve.slopes.shape[1], 1))
    blocks = (probes[:, first : first + size] for first in range(0, len(start), size))
    share = np.concatenate([_highest(shares(curve, law, limits, each)) for each in blocks], axis=2)
    return _worst(share, np.array([probes] * 3))


def _worst(share: Array, time: Array) -> Utilisation:
    """From shape (3, n_probes, n_pieces) to the highest of each piece."""
    at = np.arange(3)[:, None], share.argmax(axis=1), np.arange(share.shape[2])
    return Utilisation(share[at], time[at])


def _highest(share: Array) -> Array:
    """The highest of the parts' shares, with the peaks between probes where they could matter."""
    part, order, piece = np.nonzero(share.max(axis=2) > _WORTH_REFINING)
    share[part, order, :, piece] = raise_to_peaks(share[part, order, :, piece].T).T
    return np.asarray(share.max(axis=0))


def raise_to_peaks(share: Array) -> Array:
    """Values at the ``PROBES``, shape (..., 5, n_pieces), raised to the peaks between them."""
    # The parabola through three probes, at its highest between the outer two.
    before, middle, after = share[..., :-2, :], share[..., 1:-1, :], share[..., 2:, :]
    slope, curvature = np.abs(after - before) / 2, np.maximum(2 * middle - before - after, 1e-300)
    rise = np.where(slope < curvature, slope * slope / np.maximum(2 * curvature, slope), 0.0)
    middle += 1.5 * rise  # with half as much again, for peaks that are no parabolas
    return share


def shares(curve: Curve, law: TimeLaw, limits: Limits, time: Array) -> Array:
    """Each rate over its limit, shape (n_parts, 3, *time.shape)."""
    sizes = limits.sizes(curve.derivatives(law, time).swapaxes(0, 1))
    sizes /= limits.derivatives.T.reshape(-1, 3, *[1] * time.ndim)
    return sizes


def binding_limit(curve: Curve, law: TimeLaw, limits: Limits) -> str:
    """In words, the limit that the motion presses hardest, over all its time."""
    pressure = (shares(curve, law, limits, np.linspace(0.0, law.duration, 1000)) ** 8).sum(axis=2)
    part, order = np.unravel_index(pressure.argmax(), pressure.shape)
    return limits.describe(int(order), int(part))
