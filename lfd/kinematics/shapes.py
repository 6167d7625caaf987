"""A description's collision shapes, and the pairs of them that must not meet."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints.mjcf import ancestors, mujoco
from lfd.constraints.obstacles import Region
from lfd.kinematics.description import N_SPARE, Description, compile_geometry
from lfd.stats.threads import shared_lock

LOCK = shared_lock()  # all queries on a description write into one MjData
FARTHEST = 100.0  # metres up to which MuJoCo measures
_TOLERANCE = 1e-5  # metres to which GJK refines a distance; MuJoCo's finer default is slower
_N_POSTURES, _ALWAYS = 20, 0.9  # hulls that overlap in this share of random postures always do


class Shapes(NamedTuple):
    """Convex shapes, each fixed to a link of the kinematic tree.

    Args:
        geom: MuJoCo's number.
        pose: Of the geom at home, shape (n, 4, 4).
        center: Of its bounding box, in its own frame; ``reach`` is half that box's size.
        radius: Of its bounding sphere about that center.
    """

    name: Any
    geom: Indices
    link: Indices
    pose: Array
    center: Array
    reach: Array
    radius: Array

    @classmethod
    def of(cls, model: Any, data: Any, geoms: Indices, links: Sequence[int]) -> Shapes:
        """Geoms of a model, where ``data`` has them."""
        pose = np.tile(np.eye(4), (len(geoms), 1, 1))
        pose[:, :3, :3] = data.geom_xmat[geoms].reshape(-1, 3, 3)
        pose[:, :3, 3] = data.geom_xpos[geoms]
        center, reach = model.geom_aabb[geoms, :3], model.geom_aabb[geoms, 3:]
        radius = np.minimum(
            np.linalg.norm(reach, axis=1), model.geom_rbound[geoms] + np.linalg.norm(center, axis=1)
        )
        for index in np.flatnonzero(model.geom_type[geoms] == int(mujoco.mjtGeom.mjGEOM_PLANE)):
            center[index], reach[index], radius[index] = [0, 0, -FARTHEST], FARTHEST, np.inf
        names = np.array([_name(model, geom) for geom in geoms], dtype=object)
        return cls(names, geoms, np.array(links, dtype=np.intp), pose, center, reach, radius)


def collision_geoms(description: Description, *, loose: bool = False) -> Indices:
    """The geoms that can touch anything.

    Args:
        loose: Whether to include bodies that lie about freely, to be grasped or to give way.
    """
    model = description.geometry
    touching = (model.geom_contype | model.geom_conaffinity) > 0
    touching[model.pair_geom1] = touching[model.pair_geom2] = True
    root = model.body_rootid[model.geom_bodyid]
    driven = np.isin(root, model.body_rootid[model.jnt_bodyid[description.ids]])
    return np.flatnonzero(touching & (loose | driven | (model.body_dofnum[root] < 6)))


def has_moving_shapes(description: Description) -> bool:
    """Whether any link that moves has a collision shape."""
    return bool((load_shapes(description, (), N_SPARE)[2].link >= 0).any())


@lru_cache(maxsize=16)
def load_shapes(
    description: Description, meshes: tuple[Region, ...], n_spare: int
) -> tuple[Any, Any, Shapes, Shapes]:
    """A model and its scratch data, the description's shapes in it, and those of the meshes."""
    model, geoms = description.geometry, collision_geoms(description)
    n_world = model.body_geomnum[0] - N_SPARE
    links = [description.link(body) for body in model.geom_bodyid[geoms]]
    own = Shapes.of(model, description.at_home, geoms, links)
    if meshes or n_spare > N_SPARE:
        vertices = tuple(mesh.vertices for mesh in meshes if mesh.vertices is not None)
        model = compile_geometry(description.spec, vertices, n_spare)
        own = own._replace(geom=geoms + (geoms >= n_world) * (len(meshes) + n_spare - N_SPARE))
    model.opt.ccd_tolerance = _TOLERANCE
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    added = Shapes.of(model, data, n_world + np.arange(len(meshes)), [-1] * len(meshes))
    return model, data, own, added


@lru_cache(maxsize=16)
def arm_links(description: Description) -> Indices:
    """For each link, and last the world, its link of the arm: a gripper is part of the last."""
    tree = description.tree
    gripping = tree.coupling[:, np.isin(tree.joints, description.grippers)].any(axis=1)
    links = np.where(tree.carriers & ~gripping, np.arange(len(tree.parents)), -1)
    return np.asarray(links.max(axis=1, initial=-1))


def adjacent(description: Description, first: Indices, second: Indices) -> Mask:
    """Whether links are one link of the arm, or two that share a joint; shape (n, m)."""
    links = arm_links(description)
    one, other = links[first][:, None], links[second]
    parents = np.append(links[description.tree.parents], -2)
    return np.asarray((one == other) | (parents[one] == other) | (parents[other] == one))


@lru_cache(maxsize=16)
def own_pairs(description: Description) -> tuple[Indices, Indices]:
    """The description's shapes that must not meet, the one further from the base first.

    Exempt are links that share a joint, what an MJCF excludes, and hulls that always overlap.
    """
    model, data, shapes, _ = load_shapes(description, (), N_SPARE)
    body = model.geom_bodyid[shapes.geom]
    # The first link shares a joint with its mount, but not with the table that this stands on.
    mounts = np.array([np.isin(body, ancestors(model, each)) for each in body], dtype=bool)
    exempt = adjacent(description, shapes.link, shapes.link)
    exempt &= (shapes.link >= 0) | mounts.reshape(exempt.shape)
    signature = (np.minimum.outer(body, body) << 16) + np.maximum.outer(body, body)
    exempt |= np.isin(signature, model.exclude_signature)
    first, second = np.nonzero((shapes.link[:, None] > shapes.link) & ~exempt)
    low, high = np.clip(description.bounds, -np.pi, np.pi)
    overlaps, pairs = np.zeros(len(first)), shapes.geom[[first, second]].T.tolist()
    with LOCK:
        for share in np.random.default_rng(0).random((_N_POSTURES, len(low))):
            data.qpos[:] = description.qpos(low + share * (high - low))
            mujoco.mj_kinematics(model, data)
            overlaps += [
                mujoco.mj_geomDistance(model, data, *pair, 1e-3, None) < 0 for pair in pairs
            ]
    kept = overlaps < _ALWAYS * _N_POSTURES
    return first[kept], second[kept]


def _name(model: Any, geom: int) -> str:
    body = model.geom_bodyid[geom]
    return str((body and model.body(body).name) or model.geom(geom).name or "the scene")
