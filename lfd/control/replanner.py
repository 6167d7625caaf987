"""New goals and via-points in the middle of a motion, checked against the whole request."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints.via_points import ResolvedViaPoint
from lfd.control.reference import Reference
from lfd.control.speed_scaling import RAMP, ramp_to, speed_of
from lfd.control.splice import splice
from lfd.control.transitions import Transitions
from lfd.errors import InfeasibleError, listed
from lfd.model import Mode, Observations, SplinePath
from lfd.motion.timing import PiecewiseQuintic
from lfd.primitives import MovementPrimitive
from lfd.reproduction.conditioning import condition_modes
from lfd.reproduction.observation_model import likeliest_phase, to_coordinates, to_observations
from lfd.reproduction.planning import bounds_for
from lfd.reproduction.request import Request

_FEWEST_SPANS = 6  # that it takes to splice a path
_HEADROOM = 0.9  # of the top speed, so that the next small change needs no further slowing
_SLOWEST = 0.3  # of the player's speed; rather than slow down more, the goal is reached after it
_CRAWL = 0.05  # likewise, where that would mean going on to the old goal first
_DETOUR = 0.1  # of the skill's range, each way
_MOST_SLOWINGS = 6
_END = np.ones(1)


class PendingViaPoints(NamedTuple):
    """The via-points between the ends, which a replan has to keep.

    Args:
        last: The nominal time of the last of them.
        timed_until: That of the last one with a time or a velocity, which slowing would miss.
    """

    pins: Observations
    last: float
    timed_until: float

    @classmethod
    def of(cls, mode: Mode) -> PendingViaPoints:
        """Those that a mode was conditioned on, at the values of its mean."""
        pins, seen = mode.pins, mode.observed
        phases = [pins.phase.max(initial=0.0), seen.phase[seen.timed].max(initial=0.0)]
        return cls(pins, *mode.timing.time_at(phases).tolist())


class Replan(NamedTuple):
    """All that a replan replaces.

    Args:
        joint: The path up to this knot stays as it is, since the player is still slowing down.
        pace: The most of the player's speed at which the spliced path is as gentle as the skill.
    """

    reference: Reference
    scaling: PiecewiseQuintic
    pending: PendingViaPoints
    joint: int = 0
    pace: float = 1.0


class Replanner:
    """Replans within one mode of a skill, under that mode's time law."""

    def __init__(self, prior: Mode, request: Request, transitions: Transitions) -> None:
        self._prior, self._request, self._transitions = prior, request, transitions
        self._scaling, self._constraints = transitions.speed_scaling, transitions.constraints
        self._knot_times = prior.timing.time_at(prior.basis.breaks).tolist()
        self._still = np.flatnonzero(np.ptp(prior.mean, axis=0) == 0)
        self._response, self._unit = prior.response(1.0), transitions.unit

    def to_goal(self, active: Replan, now: float, goal: ResolvedViaPoint, speed: float) -> Replan:
        """To a new goal through the same via-points, for a player at some speed."""
        reference, scaling, pending = active[:3]
        if self._prior.space.flips:
            to_observations(self._prior, [(goal, 1.0)])  # refuses a switch's other value
        asked = to_coordinates(self._prior, goal, _END, 0 * _END).value[0, 0]
        shift = asked - reference.path.coordinates(_END)[0]
        shift = np.where(np.isnan(shift), reference.offset.final[0], shift)
        pace = min(speed_of(scaling) / min(speed, 1.0), active.pace) if speed else active.pace
        if reference.offset.end <= 0 and (found := self._steer(active, now, shift, speed, pace)):
            return found
        duration = reference.law.duration
        if scaling.value(now) >= duration or pending.timed_until < duration:
            moved = self._transitions.reach(reference, scaling, now, pending.last, shift, pace)
            if moved:
                self._check_cover(shift)
                return active._replace(reference=moved)
        raise self._explain([goal])

    def drop_via_points(self, active: Replan) -> Replan:
        """With no via-points to keep but those built into the skill."""
        return active._replace(pending=PendingViaPoints.of(self._prior))

    def through(self, active: Replan, now: float, via: Sequence[ResolvedViaPoint]) -> Replan:
        """Through new via-points. Those at phase 1 set the goal."""
        reference, prior, tau = active.reference, self._prior, active.scaling.value(now)
        if reference.offset.end > 0:
            if reference.offset.state(max(tau, 0.0)).any():
                raise InfeasibleError("It is too late for via-points: the path has been left.")
            reference = replace(reference, offset=reference.offset.until(0.0))
        joint = max(bisect_left(self._knot_times, tau), active.joint)
        reached, soonest = prior.basis.breaks.take([joint, joint + _FEWEST_SPANS], mode="clip")
        placed = [
            point._replace(phase=likeliest_phase(prior, point, soonest)[0])
            if point.phase is None and point.time is None
            else point
            for point in via
        ]
        wanted = [*placed, *_held_ends(reference, placed)]
        mode, _, phases = condition_modes(MovementPrimitive((prior,)), wanted)[0]
        for point, phase in zip(via, phases, strict=False):
            if phase <= reached or (phase == 1 and point.moves):
                raise InfeasibleError(f"At phase {reached:.2f}, it is too late for {point.label}.")
        active = active._replace(reference=reference, pending=PendingViaPoints.of(mode))
        if found := self._splice_and_slow(active, now, mode.mean, 0.0, np.inf):
            return found
        raise self._explain(via)

    def _steer(
        self, active: Replan, now: float, shift: Array, speed: float, pace: float
    ) -> Replan | None:
        """The path spliced to a shifted goal, if enough of it is left to do that gently."""
        reference, tau = active.reference, active.scaling.value(now)
        left = reference.law.duration - max(tau, active.pending.last)
        needed = self._transitions.gentle_seconds(shift)
        if left < pace * needed:
            left -= RAMP * speed_of(active.scaling)  # goes by while the player slows down
        gentle = min(left / needed, active.pace)
        # The old goal may be no place to go any more, so avoiding it is worth much slowing.
        turning = gentle > _CRAWL and self._turns_back(active, now, shift)
        if gentle < pace and not turning:
            return None
        wanted = reference.path.coefficients + self._response * shift
        slowest = speed * (_CRAWL if turning else _SLOWEST)
        found = self._splice_and_slow(active, now, wanted, slowest, speed * gentle)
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
        self, active: Replan, now: float, wanted: Array, slowest: float, fastest: float
    ) -> Replan | None:
        """Splice the path ahead, and slow down for it if need be, to between two speeds."""
        limited, tau, speed = self._scaling, active.scaling.value(now), speed_of(active.scaling)
        found, gentle = self._splice(active, wanted, tau), speed <= fastest + 1e-9
        if found is None or (gentle and limited.allows(found.reference, active.scaling, now)):
            return found
        for _ in range(_MOST_SLOWINGS if active.pending.timed_until <= max(tau, 0.0) else 0):
            speed = _HEADROOM * min(limited.top_speed(found.reference, tau), speed, fastest)
            if speed < slowest:
                break
            slower = ramp_to(active.scaling, now, now, RAMP, speed) if gentle else None
            if slower and limited.allows(found.reference, slower, now):
                return found._replace(scaling=slower)
            if not (slower := limited.ramp(active.reference, active.scaling, now, speed)):
                break
            if gentle and limited.allows(found.reference, slower, now):
                return found._replace(scaling=slower)
            # Slowing is safe on the old path, so that is kept until the speed is down.
            found = self._splice(active._replace(scaling=slower), wanted, slower.final[0, 0])
            if found is None or limited.allows(found.reference, slower, now):
                return found
        return None

    def _splice(self, active: Replan, wanted: Array, tau: float) -> Replan | None:
        """The path kept up to a nominal time, then spliced, and clear of limits and obstacles."""
        reference, basis, pins = active.reference, self._prior.basis, active.pending.pins
        present = reference.path.coefficients
        joint = max(bisect_left(self._knot_times, tau), active.joint)
        if joint > basis.n_spans - _FEWEST_SPANS:
            return None
        spliced = splice(basis, present, wanted, joint, pins)
        if pins.phase.size:
            miss = replace(self._prior, mean=spliced).expected(pins) - pins.value
            swing = np.abs(spliced - wanted) - 3 * np.abs(present - wanted).max(axis=0)
            allowed = 1e-7 * 100.0**pins.derivative * (np.abs(pins.weights) @ self._unit)
            if (np.abs(miss) > allowed).any() or (swing > self._unit).any():
                return None
        if not self._constraints.admits_box(spliced[joint:]):
            bent = self._constraints.bend(replace(self._prior, mean=spliced), joint, pins)
            if bent is None:
                return None
            spliced = bent
        if self._still.size:
            self._check_cover(np.ptp(spliced, axis=0))
        path = SplinePath(reference.path.space, spliced)
        return active._replace(
            reference=Reference(path, reference.law, reference.offset), joint=joint
        )

    def _check_cover(self, travel: Array) -> None:
        """Limit files must cover a coordinate that the first plan left still and this one moves."""
        if (np.abs(travel[self._still]) > 1e-12).any():
            moved = self._prior.mean + self._response * travel
            bounds_for(SplinePath(self._prior.space, moved), self._request.limits)

    def _explain(self, wanted: Sequence[ResolvedViaPoint]) -> InfeasibleError:
        positions = np.array([point.position for point in wanted])
        replace(self._request, wanted=wanted).check_targets(positions, self._scaling.limits)
        return InfeasibleError(
            f"From here, no motion within the limits and clear of the obstacles meets "
            f"{listed((point.label for point in wanted), 4)}. The old plan goes on."
        )


def _held_ends(reference: Reference, via: Sequence[ResolvedViaPoint]) -> list[ResolvedViaPoint]:
    """Via-points that hold the start, and each value of the goal that no via-point names."""
    start, goal = reference.path.position(np.array([0.0, 1.0]))
    for point in via:
        if point.phase == 1 or (point.time or 0) >= reference.law.duration:
            goal[~np.isnan(point.position)] = np.nan
    for rotation in reference.path.space.layout.rotations:
        if np.isnan(goal[list(rotation.columns)]).any():
            goal[list(rotation.columns)] = np.nan
    free, exact = np.full(len(goal), np.nan), np.zeros(len(goal))
    ends = (("the start", 0.0, start), ("the goal", 1.0, goal))
    return [
        ResolvedViaPoint(label, phase, None, values, free, exact) for label, phase, values in ends
    ]
