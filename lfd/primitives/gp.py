"""Gaussian process regression on phase (Rasmussen and Williams, 2006)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices, positive
from lfd.errors import unknown
from lfd.model.factor import Factor
from lfd.primitives import textbook
from lfd.primitives.covariance.estimation import VariationOptions
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.stats import GaussianProcess

_KERNELS = ("matern52", "matern32", "rbf")


@dataclass(frozen=True)
class GPOptions(VariationOptions):
    """Options of the process that gives the mean.

    Args:
        kernel: "matern52", "matern32" or "rbf".
        length_scale: In phase; by default the one of highest marginal likelihood.
    """

    kernel: str = "matern52"
    length_scale: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel not in _KERNELS:
            raise unknown("kernel", self.kernel, _KERNELS)
        if self.length_scale is not None:
            positive(self.length_scale, "length_scale")
        textbook.refuse_options(self)


class GP(MovementPrimitive):
    """An exact Gaussian process from phase to coordinates."""

    method = "gp"
    Options = GPOptions
    resolution = "length_scale"

    @classmethod
    def learn(cls, examples: Examples, options: GPOptions) -> Learned:
        """Demos on one grid are replicates, so the process only needs their mean."""
        phase = examples.phase
        process = GaussianProcess.fit(
            phase,
            examples.mean,
            kernel=options.kernel,
            length_scale=options.length_scale,
            noise=float(examples.tolerance.min() / 3) ** 2,
        )
        posterior = process.predict(phase)
        unit = np.where(examples.scale > 0, examples.scale, 1.0) ** 2
        variance = examples.for_all(np.broadcast_to(process.variance, examples.mean[:1].shape))
        return Learned(
            posterior.mean,
            examples.curves.var(axis=0) + posterior.std**2,
            {
                "phase": phase,
                "targets": examples.in_units(examples.mean),
                "variance": unit * variance[0],
                "noise": unit * process.noise,
            },
            _choices(process),
        )

    @classmethod
    def learn_textbook(cls, examples: Examples, options: GPOptions) -> Learned:
        """The process of all samples. The spread is ``√(posterior variance + noise)``."""
        examples = examples.for_backend()
        basis = examples.space.basis
        steps, values = _move_to_grid(examples)
        process = GaussianProcess.fit(
            examples.phase[steps], values, kernel=options.kernel, length_scale=options.length_scale
        )
        posterior, n_active = process.predict(examples.phase), len(examples.active)
        variance, noise = (
            textbook.widen(examples, np.full(n_active, each), textbook.RIDGE)
            for each in (process.variance, process.noise)
        )
        root, choices = textbook.stand_in(basis, options)
        splines = basis.project(root)
        covariance = basis.project(basis.project(posterior.covariance.T).swapaxes(0, 1)).T
        covariance = textbook.widen(examples, covariance)
        covariance += (noise + textbook.RIDGE)[:, None, None] * (splines @ splines.T)
        power, axes = np.linalg.eigh(covariance)
        counts = np.bincount(steps, minlength=len(examples.phase))
        sums = np.column_stack([np.bincount(steps, each, len(counts)) for each in values.T])
        unit = np.where(examples.scale > 0, examples.scale, 1e-4) ** 2
        return Learned(
            posterior.mean,
            posterior.std**2 + noise[examples.active],
            {
                "phase": examples.phase,
                "targets": examples.in_units(sums / np.maximum(counts, 1)[:, None]),
                "counts": counts.astype(float),
                "variance": unit * variance,
                "noise": unit * noise,
            },
            {**_choices(process), **choices},
            Factor.of(axes * np.sqrt(np.maximum(power, 0.0))[:, None]),
            examples.space,
        )

    @cached_property
    def process(self) -> GaussianProcess:
        """Of the most probable mode: over the demos' mean, or in the textbook form all samples."""
        mode = self.likeliest
        phase = mode.parameters.get("phase", mode.basis.grid)
        counts = mode.parameters.get("counts", np.ones(len(phase))).astype(np.intp)
        targets = mode.parameters["targets"].repeat(counts, axis=0)
        return GaussianProcess.fit(
            phase.repeat(counts),
            targets,
            kernel=mode.choices["kernel"],
            mean=targets.mean(axis=0),
            length_scale=mode.choices["length_scale"],
            variance=mode.parameters["variance"],
            noise=mode.parameters["noise"],
        )


def _choices(process: GaussianProcess) -> dict[str, str | float]:
    return {"kernel": process.kernel, "length_scale": float(np.mean(process.length_scale))}


def _move_to_grid(examples: Examples) -> tuple[Indices, Array]:
    """Each sample's nearest step of the grid, and its value once moved there along the mean.

    Samples at one step are replicates, which cost the process as much as one sample does.
    """
    basis, grid = examples.space.basis, examples.phase
    n_steps = len(examples.sample_phase)
    # Interpolated values would count as further evidence.
    recorded = np.linspace(0, n_steps - 1, min(examples.n_recorded, n_steps)).round().astype(int)
    phase = examples.sample_phase[recorded]
    steps = np.searchsorted((grid[1:] + grid[:-1]) / 2, phase)
    move = examples.mean[steps] - basis.evaluate(basis.project(examples.mean), phase)
    values = examples.samples[:, recorded] + move
    return np.tile(steps, len(values)), np.concatenate(values)
