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
from lfd.stats.algebra import LOG_2PI, blocks, normalize

Tolerance: TypeAlias = float | Literal["auto"] | None

_KEPT_FEATURES = 2**24  # 128 MiB; more than that are made anew, block by block, at every step
_WIDE = 24  # dimensions beyond which features cost more to make than they save
_CHOLESKY_DIMS = 8  # from which Cholesky factors are much cheaper than eigenvectors
_NO_SHARE = 1e-20  # a responsibility that changes no covariance, even one at the floor
_EMPTY = 1e-8  # rows' worth of responsibility below which a component has vanished


class Components(NamedTuple):
    """A mixture, factorised for the E step.

    Attributes:
        whitenings: ``W`` with ``Wᵀ W = Σ⁻¹``, for each component.
        log_peaks: ``log πₖ + log N(μₖ | μₖ, Σₖ)``, as a column.
    """

    weights: Array
    means: Array
    covariances: Array
    whitenings: Array
    log_peaks: Array

    @classmethod
    def floored(cls, weights: Array, means: Array, covariances: Array) -> "Components":
        """The most likely components, given their rows' moments, that respect the floor."""
        if (lower := _cholesky_above_floor(covariances)) is not None:
            whitenings, stds = _invert_lower(lower), np.diagonal(lower, axis1=1, axis2=2)
        else:
            variances, axes = np.linalg.eigh(covariances)
            stds = np.sqrt(np.maximum(variances, 1.0))
            roots = axes * stds[:, None]
            covariances = roots @ roots.swapaxes(1, 2)
            whitenings = axes.swapaxes(1, 2) / stds[:, :, None]
        log_volumes = np.log(stds).sum(axis=1) + means.shape[1] * LOG_2PI / 2
        return cls(
            weights, means, covariances, whitenings, (np.log(weights) - log_volumes)[:, None]
        )

    def equals(self, other: "Components") -> bool:
        """Whether the parameters agree but for rounding."""
        return len(self.weights) == len(other.weights) and all(
            np.abs(own - others).max() <= 1e-12 * np.abs(own).max()
            for own, others in zip(self[:3], other[:3], strict=True)
        )


def _cholesky_above_floor(covariances: Array) -> Array | None:
    """The Cholesky factors, if the floor holds already and they cost less than eigenvectors."""
    n_dims = covariances.shape[1]
    if n_dims < _CHOLESKY_DIMS:
        return None
    try:
        np.linalg.cholesky(covariances - np.eye(n_dims))
    except np.linalg.LinAlgError:
        return None
    return np.asarray(np.linalg.cholesky(covariances), dtype=float)


