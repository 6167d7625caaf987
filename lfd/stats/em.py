"""Expectation-maximisation for Gaussian mixtures, as two matrix products a step.

With the features ``F = [1, z, upper(z zᵀ)]`` of each row, the log-densities are ``W @ F`` and the
sufficient statistics ``R @ Fᵀ``. Rows are in units of the variance floor, so the M step's
constraint is ``Σ ⪰ I``. Raising smaller eigenvalues to 1 is the exact constrained maximum, which
is why the likelihood never falls; adding to the diagonal would not give that.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lfd.arrays import Array, Indices
from lfd.stats.algebra import LOG_2PI, blocks, log_column, normalize

Tolerance: TypeAlias = float | Literal["auto"] | None

_KEPT_FEATURES = 2**24  # 128 MiB; more than that are made anew, block by block, at every step
_WIDE = 24  # dimensions beyond which features cost more to make than they save
_EMPTY = 1e-8  # rows' worth of responsibility below which a component has vanished


class Components(NamedTuple):
    """A mixture whose covariances are ``axes @ diag(variances) @ axesᵀ``."""

    weights: Array
    means: Array
    variances: Array
    axes: Array

    @classmethod
    def floored(cls, weights: Array, means: Array, covariances: Array) -> "Components":
        """The most likely components, given their rows' moments, that respect the floor."""
        variances, axes = np.linalg.eigh(covariances, UPLO="U")
        return cls(weights, means, np.maximum(variances, 1.0), axes)

    def matrices(self, power: float = 1.0) -> Array:
        """The covariances; with a power of −1, the precisions."""
        return (self.axes * self.variances[:, None] ** power) @ self.axes.swapaxes(1, 2)

    def log_peaks(self) -> Array:
        """``log πₖ + log N(μₖ | μₖ, Σₖ)``, as a column."""
        log_volumes: Array = (np.log(self.variances) + LOG_2PI).sum(axis=1, keepdims=True) / 2
        return log_column(self.weights) - log_volumes


class EmResult(NamedTuple):
    """Where EM ended, and the mean log-likelihood at its start and after each step."""

    components: Components
    history: list[float]
    converged: bool


