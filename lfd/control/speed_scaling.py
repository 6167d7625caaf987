"""The rate limits that a player's course and clock must keep between them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import TOLERANCE
from lfd.constraints.limits import ORDERS, Limits
from lfd.control.braking import braked
from lfd.control.pieces import Pieces
from lfd.control.reference import Reference
from lfd.control.time_scaling import eased, speed_of, time_at, under
from lfd.reproduction.retiming.topp import PhaseGrid
from lfd.reproduction.retiming.utilisation import PROBES, Curve, topped

RAMP = 0.3
"""Seconds for a change of speed, unless the limits ask for more."""

_LONGER = 1.6 ** np.arange(11)
_HARD = 0.6  # of the present speed; a change to less than this is braking
_BRAKING_CELLS = 24
_NEARLY_STILL = 0.25  # of the present speed
_INWARDS = np.array([1.0, 0.0, 0.0, 0.0, -1.0])  # at each of a piece's probes


class SpeedScaling:
    """Measures courses of one time law against the rate limits, at all times still to come."""

    def __init__(self, course: Reference, bounds: Limits) -> None:
        self.bounds = bounds
        self._latest: tuple[Reference | None, float, float] = (
            None,
            0.0,
            0.0,
        )  # a replan asks it again
        self._limited = bool(np.isfinite(bounds.derivatives).any())
        if self._limited:
            self._edges = Curve.of(course.path).times(course.law)
            self._stencil = course.stencil(_probes(self._edges))
            # Angular rates are dear to work out, and many a new goal leaves them as they are.
            self._turning = slice(len(bounds.layout.plain), None)
            self._tangents = course.path.coefficients[:, self._turning]
            self._spin = course.rates(self._stencil, _INWARDS)[:, self._turning]

    def allows(self, course: Reference, clock: Pieces, now: float) -> bool:
        """Whether the course keeps the limits from ``now`` on, under this clock."""
        if not self._limited:
            return True
        settled = clock.value(max(now, clock.end))
        if clock.end > now:
            corners = self._corners(course, clock.value(now))[1:]
            times = time_at(clock, now, corners[corners < settled])
            edges = np.union1d(times, np.append(now, clock.subdivided(8, now)))
            moments, *rates = clock.at(_probes(edges))[:, 0]
            own = course.rates(course.stencil(moments), _INWARDS)
            if self._peaks(under(np.array(rates), own)).max() > 1 + TOLERANCE:
                return False
        speed, (known, since, top) = speed_of(clock) / (1 + TOLERANCE / 3), self._latest
        if not speed or (known is course and since <= settled and speed <= top):
            return True
        return speed <= self.top_speed(course, settled)

    def top_speed(self, course: Reference, moment: float) -> float:
        """The highest steady speed at which the rest of the course keeps the limits."""
        if self._latest[0] is not course or self._latest[1] != moment:
            shares = self._shares(course, moment) if self._limited else np.zeros(3)
            self._latest = course, moment, 1 / max((shares ** (1 / ORDERS[:, 0])).max(), 1e-12)
        return float(self._latest[2])

    def ramp(self, course: Reference, clock: Pieces, now: float, speed: float) -> Pieces | None:
        """The clock that soonest takes this course to a new speed within the limits.

        A motion at its limits has nothing to spare for braking, so a ramp may be long, or late.
        """
        tries = self._ramps(course, clock, now, speed)
        return next((ramp for ramp in tries if ramp and self.allows(course, ramp, now)), None)

    def _ramps(
        self, course: Reference, clock: Pieces, now: float, speed: float
    ) -> Iterator[Pieces | None]:
        moment, present, change = clock.state(now)[:, 0]
        shortest = max(self._least_span(course, moment, abs(speed - present)), RAMP)
        if change * (speed - present) > 0:  # a ramp under way lands without passing the new speed
            yield eased(clock, now, now, min(3 * (speed - present) / change, shortest), speed)
        yield eased(clock, now, now, shortest, speed)
        if speed < _HARD * present and self._limited:
            yield from self._braked(course, clock, now, speed, shortest)
        spans = (shortest * _LONGER).tolist()
        tries = {(max(at, now), span) for span in spans for at in (now, now + span / 2, clock.end)}
        for start, span in sorted(tries, key=sum):
            yield eased(clock, now, start, span, speed)

    def _braked(
        self, course: Reference, clock: Pieces, now: float, speed: float, shortest: float
    ) -> Iterator[Pieces | None]:
        """As hard as the limits allow. Near a standstill a plain ramp finds room again."""
        state = clock.state(now)[:, 0]
        slow = max(speed, _NEARLY_STILL * state[1])
        for window in shortest * state[1] * np.array([1.8, 5.0]):
            edges = state[0] + np.linspace(0.0, window, _BRAKING_CELLS + 1)
            corners = self._corners(course, state[0])
            probes = _probes(np.union1d(edges, corners[corners < edges[-1]]))
            rates = course.rates(course.stencil(probes), _INWARDS)
            if not (hard := braked(now, state, slow, PhaseGrid(edges), probes, rates, self.bounds)):
                continue
            if slow == speed:
                yield hard
                continue
            span = max(self._least_span(course, hard.final[0, 0], slow), RAMP / 2)
            yield from (eased(hard, now, hard.end, span * more, speed) for more in (1, 2))

    def _least_span(self, course: Reference, moment: float, by: float) -> float:
        """Seconds that a change of speed would take, were the course to keep its velocity."""
        if not self._limited:
            return 0.0
        velocity = self.bounds.sizes(course.rates(course.stencil(np.array([moment])))[0, :, 0])
        by_acceleration, by_jerk = (by * velocity / self.bounds.derivatives[1:]).max(axis=1)
        return 1.03 * float(max(1.5 * by_acceleration, (6 * by_jerk) ** 0.5))

    def _shares(self, course: Reference, moment: float) -> Array:
        """The peak of each rate over its limit, at speed 1."""
        if course.offset.end > moment:
            stencil = course.stencil(_probes(self._corners(course, moment)))
            return self._peaks(course.rates(stencil, _INWARDS))
        later_pieces = self._stencil.moment[len(PROBES) :: len(PROBES)]
        first = len(PROBES) * int(np.searchsorted(later_pieces, moment, side="right"))
        stencil = self._stencil.since(first)
        if not self._turns_as_planned(course):
            return self._peaks(course.rates(stencil, _INWARDS))
        rates = course.coordinates(stencil)[1:]
        rates[:, self._turning] = self._spin[..., first:]
        return self._peaks(rates)

    def _turns_as_planned(self, course: Reference) -> bool:
        if not self._tangents.size or course.offset.final[0, self._turning].any():
            return False
        change = course.path.coefficients[:, self._turning] - self._tangents
        return bool(np.abs(change).max() < 1e-12)

    def _corners(self, course: Reference, moment: float) -> Array:
        """The moments, from this one on, between which the course is smooth."""
        later = np.append(self._edges[self._edges > moment], course.offset.subdivided(8, moment))
        return np.append(moment, np.unique(later))

    def _peaks(self, rates: Array) -> Array:
        shares = self.bounds.sizes(rates.swapaxes(0, 1)) / self.bounds.derivatives.T[..., None]
        worst = shares.max(axis=0).reshape(3, -1, len(PROBES)).swapaxes(1, 2)
        peaks: Array = topped(np.ascontiguousarray(worst)).max(axis=(1, 2))
        return peaks


def _probes(edges: Array) -> Array:
    """Times within each piece, in rising order. Slivers are left out, as they hold only noise."""
    width = np.diff(edges)
    wide = width > 1e-9
    probes: Array = (edges[:-1][wide] + PROBES * width[wide]).T.ravel()
    return probes if wide.any() else np.repeat(edges[-1], len(PROBES))
