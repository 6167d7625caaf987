"""The most probable path on the right side of some planes: a quadratic programme on ``z``.

A cubic piece lies within the hull of its four Bézier points, each of which is linear in ``z``.
Constraining those points therefore constrains the path at every phase, not only at samples.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.model import Mode
from lfd.model.latent import TRUSTED
from lfd.model.spline_path import SplinePath
from lfd.reproduction.optimisation.programme import immovable, least_norm

_MARGIN = 1e-6  # of a coordinate's range: what rounding cannot eat
_SLACK = 1e-10  # likewise: what rounding may take from a point that is pinned onto a plane
_MOST_ROUNDS = 30
_SWING = 3.0  # the most that a path may be bent, over its range plus the largest move asked for


class HalfSpaces(NamedTuple):
    """Constraints ``normal @ coordinates ≥ offset``, each on one Bézier point."""

    point: Indices
    normal: Array
    offset: Array

    @classmethod
    def joined(cls, parts: Sequence[HalfSpaces]) -> HalfSpaces:
        """All of them."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Bent(NamedTuple):
    """A path, its Bézier points (n_points, n_coordinates), and the ``‖z‖² / 2`` that it took."""

    path: SplinePath
    points: Array
    cost: float


class BezierHulls:
    """A path cut into cells, which the spread of its mode may move within position limits.

    Cell ``k`` has the points ``3k`` to ``3k + 3``.

    Args:
        pins: Phases at which the path may be held; cells end there, so that it may touch a plane.
        lower: For each plain coordinate, as is ``upper``.
    """

    def __init__(
        self, mode: Mode, path: SplinePath, pins: Sequence[float], lower: Array, upper: Array
    ) -> None:
        self.mode, self.lower, self.upper = mode, lower, upper
        self.edges = np.union1d(mode.basis.grid, pins)
        third = np.diff(self.edges) / 3
        self.anchor = (np.arange(3 * len(third) + 1) + 1) // 3
        self.lever = np.append(np.column_stack([0 * third, third, -third]), 0.0)
        self.pinned = np.isin(self.edges, [0.0, 1.0, *pins])[self.anchor]
        self.cells = np.arange(4)[:, None] + 3 * np.arange(len(third))
        self.start = Bent(path, self.points(path), 0.0)
        size = np.maximum(np.ptp(self.start.points, axis=0), mode.scale)
        self.slack = _SLACK * size + 1e-13 * np.abs(path.coefficients[0])

    def of_cells(self, bent: Bent, coordinates: Indices) -> Array:
        """Some coordinates of each cell's points, shape (4, n_cells, n_chosen)."""
        return np.asarray(bent.points[:, coordinates][self.cells])

    def points(self, path: SplinePath) -> Array:
        """A path's Bézier points, shape (n_points, n_coordinates)."""
        value, slope = (path.coordinates(self.edges, order)[self.anchor] for order in (0, 1))
        return np.asarray(value + self.lever[:, None] * slope)

    def design(self, point: Indices) -> Array:
        """How some points depend on the spline's coefficients."""
        value, slope = (self.mode.basis.matrix(self.edges[self.anchor[point]], k) for k in (0, 1))
        return np.asarray(value + self.lever[point, None] * slope)

    def beyond(self, points: Array) -> tuple[Indices, ...]:
        """The side, 0 for the lower, the point and the coordinate of each broken position limit."""
        n_plain = len(self.lower)
        excess = np.array([self.lower - points[:, :n_plain], points[:, :n_plain] - self.upper])
        return np.nonzero(excess > self.slack[:n_plain])

    def outside(self, points: Array) -> HalfSpaces:
        """The position limits that points break."""
        side, point, coordinate = self.beyond(points)
        normal = np.eye(points.shape[1])[coordinate] * (1 - 2 * side)[:, None]
        return HalfSpaces(point, normal, np.array([self.lower, -self.upper])[side, coordinate])

    def solve(self, planes: Sequence[HalfSpaces] = ()) -> Bent | None:
        """The nearest path that obeys the planes and the limits, if there is a sane one."""
        held = [*planes, self.outside(self.start.points)]
        for _ in range(_MOST_ROUNDS):  # limits join the programme only once they are broken
            bent = self._nearest(HalfSpaces.joined(held))
            if bent is None:
                break
            held.append(self.outside(bent.points))
            if not held[-1].point.size:
                return bent
        return None

    def _nearest(self, planes: HalfSpaces) -> Bent | None:
        mode, start = self.mode, self.start
        size = np.maximum(np.abs(planes.normal) @ mode.scale, 1e-300)
        short = planes.offset - (planes.normal * start.points[planes.point]).sum(axis=1)
        rows = self._rows(planes.point, planes.normal * mode.scale / size[:, None])
        free = ~immovable(rows)
        if (short > np.abs(planes.normal) @ self.slack)[~free].any():
            return None
        if not (short[free] > 0).any():
            return start
        need = short[free] / size[free]
        # Beside a pin that lies on the plane itself, there is no room for a margin.
        gap = (planes.normal * start.points[3 * self.anchor[planes.point]]).sum(1) - planes.offset
        touching = self.pinned[planes.point] & (np.abs(gap) < 2 * _MARGIN * size)
        if (z := least_norm(rows[free], need + _MARGIN * ~touching[free])) is None:
            return None
        shift = mode.factor.apply(z[:, None])[:, :, 0].T
        # Correlations were learned within the demos' spread. Far outside it, lifting a tool over
        # a wall must not fling the coordinates that nothing constrains.
        shift[:, ~planes.normal.any(axis=0)] /= max(float(z @ z) / TRUSTED**2, 1.0)
        if np.abs(shift[:, mode.scale > 0]).max() > _SWING * (1 + need.max()):
            return None
        path = SplinePath(mode.space, start.path.coefficients + mode.scale * shift)
        return Bent(path, self.points(path), float(z @ z) / 2)

    def _rows(self, point: Indices, weights: Array) -> Array:
        """How weighted sums of each point's coordinates depend on ``z``."""
        from scipy.sparse import csr_array

        mode, (plane, coordinate) = self.mode, np.nonzero(weights)
        # Many planes share a point, whose rows are worked out once.
        pairs, again = np.unique(point[plane] * len(mode.scale) + coordinate, return_inverse=True)
        each, axis = np.divmod(pairs, len(mode.scale))
        place = mode.basis, self.edges[self.anchor[each]], axis
        own = mode.factor.rows(*place) + self.lever[each, None] * mode.factor.rows(*place, 1)
        mixing = csr_array((weights[plane, coordinate], (plane, again)), (len(point), len(pairs)))
        return np.asarray(mixing @ own)
