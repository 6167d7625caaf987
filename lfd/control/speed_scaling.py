"""Speed scaling: the time scaling ``τ(t)`` from seconds to nominal time, within the limits."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import TOLERANCE, central_differences
from lfd.constraints.limits import ORDERS, Limits
from lfd.control.braking import brake_hardest
from lfd.control.reference import FOUR_SAMPLES, STEP, Reference, Stencil
from lfd.kinematics.tree import pose_error
from lfd.model import SplinePath
from lfd.motion.timing import PiecewiseQuintic, chain_rule
from lfd.reproduction.retiming.topp import SpeedGrid
from lfd.reproduction.retiming.utilisation import PROBES, raise_to_peaks, smooth_intervals
from lfd.reproduction.tool_limits import Tool

RAMP = 0.3
"""Seconds for a change of speed, unless the limits ask for more."""

_LONGER = 1.6 ** np.arange(11)  # times the shortest ramp, to try in turn
_TABLE = np.linspace(0.0, 1.0, 129)  # shares of a ramp from rest, at which it is inverted
_BLOCK = 4000  # intervals that are probed at once, which bounds the memory
_HARD = 0.6  # of the present speed; a change to less than this is braking
_BRAKING_CELLS = 24
_NEARLY_STILL = 0.25  # of the present speed


def speed_of(scaling: PiecewiseQuintic) -> float:
    """The speed on which a time scaling settles."""
    return float(scaling.states[1, 0, -1])


def time_at(scaling: PiecewiseQuintic, now: float, tau: Array, n_steps: int = 2) -> Array:
    """When a time scaling reaches these nominal times; infinite for those that it never will."""
    last, speed = scaling.final[:2, 0]
    time = scaling.end + (tau - last) / speed if speed else np.full(len(tau), np.inf)
    within = tau <= last
    if within.any() and scaling.end > now:
        table = np.append(now, scaling.subdivided(max(128 // len(scaling.time), 4), now))
        guess = np.interp(tau[within], scaling.at(table, 0)[0, 0], table)
        for _ in range(n_steps):  # of Newton's method
            reached, rate = scaling.at(guess, 1)[:, 0]
            guess -= (reached - tau[within]) / np.maximum(rate, 0.02)
        time[within] = guess
    return time


def ramp_to(
    scaling: PiecewiseQuintic, now: float, start: float, span: float, speed: float
) -> PiecewiseQuintic | None:
    """The time scaling with a smooth step in its speed, unless it would run backwards."""
    tau, present, tau_ddot = scaling.state(start)
    arrival = tau + span * ((present + speed) / 2 + span * tau_ddot / 12)
    ramp = scaling.continued(now, start, span, arrival, speed)
    # The speed is a cubic Bézier curve, and only its second control point can be negative.
    u = np.linspace(0.0, 1.0, 33)[:-1] if 3 * present + span * tau_ddot < 0 else 0.0
    fading = (1 - u) ** 2 * (present * (1 + 2 * u) + span * tau_ddot * u)
    lowest = fading + speed * u**2 * (3 - 2 * u)
    return ramp if np.min(lowest) >= -1e-12 else None


class SpeedScaling:
    """Checks a reference against the derivative limits, at all times still to come."""

    def __init__(self, reference: Reference, limits: Limits, tool: Tool | None = None) -> None:
        self.limits, self._all = limits, limits
        self._tool = tool if tool and tool.has_rate_limits else None
        if self._tool:
            self._all = self._tool.joined_to(limits)
        self.is_limited = bool(np.isfinite(self._all.derivatives).any())
        self._known: tuple[Reference | None, float, float] = (None, 0.0, 0.0)
        self._law, self._later_peaks = reference.law, np.zeros((3, 0))
        self._surveyed: tuple[SplinePath, bytes, int] | None = None
        if self.is_limited:
            self._edges = smooth_intervals(self._law, reference.path.space.basis)
            self._edges = self._edges[np.append(np.diff(self._edges) > 1e-9, True)]
            self._stencils: dict[tuple[int, int], Stencil] = {}
            self.top_speed(reference, 0.0)

    def allows(self, reference: Reference, scaling: PiecewiseQuintic, now: float) -> bool:
        """Whether the reference keeps the limits from ``now`` on, under this time scaling."""
        if not self.is_limited:
            return True
        settled = scaling.value(max(now, scaling.end))
        if scaling.end > now:
            corners = self._corners(reference, scaling.value(now), settled)[1:-1]
            edges = np.concatenate(
                [[now], scaling.subdivided(max(16 // len(scaling.time), 2), now)]
            )
            edges = np.sort(np.concatenate([edges, time_at(scaling, now, corners, 1)]))
            states = scaling.at(_probes(edges))[:, 0]
            nominal = self._derivatives(reference, reference.stencil(states[0]))
            if self._peaks(chain_rule(nominal, states[1:])).max() > 1 + TOLERANCE:
                return False
        speed, (known, since, top) = speed_of(scaling) / (1 + TOLERANCE / 3), self._known
        if not speed or (known is reference and since <= settled and speed <= top):
            return True
        return speed <= self.top_speed(reference, settled)

    def top_speed(self, reference: Reference, tau: float) -> float:
        """The highest steady speed at which the rest of the reference keeps the limits."""
        if self._known[0] is not reference or self._known[1] != tau:
            shares = self._utilisation(reference, tau) if self.is_limited else np.zeros(3)
            self._known = reference, tau, 1 / max((shares ** (1 / ORDERS[:, 0])).max(), 1e-12)
        return float(self._known[2])

    def ramp(
        self,
        reference: Reference,
        scaling: PiecewiseQuintic,
        now: float,
        speed: float,
        span: float = RAMP,
    ) -> PiecewiseQuintic | None:
        """The time scaling that soonest takes the reference to a new speed within the limits.

        A motion at its limits has nothing to spare for braking, so a ramp may be long, or late.
        """
        return next(filter(None, self.search(reference, scaling, now, speed, span)), None)

    def search(
        self, reference: Reference, scaling: PiecewiseQuintic, now: float, speed: float, span: float
    ) -> Iterator[PiecewiseQuintic | None]:
        """``ramp`` in short steps: ``None`` after each, until one finds it."""
        for ramp in self._ramps(reference, scaling, now, speed, span):
            yield ramp if ramp and self.allows(reference, ramp, now) else None
        if speed > (settled := speed_of(scaling)):
            # Right at the top speed, there may be no room to speed up to it.
            for ramp in self._ramps(reference, scaling, now, (settled + speed) / 2, span):
                yield ramp if ramp and self.allows(reference, ramp, now) else None
            yield scaling if settled else None

    def _ramps(
        self, reference: Reference, scaling: PiecewiseQuintic, now: float, speed: float, span: float
    ) -> Iterator[PiecewiseQuintic | None]:
        tau, present, tau_ddot = scaling.state(now)[:, 0]
        shortest = max(self.least_span(reference, tau, abs(speed - present)), span)
        if tau_ddot * (speed - present) > 0:  # a ramp under way lands without passing the new speed
            yield ramp_to(scaling, now, now, min(3 * (speed - present) / tau_ddot, shortest), speed)
        yield ramp_to(scaling, now, now, shortest, speed)
        if speed < _HARD * present and self.is_limited:
            yield from self._find_braking(reference, scaling, now, speed, shortest)
        spans = (shortest * _LONGER).tolist()
        tries = {(max(at, now), s) for s in spans for at in (now, now + s / 2, scaling.end)}
        for start, longer in sorted(tries, key=sum):
            yield ramp_to(scaling, now, start, longer, speed)

    def _find_braking(
        self, reference: Reference, scaling: PiecewiseQuintic, now: float, speed: float, span: float
    ) -> Iterator[PiecewiseQuintic | None]:
        """As hard as the limits allow. Near a standstill a plain ramp finds room again."""
        state = scaling.state(now)[:, 0]
        slow = max(speed, _NEARLY_STILL * state[1])
        for window in span * state[1] * np.array([1.8, 5.0]):
            grid = SpeedGrid(state[0] + np.linspace(0.0, window, _BRAKING_CELLS + 1))
            probes = _probes(np.union1d(grid.edges, self._corners(reference, *grid.edges[[0, -1]])))
            probes = probes.reshape(-1, len(PROBES))[:, ::2].ravel()
            nominal = self._derivatives(reference, reference.stencil(probes))
            yield None
            hard = yield from brake_hardest(now, state, slow, grid, probes, nominal, self._all)
            if not hard:
                continue
            if slow == speed:
                yield hard
                continue
            last = max(self.least_span(reference, hard.final[0, 0], slow), RAMP / 2)
            yield from (ramp_to(hard, now, hard.end, last * more, speed) for more in (1, 2))

    def least_span(self, reference: Reference, tau: float, by: float) -> float:
        """Seconds that a change of speed would take, were the reference to keep its velocity."""
        if not self.is_limited:
            return 0.0
        velocity = reference.coordinates(reference.stencil(np.array([tau])))[1, :, 0]
        shares = by * self.limits.sizes(velocity) / self.limits.derivatives[1:]
        by_acceleration, by_jerk = shares.max(axis=1)
        return 1.03 * float(max(1.5 * by_acceleration, (6 * by_jerk) ** 0.5))

    def survey(self, reference: Reference, tau: float, size: int = _BLOCK) -> Iterator[None]:
        """Measure a reference's path under the planned law from ``tau`` on, in blocks."""
        first = int(self._edges[1:-1].searchsorted(tau, "right"))
        # Of a constant offset, only a rotation's or a tool's changes the derivatives.
        key = (
            reference.path,
            reference.offset.final[
                0, 0 if self._tool else len(self.limits.layout.plain) :
            ].tobytes(),
        )
        if self._surveyed and self._surveyed[:2] == key and self._surveyed[2] <= first:
            return
        planned = reference
        if reference.law is not self._law or reference.offset.end > self._edges[first]:
            planned = Reference.of(reference.path, self._law, reference.offset.final[0])
        peaks = np.zeros((3, len(self._edges)))
        for begin in range(first - first % size, len(self._edges) - 1, size):
            edges = self._edges[begin : begin + size + 1]
            stencil = self._stencils.get((begin, size)) or planned.stencil(_probes(edges))
            if len(self._edges) <= _BLOCK:
                self._stencils[begin, size] = stencil
            skipped = max(first - begin, 0)
            derivatives = self._derivatives(planned, stencil.since(len(PROBES) * skipped))
            peaks[:, begin + skipped : begin + len(edges) - 1] = self._peaks(derivatives)
            yield
        self._later_peaks = np.maximum.accumulate(peaks[:, ::-1], axis=1)[:, ::-1]
        self._surveyed = *key, first

    def _utilisation(self, reference: Reference, tau: float) -> Array:
        """The peak of each derivative over its limit from ``tau`` on, at speed 1."""
        regular, peaks = max(tau, reference.offset.end, self._planned_from(reference)), np.zeros(3)
        if regular < self._law.duration:
            for _ in self.survey(reference, regular):
                pass
            peaks = self._later_peaks[:, self._edges[1:-1].searchsorted(regular, "right")]
        if (end := min(regular, reference.end)) > tau:
            stencil = reference.stencil(_probes(self._corners(reference, tau, end)))
            peaks = np.maximum(
                peaks, self._peaks(self._derivatives(reference, stencil)).max(axis=1)
            )
        return peaks

    def _planned_from(self, reference: Reference) -> float:
        """When the planned law takes over: at once, after a ramp from rest, or never."""
        knots = reference.law.knots
        if reference.law is self._law:
            return -np.inf
        return float(knots[1, 0]) if len(knots) > 2 else np.inf

    def _corners(self, reference: Reference, start: float, end: float) -> Array:
        """The nominal times, from one to another, between which the reference is smooth."""
        regular, offset = self._planned_from(reference), reference.offset
        inner = [self._edges[slice(*self._edges.searchsorted([max(start, regular), end]))]]
        if regular > start and len(knots := reference.law.knots) > 1:
            table = knots[0, 0] + (knots[1, 0] - knots[0, 0]) * _TABLE
            breaks = reference.path.space.basis.breaks
            passed = breaks[slice(*breaks.searchsorted(knots[:2, 1]))]
            inner += [table[::16], np.interp(passed, reference.law.at(table)[0], table)]
        if offset.end > start:
            inner.append(offset.subdivided(max(16 // len(offset.time), 2), start))
        corners = np.sort(np.concatenate(inner))
        return np.concatenate([[start], corners[(corners > start) & (corners < end)], [end]])

    def _derivatives(self, reference: Reference, stencil: Stencil) -> Array:
        """Those that the limits bound: the coordinates', and then any of the tool."""
        if not self._tool:
            return reference.derivatives(stencil)
        coordinates = reference.coordinates(stencil)
        return np.concatenate([coordinates[1:], _tool_derivatives(self._tool, coordinates)], axis=1)

    def _peaks(self, derivatives: Array) -> Array:
        """Each derivative over its limit on each probed interval, shape (3, n_intervals)."""
        limits = self._all
        shares = limits.sizes(derivatives.swapaxes(0, 1)) / limits.derivatives.T[..., None]
        worst = shares.max(axis=0).reshape(3, -1, len(PROBES)).swapaxes(1, 2)
        peaks: Array = raise_to_peaks(np.ascontiguousarray(worst)).max(axis=1)
        return peaks


def _tool_derivatives(tool: Tool, coordinates: Array) -> Array:
    """Its linear and angular velocity, acceleration and jerk, shape (3, 6, n_steps).

    Args:
        coordinates: The value and three derivatives, shape (4, n_coordinates, n_steps).
    """
    nearby = np.einsum("ko,ocn->knc", FOUR_SAMPLES, coordinates)
    poses, n = tool.poses(nearby.reshape(-1, nearby.shape[2])), nearby.shape[1]
    twists = pose_error(poses[n:], poses[:-n]).reshape(3, n, 6).swapaxes(1, 2)
    return central_differences(twists / STEP, STEP)


def _probes(edges: Array) -> Array:
    """Times within each interval, in rising order. Slivers are left out: they hold only noise."""
    width = edges[1:] - edges[:-1]
    wide = width > 1e-9
    probes: Array = (edges[:-1][wide] + PROBES * width[wide]).T.ravel()
    return probes if wide.any() else np.repeat(edges[-1], len(PROBES))
