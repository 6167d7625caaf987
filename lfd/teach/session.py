"""All that the page can do, with no widget in it. One thread at a time may use a session."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError, warn
from lfd.files import PathLike
from lfd.motion import Demonstrations, Trajectory, find_layout
from lfd.primitives import backend
from lfd.teach.arm import Film, GuidedArm
from lfd.teach.model_state import ModelState
from lfd.teach.spaces import (
    AXES,
    GRIPPER,
    OPEN,
    Ball,
    Cartesian,
    Joints,
    Pin,
    Point,
    as_point,
    tool_space,
)
from lfd.teach.storage import Storage
from lfd.teach.take import Take

RADIUS = 0.05
"""Of a new obstacle, in metres."""

_READY, _ASIDE = (0.45, 0.0, 0.28), (0.3, -0.12, 0.55)  # before any demo, and clear of the paths
_SETTLING = 0.4  # seconds for the arm to catch up with the mouse
_ROOM = 0.005  # metres between a new via-point and the obstacle
_NEAR = 0.012  # radians between a click and what it means
_END = 0.01  # metres; a via-point this near an end is put on it


class Session:
    """Demos, a skill, via-points and an obstacle. An operation that fails changes none of them.

    Args:
        folder: Where takes and saved skills go; it is made when it is first needed.

    Attributes:
        model_state: ``None`` until there is a demo.
        take: The one that is being recorded, if any.
        pins: The via-points, each under a number that is never used again.
    """

    def __init__(self, folder: PathLike, method: str = "promp") -> None:
        self.method, self.storage, self.arm = backend(method).method, Storage(folder), GuidedArm()
        self.model_state: ModelState | None = None
        self.pins: dict[int, Pin] = {}
        self.obstacle: Ball | None = None
        self._numbers = count(1)
        self.take: Take | None = None
        self._take_files: list[Path] = []
        self._answer: tuple[object, Trajectory] | None = None
        self._park()

    # Demos

    def open(self, demos: Demonstrations | None) -> None:
        """Start again, from these demos or from none. Earlier takes stay on disk."""
        self._not_recording()
        self.model_state = (
            ModelState.learn(demos, self.method, self.arm.kinematics) if demos else None
        )
        self.pins, self.obstacle, self._take_files = {}, None, []
        self.storage.new_set()
        self._park()

    def start_take(self) -> None:
        """Record from now on: where the last demo began, unless the gripper has been dragged."""
        self._not_recording()
        self.take = Take(self.arm, self.model_state, self.storage)
        if self.model_state and self.arm.target == self._parked:
            last = self.model_state.demos[-1]
            if GRIPPER in last.channels:
                self.arm.closed = bool(last.select(GRIPPER).position[0, 0] < OPEN / 2)
            self.arm.jump(as_point(self.model_state.line(last)[0]))
        self.arm.reset(self.arm.posture)
        self.take.sample()

    @property
    def busy(self) -> bool:
        """Whether time has to pass."""
        return bool(self.take) or not self.arm.resting

    def advance(self, seconds: float) -> None:
        """Let the arm follow its target for so long."""
        for _ in self.arm.ticks(seconds):
            if self.take:
                try:
                    self.take.sample()
                except LfdError:
                    self.close()  # a take that cannot be written must not seem to go on
                    raise

    def finish_take(self) -> Path:
        """Learn again with the take, and move the arm out of the way."""
        if not (take := self.take):
            raise LfdError("No take is being recorded.")
        self.advance(_SETTLING)
        self.close()
        try:
            self._learn([*(self.model_state.recorded if self.model_state else ()), take.demo()])
        except LfdError as error:
            aside = self.storage.set_aside(take.path)
            raise LfdError(f"{error} The take is left out, and kept as {aside}.") from error
        self._take_files.append(take.path)
        self._park()
        return take.path

    def leave_out_last(self) -> Path | None:
        """Learn without the last demo. If it is a take, this returns where it is now kept."""
        self._not_recording()
        self._learn(list(self._model_state().recorded)[:-1])
        return self.storage.set_aside(self._take_files.pop()) if self._take_files else None

    def close(self) -> None:
        """Put the take that is being recorded, if any, safely on disk."""
        take, self.take = self.take, None
        if take:
            take.close()

    # The skill

    def choose(self, method: str) -> None:
        """Learn with another backend. Via-points and the obstacle stay."""
        if self.model_state:
            self._learn(self.model_state.recorded, method=method)
        self.method = backend(method).method

    def learn_poses(self, wanted: bool) -> None:
        """Learn joint demos as poses of the tool, or as joints, which removes the obstacle."""
        if (model_state := self._model_state()).of_joints:
            self.model_state = ModelState.learn(
                model_state.recorded, self.method, self.arm.kinematics, by_pose=wanted
            )
            self.obstacle = self.obstacle if wanted else None

    # The request

    def add_via(self, phase: float | None = None) -> int:
        """Pin the path where it is now, by default in its longest free stretch."""
        phase = self._free_phase() if phase is None else phase
        if any(abs(pin.phase - phase) < 0.005 for pin in self.pins.values()):
            raise LfdError(f"There is a via-point at phase {phase:g} already. Drag that one.")
        place, number = np.array(self._place_at(phase)), next(self._numbers)
        if ball := self.obstacle:  # a via-point on its very surface leaves the path no room
            away = place - ball.place
            place = ball.place + away * max((ball.radius + _ROOM) / np.linalg.norm(away), 1.0)
        self.pins[number] = Pin(phase, as_point(place))
        return number

    def phase_under(self, origin: Point, direction: Point) -> float | None:
        """Where a ray from the eye meets the path, unless it misses it or meets a via-point."""

        def angles(places: Array) -> Array:
            rays = places - origin
            aside = np.linalg.norm(np.cross(rays, direction), axis=1)
            return np.asarray(np.arctan2(aside, rays @ direction))

        phases, points = self._path()
        step = int(angles(points).argmin())
        pinned = np.reshape([pin.place for pin in self.pins.values()], (-1, 3))
        if angles(points)[step] > _NEAR or (angles(pinned) < 2 * _NEAR).any():
            return None
        for end, place in ((0.0, points[0]), (1.0, points[-1])):
            if np.linalg.norm(points[step] - place) < _END and abs(phases[step] - end) < 0.25:
                return end
        return round(float(phases[step]), 2)

    def move_via(self, number: int, place: Point | None = None, phase: float | None = None) -> None:
        """Move a via-point in space or in phase; a drag may outlive it, and then does nothing."""
        if pin := self.pins.get(number):
            phase = pin.phase if phase is None else float(phase)
            self.pins[number] = Pin(phase, self.in_space(place or pin.place))

    def remove_via(self, number: int) -> None:
        """Free the path of a via-point."""
        self.pins.pop(number, None)

    def add_obstacle(self) -> None:
        """Put a ball in the path's way. Joint demos are from then on learned as poses."""
        if isinstance(self._model_state().space, Joints):
            self.learn_poses(True)
            warn("An obstacle stands in space, so the skill now learns the tool's pose.")
        # Off centre, so that there is a nearer way round: over the top, or else behind.
        aside = [0.5, 0.0, 0.0] if self._model_state().space.flat else [0.0, 0.0, -0.5]
        place = self._place_at(self._free_phase()) + RADIUS * np.array(aside)
        self.obstacle = Ball(as_point(place), RADIUS)

    def move_obstacle(self, place: Point | None = None, radius: float | None = None) -> None:
        """Move or resize the obstacle, if there is one."""
        if ball := self.obstacle:
            self.obstacle = Ball(self.in_space(place or ball.place), radius or ball.radius)

    def remove_obstacle(self) -> None:
        """Free the path of the obstacle."""
        self.obstacle = None

    def in_space(self, place: Point) -> Point:
        """The nearest place that the demos' channels can name."""
        if (
            self.model_state
            and isinstance(space := self.model_state.space, Cartesian)
            and space.flat
        ):
            return as_point((*place[:2], space.origin[2]))
        return as_point(place)

    # The motion

    def request(self) -> dict[str, Any]:
        """The via-points and the obstacle as a config has them."""
        return self._model_state().request(self.pins.values(), self.obstacle)

    def motion(self) -> Trajectory:
        """The motion that meets the request; an ``InfeasibleError`` if none does."""
        question = self.model_state, tuple(self.pins.values()), self.obstacle
        if not self._answer or self._answer[0] != question:
            self._answer = question, self._model_state().reproduce(self.request())
        return self._answer[1]

    def play(self) -> Film:
        """What the simulated arm does with the motion."""
        self._not_recording()
        motion = self._model_state().space.for_arm(self.motion())
        try:
            return self.arm.film(motion)
        except InfeasibleError:
            if not find_layout(motion).rotations:
                raise
        # Poses from another robot may well be beyond this one's wrist.
        film = self.arm.film(motion.select([c for c in motion.channels if c in (*AXES, GRIPPER)]))
        warn("This arm cannot turn its tool as the motion does, so it keeps it pointing down.")
        return film

    def save(self) -> Path:
        """Write the demos, the model, the motion and its config to a new folder."""
        return self.storage.save(self._model_state(), self.request(), self.motion())

    def _model_state(self) -> ModelState:
        if not self.model_state:
            raise LfdError("There are no demos yet. Record a take, or open some.")
        return self.model_state

    def _park(self) -> None:
        self.arm.closed = False
        self.arm.jump(_ASIDE if self.model_state else _READY)
        self._parked = self.arm.target

    def _not_recording(self) -> None:
        if self.take:
            raise LfdError("A take is being recorded. Finish it first.")

    def _learn(self, demos: Sequence[Trajectory], method: str | None = None) -> None:
        if not demos:
            self.model_state, self.pins, self.obstacle = None, {}, None
            return
        old = self.model_state
        self.model_state = ModelState.learn(
            Demonstrations(demos),
            method or self.method,
            self.arm.kinematics,
            by_pose=bool(old and old.by_pose),
            space=old.space if old else tool_space(),
        )

    def _path(self) -> tuple[Array, Array]:
        """The phase and the place of each step of the motion."""
        model_state, motion = self._model_state(), self.motion()
        return model_state.phases(self.request(), motion), model_state.points(motion.position)

    def _place_at(self, phase: float) -> Point:
        phases, points = self._path()
        return as_point(np.array([np.interp(phase, phases, values) for values in points.T]))

    def _free_phase(self) -> float:
        """Halfway along the longest stretch of the path that no via-point holds."""
        phases, points = self._path()
        along = np.append(0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
        fixed = (*self.pins.values(), *self._model_state().skill.keypoints)
        held = np.interp(sorted([0, 1, *(each.phase for each in fixed)]), phases, along)
        longest = np.diff(held).argmax()
        return round(float(np.interp(held[longest : longest + 2].mean(), along, phases)), 2)
