"""The shortest ``z`` that meets linear rows: the quadratic programme behind every detour."""

import numpy as np

from lfd.arrays import Array, Mask
from lfd.stats.qp import solve_qp

IMMOVABLE = 1e-9
"""A row that is shorter than this does not depend on ``z``."""


class Subspace:
    """All ``z`` with ``rows @ z = values``; in the least-squares sense where rows repeat.

    Attributes:
        nearest: The shortest of them.
    """

    def __init__(self, rows: Array, values: Array) -> None:
        axes, singular, left = np.linalg.svd(rows.T, full_matrices=False)
        rank = int((singular > max(IMMOVABLE, 1e-7 * singular.max(initial=0.0))).sum())
        self._axes = axes[:, :rank]
        self.nearest: Array = self._axes @ (left[:rank] @ values / singular[:rank])

    def restrict(self, rows: Array, least: Array) -> tuple[Array, Array]:
        """``rows @ z ≥ least`` as rows on a step from ``nearest`` within the subspace."""
        return rows - rows @ self._axes @ self._axes.T, least - rows @ self.nearest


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
    # The shortest z lies in the span of the rows, which is all that the solver has to see.
    span, design = np.linalg.qr(rows.T)
    y = solve_qp(design.T, least / unit, tolerance=1e-11)
    return None if y is None else np.asarray(unit * span @ y)
