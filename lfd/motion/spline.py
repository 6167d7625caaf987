"""The cubic B-spline basis on which every curve over phase is held."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, read_only

_FOUR = np.arange(4)[:, None]
_NODES = np.linspace(0.0, 1.0, 4)
_THROUGH_NODES = np.linalg.inv(np.vander(_NODES, increasing=True))
_DIFFERENTIATE = np.array(
    [np.linalg.matrix_power(np.diag([1.0, 2.0, 3.0], k=1), order) for order in range(4)]
)
_WINDOW = 128  # spans that are fitted in one dense solve
_OVERLAP = 16  # spans on each side of it; a spline's fit hardly depends on data further away


class Window(NamedTuple):
    """A stretch of a long basis that is fitted on its own, so that cost is linear in the length.

    Args:
        steps: The samples that lie in it.
        functions: The basis functions that are alive there.
        design: Shape (n_steps, n_functions).
        gram: ``designᵀ design``.
        share: Of each function's coefficient that this window supplies, shape (n_functions, 1).
    """

    steps: Indices
    functions: slice
    design: Array
    gram: Array
    share: Array


class Basis:
    """Cubic B-splines on [0, 1], so curves are continuous to the second derivative.

    Beyond each end, the knots go on at the width of the last span. Coefficients have shape
    (size, ...); every trailing axis is carried along.

    Args:
        breaks: The rising knots from 0 to 1, or a number of even spans.
    """

    def __init__(self, breaks: int | Array) -> None:
        n_spans = len(breaks) - 1 if isinstance(breaks, np.ndarray) else int(breaks)
        even = np.arange(n_spans + 1) / n_spans
        self.n_spans, self.size = n_spans, n_spans + 3
        self.is_even = not isinstance(breaks, np.ndarray) or np.abs(breaks - even).max() < 1e-13
        self.breaks = read_only(even if self.is_even else np.array(breaks, dtype=float))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Basis) and np.array_equal(self.breaks, other.breaks)

    def __hash__(self) -> int:
        return hash(self.breaks.tobytes())

    @cached_property
    def widths(self) -> Array:
        """Of the spans."""
        return read_only(np.diff(self.breaks))

    @cached_property
    def knots(self) -> Array:
        """The breaks, and three more beyond each end."""
        beyond = np.arange(1, 4)
        before, after = -self.widths[0] * beyond[::-1], 1 + self.widths[-1] * beyond
        return read_only(np.concatenate([before, self.breaks, after]))

    @cached_property
    def greville(self) -> Array:
        """The phase at which each coefficient acts: the coefficients of the line ``x(s) = s``."""
        return read_only((self.knots[1:-3] + self.knots[2:-2] + self.knots[3:-1]) / 3)

    @cached_property
    def grid(self) -> Array:
        """The breaks and the middle of each span, at which ``project`` takes its values."""
        return read_only(self.subdivided(2))

    @cached_property
    def polynomials(self) -> Array:
        """Of each span's four functions, in the share ``u`` of the span; (n_spans, power, 4)."""
        if self.is_even and self.n_spans > 1:
            return np.broadcast_to(_UNIT.polynomials, (self.n_spans, 4, 4))
        knots = self.knots[np.arange(self.n_spans) + np.arange(1, 7)[:, None]]
        knots = ((knots - knots[2]) / self.widths)[..., None]
        values = np.ones((1, self.n_spans, 4))
        for degree in (1, 2, 3):  # Cox and de Boor's recursion, at four nodes
            low, high = knots[3 - degree : 3], knots[3 : 3 + degree]
            rising = values * (_NODES - low) / (high - low)
            values = np.concatenate([values - rising, 0 * rising[:1]])
            values[1:] += rising
        return read_only(_THROUGH_NODES @ values.transpose(1, 2, 0))

    def subdivided(self, n_parts: int) -> Array:
        """The phases that cut each span into equal parts, 0 and 1 included."""
        parts = self.breaks[:-1, None] + self.widths[:, None] * (np.arange(n_parts) / n_parts)
        return np.append(parts, 1.0)

    def span(self, phase: Array) -> Indices:
        """The span of each phase, which is also the first of the four functions alive there."""
        if self.is_even:
            return np.minimum((phase * self.n_spans).astype(np.intp), self.n_spans - 1)
        return self.breaks[1:-1].searchsorted(phase, side="right")

    def local(self, phase: Array, derivative: int | Indices = 0) -> tuple[Indices, Array]:
        """For each phase, its span and the values of that span's four functions.

        Args:
            derivative: One order for all phases, or one for each.
        """
        if isinstance(derivative, np.ndarray):
            if not derivative.any():
                return self.local(phase)
            first, weights = self.local_derivatives(phase)
            return first, weights[derivative, :, np.arange(len(phase))]
        first, weights = self._values(phase, derivative)
        return first, weights.T

    def local_derivatives(self, phase: Array) -> tuple[Indices, Array]:
        """Like ``local``, for the derivatives 0 to 3 at once; shape (4, 4, n_steps)."""
        return self._values(phase, slice(None))

    def _values(self, phase: Array, orders: int | slice) -> tuple[Indices, Array]:
        first, powers = self.span(phase), np.empty((4, len(phase)))
        powers[0] = 1.0
        if self.is_even:
            np.subtract(phase * self.n_spans, first, out=powers[1])
        else:
            np.divide(phase - self.breaks[first], self.widths[first], out=powers[1])
        np.multiply(powers[1], powers[1], out=powers[2])
        np.multiply(powers[2], powers[1], out=powers[3])
        table = self._derivatives[orders]
        if self.is_even:
            return first, table[..., 0] @ powers
        return first, np.einsum("...pn,pn->...n", table.take(first, axis=-1), powers)

    @cached_property
    def _derivatives(self) -> Array:
        """``polynomials`` of each derivative over phase; shape (order, 4, power, n_spans)."""
        spans = slice(1 if self.is_even else None)
        table = (_DIFFERENTIATE[:, None] @ self.polynomials[spans]).transpose(0, 3, 2, 1)
        return np.ascontiguousarray(table / self.widths[spans] ** _FOUR[..., None, None])

    def matrix(self, phase: Array, derivative: int | Indices = 0) -> Array:
        """The design matrix, shape (n_steps, size)."""
        return _scatter(*self.local(phase, derivative), self.size)

    def evaluate(
        self, coefficients: Array, phase: Array, derivative: int = 0, start: int = 0
    ) -> Array:
        """The curves, or a derivative with respect to phase; shape (n_steps, ...).

        Args:
            start: The first span, where the coefficients cover only a stretch around the phases.
        """
        first, weights = self.local(phase, derivative)
        first, flat = first - start if start else first, coefficients.reshape(len(coefficients), -1)
        if len(phase) * flat.shape[1] <= 4096:
            alive = flat.T.take(first + _FOUR, axis=1)
            few: Array = np.einsum("djn,nj->dn", alive, weights).T
            return few.reshape(len(phase), *coefficients.shape[1:])
        values = np.empty((len(phase), flat.shape[1]))
        # Neighbouring steps touch few coefficients, so a block of them is one small dense product.
        block = min(max(16 * len(phase) // self.n_spans, 256), 4096)
        for start in range(0, len(phase), block):
            rows = slice(start, start + block)
            low, high = first[rows].min(), first[rows].max() + 4
            design = _scatter(first[rows] - low, weights[rows], high - low)
            np.matmul(design, flat[low:high], out=values[rows])
        return values.reshape(len(phase), *coefficients.shape[1:])

    def on_grid(self, coefficients: Array) -> Array:
        """``evaluate`` at ``grid``, from design matrices that are kept."""
        flat = coefficients.reshape(self.size, -1)
        values = np.empty((len(self.grid), flat.shape[1]))
        for window in self._grid_windows:
            values[window.steps] = window.design @ flat[window.functions]
        return values.reshape(len(values), *coefficients.shape[1:])

    def project(self, values: Array, start: int = 0) -> Array:
        """Coefficients of the nearest spline to values on ``grid`` that has their end values.

        Args:
            start: The first span, where the values cover only a stretch and are zero elsewhere.
                The coefficients are then those of that stretch.
        """
        flat = values.reshape(len(values), -1)
        coefficients = np.zeros((len(flat) // 2 + 3, flat.shape[1]))
        for window, solver in zip(self._grid_windows, self._projectors, strict=True):
            # The window's first coefficient and first step, counted from those of the stretch.
            row = window.functions.start - start
            if -solver.shape[1] < (step := 2 * row) < len(flat):
                part = solver[
                    max(-row, 0) : len(coefficients) - row, max(-step, 0) : len(flat) - step
                ]
                known = flat[max(step, 0) :][: part.shape[1]]
                coefficients[max(row, 0) :][: len(part)] += part @ known
        return coefficients.reshape(len(coefficients), *values.shape[1:])

    def windows(self, phase: Array, most: int = 256) -> Iterator[Window]:
        """Overlapping stretches that cover rising phases; a short basis is one.

        Args:
            most: The samples that are taken of each span.
        """
        n_windows = -(-max(self.n_spans - 2 * _OVERLAP, 1) // _WINDOW)
        edges = np.arange(n_windows + 1) * self.n_spans // n_windows
        for start, end in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
            low, high = max(start - _OVERLAP, 0), min(end + _OVERLAP, self.n_spans)
            bounds = phase.searchsorted(self.breaks[low : high + 1] - 1e-13)
            bounds[-1] = phase.searchsorted(self.breaks[high] + 1e-13)
            counts = np.append(0, np.minimum(np.diff(bounds), most).cumsum())
            steps = np.interp(np.arange(counts[-1]), counts, bounds).round().astype(np.intp)
            first, weights = self.local(phase[steps])
            # A step on the window's edge may count to the span beyond, whose own function is 0.
            banded = first - low + 1, weights, high - low + 5
            design, gram = _scatter(*banded)[:, 1:-1].copy(), _gram(*banded)[1:-1, 1:-1]
            past = (np.arange(low, high + 3) - 1 - np.array([[start], [end]])) / _OVERLAP
            entered, left = np.clip(0.5 + past, 0.0, 1.0)
            share = (entered if start else 1.0) - left * (end < self.n_spans)
            yield Window(steps, slice(low, high + 3), design, gram, share[:, None])

    @cached_property
    def _grid_windows(self) -> list[Window]:
        return list(self.windows(self.grid))

    @cached_property
    def _projectors(self) -> list[Array]:
        return [window.share * anchored_solver(window.design) for window in self._grid_windows]


_UNIT = Basis(1)


def _scatter(first: Indices, weights: Array, width: int) -> Array:
    design = np.zeros(len(first) * width)
    design[(first + width * np.arange(len(first)))[:, None] + np.arange(4)] = weights
    return design.reshape(len(first), width)


def _gram(first: Indices, weights: Array, width: int) -> Array:
    """``AᵀA`` for the matrix ``A`` that ``_scatter`` gives, in time linear in its rows."""
    places = (width + 1) * first + width * _FOUR[:, None] + _FOUR
    products = weights.T[:, None] * weights.T
    sums = np.bincount(places.ravel(), products.ravel(), width**2)
    return np.asarray(sums, dtype=float).reshape(width, width)


def anchored_solver(design: Array, ridge: float = 0.0, bend: float = 0.0) -> Array:
    """The least-squares operator of a design matrix whose first and last rows hold exactly.

    Args:
        bend: The weight of the residual's second differences, which keeps ripple out of the fit.
    """
    ends, size = design[[0, -1]], design.shape[1]
    curvature = np.zeros((len(design) + 2, size))
    curvature[2:-2] = np.diff(design, 2, axis=0)
    targets = np.zeros((size + 2, len(design)))
    targets[:size] = (design + bend * np.diff(curvature, 2, axis=0)).T
    system = np.zeros((size + 2, size + 2))
    system[:size, :size] = targets[:size] @ design + ridge * np.eye(size)
    system[size:, :size], system[:size, size:] = ends, ends.T
    targets[size, 0] = targets[size + 1, -1] = 1.0
    return read_only(np.linalg.solve(system, targets)[:size])
