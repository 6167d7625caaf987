"""From a request to a path and a time law that are checked against all of it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import check_trimming
from lfd.constraints.limits import Limits
from lfd.constraints.via_points import ResolvedViaPoint
from lfd.errors import InfeasibleError, Option
from lfd.model import Mode
from lfd.model.spline_path import SplinePath
from lfd.model.switch_ramps import ramp_switches
from lfd.motion.channel_names import is_joint
from lfd.motion.layout import ON_OFF
from lfd.motion.timing import TimeLaw
from lfd.primitives import MovementPrimitive
from lfd.reproduction.conditioning import Conditioned, condition_modes
from lfd.reproduction.cycles import add_cycle_spread
from lfd.reproduction.infeasibility import too_fast_error
from lfd.reproduction.optimisation import bend
from lfd.reproduction.request import Request
from lfd.reproduction.retiming import Retiming
from lfd.reproduction.retiming.rhythm import check_period, even_cycles
from lfd.reproduction.retiming.utilisation import RateLimits

if TYPE_CHECKING:
    from lfd.reproduction.tool_targets import ToolTargets

_EULER_RATE_GAIN = 4.0  # Euler rates exceed the angular speed by this factor 15° from gimbal lock


class Plan(NamedTuple):
    """A motion that meets a request.

    Args:
        posterior: The mode, conditioned on the targets, and the phase of each.
        source: What was conditioned, and how a robot's tool was, for drawing further paths.
        score: The log of the mode's weight, times its evidence, times ``exp(−‖z‖² / 2)``.
    """

    path: SplinePath
    timing: TimeLaw
    limits: Limits
    posterior: Conditioned
    score: float
    source: _Source | None = None


class _Source(NamedTuple):
    """A skill's own posterior, with the limits on its channels and the targets in them.

    Args:
        usual: The mean before any via-points.
    """

    met: Conditioned
    limits: Limits
    request: Request
    usual: SplinePath
    tool: ToolTargets | None = None


class _NoTimingError(InfeasibleError):
    """No time law takes a path through its times and velocities within the rate limits."""

    def __init__(self, retiming: Retiming) -> None:
        super().__init__()
        self.retiming = retiming


def plan(skill: MovementPrimitive, request: Request) -> Plan:
    """The most probable motion that meets the request, or an ``InfeasibleError``."""
    return plans(skill, request, best_only=True)[0]


def plans(skill: MovementPrimitive, request: Request, *, best_only: bool = False) -> list[Plan]:
    """One plan for each mode that can meet the request, the most probable first.

    Args:
        best_only: Leave out modes that cannot come first.
    """
    found, failures = _plan_modes(skill, request, best_only=best_only)
    if found:
        return sorted(found, key=lambda each: -each.score)
    if failed := [error.retiming for error in failures if isinstance(error, _NoTimingError)]:
        raise too_fast_error(
            request, failed, lambda relaxed: bool(_plan_modes(skill, relaxed, best_only=True)[0])
        )
    raise failures[0]


def sample_plan(likeliest: Plan, generator: np.random.Generator) -> Plan:
    """The plan for a random path, which is drawn towards the likeliest until it is feasible."""
    assert likeliest.source
    mode = likeliest.source.met.mode
    z = mode.draw(1, generator)
    for share in (1.0, 0.7, 0.4, 0.2, 0.05):
        with suppress(InfeasibleError):
            return _constrain(likeliest.source, mode.paths(share * z)[0])
    return likeliest


def _plan_modes(
    skill: MovementPrimitive, request: Request, *, best_only: bool
) -> tuple[list[Plan], list[InfeasibleError]]:
    found: list[Plan] = []
    failures: list[InfeasibleError] = []
    for mode in sorted(skill.modes, key=lambda mode: -mode.weight):
        for prior in _priors(_ramp_limited(mode, request), request):
            try:
                source = _condition(prior, request)
                # Bending only lowers a score, so a mode that is behind already stays behind.
                if not best_only or all(_score(source.met) > other.score for other in found):
                    found.append(_constrain(source, source.met.mode.path))
                break
            except InfeasibleError as error:
                failures.append(error)
    return found, failures


def _score(met: Conditioned) -> float:
    return math.log(met.mode.weight) + met.log_evidence


def _ramp_limited(mode: Mode, request: Request) -> Mode:
    """The mode with a ramp for each two-valued channel that has a derivative limit.

    One that is on or off may be a digital output, unless its name or a limit on it says otherwise.
    """
    layout, robot = mode.space.layout, request.robot
    if len(layout.switches) == len(layout.exempt_switches):
        return mode
    limits = robot.tool_limits if robot and robot.in_poses else request.limits
    limited = layout.switches.keys() - limits.match(layout).layout.switches.keys()
    for column in limited:
        name = layout.names[column]
        named = is_joint(name) or limits.split([name])[0] != Limits()
        if mode.framing or (layout.switches[column] in ON_OFF and not named):
            raise InfeasibleError(
                f"{name} has two values in the demos and was learned as a step, which breaks its "
                "limits at any speed. If it is a switch, read the demos with ",
                Option("kinds", {name: "switch"}, command="fit"),
                "; if it is a joint, with ",
                Option("kinds", {name: "plain"}, command="fit"),
                ".",
            )
    return ramp_switches(mode, limited) if limited else mode


def _priors(mode: Mode, request: Request) -> Iterator[Mode]:
    """The mode under the time laws to condition with, the demonstrated one first.

    Times and velocities shape the path through the law. If the limits rule that path out, the law
    that they allow without those via-points may give a better one, as may that motion's own path
    or an evenly slower law. The law that they allow without a duration serves any longer one.
    """
    yield mode
    if mode.timed or request.limits == Limits():
        return
    inner = {
        id(point)
        for point in request.timed
        if point.phase not in (0, 1) and point.time not in (0, request.duration or 0)
    }
    others = [point for point in request.via_points if id(point) not in inner]
    easier = [replace(request, via_points=others)] if inner else []
    easier += [replace(request, via_points=others, duration=None)] if request.duration else []
    for each in easier:
        with suppress(InfeasibleError):
            source = _condition(mode, each)
            found = _constrain(source, source.met.mode.path)
            yield replace(mode, timing=found.timing)
            if inner:
                yield replace(mode, timing=found.timing, mean=found.path.coefficients)
    if request.duration is None and any(point.moves for point in request.via_points):
        for power in range(1, 13):
            yield replace(mode, timing=mode.timing.lasting(mode.duration * 1.4**power))


def _condition(prior: Mode, request: Request) -> _Source:
    """The mode given the request's targets, once those are checked against the limits."""
    robot, tool = request.robot, None
    if request.duration:
        prior = replace(prior, timing=prior.timing.lasting(request.duration))
    if robot and not robot.in_poses:
        limits = request.limits.match(prior.space.layout)
        _check_trimming(prior.path, prior, limits)
        tool = robot.resolve(prior, request.via_points, limits, hold_ends=request.hold_ends)
        matched = request.limits if request.limits.files else limits  # files must cover what moves
        request = replace(request, via_points=tool.via_points, limits=matched)

    def posterior(via_points: Sequence[ResolvedViaPoint]) -> Conditioned:
        return condition_modes(
            MovementPrimitive((prior,)),
            via_points,
            hold_ends=request.hold_ends,
            may_slow=not request.duration,
        )[0]

    met = posterior(request.via_points)
    limits = match_to_path(
        met.mode.path, robot.tool_limits if robot and robot.in_poses else request.limits
    )
    _check_trimming(met.mode.path, prior, limits)
    ends = []
    if request.via_points:
        reached = met.mode.path.position(np.array([*met.phases, 0.0, 1.0]))
        request.check_via_points(reached[:-2], limits)
        if request.hold_ends and {0.0, 1.0} & set(met.phases):
            ends = _clip_ends(reached[-2:], limits)
    if ends:
        met = posterior([*request.via_points, *ends])
        met = met._replace(phases=met.phases[: len(request.via_points)])
    if robot and tool and tool.poses.phase.size and not request.hold_ends:
        met = met._replace(mode=robot.with_tool_spread(met.mode, tool))
    return _Source(met, limits, request, prior.unconditioned.path, tool)


