"""A URDF as ROS users have it: meshes in packages, frames as massless links, sloppy inertias."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lfd.arrays import Array
from lfd.constraints.mjcf import mujoco
from lfd.errors import needs_extra

_SYMMETRIC = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])  # of MuJoCo's six inertia entries
_LEAST_INERTIA = 1e-6
_MOST_FACES = 200_000  # that MuJoCo reads from an STL


def read_urdf(root: ElementTree.Element, source: Path) -> tuple[Any, list[str]]:
    """A ``mujoco.MjSpec`` that compiles, and the collision meshes that had to be left out."""
    for link in root.iterfind("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    spec.compiler.fusestatic = False
    spec.compiler.balanceinertia = True
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-3, _LEAST_INERTIA
    for body in spec.bodies:
        _mend_inertia(body)
    for joint in spec.joints:
        joint.armature = max(joint.armature, 0.1)  # a rotor's inertia, which URDFs leave out
    unread = []
    for mesh in list(spec.meshes):
        found = next((p for p in _places(mesh.file, source, spec.meshdir) if p.is_file()), None)
        if found and _is_native(found):
            mesh.file = str(found)
        elif found and (vertices := _vertices(found)) is not None:
            mesh.file, mesh.uservert = "", vertices.ravel()
        else:
            unread.append(mesh.file)
            for geom in [geom for geom in spec.geoms if geom.meshname == mesh.name]:
                spec.delete(geom)
            spec.delete(mesh)
    return spec, unread


def _mend_inertia(body: Any) -> None:
    """Make the inertia positive definite, as rounding in CAD exports often does not leave it."""
    if np.isfinite(body.fullinertia).all():
        moments, axes = np.linalg.eigh(np.array(body.fullinertia)[_SYMMETRIC])
        inertia = axes * moments.clip(_LEAST_INERTIA) @ axes.T
        body.fullinertia = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]


def _places(address: str, source: Path, meshdir: str) -> Iterator[Path]:
    """Where a mesh may be: beside or above the URDF, or in a package that ROS knows of."""
    name = Path(re.sub("^(package|file|model)://", "", address.strip()).replace("\\", "/"))
    yield source.parent / meshdir / name
    for folder in source.parents:
        yield from (folder / name, folder / Path(*name.parts[1:]))
    for variable, below in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
        folders = filter(None, os.environ.get(variable, "").split(os.pathsep))
        yield from (Path(folder, below, name) for folder in folders)
    yield source.parent / meshdir / name.name


def _is_native(path: Path) -> bool:
    """Whether it is a binary STL, which MuJoCo reads by itself, and faster."""
    with path.open("rb") as file:
        n_faces = int.from_bytes(file.read(84)[80:], "little")
    whole = path.stat().st_size == 84 + 50 * n_faces
    return path.suffix.lower() == ".stl" and whole and 3 < n_faces <= _MOST_FACES


def _vertices(path: Path) -> Array | None:
    """The corners of a mesh's convex hull, in metres; None if it cannot be read."""
    from scipy.spatial import ConvexHull

    with needs_extra("sim", f"Reading {path.name}"):
        import trimesh

    try:
        scene = trimesh.load_scene(path, skip_materials=True)
        points = np.asarray((scene.convert_units("m") if scene.units else scene).to_mesh().vertices)
        return np.asarray(points[ConvexHull(points).vertices])
    except Exception:  # each format's parser has errors of its own
        return None
