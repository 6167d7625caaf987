"""The tool poses that a Cartesian motion asks for, close enough together to follow."""

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, Option, listed
from lfd.motion import Trajectory, find_layout, quaternions, unwrap
from lfd.motion.resampling import resample

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")

_SPACING = 0.01  # the most seconds, metres or quaternion units from one pose to the next
_MAX_POSES = 200_000


class PosePath:
    """A motion's ``x``, ``y``, ``z`` and rotation, in whichever form, as full poses.

    Args:
        rest: The pose that supplies whatever the motion leaves out.

    Attributes:
        motion: The motion at the times of ``poses``.
        channels: Those of its channels that make up the pose.
        turns: Whether it has a rotation.
    """

    def __init__(self, motion: Trajectory, rest: Array) -> None:
        layout = find_layout(motion)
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
        self._rotations, self.turns = layout.rotations, bool(layout.rotations)
        turning = [motion.channels[c] for rotation in layout.rotations for c in rotation.columns]
        self.channels = (*axes, *turning)
        layout.require_axes("A robot")
        motion = unwrap(motion, layout)[0]
        held = [c for c in layout.switches if motion.channels[c] not in axes]
        self.motion = _resampled(motion, self._times(motion, axes, rest), held)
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
            turn = rotation.to_quaternion(motion.position[:, rotation.columns])
            poses[:, 3:] = quaternions.continuous(turn)
        return poses


def _resampled(motion: Trajectory, time: Array, held: list[int]) -> Trajectory:
    position = np.array(resample(motion.time, motion.position, time))
    position[:, held] = motion.position[motion.time.searchsorted(time + 1e-9) - 1][:, held]
    return Trajectory(time, position, motion.channels, kinds=motion.kinds, source=motion.source)
