"""Missed grasps: a demo closes its gripper, opens it again, and tries once more."""

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import warn
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.motion.resampling import linear, normalise_quaternions
from lfd.preprocessing.gaps import with_samples
from lfd.preprocessing.grippers import Transitions, find_transitions
from lfd.preprocessing.paths import Paths

_FLICKER = 0.1  # seconds: nobody tries again so soon, so the gripper's signal has bounced
_CARRIED = 0.45  # of the motion's range: so far from a grasp, a release has delivered something
_SAME_PLACE = 0.3  # of the motion's range, between a grasp and its retry


def cut_retries(demos: Demonstrations, layout: Layout) -> Demonstrations:
    """The demos without the tries that only some of them needed."""
    for gripper in range(len(found := find_transitions(demos, layout))):
        transitions = found[min(gripper, len(found) - 1)]
        counts = np.array([len(each) for each in transitions.demos])
        fewest = counts[(counts > 0) & (counts % 2 == transitions.usual % 2)].min()
        if counts.max() < fewest + 2:
            continue
        paths, cut = Paths.of(demos, layout), list(demos)
        columns, units = paths.columns, paths.units
        for index in np.flatnonzero(counts >= fewest + 2).tolist():
            cut[index], times = _debounce(cut[index], layout, transitions, index, fewest)
            places = linear(cut[index].time, cut[index].position, times[:, 0])[:, columns] / units
            retries = _find_retries(places, fewest, transitions.usual)
            for first, again in reversed(retries):
                since = times[first - 1, 1] if first else 0.0
                cut[index] = _cut(
                    cut[index], layout, columns, since, times[first, 0], times[again, 0]
                )
            if retries:
                warn(
                    f"{demos.name(index)} misses a grasp at {times[retries[0][0], 0]:.2f} s, and "
                    "tries again. Only the last try is kept."
                )
        demos = Demonstrations(cut)
        found = find_transitions(demos, layout) or found
    return demos


def _debounce(
    demo: Trajectory, layout: Layout, transitions: Transitions, index: int, fewest: int
) -> tuple[Trajectory, Array]:
    """The demo without the spare changes that it undoes at once; and the times of the others."""
    times, position = transitions.demos[index][:, :2], demo.position.copy()
    while len(times) >= fewest + 2 and (gaps := times[1:, 0] - times[:-1, 0]).min() < _FLICKER:
        first = int(gaps.argmin())
        begin, end = demo.time.searchsorted([times[first, 0], times[first + 1, 1]])
        position[begin:end, transitions.columns] = position[begin, transitions.columns]
        times = np.delete(times, [first, first + 1], axis=0)
    return with_samples(demo, layout, demo.time, position), times


def _find_retries(places: Array, fewest: int, usual: int) -> list[tuple[int, int]]:
    """Each transition that was undone, and the one that repeated it for good, in order.

    Args:
        places: Of the arm at each transition.
        fewest, usual: Numbers of transitions among the demos.
    """
    kept = list(range(len(places)))
    while len(kept) >= fewest + 2:
        at = places[kept]
        again = np.linalg.norm(at[2:] - at[:-2], axis=1)
        carried = np.linalg.norm(at[1:-1] - at[:-2], axis=1)
        # What most demos do is a retry only if nothing was carried away, as it is from a feeder.
        failed = (again < _SAME_PLACE) & ((carried < _CARRIED) | (len(kept) > usual))
        if not failed.any():
            break
        first = int(np.where(failed, again + carried / 4, np.inf).argmin())
        del kept[first : first + 2]
    return [(a + 1, b) for a, b in zip([-1, *kept], kept, strict=False) if b > a + 1]


def _cut(
    demo: Trajectory, layout: Layout, columns: Indices, since: float, begin: float, end: float
) -> Trajectory:
    """Without the time from begin to end. The step before is bent to close the gap."""
    first, last = demo.time.searchsorted([begin, end])
    gap = demo.position[last] - demo.position[first]
    gap[list(layout.switches)] = 0.0
    steps = np.square(np.diff(demo.position[: first + 1, columns], axis=0)).sum(axis=1)
    done = np.append(0.0, (steps * (demo.time[:first] >= since)).cumsum())  # none of it at rest
    share = done[:-1] / (done[-1] or 1.0)
    before = demo.position[:first] + np.outer(share, gap)
    position = np.vstack([normalise_quaternions(before, layout), demo.position[last:]])
    time = np.append(demo.time[:first], demo.time[last:] - (demo.time[last] - demo.time[first]))
    return with_samples(demo, layout, time, position)
