"""Convex shapes that a path, or a whole arm, must stay out of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Indices, as_list, finite, positive
from lfd.errors import LfdError, Option, listed
from lfd.motion import Layout, quaternions
from lfd.motion.rotations import RotationChannels
from lfd.motion.values import Values, by_channel, frozen_values

MAX_OBSTACLES = 200
WORLD = Layout(("x", "y", "z"))
"""The channels in which obstacles lie for a robot."""

_FARTHEST = 1e12  # beyond this, rounding would move a surface by more than a thousandth of a unit
_ENDLESS = 20.0  # metres that stand for no end, in a robot's world
_INSIDE = 1 - 1e-12


class Obstacle(ABC):
    """Anything that ``obstacles=`` takes."""

    @abstractmethod
    def regions(self, layout: Layout) -> list[Region]:
        """Its convex parts among these channels."""


class Shape(Obstacle):
    """A convex obstacle. Its geometry is given about its own centre and axes.

    Attributes:
        geom: MuJoCo's name for it, by which its distance from a robot's links is measured.
    """

    geom: ClassVar[str]

    @staticmethod
    @abstractmethod
    def nearest(points: Array, reach: Array) -> Array:
        """The shape's closest points; one that lies inside is its own."""

    @staticmethod
    @abstractmethod
    def support(normals: Array, reach: Array) -> Array:
        """The largest ``normal @ point`` in the shape, for unit normals."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            what = f"A {type(self).__name__.lower()}'s {name}"
            if name in ("radius", "height"):
                _check_size(value := positive(value, what), what)
            elif name != "rotation" or value is not None:
                value = frozen_values(value, what)
            vars(self)[name] = value

    def __repr__(self) -> str:
        given = (f"{name}={value}" for name, value in vars(self).items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"

    def _region(self, coordinates: Indices, center: Array, reach: Array) -> list[Region]:
        axes = _axes(getattr(self, "rotation", None), len(center), self)
        return [Region(repr(self), type(self), self.geom, coordinates, center, reach, axes)]


@dataclass(frozen=True, repr=False)
class Sphere(Shape):
    """A ball around ``center``: a sequence for all channels, or a dict that chooses some.

    Without a robot the path is a point, so add the tool's own size to ``radius``.
    """

    center: Values
    radius: float
    geom = "sphere"

    def regions(self, layout: Layout) -> list[Region]:
        coordinates, center = _match(self.center, layout, f"The center of {self}")
        return self._region(coordinates, center, np.full(len(center), self.radius))

    @staticmethod
    def nearest(points: Array, reach: Array) -> Array:
        distance = np.linalg.norm(points, axis=-1, keepdims=True)
        return np.asarray(points * (reach[0] / np.maximum(distance, reach[0])))

    @staticmethod
    def support(normals: Array, reach: Array) -> Array:
        return np.asarray(reach[0] * np.linalg.norm(normals, axis=-1))


@dataclass(frozen=True, repr=False)
class Box(Shape):
    """A box between two corners that name the same channels, then rotated about its centre.

    Args:
        rotation: In radians, one angle about z, or roll, pitch and yaw; or a quaternion x y z w.
    """

    lower: Values
    upper: Values
    rotation: Values | None = None
    geom = "box"

    def regions(self, layout: Layout) -> list[Region]:
        coordinates, lower = _match(self.lower, layout, f"The lower corner of {self}")
        others, upper = _match(self.upper, layout, f"The upper corner of {self}")
        if not np.array_equal(coordinates, others):
            raise LfdError(f"The corners of {self} must name the same channels.")
        if (lower >= upper).any():
            raise LfdError(f"{self} is empty: lower must be below upper in each channel.")
        return self._region(coordinates, (lower + upper) / 2, (upper - lower) / 2)

    @staticmethod
    def nearest(points: Array, reach: Array) -> Array:
        return np.asarray(points.clip(-reach, reach))

    @staticmethod
    def support(normals: Array, reach: Array) -> Array:
        return np.asarray(np.abs(normals) @ reach)


@dataclass(frozen=True, repr=False)
class Cylinder(Shape):
    """An upright cylinder whose middle is at ``center``, then rotated as a ``Box`` is."""

    center: Values
    radius: float
    height: float
    rotation: Values | None = None
    geom = "cylinder"

    def regions(self, layout: Layout) -> list[Region]:
        coordinates, center = _match(self.center, layout, f"The center of {self}")
        if len(center) != 3:
            raise LfdError(f"{self} needs a center in three channels, such as x, y and z.")
        return self._region(coordinates, center, np.array([*[self.radius] * 2, self.height / 2]))

    @staticmethod
    def nearest(points: Array, reach: Array) -> Array:
        parts = Sphere.nearest(points[..., :2], reach), Box.nearest(points[..., 2:], reach[2:])
        return np.concatenate(parts, axis=-1)

    @staticmethod
    def support(normals: Array, reach: Array) -> Array:
        return Sphere.support(normals[..., :2], reach) + Box.support(normals[..., 2:], reach[2:])


@dataclass(frozen=True)
class Carried(Obstacle):
    """An object in the hand, in the tool's frame, which must clear the obstacles and the arm.

    It counts from each grasp to the next release, or throughout if the skill has neither.
    """

    shape: Obstacle

    def regions(self, layout: Layout) -> list[Region]:
        if layout is not WORLD:
            raise LfdError(f"{self} is held by a robot's tool. Give ", Option("robot"), ".")
        parts = regions([self.shape], layout)
        return [replace(part, label="the carried object", carried=True) for part in parts]


Obstacles: TypeAlias = Obstacle | Iterable[Obstacle] | None


def regions(obstacles: Obstacles, layout: Layout) -> list[Region]:
    """A caller's ``obstacles=``, checked against the channels."""
    given = as_list(obstacles)
    if len(given) > MAX_OBSTACLES:
        raise LfdError(f"{len(given)} obstacles were given; the limit is {MAX_OBSTACLES}.")
    found = []
    for obstacle in given:
        if not isinstance(obstacle, Obstacle):
            raise LfdError(
                f"obstacles takes Sphere, Box, Cylinder, SceneFile and Carried, not {obstacle!r}."
            )
        found += obstacle.regions(layout)
    return found


