"""Time-optimal path parameterisation (TOPP), by a primal-dual interior-point method.

The unknown is the squared path speed ``x = (dτ/dt)²``, a quadratic spline over the
motion's own time ``τ``. With primes for derivatives over ``τ``, a coordinate ``q`` has

    velocity² = q'² x
    acceleration = q'' x + q' x' / 2
    jerk = √x (q''' x + 3 q'' x' / 2 + q' x'' / 2)

The first two are linear in ``x`` (Verscheure et al., 2009). The third bounds a linear term by the
convex ``1 / √x``, so a step that obeys its tangent obeys the limit. Every constraint touches three
neighbouring coefficients, which makes each Newton step one banded solve, linear in the length.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices

_GAP = 8e-3  # of the objective, at which to stop
_MOST_STEPS = 80
_REACH = 20  # cells on either side over which the first guess is smoothed
_SMOOTHING = np.exp(-0.5 * np.abs(np.arange(-_REACH, _REACH + 1)))
_nodes, _weights = np.polynomial.legendre.leggauss(4)
# Gauss's rule on both halves of a cell.
_NODES = np.concatenate([_nodes + 1, _nodes + 3])[:, None] / 4
_WEIGHTS = np.tile(_weights, 2)[:, None] / 4


@dataclass(frozen=True, eq=False)
class SpeedGrid:
    """Quadratic B-splines on the cells between ``edges``; two coefficients more than cells."""

    edges: Array

    @cached_property
    def width(self) -> Array:
        """Of each cell."""
        return np.diff(self.edges)

    def basis(self, u: Array) -> Array:
        """Each cell's three functions and their two derivatives, at fractions ``u`` of it.

        The shape is (derivative, function, n_points, n_cells); ``u`` broadcasts to the last two.
        """
        return _taylor(self._at_edges[:, :, None], u * self.width)

    def matrices(self, places: Array) -> Array:
        """``x``, ``x'`` and ``x''`` at some ``τ``; shape (3, n_places, n_coefficients)."""
        cell = np.searchsorted(self.edges[1:-1], places, side="right")
        matrices = np.zeros((3, len(places), len(self.edges) + 1))
        local = _taylor(self._at_edges[..., cell], places - self.edges[cell])
        matrices[:, np.arange(len(places)), cell + np.arange(3)[:, None]] = local
        return matrices

    @cached_property
    def _at_edges(self) -> Array:
        """The basis where each cell begins, shape (derivative, function, n_cells)."""
        h, table = self.width, np.zeros((3, 3, len(self.width)))
        padded = np.concatenate([[0.0], h, [0.0]])
        left = h / (padded[:-2] + h)
        table[:, 0] = left, -2 * left / h, 2 * left / h**2
        table[2, 2] = 2 / (h * (h + padded[2:]))
        table[0, 1] = 1.0  # the three sum to one
        table[:, 1] -= table[:, 0] + table[:, 2]
        return table

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        """The basis at the nodes, and their weights."""
        return self.basis(_NODES)[0], _WEIGHTS * self.width

    def halves(self, squared_speed: Array) -> tuple[Array, Array, Array, Array]:
        """``t``, ``τ``, ``x`` and ``x'`` at the edges and in the middle of each cell."""
        u = np.array([[0.0], [0.5], [1.0]])
        on_cells = [
            self.edges[:-1] + u * self.width,
            *(apply(b, squared_speed) for b in self.basis(u)[:2]),
        ]
        own, x, slope = (np.append(each[:2].T, each[2, -1]) for each in on_cells)
        own[-1] = self.edges[-1]
        design, weights = self.quadrature
        seconds = (weights / np.sqrt(apply(design, squared_speed))).reshape(2, 4, -1).sum(axis=1)
        return np.append(0.0, np.cumsum(seconds.T)), own, x, slope


def _taylor(start: Array, since: Array) -> Array:
    """Quadratics and their two derivatives, some way on from where they are ``start``."""
    slope = start[1] + since * start[2]
    values = np.empty((3, *slope.shape))
    values[0], values[1], values[2] = start[0] + since / 2 * (start[1] + slope), slope, start[2]
    return values


