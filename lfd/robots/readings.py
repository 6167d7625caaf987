"""When a reading is stale, and how a take names its commands and object poses."""

from collections.abc import Sequence

from lfd.errors import LfdError
from lfd.motion import Trajectory
from lfd.motion.channel_names import COMMAND_PREFIX

STALE = 0.25
"""Seconds after which a reading no longer says where the robot is."""


def check_fresh(age: float, source: str, remedy: str) -> None:
    """Refuse a reading that is ``age`` seconds old, if that is stale."""
    if not age <= STALE:
        raise LfdError(f"The last reading of {source} is {age:.2f} s old. {remedy}")


def pose_channels(name: str) -> list[str]:
    """The channels of an object's position and quaternion, which ``name_*`` selects."""
    return [f"{name}_{part}" for part in ("x", "y", "z", "qx", "qy", "qz", "qw")]


def select_set_points(take: Trajectory, joints: Sequence[str]) -> Trajectory:
    """A take of these joints as it is replayed: commands in place of measurements, no objects."""
    if joints[0] not in take.channels:  # a tool's pose, which may be named like an object's
        return take
    sent = {COMMAND_PREFIX + name: name for name in joints}
    sent = {channel: name for channel, name in sent.items() if channel in take.channels}
    stems = (name.removesuffix("_x") for name in take.channels if name.endswith("_x"))
    objects = [each for each in map(pose_channels, stems) if {*each[:3]} <= {*take.channels}]
    poses = {channel for each in objects for channel in each}
    left_out = {*sent.values(), *poses - {*joints}}
    return take.select([name for name in take.channels if name not in left_out]).rename(sent)
