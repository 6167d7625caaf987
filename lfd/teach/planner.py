"""The motion for a setup, and where on it the page puts new via-points and obstacles."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import lfd
from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError
from lfd.motion import Trajectory
from lfd.motion.resampling import arc_length
from lfd.reproduction.planning import Plan, plan
from lfd.reproduction.request import Request
from lfd.runs.reproductions import Reproduction
from lfd.teach.model_state import ModelState, check
from lfd.teach.setup import Ball, Setup, Via, reword, write_entry
from lfd.teach.spaces import AXES, angles_from
from lfd.teach.workcell import Point, as_point

_PHASE = np.linspace(0.0, 1.0, 2001)  # fine enough that a click on a long path lands on it
_RADIUS = 0.04  # metres, of a new obstacle
_ROOM = 0.005  # metres from a new via-point to an obstacle, so that the path has room to turn


@dataclass(frozen=True, eq=False)
class Motion:
    """The most probable motion for a setup.

    Args:
        entry: What a config holds under ``reproductions`` to ask for it.
        plan: With the demos' timing. Rate limits change no path, and wait for Play and Save.
    """

    model: ModelState
    setup: Setup
    entry: dict[str, Any]
    plan: Plan

    @classmethod
    def find(cls, model: ModelState, setup: Setup) -> Motion:
        """Plan it, or raise an ``InfeasibleError`` in the page's words."""
        entry = write_entry(model, setup)
        try:
            _check_vias(setup, model)
            motion = cls(model, setup, *_plan(model, entry))
            if not model.space.on_arm:
                _check_point_path(motion)
        except LfdError as error:
            cause = reword(str(error), entry).split(". ")[0].rstrip(".")
            advice = " Drag it elsewhere, or press Undo."
            raise InfeasibleError(f"{cause[0].upper()}{cause[1:]}.{advice}") from error
        return motion

    def points(self, phase: Array) -> Array:
        """The places at some phases, shape (n, 3)."""
        path, model = self.plan.path, self.model
        return model.space.points(path.space.layout.names, path.position(phase), model.cell)

    def place_at(self, phase: float) -> Point:
        """The place at one phase."""
        return as_point(self.points(np.array([phase]))[0])

    @property
    def keypoints(self) -> dict[tuple[int, str], Point]:
        """The place of each, by its number and kind."""
        found = self.plan.posterior.mode.keypoints
        return {(n, each.kind): self.place_at(each.middle) for n, each in enumerate(found)}

    def to_joints(self, rate: float) -> Trajectory:
        """Joints that take the tool along the path as it is shown, pointing down."""
        cell, path, timing = self.model.cell, self.plan.path, self.plan.timing
        time = np.linspace(0.0, timing.duration, min(max(int(rate * timing.duration), 50), 30_000))
        phase, names = timing.at(time)[0], path.space.layout.names
        channels, values = [*AXES], self.points(phase)
        if (gripper := cell.gripper.channel) in names:
            opening = path.position(phase)[:, names.index(gripper)]
            if cell.gripper.accepts(opening):
                channels, values = [*AXES, gripper], np.column_stack([values, opening])
        shown = Trajectory(time, values, channels, kinds=dict.fromkeys(AXES, "plain"))
        return cell.kinematics.to_joints(shown, cell.ready)

    def phase_under(self, origin: Point, direction: Point, within: float) -> float | None:
        """Where a ray passes the path within an angle. Near an end, that is the end itself."""
        points = self.points(_PHASE)
        step = int((angles := angles_from(origin, direction, points)).argmin())
        if angles[step] > within:
            return None
        ends = (end for end in (0, -1) if abs(_PHASE[end] - _PHASE[step]) < 0.25)
        return round(float(_PHASE[next((end for end in ends if angles[end] < within), step)]), 4)

    def new_via(self, phase: float | None) -> Via:
        """One that holds the path where it is, by default in its longest free stretch."""
        phase = self._free_phase() if phase is None else phase
        place = np.array(self.place_at(phase))
        for ball in self.setup.obstacles:
            away = place - ball.place
            place = ball.place + away * max((ball.radius + _ROOM) / np.linalg.norm(away), 1.0)
        return Via(phase, as_point(place))

    def new_obstacles(self) -> list[Ball]:
        """Ones to try in turn: in the path's way, and then ever further beside it."""
        # Off centre, so that there is a nearer way round: over the top, or else behind.
        aside = np.array([0.5, 0.0, 0.0] if self.model.space.flat else [0.0, 0.0, -0.5])
        offsets = _RADIUS * (aside + np.outer([0, 2, 4], [1, 0, 0]))
        return [Ball(as_point(p), _RADIUS) for p in self.place_at(self._free_phase()) + offsets]

    def _free_phase(self) -> float:
        """Halfway along the longest stretch that has no via-point, grasp, release or obstacle."""
        points = self.points(_PHASE)
        along = arc_length(points)
        taken = [0.0, 1.0, *(via.phase for via in self.setup.vias)]
        taken += [each.middle for each in self.plan.posterior.mode.keypoints if each.holds]
        for ball in self.setup.obstacles:
            taken.append(_PHASE[np.linalg.norm(points - ball.place, axis=1).argmin()])
        held = np.interp(sorted(taken), _PHASE, along)
        longest = np.diff(held).argmax()
        return round(float(np.interp(held[longest : longest + 2].mean(), along, _PHASE)), 3)


