"""Arc-length parameterisation, which makes a path independent of its speed."""

import math
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.motion.noise import sensor_noise
from lfd.motion.resampling import arc_length, linear, thin_by_distance

_MOST_POINTS = 400
_PAUSE = 2.0  # the log slowness at which a pause is capped
_DETAIL = 0.01  # of the path's extent


class ArcLengthCurve(NamedTuple):
    """A polyline, to whose length neither noise nor rest contributes.

    Attributes:
        time: When each point is first reached, shape (n_points,).
        length: The distance travelled up to each point; it rises strictly.
    """

    time: Array
    points: Array
    length: Array

    @classmethod
    def of(cls, time: Array, curve: Array) -> "ArcLengthCurve":
        """Of a curve (n_steps, n_columns) whose columns are in comparable units."""
        starts = np.arange(0, len(time), math.ceil(len(time) / _MOST_POINTS))
        sizes = np.diff(starts, append=len(time))
        time = np.add.reduceat(time, starts) / sizes
        curve = np.add.reduceat(curve, starts) / sizes[:, None]
        noise = np.linalg.norm(sensor_noise([time / time[-1]], [curve]))
        least = max(4 * noise, _DETAIL * np.linalg.norm(np.ptp(curve, axis=0)))
        kept = [*thin_by_distance(curve[:-1], least), len(curve) - 1]
        return cls(time[kept], curve[kept], arc_length(curve[kept], 1e-9))

    def at(self, share: Array) -> Array:
        """The points at these shares of the length, shape (n_shares, n_columns)."""
        return linear(self.length, self.points, share * self.length[-1])

    def log_slowness(self, share: Array) -> Array:
        """The speed profile, as ``log(median speed / speed)`` at these shares of the length."""
        n_steps = max(len(self.time) - 2, 1)  # the last chord is only a remainder
        slowness = np.log(np.diff(self.time) / np.diff(self.length))[:n_steps]
        middles = (self.length[1:] + self.length[:-1])[:n_steps] / 2
        profile = np.interp(share * self.length[-1], middles, slowness)
        return np.asarray(np.minimum(profile - np.median(profile), _PAUSE))
