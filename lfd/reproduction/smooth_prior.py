"""A mode for a path that was not learned, so that it can be bent round obstacles."""

import numpy as np

from lfd.model import Mode, SplinePath
from lfd.model.factor import Factor
from lfd.motion.resampling import arc_length
from lfd.motion.timing import TimeLaw
from lfd.stats.kernels import matern52

_LEAST_RANGE = 0.5  # radians by which any joint is ready to give way
_STD = 0.3  # of that range
_BY_PHASE = 0.2  # of the kernel's distance; the rest is arc length, so a rest may bend a little
_LENGTH, RANK = 0.3, 24  # of a detour, as a share of the way; the basis functions that draw it


def smooth_mode(path: SplinePath, timing: TimeLaw) -> Mode:
    """A path with the prior that each coordinate may stray from it smoothly, on its own."""
    basis, coefficients = path.space.basis, path.coefficients
    scale = np.maximum(np.ptp(coefficients, axis=0), _LEAST_RANGE)
    length = arc_length(coefficients[:, path.space.spatial])
    share = length / max(length[-1], 1e-12)
    place = (1 - _BY_PHASE) * share + _BY_PHASE * basis.greville
    centres = np.linspace(0.0, 1.0, RANK)
    between, among = (matern52(((x[:, None] - centres) / _LENGTH) ** 2) for x in (place, centres))
    root = _STD * np.linalg.solve(np.linalg.cholesky(among), between.T).T
    n = len(scale)
    factor = Factor.of(np.tile(root, (n, 1, 1)))
    return Mode(path.space, coefficients, scale, factor, np.zeros(n), timing)
