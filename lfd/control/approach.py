"""The lead-in: a straight move from where a robot stands to where a motion starts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import (
    at_rest,
    check_limits,
    derivative_breach,
    match_to_motion,
    rounding,
    state_at,
)
from lfd.constraints.limits import ORDERS, Limits
from lfd.constraints.obstacles import Obstacles
from lfd.control.reference import Reference
from lfd.errors import InfeasibleError, InPython, LfdError, Option, listed
from lfd.model.spline_path import SplinePath, sample_times
from lfd.motion import Layout, Trajectory
from lfd.motion.timing import PiecewiseQuintic, TimeLaw, chain_rule
from lfd.motion.values import Values, by_channel
from lfd.reproduction.retiming.slowing import recorded_path
from lfd.reproduction.tool_limits import POSE_LAYOUT, Tool, split_limits

if TYPE_CHECKING:
    from lfd.kinematics.solver import Kinematics, KinematicsLike

_CRUISE = 0.6  # of the velocity limit, since nobody has shown the robot this move
_AIM = 0.99  # of the acceleration and jerk limits, so that rounding cannot break them
_RISE = (0.4, 0.15)  # the fewest seconds to full speed, and to full acceleration
_BRISK_RISE = (0.15, 0.06)  # likewise, where no velocity limit tells of a real robot
_DETOUR_PIECES = 20  # into which each part of a move round an obstacle is cut
_SWITCH_REACH = 5.0  # of a switch's own step; a channel that stands further from it is no switch
_LONGEST_STEP = 0.1  # seconds between the move's samples
_RUN_UPS = 0.01 * 1.2 ** np.arange(50)  # seconds to try


def straight_move(away: Array, limits: Limits, velocity: Array) -> PiecewiseQuintic:
    """From rest at ``away`` to rest at zero, at time 0: a trapezoid of speed with cubic ramps.

    Args:
        velocity: For each of the limits' parts, a bound besides theirs.
    """
    sizes, (own, acceleration, jerk) = limits.sizes(away), limits.derivatives
    cruise = _CRUISE * np.minimum(own, velocity)
    rise = _RISE if np.isfinite(own).any() else _BRISK_RISE
    acceleration = np.minimum(_AIM * acceleration, cruise / rise[0])
    jerk = np.minimum(_AIM * jerk, acceleration / rise[1])
    # The inverses of the three bounds, for a move of length 1.
    v, a, j = (sizes / [cruise, acceleration, jerk]).max(axis=1)
    # A ramp to the speed 1 / T in R seconds peaks at 1.5 / (T R) and at 6 / (T R²).
    travel = max(v, (1.5 * a) ** 0.5, (6 * j) ** (1 / 3), 1e-3)
    ramp = max(1.5 * a / travel, (6 * j / travel) ** 0.5, 1e-3)
    time = np.array([-travel - ramp, -travel, -ramp, 0.0])
    share = ramp / travel / 2
    unit = np.array([[1, 1 - share, share, 0], [0, -1 / travel, -1 / travel, 0], [0, 0, 0, 0]])
    knots = [0, 1, 2, 3] if travel > ramp * (1 + 1e-9) else [0, 1, 3]
    return PiecewiseQuintic(time[knots], unit[:, None, knots] * away[:, None])


def move_along_path(detour: SplinePath, limits: Limits, velocity: Array) -> PiecewiseQuintic:
    """Like ``straight_move``, along a path: its offset from its own end, which it reaches at 0."""
    basis = detour.space.basis
    steepest = np.abs(detour.coordinates(basis.grid, 1)).max(axis=0)
    line = straight_move(steepest, limits, velocity)
    time = line.subdivided(_DETOUR_PIECES, -np.inf)
    left = line.at(time, 2)[:, steepest.argmax()] / steepest.max()
    phase = (1 - left[0]).clip(0.0, 1.0)
    states = np.array([detour.coordinates(phase, order).T for order in range(3)])
    states[0] -= states[0, :, -1:]
    states[1:] = chain_rule(states[1:], -left[1:])
    move = PiecewiseQuintic(time, states)
    derivatives = move.at(move.subdivided(8, -np.inf))[1:].swapaxes(0, 1)
    shares = limits.sizes(derivatives).max(axis=2).T / limits.derivatives  # bends add to them
    return move.stretched(max(1.02 * (shares ** (1 / ORDERS)).max(), 1.0))


def read_current(current: Values, start: Array, layout: Layout) -> Array:
    """A caller's ``current=``, checked. What it leaves out of a tool or a force is as at start."""
    here = by_channel(current, layout.names, "current")
    optional = {*layout.switches, *layout.grippers, *layout.forces}
    if missing := [layout.names[c] for c in np.flatnonzero(np.isnan(here)) if c not in optional]:
        raise LfdError(f"current has no value for {listed(missing)}; say where each one stands.")
    for rotation in layout.rotations:
        if rotation.form == "quaternion" and not here[list(rotation.columns)].any():
            raise LfdError("current holds a quaternion of zeros, which is no rotation.")
    for column, (low, high) in layout.switches.items():
        is_far = abs(here[column] - (low + high) / 2) > _SWITCH_REACH * (high - low)
        if is_far and column not in layout.grippers:
            name = layout.names[column]
            raise LfdError(
                f"{name} takes only the values {low:g} and {high:g}, so it counts as a switch, and "
                f"would jump there from {here[column]:g}. If it is a joint, load it with ",
                Option("kinds", {name: "plain"}),
                ".",
            )
    return np.where(np.isnan(here), start, here)


