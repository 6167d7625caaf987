"""Signed distances between a robot's links, and from them to obstacles, with their gradients.

Meshes count as their convex hulls. Bounding spheres and boxes settle most pairs, and MuJoCo's GJK
and EPA measure the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints.mjcf import mujoco
from lfd.constraints.obstacles import Region, unit
from lfd.kinematics.description import N_SPARE, Description
from lfd.kinematics.shapes import FARTHEST, LOCK, Shapes, adjacent, load_shapes, own_pairs
from lfd.kinematics.tree import cross

SELF, OBSTACLE, CARRIED = 0, 1, 2
"""The kinds of pair: within the description, with an obstacle, and with the carried object."""

_ONES = np.ones(3)  # a product with these sums a short axis faster than sum does


class Measured(NamedTuple):
    """Distances, which are lower bounds except where ``exact``.

    Args:
        witness: For the exact ones, the nearest point of each shape; shape (n_exact, 6).
    """

    distance: Array
    exact: Indices
    witness: Array
    displacements: Array

    def only(self, chosen: Mask) -> Measured:
        """With just some of the distances counted as exact."""
        kept = chosen[self.exact]
        return self._replace(exact=self.exact[kept], witness=self.witness[kept])


class Clearance:
    """The pairs of shapes that some joints can bring together.

    Args:
        joints: The columns of the postures that will be given. Others stay at ``rest``.
        obstacles: Regions of ``WORLD``.
        tool: The frame that holds the carried ones.
        rest: A posture of all driven joints; home by default.

    Attributes:
        kind: Of each pair, whose shapes are ``first`` and ``second``.
        lever: How far a unit move of each joint can change a pair's distance, in any posture;
            shape (n_pairs, n_joints).
    """

    def __init__(
        self,
        description: Description,
        joints: Sequence[str],
        obstacles: Sequence[Region] = (),
        tool: str | None = None,
        rest: Array | None = None,
    ) -> None:
        tree = self.tree = description.tree
        self.columns = np.array([tree.joints.index(name) for name in joints], dtype=np.intp)
        self._rest = tree.home if rest is None else rest
        solids = [region.solid() for region in obstacles]
        meshes = tuple(solid for solid in solids if solid.vertices is not None)
        n_spare = N_SPARE * (1 + (len(solids) - 1) // N_SPARE) if solids else N_SPARE
        self._model, self._data, own, placed = load_shapes(description, meshes, n_spare)
        held = description.locate(tool) if tool and any(s.carried for s in solids) else None
        self._spares = _Spares.of(solids, self._model)
        self.shapes = shapes = _with_obstacles(own, solids, self._spares.geom, placed, held)

        first, second, kind = _find_pairs(description, shapes.link, len(own.geom), held)
        middle = (shapes.pose[..., :3] @ shapes.center[..., None])[..., 0] + shapes.pose[..., 3]
        levers = _levers(description, shapes, middle[:, :3])
        one, other = tree.carriers[shapes.link[first]], tree.carriers[shapes.link[second]]
        lever = levers[first] * (one & ~other) + levers[second] * (other & ~one)
        self._coupling = tree.coupling[:, self.columns]
        lever = lever @ np.abs(self._coupling)
        kept = lever.any(axis=1) | (kind != SELF)
        self.first, self.second, self.kind = first[kept], second[kept], kind[kept]
        self.lever, self._sign = lever[kept], (other * 1.0 - one)[kept]
        self._pairs = np.array([self.first, self.second])
        self._geoms, self._radii = shapes.geom[self._pairs], shapes.radius[self._pairs].sum(axis=0)
        # Each shape's axes, origin and center at home, as the columns of one matrix.
        self._frames = np.concatenate([shapes.pose, middle[..., None]], axis=2)
        # A posture is written into MuJoCo as one slice, which spans the geoms that move.
        moving = shapes.geom[shapes.link >= 0].tolist() or [0]
        self._span, shape_of = slice(min(moving), max(moving) + 1), np.zeros(self._model.ngeom, int)
        shape_of[shapes.geom] = np.arange(len(shapes.geom))
        self._in_span = shape_of[self._span]

    def displaced(self, shape: int, offset: Array) -> Clearance:
        """The same pairs, with a shape that is fixed to the world standing elsewhere."""
        moved = copy(self)
        moved._frames = self._frames.copy()
        moved._frames[shape, :3, 3:] += offset[:, None]
        return moved

    def describe(self, pair: int) -> str:
        """A collision in words."""
        one, other = self.shapes.name[[self.first[pair], self.second[pair]]]
        return f"{one} would hit {other}"

    def measure(
        self,
        postures: Array,
        sample: Indices,
        pair: Indices,
        within: Array,
        *,
        points: bool = False,
    ) -> Measured:
        """The distance of each pair in its posture; exact if it may be less than ``within``.

        Args:
            sample: For each of ``pair``, a row of ``postures``.
            points: Whether to find the nearest points too, for ``gradients``.
        """
        shapes, n_postures = self.shapes, len(postures)
        whole = np.empty((n_postures, len(self._rest)))
        whole[:], whole[:, self.columns] = self._rest, postures
        moved = self.tree.displacements(whole)
        rows = moved[:, :, :3].reshape(len(moved), 3 * n_postures, 4).take(shapes.link, 0)
        frames = (rows @ self._frames).reshape(len(rows), n_postures, 3, 5)
        both = self._pairs.take(pair, 1)
        placed, flat = both * n_postures + sample, frames.reshape(-1, 3, 5)
        offset = np.subtract(*flat[:, :, 4].take(placed, 0))
        distance = np.sqrt((offset * offset) @ _ONES) - self._radii.take(pair)
        near = (distance < within).nonzero()[0]
        axes = flat.take(placed.take(near, 1), 0)[..., :3]
        distance[near] = _box_distance(shapes, both.take(near, 1), axes, offset.take(near, 0))
        exact = (distance < within).nonzero()[0]
        witness = np.zeros((len(exact) * points, 6))
        if exact.size:
            with LOCK:
                distance[exact] = self._query(frames, sample[exact], pair[exact], witness)
        return Measured(distance, exact, witness, moved)

    def gradients(self, measured: Measured, sample: Indices, pair: Indices) -> Array:
        """Of the exact distances by the joints: ``n · (J₂ − J₁)`` at the nearest points."""
        exact, witness = measured.exact, measured.witness
        normal = unit((witness[:, 3:] - witness[:, :3]) * np.sign(measured.distance[exact, None]))
        twists = self.tree.twists(measured.displacements)[:, sample[exact]]
        wrench = np.hstack([normal, cross(witness[:, :3], normal)])
        by_link = np.einsum("lnk,nk->nl", twists, wrench) * self._sign[pair[exact]]
        return np.asarray(by_link @ self._coupling)

    def _query(self, frames: Array, sample: Indices, pair: Indices, witness: Array) -> list[float]:
        model, data, spares, geoms = self._model, self._data, self._spares, self.shapes.geom
        model.geom_type[spares.geom], model.geom_size[spares.geom] = spares.type, spares.size
        xpos, xmat = data.geom_xpos, data.geom_xmat.reshape(-1, 3, 3)
        xpos[geoms], xmat[geoms] = frames[:, 0, :, 3], frames[:, 0, :, :3]
        xpos, xmat = xpos[self._span], xmat[self._span]
        spanned = frames.take(self._in_span, 0).swapaxes(0, 1)
        origins, axes = spanned[..., 3].copy(), spanned[..., :3].copy()
        distances, last, measure = [], -1, mujoco.mj_geomDistance
        ones, others = self._geoms.take(pair, 1).tolist()
        targets = witness if witness.size else repeat(None)
        for row, one, other, points in zip(sample.tolist(), ones, others, targets, strict=False):
            if row != last:
                xpos[:], xmat[:], last = origins[row], axes[row], row
            distances.append(measure(model, data, one, other, FARTHEST, points))
        return distances


class _Spares(NamedTuple):
    """The spare geoms that stand for the obstacles other than meshes."""

    geom: Indices
    type: Indices
    size: Array

    @classmethod
    def of(cls, solids: Sequence[Region], model: Any) -> _Spares:
        simple = [solid for solid in solids if solid.vertices is None]
        types = [int(getattr(mujoco.mjtGeom, f"mjGEOM_{solid.geom.upper()}")) for solid in simple]
        size = np.reshape([solid.size for solid in simple], (-1, 3))
        # The carried ones come last, next to the robot's own, so that all that move lie together.
        order = np.argsort([solid.carried for solid in simple], kind="stable").argsort()
        geoms = model.body_geomnum[0] - len(simple) + order
        return cls(geoms, np.array(types, dtype=np.intp), size)


def _box_distance(shapes: Shapes, both: Indices, axes: Array, offset: Array) -> Array:
    """A lower bound: between two bounding boxes, along the way from the second to the first.

    Args:
        both: The first and the second shapes, shape (2, n); ``axes`` has (2, n, 3, 3).
        offset: From the second's center to the first's.
    """
    reach = shapes.reach.take(both, 0)
    local = np.einsum("ni,nij->nj", offset, axes[1])
    outside = local - np.minimum(np.maximum(local, -reach[1]), reach[1])
    gap = np.sqrt((outside * outside) @ _ONES)
    way = np.einsum("nij,nj->ni", axes[1], outside / np.maximum(gap, 1e-12)[:, None])
    extent = (np.abs(np.einsum("ni,nij->nj", way, axes[0])) * reach[0]) @ _ONES
    return np.where(gap > 1e-12, gap - np.minimum(extent, shapes.radius.take(both[0])), -np.inf)


def _find_pairs(
    description: Description, link: Indices, n_own: int, held: tuple[int, Array] | None
) -> tuple[Indices, Indices, Indices]:
    """The first and second shape and the kind of each pair. Obstacles follow ``n_own`` shapes."""
    moving, added = np.flatnonzero(link >= 0), np.arange(n_own, len(link))
    carried, fixed = added[link[added] >= 0], added[link[added] < 0]
    parts = [own_pairs(description), (moving.repeat(len(fixed)), np.tile(fixed, len(moving)))]
    if held:
        others = np.flatnonzero(~adjacent(description, np.array([held[0]]), link[:n_own])[0])
        parts.append((carried.repeat(len(others)), np.tile(others, len(carried))))
    first, second = map(np.concatenate, zip(*parts, strict=True))
    return (
        first,
        second,
        np.where(first >= n_own, CARRIED, np.where(second >= n_own, OBSTACLE, SELF)),
    )


def _with_obstacles(
    own: Shapes,
    solids: Sequence[Region],
    spares: Indices,
    meshes: Shapes,
    held: tuple[int, Array] | None,
) -> Shapes:
    """The robot's shapes, and then one for each obstacle, in their order."""
    n, is_mesh = len(solids), np.array([solid.vertices is not None for solid in solids], dtype=bool)
    pose, link = np.tile(np.eye(4), (n, 1, 1)), np.full(n, -1)
    for index, solid in enumerate(solids):
        pose[index, :3, :3], pose[index, :3, 3] = solid.axes, solid.center
        if solid.carried and held:
            link[index], pose[index] = held[0], held[1] @ pose[index]
    geom, center = np.zeros(n, dtype=np.intp), np.zeros((n, 3))
    reach = np.reshape([solid.reach for solid in solids], (n, 3))
    geom[~is_mesh], geom[is_mesh] = spares, meshes.geom
    pose[is_mesh] = pose[is_mesh] @ meshes.pose  # MuJoCo gives each mesh axes of its own
    center[is_mesh], reach[is_mesh] = meshes.center, meshes.reach
    names = np.array([solid.label for solid in solids], dtype=object)
    added = Shapes(names, geom, link, pose, center, reach, np.linalg.norm(reach, axis=1))
    return Shapes._make(map(np.concatenate, zip(own, added, strict=True)))


