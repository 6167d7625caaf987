"""One demo as it is being shown, on disk from its first moments."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from lfd.errors import LfdError, listed
from lfd.motion import Trajectory
from lfd.robots.takes import Takes
from lfd.teach.spaces import AXES, OBJECTS, Space
from lfd.teach.workcell import Point, Workcell, as_point

TICK = 0.02
"""Seconds between two samples."""

_LONGEST_PAUSE = 0.3  # seconds; with a mouse, the rest of one is spent reading and thinking
_STILL = 0.002  # metres


class Take:
    """Records the arm in the channels and the units of another demo, if there is one.

    Attributes:
        trail: Where the tool has been.
        duration: Seconds so far, without the pauses that were cut short.
        gripped: Whether the gripper has held the cube.
    """

    def __init__(self, cell: Workcell, space: Space, like: Trajectory | None) -> None:
        self._cell, self._space, self._like = cell, space, like
        own = (*AXES, cell.gripper.channel, *OBJECTS["cube"], *OBJECTS["target"])
        self.channels = like.channels if like else own
        if foreign := [name for name in self.channels if not self._can_show(name)]:
            raise LfdError(
                f"The open demos have {listed(foreign)}, which dragging the gripper cannot show "
                "in their units. Open them with fewer channels, or start afresh."
            )
        self.trail: list[Point] = []
        self.duration, self.gripped = 0.0, False
        self._n_samples, self._rest, self._closed, self._closing = 0, 0.0, False, ExitStack()

    def begin(self, path: Path) -> None:
        """Open the file."""
        self.path = path
        self._writer = self._closing.enter_context(Takes(path, self.channels))
        self._was_open = not self._cell.closed

    def sample(self, target: Point, *, resting: bool) -> None:
        """Add the workcell as it is now, one tick after the last sample."""
        self._rest = self._rest + TICK if resting else 0.0
        if self._rest > _LONGEST_PAUSE:
            return
        cell, reading = self._cell, self._read(target)
        self.duration, self._n_samples = round(TICK * self._n_samples, 6), self._n_samples + 1
        self._writer.add(self.duration, [reading[name] for name in self.channels])
        self.gripped |= cell.holding
        self._closed |= cell.closed and self._was_open
        if not self.trail or np.linalg.norm(cell.tool - self.trail[-1]) > _STILL:
            self.trail.append(as_point(cell.tool))

    def close(self) -> Trajectory | None:
        """Write the rest, and give what it has shown, if it lasted at all."""
        self._closing.close()
        kinds = self._like.kinds if self._like else None
        for shown in self._writer.finished:
            return Trajectory(
                shown.time, shown.position, self.channels, kinds=kinds, source=str(self.path)
            )
        return None

    @property
    def flaw(self) -> str:
        """Why it should not be learned from; empty if it should."""
        if len(self.trail) < 2:
            return "The gripper did not move. Drag it while the take runs."
        if self._closed and not self.gripped and OBJECTS["cube"][0] in self.channels:
            return "The gripper closed beside the cube. Drag the ball onto the cube first."
        return ""

    def _can_show(self, name: str) -> bool:
        if name == self._cell.gripper.channel and self._like:
            return self._cell.gripper.accepts(self._like.select(name).position)
        return name in self._read(self._cell.target_home)

    def _read(self, target: Point) -> dict[str, float]:
        cell, space = self._cell, self._space
        reading = {cell.gripper.channel: cell.opening} | space.values(as_point(cell.tool))
        if space.moved:
            return reading
        objects = zip((*OBJECTS["cube"], *OBJECTS["target"]), (*cell.cube, *target), strict=True)
        joints = cell.name(cell.posture)
        return joints | cell.kinematics.pose(joints) | dict(objects) | reading


def is_motionless(demo: Trajectory, gripper: str) -> bool:
    """Whether nothing but the gripper moves in a take."""
    others = demo.select([name for name in demo.channels if name != gripper])
    return bool(np.ptp(others.position, axis=0).max() < _STILL)
