"""The marginal distribution of a mode's channels at chosen phases."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices
from lfd.model.factor import Factor
from lfd.model.spline_path import SplinePath
from lfd.stats.threads import one_thread

_NUDGE = 1e-7  # radians, for the Jacobian of a rotation's channels


@dataclass(frozen=True, eq=False)
class Prediction:
    """A mode at chosen phases. Each quantity is computed when it is first used."""

    _path: SplinePath = field(repr=False)
    _factor: Factor = field(repr=False)
    _scale: Array = field(repr=False)
    phase: Array

    @cached_property
    def mean(self) -> Array:
        """Shape (n_steps, n_channels)."""
        return self._path.position(self.phase)

    @cached_property
    def std(self) -> Array:
        """Shape (n_steps, n_channels). A rotation's spread is linearised about its mean."""
        space, layout = self._path.space, self._path.space.layout
        variance = np.zeros((len(layout.names), len(self.phase)))
        own = self._factor.variance(space.basis, self.phase) * self._scale**2
        variance[list(layout.plain)] = own.T[: len(layout.plain)]
        for index, rotation in enumerate(layout.rotations):
            tangent = np.arange(len(self._scale))[space.tangent(index)]
            covariance = self._between(tangent, list(rotation.columns))
            variance[list(rotation.columns)] = np.diagonal(covariance.T).T.clip(min=0.0)
        return np.sqrt(variance).T

    @cached_property
    def covariance(self) -> Array:
        """Shape (n_steps, n_channels, n_channels)."""
        n_channels = len(self._path.space.layout.names)
        return self._between(np.arange(len(self._scale)), list(range(n_channels)))

    @one_thread
    def _between(self, coordinates: Indices, columns: list[int]) -> Array:
        """The covariance that some coordinates cause in some channels."""
        space, plain = self._path.space, self._path.space.layout.plain
        here = self._path.coordinates(self.phase)
        jacobian = np.zeros((len(self.phase), len(columns), len(coordinates)))
        for index, coordinate in enumerate(coordinates):
            if coordinate < len(plain):
                jacobian[:, columns.index(plain[coordinate]), index] = 1.0
            else:
                nudged = here + _NUDGE * (np.arange(here.shape[1]) == coordinate)
                change = self._path.decode(nudged, self.phase) - self.mean
                jacobian[:, :, index] = change[:, columns] / _NUDGE
        jacobian *= self._scale[coordinates]
        covariance = self._factor.covariance(space.basis, self.phase, coordinates)
        return jacobian @ covariance @ jacobian.swapaxes(1, 2)
