"""Onset detection: when each demo's motion begins and ends."""

from statistics import median
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.preprocessing.channel_roles import FEWEST, find_moving_channels
from lfd.preprocessing.paths import sample_evenly

_STILL = 0.005  # of a channel's range: closer than this to an end value, it has not yet moved
_WORTH_CUTTING = 0.04  # of the time in motion


class Activity(NamedTuple):
    """How the demos move.

    Attributes:
        columns: The channels, switches and forces aside, that show more than noise.
        ranges: How far each of them typically moves, in its own unit.
        noise: The standard deviation of their noise, as a share of that range.
        spans: When each demo's motion begins and ends, shape (n_demos, 2).
        curves: Those channels over their ranges, on an even grid over each whole demo.
    """

    columns: Indices
    ranges: Array
    noise: Array
    spans: Array
    curves: Array


def find_activity(demos: Demonstrations, layout: Layout) -> Activity:
    """Tell motion from noise and from rest, whatever the units."""
    durations = np.array([demo.duration for demo in demos])
    enough = min(max(20 * median(durations.tolist()), 256), 16384)
    n_steps = int(max(min(median(map(len, demos)), enough), 2))
    whole = np.stack([0 * durations, durations], axis=1)
    curves = sample_evenly(demos, n_steps)
    columns, ranges, noise = find_moving_channels(curves, layout)
    curves = curves[:, columns] / ranges[:, None]
    if n_steps < FEWEST or not columns.size:
        return Activity(columns, ranges, noise, whole, curves)
    moving = np.stack([_onset(curves, noise), 1 - _onset(curves[..., ::-1], noise)], axis=1)
    spans = [
        _span(demo, layout, *share * demo.duration)
        for demo, share in zip(demos, moving, strict=True)
    ]
    return Activity(columns, ranges, noise, np.array(spans), curves)


def _onset(curves: Array, noise: Array) -> Array:
    """The share of each demo that passes before it starts to move."""
    away = np.abs(curves - curves[..., :1])
    level = np.maximum(_STILL, 6 * noise)
    first = _first_motion(away, level, noise)
    # However small a motion is, it is meant if every demo makes it: the last millimetre of an
    # insertion, say.
    # One as large as the level is lost in some demos only, and at twice the level in all.
    for cut in (first, _first_motion(away, 2 * level, noise)):
        lost = curves[np.arange(len(curves)), :, cut] - curves[..., 0]
        size = np.abs(lost.mean(axis=0))
        meant = size > np.maximum(3 * lost.std(axis=0), np.maximum(6 * noise, _STILL / 10))
        if meant.any():
            finer = np.where(meant, np.maximum(size / 50, 4 * noise), level)
            first = _first_motion(away, finer, noise)
            break
    return np.asarray(first / (curves.shape[2] - 1))


def _first_motion(away: Array, level: Array, noise: Array) -> Indices:
    """The step at which each demo sets off, by its distance from the start in each channel."""
    levels_away = (away / level[:, None]).max(axis=1)
    # A slow start is hidden below the level. Distance grows no slower than the cube of time, so
    # eight levels take at least twice as long as one, and the start is no further back than that.
    under_way = (levels_away > np.minimum(8, levels_away.max(axis=1, keepdims=True) / 2)).argmax(1)
    stirring = _last_rest(levels_away <= 1, under_way)
    # Nor is it further back than where the arm plainly stood.
    standing = away <= (6 * noise).clip(1e-5, _STILL / 10)[:, None]
    at_rest = _last_rest(np.asarray(standing.all(axis=1)), stirring)
    return np.asarray(np.maximum(2 * stirring - under_way, at_rest))


def _last_rest(near: Mask, latest: Indices) -> Indices:
    """The last step of the last stay near the start. Passing through it is no stay."""
    steps = np.arange(near.shape[1])
    left = np.maximum.accumulate(np.where(near, -len(steps), steps), axis=1)
    staying = (steps - left > len(steps) / 10) & (steps <= latest[:, None])
    return np.asarray((staying * steps).max(axis=1))


def _span(demo: Trajectory, layout: Layout, begin: float, end: float) -> tuple[float, float]:
    """The time in motion, widened to hold every flip of a switch with some time to act."""
    if len(demo) < FEWEST or end <= begin:
        return 0.0, demo.duration
    margin = min(0.5, 0.1 * (end - begin))
    for column in layout.switches:
        flips = np.flatnonzero(np.diff(demo.position[:, column]))
        if flips.size:
            begin = min(begin, demo.time[flips[0]] - margin)
            end = max(end, demo.time[flips[-1] + 1] + margin)
    least = _WORTH_CUTTING * (end - begin)
    return begin if begin > least else 0.0, end if end < demo.duration - least else demo.duration