def _match(values: Values, layout: Layout, what: str) -> tuple[Indices, Array]:
    """The coordinates that values name, and those values. Three numbers may stand for x, y, z."""
    if isinstance(values, tuple) and len(values) == 3 < len(layout.names):
        xyz = set(WORLD.names) <= set(layout.names)
        values = dict(zip(WORLD.names, values, strict=True)) if xyz else values
    row = by_channel(values, layout.names, what)
    named = np.array(
        sorted(np.flatnonzero(~np.isnan(row)).tolist(), key=lambda c: _axis(layout, c)), int
    )
    odd = [layout.names[column] for column in named if column not in layout.plain]
    if odd or not named.size:
        raise LfdError(
            f"{what} names {listed(odd) or 'no channel'}, but an obstacle lies in position "
            "channels. Choose them with a dict, such as {'x': 0.4, 'y': 0.1, 'z': 0.2}."
        )
    _check_size(np.abs(row[named]).max(), what)
    return np.searchsorted(layout.plain, named), row[named]


def _axis(layout: Layout, column: int) -> int:
    """Orders channels as x, y, z, wherever they stand, so that a rotation means the same."""
    name = layout.names[column]
    return WORLD.names.index(name) if name in WORLD.names else 3 + column


def _axes(rotation: ArrayLike | None, n_axes: int, shape: Shape) -> Array:
    if rotation is None:
        return np.eye(n_axes)
    values = finite(rotation, f"The rotation of {shape}").ravel()
    if (n_axes, len(values)) not in ((2, 1), (3, 1), (3, 3), (3, 4)) or (
        len(values) == 4 and abs(np.linalg.norm(values) - 1) > 0.05
    ):
        raise LfdError(
            f"The rotation of {shape} must be an angle about z or, in three channels, roll, pitch "
            "and yaw or a unit quaternion x y z w."
        )
    if len(values) < 4 and np.abs(values).max() > 2 * np.pi:
        raise LfdError(f"The rotation of {shape} seems to be in degrees. Give it in radians.")
    values = np.array([0.0, 0.0, values[0]]) if len(values) == 1 else values
    form = RotationChannels((), "euler" if len(values) == 3 else "quaternion")
    return quaternions.to_matrix(form.to_quaternion(values))[:n_axes, :n_axes]


def _check_size(size: float, what: str) -> None:
    if size > _FARTHEST:
        raise LfdError(f"{what} reaches {size:g}; the limit is {_FARTHEST:g}. Use a smaller one.")