def _check_trimming(path: SplinePath, prior: Mode, limits: Limits) -> None:
    """Refuse limits that would replace both a path and the demonstrated motion it was made from."""
    layout = limits.layout
    plain = path.coefficients[:, : len(layout.plain)]
    if ((plain >= limits.low[[*layout.plain]]) & (plain <= limits.high[[*layout.plain]])).all():
        return  # a spline lies within its coefficients
    try:
        check_trimming(path.position(prior.basis.grid), limits)
    except InfeasibleError:
        shown = prior.predict(prior.basis.grid)
        check_trimming(shown.mean, limits, shown.std)


def _constrain(source: _Source, path: SplinePath) -> Plan:
    """Bend a path of the posterior, bring it onto the robot, and retime it."""
    met, limits, request, usual, tool = source
    robot = request.robot
    path, cost = bend(add_cycle_spread(met.mode), path, limits, request.regions, met.phases)
    if robot and tool:
        path, detour = robot.clear(met, path, tool, limits, usual)
        cost += detour
    elif robot:
        timing = _retime(met, path, RateLimits(limits), request)
        limits = request.limits.match(robot.arm.layout)
        met, path, detour = robot.follow(met, path, timing, request.via_points, limits)
        cost += detour
    if (cost and request.limits.files) or (robot and not tool):
        limits = match_to_path(path, request.limits)  # a constant channel may move now
    score = _score(met) - cost
    rates = robot.check_tool(path, limits) if robot else RateLimits(limits)
    timing = _retime(met, path, rates, request)
    _check_angles(path, timing, limits)
    if request.period and (cycle := source.met.mode.cycle):
        check_period(cycle, path, timing, rates, request.period)
    return Plan(path, timing, limits, met, score, source)


