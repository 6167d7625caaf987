"""A motion as ROS's joint trajectory controller accepts it, and can run it without harm.

The controller checks neither limits nor the distance from where the robot stands. It joins the
points, and the robot's state to the first of them, by quintics.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfd.arrays import Array, Indices
from lfd.constraints.limit_checks import at_rest, beyond, match_to_motion
from lfd.constraints.limits import DERIVATIVES, UNNAMED, Limits, as_limits, quintic_seconds
from lfd.errors import InfeasibleError, InPython, LfdError, Option, listed, warn
from lfd.motion import Trajectory
from lfd.motion.channel_names import find_positions, is_joint
from lfd.motion.rotations import TURN
from lfd.motion.timing import PiecewiseQuintic
from lfd.reproduction import check_limits

GOAL_DECIMALS = (8, 6, 4)
"""Of positions, velocities and accelerations, in a YAML goal that has to be kept short."""

# A coordinate of the tool, even without the others that ``find_positions`` needs.
_CARTESIAN = re.compile(
    r"[xyz]|(.*[\W_])?(p|pos|position|pose|translation|tcp|ee|eef|tool|cart)[\W_]*[xyz]|.*pose_\d",
    re.IGNORECASE,
)
_MICRORADIAN = 1e-6
_FAITHFUL = 1e-3  # radians or metres that the controller's curve may stray from a dropped point


class JointTrajectory(NamedTuple):
    """The message's content; the signals have shape (n_points, n_joints)."""

    joints: tuple[str, ...]
    nanoseconds: NDArray[np.int64]
    position: Array
    velocity: Array
    acceleration: Array


def joint_trajectory(
    trajectory: Trajectory,
    limits: Limits | None,
    lead_in: Callable[..., Trajectory] | None,
    max_bytes: float = math.inf,
) -> JointTrajectory:
    """The checked message for a motion, which has a lead-in or else starts late enough.

    Args:
        lead_in: Takes the motion and ``limits=``.
        max_bytes: Points that the controller's interpolation can spare are dropped to fit a YAML
            goal of this size.
    """
    limits = Limits() if limits is None else as_limits(limits)
    layout = trajectory.layout
    if extra := {*layout.forces, *layout.derivatives}:  # a position controller takes neither
        limits = limits.match(layout, np.ptp(trajectory.position, axis=0) > 0)
        trajectory = trajectory.select([n for c, n in enumerate(layout.names) if c not in extra])
    _check_joints(trajectory, limits)
    motion, limits = match_to_motion(trajectory, limits)
    for name, derivatives in zip(DERIVATIVES[:2], limits.derivatives, strict=False):
        if missing := listed(map(limits.name, np.flatnonzero(np.isinf(derivatives)).tolist())):
            raise LfdError(
                f"A ROS trajectory needs velocity and acceleration limits, and there is no {name} "
                f"limit for {missing}. Give ",
                Option(
                    "limits",
                    {"velocity": ..., "acceleration": ...},
                    python="limits=Limits(velocity=..., acceleration=...)",
                ),
                ", which may stand beside a file's",
                InPython(f": Limits.from_file(...) & Limits({name}=...)"),
                ".",
            )
    check_limits(motion, limits)
    if lead_in:
        motion = lead_in(motion, limits=limits)
    for end, still in zip(("starts", "ends"), at_rest(motion, limits), strict=True):
        if not still:
            raise InfeasibleError(
                f"The trajectory {end} in motion, but a controller runs it from rest to rest. "
                "Drop the velocity there, or pass it through slow_down(trajectory, limits)."
            )
    velocity, acceleration = derivatives = np.array([motion.velocity, motion.acceleration])
    derivatives[:, [0, -1]] = 0.0
    derivatives[:, :, list(limits.layout.switches)] = 0.0
    points = np.array([motion.position, velocity, acceleration])
    kept = _thin(motion.time, points, limits, max_bytes / goal_bytes_per_point(len(limits.low)))
    time, (position, velocity, acceleration) = motion.time[kept], points[:, kept]
    stretch = _stretch(time, points[:, kept], limits)
    wait = _time_to_reach(motion.position[0], limits) if lead_in is None else 0.0
    nanoseconds = _nanoseconds(wait + stretch * time)
    return JointTrajectory(
        motion.channels, nanoseconds, position, velocity / stretch, acceleration / stretch**2
    )


def goal_bytes_per_point(n_joints: int) -> int:
    """The most that one point takes in a YAML goal, with its numbers cut to ``GOAL_DECIMALS``."""
    return 110 + n_joints * sum(len("-10., ") + decimals for decimals in GOAL_DECIMALS)


