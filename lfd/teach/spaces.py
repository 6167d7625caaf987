"""How a skill's channels stand in the 3-D view, whose frame is the robot's, in metres."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, Option, listed
from lfd.motion import Demonstrations, Trajectory
from lfd.plotting.paths import spatial_channels
from lfd.teach.workcell import Point, Workcell

AXES = ("x", "y", "z")
OBJECTS = {name: tuple(f"{name}_{axis}" for axis in AXES) for name in ("cube", "target")}
"""The channels in which a take holds where the objects were."""
MAX_POINTS = 400
"""Of one line in the view."""

_MIDDLE, _ROOM = np.array([0.48, 0.0, 0.06]), np.array([0.26, 0.4, 0.3])
_READABLE = np.array([[0.0, 1.0, 0.0], [-1.0, 0.0, 0.0]])  # upright for one who faces the arm


@dataclass(frozen=True, eq=False)
class Space:
    """Two or three channels, shown at ``origin + scale * values @ axes``; or joints, by their tool.

    Args:
        channels: Those that via-points and obstacles name.
        joints: Whether the demos hold the robot's joints in place of those.
        moved: Whether they had to be scaled and moved to lie in front of the arm.
        on_arm: Whether motions are planned for the whole arm. If not, it only acts them out.
    """

    channels: tuple[str, ...] = AXES
    origin: Array = field(default_factory=lambda: np.zeros(3))
    scale: float = 1.0
    axes: Array = field(default_factory=lambda: np.eye(3))
    joints: bool = False
    moved: bool = False
    on_arm: bool = True

    @classmethod
    def of(cls, demos: Demonstrations, cell: Workcell) -> Space:
        """As recorded if that is within the arm's reach, and otherwise fitted to its table."""
        if set(cell.kinematics.joints) <= set(demos.channels):
            return cls(joints=True)
        channels = spatial_channels(without_objects(demos)[0])
        if not channels:
            raise LfdError(
                f"The channels {listed(demos.channels)} give no path to draw. That takes x y z, "
                f"x y, or the arm's {listed(cell.kinematics.joints)}. Choose and name them with ",
                Option("channels"),
                " and ",
                Option("names"),
                ".",
            )
        values = np.vstack([demo.position for demo in demos.select(channels)])
        if len(channels) == 3 and cell.reaches(values):
            return cls(tuple(channels), on_arm=tuple(channels) == AXES)
        axes = _READABLE if len(channels) == 2 else np.eye(3)
        lowest, size = (values @ axes).min(axis=0), np.ptp(values @ axes, axis=0)
        scale = cell.size / (float((size / _ROOM).max()) or 1.0)
        origin = cell.size * _MIDDLE - scale * (lowest + size * [0.5, 0.5, 0.0])
        return cls(tuple(channels), origin, scale, axes, moved=True, on_arm=False)

    @property
    def flat(self) -> bool:
        """Whether there are only two dimensions."""
        return len(self.channels) == 2

    def points(self, names: tuple[str, ...], position: Array, cell: Workcell) -> Array:
        """Rows of channels with these names, joints or not, as places; shape (n, 3)."""
        if set(joints := cell.kinematics.joints) <= set(names):
            return cell.locate_tool(position[:, [names.index(name) for name in joints]])
        values = position[:, [names.index(name) for name in self.channels]]
        return self.origin + self.scale * values @ self.axes

    def line(self, motion: Trajectory, cell: Workcell) -> Array:
        """A motion's path in the view, shape (n_points, 3)."""
        steps = np.linspace(0, len(motion) - 1, min(len(motion), MAX_POINTS)).round().astype(int)
        return self.points(motion.channels, motion.position[steps], cell)

    def values(self, place: Point) -> dict[str, float]:
        """The channels at a place."""
        values = self.axes @ (place - self.origin) / self.scale
        return dict(zip(self.channels, values.tolist(), strict=True))


def without_objects(demos: Demonstrations) -> Demonstrations:
    """The demos' other channels."""
    objects = {name for channels in OBJECTS.values() for name in channels}
    return demos.select([name for name in demos.channels if name not in objects])


def angles_from(origin: Point, direction: Point, places: Array) -> Array:
    """Between a ray and each of some places, as seen from its origin."""
    rays = np.reshape(places, (-1, 3)) - origin
    return np.asarray(
        np.arctan2(np.linalg.norm(np.cross(rays, direction), axis=1), rays @ direction)
    )
