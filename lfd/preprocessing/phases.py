"""The common phase of a set of demos, by one smooth time warp for each."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from lfd.arrays import Array
from lfd.motion import Demonstrations
from lfd.motion.resampling import linear
from lfd.preprocessing.channel_roles import FEWEST
from lfd.preprocessing.onset import Activity
from lfd.preprocessing.warping import apply_warps, find_warps, warp_at

_RATE, _STEPS = 12, (129, 1026)  # at which demos are compared: Hz; the fewest and most steps


@dataclass(frozen=True, eq=False)
class Phases:
    """Each demo's time at a phase is ``clock(warp(phase))``.

    Args:
        clocks: For each demo, a piecewise linear map from [0, 1] to its time; shape (2, n_nodes).
        warps: Spline coefficients, one row a demo.
        curves: The moving channels on those clocks, scaled to a range of about 1, not yet warped.
    """

    activity: Activity
    clocks: list[Array]
    warps: Array
    curves: Array

    def times(self, index: int, phase: Array) -> Array:
        """When a demo reaches these phases, by its own clock."""
        return np.asarray(np.interp(warp_at(self.warps[index], phase), *self.clocks[index]))

    def all_times(self, phase: Array) -> Array:
        """``times`` of every demo, shape (n_demos, n_steps)."""
        pairs = zip(warp_at(self.warps, phase), self.clocks, strict=True)
        return np.array([np.interp(warp, *clock) for warp, clock in pairs])

    def phase_at(self, index: int, time: Array) -> Array:
        """The inverse of ``times``."""
        phase, warps = self._table
        return np.asarray(
            np.interp(np.interp(time, *self.clocks[index][::-1]), warps[index], phase)
        )

    def shapes(self) -> Array:
        """The curves on the common phase, one flat row a demo."""
        warps = warp_at(self.warps, np.linspace(0, 1, 64))
        return apply_warps(self.curves, warps).reshape(len(warps), -1)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        phase = np.linspace(0, 1, 16 * self.warps.shape[1])
        return phase, warp_at(self.warps, phase)


def find_phases(
    demos: Demonstrations, activity: Activity, clocks: list[Array] | None = None
) -> Phases:
    """Warp unwrapped demos, without resampling them. By default, clocks only trim idle ends."""
    clocks = clocks or [np.array([[0.0, 1.0], span]) for span in activity.spans]
    n_samples = median(map(len, demos))
    n_steps = np.clip(_RATE * median(end - begin for begin, end in activity.spans), *_STEPS)
    even = np.linspace(0, 1, 6 * (int(min(n_steps, max(2 * n_samples, 32))) // 3) + 1)
    curves = np.empty((len(demos), len(activity.columns), len(even)))
    for curve, demo, clock in zip(curves, demos, clocks, strict=True):
        curve[:] = linear(demo.time, demo.position, np.interp(even, *clock)).T[activity.columns]
    curves /= activity.ranges[:, None]
    if len(demos) == 1 or n_samples < FEWEST or not activity.columns.size:
        return Phases(activity, clocks, np.tile([0.0, 1.0], (len(demos), 1)), curves)
    return Phases(activity, clocks, find_warps(curves), curves)
