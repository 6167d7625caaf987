"""The arm's speed in each demo, where it rests, and a clock that stops while it does."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array
from lfd.motion import Demonstrations, Layout
from lfd.motion.noise import grid_noise
from lfd.preprocessing.channel_roles import FEWEST, gripper_columns
from lfd.preprocessing.events import find_runs
from lfd.preprocessing.onset import Activity

SLOW = 0.12  # of a demo's typical speed: slower than this, the arm rests
_COMPACT = 0.04  # of the range: unless it gets this far meanwhile, in a careful approach say
_SLOWER, _SLOWEST = 2.5, SLOW / 8  # then the bar is lowered by this factor, down to this speed
_WINDOW = 0.012  # of the time in motion, over which speed is averaged on either side
_LONGEST_WINDOW = 0.1  # seconds
_QUIET = 150  # times its tremor: the least range that a channel is measured by
_TREMOR = 0.04  # seconds between the samples whose roughness measures it
# A smooth stop and start is slow for a while too. Beyond a pause, speed rises more abruptly: to
# this many times SLOW within a third of the pause's length.
_ABRUPT = 3.0


@dataclass(frozen=True, eq=False)
class ArmMotion:
    """The channels that move, grippers aside, on an even grid over each whole demo.

    Args:
        time: Shape (n_demos, n_steps).
        curves: Shape (n_demos, n_channels, n_steps), each channel's range about 1.
        noise: The standard deviation of noise and tremor, by channel.
        spans: When each demo's motion begins and ends.
    """

    time: Array
    curves: Array
    noise: Array
    spans: Array

    @classmethod
    def of(cls, demos: Demonstrations, layout: Layout, activity: Activity) -> "ArmMotion":
        """From unwrapped demos."""
        arm = ~np.isin(activity.columns, gripper_columns(demos, layout))
        curves = activity.curves[:, arm]
        time = np.outer([demo.duration for demo in demos], np.linspace(0, 1, curves.shape[2]))
        lag = int(np.clip(_TREMOR / time[:, 1].mean(), 1, 1 + curves.shape[2] // 64))
        tremor = np.maximum(grid_noise(curves, lag), activity.noise[arm])
        unit = np.maximum(1.0, _QUIET * tremor)
        curves = curves / unit[:, None]
        return cls(time, curves, tremor / unit, activity.spans)

    @cached_property
    def speed(self) -> Array:
        """Less what noise explains, over the demo's mean speed by distance; (n_demos, n_steps)."""
        n_steps = self.time.shape[1]
        if n_steps < 2 * FEWEST or not self.noise.size:
            return np.ones_like(self.time)
        seconds = np.minimum(_WINDOW * np.diff(self.spans)[:, 0], _LONGEST_WINDOW)
        # No fewer steps than it takes for SLOW to stand four deviations above the noise.
        coarse = np.diff(self.curves[..., :: max(n_steps // 32, 1)])
        step = np.linalg.norm(coarse, axis=1).sum(axis=1).mean() / n_steps + 1e-12
        fewest = (6 * np.linalg.norm(self.noise) / (SLOW * step)) ** (2 / 3)
        width = max(round(max((seconds / self.time[:, 1]).mean(), min(fewest, n_steps / 32))), 1)
        speed = measure_speed(self.curves, self.noise, width)
        return np.asarray(speed * (speed.sum(axis=1) / (speed**2).sum(axis=1))[:, None])

    @cached_property
    def rests(self) -> list[Array]:
        """Of each demo, as ``find_rests`` gives them."""
        return [
            find_rests(*each)
            for each in zip(self.time, self.speed, self.curves, self.spans, strict=True)
        ]

    @cached_property
    def pauses(self) -> list[Array]:
        """The rests that last longer than stopping and starting takes; shape (n_pauses, 2)."""
        return [rests[rests[:, 2] > 0, :2] for rests in self.rests]

    @cached_property
    def clock(self) -> Array:
        """Seconds in motion up to each step. A pause counts as if it were passed at ``SLOW``."""
        clock = self.time.copy()
        for index, pauses in enumerate(self.pauses):
            if len(pauses):
                time = self.time[index]
                paused = np.searchsorted(pauses.ravel(), time[1:] - time[1] / 2) % 2 == 1
                pace = (self.speed[index, 1:] + self.speed[index, :-1]) / (2 * SLOW)
                clock[index, 1:] = time[1] * np.where(paused, pace.clip(1e-3, 1), 1).cumsum()
        return clock

    def around(self, times: Array) -> Array:
        """Intervals, one a demo, widened by the rests that they touch; shape (n_demos, 2)."""
        widened = times.copy()
        for row, (begin, end), rests in zip(widened, times, self.rests, strict=True):
            touched = rests[(rests[:, 0] <= end) & (rests[:, 1] >= begin)]
            row[:] = touched[:, 0].min(initial=begin), touched[:, 1].max(initial=end)
        return widened


def measure_speed(curves: Array, noise: Array, width: int) -> Array:
    """The norm of the sum of the next ``width`` samples less that of the previous ones.

    What noise explains is taken off. Curves have shape (n_demos, n_channels, n_steps).
    """
    sums = (curves - curves[..., :1]).cumsum(axis=2)
    change = sums[..., 2 * width + 1 :] - sums[..., width + 1 : -width]
    change -= sums[..., width : -width - 1] - sums[..., : -2 * width - 1]
    squares = np.einsum("mcn,mcn->mn", change, change) - 2 * width * (noise**2).sum()
    steps = (np.arange(curves.shape[2]) - width - 1).clip(0, squares.shape[1] - 1)
    return np.asarray(np.sqrt(squares.clip(1e-30))[:, steps])


def find_rests(time: Array, speed: Array, path: Array, span: Array) -> Array:
    """The rests in a span: begin, end and whether it is a pause; shape (n_rests, 3).

    Args:
        path: Shape (n_channels, n_steps), with a range of about 1.
    """
    rests = []
    for begin, end, slow in _find_slow_stretches(speed, path, 0, len(speed), SLOW):
        first, last = max(time[begin], span[0]), min(time[end], span[1])
        if first <= last:
            reach = round((last - first) / time[1] / 3)
            beside = speed[max(begin - reach, 0) : end + reach + 1]
            rests.append((first, last, beside.max() > _ABRUPT * slow))
    return np.array(rests, float).reshape(-1, 3)


def _find_slow_stretches(
    speed: Array, path: Array, start: int, stop: int, slow: float
) -> Iterator[tuple[int, int, float]]:
    """The first and last step of each rest between two steps, and the speed that it is below."""
    # With hysteresis, so that tremor does not cut a rest into pieces.
    for begin, end in (start + find_runs(speed[start:stop] < 2 * slow)).tolist():
        steps = begin + np.flatnonzero(speed[begin : end + 1] < slow)
        if steps.size:
            first, last = int(steps[0]), int(steps[-1])
            stretch = path[:, first : last + 1]
            moved = stretch - stretch[:, :1]
            if (moved * moved).sum(axis=0).max() > _COMPACT**2 and slow > _SLOWEST:
                # It is a slow stroke, in which there may still be rests.
                yield from _find_slow_stretches(speed, path, first, last + 1, slow / _SLOWER)
            else:
                yield first, last, slow
