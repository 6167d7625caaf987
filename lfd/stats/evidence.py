"""A Gaussian process's marginal likelihood, at its best over variance and noise.

With ``ρ = noise / variance``, the eigenvalues ``λ`` of the kernel matrix and the data's squared
projections ``p`` on its eigenvectors, the deviance, −2 log likelihood, of N rows is

    Σ p / (λ + ρ) / variance + Σ log(λ + ρ) + N log(2π variance).

One decomposition at a length scale therefore serves every variance, noise and output.
"""

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.stats.algebra import LOG_2PI, blocks
from lfd.stats.kernels import Kernel, squared_distances

_MOST_VARIANCE = 1e4  # times the data's mean square; beyond it, rounding would pose as noise
_MOST_RATIO = 1e6
_STENCIL = np.array([[-1.0], [0.0], [1.0]])


class Replicates(NamedTuple):
    """Rows grouped by input: ``c`` replicates act as their average with 1/c of the noise.

    Attributes:
        x: The distinct inputs, sorted.
        roots: ``√c`` for each.
        y: ``√c`` times their averages, (n_inputs, n_outputs), so that the noise is even again.
        scatter: Each output's sum of squares about those averages.
    """

    x: Array
    roots: Array
    y: Array
    scatter: Array
    n_rows: int

    @classmethod
    def of(cls, x: Array, y: Array) -> "Replicates":
        """Group the rows."""
        order = np.lexsort(x.T[::-1])
        x, y = x[order], y[order]
        firsts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]).any(axis=1)))
        counts = np.diff(firsts, append=len(x))
        averages = np.add.reduceat(y, firsts) / counts[:, None]
        scatter = np.square(y - np.repeat(averages, counts, axis=0)).sum(axis=0)
        roots = np.sqrt(counts)
        return cls(x[firsts], roots, averages * roots[:, None], scatter, len(x))

    @property
    def least_ratio(self) -> float:
        """The smallest ``ρ`` that keeps the kernel matrix safely invertible."""
        return 1e-13 * self.n_rows

    def cross(
        self, kernel: Kernel, length_scale: Array, x: Array, rows: slice = slice(None)
    ) -> Array:
        """``k(x, X) √c``, for some or all of the inputs ``X``."""
        x, inputs = (x - self.x[0]) / length_scale, (self.x[rows] - self.x[0]) / length_scale
        matrix = np.empty((len(x), len(inputs)))
        for some in blocks(len(x), 4 * len(inputs), least=8):
            matrix[some] = kernel(squared_distances(x[some], inputs)) * self.roots[rows]
        return matrix

    def matrix(self, kernel: Kernel, length_scale: Array, rows: slice = slice(None)) -> Array:
        """``√c K √c``."""
        matrix = self.cross(kernel, length_scale, self.x[rows], rows)
        matrix *= self.roots[rows, None]
        return matrix


def deviance(misfit: Array, log_det: Array, variance: Array, n_rows: int) -> Array:
    """−2 log likelihood, from ``yᵀ (K + ρI)⁻¹ y`` and ``log |K + ρI|``."""
    return misfit / variance + log_det + n_rows * (np.log(variance) + LOG_2PI)


class Spectrum(NamedTuple):
    """Eigenvalues and squared projections, and the sum of squares where the eigenvalue is zero."""

    values: Array
    squares: Array
    rest: Array


class Profile(NamedTuple):
    """The best ``ρ`` and variance of each output, and the deviance of all."""

    deviance: float
    ratio: Array
    variance: Array


