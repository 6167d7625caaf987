"""Demonstrations as every backend sees them: smooth, standardised, on one grid over phase."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdError, Option, listed
from lfd.model.cycle import Cycle
from lfd.model.tangent_space import TangentSpace
from lfd.motion import Demonstrations, Keypoint, Layout, quaternions
from lfd.motion.resampling import resample
from lfd.motion.smoothing import COARSEST, blur, differentiate, initial_basis, integrate, smooth
from lfd.primitives.coordinates import DETAIL, Signals, fit_tangent_space

SPEED_BLUR = 0.015
"""The phase over which a mean is blurred before its travel is measured, so that taps add none."""

_SCATTER = 0.25  # of its range: a mean that travels less may be the average of scatter
_NOISY = 0.03  # of its range: the travel of a coordinate with more noise is not counted
_MOST_SPANS = 384  # that a backend is given; its cost grows with their cube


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
        signals = Signals.of(demos, layout, recorded)
        marks = [at for keypoint in keypoints for at in (keypoint.phase, keypoint.until)]
        first = initial_basis(marks, signals.values.shape[1])
        first = cycle.regular(first) if cycle else first
        signals, basis = signals.choose_knots(first)
        basis = cycle.regular(basis) if cycle else basis
        space = fit_tangent_space(demos, layout, basis, signals)
        signals = signals.in_space(space)

        scale = signals.scale
        active = np.flatnonzero(scale) if scale.any() else np.arange(len(scale))
        unit = np.where(scale > 0, scale, np.inf)
        coefficients = (smooth(basis, signals.values, signals.mean_noise) / unit)[..., active]
        # A backend follows the mean closely at keypoints, and where the knots had to be refined.
        refined = basis.widths < 0.75 * first.widths[first.span(basis.grid[1::2])]
        close = refined[basis.span(basis.grid)] | (basis.grid[:, None] == marks).any(axis=1)
        loose = np.maximum(signals.tolerance / unit, DETAIL)
        tight = np.minimum(loose, 2 * signals.fine / unit + 1e-9)
        return cls(
            space,
            basis.on_grid(coefficients.swapaxes(0, 1)).swapaxes(0, 1),
            active,
            signals.offset,
            scale,
            signals.noise / unit,
            np.where(close[:, None], tight, loose)[:, active],
            fmean(demo.duration for demo in demos),
            signals.values,
            sum(map(len, recorded or demos)) // len(recorded or demos),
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
        return np.asarray(self.signal * (self.noise[self.active] < _NOISY))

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
            tolerance=np.maximum(coarse(self.tolerance), DETAIL),
        )

    def keep_levels(self, mean: Array) -> Array:
        """The coefficients of a mean, without ringing about a level, as after a gripper's step.

        There, each coefficient is kept within the samples that its basis function spans.
        """
        basis = self.space.basis
        coefficients, grippers = basis.project(mean), self.space.grippers[self.active]
        plain = self.active < len(self.space.layout.plain)
        if (rings := grippers | plain & (np.abs(mean) > 0.5 + DETAIL).any(axis=0)).any():
            shown = self.samples[..., rings].mean(axis=0)
            firsts = self.sample_phase.searchsorted(basis.breaks[:-1] - 1e-13)
            low, high = np.minimum.reduceat(shown, firsts), np.maximum.reduceat(shown, firsts)
            spans = (np.arange(basis.size) - np.arange(4)[:, None]).clip(0, basis.n_spans - 1)
            level = (high - low < DETAIL)[spans].any(axis=0) | grippers[rings]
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
