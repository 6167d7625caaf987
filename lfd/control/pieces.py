"""Functions of time whose future can be replaced without a jump in their first two derivatives."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array
from lfd.motion.timing import derivatives, quintics


@dataclass(frozen=True, eq=False)
class Pieces:
    """Quintics between knots. It is constant before them, and keeps its last slope after them.

    Args:
        states: Value, slope and curvature at each of ``time``; shape (3, n_values, n_knots).
    """

    time: Array
    states: Array

    @classmethod
    def steady(cls, time: float, value: Array, slope: float = 0.0) -> Pieces:
        """A single knot."""
        return cls(np.array([time]), np.array([value, 0 * value + slope, 0 * value])[..., None])

    @property
    def end(self) -> float:
        """The time of the last knot."""
        return float(self.time[-1])

    @property
    def final(self) -> Array:
        """Value, slope and curvature at the last knot, shape (3, n_values)."""
        return self.states[..., -1]

    def at(self, time: Array) -> Array:
        """The value and three derivatives, shape (4, n_values, n_steps)."""
        if len(self.time) == 1 or time.min() >= self.end:
            values = np.zeros((4, self.states.shape[1], len(time)))
            values[0] = self.final[0, :, None] + self.final[1, :, None] * (time - self.end)
            values[1] = self.final[1, :, None]
            return values
        piece = np.searchsorted(self.time, time, side="right")
        since = time - self.time[np.maximum(piece - 1, 0)]
        return derivatives(self._polynomials.take(piece, axis=2), since, 3)

    def state(self, time: float) -> Array:
        """Value, slope and curvature at one time, shape (3, n_values)."""
        return self.at(np.array([time]))[:3, :, 0]

    def value(self, time: float) -> float:
        """The first value at one time."""
        if time >= self.end:
            return float(self.states[0, 0, -1] + self.states[1, 0, -1] * (time - self.end))
        return float(self.state(time)[0, 0])

    def continued(
        self, now: float, start: float, span: float, value: Array, slope: float = 0.0
    ) -> Pieces:
        """Unchanged from ``now`` to ``start``; then ``span`` seconds to a value and a slope."""
        between = self.time[(self.time > now + 1e-9) & (self.time < start - 1e-9)]
        time = np.concatenate([[now] if now < start - 1e-9 else [], between, [start]])
        last = Pieces.steady(start + span, value, slope)
        return Pieces(np.append(time, last.time), np.dstack([self.at(time)[:3], last.states]))

    def until(self, end: float) -> Pieces:
        """Without what follows ``end``, at which it must be at rest."""
        time = np.append(self.time[self.time < end], end)
        return Pieces(time, self.at(time)[:3])

    def subdivided(self, n: int, after: float) -> Array:
        """Times that cut each piece in ``n``, from ``after`` on."""
        knots = np.arange(len(self.time))
        time = np.interp(np.arange(n * knots[-1] + 1) / n, knots, self.time)
        return time[time > after] if len(knots) > 1 else time[:0]

    @cached_property
    def _polynomials(self) -> Array:
        polynomials = np.zeros((6, self.states.shape[1], len(self.time) + 1))
        polynomials[0, :, 0], polynomials[:2, :, -1] = self.states[0, :, 0], self.final[:2]
        polynomials[..., 1:-1] = quintics(self.time, self.states)
        return polynomials
