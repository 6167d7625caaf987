"""Onset detection: when each demo's motion begins and ends."""

from statistics import median
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.preprocessing.channel_roles import FEWEST, find_moving_channels
from lfd.preprocessing.paths import sample_evenly

_STILL = 0.005  # of a channel's range: closer than this to an end value, it has not yet moved
_FINEST = _STILL / 10  # likewise, for a motion that every demo makes
_CLEAR = 6.0  # times the noise: a move that noise cannot explain
_STAY = 0.1  # of a demo: so long near its start, the arm did not merely pass through
_WORTH_CUTTING = 0.04  # of the time in motion
_MARGIN, _LONGEST_MARGIN = 0.1, 0.5  # for a gripper to act: of the time in motion; in seconds
_RATE, _FEWEST_STEPS, _MOST_STEPS = 20, 256, 16384  # of the grid; the rate is in Hz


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
    enough = min(max(_RATE * median(durations.tolist()), _FEWEST_STEPS), _MOST_STEPS)
    n_steps = int(max(min(median(map(len, demos)), enough), 2))
    whole = np.stack([0 * durations, durations], axis=1)
    curves = sample_evenly(demos, n_steps)
    columns, ranges, noise = find_moving_channels(curves, layout)
    curves = curves[:, columns] / ranges[:, None]
    if n_steps < FEWEST or not columns.size:
        return Activity(columns, ranges, noise, whole, curves)
    moving = np.stack(
        [_find_onsets(curves, noise), 1 - _find_onsets(curves[..., ::-1], noise)], axis=1
    )
    timed = np.array([len(demo) >= FEWEST for demo in demos]) & (moving[:, 1] > moving[:, 0])
    spans = np.where(timed[:, None], moving * durations[:, None], whole)
    if layout.switches:
        spans = widen(spans, np.array([_find_flips(demo, layout) for demo in demos]), durations)
    is_idle = np.abs(spans - whole) > _WORTH_CUTTING * (spans[:, 1:] - spans[:, :1])
    return Activity(columns, ranges, noise, np.where(is_idle, spans, whole), curves)


def widen(spans: Array, events: Array, durations: Array) -> Array:
    """The spans of motion, with room for events that happen while the arm seems to rest.

    Args:
        events: When the first begins and the last ends, shape (n_demos, 2).
    """
    margin = np.minimum(_LONGEST_MARGIN, _MARGIN * (spans[:, 1] - spans[:, 0]))
    begin = np.minimum(spans[:, 0], events[:, 0] - margin)
    end = np.maximum(spans[:, 1], events[:, 1] + margin)
    return np.column_stack([begin.clip(0), np.minimum(end, durations)])


def _find_flips(demo: Trajectory, layout: Layout) -> tuple[float, float]:
    """The times just before the first flip of a switch, and just after the last."""
    rows = np.diff(demo.position[:, list(layout.switches)], axis=0).nonzero()[0]
    return (demo.time[rows[0]], demo.time[rows[-1] + 1]) if rows.size else (np.inf, -np.inf)


def _find_onsets(curves: Array, noise: Array) -> Array:
    """The share of each demo that passes before it starts to move."""
    away = np.abs(curves - curves[..., :1])
    level = np.maximum(_STILL, _CLEAR * noise)
    first = _find_first_steps(away, level, noise)
    # However small a motion is, it is meant if every demo makes it: the last millimetre of an
    # insertion, say. One as large as the level is cut off in only some demos, so twice the level
    # is tried too.
    for cut in (first, _find_first_steps(away, 2 * level, noise)):
        lost = curves[np.arange(len(curves)), :, cut] - curves[..., 0]
        size = np.abs(lost.mean(axis=0))
        meant = size > np.maximum(3 * lost.std(axis=0), np.maximum(_CLEAR * noise, _FINEST))
        if meant.any():
            finer = np.where(meant, np.maximum(size / 50, 4 * noise), level)
            first = _find_first_steps(away, finer, noise)
            break
    return np.asarray(first / (curves.shape[2] - 1))


def _find_first_steps(away: Array, level: Array, noise: Array) -> Indices:
    """The step at which each demo sets off, by its distance from the start in each channel."""
    levels_away = (away / level[:, None]).max(axis=1)
    # A slow start is hidden below the level. Distance grows no slower than the cube of time, so
    # eight levels take at least twice as long as one, and the start is no further back than that.
    under_way = (levels_away > np.minimum(8, levels_away.max(axis=1, keepdims=True) / 2)).argmax(1)
    stirring = _find_last_rest(levels_away <= 1, under_way)
    # Nor is it further back than where the arm plainly stood.
    standing = away <= (_CLEAR * noise).clip(1e-5, _FINEST)[:, None]
    at_rest = _find_last_rest(np.asarray(standing.all(axis=1)), stirring)
    return np.asarray(np.maximum(2 * stirring - under_way, at_rest))


def _find_last_rest(near: Mask, latest: Indices) -> Indices:
    """The last step of the last stay near the start. Passing through it is no stay."""
    steps = np.arange(near.shape[1])
    left = np.maximum.accumulate(np.where(near, -len(steps), steps), axis=1)
    staying = (steps - left > _STAY * len(steps)) & (steps <= latest[:, None])
    return np.asarray((staying * steps).max(axis=1))
