"""The values of some demos, in the forms that detection looks at."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from lfd.arrays import Array

_JUMP = 0.75  # of a channel's range; a wrap crosses at least 0.8 of the period
_FEW = 400  # samples that are enough to rule most kinds out
_BLOCK = 2**16  # values that are scanned at a time, so that they stay in the cache
_MOST_DEMOS, _N_PHASES = 12, 16  # of the grid on which demos are compared


class Samples:
    """All demos end to end. Whatever reads every sample is computed on first use."""

    def __init__(
        self, names: tuple[str, ...], times: Sequence[Array], positions: Sequence[Array]
    ) -> None:
        self.names, self.times, self.positions = names, times, positions
        self.ends = np.array(list(accumulate(map(len, times))))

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

    @property
    def low(self) -> Array:
        """Each channel's least value."""
        return self._extremes[0]

    @property
    def high(self) -> Array:
        """Each channel's greatest value."""
        return self._extremes[1]

    @property
    def largest_step(self) -> Array:
        """Each channel's largest change between two samples of one demo."""
        return self._extremes[2]

    @cached_property
    def size(self) -> Array:
        """Each channel's greatest magnitude."""
        return np.maximum(-self.low, self.high)

    def jumps(self, column: int) -> bool:
        """Whether a channel crosses most of its range in one step."""
        return bool(self.largest_step[column] > _JUMP * (self.high[column] - self.low[column]))

    def is_two_valued(self, column: int) -> bool:
        """Whether a channel takes exactly two values."""
        low, high, row = self.low[column], self.high[column], self.rows[column]
        if low == high or row[len(row) // 2] not in (low, high):
            return False
        return bool(((row == low) | (row == high)).all())

    def steps(self, columns: int | list[int]) -> Array:
        """Changes from sample to sample along the last axis, zero from one demo to the next."""
        steps = np.diff(self.rows[columns])
        steps[..., self.ends[:-1] - 1] = 0.0
        return np.asarray(steps)

    @cached_property
    def _extremes(self) -> tuple[Array, Array, Array]:
        n_steps, seams, found = 1 + _BLOCK // len(self.names), self.ends[:-1] - 1, []
        for start in range(0, self.ends[-1] - 1, n_steps):
            block = np.ascontiguousarray(self.rows[:, start : start + n_steps + 1])
            steps = np.abs(block[:, 1:] - block[:, :-1])
            steps[:, seams[(seams >= start) & (seams < start + n_steps)] - start] = 0.0
            found.append((-block.min(axis=1), block.max(axis=1), steps.max(axis=1)))
        negated_low, high, largest_step = np.array(found).max(axis=0)
        return -negated_low, high, largest_step
