"""Phase and speed estimation for a partially observed motion.

Candidate phases for a few of its samples are scored by their marginal likelihood under the mode,
in which a constant offset costs little. The best candidates are refined by Gauss-Newton steps.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.model import Mode
from lfd.motion.resampling import arc_length, linear
from lfd.recognition.arc_length import ArcLengthCurve

SAMPLE_STD = 0.01
"""Of a coordinate's range: how far one sample may be off, as from an error in its phase."""

_N_SAMPLES = 12
_MOST_COORDINATES = 6  # that the search looks at
_COVARIANCE_GRID = np.linspace(0.0, 1.0, 33)
_OFFSET = 0.02  # of a coordinate's range: a shift of the whole motion that is never surprising
_UNEVEN = 0.05  # of the phase covered: how far a motion strays from an even pace
_SPEEDS = 0.5  # the deviation of the logarithm of the speed
_TAILS = 5.0  # degrees of freedom of the Student t that stands in for each Gaussian
_WRONG_SWITCH = 3.0  # log-density, for each sample
_LITTLE = 0.02  # of phase: where less has been seen, the speed is taken to be about 1
_NOISY = 50  # times its noise: the least range that a channel is measured by
_NUDGE = 1e-4


class PhaseEstimate(NamedTuple):
    """The phases of some samples of an observation, the last of them its end.

    Attributes:
        values: Shape (n_samples, n_channels), NaN in the channels that were not observed.
        speed: Against the mode's own.
        log_prior: Of this timing.
    """

    values: Array
    phase: Array
    speed: float
    log_prior: float


