"""Random motions from the demos' own covariance."""

import numpy as np

from lfd.arrays import Array, Mask
from lfd.model.factor import Factor
from lfd.motion.spline import Basis

DEMO_WEIGHT = 1e-4  # of a demo's column in the factor: it follows every operation, and adds nothing
_MARGIN = 0.05  # of the demos' range: how far beyond it a sample may go
_MAGNIFIED = 2.0  # the most that conditioning may multiply a sample's deviation or its curvature by
_MOST_STEPS = 200  # at which that is checked
_MOST_VALUES = 1_000_000  # that are checked at once


class Sampler:
    """Draws ``z`` for motions that vary as the demos do.

    The smooth priors serve to meet requests, and play no part. After conditioning, each demo's
    column has been corrected to meet the via-points (Matheron's rule). A draw that would leave the
    demos' range is pulled towards the mean. With one demo, the priors are all there is.

    Args:
        mean: Coefficients, in the factor's unit.
        grippers: The coordinates that keep to the mean, lest they pass their levels.
    """

    def __init__(self, factor: Factor, basis: Basis, mean: Array, grippers: Mask) -> None:
        self._std, self._columns = factor.demos, np.flatnonzero(factor.demos)
        if not self._columns.size:
            self._std = np.ones(factor.n_latent)
            for panel in factor.panels:
                self._std[panel.latent[grippers, : panel.n_own]] = 0.0
            return
        shown = np.zeros((factor.n_latent, len(self._columns)))
        shown[self._columns, np.arange(len(self._columns))] = 1 / DEMO_WEIGHT
        steps = slice(None, None, 1 + len(basis.grid) // _MOST_STEPS)
        deviations = basis.on_grid(factor.apply(shown).swapaxes(0, 1))[steps]
        if factor.rank and (unconditioned := factor.truncated(0).apply(shown)).any():
            # A via-point where the demos leave no room magnifies them. Samples are not to ring.
            before = basis.on_grid(unconditioned.swapaxes(0, 1))[steps]
            usual, now = (
                np.array([np.abs(np.diff(each, order, axis=0)).max() for order in (0, 2)]) + 1e-12
                for each in (before, deviations)
            )
            self._std = self._std * min(_MAGNIFIED * (usual / now).min(), 1.0)
        mean = basis.on_grid(mean)[steps]
        demos = mean[..., None] + deviations
        low, high = demos.min(axis=0).min(axis=1), demos.max(axis=0).max(axis=1)
        margin = _MARGIN * (high - low) + 1e-6
        up, down = (np.maximum(room, 0) + margin for room in (high - mean, mean - low))
        # The share of the room above and below each value that a unit of each demo takes up.
        shares = deviations / np.array([up, -down])[..., None]
        self._shares = shares.reshape(-1, len(self._columns)).T

    def draw(self, n: int, generator: np.random.Generator) -> Array:
        """Shape (n, n_latent)."""
        if not self._columns.size:
            return generator.standard_normal((n, len(self._std))) * self._std
        weights = generator.standard_normal((n, len(self._columns))) * self._std[self._columns]
        block = 1 + _MOST_VALUES // self._shares.shape[1]
        for some in (weights[first : first + block] for first in range(0, n, block)):
            some /= (some @ self._shares).max(axis=1, initial=1.0)[:, None]
        z = np.zeros((n, len(self._std)))
        z[:, self._columns] = weights / DEMO_WEIGHT
        return z
