"""A ``trajectory_msgs/JointTrajectory`` as an action goal in YAML, a ROS 1 bag or an MCAP file."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lfd.arrays import Array
from lfd.errors import LfdError, needs_extra
from lfd.export.controller import GOAL_DECIMALS, JointTrajectory
from lfd.files import PathLike, atomic
from lfd.safe_yaml import dump_yaml

MAX_GOAL_BYTES = 128 * 1024 - 2048
"""Linux allows one command-line argument 128 KiB, and a goal is sent as one; less its header."""

_TYPE = "trajectory_msgs/msg/JointTrajectory"
_RECORDED = 10**9  # nanoseconds; ROS 1 takes a bag's time 0 for no time at all


def _write_goal(motion: JointTrajectory, path: PathLike, topic: str) -> None:
    """The goal of a ``control_msgs/action/FollowJointTrajectory``, which has no topic."""
    header = {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": ""}
    head = dump_yaml({"trajectory": {"header": header, "joint_names": list(motion.joints)}})
    points = _points(motion.nanoseconds, motion[2:])
    if len(points) > MAX_GOAL_BYTES:  # towards zero, so that no magnitude grows past its limit
        units = (10.0**decimals for decimals in GOAL_DECIMALS)
        short = [np.trunc(x * unit) / unit for x, unit in zip(motion[2:], units, strict=True)]
        points = _points(motion.nanoseconds, short)
    with atomic(path) as scratch:
        scratch.write_text(f"{head}  points:\n{points}", encoding="utf-8")


def _points(nanoseconds: NDArray[np.int64], signals: Iterable[Array]) -> str:
    points = "".join(
        f"  - {{positions: {position}, velocities: {velocity}, accelerations: {acceleration}, "
        f"time_from_start: {{sec: {time // 10**9}, nanosec: {time % 10**9}}}}}\n"
        for time, position, velocity, acceleration in zip(
            nanoseconds.tolist(), *(signal.tolist() for signal in signals), strict=True
        )
    )
    # ROS reads YAML 1.1, in which 1e-05 is text and only 1.0e-05 is a number.
    return re.sub(r"e(?<=[ \[-]\de)", ".0e", points)


def _write_bag(motion: JointTrajectory, path: PathLike, topic: str) -> None:
    with needs_extra("ros", "Writing a ROS 1 bag"):
        from rosbags.rosbag1 import Writer
        from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS1_NOETIC)
    data = store.serialize_ros1(_message(motion, store.types, seq=0), _TYPE)
    with atomic(path) as scratch, Writer(scratch) as bag:
        bag.write(bag.add_connection(_named(topic), _TYPE, typestore=store), _RECORDED, data)


def _write_mcap(motion: JointTrajectory, path: PathLike, topic: str) -> None:
    with needs_extra("ros", "Writing an MCAP file"):
        from rosbags.rosbag2 import StoragePlugin, Writer
        from rosbags.typesys import Stores, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)
    data = store.serialize_cdr(_message(motion, store.types), _TYPE)
    # The writer makes a rosbag2 folder, whose one MCAP file is complete on its own.
    with atomic(path) as scratch, TemporaryDirectory(prefix=".", dir=scratch.parent) as parent:
        folder = Path(parent, "bag")
        with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
            bag.write(bag.add_connection(_named(topic), _TYPE, typestore=store), _RECORDED, data)
        next(folder.glob("*.mcap")).replace(scratch)


def _message(motion: JointTrajectory, types: Any, **header: int) -> Any:
    point, duration = types[f"{_TYPE}Point"], types["builtin_interfaces/msg/Duration"]
    signals = map(np.ascontiguousarray, motion[2:])
    points = [
        point(*state, np.empty(0), duration(*divmod(time, 10**9)))
        for time, *state in zip(motion.nanoseconds.tolist(), *signals, strict=True)
    ]
    now = types["builtin_interfaces/msg/Time"](0, 0)
    stamped = types["std_msgs/msg/Header"](stamp=now, frame_id="", **header)
    return types[_TYPE](stamped, list(motion.joints), points)


def _named(topic: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", str(topic), re.ASCII):
        raise LfdError(f"{topic!r} is no ROS topic; write one such as /arm/joint_trajectory.")
    return topic


WRITERS: dict[str, Callable[[JointTrajectory, PathLike, str], None]] = {
    ".yaml": _write_goal,
    ".yml": _write_goal,
    ".bag": _write_bag,
    ".mcap": _write_mcap,
}