def lead_in(
    trajectory: Trajectory,
    current: Values,
    limits: Limits,
    *,
    robot: KinematicsLike | None = None,
    obstacles: Obstacles = (),
) -> Trajectory:
    """The trajectory, preceded by a move from the robot's current position.

    The move starts at rest, runs straight if the trajectory starts at rest too, and is sampled
    like the trajectory. Switches keep their current value until it ends. A wrapping angle or a
    URDF's continuous joint without position limits is shifted by whole turns, to go the short way.

    Args:
        current: A value for each channel, as a sequence or by name; switches may be left out.
        limits: The trajectory must obey them, and they must bound the velocity of the move.
        robot: A ``Kinematics`` or a description's path. Its limits then apply too, and the move
            keeps all links clear of each other and of ``obstacles``, curving if it has to.
    """
    if robot is not None:
        from lfd.kinematics.solver import as_kinematics

        robot = as_kinematics(robot)
        on_tool, limits = split_limits(robot, limits, trajectory.channels)
    check_limits(trajectory, limits)
    motion, limits = match_to_motion(trajectory, limits)
    layout = limits.layout
    here = read_current(current, motion.position[0], layout)
    signals = np.stack([motion.position, motion.velocity, motion.acceleration])
    signals[0] += limits.whole_turns(here - signals[0, 0])
    path = recorded_path(np.array([0.0, 1.0]), signals[0, [0, 0]], layout, clamped=True)
    away = (path.space.encode(here[None], np.zeros(1)) - path.coefficients[0])[0]
    arrival = state_at(motion, 0, layout) * (not at_rest(motion, limits)[0])
    offset = _plan_move(away, arrival, limits)
    if robot is not None:
        if arrival.any():
            raise _moving_start_error("a lead-in that keeps a robot clear ends at rest")
        offset = _fit_to_robot(offset, signals[0], here, limits, robot, obstacles, on_tool)
    elif obstacles not in (None, (), []):
        raise LfdError("A lead-in goes round obstacles only with ", Option("robot"), ".")

    step = min(float(np.median(np.diff(motion.time))), _LONGEST_STEP)
    # The robot waits out the odd part of a step first, so that the join falls on a sample.
    time = sample_times(step * np.ceil(-offset.time[0] / step), 1 / step, 3 * len(here))
    reference = Reference(path, TimeLaw.held(0.0), offset)
    backwards = reference.stencil(time[-2::-1] - time[-1])  # so that rotations end on its branch
    move = reference.channels(backwards, signals[0, 0])[:, ::-1]
    move[0, 0, list(layout.plain)] = here[list(layout.plain)]
    move[0][:, list(layout.switches)] = here[list(layout.switches)]
    position, velocity, acceleration = np.concatenate([move, signals], axis=1)
    whole = Trajectory(
        np.append(time[:-1], time[-1] + motion.time),
        position,
        motion.channels,
        velocity=velocity,
        acceleration=acceleration,
        kinds=layout.kinds,
    )
    _check_join(whole, here, limits)
    return whole


