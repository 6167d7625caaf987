"""A new time law for a path: slower only where, and only as much as, the derivative limits need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices
from lfd.constraints.limit_checks import TOLERANCE
from lfd.constraints.limits import ORDERS, Limits
from lfd.constraints.obstacles import unit
from lfd.motion.timing import TimeLaw, chain_rule
from lfd.reproduction.retiming.topp import SpeedGrid, ToppProblem, solve_topp
from lfd.reproduction.retiming.utilisation import Curve, Utilisation, binding_limit, utilisation

_FEWEST_CELLS, _MOST_CELLS = 96, 2000
_MOST_ROUNDS = 8
_CORNERS = 10  # of the hull of many acceleration rows, that are kept
_TOP_SPEED = 50**0.5  # over the usual speed at the limits
# The share of each limit that a law aims at. A duration that we chose leaves more to spare than
# one that is demanded, so it is sure to be accepted when it is demanded in turn.
_AIM_FREE, _AIM_KEPT = 0.985, 0.995
_AIM_ENDS = 0.9  # in the outermost cells, where a steep speed makes peaks between the points
_SURE = 1.001  # of the stretch that would just meet the limits
_SLIGHT = 1.005  # a law that needs less stretching is stretched as a whole, and not solved again


def _directions(n: int = 32) -> Array:
    """Axes over a hemisphere, so long that a vector's projections bound its norm."""
    height, angle = (np.arange(n) + 0.5) / n, np.arange(n) * np.pi * (3 - 5**0.5)
    radius = np.sqrt(1 - height**2)
    axes: Array = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
    return axes / 0.93  # no direction is further from an axis than this cosine


@dataclass(frozen=True, eq=False)
class Retiming:
    """The time laws that take a curve through the phases of ``law`` within the derivative limits.

    Args:
        kept: Times of ``law`` whose phase must stay at that time; its duration, to keep that.
        pinned: Times of ``law`` whose phase must be passed at its present rate.
    """

    curve: Curve
    law: TimeLaw
    limits: Limits
    kept: Sequence[float] = ()
    pinned: Sequence[float] = ()

    def within_limits(self) -> TimeLaw | None:
        """The checked law, which is ``law`` itself if that will do; ``None`` if there is none.

        It is never faster than ``law``, except to make up for lost time before a kept one.
        """
        if self._utilisation.share.max() <= 1 + TOLERANCE:
            return self.law
        return self._search(np.array(sorted({*self.kept} - {0.0})), time_optimal=False)

    def fastest(self) -> TimeLaw | None:
        """The quickest checked law, whatever the kept times and the speed of ``law``."""
        return self._search(np.empty(0), time_optimal=True)

    def binding_limit(self, law: TimeLaw | None = None) -> str:
        """In words, the limit that holds a law back the longest, or that ours breaks the most."""
        return binding_limit(self.curve, law or self.law, self.limits)

    @cached_property
    def _utilisation(self) -> Utilisation:
        return utilisation(self.curve, self.law, self.limits)

    def _search(self, kept: Array, time_optimal: bool) -> TimeLaw | None:
        """Solve at a few points a cell, check everywhere, and add the points that failed."""
        smooth = bool(np.isfinite(self.limits.derivatives[2]).any())
        grid = SpeedGrid(_edges(self.curve.times(self.law), kept, _FEWEST_CELLS * (1 + smooth)))
        ends = np.abs(grid.edges - kept[:, None]).argmin(axis=1)
        # Only jerk jumps between cells, and so needs a point at the far end of each as well.
        thirds = np.linspace(1e-6, 1 - 1e-6, 4)[: 3 + smooth]
        points = np.repeat(thirds[:, None], len(grid.width), axis=1)
        aim = np.full((3, len(grid.width)), _AIM_KEPT if kept.size else _AIM_FREE)
        aim[1:, [0, 1, -2, -1]] *= _AIM_ENDS
        for _ in range(_MOST_ROUNDS):
            squared_speed = solve_topp(self._problem(grid, points, aim, ends, time_optimal))
            if squared_speed is None:
                return None
            law, own_times = self._to_law(grid, squared_speed, ends)
            share, time = utilisation(self.curve, law, self.limits)
            stretch = _SURE * float((share ** (1 / ORDERS)).max())
            if share.max() <= 1:
                return law
            rigid = kept.size or len(self.pinned)
            if not rigid and stretch < _SLIGHT:
                return law.lasting(stretch * law.duration)
            when = np.interp(time, law.knots[:, 0], own_times)
            points, aim = _tighten(grid, points, aim, share, when)
        return None if rigid else law.lasting(stretch * law.duration)

    def _problem(
        self, grid: SpeedGrid, points: Array, aim: Array, kept: Indices, time_optimal: bool
    ) -> ToppProblem:
        derivatives = self.curve.derivatives(self.law, grid.edges[:-1] + points * grid.width)
        x, dx, ddx = grid.basis(points)[:, :, None]
        shares = self.limits.sizes(derivatives[0]) / self.limits.derivatives[0, :, None, None]
        first, second = self._shares(derivatives[:2]) / aim[1]
        first, second = _outermost(first, second)
        acceleration = second * x + first / 2 * dx
        first, second, third = self._shares(derivatives) / aim[2]
        jerk = third * x + 1.5 * second * dx + first / 2 * ddx

        # Where little moves, only this keeps a time-optimal speed from growing without end.
        stretch = (self._utilisation.share ** (1 / ORDERS)).max(axis=0)
        usual = stretch @ np.diff(self.curve.times(self.law)) / self.law.duration
        highest = _TOP_SPEED**2 / usual**2
        ceiling = np.full(len(grid.width), highest if time_optimal else 1.0)
        ceiling[: kept.max(initial=0)] = max(highest, 4.0)
        cap, pins = ceiling.copy(), np.zeros((0, len(grid.edges) + 1))
        if self.pinned:
            pins = grid.matrices(np.array(self.pinned))[0]
        for cell in np.searchsorted(grid.edges[1:-1], self.pinned):
            near = slice(max(cell - 1, 0), cell + 2)
            ceiling[near] = np.maximum(ceiling[near], 1.02)  # a pin needs room on both sides
            cap[near] *= 2
        ceiling = 1 / np.maximum(1 / ceiling, (shares.max(axis=0) / aim[0]) ** 2)
        return ToppProblem(grid, x[:, 0], ceiling, cap, acceleration, jerk, kept, pins)

    def _shares(self, derivatives: Array) -> Array:
        """Rates up to some order, along each limited axis that moves, over that order's limit."""
        bound = self.limits.derivatives[len(derivatives) - 1]
        n_plain = len(self.limits.layout.plain)
        moves = self.limits.sizes(self.curve.slopes[0]).any(axis=1)
        parts = np.flatnonzero(moves & np.isfinite(bound))
        plain = parts[parts < n_plain]
        shares = [derivatives[:, plain] / bound[plain, None, None]]
        for part in parts[parts >= n_plain]:
            angular = derivatives[:, 3 * part - 2 * n_plain :][:, :3] / bound[part]
            shares.append(np.einsum("ac,kcpn->kapn", _directions(), angular))
        return np.concatenate(shares, axis=1)

    def _to_law(
        self, grid: SpeedGrid, squared_speed: Array, kept: Indices
    ) -> tuple[TimeLaw, Array]:
        """The law at this squared speed, and the time of each of its knots in the present law."""
        time, own, x, slope = grid.halves(squared_speed)
        time[2 * kept] = grid.edges[kept]
        states = self.law.at(own, 2)
        phase, rates = states[0], chain_rule(states[1:], np.array([np.sqrt(x), slope / 2]))
        # Exactly on the curve's breaks, so that nobody has to search for their times again.
        breaks = self.curve.basis.breaks
        nearest = breaks[np.searchsorted(breaks[:-1], phase - 1e-13)]
        phase = np.where(np.abs(nearest - phase) < 1e-13, nearest, phase)
        knots = np.column_stack([time, phase, *rates])
        for end, inner in ((0, 1), (-1, -2)):  # a quintic must not leave rest by running backwards
            step, (_, reached, speed, change) = time[inner] - time[end], knots[inner]
            if not knots[end, 2]:
                least = phase[end] + 0.4 * speed * step - 0.05 * change * step**2
                knots[inner, 1] = min(reached, least) if end else max(reached, least)
        return TimeLaw(knots), own


