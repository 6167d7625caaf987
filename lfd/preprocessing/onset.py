"""Which channels really move, and when: the idle ends of each demo."""

import re
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.motion.channel_names import words
from lfd.motion.resampling import linear

FEWEST = 12  # samples; a demo with fewer is keyframes, with no noise or timing to speak of
_STILL = 0.005  # of a channel's range: closer than this to an end value, it has not yet moved
_STRETCHES = 16  # of a demo, whose means show a drift beneath the noise
_WORTH_CUTTING = 0.04  # of the time in motion
_OF_THE_ARM = re.compile(r"[xyz]$|yaw|roll|pitch|theta|angle|wrist|joint|^[ajq] \d")
_NUMBERED = re.compile(r"(joint|^[ajq]) \d+( pos\w*)?$")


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
    enough = np.clip(20 * np.median(durations), 256, 16384)
    n_steps = int(max(min(np.median([len(demo) for demo in demos]), enough), 2))
    whole = np.stack([0 * durations, durations], axis=1)
    curves = sample_evenly(demos, whole, n_steps)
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


def gripper_columns(demos: Demonstrations, layout: Layout) -> tuple[int, ...]:
    """The layout's grippers or, if it has none, a channel that acts like one.

    It is an arm's last, or the only one that is not named as a part of the arm. It stays level
    but for brief changes, during which the arm all but stops.
    """
    n_channels = len(layout.names)
    if layout.grippers or n_channels < 4 or len(demos[0]) < 4 * FEWEST:
        return layout.grippers
    last = [6, 13] if n_channels == 14 else [n_channels - 1]  # two arms of seven
    aside = [*layout.switches, *layout.forces]
    others = [c for c in layout.plain if not _OF_THE_ARM.search(words(layout.names[c]))]
    others = [c for c in others if c not in aside]
    position = demos[0].position

    def may_grip(column: int) -> bool:
        """Arms of six joints or more may number their gripper on. It opens again."""
        values, name = position[:, column], words(layout.names[column])
        numbered = column > 5 and column in layout.plain and _NUMBERED.search(name)
        return column in others or bool(
            numbered and abs(values[-1] - values[0]) < np.ptp(values) / 4
        )

    last = others if len(others) == 1 else [] if aside else list(filter(may_grip, last))
    if not last:
        return ()
    steps, found = np.abs(np.diff(position[:: max(len(position) // 100, 1)], axis=0)), []
    for column in last:
        own = steps[:, column]
        brief = own > 0.15 * own.max()
        if 0 < brief.sum() < 0.3 * len(own) and own[brief].sum() > 0.7 * own.sum():
            arm = np.delete(steps, last + aside, axis=1).sum(axis=1)
            found += [column] * bool(arm[brief].mean() < 0.4 * arm.mean())
    return tuple(found)


def arm_columns(demos: Demonstrations, layout: Layout) -> Indices:
    """Those that place the arm, and change more slowly than a sensor's hiss at the full rate."""
    position, grippers = max(demos, key=len).position, gripper_columns(demos, layout)
    smooth = np.square(np.diff(position, axis=0)).mean(axis=0) < position.var(axis=0)
    smooth[[*layout.switches, *layout.forces, *layout.derivatives, *grippers]] = False
    return np.flatnonzero(smooth)


def sample_evenly(demos: Demonstrations, spans: Array, n_steps: int) -> Array:
    """Each demo on an even grid over its span, shape (n_demos, n_channels, n_steps)."""
    curves = np.empty((len(demos), len(demos.channels), n_steps))
    grids = np.linspace(spans[:, 0], spans[:, 1], n_steps, axis=1)
    for curve, demo, grid in zip(curves, demos, grids, strict=True):
        curve[:] = linear(demo.time, demo.position, grid).T
    return curves


def find_moving_channels(curves: Array, layout: Layout) -> tuple[Indices, Array, Array]:
    """The columns that show more than noise, their ranges, and their noise as a share of those."""
    own = np.ptp(curves, axis=2).mean(axis=0)
    own[[*layout.switches, *layout.forces]] = 0.0
    ranges = own.copy()
    for rotation in layout.rotations:
        ranges[list(rotation.columns)] = own[list(rotation.columns)].max()
    noise = _roughness(curves, 1).mean(axis=(0, 2)) / 0.8
    real = own > np.maximum(1e-12 * np.abs(curves[..., 0]).max(axis=0), 1e-6 * ranges)
    clear = real & ~_find_pure_noise(curves[:50], own)
    clear[clear] = ~_find_drifting(curves[:50, clear], ranges[clear], noise[clear])
    columns = np.flatnonzero(clear if clear.any() else real)
    return columns, ranges[columns], noise[columns] / ranges[columns]


def _find_pure_noise(curves: Array, ranges: Array) -> Mask:
    """The channels of still sensors. Units are unknown, so size cannot tell; behaviour does."""
    n_steps = curves.shape[2]
    if n_steps < FEWEST:
        return np.zeros(len(ranges), bool)
    centred = curves - curves.mean(axis=2, keepdims=True)
    steps, power = np.abs(np.diff(curves)), (centred**2).mean(axis=(0, 2))
    hiss = (steps**2).mean(axis=(0, 2)) > power
    # Vibration goes to and fro from the first sample to the last, in no phase that demos share.
    speed, edge = steps.mean(axis=0), 1 + n_steps // 20
    at_ends = np.minimum(speed[:, :edge].mean(axis=1), speed[:, -edge:].mean(axis=1))
    restless = (at_ends > speed.mean(axis=1) / 3) & (speed.sum(axis=1) > 2.5 * ranges)
    unshared = centred[..., [0, -1]].var(axis=0).mean(axis=1) > power / 10
    # A few strokes from or to one place are a motion, even if a demo was cut off at the other end.
    anchored = curves[..., [0, -1]].var(axis=0).min(axis=1) < power / 30
    unshared &= ~(anchored & (speed.sum(axis=1) < 8 * ranges))
    return np.asarray(hiss | (restless & unshared))


def _find_drifting(curves: Array, ranges: Array, noise: Array) -> Mask:
    """The still channels that creep from the first sample to the last, while others start and stop.

    A sweep at constant speed does so too, so it takes one more sign: the demos creep in different
    ways, the creep is hardly above the noise, or it is tiny beside two channels that do rest.
    """
    size = curves.shape[2] // _STRETCHES
    if size < 3:
        return np.zeros(len(ranges), bool)
    stretches = curves[..., : size * _STRETCHES].reshape(*curves.shape[:2], _STRETCHES, size)
    levels = stretches.mean(axis=3)
    speed = np.abs(np.diff(levels)).mean(axis=0) - 1.2 * noise[:, None] / size**0.5
    creeps = np.minimum(speed[:, 0], speed[:, -1]) > np.abs(speed).mean(axis=1) / 3
    travel = levels[..., -1] - levels[..., 0]
    resting = np.sort(ranges[~creeps])
    if len(resting) < 2 and not (np.abs(travel).mean(axis=0) > ranges / 2)[~creeps].any():
        return np.zeros(len(ranges), bool)  # a lone bump is a feature along the way
    tiny = ranges < (0.01 * resting[-2] if len(resting) > 1 else 0)
    return np.asarray(creeps & ((travel.std(axis=0) > ranges / 2) | (ranges < 50 * noise) | tiny))


def typical_roughness(curves: Array, lag: int) -> Array:
    """By channel, the deviation of the white noise that has the median roughness at this lag."""
    rough = np.sort(np.hstack(list(_roughness(curves[:50], lag))))
    return np.asarray(rough[:, rough.shape[1] // 2] / 0.67)


def _roughness(curves: Array, lag: int) -> Array:
    """The size of fourth differences, scaled to be that of the samples for white noise."""
    if curves.shape[2] < FEWEST * lag:
        return np.zeros_like(curves[..., :1])
    return np.asarray(np.abs(np.diff(curves[..., ::lag], 4)) / np.sqrt(70))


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
    standing = away <= np.clip(6 * noise, 1e-5, _STILL / 10)[:, None]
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
