"""Random motions from the demos' own covariance."""

import numpy as np

from lfd.arrays import Array
from lfd.model.factor import Factor
from lfd.motion.spline import Basis

DEMO_WEIGHT = 1e-4  # of a demo's column in the factor: it follows every operation, and adds nothing
_MARGIN = 0.05  # of the demos' range: how far beyond it a sample may go
_MOST_STEPS = 200  # at which that is checked


def draw_latents(
    factor: Factor, basis: Basis, mean: Array, n: int, generator: np.random.Generator
) -> Array:
    """``z`` for motions that vary as the demos do, shape (n, n_latent).

    The smooth priors serve to meet requests, and play no part. After conditioning, each demo's
    column has been corrected to meet the via-points (Matheron's rule). A draw that would leave the
    demos' range is pulled towards the mean. With one demo, the priors are all there is.

    Args:
        mean: Coefficients, in the factor's unit.
    """
    columns = np.flatnonzero(factor.demos)
    if not columns.size:
        return generator.standard_normal((n, factor.n_latent))
    shown = np.zeros((factor.n_latent, len(columns)))
    shown[columns, np.arange(len(columns))] = 1 / DEMO_WEIGHT
    weights = generator.standard_normal((n, len(columns))) * factor.demos[columns]
    steps = slice(None, None, 1 + len(basis.grid) // _MOST_STEPS)
    deviations = basis.on_grid(factor.apply(shown).swapaxes(0, 1))[steps]
    mean = basis.on_grid(mean)[steps]
    demos = mean[..., None] + deviations
    low, high = demos.min(axis=0).min(axis=1), demos.max(axis=0).max(axis=1)
    margin = _MARGIN * (high - low) + 1e-6
    up, down = (1 / (np.maximum(room, 0) + margin).ravel() for room in (high - mean, mean - low))
    block = 1 + 1_000_000 // mean.size
    for some in (weights[first : first + block] for first in range(0, n, block)):
        moved = some @ deviations.reshape(mean.size, -1).T
        some /= np.maximum(moved * up, -moved * down).max(axis=1, initial=1.0)[:, None]
    z: Array = weights @ shown.T
    return z
