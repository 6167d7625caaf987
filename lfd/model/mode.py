"""One way of doing a task: a Gaussian over whole, smooth trajectories."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Mask, finite, read_only
from lfd.errors import LfdError
from lfd.model.cycle import Cycle
from lfd.model.factor import Factor
from lfd.model.latent import (
    LEAST_COUPLING,
    TRUSTED,
    LatentPosterior,
    LinearSystem,
    regress,
    robust_mean,
)
from lfd.model.observations import Observations
from lfd.model.prediction import Prediction as Prediction
from lfd.model.sampling import Sampler
from lfd.model.spline_path import SplinePath
from lfd.model.tangent_space import TangentSpace
from lfd.model.task_parameters import TaskParameters
from lfd.motion import Keypoint
from lfd.motion.smoothing import smooth_step
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.stats.threads import one_thread

_FOUR = np.arange(4)
_NEAR = 0.03  # of each coordinate's range: an arm this close to a keypoint is at it


class Prior(NamedTuple):
    """What a mode was before via-points, so that more of them give what one call would have.

    Args:
        rank: That of its factor's low-rank term.
        n_observed: The rows of ``observed`` that it had.
        posterior: The mean and the factor that this belongs to; any other change outdates it.
    """

    mean: Array
    rank: int
    n_observed: int
    posterior: tuple[Array, Factor]


@dataclass(frozen=True, eq=False)
class Mode:
    """Spline coefficients ``mean + scale * (factor @ z)``, with ``z ~ N(0, I)``.

    Args:
        mean: Shape (n_coefficients, n_coordinates), in the user's units.
        scale: Each coordinate's range, the unit of the factor. It is 0 for a constant coordinate,
            which therefore has no spread until it is given a scale.
        noise: The sensor's standard deviation, in the same unit as the factor.
        keypoints: Those between the start and the end, in order.
        history: The observations that it was conditioned on, if any; see ``observed``.
        prior: What it was before its via-points; see ``unconditioned``.
        members: Indices of the demos that it was learned from.
        parameters: The backend's own, for inspection; operations drop them.
        choices: What was chosen from the data, by the name of the option that overrides it.
        framing: How it follows the objects of a scene, if it was learned with frames.
        lead: The command less the measured motion, if it was learned with commands; like ``mean``.
        lead_std: The demos' scatter about that, shape (n_coordinates,).
        cycle: Its repeating step, if it has one. The mode holds every cycle of that.
        recounted: The mode with fewer cycles that it was made from, and the mean that this gave.
    """

    space: TangentSpace
    mean: Array
    scale: Array
    factor: Factor
    noise: Array
    timing: TimeLaw
    keypoints: tuple[Keypoint, ...] = ()
    history: Observations | None = None
    prior: Prior | None = None
    weight: float = 1.0
    members: tuple[int, ...] = ()
    parameters: Mapping[str, Array] = field(default_factory=dict)
    choices: Mapping[str, Any] = field(default_factory=dict)
    framing: TaskParameters | None = None
    lead: Array | None = None
    lead_std: Array | None = None
    cycle: Cycle | None = None
    recounted: tuple[Mode, Array] | None = None

    def __post_init__(self) -> None:
        for array in (self.mean, self.scale, self.noise, *self.parameters.values()):
            read_only(array)

    @property
    def basis(self) -> Basis:
        """The spline basis."""
        return self.space.basis

    @property
    def duration(self) -> float:
        """Seconds."""
        return self.timing.duration

    @cached_property
    def unit(self) -> Array:
        """``scale``, as a divisor that gives 0 for a constant coordinate."""
        return read_only(np.where(self.scale > 0, self.scale, np.inf))

    @cached_property
    def observed(self) -> Observations:
        """The rows that it was conditioned on, oldest first."""
        return self.history or Observations.of_coordinates(len(self.scale))

    @property
    def timed(self) -> bool:
        """Whether it was conditioned on a time or a velocity, which ties down ``timing``."""
        return bool(self.history and self.history.timed.any())

    @property
    def textbook(self) -> bool:
        """Whether it is a method as its paper has it, for which conditioning is plain Gaussian."""
        return bool(self.choices.get("textbook"))

    @property
    def pins(self) -> Observations:
        """The observed rows between the ends, as exact ones at the values of the mean."""
        return self.as_met(self.observed.select(self.observed.phase % 1 > 0))

    @property
    def unconditioned(self) -> Mode:
        """The mode before its via-points, or else as the last other operation left it."""
        if not self.prior:
            return self
        mean, rank, n_observed, posterior = self.prior
        if posterior[0] is not self.mean or posterior[1] is not self.factor:
            return self
        history, factor = self.observed.select(slice(n_observed)), self.factor.truncated(rank)
        return replace(self, mean=mean, factor=factor, history=history, prior=None)

    @property
    def few_cycles(self) -> Mode | None:
        """The mode whose cycles were multiplied to give this one, unless it has changed since."""
        return self.recounted[0] if self.recounted and self.recounted[1] is self.mean else None

    @cached_property
    def path(self) -> SplinePath:
        """The mean, which is also the most probable path."""
        return SplinePath(self.space, self.mean)

    @one_thread
    def paths(self, z: Array) -> list[SplinePath]:
        """The path of each row of ``z``, shape (n, n_latent)."""
        coefficients = self.mean + self.scale * self.factor.apply(z.T).T
        return [SplinePath(self.space, each) for each in coefficients]

    def draw(self, n: int, generator: np.random.Generator) -> Array:
        """``z`` for random motions that vary as the demos do, shape (n, n_latent)."""
        return self._sampler.draw(n, generator)

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.factor, self.basis, self.mean / self.unit, self.space.grippers)

    def predict(self, phase: ArrayLike) -> Prediction:
        """The mean and the spread of the next demonstration, at one phase or several."""
        return Prediction(self.path, self.factor, self.scale, as_phase(phase))

    def expected(self, seen: Observations) -> Array:
        """What the mean gives for each row."""
        first, local = self.basis.local(seen.phase, seen.derivative)
        # Taking the first coefficient out keeps a constant channel exactly constant.
        origin = self.mean[0]
        values = (local[:, None] @ (self.mean.take(first[:, None] + _FOUR, axis=0) - origin))[:, 0]
        values += origin * (seen.derivative == 0)[:, None]
        return np.asarray((values * seen.weights).sum(axis=1))

    def as_met(self, seen: Observations) -> Observations:
        """The rows, as exact ones at the values that the mean gives."""
        return seen._replace(value=self.expected(seen), std=np.zeros(len(seen.std)))

    def rows(self, seen: Observations) -> tuple[Array, Array]:
        """How each row depends on ``z``, shape (n_rows, n_latent), and its unit, shape (n_rows,).

        The unit is the range of what a row observes: 0 if that is constant.
        """
        unit = np.abs(seen.weights) @ self.scale
        row, coordinate = seen.weights.nonzero()
        rows = self.factor.rows(self.basis, seen.phase[row], coordinate, seen.derivative[row])
        weights = seen.weights[row, coordinate]
        if row.tolist() == list(range(len(unit))) and set(weights.tolist()) <= {1.0}:
            return rows, unit  # one coordinate each
        size = np.where(unit[row] > 0, unit[row], np.inf)
        rows *= np.where(unit[row] > 0, weights * self.scale[coordinate] / size, weights)[:, None]
        summed = np.zeros((len(unit), rows.shape[1]))
        used, firsts = np.unique(row, return_index=True)
        summed[used] = np.add.reduceat(rows, firsts)
        return summed, unit

    def linear_system(self, seen: Observations, offset: Array) -> tuple[LinearSystem, Array]:
        """The rows as a system on ``z``, and each one's unit. Constant coordinates do not move.

        Args:
            offset: What was seen less what is ``expected``.
        """
        rows, unit = self.rows(seen)
        if np.count_nonzero(unit) < len(unit):
            offset, unit = offset * (unit > 0), np.where(unit > 0, unit, 1.0)
        return LinearSystem(rows, offset / unit, seen.std / unit), unit

    def solve(self, system: LinearSystem, exact: LatentPosterior) -> tuple[Array, float]:
        """``robust_mean`` for a system whose posterior is ``exact``; plain for a textbook form."""
        return robust_mean(system, exact, self.factor.coupling & (not self.textbook))

    def observe(self, seen: Observations, offset: Array | None = None) -> Posterior:
        """Condition the Gaussian on the rows; see ``linear_system`` and ``solve``."""
        offset = seen.value - self.expected(seen) if offset is None else offset
        system, unit = self.linear_system(seen, offset)
        exact = regress(*system)
        z, _ = self.solve(system, exact)
        mean = self.mean + self.scale * self.factor.apply(z[:, None])[..., 0].T
        history = Observations.joined([self.history, seen]) if self.history else seen
        factor = self.factor.given(exact)
        mode = replace(self, mean=mean, factor=factor, history=history, parameters={})
        return Posterior(mode, exact.log_evidence - float(np.log(unit).sum()))

    def names_anchors(self, phase: Array, anchors: Array) -> Mask:
        """Whether a request at each phase names each anchor; shape (n_phases, n_anchors).

        An anchor is the phase of an end or of one of the ``stops``. A request names the stop if
        the arm is as good as there, and an end if it names a stop that lies at that end.
        """
        same: Mask = phase[:, None] == anchors
        return same | (self.at_stops(phase) @ self.at_stops(anchors).T) if self.stops else same

    @cached_property
    def stops(self) -> list[Keypoint]:
        """The keypoints that hold: grasps, releases and contacts, and the ends of a cycle."""
        return [each for each in self.keypoints if each.holds]

    def at_stops(self, phase: Array) -> Mask:
        """Whether the arm is as good as at each of the ``stops``; shape (n_phases, n_stops)."""
        low, high = self._stop_intervals
        inside: Mask = (low <= phase[:, None]) & (phase[:, None] <= high)
        return inside

    @cached_property
    def _stop_intervals(self) -> tuple[Array, Array]:
        grid, arm = self.basis.grid, self.space.spatial & (self.scale > 0)
        path = self.basis.on_grid(self.mean)[:, arm] / self.scale[arm]
        for index in range(len(self.space.references)):  # as angles, in radians
            path = np.hstack([path, 2 * self.path.rotation(index, grid)])
        low, high = np.empty((2, len(self.stops)))
        for index, keypoint in enumerate(self.stops):
            step = int(np.abs(grid - keypoint.middle).argmin())
            room = np.full(path.shape[1], _NEAR)
            room[: arm.sum()] += np.minimum(self.std[step, arm], TRUSTED * self.noise[arm])
            away = (np.abs(path - path[step]) > room).any(axis=1)
            stretch = grid[~away & (away.cumsum() == away[:step].sum())]
            low[index], high[index] = (
                min(stretch[0], keypoint.phase),
                max(stretch[-1], keypoint.until),
            )
        return low, high

    @cached_property
    def end_rows(self) -> Observations:
        """Rows that keep each coordinate where the mean has it at the start, then at the end."""
        n = len(self.scale)
        return self.as_met(Observations.of_coordinates(n, [[0.0], [1.0]], np.arange(n)))

    @cached_property
    def held_rows(self) -> Observations:
        """Rows that keep the arm where the mean has it at each grasp, release and contact."""
        phases = [keypoint.middle for keypoint in self.stops]
        arm = np.flatnonzero(self.space.spatial)
        rows = Observations.of_coordinates(len(self.scale), np.array(phases)[:, None], arm)
        return self.as_met(rows)

    @cached_property
    def held_matrix(self) -> Array:
        """How ``held_rows`` depend on ``z``."""
        return read_only(self.rows(self.held_rows)[0])

    def holding(self) -> Mode:
        """The mode with no spread at its grasps, releases and contacts, for bending the rest."""
        if not self.stops:
            return self
        return replace(self, factor=self.factor.observe(self.held_matrix))

    def response(self, phase: float, held: ArrayLike = (0.0, 1.0)) -> Array:
        """How each coordinate's coefficients follow a unit move of its value at a phase.

        Args:
            held: Phases at which it stays. Via-points stay too.
        """
        others = np.asarray(held, dtype=float)
        at = np.append(phase, others[others != phase])
        n, basis = len(self.scale), self.basis
        rows = self.factor.rows(basis, np.tile(at, n), np.repeat(np.arange(n), len(at)))
        rows[:, self.factor.coupling] *= LEAST_COUPLING  # as for any move beyond the demos' spread
        covariance = self.factor.apply(rows.T).reshape(n, basis.size, n, -1)[range(n), :, range(n)]
        # A value that was pinned has no variance left; then smooth steps take over.
        order = np.sort(at)
        share = np.array([np.interp(basis.grid, order, order == each) for each in at]).T
        covariance += 1e-13 * basis.project(smooth_step(share))
        return np.asarray(covariance @ np.linalg.pinv(basis.matrix(at) @ covariance))[..., 0].T

    @cached_property
    def std(self) -> Array:
        """On the basis' grid, in the factor's unit; shape (n_steps, n_coordinates)."""
        return read_only(np.sqrt(self.factor.variance(self.basis, self.basis.grid)))


class Posterior(NamedTuple):
    """A mode given some rows, and their log-density."""

    mode: Mode
    log_evidence: float


def as_phase(phase: ArrayLike) -> Array:
    """A caller's phase or phases as an array of shape (n_steps,)."""
    values = np.atleast_1d(finite(phase, "phase"))
    if values.ndim > 1:
        raise LfdError(f"phase must be a number or have shape (n_steps,), not {values.shape}.")
    if not values.size or (values.min() >= 0 and values.max() <= 1):
        return values
    if (outside := values[np.abs(values - 0.5) > 0.5 + 1e-9]).size:
        raise LfdError(
            f"phase runs from 0 to 1, but {outside[0]:g} was given. "
            "For a time in seconds, divide by the duration."
        )
    return values.clip(0.0, 1.0)
