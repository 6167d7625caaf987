"""Gaussian mixture regression (Calinon, Guenter and Billard, 2007)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from lfd.arrays import Array, count
from lfd.model import Mode
from lfd.model.factor import Factor
from lfd.motion.spline import anchored_solver
from lfd.primitives import textbook
from lfd.primitives.covariance.estimation import VariationOptions
from lfd.primitives.em_fit import fit_mixture, fit_textbook_mixture
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.primitives.rbf import BEND, RbfBasis, sizes
from lfd.stats import GaussianMixture
from lfd.stats.checks import correlation

_FEWEST = 24  # components; the lines of fewer lie so far apart that the regression's band is wide
_WIDENING = 1.1  # of EM's components in phase, against ripple in the acceleration
_RIDGE = 0.07  # with less, the lines leave the demos; with more, the mean cuts corners
_MARGIN = 1.5  # on the mean's error, which flattens fine detail all one way
_VARIANCE_STEPS = 50
_CONSTANT = 1e-16  # the variance of a constant coordinate, without which there is no density


@dataclass(frozen=True)
class GMROptions(VariationOptions):
    """``n_components`` is by default the fewest that hold the detail that the demos agree on."""

    n_components: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_components is not None:
            count(self.n_components, "n_components", 1, 500)
        textbook.refuse_options(self)


class GMR(MovementPrimitive):
    """A Gaussian mixture over phase and coordinates, regressed on phase."""

    method = "gmr"
    Options = GMROptions
    resolution = "n_components"

    @classmethod
    def learn(cls, examples: Examples, options: GMROptions) -> Learned:
        """Regularised EM to convergence, then a correction of the components' lines."""
        for size in sizes(examples, options.n_components, fewest=_FEWEST):
            gates = _Gates.of(fit_mixture(examples, size))
            shares, offsets = gates.at(examples.phase)
            levels, rises = _fit_lines(shares, offsets, examples.mean)
            mean = shares @ levels + (shares * offsets) @ rises
            if examples.tolerates(_MARGIN * (mean - examples.mean)):
                break
        scatter = np.square(examples.curves - mean).mean(axis=0)
        parameters = {
            **gates._asdict(),
            "levels": examples.in_units(levels),
            "rises": examples.in_units(rises, shifted=False),
        }
        variance = shares @ ((shares / shares.sum(axis=0)).T @ scatter)
        return Learned(mean, variance, parameters, {"n_components": len(levels)})

    @classmethod
    def learn_textbook(cls, examples: Examples, options: GMROptions) -> Learned:
        """EM to convergence on (phase, position); the mean and covariance are the regression's."""
        n_components = options.n_components or min(textbook.default_size(examples) // 2, 32)
        mixture = fit_textbook_mixture(examples, n_components)
        # The regression passes from one component to the next far quicker than the demos bend.
        space = textbook.refine_space(examples.space, 1 / max(16 * n_components, 96))
        basis, active = space.basis, examples.active
        regression = mixture.regress(0, basis.grid)
        root, choices = textbook.stand_in(basis, options)
        power, axes = np.linalg.eigh(regression.covariance)
        stds = axes * np.sqrt(np.maximum(power, textbook.RIDGE))[:, None] @ axes.swapaxes(1, 2)
        sizes = textbook.widen(examples, np.ones(len(active)), np.sqrt(textbook.RIDGE))
        factor = Factor.of(sizes[:, None, None] * basis.project(root))
        parameters = {
            "weights": mixture.weights,
            "means": np.c_[mixture.means[:, 0], examples.in_units(mixture.means[:, 1:])],
            "covariances": _covariances_in_units(examples, mixture.covariances),
        }
        return Learned(
            regression.mean,
            regression.std**2,
            parameters,
            {"n_components": mixture.n_components, **choices},
            factor.mixed(basis, active, stds),
            space,
        )

    @cached_property
    def mixture(self) -> GaussianMixture:
        """Over the phase and then the coordinates, for the most probable mode."""
        mode = self.likeliest
        if "covariances" in mode.parameters:
            return GaussianMixture(**mode.parameters)
        gates = _Gates(*(mode.parameters[name] for name in _Gates._fields))
        along = np.column_stack([gates.widths, mode.parameters["rises"]])
        covariances = along[:, :, None] * along[:, None]
        covariances[:, 1:, 1:] += _covariances_about_lines(mode, gates)
        means = np.column_stack([gates.centers, mode.parameters["levels"]])
        return GaussianMixture(gates.weights, means, covariances)


class _Gates(NamedTuple):
    """The mixture's marginal over phase: weights, means and standard deviations."""

    weights: Array
    centers: Array
    widths: Array

    @classmethod
    def of(cls, mixture: GaussianMixture) -> Self:
        """The phase is the mixture's first dimension."""
        widths = _WIDENING * np.sqrt(mixture.covariances[:, 0, 0])
        return cls(mixture.weights, mixture.means[:, 0], widths)

    def at(self, phase: Array) -> tuple[Array, Array]:
        """``hₖ(s)`` and ``(s − centerₖ) / widthₖ``, each of shape (n_steps, n_components)."""
        shares = RbfBasis(self.centers, self.widths)(phase) * (self.weights / self.widths)
        offsets = (phase[:, None] - self.centers) / self.widths
        return shares / shares.sum(axis=1, keepdims=True), offsets


def _fit_lines(shares: Array, offsets: Array, mean: Array) -> tuple[Array, Array]:
    """The conditional means ``mₖ = levelₖ + riseₖ offsetₖ`` whose blend follows a mean.

    An M step fits each line on its own, so their blend cuts corners. The blend is linear in the
    lines, so one ridge regression removes that bias. Its penalty keeps each line near the demos.
    """
    totals = shares.sum(axis=0)
    middles = (shares * offsets).sum(axis=0) / totals
    design = np.hstack([shares, shares * (offsets - middles)])
    norms = np.append(totals, (shares * (offsets - middles) ** 2).sum(axis=0)) + 1e-9
    design /= np.sqrt(norms)
    lines = design.T @ mean
    lines += anchored_solver(design, _RIDGE, BEND) @ (mean - design @ lines)
    levels, rises = np.split(lines / np.sqrt(norms)[:, None], 2)
    return levels - middles[:, None] * rises, rises


def _covariances_in_units(examples: Examples, standard: Array) -> Array:
    """From covariances over the phase and the active coordinates to those over all."""
    kept, unit = np.append(0, 1 + examples.active), np.append(1.0, examples.scale)
    covariances = np.zeros((len(standard), len(unit), len(unit)))
    covariances[:, kept[:, None], kept] = standard
    covariances *= np.outer(unit, unit)
    covariances += np.diag(_CONSTANT * (unit == 0))
    return covariances


def _covariances_about_lines(mode: Mode, gates: _Gates) -> Array:
    """The ``Cₖ`` with which the regression's covariance is nearest to the mode's.

    That is ``Σ hₖ (Cₖ + (mₖ − m)(mₖ − m)ᵀ)``. The variances come from multiplicative updates,
    which keep them positive; the correlations are each component's average.
    """
    phase, coordinates = mode.basis.grid, np.arange(len(mode.scale))
    shares, offsets = gates.at(phase)
    lines = mode.parameters["levels"] + offsets[..., None] * mode.parameters["rises"]
    lines -= np.einsum("nk,nkd->nd", shares, lines)[:, None]
    unit = np.where(mode.scale > 0, mode.scale, np.sqrt(_CONSTANT))
    between = np.einsum("nk,nkd->nd", shares, np.square(lines / unit))
    covariance = mode.factor.covariance(mode.basis, phase, coordinates)
    covariance += textbook.RIDGE * np.eye(len(unit))
    demonstrated = np.diagonal(covariance, axis1=1, axis2=2)
    correlations, stds = correlation(np.tensordot(shares.T, covariance, 1))
    variances = stds**2 / shares.sum(axis=0)[:, None]
    for _ in range(_VARIANCE_STEPS):
        given = shares @ variances + between + textbook.RIDGE
        variances *= (shares.T @ (demonstrated / np.sqrt(given**3))) / (shares.T @ given**-0.5)
    stds = unit * np.sqrt(variances + textbook.RIDGE)
    covariances: Array = correlations * stds[:, :, None] * stds[:, None]
    return covariances
