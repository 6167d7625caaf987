"""The common phase of a set of demos: which moment of each one answers to which of the others."""

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.motion import Demonstrations, Layout
from lfd.preprocessing.onset import FEWEST, Activity, find_activity, sample_evenly
from lfd.preprocessing.warping import apply_warps, find_warps, warp_at


class Phases(NamedTuple):
    """Idle ends and warps.

    Attributes:
        warps: Spline coefficients, one row a demo, over its span of motion.
        curves: The moving channels over that span, scaled to a range of about 1, not yet warped.
    """

    activity: Activity
    warps: Array
    curves: Array

    def times(self, index: int, phase: Array) -> Array:
        """When a demo reaches these phases, by its own clock."""
        begin, end = self.activity.spans[index]
        return np.asarray(begin + (end - begin) * np.clip(warp_at(self.warps[index], phase), 0, 1))

    def shapes(self) -> Array:
        """The curves on the common phase, one flat row a demo."""
        warps = warp_at(self.warps, np.linspace(0, 1, 64))
        return apply_warps(self.curves, warps).reshape(len(warps), -1)


def find_phases(demos: Demonstrations, layout: Layout) -> Phases:
    """Trim and warp unwrapped demos, without resampling them."""
    activity = find_activity(demos, layout)
    n_samples = np.median([len(demo) for demo in demos])
    wanted = np.clip(12 * np.median(np.diff(activity.spans)), 128, 1024)
    n_steps = int(min(wanted, max(2 * n_samples, 32)))
    curves = sample_evenly(demos, activity.spans, 2 * n_steps - 1)[:, activity.columns]
    curves /= activity.ranges[:, None]
    if len(demos) == 1 or n_samples < FEWEST or not activity.columns.size:
        return Phases(activity, np.tile([0.0, 1.0], (len(demos), 1)), curves)
    return Phases(activity, find_warps(curves, activity.noise), curves)
