"""Piecewise quintics, the time law ``s(t)`` that is one, and the chain rule."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, read_only
from lfd.errors import LfdError

_RAMP_SHARE = 0.08
_LONGEST_RAMP = 0.5  # seconds

# From value, slope and curvature at both ends of a unit interval to the coefficients of u**0..5.
_QUINTIC = np.array(
    [
        [1, 0, 0, 0, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [-10, -6, -1.5, 10, -4, 0.5],
        [15, 8, 1.5, -15, 7, -1],
        [-6, -3, -0.5, 6, -3, 0.5],
    ]
)
# The k-th derivative of t**p is _FACTORS[k, p] * t**_EXPONENTS[k, p].
_FACTORS = np.array([[1.0, 1, 1, 1, 1, 1], [0, 1, 2, 3, 4, 5], [0, 0, 2, 6, 12, 20]])
_EXPONENTS = np.maximum(np.arange(6.0) - np.arange(3)[:, None], 0)


@dataclass(frozen=True, eq=False)
class PiecewiseQuintic:
    """Quintic Hermite spline over time: constant before its knots, and linear after them.

    Args:
        states: Value and two derivatives at each of ``time``; shape (3, n_values, n_knots).
    """

    time: Array
    states: Array

    @classmethod
    def line(cls, time: float, value: Array, slope: float = 0.0) -> PiecewiseQuintic:
        """A single knot."""
        return cls(np.array([time]), np.array([value, 0 * value + slope, 0 * value])[..., None])

    @property
    def end(self) -> float:
        """The time of the last knot."""
        return float(self.time[-1])

    @property
    def final(self) -> Array:
        """The state at the last knot, shape (3, n_values)."""
        return self.states[..., -1]

    def at(self, time: Array, order: int = 3) -> Array:
        """The values and their derivatives, shape (order + 1, n_values, n_steps)."""
        if time.min(initial=np.inf) >= self.end:
            values = np.zeros((4, self.states.shape[1], len(time)))
            values[0] = self.final[0, :, None] + self.final[1, :, None] * (time - self.end)
            values[1] = self.final[1, :, None]
            return values[: order + 1]
        piece = self.time.searchsorted(time, side="right")
        terms, since = self._polynomials.take(piece, axis=2), time - self._starts[piece]
        for known in range(order + 1):  # Horner's scheme, repeated, gives the Taylor coefficients
            for power in range(4, known - 1, -1):
                terms[power] += terms[power + 1] * since
        terms[2] *= 2
        terms[3] *= 6
        return terms[: order + 1]

    def state(self, time: float) -> Array:
        """The values and two derivatives at one time, shape (3, n_values)."""
        piece = int(self.time.searchsorted(time, side="right"))
        powers = (time - self._starts[piece]) ** _EXPONENTS
        return np.asarray((_FACTORS * powers) @ self._polynomials[..., piece])

    def value(self, time: float) -> float:
        """The first value at one time, in plain floats: a control loop asks at each tick."""
        if (since := time - self.time.item(-1)) >= 0:
            return float(self.states.item(0, 0, -1) + self.states.item(1, 0, -1) * since)
        piece = self.time.searchsorted(time, "right")
        a, b, c, d, e, f = self._polynomials[:, 0, piece].tolist()
        since = time - self._starts.item(piece)
        return float(a + since * (b + since * (c + since * (d + since * (e + since * f)))))

    def continued(
        self, now: float, start: float, span: float, value: Array, slope: float = 0.0
    ) -> PiecewiseQuintic:
        """Unchanged from ``now`` to ``start``; then ``span`` seconds to a value and a slope."""
        kept = (self.time > now + 1e-9) & (self.time < start - 1e-9)
        time = [*self.time[kept], start, start + span]
        states = [self.states[..., kept], self.state(start), self.line(0.0, value, slope).states]
        if now < start - 1e-9:
            time, states = [now, *time], [self.state(now), *states]
        return PiecewiseQuintic(np.array(time), np.dstack(states))

    def until(self, end: float) -> PiecewiseQuintic:
        """Without what follows ``end``, at which it must be at rest."""
        time = np.append(self.time[self.time < end], end)
        return PiecewiseQuintic(time, self.at(time, 2))

    def plus(self, other: PiecewiseQuintic, now: float) -> PiecewiseQuintic:
        """The sum of the two from ``now`` on."""
        if self.end <= now and not self.final.any():
            return other
        time = np.sort(np.concatenate([[now], self.time, other.time]))
        time = time[time >= now]
        time = time[np.append(time[1:] - time[:-1] > 1e-9, True)]
        return PiecewiseQuintic(time, self.at(time, 2) + other.at(time, 2))

    def delayed(self, seconds: float) -> PiecewiseQuintic:
        """The same values, later."""
        return PiecewiseQuintic(self.time + seconds, self.states)

    def raised(self, by: Array | float) -> PiecewiseQuintic:
        """With a constant added to each value."""
        states = self.states.copy()
        states[0] += np.reshape(by, (-1, 1))
        return PiecewiseQuintic(self.time, states)

    def stretched(self, factor: float) -> PiecewiseQuintic:
        """The same values at ``factor`` times the time."""
        return PiecewiseQuintic(
            self.time * factor, self.states / factor ** _EXPONENTS[0, :3, None, None]
        )

    def control_points(self, after: float) -> Array:
        """Bézier points, whose hull holds the values from a time on; shape (n_points, n_values)."""
        first = max(int(self.time.searchsorted(after, side="right")) - 1, 0)
        states, step = self.states[..., first:], np.diff(self.time[first:]) / 5
        points = [states[0]]
        for (value, slope, curvature), h in ((states[..., :-1], step), (states[..., 1:], -step)):
            points += [value + h * slope, value + h * (2 * slope + 1.25 * h * curvature)]
        return np.hstack(points).T

    def subdivided(self, n: int, after: float) -> Array:
        """Times that cut each piece in ``n``, from ``after`` on."""
        steps = (self.time[1:] - self.time[:-1])[:, None] * (np.arange(n) / n)
        time = np.concatenate([(self.time[:-1, None] + steps).ravel(), self.time[-1:]])
        return time[time > after] if len(self.time) > 1 else time[:0]

    @cached_property
    def _starts(self) -> Array:
        return np.concatenate([self.time[:1], self.time])

    @cached_property
    def _polynomials(self) -> Array:
        """Shape (6, n_values, n_knots + 1), each in the time since its own start."""
        states, time = self.states, self.time
        polynomials = np.zeros((6, states.shape[1], len(time) + 1))
        powers = (time[1:] - time[:-1]) ** _EXPONENTS[0, :, None, None]
        before, after = states[..., :-1] * powers[:3], states[..., 1:] * powers[:3]
        # Relative to the piece's own start, so that short pieces lose no digits.
        after[0] -= before[0]
        before[0] = 0.0
        unit = _QUINTIC @ np.concatenate([before, after]).reshape(6, -1)
        polynomials[..., 1:-1] = unit.reshape(6, *before.shape[1:]) / powers
        polynomials[0, :, 0], polynomials[0, :, 1:] = states[0, :, 0], states[0]
        polynomials[1, :, -1] = states[1, :, -1]
        return polynomials


@dataclass(frozen=True, eq=False)
class TimeLaw:
    """A rising piecewise quintic ``s(t)``, continuous to its second derivative.

    Args:
        knots: Shape (n_knots, 4): time, phase, and the phase's first two time derivatives.
    """

    knots: Array

    def __post_init__(self) -> None:
        read_only(self.knots)

    @classmethod
    def eased(cls, duration: float, speed: Array) -> TimeLaw:
        """An even pace that starts from rest and comes to rest.

        Where the path is slow at its ends, the ramps make up the time that they lose, so the rest
        keeps the demonstrated timing. Where it is fast, the whole motion makes it up.

        Args:
            speed: Of the path, on an even grid over phase, in any unit.
        """
        ramp = min(_RAMP_SHARE, _LONGEST_RAMP / duration)
        near = 1 + int(ramp * len(speed))
        at_ends = max(speed[:near].max(), speed[-near:].max()) / max(speed.max(), 1e-300)
        moving = np.interp(at_ends, [0.1, 0.2], [0.0, 1.0])
        lag = moving * ramp / 2
        ramp *= 2 - moving  # making up time takes longer, if it is to be as gentle
        pace = 1 / (1 - 2 * lag)
        phase = pace * (ramp - lag)
        knots = [[0, 0, 0, 0], [ramp, phase, pace, 0], [1 - ramp, 1 - phase, pace, 0], [1, 1, 0, 0]]
        return cls(np.array(knots, dtype=float)).lasting(duration)

    @classmethod
    def held(cls, phase: float, time: float = 0.0) -> TimeLaw:
        """A law that stays at one phase."""
        return cls(np.array([[time, phase, 0.0, 0.0]]))

    @property
    def duration(self) -> float:
        """Seconds."""
        return float(self.knots[-1, 0])

    def lasting(self, duration: float) -> TimeLaw:
        """The same law, evenly slowed down or sped up."""
        if not 1e-9 <= duration <= 1e12:
            raise LfdError(f"A duration of {duration:g} s is out of range. Give it in seconds.")
        stretch = duration / self.duration
        knots = self.knots * [stretch, 1.0, 1 / stretch, 1 / stretch**2]
        knots[-1, 0] = duration
        return TimeLaw(knots)

    def resumed(self, phase: float, ramp: float) -> TimeLaw:
        """A law that leaves a phase from rest, and joins this one ``ramp`` seconds past it."""
        if phase <= self.knots[0, 1] or phase >= 1:
            return self if phase < 1 else TimeLaw.held(1.0, self.duration)
        junction = min(float(self.time_at(phase)) + ramp, self.duration)
        state = self.at(np.array([junction]), 2)[:, 0]
        span = min(2 * (state[0] - phase) / max(state[1], 1e-12), 4 * ramp)
        later = self.knots[self.knots[:, 0] > junction + 1e-9]
        return TimeLaw(np.vstack([[junction - span, phase, 0.0, 0.0], [junction, *state], later]))

    def in_motion(self, start: bool, end: bool) -> TimeLaw:
        """The law without the ramp at the chosen ends, in the same time."""
        knots = self.knots.copy()
        if start and knots[0, 2] == 0:
            knots[0] = [knots[1, 0] - knots[1, 1] / knots[1, 2], 0, knots[1, 2], 0]
        if end and knots[-1, 2] == 0:
            knots[-1] = [knots[-2, 0] + (1 - knots[-2, 1]) / knots[-2, 2], 1, knots[-2, 2], 0]
        knots[:, 0] -= knots[0, 0]
        return TimeLaw(knots).lasting(self.duration)

    @cached_property
    def curve(self) -> PiecewiseQuintic:
        """The phase over time."""
        return PiecewiseQuintic(self.knots[:, 0].copy(), self.knots[:, 1:].T[:, None])

    def at(self, time: Array, order: int = 0) -> Array:
        """The phase and its first ``order`` time derivatives, shape (order + 1, n_steps)."""
        states = self.curve.at(time, order)[:, 0]
        np.clip(states[0], 0.0, 1.0, out=states[0])
        # Controllers test the final velocity against zero, so rounding must not show there.
        states[:3, time >= self.duration] = self.knots[-1, 1 : order + 2, None]
        return states

    def time_at(self, phase: ArrayLike) -> Array:
        """The times at which these phases are reached, in their shape."""
        phases = np.asarray(phase, dtype=float)
        flat = phases.ravel()
        piece = np.searchsorted(self.knots[1:-1, 1], flat, side="right")
        low, high = self.knots[piece, 0], self.knots[piece + 1, 0]
        time = np.interp(flat, self.knots[:, 1], self.knots[:, 0])
        for _ in range(60):  # Newton's method, bisecting wherever it leaves its bracket
            reached, rate = self.at(time, 1)
            miss = reached - flat
            done = np.abs(miss) < 1e-14
            if done.all():
                break
            low, high = np.where(miss < 0, time, low), np.where(miss > 0, time, high)
            step = time - miss / np.maximum(rate, 1e-300)
            step = np.where((low < step) & (step < high), step, (low + high) / 2)
            time = np.where(done, time, step)
        return np.reshape(time, phases.shape).astype(float)


def chain_rule(outer: Array, inner: Array) -> Array:
    """The first two or three derivatives of ``f(g(t))``, by Faà di Bruno's formula.

    Args:
        outer: ``f'``, ``f''`` and perhaps the third, along the first axis.
        inner: At least as many of ``g``, each of which broadcasts to one of ``outer``.
    """
    squared = inner[0] * inner[0]
    composed = np.empty(outer.shape)
    np.multiply(outer[0], inner[0], out=composed[0])
    np.multiply(outer[1], squared, out=composed[1])
    composed[1] += outer[0] * inner[1]
    if len(outer) > 2:
        np.multiply(outer[2], squared * inner[0], out=composed[2])
        composed[2] += outer[1] * (3 * inner[0] * inner[1]) + outer[0] * inner[2]
    return composed


def fit_delay(lead: Array, velocity: Array) -> float:
    """A servo's delay, by least squares on ``lead = delay * velocity``; never negative."""
    return float(max((lead * velocity).sum(), 0.0) / (np.square(velocity).sum() or 1.0))
