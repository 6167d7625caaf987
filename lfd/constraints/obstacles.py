"""Convex regions that a path must stay out of."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from lfd.arrays import Array, Indices, positive
from lfd.errors import LfdError, listed
from lfd.motion import Layout
from lfd.motion.values import Values, by_channel, frozen_values

MAX_OBSTACLES = 200
_FARTHEST = 1e12  # beyond this, rounding would move a surface by more than a thousandth of a unit
_INSIDE = 1 - 1e-12


@dataclass(frozen=True)
class Sphere:
    """A ball around ``center``: a sequence for all channels, or a dict that chooses some.

    The path is a point, so add the tool's own size to ``radius``.
    """

    center: Values
    radius: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "center", frozen_values(self.center, "A sphere's center"))
        object.__setattr__(self, "radius", positive(self.radius, "A sphere's radius"))
        _check_size(self.radius, "A sphere's radius")

    def region(self, layout: Layout) -> Region:
        """The obstacle among these channels."""
        coordinates, center = _matched(self.center, layout, f"The center of {self}")
        return _Ball(repr(self), coordinates, center, np.full(len(center), self.radius))


@dataclass(frozen=True)
class Box:
    """A box along the channels' axes, between two corners that name the same channels."""

    lower: Values
    upper: Values

    def __post_init__(self) -> None:
        for name in ("lower", "upper"):
            corner = frozen_values(getattr(self, name), f"A box's {name} corner")
            object.__setattr__(self, name, corner)

    def region(self, layout: Layout) -> Region:
        """The obstacle among these channels."""
        coordinates, lower = _matched(self.lower, layout, f"The lower corner of {self}")
        others, upper = _matched(self.upper, layout, f"The upper corner of {self}")
        if not np.array_equal(coordinates, others):
            raise LfdError(f"The corners of {self} must name the same channels.")
        if (lower >= upper).any():
            raise LfdError(f"{self} is empty: lower must be below upper in each channel.")
        return _Block(repr(self), coordinates, (lower + upper) / 2, (upper - lower) / 2)


Obstacles: TypeAlias = Sphere | Box | Iterable[Sphere | Box] | None


def regions(obstacles: Obstacles, layout: Layout) -> list[Region]:
    """A caller's ``obstacles=``, checked against the channels."""
    several = isinstance(obstacles, Iterable) and not isinstance(obstacles, str | Mapping)
    given = list(obstacles) if several else [] if obstacles is None else [obstacles]  # type: ignore[arg-type]
    if len(given) > MAX_OBSTACLES:
        raise LfdError(f"{len(given)} obstacles were given; the limit is {MAX_OBSTACLES}.")
    found = []
    for obstacle in given:
        if not isinstance(obstacle, Sphere | Box):
            raise LfdError(f"obstacles takes Sphere and Box objects, not {obstacle!r}.")
        found.append(obstacle.region(layout))
    return found


def _matched(values: Values, layout: Layout, what: str) -> tuple[Indices, Array]:
    row = by_channel(values, layout.names, what)
    named = np.flatnonzero(~np.isnan(row))
    odd = [layout.names[column] for column in named if column not in layout.plain]
    if odd or not named.size:
        raise LfdError(
            f"{what} names {listed(odd) or 'no channel'}, but an obstacle lies in position "
            "channels. Choose them with a dict, such as {'x': 0.4, 'y': 0.1, 'z': 0.2}."
        )
    _check_size(np.abs(row[named]).max(), what)
    return np.searchsorted(layout.plain, named), row[named]


def _check_size(size: float, what: str) -> None:
    if size > _FARTHEST:
        raise LfdError(f"{what} reaches {size:g}; the limit is {_FARTHEST:g}. Use a smaller one.")


@dataclass(frozen=True, eq=False)
class Region(ABC):
    """An obstacle in some of a mode's coordinates. Points and normals have them on the last axis.

    Args:
        reach: From the center to the surface, along each axis.
    """

    label: str
    coordinates: Indices
    center: Array
    reach: Array

    @abstractmethod
    def nearest(self, points: Array) -> Array:
        """The region's closest points; one that lies inside is its own."""

    @abstractmethod
    def support(self, normals: Array) -> Array:
        """The largest ``normal @ point`` in the region."""

    @abstractmethod
    def contains(self, point: Array) -> bool:
        """Whether a point lies inside, and not merely on the surface."""

    @abstractmethod
    def ways_round(self, point: Array, heading: Array) -> Array:
        """Unit directions in which a path through a point might step aside, up to their sign."""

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
        passed = self.support(way) + 0.1 * self.reach.min() - points @ way
        moved = points + np.maximum(passed, 0.0)[:, None] * way
        return unit(moved - self.nearest(moved))


class _Ball(Region):
    def nearest(self, points: Array) -> Array:
        offset = points - self.center
        distance = np.linalg.norm(offset, axis=-1, keepdims=True)
        return np.where(distance > self.reach, self.center + self.reach * unit(offset), points)

    def support(self, normals: Array) -> Array:
        return np.asarray(normals @ self.center + self.reach[0])

    def contains(self, point: Array) -> bool:
        return bool(np.linalg.norm(point - self.center) < _INSIDE * self.reach[0])

    def ways_round(self, point: Array, heading: Array) -> Array:
        # The heading, the way straight out, then the other ways across the heading.
        axes = np.linalg.qr(np.vstack([heading, point - self.center, np.eye(len(point))]).T)[0].T
        return np.asarray(axes[1:4] if len(axes) > 1 else axes)


class _Block(Region):
    def nearest(self, points: Array) -> Array:
        return np.asarray(points.clip(self.center - self.reach, self.center + self.reach))

    def support(self, normals: Array) -> Array:
        return np.asarray(normals @ self.center + np.abs(normals) @ self.reach)

    def contains(self, point: Array) -> bool:
        return bool((np.abs(point - self.center) < _INSIDE * self.reach).all())

    def ways_round(self, point: Array, heading: Array) -> Array:
        return np.eye(len(point))

    def facing(self, points: Array, way: Array) -> Array:
        return np.broadcast_to(way, points.shape)


def unit(vectors: Array) -> Array:
    """The vectors with length 1 along the last axis; zero stays zero."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))
