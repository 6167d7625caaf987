"""What version 1 of the model file left out."""

import numpy as np

from lfd.model.mode import Mode
from lfd.model.observations import Observations

_NO_SPREAD = 1e-6  # of a coordinate's range


def recover_observations(mode: Mode, timed: bool) -> Observations:
    """The exact via-points of a version 1 mode, found as the zeros of its variance.

    Args:
        timed: The file's one flag for all of them.
    """
    grid = mode.basis.subdivided(4)
    variance = mode.factor.variance(mode.basis, grid)
    inner, around = variance[1:-1], np.minimum(variance[:-2], variance[2:])
    step, coordinate = np.nonzero((inner <= around) & (inner < 0.01 * variance.max(axis=0)))
    phase, pinned = grid[step + 1], np.zeros((2, len(step)), dtype=bool)
    for _ in range(30 if step.size else 0):  # Gauss-Newton, towards the least spread
        value, slope = (mode.factor.rows(mode.basis, phase, coordinate, k) for k in (0, 1))
        pinned = np.linalg.norm([value, slope / 1000], axis=2) < _NO_SPREAD
        moved = phase - (value * slope).sum(axis=1) / ((slope * slope).sum(axis=1) + 1e-300)
        phase = moved.clip(grid[step], grid[step + 2])
    derivative, index = np.nonzero(pinned & pinned[0] & (phase > 0) & (phase < 1))
    n = len(mode.scale)
    seen = Observations.of_coordinates(n, phase[index].round(9), coordinate[index], derivative)
    if timed:  # a row without weights keeps the duration, for via-points that were soft
        seen = Observations.joined([seen, Observations.of_coordinates(n, 1.0, -1)])
    return mode.as_met(seen._replace(timed=np.full(len(seen.phase), timed)))