def _levers(description: Description, shapes: Shapes, middle: Array) -> Array:
    """A bound on how far each shape's points are from each joint's axis; 1 for a slide."""
    tree = description.tree
    arm = middle - tree.anchors[shapes.link]
    last = np.linalg.norm(arm, axis=1) + shapes.radius
    levers = _spans(description)[shapes.link] + np.where(shapes.link >= 0, last, 0.0)[:, None]
    across = np.linalg.norm(cross(arm, tree.axes[shapes.link]), axis=1)
    moving = np.flatnonzero(shapes.link >= 0)
    levers[moving, shapes.link[moving]] = (across + shapes.radius)[moving]
    return np.where(tree.slides, 1.0, levers)


@lru_cache(maxsize=16)
def _spans(description: Description) -> Array:
    """For each link, and last the world, the most that its anchor can be from each joint's."""
    tree = description.tree
    travel = np.minimum(np.maximum(tree.upper - tree.home, tree.home - tree.lower), FARTHEST)
    strokes = np.abs(tree.coupling) @ travel * tree.slides
    spans = np.zeros(tree.carriers.shape)
    for link, parent in enumerate(tree.parents):
        step = np.linalg.norm(tree.anchors[link] - tree.anchors[parent]) + strokes[link]
        spans[link] = (spans[parent] + step) * tree.carriers[parent]
    return spans
