"""The shortest ``z`` that meets linear rows: the quadratic programme behind every detour."""

import numpy as np

from lfd.arrays import Array, Mask
from lfd.stats.qp import solve_qp

IMMOVABLE = 1e-9
"""A row that is shorter than this does not depend on ``z``."""

_RIDGE = 2e-15
# Of the largest right-hand side: if the ridge takes up more, the rows contradict each other.
_MOST_RIDGE_SHARE = 1e-6


class Equalities:
    """Equality rows on ``z``, which are met in the least-squares sense where they repeat."""

    def __init__(self, rows: Array) -> None:
        axes, singular, left = np.linalg.svd(rows.T, full_matrices=False)
        rank = int((singular > max(IMMOVABLE, 1e-7 * singular.max(initial=0.0))).sum())
        self.rows, self._axes = rows, axes[:, :rank]
        self._inverse = left[:rank] / singular[:rank, None]

    def nearest(self, values: Array) -> Array:
        """The shortest ``z`` with ``rows @ z = values``."""
        return np.asarray(self._axes @ (self._inverse @ values))

    def restrict(self, rows: Array) -> Array:
        """Other rows, as they act on steps that leave these unchanged."""
        return np.asarray(rows - rows @ self._axes @ self._axes.T)


def immovable(rows: Array) -> Mask:
    """The rows that do not depend on ``z``."""
    return np.asarray(np.einsum("nk,nk->n", rows, rows) < IMMOVABLE**2)


def least_norm(rows: Array, least: Array) -> Array | None:
    """The shortest ``z`` with ``rows @ z ≥ least``, if there is one. No row may be immovable."""
    if not (least > 0).any():
        return np.zeros(rows.shape[1])
    size = np.sqrt(np.einsum("nk,nk->n", rows, rows))
    rows, least = rows / size[:, None], least / size
    unit = least.max()
    if len(rows) >= rows.shape[1]:
        z = solve_qp(rows, least / unit, tolerance=1e-11)
        return None if z is None else unit * z
    # The shortest z is a sum of the rows, so a root of their Gram matrix is all that the solver
    # has to see. Rows of neighbouring points nearly repeat, hence the rounding's worth of ridge.
    gram = rows @ rows.T
    gram.flat[:: len(gram) + 1] += (ridge := _RIDGE * len(gram))
    weights = solve_qp(np.linalg.cholesky(gram), least / unit, tolerance=1e-11, dual=True)
    if weights is None:
        return None
    return None if ridge * np.abs(weights).max() > _MOST_RIDGE_SHARE else unit * weights @ rows
