"""Learning a Gaussian process's length scales, by maximum marginal likelihood."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfd.arrays import Array
from lfd.stats.evidence import (
    Evidence,
    Profile,
    Replicates,
    Spectrum,
    join_spectra,
    spectrum,
    split_by_symmetry,
)
from lfd.stats.kernels import Kernel, rbf, squared_distances
from lfd.stats.threads import one_thread

EXACT_INPUTS = 1000  # more are learned from in runs of at most this many, taken as independent
_STRIDE = 1.25  # of the scan, in log length scale
_LONGEST = 20.0  # times the inputs' extent


class LengthScaleSearch:
    """The likelihood of some observations as a function of the length scales."""

    def __init__(self, data: Replicates, kernel: Kernel, evidence: Evidence) -> None:
        self._data, self._kernel, self._evidence = data, kernel, evidence
        n_runs = -(-len(data.x) // EXACT_INPUTS)
        size = -(-len(data.x) // n_runs)
        self._runs = [slice(start, start + size) for start in range(0, len(data.x), size)]
        extent = np.ptp(data.x, axis=0)
        self._extent: Array = np.where(extent > 0, extent, 1.0)
        self._x = (data.x - data.x[0]) / self._extent
        grid = np.linspace(self._x[0], self._x[-1], len(data.x))
        self._even = size > 32 and np.abs(self._x - grid).max() < 1e-14 and not np.ptp(data.roots)

    @one_thread
    def profile(self, length_scale: Array) -> Profile:
        """The best variance and noise at these length scales."""
        parts = [
            spectrum(matrix, y, smooth=self._kernel is rbf)
            for rows in self._runs
            for matrix, y in self._blocks(length_scale, rows)
        ]
        return self._evidence.profile(join_spectra(parts, self._data.scatter))

    @one_thread
    def length_scale(self) -> Array:
        """One for each input dimension: a scan of their common size, then each on its own."""
        if len(self._x) == 1 or not self._evidence.informative.any():
            return self._extent
        low, high = np.log(self._spacing() / 2), np.log(_LONGEST)
        size = _minimum(lambda log: self.profile(np.exp(log) * self._extent).deviance, low, high)
        logs = np.full(len(self._extent), size)
        if len(logs) > 1:
            from scipy.optimize import minimize

            # An input that does not matter needs a length scale far beyond its extent.
            bounds, options = [(low - 3, high + 7)] * len(logs), {"ftol": 1e-6, "gtol": 1e-4}
            logs = minimize(self._slope, logs, jac=True, bounds=bounds, options=options).x
        scales: Array = self._extent * np.exp(logs)
        return scales

    def _slope(self, logs: Array) -> tuple[float, Array]:
        """The deviance a row, and its gradient ``tr((A⁻¹ − α αᵀ / variance) ∂K)``."""
        data, scale, used = self._data, np.exp(logs), self._evidence.informative
        parts, bases = [], []
        for rows in self._runs:
            values, vectors = np.linalg.eigh(data.matrix(self._kernel, scale * self._extent, rows))
            projections = vectors.T @ data.y[rows]
            parts.append(Spectrum(values, np.square(projections), np.zeros_like(data.scatter)))
            bases.append((np.maximum(values, 0.0), vectors, projections[:, used]))
        best = self._evidence.profile(join_spectra(parts, data.scatter))
        gradient = np.zeros(len(logs))
        for rows, (values, vectors, projections) in zip(self._runs, bases, strict=True):
            gains = 1 / (values[:, None] + best.ratio[used])
            alpha = vectors @ (gains * projections) / np.sqrt(best.variance[used])
            weight = (vectors * gains.sum(axis=1)) @ vectors.T - alpha @ alpha.T
            x = self._x[rows] / scale
            weight *= _steepness(self._kernel, squared_distances(x, x))
            weight *= np.outer(data.roots[rows], data.roots[rows])
            gradient += [np.vdot(weight, np.square(column[:, None] - column)) for column in x.T]
        return best.deviance / data.n_rows, gradient / data.n_rows

    def _spacing(self) -> float:
        """The usual distance to the nearest other input."""
        x = self._x[self._runs[0]]
        nearest = (squared_distances(x, x) + np.diag(np.full(len(x), np.inf))).min(axis=1)
        return max(float(np.sqrt(np.sort(nearest)[len(x) // 2])), 1e-6)

    def _blocks(self, length_scale: Array, rows: slice) -> list[tuple[Array, Array]]:
        """Independent parts of a run's kernel matrix, each with its outputs."""
        data, y = self._data, self._data.y[rows]
        if not self._even:
            return [(data.matrix(self._kernel, length_scale, rows), y)]
        # On an even grid the matrix repeats its first row, shifted.
        first = data.cross(self._kernel, length_scale, data.x[rows][:1], rows)[0] * data.roots[0]
        return split_by_symmetry(
            sliding_window_view(np.append(first[:0:-1], first), len(y))[::-1], y
        )


def _steepness(kernel: Kernel, squares: Array) -> Array:
    """``−2 dk/d(r²)``, by a central difference."""
    squares = np.maximum(squares, 1e-30)
    return (kernel(squares * (1 - 1e-4)) - kernel(squares * (1 + 1e-4))) / (1e-4 * squares)


def _minimum(cost: Callable[[float], float], low: float, high: float) -> float:
    """The whole range is scanned, as the likelihood often has several peaks; parabolas finish."""
    scan: list[float] = np.linspace(low, high, int((high - low) / _STRIDE) + 2).tolist()
    seen = {point: cost(point) for point in scan}
    for _ in range(10):
        best = min(seen, key=seen.__getitem__)
        _, b, c = sorted(seen, key=lambda point: abs(point - best))[:3]
        slope = (seen[b] - seen[best]) / (b - best)
        curvature = ((seen[c] - seen[best]) / (c - best) - slope) / (c - b)
        below = max((point for point in seen if point < best), default=best)
        above = min((point for point in seen if point > best), default=best)
        trial = (best + b) / 2 - slope / (2 * curvature) if curvature > 0 else np.nan
        settled = abs(trial - best) < 0.005 or curvature * (trial - best) ** 2 < 0.02
        # A parabola through far points can agree with a poor best one by chance.
        if (settled and abs(b - best) < 0.25) or (
            best in (low, high) and not below < trial < above
        ):
            break
        if settled or not below < trial < above:
            far = max(below, above, key=lambda point: abs(point - best))
            trial = best + (far - best) / (8 if settled else 3)
        seen[trial] = cost(trial)
    return min(seen, key=seen.__getitem__)
