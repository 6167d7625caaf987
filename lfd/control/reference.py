"""The reference trajectory that a player follows, and the plan that it is part of."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.constraints.limit_checks import central_differences
from lfd.model import SplinePath
from lfd.motion import quaternions
from lfd.motion.timing import PiecewiseQuintic, TimeLaw, chain_rule

STEP = 2e-4  # seconds between the samples whose differences give a rotation's derivatives
THREE_SAMPLES, FOUR_SAMPLES = (
    (STEP * (np.arange(n)[:, None] - (n - 1) / 2)) ** np.arange(4) / [1, 1, 2, 6] for n in (3, 4)
)  # Taylor's series at that many samples


class Stencil(NamedTuple):
    """The basis functions at some nominal times, which serve every path under the same law.

    Args:
        alive: The four coefficients that matter at each, shape (4, n_steps).
        weights: Theirs in the value and its three derivatives, shape (4, 4, n_steps).
    """

    tau: Array
    phase: Array
    alive: Indices
    weights: Array

    def since(self, step: int) -> Stencil:
        """Without the first steps."""
        return Stencil(*(part[..., step:] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Reference:
    """``path(law(τ)) + offset(τ)``, over the nominal time ``τ``: seconds of play at speed 1.

    The planned motion begins at ``τ = 0``.

    Args:
        offset: Added to the path's coordinates: a lead-in, or a transition from an earlier path.
    """

    path: SplinePath
    law: TimeLaw
    offset: PiecewiseQuintic

    @classmethod
    def of(cls, path: SplinePath, law: TimeLaw, offset: Array | float = 0.0) -> Reference:
        """The path under the law, with a constant offset."""
        constant = np.zeros(path.space.n_coordinates) + offset
        return cls(path, law, PiecewiseQuintic.line(law.knots[0, 0], constant))

    @property
    def end(self) -> float:
        """The nominal time from which it stands still."""
        return max(self.law.duration, self.offset.end)

    def stencil(self, tau: Array) -> Stencil:
        """Prepare to evaluate any reference of this law and basis at these nominal times."""
        states = self.law.at(np.minimum(tau, self.law.duration), 3)
        states[1:, tau > self.law.duration] = 0.0
        first, weights = self.path.space.basis.local_derivatives(states[0])
        weights[1:] = chain_rule(weights[1:], states[1:])
        return Stencil(tau, states[0], first + np.arange(4)[:, None], weights)

    def coordinates(self, stencil: Stencil) -> Array:
        """The value and three derivatives, shape (4, n_coordinates, n_steps)."""
        return self._curves(stencil)[:, : self.path.space.n_coordinates]

    def point(self, tau: float) -> Array:
        """The coordinates at one nominal time."""
        phase = np.array([min(self.law.curve.value(tau), 1.0)])
        return np.asarray(self.path.coordinates(phase)[0] + self.offset.state(tau)[0])

    def channels(self, stencil: Stencil, previous: Array) -> Array:
        """Position, velocity and acceleration, shape (3, n_steps, n_channels).

        Args:
            previous: The channels just before, from whose sign or branch rotations go on.
        """
        curves, space = self._curves(stencil), self.path.space
        layout = space.layout
        if len(layout.plain) == len(layout.names):
            return curves[:3].swapaxes(1, 2)
        signals = np.zeros((3, len(stencil.tau), len(layout.names)))
        signals[:, :, layout.plain] = curves[:3, : len(layout.plain)].swapaxes(1, 2)
        signals[0][:, list(layout.switches)] = space.switches(stencil.phase)
        for index, rotation in enumerate(layout.rotations):
            columns, nearby = list(rotation.columns), self._rotations(curves, index, THREE_SAMPLES)
            branch = rotation.along(nearby[1], previous[columns])
            signals[:, :, columns] = central_differences(
                rotation.from_quaternion(nearby, branch), STEP
            )
        return signals

    def derivatives(self, stencil: Stencil) -> Array:
        """Velocity, acceleration and jerk, angular for rotations; (3, n_coordinates, n_steps)."""
        curves, space = self._curves(stencil), self.path.space
        for index in range(len(space.references)):
            nearby = self._rotations(curves, index, FOUR_SAMPLES)
            steps = quaternions.multiply(nearby[1:], quaternions.inverse(nearby[:-1]))
            omega = quaternions.log(steps).swapaxes(1, 2) / STEP
            curves[1:, space.tangent(index)] = central_differences(omega, STEP)
        return curves[1:, : space.n_coordinates]

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        """The coefficients, then those of the mean rotations: the first, and all less the first."""
        means = (mean.coefficients.T for mean in self.path.space.references)
        table = np.concatenate([self.path.coefficients.T, *means])
        # So that a constant channel stays exactly constant.
        return table[:, :1], np.subtract(table, table[:, :1], order="C")

    def _curves(self, stencil: Stencil) -> Array:
        origin, table = self._table
        curves: Array = np.einsum("ojn,djn->odn", stencil.weights, table.take(stencil.alive, 1))
        curves[0] += origin
        if self.offset.end > min(stencil.tau[0], stencil.tau[-1]) or self.offset.final.any():
            curves[:, : self.path.space.n_coordinates] += self.offset.at(stencil.tau)
        return curves

    def _rotations(self, curves: Array, index: int, taylor: Array) -> Array:
        """Quaternions around each step, shape (n_samples, n_steps, 4)."""
        space = self.path.space
        first = space.n_coordinates + 4 * index
        own = np.concatenate([curves[:, space.tangent(index)], curves[:, first : first + 4]], 1)
        nearby = (taylor @ own.reshape(4, -1)).reshape(len(taylor), 7, -1).swapaxes(1, 2)
        mean = nearby[..., 3:] / np.sqrt(quaternions.dot(nearby[..., 3:], nearby[..., 3:]))
        return quaternions.multiply(quaternions.exp(nearby[..., :3]), mean)