class EmSteps:
    """Centred rows in units of the floor, and the steps of EM on them.

    Args:
        columns: Shape (n_dims, n_rows).
        covariance: "full", "diagonal" or "tied".
        weights: How much each row counts, 1 on average; equal if not given.
    """

    def __init__(self, columns: Array, covariance: str, weights: Array | None = None) -> None:
        self.columns, self.covariance, self._weights = columns, covariance, weights
        self.n_dims, self.n_rows = columns.shape
        pattern = np.eye(self.n_dims) if covariance == "diagonal" else np.tri(self.n_dims).T
        self._left, self._right = np.nonzero(pattern)
        self._halves = np.where(self._left == self._right, -0.5, -1.0)
        self._width = 1 + self.n_dims + len(self._left)

    def n_parameters(self, n_components: int) -> int:
        """The free parameters of a mixture on these rows."""
        n_matrices = 1 if self.covariance == "tied" else n_components
        return n_components * (1 + len(self.columns)) - 1 + n_matrices * len(self._left)

    def run(self, start: Components, max_iter: int, tol: Tolerance) -> EmResult:
        """EM until a step gains no more than ``tol`` a row, or for ``max_iter`` steps."""
        components = start
        likelihood, statistics = self.expect(components)
        history = [likelihood]
        for _ in range(max_iter):
            stepped = self.maximize(statistics)
            likelihood, sums = self.expect(stepped)
            # At the optimum, rounding can make a step lose a little; it is then not taken.
            if likelihood >= history[-1]:
                components, statistics = stepped, sums
            history.append(max(likelihood, history[-1]))
            if tol is not None and likelihood - history[-2] <= self._least_gain(tol, likelihood):
                return EmResult(components, history, converged=True)
        return EmResult(components, history, converged=False)

    def expect(self, components: Components) -> tuple[float, Array]:
        """E step: the mean log-likelihood and each component's weighted sum of features."""
        log_joint = self._log_joint(components)
        total, statistics = 0.0, np.zeros((len(components.weights), self._width))
        for rows, features in self._features():
            shares = log_joint(features)
            evidence = normalize(shares)
            if self._weights is not None:
                shares *= self._weights[rows]
                evidence *= self._weights[rows]
            total += evidence.sum()
            statistics += self._sums(shares, features)
        return float(total / self.n_rows), statistics

    def maximize(self, statistics: Array) -> Components:
        """M step: weighted priors, means and covariances. Vanished components are dropped."""
        statistics = statistics[statistics[:, 0] > _EMPTY]
        weights = statistics[:, 0] / statistics[:, 0].sum()
        moments = statistics[:, 1:] / statistics[:, :1]
        means = moments[:, : self.n_dims]
        spread = moments[:, self.n_dims :] - means[:, self._left] * means[:, self._right]
        covariances = np.zeros((len(means), self.n_dims, self.n_dims))
        covariances[:, self._left, self._right] = (
            weights @ spread if self.covariance == "tied" else spread
        )
        return Components.floored(weights, means, covariances)

    def from_labels(self, labels: Indices) -> Components:
        """The components of a partition of the rows."""
        names = np.arange(labels.max() + 1)[:, None]
        statistics = np.zeros((len(names), self._width))
        for rows, features in self._features():
            weights = 1.0 if self._weights is None else self._weights[rows]
            statistics += self._sums((labels[rows] == names) * weights, features)
        return self.maximize(statistics)

    def _least_gain(self, tol: float | Literal["auto"], likelihood: float) -> float:
        """With "auto", 0.001 a row, or more in proportion where the mixture explains a lot."""
        if tol != "auto":
            return tol
        baseline = self.single.log_peaks().item() - self.n_dims / 2
        return max(1e-3, 4e-4 * (likelihood - float(baseline)))

    @cached_property
    def single(self) -> Components:
        """The most likely single Gaussian."""
        return self.from_labels(np.zeros(self.n_rows, dtype=np.intp))

    def _log_joint(self, components: Components) -> Callable[[Array], Array]:
        """From a block's features to ``W @ F = log πₖ + log N(z | μₖ, Σₖ)``."""
        precisions = components.matrices(-1.0)
        linear = (precisions @ components.means[:, :, None])[:, :, 0]
        constant = components.log_peaks() - (linear * components.means).sum(1, keepdims=True) / 2
        quadratic = precisions[:, self._left, self._right] * self._halves
        return np.concatenate([constant, linear, quadratic], axis=1).__matmul__

    def _sums(self, shares: Array, features: Array) -> Array:
        return shares @ features.T

    def _features(self) -> Iterable[tuple[slice, Array]]:
        return self._kept if self._width * self.n_rows <= _KEPT_FEATURES else self._blocks()

    @cached_property
    def _kept(self) -> list[tuple[slice, Array]]:
        return list(self._blocks())

    def _blocks(self) -> Iterable[tuple[slice, Array]]:
        return ((rows, self._block(rows)) for rows in blocks(self.n_rows, self._width + 32))

    def _block(self, rows: slice) -> Array:
        z = self.columns[:, rows]
        features = np.empty((self._width, z.shape[1]))
        features[0], features[1 : 1 + self.n_dims] = 1.0, z
        np.multiply(z[self._left], z[self._right], out=features[1 + self.n_dims :])
        return features


class WideEmSteps(EmSteps):
    """The same steps a component at a time, straight from the rows."""

    def _features(self) -> Iterable[tuple[slice, Array]]:
        for rows in blocks(self.n_rows, self.n_dims, least=1024):
            yield rows, self.columns[:, rows]

    def _log_joint(self, components: Components) -> Callable[[Array], Array]:
        whitenings = components.axes.swapaxes(1, 2) / np.sqrt(components.variances)[:, :, None]
        centers, peaks = whitenings @ components.means[:, :, None], components.log_peaks()

        def log_joint(z: Array) -> Array:
            squares = np.empty((len(peaks), z.shape[1]))
            for whitening, center, square in zip(whitenings, centers, squares, strict=True):
                white = whitening @ z
                white -= center
                np.einsum("dn,dn->n", white, white, out=square)
            return peaks - squares / 2

        return log_joint

    def _sums(self, shares: Array, features: Array) -> Array:
        products = []
        for share in shares:
            # In many dimensions most rows have no part in a given component.
            near = np.flatnonzero(share > 1e-25)
            weighted = features.take(near, axis=1) * np.sqrt(share[near])
            products.append((weighted @ weighted.T)[self._left, self._right])
        return np.column_stack([shares.sum(axis=1), shares @ features.T, products])


def em_steps(columns: Array, covariance: str, weights: Array | None = None) -> EmSteps:
    """The rows in the form on which EM is fastest."""
    wide = len(columns) > _WIDE and covariance != "diagonal"
    return (WideEmSteps if wide else EmSteps)(columns, covariance, weights)
