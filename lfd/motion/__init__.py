"""Trajectories, channels and rotations."""

from lfd.motion import quaternions
from lfd.motion.branches import unwrap
from lfd.motion.demonstrations import Demonstrations, Demos, find_layout
from lfd.motion.frame import Frame
from lfd.motion.keypoint import Keypoint
from lfd.motion.kinds import checked_kinds
from lfd.motion.layout import Layout
from lfd.motion.rotations import RotationChannels
from lfd.motion.trajectory import Trajectory

__all__ = [
    "Demonstrations",
    "Demos",
    "Frame",
    "Keypoint",
    "Layout",
    "RotationChannels",
    "Trajectory",
    "checked_kinds",
    "find_layout",
    "quaternions",
    "unwrap",
]
