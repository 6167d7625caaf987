"""The tool poses that a Cartesian motion asks for, and the joint path that follows them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import InfeasibleError, LfdError, Option, listed
from lfd.kinematics.tree import POSE, SerialChain, from_transforms, pose_error
from lfd.motion import Layout, Trajectory, unwrap
from lfd.motion.pose_channels import full_turn, tool_heading, with_heading
from lfd.motion.resampling import resample
from lfd.motion.rotations import TURN
from lfd.motion.transforms import from_rows

MISS = 5e-4
"""How far a solution may be from its pose, in metres and in radians."""
FULL_POSE = np.array([1.0, 1.0, 1.0, 0.3, 0.3, 0.3])
"""The weights of a pose's error, with which a radian counts as much as an arm's length."""
POSITION_FIRST = np.array([1.0, 1.0, 1.0, 1e-3, 1e-3, 1e-3])
"""The weights with which the rotation is kept as far as the arm can manage."""

_SPACING = 0.01  # the most seconds, metres or half radians from one pose to the next
_MAX_POSES = 200_000
_JOINT_STRIDE = 0.4  # radians from one solution to the next, within which it keeps its branch


def pose_columns(layout: Layout, joints: Sequence[str]) -> list[int]:
    """Those of the tool's ``x y z``, and of its rotation or heading. No joint is a heading."""
    axes = [layout.names.index(axis) for axis in POSE[:3] if axis in layout.names]
    if not axes or len(layout.rotations) > 1:
        raise LfdError(
            "A motion of a tool has the channels x, y, z and at most one rotation, not "
            f"{listed(layout.names)}. Choose and name them with ",
            Option("channels", command="fit"),
            " and ",
            Option("names", command="fit"),
            ".",
        )
    layout.require_axes("A robot")
    heading = tool_heading(layout, joints)
    angles = [column for rotation in layout.rotations for column in rotation.columns]
    columns = axes + (angles if heading is None else [heading])
    others = [
        name for c, name in enumerate(layout.names) if c not in columns and name not in joints
    ]
    if unread := [name for name in others if name.lower() in (*POSE, "roll", "pitch", "yaw")]:
        raise LfdError(
            f"{listed(unread)} would be left out of the tool's pose. That is x, y, z, and a unit "
            "quaternion qx, qy, qz, qw, or roll, pitch and yaw, or yaw alone."
        )
    return columns


class PoseReader:
    """A tool's transforms, from channels that hold its pose in whichever form.

    Args:
        position: The whole motion, whose size tells a heading's unit.
        rest: The transform that supplies whatever the channels leave out.

    Attributes:
        layout: With a period for a heading.
        columns: Those that make up the pose.
        is_oriented: Whether there is a rotation or a heading among them.
    """

    def __init__(self, layout: Layout, position: Array, rest: Array, joints: Sequence[str]) -> None:
        self.columns, self._heading = pose_columns(layout, joints), tool_heading(layout, joints)
        if self._heading is not None:
            turn = full_turn(layout, self._heading, np.abs(position[:, self._heading]).max())
            layout = replace(layout, periods={**layout.periods, self._heading: turn})
        self.layout, self._rest = layout, from_transforms(rest[None])[0]
        self.is_oriented = bool(layout.rotations) or self._heading is not None

    def transforms(self, position: Array) -> Array:
        """From shape (n_steps, n_channels) to (n_steps, 4, 4)."""
        layout, poses = self.layout, np.tile(self._rest, (len(position), 1))
        for axis, name in enumerate(POSE[:3]):
            if name in layout.names:
                poses[:, axis] = position[:, layout.names.index(name)]
        for rotation in layout.rotations:
            poses[:, 3:] = rotation.to_quaternion(position[:, rotation.columns])
        if self._heading is not None:
            radians = position[:, self._heading] * (TURN / layout.periods[self._heading])
            poses[:, 3:] = with_heading(self._rest[3:], radians)
        return from_rows(poses)

    def resampled(self, motion: Trajectory) -> Trajectory:
        """A motion at times that are even, but closer where the tool is fast."""
        motion = unwrap(motion, self.layout)[0]
        poses = self.transforms(motion.position)
        steps = np.abs(pose_error(poses[1:], poses[:-1]) * np.repeat([1.0, 0.5], 3)).max(axis=1)
        # Beyond a few metres a step, the units are wrong and the first pose will say so.
        progress = np.append(0.0, np.maximum(np.diff(motion.time), steps.clip(max=2.0)).cumsum())
        n_poses = min(2 + int(progress[-1] / _SPACING - 1e-6), _MAX_POSES)
        time = np.interp(np.linspace(0, progress[-1], n_poses), progress, motion.time)
        position = np.array(resample(motion.time, motion.position, time))
        held = [column for column in self.layout.switches if column not in self.columns]
        position[:, held] = motion.position[motion.time.searchsorted(time + 1e-9) - 1][:, held]
        return Trajectory(time, position, motion.channels, kinds=motion.kinds, source=motion.source)


def follow(
    chain: SerialChain, goals: Array, first: Array, weights: Array, longest: float = 0.003
) -> Array:
    """Postures for a path of transforms, each near the last; they may miss, or jump.

    Poses at most ``longest`` metres apart are solved in turn, and then all between them at once.
    """
    from scipy.interpolate import PchipInterpolator

    steps = np.linalg.norm(FULL_POSE * pose_error(goals[1:], goals[:-1]), axis=1)
    if steps.max() < 1e-9:  # one pose
        return np.tile(first, (len(goals), 1))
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


def reach_error(
    chain: SerialChain, goal: Array, time: float | None, posture: Array | None = None
) -> InfeasibleError:
    """For a pose that is missed, given the posture that a path has come to, if it had begun."""
    problem = f"{chain.tool} cannot reach its pose{describe_pose(goal, time)}"
    if (
        posture is not None
        and (stopped := (posture <= chain.lower) | (posture >= chain.upper)).any()
    ):
        names = listed(np.array(chain.joints)[stopped])
        return InfeasibleError(f"{problem}: {names} would have to pass its limit.")
    return InfeasibleError(
        f"{problem}. Poses must be in metres in the robot's base frame (",
        Option("scale", command="fit"),
        " converts units), and within its joints' limits.",
    )


def jump_error(chain: SerialChain, goal: Array, time: float | None, step: Array) -> InfeasibleError:
    """For a step of the joints that is too long to be part of a path."""
    return InfeasibleError(
        f"{chain.joints[np.abs(step).argmax()]} would jump by {np.abs(step).max():.2f} rad to keep "
        f"{chain.tool} on its path{describe_pose(goal, time)}. The path is at a singularity or a "
        "joint limit there; move it, or start from another posture."
    )


def describe_pose(goal: Array, time: float | None) -> str:
    """When and where a pose is, for a message."""
    place = ", ".join(f"{value:.3f}" for value in goal[:3, 3])
    return ("" if time is None else f" at {time:.2f} s") + f" (x, y, z = {place})"