def _invert_lower(lower: Array) -> Array:
    """Inverses of lower triangular matrices, by halves; ``np.linalg.inv`` ignores their shape."""
    half = lower.shape[1] // 2
    if half < _CHOLESKY_DIMS:
        return np.asarray(np.linalg.inv(lower), dtype=float)
    inverse = np.zeros_like(lower)
    inverse[:, :half, :half] = top = _invert_lower(lower[:, :half, :half])
    inverse[:, half:, half:] = bottom = _invert_lower(lower[:, half:, half:])
    inverse[:, half:, :half] = -bottom @ lower[:, half:, :half] @ top
    return inverse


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
            if stepped.equals(components):  # as where clusters are distinct
                likelihood, sums = history[-1], statistics
            else:
                likelihood, sums = self.expect(stepped)
            # At the optimum, rounding can make a step lose a little; it is then not taken.
            if likelihood >= history[-1]:
                components, statistics = stepped, sums
            history.append(max(likelihood, history[-1]))
            if tol is not None and self._has_converged(tol, likelihood, history[-2]):
                return EmResult(components, history, converged=True)
        return EmResult(components, history, converged=False)

    def expect(self, components: Components) -> tuple[float, Array]:
        """E step: the mean log-likelihood and each component's weighted sum of features."""
        log_joint = self._log_joint(components)
        total, statistics = 0.0, np.zeros(())
        for rows, features in self._features():
            shares = log_joint(features)
            evidence = normalize(shares)
            if self._weights is not None:
                shares *= self._weights[rows]
                evidence *= self._weights[rows]
            total += evidence.sum()
            statistics = statistics + self._sums(shares, features)
        return float(total / self.n_rows), statistics

    def maximize(self, statistics: Array) -> Components:
        """M step: weighted priors, means and covariances. Vanished components are dropped."""
        statistics = statistics[statistics[:, 0] > _EMPTY]
        weights = statistics[:, 0] / statistics[:, 0].sum()
        moments = statistics / statistics[:, :1]
        means = moments[:, 1 : 1 + self.n_dims]
        covariances = self._squares(moments) - means[:, :, None] * means[:, None]
        if self.covariance == "tied":
            covariances[:] = np.tensordot(weights, covariances, 1)
        elif self.covariance == "diagonal":
            covariances *= np.eye(self.n_dims)
        return Components.floored(weights, means, covariances)

    def from_labels(self, labels: Indices) -> Components:
        """The components of a partition of the rows."""
        names = np.arange(labels.max() + 1)[:, None]
        statistics = np.zeros(())
        for rows, features in self._features():
            weights = 1.0 if self._weights is None else self._weights[rows]
            statistics = statistics + self._sums((labels[rows] == names) * weights, features)
        return self.maximize(statistics)

    def _has_converged(self, tol: float | Literal["auto"], likelihood: float, last: float) -> bool:
        """With "auto", ``tol`` is 0.001 a row, or more where the mixture explains a lot."""
        gain = likelihood - last
        if tol != "auto":
            return gain <= tol
        return gain <= 1e-3 or gain <= 4e-4 * (
            likelihood - float(self.single.log_peaks.item()) + self.n_dims / 2
        )

    @cached_property
    def single(self) -> Components:
        """The most likely single Gaussian."""
        return self.from_labels(np.zeros(self.n_rows, dtype=np.intp))

    def _log_joint(self, components: Components) -> Callable[[Array], Array]:
        """From a block's features to ``W @ F = log πₖ + log N(z | μₖ, Σₖ)``."""
        precisions = components.whitenings.swapaxes(1, 2) @ components.whitenings
        linear = (precisions @ components.means[:, :, None])[:, :, 0]
        constant = components.log_peaks - (linear * components.means).sum(1, keepdims=True) / 2
        quadratic = precisions[:, self._left, self._right] * self._halves
        return np.concatenate([constant, linear, quadratic], axis=1).__matmul__

    def _sums(self, shares: Array, features: Array) -> Array:
        return shares @ features.T

    def _squares(self, moments: Array) -> Array:
        """From the means of the features to those of ``z zᵀ``."""
        return moments.take(self._places, axis=1)

    @cached_property
    def _places(self) -> Indices:
        places = np.zeros((self.n_dims, self.n_dims), dtype=np.intp)
        quadratic = np.arange(1 + self.n_dims, self._width)
        places[self._left, self._right] = places[self._right, self._left] = quadratic
        return places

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
        products = features[1 + self.n_dims :]
        for dim, first in enumerate(self._left.searchsorted(range(self.n_dims)).tolist()):
            partners = z[dim : dim + 1] if self.covariance == "diagonal" else z[dim:]
            np.multiply(z[dim], partners, out=products[first : first + len(partners)])
        return features


class WideEmSteps(EmSteps):
    """The same steps straight from the rows, with all of ``[1, z] [1, z]ᵀ`` as statistics."""

    def _features(self) -> Iterable[tuple[slice, Array]]:
        for rows in blocks(self.n_rows, self.n_dims, least=1024):
            yield rows, self._augmented[rows]

    @cached_property
    def _augmented(self) -> Array:
        rows = np.ones((self.n_rows, 1 + self.n_dims))
        rows[:, 1:] = self.columns.T
        return rows

    def _log_joint(self, components: Components) -> Callable[[Array], Array]:
        whitenings = components.whitenings.swapaxes(1, 2)
        affines = np.concatenate([-components.means[:, None] @ whitenings, whitenings], axis=1)

        def log_joint(rows: Array) -> Array:
            squares = np.empty((len(affines), len(rows)))
            for affine, square in zip(affines, squares, strict=True):
                white = rows @ affine
                np.einsum("nd,nd->n", white, white, out=square)
            return components.log_peaks - squares / 2

        return log_joint

    def _sums(self, shares: Array, features: Array) -> Array:
        sums = np.empty((len(shares), 1 + self.n_dims, 1 + self.n_dims))
        for share, products in zip(shares, sums, strict=True):
            # In many dimensions most rows have no part in a given component.
            near = np.flatnonzero(share > _NO_SHARE)
            weighted = features.take(near, axis=0)
            weighted *= np.sqrt(share[near])[:, None]
            np.matmul(weighted.T, weighted, out=products)
        return sums.reshape(len(sums), -1)

    def _squares(self, moments: Array) -> Array:
        return moments.reshape(len(moments), 1 + self.n_dims, -1)[:, 1:, 1:]


def em_steps(columns: Array, covariance: str, weights: Array | None = None) -> EmSteps:
    """The rows in the form on which EM is fastest."""
    wide = len(columns) > _WIDE and covariance != "diagonal"
    return (WideEmSteps if wide else EmSteps)(columns, covariance, weights)
