"""Joining the path that is being played to a new one, with the least jerk."""

from functools import lru_cache
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.model import Observations
from lfd.motion.spline import Basis

FEWEST_SPANS = 6
"""That it takes to go over from one path to another."""


def splice(basis: Basis, present: Array, new: Array, spans: range, pins: Observations) -> Array:
    """Coefficients that go over from ``present`` to ``new`` within some spans, meeting the pins.

    They differ from ``new`` by a minimum-jerk curve: a quintic, plus a truncated power at each
    pin. Any spline is continuous to its second derivative, and so is the result.
    """
    junction, first, stop = spans.start, spans.start + 3, spans.stop + 3
    spliced, joins = new.copy(), _joins(basis, spans)
    spliced[first:stop] += joins[3:, :3] @ (present - new)[junction:first]
    spliced[:first] = present[:first]
    ahead = (pins.phase > basis.breaks[junction]) & (pins.phase < basis.breaks[spans.stop])
    if ahead.any():
        pins = pins.select(ahead)
        phase, order = pins.phase, pins.derivative
        rows = basis.matrix(phase, order)
        powers = _truncated_powers(basis, spans, phase, 5.0 - order)
        shapes = (powers - joins @ np.vstack([powers[:3], powers[-3:]]))[3:]
        misses = pins.value - ((rows @ spliced) * pins.weights).sum(axis=1)
        system = (rows[:, first:stop] @ shapes) * (pins.weights @ pins.weights.T)
        spliced[first:stop] += shapes * np.linalg.lstsq(system, misses, 1e-14)[0] @ pins.weights
    return spliced


def _truncated_powers(basis: Basis, spans: range, start: Array, power: Any) -> Array:
    """Coefficients on the spans of each ``max(s − start, 0) ** power`` (de Boor and Fix)."""
    knots = basis.knots[spans.start + 1 : spans.stop + 6, None]
    length = basis.breaks[spans.stop] - basis.breaks[spans.start]
    left, right = (knots[1:-1] - knots[:-2]) / length, (knots[2:] - knots[1:-1]) / length
    x = np.maximum(knots[1:-1] - start, 1e-100) / length
    series = x * x + (right - left) / 3 * power * x - left * right / 6 * power * (power - 1)
    return np.asarray(x ** (power - 2) * series)


@lru_cache(maxsize=4)
def _joins(basis: Basis, spans: range) -> Array:
    """The six quintics that are 1 in one of the first or last three coefficients and 0 in five."""
    quintics = _truncated_powers(basis, spans, basis.knots[[spans.start + 1]], np.arange(6.0))
    return np.asarray(quintics @ np.linalg.inv(np.vstack([quintics[:3], quintics[-3:]])))
