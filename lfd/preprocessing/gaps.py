"""Samples that a recording lacks, or that only repeat an old reading."""

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import Layout, Trajectory
from lfd.motion.resampling import normalise_quaternions, values_at

_FEWEST = 8  # samples from which a recording shows a sampling rate
_STEADY = 4.0  # the factor by which speed may change across a stale stretch
_MANY = 50  # samples, which are a stream even if their times are irregular
_MOST_ADDED = 4  # times its own samples that bridging may add to a demo
GAP = 1.75  # times the usual time between samples
SLOWEST = 0.25  # seconds between samples; anything slower is keyframes, not a stream


def with_samples(demo: Trajectory, layout: Layout, time: Array, position: Array) -> Trajectory:
    """A repaired demo. It declares its kinds, which the repair may have made harder to find."""
    return Trajectory(time, position, demo.channels, kinds=layout.kinds, source=demo.source)


def remove_stale(demo: Trajectory, layout: Layout) -> Trajectory:
    """The demo without the readings that a logger repeated while the motion went on."""
    if len(demo) < _FEWEST:
        return demo
    changed = np.ascontiguousarray((demo.position[1:] != demo.position[:-1]).T)
    switches = list(layout.switches)
    flips = changed[switches].any(axis=0)
    changed[switches] = False
    keep = ~_find_stale_rows(
        demo, np.asarray(changed.any(axis=0)), np.flatnonzero(changed.any(axis=1))
    )
    keep[1:] |= flips
    # A channel from a slower sensor hardly ever changes twice in a row.
    changes, twice = changed.sum(axis=1), (changed[:, 1:] & changed[:, :-1]).sum(axis=1)
    slow = np.flatnonzero((changes >= _FEWEST) & (twice < changes / 2))
    if keep.all() and not slow.size:
        return demo
    position = demo.position.copy()
    for column in slow:
        fresh = ~_find_stale_rows(demo, changed[column], np.array([column]))
        position[:, column] = np.interp(demo.time, demo.time[fresh], position[fresh, column])
    if keep.all() and np.array_equal(position, demo.position):
        return demo
    return with_samples(
        demo, layout, demo.time[keep], normalise_quaternions(position[keep], layout)
    )


def _find_stale_rows(demo: Trajectory, changed: Mask, columns: Indices) -> Mask:
    """The rows that repeat these columns and are followed by a leap that catches up."""
    fresh = np.flatnonzero(np.append(True, changed))
    stale = np.zeros(len(demo), bool)
    if 3 < len(fresh) < len(demo):
        values, waits = demo.position[fresh][:, columns], np.diff(demo.time[fresh])
        speeds = (np.abs(np.diff(values, axis=0)) / np.ptp(values, axis=0)).max(axis=1) / waits
        # After a true pause the motion merely resumes, so its mean speed over the wait is low.
        previous = np.append(1, np.arange(len(waits) - 1))
        catches_up = (speeds > speeds[previous] / _STEADY) & (speeds < _STEADY * speeds[previous])
        # Nor is its first step longer than the second, as a leap after a long wait is.
        catches_up &= (waits <= SLOWEST) | (speeds * waits > np.append((speeds * waits)[1:], 0.0))
        streamed = np.minimum(waits, waits[previous]) <= SLOWEST
        stale[: fresh[-1]] = np.repeat(catches_up & streamed, np.diff(fresh))
        stale[fresh] = False
    return stale


def find_gaps(time: Array) -> tuple[Indices, float]:
    """The samples after which frames are missing, and the usual time between samples."""
    steps = time[1:] - time[:-1]
    if len(time) < _FEWEST:
        return np.empty(0, np.intp), time[-1] / len(steps)
    ordered = np.sort(steps)
    # Not the median: stamps may come in bursts, or at two rates.
    usual = ordered[int(0.8 * (len(steps) - 1))]
    regular = len(steps) >= _MANY or ordered[len(steps) // 4] > 0.7 * usual
    streamed = regular and usual <= SLOWEST
    return np.flatnonzero((steps > GAP * usual) & streamed), float(usual)


def bridge_gaps(demo: Trajectory, layout: Layout, gaps: Indices, usual: float) -> Trajectory:
    """The demo with samples on a smooth curve through each gap."""
    lengths = demo.time[gaps + 1] - demo.time[gaps]
    # A clock that leaps by a year must not fill the memory.
    step = max(usual, lengths.sum() / (_MOST_ADDED * len(demo)))
    counts = np.maximum(np.round(lengths / step).astype(np.intp) - 1, 1)
    rows = np.repeat(gaps, counts)
    nth = np.arange(1, len(rows) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
    at = demo.time[rows] + nth * np.repeat(lengths / (counts + 1), counts)
    position = np.insert(demo.position, rows + 1, values_at(demo, layout, at, smooth=True), axis=0)
    return with_samples(demo, layout, np.insert(demo.time, rows + 1, at), position)
