"""Gaussian mixture regression (Calinon, Guenter and Billard, 2007)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array, count
from lfd.motion.spline import anchored_solver
from lfd.primitives.covariance.estimation import VariationOptions
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.primitives.rbf import BEND, RbfBasis, fit_mixture, sizes
from lfd.stats import GaussianMixture


@dataclass(frozen=True)
class GMROptions(VariationOptions):
    """``n_components`` is by default the fewest that hold the detail that the demos agree on."""

    n_components: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_components is not None:
            count(self.n_components, "n_components", 1, 500)


class GMR(MovementPrimitive):
    """A Gaussian mixture over phase and coordinates, regressed on phase."""

    method = "gmr"
    Options = GMROptions

    @classmethod
    def learn(cls, examples: Examples, options: GMROptions) -> Learned:
        """EM places the components; their lines are then refitted together.

        EM fits each component's line on its own, so the blend of the lines cuts corners. The
        regression is linear in them, and one least-squares step removes that bias.
        """
        phase = examples.phase
        for size in sizes(examples, options.n_components, fewest=5):
            radial = RbfBasis.of(fit_mixture(examples, size), 0.6, examples.space.basis)
            shares = radial(phase)
            design = np.hstack([shares, shares * (phase[:, None] - radial.centers) / radial.widths])
            levels = shares.T @ examples.mean / shares.sum(axis=0)[:, None]
            slopes = shares.T @ examples.velocity / shares.sum(axis=0)[:, None]
            lines = np.vstack([levels, slopes * radial.widths[:, None]])
            lines += anchored_solver(design, 1e-3, BEND) @ (examples.mean - design @ lines)
            if examples.tolerates(design @ lines - examples.mean):
                break
        mean = design @ lines
        residuals = examples.curves - mean
        scatter = residuals.transpose(1, 2, 0) @ residuals.swapaxes(0, 1) / len(residuals)
        about_lines = np.tensordot((shares / shares.sum(axis=0)).T, scatter, 1)
        return Learned(
            mean,
            shares @ np.diagonal(about_lines, axis1=1, axis2=2),
            _joint(examples, radial, lines, about_lines),
            {"n_components": len(radial.centers)},
        )

    @cached_property
    def mixture(self) -> GaussianMixture:
        """Over the phase and then the coordinates, for the most probable mode."""
        return GaussianMixture(**self.likeliest.parameters)


def _joint(examples: Examples, radial: RbfBasis, lines: Array, spread: Array) -> dict[str, Array]:
    """The mixture, in the user's units, whose regression has these weights, lines and spreads."""
    levels, rises = np.split(lines, 2)
    along = np.column_stack([radial.widths, examples.in_units(rises, shifted=False)])
    covariances = along[:, :, None] * along[:, None]
    half = examples.in_units(spread, shifted=False).swapaxes(1, 2)
    floor = (1e-4 * np.where(examples.scale > 0, examples.scale, 1e-4)) ** 2
    covariances[:, 1:, 1:] += examples.in_units(half, shifted=False) + np.diag(floor)
    return {
        "weights": radial.widths / radial.widths.sum(),
        "means": np.column_stack([radial.centers, examples.in_units(levels)]),
        "covariances": covariances,
    }
