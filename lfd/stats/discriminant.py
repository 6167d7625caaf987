"""Gaussian discriminant analysis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lfd.arrays import Array, count, read_only
from lfd.errors import LfdError, listed
from lfd.stats import checks
from lfd.stats.algebra import Densities, log_column, normalize, unchecked
from lfd.stats.mixture import GaussianMixture

MAX_DIMS = 5000
_FLOOR = 1e-10  # of each column's variance


@dataclass(frozen=True, eq=False, init=False)
class GaussianDiscriminant:
    """One Gaussian a class, and Bayes' rule. Built from its arrays, or by :meth:`fit`.

    Attributes:
        classes: The labels, in the order of every other array.
        mixture: The classes as the components of one distribution.
    """

    classes: NDArray[Any]
    mixture: GaussianMixture

    def __init__(
        self, classes: ArrayLike, priors: ArrayLike, means: ArrayLike, covariances: ArrayLike
    ) -> None:
        mixture = GaussianMixture(priors, means, covariances)
        vars(self).update(classes=_labels(classes, mixture.n_components), mixture=mixture)

    @classmethod
    def fit(
        cls,
        x: ArrayLike,
        labels: ArrayLike,
        *,
        covariance: str = "shared",
        shrinkage: float | str = 0.0,
        priors: ArrayLike | None = None,
    ) -> GaussianDiscriminant:
        """Maximum likelihood.

        Args:
            x: Shape (n_rows, n_dims).
            labels: One a row.
            covariance: "shared" by the classes, or "per_class".
            shrinkage: From 0 to 1, how far to move each covariance to the diagonal of the shared
                one; "auto" for Ledoit and Wolf's estimate. Use it where rows are few.
            priors: One a class, in sorted order; their shares of the rows if not given.
        """
        x = checks.table(x, "x")
        count(x.shape[1], "The number of columns of x (one row a sample)", 1, MAX_DIMS)
        shared = checks.choice(covariance, "covariance", ("shared", "per_class")) == "shared"
        classes, members, sizes = _classes(_labels(labels, len(x)))
        # Measuring from the first row leaves a constant column at exactly zero.
        residuals = np.subtract(x.T, x[0][:, None], order="C")
        means = np.array([np.bincount(members, column) for column in residuals]) / sizes
        residuals -= means.take(members, axis=1)
        within = np.einsum("dn,dn->d", residuals, residuals) / len(x)
        total = within + np.square(means.T - means @ sizes / len(x)).T @ sizes / len(x)
        floor = _FLOOR * np.where(total > 0, total, 1.0)
        groups = [residuals] if shared else (residuals[:, members == k] for k in range(len(sizes)))
        matrices = [_shrink(group, np.maximum(within, floor), shrinkage) for group in groups]
        weights = checks.proportions(sizes if priors is None else priors, "priors")
        if len(weights) != len(classes):
            raise LfdError(f"priors has {len(weights)} values. Give one each to {listed(classes)}.")
        mixture = unchecked(
            GaussianMixture,
            weights=weights,
            means=x[0] + means.T,
            covariances=np.broadcast_to(
                np.diag(floor) + matrices, (len(sizes), *matrices[0].shape)
            ),
        )
        return unchecked(cls, classes=classes, mixture=mixture)

    @property
    def priors(self) -> Array:
        """Shape (n_classes,)."""
        return self.mixture.weights

    @property
    def means(self) -> Array:
        """Shape (n_classes, n_dims)."""
        return self.mixture.means

    @property
    def covariances(self) -> Array:
        """Shape (n_classes, n_dims, n_dims), also where they are shared."""
        return self.mixture.covariances

    def probabilities(self, x: ArrayLike) -> Array:
        """Of each class given each row, (n_points, n_classes)."""
        scores = self._scores(x)
        normalize(scores)
        return scores.T

    def predict(self, x: ArrayLike) -> NDArray[Any]:
        """The most probable label of each row."""
        labels: NDArray[Any] = self.classes[self._scores(x).argmax(axis=0)]
        return labels

    def _scores(self, x: ArrayLike) -> Array:
        """Log probabilities but for a constant a point, (n_classes, n_points)."""
        if self._linear is None:
            return self.mixture.log_joint(x)
        slopes, intercepts = self._linear
        scores: Array = slopes @ checks.points(x, self.mixture.n_dims, "x").T
        scores += intercepts
        return scores

    @cached_property
    def _linear(self) -> tuple[Array, Array] | None:
        """With a shared covariance the quadratic terms cancel, and the log odds are linear."""
        if (self.covariances != self.covariances[0]).any():
            return None
        whitening = Densities(self.means[:1], self.covariances[:1]).whitening[0]
        white = (self.means - self.means[0]) @ whitening.T
        halves = np.square(white).sum(axis=1, keepdims=True) / 2
        slopes = white @ whitening
        return slopes, log_column(self.priors) - halves - slopes @ self.means[:1].T


def _labels(labels: ArrayLike, n: int) -> NDArray[Any]:
    try:
        array = np.array(labels)
    except ValueError as error:
        raise LfdError(f"labels must be a flat list of names or numbers: {error}") from error
    if array.shape != (n,):
        raise LfdError(f"labels has shape {array.shape}. Give a flat list of {n}.")
    return read_only(array)


def _classes(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The sorted classes, each row's class, and the classes' sizes."""
    try:
        classes, sizes = np.unique(labels, return_counts=True)
    except TypeError as error:
        raise LfdError(f"labels must be all names or all numbers: {error}.") from error
    if (classes != classes).any():
        raise LfdError(f"labels has a missing value: {listed(classes)}. Give every row a label.")
    return classes, np.searchsorted(classes, labels), sizes


def _shrink(residuals: Array, variances: Array, shrinkage: float | str) -> Array:
    """The covariance of residuals (n_dims, n_rows), moved towards a diagonal of these variances."""
    n_rows = residuals.shape[1]
    matrix = residuals @ residuals.T / n_rows
    if shrinkage == "auto":
        # The sampling error of the standardised matrix, over its distance from the target.
        unit = matrix / np.sqrt(np.outer(variances, variances))
        fourth = np.square((1 / variances) @ np.square(residuals)).mean()
        error = (fourth - np.square(unit).sum()) / n_rows
        distance = np.square(unit - np.eye(len(unit))).sum()
        # Two rows show no sampling error, since their residuals mirror each other.
        amount = error / distance if error < distance and n_rows > 2 else 1.0
    elif isinstance(shrinkage, Real) and not isinstance(shrinkage, bool) and 0 <= shrinkage <= 1:
        amount = float(shrinkage)
    else:
        raise LfdError(f'shrinkage must be a number from 0 to 1 or "auto", not {shrinkage!r}.')
    shrunk: Array = (1 - amount) * matrix + amount * np.diag(variances)
    return shrunk
