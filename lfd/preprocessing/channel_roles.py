"""What each channel shows, by its behaviour: the arm's motion, a gripper, or only noise."""

import re

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import Demonstrations, Layout
from lfd.motion.channel_names import words
from lfd.motion.noise import grid_noise

FEWEST = 12  # samples; a demo with fewer is keyframes, with no noise or timing to speak of
_EXAMINED = 50  # demos, which are enough to tell motion from noise
_STRETCHES = 16  # of a demo, whose means show a drift beneath the noise
_UNDER_WAY = 1 / 3  # of its mean speed: a channel that is faster at both ends never rests
_TO_AND_FRO, _FEW_STROKES = 2.5, 8.0  # times its range that a channel travels
_OF_THE_ARM = re.compile(r"[xyz]$|yaw|roll|pitch|theta|angle|wrist|joint|^[ajq] \d")
_NUMBERED = re.compile(r"(joint|^[ajq]) \d+( pos\w*)?$")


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


def find_moving_channels(curves: Array, layout: Layout) -> tuple[Indices, Array, Array]:
    """The columns that show more than noise, their ranges, and their noise as a share of those.

    Args:
        curves: On an even grid, shape (n_demos, n_channels, n_steps).
    """
    own = (curves.max(axis=2) - curves.min(axis=2)).sum(axis=0) / len(curves)
    for column in (*layout.switches, *layout.forces):
        own[column] = 0.0
    ranges = own.copy()
    for rotation in layout.rotations:
        ranges[list(rotation.columns)] = own[list(rotation.columns)].max()
    noise = grid_noise(curves)
    varies = own > np.maximum(1e-12 * np.abs(curves[..., 0]).max(axis=0), 1e-6 * ranges)
    moves = varies & ~_find_pure_noise(curves[:_EXAMINED], own)
    moves &= ~_find_drifting(curves[:_EXAMINED], ranges, noise, moves)
    columns = (moves if moves.any() else varies).nonzero()[0]
    return columns, ranges[columns], noise[columns] / ranges[columns]


def _find_pure_noise(curves: Array, ranges: Array) -> Mask:
    """The channels of still sensors. Units are unknown, so size cannot tell; behaviour does."""
    n_demos, _, n_steps = curves.shape
    if n_steps < FEWEST:
        return np.zeros(len(ranges), bool)
    centred = curves - curves.sum(axis=2, keepdims=True) / n_steps
    steps = np.abs(curves[..., 1:] - curves[..., :-1])
    power = np.einsum("mcn,mcn->c", centred, centred) / (n_demos * n_steps)
    white: Mask = np.einsum("mcn,mcn->c", steps, steps) > n_demos * (n_steps - 1) * power
    # Vibration goes to and fro from the first sample to the last, in no phase that demos share.
    travel = steps.sum(axis=(0, 2)) / n_demos
    if not (vibrates := travel > _TO_AND_FRO * ranges).any():
        return white
    edge = 1 + n_steps // 20
    at_ends = _slower_end(steps[..., :edge].mean(axis=2), steps[..., -edge:].mean(axis=2))
    vibrates &= at_ends > _UNDER_WAY * travel / (n_steps - 1)
    vibrates &= centred[..., [0, -1]].var(axis=0).mean(axis=1) > power / 10
    # A few strokes from or to one place are a motion, even if a demo was cut off at the other end.
    anchored = curves[..., [0, -1]].var(axis=0).min(axis=1) < power / 30
    return np.asarray(white | (vibrates & ~(anchored & (travel < _FEW_STROKES * ranges))))


def _find_drifting(curves: Array, ranges: Array, noise: Array, among: Mask) -> Mask:
    """The still channels that creep from the first sample to the last, while others start and stop.

    A sweep at constant speed does so too, so it takes one more sign: the demos creep in different
    ways, the creep is hardly above the noise, or it is tiny beside two channels that do rest.
    """
    none, size = np.zeros(len(ranges), bool), curves.shape[2] // _STRETCHES
    if size < 3:
        return none
    stretches = curves[..., : size * _STRETCHES].reshape(*curves.shape[:2], _STRETCHES, size)
    levels = stretches @ np.full(size, 1 / size)
    speed = np.abs(levels[..., 1:] - levels[..., :-1])
    speed -= 1.2 / size**0.5 * noise[:, None]  # what noise adds to it
    usual = np.abs(speed.sum(axis=0)).sum(axis=1) / (len(curves) * (_STRETCHES - 1))
    creeps = among & (_slower_end(speed[..., 0], speed[..., -1]) > _UNDER_WAY * usual)
    if not creeps.any():
        return none
    travel, rests = levels[..., -1] - levels[..., 0], among & ~creeps
    resting = np.sort(ranges[rests])
    if len(resting) < 2 and not (np.abs(travel).mean(axis=0) > ranges / 2)[rests].any():
        return none  # a lone bump is a feature along the way
    tiny = ranges < (0.01 * resting[-2] if len(resting) > 1 else 0)
    return np.asarray(creeps & ((travel.std(axis=0) > ranges / 2) | (ranges < 50 * noise) | tiny))


def _slower_end(first: Array, last: Array) -> Array:
    """Each channel's median speed at its slower end. One stray demo must not hide a channel."""
    ranked = np.sort([first, last], axis=1)
    return np.asarray(ranked[:, (len(first) - 1) // 2].min(axis=0))
