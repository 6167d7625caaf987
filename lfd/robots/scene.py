"""The default arm's task: to pick its cube up and put it down somewhere else."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite
from lfd.constraints import ViaPoint
from lfd.errors import LfdError
from lfd.kinematics.solver import Kinematics
from lfd.motion import Trajectory
from lfd.primitives import MovementPrimitive

CUBE, TARGET = np.array([0.5, -0.2, 0.02]), np.array([0.5, 0.2, 0.02])
GRASP_HEIGHT = 0.023
DOWNWARDS = {"qx": 1.0, "qy": 0.0, "qz": 0.0, "qw": 0.0}

_kinematics = cache(Kinematics)


def pick_and_place(skill: MovementPrimitive, cube: ArrayLike, target: ArrayLike) -> list[ViaPoint]:
    """Via-points that take a joint-space skill to new places, x and y, where its gripper flips."""
    phase = np.linspace(0.0, 1.0, 1001)
    mean = Trajectory(phase, skill.predict(phase).mean, skill.channels)
    flips = np.flatnonzero(np.diff(mean.select("gripper").position[:, 0]))
    if len(flips) != 2:
        raise LfdError(
            f"The gripper must close once and open once, but changes {len(flips)} times."
        )
    points = []
    for step, place in zip(flips, (cube, target), strict=True):
        x, y = finite(place, "A place")[:2]
        usual = dict(zip(mean.channels, mean.position[step], strict=True))
        joints = _kinematics().solve({"x": x, "y": y, "z": GRASP_HEIGHT, **DOWNWARDS}, near=usual)
        points.append(ViaPoint(phase=phase[step], position=joints))
    return points


def grasped_at(motion: Trajectory) -> Array | None:
    """Where a cube must stand for a motion of all the joints to close its gripper on it."""
    opening = motion.select("gripper").position[:, 0]
    for step in np.flatnonzero((opening[:-1] > 0.05) & (opening[1:] <= 0.05)):
        tool = _kinematics().pose(dict(zip(motion.channels, motion.position[step], strict=True)))
        if tool["z"] < 2 * CUBE[2]:
            return np.array([tool["x"], tool["y"], CUBE[2]])
    return None