def _plan_move(away: Array, arrival: Array, limits: Limits) -> PiecewiseQuintic:
    """The straight move; to a run-up, if it has to arrive with a velocity and an acceleration."""
    needed = limits.sizes(np.vstack([away, arrival]).T).max(axis=1) > 1e-14
    for part in np.flatnonzero(needed & np.isinf(limits.derivatives[0])).tolist():
        if limits.parts[part][0] not in (*limits.layout.grippers, *limits.layout.forces):
            raise LfdError(
                f"A lead-in has to move {limits.name(part)}, and so needs its velocity limit. "
                "Give ",
                Option("limits", {"velocity": ...}, python="Limits(velocity=...)"),
                InPython(", or add it to others with &"),
                ".",
            )
    unbounded = np.full(len(limits.parts), np.inf)
    if not arrival.any():
        return straight_move(away, limits, unbounded)
    ceilings = limits.derivatives.copy()
    ceilings[1] = np.minimum(ceilings[1], ceilings[0] / _RISE[0] + limits.sizes(arrival[1]))
    for span in _RUN_UPS:
        start = span * (span * arrival[1] / 12 - arrival[0] / 2)
        states = np.dstack([[start, 0 * start, 0 * start], [0 * start, *arrival]])
        run_up = PiecewiseQuintic(np.array([-span, 0.0]), states)
        derivatives = run_up.at(np.linspace(-span, -1e-12, 200))[1:].swapaxes(0, 1)
        if (ceilings * [[1.0], [1.0], [_AIM]] >= limits.sizes(derivatives).max(axis=2).T).all():
            move = straight_move(away - start, limits, unbounded)
            move.states[0] += start[:, None]
            states = np.dstack([move.states, states[..., 1]])
            return PiecewiseQuintic(np.append(move.time - span, 0.0), states)
    raise _moving_start_error("no move within the limits joins it")


def _fit_to_robot(
    move: PiecewiseQuintic,
    planned: Array,
    here: Array,
    limits: Limits,
    robot: Kinematics,
    obstacles: Obstacles,
    on_tool: Limits,
) -> PiecewiseQuintic:
    """The move, or a detour if a link would collide on it; slowed for limits on the tool."""
    from lfd.kinematics.arm import Arm
    from lfd.reproduction.arm_moves import find_clear_path

    arm = Arm.of(robot, limits.layout, obstacles, here)
    if detour := find_clear_path(arm, here, planned, limits):
        move = move_along_path(detour, limits, np.full(len(limits.parts), np.inf))
    if on_tool == Limits() or not move.time[0]:
        return move
    time, plain = np.linspace(move.time[0], 0.0, 500), list(limits.layout.plain)
    coordinates = planned[0, plain] + move.at(time, 0)[0, : len(plain)].T
    tool = Tool(arm, on_tool.match(POSE_LAYOUT))
    return move.stretched(tool.slowdown(coordinates, time[1] - time[0]))


def _check_join(whole: Trajectory, here: Array, limits: Limits) -> None:
    """A robot that stands outside its limits may move back in, but no further out."""
    position = whole.position
    low, high = np.minimum(limits.low, here), np.maximum(limits.high, here)
    excess = np.maximum(low - position, position - high).max(axis=0) - rounding(position)
    for column in np.flatnonzero(excess > 0):
        raise _moving_start_error(
            f"the run-up would take {whole.channels[column]} past a position limit"
        )
    if breach := derivative_breach(whole, limits):
        raise _moving_start_error(f"joining it fails. {breach}")


def _moving_start_error(reason: str) -> InfeasibleError:
    return InfeasibleError(
        f"The trajectory starts in motion, and {reason}. "
        "Let it start at rest, as slow_down(trajectory, limits) does."
    )
