"""Gaussian mixture regression (Calinon, Guenter and Billard, 2007)."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from lfd.arrays import Array, count
from lfd.model import Mode
from lfd.model.factor import Factor
from lfd.motion.spline import anchored_solver
from lfd.primitives import textbook
from lfd.primitives.covariance.estimation import VariationOptions
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.primitives.rbf import BEND, RbfBasis, fit_mixture, sizes
from lfd.stats import GaussianMixture
from lfd.stats.checks import correlation

_FEWEST = 24  # components; the lines of fewer lie so far apart that the regression's band is wide
_TOLERANCE = 1e-4  # of the log-likelihood a sample, at which EM has converged
_FLOOR = 1e-6  # of each column's variance, under the components' covariances
_STEPS_A_COMPONENT = 12  # of each demo, in the first rounds of EM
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

    @classmethod
    def learn(cls, examples: Examples, options: GMROptions) -> Learned:
        """EM places the components; their lines are then refitted together.

        EM fits each component's line on its own, so the blend of the lines cuts corners. The
        regression is linear in them, and one least-squares step removes that bias.
        """
        phase = examples.phase
        for size in sizes(examples, options.n_components, fewest=_FEWEST):
            rbf = RbfBasis.of(fit_mixture(examples, size), 0.6, examples.space.basis)
            shares = rbf(phase)
            design = np.hstack([shares, shares * (phase[:, None] - rbf.centers) / rbf.widths])
            levels = shares.T @ examples.mean / shares.sum(axis=0)[:, None]
            slopes = shares.T @ examples.velocity / shares.sum(axis=0)[:, None]
            lines = np.vstack([levels, slopes * rbf.widths[:, None]])
            lines += anchored_solver(design, 1e-3, BEND) @ (examples.mean - design @ lines)
            if examples.tolerates(design @ lines - examples.mean):
                break
        mean = design @ lines
        scatter = np.square(examples.curves - mean).mean(axis=0)
        levels, rises = np.split(lines, 2)
        parameters = {
            **rbf._asdict(),
            "levels": examples.in_units(levels),
            "rises": examples.in_units(rises, shifted=False),
        }
        variance = shares @ ((shares / shares.sum(axis=0)).T @ scatter)
        return Learned(mean, variance, parameters, {"n_components": len(rbf.centers)})

    @classmethod
    def learn_textbook(cls, examples: Examples, options: GMROptions) -> Learned:
        """EM to convergence on (phase, position); the mean and covariance are the regression's."""
        n_components = options.n_components or min(textbook.default_size(examples) // 2, 32)
        mixture = _fit_to_convergence(examples, n_components)
        # The regression passes from one component to the next far quicker than the demos bend.
        space = textbook.refine_space(examples.space, 1 / max(16 * n_components, 96))
        basis, active = space.basis, examples.active
        regression = mixture.regress(0, basis.grid)
        root, choices = textbook.stand_in(basis, options)
        power, axes = np.linalg.eigh(regression.covariance)
        stds = axes * np.sqrt(np.maximum(power, textbook.RIDGE))[:, None] @ axes.swapaxes(1, 2)
        sizes = textbook.widen(examples, np.ones(len(active)), np.sqrt(textbook.RIDGE))
        factor = Factor.of(sizes[:, None, None] * basis.project(root))
        half = examples.in_units(mixture.covariances[..., 1:], shifted=False)
        half = np.concatenate([mixture.covariances[..., :1], half], axis=2).swapaxes(1, 2)
        covariances = np.concatenate(
            [half[..., :1], examples.in_units(half[..., 1:], shifted=False)], axis=2
        )
        covariances[:, 1:, 1:] += np.diag(_CONSTANT * (examples.scale == 0))
        parameters = {
            "weights": mixture.weights,
            "means": np.c_[mixture.means[:, 0], examples.in_units(mixture.means[:, 1:])],
            "covariances": covariances,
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
        rbf, levels = RbfBasis.stored(mode.parameters), mode.parameters["levels"]
        along = np.column_stack([rbf.widths, mode.parameters["rises"]])
        covariances = along[:, :, None] * along[:, None]
        covariances[:, 1:, 1:] += _covariances_about_lines(mode)
        return GaussianMixture(rbf.widths, np.c_[rbf.centers, levels], covariances)


def _fit_to_convergence(examples: Examples, n_components: int) -> GaussianMixture:
    """From slices of time. Neighbouring samples are nearly equal, so most steps take only some."""
    samples = examples.samples
    phase = np.broadcast_to(examples.sample_phase[:, None], (*samples.shape[:2], 1))
    rows = np.concatenate([phase, samples], axis=2)
    stride = max(samples.shape[1] // (_STEPS_A_COMPONENT * n_components), 1)
    fit = partial(GaussianMixture.fit, tol=_TOLERANCE, max_iter=5000, regularization=_FLOOR)
    mixture = fit(np.concatenate(rows[:, stride // 2 :: stride]), n_components, init="time")
    return fit(np.concatenate(rows), init=mixture) if stride > 1 else mixture


def _covariances_about_lines(mode: Mode) -> Array:
    """The ``Cₖ`` with which the regression's covariance is nearest to the mode's.

    That is ``Σ hₖ (Cₖ + (mₖ − m)(mₖ − m)ᵀ)``. The variances come from multiplicative updates,
    which keep them positive; the correlations are each component's average.
    """
    rbf, phase = RbfBasis.stored(mode.parameters), mode.basis.grid
    shares, coordinates = rbf(phase), np.arange(len(mode.scale))
    offsets = ((phase[:, None] - rbf.centers) / rbf.widths)[..., None]
    lines = mode.parameters["levels"] + offsets * mode.parameters["rises"]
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
