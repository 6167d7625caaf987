"""Set-points for a control loop."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, positive, read_only
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Obstacles
from lfd.constraints.via_points import ResolvedViaPoint, Via, targets
from lfd.control.lead_in_motion import standing
from lfd.control.pending_via_points import PendingViaPoints
from lfd.control.pieces import Pieces
from lfd.control.reference import Reference
from lfd.control.replanner import ActivePlan, Replanner
from lfd.control.time_scaling import speed_of, time_at, under
from lfd.errors import InfeasibleError, LfdError
from lfd.model import SplinePath
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive, check_skill
from lfd.reproduction.planning import plan
from lfd.reproduction.request import Request

_AHEAD = 128  # set-points worked out at once: a tick is then mostly a look-up, and never long
_TOP_SPEED = 100.0


class SetPoint(NamedTuple):
    """Seconds since the first step, and one value a channel."""

    time: float
    position: Array
    velocity: Array
    acceleration: Array


class Player:
    """Plays the motion that ``reproduce`` gives, one step a tick, and can change it on the way.

    The player keeps no wall clock: each ``step`` advances it by ``1 / rate``.

    Args:
        current: Where the robot stands. The first step is there, and a straight lead-in follows.
    """

    _upcoming: Iterator[tuple[SetPoint, bool]]

    def __init__(
        self,
        skill: MovementPrimitive,
        via: Via = (),
        *,
        current: Values | None = None,
        rate: float = 1000.0,
        start: Values | None = None,
        goal: Values | None = None,
        duration: float | None = None,
        limits: Limits | None = None,
        obstacles: Obstacles = (),
    ) -> None:
        check_skill(skill, "Player")
        self.channels, self.rate = skill.channels, positive(rate, "rate")
        wanted = targets(skill.channels, via, start, goal)
        request = Request.of(skill, wanted, duration, limits, obstacles)
        best = plan(skill, request)
        posterior, space, layout = best.posterior.mode, best.path.space, skill.layout
        first = best.path.position(np.zeros(1))[0]
        self._here = first if current is None else standing(current, first, layout)

        turns = np.zeros(space.n_coordinates)
        turns[: len(layout.plain)] = best.bounds.whole_turns(self._here - first)[list(layout.plain)]
        path = SplinePath(space, best.path.coefficients + turns)
        prior = next(mode for mode in skill.modes if mode.space is space)
        course = Reference(path, best.timing, Pieces.steady(0.0, 0 * turns))
        self._navigator = Replanner(replace(prior, mean=prior.mean + turns), request, course)
        away = (space.encode(self._here[None], np.zeros(1)) - path.coordinates(np.zeros(1)))[0]
        if np.abs(away).max() > 1e-12:
            course = self._navigator.reacher.led_in(course, away)

        followed = replace(posterior, mean=path.coefficients, timing=best.timing)
        placed = list(zip(wanted, best.posterior.phases, strict=True))
        promises = PendingViaPoints.of(followed, placed, self._navigator.built_in)
        self._origin = -float(course.offset.time[0])
        self._speed, self._tick, self._done = 1.0, 0, False
        self._follow(
            ActivePlan(course, Pieces.steady(self._origin, np.zeros(1), slope=1.0), promises)
        )

    def step(self) -> SetPoint:
        """The next set-point. After the end it is the last pose, at rest."""
        try:
            point, self._done = next(self._upcoming)
        except StopIteration:
            self._upcoming = self._set_points()
            point, self._done = next(self._upcoming)
        self._tick += 1
        return point

    @property
    def done(self) -> bool:
        """Whether the last step reached the end, and no replan has moved it since."""
        return self._done

    @property
    def speed(self) -> float:
        """1 is as planned and 0 is a pause. A change is eased in, and never breaks the limits."""
        return self._speed

    @speed.setter
    def speed(self, speed: float) -> None:
        if (np.ndim(speed) or speed != 0) and positive(speed, "speed") > _TOP_SPEED:
            raise LfdError(f"speed is a factor from 0 to {_TOP_SPEED:g}, not {speed}.")
        if speed == self._speed:
            return
        (course, clock, *_), governor, now = self._route, self._navigator.governor, self._now
        moment = clock.value(now)
        allowed = min(speed * self._route.pace, governor.top_speed(course, moment))
        if self._tick == 0:  # nothing has moved yet, so there is nothing to ease
            eased: Pieces | None = Pieces.steady(0.0, np.array([moment]), slope=allowed)
        else:
            eased = governor.ramp(course, clock, now, allowed)
            if eased is None and allowed >= (settled := speed_of(clock)):
                # Right at the top speed, there may be no room to speed up to it.
                eased = governor.ramp(course, clock, now, (settled + allowed) / 2)
                eased = eased or (clock if settled else None)
        if eased is None:
            raise InfeasibleError(f"The limits leave no way to speed {speed} from here.")
        self._speed = float(speed)
        self._follow(self._route._replace(clock=eased))

    def replan(self, via: Via = None, *, goal: Values | None = None) -> None:
        """Head for a new goal or new via-points, with no jump up to the acceleration.

        Limits and obstacles stay, and so do the via-points ahead unless ``via`` replaces them. The
        motion slows down or goes on for longer if that is what it takes.

        Args:
            via: Their times count from the end of the lead-in.

        Raises:
            InfeasibleError: If the request cannot be met from here. The old plan goes on.
        """
        wanted, route = targets(self.channels, via, goal=goal), self._route
        if len(wanted) > (goal is not None):
            route = self._navigator.through(route, self._now, [*map(self._in_moments, wanted)])
        else:
            if via is not None:
                route = self._navigator.released(route)
            if wanted:
                route = self._navigator.to_goal(route, self._now, wanted[0], self._speed)
        self._done &= route.course is self._route.course
        self._follow(route)

    @property
    def _now(self) -> float:
        """The time of the last set-point handed out."""
        return max(self._tick - 1, 0) / self.rate

    def _follow(self, route: ActivePlan) -> None:
        self._route = route
        self._upcoming = iter(())
        if self._now < self._origin:
            self._origin = time_at(route.clock, self._now, np.zeros(1)).item()

    def _in_moments(self, target: ResolvedViaPoint) -> ResolvedViaPoint:
        """A target's time and velocity on the motion's own clock."""
        clock = self._route.clock
        if target.time is None and not target.has_velocity:
            return target
        if self._speed == 0:
            raise InfeasibleError(f"A paused player cannot promise {target.label}.")
        if target.time is None:
            return target._replace(velocity=target.velocity / clock.final[1, 0])
        moment, speed, _ = clock.state(max(self._origin + target.time, self._now))[:, 0]
        return target._replace(time=max(moment, 0.0), velocity=target.velocity / max(speed, 1e-9))

    def _set_points(self) -> Iterator[tuple[SetPoint, bool]]:
        course, clock, *_ = self._route
        time = np.arange(self._tick, self._tick + _AHEAD) / self.rate
        moment, *rates = clock.at(time)[:, 0]
        done = moment >= course.end - 1e-9
        moment = np.where(done & (moment < course.end + 1e-9), course.end, moment)
        signals = course.channels(moment)
        signals[1:] = under(np.array(rates)[..., None], signals[1:]) + 0.0
        for column in course.path.space.layout.switches:
            signals[0, moment < 0, column] = self._here[column]
        rows = zip(time.tolist(), *read_only(np.ascontiguousarray(signals)), strict=True)
        return zip(map(tuple.__new__, repeat(SetPoint), rows), done.tolist(), strict=True)
