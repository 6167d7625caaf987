"""Gaussian process regression on phase (Rasmussen and Williams, 2006)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import positive
from lfd.errors import unknown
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


class GP(MovementPrimitive):
    """An exact Gaussian process from phase to coordinates."""

    method = "gp"
    Options = GPOptions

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
                "targets": examples.in_units(examples.mean),
                "variance": unit * variance[0],
                "noise": unit * process.noise,
            },
            {"kernel": options.kernel, "length_scale": float(np.mean(process.length_scale))},
        )

    @cached_property
    def process(self) -> GaussianProcess:
        """The posterior over the most probable mode's mean, with its hyperparameters."""
        mode = self.likeliest
        return GaussianProcess.fit(
            mode.basis.grid,
            mode.parameters["targets"],
            kernel=mode.choices["kernel"],
            mean=mode.parameters["targets"].mean(axis=0),
            length_scale=mode.choices["length_scale"],
            variance=mode.parameters["variance"],
            noise=mode.parameters["noise"],
        )
