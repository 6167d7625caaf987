"""Features of a motion that do not depend on its speed, units or angle branch."""

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion import Layout, Trajectory, quaternions
from lfd.motion.noise import sensor_noise
from lfd.motion.resampling import linear
from lfd.recognition.arc_length import ArcLengthCurve

ARC = np.linspace(0.0, 1.0, 129)
"""The normalised arc lengths at which a path is sampled."""

_ROTATION_COLUMNS = 6


def sample_path(motion: Trajectory, layout: Layout, gain: Array) -> Array:
    """The path and its log slowness over arc length, shape (len(ARC), n_columns + 1)."""
    curve = ArcLengthCurve.of(motion.time, embed(motion.position, layout) * gain)
    return np.column_stack([curve.at(ARC), curve.log_slowness(ARC)])


def embed(position: Array, layout: Layout) -> Array:
    """A continuous embedding, in which each pose has exactly one value.

    Its columns are the plain channels and switches, cosine and sine of each wrapping angle, and two
    rows of each rotation's matrix.
    """
    columns = [position[:, _direct(layout)]]
    for column, period in layout.periods.items():
        angle = 2 * np.pi * position[:, [column]] / period
        columns += [np.cos(angle), np.sin(angle)]
    for rotation in layout.rotations:
        matrices = quaternions.to_matrix(rotation.to_quaternion(position[:, rotation.columns]))
        columns.append(matrices[:, :2].reshape(-1, _ROTATION_COLUMNS))
    return np.hstack(columns)


def fit_gains(demos: Sequence[Trajectory], members: Indices, layout: Layout) -> Array:
    """For each embedded column, ``(1 − within-class variance / total variance) / total std``.

    A column that the demos of a class do not repeat, such as the height of a pen, gets less.
    """
    phases = [demo.time / demo.duration for demo in demos]
    signals = [embed(demo.position, layout) for demo in demos]
    curves = np.stack([linear(*each, ARC[::4]) for each in zip(phases, signals, strict=True)])
    means = np.stack([curves[members == label].mean(axis=0) for label in range(members.max() + 1)])
    total = _pool(curves.var(axis=(0, 1)), layout)
    within = _pool(np.square(curves - means[members]).mean(axis=1).sum(axis=0), layout)
    within /= max(len(demos) - len(means), 1)
    within = np.maximum(within, _pool(sensor_noise(phases, signals) ** 2, layout))
    total[total <= np.square(1e-9 * curves[0, 0]) + 1e-300] = np.inf
    gain: Array = np.maximum(1 - within / total, 0.05) / np.sqrt(total)
    return gain


def _direct(layout: Layout) -> list[int]:
    return [column for column in (*layout.plain, *layout.switches) if column not in layout.periods]


def _pool(variances: Array, layout: Layout) -> Array:
    """Summed over the columns of each angle and rotation, which share one unit."""
    sizes = [1] * len(_direct(layout)) + [2] * len(layout.periods)
    sizes += [_ROTATION_COLUMNS] * len(layout.rotations)
    return np.repeat(np.add.reduceat(variances, np.cumsum(sizes) - sizes), sizes)
