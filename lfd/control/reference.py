"""What a player follows: a path under a time law, with a move before it and one after it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Indices
from lfd.constraints.limit_checks import NUDGES, differentiated
from lfd.control.pieces import Pieces
from lfd.model import SplinePath
from lfd.motion import quaternions
from lfd.motion.timing import TimeLaw

_STEP = 2e-4  # seconds between the samples whose differences give a rotation's rates
_AROUND = _STEP * (np.arange(4)[:, None] - 1.5)


class Stencil(NamedTuple):
    """All about some moments that does not depend on the path, so that it can be kept.

    Args:
        alive: The four coefficients that matter at each, shape (4, n_steps).
        weights: Theirs in the value and its three derivatives, shape (4, 4, n_steps).
    """

    moment: Array
    phase: Array
    alive: Indices
    weights: Array

    def since(self, step: int) -> Stencil:
        """Without the first steps."""
        return Stencil(*(part[..., step:] for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Reference:
    """A motion over *moments*: its own seconds, which pass more slowly when the player does.

    Moment 0 is the end of the lead-in.

    Args:
        offset: Added to the path's coordinates. Before the path it is the lead-in, and near its
            end it reaches for a goal that came too late to bend the path to.
    """

    path: SplinePath
    law: TimeLaw
    offset: Pieces

    @property
    def end(self) -> float:
        """The moment from which it stands still."""
        return max(self.law.duration, self.offset.end)

    def stencil(self, moment: Array) -> Stencil:
        """Prepare to evaluate any course of this law and basis at these moments."""
        states = self.law.at(moment.clip(0.0, self.law.duration), 3)
        states[1:] *= (moment >= 0) & (moment <= self.law.duration)
        phase, rate, change, jolt = states
        first, table = self.path.space.basis.local_derivatives(phase)
        slope, bend, twist = table[1:]
        table[3] = twist * rate**3 + bend * (3 * rate * change) + slope * jolt
        table[2] = bend * rate**2 + slope * change
        table[1] *= rate
        return Stencil(moment, phase, first + np.arange(4)[:, None], table)

    def coordinates(self, stencil: Stencil) -> Array:
        """The value and three derivatives, shape (4, n_coordinates, n_steps)."""
        origin = self.path.coefficients[0]
        alive = (self.path.coefficients - origin).T.take(stencil.alive, axis=1)
        values: Array = np.einsum("ojn,djn->odn", stencil.weights, alive)
        values[0] += origin[:, None]
        if self.offset.end > stencil.moment.min() or self.offset.final.any():
            values += self.offset.at(stencil.moment)
        return values

    def channels(self, moment: Array) -> Array:
        """Position, velocity and acceleration, shape (3, n_steps, n_channels)."""
        stencil, layout = self.stencil(moment), self.path.space.layout
        values = self.coordinates(stencil)[:3].swapaxes(1, 2)
        if len(layout.plain) == len(layout.names):
            return values
        signals = np.zeros((3, len(moment), len(layout.names)))
        if layout.rotations:
            near = self.stencil((moment + NUDGES).ravel())
            position = self.path.decode(self.coordinates(near)[0].T, near.phase)
            signals = differentiated(position.reshape(signals.shape))
        signals[:, :, layout.plain] = values[:, :, : len(layout.plain)]
        signals[0][:, list(layout.switches)] = self.path.space.switches(stencil.phase)
        signals[1:, :, list(layout.switches)] = 0.0
        signals[1:, ~values[1:].any(axis=(0, 2)) & np.isin(stencil.phase, (0, 1))] = 0.0  # at rest
        return signals

    def rates(self, stencil: Stencil, lean: ArrayLike = 0.0) -> Array:
        """What limits bound, a rotation's being angular; shape (3, n_coordinates, n_steps).

        Args:
            lean: 1 where differences may look only ahead, as jerk has just jumped, and -1 where
                only back. It repeats over the steps.
        """
        rates, space = self.coordinates(stencil)[1:], self.path.space
        if space.references:
            aside = 1.5 * _STEP * np.resize(lean, len(stencil.moment))
            near = self.stencil((stencil.moment + aside + _AROUND).ravel())
            around = self.coordinates(near)[0].T
            for index in range(len(space.references)):
                tangent = space.tangent(index)
                turns = space.from_tangent(index, around[:, tangent], near.phase).reshape(4, -1, 4)
                steps = quaternions.multiply(turns[1:], quaternions.inverse(turns[:-1]))
                spin = quaternions.log(steps).swapaxes(1, 2) / _STEP
                speed, change, jolt = differentiated(spin, _STEP)
                change -= aside * jolt
                rates[:, tangent] = speed - aside * change, change, jolt
        return rates
