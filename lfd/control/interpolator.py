"""The interpolator: the plan that is active, sampled once a tick."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array, read_only
from lfd.control.reference import Reference
from lfd.control.speed_scaling import RAMP, SpeedScaling, speed_of
from lfd.motion.timing import PiecewiseQuintic, chain_rule
from lfd.motion.values import column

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
        self.held_until = 0.0
        self._upcoming: Iterator[tuple[SetPoint, bool]]
        self.follow(reference, PiecewiseQuintic.line(0.0, start, slope=1.0))

    def step(self) -> SetPoint:
        """The next set-point."""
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
    def paused(self) -> bool:
        """Whether braking has brought the motion to rest."""
        return speed_of(self.scaling) == 0 and self.now >= self.scaling.end

    def follow(self, reference: Reference, scaling: PiecewiseQuintic) -> None:
        """Play these from the next tick on. They must agree with the last set-point's state."""
        self.reference, self.scaling, self._upcoming = reference, scaling, iter(())

    def set_speed(self, speed: float, span: float = RAMP) -> bool:
        """Ease into a speed, or as near as the limits allow; false if they leave no way to it."""
        reference, scaling, now, limited = (
            self.reference,
            self.scaling,
            self.now,
            self.speed_scaling,
        )
        if speed:
            speed = min(speed, limited.top_speed(reference, self.tau))
        if self.tick == 0:  # nothing has moved yet, so there is nothing to ease
            ramp = PiecewiseQuintic.line(0.0, np.array([self.tau]), slope=speed)
            self.follow(reference, ramp)
            return True
        eased = limited.ramp(reference, scaling, now, speed, span)
        if eased is None and speed >= (settled := speed_of(scaling)):
            # Right at the top speed, there may be no room to speed up to it.
            eased = limited.ramp(reference, scaling, now, (settled + speed) / 2, span)
            eased = eased or (scaling if settled else None)
        if eased:
            self.follow(reference, eased)
        return eased is not None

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
            signals[0][held] = self.last.position[self._switches]
        return signals, ended
