"""Gaussian mixtures, and Gaussian mixture regression."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Seed, count, positive, read_only
from lfd.errors import LfdError, warn
from lfd.stats import checks
from lfd.stats.algebra import Conditionals, Densities, blocks, log_column, normalize, unchecked
from lfd.stats.checks import Dims
from lfd.stats.em import Tolerance
from lfd.stats.gaussian import Gaussian
from lfd.stats.mixture_fitting import Training
from lfd.stats.starts import STARTS
from lfd.stats.threads import one_thread

MAX_DIMS = 500
MAX_COMPONENTS = 2000


@dataclass(frozen=True, eq=False, init=False)
class GaussianMixture:
    """``Σ πₖ N(μₖ, Σₖ)``, given as arrays or found by :meth:`fit`.

    Attributes:
        weights: Shape (n_components,), scaled to sum to one.
        means: Shape (n_components, n_dims).
        covariances: Shape (n_components, n_dims, n_dims), whichever form was fitted.
        history: Mean log-likelihood a row at EM's start and after each step; empty if not fitted.
        converged: Whether EM stopped because a step gained no more than ``tol``.
    """

    weights: Array
    means: Array
    covariances: Array
    history: tuple[float, ...] = field(default=(), repr=False)
    converged: bool = False

    def __init__(self, weights: ArrayLike, means: ArrayLike, covariances: ArrayLike) -> None:
        weights, means = checks.proportions(weights, "weights"), checks.table(means, "means")
        if len(weights) != len(means):
            raise LfdError(f"{len(weights)} weights came with {len(means)} means. Give one each.")
        shape = (*means.shape, means.shape[1])
        covariances = checks.covariance_matrices(covariances, shape, "covariances")
        vars(self).update(weights=weights, means=means, covariances=covariances)

    @classmethod
    @one_thread
    def fit(
        cls,
        x: ArrayLike,
        n_components: int | None = None,
        *,
        init: str | GaussianMixture = "auto",
        covariance: str = "full",
        max_iter: int = 500,
        tol: Tolerance = "auto",
        n_init: int = 1,
        regularization: ArrayLike = 1e-10,
        rng: Seed = 0,
    ) -> GaussianMixture:
        """Maximum likelihood by EM.

        Args:
            x: Shape (n_rows, n_dims).
            n_components: Chosen by BIC, up to 64, if not given.
            init: "kmeans++", "time" (slices along column 0), "random", or a mixture to start from.
                "auto" is k-means++ with twice the components, merged down, where rows suffice.
            covariance: "full", "diagonal" or "tied".
            max_iter: The most steps; reaching it gives a warning.
            tol: Stop once a step gains no more mean log-likelihood a row than this. "auto" is
                0.001, or 0.04% of the lead over a single Gaussian if that is more. ``None``
                takes exactly ``max_iter`` steps, with no warning.
            n_init: Starts to try; the most likely result is kept.
            regularization: The floor under the covariances, as a fraction of each column's
                variance: one number, or one a column.
        """
        x = checks.table(x, "x")
        count(x.shape[1], "The number of columns of x (one row a sample)", 1, MAX_DIMS)
        form = checks.choice(covariance, "covariance", ("full", "diagonal", "tied"))
        tol = tol if tol in (None, "auto", 0) else positive(tol, "tol")
        training = Training(x, form, regularization, count(max_iter, "max_iter", 0), tol)
        if isinstance(init, GaussianMixture):
            if n_components not in (None, init.n_components):
                raise LfdError(f"init has {init.n_components} components, not {n_components!r}.")
            n_components = init.n_components
            run = training.from_mixture(init.weights, init.means, init.covariances)
        else:
            start, n_init = checks.choice(init, "init", STARTS), count(n_init, "n_init")
            fit = partial(training.from_start, start, n_init, checks.generator(rng or 0))
            if n_components is None:
                run = training.by_bic(fit)
            else:
                run = fit(count(n_components, "n_components", 1, MAX_COMPONENTS))
        weights, means, covariances, history = training.result(run)
        if n_components is not None and len(weights) < n_components:
            warn(f"The data support only {len(weights)} of the {n_components} components.")
        if tol is not None and not run.converged:
            warn(f"EM had not converged after max_iter={max_iter} iterations. Raise it, or tol.")
        return unchecked(
            cls,
            weights=weights,
            means=means,
            covariances=checks.symmetric(covariances),
            history=tuple(history.tolist()),
            converged=run.converged,
        )

    @property
    def n_components(self) -> int:
        """The number of Gaussians."""
        return len(self.weights)

    @property
    def n_dims(self) -> int:
        """The length of each mean."""
        return int(self.means.shape[1])

    @property
    def n_iter(self) -> int:
        """The steps that EM took."""
        return len(self.history[1:])

    @property
    def components(self) -> tuple[Gaussian, ...]:
        """Each Gaussian on its own."""
        pairs = zip(self.means, self.covariances, strict=True)
        return tuple(unchecked(Gaussian, mean=mean, covariance=matrix) for mean, matrix in pairs)

    def log_density(self, x: ArrayLike) -> Array:
        """One value a row of ``x``; a number for a single point."""
        return checks.per_point(normalize(self.log_joint(x)), x, self.n_dims)

    def log_joint(self, x: ArrayLike) -> Array:
        """``log πₖ + log N(x | μₖ, Σₖ)``, (n_components, n_points)."""
        return self._densities(checks.points(x, self.n_dims, "x")) + self._log_weights

    def responsibilities(self, x: ArrayLike) -> Array:
        """The probability of each component given each row, (n_points, n_components)."""
        shares = self.log_joint(x)
        normalize(shares)
        return shares.T

    def marginal(self, dims: Dims) -> GaussianMixture:
        """The mixture over these dimensions, in the order given."""
        kept = list(checks.dimensions(dims, self.n_dims))
        return self._with(self.weights, self.means[:, kept], self.covariances[:, kept][:, :, kept])

    def condition(self, dims: Dims, values: ArrayLike) -> GaussianMixture:
        """The mixture over the other dimensions, once ``dims`` are known to be ``values``."""
        given = checks.dimensions(dims, self.n_dims)
        rest, x = _conditionals(self, given), checks.one_point(values, len(given))
        shares = rest.inputs(x) + self._log_weights
        normalize(shares)
        return self._with(shares[:, 0], rest.means(x)[:, 0], rest.covariances)

    def regress(self, dims: Dims, values: ArrayLike) -> Regression:
        """One Gaussian over the other dimensions for each row of ``values``.

        Args:
            values: Shape (n_queries, len(dims)).
        """
        given = checks.dimensions(dims, self.n_dims)
        x = checks.points(values, len(given), "values")
        return Regression(self._log_weights, _conditionals(self, given), x)

    def sample(self, n: int, rng: Seed = None) -> Array:
        """Shape (n, n_dims)."""
        rng = checks.generator(rng)
        labels = rng.choice(self.n_components, count(n, "n", 0), p=self.weights)
        samples = np.empty((n, self.n_dims))
        for label, component in enumerate(self.components):
            chosen = labels == label
            samples[chosen] = component.sample(int(chosen.sum()), rng)
        return samples

    def _with(self, weights: Array, means: Array, covariances: Array) -> GaussianMixture:
        return unchecked(GaussianMixture, weights=weights, means=means, covariances=covariances)

    @cached_property
    def _densities(self) -> Densities:
        return Densities(self.means, self.covariances)

    @cached_property
    def _log_weights(self) -> Array:
        return log_column(self.weights)


class Regression:
    """A mixture's conditionals at many queries, each merged into one Gaussian by its moments.

    Attributes:
        weights: Each component's share ``h`` in each query, (n_queries, n_components).
        mean: ``Σ hₖ mₖ``, (n_queries, n_outputs).
    """

    def __init__(self, log_weights: Array, conditionals: Conditionals, x: Array) -> None:
        self._conditionals, self._x = conditionals, x
        shares = conditionals.inputs(x)
        shares += log_weights
        normalize(shares)
        self.weights: Array = read_only(shares.T)
        self.mean: Array = read_only(conditionals.average_mean(x, shares))

    @cached_property
    def covariance(self) -> Array:
        """``Σ hₖ (Cₖ + (mₖ − m)(mₖ − m)ᵀ)``, (n_queries, n_outputs, n_outputs), on first use."""
        total = np.tensordot(self.weights, self._conditionals.covariances, 1)
        for rows in blocks(len(total), self._conditionals.outputs.size):
            spread = self._conditionals.means(self._x[rows]) - self.mean[rows]
            spread *= np.sqrt(self.weights[rows].T)[:, :, None]
            total[rows] += spread.transpose(1, 2, 0) @ spread.transpose(1, 0, 2)
        return read_only(total)

    @property
    def std(self) -> Array:
        """Shape (n_queries, n_outputs)."""
        return np.sqrt(np.diagonal(self.covariance, axis1=1, axis2=2))


@lru_cache(maxsize=16)
def _conditionals(mixture: GaussianMixture, dims: tuple[int, ...]) -> Conditionals:
    """Factorised once, since a control loop asks about the same dimensions at every tick."""
    return Conditionals(mixture.means, mixture.covariances, dims)
