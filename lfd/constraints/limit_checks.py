"""Whether any trajectory, recorded or generated, obeys limits."""

from collections.abc import Iterator

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limits import Limits, as_limits
from lfd.errors import InfeasibleError, InPython, LfdError, Option, Part
from lfd.motion import Layout, Trajectory, quaternions, unwrap

TOLERANCE = 1e-6
"""The share of a derivative limit by which rounding may exceed it."""

NUDGES = np.array([[-1e-4], [0.0], [1e-4]])
"""Seconds around a moment, to carry rates between a rotation's channels and its coordinates."""

_STILL = 0.005  # of the room between the limits: a channel that loses less rests at its stop
_SLOW = 0.02  # of a velocity limit: what an estimate may show at an end that is at rest
_BAND = 2.0  # standard deviations about the mean, which hold 95% of the demos
_ANGLE_UNITS = [("degrees", "radians", 0.0174533)]
_LENGTH_UNITS = [("centimetres", "metres", 0.01), ("millimetres", "metres", 0.001)]
_EPSILON = np.finfo(float).eps

_WITH_LIMITS = Option("limits", python="reproduce(..., limits=)", command="reproduce")


def check_limits(trajectory: Trajectory, limits: Limits) -> None:
    """Raise ``InfeasibleError`` at the worst breach of the limits, if there is one.

    Derivatives are judged by finite differences, which no curve through the samples can undercut,
    and by the trajectory's own derivatives where it has them.
    """
    motion, limits = match_to_motion(trajectory, limits)
    check_positions(motion, limits)
    if breach := derivative_breach(motion, limits):
        raise InfeasibleError(
            f"{breach}. Generate the motion with ",
            _WITH_LIMITS,
            InPython(", or pass it through slow_down(trajectory, limits)"),
            ".",
        )


def match_to_motion(trajectory: Trajectory, limits: Limits) -> tuple[Trajectory, Limits]:
    """The motion with its angles and rotations unwrapped, and the limits on its channels."""
    if not isinstance(trajectory, Trajectory):
        raise LfdError(f"A Trajectory is needed here, not {type(trajectory).__name__}.")
    limits = as_limits(limits).match(trajectory.layout, np.ptp(trajectory.position, axis=0) > 0)
    return unwrap(trajectory, trajectory.layout)[0], limits


def check_positions(motion: Trajectory, limits: Limits) -> None:
    """Raise ``InfeasibleError`` if a sample lies outside the position limits."""
    position = motion.position
    excess = np.maximum(limits.low - position, position - limits.high)
    excess -= rounding(position)
    step, column = np.unravel_index(excess.argmax(), excess.shape)
    if excess[step, column] > 0:
        value = position[step, column]
        raise InfeasibleError(
            f"{motion.channels[column]} reaches {value:.6g} at {motion.time[step]:.3f} s, "
            f"{beyond(value, int(column), limits)}. ",
            *(
                _unit_advice(position, limits)
                or ["Generate the motion with ", _WITH_LIMITS, ", which bends it to fit."]
            ),
        )


def check_trimming(position: Array, limits: Limits, std: Array | float = 0.0) -> None:
    """Refuse position limits that would replace a path, shape (n_steps, n_channels), not trim it.

    That is so where they remove over half of a moving channel's range, or would shift any channel
    by more than the whole motion's size.

    Args:
        std: The demos' spread about the path. Limits that leave some of their band at every step
            still allow a motion like theirs, unless the two seem to be in different units.
    """
    low, high = position.min(axis=0), position.max(axis=0)
    if ((low >= limits.low) & (high <= limits.high)).all():
        return
    layout, span = limits.layout, high - low
    size = span[list(layout.spatial)].max(initial=0.0)
    room = limits.high - limits.low
    removed = span - (high.clip(limits.low, limits.high) - low.clip(limits.low, limits.high))
    moving = removed > _STILL * np.where(np.isfinite(room), room, size)
    shift = np.maximum(limits.low - high, low - limits.high)
    replaced = (moving & (removed > span / 2)) | (shift > size + span)
    if not (advice := _unit_advice(position, limits)):
        excess = np.maximum(limits.low - position, position - limits.high)
        replaced &= (excess > _BAND * std).any(axis=0)
    for column in (column for column in layout.plain if replaced[column]):
        raise InfeasibleError(
            f"{layout.names[column]} runs from {low[column]:.4g} to {high[column]:.4g}, and its "
            f"limits of {limits.low[column]:g} to {limits.high[column]:g} would leave under half "
            "of that. Limits trim a motion, and never replace it. ",
            *(advice or ["Check the units and zero positions of both."]),
        )


