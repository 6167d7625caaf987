"""What a replan has to keep: the via-points that still lie ahead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.constraints.via_points import ResolvedViaPoint
from lfd.model import Mode, Observations
from lfd.reproduction.conditioning import observations

_NO_SPREAD = 1e-6  # of a coordinate's range


class PendingViaPoints(NamedTuple):
    """What the via-points between the ends hold a path to.

    Args:
        last: The moment of the last of them.
        timed_until: That of the last via-point with a time or a velocity, which slowing would miss.
    """

    pins: Observations
    last: float
    timed_until: float

    @classmethod
    def of(
        cls, mode: Mode, placed: Sequence[tuple[ResolvedViaPoint, float]], built_in: Observations
    ) -> PendingViaPoints:
        """From a mode whose mean meets the targets, the phase of each, and the skill's own pins."""
        given = observations(mode, [each for each in placed if 0 < each[1] < 1], False)[0]
        seen = Observations._make(map(np.concatenate, zip(given, built_in, strict=True)))
        timed = [phase for t, phase in placed if t.time is not None or t.has_velocity]
        moments = mode.timing.time_at([seen.phase.max(initial=0.0), max(timed, default=0.0)])
        return cls(seen._replace(value=mode.expected(seen), std=0 * seen.std), *moments.tolist())


def built_in_pins(mode: Mode) -> Observations:
    """Where conditioning has left a mode no spread, between its ends. Their values are not set."""
    grid = np.linspace(0.0, 1.0, 4 * mode.basis.n_spans + 1)
    variance = mode.factor.variance(mode.basis, grid)
    around = np.minimum(variance[:-2], variance[2:])
    inner = variance[1:-1]
    step, coordinate = np.nonzero((inner <= around) & (inner < 0.01 * variance.max(axis=0)))
    phase, pinned = grid[step + 1], np.zeros((2, len(step)), dtype=bool)
    for _ in range(30 if step.size else 0):  # Gauss-Newton, towards the least spread
        value, slope = (mode.factor.rows(mode.basis, phase, coordinate, k) for k in (0, 1))
        pinned = np.linalg.norm([value, slope / 1000], axis=2) < _NO_SPREAD
        moved = phase - (value * slope).sum(axis=1) / ((slope * slope).sum(axis=1) + 1e-300)
        phase = moved.clip(grid[step], grid[step + 2])
    derivative, index = np.nonzero(pinned & pinned[0] & (phase > 0) & (phase < 1))
    unset = np.zeros(len(index))
    return Observations(phase[index].round(9), coordinate[index], derivative, unset, unset)
