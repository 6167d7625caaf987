"""From joints to the pose of a tool and back. Poses are in the description's world frame."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError, Option, listed
from lfd.files import PathLike, as_path
from lfd.kinematics.collisions import find_collision
from lfd.kinematics.description import load_description
from lfd.kinematics.pose_path import (
    FULL_POSE,
    POSITION_FIRST,
    PoseReader,
    describe_pose,
    find_misses,
    follow,
    jump_error,
    reach_error,
)
from lfd.kinematics.tree import POSE, from_transforms, pose_error
from lfd.motion import Trajectory
from lfd.motion.rotations import TURN
from lfd.motion.values import Values, by_channel

JUMP = 0.3
"""The largest joint step, in radians, between two neighbouring poses of a path."""
SAME_BRANCH = 1.0
"""Radians within which two postures count as on one branch of the inverse kinematics."""

_USUAL_TOOLS = ("tool", r"(.*_)?tcp", r"(.*_)?tool0", "attachment_site", r"(.*_)?ee(_link)?")
_MARGIN = 0.005  # solutions keep this far inside the joints' limits
_N_SEEDS = 48  # random postures from which the other solutions of a pose are sought


class Kinematics:
    """The kinematics of one tool. Joint values are a dict, or a sequence for all driven joints.

    Args:
        description: A URDF or MJCF file, such as a robot's ``description``; by default our own arm.
        tool: A site or link. It may be left out if its name is usual: tool, tcp, tool0, ee_link.

    Attributes:
        joints: The joints that move the tool.
        description: The parsed file.
        chain: Those joints' forward and inverse kinematics, on arrays.
    """

    def __init__(self, description: PathLike | None = None, tool: str | None = None) -> None:
        self.description = load_description(description)
        self.tool = find_tool(self.description.frames) if tool is None else tool
        chain = self.description.chain(self.tool)
        margin = np.minimum(_MARGIN, (chain.upper - chain.lower) / 4)
        self.chain = replace(chain, lower=chain.lower + margin, upper=chain.upper - margin)
        self.joints = chain.joints

    def __repr__(self) -> str:
        return f"Kinematics({self.description.path.name!r}, tool={self.tool!r})"

    def pose(self, position: Values | None = None) -> dict[str, float]:
        """The tool's ``x y z qx qy qz qw`` at these joint positions; the others are at home."""
        pose = from_transforms(self.chain.poses(self._posture(position)[None]))[0]
        return dict(zip(POSE, pose.tolist(), strict=True))

    def solve(self, pose: Mapping[str, float], near: Values | None = None) -> dict[str, float]:
        """Joint positions for one pose, named as the channels of ``to_joints`` are."""
        held = Trajectory([0.0, 0.001], [list(pose.values())] * 2, list(pose))
        solved = self.to_joints(held, near)
        return dict(zip(solved.channels, solved.position[0].tolist(), strict=True))

    def to_poses(self, motion: Trajectory) -> Trajectory:
        """The motion with the tool's pose in place of the joints that move it."""
        poses = from_transforms(self.chain.poses(motion.select(self.joints).position))
        return _swap_channels(motion, self.joints, POSE, poses)

    def to_joints(self, motion: Trajectory, start: Values | None = None) -> Trajectory:
        """The motion with joints in place of the tool's pose; other channels are carried along.

        A coordinate that the motion leaves out stays as it is at ``start``. So does the rotation,
        as far as the arm can manage. Of several solutions, the nearest to ``start`` is taken that
        has a clear, straight way to it.

        Raises:
            InfeasibleError: A pose is out of reach, the joints would have to jump, or the arm
                would hit itself or a fixed part of its description.
        """
        first = self._posture(start)
        rest = self.chain.poses(first[None])[0]
        reader = PoseReader(motion.layout, motion.position, rest, self.joints)
        motion = reader.resampled(motion)
        weights = FULL_POSE if reader.layout.rotations else POSITION_FIRST
        goals = reader.transforms(motion.position)
        times = motion.time.tolist() if len(motion) > 2 else [None, None]
        failure, joints = None, None
        for posture in self.solutions(goals[0], first, weights):
            way_there = np.array([first, posture])
            blocked = start is not None and find_collision(
                self.description, self.joints, way_there, usual=[first[None]]
            )
            if blocked and joints is not None:
                continue
            try:
                joints = self._follow(goals, times, posture, weights)
            except InfeasibleError as error:
                failure = failure or error
                continue
            if not blocked:
                break
        if joints is None:
            raise failure or reach_error(self.chain, goals[0], times[0])
        replaced = tuple(motion.channels[column] for column in reader.columns)
        return _swap_channels(motion, replaced, self.joints, joints)

    def solutions(self, goal: Array, near: Array, weights: Array) -> Iterator[Array]:
        """Distinct postures for one transform, those nearest to ``near`` first."""
        chain = self.chain
        direct = self._nearest_turns(chain.reach(goal[None], near[None], weights), near)
        reached = not find_misses(chain, goal[None], direct, weights)[0]
        given = [direct[0]] if reached and np.abs(direct - near).max() < SAME_BRANCH else []
        yield from given  # no other branch can be as near
        seeds = np.random.default_rng(0).normal(near, 1.0, (_N_SEEDS, len(near)))
        goals = np.broadcast_to(goal, (_N_SEEDS + 1, 4, 4))
        found = self._nearest_turns(chain.reach(goals, np.vstack([direct, seeds]), weights), near)
        found = found[~find_misses(chain, goals, found, weights)]
        if len(found) and reached:  # a rotation that is only preferred is kept as well as it can be
            error = np.linalg.norm(pose_error(goals[: len(found)], chain.poses(found)), axis=1)
            found = found[error < error.min() + 0.1]
        for posture in found[np.argsort(np.linalg.norm(found - near, axis=1))]:
            if all(np.abs(posture - other).max() > JUMP for other in given):
                given.append(posture)
                yield posture

    def _nearest_turns(self, postures: Array, near: Array) -> Array:
        """With each hinge on the turn that is nearest, among those within its limits."""
        chain = self.chain
        whole = (chain.coupling % 1 == 0).all(axis=0) & ~chain.coupling[chain.slides].any(axis=0)
        fewest = np.ceil((chain.lower - postures) / TURN)
        most = np.floor((chain.upper - postures) / TURN)
        return np.asarray(
            postures + TURN * whole * np.rint((near - postures) / TURN).clip(fewest, most)
        )

    def _follow(
        self, goals: Array, times: Sequence[float | None], first: Array, weights: Array
    ) -> Array:
        self._check_clear(goals, times, np.array([first, first]))  # before a long path is solved
        chain, joints = self.chain, follow(self.chain, goals, first, weights)
        missed = find_misses(chain, goals, joints, weights)
        change = np.diff(joints, axis=0, prepend=joints[:1])
        for step in np.flatnonzero(missed | (np.abs(change).max(axis=1) > JUMP)).tolist():
            if missed[step]:
                raise reach_error(chain, goals[step], times[step], joints[step])
            raise jump_error(chain, goals[step], times[step], change[step])
        if np.ptp(joints, axis=0).any():
            self._check_clear(goals, times, joints)
        return joints

    def _check_clear(self, goals: Array, times: Sequence[float | None], joints: Array) -> None:
        if hit := find_collision(self.description, self.joints, joints):
            where = describe_pose(goals[round(hit[0])], times[round(hit[0])])
            raise InfeasibleError(f"With {self.tool} at its pose{where}, {hit[1]}.")

    def _posture(self, position: Values | None) -> Array:
        """The positions of ``joints``, from a dict, or a sequence for them or for all joints."""
        position = {} if position is None else position
        own = not isinstance(position, Mapping) and np.size(position) == len(self.joints)
        names = self.joints if own else self.description.joints
        given = by_channel(position, names, "position")[[names.index(n) for n in self.joints]]
        return np.where(np.isnan(given), self.chain.home, given)


