"""The interpolator: the plan that is active, sampled once a tick."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array, read_only
from lfd.control.reference import Reference
from lfd.control.speed_scaling import RAMP, SpeedScaling, speed_of, time_at
from lfd.motion.timing import PiecewiseQuintic, chain_rule
from lfd.motion.values import column

ALL_AT_ONCE = 200.0
"""The rate in Hz up to which a tick has time for a whole search or update."""

_NOTICE = 24  # ticks that the search for a ramp is first given
_PACE_STEP, _RECOVERY = 0.7, 0.6  # a factor of the pace, and the seconds between steps back up
_AHEAD = 128  # set-points worked out at once: a tick is then mostly a look-up, and never long


class SetPoint(NamedTuple):
    """Seconds since the first step, and one value a channel. ``point["z"]`` is a position."""

    time: float
    position: Array
    velocity: Array
    acceleration: Array


@cache
def _named(channels: tuple[str, ...]) -> type[SetPoint]:
    """Set-points that know their channels, and are still tuples of four."""

    class Named(SetPoint):
        __slots__ = ()

        def __getitem__(self, key: Any) -> Any:
            if isinstance(key, str):
                return float(self.position[column(key, channels)])
            return tuple.__getitem__(self, key)

        def __reduce__(self) -> tuple[Any, ...]:
            return _set_point, (channels, *self)

    Named.__name__ = Named.__qualname__ = SetPoint.__name__
    return Named


def _set_point(channels: tuple[str, ...], *fields: Any) -> SetPoint:
    return _named(channels)(*fields)


class Interpolator:
    """Plays ``reference(scaling(t))``. Either may be replaced from the last set-point on.

    Attributes:
        last: The latest set-point; before the first, where the robot stands.
        ended: Whether that was the end of the reference.
        held_until: The nominal time before which switches stay as they are.
        origin: The time at which the lead-in ends.
        goal_shift: The offset on which the motion is to end.
        requested: The caller's factor of the speed.
        pace: That which a changed path needs.
        override: That which the robot's tracking error needs.
    """

    def __init__(
        self, reference: Reference, speed_scaling: SpeedScaling, here: Array, rate: float
    ) -> None:
        self.speed_scaling, self.rate, self.tick, self.ended = speed_scaling, rate, 0, False
        layout = reference.path.space.layout
        self._type, self._switches = _named(layout.names), list(layout.switches)
        self.last = self._type(0.0, here, 0 * here, 0 * here)
        # The robot waits out the odd part of a tick first, so that the motion starts on one.
        start = np.floor(reference.offset.time[:1] * rate + 1e-9) / rate
        self.goal_shift = reference.offset.final[0]
        self.requested, self.pace, self.override, self._recovery = 1.0, 1.0, 1.0, np.inf
        self._upcoming: Iterator[tuple[SetPoint, bool]]
        self._search: Iterator[None] | None = None
        self._aim, self.origin = (1.0, RAMP), 0.0 - start.item()
        self.hold_switches(0.0)
        self.follow(reference, PiecewiseQuintic.line(0.0, start, slope=1.0))

    def step(self) -> SetPoint:
        """The next set-point."""
        if self._search:
            self._advance_search()
        try:
            self.last, self.ended = next(self._upcoming)
        except StopIteration:
            time = np.arange(self.tick, self.tick + _AHEAD) / self.rate
            signals, ended = self.sample(time)
            rows = zip(time.tolist(), *read_only(np.ascontiguousarray(signals)), strict=True)
            points = map(tuple.__new__, repeat(self._type), rows)
            self._upcoming = zip(points, ended.tolist(), strict=True)
            self.last, self.ended = next(self._upcoming)
        self.tick += 1
        return self.last

    @property
    def now(self) -> float:
        """The time of the last set-point."""
        return self.last.time

    @property
    def tau(self) -> float:
        """Its nominal time."""
        return self.scaling.value(self.last.time)

    @property
    def phase(self) -> float:
        """Its phase."""
        return min(max(self.reference.law.curve.value(self.tau), 0.0), 1.0)

    @property
    def is_off_path(self) -> bool:
        """Whether the reference leads to where the robot was pushed, rather than to the goal."""
        return bool((self.reference.offset.final[0] != self.goal_shift).any())

    @property
    def is_searching(self) -> bool:
        """Whether a change of speed has yet to begin; no other change may be made meanwhile."""
        return self._search is not None

    @property
    def paused(self) -> bool:
        """Whether braking has brought the motion to rest."""
        return speed_of(self.scaling) == 0 and self.now >= self.scaling.end

    def follow(self, reference: Reference, scaling: PiecewiseQuintic) -> None:
        """Play these from the next tick on. They must agree with the last set-point's state."""
        self.reference, self.scaling, self._upcoming = reference, scaling, iter(())
        self._search = None
        if self.now < self.origin:
            self.origin = time_at(scaling, self.now, np.zeros(1)).item()

    def restart(self, reference: Reference) -> None:
        """From rest, play a reference that starts at rest where the last set-point is."""
        tau = min(reference.offset.time[0], reference.law.knots[0, 0])
        speed = min(self.requested * self.pace, self.speed_scaling.top_speed(reference, tau))
        self.override, self.ended = 1.0, False
        self.follow(reference, PiecewiseQuintic.line(self.now, np.array([tau]), speed))

    def hold_switches(self, until: float = np.inf, position: Array | None = None) -> None:
        """Keep the switches as they are, or as in a position, before a nominal time."""
        self._held = (self.last.position if position is None else position)[self._switches]
        self.held_until, self._upcoming = until, iter(())

    def set_speed(self, span: float = RAMP, **factors: float) -> None:
        """Change ``requested``, ``pace`` or ``override``, and ease into their product.

        It is granted as far as the limits allow. At a high rate, a ramp that takes a search is
        sought over the next ticks, and begins after them.
        """
        vars(self).update(factors)
        speed, self._search = self.requested * self.pace * self.override, None
        if speed:
            speed = min(speed, self.speed_scaling.top_speed(self.reference, self.tau))
        if self.tick == 0:  # nothing has moved yet, so there is nothing to ease
            self.follow(self.reference, PiecewiseQuintic.line(0.0, np.array([self.tau]), speed))
        elif speed != speed_of(self.scaling):
            self._aim = speed, span
            # A change of pace comes in a tick that has done its share already, and is not urgent.
            later = "pace" in factors and self.rate > ALL_AT_ONCE
            self._search = self._find_ramp(_NOTICE // 4 * later)
            if later:
                self._search = chain([None], self._search)
            else:
                self._advance_search()

    def settle(self) -> None:
        """Finish the search for a ramp now, if one is under way."""
        if self._search and (
            ramp := self.speed_scaling.ramp(self.reference, self.scaling, self.now, *self._aim)
        ):
            self.follow(self.reference, ramp)

    def _advance_search(self) -> None:
        if self._search and next(self._search, True):
            self._search = None

    def _find_ramp(self, notice: int) -> Iterator[None]:
        """Try for a ramp at once; then for one that begins when the search will be over."""
        while True:
            start, now = self.tick + notice, self.now + notice / self.rate
            steps = self.speed_scaling.search(self.reference, self.scaling, now, *self._aim)
            for ramp in steps:
                if ramp:
                    yield from repeat(None, start - self.tick)
                    return self.follow(self.reference, ramp)
                if self.rate > ALL_AT_ONCE:
                    if self.tick == start:
                        break
                    yield
            yield
            notice = min(max(2 * notice, _NOTICE), 8 * _NOTICE) * (self.rate > ALL_AT_ONCE)

    def slow_down(self) -> None:
        """Lower the pace a step, to leave a transition room within the limits."""
        if not self._search and self.now >= self.scaling.end and (speed := speed_of(self.scaling)):
            self.set_speed(pace=_PACE_STEP * speed / (self.requested * self.override))
            self._recovery = self.now + _RECOVERY

    def speed_up(self) -> None:
        """Undo a step of ``slow_down``, if that has not been needed for a while."""
        if self.now >= max(self._recovery, self.scaling.end) and not self._search:
            self.set_speed(pace=min(self.pace / _PACE_STEP, 1.0))
            self._recovery = self.now + _RECOVERY if self.pace < 1 else np.inf

    def sample(self, time: Array) -> tuple[Array, Array]:
        """Position, velocity and acceleration from the next tick on, and where it has ended."""
        reference, states = self.reference, self.scaling.at(time, 2)[:, 0]
        tau, end = states[0], reference.end
        ended = tau >= end - 1e-9
        tau[np.abs(tau) < 1e-9] = 0.0
        tau[ended & (tau < end + 1e-9)] = end
        signals = reference.channels(reference.stencil(tau), self.last.position)
        signals[1:] = chain_rule(signals[1:], states[1:, :, None]) + 0.0  # which clears -0.0
        if self._switches and tau[0] < self.held_until:
            held = np.ix_(tau < self.held_until, self._switches)
            signals[0][held] = self._held
        return signals, ended
