"""A mode for a path that was not learned, so that it can be bent round obstacles."""

import numpy as np

from lfd.model import Mode, SplinePath
from lfd.model.factor import Factor
from lfd.motion.timing import TimeLaw
from lfd.stats.kernels import matern52

_LEAST_RANGE = 0.5  # radians by which any joint is ready to give way
_LENGTH, RANK = 0.3, 24  # of a detour, as a share of the way; the basis functions that draw it


def smooth_mode(path: SplinePath, timing: TimeLaw) -> Mode:
    """A path with the prior that each coordinate may stray from it smoothly, on its own."""
    basis, coefficients = path.space.basis, path.coefficients
    scale = np.maximum(np.ptp(coefficients, axis=0), _LEAST_RANGE)
    steps = np.linalg.norm(np.diff(coefficients, axis=0)[:, path.space.spatial], axis=1)
    way = np.append(0.0, np.cumsum(steps)) / max(steps.sum(), 1e-12)
    place, centres = 0.8 * way + 0.2 * basis.greville, np.linspace(0.0, 1.0, RANK)
    between, among = (matern52(((x[:, None] - centres) / _LENGTH) ** 2) for x in (place, centres))
    root = 0.3 * np.linalg.solve(np.linalg.cholesky(among), between.T).T
    n = len(scale)
    blocks, shared = np.tile(root, (n, 1, 1)), np.zeros((n, basis.size, 0))
    factor = Factor(blocks, shared, np.zeros((0, n * RANK)), np.zeros(n * RANK))
    return Mode(path.space, coefficients, scale, factor, np.zeros(n), timing)
