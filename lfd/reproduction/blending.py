"""Blending: the weighted mean of several skills."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite
from lfd.errors import LfdError
from lfd.model import Mode, Observations
from lfd.model.factor import Factor
from lfd.model.task_parameters import weighted_rotation
from lfd.motion import Keypoint
from lfd.motion.resampling import resample
from lfd.motion.smoothing import COARSEST, common_basis
from lfd.motion.spline import Basis
from lfd.primitives import MovementPrimitive
from lfd.reproduction.composition import (
    flips_of,
    is_high,
    match_skills,
    project_mean,
    shift_turns,
    unify_scales,
    with_lead,
)
from lfd.stats.threads import one_thread

_AT_REST = 0.25  # of the arm's mean speed
_IN_STEP = 0.005  # of phase, between keypoints that need no warp

Weights: TypeAlias = ArrayLike | Callable[[float], ArrayLike] | Sequence[Callable[[float], float]]


@one_thread
def blend(skills: Iterable[MovementPrimitive], weights: Weights) -> MovementPrimitive:
    """The weighted mean of skills at each phase, as a new primitive.

    Skills that stop for the same grasps, releases and contacts are first aligned at those.

    Args:
        weights: One number a skill; or rows of them at even phases from 0 to 1, shape
            (n_steps, n_skills); or a function from a phase to such a row. They are normalised.
    """
    parts = match_skills(skills, "blend")
    basis = common_basis([mode.basis for modes in parts for mode in modes])
    table = _weight_table(weights, len(parts), basis.grid)
    used = np.flatnonzero(table.any(axis=1))
    parts, table = [parts[index] for index in used], table[used]
    if len(parts) == 1:
        return MovementPrimitive(tuple(parts[0]))
    # Each mode meets the nearest mode of every other skill: left is never averaged with right.
    chances: dict[tuple[Mode, ...], float] = defaultdict(float)
    for modes, share in zip(parts, table.mean(axis=1), strict=True):
        for mode in modes if len(modes) > 1 or max(map(len, parts)) == 1 else ():
            nearest = tuple(min(others, key=partial(_distance, mode)) for others in parts)
            chances[nearest] += share * mode.weight
    blended = []
    for group in chances:
        aligned = _align_keypoints(unify_scales(group), table.mean(axis=1))
        own = common_basis([mode.basis for mode in aligned])
        rows = resample(basis.grid, table.T, own.grid).T
        blended.append(_blend_modes(aligned, rows / rows.sum(axis=0), own))
    return MovementPrimitive.weighted(blended, np.log(list(chances.values())))


def _weight_table(weights: Any, n_skills: int, phase: Array) -> Array:
    """Shape (n_skills, n_steps), adding up to 1 at each step."""
    if callable(weights):
        weights = [weights(s) for s in phase]
    elif isinstance(weights, Sequence) and any(map(callable, weights)):
        weights = [[each(s) if callable(each) else each for each in weights] for s in phase]
    rows = np.atleast_2d(finite(weights, "weights"))
    if rows.ndim == 2 and rows.shape[1] != n_skills == len(rows):
        rows = rows.T
    if rows.shape[1:] != (n_skills,) or not rows.size:
        raise LfdError(
            f"weights has shape {np.shape(weights)}, but there are {n_skills} skills. Give one "
            "number a skill, or rows of them at even phases."
        )
    if (rows < 0).any() or not rows.any(axis=1).all():
        raise LfdError("weights must not be negative, and at every phase one must be above 0.")
    rows = rows / rows.max(axis=1, keepdims=True)
    rows = np.repeat(rows / rows.sum(axis=1, keepdims=True), 1 + (len(rows) == 1), axis=0)
    table = resample(np.linspace(0.0, 1.0, len(rows)), rows, phase).T.clip(min=0.0)
    return np.asarray(table / table.sum(axis=0))


def _distance(mode: Mode, other: Mode) -> float:
    phase, scale = COARSEST.grid, np.maximum(mode.scale, other.scale)
    apart = mode.path.coordinates(phase) - mode.space.encode(other.path.position(phase), phase)
    return float(np.square(apart[:, scale > 0] / scale[scale > 0]).sum())


def _align_keypoints(modes: Sequence[Mode], shares: Array) -> Sequence[Mode]:
    """The modes with their grasps, releases and contacts, if alike, at common phases."""
    held = [[each for each in mode.keypoints if _stops_for(mode, each)] for mode in modes]
    if len({tuple(each.kind for each in own) for own in held}) > 1:
        return modes
    phases = np.array([[0.0, *(at for k in own for at in (k.phase, k.until)), 1.0] for own in held])
    distinct = np.append(True, (np.diff(phases) > 0).all(axis=0))
    phases = phases[:, distinct]
    phases[:, -1] = 1.0
    if np.ptp(phases, axis=0).max() < _IN_STEP:
        return modes
    return [_warp(mode, own, shares @ phases) for mode, own in zip(modes, phases, strict=True)]


def _stops_for(mode: Mode, keypoint: Keypoint) -> bool:
    """Whether the arm rests to act there. A switch that flips in passing has no place to keep."""
    layout, phase = mode.space.layout, np.append(COARSEST.grid, keypoint.middle)
    arm = np.flatnonzero(mode.space.spatial[: len(layout.plain)])
    speed = np.linalg.norm(mode.path.coordinates(phase, 1)[:, arm], axis=1)
    return keypoint.holds and bool(speed[-1] < _AT_REST * speed.mean())


def _warp(mode: Mode, own: Array, common: Array) -> Mode:
    """The mode on a smoothly warped phase, in which ``own`` phases come at the ``common`` ones."""
    even = np.linspace(0.0, 1.0, 2049)
    source = resample(common, own[:, None], even)[:, 0]

    def move(phase: Any) -> Any:
        return np.interp(phase, source, even, left=-1.0)  # a switch that starts high flips at -1

    basis = Basis(np.r_[0.0, move(mode.basis.breaks[1:-1]), 1.0])
    at, layout = np.interp(basis.grid, even, source), mode.space.layout
    space, mean = project_mean(
        mode.space,
        basis,
        mode.path.coordinates(at)[:, : len(layout.plain)],
        [mode.path.rotation(index, at) for index in range(len(layout.rotations))],
        [move(flips) for flips in mode.space.flips],
    )
    factor = mode.factor.mapped(
        lambda columns: basis.project(mode.basis.evaluate(columns.swapaxes(0, 1), at)).swapaxes(
            0, 1
        )
    )
    keypoints = (
        replace(k, phase=float(move(k.phase)), until=float(move(k.until))) for k in mode.keypoints
    )
    warped = Mode(space, mean, mode.scale, factor, mode.noise, mode.timing, tuple(keypoints))
    return with_lead(warped, [mode], lambda leads: leads[0].coordinates(at))


def _blend_modes(modes: Sequence[Mode], table: Array, basis: Basis) -> Mode:
    grid, shares, layout = basis.grid, table.mean(axis=1), modes[0].space.layout
    modes = [
        shift_turns(mode, modes[0].mean.mean(axis=0) - mode.mean.mean(axis=0)) for mode in modes
    ]
    plain = np.array([mode.path.coordinates(grid)[:, : len(layout.plain)] for mode in modes])
    rotations = [
        weighted_rotation(np.array([mode.path.rotation(index, grid) for mode in modes]), table)
        for index in range(len(layout.rotations))
    ]
    flips = [_vote(each, table, grid) for each in zip(*(m.space.flips for m in modes), strict=True)]
    average = plain[0] + (table[..., None] * (plain - plain[0])).sum(axis=0)
    space, mean = project_mean(modes[0].space, basis, average, rotations, flips)
    # Squares that add up to 1 keep the spread of a demonstration; averaging would shrink it.
    gains = table / np.linalg.norm(table, axis=0)
    factors = [
        mode.factor.mapped(partial(_weigh, mode.basis, basis, gain))
        for mode, gain in zip(modes, gains, strict=True)
    ]
    timing = modes[shares.argmax()].timing.lasting(
        float(shares @ [mode.duration for mode in modes])
    )
    noise = shares @ np.array([mode.noise for mode in modes])
    keypoints = _leading_keypoints(modes, table, grid)
    blended = Mode(space, mean, modes[0].scale, Factor.summed(factors), noise, timing, keypoints)
    blended = with_lead(
        blended,
        modes,
        lambda leads: np.einsum("mn,mnd->nd", table, [lead.coordinates(grid) for lead in leads]),
    )
    # A via-point survives where every skill that has weight there was conditioned on it.
    seen = Observations.joined([mode.observed for mode in modes])
    exact = np.linalg.norm(blended.rows(seen)[0], axis=1) < 1e-4
    return replace(blended, history=blended.as_met(seen.select(exact)))


def _weigh(own: Basis, basis: Basis, gain: Array, columns: Array) -> Array:
    """A factor's columns on another basis, times a gain at each phase of its grid."""
    curves = own.evaluate(columns.swapaxes(0, 1), basis.grid)
    return basis.project(gain[:, None, None] * curves).swapaxes(0, 1)


def _leading_keypoints(modes: Sequence[Mode], table: Array, grid: Array) -> tuple[Keypoint, ...]:
    """Each keypoint of the skill that has most weight at its phase, unless two would overlap."""
    leading = [
        keypoint
        for index, mode in enumerate(modes)
        for keypoint in mode.keypoints
        if table[:, np.abs(grid - keypoint.phase).argmin()].argmax() == index
    ]
    kept: list[Keypoint] = []
    for keypoint in sorted(leading, key=lambda each: each.phase):
        if not kept or kept[-1].until <= keypoint.phase:
            kept.append(keypoint)
    return tuple(kept)


def _vote(flips: Sequence[Array], table: Array, grid: Array) -> Array:
    """A switch is as most of the weight has it; a tie goes to the first skill."""
    phases = np.unique(np.concatenate([grid, *flips]).clip(0.0, 1.0))
    votes = np.array([2.0 * is_high(each, phases) - 1 for each in flips])
    weights = np.array([np.interp(phases, grid, row) for row in table])
    return flips_of(phases, (weights * votes).sum(axis=0) + 1e-9 * votes[0] > 0)
