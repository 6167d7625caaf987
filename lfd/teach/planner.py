"""What the page asks of a skill, as a config's reproduction, and the planner's answer."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lfd
from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError, warn
from lfd.motion import Trajectory
from lfd.reproduction.planning import Plan, plan
from lfd.reproduction.request import Request
from lfd.runs.reproductions import Reproduction
from lfd.teach.model_state import ModelState, check, robot_keys
from lfd.teach.spaces import AXES
from lfd.teach.workcell import TABLE, Point, as_point

_PHASE = np.linspace(0.0, 1.0, 2001)  # fine enough that a click on a long path lands on it


class Via(NamedTuple):
    """A via-point as a place in the view, so that it outlasts a change of backend."""

    phase: float
    place: Point


class Ball(NamedTuple):
    """An obstacle in the view."""

    place: Point
    radius: float


class Setup(NamedTuple):
    """All that can be dragged. ``cube`` is where the cube stands when a motion or a take begins."""

    cube: Point
    target: Point
    vias: tuple[Via, ...] = ()
    obstacles: tuple[Ball, ...] = ()

    @property
    def places(self) -> dict[str, Point]:
        """Of the objects, by name."""
        return {"cube": self.cube, "target": self.target}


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
        entry = _write_entry(model, setup)
        try:
            _check_vias(setup, model)
            motion = cls(model, setup, *_plan(model, entry))
            if not model.space.on_arm:
                _check_acted_out(motion)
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

    @cached_property
    def keypoints(self) -> list[tuple[str, float]]:
        """The kind and the phase of each."""
        return [(each.kind, each.middle) for each in self.plan.posterior.mode.keypoints]

    def acted_out(self, rate: float) -> Trajectory:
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

    def free_phase(self) -> float:
        """Halfway along the longest stretch that has no via-point, grasp, release or obstacle."""
        points = self.points(_PHASE)
        along = np.append(0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
        taken = [0.0, 1.0, *(via.phase for via in self.setup.vias)]
        taken += [each.middle for each in self.plan.posterior.mode.keypoints if each.holds]
        for ball in self.setup.obstacles:
            taken.append(_PHASE[np.linalg.norm(points - ball.place, axis=1).argmin()])
        held = np.interp(sorted(taken), _PHASE, along)
        longest = np.diff(held).argmax()
        return round(float(np.interp(held[longest : longest + 2].mean(), along, _PHASE)), 3)


def angles_from(origin: Point, direction: Point, places: Array) -> Array:
    """Between a ray and each of some places, as seen from its origin."""
    rays = np.reshape(places, (-1, 3)) - origin
    return np.asarray(
        np.arctan2(np.linalg.norm(np.cross(rays, direction), axis=1), rays @ direction)
    )


def read_entry(model: ModelState, reproduction: Reproduction, setup: Setup) -> Setup:
    """The setup that a config's reproduction asks for."""
    space, cell = model.space, model.cell

    def locate(values: Any) -> Point | None:
        known = isinstance(values, dict) and any(
            values.keys() == set(names) for names in (space.channels, cell.kinematics.joints)
        )
        if not known:
            return None
        return as_point(space.points(tuple(values), np.array([[*values.values()]], float), cell)[0])

    ends = ((0.0, reproduction.start), (1.0, reproduction.goal))
    asked = [*(end for end in ends if end[1]), *((v.phase, v.position) for v in reproduction.via)]
    vias = [
        Via(phase, at) for phase, values in asked if phase is not None and (at := locate(values))
    ]
    shapes = [
        each for each in reproduction.obstacles if not each.carried and each.upper != TABLE["upper"]
    ]
    balls = [
        Ball(at, each.radius * space.scale)
        for each in shapes
        if each.radius and not each.height and (at := locate(each.center))
    ]
    frames = reproduction.frames or {}
    places = {
        key: cell.on_table(frames[name].build().origin)
        for key, name in model.frame_names.items()
        if name in frames
    }
    if (
        reproduction.robot
        and Path(reproduction.robot).name != cell.kinematics.description.path.name
    ):
        warn(f"This was saved for {reproduction.robot}. To use that robot, open it with lfd teach.")
    others = reproduction.limits or reproduction.duration or reproduction.models()
    if others or len(vias) < len(asked) or len(balls) < len(shapes):
        warn("Of the config's request, the page takes only via-points at a phase, and spheres.")
    return Setup(**setup.places | places, vias=tuple(vias), obstacles=tuple(balls))


def _write_entry(model: ModelState, setup: Setup) -> dict[str, Any]:
    space, cell = model.space, model.cell
    decimals = 4 + math.ceil(math.log10(space.scale))  # 0.1 mm in the view: short to read

    def tidy(place: Point) -> dict[str, float]:
        return {name: round(value, decimals) for name, value in space.values(place).items()}

    obstacles: list[dict[str, Any]] = [
        {"center": tidy(ball.place), "radius": round(ball.radius / space.scale, decimals)}
        for ball in setup.obstacles
    ]
    frames = model.frames(setup.places)
    entry = {
        "frames": {n: frames[n].origin.round(4).tolist() for n in model.frame_names.values()},
        "via": [{"phase": via.phase, "position": tidy(via.place)} for via in setup.vias],
        "obstacles": obstacles,
    }
    if space.on_arm:
        entry |= robot_keys(cell)
        if obstacles and frames:
            obstacles.append(cell.carried_cube)
        if not cell.has_scene and model.is_above_table:
            obstacles.append(TABLE)
    return {key: value for key, value in entry.items() if value}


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
    if not request.robot:
        return request
    limits = request.limits.match(request.robot.arm.layout)
    return replace(
        request, limits=limits.with_derivatives(np.full_like(limits.derivatives, np.inf))
    )


def _check_acted_out(motion: Motion) -> None:
    """What a planner without a robot lets pass: it moves an end out of an obstacle, for one."""
    cell, points = motion.model.cell, motion.points(_PHASE[::40])
    asked = motion.plan.posterior.mode.path
    ends = motion.model.space.points(
        asked.space.layout.names, asked.position(_PHASE[[0, -1]]), cell
    )
    for number, ball in enumerate(motion.setup.obstacles, 1):
        for name, point in zip(("start", "goal"), ends, strict=True):
            if math.dist(point, ball.place) < ball.radius:
                raise InfeasibleError(f"Obstacle {number} contains the {name}.")
    if points[:, 2].min() < 0:
        raise InfeasibleError("The path would go under the table.")
    if cell.stand_at(points)[1].any():
        raise InfeasibleError("The path would go out of the arm's reach.")


def reword(text: str, entry: dict[str, Any]) -> str:
    """A planner's message, with things named as the page labels them."""
    for number, obstacle in enumerate(check(Reproduction, entry).obstacles, 1):
        name = f"obstacle {number}" if obstacle.radius else "table"
        text = text.replace(repr(obstacle.build()), name)
    text = re.sub(r", ViaPoint\([^()]*\)| Move either\.", "", text)
    return text.replace("the carried object", "the cube").replace("hit table", "hit the table")
