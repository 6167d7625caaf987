"""Repair of recordings: glitches, wraps, stale readings, gaps and holes."""

import numpy as np

from lfd.motion import Demonstrations, Demos, Layout, Trajectory
from lfd.motion.resampling import snap_switches
from lfd.preprocessing.gaps import GAP, bridge_gaps, find_gaps, remove_stale, with_samples
from lfd.preprocessing.imputation import LongGap, find_long_gaps, impute_gaps
from lfd.preprocessing.outliers import remove_glitches


def repair(demos: Demos) -> Demonstrations:
    """The demos unwrapped, with no glitches, stale samples or gaps. Clean ones stay as they are.

    A long gap during motion is supplied by the other demos, with a warning. If none of them
    covers it, that is an error.
    """
    return repair_demos(demos)[0]


def repair_demos(demos: Demos) -> tuple[Demonstrations, Layout]:
    """What ``repair`` gives, and the kinds of its channels."""
    demos = Demonstrations(demos)
    remedies = [demo.gap_remedy for demo in demos]
    demos, layout, steps, _ = remove_glitches(demos)
    repeats = (steps.least == 0) & (steps.most > 0)
    repeats[:, list(layout.switches)] = False
    stale, uneven = repeats.any(axis=1).tolist(), (steps.longest > GAP * steps.shortest).tolist()
    mended = [_with_exact_switches(demo, layout) for demo in demos]
    holes: list[LongGap] = []
    for index in (index for index in range(len(demos)) if stale[index] or uneven[index]):
        demo = remove_stale(mended[index], layout) if stale[index] else mended[index]
        gaps, usual = find_gaps(demo.time)
        if gaps.size:
            holes += find_long_gaps(index, demo, gaps, usual)
            demo = bridge_gaps(demo, layout, gaps, usual)
        mended[index] = demo
    demos = Demonstrations(mended)
    return impute_gaps(demos, layout, holes, remedies) if holes else demos, layout


def _with_exact_switches(demo: Trajectory, layout: Layout) -> Trajectory:
    """With exactly two values in each switch, also in a measured channel declared as one."""
    if not layout.switches:
        return demo
    position = snap_switches(demo.position.copy(), layout)
    same = np.array_equal(position, demo.position)
    return demo if same else with_samples(demo, layout, demo.time, position)
