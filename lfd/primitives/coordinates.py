"""From demos' channels to continuous signals, and the tangent space about their mean."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array, Mask
from lfd.model.tangent_space import MeanRotation, TangentSpace
from lfd.motion import Demonstrations, Layout, quaternions
from lfd.motion.smoothing import smooth
from lfd.motion.spline import Basis


def to_signals(position: Array, layout: Layout) -> Array:
    """The plain channels, then each rotation as a continuous quaternion."""
    if len(layout.plain) == len(layout.names):
        return position
    orientations = [each.to_quaternion(position[:, each.columns]) for each in layout.rotations]
    return np.hstack([position[:, list(layout.plain)], *map(quaternions.continuous, orientations)])


def signal_ranges(values: Array, n_plain: int) -> tuple[Array, Array]:
    """Centre and range of each signal. Turns each demo's quaternions to one sign on the way."""
    for first in range(n_plain, values.shape[2], 4):
        orientations = values[..., first : first + 4]
        agreement = np.einsum("mnq,nq->m", orientations, orientations[0])
        orientations *= np.where(agreement < 0, -1.0, 1.0)[:, None, None]
        orientations /= np.linalg.norm(orientations, axis=2, keepdims=True)
    low, high = values.min(axis=(0, 1)), values.max(axis=(0, 1))
    offset, scale = (low + high) / 2, high - low
    scale[scale <= 1e-12 * np.abs(offset)] = 0.0
    offset[n_plain:] = 0.0
    extent = np.linalg.norm(scale[n_plain:].reshape(-1, 4), axis=1)
    scale[n_plain:] = np.repeat(np.where(extent > 1e-9, extent, 0.0), 4)
    return offset, scale


def for_tangents(sizes: Array, n_plain: int) -> Array:
    """From a size for each signal to one for each coordinate; an angle is twice its quaternion."""
    angular = 2 * sizes[n_plain:].reshape(-1, 4).max(axis=1)
    return np.append(sizes[:n_plain], np.repeat(angular, 3))


def fit_tangent_space(
    demos: Demonstrations, layout: Layout, basis: Basis, values: Array, noise: Array
) -> TangentSpace:
    """The mean of each rotation in the signals ``values``, and each switch's typical flips."""
    references = []
    for index, rotation in enumerate(layout.rotations):
        columns = slice(len(layout.plain) + 4 * index, len(layout.plain) + 4 * index + 4)
        orientations = quaternions.continuous(quaternions.mean(values[..., columns]))
        coefficients = smooth(basis, orientations[None], noise[columns])[0]
        references.append(MeanRotation(coefficients, demos[0].position[0, list(rotation.columns)]))
    flips = tuple(
        _typical([_flips(demo.time, demo.position[:, column] > sum(levels) / 2) for demo in demos])
        for column, levels in layout.switches.items()
    )
    return TangentSpace(layout, basis, tuple(references), flips)


def _flips(time: Array, high: Mask) -> Array:
    steps = np.flatnonzero(high[1:] != high[:-1])
    phases = (time[steps] + time[steps + 1]) / (2 * time[-1])
    return np.append(-1.0, phases) if high[0] else phases


def _typical(flips: Sequence[Array]) -> Array:
    """The median phase of each flip, among the demos that switch in the most common pattern."""
    patterns = [(len(each), bool((each < 0).any())) for each in flips]
    votes = Counter(patterns)
    common = max(votes, key=lambda pattern: (votes[pattern], pattern[0]))
    chosen = [each for each, pattern in zip(flips, patterns, strict=True) if pattern == common]
    typical: Array = np.median(chosen, axis=0)
    return typical
