"""The posterior of a primitive, given via-points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import positive
from lfd.constraints.limits import Limits
from lfd.constraints.via_points import ResolvedViaPoint, Via, resolve_via_points
from lfd.errors import InfeasibleError
from lfd.model import Mode, Observations
from lfd.model.cycle import FEW
from lfd.model.factor import Factor
from lfd.model.repetition import repeat
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive
from lfd.reproduction.cycles import place_in_cycles
from lfd.reproduction.observation_model import likeliest_phase, phase_of, to_observations
from lfd.reproduction.posterior import posterior, unfreeze
from lfd.reproduction.retiming import Retiming
from lfd.reproduction.retiming.utilisation import Curve
from lfd.stats.threads import one_thread

_ENDS = np.array([0.0, 1.0])
_SLACK = 0.05  # of a coordinate's range: a smaller offset says little about the route
_SLACK_LENGTH = 0.25  # of phase, which turns that into a slope
_FARTHEST = 6.0  # standard deviations that any one value may count against a route
_HARDEST = 3.0  # times the prior's peak acceleration: a via-point that needs more takes more time
_SLIGHT = 0.02  # of a coordinate's range: a smaller detour is not worth the time to check it
_MINIMUM_JERK = 5.77  # the peak acceleration of such a move of unit length and duration


class Conditioned(NamedTuple):
    """A posterior mode, the request's log-density under its prior, and each via-point's phase."""

    mode: Mode
    log_evidence: float
    phases: list[float]


def locate(
    skill: MovementPrimitive,
    via: Via = (),
    *,
    start: Values | None = None,
    goal: Values | None = None,
    duration: float | None = None,
) -> list[float]:
    """The phase at which the most probable motion meets each via-point, then start and goal."""
    via_points = resolve_via_points(skill.channels, via, start, goal)
    return condition_modes(skill, via_points, duration, hold_ends=True)[0].phases


@one_thread
def condition_modes(
    skill: MovementPrimitive,
    via_points: Sequence[ResolvedViaPoint],
    duration: float | None = None,
    *,
    hold_ends: bool = False,
    may_slow: bool = False,
) -> list[Conditioned]:
    """The posterior of each mode that can meet the via-points, the most probable first.

    Args:
        hold_ends: Once a via-point names a value at either end, pin the end values that none names.
        may_slow: Without a duration, slow down where a via-point would make the motion jerk.
    """
    results, failures = [], []
    for mode in sorted(skill.modes, key=lambda mode: -mode.weight):
        if duration is not None:
            mode = replace(mode, timing=mode.timing.lasting(positive(duration, "duration")))
        try:
            met = _condition(mode, via_points, hold_ends)
            slow = may_slow and duration is None
            results.append(met._replace(mode=ease_detours(met.mode)) if slow else met)
        except InfeasibleError as error:
            failures.append(error)
    if not results:
        raise failures[0]
    return sorted(results, key=lambda result: -result.log_evidence - np.log(result.mode.weight))


def _condition(prior: Mode, via_points: Sequence[ResolvedViaPoint], hold_ends: bool) -> Conditioned:
    if not via_points:
        return Conditioned(prior, 0.0, [])
    if found := _condition_few_cycles(prior, via_points, hold_ends):
        return found
    n_given = len(via_points)
    prior, via_points = place_in_cycles(_with_timing(prior, via_points), via_points)
    known = {index: phase_of(prior, point) for index, point in enumerate(via_points)}
    phases = {index: phase for index, phase in known.items() if phase is not None}
    while True:
        placed = [(via_points[index], phase) for index, phase in phases.items()]
        mode, log_evidence = _meet(prior, placed, hold_ends)
        if len(phases) == len(via_points):
            return Conditioned(mode, log_evidence, [phases[index] for index in range(n_given)])
        # The surest via-point is placed first, so the order in which they were given plays no part.
        guesses = {i: likeliest_phase(mode, via_points[i]) for i in known if i not in phases}
        surest = max(guesses, key=lambda index: guesses[index][1])
        phases[surest] = guesses[surest][0]


def ease_detours(mode: Mode) -> Mode:
    """Slower where a via-point takes far more acceleration than the prior, as beside a grasp.

    The result is for playing only: a chain or a velocity at an end needs the plain time law.
    """
    inner = mode.keypoints and mode.history and (mode.history.phase % 1).any()
    if not inner or mode.timed or mode.cycle or mode.textbook:
        return mode
    prior, layout = mode.unconditioned, mode.space.layout
    if (np.abs(mode.mean - prior.mean) <= _SLIGHT * mode.scale).all():
        return mode
    arm = prior.space.spatial[: len(layout.plain)].nonzero()[0]
    curvatures = (each.path.coordinates(each.basis.breaks, 2) for each in (prior, mode))
    usual, peak = (np.abs(each.take(arm, axis=1)).max(initial=0.0) for each in curvatures)
    if peak <= _HARDEST * usual:
        return mode
    before, after = (
        np.ptp(each[:, arm], axis=0).max() for each in (prior.mean, mode.mean[[0, -1]])
    )
    # A longer move may be harder in proportion, and any as hard as a minimum-jerk move.
    most = _HARDEST * max(before, after) * max(usual / (before or np.inf), _MINIMUM_JERK)
    names = [layout.names[layout.plain[index]] for index in arm]
    limits = Limits(acceleration=dict.fromkeys(names, most / mode.duration**2)).match(layout)
    timing = Retiming(Curve.of(mode.path), mode.timing, limits).within_limits()
    return replace(mode, timing=timing or mode.timing)


def _condition_few_cycles(
    prior: Mode, via_points: Sequence[ResolvedViaPoint], hold_ends: bool
) -> Conditioned | None:
    """The posterior of many cycles at the cost of a few, where the via-points allow that.

    Those at the ends are met before the cycles are multiplied. If bending those meets all others,
    their rows change only the covariance, which is worked out when it is first used.
    """
    if not (prior.cycle and (few := prior.few_cycles) and few.cycle):
        return None
    count, velocities = prior.cycle.count, any(each.has_velocity for each in via_points)
    if count <= 2 * FEW or few.history or prior.weight < 1 or velocities:
        return None
    mode = prior
    if ends := [each for each in via_points if each.phase in (0, 1) and each.cycle is None]:
        met = _condition(repeat(few, max(few.cycle.count, FEW)), ends, hold_ends).mode
        mode = replace(repeat(met, count), timing=prior.timing, recounted=None)
    mode, placed = place_in_cycles(mode, via_points)
    phases = [phase for point in placed if (phase := phase_of(mode, point)) is not None]
    if len(phases) < len(placed):
        return None
    if inner := [pair for pair in zip(placed, phases, strict=True) if pair[0].phase not in (0, 1)]:
        seen, bent = to_observations(mode, inner)[0], mode
        if (np.abs(seen.value - mode.expected(seen)) > 1e-9 * mode.scale[seen.coordinate]).any():
            return None
        factor = Factor.deferred(lambda: bent.observe(seen).mode.factor)
        mode = replace(mode, factor=factor, history=Observations.joined([mode.observed, seen]))
    return Conditioned(mode, 0.0, phases[: len(via_points)])


def _with_timing(mode: Mode, via_points: Sequence[ResolvedViaPoint]) -> Mode:
    """The mode with no ramp at an end where a velocity is asked for."""
    moving = [end for each in via_points if (end := phase_of(mode, each)) in (0, 1) and each.moves]
    if 0.0 in moving or 1.0 in moving:
        timing = mode.timing.in_motion(0.0 in moving, 1.0 in moving)
        if mode.timed and not np.allclose(timing.knots[1:-1], mode.timing.knots[1:-1]):
            raise InfeasibleError(
                "A velocity at an end would shift the times and velocities that this primitive "
                "was conditioned on before. Give all of those via-points in one call."
            )
        return replace(mode, timing=timing)
    return mode


def _meet(
    prior: Mode, placed: list[tuple[ResolvedViaPoint, float]], hold_ends: bool
) -> tuple[Mode, float]:
    if not placed:
        return prior, 0.0
    seen, owner = to_observations(prior, placed)
    if hold_ends:
        seen = _with_unnamed_ends(prior, seen)
    mode, log_evidence = posterior(
        prior, seen, {k: placed[i][0].label for k, i in enumerate(owner)}
    )
    if prior.weight < 1 and not prior.textbook:
        log_evidence = _lenient_evidence(prior, seen)
    return mode, log_evidence


def _with_unnamed_ends(mode: Mode, seen: Observations) -> Observations:
    """If a row lies at either end, with rows that hold each end value which no row moves."""
    prior, given = mode.unconditioned, seen
    if prior is not mode:
        earlier = mode.observed.select(slice(len(prior.observed.phase), None))
        given = Observations.joined([earlier, seen])
    if np.count_nonzero(given.phase % 1) == len(given.phase):
        return seen
    moves = prior.names_anchors(given.phase, _ENDS).T & (given.derivative == 0)
    free = (moves @ np.abs(given.weights) == 0).ravel()
    return Observations.joined([seen, prior.end_rows.select(free)])


def _lenient_evidence(prior: Mode, seen: Observations) -> float:
    """The log-density by which a mode competes with others, with some slack and heavy tails.

    Otherwise a request that is new to all routes would go to the one with the widest band, which
    is the one that was shown least.
    """
    offset = seen.value - prior.expected(seen)
    prior = unfreeze(prior, seen.coordinate, offset, seen.value)
    slack = _SLACK * (np.abs(seen.weights) @ prior.scale) / _SLACK_LENGTH**seen.derivative
    std = np.sqrt(seen.std**2 + slack**2 + (offset / _FARTHEST) ** 2)
    return prior.observe(seen._replace(std=std), offset).log_evidence
