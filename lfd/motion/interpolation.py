"""Values between samples."""

import numpy as np

from lfd.arrays import Array
from lfd.motion import Layout, Trajectory
from lfd.motion.resampling import resample


def linear(time: Array, values: Array, at: Array) -> Array:
    """Rows of ``values`` at the times ``at``, on straight lines between the samples."""
    left = np.searchsorted(time[1:-1], at, side="right")
    share = ((at - time[left]) / (time[left + 1] - time[left]))[:, None]
    before = values.take(left, axis=0)
    return np.asarray(before + share * (values.take(left + 1, axis=0) - before))


def values_at(demo: Trajectory, layout: Layout, at: Array, *, smooth: bool) -> Array:
    """A demo's position at other times, with unit quaternions and with switches that hold."""
    position = np.array((resample if smooth else linear)(demo.time, demo.position, at))
    if layout.switches:
        columns = list(layout.switches)
        # A time that is a rounding error short of a sample means that sample.
        rows = np.searchsorted(demo.time, at + 1e-12 * demo.duration, side="right") - 1
        position[:, columns] = demo.position[:, columns][rows]
    return normalised(position, layout)


def normalised(position: Array, layout: Layout) -> Array:
    """The same array, after its quaternions were scaled to unit norm in place."""
    for rotation in layout.rotations:
        if rotation.form == "quaternion":
            position[:, rotation.columns] = rotation.to_quaternion(position[:, rotation.columns])
    return position
