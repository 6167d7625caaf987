"""The one source of set-points, for skills and recordings alike."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import positive
from lfd.constraints.limit_checks import matched
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Obstacles
from lfd.constraints.via_points import ResolvedViaPoint, Via, targets
from lfd.control.approach import read_current
from lfd.control.interpolator import Interpolator, SetPoint
from lfd.control.position_constraints import PositionConstraints
from lfd.control.recordings import check_length, plan_recording
from lfd.control.reference import Reference
from lfd.control.replanner import PendingViaPoints, Replan, Replanner
from lfd.control.speed_scaling import SpeedScaling, speed_of, time_at
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError, LfdError, Option, listed
from lfd.model import SplinePath
from lfd.motion import Trajectory
from lfd.motion.timing import TimeLaw
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive, check_skill
from lfd.reproduction.planning import Plan, plan
from lfd.reproduction.request import Request
from lfd.reproduction.retiming.slowing import retime

_TOP_SPEED = 100.0


class Derating(NamedTuple):
    """How far below a robot's limits, and at what pace, its motion is planned.

    Args:
        speed: Scales the planned motion, and unlike ``Player.speed`` not the lead-in.
        shares: Of the velocity, acceleration and jerk limits. The rest is left for braking.
        lead_in_velocity: A further velocity limit on the lead-in.
    """

    speed: float = 1.0
    shares: tuple[float, float, float] = (1.0, 1.0, 1.0)
    lead_in_velocity: float = np.inf

    def apply(self, limits: Limits) -> Limits:
        """The shares of limits that are matched to channels."""
        return limits if min(self.shares) == 1 else limits.scaled(np.array(self.shares)[:, None])


_FULL = Derating()


class Player:
    """Plays a skill as ``reproduce`` gives it, or a recording, one step a tick.

    The player keeps no wall clock: each ``step`` advances it by ``1 / rate``.

    Args:
        skill: A recording is played from rest to rest without its noise, and takes only
            ``current``, ``rate`` and ``limits``.
        current: Where the robot stands. The first step is there, and a straight lead-in follows.
    """

    def __init__(
        self,
        skill: MovementPrimitive | Trajectory,
        via: Via = (),
        *,
        current: Values | None = None,
        rate: float = 1000.0,
        start: Values | None = None,
        goal: Values | None = None,
        duration: float | None = None,
        limits: Limits | None = None,
        obstacles: Obstacles = (),
        derating: Derating = _FULL,
    ) -> None:
        self.rate, self._speed = positive(rate, "rate"), 1.0
        if isinstance(skill, Trajectory):
            asked = {"via": via, "start": start, "goal": goal, "duration": duration}
            refuse_request({**asked, "obstacles": obstacles})
            motion, limits = matched(skill, Limits() if limits is None else limits)
            path, law = plan_recording(motion, derating.apply(limits), self.rate, derating.speed)
            best, scale = None, np.ptp(path.coefficients, axis=0)
            constraints = PositionConstraints(limits, ())
        else:
            check_skill(skill, "Player")
            wanted = targets(skill.channels, via, start, goal)
            request = Request.of(skill, wanted, duration, limits, obstacles)
            best = _plan(skill, request, derating)
            path, law, limits, scale = (
                best.path,
                best.timing,
                best.bounds,
                best.posterior.mode.scale,
            )
            constraints = PositionConstraints(limits, request.regions)

        space, layout, zero = path.space, path.space.layout, np.zeros(1)
        self.channels, first = layout.names, path.position(zero)[0]
        here = first if current is None else read_current(current, first, layout)
        turns = np.zeros(space.n_coordinates)
        turns[: len(layout.plain)] = limits.whole_turns(here - first)[list(layout.plain)]
        reference = Reference.of(SplinePath(space, path.coefficients + turns), law)
        speed_scaling = SpeedScaling(reference, limits)
        transitions = Transitions(
            reference, scale, speed_scaling, constraints, derating.lead_in_velocity
        )
        away = space.encode(here[None], zero)[0] - reference.point(0.0)
        if np.abs(away).max(initial=0.0) > 1e-12:
            reference = transitions.lead_in(reference, away)
        self._interpolator = Interpolator(reference, speed_scaling, here, self.rate)
        self._origin = -self._interpolator.tau

        self._replanner, self._pace = None, 1.0
        if best and isinstance(skill, MovementPrimitive):
            prior = next(mode for mode in skill.modes if mode.space is space)
            prior = replace(prior, mean=prior.mean + turns, timing=law)
            self._replanner = Replanner(prior, request, transitions)
            met = replace(best.posterior.mode, mean=reference.path.coefficients, timing=law)
            self._pending, self._joint = PendingViaPoints.of(met), 0

    def step(self) -> SetPoint:
        """The next set-point. After the end it is the last pose, at rest."""
        return self._interpolator.step()

    @property
    def done(self) -> bool:
        """Whether the last step reached the end, and no replan has moved it since."""
        return self._interpolator.ended

    @property
    def paused(self) -> bool:
        """Whether the motion has been braked to rest."""
        return self._interpolator.paused

    @property
    def lead_in(self) -> float:
        """Seconds from the first step to the start of the motion itself."""
        return self._origin + 0.0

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
        if not self._interpolator.set_speed(speed * self._pace):
            raise InfeasibleError(f"The limits leave no way to speed {speed} from here.")
        self._speed = float(speed)
        self._find_origin()

    def replan(self, via: Via = None, *, goal: Values | None = None) -> None:
        """Head for a new goal or new via-points, with no jump up to the acceleration.

        Limits and obstacles stay, and so do the via-points ahead unless ``via`` replaces them. The
        motion slows down or goes on for longer if that is what it takes.

        Args:
            via: Their times count from the end of the lead-in.

        Raises:
            InfeasibleError: If the request cannot be met from here. The old plan goes on.
        """
        replanner, playing = self._replanner, self._interpolator
        if replanner is None:
            raise LfdError("A recording is played as it is. To replan, fit a model to it.")
        wanted = targets(self.channels, via, goal=goal)
        found = Replan(playing.reference, playing.scaling, self._pending, self._joint, self._pace)
        if len(wanted) > (goal is not None):
            found = replanner.through(found, playing.now, [*map(self._in_nominal_time, wanted)])
        else:
            if via is not None:
                found = replanner.drop_via_points(found)
            if wanted:
                found = replanner.to_goal(found, playing.now, wanted[0], self._speed)
        playing.ended &= found.reference is playing.reference
        playing.follow(found.reference, found.scaling)
        self._pending, self._joint, self._pace = found[2:]
        self._find_origin()

    def preview(self) -> Trajectory:
        """All the set-points still to come, if nothing changes."""
        playing = self._interpolator
        end = time_at(playing.scaling, playing.now, np.array([playing.reference.end])).item()
        end = playing.scaling.end if speed_of(playing.scaling) == 0 else end
        check_length(end - playing.now, self.rate)
        last = max(int(np.ceil(end * self.rate - 1e-6)), playing.tick + 1)
        time = np.arange(playing.tick, last + 1) / self.rate
        position, velocity, acceleration = playing.sample(time)[0]
        kinds = playing.reference.path.space.layout.kinds
        return Trajectory(
            time, position, self.channels, velocity=velocity, acceleration=acceleration, kinds=kinds
        )

    def _find_origin(self) -> None:
        playing = self._interpolator
        if playing.now < self._origin:
            self._origin = time_at(playing.scaling, playing.now, np.zeros(1)).item()

    def _in_nominal_time(self, point: ResolvedViaPoint) -> ResolvedViaPoint:
        """A via-point whose time and velocity are those at speed 1."""
        scaling, now = self._interpolator.scaling, self._interpolator.now
        if point.time is None and not point.has_velocity:
            return point
        if speed_of(scaling) == 0:
            raise InfeasibleError(f"A paused player cannot promise {point.label}.")
        if point.time is None:
            return point._replace(velocity=point.velocity / speed_of(scaling))
        tau, speed, _ = scaling.state(max(self._origin + point.time, now))[:, 0]
        return point._replace(time=max(tau, 0.0), velocity=point.velocity / max(speed, 1e-9))


def refuse_request(request: Mapping[str, object]) -> None:
    """Refuse what only a skill can be asked for."""
    given = {name: value for name, value in request.items() if value is not None}
    if names := [name for name, value in given.items() if not isinstance(value, tuple) or value]:
        raise LfdError(
            f"A recording is played as it is, and takes no {listed(names)}. Change its pace with ",
            Option("speed"),
            ", or fit a model to it and play that.",
        )


def _plan(skill: MovementPrimitive, request: Request, derating: Derating) -> Plan:
    """The plan within the derated limits, which then carries the whole ones."""
    if derating[:2] == _FULL[:2]:
        return plan(skill, request)
    whole = request.limits.match(skill.layout)
    best = plan(skill, replace(request, limits=derating.apply(whole)))
    law: TimeLaw = best.timing.lasting(best.timing.duration / derating.speed)
    if derating.speed > 1:
        law = retime(best.path, law, best.bounds)
    return best._replace(timing=law, bounds=whole)
