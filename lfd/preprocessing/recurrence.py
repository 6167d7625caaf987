"""Where a path comes back to itself: the diagonals of its recurrence plot (Eckmann et al., 1987).

Paths are compared at even steps of arc length, so pauses and changes of speed play no part.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfd.arrays import Array
from lfd.motion.noise import grid_noise
from lfd.motion.resampling import linear, thin_by_distance

_FINEST = 0.01  # of a path's extent: smaller moves add nothing to its length
_PER_TURN = 20  # samples for each full turn of the tangent
_LAGS = np.arange(6, 400)  # samples that a lap may have
_EDGES = np.unique(np.geomspace(6, 400, 40).astype(np.intp)) - 6  # of bands of those, 11% wide
_PARALLEL = 0.5  # the cosine between tangents a lap apart, less half the gap's share of it
_FUNDAMENTAL = 0.65  # of the best score: a shorter lap that is this good is the true one
_CLEAR = 8.0  # times the resolution: the shortest lap
_GAP = 0.2  # of a lap: a path that comes this near to closing is a loop
_LEAST_SCORE = 0.2  # for each step of a lap, which a retraced stretch must add up to
_KINK, _WHOLE = 0.08, 0.2  # in such shares: the cost of a kink; the gain of using the whole path
_OFF_CENTRE = 0.3  # off the score of a stretch's first lap and its last
_SHORTEST = 0.3  # of the path, for a lap that is not retraced


class Polyline(NamedTuple):
    """A path as a polyline without its noise.

    Args:
        length: Up to each vertex.
        turning: The total curvature up to each edge, over 2π. A closed curve has at least 1.
        vertices: Each one's time, then its position; shape (n_vertices, 1 + n_columns).
        resolution: The least move that stands out from the noise.
    """

    length: Array
    turning: Array
    vertices: Array
    resolution: float

    @classmethod
    def of(cls, duration: float, path: Array) -> Polyline:
        """From positions at even times, shape (n_steps, n_columns)."""
        noise = math.hypot(*grid_noise(path.T[None]))
        extent = math.hypot(*np.ptp(path, axis=0))
        resolution = max(_FINEST * extent, 3 * noise)
        least = min(resolution, 3 * _FINEST * extent)  # coarse samples of a quick loop look noisy
        kept = thin_by_distance(path, least)
        kept += [len(path) - 1] * (kept[-1] < len(path) - 1)
        moves = np.diff(path[kept], axis=0)
        steps = np.sqrt((moves * moves).sum(axis=1)) + 1e-12
        cosines = (moves[1:] * moves[:-1]).sum(axis=1) / (steps[1:] * steps[:-1])
        turning = np.append(0.0, np.arccos(cosines.clip(-1.0, 1.0)).cumsum() / (2 * np.pi))
        time = np.array(kept) * duration / (len(path) - 1)
        return cls(
            np.append(0.0, steps.cumsum()), turning, np.column_stack([time, path[kept]]), resolution
        )

    def sample(self, step: float) -> tuple[Array, Array]:
        """The times and the positions at even steps of arc length."""
        at = np.linspace(0.0, self.length[-1], max(round(self.length[-1] / step), 2) + 1)
        rows = linear(self.length, self.vertices, at)
        return rows[:, 0], rows[:, 1:]


class Recurrence(NamedTuple):
    """A stretch of a path in which it goes round, in arc length.

    Args:
        lap: The length of one lap.
        best: Where the lap begins that closes best.
        gap: Between that lap's ends, as a share of it.
    """

    begin: float
    end: float
    lap: float
    best: float
    gap: float

    @property
    def n_laps(self) -> float:
        """Roughly."""
        return (self.end - self.begin) / self.lap


def find_recurrences(arc: Polyline) -> tuple[Recurrence | None, Recurrence | None]:
    """The longest stretch that retraces itself for half a lap or more, and the best closed lap."""
    # The loop may be small beside the way to it, so the length of a typical turn sets the step.
    passed = np.interp(np.arange(0.5, arc.turning[-1], 0.25), arc.turning, arc.length[:-1])
    turns = np.sort(np.append(passed[4:] - passed[:-4], arc.length[-1]))
    n_steps = int(np.clip(_PER_TURN * arc.length[-1] / turns[(len(turns) - 1) // 2], 64, 20_000))
    points = arc.sample(step := arc.length[-1] / n_steps)[1]
    points, lags = points - points.mean(axis=0), _LAGS[: n_steps + 1 - _LAGS[0]]
    squares, tangents = (points * points).sum(axis=1), unit_tangents(points)

    def later(values: Array, fill: float) -> Array:
        padded = np.concatenate([values, np.full((lags[-1], *values.shape[1:]), fill)])
        return sliding_window_view(padded[lags[0] :], len(lags), axis=0)

    apart = squares[:, None] + later(squares, 1e6) - 2 * (points[:, None] @ later(points, 0))[:, 0]
    gaps = np.sqrt(np.abs(apart)) / (lags * step)
    gaps[:, lags * step < _CLEAR * arc.resolution] = 1.0
    cosines = (tangents[:, None] @ later(tangents, 0))[:, 0]
    scores = cosines - gaps / 2 - _PARALLEL
    return _find_retraced(scores, gaps, step), _find_closed(cosines, gaps, step)


def _find_retraced(scores: Array, gaps: Array, step: float) -> Recurrence | None:
    lags = _LAGS[: scores.shape[1]]
    # Laps differ in length, so each band of lags counts with its best one at every step.
    edges = _EDGES[len(lags) > _EDGES]
    pooled = np.maximum.reduceat(scores, edges, axis=1)
    pooled = np.maximum(np.maximum(pooled[:, :-2], pooled[:, 1:-1]), pooled[:, 2:]).clip(-1.0)
    # The best run in each band, by Kadane's algorithm.
    totals = np.vstack([0 * pooled[:1], pooled.cumsum(axis=0)])
    gains = totals - np.minimum.accumulate(totals)
    gain = gains.max(axis=0)
    gain[gain < _LEAST_SCORE * lags[edges[1:-1]]] = 0.0
    if not gain.any():
        return None
    band = int((gain >= _FUNDAMENTAL * gain.max()).argmax())
    band += int(gain[band : band + 3].argmax())
    last = int(gains[:, band].argmax())
    steps = np.arange(totals[:last, band].argmin(), last)
    own = edges[band] + scores[steps, edges[band] : [*edges, None][band + 3]].argmax(axis=1)
    lap = float(np.median(lags[own]))
    if len(steps) < lap / 2:
        return None
    # The best lap has the usual length, and lies far from the approach and the retreat.
    odd = np.abs(lags[own] / lap - 1) + np.abs(np.linspace(-_OFF_CENTRE, _OFF_CENTRE, len(steps)))
    best = int((scores[steps, own] - odd).argmax())
    marks = step * np.array([steps[0], steps[-1] + lags[own[-1]], lags[own[best]], steps[best]])
    return Recurrence._make([*marks.tolist(), float(gaps[steps[best], own[best]])])


def _find_closed(cosines: Array, gaps: Array, step: float) -> Recurrence | None:
    lags, n_steps = _LAGS[: gaps.shape[1]], len(gaps)
    # Where a figure of eight crosses itself, it has closed only half a lap.
    misses = gaps + _KINK * (1 - cosines) - _WHOLE * lags / n_steps + (lags < _SHORTEST * n_steps)
    best, lag = np.unravel_index(misses.argmin(), misses.shape)
    if gaps[best, lag] > _GAP:
        return None
    begin, lap = float(best * step), float(lags[lag] * step)
    return Recurrence(begin, begin + lap, lap, begin, float(gaps[best, lag]))


def unit_tangents(points: Array) -> Array:
    """At even steps of arc length. They are shorter at a cusp, which has no direction."""
    chords = np.gradient(points, axis=0)
    lengths = np.linalg.norm(chords, axis=1, keepdims=True)
    return np.asarray(chords / np.maximum(lengths, 0.7 * lengths.max() + 1e-300))
