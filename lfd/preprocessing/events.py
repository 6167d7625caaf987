"""Events that happen in every demo, and the matching of each demo's candidates for them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask

_LEVELS = 40  # into which a signal's range is quantised, which hides its noise


class Event(NamedTuple):
    """A keypoint before alignment.

    Attributes:
        times: When it begins and ends by each demo's own clock, shape (n_demos, 2).
    """

    kind: str
    times: Array
    channels: tuple[str, ...] = ()


def quorum(n_demos: int) -> int:
    """How many demos must show a feature for it to be shared. A few may be missed in noise."""
    return n_demos - n_demos // 4


def match(phases: Sequence[Array], tolerance: float) -> Indices:
    """Match candidates by mutual nearest neighbours with a demo that has a typical number of them.

    Args:
        phases: Of each demo's candidates.

    Returns:
        For each feature that a quorum shares, its index in each demo or -1; (n_features, n_demos).
    """
    counts = np.array([len(each) for each in phases])
    if np.count_nonzero(counts) < quorum(len(phases)):
        return np.empty((0, len(phases)), np.intp)
    reference = phases[np.argsort(counts, kind="stable")[len(phases) // 2]]
    found = np.full((len(reference), len(phases)), -1)
    for index in np.flatnonzero(counts).tolist():
        distances = np.abs(reference[:, None] - phases[index])
        nearest = distances.argmin(axis=1)
        mutual = distances.argmin(axis=0)[nearest] == np.arange(len(reference))
        found[:, index] = np.where(mutual & (distances.min(axis=1) < tolerance), nearest, -1)
    return np.asarray(found[(found >= 0).sum(axis=1) >= quorum(len(phases))])


def find_extremes(signal: Array, prominences: Sequence[float]) -> list[Indices]:
    """For each prominence, the peaks and valleys in turn of a signal with a range of about 1."""
    steps = np.diff(np.round(signal * _LEVELS))
    rows = np.flatnonzero(steps)
    reversals = np.flatnonzero(steps[rows[1:]] * steps[rows[:-1]] < 0)
    if not rows.size:
        return [np.zeros(1, np.intp)] * len(prominences)
    # The stretches over which the quantised signal stays at each of its extremes.
    firsts = [0, *(rows[reversals] + 1).tolist(), rows[-1] + 1]
    lasts = [rows[0], *rows[reversals + 1].tolist(), len(signal) - 1]
    sign = np.sign(steps[rows[0]]) * (-1) ** np.arange(len(firsts))
    extremes_at = np.array(
        [a + (s * signal[a : b + 1]).argmin() for a, b, s in zip(firsts, lasts, sign, strict=True)]
    )
    return [extremes_at[_alternate(signal[extremes_at].tolist(), each)] for each in prominences]


def _alternate(levels: list[float], prominence: float) -> list[int]:
    low = high = direction = 0
    extremes = []
    for index, level in enumerate(levels):
        low = index if level < levels[low] else low
        high = index if level > levels[high] else high
        if direction <= 0 and level - levels[low] > prominence:
            extremes.append(low)
            direction, high = 1, index
        elif direction >= 0 and levels[high] - level > prominence:
            extremes.append(high)
            direction, low = -1, index
    return [*extremes, high if direction > 0 else low]


def find_runs(mask: Mask) -> Indices:
    """The first and the last index of each run of true values, shape (n_runs, 2)."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return np.asarray(np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2) - [0, 1])
