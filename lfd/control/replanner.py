"""New goals and via-points in the middle of a motion, checked against the whole request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints.via_points import ResolvedViaPoint, Via, resolve_via_points
from lfd.control.gates import find_onset
from lfd.control.goal_response import GoalResponse, hold_at
from lfd.control.reference import Reference
from lfd.control.speed_scaling import RAMP, ramp_to, speed_of
from lfd.control.splice import FEWEST_SPANS, splice
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError, listed
from lfd.model import Mode, Observations, SplinePath
from lfd.motion.timing import PiecewiseQuintic
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive
from lfd.reproduction.conditioning import condition_modes
from lfd.reproduction.observation_model import (
    likeliest_phase,
    phase_of,
    to_coordinates,
    to_observations,
)
from lfd.reproduction.planning import match_to_path, plan
from lfd.reproduction.request import Request

_HEADROOM = 0.9  # of the top speed, so that the next small change needs no further slowing
_SLOWEST = 0.3  # of the player's speed; rather than slow down more, the goal is reached after it
_CRAWL = 0.05  # likewise, where that would mean going on to the old goal first
_DETOUR = 0.1  # of the skill's range, each way
_OVERSHOOT = 3.0  # times the change of path: how far a splice may swing out to meet a via-point
_MOST_SLOWINGS = 6
_END = np.ones(1)


class PendingViaPoints:
    """The via-points between the ends that a mode was conditioned on, which a replan has to keep.

    Attributes:
        pins: Their rows, at the values of its mean.
    """

    def __init__(self, mode: Mode) -> None:
        self.pins, self._seen, self._timing = mode.pins, mode.observed, mode.timing

    @cached_property
    def last(self) -> float:
        """The nominal time of the last of them."""
        return self._time_of_last(self.pins.phase)

    @cached_property
    def timed_until(self) -> float:
        """That of the last one with a time or a velocity, which slowing would miss."""
        return self._time_of_last(self._seen.phase[self._seen.timed])

    def _time_of_last(self, phases: Array) -> float:
        return float(self._timing.time_at(phases.max())) if phases.size else 0.0


class Replan(NamedTuple):
    """All that a replan replaces.

    Args:
        junction: The path up to this knot stays as it is, since the player is still slowing down.
        pace: The most of the player's speed at which the spliced path is as gentle as the skill.
    """

    reference: Reference
    scaling: PiecewiseQuintic
    pending: PendingViaPoints
    junction: int = 0
    pace: float = 1.0


class _NewPath(NamedTuple):
    """Coefficients to go over to within some spans, and what to meet on the way."""

    coefficients: Array
    spans: range
    pins: Observations


class Replanner:
    """Replans within one mode of a skill, under that mode's time law.

    Attributes:
        pending: As in the last ``Replan``, like ``junction``.
        displacement: How far the scene has moved the prior's mean.
    """

    def __init__(
        self, prior: Mode, request: Request, transitions: Transitions, pending: PendingViaPoints
    ) -> None:
        self._prior, self._request, self._transitions = prior, request, transitions
        self._speed_scaling, self._constraints = transitions.speed_scaling, transitions.constraints
        self._knot_times = prior.timing.time_at(prior.basis.breaks)
        self.pending, self.junction = pending, 0
        self.displacement: Array | float = 0.0
        self._still = np.flatnonzero(np.ptp(prior.mean, axis=0) == 0)
        self._unit, self._keypoints = transitions.unit, prior.held_rows
        grips = [k for k in prior.keypoints if k.kind in ("grasp", "release")]
        self._grips = [(find_onset(prior, k), k.until) for k in grips]
        self._goal = GoalResponse.of(prior, pending.pins)
        self._named_goal = np.zeros(len(prior.scale), dtype=bool)
        for goal in () if request.robot else (p for p in request.via_points if p.phase == 1):
            self._named_goal |= ~np.isnan(to_coordinates(prior, goal, _END, _END).value[0, 0])

    def to_goal(self, active: Replan, now: float, goal: ResolvedViaPoint, speed: float) -> Replan:
        """To a new goal through the same via-points, for a player at some speed."""
        reference, scaling, pending = active.reference, active.scaling, active.pending
        if self._prior.space.flips:
            to_observations(self._prior, [(goal, 1.0)])  # refuses a switch's other value
        asked = to_coordinates(self._prior, goal, _END, 0 * _END).value[0, 0]
        self._named_goal |= ~np.isnan(asked)
        shift = asked - reference.path.coordinates(_END)[0]
        shift = np.where(np.isnan(shift), reference.offset.final[0], shift)
        pace = min(speed_of(scaling) / min(speed, 1.0), active.pace) if speed else active.pace
        if not reference.offset.final.any() and (
            found := self._splice_to_goal(active, now, shift, speed, pace)
        ):
            return found
        duration = self._prior.duration
        tau = self._planned_time(reference, scaling.value(now))
        if tau >= duration or (pending.timed_until < duration and tau >= self._goal.start):
            soonest = pending.last if pending.last > tau else -np.inf
            soonest = max(soonest, self._gripping_until(reference, scaling.value(now)))
            moved = self._transitions.reach(reference, scaling, now, soonest, shift, pace)
            if moved:
                self._check_limits_cover(shift)
                return active._replace(reference=moved)
        raise self._explain([goal])

    def missed_shift(self, reference: Reference, phase: float, goal: ResolvedViaPoint) -> Array:
        """How far a new goal would have moved a release that has begun; zero before it does."""
        if phase <= self._goal.release + 1e-9:
            return 0 * self._unit
        asked = to_coordinates(self._prior, goal, _END, 0 * _END).value[0, 0]
        return np.asarray(np.nan_to_num(asked - reference.point(reference.end)))

    def keep_via_points(self, change: Array) -> Array:
        """A change of the coefficients, less what would move the via-points or a given goal."""
        if self._named_goal.any():
            change = (
                change
                - self._goal.coefficients
                * self._named_goal
                * self._prior.basis.evaluate(change, _END)
            )
        if not (pins := self.pending.pins).phase.size:
            return change
        kept = self._with_keypoints(pins._replace(value=0 * pins.value), change)
        return splice(self._prior.basis, change, change, range(self._prior.basis.n_spans), kept)

    def resolve(
        self, channels: Sequence[str], via: Via, goal: Values | None
    ) -> list[ResolvedViaPoint]:
        """A replan's arguments, checked. With a robot, they may name its tool's pose."""
        if robot := self._request.robot:
            return robot.resolve_to_joints(self._prior, via, goal, self._speed_scaling.limits)
        return resolve_via_points(channels, via, goal=goal)

    def plan_path(self, path: SplinePath) -> SplinePath:
        """The path bent to fit the limits and obstacles, between its keypoints and its goal."""
        mode = replace(self._prior, mean=path.coefficients)
        if self.pending.pins.phase.size:
            mode = mode.observe(mode.as_met(self.pending.pins)).mode
        held = {k.phase: f"the {k.kind}" for k in mode.keypoints if k.holds} | {1.0: "the goal"}
        request = replace(
            self._request, via_points=hold_at(path, held), duration=None, hold_ends=False
        )
        return plan(MovementPrimitive((replace(mode, history=None, prior=None),)), request).path

    def drop_via_points(self, active: Replan) -> Replan:
        """With no via-points to keep but those built into the skill."""
        return active._replace(pending=PendingViaPoints(self._prior))

    def through(self, active: Replan, now: float, via: Sequence[ResolvedViaPoint]) -> Replan:
        """Through new via-points. Those at phase 1 set the goal."""
        reference, tau = active.reference, active.scaling.value(now)
        prior = self._prior  # with what it has cached
        if np.count_nonzero(self.displacement):
            prior = replace(prior, mean=prior.mean + self.displacement)
        if reference.offset.final.any():
            if reference.offset.state(max(tau, 0.0)).any():
                raise InfeasibleError("It is too late for via-points: the path has been left.")
            reference = replace(reference, offset=reference.offset.until(0.0))
        junction = self._find_junction(active, tau)
        reached, soonest = prior.basis.breaks.take([junction, junction + FEWEST_SPANS], mode="clip")
        placed = [
            point._replace(phase=likeliest_phase(prior, point, soonest)[0])
            if phase_of(prior, point) is None
            else point
            for point in via
        ]
        via_points = [*placed, *_hold_ends(reference.path, prior.duration, placed)]
        mode, _, phases = condition_modes(MovementPrimitive((prior,)), via_points)[0]
        if mode.basis != prior.basis:
            raise self._explain(via)
        for point, phase in zip(via, phases, strict=False):
            if phase <= reached or (phase == 1 and point.moves):
                raise InfeasibleError(f"At phase {reached:.2f}, it is too late for {point.label}.")
        active = active._replace(reference=reference, pending=PendingViaPoints(mode))
        held = self._with_keypoints(active.pending.pins, mode.mean)
        new_path = _NewPath(mode.mean, range(prior.basis.n_spans), held)
        if found := self._splice_and_slow(active, now, new_path, 0.0, np.inf):
            return found
        raise self._explain(via)

    def _splice_to_goal(
        self, active: Replan, now: float, shift: Array, speed: float, pace: float
    ) -> Replan | None:
        """The path spliced to a shifted goal, if enough of it is left to do that gently."""
        reference = active.reference
        tau = self._planned_time(reference, active.scaling.value(now))
        left = self._goal.stop - max(tau, active.pending.last, self._goal.start)
        needed = self._transitions.gentle_seconds(shift)
        if left < pace * needed:
            left -= RAMP * speed_of(active.scaling)  # goes by while the player slows down
        gentle = min(left / needed, active.pace)
        # The old goal may be no place to go any more, so avoiding it is worth much slowing.
        # Nor can a move that is added later leave a keypoint ahead where it is.
        turning = gentle > _CRAWL and (
            tau < self._goal.start or self._turns_back(active, now, shift)
        )
        if gentle < pace and not turning:
            return None
        pins = active.pending.pins
        stop = (
            self._goal.spans.stop
            if active.pending.last < self._goal.stop
            else len(self._knot_times) - 1
        )
        coefficients = reference.path.coefficients + self._goal.coefficients * shift
        new_path = _NewPath(coefficients, range(self._goal.spans.start, stop), pins)
        slowest = speed * (_CRAWL if turning else _SLOWEST)
        found = self._splice_and_slow(active, now, new_path, slowest, speed * gentle)
        return found and found._replace(pace=gentle)

    def _turns_back(self, active: Replan, now: float, shift: Array) -> bool:
        """Whether the old goal is a long way round to the new one, and no via-point leads there."""
        reference, tau = active.reference, active.scaling.value(now + RAMP)
        if np.abs(shift / self._unit).max() < _DETOUR or active.pending.last > tau:
            return False
        ahead = reference.path.coordinates(_END)[0] - reference.point(tau)
        there, back, direct = np.linalg.norm([ahead, shift, ahead + shift] / self._unit, axis=1)
        return bool(there + back - direct > 2 * _DETOUR)

    def _splice_and_slow(
        self, active: Replan, now: float, new_path: _NewPath, slowest: float, fastest: float
    ) -> Replan | None:
        """Splice the path ahead, and slow down for it if need be, to between two speeds."""
        speed_scaling = self._speed_scaling
        tau, speed = active.scaling.value(now), speed_of(active.scaling)
        found, gentle = self._splice(active, new_path, tau), speed <= fastest + 1e-9
        if found is None or (gentle and speed_scaling.allows(found.reference, active.scaling, now)):
            return found
        for _ in range(_MOST_SLOWINGS if active.pending.timed_until <= max(tau, 0.0) else 0):
            speed = _HEADROOM * min(speed_scaling.top_speed(found.reference, tau), speed, fastest)
            if speed < slowest:
                break
            slower = ramp_to(active.scaling, now, now, RAMP, speed) if gentle else None
            if slower and speed_scaling.allows(found.reference, slower, now):
                return found._replace(scaling=slower)
            if not (slower := speed_scaling.ramp(active.reference, active.scaling, now, speed)):
                break
            if gentle and speed_scaling.allows(found.reference, slower, now):
                return found._replace(scaling=slower)
            # Slowing is safe on the old path, so that is kept until the speed is down.
            found = self._splice(active._replace(scaling=slower), new_path, slower.final[0, 0])
            if found is None or speed_scaling.allows(found.reference, slower, now):
                return found
        return None

    def _splice(self, active: Replan, new_path: _NewPath, tau: float) -> Replan | None:
        """The path kept up to a nominal time, then spliced, and clear of limits and obstacles."""
        reference, basis, (new, spans, pins) = active.reference, self._prior.basis, new_path
        present = reference.path.coefficients
        junction = max(self._find_junction(active, tau), spans.start)
        if junction > spans.stop - FEWEST_SPANS:
            return None
        pins = pins.select(pins.phase > basis.breaks[junction]) if pins.phase.size else pins
        spliced = splice(basis, present, new, range(junction, spans.stop), pins)
        if pins.phase.size:
            miss = replace(self._prior, mean=spliced).expected(pins) - pins.value
            overshoot = np.abs(spliced - new) - _OVERSHOOT * np.abs(present - new).max(axis=0)
            allowed = 1e-7 * 100.0**pins.derivative * (np.abs(pins.weights) @ self._unit)
            if (np.abs(miss) > allowed).any() or (overshoot > self._unit).any():
                return None
        if not self._constraints.admits_box(spliced[junction:]):
            bent = self._constraints.bend(
                replace(self._prior, mean=spliced).holding(), junction, pins
            )
            if bent is None:
                return None
            spliced = bent
        if self._still.size:
            self._check_limits_cover(np.ptp(spliced, axis=0))
        path = SplinePath(reference.path.space, spliced)
        moved = Reference(path, reference.law, reference.offset)
        if reference.offset.end > max(tau, 0.0) and not self._constraints.admits_offset(moved, tau):
            return None
        return active._replace(reference=moved, junction=junction)

    def _gripping_until(self, reference: Reference, tau: float) -> float:
        """The nominal time at which a grasp or release that has begun is over."""
        phase = reference.law.curve.value(tau)
        ends = [until for onset, until in self._grips if onset + 1e-9 < phase < until - 1e-9]
        return float(self._prior.timing.time_at(max(ends))) if ends else -np.inf

    def _planned_time(self, reference: Reference, tau: float) -> float:
        """The nominal time, but for what has gone by in waiting at a keypoint."""
        if reference.law is self._prior.timing:
            return tau
        phase = reference.law.curve.value(tau)
        return float(np.interp(phase, self._prior.basis.breaks, self._knot_times))

    def _find_junction(self, active: Replan, tau: float) -> int:
        """The first knot that lies ahead, and is not kept for slowing down."""
        planned = self._planned_time(active.reference, tau)
        kept = active.junction if active.scaling.value(active.scaling.end) > tau else 0
        return max(int(self._knot_times.searchsorted(planned)), kept)

    def _with_keypoints(self, pins: Observations, coefficients: Array) -> Observations:
        """Pins, and rows that hold the keypoints where some coefficients have them."""
        if not self._keypoints.phase.size:
            return pins
        held = replace(self._prior, mean=coefficients).as_met(self._keypoints)
        return Observations.joined([pins, held])

    def _check_limits_cover(self, travel: Array) -> None:
        """Limit files must cover a coordinate that the first plan left still and this one moves."""
        if (np.abs(travel[self._still]) > 1e-12).any():
            moved = self._prior.mean + self._goal.coefficients * travel
            match_to_path(SplinePath(self._prior.space, moved), self._request.limits)

    def _explain(self, via_points: Sequence[ResolvedViaPoint]) -> InfeasibleError:
        positions = np.array([point.position for point in via_points])
        replace(self._request, via_points=via_points).check_via_points(
            positions, self._speed_scaling.limits
        )
        return InfeasibleError(
            f"From here, no motion within the limits and clear of the obstacles meets "
            f"{listed((point.label for point in via_points), 4)}. The old plan goes on."
        )


def _hold_ends(
    path: SplinePath, duration: float, via: Sequence[ResolvedViaPoint]
) -> list[ResolvedViaPoint]:
    """Via-points that hold the start, and each value of the goal that no via-point names."""
    ends = hold_at(path, {0.0: "the start", 1.0: "the goal"})
    goal = ends[1].position
    for point in via:
        if point.phase == 1 or (point.time or 0) >= duration:
            goal[~np.isnan(point.position)] = np.nan
    for rotation in path.space.layout.rotations:
        if np.isnan(goal[list(rotation.columns)]).any():
            goal[list(rotation.columns)] = np.nan
    return ends
