"""The posterior of a primitive, given via-points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask, positive
from lfd.constraints.via_points import ResolvedViaPoint, Via, targets
from lfd.errors import InfeasibleError, LfdError, listed
from lfd.model import Mode, Observations
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive, check_skill
from lfd.reproduction.observation_model import (
    contradicted_switch,
    demand,
    likeliest_phase,
    phase_of,
)
from lfd.reproduction.overshoot import clamp_overshoot
from lfd.stats.threads import one_thread

_EXACT = 1e-7  # of a coordinate's range
_SWING = 3.0  # the most that a path may be bent, over its range plus the largest offset asked for
_SLACK = 0.05  # of a coordinate's range: a smaller offset says little about the route
_FARTHEST = 6.0  # standard deviations that any one value may count against a route


class Conditioned(NamedTuple):
    """A posterior mode, the log-density of the request under its prior, and each target's phase."""

    mode: Mode
    log_evidence: float
    phases: list[float]


def condition(
    skill: MovementPrimitive,
    via: Via = (),
    *,
    start: Values | None = None,
    goal: Values | None = None,
    duration: float | None = None,
) -> MovementPrimitive:
    """The posterior: a new primitive, all of whose motions meet the via-points.

    Args:
        start: A position at phase 0.
        goal: A position at phase 1.
        duration: Seconds; via-points' times and velocities refer to it.

    Raises:
        InfeasibleError: If no mode can meet the request.
    """
    check_skill(skill, "condition")
    results = condition_modes(skill, targets(skill.channels, via, start, goal), duration)
    evidence = [result.log_evidence for result in results]
    return MovementPrimitive.weighted([result.mode for result in results], evidence)


def locate(
    skill: MovementPrimitive,
    via: Via = (),
    *,
    start: Values | None = None,
    goal: Values | None = None,
    duration: float | None = None,
) -> list[float]:
    """The phase at which the most probable motion meets each via-point, then start and goal."""
    wanted = targets(skill.channels, via, start, goal)
    return condition_modes(skill, wanted, duration, hold_ends=True)[0].phases


@one_thread
def condition_modes(
    skill: MovementPrimitive,
    wanted: Sequence[ResolvedViaPoint],
    duration: float | None = None,
    *,
    hold_ends: bool = False,
) -> list[Conditioned]:
    """The posterior of each mode that can meet the targets, the most probable first.

    Args:
        hold_ends: Once a target names a value at either end, pin the end values that none names.
    """
    results, failures = [], []
    for mode in sorted(skill.modes, key=lambda mode: -mode.weight):
        if duration is not None:
            mode = replace(mode, timing=mode.timing.lasting(positive(duration, "duration")))
        try:
            results.append(_condition(mode, wanted, hold_ends))
        except InfeasibleError as error:
            failures.append(error)
    if not results:
        raise failures[0]
    return sorted(results, key=lambda result: -result.log_evidence - np.log(result.mode.weight))


def _condition(prior: Mode, wanted: Sequence[ResolvedViaPoint], hold_ends: bool) -> Conditioned:
    prior = _with_timing(prior, wanted)
    known = {index: phase_of(prior, target) for index, target in enumerate(wanted)}
    phases = {index: phase for index, phase in known.items() if phase is not None}
    while True:
        placed = [(wanted[index], phase) for index, phase in phases.items()]
        mode, log_evidence = _meet(prior, placed, hold_ends)
        if len(phases) == len(wanted):
            return Conditioned(mode, log_evidence, [phases[index] for index in known])
        # The surest target is placed first, so the order in which they were given plays no part.
        guesses = {i: likeliest_phase(mode, wanted[i]) for i in known if i not in phases}
        surest = max(guesses, key=lambda index: guesses[index][1])
        phases[surest] = guesses[surest][0]


def _with_timing(mode: Mode, wanted: Sequence[ResolvedViaPoint]) -> Mode:
    """The mode with no ramp at an end where a velocity is asked for."""
    if all(target.time is None and not target.has_velocity for target in wanted):
        return mode
    moving = [phase_of(mode, target) for target in wanted if target.moves]
    timing = mode.timing
    if 0.0 in moving or 1.0 in moving:
        timing = timing.in_motion(0.0 in moving, 1.0 in moving)
        if mode.timed and not np.allclose(timing.knots[1:-1], mode.timing.knots[1:-1]):
            raise InfeasibleError(
                "A velocity at an end would shift the times and velocities that this primitive "
                "was conditioned on before. Give all of those via-points in one call."
            )
    return replace(mode, timing=timing, timed=True)


