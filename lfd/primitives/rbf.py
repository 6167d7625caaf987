"""Normalised radial basis functions over phase, on an even grid or placed by a mixture."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from lfd.arrays import Array, count, read_only
from lfd.errors import unknown
from lfd.motion.smoothing import COARSEST
from lfd.motion.spline import Basis, anchored_solver
from lfd.primitives.covariance.estimation import VariationOptions
from lfd.primitives.em_fit import fit_mixture
from lfd.primitives.examples import Examples
from lfd.primitives.textbook import refuse_options
from lfd.stats import GaussianMixture

BEND = 25.0  # a ripple 14 steps long counts as much by its curvature as by its height


@dataclass(frozen=True)
class RbfOptions(VariationOptions):
    """Options of the backends that weight radial basis functions.

    Args:
        n_basis: By default, the fewest that hold the detail that the demos agree on.
        basis: "grid" spaces them evenly; "gmm" takes their places from a fitted mixture.
    """

    n_basis: int | None = None
    basis: str = "grid"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_basis is not None:
            count(self.n_basis, "n_basis", 2, 1000)
        if self.basis not in ("grid", "gmm"):
            raise unknown("basis", self.basis, ["grid", "gmm"])
        refuse_options(self, "basis")


class RbfBasis(NamedTuple):
    """``ψₖ(s) ∝ exp(−(s − centerₖ)² / 2 widthₖ²)``, summing to one at each phase."""

    centers: Array
    widths: Array

    @classmethod
    def on_knots(cls, n_basis: int, spline: Basis) -> Self:
        """Spaced as a spline's knots are, and past both ends, where a path may be in motion."""
        margin = min(1.0, (n_basis - 2) / 4)
        index = (np.arange(n_basis) - margin) / (n_basis - 1 - 2 * margin)
        inside = index.clip(0.0, 1.0)
        slope = spline.n_spans * spline.widths[np.where(index < 0, 0, -1)]
        centers = np.interp(inside, np.linspace(0.0, 1.0, spline.n_spans + 1), spline.breaks)
        centers += slope * (index - inside)
        return cls(read_only(centers), read_only(np.gradient(centers)))

    @classmethod
    def of(cls, mixture: GaussianMixture, spline: Basis) -> Self:
        """At the components' phases, each as wide as half the distance between its neighbours."""
        centers = np.sort(mixture.means[:, 0])
        mirrored = np.concatenate([[-centers[0]], centers, [2 - centers[-1]]])
        shares = np.maximum(
            (mirrored[2:] - mirrored[:-2]) / 2,
            0.1 * spline.n_spans * spline.widths.min() / len(centers),
        )
        return cls(centers, shares)

    @classmethod
    def stored(cls, parameters: Mapping[str, Array]) -> Self:
        """From a mode's parameters."""
        return cls(*(parameters[name] for name in cls._fields))

    def __call__(self, phase: Array, /) -> Array:
        """Shape (n_steps, n_basis)."""
        logs = -0.5 * ((phase[:, None] - self.centers) / self.widths) ** 2
        # The floor keeps denormal numbers, which are slow, out of the products that follow.
        values = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -100.0))
        normalised: Array = values / values.sum(axis=1, keepdims=True)
        return normalised


Response: TypeAlias = Callable[[RbfBasis, Array], Array]
"""From a basis and phases to the curves that the weights multiply, shape (n_steps, n_weights)."""


class LeastSquares(NamedTuple):
    """A basis, its design matrix on a spline's grid, and the operator from curves to weights."""

    rbf: RbfBasis
    design: Array
    solver: Array

    @classmethod
    def of(cls, rbf: RbfBasis, response: Response, spline: Basis) -> Self:
        """With the first and the last value met exactly."""
        design = read_only(response(rbf, spline.grid))
        return cls(rbf, design, anchored_solver(design, ridge=1e-10, bend=BEND))


def choose_basis(
    examples: Examples, options: RbfOptions, response: Response, target: Array
) -> LeastSquares:
    """The smallest basis whose weights can follow a target of shape (n_steps, n_active)."""
    spline = examples.space.basis
    for size in sizes(examples, options.n_basis):
        if options.basis == "gmm":
            rbf = RbfBasis.of(fit_mixture(examples, size), spline)
            fit = LeastSquares.of(rbf, response, spline)
        else:
            fit = _on_knots(size, response, spline)
        if examples.tolerates(fit.design @ (fit.solver @ target) - target):
            break
    return fit


@lru_cache(maxsize=16)
def _on_knots(n_basis: int, response: Response, spline: Basis) -> LeastSquares:
    """Kept, since it does not depend on the demos and most skills share a spline basis."""
    return LeastSquares.of(RbfBasis.on_knots(n_basis, spline), response, spline)


def sizes(examples: Examples, given: int | None, fewest: int = 8) -> list[int]:
    """The numbers of basis functions to try, up to the examples' own resolution."""
    if given is not None:
        return [given]
    most = examples.space.basis.n_spans
    # A finer spline was only chosen because a coarser one failed, and so would a small basis.
    least = fewest if examples.space.basis == COARSEST else most / 3
    n_sizes = 1 + round(np.log(most / least) / 0.45)
    return [round(least * (most / least) ** (k / (n_sizes - 1))) for k in range(n_sizes)]
