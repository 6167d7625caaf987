"""The bodies of a URDF or MJCF as obstacles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lfd.constraints.obstacles import WORLD, Box, Cylinder, Obstacle, Region, Shape, Sphere
from lfd.errors import LfdError, listed, unknown
from lfd.files import PathLike
from lfd.motion import Layout

# What a point's path keeps clear of, for each kind of geom.
_AROUND: dict[str, type[Shape]] = {"sphere": Sphere, "cylinder": Cylinder, "capsule": Cylinder}
_AROUND |= dict.fromkeys(("box", "ellipsoid", "mesh", "plane"), Box)


@dataclass(frozen=True)
class SceneFile(Obstacle):
    """The collision shapes of a URDF or MJCF, in its world frame. A mesh counts as its convex hull.

    Args:
        ignore: Bodies to leave out, such as the one that is to be grasped.
    """

    path: PathLike
    ignore: Sequence[str] = ()

    def regions(self, layout: Layout) -> list[Region]:
        if layout is WORLD:
            return self._regions
        if missing := [name for name in WORLD.names if name not in layout.names]:
            raise LfdError(
                f"{self.path} lies in x, y and z, but the motion has no {listed(missing)}."
            )
        coordinates = np.searchsorted(layout.plain, [layout.names.index(n) for n in WORLD.names])
        return [replace(region, coordinates=coordinates) for region in self._regions]

    @cached_property
    def _regions(self) -> list[Region]:
        from lfd.constraints.mjcf import mujoco
        from lfd.kinematics.collisions import check_shapes
        from lfd.kinematics.description import load_description
        from lfd.kinematics.shapes import Shapes, collision_geoms

        description = load_description(self.path, driven=False)
        check_shapes(description)
        model, geoms = description.geometry, collision_geoms(description, loose=True)
        shapes = Shapes.of(model, description.at_home, geoms, [-1] * len(geoms))
        ignored = [self.ignore] if isinstance(self.ignore, str) else self.ignore
        for name in set(ignored) - set(shapes.name):
            raise unknown("body", name, dict.fromkeys(shapes.name))
        if not geoms.size:
            raise LfdError(f"{self.path} has no collision shapes.")
        found = []
        for name, geom, _, pose, center, reach, _ in zip(*shapes, strict=True):
            kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
            if name in ignored:
                continue
            if kind not in _AROUND:
                raise LfdError(f"{self.path}: no distance to {name}, a {kind}, can be measured.")
            vertices = None
            if kind == "mesh":
                mesh = model.mesh(model.geom_dataid[geom])
                vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]] - center
            axes, middle = pose[:3, :3], pose[:3, :3] @ center + pose[:3, 3]
            kind = "box" if kind == "plane" else kind
            found.append(
                Region(name, _AROUND[kind], kind, np.arange(3), middle, reach, axes, vertices)
            )
        return found
