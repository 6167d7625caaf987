"""Demonstrations as every backend sees them: smooth, standardised, on one grid over phase."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.errors import LfdError, Option, listed, warn
from lfd.model.tangent_space import MeanRotation, TangentSpace
from lfd.motion import Demonstrations, Keypoint, Layout, quaternions
from lfd.motion.resampling import resample
from lfd.motion.smoothing import blur, common_grid, resolution, sensor_noise, smooth
from lfd.motion.spline import Basis

_DETAIL = 0.003  # of a channel's range: the mean is followed this closely where the demos agree


@dataclass(frozen=True, eq=False)
class Examples:
    """A coordinate in the user's units is ``offset + scale * curve``.

    Args:
        curves: Of the ``active`` coordinates on ``phase``; shape (n_demos, n_steps, n_active).
        active: The coordinates that are not constant.
        noise: The sensor's standard deviation, for each coordinate, in units of its scale.
        tolerance: How far a backend's mean may lie from the demos', shape (n_active,).
        timing_slack: The least spread in phase to allow for, whatever the curves show.
    """

    space: TangentSpace
    curves: Array
    active: Indices
    offset: Array
    scale: Array
    noise: Array
    tolerance: Array
    duration: float
    keypoints: tuple[Keypoint, ...] = ()
    timing_slack: float = 0.0

    @classmethod
    def of(
        cls, demos: Demonstrations, layout: Layout, keypoints: Sequence[Keypoint] = ()
    ) -> Examples:
        """From demos that are already unwrapped, and aligned on their keypoints."""
        if not layout.plain and not layout.rotations:
            raise LfdError(
                f"Every channel ({listed(layout.names)}) is a two-valued switch, so there is no "
                "motion to learn. If one is continuous, declare it with ",
                Option("kinds", {layout.names[0]: "plain"}),
                ".",
            )
        phases = [demo.time / demo.duration for demo in demos]
        signals = [_signals(demo.position, layout) for demo in demos]
        grid = common_grid(phases)
        values = np.stack([resample(*each, grid) for each in zip(phases, signals, strict=True)])
        noise = sensor_noise(phases, signals)
        # What is left of it in one step of the mean, counting only samples that were measured.
        mean_noise = noise * np.sqrt(len(grid) / sum(min(len(p), len(grid)) for p in phases))

        n_plain = len(layout.plain)
        offset, scale = _ranges(values, n_plain)
        values -= offset
        mean = values.mean(axis=0)
        spread = np.sqrt(np.square(values[:, ::8] - mean[::8]).mean(axis=(0, 1)))
        tolerance = np.max([_DETAIL * scale, 0.3 * spread / len(demos) ** 0.5, 5 * mean_noise], 0)
        basis, lost = resolution(mean, np.where(scale > 0, tolerance, np.inf))
        if (lost > np.maximum(0.05 * scale, tolerance))[scale > 0].any():
            warn(
                f"The demos hold more detail than the {basis.n_spans} pieces of one primitive, so "
                "their fastest movements are smoothed away. Split them into shorter skills."
            )

        space = _chart(demos, layout, basis, values, mean_noise)
        if layout.rotations:
            turns = np.split(values[..., n_plain:], len(layout.rotations), axis=2)
            tangents = [space.to_tangent(index, each, grid) for index, each in enumerate(turns)]
            values = np.concatenate([values[..., :n_plain], *tangents], axis=2)
            offset, scale, noise, mean_noise, tolerance = (
                _for_tangents(each, n_plain)
                for each in (offset, scale, noise, mean_noise, tolerance)
            )
        active = np.flatnonzero(scale) if scale.any() else np.arange(len(scale))
        unit = np.where(scale > 0, scale, np.inf)
        coefficients = (smooth(basis, values, mean_noise) / unit)[..., active]
        return cls(
            space,
            basis.on_grid(coefficients.swapaxes(0, 1)).swapaxes(0, 1),
            active,
            offset,
            scale,
            noise / unit,
            np.maximum(tolerance / unit, _DETAIL)[active],
            float(np.mean([demo.duration for demo in demos])),
            tuple(keypoints),
        )

    @property
    def phase(self) -> Array:
        """Shape (n_steps,)."""
        return self.space.basis.grid

    @cached_property
    def mean(self) -> Array:
        """Over the demos, shape (n_steps, n_active)."""
        mean: Array = self.curves.mean(axis=0)
        return mean

    @cached_property
    def velocity(self) -> Array:
        """Of the mean over phase, a rotation's reference included; shape (n_steps, n_active)."""
        turning = np.zeros((len(self.phase), len(self.scale)))
        for index in range(len(self.space.references)):
            turns = self.space.reference(index, self.phase)
            change = np.gradient(turns, self.phase[1], axis=0)
            spin = 2 * quaternions.multiply(change, quaternions.inverse(turns))[:, :3]
            turning[:, self.space.tangent(index)] = spin
        turning /= np.where(self.scale > 0, self.scale, np.inf)
        velocity: Array = np.gradient(self.mean, self.phase[1], axis=0) + turning[:, self.active]
        return velocity

    @cached_property
    def progress(self) -> Array:
        """The share of the way done, by arc length; shape (n_steps, n_active).

        Plain channels count their own travel and rotations count all, so that a turn on the spot
        happens wherever the goal is.
        """
        plain = self.active < len(self.space.layout.plain)
        square = self.velocity**2
        whole = np.sqrt(square.sum(axis=1)) + 1e-6
        speeds = np.column_stack([whole, np.sqrt(square[:, plain].sum(axis=1)) + 1e-3 * whole])
        speeds = blur(speeds, 0.015)
        done = np.cumsum(speeds, axis=0) - (speeds + speeds[0]) / 2
        progress: Array = (done / done[-1])[:, plain.astype(np.intp)]
        return progress

    def tolerates(self, error: Array) -> bool:
        """Whether a mean that is this far off still holds the detail that the demos agree on."""
        return bool((np.abs(error) <= self.tolerance).all())

    def for_all(self, values: Array) -> Array:
        """From (n_steps, n_active) to (n_steps, n_coordinates); constant ones copy the first."""
        widened = np.repeat(values[:, :1], len(self.scale), axis=1)
        widened[:, self.active] = values
        return widened

    def in_units(self, values: Array, *, shifted: bool = True) -> Array:
        """From (..., n_active) to (..., n_coordinates) in the user's units."""
        restored = np.zeros((*values.shape[:-1], len(self.scale)))
        restored[..., self.active] = values * self.scale[self.active]
        return restored + self.offset if shifted else restored


