"""Blending: the weighted mean of several skills."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite
from lfd.errors import LfdError
from lfd.model import Mode, Observations, SplinePath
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
_SAME_KNOT = 1e-3  # of the narrowest span: on a thinner one, rounding would show in the jerk
_PINNED = 1e-4  # of a coordinate's range: a smaller spread is what is left of a via-point
_EVEN = np.linspace(0.0, 1.0, 2049)  # phases at which a warp is tabulated

Weights: TypeAlias = ArrayLike | Callable[[float], ArrayLike] | Sequence[Callable[[float], float]]


class _Aligned(NamedTuple):
    """A mode, and its own phase at even phases of the blend; None if the two are the same."""

    mode: Mode
    warp: Array | None = None

    def to_own(self, phase: Array) -> Array:
        return phase if self.warp is None else np.interp(phase, _EVEN, self.warp)

    def to_blend(self, phase: Array) -> Array:
        # A switch that starts high flips at -1.
        return phase if self.warp is None else np.interp(phase, self.warp, _EVEN, left=-1.0)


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
        own = _blend_basis(aligned, constant=not np.ptp(table, axis=1).any())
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


def _align_keypoints(modes: Sequence[Mode], shares: Array) -> list[_Aligned]:
    """The modes with their grasps, releases and contacts, if alike, at common phases."""
    held = list(map(_stops, modes))
    if len({tuple(each.kind for each in own) for own in held}) > 1:
        return list(map(_Aligned, modes))
    phases = np.array([[0.0, *(at for k in own for at in (k.phase, k.until)), 1.0] for own in held])
    distinct = np.append(True, (np.diff(phases) > 0).all(axis=0))
    phases = phases[:, distinct]
    phases[:, -1] = 1.0
    if np.ptp(phases, axis=0).max() < _IN_STEP:
        return list(map(_Aligned, modes))
    warps = resample(shares @ phases, phases.T, _EVEN)
    return list(map(_Aligned, modes, warps.T))


def _stops(mode: Mode) -> list[Keypoint]:
    """The keypoints at which the arm rests to act. A flip in passing has no place to keep."""
    held = [keypoint for keypoint in mode.keypoints if keypoint.holds]
    phase = np.append([keypoint.middle for keypoint in held], mode.basis.grid)
    arm = np.flatnonzero(mode.space.spatial[: len(mode.space.layout.plain)])
    speed = np.linalg.norm(mode.path.coordinates(phase, 1)[:, arm], axis=1)
    slow = _AT_REST * (speed[len(held) + 1 :: 2] @ mode.basis.widths)
    return [keypoint for keypoint, own in zip(held, speed, strict=False) if own < slow]


def _blend_basis(parts: Sequence[_Aligned], constant: bool) -> Basis:
    """Knots that hold every part's detail, and all of the parts' where that makes it exact."""
    breaks = [np.r_[0.0, part.to_blend(part.mode.basis.breaks[1:-1]), 1.0] for part in parts]
    if not constant or parts[0].warp is not None:
        return common_basis(list(map(Basis, breaks)))
    union, narrowest = np.unique(np.concatenate(breaks)), min(np.diff(b).min() for b in breaks)
    return Basis(union[np.diff(union, prepend=-1.0) > _SAME_KNOT * narrowest])


def _blend_modes(parts: Sequence[_Aligned], table: Array, basis: Basis) -> Mode:
    grid, shares, first = basis.grid, table.mean(axis=1), parts[0].mode
    layout, phases = first.space.layout, [part.to_own(grid) for part in parts]
    modes = [shift_turns(m, first.mean.mean(axis=0) - m.mean.mean(axis=0)) for m, _ in parts]
    paths = [(mode.path, phase) for mode, phase in zip(modes, phases, strict=True)]
    plain = np.array([path.coordinates(phase)[:, : len(layout.plain)] for path, phase in paths])
    rotations = [
        weighted_rotation(np.array([path.rotation(index, phase) for path, phase in paths]), table)
        for index in range(len(layout.rotations))
    ]
    flips = [
        _vote([part.to_blend(part.mode.space.flips[index]) for part in parts], table, grid)
        for index in range(len(layout.switches))
    ]
    average = plain[0] + (table[..., None] * (plain - plain[0])).sum(axis=0)
    space, mean = project_mean(first.space, basis, average, rotations, flips)
    # Squares that add up to 1 keep the spread of a demonstration; averaging would shrink it.
    gains = table / np.linalg.norm(table, axis=0)
    factor = Factor.summed(
        [
            mode.factor.warped(mode.basis, basis, phase, gain)
            for mode, phase, gain in zip(modes, phases, gains, strict=True)
        ]
    )
    duration = float(shares @ [mode.duration for mode in modes])
    timing = modes[shares.argmax()].timing.lasting(duration)
    noise = shares @ np.array([mode.noise for mode in modes])
    keypoints = _leading_keypoints(parts, table, grid)
    blended = with_lead(
        Mode(space, mean, first.scale, factor, noise, timing, keypoints),
        modes,
        lambda leads: np.einsum("mn,mnd->nd", table, [*map(SplinePath.coordinates, leads, phases)]),
    )
    # A via-point survives where every skill that has weight there was conditioned on it.
    seen = Observations.joined(
        part.mode.observed._replace(phase=part.to_blend(part.mode.observed.phase)) for part in parts
    )
    exact = np.linalg.norm(blended.rows(seen)[0], axis=1) < _PINNED
    return replace(blended, history=blended.as_met(seen.select(exact)))


def _leading_keypoints(
    parts: Sequence[_Aligned], table: Array, grid: Array
) -> tuple[Keypoint, ...]:
    """Each keypoint of the skill that has most weight at its phase, unless two would overlap."""
    leading = []
    for index, part in enumerate(parts):
        for keypoint in part.mode.keypoints:
            phase, until = part.to_blend(np.array([keypoint.phase, keypoint.until])).tolist()
            if table[:, np.abs(grid - phase).argmin()].argmax() == index:
                leading.append(replace(keypoint, phase=phase, until=until))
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
