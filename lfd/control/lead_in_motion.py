"""The move from where a robot stands to where a motion starts."""

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import (
    NUDGES,
    at_rest,
    check_limits,
    differentiated,
    matched,
    rate_breach,
    rounding,
    state_at,
    travel,
)
from lfd.constraints.limits import Limits
from lfd.errors import InfeasibleError, LfdError, Option, listed
from lfd.model.spline_path import clock
from lfd.motion import Layout, Trajectory, quaternions
from lfd.motion.values import Values, by_channel

_CRUISE = 0.6  # of the velocity limit, since nobody has shown the robot this move
_RISE = (0.4, 0.15)  # the fewest seconds to full speed, and to full acceleration
_STRAY = 5.0  # of a switch's own step; a channel that stands further from it is no switch
_LONGEST_STEP = 0.1  # seconds between the move's samples


def lead_in(trajectory: Trajectory, current: Values, limits: Limits) -> Trajectory:
    """The trajectory, preceded by a move from the robot's current position.

    The move starts at rest, runs straight if the trajectory starts at rest too, and is sampled
    like the trajectory. Switches keep their current value until it ends. A wrapping angle or a
    URDF's continuous joint without position limits is shifted by whole turns, to go the short way.

    Args:
        current: A value for each channel, as a sequence or by name; switches may be left out.
        limits: The trajectory must obey them, and they must bound the velocity of the move.
    """
    check_limits(trajectory, limits)
    motion, bounds = matched(trajectory, limits)
    layout = bounds.layout
    here = standing(current, motion.position[0], layout)
    signals = np.stack([motion.position, motion.velocity, motion.acceleration])
    signals[0] += bounds.whole_turns(here - signals[0, 0])
    step = min(float(np.median(np.diff(motion.time))), _LONGEST_STEP)
    away = np.diff(travel(np.array([signals[0, 0], here]), layout), axis=0)[0]
    arrival = state_at(motion, 0, layout) * (not at_rest(motion, bounds)[0])
    time, offsets = _offsets(away, arrival, bounds, step)
    move = _channels(offsets, signals[0, 0], here, layout)
    position, velocity, acceleration = np.concatenate([move[:, :-1], signals], axis=1)
    whole = Trajectory(
        np.append(time[:-1], time[-1] + motion.time),
        position,
        motion.channels,
        velocity=velocity,
        acceleration=acceleration,
        kinds=layout.kinds,
    )
    _check(whole, here, bounds)
    return whole


def standing(current: Values, start: Array, layout: Layout) -> Array:
    """A caller's ``current=``, checked; switches that it leaves out are as at ``start``."""
    here = by_channel(current, layout.names, "current")
    missing = [layout.names[c] for c in np.flatnonzero(np.isnan(here)) if c not in layout.switches]
    if missing:
        raise LfdError(f"current has no value for {listed(missing)}; say where each one stands.")
    for rotation in layout.rotations:
        if rotation.form == "quaternion" and not here[list(rotation.columns)].any():
            raise LfdError("current holds a quaternion of zeros, which is no rotation.")
    for column, (low, high) in layout.switches.items():
        if abs(here[column] - (low + high) / 2) > _STRAY * (high - low):
            name = layout.names[column]
            raise LfdError(
                f"{name} takes only the values {low:g} and {high:g}, so it counts as a switch, and "
                f"would jump there from {here[column]:g}. If it is a joint, load it with ",
                Option("kinds", {name: "plain"}),
                ".",
            )
    return np.where(np.isnan(here), start, here)


def gentle_rates(rates: Array) -> Array:
    """What a lead-in uses of the rate limits, shape (3, n): it is gentle even if they are not."""
    acceleration = np.minimum(0.99 * rates[1], _CRUISE * rates[0] / _RISE[0])
    jerk = np.minimum(0.99 * rates[2], acceleration / _RISE[1])
    return np.array([_CRUISE * rates[0], acceleration, jerk])


