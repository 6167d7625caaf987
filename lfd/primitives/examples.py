"""Demonstrations as every backend sees them: smooth, standardised, on one grid over phase."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdError, Option, listed
from lfd.model.cycle import Cycle
from lfd.model.tangent_space import TangentSpace
from lfd.motion import Demonstrations, Keypoint, Layout, quaternions
from lfd.motion.resampling import resample
from lfd.motion.smoothing import (
    COARSEST,
    FINE_DETAIL,
    blur,
    common_grid,
    differentiate,
    initial_basis,
    integrate,
    refine_basis,
    sensor_noise,
    smooth,
)
from lfd.primitives.coordinates import fit_tangent_space, for_tangents, signal_ranges, to_signals

SPEED_BLUR = 0.015
"""The phase over which a mean is blurred before its travel is measured, so that taps add none."""

_SCATTER = 0.25  # of its range: a mean that travels less may be the average of scatter
_BRIEF = 0.05  # of its range: a loss this large is worth a denser grid
_GRIPPER_DETAIL = 0.05  # of its range, since only its levels and their timing matter
_MOST_SPANS = 384  # that a backend is given; its cost grows with their cube
_DETAIL = 0.003  # of a channel's range: the mean is followed this closely where the demos agree


@dataclass(frozen=True, eq=False)
class Examples:
    """A coordinate in the user's units is ``offset + scale * curve``.

    Args:
        curves: Of the ``active`` coordinates on ``phase``; shape (n_demos, n_steps, n_active).
        active: The coordinates that are not constant.
        noise: The sensor's standard deviation, for each coordinate, in units of its scale.
        tolerance: How far a backend's mean may lie from the demos', shape (n_steps, n_active).
        values: The coordinates before smoothing, less ``offset``, on an even grid.
        n_recorded: The samples that a demo has on average, which that grid may exceed.
        phase_spread: The least spread in phase to allow for, whatever the curves show.
    """

    space: TangentSpace
    curves: Array
    active: Indices
    offset: Array
    scale: Array
    noise: Array
    tolerance: Array
    duration: float
    values: Array
    n_recorded: int
    keypoints: tuple[Keypoint, ...] = ()
    phase_spread: float = 0.0

    @classmethod
    def of(
        cls,
        demos: Demonstrations,
        layout: Layout,
        keypoints: Sequence[Keypoint] = (),
        recorded: Demonstrations | None = None,
        cycle: Cycle | None = None,
    ) -> Examples:
        """From demos that are already unwrapped, and aligned on their keypoints.

        Args:
            recorded: The demos before they were aligned; resampling hides a sensor's noise.
            cycle: Their repeating step, each cycle of which gets the same knots.
        """
        if not layout.plain and not layout.rotations:
            raise LfdError(
                f"Every channel ({listed(layout.names)}) is a two-valued switch, so there is no "
                "motion to learn. If one is continuous, declare it with ",
                Option("kinds", {layout.names[0]: "plain"}),
                ".",
            )
        phases = [demo.time / demo.duration for demo in demos]
        signals = [to_signals(demo.position, layout) for demo in demos]
        grid = common_grid(phases)
        values = _stack([resample(*each, grid) for each in zip(phases, signals, strict=True)])
        if recorded is not None:
            phases = [demo.time / demo.duration for demo in recorded]
            signals = [to_signals(demo.position, layout) for demo in recorded]
        noise = sensor_noise(phases, signals)
        # What is left of it in one step of the mean, counting only samples that were measured.
        mean_noise = noise * np.sqrt(len(grid) / sum(min(len(p), len(grid)) for p in phases))

        n_plain = len(layout.plain)
        offset, scale = signal_ranges(values, n_plain)
        values -= offset
        mean = values.mean(axis=0)
        spread = np.sqrt(np.square(values[:, ::8] - mean[::8]).mean(axis=(0, 1)))
        tolerance = np.max([_DETAIL * scale, 0.3 * spread / len(demos) ** 0.5, 5 * mean_noise], 0)
        fine = np.maximum(FINE_DETAIL * scale, 5 * mean_noise)
        grippers = [layout.plain.index(c) for c in layout.grippers if c in layout.plain]
        fine[grippers] = tolerance[grippers] = _GRIPPER_DETAIL * scale[grippers]
        marks = [at for keypoint in keypoints for at in (keypoint.phase, keypoint.until)]
        first, bounds = initial_basis(marks, len(grid)), np.where(scale, [tolerance, fine], np.inf)
        first = cycle.regular(first) if cycle else first
        basis, lost = refine_basis(first, values, *bounds)
        brief = lost > np.maximum(_BRIEF * scale, 4 * bounds[0])
        if brief.any() and values.size < 2_000_000:
            # A feature of a few samples needs knots as close as those, and steps between them.
            dense = np.linspace(0.0, 1.0, 8 * len(grid) - 7)
            values, grid = _stack([resample(grid, each, dense) for each in values]), dense
            basis, _ = refine_basis(basis, values, *bounds)
            mean_noise = np.sqrt(8) * mean_noise

        basis = cycle.regular(basis) if cycle else basis
        space = fit_tangent_space(demos, layout, basis, values, mean_noise)
        if layout.rotations:
            rotations = np.split(values[..., n_plain:], len(layout.rotations), axis=2)
            tangents = [space.to_tangent(index, each, grid) for index, each in enumerate(rotations)]
            values = np.concatenate([values[..., :n_plain], *tangents], axis=2)
            offset, scale, noise, mean_noise, tolerance, fine = (
                for_tangents(each, n_plain)
                for each in (offset, scale, noise, mean_noise, tolerance, fine)
            )
        active = np.flatnonzero(scale) if scale.any() else np.arange(len(scale))
        unit = np.where(scale > 0, scale, np.inf)
        coefficients = (smooth(basis, values, mean_noise) / unit)[..., active]
        # A backend follows the mean closely at keypoints, and where the knots had to be refined.
        close = basis.widths < 0.75 * first.widths[first.span(basis.grid[1::2])]
        close = close[basis.span(basis.grid)] | np.isin(basis.grid, marks)
        allowed = np.maximum(tolerance / unit, _DETAIL)
        allowed = np.where(close[:, None], np.minimum(allowed, 2 * fine / unit + 1e-9), allowed)
        return cls(
            space,
            basis.on_grid(coefficients.swapaxes(0, 1)).swapaxes(0, 1),
            active,
            offset,
            scale,
            noise / unit,
            allowed[:, active],
            float(np.mean([demo.duration for demo in demos])),
            values,
            sum(map(len, phases)) // len(phases),
            tuple(keypoints),
        )

    @property
    def phase(self) -> Array:
        """Shape (n_steps,)."""
        return self.space.basis.grid

    @property
    def sample_phase(self) -> Array:
        """The even grid of ``samples``."""
        return np.linspace(0.0, 1.0, self.values.shape[1])

    @cached_property
    def samples(self) -> Array:
        """Like ``curves``, before smoothing; shape (n_demos, n_samples, n_active)."""
        return np.asarray(self.values / np.where(self.scale > 0, self.scale, np.inf))[
            ..., self.active
        ]

    @cached_property
    def mean(self) -> Array:
        """Over the demos, shape (n_steps, n_active)."""
        mean: Array = self.curves.mean(axis=0)
        return mean

    @cached_property
    def velocity(self) -> Array:
        """Of the mean over phase, a rotation's reference included; shape (n_steps, n_active)."""
        angular = np.zeros((len(self.phase), len(self.scale)))
        for index in range(len(self.space.references)):
            rotations = self.space.reference(index, self.phase)
            change = differentiate(rotations, self.phase)
            rate = 2 * quaternions.multiply(change, quaternions.inverse(rotations))[:, :3]
            angular[:, self.space.tangent(index)] = rate
        angular /= np.where(self.scale > 0, self.scale, np.inf)
        velocity: Array = differentiate(self.mean, self.phase) + angular[:, self.active]
        return velocity

    @cached_property
    def signal(self) -> Array:
        """For each active coordinate, 1 if the mean travels in it, and 0 if it only scatters."""
        travel = np.square(np.ptp(blur(self.mean, SPEED_BLUR, self.phase), axis=0))
        travel[self.active >= len(self.space.layout.plain)] = 1.0
        return np.asarray(travel**2 / (travel**2 + _SCATTER**4))

    @cached_property
    def distance_scale(self) -> Array:
        """Weights under which a coordinate's travel counts only as far as it exceeds its noise."""
        return np.asarray(self.signal * (self.noise[self.active] < 0.03))

    @cached_property
    def progress(self) -> Array:
        """The share of the way done, by arc length; shape (n_steps, n_active)."""
        return self.progress_within(slice(None), np.ones(len(self.phase)))

    def progress_within(self, steps: slice, rate: Array) -> Array:
        """The share of the way done over some steps, with the speed weighted by a rate.

        Plain channels count their own travel and rotations count all, so that a turn on the spot
        happens wherever the goal is. Grippers, forces, scatter and brief taps do not count.
        """
        phase = (self.phase[steps] - self.phase[steps][0]) / np.ptp(self.phase[steps])
        plain = self.active < len(self.space.layout.plain)
        weights = (self.signal + 1e-3) * (self.space.spatial[self.active] + 1e-3)
        square = np.square(blur(self.velocity[steps], SPEED_BLUR, phase) * weights)
        whole = np.sqrt(square.sum(axis=1)) + 1e-9
        speeds = np.column_stack([whole, np.sqrt(square[:, plain].sum(axis=1)) + 1e-3 * whole])
        speeds = blur(speeds, SPEED_BLUR, phase) * rate[:, None]
        return integrate(speeds, phase)[:, plain.astype(np.intp)]

    def for_backend(self) -> Examples:
        """These, or where they are too detailed for a backend, their course without the detail."""
        space = self.space
        if space.basis.n_spans <= _MOST_SPANS:
            return self

        def coarse(curves: Array) -> Array:
            blurred = blur(curves.reshape(len(curves), -1), 0.01, self.phase)
            return resample(self.phase, blurred, COARSEST.grid).reshape(-1, *curves.shape[1:])

        references = tuple(
            each._replace(coefficients=COARSEST.project(coarse(space.reference(index, self.phase))))
            for index, each in enumerate(space.references)
        )
        return replace(
            self,
            space=replace(space, basis=COARSEST, references=references),
            curves=coarse(self.curves.swapaxes(0, 1)).swapaxes(0, 1),
            tolerance=np.maximum(coarse(self.tolerance), _DETAIL),
        )

    def keep_levels(self, mean: Array) -> Array:
        """The coefficients of a mean, without ringing about a level, as after a gripper's step.

        There, each coefficient is kept within the samples that its basis function spans.
        """
        basis = self.space.basis
        coefficients, grippers = basis.project(mean), self.space.grippers[self.active]
        plain = self.active < len(self.space.layout.plain)
        if (rings := grippers | plain & (np.abs(mean) > 0.5 + _DETAIL).any(axis=0)).any():
            shown = self.samples[..., rings].mean(axis=0)
            firsts = self.sample_phase.searchsorted(basis.breaks[:-1] - 1e-13)
            low, high = np.minimum.reduceat(shown, firsts), np.maximum.reduceat(shown, firsts)
            spans = (np.arange(basis.size) - np.arange(4)[:, None]).clip(0, basis.n_spans - 1)
            level = (high - low < _DETAIL)[spans].any(axis=0) | grippers[rings]
            kept = coefficients[:, rings].clip(low[spans].min(axis=0), high[spans].max(axis=0))
            coefficients[:, rings] = np.where(level, kept, coefficients[:, rings])
        return coefficients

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


def _stack(curves: Sequence[Array]) -> Array:
    """With each signal's samples together in memory, which is faster where signals are few."""
    return np.array([each.T for each in curves]).swapaxes(1, 2)
