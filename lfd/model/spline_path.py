"""One concrete curve over phase, and its rendering in time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lfd.arrays import Array, positive
from lfd.errors import LfdError
from lfd.files import MAX_BYTES
from lfd.model.tangent_space import TangentSpace
from lfd.motion import Trajectory
from lfd.motion.timing import TimeLaw, chain_rule
from lfd.stats.threads import one_thread

MAX_STEPS = 10_000_000
_SHORTEST = 0.1  # of a step: a shorter last one is joined to the one before
_STEP = 1e-5  # of phase, for the derivatives of a rotation's channels


@dataclass(frozen=True, eq=False)
class SplinePath:
    """Spline ``coefficients``, shape (n_coefficients, n_coordinates), and what they mean."""

    space: TangentSpace
    coefficients: Array

    def coordinates(self, phase: Array, derivative: int = 0) -> Array:
        """Shape (n_steps, n_coordinates)."""
        # Taking the first coefficient out keeps a constant channel exactly constant.
        origin = self.coefficients[0]
        values = self.space.basis.evaluate(self.coefficients - origin, phase, derivative)
        return values if derivative else values + origin

    def rotation(self, index: int, phase: Array) -> Array:
        """Unit quaternions, x y z w; shape (n_steps, 4)."""
        tangent = self.coordinates(phase)[:, self.space.tangent(index)]
        return self.space.from_tangent(index, tangent, phase)

    def position(self, phase: Array) -> Array:
        """The channels, shape (n_steps, n_channels)."""
        return self.decode(self.coordinates(phase), phase)

    def decode(self, coordinates: Array, phase: Array) -> Array:
        """The channels at coordinates on or near this path, with rotations on its branch."""
        space, layout = self.space, self.space.layout
        if len(layout.plain) == len(layout.names):
            return coordinates
        values = np.empty((len(phase), len(layout.names)))
        values[:, list(layout.plain)] = coordinates[:, : len(layout.plain)]
        values[:, list(layout.switches)] = space.switches(phase)
        for index, rotation in enumerate(layout.rotations):
            orientation = space.from_tangent(index, coordinates[:, space.tangent(index)], phase)
            branch = self._branches[index]
            near = branch[2 * space.basis.span(phase) + 1]
            values[:, rotation.columns] = rotation.from_quaternion(orientation, near)
        return values

    def derivatives(self, phase: Array) -> tuple[Array, Array]:
        """The channels' first and second derivatives with respect to phase."""
        layout = self.space.layout
        first, second = np.zeros((2, len(phase), len(layout.names)))
        plain = list(layout.plain)
        first[:, plain] = self.coordinates(phase, 1)[:, : len(plain)]
        second[:, plain] = self.coordinates(phase, 2)[:, : len(plain)]
        if layout.rotations:
            rotational = [column for rotation in layout.rotations for column in rotation.columns]
            before, here, after = (
                self.position(phase + h)[:, rotational] for h in (-_STEP, 0, _STEP)
            )
            first[:, rotational] = (after - before) / (2 * _STEP)
            second[:, rotational] = (after - 2 * here + before) / _STEP**2
        return first, second

    def time_derivatives(self, timing: TimeLaw, time: Array) -> tuple[Array, Array]:
        """Velocity and acceleration at these times, by the chain rule. Adding 0 clears -0.0."""
        law = timing.at(time, 2)[:, :, None]
        velocity, acceleration = chain_rule(np.array(self.derivatives(law[0, :, 0])), law[1:]) + 0.0
        return velocity, acceleration

    @cached_property
    def _branches(self) -> list[Array]:
        """Each rotation's channels along the grid, continuous from the demonstrated start."""
        space = self.space
        return [
            rotation.along(self.rotation(index, space.basis.grid), space.references[index].first)
            for index, rotation in enumerate(space.layout.rotations)
        ]


def sample_times(duration: float, rate: float, n_numbers: int = 1) -> Array:
    """Times at ``rate`` Hz from 0, the last of them exactly ``duration``.

    Args:
        n_numbers: How many will be stored for each step, to refuse what would not fit.
    """
    n_steps = duration * positive(rate, "rate")
    if n_steps > MAX_STEPS or 8 * n_steps * n_numbers > MAX_BYTES:
        raise LfdError(
            f"{duration:g} s at {rate:g} Hz is {n_steps:.3g} steps of {n_numbers} numbers; the "
            f"limit is {MAX_STEPS:,} steps and 2 GiB. Lower the rate or the duration."
        )
    time = np.arange(max(math.ceil(n_steps - _SHORTEST), 1) + 1) / rate
    time[-1] = duration
    return time


@one_thread
def render(paths: Sequence[SplinePath], timing: TimeLaw, rate: float) -> list[Trajectory]:
    """Paths of one tangent space as trajectories at ``rate`` Hz, all evaluated in one product."""
    space = paths[0].space
    names, kinds = space.layout.names, space.layout.kinds
    time = sample_times(timing.duration, rate, len(paths) * len(names))
    phase = timing.at(time)[0]
    coefficients = np.stack([path.coefficients for path in paths], axis=1)
    coordinates = space.basis.evaluate(coefficients - coefficients[0], phase)
    coordinates += coefficients[0]
    return [
        Trajectory.generated(
            time,
            path.decode(coordinates[:, index], phase),
            names,
            kinds,
            partial(path.time_derivatives, timing, time),
        )
        for index, path in enumerate(paths)
    ]
