"""Quadratic programmes, by the dual active-set method of DAQP (Arnström et al., 2022)."""

import numpy as np

from lfd.arrays import Array

_UNBOUNDED = 1e30  # DAQP's infinity


def solve_qp(
    rows: Array,
    lower: Array | float = -np.inf,
    upper: Array | float = np.inf,
    *,
    gradient: Array | None = None,
    box: tuple[Array, Array] | None = None,
    tolerance: float = 1e-6,
    dual: bool = False,
) -> Array | None:
    """Minimise ``‖x‖² / 2 + gradient @ x`` with ``lower ≤ rows @ x ≤ upper``; None if infeasible.

    Args:
        rows: Shape (n_rows, n_variables).
        box: Lower and upper bounds on ``x`` itself.
        tolerance: How far a row may be broken. It is absolute, so scale rows and bounds near 1.
        dual: Return the multipliers in place of ``x``, which is their sum of the rows.
    """
    import daqp

    n_rows, n = rows.shape
    bounds = np.empty((2, n_rows))
    bounds[0], bounds[1] = lower, upper
    if box is not None:
        bounds = np.hstack([box, bounds])
    low, high = bounds.clip(-_UNBOUNDED, _UNBOUNDED)
    linear = np.zeros(n) if gradient is None else gradient
    x, _, status, info = daqp.solve(
        np.eye(n), linear, np.ascontiguousarray(rows), high, low, primal_tol=tolerance
    )
    return np.asarray(-info["lam"] if dual else x) if status == 1 else None
