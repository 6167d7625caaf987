"""One pass over all demos' samples, which tells the few that may need a repair."""

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.motion import Demonstrations

_PICKS = 128  # samples of each demo that give its range
_WILD = _PICKS // 20  # of those, at either extreme


class StepSizes(NamedTuple):
    """Of the changes from one sample to the next. Each array has one row a demo.

    Attributes:
        least: For each channel, as is ``most``.
        ranges: Each channel's, without its highest and its lowest 5% of values.
        shortest: The time between two samples, as is ``longest``.
    """

    least: Array
    most: Array
    ranges: Array
    shortest: Array
    longest: Array

    @classmethod
    def of(cls, demos: Demonstrations) -> "StepSizes":
        """From all the demos' steps, end to end."""
        counts = np.array([len(demo) - 1 for demo in demos])
        firsts = counts.cumsum() - counts
        rows = (2 * np.arange(_PICKS) + 1) * (counts[:, None] + 1) // (2 * _PICKS)
        steps = np.empty((1 + len(demos.channels), firsts[-1] + counts[-1]))
        picks = np.empty((len(demos), len(demos.channels), _PICKS))
        for index, (demo, first) in enumerate(zip(demos, firsts.tolist(), strict=True)):
            own, values = steps[:, first : first + len(demo) - 1], demo.position.T
            np.subtract(demo.time[1:], demo.time[:-1], own[0])
            np.subtract(values[:, 1:], values[:, :-1], own[1:])
            picks[index] = demo.position.take(rows[index], axis=0).T
        np.abs(steps, steps)
        least, most = (each.reduceat(steps, firsts, axis=1).T for each in (np.minimum, np.maximum))
        picks.sort()
        ranges = picks[..., -1 - _WILD] - picks[..., _WILD]
        return cls(least[:, 1:], most[:, 1:], ranges, least[:, 0], most[:, 0])