class ToppProblem(NamedTuple):
    """Constraints at some points of each cell; rows have shape (3, n_rows, n_points, n_cells).

    Args:
        design: ``x`` at the points, shape (3, n_points, n_cells).
        ceiling: On ``x`` there.
        cap: On each cell's middle coefficient, and so on ``x`` between the points.
        acceleration: ``|rows @ x| ≤ 1``.
        jerk: ``|rows @ x| ≤ 1 / √x``.
        kept: Rising indices of edges that must be reached at their own time. Up to the last, the
            speed is as even as can be; from there on, as fast.
        pins: Rows that must give 1, shape (n_pins, n_cells + 2).
    """

    grid: SpeedGrid
    design: Array
    ceiling: Array
    cap: Array
    acceleration: Array
    jerk: Array
    kept: Indices
    pins: Array


def apply(rows: Array, squared_speed: Array) -> Array:
    """Rows (3, ..., n_cells) times coefficients."""
    windows = np.array([squared_speed[:-2], squared_speed[1:-1], squared_speed[2:]])
    values: Array = np.einsum("j...n,jn->...n", rows, windows)
    return values


def _apply_transpose(rows: Array, weights: Array) -> Array:
    """``rows.T @ weights``, for weights of shape (..., n_rows, n_cells)."""
    cells = np.einsum("jrn,...rn->j...n", rows, weights)
    total = np.zeros((*cells.shape[1:-1], cells.shape[-1] + 2))
    total[..., :-2] = cells[0]
    total[..., 1:-1] += cells[1]
    total[..., 2:] += cells[2]
    return total


def _bands(rows: Array, weights: Array) -> Array:
    """``rows.T @ diag(weights) @ rows``, in LAPACK's lower banded form."""
    cells = np.einsum("irn,jrn->ijn", rows * weights, rows)
    bands = np.zeros((3, rows.shape[-1] + 2))
    bands[:, :-2] = cells[0]
    bands[:2, 1:-1] += cells[1, 1:]
    bands[0, 2:] += cells[2, 2]
    return bands


def solve_topp(problem: ToppProblem) -> Array | None:
    """The spline's coefficients, or ``None`` if no speed keeps the times and the pins."""
    from scipy.linalg.lapack import dpbtrf, dpbtrs

    inequalities, objective = _Inequalities(problem), _Objective(problem)
    squared_speed = _first_guess(problem)
    slack = inequalities.slack(squared_speed)
    cost = objective.linearise(squared_speed)
    dual = 100 * cost.value / slack.size / slack  # a high barrier first centres the guess
    for _ in range(_MOST_STEPS):
        rows, gap = inequalities.rows, float(np.vdot(slack, dual))
        if gap < _GAP * cost.value and np.abs(cost.miss).max(initial=0.0) < 1e-11:
            return squared_speed
        factor, failed = dpbtrf(cost.bands + _bands(rows, dual / slack), lower=1)
        if failed or gap > 1e7 * cost.value:  # the multipliers of an infeasible problem run away
            break
        if has_equalities := len(cost.rows) > 0:
            pushes = dpbtrs(factor, cost.rows.T, lower=1)[0]
            coupling = np.linalg.pinv(cost.rows @ pushes, 1e-13)
        # Mehrotra: a step towards the optimum tells how far the barrier can be lowered.
        target = np.zeros(slack.shape)
        for predicting in (True, False):
            force = cost.gradient if predicting else cost.gradient + _apply_transpose(rows, target)
            step = dpbtrs(factor, -force, lower=1)[0]
            if has_equalities:  # by the Schur complement
                multipliers = coupling @ (cost.rows @ step + cost.miss)
                step -= pushes @ multipliers
            used = apply(rows, step) / slack
            change = target + dual * (used - 1)
            forward = 0.99 / max(used.max(), 0.99)
            raised = 0.99 / max(-(change / dual).min(), 0.99)
            if predicting:
                left = np.vdot(slack * (1 - forward * used), dual + raised * change)
                barrier = max(gap * (left / gap) ** 2, _GAP / 5 * cost.value) / slack.size
                target = barrier / slack + used * change
        squared_speed, dual = squared_speed + forward * step, dual + raised * change
        if n_kept := len(objective.multipliers):
            objective.multipliers += forward * (multipliers[:n_kept] - objective.multipliers)
        slack, cost = inequalities.slack(squared_speed), objective.linearise(squared_speed)
        if not slack.min() > 0:
            break
    return None


