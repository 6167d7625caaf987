"""What a preview shows beside the simulated robot: a floor, the obstacles and the tool's trace."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints.obstacles import WORLD, Box, Obstacles, Region, regions
from lfd.errors import LfdError
from lfd.kinematics.description import Description, mujoco
from lfd.kinematics.solver import find_tool
from lfd.motion import Trajectory

TRACE = (0.84, 0.37, 0.0, 1.0)
_OBSTACLE, _FLOOR = (0.55, 0.62, 0.55, 1.0), (0.86, 0.85, 0.82, 1.0)
_N_POINTS = 150  # of the trace
_BELOW = 0.08  # metres from a tool that goes under the robot's mount down to the floor


class Geom(NamedTuple):
    """A shape to draw, as MuJoCo takes it. A mesh shows as its bounding box."""

    type: Any
    size: Array
    pos: Array
    axes: Array
    rgba: tuple[float, ...]


class Scenery(NamedTuple):
    """Shapes that nothing touches, and the tool's path, shape (n_points, 3)."""

    geoms: list[Geom]
    trace: Array

    @classmethod
    def of(
        cls, description: Description, motion: Trajectory, tool: str | None, obstacles: Obstacles
    ) -> Scenery:
        """For a motion of all the description's joints."""
        trace, solids = np.empty((0, 3)), []
        with suppress(LfdError):  # a joint motion needs no tool
            chain = description.chain(tool or find_tool(description.frames))
            postures = motion.select(chain.joints).position[:: 1 + len(motion) // _N_POINTS]
            trace = chain.poses(postures)[:, :3, 3]
        with suppress(LfdError):  # its obstacles may lie in the joints
            solids = [each.solid() for each in regions(obstacles, WORLD) if not each.carried]
        geoms = [_geom(solid, _OBSTACLE) for solid in solids]
        if description.is_urdf or not description.spec.worldbody.geoms:
            lowest, reach = trace[:, 2].min(initial=np.inf), 1.3 * np.abs(trace).max(initial=0.5)
            top = 0.0 if lowest > 0 else lowest - _BELOW
            (floor,) = Box([-reach, -reach, top - 0.01], [reach, reach, top]).regions(WORLD)
            geoms.append(_geom(floor, _FLOOR))
        return cls(geoms, trace)


def _geom(solid: Region, colour: tuple[float, ...]) -> Geom:
    kind = "box" if solid.geom == "mesh" else solid.geom
    geom = getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}")
    return Geom(geom, solid.size, solid.center, solid.axes, colour)
