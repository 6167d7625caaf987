"""``save_trajectory``: one motion out, in the format of the path's suffix."""

from __future__ import annotations

import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lfd.constraints import Limits
from lfd.constraints.limit_files import has_shapes, is_description
from lfd.constraints.limits import as_limits
from lfd.constraints.obstacles import WORLD, Obstacles, regions
from lfd.control import lead_in
from lfd.errors import InfeasibleError, LfdError, Option, listed, warn
from lfd.export.controller import joint_trajectory
from lfd.export.ros import MAX_GOAL_BYTES, WRITERS
from lfd.files import PathLike
from lfd.loaders import save_demos
from lfd.motion import Trajectory
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive
from lfd.reproduction import check_limits
from lfd.reproduction.tool_limits import check_tool_limits, split_limits

if TYPE_CHECKING:
    from lfd.kinematics.solver import Kinematics, KinematicsLike

SUFFIXES = (".csv", ".h5", ".hdf5", *WRITERS)


def save_trajectory(
    trajectory: Trajectory,
    path: PathLike,
    *,
    limits: Limits | None = None,
    current: Values | None = None,
    derivatives: bool = False,
    topic: str = "/joint_trajectory",
    robot: KinematicsLike | None = None,
    obstacles: Obstacles = (),
    skill: MovementPrimitive | None = None,
) -> None:
    """Write a motion as CSV, HDF5, or a ROS ``trajectory_msgs/JointTrajectory``.

    The ROS formats are ``.yaml`` (a goal for ``ros2 action send_goal``), ``.bag`` (ROS 1) and
    ``.mcap`` (ROS 2). They take named joints only, and need velocity and acceleration limits.

    Args:
        limits: A motion that breaks them is refused. So is one that collides in a URDF or MJCF
            that they were read from.
        current: Where the robot stands; the motion gets a lead-in from there. Without it, a ROS
            trajectory's first point is late enough to be reached from anywhere.
        derivatives: Whether a CSV also gets velocities and accelerations, as the others do.
        topic: Of the message in a ``.bag`` or ``.mcap``.
        robot: Its limits apply as well, and a motion that collides in its description is refused.
        obstacles: In the robot's world, which the whole arm must clear.
        skill: What the motion came from. Contact that is no deeper than its mean's passes.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise LfdError(f"Cannot save a trajectory as {path}. End the name in {listed(SUFFIXES)}.")
    if not isinstance(trajectory, Trajectory):
        raise LfdError(
            f"save_trajectory takes one Trajectory, not {type(trajectory).__name__}. "
            "Write several with save_demos."
        )
    robot, limits = _with_robot(trajectory, robot, limits, skill)
    on_tool = Limits()
    if robot and limits:
        on_tool, limits = split_limits(robot, limits, trajectory.channels)

    def start(motion: Trajectory, limits: Limits | None) -> Trajectory:
        limits = limits & on_tool if robot and limits else limits
        return with_lead_in(
            motion, limits=limits, current=current, robot=robot, obstacles=obstacles
        )

    def check(motion: Trajectory) -> None:
        if robot:
            check_tool_limits(motion, robot, on_tool)
        check_clear(motion, limits, robot, obstacles, skill, standing=current is not None)

    if suffix in WRITERS:
        size = MAX_GOAL_BYTES if suffix in (".yaml", ".yml") else math.inf
        message = joint_trajectory(trajectory, limits, None if current is None else start, size)
        check(Trajectory(message.nanoseconds / 1e9, message.position, message.joints))
        WRITERS[suffix](message, path, topic)
        return
    if limits is not None and current is None:
        check_limits(trajectory, limits)
    check(trajectory := start(trajectory, limits))
    save_demos(trajectory, path, derivatives=derivatives)


def with_lead_in(
    trajectory: Trajectory,
    *,
    limits: Limits | None,
    current: Values | None = None,
    robot: KinematicsLike | None = None,
    obstacles: Obstacles = (),
    skill: MovementPrimitive | None = None,
) -> Trajectory:
    """The motion as ``save_trajectory`` writes it: from ``current``, if that is given."""
    robot, limits = _with_robot(trajectory, robot, limits, skill)
    if current is None:
        return trajectory
    if limits is None:
        raise LfdError(
            "A lead-in from current needs limits: add ",
            Option("limits", {"velocity": ...}, python="limits=Limits(velocity=...)"),
            ".",
        )
    return lead_in(trajectory, current, limits, robot=robot, obstacles=obstacles if robot else ())


def _with_robot(
    motion: Trajectory,
    robot: KinematicsLike | None,
    limits: Limits | None,
    skill: MovementPrimitive | None,
) -> tuple[Kinematics | None, Limits | None]:
    """The robot as a ``Kinematics``, and the limits together with its own."""
    if robot is None:
        return None, limits
    from lfd.kinematics.solver import as_kinematics

    robot = as_kinematics(robot, skill.likeliest.choices.get("tool") if skill else None)
    if not set(robot.joints) & set(motion.channels):
        raise LfdError(
            f"The motion has {listed(motion.channels)}, and no joint of the robot. Make it with ",
            Option("robot"),
            ".",
        )
    return robot, robot.description.limits.uncovered() & (Limits() if limits is None else limits)


def check_clear(
    motion: Trajectory,
    limits: Limits | None,
    robot: Kinematics | None,
    obstacles: Obstacles,
    skill: MovementPrimitive | None,
    *,
    standing: bool,
) -> None:
    """Refuse a motion that collides in the robot's description, or in one behind the limits."""
    files = [] if limits is None else list(filter(is_description, as_limits(limits).files))
    solids = regions(obstacles, WORLD)
    if solids and not (robot or files):
        raise LfdError("Obstacles are checked against a whole arm. Give ", Option("robot"), ".")
    if not robot and not (files := [file for file in files if solids or has_shapes(file)]):
        return
    if not find_spec("mujoco"):
        warn(f"Collisions in {files[0]} are not checked without: pip install 'robot-lfd[sim]'")
        return
    from lfd.kinematics.collisions import check_shapes, find_collision, mean_postures
    from lfd.kinematics.description import load_description

    usual = [*([motion.position[:1]] if standing else []), *mean_postures(skill, motion)]
    for description in [robot.description] if robot else map(load_description, files):
        if robot or solids:
            check_shapes(description, solids)
        if hit := find_collision(description, motion.channels, motion.position, solids, usual):
            time = np.interp(hit[0], np.arange(len(motion)), motion.time)
            raise InfeasibleError(f"By {description.path.name}, {hit[1]} at {time:.2f} s.")
