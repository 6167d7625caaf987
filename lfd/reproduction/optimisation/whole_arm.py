"""The most probable joint path that keeps the whole arm clear.

The optimiser is local. A link that goes straight through an obstacle is pushed back as it enters
and on as it leaves, so that the distances' gradients lead nowhere; other first guesses then follow.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, takewhile

import numpy as np

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.constraints.obstacles import unit
from lfd.kinematics.arm import Arm, ToolPoses
from lfd.kinematics.collisions import Sweep
from lfd.model import Mode, SplinePath
from lfd.reproduction.optimisation.arm_optimiser import SPACING, WIDEST, ArmOptimiser, BlockedError
from lfd.reproduction.optimisation.margins import (
    MARGIN,
    NARROW,
    Margins,
)
from lfd.reproduction.optimisation.programme import Equalities

_N_COMPARED = 2  # ways round, of which the more probable is taken
_MOST_STAGES = 24  # by which an obstacle slides in, each as long as half the link is thick
_N_DRAWN, _N_REFINED = 120, 6  # random detours
_UP = np.array([0.0, 0.0, 1.0])


def bend_arm(
    arm: Arm,
    mode: Mode,
    path: SplinePath,
    limits: Limits,
    poses: ToolPoses,
    pins: Mapping[float, str],
    usual: Sequence[Array] = (),
) -> tuple[SplinePath, float]:
    """The path, moved as little as the mode's spread measures it, and ``‖z‖² / 2``.

    Args:
        poses: What the tool must keep. The joints stay at an end that has none of them.
        pins: What holds the path at each phase, for margins and for messages.
        usual: Paths through postures that a robot has made, such as the mean of joint demos.
    """
    pins = {0.0: "the start", 1.0: "the end", **pins}
    problem = ArmOptimiser(arm, mode, path, limits, poses, pins)
    margins = problem.margins(usual)
    try:
        x = _search(problem, margins)
    except BlockedError as blocked:
        if blocked.hopeless:
            raise problem.explain(blocked, margins) from None
        narrow = problem.margins(usual, share=NARROW)
        try:
            x = _search(problem, narrow.lowered() if arm.obstacles else narrow)
        except BlockedError:
            raise problem.explain(blocked, margins) from None
        problem.report_sinking(problem.spread.path(x), margins)
    return problem.spread.path(x), float(x @ x) / 2


def _search(problem: ArmOptimiser, margins: Margins) -> Array:
    """With the held postures as they are; then with only their poses held; then by other ways."""
    held = problem.held_postures()
    for rows in [held, None] if held and problem.spread.poses.phase.size else [held]:
        try:
            return problem.descend(np.zeros(problem.spread.n_variables), margins, rows)
        except BlockedError as error:
            blocked = error
    for ways in () if blocked.hopeless else (_by_continuation, _by_chance):
        if found := list(islice(ways(problem, margins, blocked.pair, held), _N_COMPARED)):
            return min(found, key=lambda x: x @ x)
    raise blocked


def _by_continuation(
    problem: ArmOptimiser, margins: Margins, pair: int, held: Equalities | None
) -> Iterator[Array]:
    """Clear paths, as a pair's obstacle slides into its place and pushes the arm aside.

    It comes towards the robot's base, from below, and from above.
    """
    clearance, shapes = problem.clearance, problem.clearance.shapes
    link, obstacle = clearance.first[pair], clearance.second[pair]
    if shapes.link[obstacle] >= 0 or margins.floor[pair]:
        return
    step = max(float(shapes.reach[link].min()), MARGIN)
    outwards = unit((shapes.pose[obstacle, :3, 3] - clearance.tree.anchors[0]) * [1, 1, 0])
    least = np.where(clearance.second == obstacle, margins.least, -np.inf)
    for way in (outwards, -_UP, _UP):
        stages = (problem.displaced(obstacle, n * step * way) for n in range(_MOST_STAGES + 1))
        hit = list(takewhile(lambda stage: _depth(stage.first, least).any(), stages))
        if 0 < len(hit) <= _MOST_STAGES:
            x = np.zeros(problem.spread.n_variables)
            with suppress(BlockedError):
                for stage in reversed(hit):
                    x = stage.descend(x, margins, held, nearest=True)
                yield x


def _by_chance(
    problem: ArmOptimiser, margins: Margins, pair: int, held: Equalities | None
) -> Iterator[Array]:
    """Clear paths, from random detours."""
    second = problem.clearance.second
    least = np.where((second == second[pair]) | margins.floor, margins.least, -np.inf)
    for guess in islice(_draw_detours(problem, least), _N_REFINED):
        with suppress(BlockedError):
            yield problem.descend(guess, margins, held)


def _draw_detours(problem: ArmOptimiser, least: Array) -> Iterator[Array]:
    """Detours at the middle of a collision: the likeliest that clear it, and then the nearest."""
    spread, place = problem.spread, problem.first.places(SPACING / 2)
    if not (hit := place[_depth(problem.first, least, place) > 0]).size:
        return
    middle = problem.phase[[int(np.median(hit))]]
    held = spread.held_rows(np.array([*{0.0, 1.0, *spread.poses.phase.tolist()}]))
    moving = Equalities(Equalities(held).restrict(spread.held_rows(middle)))
    offsets = np.random.default_rng(0).normal(size=(_N_DRAWN, len(moving.rows)))
    offsets *= np.linspace(0.05, 0.4, _N_DRAWN)[:, None] * WIDEST
    detours = sorted((moving.nearest(offset) for offset in offsets), key=lambda x: x @ x)
    others = []
    for x in (x for x in detours if np.abs(spread.shift(x)).max() < WIDEST):
        if left := _depth(problem.sweep(x)[0], least, place).sum():
            others.append((left, x))
        else:
            yield x
    yield from (x for _, x in sorted(others, key=lambda pair: pair[0]))


def _depth(sweep: Sweep, least: Array, place: Array | None = None) -> Array:
    """At each place, the most by which a pair is closer than its least distance."""
    distance = sweep.distances(sweep.places() if place is None else place, least)
    return np.asarray((least - np.maximum(distance, -1.0)).max(axis=1, initial=0.0))
