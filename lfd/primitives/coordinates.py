"""From demos' channels to continuous signals on one grid, and to coordinates about their mean."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask
from lfd.model.tangent_space import MeanRotation, TangentSpace
from lfd.motion import Demonstrations, Layout, quaternions
from lfd.motion.noise import sensor_noise
from lfd.motion.resampling import resample
from lfd.motion.smoothing import FINE_DETAIL, common_grid, refine_basis, smooth
from lfd.motion.spline import Basis

DETAIL = 0.003
"""Of a channel's range: the mean is followed this closely where the demos agree."""

_GRIPPER_DETAIL = 0.05  # of its range, since only its levels and their timing matter
_STANDARD_ERRORS = 0.3  # of the demos' mean: an error that their own spread hides
_NOISE_SIGMAS = 5  # less than this may be noise, so no knot is added for it
_BRIEF = 0.05  # of its range: a loss this large is worth a denser grid
_DENSER = 8  # steps of that grid to a sample
_MOST_DENSE = 2_000_000  # values, beyond which that costs too much memory


class Signals(NamedTuple):
    """The plain channels, then each rotation's quaternion or, after ``in_space``, its tangent.

    Args:
        values: Less ``offset``, on an even grid; shape (n_demos, n_steps, n_signals).
        offset: The middle of each signal's range. It and the rest have shape (n_signals,).
        scale: The range; 0 for a constant.
        noise: The sensor's standard deviation.
        mean_noise: What is left of that in one step of the demos' mean.
        tolerance: How far a spline may lie from that mean.
        fine: Likewise, for a detail that all demos share.
    """

    values: Array
    offset: Array
    scale: Array
    noise: Array
    mean_noise: Array
    tolerance: Array
    fine: Array

    @classmethod
    def of(cls, demos: Demonstrations, layout: Layout, recorded: Demonstrations | None) -> Signals:
        """The noise is measured on ``recorded``, if given."""
        phases, signals = _over_phase(demos, layout)
        grid = common_grid(phases)
        values = _stack([resample(*each, grid) for each in zip(phases, signals, strict=True)])
        if recorded is not None:
            phases, signals = _over_phase(recorded, layout)
        noise = sensor_noise(phases, signals)
        n_measured = sum(min(len(phase), len(grid)) for phase in phases)
        mean_noise = noise * np.sqrt(len(grid) / n_measured)
        _match_quaternions(values, len(layout.plain))
        offset, scale = _ranges(values, len(layout.plain))
        values -= offset
        standard_error = np.sqrt(values[:, ::8].var(axis=0).mean(axis=0) / len(demos))
        fine = np.maximum(FINE_DETAIL * scale, _NOISE_SIGMAS * mean_noise)
        tolerance = np.maximum(np.maximum(DETAIL * scale, _STANDARD_ERRORS * standard_error), fine)
        for column in set(layout.grippers).intersection(layout.plain):
            index = layout.plain.index(column)
            fine[index] = tolerance[index] = _GRIPPER_DETAIL * scale[index]
        return cls(values, offset, scale, noise, mean_noise, tolerance, fine)

    def choose_knots(self, basis: Basis) -> tuple[Signals, Basis]:
        """Refine a basis until it holds the mean, if need be with the signals on a denser grid."""
        tolerance, fine = np.where(self.scale, [self.tolerance, self.fine], np.inf)
        basis, lost = refine_basis(basis, self.values, tolerance, fine)
        brief = lost > np.maximum(_BRIEF * self.scale, 4 * tolerance)
        if not brief.any() or self.values.size >= _MOST_DENSE:
            return self, basis
        # A feature of a few samples needs knots as close as those, and steps between them.
        n_steps = self.values.shape[1]
        grid, dense = (np.linspace(0.0, 1.0, k * (n_steps - 1) + 1) for k in (1, _DENSER))
        values = _stack([resample(grid, each, dense) for each in self.values])
        denser = self._replace(values=values, mean_noise=np.sqrt(_DENSER) * self.mean_noise)
        return denser, refine_basis(basis, values, tolerance, fine)[0]

    def in_space(self, space: TangentSpace) -> Signals:
        """With each quaternion replaced by its three coordinates in the tangent space."""
        if not space.references:
            return self
        n_plain, grid = len(space.layout.plain), np.linspace(0.0, 1.0, self.values.shape[1])
        rotations = np.split(self.values[..., n_plain:], len(space.references), axis=2)
        tangents = [space.to_tangent(index, each, grid) for index, each in enumerate(rotations)]

        def for_tangents(sizes: Array) -> Array:
            angles = 2 * sizes[n_plain:].reshape(-1, 4).max(axis=1)
            return np.append(sizes[:n_plain], np.repeat(angles, 3))

        values = np.concatenate([self.values[..., :n_plain], *tangents], axis=2)
        return Signals(values, *map(for_tangents, self[1:]))


def _over_phase(demos: Demonstrations, layout: Layout) -> tuple[list[Array], list[Array]]:
    """Each demo's phases, and its plain channels followed by continuous quaternions."""

    def signals(position: Array) -> Array:
        if len(layout.plain) == len(layout.names):
            return position
        rotations = [each.to_quaternion(position[:, each.columns]) for each in layout.rotations]
        return np.hstack([position[:, list(layout.plain)], *map(quaternions.continuous, rotations)])

    return [demo.time / demo.duration for demo in demos], [signals(demo.position) for demo in demos]


def _stack(curves: Sequence[Array]) -> Array:
    """With each signal's samples together in memory, which is faster where signals are few."""
    return np.array([each.T for each in curves]).swapaxes(1, 2)


def _match_quaternions(values: Array, n_plain: int) -> None:
    """Give each demo's quaternions unit norm and the sign of the first demo's, in place."""
    for first in range(n_plain, values.shape[2], 4):
        orientations = values[..., first : first + 4]
        agreement = np.einsum("mnq,nq->m", orientations, orientations[0])
        orientations *= np.where(agreement < 0, -1.0, 1.0)[:, None, None]
        orientations /= np.linalg.norm(orientations, axis=2, keepdims=True)


def _ranges(values: Array, n_plain: int) -> tuple[Array, Array]:
    """The middle and the size of each range. A quaternion's four share one size, about zero."""
    low, high = values.min(axis=(0, 1)), values.max(axis=(0, 1))
    offset, scale = (low + high) / 2, high - low
    scale[scale <= 1e-12 * np.abs(offset)] = 0.0
    for first in range(n_plain, len(scale), 4):
        extent = np.linalg.norm(scale[first : first + 4])
        offset[first : first + 4], scale[first : first + 4] = 0.0, extent * (extent > 1e-9)
    return offset, scale


def fit_tangent_space(
    demos: Demonstrations, layout: Layout, basis: Basis, signals: Signals
) -> TangentSpace:
    """The mean of each rotation in the signals, and each switch's typical flips."""
    references = []
    for index, rotation in enumerate(layout.rotations):
        columns = slice(len(layout.plain) + 4 * index, len(layout.plain) + 4 * index + 4)
        orientations = quaternions.continuous(quaternions.mean(signals.values[..., columns]))
        coefficients = smooth(basis, orientations[None], signals.mean_noise[columns])[0]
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
