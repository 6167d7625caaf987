"""Time-optimal braking along a reference that runs at its limits, where no plain ramp has room.

The unknown is the squared speed ``x = τ̇²`` over nominal time, in which the limits are linear, as
in ``retiming/topp.py``. One QP brings it down as early as they allow.
"""

from collections.abc import Generator

import numpy as np

from lfd.arrays import Array, Indices
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import unit
from lfd.motion.timing import PiecewiseQuintic
from lfd.reproduction.retiming.topp import SpeedGrid
from lfd.stats.qp import solve_qp

_LEADING = 0.7  # of the largest share of a limit at a probe; a part below this gets no row
_AIM = 0.99  # of the limits, which leaves room for peaks between the probes


def brake_hardest(
    now: float,
    state: Array,
    speed: float,
    grid: SpeedGrid,
    probes: Array,
    derivatives: Array,
    limits: Limits,
) -> Generator[None, None, PiecewiseQuintic | None]:
    """A time scaling that falls from its ``state`` to a speed above zero, within the grid.

    It yields between its steps, so that they can be spread over ticks.

    Args:
        derivatives: The reference's, at the nominal times ``probes``.
    """
    x, dx, ddx = grid.matrices(probes)
    acceleration = _rows(derivatives[:2], [dx / 2, x], limits)[0]
    jerk, probe = _rows(derivatives, [ddx / 2, 1.5 * dx, x], limits)
    lowest, highest = np.full((2, x.shape[1]), [[speed**2], [state[1] ** 2]])
    lowest[:2] = highest[:2] = state[1] ** 2, state[1] ** 2 + state[2] * grid.width[0]
    highest[-2:] = speed**2
    squared, x = highest, x[probe]
    for _ in range(1 + bool(len(jerk))):  # jerk is bounded by a tangent, best taken near the answer
        near = (x @ squared)[:, None]
        own, tangent = jerk * np.sqrt(near) / 1.5, _AIM / 3 * x / near
        rows = np.vstack([acceleration, -acceleration, tangent + own, tangent - own])
        yield
        least = solve_qp(rows, upper=_AIM, gradient=np.ones(len(lowest)), box=(lowest, highest))
        yield
        if least is None:
            return None
        squared = least
    time, tau, x, slope = grid.halves(squared)
    last = 2 * np.flatnonzero(np.abs(squared - speed**2) > 1e-9).max(initial=0) + 2
    states = np.array([tau, np.sqrt(x), slope / 2])[:, : last + 1]
    states[:, 0], states[1:, -1] = state, (speed, 0.0)
    return PiecewiseQuintic(now + time[: last + 1], states[:, None])


def _rows(derivatives: Array, terms: list[Array], limits: Limits) -> tuple[Array, Indices]:
    """The last of the derivatives over its limit, as rows on ``x``; and the probe of each row.

    At each probe, only the parts that lead in one of the derivatives count. A rotation counts along
    each of its own derivatives. Whatever that misses is left to the check that follows.
    """
    bounds, n_plain = limits.derivatives[len(derivatives) - 1], len(limits.layout.plain)
    parts = [derivatives[:, :n_plain] / bounds[:n_plain, None]]
    for index, bound in enumerate(bounds[n_plain:]):
        angular = derivatives[:, n_plain + 3 * index :][:, :3].swapaxes(1, 2)
        parts.append(np.einsum("apc,opc->oap", unit(angular), angular) / bound)
    shares = np.concatenate(parts, axis=1)
    size = np.abs(shares)
    part, probe = np.nonzero((size > _LEADING * size.max(axis=1, keepdims=True)).any(axis=0))
    return np.einsum("or,orc->rc", shares[:, part, probe], np.array(terms)[:, probe]), probe