def _check_vias(setup: Setup, model: ModelState) -> None:
    """The planner would find these too, but only after a search, and by their effects."""
    for number, via in enumerate(setup.vias, 1):
        if via.place[2] < 0 and model.is_above_table:
            raise InfeasibleError(f"Via-point {number} is under the table.")
        if not model.cell.is_near(np.array([via.place])):
            raise InfeasibleError(f"Via-point {number} is out of the arm's reach.")


def _plan(model: ModelState, entry: dict[str, Any]) -> tuple[dict[str, Any], Plan]:
    """A skill with no rotation takes it from ``current``: the arm at its start, pointing down."""
    reproduction, cell = check(Reproduction, entry), model.cell
    skill, given = reproduction.composed(model.skill), reproduction.arguments()
    arguments = {key: given[key] for key in given.keys() & {"via", "obstacles", "robot"}}
    if not model.space.on_arm or model.space.joints or skill.layout.rotations:
        return entry, plan(skill, _untimed(Request.parse(skill, **arguments)))
    first = cell.stand_at(model.line(lfd.reproduce(skill, given["via"], rate=1.0))[:1])[0][0]
    for _ in range(2):  # again if the arm had to give way there, and so could not have stood so
        current = cell.name(posture := first.round(6))
        found = plan(skill, _untimed(Request.parse(skill, **arguments, current=current)))
        first = found.path.position(np.zeros(1))[0, : len(posture)]
        if np.abs(first - posture).max() < 0.01:
            break
    return entry | {"current": current}, found


def _untimed(request: Request) -> Request:
    """Without the robot's rate limits, which change no path."""
    if not request.robot:
        return request
    return replace(request, limits=request.limits.match(request.robot.arm.layout).scaled(np.inf))


def _check_point_path(motion: Motion) -> None:
    """Refuse what planning without the robot lets pass, such as an end moved out of an obstacle."""
    cell, space, asked = motion.model.cell, motion.model.space, motion.plan.posterior.mode.path
    points = motion.points(_PHASE[::40])
    ends = space.points(asked.space.layout.names, asked.position(_PHASE[[0, -1]]), cell)
    for number, ball in enumerate(motion.setup.obstacles, 1):
        for name, point in zip(("start", "goal"), ends, strict=True):
            if math.dist(point, ball.place) < ball.radius:
                raise InfeasibleError(f"Obstacle {number} contains the {name}.")
    if points[:, 2].min() < 0:
        raise InfeasibleError("The path would go under the table.")
    if cell.stand_at(points)[1].any():
        raise InfeasibleError("The path would go out of the arm's reach.")