def _meet(
    prior: Mode, placed: list[tuple[ResolvedViaPoint, float]], hold_ends: bool
) -> tuple[Mode, float]:
    if not placed:
        return prior, 0.0
    seen, owner = observations(prior, placed, hold_ends)
    offset = seen.value - prior.expected(seen)
    prior = loosened(prior, seen.coordinate, offset, seen.value)
    mode, log_evidence = prior.observe(seen, offset)
    if prior.weight < 1:
        log_evidence = _lenient_evidence(prior, seen, offset)
    unit = np.where(mode.scale > 0, mode.scale, np.inf)
    shift = mode.basis.grid_matrix @ (mode.mean - prior.mean) / unit
    if unusual := (np.abs(shift) > prior.reach).any():
        mode = clamp_overshoot(prior, mode, seen)

    miss = np.abs(seen.value - mode.expected(seen)) - 1e-12 * np.abs(seen.value)
    unmet = (seen.std == 0) & (miss > _EXACT * unit[seen.coordinate] * 100.0**seen.derivative)
    if unmet.any():
        labels, names = _blame(mode, placed, seen, owner, unmet)
        reason = "contradict each other" if len(labels) > 1 else "contradicts what is already fixed"
        raise InfeasibleError(
            f"No motion meets this in {names}: {' and '.join(labels)} {reason}. "
            "Drop one, move it in time, or soften it with std."
        )
    if unusual:
        asked = np.abs(offset) / unit[seen.coordinate] * 0.25**seen.derivative
        swing = np.abs(mode.mean - prior.mean).max(axis=0) / unit / (1 + asked.max())
        if swing.max() > _SWING:
            labels, names = _blame(mode, placed, seen, owner, seen.coordinate == swing.argmax())
            raise InfeasibleError(
                f"Meeting {listed(labels, 4) or 'the via-points'} would swing {names} far outside "
                "them and the demos. Space them further apart in time, or soften them with std."
            )
    return mode, log_evidence


def _lenient_evidence(prior: Mode, seen: Observations, offset: Array) -> float:
    """The log-density by which a mode competes with others, with some slack and heavy tails.

    Otherwise a request that is new to all routes would go to the one with the widest band, which
    is the one that was shown least.
    """
    slack = _SLACK * prior.scale[seen.coordinate] * 4.0**seen.derivative
    std = np.sqrt(seen.std**2 + slack**2 + (offset / _FARTHEST) ** 2)
    return prior.observe(seen._replace(std=std), offset)[1]


def loosened(mode: Mode, coordinate: Indices, offset: Array, value: Array) -> Mode:
    """The mode with a scale for each constant coordinate that a request moves by ``offset``.

    It borrows that of the channels named with it, or else takes the size of the move.
    """
    if mode.scale.all():
        return mode
    moved = (mode.scale[coordinate] == 0) & (np.abs(offset) > 1e-12 * (1 + np.abs(value)))
    if not moved.any():
        return mode
    n_plain, scale = len(mode.space.layout.plain), mode.scale.copy()
    borrowed = scale[coordinate[coordinate < n_plain]].max(initial=0.0)
    scale[coordinate[moved]] = borrowed or np.abs(offset[moved]).max()
    for rotation in range(len(mode.space.references)):
        tangent = mode.space.tangent(rotation)
        if scale[tangent].any() and not mode.scale[tangent].any():
            scale[tangent] = 1.0  # radian
    return replace(mode, scale=scale)


def observations(
    mode: Mode, placed: list[tuple[ResolvedViaPoint, float]], hold_ends: bool
) -> tuple[Observations, Indices]:
    """All that the targets ask, and for each observation its target, or -1 if it is implied."""
    phase = np.array([*(phase for _, phase in placed), 0.0, 1.0])
    rate = np.zeros(len(phase))
    if any(target.has_velocity for target, _ in placed):
        rate = mode.timing.at(mode.timing.time_at(phase), 1)[1]
    value = np.full((2, len(phase), len(mode.scale)), np.nan)
    std = np.zeros_like(value)
    for index, (target, _) in enumerate(placed):
        here = slice(index, index + 1)
        value[:, here], std[:, here] = demand(mode, target, phase[here], rate[here])
        if mode.space.flips:
            _check_switches(mode, target, phase[here])

    if any(at in (0.0, 1.0) for _, at in placed):
        at_ends = [phase[:-2] == end for end in (0.0, 1.0)]
        free = np.stack([np.isnan(value[:, :-2][:, end]).all(axis=1) for end in at_ends], axis=1)
        if hold_ends:
            value[0, -2:] = np.where(free[0], mode.path.coordinates(phase[-2:]), np.nan)
        # Without its ramp, an end is at rest only if the path is: in the channels left unnamed.
        value[1, -2:] = np.where(free[1] & ~free[1].all(axis=1, keepdims=True), 0.0, np.nan)
    if np.count_nonzero(~np.isnan(value)) > 5000:
        raise LfdError("The via-points name more than 5,000 values, the limit. Use fewer.")
    derivative, step, coordinate = named = np.nonzero(~np.isnan(value))
    seen = Observations(phase[step], coordinate, derivative, value[named], std[named])
    return seen, np.where(step < len(placed), step, -1)


def _check_switches(mode: Mode, target: ResolvedViaPoint, phase: Array) -> None:
    layout, wrong = mode.space.layout, contradicted_switch(mode, target, phase)[0]
    if wrong.any():
        name = layout.names[list(layout.switches)[wrong.argmax()]]
        flips = listed(f"{flip:.3f}" for flip in mode.space.flips[wrong.argmax()] if flip >= 0)
        raise InfeasibleError(
            f"The switch {name} has its other value at {target.label}: it flips at phase "
            f"{flips or 'none'}. Leave it out of the via-point, or choose another phase."
        )


def _blame(
    mode: Mode,
    placed: list[tuple[ResolvedViaPoint, float]],
    seen: Observations,
    owner: Indices,
    guilty: Mask,
) -> tuple[list[str], str]:
    """The labels of the targets behind some observations, and the channels concerned."""
    labels = [placed[index][0].label for index in np.unique(owner[guilty]) if index >= 0]
    return labels, listed(dict.fromkeys(map(mode.space.name, seen.coordinate[guilty])))