@dataclass(frozen=True, eq=False)
class Region:
    """A shape in some of a mode's coordinates. Points and normals have them on the last axis.

    Args:
        geom: What a robot's links are measured against; it lies within ``shape``.
        reach: From the center to the surface, along each of ``axes``, which are columns.
        vertices: Of a mesh, along those axes.
        carried: Whether it lies in the tool's frame.
    """

    label: str
    shape: type[Shape]
    geom: str
    coordinates: Indices
    center: Array
    reach: Array
    axes: Array
    vertices: Array | None = None
    carried: bool = False

    @property
    def size(self) -> Array:
        """As MuJoCo has it: a round shape has its radius, then half of its straight part."""
        radius, _, half = self.reach
        straight = {"cylinder": half, "capsule": half - radius}.get(self.geom)
        return self.reach if straight is None else np.array([radius, straight, 0.0])

    def nearest(self, points: Array) -> Array:
        """The region's closest points; one that lies inside is its own."""
        local = (points - self.center) @ self.axes
        return np.asarray(points + (self.shape.nearest(local, self.reach) - local) @ self.axes.T)

    def support(self, normals: Array) -> Array:
        """The largest ``normal @ point`` in the region."""
        own = self.shape.support(normals @ self.axes, self.reach)
        return np.asarray(normals @ self.center + own)

    def contains(self, point: Array) -> bool:
        """Whether a point lies inside, and not merely on the surface."""
        local = (point - self.center) @ self.axes
        return bool((self.shape.nearest(local, _INSIDE * self.reach) == local).all())

    def ways_round(self, point: Array, heading: Array) -> Array:
        """Unit directions in which a path through a point might step aside, up to their sign."""
        if self.shape is Box:
            return self.axes.T
        # The heading, the way straight out, then the other ways across the heading.
        axes = np.linalg.qr(np.vstack([heading, point - self.center, self.axes.T[::-1]]).T)[0].T
        return np.asarray(axes[1:4] if len(axes) > 1 else axes)

    def separate(self, hulls: Array, known: Array | None = None) -> tuple[Array, Array]:
        """For point sets (n_points, n_sets, n_axes), a plane's normal and the gap that it proves.

        The gap is negative where no plane was found, as where the set's hull meets the region.

        Args:
            known: A further normal to try for each set, zero for none.
        """
        start, chord = hulls[0], hulls[-1] - hulls[0]
        along = chord / np.maximum((chord * chord).sum(axis=1, keepdims=True), 1e-300)
        closest = np.broadcast_to(self.center, start.shape)
        for _ in range(3):  # the chord's point nearest the region, by projecting to and fro
            point = start + chord * ((closest - start) * along).sum(1, keepdims=True).clip(0, 1)
            closest = self.nearest(point)
        tried = np.array([point, start, hulls[-1]])
        normals = unit(tried - self.nearest(tried))
        normals = normals if known is None else np.concatenate([normals, known[None]])
        gaps = np.einsum("tsa,psa->tps", normals, hulls).min(axis=1) - self.support(normals)
        gaps[~normals.any(axis=2)] = -np.inf
        best = gaps.argmax(axis=0), np.arange(len(start))
        return normals[best], gaps[best]

    def is_missed_by(self, points: Array) -> bool:
        """Whether the straight lines from each point to the next stay outside."""
        return bool((self.separate(np.array([points[:-1], points[1:]]))[1] >= 0).all())

    def facing(self, points: Array, way: Array) -> Array:
        """The normals that points would meet, were they moved past the region along ``way``."""
        if self.shape is Box:
            return np.broadcast_to(way, points.shape)
        passed = self.support(way) + 0.1 * self.reach.min() - points @ way
        moved = points + np.maximum(passed, 0.0)[:, None] * way
        return unit(moved - self.nearest(moved))

    def solid(self) -> Region:
        """A region of ``WORLD`` in all of x, y and z, along which it may have had no end."""
        named = self.coordinates
        if len(named) == 3 and self.reach.max() <= _ENDLESS:
            return self
        center, reach, axes = np.zeros(3), np.full(3, _ENDLESS), np.zeros((3, 3))
        center[named], reach[: len(named)] = self.center, self.reach
        axes[named, : len(named)] = self.axes
        axes[:, len(named) :] = np.delete(np.eye(3), named, axis=1)
        axes[:, 2] *= np.sign(np.linalg.det(axes))
        shape = (
            self.shape if len(named) == 3 or self.shape is Box else (Box, Cylinder)[len(named) - 1]
        )
        if shape is Box:  # far ends cost the distances their precision
            middle = center @ axes
            low, high = np.clip([middle - reach, middle + reach], -_ENDLESS, _ENDLESS)
            center, reach = axes @ (low + high) / 2, np.maximum(high - low, 1e-6) / 2
        geom = self.geom if shape is self.shape else shape.geom
        return Region(
            self.label, shape, geom, np.arange(3), center, reach, axes, self.vertices, self.carried
        )


def unit(vectors: Array) -> Array:
    """The vectors with length 1 along the last axis; zero stays zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))
