"""Motions as curves that can be compared whatever their speed, units and branch."""

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion import Layout, Trajectory, quaternions
from lfd.motion.resampling import linear
from lfd.motion.smoothing import sensor_noise
from lfd.recognition.arc_length import ArcLengthCurve

ALONG = np.linspace(0.0, 1.0, 129)
"""The shares of its length at which a shape holds a path."""

_A_ROTATION = 6  # columns


def shape_of(motion: Trajectory, layout: Layout, gain: Array) -> Array:
    """The path at even distances and then its rhythm, shape (len(ALONG), n_columns + 1)."""
    outline = ArcLengthCurve.of(motion.time, embedded(motion.position, layout) * gain)
    return np.column_stack([outline.at(ALONG), outline.rhythm(ALONG)])


def embedded(position: Array, layout: Layout) -> Array:
    """Columns that have one value for one pose.

    They are the plain channels and switches, then cosine and sine of each wrapping angle, then two
    rows of each rotation's matrix.
    """
    columns = [position[:, _direct(layout)]]
    for column, period in layout.periods.items():
        angle = 2 * np.pi * position[:, [column]] / period
        columns += [np.cos(angle), np.sin(angle)]
    for rotation in layout.rotations:
        matrices = quaternions.to_matrix(rotation.to_quaternion(position[:, rotation.columns]))
        columns.append(matrices[:, :2].reshape(-1, _A_ROTATION))
    return np.hstack(columns)


def gains(demos: Sequence[Trajectory], members: Indices, layout: Layout) -> Array:
    """For each embedded column, the factor that gives it a spread of 1 if it can be trusted.

    A column that the demos of a class do not repeat, such as the height of a pen, gets less.
    """
    phases = [demo.time / demo.duration for demo in demos]
    signals = [embedded(demo.position, layout) for demo in demos]
    curves = np.stack([linear(*each, ALONG[::4]) for each in zip(phases, signals, strict=True)])
    means = np.stack([curves[members == label].mean(axis=0) for label in range(members.max() + 1)])
    total = _pooled(curves.var(axis=(0, 1)), layout)
    within = _pooled(np.square(curves - means[members]).mean(axis=1).sum(axis=0), layout)
    within /= max(len(demos) - len(means), 1)
    within = np.maximum(within, _pooled(sensor_noise(phases, signals) ** 2, layout))
    total[total <= np.square(1e-9 * curves[0, 0]) + 1e-300] = np.inf
    gain: Array = np.maximum(1 - within / total, 0.05) / np.sqrt(total)
    return gain


def _direct(layout: Layout) -> list[int]:
    return [column for column in (*layout.plain, *layout.switches) if column not in layout.periods]


def _pooled(variances: Array, layout: Layout) -> Array:
    """Summed over the columns of each angle and rotation, which share one unit."""
    sizes = [1] * len(_direct(layout)) + [2] * len(layout.periods)
    sizes += [_A_ROTATION] * len(layout.rotations)
    return np.repeat(np.add.reduceat(variances, np.cumsum(sizes) - sizes), sizes)