def _first_guess(problem: ToppProblem) -> Array:
    """A speed well inside the limits, shaped by what they allow where it does not change."""
    steady = np.maximum.reduce(
        [
            1 / problem.ceiling,
            np.abs(problem.acceleration.sum(axis=0)).max(axis=0, initial=0.0),
            np.abs(problem.jerk.sum(axis=0)).max(axis=0, initial=0.0) ** (2 / 3),
        ]
    ).max(axis=0)
    padded = steady.take(np.arange(-_REACH - 1, len(steady) + _REACH + 1), mode="clip")
    squared_speed = 1 / np.convolve(padded, _SMOOTHING / _SMOOTHING.sum(), "valid")
    x = apply(problem.design, squared_speed)
    excess = max(
        (x / problem.ceiling).max(),
        (squared_speed[1:-1] / problem.cap).max(),
        np.abs(apply(problem.acceleration, squared_speed)).max(initial=0.0),
        (np.abs(apply(problem.jerk, squared_speed)) * np.sqrt(x)).max(initial=0.0) ** (2 / 3),
    )
    guess: Array = 0.95 * squared_speed / excess
    return guess


class _Inequalities:
    """All of them as ``rows @ x ≤ room``, with the jerk's taken at the last ``x`` seen."""

    def __init__(self, problem: ToppProblem) -> None:
        n = len(problem.grid.width)
        positive = np.broadcast_to(-np.eye(3)[:, :, None], (3, 3, n))
        self.design = problem.design
        self.jerk = np.concatenate([problem.jerk, -problem.jerk], axis=1)
        capped = np.array([[0.0], [1.0], [0.0]]) / problem.cap
        linear = [
            capped,
            problem.design / problem.ceiling,
            problem.acceleration,
            -problem.acceleration,
        ]
        blocks = [block.reshape(3, -1, n) for block in (positive, *linear, self.jerk)]
        self.rows = np.concatenate(blocks, axis=1)
        self.room = np.ones(self.rows.shape[1:])
        self.room[:3] = 0.0

    def slack(self, squared_speed: Array) -> Array:
        if self.jerk.size:
            x = apply(self.design, squared_speed)
            tangent = self.jerk + (self.design * (0.5 * x**-1.5))[:, None]
            last = slice(-tangent.shape[1] * len(x), None)
            self.rows[:, last] = tangent.reshape(3, -1, x.shape[1])
            self.room[last] = np.tile(1.5 / np.sqrt(x), (tangent.shape[1], 1))
        return self.room - apply(self.rows, squared_speed)


class _Cost(NamedTuple):
    """The objective and the equalities, ``rows @ step + miss = 0``, about one ``x``."""

    value: float
    gradient: Array
    bands: Array
    rows: Array
    miss: Array


class _Objective:
    """Minimise ``∫ x`` where times are kept, and the time taken from there on."""

    def __init__(self, problem: ToppProblem) -> None:
        self.grid, self.pins = problem.grid, problem.pins
        stretch = np.searchsorted(problem.kept, np.arange(len(self.grid.width)), side="right")
        self.free = stretch == len(problem.kept)
        member = stretch == np.arange(len(problem.kept))[:, None]
        self.means = member / (member @ self.grid.width)[:, None]
        self.multipliers = 2 * member @ self.grid.width

    def linearise(self, squared_speed: Array) -> _Cost:
        design, weights = self.grid.quadrature
        x = apply(design, squared_speed)
        terms = seconds = weights / np.sqrt(x)
        pull = slope = -0.5 * seconds / x
        curvature, rows, reached = -1.5 * slope / x, self.pins, self.pins @ squared_speed
        if len(self.means):
            terms, pull = np.where(self.free, [seconds, slope], [weights * x, weights])
            curvature *= np.where(
                self.free, 1.0, np.maximum(self.multipliers @ self.means, 0.2 * x**1.5)
            )
            rows = np.vstack([_apply_transpose(design, self.means[:, None] * slope), rows])
            reached = np.append(self.means @ seconds.sum(axis=0), reached)
        return _Cost(
            terms.sum(),
            _apply_transpose(design, pull),
            _bands(design, curvature),
            rows,
            reached - 1,
        )
