"""Demos resampled on their common phase."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array
from lfd.motion import Demonstrations, Demos, Keypoint, Layout
from lfd.motion.resampling import linear, values_at
from lfd.preprocessing.gaps import with_samples
from lfd.preprocessing.phases import Phases, find_phases
from lfd.preprocessing.repairs import repair_demos
from lfd.progress import track

_DENSE = 101  # samples from which straight lines between them are as good as a curve
_MOST_SPREAD = 0.02  # of phase; more widens the band and hardly helps


@dataclass(frozen=True, eq=False)
class Alignment:
    """Which moment of each demo corresponds to each step of the common phase.

    Args:
        recorded: The demos, on their own clocks.
        times: Each one's own time at even steps of phase, shape (n_demos, n_steps).
        duration: The typical one, in seconds.
    """

    recorded: Demonstrations
    layout: Layout
    times: Array
    duration: float
    keypoints: tuple[Keypoint, ...] = ()

    @cached_property
    def demos(self) -> Demonstrations:
        """The demos at ``times``, on one even clock."""
        clock, warped = np.linspace(0.0, self.duration, self.times.shape[1]), []
        for index in track(range(len(self.times)), "Resampling"):
            demo, at = self.recorded[index], self.times[index]
            position = values_at(demo, self.layout, at, smooth=len(demo) < _DENSE)
            ends = np.array([0, -1])[np.abs(at[[0, -1]] - demo.time[[0, -1]]) < 1e-12 * at[-1]]
            position[ends] = demo.position[ends]
            warped.append(with_samples(demo, self.layout, clock, position))
        return Demonstrations(warped)

    @property
    def phase_spread(self) -> float:
        """The standard deviation in phase that alignment took away, up to a bound.

        Aligned demos all run on time. Without this freedom, a skill would bend its path to meet a
        via-point that lies on it and is merely a little early or late.
        """
        phase = np.linspace(0.0, 1.0, 33)
        before, after = (
            np.array([linear(d.time, d.position, phase * d.duration) for d in demos[:16]])
            for demos in (self.recorded, self.demos)
        )
        ranges = np.ptp(after, axis=(0, 1))
        unit = np.where(ranges > 1e-12 * np.abs(after[0, 0]), ranges, np.inf)
        removed = ((before / unit).var(axis=0) - (after / unit).var(axis=0)).sum()
        speed = np.square(np.gradient(after.mean(axis=0) / unit, phase[1], axis=0)).sum()
        return min(float(np.sqrt(max(removed, 0.0) / (speed + 1e-12))), _MOST_SPREAD)


def align(demos: Demos) -> Demonstrations:
    """The demos repaired, trimmed of idle ends and warped to a common phase.

    The results share one even time grid, with the demos' typical duration and speed profile.
    """
    return align_demos(*repair_demos(demos)).demos


def align_demos(demos: Demonstrations, layout: Layout) -> Alignment:
    """Align demos that are repaired already."""
    phases = find_phases(demos, layout)
    phase = np.linspace(0.0, 1.0, _grid_size(demos, phases))
    times = np.array([phases.times(index, phase) for index in range(len(demos))])
    return Alignment(demos, layout, times, float(np.median(np.diff(phases.activity.spans))))


def _grid_size(demos: Demonstrations, phases: Phases) -> int:
    """As many steps as the demos typically have in motion, and enough to miss no keyframe."""
    counts = [
        demo.time.searchsorted(end, "right") - demo.time.searchsorted(begin)
        for demo, (begin, end) in zip(demos, phases.activity.spans, strict=True)
    ]
    n_steps = max(int(np.median(counts)), 2)
    # Whole subdivisions keep evenly spaced samples on the grid.
    return (n_steps - 1) * -((1 - _DENSE) // (n_steps - 1)) + 1