def _edges(times: Array, kept: Array, fewest: int) -> Array:
    """Cells that end at the kept times, and where they can at the motion's own corners."""
    duration = times[-1]
    times = times[:: 1 + len(times) // _MOST_CELLS]
    usual = duration / max(len(times), fewest)
    fixed = np.concatenate([[0.0, duration], kept])
    times = times[1:][np.diff(times) > 0.1 * usual]
    coarse = np.union1d(fixed, times[np.abs(times - fixed[:, None]).min(axis=0) > 0.1 * usual])
    n_cells = np.ceil(np.diff(coarse) / (1.25 * usual))
    # The speed changes fastest where a motion starts and stops.
    count = np.append(0.0, np.cumsum(n_cells))
    places = np.concatenate([[0.0, 0.5], np.arange(1, count[-1]), count[-1] - [0.5, 0.0]])
    return np.asarray(np.interp(places, count, coarse))


def _outermost(first: Array, second: Array) -> tuple[Array, Array]:
    """Of many rows (n_rows, n_points, n_cells), the few at each point that bound the acceleration.

    Each row is a point in the plane, and only the corners of their hull can bind. One that is
    missed here is nearly as far in as those kept, and is left to the check.
    """
    if len(first) <= 1.5 * _CORNERS:
        return first, second
    a, b = unit(first.T), second.T
    b = unit(b - a * (a * b).sum(axis=-1, keepdims=True))  # which makes the hull roughly round
    angle = np.arange(_CORNERS) * np.pi / _CORNERS
    reach = np.column_stack([np.cos(angle), np.sin(angle)]) @ np.stack([a, b], axis=-2)
    corners = np.abs(reach).argmax(axis=-1).T
    return np.take_along_axis(first, corners, 0), np.take_along_axis(second, corners, 0)


def _tighten(
    grid: SpeedGrid, points: Array, aim: Array, share: Array, when: Array
) -> tuple[Array, Array]:
    """One more point a cell, where its worst breach was, and a lower aim where there was one."""
    cell = np.searchsorted(grid.edges[1:-1], when, side="right")
    excess = np.ones_like(aim)
    for order in range(3):
        np.maximum.at(excess[order], cell[order], share[order])
    ranked = np.argsort(share, axis=None)
    extra = np.full(len(grid.width), 0.5)
    extra[cell.flat[ranked]] = ((when - grid.edges[cell]) / grid.width[cell]).flat[ranked]
    lowered = aim / np.where(excess > 1, 1.003 * np.minimum(excess, 1.1), 1.0)
    return np.vstack([points, extra.clip(1e-6, 1 - 1e-6)]), lowered
