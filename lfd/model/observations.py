"""Linear observations of a path: what every request becomes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Indices, Mask


class Observations(NamedTuple):
    """Rows ``value = weights @ x⁽ᵏ⁾(phase) + e``, with ``e ~ N(0, std²)``, in the user's units.

    A via-point's rows each weigh one coordinate; those of a tool's pose are a Jacobian.

    Args:
        weights: Shape (n_rows, n_coordinates). Every other field has shape (n_rows,).
        derivative: The order ``k``, with respect to phase.
        timed: Whether the row was given with a time or a velocity. Its time is then
            ``timing.time_at(phase)``, and slowing the motion would break it.
    """

    phase: Array
    weights: Array
    derivative: Indices
    value: Array
    std: Array
    timed: Mask

    @classmethod
    def of_coordinates(
        cls,
        n_coordinates: int,
        phase: ArrayLike = (),
        coordinate: ArrayLike = 0,
        derivative: ArrayLike = 0,
        value: ArrayLike = 0.0,
        std: ArrayLike = 0.0,
    ) -> Observations:
        """Untimed rows that each observe one coordinate. The arguments are broadcast."""
        given = (phase, coordinate, derivative, value, std)
        table = np.empty((len(given), *np.broadcast(*given).shape))
        for field, values in enumerate(given):
            table[field] = values
        at, index, order, seen, noise = table.reshape(len(given), -1)
        weights = (index[:, None] == np.arange(n_coordinates)).astype(float)
        return cls(at, weights, order.astype(np.intp), seen, noise, np.zeros(len(at), dtype=bool))

    @classmethod
    def joined(cls, parts: Iterable[Observations]) -> Observations:
        """All rows of the parts, in order."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def select(self, rows: Mask | Indices | slice) -> Observations:
        """Some of the rows."""
        return Observations._make(field[rows] for field in self)

    @property
    def coordinate(self) -> Indices:
        """The coordinate that each row weighs most."""
        return np.asarray(np.abs(self.weights).argmax(axis=1))
