"""Exact Gaussian process regression."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Mask, Seed, count, finite, read_only
from lfd.errors import LfdError
from lfd.stats import checks
from lfd.stats.algebra import blocks, square_root, unchecked
from lfd.stats.evidence import Evidence, Replicates, deviance
from lfd.stats.hyperparameters import LengthScaleSearch
from lfd.stats.kernels import KERNELS, Kernel, squared_distances

Mean: TypeAlias = Callable[[Array], ArrayLike] | ArrayLike

MAX_INPUTS = 10_000  # distinct inputs, and queries of a full covariance: a matrix of 800 MB
_KEPT_FACTORS = 2**27  # 1 GiB; more than that are made anew, one at a time, when needed


@dataclass(frozen=True, eq=False, init=False)
class GaussianProcess:
    """A distribution over functions: the prior as built, the posterior from :meth:`fit`.

    Outputs are independent, and share the kernel and its length scales.

    Attributes:
        kernel: "rbf", "matern12", "matern32" or "matern52".
        mean: The prior mean: a number, one an output, or a function of (n_points, n_inputs).
        length_scale: A number, or one an input dimension.
        variance: The kernel's ``σ²``: a number, or one an output.
        noise: The variance of an observation about the function: a number, or one an output.
    """

    kernel: str
    mean: Callable[[Array], ArrayLike] | Array | float
    length_scale: Array | float
    variance: Array | float
    noise: Array | float
    _posterior: _Solution | None = field(default=None, repr=False)

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        mean: Mean | None = None,
        length_scale: ArrayLike | None = None,
        variance: ArrayLike | None = None,
        noise: ArrayLike | None = None,
    ) -> None:
        vars(self).update(
            kernel=checks.choice(kernel, "kernel", KERNELS),
            mean=mean if callable(mean) else _setting(mean, "mean", 0.0, -np.inf),
            length_scale=_setting(length_scale, "length_scale", 1.0, 1e-300),
            variance=_setting(variance, "variance", 1.0, 1e-300),
            noise=_setting(noise, "noise", 0.0, 0.0),
        )

    @classmethod
    def fit(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        *,
        kernel: str = "rbf",
        mean: Mean | None = None,
        length_scale: ArrayLike | None = None,
        variance: ArrayLike | None = None,
        noise: ArrayLike | None = None,
    ) -> GaussianProcess:
        """The posterior. A hyperparameter left ``None`` maximises the marginal likelihood.

        Args:
            x: Shape (n_rows, n_inputs), or (n_rows,). Repeated inputs cost as much as one.
            y: Shape (n_rows, n_outputs), or (n_rows,).
            mean: If not given, zero; but where the variance is learned, the average of ``y``.
        """
        prior = cls(
            kernel=kernel, mean=mean, length_scale=length_scale, variance=variance, noise=noise
        )
        if not finite(x, "x").size and not finite(y, "y").size:
            return prior
        x, y = checks.table(x, "x"), checks.table(y, "y")
        if len(x) != len(y):
            raise LfdError(f"x has {len(x)} rows and y has {len(y)}. Give one row of y for each.")
        center = prior.mean
        if mean is None and variance is None:
            center = _plain(y[0] + (y - y[0]).mean(axis=0))
        data = Replicates.of(x, y - _evaluate(center, x, y.shape[1]))
        count(len(data.x), "The number of distinct inputs (thin or round them)", 1, MAX_INPUTS)
        scales = _each(prior.length_scale, x.shape[1], "length_scale", "input dimension")
        variances = _each(prior.variance, y.shape[1], "variance", "output")
        noises = _each(prior.noise, y.shape[1], "noise", "output")
        ratio, function = np.maximum(noises / variances, data.least_ratio), KERNELS[prior.kernel]
        if length_scale is None or variance is None or noise is None:
            given = (None if variance is None else variances, None if noise is None else noises)
            search = LengthScaleSearch(data, function, Evidence(data, *given))
            scales = search.length_scale() if length_scale is None else scales
            _, ratio, variances = search.profile(scales)
        return unchecked(
            cls,
            kernel=prior.kernel,
            mean=center,
            length_scale=_plain(scales) if length_scale is None else prior.length_scale,
            variance=_plain(variances) if variance is None else prior.variance,
            noise=_plain(ratio * variances) if noise is None else prior.noise,
            _posterior=_Solution(data, function, scales, ratio, variances),
        )

    @property
    def log_marginal_likelihood(self) -> float:
        """``log p(y | x)``, summed over the outputs; zero for the prior."""
        return self._posterior.log_likelihood if self._posterior else 0.0

    def predict(self, x: ArrayLike) -> ProcessPrediction:
        """The function, without noise, at ``x``: (n_queries, n_inputs), or a vector."""
        if self._posterior:
            data = self._posterior.data
            x, n_outputs = checks.points(x, data.x.shape[1], "x"), data.y.shape[1]
            mean = _evaluate(self.mean, x, n_outputs) + self._posterior.mean(x)
        else:
            x = finite(x, "x")
            n_inputs = x.shape[1] if x.ndim == 2 else np.size(self.length_scale)
            _each(self.length_scale, n_inputs, "length_scale", "input dimension")
            x = checks.points(x, n_inputs, "x")
            mean = _evaluate(self.mean, x, np.size(self.variance) if np.ndim(self.variance) else 0)
        return ProcessPrediction(self, x, mean)

    def sample(self, x: ArrayLike, n: int = 1, rng: Seed = None) -> Array:
        """Functions drawn at ``x``, (n, n_queries, n_outputs)."""
        at = self.predict(x)
        white = checks.generator(rng).standard_normal((*at.mean.T.shape, count(n, "n", 0)))
        return at.mean + (square_root(at.covariance) @ white).T


class ProcessPrediction:
    """A process at some inputs. The spread is worked out on first use.

    Attributes:
        mean: Shape (n_queries, n_outputs).
    """

    def __init__(self, process: GaussianProcess, x: Array, mean: Array) -> None:
        self._process, self._x = process, x
        self.mean: Array = read_only(mean)

    @cached_property
    def std(self) -> Array:
        """Shape (n_queries, n_outputs)."""
        left = np.ones_like(self.mean)
        if posterior := self._process._posterior:
            for outputs, rows, white in posterior.explained(self._x, 512):
                left[rows, outputs] -= np.einsum("nq,nq->q", white, white)[:, None]
        return read_only(np.sqrt(np.maximum(left, 0.0) * self._process.variance))

    @cached_property
    def covariance(self) -> Array:
        """Between the queries, (n_outputs, n_queries, n_queries)."""
        process, x = self._process, self._x
        count(len(x), "The number of queries of a covariance or a sample", 1, MAX_INPUTS)
        scaled = (x - x[0]) / process.length_scale
        prior = KERNELS[process.kernel](squared_distances(scaled, scaled))
        left = np.tile(prior, (self.mean.shape[1], 1, 1))
        if process._posterior:
            for outputs, _, white in process._posterior.explained(x, len(x)):
                left[outputs] -= white.T @ white
        return read_only(left * np.reshape(process.variance, (-1, 1, 1)))


class _Solution:
    """The data solved against ``K + ρI``. Outputs with the same ``ρ`` share one factor."""

    def __init__(
        self, data: Replicates, kernel: Kernel, length_scale: Array, ratio: Array, variance: Array
    ) -> None:
        from scipy.linalg.lapack import dpotrs

        self.data, self._kernel, self._length_scale, self._ratio = data, kernel, length_scale, ratio
        self._factors: dict[float, Array] = {}
        self._alpha, log_det = np.empty_like(data.y), np.empty_like(ratio)
        for outputs, lower in self._groups():
            self._alpha[:, outputs] = dpotrs(lower, data.y[:, outputs], lower=True)[0]
            log_det[outputs] = 2 * np.log(lower.diagonal()).sum()
        misfit = (data.y * self._alpha).sum(axis=0) + data.scatter / ratio
        log_det += (data.n_rows - len(data.x)) * np.log(ratio)
        self.log_likelihood = -float(deviance(misfit, log_det, variance, data.n_rows).sum()) / 2

    def mean(self, x: Array) -> Array:
        """``k(x, X) (K + ρI)⁻¹ y``, (n_queries, n_outputs)."""
        mean = np.empty((len(x), len(self._ratio)))
        for rows in blocks(len(x), len(self.data.x)):
            mean[rows] = self._cross(x[rows]) @ self._alpha
        return mean

    def explained(self, x: Array, size: int) -> Iterator[tuple[Mask, slice, Array]]:
        """``L⁻¹ k(X, x)``, for each group of outputs and each run of ``size`` queries."""
        from scipy.linalg.lapack import dtrtrs

        for outputs, lower in self._groups():
            for start in range(0, len(x), size):
                rows = slice(start, start + size)
                yield outputs, rows, dtrtrs(lower, self._cross(x[rows]).T, lower=True)[0]

    def _cross(self, x: Array) -> Array:
        return self.data.cross(self._kernel, self._length_scale, x)

    def _groups(self) -> Iterator[tuple[Mask, Array]]:
        from scipy.linalg import cholesky

        ratios, matrix = set(self._ratio.tolist()), None
        for ratio in ratios:
            if (lower := self._factors.get(ratio)) is None:
                if matrix is None:
                    matrix = self.data.matrix(self._kernel, self._length_scale)
                np.fill_diagonal(matrix, np.square(self.data.roots) + ratio)
                lower = cholesky(matrix.T, lower=True, check_finite=False)
                if (len(self._factors) + 1) * lower.size <= _KEPT_FACTORS:
                    self._factors[ratio] = lower
            yield self._ratio == ratio, lower


def _setting(values: ArrayLike | None, name: str, default: float, least: float) -> Array | float:
    """A caller's number or list of numbers."""
    array = finite(default if values is None else values, name)
    if array.ndim > 1 or not array.size:
        raise LfdError(f"{name} must be a number or a list of numbers, not of shape {array.shape}.")
    if array.min() < least:
        raise LfdError(f"{name} must be {'positive' if least else 'zero or more'}, not {values!r}.")
    return _plain(array)


def _plain(values: Array) -> Array | float:
    return float(values.item()) if values.size == 1 else values


def _each(values: Array | float, n: int, name: str, what: str) -> Array:
    if np.size(values) not in (1, n):
        raise LfdError(f"{name} has {np.size(values)} values. Give one, or {n}: one an {what}.")
    return np.full(n, values)


def _evaluate(mean: Mean, x: Array, n_outputs: int) -> Array:
    """The prior mean at ``x``, (n_points, n_outputs); with 0 outputs, as many as it gives."""
    values = finite(mean(x), "The result of mean") if callable(mean) else np.atleast_2d(mean)
    if values.ndim < 2:
        values = values.reshape((-1, 1) if values.size == len(x) > 1 else (1, -1))
    shape = (len(x), n_outputs or values.shape[1])
    if values.ndim > 2 or len(values) not in (1, len(x)) or values.shape[1] not in (1, shape[1]):
        raise LfdError(f"mean gives shape {values.shape}, where (n_points, n_outputs) is {shape}.")
    return np.full(shape, values, dtype=np.float64)