class Evidence:
    """Profiles spectra of one set of observations. A variance or noise that is given is kept."""

    def __init__(self, data: Replicates, variance: Array | None, noise: Array | None) -> None:
        self._data, self._variance = data, variance
        power = (np.square(data.y).sum(axis=0) + data.scatter) / data.n_rows
        # An output that equals its prior mean would favour the longest length scale without bound.
        self.informative = power > 0
        self._power = np.where(self.informative, power, 1e-30)
        self._noise = noise
        self._lowest = np.full(len(power), np.log(data.least_ratio))
        if noise is not None and variance is None:
            # Now the variance is noise / ρ. Below the least ρ more variance brings more noise than
            # was asked for, so it is held closer to the data's there.
            self._noise = np.maximum(noise, data.least_ratio * self._power / 100)
            share = self._noise / self._power
            least = np.maximum(share / _MOST_VARIANCE, np.minimum(share / 100, data.least_ratio))
            self._lowest = np.log(np.minimum(least, _MOST_RATIO))
        self._grid = np.arange(np.log(_MOST_RATIO), self._lowest.min() - 1, -1.0)[:, None]

    def profile(self, spectrum: Spectrum) -> Profile:
        """Search ``log ρ`` on a grid, then by ever narrower parabolas."""
        if self._noise is not None and self._variance is not None:
            best = np.log(np.maximum(self._noise / self._variance, self._data.least_ratio))
        else:
            costs = self._at(spectrum, self._grid)[0]
            best = self._grid[np.where(self._grid < self._lowest - 1, np.inf, costs).argmin(0), 0]
            for step in (0.6, 0.1):
                below, here, above = self._at(spectrum, best + step * _STENCIL)[0]
                shift = (below - above) / np.maximum(2 * (below - 2 * here + above), 1e-12)
                best = np.maximum(best + step * np.minimum(np.maximum(shift, -1), 1), self._lowest)
        cost, ratio, variance = (values[0] for values in self._at(spectrum, best[None]))
        return Profile(float(cost @ self.informative), ratio, variance)

    def _at(self, spectrum: Spectrum, log_ratio: Array) -> tuple[Array, Array, Array]:
        """Deviance, ``ρ`` and variance, for trials of shape (n_trials, 1 or n_outputs)."""
        n_rows, asked = self._data.n_rows, np.exp(log_ratio)
        ratio = np.maximum(asked, self._data.least_ratio)
        shifted = ratio[:, :, None] + spectrum.values
        misfit = np.einsum("...i,...i", 1 / shifted, spectrum.squares.T) + spectrum.rest / ratio
        log_det = np.log(shifted).sum(axis=2) + (n_rows - len(spectrum.values)) * np.log(ratio)
        if self._variance is not None:
            variance = self._variance[None]
        elif self._noise is not None:
            variance = self._noise / asked
        else:
            least, most = self._power * 1e-12, self._power * _MOST_VARIANCE
            variance = np.minimum(np.maximum(misfit / n_rows, least), most)
        return deviance(misfit, log_det, variance, n_rows), ratio, variance


def join_spectra(parts: list[Spectrum], scatter: Array) -> Spectrum:
    """The spectrum of a block-diagonal matrix, with the scatter among replicates."""
    values, squares, rests = zip(*parts, strict=True)
    by_output = np.asfortranarray(np.concatenate(squares))
    return Spectrum(np.maximum(np.concatenate(values), 0.0), by_output, scatter + sum(rests))


def spectrum(matrix: Array, y: Array, *, smooth: bool) -> Spectrum:
    """Of a kernel matrix; ``smooth`` says that its rank is likely to be low."""
    values, vectors = _low_rank(matrix) if smooth else np.linalg.eigh(matrix)
    projections = vectors.T @ y
    rest = np.square(y - vectors @ projections).sum(axis=0)
    return Spectrum(values, np.square(projections), rest)


def split_by_symmetry(matrix: Array, y: Array) -> list[tuple[Array, Array]]:
    """On an even grid, even and odd functions are independent: a quarter of the work."""
    odd, even = slice(len(y) // 2), slice((len(y) + 1) // 2)
    sums, y_sums = matrix[even, even] + matrix[::-1][even, even], (y + y[::-1])[even] / 2**0.5
    for middle in (sums, sums.T, y_sums):
        middle[odd.stop :] /= 2**0.5  # an input that is its own mirror image was counted twice
    differences = matrix[odd, odd] - matrix[::-1][odd, odd]
    return [(sums, y_sums), (differences, (y - y[::-1])[odd] / 2**0.5)]


def _low_rank(matrix: Array) -> tuple[Array, Array]:
    """The eigenpairs above rounding error, from a pivoted Cholesky factor if that is narrow."""
    from scipy.linalg.lapack import dpstrf

    factor, pivots, rank, _ = dpstrf(matrix, lower=True, tol=1e-14 * matrix.diagonal().max())
    if not 0 < rank < 0.4 * len(matrix):
        return np.linalg.eigh(matrix)
    vectors, singular, _ = np.linalg.svd(np.tril(factor[:, :rank]), full_matrices=False)
    return np.square(singular), vectors[np.argsort(pivots)]