KinematicsLike: TypeAlias = Kinematics | PathLike


def as_kinematics(robot: KinematicsLike, tool: str | None = None) -> Kinematics:
    """A caller's ``robot=``. A file is parsed once, for as long as it does not change."""
    if isinstance(robot, Kinematics):
        return robot
    if not isinstance(robot, str | os.PathLike):
        raise LfdError(f"robot takes a Kinematics or the path of a URDF or MJCF, not {robot!r}.")
    path = as_path(robot).resolve()
    return _read(path, tool, path.is_file() and path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(path: Path, tool: str | None, modified: int) -> Kinematics:
    return Kinematics(path, tool)


def find_tool(frames: list[str]) -> str:
    """The one frame with a usual name for a tool."""
    for pattern in _USUAL_TOOLS:
        found = [name for name in frames if re.fullmatch(pattern, name, re.IGNORECASE)]
        if len(found) == 1:
            return found[0]
    raise LfdError(
        "Name the end-effector's frame with ",
        Option("tool"),
        f". Choose from: {listed(frames, 40)}.",
    )


def _swap_channels(
    motion: Trajectory, old: tuple[str, ...], new: tuple[str, ...], values: Array
) -> Trajectory:
    kept = [name for name in motion.channels if name not in old]
    return Trajectory(
        motion.time,
        np.hstack([values, motion.position[:, [motion.channels.index(name) for name in kept]]]),
        [*new, *kept],
        kinds={name: kind for name, kind in motion.kinds.items() if name in kept},
        source=motion.source,
    )
