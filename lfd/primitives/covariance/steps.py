"""A motion cut at its anchors: the ends, and the keypoints that the scene holds in place.

A deviation from the mean is an offset of each anchor, carried into the steps beside it by ramps,
plus what happens inside each step. Curves have shape (n_coordinates, n_steps, n_columns).
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import Keypoint
from lfd.motion.smoothing import blur, differentiate, integrate, smooth_step
from lfd.primitives.covariance import constants
from lfd.primitives.examples import SPEED_BLUR, Examples

_FEWEST_STEPS = 5  # of the grid, between two anchors
_PASSING = 0.2  # of the average speed
_EASING = 0.1  # of a step: over this, a deviation dies out before a keypoint that holds


class Anchor(NamedTuple):
    """The steps ``first`` to ``last`` of the grid, which move as one."""

    first: int
    last: int
    holds: bool


class Step(NamedTuple):
    """The motion between two anchors, for some of the coordinates.

    Args:
        grid: Its stretch of the basis' grid.
        phase: From 0 to 1 within it, as are ``clock`` and ``way``.
        clock: The phase, but stopped during dwells and sharp features, which so keep their shape.
        way: The arc length.
        velocity: Over ``phase``, shape (n_steps, n_coordinates).
        ramps: How far each step follows the two anchors; shape (n_coordinates, n_steps, 2).
        taper: Falls smoothly to 0 at an anchor that holds, which the arm may pass in motion.
    """

    grid: slice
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
        if before.holds or after.holds or examples.keypoints:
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
            own = integrate(speed + 0.05 * differentiate(progress, phase), phase)
            eased = smooth_step(progress)
            progress = own * eased if before.holds else 1 - (1 - own) * (1 - eased)
        for anchor, distance in ((before, phase), (after, 1 - phase)):
            taper *= smooth_step(distance / _EASING) if anchor.holds else 1.0
        ramps = np.stack([1 - progress.T, progress.T], axis=2)
        return cls(grid, phase, integrate(rate, phase), way, velocity, ramps, taper)


def find_anchors(examples: Examples, chosen: Indices) -> list[Anchor]:
    """The ends and the keypoints that hold. Those at one place are one anchor."""
    phase, last = examples.phase, len(examples.phase) - 1
    held = np.array([(each.phase, each.until) for each in examples.keypoints if each.holds])
    nearest = (phase[1:] + phase[:-1]).searchsorted(2 * held).tolist()
    marks = [Anchor(first, final, True) for first, final in nearest]
    if not marks:
        return [Anchor(0, 0, False), Anchor(last, last, False)]
    travel = examples.distance_scale[chosen]
    anchors = [Anchor(0, 0, False)]
    for mark in [*marks, Anchor(last, last, False)]:
        first, reached, _ = anchors[-1]
        curves = examples.curves[:, reached : max(mark.first, reached) + 1, chosen]
        away = np.median((np.abs(curves - curves[:, :1]) * travel).max(axis=(1, 2)))
        if mark.first - reached >= _FEWEST_STEPS and away > constants.SAME_PLACE:
            anchors.append(mark)
        else:
            anchors[-1] = Anchor(first, max(mark.last, reached), True)
    return anchors if len(anchors) > 1 else [Anchor(0, 0, False), Anchor(last, last, False)]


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


def anchor_root(offsets: Array, variance: Array) -> Array:
    """A root of each coordinate's covariance between the anchors, shape (n, n_anchors, n_anchors).

    Anchors are independent, but for a keypoint that clearly follows an end or an earlier keypoint.

    Args:
        offsets: The demos' deviations there, shape (n_coordinates, n_anchors, n_demos).
        variance: Shape (n_coordinates, n_anchors).
    """
    (n, n_anchors, n_demos), floor = offsets.shape, constants.ANCHOR_FLOOR**2
    root = np.eye(n_anchors) * np.sqrt(variance + floor)[:, None]
    gram, each = offsets @ offsets.swapaxes(1, 2), np.arange(n)
    own = gram.diagonal(axis1=1, axis2=2) + floor
    for anchor in range(1, n_anchors - 1 if n_demos > 2 else 0):
        leaders = np.array([n_anchors - 1, *range(anchor)])
        cross, theirs, mine = gram[:, anchor, leaders], own[:, leaders], own[:, anchor, None]
        # By the same distance, which chance seldom shows, or in any other proportion.
        slopes = np.hstack([np.ones_like(cross), cross / theirs])
        left = mine - 2 * slopes * np.tile(cross, 2) + slopes**2 * np.tile(theirs, 2)
        freedom = np.repeat([n_demos - 1, n_demos - 2], len(leaders))
        level = np.repeat([constants.CLEAR / 2, constants.BEYOND_DOUBT], len(leaders))
        doubt = _chance(left / mine, freedom) / level
        best = doubt.argmin(axis=1)
        clear = doubt[each, best] < 1
        row = slopes[each, best, None] * root[each, leaders[best % len(leaders)]]
        row[:, anchor] = np.sqrt(left[each, best])
        root[clear, anchor] = row[clear]
    return root


def couple_coordinates(own: Array, root: Array, offsets: Array) -> tuple[Array, list[Array]]:
    """Shared columns for coordinates that clearly vary together at a keypoint, as joints do.

    Args:
        own: A column an anchor, of which the variance that those take is returned with them.
        root: What ``anchor_root`` made of the demos' ``offsets``.
    """
    n, n_anchors, n_demos = offsets.shape
    if min(n_anchors, n_demos) <= 2:
        return own, []
    own, shared, offsets = own.copy(), [], np.asarray(np.linalg.solve(root, offsets), float)
    offsets /= np.linalg.norm(offsets, axis=2, keepdims=True).clip(min=1.0)
    for anchor in range(1, n_anchors - 1):
        correlation = offsets[:, anchor] @ offsets[:, anchor].T
        clear = _chance(1 - correlation**2, n_demos - 2) < constants.CLEAR / n
        np.fill_diagonal(clear, False)
        while clear.any():
            leader = clear.sum(axis=1).argmax()
            group = clear[leader] | (np.arange(n) == leader)
            weights = 0.99 * correlation[leader] * group  # the rest lets a request part them
            shared.append(own[..., anchor, None] * weights[:, None, None])
            own[..., anchor] *= np.sqrt(1 - weights**2)[:, None]
            clear[group] = clear[:, group] = False
    return own, shared


def find_relations(
    inside: Array, travel: Array, moves: Mask, mean: Array, ramps: Array
) -> tuple[Array, Indices]:
    """How a step's shape clearly depends on how far it travels, as with arcs that scale.

    Args:
        inside: The demos' deviations, with a column a demo.
        travel: Those at the step's end less those at its start, (n_coordinates, n_demos).
        moves: The coordinates that carry a motion, and not only scatter.
        mean: Over the step, shape (n_coordinates, n_steps, 1); ``ramps`` are the step's.

    Returns:
        The change for a unit of travel, with a column for each of the coordinates that follow it.
    """
    n, n_steps, n_demos = inside.shape
    size, floor = np.square(travel).sum(axis=1), constants.ANCHOR_FLOOR**2
    varied = np.flatnonzero(size > constants.SAME_PLACE**2) if n_demos > 2 else np.arange(0)
    if not varied.size:
        return np.zeros((n, n_steps, 0)), varied
    slopes = inside @ (travel[varied].T / size[varied])
    total = np.square(inside).sum(axis=(1, 2))[:, None] + n_steps * floor
    unexplained = 1 - np.square(slopes).sum(axis=1) * size[varied] / total
    level = np.where(moves[varied], constants.CLEAR, constants.BEYOND_DOUBT) / len(varied)
    # That a shape grows in proportion to its travel needs no fitting, so fewer demos show it.
    way = (mean[:, -1] - mean[:, 0])[varied, 0]
    scaling = (mean - ramps @ mean[:, [0, -1]]) / np.where(np.abs(way) > 1e-3, way, np.inf)
    unscaled = unexplained + np.square(slopes - scaling).sum(axis=1) * size[varied] / total
    doubt = np.minimum(_chance(unexplained, n_demos - 2), _chance(unscaled, n_demos - 1)) / level
    clear = (doubt < 1) & (np.arange(len(varied)) == doubt.argmin(axis=1)[:, None])
    used = clear.any(axis=0)
    return (slopes * clear[:, None])[..., used], varied[used]


def cut_steps(examples: Examples, chosen: Indices, anchors: Sequence[Anchor]) -> list[Step]:
    """The steps between the anchors."""
    return [Step.between(examples, chosen, *pair) for pair in pairwise(anchors)]


def _chance(unexplained: Array, freedom: Indices | int) -> Array:
    """About how often a regression leaves so small a share of the variance by chance alone."""
    return np.asarray(unexplained.clip(0.0, 1.0) ** (freedom / 2))


def _clock_rate(whole: Array, phase: Array, keypoints: Sequence[Keypoint]) -> Array:
    """1, but 0 during the keypoints that may shift; ``whole`` is the phase of the whole motion."""
    spans = np.array([(each.phase, each.until) for each in keypoints if not each.holds])
    if not spans.size:
        return np.ones(len(phase))
    during = spans[:, 0].searchsorted(whole, "right") > spans[:, 1].searchsorted(whole)
    return 1.001 - smooth_step(2 * blur(during.astype(float), 0.02, phase))