def _unit_advice(position: Array, limits: Limits) -> list[Part]:
    """If a path lies far outside its limits, the likely unit: the first under which it fits."""
    largest, limit = np.abs(position).max(axis=0), np.abs([limits.low, limits.high])
    columns = np.flatnonzero(largest > 2 * limit.max(axis=0))
    if largest[columns].max(initial=0.0) <= 2 * np.pi:  # it may well be in radians or metres
        return []
    layout = limits.layout
    lengths = all(layout.names[column][-1].lower() in "xyz" for column in columns)
    # Those that happen to stay within their limits are in that unit too.
    alike = {c for c in layout.spatial if (layout.names[c][-1].lower() in "xyz") == lengths}
    names = [layout.names[column] for column in sorted(alike.union(columns))]
    for found, expected, factor in _LENGTH_UNITS if lengths else _ANGLE_UNITS:
        if (factor * largest < 2 * limit.max(axis=0))[columns].all():
            return [
                f"The motion seems to be in {found} and the limits in {expected}. Convert it "
                "when the demos are read, with ",
                Option("scale", dict.fromkeys(names, factor), command="fit"),
                ".",
            ]
    return []


def beyond(value: float, column: int, limits: Limits) -> str:
    """The position limit that a value breaks, in words."""
    if value > limits.high[column]:
        return f"above its upper limit of {limits.high[column]:g}"
    return f"below its lower limit of {limits.low[column]:g}"


def rounding(position: Array) -> Array:
    """For each column, how far rounding may carry a position that lies exactly on a limit."""
    allowance: Array = 1e-9 * np.ptp(position, axis=0) + 1e-12 * np.abs(position).max(axis=0)
    return allowance


def derivative_breach(motion: Trajectory, limits: Limits) -> str:
    """The worst breach of a derivative limit in words; empty if there is none."""
    worst, words = 1 + TOLERANCE, ""
    for order, time, sizes in _derivatives(motion, limits):
        shares = sizes / limits.derivatives[order, :, None]
        if shares.size and shares.max() > worst:
            part, step = np.unravel_index(shares.argmax(), shares.shape)
            worst = shares.max()
            words = (
                f"The motion breaks {limits.describe(order, int(part))}: it reaches "
                f"{sizes[part, step]:.5g} at {np.clip(time[step], 0, motion.duration):.3f} s"
            )
    return words


def at_rest(motion: Trajectory, limits: Limits) -> tuple[bool, bool]:
    """Whether a robot that stands still can join the start, and stand still after the end.

    Estimated derivatives are never quite zero, so an end is at rest if it is slow and the limits
    allow the step between it and standing.
    """
    resting = []
    for end, samples in ((0, slice(3)), (-1, slice(-1, -4, -1))):
        time, position = np.abs(motion.time[samples] - motion.time[end]), motion.position[samples]
        joined = Trajectory(
            np.append(-time[1] * np.array([2, 1]), time), np.vstack([position[[0, 0]], position])
        )
        slow = (
            limits.sizes(state_at(motion, end, limits.layout)[0]) <= _SLOW * limits.derivatives[0]
        )
        resting.append(bool(slow.all()) and not derivative_breach(joined, limits))
    return resting[0], resting[1]


def state_at(motion: Trajectory, step: int, layout: Layout) -> Array:
    """The coordinates' velocity and acceleration at one sample, shape (2, n_coordinates)."""
    rates = np.array([motion.velocity[step], motion.acceleration[step]])
    near = motion.position[step] + np.hstack([NUDGES, NUDGES**2 / 2]) @ rates
    state = central_differences(travel(near, layout))[1:]
    state[:, : len(layout.plain)] = rates[:, layout.plain]
    return state


def central_differences(nudged: Array, step: float = NUDGES[-1, 0]) -> Array:
    """A value and its two rates, from three values that lie ``step`` seconds apart."""
    before, now, after = nudged
    return np.array([now, (after - before) / (2 * step), (after - 2 * now + before) / step**2])


def travel(position: Array, layout: Layout) -> Array:
    """Coordinates whose rates the limits bound, shape (n_steps, n_coordinates).

    A rotation gives the integral of its angular velocity, and so can be treated like any vector.
    """
    columns = [position[:, layout.plain]]
    for rotation in layout.rotations:
        orientation = rotation.to_quaternion(position[:, rotation.columns])
        before = quaternions.inverse(np.vstack([orientation[:1], orientation[:-1]]))
        columns.append(
            np.cumsum(quaternions.log(quaternions.multiply(orientation, before)), axis=0)
        )
    return np.hstack(columns)


def _derivatives(motion: Trajectory, limits: Limits) -> Iterator[tuple[int, Array, Array]]:
    """Orders, times, and magnitudes of shape (n_parts, n_times)."""
    time, values = motion.time, travel(motion.position, limits.layout).T
    # Differences of close samples magnify rounding, which is no property of the motion.
    noise = np.repeat(8 * _EPSILON * np.abs(values).max(axis=1, keepdims=True), len(time), axis=1)
    for order in range(min(3, len(time) - 1)):
        span = (time[order + 1 :] - time[: -order - 1]) / (order + 1)
        values, noise = np.diff(values) / span, (noise[:, 1:] + noise[:, :-1]) / span
        yield order, time[(order + 1) // 2 :], limits.sizes(values) - limits.sizes(noise)
    plain = limits.layout.plain
    for order, known in enumerate(motion.known_derivatives):
        if known is not None:
            sizes = np.zeros((len(limits.parts), len(motion)))
            sizes[: len(plain)] = np.abs(known[:, plain].T)
            yield order, motion.time, sizes
