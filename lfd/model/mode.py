"""One way of doing a task: a Gaussian over whole, smooth trajectories."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Indices, finite, read_only
from lfd.errors import LfdError
from lfd.model.factor import Factor
from lfd.model.spline_path import SplinePath
from lfd.model.tangent_space import TangentSpace
from lfd.model.task_parameters import TaskParameters
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.stats.threads import one_thread


class Observations(NamedTuple):
    """Noisy values of coordinates or of their derivatives over phase; each field has shape (n,)."""

    phase: Array
    coordinate: Indices
    derivative: Indices
    value: Array
    std: Array


@dataclass(frozen=True, eq=False)
class Mode:
    """Spline coefficients ``mean + scale * (factor @ z)``, with ``z ~ N(0, I)``.

    Args:
        mean: Shape (n_coefficients, n_coordinates), in the user's units.
        scale: Each coordinate's range, the unit of the factor. It is 0 for a constant coordinate,
            which therefore has no spread until it is given a scale.
        noise: The sensor's standard deviation, in the same unit as the factor.
        timed: Whether a time or a velocity has been promised, which ties down ``timing``.
        members: Indices of the demos that it was learned from.
        parameters: The backend's own, for inspection; operations drop them.
        choices: What was chosen from the data, by the name of the option that overrides it.
        framing: How it follows the objects of a scene, if it was learned with frames.
    """

    space: TangentSpace
    mean: Array
    scale: Array
    factor: Factor
    noise: Array
    timing: TimeLaw
    timed: bool = False
    weight: float = 1.0
    members: tuple[int, ...] = ()
    parameters: Mapping[str, Array] = field(default_factory=dict)
    choices: Mapping[str, Any] = field(default_factory=dict)
    framing: TaskParameters | None = None

    def __post_init__(self) -> None:
        for array in (self.mean, self.scale, self.noise, *self.parameters.values()):
            read_only(array)

    @property
    def basis(self) -> Basis:
        """The spline basis."""
        return self.space.basis

    @property
    def duration(self) -> float:
        """Seconds."""
        return self.timing.duration

    @cached_property
    def path(self) -> SplinePath:
        """The mean, which is also the most probable path."""
        return SplinePath(self.space, self.mean)

    @one_thread
    def paths(self, z: Array) -> list[SplinePath]:
        """The path of each row of ``z``, shape (n, n_latent)."""
        coefficients = self.mean + self.scale * self.factor.apply(z.T).T
        return [SplinePath(self.space, each) for each in coefficients]

    def predict(self, phase: ArrayLike) -> Prediction:
        """The mean and the spread of the next demonstration, at one phase or several."""
        return Prediction(self, as_phase(phase))

    def expected(self, seen: Observations) -> Array:
        """What the mean gives for each observation."""
        first, weights = self.basis.local(seen.phase, seen.derivative)
        # Taking the first coefficient out keeps a constant channel exactly constant.
        origin = self.mean[0, seen.coordinate]
        alive = self.mean[first + np.arange(4)[:, None], seen.coordinate] - origin
        values: Array = (weights.T * alive).sum(axis=0) + origin * (seen.derivative == 0)
        return values

    def observe(self, seen: Observations, offset: Array | None = None) -> tuple[Mode, float]:
        """The posterior, and the log-density of what was seen. Constant coordinates do not move.

        Args:
            offset: What was seen less what is ``expected``, where the caller has it already.
        """
        offset = seen.value - self.expected(seen) if offset is None else offset
        rows = self.factor.rows(self.basis, seen.phase, seen.coordinate, seen.derivative)
        scale = self.scale[seen.coordinate]
        unit = np.where(scale > 0, scale, 1.0)
        residual = (scale > 0) * offset / unit
        shift, factor, log_evidence = self.factor.observe(rows, residual, seen.std / unit)
        # Correlations between coordinates were learned within the demos' spread. Far outside it,
        # lifting a tool by 100 of its standard deviations must not fling it sideways by 30.
        design, reach = self.basis.grid_matrix, self.reach
        for index in np.flatnonzero((np.abs(design @ shift) > reach).any(axis=0)):
            own = seen.coordinate == index
            alone = self.factor.shift(index, rows[own], residual[own], (seen.std / unit)[own])
            borrowed = shift[:, index] - alone
            excess = max((np.abs(design @ borrowed) / reach[:, index]).max(), 1.0)
            shift[:, index] = alone + borrowed / excess**2
        posterior = replace(self, mean=self.mean + self.scale * shift, factor=factor, parameters={})
        return posterior, log_evidence - float(np.log(unit).sum())

    @cached_property
    def reach(self) -> Array:
        """Four standard deviations on the basis' grid, in the factor's unit."""
        return read_only(4 * np.sqrt(self.factor.variance(self.basis, self.basis.grid)) + 1e-6)


@dataclass(frozen=True, eq=False)
class Prediction:
    """A mode at chosen phases. Each quantity is computed when it is first used."""

    _mode: Mode = field(repr=False)
    phase: Array

    @cached_property
    def mean(self) -> Array:
        """Shape (n_steps, n_channels)."""
        return self._mode.path.position(self.phase)

    @cached_property
    def std(self) -> Array:
        """Shape (n_steps, n_channels). A rotation's spread is linearised about its mean."""
        mode, layout = self._mode, self._mode.space.layout
        variance = np.zeros((len(self.phase), len(layout.names)))
        own = mode.factor.variance(mode.basis, self.phase) * mode.scale**2
        variance[:, list(layout.plain)] = own[:, : len(layout.plain)]
        for index, rotation in enumerate(layout.rotations):
            tangent = np.arange(len(mode.scale))[mode.space.tangent(index)]
            covariance = self._between(tangent, list(rotation.columns))
            variance[:, rotation.columns] = np.diagonal(covariance, axis1=1, axis2=2)
        return np.sqrt(np.maximum(variance, 0.0))

    @cached_property
    def covariance(self) -> Array:
        """Shape (n_steps, n_channels, n_channels)."""
        n_channels = len(self._mode.space.layout.names)
        return self._between(np.arange(len(self._mode.scale)), list(range(n_channels)))

    @one_thread
    def _between(self, coordinates: Indices, columns: list[int]) -> Array:
        """The covariance that some coordinates cause in some channels."""
        mode, plain = self._mode, self._mode.space.layout.plain
        here = mode.path.coordinates(self.phase)
        jacobian = np.zeros((len(self.phase), len(columns), len(coordinates)))
        for index, coordinate in enumerate(coordinates):
            if coordinate < len(plain):
                jacobian[:, columns.index(plain[coordinate]), index] = 1.0
            else:
                nudged = mode.path.decode(
                    here + 1e-7 * np.eye(here.shape[1])[coordinate], self.phase
                )
                jacobian[:, :, index] = (nudged - self.mean)[:, columns] / 1e-7
        jacobian *= mode.scale[coordinates]
        covariance = mode.factor.covariance(mode.basis, self.phase, coordinates)
        return jacobian @ covariance @ jacobian.swapaxes(1, 2)


def as_phase(phase: ArrayLike) -> Array:
    """A caller's phase or phases as an array of shape (n_steps,)."""
    values = np.atleast_1d(finite(phase, "phase"))
    if values.ndim > 1:
        raise LfdError(f"phase must be a number or have shape (n_steps,), not {values.shape}.")
    outside = values[np.abs(values - 0.5) > 0.5 + 1e-9]
    if outside.size:
        raise LfdError(
            f"phase runs from 0 to 1, but {outside[0]:g} was given. "
            "For a time in seconds, divide by the duration."
        )
    return values.clip(0.0, 1.0)