def _offsets(away: Array, arrival: Array, bounds: Limits, step: float) -> tuple[Array, Array]:
    """Times, and the offset from the start with its rates; shape (3, n_steps, n_coordinates)."""
    needed = bounds.sizes(np.vstack([away, arrival]).T).max(axis=1) > 1e-14
    for part in np.flatnonzero(needed & np.isinf(bounds.derivatives[0])).tolist():
        raise LfdError(
            f"A lead-in has to move {bounds.name(part)}, and so needs its velocity limit. "
            "Give Limits(velocity=...), or add it to others with &."
        )
    if not needed.any():
        return np.array([0.0, step]), np.zeros((3, 2, len(away)))
    if arrival.any():  # each coordinate on its own; three share a rotation's limit
        n_plain = len(bounds.layout.plain)
        shared = np.repeat(bounds.derivatives[:, n_plain:] / 3**0.5, 3, axis=1)
        moves = np.vstack([away, arrival]).any(axis=0)
        rates = np.hstack([bounds.derivatives[:, :n_plain], shared])[:, moves]
        axes, states = np.eye(len(away))[moves], np.vstack([away, arrival])[:, moves]
    else:  # one axis, along the line
        rates = (bounds.derivatives[:, needed] / bounds.sizes(away)[needed]).min(
            axis=1, keepdims=True
        )
        axes, states = away[None], np.array([[1.0], [0.0], [0.0]])
    time, profile = _profile(states / rates[0], rates / rates[0], step)
    return time, profile * rates[0] @ axes


def _profile(states: Array, rates: Array, step: float) -> tuple[Array, Array]:
    """From rest at ``states[0]`` to zero, with velocity and acceleration ``states[1:]``."""
    import ruckig

    n_axes = states.shape[1]
    request, move = ruckig.InputParameter(n_axes), ruckig.Trajectory(n_axes)
    speed = np.abs(states[1])
    change = states[2] * np.isfinite(rates[2])  # only a jerk limit needs it to be continuous
    cruise, acceleration, jerk = gentle_rates(rates)
    request.current_position = states[0].tolist()
    request.target_velocity, request.target_acceleration = states[1].tolist(), change.tolist()
    request.max_velocity = np.maximum(np.minimum(cruise + speed, 0.99), speed).tolist()
    request.max_acceleration = np.maximum(acceleration, np.abs(change)).tolist()
    request.max_jerk = np.where(change, 0.99 * rates[2], jerk).tolist()
    try:
        solved = ruckig.Ruckig(n_axes).calculate(request, move) == ruckig.Result.Working
    except ruckig.RuckigError:
        solved = False
    if not solved:
        raise _too_sudden("no move within the limits joins it")
    time = clock(step * max(np.ceil(move.duration / step), 1), 1 / step, 3 * n_axes)
    # The robot waits out the odd part of a step first, so that the join falls on a sample.
    since = np.maximum(time - (time[-1] - move.duration), 0.0)
    return time, np.array([move.at_time(moment) for moment in since.tolist()]).swapaxes(0, 1)


def _channels(offsets: Array, start: Array, here: Array, layout: Layout) -> Array:
    """Position, velocity and acceleration of the channels, shape (3, n_steps, n_channels)."""
    plain = list(layout.plain)
    move = np.zeros((3, offsets.shape[1], len(start)))
    move[0] = here
    move[:, :, plain] = offsets[:, :, : len(plain)]
    move[0][:, plain] += start[plain]
    move[0, 0, plain] = here[plain]
    for index, rotation in enumerate(layout.rotations):
        first = start[list(rotation.columns)]
        tangent, speed, change = offsets[:, ::-1, len(plain) + 3 * index :][..., :3]
        turns = quaternions.exp(tangent + NUDGES[:, None] * (speed + NUDGES[:, None] / 2 * change))
        turns = quaternions.multiply(turns, rotation.to_quaternion(first))
        nudged = np.array([rotation.along(each, first)[::-1] for each in turns])
        move[:, :, rotation.columns] = differentiated(nudged)
    return move


def _check(whole: Trajectory, here: Array, bounds: Limits) -> None:
    """A robot that stands outside its limits may move back in, but no further out."""
    position = whole.position
    low, high = np.minimum(bounds.low, here), np.maximum(bounds.high, here)
    excess = np.maximum(low - position, position - high).max(axis=0) - rounding(position)
    for column in np.flatnonzero(excess > 0):
        raise _too_sudden(f"the run-up would take {whole.channels[column]} past a position limit")
    if breach := rate_breach(whole, bounds):
        raise _too_sudden(f"joining it fails. {breach}")


def _too_sudden(reason: str) -> InfeasibleError:
    return InfeasibleError(
        f"The trajectory starts in motion, and {reason}. "
        "Let it start at rest, as slow_down(trajectory, limits) does."
    )
