"""Dynamic time warping (Sakoe and Chiba, 1978) of many series at once."""

import numpy as np

from lfd.arrays import Array, Indices
from lfd.progress import track

_CELLS = 1 << 20  # of the cost matrices that are held at one time


def warping_paths(reference: Array, series: Array, penalty: float = 0.0) -> list[Indices]:
    """The matches with the least sum of squared distances; each has shape (2, n_matches).

    Args:
        reference: Shape (n_steps, n_features). Its steps are the first row of a path.
        series: Shape (n_series, n_steps, n_features).
        penalty: The cost of each move that advances only one of the two.
    """
    size, paths = max(_CELLS // (len(reference) * series.shape[1]), 1), []
    for first in track(range(0, len(series), size), "Aligning"):
        totals = _accumulate(reference, series[first : first + size], penalty)
        paths += [_backtrack(total, penalty) for total in totals.swapaxes(0, 1)]
    return paths


def _accumulate(reference: Array, series: Array, penalty: float) -> Array:
    """The least cost up to each pair, shape (1 + n_steps, n_series, 1 + n_steps).

    With ``C`` the running sum of a row's costs, the recursion along that row is a running minimum:
    ``D = C + cummin(entry - C)``. So a whole row of every series takes five array operations.
    """
    ours = np.column_stack([-2 * reference, (reference**2).sum(axis=1), np.ones(len(reference))])
    squares = (series**2).sum(axis=2, keepdims=True)
    theirs = np.concatenate([series, np.ones_like(squares), squares + penalty], axis=2)
    running = theirs.cumsum(axis=1)
    shape = (len(reference), *series.shape[:2])
    sums = (ours @ running.reshape(-1, ours.shape[1]).T).reshape(shape)
    entries = (ours @ (theirs - running).reshape(-1, ours.shape[1]).T).reshape(shape)
    totals = np.full((shape[0] + 1, shape[1], shape[2] + 1), np.inf)
    totals[0, :, 0] = 0.0
    rows = zip(
        totals[:-1, :, :-1], totals[:-1, :, 1:], totals[1:, :, 1:], entries, sums, strict=True
    )
    for diagonal, above, row, entry, total in rows:
        entry += np.minimum(diagonal - penalty, above)
        np.add(np.minimum.accumulate(entry, axis=1), total, out=row)
    return totals


def _backtrack(total: Array, penalty: float) -> Indices:
    cost, i, j = total.item, len(total) - 2, total.shape[1] - 2
    path: list[int] = []
    while i or j:
        path += i, j
        both, ours, theirs = cost(i, j) - penalty, cost(i, j + 1), cost(i + 1, j)
        if both <= ours and both <= theirs:
            i, j = i - 1, j - 1
        elif ours < theirs:
            i -= 1
        else:
            j -= 1
    return np.array([*path, 0, 0]).reshape(-1, 2)[::-1].T
