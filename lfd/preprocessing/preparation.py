"""The two ways to prepare demos for learning: repair alone, or repair and align."""

import numpy as np

from lfd.motion import Demonstrations, Demos, Layout, Trajectory
from lfd.motion.interpolation import values_at
from lfd.preprocessing.alignment import Phases, find_phases
from lfd.preprocessing.gaps import bridged, find_gaps, with_samples, without_stale
from lfd.preprocessing.imputation import Hole, filled, long_gaps
from lfd.preprocessing.outliers import without_glitches
from lfd.progress import track

_DENSE = 101  # samples from which straight lines between them are as good as a curve


def repair(demos: Demos) -> Demonstrations:
    """The demos unwrapped, with no glitches, stale samples or gaps. Clean ones stay as they are.

    A long gap during motion is supplied by the other demos, with a warning. If none of them
    covers it, that is an error.
    """
    return repaired(demos)[0]


def align(demos: Demos) -> Demonstrations:
    """The demos repaired, trimmed of idle ends and warped to a common phase.

    The results share one even time grid, with the demos' typical duration and speed profile.
    """
    return aligned(*repaired(demos))


def aligned(demos: Demonstrations, layout: Layout) -> Demonstrations:
    """The second half of ``align``, for demos that are repaired already."""
    phases = find_phases(demos, layout)
    phase = np.linspace(0.0, 1.0, _grid_size(demos, phases))
    time = phase * np.median(np.diff(phases.activity.spans))
    warped = []
    for index in track(range(len(demos)), "Resampling"):
        demo, at = demos[index], phases.times(index, phase)
        position = values_at(demo, layout, at, smooth=len(demo) < _DENSE)
        whole = phases.activity.spans[index] == (0, demo.duration)
        ends = np.array([0, -1])[whole]
        position[ends] = demo.position[ends]
        warped.append(with_samples(demo, layout, time, position))
    return Demonstrations(warped)


def repaired(demos: Demos) -> tuple[Demonstrations, Layout]:
    """What ``repair`` gives, and the kinds of its channels."""
    demos, layout = without_glitches(Demonstrations(demos))
    mended: list[Trajectory] = []
    holes: list[Hole] = []
    for index, demo in enumerate(demos):
        demo = without_stale(_snapped(demo, layout), layout)
        gaps, usual = find_gaps(demo.time)
        if gaps.size:
            holes += long_gaps(index, demo, gaps, usual)
            demo = bridged(demo, layout, gaps, usual)
        mended.append(demo)
    demos = Demonstrations(mended)
    return filled(demos, layout, holes) if holes else demos, layout


def _snapped(demo: Trajectory, layout: Layout) -> Trajectory:
    """With exactly two values in each switch, also in a measured channel declared as one."""
    if not layout.switches:
        return demo
    position = demo.position.copy()
    for column, (low, high) in layout.switches.items():
        position[:, column] = np.where(position[:, column] > (low + high) / 2, high, low)
    same = np.array_equal(position, demo.position)
    return demo if same else with_samples(demo, layout, demo.time, position)


def _grid_size(demos: Demonstrations, phases: Phases) -> int:
    """As many steps as the demos typically have in motion, and enough to miss no keyframe."""
    counts = [
        demo.time.searchsorted(end, "right") - demo.time.searchsorted(begin)
        for demo, (begin, end) in zip(demos, phases.activity.spans, strict=True)
    ]
    n_steps = max(int(np.median(counts)), 2)
    # Whole subdivisions keep evenly spaced samples on the grid.
    return (n_steps - 1) * -((1 - _DENSE) // (n_steps - 1)) + 1
