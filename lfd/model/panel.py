"""A dense block of the block-sparse covariance factor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices, Mask, read_only
from lfd.motion.spline import Basis

PAIRS = np.array(np.triu_indices(4))
"""The ten pairs among the four spline coefficients of a span."""

_IN_BANDS = (3 * PAIRS[0] + PAIRS[1])[:, None]  # in a table of 4 lags for each coefficient
_COUNTS = np.where(PAIRS[0] == PAIRS[1], 1.0, 2.0)[:, None]
_MARGIN = 12  # spans over which a projection's ringing is kept; it halves with each
_NEGLIGIBLE = 1e-8  # of a column's peak


@dataclass(frozen=True, eq=False)
class Panel:
    """Columns of the factor that are zero outside a stretch of spans, such as those of one step.

    Coordinate ``d`` gets the spline coefficients ``columns[d] @ z[latent[d]]``.

    Args:
        first: The first span, and so the first coefficient.
        columns: Shape (n_coordinates, n_spans + 3, n_columns). Where the stretch ends before the
            basis does, its outer three coefficients are zero.
        latent: Each column's entry of ``z``, shape (n_coordinates, n_columns).
        n_own: So many columns come first in which each coordinate has an entry of its own. In the
            others, all coordinates share one.
    """

    first: int
    columns: Array
    latent: Indices
    n_own: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", read_only(np.ascontiguousarray(self.columns)))

    @classmethod
    def numbered(cls, first: int, columns: Array, n_own: int, start: int = 0) -> Panel:
        """With new entries of ``z`` from ``start`` on: each coordinate's own, then the shared."""
        n, _, width = columns.shape
        latent = np.empty((n, width), np.intp)
        latent[:, :n_own] = np.arange(start, start + n * n_own).reshape(n, n_own)
        latent[:, n_own:] = np.arange(start + n * n_own, start + (n - 1) * n_own + width)
        return cls(first, columns, latent, n_own)

    @property
    def coefficients(self) -> slice:
        """Those of the basis that it covers."""
        return slice(self.first, self.first + self.columns.shape[1])

    def covers(self, span: Indices) -> Mask:
        """Whether each span lies in its stretch."""
        inside: Mask = (span >= self.first) & (span < self.first + self.columns.shape[1] - 3)
        return inside

    def evaluate(self, basis: Basis, phase: Array) -> Array:
        """The curves at phases within its stretch, shape (n_steps, n_coordinates, n_columns)."""
        return basis.evaluate(self.columns.swapaxes(0, 1), phase, start=self.first)

    def padded(self, size: int) -> Array:
        """The columns on a whole basis of this size."""
        if self.columns.shape[1] == size:
            return self.columns
        whole = np.zeros((len(self.columns), size, self.columns.shape[2]))
        whole[:, self.coefficients] = self.columns
        return whole

    def cropped(self) -> Panel:
        """Without the spans at either end in which all columns are negligible."""
        size = np.abs(self.columns).max(axis=0)
        alive = np.flatnonzero((size > _NEGLIGIBLE * size.max(axis=0)).any(axis=1))
        if not alive.size:
            return self
        low, high = max(int(alive[0]) - 3, 0), min(int(alive[-1]) + 4, len(size))
        columns = zero_cut_edges(self.columns[:, low:high].copy(), low > 0, high < len(size))
        return replace(self, first=self.first + low, columns=columns)

    def reprojected(
        self, old: Basis, new: Basis, source: Array, change: Callable[[Array, slice], Array]
    ) -> Panel:
        """The curves, changed at each step of a basis' grid and projected onto that basis.

        Args:
            source: The rising phases of ``old`` that the grid of ``new`` stands for.
            change: From the curves at some steps of that grid, and those steps, to new curves.
        """
        last = self.first + self.columns.shape[1] - 3
        steps = slice(*old.span(source).searchsorted([self.first, last]).tolist())
        curves = change(self.evaluate(old, source[steps]), steps)
        first, around = steps_around(new, steps)
        padded = np.zeros((around.stop - around.start, *curves.shape[1:]))
        padded[steps.start - around.start : steps.stop - around.start] = curves
        columns = new.project(padded, first).swapaxes(0, 1)
        zero_cut_edges(columns, first > 0, around.stop < len(new.grid))
        return replace(self, first=first, columns=columns)

    def mixed(self, basis: Basis, coordinates: Indices, matrix: Array) -> Panel:
        """With some coordinates multiplied by a matrix at each step of the basis' grid.

        Their own columns couple them from then on, and so become shared ones.
        """
        n, n_own = len(self.columns), self.n_own
        varies = self.columns[coordinates, :, :n_own].any(axis=(1, 2))
        moving = self.latent[coordinates[varies], :n_own].ravel()

        def mix(curves: Array, steps: slice) -> Array:
            own = matrix[steps][..., varies, None] * curves[:, None, varies, :n_own]
            own = own.reshape(len(own), len(coordinates), len(moving))
            return np.concatenate([matrix[steps] @ curves[..., n_own:], own], axis=2)

        chosen = replace(self, columns=self.columns[coordinates])
        chosen = chosen.reprojected(basis, basis, basis.grid, mix)
        height, width = chosen.columns.shape[1], self.columns.shape[2]
        columns = np.zeros((n, height, width + len(moving)))
        columns[:, self.first - chosen.first :][:, : self.columns.shape[1], :width] = self.columns
        columns[coordinates, :, :n_own], columns[coordinates, :, n_own:] = 0.0, chosen.columns
        # An entry of z now stands twice in a row: first for the emptied column, last for the new.
        latent = np.hstack([self.latent, np.broadcast_to(moving, (n, len(moving)))])
        return Panel(chosen.first, columns, latent, n_own)

    @cached_property
    def span_covariances(self) -> Array:
        """``span_products`` of the columns with themselves."""
        return span_products(self.columns, self.columns)


def steps_around(basis: Basis, steps: slice) -> tuple[int, slice]:
    """The first span and the grid's steps that the projection of curves at ``steps`` reaches."""
    first = max(steps.start // 2 - _MARGIN, 0)
    return first, slice(2 * first, 2 * min(steps.stop // 2 + _MARGIN, basis.n_spans) + 1)


def zero_cut_edges(columns: Array, before: bool, after: bool) -> Array:
    """Clear, in place, the coefficients that would act beyond the ends of a stretch."""
    columns[:, : 3 * before] = columns[:, columns.shape[1] - 3 * after :] = 0.0
    return columns


def span_products(x: Array, y: Array) -> Array:
    """Entries of the symmetric ``x yᵀ`` for each span's ``PAIRS``; (n_coordinates, 10, n_spans).

    Those off the diagonal are doubled, as they stand on both sides of it.
    """
    n, size, width = x.shape
    padded = np.zeros((n, size + 3, width))
    padded[:, :size] = y
    # A view of each coefficient's row and the three after it.
    strides = (*padded.strides[:2], *padded.strides[1:])
    following = np.ndarray((n, size, 4, width), float, padded, 0, strides)
    bands = (following @ x[..., None]).reshape(n, -1)
    spans: Array = bands.take(_IN_BANDS + np.arange(0, 4 * (size - 3), 4), axis=1) * _COUNTS
    return spans
