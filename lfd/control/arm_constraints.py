"""A robot's whole arm and its tool, for what a player adds to a plan in joints."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import central_differences
from lfd.constraints.limits import Limits
from lfd.control.position_constraints import PositionConstraints
from lfd.control.reference import FOUR_SAMPLES, STEP
from lfd.kinematics.arm import Arm
from lfd.kinematics.tree import POSE, pose_error
from lfd.model import Mode, SplinePath
from lfd.motion import Keypoint, Layout
from lfd.motion.pose_channels import full_turn, tool_heading
from lfd.motion.rotations import TURN, RotationChannels
from lfd.reproduction.arm_moves import bend_rest, find_clear_path, obstacle_on
from lfd.reproduction.optimisation.whole_arm import find_carrying


class Tool:
    """The tool's pose for a path in joints, and the limits on it.

    Attributes:
        limits: Matched to ``x`` to ``qw``.
    """

    def __init__(self, arm: Arm, limits: Limits) -> None:
        self._chain, names = arm.robot.chain, [arm.layout.names[c] for c in arm.layout.plain]
        self._slots = [arm.robot.description.joints.index(name) for name in arm.robot.joints]
        self._rest = arm.rest[self._slots]
        self._own = [k for k, name in enumerate(arm.robot.joints) if name in names]
        self._coordinates = [names.index(arm.robot.joints[k]) for k in self._own]
        low, high = np.full((2, 7), [[-np.inf], [np.inf]])
        table = np.full((3, 4), np.inf)
        for part, columns in enumerate(limits.parts):
            name = limits.layout.names[columns[0]]
            if len(columns) > 1:
                table[:, 3] = limits.derivatives[:, part]
            elif columns[0] == tool_heading(limits.layout, arm.robot.joints):
                turn = full_turn(limits.layout, columns[0], 0.0)
                table[:, 3] = limits.derivatives[:, part] * (TURN / turn)
            elif name in POSE[:3]:
                axis = POSE.index(name)
                table[:, axis] = limits.derivatives[:, part]
                low[axis], high[axis] = limits.low[columns[0]], limits.high[columns[0]]
        self.limits = Limits(lower=low, upper=high).match(_with_pose(())).with_derivatives(table)

    def joined_to(self, joints: Limits) -> Limits:
        """The derivative limits of the joints, followed by those of the tool."""
        layout = _with_pose([joints.name(part) for part in range(len(joints.parts))])
        return (
            Limits()
            .match(layout)
            .with_derivatives(np.hstack([joints.derivatives, self.limits.derivatives]))
        )

    def poses(self, coordinates: Array) -> Array:
        """Transforms, shape (n, 4, 4), for coordinates of shape (n, n_coordinates)."""
        postures = np.tile(self._rest, (len(coordinates), 1))
        postures[:, self._own] = coordinates[:, self._coordinates]
        return self._chain.poses(postures)

    def derivatives(self, coordinates: Array) -> Array:
        """Its linear and angular velocity, acceleration and jerk, shape (3, 6, n_steps).

        Args:
            coordinates: The value and three derivatives, shape (4, n_coordinates, n_steps).
        """
        nearby = np.einsum("ko,ocn->knc", FOUR_SAMPLES, coordinates)
        poses, n = self.poses(nearby.reshape(-1, nearby.shape[2])), nearby.shape[1]
        twists = pose_error(poses[n:], poses[:-n]).reshape(3, n, 6).swapaxes(1, 2)
        return central_differences(twists / STEP, STEP)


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


def _with_pose(names: Sequence[str]) -> Layout:
    """Plain channels, and then those of the tool."""
    columns = tuple(range(len(names) + 3, len(names) + 7))
    return Layout((*names, *(f"{name} of the tool" for name in POSE)), (RotationChannels(columns),))


def _subdivided(points: Array) -> Array:
    """A single line as many points, since the tool does not move straight."""
    return np.linspace(points[0], points[1], 50) if len(points) == 2 else points
