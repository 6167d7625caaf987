"""``save_trajectory``: one motion out, in the format of the path's suffix."""

import math
from pathlib import Path

from lfd.constraints import Limits
from lfd.control import lead_in
from lfd.errors import LfdError, Option, listed
from lfd.export.controller import joint_trajectory
from lfd.export.ros import MAX_GOAL_BYTES, WRITERS
from lfd.files import PathLike
from lfd.loaders import save_demos
from lfd.motion import Trajectory
from lfd.motion.values import Values
from lfd.reproduction import check_limits

SUFFIXES = (".csv", ".h5", ".hdf5", *WRITERS)


def save_trajectory(
    trajectory: Trajectory,
    path: PathLike,
    *,
    limits: Limits | None = None,
    current: Values | None = None,
    derivatives: bool = False,
    topic: str = "/joint_trajectory",
) -> None:
    """Write a motion as CSV, HDF5, or a ROS ``trajectory_msgs/JointTrajectory``.

    The ROS formats are ``.yaml`` (a goal for ``ros2 action send_goal``), ``.bag`` (ROS 1) and
    ``.mcap`` (ROS 2). They take named joints only, and need velocity and acceleration limits.

    Args:
        limits: A motion that breaks them is refused.
        current: Where the robot stands; the motion gets a lead-in from there. Without it, a ROS
            trajectory's first point is late enough to be reached from anywhere.
        derivatives: Whether a CSV also gets velocities and accelerations, as the others do.
        topic: Of the message in a ``.bag`` or ``.mcap``.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise LfdError(f"Cannot save a trajectory as {path}. End the name in {listed(SUFFIXES)}.")
    if not isinstance(trajectory, Trajectory):
        raise LfdError(
            f"save_trajectory takes one Trajectory, not {type(trajectory).__name__}. "
            "Write several with save_demos."
        )
    if suffix in WRITERS:
        size = MAX_GOAL_BYTES if suffix in (".yaml", ".yml") else math.inf
        WRITERS[suffix](joint_trajectory(trajectory, limits, current, size), path, topic)
        return
    if limits is None:
        if current is not None:
            raise LfdError(
                "A lead-in from current needs limits: add ",
                Option("limits", {"velocity": ...}, python="limits=Limits(velocity=...)"),
                ".",
            )
    elif current is None:
        check_limits(trajectory, limits)
    else:
        trajectory = lead_in(trajectory, current, limits)
    save_demos(trajectory, path, derivatives=derivatives)
