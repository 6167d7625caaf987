"""A motion played on the simulated arm, in a closed loop, and what came of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lfd.control import Player
from lfd.control.initial_plan import Derating
from lfd.errors import LfdError
from lfd.robots.preflight import HEADROOM
from lfd.robots.robot import Driver
from lfd.runs.reproductions import Reproduction
from lfd.teach.model_state import check
from lfd.teach.planner import Motion
from lfd.teach.setup import Setup, reword
from lfd.teach.workcell import HALF_CUBE, Workcell, as_point

TARGET_RADIUS = 0.035
"""Metres from the target's centre within which the cube's counts as on it."""

_LONGEST = 600.0  # seconds
_LOOK = 5  # ticks between two looks at the scene
_SETTLING = 0.3  # seconds after the end, for a cube that was let go to come to rest


class Outcome(NamedTuple):
    """Whether the task was done, and the page's words for it."""

    success: bool
    text: str


class Playback:
    """One run of a ``Player``, from the motion's first posture and with the cube at its start."""

    def __init__(self, motion: Motion, cell: Workcell) -> None:
        if (duration := motion.plan.timing.duration) > _LONGEST:
            raise LfdError(
                f"The motion takes {duration:,.0f} s, and the page plays at most "
                f"{_LONGEST:.0f} s. Check the demos' time or rate, or use lfd replay."
            )
        self._cell, self._model, self._entry = cell, motion.model, motion.entry
        self._player = _open_player(motion, cell)
        channels, gripper = self._player.channels, cell.gripper
        self._played = [c for c, name in enumerate(channels) if name in cell.sim.joints]
        if gripper.channel in motion.model.skill.channels:
            demos = motion.model.demos.select(gripper.channel)
            self._played = [c for c in self._played if channels[c] != gripper.channel]
            if all(gripper.accepts(demo.position) for demo in demos):
                self._played.append(channels.index(gripper.channel))
        cell.closed = False
        self._joints = [channels.index(name) for name in cell.kinematics.joints]
        cell.reset(self._player.step().position[self._joints], motion.setup.cube)
        self._n_ticks, self._rest, self._error, self._was_held = 0, 0.0, 0.0, False

    @property
    def status(self) -> str:
        """The player's."""
        return str(self._player.status)

    def step(self, setup: Setup) -> Outcome | None:
        """One tick, in the scene as it is now; at the end, what came of it."""
        cell, player, model = self._cell, self._player, self._model
        frames = None
        if model.frame_names and self._n_ticks % _LOOK == 0:
            self._was_held |= cell.holding
            is_seen = model.frame_names["cube"] == "cube"  # else it stands for the grasp's place
            frames = model.frames(setup.places | ({"cube": as_point(cell.cube)} if is_seen else {}))
        point = player.step(cell.name(cell.posture), frames=frames)
        names = [player.channels[column] for column in self._played]
        cell.step(names, point.position[self._played], point.velocity[self._played])
        self._error = max(self._error, np.abs(point.position[self._joints] - cell.posture).max())
        self._n_ticks += 1
        self._rest = self._rest + 1 / player.rate if player.done else 0.0
        return self._judge(setup) if self._rest > _SETTLING else None

    def _judge(self, setup: Setup) -> Outcome:
        cell, reason = self._cell, reword(self._player.reason, self._entry)
        if not self._model.frame_names:
            text = f"The arm followed the path to its end, within {1000 * self._error:.1f} mrad."
            return Outcome(not reason, reason or text)
        off = float(np.linalg.norm(cell.cube - setup.target))
        if off < TARGET_RADIUS and not cell.holding:
            return Outcome(True, f"The cube is on the target, {1000 * off:.0f} mm from its centre.")
        releases = any(each.kind == "release" for each in self._model.skill.keypoints)
        if cell.holding and not releases and cell.cube[2] > 1.5 * HALF_CUBE:
            return Outcome(True, "The gripper has picked the cube up.")
        missed = "" if self._was_held else "The gripper never held the cube. "
        return Outcome(False, f"{missed}The cube is {100 * off:.0f} cm from the target. {reason}")


def _open_player(motion: Motion, cell: Workcell) -> Player:
    """Within the limits that ``replay`` would keep."""
    model, rate = motion.model, cell.sim.rate
    limits, derating = Driver(cell.sim).limits, Derating(shares=HEADROOM)
    if not model.space.on_arm:
        joints = motion.to_joints(rate=50.0)
        return Player(joints, rate=rate, limits=limits, derating=derating)
    request = check(Reproduction, motion.entry).arguments()
    return Player(
        model.skill,
        request["via"],
        obstacles=request["obstacles"],
        robot=cell.kinematics,
        current=request["current"],
        frames=model.frames(motion.setup.places) or None,
        rate=rate,
        limits=limits,
        derating=derating,
    )
