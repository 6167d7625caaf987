"""Joining the path that is being played to a new one, with the least jerk."""

from functools import lru_cache

import numpy as np

from lfd.arrays import Array
from lfd.model import Observations
from lfd.motion.spline import Basis


def steer(basis: Basis, present: Array, wanted: Array, knot: int, pins: Observations) -> Array:
    """A path that is ``present`` up to a knot, meets the pins, and ends as ``wanted`` does.

    It differs from ``wanted`` by a quintic with a kink at each pin. Any spline is continuous to its
    second derivative, and so is this change-over.
    """
    first = knot + 3
    place, joins = _quintics(basis, knot)
    steered = wanted.copy()
    steered[first:] += joins[3:, :3] @ (present - wanted)[knot:first]
    steered[:first] = present[:first]

    ahead = pins.phase > basis.breaks[knot]
    groups: dict[bytes, list[int]] = {}  # coordinates that are pinned alike share one solve
    for index in np.unique(pins.coordinate[ahead]).tolist() if ahead.any() else ():
        own = ahead & (pins.coordinate == index)
        groups.setdefault((pins.phase + 2 * pins.derivative)[own].tobytes(), []).append(index)
    for group in groups.values():
        chosen = [np.flatnonzero(ahead & (pins.coordinate == index)) for index in group]
        phase, derivative = pins.phase[chosen[0]], pins.derivative[chosen[0]]
        rows = np.where(derivative[:, None], basis.matrix(phase, 1), basis.matrix(phase))
        at = (phase - basis.greville[knot]) / (basis.greville[-1] - basis.greville[knot])
        bare = np.maximum(place[:, None] - at, 0.0) ** (5.0 - derivative)
        kinks = (bare - joins @ np.vstack([bare[:3], bare[-3:]]))[3:]
        misses = pins.value[chosen].T - rows @ steered[:, group]
        steered[first:, group] += kinks @ np.linalg.lstsq(rows[:, first:] @ kinks, misses, 1e-14)[0]
    return steered


@lru_cache(maxsize=4)
def _quintics(basis: Basis, knot: int) -> tuple[Array, Array]:
    """The coefficients' places from a knot on, and Lagrange's polynomials for the outer three."""
    place = np.interp(basis.greville[knot:], basis.greville[[knot, -1]], [0.0, 1.0])
    nodes = np.append(place[:3], place[-3:])
    ratios = (place[:, None, None] - nodes) / (nodes[:, None] - nodes + np.eye(6))
    ratios[:, np.arange(6), np.arange(6)] = 1.0
    return place, ratios.prod(axis=2)
