"""Where on a closed curve each demo is: a cyclic hidden Markov model, decoded by Viterbi."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.preprocessing.recurrence import Polyline, Recurrence, unit_tangents

N_STATES = 48
"""Places round the loop, at even steps of arc length."""

_REACH = 0.3  # of the loop's size: a point this far from it counts as little as one elsewhere
_SLIPS = np.array([0.4, 0.0, 0.2, 0.6])  # the cost of advancing by 0, 1, 2 and 3 states
_TURNED = 0.8  # the cost of a tangent at right angles to the loop's
_MOST_COST = 2.5  # of one step, so that a brief detour does not end the laps
_MOST_ROUNDS = 6  # of decoding, and of averaging the loop anew
_LEAST_LAPS = 0.6  # that count as following the loop
_SHOWS_DRIFT = 1.5  # laps, from which a demo's loop gets a centre of its own
_PAUSE = 6.0  # times as long as a slow step takes
_ON_LOOP = 2.5  # times a demo's median distance from the loop, within which it has arrived
_PRECISION = 0.015  # of the loop's size: the least such distance


class LapTrack(NamedTuple):
    """A demo's laps, at even steps of arc length. Distances are in the loop's size.

    Args:
        laps: The place on the loop, counted on from lap to lap.
        miss: The RMS distance from the loop.
        uneven: The spread in length between its half laps, as a share of that.
        drift: How far the loop moves in a lap.
        ends: The demo's first and last position.
        away: How far from the loop the demo gets before its laps, and after them.
        outside: The arc length of both parts, in laps.
    """

    time: Array
    laps: Array
    miss: float
    uneven: float
    drift: float
    ends: Array
    away: Array
    outside: Array

    @property
    def n_laps(self) -> float:
        """With a fraction."""
        return float(self.laps[-1] - self.laps[0])


def track_laps(
    arcs: Sequence[Polyline], found: Sequence[Recurrence | None], reference: int
) -> list[LapTrack | None]:
    """Each demo's laps of the loop that one of them shows; ``None`` for much less than a lap."""
    own = found[reference]
    assert own
    step = own.lap / N_STATES
    times, paths = zip(*(arc.sample(step) for arc in arcs), strict=True)
    tangents = [unit_tangents(path) for path in paths]
    first = min(round(own.best / step), len(paths[reference]) - N_STATES - 1)
    loop = paths[reference][max(first, 0) :][: N_STATES + 1]
    share = np.linspace(-0.5, 0.5, N_STATES + 1)[:, None]
    directions = unit_tangents(loop)[:-1]
    loop = (loop - share * (loop[-1] - loop[0]))[:-1]
    home = loop.mean(axis=0)
    loop = loop - home
    centres = [
        _track_centre(path, round(each.begin / step), round(each.end / step), each.n_laps)
        if each and each.n_laps >= _SHOWS_DRIFT and 0.4 < each.lap / own.lap < 2.5
        else home + 0 * path
        for path, each in zip(paths, found, strict=True)
    ]
    covered = 0
    for _ in range(_MOST_ROUNDS):  # a loop that drifts is followed a little further in each
        size = float(np.linalg.norm(loop - loop[:, None], axis=2).max()) + 1e-12
        offsets = [(path - centre) / size for path, centre in zip(paths, centres, strict=True)]
        stays = _decode(
            [
                (_distances(offset, loop / size) / _REACH) ** 2
                + _TURNED * (1 - tangent @ directions.T)
                for offset, tangent in zip(offsets, tangents, strict=True)
            ]
        )
        sums, counts = np.zeros((N_STATES, 2 * loop.shape[1])), np.full((N_STATES, 1), 1e-3)
        sums += 1e-3 * np.hstack([loop, directions])
        for index, (first, states) in enumerate(stays):
            rows, n_laps = slice(first, first + len(states)), np.ptp(states) / N_STATES
            if n_laps < _LEAST_LAPS:
                continue
            if n_laps >= _SHOWS_DRIFT:
                centres[index] = _track_centre(paths[index], first, rows.stop - 1, n_laps)
            seen = np.hstack([paths[index] - centres[index], tangents[index]])
            np.add.at(sums, states % N_STATES, seen[rows])
            np.add.at(counts, states % N_STATES, 1.0)
        loop, directions = np.split(sums / counts, 2, axis=1)
        before, covered = covered, sum(len(states) for _, states in stays)
        if covered < before + N_STATES / 4:
            break
    return [
        _to_track(time, (path - centre) / size, centre / size, loop / size, *stay)
        for time, path, centre, stay in zip(times, paths, centres, stays, strict=True)
    ]


def moving_average(values: Array, width: int) -> Array:
    """Over each run of ``width`` rows, so there are ``width - 1`` fewer."""
    totals = np.concatenate([0 * values[:1], values.cumsum(axis=0)])
    return np.asarray((totals[width:] - totals[:-width]) / width)


