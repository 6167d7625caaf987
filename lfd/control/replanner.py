"""New routes from the middle of a motion, checked against all that the player was given."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints.via_points import ResolvedViaPoint
from lfd.control.pending_via_points import PendingViaPoints
from lfd.control.pieces import Pieces
from lfd.control.position_constraints import PositionConstraints
from lfd.control.reference import Reference
from lfd.control.speed_scaling import RAMP, SpeedScaling
from lfd.control.splice import steer
from lfd.control.time_scaling import eased, speed_of
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError, listed
from lfd.model import Mode, SplinePath
from lfd.primitives import MovementPrimitive
from lfd.reproduction.conditioning import condition_modes
from lfd.reproduction.observation_model import likeliest_phase, to_coordinates, to_observations
from lfd.reproduction.planning import bounds_for
from lfd.reproduction.request import Request

_FEWEST_SPANS = 6  # that it takes to steer the path
_HEADROOM = 0.9  # of the top speed, so that the next small change needs no further slowing
_SLOWEST = 0.3  # of the player's speed; rather than slow down more, the goal is reached after it
_CRAWL = 0.05  # likewise, where that would mean going on to the old goal first
_DETOUR = 0.1  # of the skill's range, each way
_MOST_SLOWINGS = 6
_END = np.ones(1)


class ActivePlan(NamedTuple):
    """All that a replan replaces.

    Args:
        clock: Moments over the player's time.
        knot: The path up to this knot stays as it is, since the clock is still slowing down.
        pace: The most of the player's speed at which the steered path is as gentle as the skill.
    """

    course: Reference
    clock: Pieces
    promises: PendingViaPoints
    knot: int = 0
    pace: float = 1.0


class Replanner:
    """Finds routes in one mode of a skill, under one time law."""

    def __init__(self, prior: Mode, request: Request, course: Reference) -> None:
        self.prior, self._request = replace(prior, timing=course.law), request
        bounds = bounds_for(course.path, request.limits)
        self._knots = course.law.time_at(prior.basis.breaks).tolist()
        self._still = np.flatnonzero(np.ptp(course.path.coefficients, axis=0) == 0)
        self._follow, self.built_in = prior.response(1.0), prior.pins
        self._unit = np.where(prior.scale > 0, prior.scale, prior.scale.max() or 1.0)
        speeds = np.abs(course.rates(course.stencil(np.array(self._knots)))[0].T) / self._unit
        usual_speed = self._unit * max(speeds.max(), 1 / course.law.duration)
        self.governor, self._fence = (
            SpeedScaling(course, bounds),
            PositionConstraints(bounds, request.regions),
        )
        self.reacher = Transitions(self.governor, self._fence, usual_speed)

    def to_goal(
        self, route: ActivePlan, now: float, goal: ResolvedViaPoint, speed: float
    ) -> ActivePlan:
        """The route to a new goal, through the same via-points, for a player at some speed."""
        course, promises = route.course, route.promises
        if self.prior.space.flips:
            to_observations(self.prior, [(goal, 1.0)])  # refuses a switch's other value
        asked = to_coordinates(self.prior, goal, _END, 0 * _END).value[0, 0]
        shift = asked - course.path.coordinates(_END)[0]
        shift = np.where(np.isnan(shift), course.offset.final[0], shift)
        pace = min(speed_of(route.clock) / min(speed, 1.0), route.pace) if speed else route.pace
        if course.offset.end <= 0 and (found := self._towards(route, now, shift, speed, pace)):
            return found
        ended = route.clock.value(now) >= course.law.duration
        if ended or promises.timed_until < course.law.duration:
            reach = self.reacher.reaching(course, route.clock, now, promises.last, shift, pace)
            if reach:
                self._check_cover(shift)
                return route._replace(course=reach)
        raise self._refusal([goal])

    def released(self, route: ActivePlan) -> ActivePlan:
        """The route with no via-points to keep but those built into the skill."""
        return route._replace(promises=PendingViaPoints.of(self.prior, [], self.built_in))

    def through(self, route: ActivePlan, now: float, via: Sequence[ResolvedViaPoint]) -> ActivePlan:
        """The route through new via-points. Those at phase 1 set the goal."""
        course, prior, moment = route.course, self.prior, route.clock.value(now)
        if course.offset.end > 0:
            if course.offset.state(max(moment, 0.0)).any():
                raise InfeasibleError("It is too late for via-points: the path has been left.")
            course = replace(course, offset=course.offset.until(0.0))
        knot = max(bisect_left(self._knots, moment), route.knot)
        reached, soonest = prior.basis.breaks.take([knot, knot + _FEWEST_SPANS], mode="clip")
        placed = [
            t._replace(phase=likeliest_phase(prior, t, soonest)[0])
            if t.phase is None and t.time is None
            else t
            for t in via
        ]
        wanted = [*placed, *_ends(route.course, placed)]
        mode, _, phases = condition_modes(MovementPrimitive((prior,)), wanted)[0]
        located = list(zip(via, phases, strict=False))
        for target, phase in located:
            if phase <= reached or (phase == 1 and target.moves):
                raise InfeasibleError(f"At phase {reached:.2f}, it is too late for {target.label}.")
        route = route._replace(
            course=course, promises=PendingViaPoints.of(mode, located, self.built_in)
        )
        if found := self._steered(route, now, mode.mean, 0.0, np.inf):
            return found
        raise self._refusal(via)

    def _towards(
        self, route: ActivePlan, now: float, shift: Array, speed: float, pace: float
    ) -> ActivePlan | None:
        """The path steered to a shifted goal, if enough of it is left to do that gently."""
        course, moment = route.course, route.clock.value(now)
        left = course.law.duration - max(moment, route.promises.last)
        needed = self.reacher.gentle(course, shift)
        if left < pace * needed:
            left -= RAMP * speed_of(route.clock)  # goes by while the clock slows down
        gentle = min(left / needed, route.pace)
        # The old goal may be no place to go any more, so avoiding it is worth much slowing.
        turning = gentle > _CRAWL and self._turns_back(route, now, shift)
        if gentle < pace and not turning:
            return None
        wanted = course.path.coefficients + self._follow * shift
        slowest = speed * (_CRAWL if turning else _SLOWEST)
        found = self._steered(route, now, wanted, slowest, speed * gentle)
        return found and found._replace(pace=gentle)

    def _turns_back(self, route: ActivePlan, now: float, shift: Array) -> bool:
        """Whether the old goal is a long way round to the new one, and no via-point leads there."""
        course, moment = route.course, route.clock.value(now + RAMP)
        if np.abs(shift / self._unit).max() < _DETOUR or route.promises.last > moment:
            return False
        here = course.coordinates(course.stencil(np.array([moment])))[0, :, 0]
        ahead = course.path.coordinates(_END)[0] - here
        there, back, direct = np.linalg.norm([ahead, shift, ahead + shift] / self._unit, axis=1)
        return bool(there + back - direct > 2 * _DETOUR)

    def _steered(
        self, route: ActivePlan, now: float, wanted: Array, slowest: float, fastest: float
    ) -> ActivePlan | None:
        """Bend the path ahead, and slow down for it if need be, to between two speeds."""
        governor, moment, speed = self.governor, route.clock.value(now), speed_of(route.clock)
        found, gentle = self._bent(route, wanted, moment), speed <= fastest + 1e-9
        if found is None or (gentle and governor.allows(found.course, route.clock, now)):
            return found
        for _ in range(_MOST_SLOWINGS if route.promises.timed_until <= max(moment, 0.0) else 0):
            speed = _HEADROOM * min(governor.top_speed(found.course, moment), speed, fastest)
            if speed < slowest:
                break
            clock = eased(route.clock, now, now, RAMP, speed) if gentle else None
            if clock and governor.allows(found.course, clock, now):
                return found._replace(clock=clock)
            if not (clock := governor.ramp(route.course, route.clock, now, speed)):
                break
            if gentle and governor.allows(found.course, clock, now):
                return found._replace(clock=clock)
            # Slowing is safe on the old path, so that is kept until the speed is down.
            found = self._bent(route._replace(clock=clock), wanted, clock.final[0, 0])
            if found is None or governor.allows(found.course, clock, now):
                return found
        return None

    def _bent(self, route: ActivePlan, wanted: Array, moment: float) -> ActivePlan | None:
        """The path kept up to a moment, then steered, and clear of limits and obstacles."""
        course, basis, pins = route.course, self.prior.basis, route.promises.pins
        present, knot = course.path.coefficients, max(bisect_left(self._knots, moment), route.knot)
        if knot > basis.n_spans - _FEWEST_SPANS:
            return None
        steered = steer(basis, present, wanted, knot, pins)
        if pins.phase.size:
            miss = replace(self.prior, mean=steered).expected(pins) - pins.value
            swing = np.abs(steered - wanted) - 3 * np.abs(present - wanted).max(axis=0)
            allowed = 1e-7 * 100.0**pins.derivative * self._unit[pins.coordinate]
            if (np.abs(miss) > allowed).any() or (swing > self._unit).any():
                return None
        if not self._fence.admits_box(steered[knot:]):
            fitted = self._fence.bent(replace(self.prior, mean=steered), knot, pins)
            if fitted is None:
                return None
            steered = fitted
        if self._still.size:
            self._check_cover(np.ptp(steered, axis=0))
        path = SplinePath(course.path.space, steered)
        return route._replace(course=Reference(path, course.law, course.offset), knot=knot)

    def _check_cover(self, travel: Array) -> None:
        """Limit files must cover a coordinate that the first plan left still and this one moves."""
        if (np.abs(travel[self._still]) > 1e-12).any():
            moved = self.prior.mean + self._follow * travel
            bounds_for(SplinePath(self.prior.space, moved), self._request.limits)

    def _refusal(self, wanted: Sequence[ResolvedViaPoint]) -> InfeasibleError:
        positions = np.array([target.position for target in wanted])
        replace(self._request, wanted=wanted).check_targets(positions, self.governor.bounds)
        return InfeasibleError(
            f"From here, no motion within the limits and clear of the obstacles meets "
            f"{listed((target.label for target in wanted), 4)}. The old plan goes on."
        )


def _ends(course: Reference, via: Sequence[ResolvedViaPoint]) -> list[ResolvedViaPoint]:
    """Targets that hold the start, and each value of the goal that no via-point names."""
    start, goal = course.channels(np.array([0.0, course.end]))[0]
    for target in via:
        if target.phase == 1 or (target.time or 0) >= course.law.duration:
            goal[~np.isnan(target.position)] = np.nan
    for rotation in course.path.space.layout.rotations:
        if np.isnan(goal[list(rotation.columns)]).any():
            goal[list(rotation.columns)] = np.nan
    free, exact = np.full(len(goal), np.nan), np.zeros(len(goal))
    ends = (("the start", 0.0, start), ("the goal", 1.0, goal))
    return [
        ResolvedViaPoint(label, phase, None, values, free, exact) for label, phase, values in ends
    ]
