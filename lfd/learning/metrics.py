"""Measures of a prediction against a demonstration that do not depend on units."""

from contextlib import suppress
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np

from lfd.arrays import Array
from lfd.constraints import ViaPoint
from lfd.errors import InfeasibleError, LfdWarning
from lfd.model import Mode
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.motion.resampling import values_at
from lfd.preprocessing.onset import find_activity
from lfd.primitives import MovementPrimitive
from lfd.reproduction import condition

_PHASE = np.linspace(0.0, 1.0, 101)
_VIA = [0, 50, 100]  # the steps at which a demo is given away


class FoldScore(NamedTuple):
    """On one demo.

    Attributes:
        scores: Error, via-point error, the coverage of each, and log-likelihood.
        channel_errors: In the order of ``Metrics.names``.
        adapted: The mean through the demo's via-points, shape (n_steps, n_channels).
    """

    scores: list[float]
    channel_errors: Array
    adapted: Array


class Metrics:
    """Measures in shares of the range that these prepared demos have."""

    def __init__(self, demos: Demonstrations, layout: Layout) -> None:
        self.layout = layout
        self._curves = np.stack([self._sample(demo) for demo in demos])
        self._extent = np.ptp(self._curves, axis=(0, 1))
        groups = [[column] for column in layout.plain]
        ranges = self._extent[list(layout.plain)].tolist()
        for rotation in layout.rotations:
            columns = list(rotation.columns)
            orientations = rotation.to_quaternion(self._curves[..., columns])
            self._extent[columns] = self._extent[columns].max()
            groups += [columns] * 3
            ranges += [2 * np.linalg.norm(np.ptp(orientations, axis=(0, 1)))] * 3
        # A channel that shows only noise has a tiny range, and would outweigh all the others.
        moving = set(find_activity(demos, layout).columns.tolist())
        chosen = [index for index, group in enumerate(groups) if moving.intersection(group)]
        self._coordinates = chosen or list(range(len(groups)))
        self._columns = sorted({column for index in self._coordinates for column in groups[index]})
        self._range = np.array([ranges[index] or 1.0 for index in self._coordinates])

    @property
    def names(self) -> list[str]:
        """Of the plain channels, the rotations and the switches."""
        layout = self.layout
        groups = [*zip(layout.plain), *(r.columns for r in layout.rotations), *zip(layout.switches)]
        return [" ".join(layout.names[column] for column in sorted(group)) for group in groups]

    def score(self, skill: MovementPrimitive, demo: Trajectory) -> FoldScore:
        """How well the skill predicts a demo, before and after it is given three of its points."""
        truth = self._sample(demo)
        adapted = nearest = min(skill.modes, key=lambda mode: self._error(_residual(mode, truth)))
        # A model that refuses the points is scored without them, and a swing shows in its error.
        with suppress(InfeasibleError), catch_warnings(action="ignore", category=LfdWarning):
            adapted = condition(skill, self._via_points(truth)).likeliest
        free, given = _residual(nearest, truth), _residual(adapted, truth)
        scores = [
            self._error(free),
            self._error(given),
            self._covered(nearest, free).mean(),
            np.delete(self._covered(adapted, given), _VIA).mean(),
            skill.log_likelihood(demo),
        ]
        return FoldScore(
            scores, _channel_errors(nearest, free, truth), adapted.path.position(_PHASE)
        )

    def smoothness(self, curves: Array) -> float:
        """The demos' RMS acceleration over that of curves, shape (n, n_steps, n_channels)."""
        unit = np.where(self._extent > 0, self._extent, np.inf)
        shown, made = (
            np.sqrt(np.square(np.diff(each, 2, axis=1) / unit)[..., self._columns].mean()) + 1e-6
            for each in (self._curves, curves)
        )
        return float(shown / made)

    def _sample(self, demo: Trajectory) -> Array:
        return values_at(demo, self.layout, _PHASE * demo.duration, smooth=len(demo) < len(_PHASE))

    def _via_points(self, truth: Array) -> list[ViaPoint]:
        named = [(c, n) for c, n in enumerate(self.layout.names) if c not in self.layout.switches]
        return [
            ViaPoint(phase=_PHASE[step], position={name: truth[step, c] for c, name in named})
            for step in _VIA
        ]

    def _error(self, residual: Array) -> float:
        return float(np.sqrt(np.square(residual[:, self._coordinates] / self._range).mean()))

    def _covered(self, mode: Mode, residual: Array) -> Array:
        """For each step, the share of the coordinates that lie within the band."""
        std = mode.scale * np.sqrt(mode.factor.variance(mode.basis, _PHASE))
        band = 1.96 * std[:, self._coordinates] + 1e-9 * self._range
        share: Array = (np.abs(residual[:, self._coordinates]) <= band).mean(axis=1)
        return share


def _residual(mode: Mode, truth: Array) -> Array:
    return mode.space.encode(truth, _PHASE) - mode.path.coordinates(_PHASE)


def _channel_errors(mode: Mode, residual: Array, truth: Array) -> Array:
    layout = mode.space.layout
    plain, turning = np.split(np.square(residual).mean(axis=0), [len(layout.plain)])
    wrong = ~np.isclose(mode.space.switches(_PHASE), truth[:, list(layout.switches)])
    return np.hstack([np.sqrt(plain), np.sqrt(turning.reshape(-1, 3).sum(1)), wrong.mean(axis=0)])
