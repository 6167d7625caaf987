"""The values of some demos, in the forms that detection looks at."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Mask

_FEW = 400  # samples that are enough to rule most kinds out
_SOME = 4096  # samples among which a jump shows
_MOST_DEMOS, _N_PHASES = 12, 16  # of the grid on which demos are compared


class Samples:
    """All demos end to end. Whatever reads every sample is computed on first use."""

    def __init__(
        self, names: tuple[str, ...], times: Sequence[Array], positions: Sequence[Array]
    ) -> None:
        self.names, self.times, self.positions = names, times, positions
        self.ends = np.cumsum([len(time) for time in times])

    @cached_property
    def rows(self) -> Array:
        """Shape (n_channels, n_samples)."""
        return (np.concatenate(self.positions) if self.ends[1:].size else self.positions[0]).T

    @cached_property
    def few(self) -> Array:
        """A few hundred columns of ``rows``."""
        return np.ascontiguousarray(self.rows[:, :: 1 + self.ends[-1] // _FEW])

    @cached_property
    def grid(self) -> Array:
        """Some demos at equal shares of their length, shape (n_demos, n_phases, n_channels)."""
        some = self.positions[:: 1 + (len(self.positions) - 1) // _MOST_DEMOS]
        steps = np.arange(_N_PHASES)
        return np.array([each[steps * (len(each) - 1) // (_N_PHASES - 1)] for each in some])

    @cached_property
    def low(self) -> Array:
        """Each channel's least value."""
        return self._reduce(np.minimum)

    @cached_property
    def high(self) -> Array:
        """Each channel's greatest value."""
        return self._reduce(np.maximum)

    @cached_property
    def size(self) -> Array:
        """Each channel's greatest magnitude."""
        return np.maximum(-self.low, self.high)

    @cached_property
    def may_jump(self) -> Mask:
        """Per channel: false where a glance shows that no step crosses much of its range."""
        stride, span = 1 + self.ends[-1] // _SOME, self.high - self.low
        some = np.ascontiguousarray(self.rows[:, ::stride])
        steps = np.abs(np.diff(some))
        steps[:, ((self.ends[:-1] - 1) // stride).clip(max=steps.shape[1] - 1)] *= stride > 1
        # A jump there and back between two of these samples leaves its mark on the range.
        return np.asarray((steps.max(axis=1) > 0.3 * span) | (np.ptp(some, axis=1) < 0.7 * span))

    def is_two_valued(self, column: int) -> bool:
        """Whether a channel takes exactly two values."""
        low, high = self.low[column], self.high[column]
        rows = (table[column] for table in (self.few, self.rows))
        return bool(low < high) and all(((row == low) | (row == high)).all() for row in rows)

    def steps(self, columns: int | list[int]) -> Array:
        """Changes from sample to sample along the last axis, zero from one demo to the next."""
        steps = np.diff(self.rows[columns])
        steps[..., self.ends[:-1] - 1] = 0.0
        return np.asarray(steps)

    def _reduce(self, operation: np.ufunc) -> Array:
        # NumPy reduces the short rows of a tall table ten times slower than long ones.
        table, fold = self.rows.T, 64
        whole = len(table) // fold * fold
        if whole:
            folded = operation.reduce(table[:whole].reshape(-1, fold * len(self.names)))
            table = np.vstack([folded.reshape(fold, -1), table[whole:]])
        return np.asarray(operation.reduce(table))