def _check_joints(trajectory: Trajectory, limits: Limits) -> None:
    layout = trajectory.layout
    described = limits.velocity if limits.files and isinstance(limits.velocity, Mapping) else {}
    doubtful = [name for name in layout.names if name not in described]
    if unnamed := listed(name for name in doubtful if UNNAMED.fullmatch(name)):
        raise LfdError(
            f"A ROS trajectory needs the joints' names, but {unnamed} are unnamed. Name them with ",
            Option("names", python="load_demos(names=...)", command="fit"),
            InPython(" or trajectory.rename({...})"),
            ".",
        )
    angular = [layout.names[column] for rotation in layout.rotations for column in rotation.columns]
    points = {layout.names[c] for each in find_positions(layout.names, layout.plain) for c in each}
    linear = [n for n in doubtful if _CARTESIAN.fullmatch(n) or (n in points and not is_joint(n))]
    if pose := listed(linear + angular):
        raise LfdError(
            f"A ROS trajectory holds joints, but {pose} are a pose. Learn from joint angles, "
            "convert the motion by inverse kinematics, or save it as .csv or .h5. If they are "
            "linear joints, read their limits from a URDF or joint_limits.yaml."
        )
    if degrees := listed(layout.names[c] for c, period in layout.periods.items() if period > TURN):
        raise LfdError(f"ROS takes radians, but {degrees} are in degrees or ticks. Scale them.")


def _interpolate(stamps: Array, points: Array, time: Array) -> Array:
    """The controller's quintics through points (3, n_points, n_joints), with two derivatives."""
    return PiecewiseQuintic(stamps, points.swapaxes(1, 2)).at(time, 2).swapaxes(1, 2)


def _thin(time: Array, points: Array, limits: Limits, most: float) -> Indices:
    """At most so many points, through which the controller's curve is the same motion.

    The interval that strays furthest from the path, or past a limit, is halved first.
    """
    if len(time) <= most:
        return np.arange(len(time))
    plain, kept = list(limits.layout.plain), np.array([0, len(time) - 1])
    while True:
        position, *derivatives = _interpolate(time[kept], points[:, kept], time)
        error = np.abs(position - points[0]).max(axis=1) / _FAITHFUL
        breach = np.maximum(limits.low - position, position - limits.high).max(axis=1) > 0
        shares = [np.abs(derivatives[k][:, plain]) / limits.derivatives[k] for k in (0, 1)]
        breach |= np.hstack(shares).max(axis=1, initial=0.0) > 1
        badness = np.maximum.reduceat(error + breach, kept[:-1]) * (np.diff(kept) > 1)
        worst = np.argsort(-badness)[: min(len(kept) // 4 + 1, int(most) - len(kept))]
        if not (worst := worst[badness[worst] > 0]).size:
            break
        kept = np.union1d(kept, (kept[worst] + kept[worst + 1]) // 2)
    if error.max() < 1:
        return kept
    warn(
        "This goal has too much detail to fit one argument of ros2 action send_goal. Send it with "
        "--stdin or from a program, or save it as .mcap."
    )
    return np.arange(len(time))


def _stretch(stamps: Array, points: Array, limits: Limits) -> float:
    """By how much time must stretch for the controller's quintics to keep the limits too."""
    plain = list(limits.layout.plain)
    points, first = points[:, :, plain], points[0, 0, plain]
    lower, upper = limits.low[plain], limits.high[plain]
    # A robot that stands outside its limits may move back in.
    allowed = np.maximum(np.maximum(lower - first, first - upper), 0.0) + _MICRORADIAN
    stretch = 1.0
    for fraction in np.linspace(0.0, 1.0, 17)[1:-1]:
        time = stamps[:-1] + fraction * np.diff(stamps)
        position, *derivatives = _interpolate(stamps, points, time)
        for point, index in np.argwhere(np.maximum(lower - position, position - upper) > allowed):
            raise InfeasibleError(
                f"Between the points around {time[point]:.3f} s, the controller would take "
                f"{limits.name(index)} {beyond(position[point, index], plain[index], limits)}. "
                "Generate the motion at a higher rate, or further inside the limit."
            )
        for order in (1, 2):
            share = np.abs(derivatives[order - 1]) / limits.derivatives[order - 1]
            stretch = max(stretch, share.max(initial=0.0) ** (1 / order))
    if stretch <= 1 + 1e-6:
        return 1.0
    warn(
        f"The motion was slowed by {1.002 * stretch - 1:.1%}, since the controller's curves "
        "between its points would have broken the limits. A higher rate avoids that."
    )
    return 1.002 * stretch  # the peak may lie between two probes


def _time_to_reach(start: Array, limits: Limits) -> float:
    """Seconds that a quintic needs from the farthest end of each range, or from a turn away."""
    room = np.array([start - limits.low, limits.high - start])[:, list(limits.layout.plain)]
    distance = np.where(np.isinf(room), TURN, room).max(axis=0)
    return max(math.ceil(100 * quintic_seconds(distance, limits.derivatives)), 1) / 100


def _nanoseconds(time: Array) -> NDArray[np.int64]:
    if time[-1] >= 2**31:
        raise LfdError(f"The motion takes {time[-1]:.3g} s, more than a ROS duration holds.")
    stamps = np.rint(time * 1e9).astype(np.int64)
    for point in np.flatnonzero(np.diff(stamps) <= 0):
        raise LfdError(
            f"Two samples at {time[point]:.9f} s fall on one nanosecond, which a controller "
            "rejects. Remove one of them."
        )
    return stamps
