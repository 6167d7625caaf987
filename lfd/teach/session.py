"""All that the page can do, with no widget in it. One thread at a time may use a session."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lfd.errors import InfeasibleError, LfdError, warn
from lfd.files import PathLike
from lfd.primitives import backend
from lfd.teach.guided_arm import GuidedArm
from lfd.teach.planner import Motion
from lfd.teach.playback import Outcome, Playback
from lfd.teach.setup import Setup
from lfd.teach.spaces import angles_from
from lfd.teach.state import State
from lfd.teach.storage import Demo, Opened, Storage, arrange
from lfd.teach.take import TICK, Take
from lfd.teach.workcell import Point, Workcell, as_point

_ASIDE = np.array([0.3, 0.15, 0.45])  # where the gripper waits, clear of the paths
_NEAR = 0.012  # radians between a click and what it means
_SAME_PHASE = 0.002
_N_UNDO = 100


class Session:
    """Demos, a skill and its setup, and the arm. An operation that fails changes none of them.

    Args:
        folder: Where takes and saved skills go; it is made when it is first needed.
        robot: A URDF or MJCF; by default the built-in arm.

    Attributes:
        take: The one that is being recorded, if any.
        outcome: Of the last playback, until something changes.
    """

    def __init__(
        self,
        folder: PathLike,
        method: str = "promp",
        robot: PathLike | None = None,
        tool: str | None = None,
    ) -> None:
        method, self.storage = backend(method).method, Storage(folder)
        self.cell = Workcell(robot, tool)
        self.arm = GuidedArm(self.cell)
        self.state = State.open(Opened(), method, self.cell)
        self.take: Take | None = None
        self.playback: Playback | None = None
        self.outcome: Outcome | None = None
        self.has_succeeded = False
        self.history: deque[State] = deque(maxlen=_N_UNDO)
        self._planned: tuple[object, Motion | InfeasibleError] | None = None
        self._dragged: Hashable = None
        self._time_left = 0.0
        self._park()

    # Demos

    def open(self, opened: Opened) -> None:
        """Start again, from these demos or from none. Earlier takes stay on disk."""
        self._check_not_recording()
        self._change(State.open(opened, self.state.method, self.cell))
        self.has_succeeded = False
        self._park()

    def use_demo(self, index: int, used: bool) -> None:
        """Leave a demo out, or put it back. A take's file moves accordingly."""
        self._check_not_recording()
        demos = self.state.demos
        if index < len(demos) and demos[index].used != used:
            demos = (*demos[:index], demos[index]._replace(used=used), *demos[index + 1 :])
            self._change(replace(self.state, demos=demos).learn(self.cell))

    def choose(self, method: str) -> None:
        """Learn with another backend. The setup stays."""
        self._change(replace(self.state, method=backend(method).method).learn(self.cell))

    def undo(self) -> None:
        """Go back one step. A take that this goes back beyond is left out, and never lost."""
        self._check_not_recording()
        if self.history:
            self._set_state(self.history.pop().keep_takes(self.state))
            self._dragged = None
            self._put_cube()

    # Recording

    def start_take(self) -> None:
        """Record from now on: where the last demo began, unless the gripper has been dragged."""
        self._check_not_recording()
        self.stop()
        state, cell = self.state, self.cell
        take = Take(cell, state.space, state.demos[0].trajectory if state.demos else None)
        path = self.storage.new_take(state.folder)
        self.state, self.outcome = replace(state, folder=path.parent), None
        self._finish_moving()
        if state.model and self.arm.target == self._parked_at and not cell.holding:
            self._place_gripper(as_point(state.model.line(state.model.demos[-1])[0]))
        self._put_cube()
        take.begin(path)
        take.sample(state.setup.target, resting=True)
        self.take = take

    def finish_take(self) -> Path:
        """Learn again with the take, and move the arm out of the way."""
        if not self.take:
            raise LfdError("No take is being recorded.")
        self._finish_moving()
        path, flaw, n_demos = self.take.path, self.take.flaw, len(self.state.demos)
        self._end_take(used=False)
        self._park()
        try:
            if flaw:
                raise LfdError(flaw)
            self.use_demo(n_demos, used=True)
        except LfdError as error:
            raise LfdError(error, f" {path.stem} is left out.") from error
        self._park()
        return path

    def close(self) -> None:
        """Put the take that is being recorded, if any, safely on disk."""
        if self.take:
            self._end_take(used=not self.take.flaw)

    def guide(self, place: Point, sight: tuple[Point, Point] | None = None) -> None:
        """Send the gripper to a place: along an arrow, or in a free drag, which has a ``sight``."""
        if self.playback:
            return
        if sight is None:
            self.arm.aim(place)
        else:
            self.arm.drag(place, sight, self.state.setup.target if self.can_grip else None)

    @property
    def can_grip(self) -> bool:
        """Whether a take would keep what the gripper does."""
        demos = self.state.demos
        return not demos or self.cell.gripper.channel in demos[0].trajectory.channels

    def toggle_gripper(self) -> None:
        """Close the gripper, or open it."""
        if not self.can_grip:
            raise LfdError(
                f"The open demos have no channel {self.cell.gripper.channel}, so a take cannot "
                "keep a grasp. Start afresh to teach one."
            )
        if not self.playback:
            self.arm.grip(not self.arm.closed)

    # The setup

    def move_object(self, name: str, place: Point) -> None:
        """Set the cube or the target down elsewhere. A motion that is playing follows it."""
        if self.take:
            raise LfdError("Move the cube and the target between takes.")
        if name != "cube" or not self.cell.holding:
            self._set_up(self.state.setup.placing({name: self.cell.on_table(place)}), name)
            if name == "cube":
                self._put_cube()

    def add_via(self, phase: float | None = None) -> None:
        """Hold the path where it is now, by default in its longest free stretch."""
        via, setup = self.motion().new_via(phase), self.state.setup
        if any(abs(other.phase - via.phase) < _SAME_PHASE for other in setup.vias):
            raise LfdError(f"There is a via-point at phase {via.phase:g} already. Drag that one.")
        self._set_up(setup._replace(vias=(*setup.vias, via)))

    def click(self, eye: Point, direction: Point) -> None:
        """Add a via-point where a line of sight meets the path, unless it meets one already."""
        places = np.array([via.place for via in self.state.setup.vias])
        if self.take or (angles_from(eye, direction, places) < 2 * _NEAR).any():
            return
        motion = self.possible_motion()
        if motion and (phase := motion.phase_under(eye, direction, _NEAR)) is not None:
            self.add_via(phase)

    def add_obstacle(self) -> None:
        """Put a ball in the path's way, or beside it if the hand has no room there."""
        setup, one_step = self.state.setup, object()
        for ball in self.motion().new_obstacles():
            self._set_up(setup._replace(obstacles=(*setup.obstacles, ball)), one_step)
            if self.possible_motion():
                break

    def edit(self, kind: str, index: int, **changes: Any) -> None:
        """Change one of the ``vias`` or ``obstacles``; a drag may outlive it, and does nothing."""
        items, space = getattr(self.state.setup, kind), self.state.space
        if "place" in changes and space.flat:
            changes["place"] = as_point((*changes["place"][:2], space.origin[2]))
        if index < len(items):
            changed = self.state.setup.replacing(kind, index, items[index]._replace(**changes))
            self._set_up(changed, (kind, index, *changes))

    def remove(self, kind: str, index: int) -> None:
        """Remove one of the ``vias`` or ``obstacles``."""
        self._set_up(self.state.setup.replacing(kind, index))

    def end_drag(self) -> None:
        """Make the next change a step of its own for Undo."""
        self._dragged = None

    # The motion

    def motion(self) -> Motion:
        """The motion that meets the setup; an ``InfeasibleError`` if none does."""
        model, setup = request = self.state.model, self.state.setup
        if not model:
            raise InfeasibleError("There are no demos yet. Record a take, or open some.")
        if not self._planned or self._planned[0] != request:
            try:
                self._planned = request, Motion.find(model, setup)
            except InfeasibleError as error:
                self._planned = request, error
        if isinstance(planned := self._planned[1], InfeasibleError):
            raise planned.with_traceback(None)
        return planned

    def possible_motion(self) -> Motion | None:
        """The motion, if there is one."""
        with suppress(InfeasibleError):
            return self.motion()
        return None

    def play(self) -> None:
        """Have the arm make the motion as time passes."""
        self._check_not_recording()
        self.playback, self.outcome = Playback(self.motion(), self.cell), None

    def stop(self) -> None:
        """End a playback, and leave the arm and the cube where they are."""
        if self.playback:
            self.playback = None
            self.arm.take_over()
            self._parked_at = self.arm.target

    def save(self) -> Path:
        """Write the demos, the model, the motion and its config to a new folder."""
        return self.storage.save(self.motion())

    # Time

    @property
    def busy(self) -> bool:
        """Whether anything would change if time went on."""
        is_moving = np.abs(self.cell.sim.data.qvel).max() > 5e-3
        return bool(self.take or self.playback or not self.arm.arrived or is_moving)

    def advance(self, seconds: float) -> None:
        """Let so much time pass."""
        n_ticks, self._time_left = divmod(self._time_left + seconds + 1e-9, TICK)
        try:
            for _ in range(int(n_ticks)):
                for _ in range(round(TICK * self.cell.sim.rate)):
                    self._step()
                if self.take:
                    self.take.sample(self.state.setup.target, resting=self.arm.arrived)
        except Exception:  # a take that cannot be written, say, must not seem to go on
            self.stop()
            self.close()
            raise

    def _step(self) -> None:
        if not self.playback:
            self.arm.step()
        elif outcome := self.playback.step(self.state.setup):
            self.outcome = outcome
            self.has_succeeded |= outcome.success
            self.stop()

    def _finish_moving(self) -> None:
        """Let the arm do all that it has been told."""
        self.advance(TICK)
        while not self.arm.arrived:
            self.advance(TICK)

    def _end_take(self, used: bool) -> None:
        take, self.take = self.take, None
        if take and (shown := take.close()):
            demo = Demo(take.path.stem, shown, used, take.path)
            self._set_state(replace(self.state, demos=(*self.state.demos, demo)))

    def _park(self) -> None:
        self.stop()
        self.cell.closed = False
        self.cell.reset(self.cell.ready, self.state.setup.cube)
        if self.state.model:
            self._place_gripper(as_point(self.cell.size * _ASIDE))
        self.arm.take_over()
        self._parked_at = self.arm.target

    def _place_gripper(self, place: Point) -> None:
        with suppress(InfeasibleError):
            self.cell.reset(self.arm.solve(place, self.cell.ready), self.state.setup.cube)
        self.arm.take_over()

    def _put_cube(self) -> None:
        if not self.cell.holding:
            self.cell.sim.put(self.state.setup.cube)

    def _check_not_recording(self) -> None:
        if self.take:
            raise LfdError("A take is being recorded. Finish it first.")

    def _set_up(self, setup: Setup, dragged: Hashable = None) -> None:
        self._change(replace(self.state, setup=setup), dragged)

    def _change(self, state: State, dragged: Hashable = None) -> None:
        """One step for Undo, unless it continues a drag."""
        before = self.state
        self._set_state(state)
        if dragged is None or dragged != self._dragged:
            self.history.append(before)
        self._dragged = dragged

    def _set_state(self, state: State) -> None:
        """Move the takes' files to suit, and stop a playback that cannot follow the change."""
        if state.demos is not self.state.demos:
            arrange(state.demos)
        if self.playback and state.request != self.state.request:
            self.stop()
            warn("The arm has stopped, since the motion has changed. Press Play again.")
        self.state, self.outcome = state, None
