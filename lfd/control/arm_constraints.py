"""The constraints of a robot's whole arm, for what a player adds to a plan in joints."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limits import Limits
from lfd.control.position_constraints import PositionConstraints
from lfd.kinematics.arm import Arm
from lfd.kinematics.tree import POSE
from lfd.model import Mode, SplinePath
from lfd.motion import Keypoint
from lfd.reproduction.arm_moves import bend_rest, find_clear_path, obstacle_on
from lfd.reproduction.optimisation.arm_optimiser import find_carrying
from lfd.reproduction.tool_limits import Tool


class ArmConstraints(PositionConstraints):
    """Adds the clearance of every link, and the tool's position limits. Each check is slow."""

    def __init__(
        self,
        limits: Limits,
        arm: Arm,
        tool: Tool,
        planned: SplinePath,
        keypoints: Sequence[Keypoint],
    ) -> None:
        super().__init__(limits, ())
        self._arm, self._tool = arm, tool
        self.is_free, self.is_slow, self.has_obstacles = False, True, True
        self._path, self._planned = planned, planned.position(planned.space.basis.grid)
        self._keypoints = keypoints

    def admits_box(self, points: Array) -> bool:
        """Never: a box of joints says nothing about the links."""
        return False

    def obstacle_on(self, points: Array, phase: Array) -> str:
        """What would go wrong on the straight lines between some coordinates, in words."""
        origins, limits = self._tool.poses(_subdivided(points))[:, :3, 3], self._tool.limits
        beyond = np.maximum(limits.low[:3] - origins, origins - limits.high[:3])
        # A tool that stands outside its limits may move back in.
        for axis in np.flatnonzero(beyond.max(axis=0) > np.maximum(beyond[0], 0.0) + 1e-4):
            return f"{POSE[axis]} of the tool would pass its limits"
        position = self._path.decode(points, phase)
        return obstacle_on(self._arm, position, self._planned, carrying=self._carries(phase))

    def find_detour(
        self, path: SplinePath, here: Array, there: Array, phase: float
    ) -> SplinePath | None:
        """A path round whatever a link would meet on the straight line."""
        ends = path.decode(np.array([here, there]), np.full(2, phase))
        carrying = self._carries(np.array([phase]))
        return find_clear_path(
            self._arm, ends[0], np.vstack([ends[1], self._planned]), self._limits, carrying=carrying
        )

    def _bend(self, spread: Mode, pins: list[float]) -> SplinePath:
        return bend_rest(self._arm, spread, self._limits, pins, self._planned)

    def _admits_curve(
        self, path: SplinePath, phase: Array, at: Array, values: Array, slopes: Array
    ) -> bool:
        within = super()._admits_curve(path, phase, at, values, slopes)
        return within and not self.obstacle_on(values, phase)

    def _carries(self, phase: Array) -> bool:
        """Whether the gripper may hold an object at any of these phases."""
        held = find_carrying(self._arm, self._keypoints, phase)
        return held is None or bool(held.any())


def _subdivided(points: Array) -> Array:
    """A single line as many points, since the tool does not move straight."""
    return np.linspace(points[0], points[1], 50) if len(points) == 2 else points
