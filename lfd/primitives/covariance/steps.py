"""A motion cut at its anchors: the ends, the keypoints that hold, and the precise dwells.

A deviation from the mean is an offset of each anchor, carried into the steps beside it by ramps,
plus what happens inside each step. Curves have shape (n_coordinates, n_steps, n_columns).
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion import Keypoint
from lfd.motion.smoothing import blur, differentiate, integrate, smooth_step
from lfd.primitives.covariance import constants
from lfd.primitives.examples import SPEED_BLUR, Examples

_FEWEST_STEPS = 5  # of the grid, between two anchors
_PASSING = 0.2  # of the average speed: an arm that is faster at a keypoint passes it in motion
_BY_ARM = 0.05  # of the arm's speed, added so that a coordinate which stays level has a ramp too
_CLOCK_BLUR = 0.02  # of a step, over which the clock stops at a dwell
_EASING = 0.1  # of a step: over this, a deviation dies out before a keypoint that holds


class Anchor(NamedTuple):
    """The steps ``first`` to ``last`` of the grid, which move as one.

    Args:
        holds: Whether deviations die out smoothly towards it; they do not at a free end.
        dwell: Whether it is a mere pause, which may shift with the anchors around it.
    """

    first: int
    last: int
    holds: bool
    dwell: bool = False


class Step(NamedTuple):
    """The motion between two anchors, for some of the coordinates.

    Args:
        grid: Its stretch of the basis' grid.
        length: Its share of the whole phase.
        phase: From 0 to 1 within it, as are ``clock`` and ``way``.
        clock: The phase, but stopped during dwells and sharp features, which so keep their shape.
        way: The arc length.
        velocity: Over ``phase``, shape (n_steps, n_coordinates).
        ramps: How far each step follows the two anchors; shape (n_coordinates, n_steps, 2).
        taper: Falls smoothly to 0 at an anchor that holds, which the arm may pass in motion.
    """

    grid: slice
    length: float
    phase: Array
    clock: Array
    way: Array
    velocity: Array
    ramps: Array
    taper: Array

    @classmethod
    def between(cls, examples: Examples, chosen: Indices, before: Anchor, after: Anchor) -> Step:
        """The step of the chosen active coordinates."""
        grid = slice(before.last, after.first + 1)
        whole = examples.phase[grid]
        length = whole[-1] - whole[0]
        phase, velocity = (whole - whole[0]) / length, length * examples.velocity[grid]
        rate = _clock_rate(whole, phase, examples.keypoints)
        if examples.keypoints:
            progress = examples.progress_within(grid, rate)[:, chosen]
        else:
            progress = examples.progress[:, chosen]
        way, velocity, taper = progress[:, 0], velocity[:, chosen], np.ones(len(phase))
        if before.holds and after.holds:
            progress = smooth_step(progress)
        elif before.holds or after.holds:
            # A free end's offset fades no slower than each coordinate covers its own way, so a
            # lower start never takes the arm below the grasp.
            speed = (
                np.abs(blur(velocity, SPEED_BLUR, phase)) * examples.signal[chosen] * rate[:, None]
            )
            own = integrate(speed + _BY_ARM * differentiate(progress, phase), phase)
            eased = smooth_step(progress)
            progress = own * eased if before.holds else 1 - (1 - own) * (1 - eased)
        for anchor, distance in ((before, phase), (after, 1 - phase)):
            taper *= smooth_step(distance / _EASING) if anchor.holds else 1.0
        ramps = np.stack([1 - progress.T, progress.T], axis=2)
        return cls(grid, length, phase, integrate(rate, phase), way, velocity, ramps, taper)


def free_ends(examples: Examples) -> list[Anchor]:
    """The anchors of a motion that is one step."""
    last = len(examples.phase) - 1
    return [Anchor(0, 0, False), Anchor(last, last, False)]


def find_anchors(examples: Examples, chosen: Indices) -> list[Anchor]:
    """The ends, the keypoints that hold and the precise dwells. Those at one place are one."""
    start, end = ends = free_ends(examples)
    anchors = [start]
    if held := [_anchor_at(examples, each) for each in examples.keypoints if each.holds]:
        for mark in [*held, end]:
            if _lie_apart(examples, chosen, last := anchors[-1], mark):
                anchors.append(mark)
            else:
                anchors[-1] = Anchor(last.first, max(mark.last, last.last), True)
    anchors = anchors if len(anchors) > 1 else ends
    for dwell in _precise_dwells(examples, chosen):
        index = sum(anchor.first <= dwell.first for anchor in anchors[:-1])
        around = pairwise([anchors[index - 1], dwell, anchors[index]])
        if all(_lie_apart(examples, chosen, *pair) for pair in around):
            anchors.insert(index, dwell)
    return anchors


def _anchor_at(examples: Examples, keypoint: Keypoint) -> Anchor:
    first, last = nearest_steps(examples.phase, np.array([keypoint.phase, keypoint.until])).tolist()
    return Anchor(first, last, True, not keypoint.holds)


def _lie_apart(examples: Examples, chosen: Indices, before: Anchor, after: Anchor) -> bool:
    if after.first - before.last < _FEWEST_STEPS:
        return False
    curves = examples.curves[:, before.last : after.first + 1, chosen]
    away = (np.abs(curves - curves[:, :1]) * examples.distance_scale[chosen]).max(axis=(1, 2))
    return bool(median(away.tolist()) > constants.SAME_PLACE)


def _precise_dwells(examples: Examples, chosen: Indices) -> list[Anchor]:
    """Those at which the demos agree better than a smooth prior over a whole step could have it."""
    dwells = [_anchor_at(examples, each) for each in examples.keypoints if each.kind == "dwell"]
    if not dwells or len(examples.curves) == 1:
        return []
    weights = examples.distance_scale[chosen] ** 2
    variance = examples.curves[..., chosen].var(axis=0, ddof=1)
    converged = constants.CONVERGED**2 * variance.mean(axis=0)
    precise = variance < np.maximum(constants.PRECISE**2, converged)
    most = precise @ weights > weights.sum() / 2  # of the coordinates that move
    return [each for each in dwells if most[(each.first + each.last) // 2]]


def nearest_steps(phase: Array, at: Array) -> Indices:
    """The index in the rising ``phase`` that lies nearest to each of ``at``."""
    return np.asarray((phase[1:] + phase[:-1]).searchsorted(2 * at))


def anchor_ramps(steps: Sequence[Step], anchors: Sequence[Anchor], n_steps: int) -> Array:
    """How far the whole motion follows each anchor; shape (n_coordinates, n_steps, n_anchors)."""
    ramps = np.zeros((len(steps[0].ramps), n_steps, len(anchors)))
    for index, anchor in enumerate(anchors):
        ramps[:, anchor.first : anchor.last + 1, index] = 1.0
    for index, step in enumerate(steps):
        ramps[:, step.grid, index : index + 2] = step.ramps
    return ramps


def passing_slopes(examples: Examples, anchors: Sequence[Anchor], ramps: Array) -> Array:
    """For each keypoint that the arm passes in motion, as in a throw, a change of its velocity."""
    phase, inner = examples.phase, np.arange(1, len(anchors) - 1)
    if not inner.size:
        return np.zeros((len(phase), 0))
    middles = np.array([(phase[each.first] + phase[each.last]) / 2 for each in anchors])
    speed = differentiate(examples.progress, phase)[:, 0]
    moving = inner[np.interp(middles[inner], phase, speed) > _PASSING]
    return np.asarray((phase[:, None] - middles[moving]) * ramps[:, moving] ** 2 / _EASING)


def _clock_rate(whole: Array, phase: Array, keypoints: Sequence[Keypoint]) -> Array:
    """1, but 0 during the keypoints that may shift; ``whole`` is the phase of the whole motion."""
    spans = np.array([(each.phase, each.until) for each in keypoints if not each.holds])
    if not spans.size:
        return np.ones(len(phase))
    during = spans[:, 0].searchsorted(whole, "right") > spans[:, 1].searchsorted(whole)
    return 1.001 - smooth_step(2 * blur(during.astype(float), _CLOCK_BLUR, phase))
