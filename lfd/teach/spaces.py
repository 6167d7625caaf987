"""How a skill's channels stand in the 3-D view, whose frame is the simulated arm's, in metres."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError, Option, listed
from lfd.motion import Demonstrations, Trajectory, find_layout
from lfd.plotting.paths import spatial_channels
from lfd.primitives import MovementPrimitive
from lfd.robots import Kinematics

AXES = ("x", "y", "z")
GRIPPER, OPEN = "gripper", 0.08

_SHOULDER, _REACH, _BASE = np.array([0.0, 0.0, 0.333]), 0.9, 0.15
_SMALLEST = 0.03  # metres; a smaller motion is enlarged, to be seen
_MIDDLE, _ROOM = np.array([0.48, 0.0, 0.06]), np.array([0.26, 0.4, 0.3])
_READABLE = np.array([[0.0, 1.0, 0.0], [-1.0, 0.0, 0.0]])  # upright for one who faces the arm

Point = tuple[float, float, float]


class Pin(NamedTuple):
    """A via-point as a place in the view, so that it outlasts a change of backend or of space."""

    phase: float
    place: Point


class Ball(NamedTuple):
    """An obstacle in the view."""

    place: Point
    radius: float


@dataclass(frozen=True, eq=False)
class Cartesian:
    """Two or three channels, shown at ``origin + scale * values @ axes``.

    Args:
        moved: Whether they had to be scaled and moved to lie in front of the arm.
    """

    channels: tuple[str, ...]
    origin: Array
    scale: float
    axes: Array
    moved: bool

    @classmethod
    def around(cls, demos: Demonstrations) -> Cartesian:
        """As recorded if that is within the arm's reach, and otherwise fitted to its table."""
        values = np.vstack([demo.position for demo in demos])
        flat = values.shape[1] == 2
        if not flat and _is_reachable(values):
            return cls(demos.channels, np.zeros(3), 1.0, np.eye(3), moved=False)
        axes = _READABLE if flat else np.eye(3)
        lowest, size = (values @ axes).min(axis=0), np.ptp(values @ axes, axis=0)
        scale = 1 / (float((size / _ROOM).max()) or 1.0)
        origin = _MIDDLE - scale * (lowest + size * [0.5, 0.5, 0.0])
        return cls(demos.channels, origin, scale, axes, moved=True)

    @property
    def flat(self) -> bool:
        """Whether there are only two dimensions."""
        return len(self.channels) == 2

    def points(self, values: Array) -> Array:
        """From shape (n, n_channels) to (n, 3)."""
        return self.origin + self.scale * values @ self.axes

    def values(self, place: Point) -> dict[str, float]:
        """The channels at a place."""
        values = self.axes @ (place - self.origin) / self.scale
        return dict(zip(self.channels, values.tolist(), strict=True))

    def via(self, pin: Pin, skill: MovementPrimitive) -> dict[str, float]:
        """The channels' values at a via-point."""
        return self.values(pin.place)

    def for_arm(self, motion: Trajectory) -> Trajectory:
        """The tool's ``x y z``, with the rotation and the gripper where the arm can take them."""
        kept, rotations = _grips(motion), find_layout(motion).rotations
        if not self.moved and len(rotations) == 1 and rotations[0].ordered:
            kept += [motion.channels[column] for column in rotations[0].columns]
        points = self.points(motion.select(self.channels).position)
        others = motion.position[:, [motion.channels.index(name) for name in kept]]
        kinds = {name: motion.kinds[name] for name in kept}
        return Trajectory(motion.time, np.hstack([points, others]), [*AXES, *kept], kinds=kinds)


@dataclass(frozen=True, eq=False)
class Joints:
    """The arm's joints, shown as the path of its tool."""

    kinematics: Kinematics
    scale, moved, flat = 1.0, False, False

    @property
    def channels(self) -> tuple[str, ...]:
        """The joints that move the tool."""
        return self.kinematics.joints

    def points(self, values: Array) -> Array:
        """From shape (n, n_channels) to (n, 3)."""
        postures = Trajectory(np.arange(len(values)), values, self.channels)
        return self.kinematics.to_poses(postures).position[:, :3]

    def via(self, pin: Pin, skill: MovementPrimitive) -> dict[str, float]:
        """The posture nearest the demonstrated one that has the tool there, turned as it was."""
        return dict(_posture(self.kinematics, pin, skill))

    def for_arm(self, motion: Trajectory) -> Trajectory:
        """The joints, with the gripper if the arm can take it."""
        return motion.select([*self.channels, *_grips(motion)])


Space = Cartesian | Joints


def space_of(skill: MovementPrimitive, demos: Demonstrations, kinematics: Kinematics) -> Space:
    """The space that these demos are shown in."""
    if channels := spatial_channels(skill):
        return Cartesian.around(demos.select(channels))
    if set(kinematics.joints) <= set(skill.channels):
        return Joints(kinematics)
    raise LfdError(
        f"The channels {listed(skill.channels)} give no path to draw. That takes x y z, x y, or "
        f"the arm's {listed(kinematics.joints)}. Choose and name them with ",
        Option("channels"),
        " and ",
        Option("names"),
        ".",
    )


def tool_space() -> Cartesian:
    """The arm's own ``x y z``."""
    return Cartesian(AXES, np.zeros(3), 1.0, np.eye(3), moved=False)


def as_point(place: Array | Point) -> Point:
    """Three plain numbers."""
    x, y, z = map(float, place)
    return x, y, z


def opens_in_metres(motion: Trajectory) -> bool:
    """Whether the channel ``gripper`` is an opening that the arm's gripper can have."""
    return bool(np.abs(motion.select(GRIPPER).position - OPEN / 2).max() <= OPEN / 2 + 1e-9)


@lru_cache(maxsize=256)  # a drag then solves only for the via-point that has moved
def _posture(kinematics: Kinematics, pin: Pin, skill: MovementPrimitive) -> Mapping[str, float]:
    mean = dict(zip(skill.channels, skill.predict(pin.phase).mean[0].tolist(), strict=True))
    near = {name: mean[name] for name in kinematics.joints}
    try:
        return kinematics.solve(kinematics.pose(near) | tool_space().values(pin.place), near)
    except InfeasibleError as error:
        raise InfeasibleError(
            f"The arm cannot reach the via-point at phase {pin.phase:g}. Drag it nearer."
        ) from error


def _is_reachable(points: Array) -> bool:
    return bool(
        np.linalg.norm(points - _SHOULDER, axis=1).max() < _REACH
        and np.linalg.norm(points[:, :2], axis=1).min() > _BASE
        and points[:, 2].min() > 0
        and np.ptp(points, axis=0).max() > _SMALLEST
    )


def _grips(motion: Trajectory) -> list[str]:
    return [GRIPPER] if GRIPPER in motion.channels and opens_in_metres(motion) else []
