"""Joining the path that is being played to a new one, with the least jerk."""

from functools import lru_cache
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.model import Observations
from lfd.motion.spline import Basis


def splice(basis: Basis, present: Array, wanted: Array, joint: int, pins: Observations) -> Array:
    """Coefficients that are ``present`` up to a knot, meet the pins, and end as ``wanted`` does.

    They differ from ``wanted`` by a minimum-jerk curve: a quintic, plus a truncated power at each
    pin. Any spline is continuous to its second derivative, and so is the result.
    """
    first, joins = joint + 3, _joins(basis, joint)
    spliced = wanted.copy()
    spliced[first:] += joins[3:, :3] @ (present - wanted)[joint:first]
    spliced[:first] = present[:first]
    if (ahead := pins.phase > basis.breaks[joint]).any():
        pins = pins.select(ahead)
        phase, order = pins.phase, pins.derivative
        rows = np.where(order[:, None], basis.matrix(phase, 1), basis.matrix(phase))
        powers = _truncated_powers(basis, joint, phase, 5.0 - order)
        shapes = (powers - joins @ np.vstack([powers[:3], powers[-3:]]))[3:]
        misses = pins.value - ((rows @ spliced) * pins.weights).sum(axis=1)
        system = (rows[:, first:] @ shapes) * (pins.weights @ pins.weights.T)
        spliced[first:] += shapes * np.linalg.lstsq(system, misses, 1e-14)[0] @ pins.weights
    return spliced


def _truncated_powers(basis: Basis, joint: int, start: Array, power: Any) -> Array:
    """Coefficients from ``joint`` on of each ``max(s − start, 0) ** power`` (de Boor and Fix)."""
    knots, length = basis.knots[joint + 1 : -1, None], 1 - basis.breaks[joint]
    left, right = (knots[1:-1] - knots[:-2]) / length, (knots[2:] - knots[1:-1]) / length
    x = np.maximum(knots[1:-1] - start, 1e-100) / length
    series = x * x + (right - left) / 3 * power * x - left * right / 6 * power * (power - 1)
    return np.asarray(x ** (power - 2) * series)


@lru_cache(maxsize=4)
def _joins(basis: Basis, joint: int) -> Array:
    """The six quintics that are 1 in one of the first or last three coefficients and 0 in five."""
    quintics = _truncated_powers(basis, joint, basis.knots[joint + 1 : joint + 2], np.arange(6.0))
    return np.asarray(quintics @ np.linalg.inv(np.vstack([quintics[:3], quintics[-3:]])))
