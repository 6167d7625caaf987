"""Braking along a course that runs at its limits, where no plain ramp finds room.

The unknown is the squared speed ``x`` over moments, in which the limits are linear, as they are for
retiming. It is brought down as early as they allow.
"""

import numpy as np

from lfd.arrays import Array, Indices
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import unit
from lfd.control.pieces import Pieces
from lfd.reproduction.retiming.topp import PhaseGrid
from lfd.stats.qp import solve_qp

_AIM = 0.99  # of the limits, which leaves room for peaks between the probes


def braked(
    now: float,
    state: Array,
    speed: float,
    grid: PhaseGrid,
    probes: Array,
    rates: Array,
    bounds: Limits,
) -> Pieces | None:
    """A clock that falls from its ``state`` to a speed above zero, within the grid's moments.

    Args:
        rates: The course's, at the moments ``probes``.
    """
    x, dx, ddx = grid.matrices(probes)
    acceleration = _rows(rates[:2], [dx / 2, x], bounds)[0]
    jerk, probe = _rows(rates, [ddx / 2, 1.5 * dx, x], bounds)
    lowest, highest = np.full((2, x.shape[1]), [[speed**2], [state[1] ** 2]])
    lowest[:2] = highest[:2] = state[1] ** 2, state[1] ** 2 + state[2] * grid.width[0]
    highest[-2:] = speed**2
    pace, x = highest, x[probe]
    for _ in range(1 + bool(len(jerk))):  # jerk is bounded by a tangent, best taken near the answer
        near = (x @ pace)[:, None]
        own, tangent = jerk * np.sqrt(near) / 1.5, _AIM / 3 * x / near
        rows = np.vstack([acceleration, -acceleration, tangent + own, tangent - own])
        if (least := _least(rows, lowest, highest)) is None:
            return None
        pace = least
    time, moment, x, slope = grid.halves(pace)
    last = 2 * np.flatnonzero(np.abs(pace - speed**2) > 1e-9).max(initial=0) + 2
    states = np.array([moment, np.sqrt(x), slope / 2])[:, : last + 1]
    states[:, 0], states[1:, -1] = state, (speed, 0.0)
    return Pieces(now + time[: last + 1], states[:, None])


def _rows(rates: Array, terms: list[Array], bounds: Limits) -> tuple[Array, Indices]:
    """The last of the rates over its limit, in ``x``; and the probe of each row.

    At each probe, only the parts that lead in one of the rates count. A rotation counts along each
    of its own rates. Whatever that misses is left to the governor's check.
    """
    limits, n_plain = bounds.derivatives[len(rates) - 1], len(bounds.layout.plain)
    parts = [rates[:, :n_plain] / limits[:n_plain, None]]
    for index, limit in enumerate(limits[n_plain:]):
        turning = rates[:, n_plain + 3 * index :][:, :3].swapaxes(1, 2)
        parts.append(np.einsum("apc,opc->oap", unit(turning), turning) / limit)
    shares = np.concatenate(parts, axis=1)
    size = np.abs(shares)
    part, probe = np.nonzero((size > 0.5 * size.max(axis=1, keepdims=True)).any(axis=0))
    return np.einsum("or,orc->rc", shares[:, part, probe], np.array(terms)[:, probe]), probe


def _least(rows: Array, lowest: Array, highest: Array) -> Array | None:
    """The smallest coefficients between two bounds for which ``rows @ pace ≤ _AIM``."""
    return solve_qp(rows, upper=_AIM, gradient=np.ones(len(lowest)), box=(lowest, highest))