class PartialObservation:
    """The beginning of a motion, and the mode that it is matched to.

    Args:
        values: On the mode's branch; shape (n_steps, n_channels), NaN where not observed.
    """

    def __init__(self, mode: Mode, time: Array, values: Array) -> None:
        self.mode, self.time, self.values = mode, time, values
        layout, seen = mode.space.layout, ~np.isnan(values[0])
        turning = [seen[list(rotation.columns)].any() for rotation in layout.rotations]
        self.coordinates = np.flatnonzero(
            np.append(seen[list(layout.plain)], np.repeat(turning, 3))
        )
        # A channel that shows little but noise says nothing of how far the motion has come.
        size = np.where(mode.scale > 0, mode.scale * np.maximum(1.0, _NOISY * mode.noise), np.inf)
        gain = np.zeros(len(seen))
        gain[list(layout.plain)] = 1 / size[: len(layout.plain)]
        for index, rotation in enumerate(layout.rotations):
            radians = 2.0 if rotation.form == "quaternion" else rotation.unit
            gain[list(rotation.columns)] = radians / size[mode.space.tangent(index)].max()
        self.gain: Array = gain * seen

    def encode(self, values: Array, phase: Array) -> Array:
        """The coordinates of channel values, with the mean in place of what was not observed."""
        if self.mode.space.references and np.isnan(values[0]).any():
            values = np.where(np.isnan(values), self.mode.path.position(phase), values)
        return self.mode.space.encode(values, phase)

    def estimate_phase(self) -> PhaseEstimate:
        """The most probable phases."""
        time, travelled = self._sample_times()
        values, elapsed = linear(self.time, self.values, time), time[-1] - time[0]
        even = (time - time[0]) / elapsed
        candidates, log_prior = self._candidates(even, travelled, elapsed)
        cosines = np.cos(np.pi * np.outer(even, np.arange(4))) / [1, 1, 2, 3]
        warps = (_UNEVEN * (candidates[:, -1] - candidates[:, 0]) + 0.005)[:, None, None] * cosines
        # Each candidate's phases are ``candidate + warps @ z``, with a standard normal ``z``.
        z = np.zeros((len(candidates), cosines.shape[1], 1))
        for n_kept in (6, 3, 1):
            phase = _rising(candidates + (warps @ z)[..., 0])
            scores, z = self._score(values, phase, warps, z)
            kept = np.argsort(-scores - log_prior, kind="stable")[:n_kept]
            candidates, warps, z, log_prior = (x[kept] for x in (candidates, warps, z, log_prior))
        phase = _rising(candidates + (warps @ z)[..., 0])[0]
        return PhaseEstimate(values, phase, self._speed(time, phase), float(log_prior[0]))

    def _sample_times(self) -> tuple[Array, Array]:
        """Times from the first movement on, spread over time and distance; the share travelled."""
        curve = ArcLengthCurve.of(self.time, np.nan_to_num(self.values) * self.gain)
        at = np.hstack([0.0, curve.time[1:-1], self.time[-1]])
        share = curve.length / curve.length[-1]
        onset = np.interp(np.clip(share[1], 0.03, 0.3), share, at) if len(at) > 2 else 0.0
        fine = np.linspace(onset, at[-1], 200)
        measure = np.interp(fine, at, share) + np.linspace(0.0, 1.0, len(fine))
        time = np.interp(np.linspace(measure[0], measure[-1], _N_SAMPLES), measure, fine)
        return time, np.interp(time, at, share)

    def _candidates(self, even: Array, travelled: Array, elapsed: float) -> tuple[Array, Array]:
        """For each end, the phases at an even pace and those at equal shares of the distance."""
        grid = self.mode.basis.grid
        length = arc_length(self.mode.path.position(grid) * self.gain, 1e-6)
        ends = np.append([0.003, 0.012], grid[3::3])
        by_distance = np.interp(np.outer(np.interp(ends, grid, length), travelled), length, grid)
        covered = ends[:, None] - by_distance[:, :1]
        by_time = by_distance[:, :1] + covered * even
        speed = np.log(covered[:, 0] * self.mode.duration / elapsed)
        uneven = np.square((by_distance - by_time) / covered).mean(axis=1)
        log_prior = _student(np.square(speed / _SPEEDS), 1)
        return np.vstack([by_time, by_distance]), np.append(
            log_prior, log_prior + _student(uneven / _UNEVEN**2, 1)
        )

    def _score(self, values: Array, phase: Array, warps: Array, z: Array) -> tuple[Array, Array]:
        """Each candidate's log marginal likelihood, and its ``z`` after a Gauss-Newton step."""
        mode, chosen = self.mode, self._searched
        n_candidates, n_warps = len(phase), warps.shape[2]
        both = np.append(phase, phase + _NUDGE)
        residual = self.encode(np.tile(values, (2 * n_candidates, 1)), both)
        residual = (residual - mode.path.coordinates(both))[:, chosen] / mode.scale[chosen]
        here, ahead = residual.reshape(2, *phase.shape, len(chosen)).swapaxes(2, 3)
        design = ((here - ahead) / _NUDGE)[..., None] * warps[:, None]
        columns = np.concatenate([design, here[..., None] + design @ z[:, None]], axis=3)

        near = np.rint(phase * (len(_COVARIANCE_GRID) - 1)).astype(np.intp)
        covariance = self._covariance[:, near[:, :, None], near[:, None]].swapaxes(0, 1)
        covariance += (SAMPLE_STD**2 + mode.noise[chosen] ** 2)[:, None, None] * np.eye(_N_SAMPLES)
        gram = (columns.swapaxes(2, 3) @ np.linalg.solve(covariance, columns)).sum(axis=1)
        normal, pull = gram[:, :-1, :-1] + np.eye(n_warps), gram[:, :-1, -1:]
        z = np.linalg.solve(normal, pull)
        distance = gram[:, -1, -1] - (pull * z).sum(axis=(1, 2))
        volume = np.linalg.slogdet(covariance)[1].sum(axis=1) + np.linalg.slogdet(normal)[1]
        scores = _student(distance, _N_SAMPLES * len(chosen)) - volume / 2
        return scores - _WRONG_SWITCH * self._wrong_switches(values, phase), z

    def _wrong_switches(self, values: Array, phase: Array) -> Array:
        switches = self.mode.space.layout.switches
        margins = np.array([(high - low) / 2 for low, high in switches.values()])
        expected = self.mode.space.switches(phase.ravel()).reshape(*phase.shape, len(switches))
        wrong: Array = (np.abs(expected - values[:, list(switches)]) > margins).sum(axis=(1, 2))
        return wrong

    def _speed(self, time: Array, phase: Array) -> float:
        """The median over phase, so that neither a pause nor a step across a dwell counts."""
        steps = np.diff(phase) + 1e-9
        speeds, covered = self.mode.duration * steps / np.diff(time), steps.sum()
        order = speeds.argsort()
        speed = speeds[order[steps[order].cumsum().searchsorted(covered / 2)]]
        return float(speed ** (covered**2 / (covered**2 + _LITTLE**2)))

    @cached_property
    def _searched(self) -> Indices:
        """The observed coordinates in which the demos agree best, for their range."""
        mode = self.mode
        varying = self.coordinates[mode.scale[self.coordinates] > 0]
        spread = np.square(mode.std[:, varying]).sum(axis=0)
        return varying[np.argsort(spread, kind="stable")[:_MOST_COORDINATES]]

    @cached_property
    def _covariance(self) -> Array:
        """Of each searched coordinate between phases, shape (n_searched, n_phases, n_phases)."""
        factor, chosen = self.mode.factor, self._searched
        places = np.tile(_COVARIANCE_GRID, len(chosen)), np.repeat(chosen, len(_COVARIANCE_GRID))
        rows = factor.rows(self.mode.basis, *places)
        rows = rows.reshape(len(chosen), len(_COVARIANCE_GRID), factor.n_latent)
        covariance: Array = rows @ rows.swapaxes(1, 2) + _OFFSET**2
        return covariance


def _rising(phase: Array) -> Array:
    return np.maximum.accumulate(np.clip(phase, 0.0, 1.0), axis=1)


def _student(distance: Array, n_dims: int) -> Array:
    """The log-density at a squared Mahalanobis distance, up to a constant."""
    return -(_TAILS + n_dims) / 2 * np.log1p(distance / _TAILS)
