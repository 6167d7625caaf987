"""The tool poses that a Cartesian motion asks for, and the joint path that follows them."""

from dataclasses import replace

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import LfdError, Option, listed
from lfd.kinematics.tree import POSE, SerialChain, pose_error
from lfd.motion import Trajectory, quaternions, unwrap
from lfd.motion.pose_channels import full_turn, tool_heading, with_heading
from lfd.motion.resampling import resample
from lfd.motion.rotations import TURN

MISS = 5e-4
"""How far a solution may be from its pose, in metres and in radians."""
FULL_POSE = np.array([1.0, 1.0, 1.0, 0.3, 0.3, 0.3])
"""The weights of a pose's error, with which a radian counts as much as an arm's length."""
POSITION_FIRST = np.array([1.0, 1.0, 1.0, 1e-3, 1e-3, 1e-3])
"""The weights with which the rotation is kept as far as the arm can manage."""

_SPACING = 0.01  # the most seconds, metres or quaternion units from one pose to the next
_MAX_POSES = 200_000
_JOINT_STRIDE = 0.4  # radians from one solution to the next, within which it keeps its branch


class PosePath:
    """A motion's ``x``, ``y``, ``z`` and rotation, in whichever form, as full poses.

    Args:
        rest: The pose that supplies whatever the motion leaves out.
        joints: The robot's. None of them is taken for a heading.

    Attributes:
        motion: The motion at the times of ``poses``.
        channels: Those of its channels that make up the pose.
        rotates: Whether it has a rotation.
    """

    def __init__(self, motion: Trajectory, rest: Array, joints: tuple[str, ...]) -> None:
        layout = motion.layout
        axes = [axis for axis in POSE[:3] if axis in motion.channels]
        if not axes or len(layout.rotations) > 1:
            raise LfdError(
                "A Cartesian motion has the channels x, y, z and at most one rotation, not "
                f"{listed(motion.channels)}. Choose and name them with ",
                Option("channels"),
                " and ",
                Option("names"),
                ".",
            )
        self._rotations, self.rotates = layout.rotations, bool(layout.rotations)
        angular = [motion.channels[c] for rotation in layout.rotations for c in rotation.columns]
        self._heading = tool_heading(layout, joints)
        if self._heading is not None:
            name = motion.channels[self._heading]
            turn = full_turn(layout, self._heading, np.abs(motion.position[:, self._heading]).max())
            layout = replace(layout, periods={**layout.periods, self._heading: turn})
            angular, self._radians = [name], TURN / turn
        self.channels = (*axes, *angular)
        layout.require_axes("A robot")
        motion = unwrap(motion, layout)[0]
        held = [c for c in layout.switches if motion.channels[c] not in axes]
        self.motion = _resample(motion, self._times(motion, axes, rest), held)
        self.poses = self._poses(self.motion, axes, rest)

    def describe(self, step: int) -> str:
        """When and where a pose is, for a message."""
        place = ", ".join(f"{value:.3f}" for value in self.poses[step, :3])
        when = f" at {self.motion.time[step]:.2f} s" if len(self.poses) > 2 else ""
        return f"{when} (x, y, z = {place})"

    def _times(self, motion: Trajectory, axes: list[str], rest: Array) -> Array:
        """Even in time, but closer where the tool is fast."""
        steps = np.abs(np.diff(self._poses(motion, axes, rest), axis=0)).max(axis=1)
        # Beyond a few metres a step, the units are wrong and the first pose will say so.
        steps = np.maximum(np.diff(motion.time), steps.clip(max=2.0))
        progress = np.append(0.0, np.cumsum(steps))
        n_poses = min(2 + int(progress[-1] / _SPACING - 1e-6), _MAX_POSES)
        return np.asarray(np.interp(np.linspace(0, progress[-1], n_poses), progress, motion.time))

    def _poses(self, motion: Trajectory, axes: list[str], rest: Array) -> Array:
        poses = np.tile(rest, (len(motion), 1))
        poses[:, [POSE.index(axis) for axis in axes]] = motion.select(axes).position
        for rotation in self._rotations:
            orientation = rotation.to_quaternion(motion.position[:, rotation.columns])
            poses[:, 3:] = quaternions.continuous(orientation)
        if self._heading is not None:
            poses[:, 3:] = with_heading(rest[3:], motion.position[:, self._heading] * self._radians)
        return poses


def follow(
    chain: SerialChain, goals: Array, first: Array, weights: Array, longest: float = 0.003
) -> Array:
    """Postures for a path of transforms, each near the last; they may miss, or jump.

    Poses at most ``longest`` metres apart are solved in turn, and then all between them at once.
    """
    from scipy.interpolate import PchipInterpolator

    steps = np.linalg.norm(FULL_POSE * pose_error(goals[1:], goals[:-1]), axis=1)
    progress = np.append(0.0, np.cumsum(steps + 1e-9))
    solved, postures, stride = [0], [first], longest
    while (last := solved[-1]) < len(goals) - 1:
        step = max(int(progress.searchsorted(progress[last] + stride)) - 1, last + 1)
        posture = chain.reach(goals[step : step + 1], postures[-1][None], weights, 12)[0]
        if np.abs(posture - postures[-1]).max() > _JOINT_STRIDE and step > last + 1:
            stride /= 2
            continue
        solved.append(step)
        postures.append(posture)
        stride = min(2 * stride, longest)
    return chain.reach(goals, PchipInterpolator(progress[solved], postures)(progress), weights)


def find_misses(chain: SerialChain, goals: Array, postures: Array, weights: Array) -> Mask:
    """Which postures are not at their goals, in the position and, if it counts, the rotation."""
    error = pose_error(goals, chain.poses(postures))[:, : 3 if weights is POSITION_FIRST else 6]
    return np.asarray(np.abs(error).max(axis=1) >= MISS)


def _resample(motion: Trajectory, time: Array, held: list[int]) -> Trajectory:
    position = np.array(resample(motion.time, motion.position, time))
    position[:, held] = motion.position[motion.time.searchsorted(time + 1e-9) - 1][:, held]
    return Trajectory(time, position, motion.channels, kinds=motion.kinds, source=motion.source)
