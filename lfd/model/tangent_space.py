"""The Euclidean coordinates of a mode: plain channels, and the tangent space of each rotation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask
from lfd.motion import Layout, quaternions
from lfd.motion.spline import Basis


class MeanRotation(NamedTuple):
    """The curve about which a rotation varies.

    Args:
        coefficients: Of a quaternion spline, x y z w; shape (n_coefficients, 4).
        first: The rotation's channels at phase 0, which settles their sign or branch.
    """

    coefficients: Array
    first: Array


@dataclass(frozen=True, eq=False)
class TangentSpace:
    """Coordinates are the plain channels, then three for each rotation; switches have none.

    A rotation's coordinates ``v`` mean ``exp(v) * reference(phase)``: radians about the fixed axes.

    Args:
        references: One for each of ``layout.rotations``.
        flips: For each of ``layout.switches``, the rising phases at which it changes. A switch is
            low before its first flip, so one that starts high has a flip at -1.
    """

    layout: Layout
    basis: Basis
    references: tuple[MeanRotation, ...] = ()
    flips: tuple[Array, ...] = ()

    @property
    def n_coordinates(self) -> int:
        """The number of plain channels, plus three a rotation."""
        return len(self.layout.plain) + 3 * len(self.references)

    @property
    def grippers(self) -> Mask:
        """Which coordinates are analogue grippers."""
        return self._among(self.layout.grippers)

    @property
    def spatial(self) -> Mask:
        """Which coordinates tell where the arm is: all but those of grippers and forces."""
        return ~self._among((*self.layout.grippers, *self.layout.forces))

    def _among(self, columns: tuple[int, ...]) -> Mask:
        plain = [column in columns for column in self.layout.plain]
        return np.array(plain + 3 * len(self.references) * [False], dtype=bool)

    def tangent(self, rotation: int) -> slice:
        """Where a rotation's three coordinates stand."""
        first = len(self.layout.plain) + 3 * rotation
        return slice(first, first + 3)

    def name(self, coordinate: int) -> str:
        """The channel or channels behind a coordinate, for messages."""
        names, plain = self.layout.names, self.layout.plain
        if coordinate < len(plain):
            return names[plain[coordinate]]
        rotation = self.layout.rotations[(coordinate - len(plain)) // 3]
        return " ".join(names[column] for column in rotation.columns)

    def reference(self, rotation: int, phase: Array) -> Array:
        """Unit quaternions, shape (n_steps, 4)."""
        curve = self.basis.evaluate(self.references[rotation].coefficients, phase)
        unit: Array = curve / np.sqrt((curve * curve).sum(axis=1, keepdims=True))
        return unit

    def to_tangent(self, rotation: int, orientation: Array, phase: Array) -> Array:
        """From quaternions (..., n_steps, 4) to coordinates (..., n_steps, 3)."""
        undo = quaternions.inverse(self.reference(rotation, phase))
        return quaternions.log(quaternions.multiply(orientation, undo))

    def from_tangent(self, rotation: int, tangent: Array, phase: Array) -> Array:
        """From coordinates (..., n_steps, 3) to quaternions (..., n_steps, 4)."""
        reference = self.reference(rotation, phase)
        if tangent.ndim == 2 and not tangent.any():  # as for the mean of a placed skill
            return reference
        return quaternions.multiply(quaternions.exp(tangent), reference)

    def encode(self, values: Array, phase: Array) -> Array:
        """From channels (n_steps, n_channels) to coordinates (n_steps, n_coordinates)."""
        tangents = [
            self.to_tangent(index, rotation.to_quaternion(values[:, rotation.columns]), phase)
            for index, rotation in enumerate(self.layout.rotations)
        ]
        return np.hstack([values[:, list(self.layout.plain)], *tangents])

    def switches(self, phase: Array) -> Array:
        """The value of each switch, shape (n_steps, n_switches)."""
        values = np.empty((len(phase), len(self.flips)))
        for index, levels in enumerate(self.layout.switches.values()):
            n_flips = self.flips[index].searchsorted(phase, side="right")
            values[:, index] = np.array(levels).take(n_flips & 1)
        return values
