"""Fitting a mixture: units, starts, restarts and the number of components."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite
from lfd.errors import LfdError
from lfd.progress import track
from lfd.stats.em import Components, EmResult, Tolerance, em_steps
from lfd.stats.starts import STARTS, kmeans, merge_components, subsample

_COUNTS = (*range(1, 11), 12, 15, 18, 22, 27, 33, 40, 50, 64)
_PATIENCE = 3  # counts tried past the best one
_SURPLUS_STEPS = 15
_SAMPLE_STEPS = 100


class Training:
    """A table in the units that EM works in, with the settings of one fit."""

    def __init__(
        self, x: Array, covariance: str, regularization: ArrayLike, max_iter: int, tol: Tolerance
    ) -> None:
        self._max_iter, self._tol = max_iter, tol
        # Measuring from the first row leaves a constant column at exactly zero.
        columns = np.subtract(x.T, x[0][:, None], order="C")
        shift = columns.mean(axis=1)
        columns -= shift[:, None]
        std = np.sqrt(np.einsum("dn,dn->d", columns, columns) / len(x))
        std[std == 0] = 1.0
        self._standard = columns * (1 / std[:, None])
        self._center = x[0] + shift
        self._unit = std * np.sqrt(_floors(regularization, len(std)))
        self.rows = em_steps(np.multiply(columns, 1 / self._unit[:, None], out=columns), covariance)

    def from_start(
        self, init: str, n_init: int, rng: np.random.Generator, n_components: int
    ) -> EmResult:
        """The most likely of ``n_init`` runs; fewer components where distinct rows are fewer."""
        if len(np.unique(self._standard[0])) < n_components:
            n_components = min(n_components, np.unique(self._standard, axis=1).shape[1])
        # Time slices are always the same, so their restarts come from k-means++.
        inits = [init] + ["kmeans++" if init == "time" else init] * (n_init - 1)
        starts = (self._start(name, n_components, rng) for name in inits)
        runs = (self.rows.run(start, self._max_iter, self._tol) for start in starts)
        return max(runs, key=lambda run: run.history[-1])

    def _start(self, init: str, n_components: int, rng: np.random.Generator) -> Components:
        """The named start. On many rows it is first improved on a sample, where steps are cheap."""
        rows, standard = self.rows, self._standard
        if n_components == 1:
            return rows.single
        size = max(15 * n_components * (rows.n_dims + 5), 1000)
        sampled = self._tol is not None and rows.n_rows > 2 * size
        if sampled:
            chosen, weights = subsample(standard, size, rng)
            rows = em_steps(rows.columns[:, chosen], rows.covariance, weights)
            standard = standard[:, chosen]
        # Too many components, merged, leave fewer of them wasted than a start with just enough.
        # That takes rows for all of them, and memory for every pair.
        ample = rows.n_rows >= 15 * n_components * (rows.n_dims + 1)
        affordable = n_components <= min(_COUNTS[-1], 2000 / rows.n_dims)
        if init == "auto" and rows.covariance == "full" and ample and affordable:
            surplus = rows.from_labels(kmeans(standard, 2 * n_components, rng))
            # Steps are dear in many dimensions, and a few components have little to sort out.
            if steps := min(n_components, _SURPLUS_STEPS) * (4 * n_components > rows.n_dims):
                surplus = rows.run(surplus, steps, "auto").components
            start = merge_components(surplus, n_components)
        else:
            start = rows.from_labels(STARTS[init](standard, n_components, rng))
        return rows.run(start, _SAMPLE_STEPS, "auto").components if sampled else start

    def from_mixture(self, weights: Array, means: Array, covariances: Array) -> EmResult:
        """EM from parameters in the caller's units, first brought to the form being fitted."""
        if means.shape[1] != self.rows.n_dims:
            raise LfdError(
                f"init has {means.shape[1]} dimensions and x has {self.rows.n_dims}; "
                "they must agree."
            )
        matrices = covariances / np.outer(self._unit, self._unit)
        if self.rows.covariance == "diagonal":
            matrices *= np.eye(self.rows.n_dims)
        elif self.rows.covariance == "tied":
            matrices[:] = np.tensordot(weights, matrices, 1)
        used = weights > 0
        means = (means - self._center) / self._unit
        start = Components.floored(weights[used], means[used], matrices[used])
        return self.rows.run(start, self._max_iter, self._tol)

    def by_bic(self, fit: Callable[[int], EmResult]) -> EmResult:
        """The run with the lowest BIC: over rising counts, then among the best's neighbours."""
        runs: dict[int, EmResult] = {}

        def bic(n_components: int) -> float:
            if n_components not in runs:
                runs[n_components] = fit(n_components)
            return self._bic(runs[n_components])

        for index, n_components in enumerate(track(_COUNTS, "Choosing the number of components")):
            bic(n_components)
            if index - _COUNTS.index(best := min(runs, key=bic)) >= _PATIENCE:
                break
        while (better := min(best, max(best - 1, 1), min(best + 1, _COUNTS[-1]), key=bic)) != best:
            best = better
        return runs[best]

    def _bic(self, run: EmResult) -> float:
        """``p log n − 2 log L``; infinite if a component owes its density to having few rows."""
        sizes, n_rows = run.components.weights * self.rows.n_rows, self.rows.n_rows
        needed = self.rows.n_dims + 1 if self.rows.covariance == "full" else 2
        if len(sizes) > 1 and sizes.min() < needed + 0.5:
            return np.inf
        penalty = self.rows.n_parameters(len(sizes)) * np.log(n_rows)
        return float(penalty - 2 * n_rows * run.history[-1])

    def result(self, run: EmResult) -> tuple[Array, Array, Array, Array]:
        """Weights, means, covariances and history, in the caller's units."""
        return (
            run.components.weights,
            self._center + run.components.means * self._unit,
            run.components.covariances * np.outer(self._unit, self._unit),
            np.array(run.history) - np.log(self._unit).sum(),
        )


def _floors(regularization: ArrayLike, n_dims: int) -> Array:
    floors = finite(regularization, "regularization")
    if floors.shape not in ((), (n_dims,)) or floors.min() < 1e-12:
        raise LfdError(
            f"regularization must be one number or one for each of the {n_dims} columns, "
            f"1e-12 or more, not {regularization!r}."
        )
    return floors