def smooth_ramp(values: Array, reach: int) -> Array:
    """A rising series, averaged over ``reach`` steps on both sides. Its ends stay."""
    padded = np.pad(values, 2 * reach, "reflect", reflect_type="odd")
    smooth = moving_average(moving_average(padded, 2 * reach + 1), 2 * reach + 1)
    return np.asarray(np.maximum.accumulate(smooth) + 1e-9 * np.arange(len(values)))


def _distances(points: Array, loop: Array) -> Array:
    squares = (points**2).sum(axis=1)[:, None] + (loop**2).sum(axis=1) - 2 * points @ loop.T
    return np.asarray(np.sqrt(np.abs(squares)))


def _track_centre(path: Array, first: int, last: int, n_laps: float) -> Array:
    """The loop's centre at each step: the mean over one lap, continued to the ends of the laps."""
    width = round((last - first) / n_laps)
    means = moving_average(path[first : last + 1], width)
    steps = (np.arange(len(path)) - first - (width - 1) / 2).clip(
        -width / 2, last - first - width / 2
    )
    inside = steps.round().clip(0, len(means) - 1).astype(np.intp)
    slope = (means[-1] - means[0]) / max(len(means) - 1, 1)
    return np.asarray(means[inside] + (steps - inside)[:, None] * slope)


def _decode(costs: Sequence[Array]) -> list[tuple[int, Indices]]:
    """The first step and the states of each demo's best local alignment (Smith and Waterman).

    Args:
        costs: Of each step in each state. Off the loop, a step costs 1.
    """
    totals = np.full((max(map(len, costs)), len(costs), N_STATES), 1e3)
    for index, cost in enumerate(costs):
        totals[: len(cost), index] = np.minimum(cost, _MOST_COST) - 1
    sources = (np.arange(N_STATES) - np.arange(len(_SLIPS))[:, None]) % N_STATES
    for before, row in pairwise(totals):
        row += (before[:, sources] + _SLIPS[:, None]).min(axis=1, initial=0.0)
    stays = []
    for total in totals.swapaxes(0, 1):
        step, state = divmod(int(total.argmin()), N_STATES)
        states = [state]
        while step:
            options = total[step - 1, sources[:, states[-1] % N_STATES]] + _SLIPS
            if options[slip := int(options.argmin())] >= 0:
                break
            step -= 1
            states.append(states[-1] - slip)
        stays.append((step, np.array(states[::-1])))
    return stays


def _to_track(
    time: Array, offsets: Array, centres: Array, loop: Array, first: int, states: Indices
) -> LapTrack | None:
    """The laps through the states, without the ends at which the demo is not yet on the loop."""
    if np.ptp(states) < N_STATES / 2:
        return None
    chords = (np.roll(loop, -1, axis=0) - np.roll(loop, 1, axis=0))[states % N_STATES] / 2
    apart = offsets[first : first + len(states)] - loop[states % N_STATES]
    squares = (chords * chords).sum(axis=1)
    ahead = ((apart * chords).sum(axis=1) / np.maximum(squares, squares.mean())).clip(-1, 1)
    misses = np.linalg.norm(apart - ahead[:, None] * chords, axis=1)
    limit = max(_ON_LOOP * float(np.median(misses)), _PRECISION)
    low, high = np.flatnonzero(misses <= limit)[[0, -1]].tolist()
    # A pause on arrival, as for a grasp, is no part of the first lap.
    seconds = np.diff(time[first : first + len(states)])
    paused = np.flatnonzero(seconds > _PAUSE * np.quantile(seconds, 0.9))
    low = max(low, int(paused[paused < low + N_STATES // 8].max(initial=-2)) + 1)
    high = min(high, int(paused[paused > high - N_STATES // 8].min(initial=high)))
    if states[high] - states[low] < _LEAST_LAPS * N_STATES:
        return None
    stay, begin, end = slice(low, high + 1), first + low, first + high
    laps = smooth_ramp((states + ahead)[stay] / N_STATES, 1)
    distance = _distances(offsets, loop).min(axis=1) - np.sqrt(squares.max()) / 2
    away = np.array([distance[: begin + 1].max(), distance[end:].max()])
    moves = np.linalg.norm(centres[end] - centres[begin]) / np.ptp(laps)
    # Along a stroke, every point lies on the loop; only its length tells strokes apart.
    marks = np.arange(laps[0], laps[-1], 1 / N_STATES)
    passed = np.interp(marks, laps, np.arange(len(laps)))
    halves = passed[N_STATES // 2 - 2 :] - passed[: 2 - N_STATES // 2]
    return LapTrack(
        time[begin : end + 1],
        laps,
        float(np.sqrt(np.square(misses[stay]).mean())),
        float(halves.std() / halves.mean()),
        float(moves),
        (offsets + centres)[[0, -1]],
        np.where(away > limit, away, 0.0),
        np.array([begin, len(time) - 1 - end]) / N_STATES,
    )
