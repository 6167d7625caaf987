"""Limits on the pose of a robot's tool, for a path that is in its joints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import beyond, check_limits, travel
from lfd.constraints.limits import ORDERS, Limits, as_limits
from lfd.errors import InfeasibleError, LfdError
from lfd.kinematics.pose_path import MISS
from lfd.kinematics.tree import POSE, from_transforms
from lfd.model import SplinePath
from lfd.motion import Layout, Trajectory
from lfd.motion.pose_channels import full_turn, tool_heading
from lfd.motion.rotations import TURN, RotationChannels
from lfd.reproduction.retiming.utilisation import Curve

if TYPE_CHECKING:
    from lfd.kinematics.arm import Arm
    from lfd.kinematics.solver import Kinematics

POSE_LAYOUT = Layout(POSE, (RotationChannels((3, 4, 5, 6)),))
FOLLOWING = 4 * MISS
"""Metres by which joints may take the tool past a limit that a path in poses was bent onto."""

_SPARE = 1.01  # of a duration, for the peaks between samples


def split_limits(
    robot: Kinematics, limits: Limits, channels: Sequence[str], pose: Sequence[str] = POSE
) -> tuple[Limits, Limits]:
    """For a motion in joints: the limits that name the tool's pose; the rest with the robot's."""
    on_tool, others = as_limits(limits).split(set(pose) - set(channels))
    return on_tool, robot.description.limits.uncovered() & others


def check_tool_limits(motion: Trajectory, robot: Kinematics, limits: Limits) -> None:
    """Refuse a motion in joints whose tool breaks limits on its pose."""
    if limits != Limits():
        limits = limits.match(POSE_LAYOUT)
        wider = Limits(lower=limits.low - FOLLOWING, upper=limits.high + FOLLOWING)
        check_limits(robot.to_poses(motion).select(POSE), limits.without_positions() & wider)


class Tool:
    """The tool's pose for a path in joints, and the limits on it.

    Args:
        limits: Matched to a pose in any form: with a quaternion, Euler angles or a heading.

    Attributes:
        limits: The same, matched to ``x`` to ``qw``.
    """

    def __init__(self, arm: Arm, limits: Limits) -> None:
        self._chain, names = arm.robot.chain, [arm.layout.names[c] for c in arm.layout.plain]
        self._rest = arm.rest[[arm.robot.description.joints.index(n) for n in arm.robot.joints]]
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

    @property
    def has_rate_limits(self) -> bool:
        """Whether any velocity, acceleration or jerk is bounded."""
        return bool(np.isfinite(self.limits.derivatives).any())

    def joined_to(self, joints: Limits) -> Limits:
        """The derivative limits of the joints, followed by those of the tool."""
        if joints.layout.rotations:
            raise LfdError(
                f"A motion with the rotation {joints.name(-1)} beside its joints takes no rate "
                "limits on the tool. Leave out those channels."
            )
        layout = _with_pose([joints.name(part) for part in range(len(joints.parts))])
        table = np.hstack([joints.derivatives, self.limits.derivatives])
        return Limits().match(layout).with_derivatives(table)

    def poses(self, coordinates: Array) -> Array:
        """Transforms, shape (n, 4, 4), for coordinates of shape (n, n_coordinates)."""
        postures = np.tile(self._rest, (len(coordinates), 1))
        postures[:, self._own] = coordinates[:, self._coordinates]
        return self._chain.poses(postures)

    def curve(self, path: SplinePath) -> Curve:
        """The path's coordinates and then the tool's, in the order of ``joined_to``."""
        poses = self.poses(path.coordinates(Curve.phases(path.space.basis)))
        return Curve.of(path, travel(from_transforms(poses), POSE_LAYOUT))

    def slowdown(self, coordinates: Array, step: float) -> float:
        """How many times longer a move must take, given its coordinates ``step`` seconds apart."""
        moved = travel(from_transforms(self.poses(coordinates)), POSE_LAYOUT).T
        peaks = [self.limits.sizes(np.diff(moved, n)).max(axis=1) / step**n for n in (1, 2, 3)]
        return max(_SPARE * float(((peaks / self.limits.derivatives) ** (1 / ORDERS)).max()), 1.0)

    def check_positions(self, path: SplinePath, tolerance: float) -> None:
        """Refuse a path that takes the tool past its position limits by more than some metres."""
        limits, phase = self.limits, path.space.basis.subdivided(16)
        origins = self.poses(path.coordinates(phase))[:, :3, 3]
        excess = np.maximum(limits.low[:3] - origins, origins - limits.high[:3])
        step, axis = np.unravel_index(excess.argmax(), excess.shape)
        if excess[step, axis] > tolerance:
            value = origins[step, axis]
            raise InfeasibleError(
                f"{POSE[axis]} of the tool reaches {value:.4g} at phase {phase[step]:.2f}, "
                f"{beyond(value, int(axis), limits)}. Joints are not bent to fit such a limit: "
                "give a Box as an obstacle, or a via-point that shows the way."
            )


def _with_pose(names: Sequence[str]) -> Layout:
    """Plain channels, and then those of the tool."""
    columns = tuple(range(len(names) + 3, len(names) + 7))
    return Layout((*names, *(f"{name} of the tool" for name in POSE)), (RotationChannels(columns),))