def _check_angles(path: SplinePath, timing: TimeLaw, limits: Limits) -> None:
    """Refuse Euler angles that whirl near gimbal lock, however slowly the rotation itself goes."""
    layout = limits.layout
    for part, rotation in enumerate(layout.rotations, start=len(layout.plain)):
        if rotation.form == "euler" and np.isfinite(limit := limits.derivatives[0, part]):
            time = np.linspace(0.0, timing.duration, 32 * path.space.basis.n_spans)
            angles = path.position(timing.at(time)[0])[:, rotation.columns] * rotation.unit
            if np.abs(np.diff(angles, axis=0)).max() > _EULER_RATE_GAIN * limit * time[1]:
                raise InfeasibleError(
                    f"{limits.name(part)} pass near gimbal lock, where they would break their "
                    "velocity limit. Convert the demos' orientation to a quaternion, or have the "
                    "motion planned in an arm's joints with ",
                    Option("robot"),
                    ".",
                )


def _retime(met: Conditioned, path: SplinePath, rates: RateLimits, request: Request) -> TimeLaw:
    """A law within the derivative limits that keeps the requested times and velocities."""
    law = met.mode.timing
    if np.isinf(rates.limits.derivatives).all():
        return law
    kept = [min(point.time, law.duration) for point in request.via_points if point.time]
    kept += [law.duration] if request.duration else []
    moving = [pair for pair in zip(request.via_points, met.phases, strict=True) if pair[0].moves]
    pinned = law.time_at([phase for _, phase in moving]) if moving else np.empty(0)
    earlier: list[float] = []
    if met.mode.timed:  # it may have been conditioned on other via-points before
        rows = met.mode.observed
        rows = rows.select(rows.timed & ~np.isin(rows.phase, met.phases))
        kept += law.time_at(np.unique(rows.phase[rows.phase > 0])).tolist()
        has_velocity = (rows.derivative > 0) & (rows.value != 0)
        earlier = law.time_at(np.unique(rows.phase[has_velocity])).tolist()
    if met.mode.cycle and not kept and not moving:
        law = even_cycles(met.mode, path, rates)
    retiming = Retiming(rates.curve(path), law, rates.limits, kept, [*pinned.tolist(), *earlier])
    slowed = retiming.within_limits()
    exact = [bool((np.abs(point.velocity) * (point.std == 0) > 0).any()) for point, _ in moving]
    if not slowed and not all(exact):  # a soft velocity gives way
        slowed = replace(retiming, pinned=[*pinned[exact].tolist(), *earlier]).within_limits()
    if not slowed:
        raise _NoTimingError(retiming)
    return slowed


def match_to_path(path: SplinePath, limits: Limits) -> Limits:
    """The limits matched to a path."""
    layout = path.space.layout
    simple = len(layout.plain) == len(layout.names)
    values = path.coefficients if simple else path.position(path.space.basis.grid)
    moving = np.ptp(values, axis=0) > 1e-12
    moving[list(layout.switches)] = [(flips >= 0).any() for flips in path.space.flips]
    return limits.match(layout, moving)


def _clip_ends(ends: Array, limits: Limits) -> list[ResolvedViaPoint]:
    """Targets that hold at the limit those end values which would be held beyond it."""
    plain = list(limits.layout.plain)
    inside, values = ends.clip(limits.low, limits.high), np.full(ends.shape, np.nan)
    values[:, plain] = np.where(np.abs(inside - ends) > 1e-9, inside, np.nan)[:, plain]
    return [
        ResolvedViaPoint("a position limit", phase, None, row, row * np.nan, np.zeros(len(row)))
        for phase, row in zip((0.0, 1.0), values, strict=True)
        if not np.isnan(row).all()
    ]