def _signals(position: Array, layout: Layout) -> Array:
    """The plain channels, then each rotation as a continuous quaternion."""
    if len(layout.plain) == len(layout.names):
        return position
    turns = [each.to_quaternion(position[:, each.columns]) for each in layout.rotations]
    return np.hstack([position[:, list(layout.plain)], *map(quaternions.continuous, turns)])


def _ranges(values: Array, n_plain: int) -> tuple[Array, Array]:
    """Centre and range of each signal. Turns each demo's quaternions to one sign on the way."""
    for first in range(n_plain, values.shape[2], 4):
        turns = values[..., first : first + 4]
        agreement = np.einsum("mnq,nq->m", turns, turns[0])
        turns *= np.where(agreement < 0, -1.0, 1.0)[:, None, None]
        turns /= np.linalg.norm(turns, axis=2, keepdims=True)
    low, high = values.min(axis=0).min(axis=0), values.max(axis=0).max(axis=0)
    offset, scale = (low + high) / 2, high - low
    scale[scale <= 1e-12 * np.abs(offset)] = 0.0
    offset[n_plain:] = 0.0
    extent = np.linalg.norm(scale[n_plain:].reshape(-1, 4), axis=1)
    scale[n_plain:] = np.repeat(np.where(extent > 1e-9, extent, 0.0), 4)
    return offset, scale


def _for_tangents(sizes: Array, n_plain: int) -> Array:
    """From a size for each signal to one for each coordinate; an angle is twice its quaternion."""
    turning = 2 * sizes[n_plain:].reshape(-1, 4).max(axis=1)
    return np.append(sizes[:n_plain], np.repeat(turning, 3))


def _chart(
    demos: Demonstrations, layout: Layout, basis: Basis, values: Array, noise: Array
) -> TangentSpace:
    references = []
    for index, rotation in enumerate(layout.rotations):
        columns = slice(len(layout.plain) + 4 * index, len(layout.plain) + 4 * index + 4)
        turns = quaternions.continuous(quaternions.mean(values[..., columns]))
        coefficients = smooth(basis, turns[None], noise[columns])[0]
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
