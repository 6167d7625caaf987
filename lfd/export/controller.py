"""A motion as ROS's joint trajectory controller accepts it, and can run it without harm.

The controller checks neither limits nor the distance from where the robot stands. It joins the
points, and the robot's state to the first of them, by quintics.
"""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfd.arrays import Array
from lfd.constraints.limit_checks import at_rest, beyond, matched
from lfd.constraints.limits import DERIVATIVES, Limits, as_limits, quintic_seconds
from lfd.control import lead_in
from lfd.errors import InfeasibleError, InPython, LfdError, Option, listed, warn
from lfd.motion import Trajectory
from lfd.motion.rotations import TURN
from lfd.motion.values import Values
from lfd.reproduction import check_limits

_UNNAMED = re.compile(r"x\d+")
_CARTESIAN = re.compile(
    r"[xyz]|(.*[\W_])?(p|pos|position|pose|translation|tcp|ee|eef|tool|cart)[\W_]*[xyz]|.*pose_\d",
    re.IGNORECASE,
)
_MICRORADIAN = 1e-6


class JointTrajectory(NamedTuple):
    """The message's content; the signals have shape (n_points, n_joints)."""

    joints: tuple[str, ...]
    nanoseconds: NDArray[np.int64]
    position: Array
    velocity: Array
    acceleration: Array


def joint_trajectory(
    trajectory: Trajectory, limits: Limits | None, current: Values | None
) -> JointTrajectory:
    """The checked message for a motion, which starts at ``current`` or else late enough."""
    limits = Limits() if limits is None else as_limits(limits)
    _check_joints(trajectory, limits)
    motion, limits = matched(trajectory, limits)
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
    if current is not None:
        motion = lead_in(motion, current, limits)
    for end, still in zip(("starts", "ends"), at_rest(motion, limits), strict=True):
        if not still:
            raise InfeasibleError(
                f"The trajectory {end} in motion, but a controller runs it from rest to rest. "
                "Drop the velocity there, or pass it through slow_down(trajectory, limits)."
            )
    velocity, acceleration = derivatives = np.array([motion.velocity, motion.acceleration])
    derivatives[:, [0, -1]] = 0.0
    derivatives[:, :, list(limits.layout.switches)] = 0.0
    stretch = _stretch(motion, derivatives, limits)
    wait = _time_to_reach(motion.position[0], limits) if current is None else 0.0
    nanoseconds = _nanoseconds(wait + stretch * motion.time)
    return JointTrajectory(
        motion.channels, nanoseconds, motion.position, velocity / stretch, acceleration / stretch**2
    )


def _check_joints(trajectory: Trajectory, limits: Limits) -> None:
    layout = trajectory.layout
    described = limits.velocity if limits.files and isinstance(limits.velocity, Mapping) else {}
    doubtful = [name for name in layout.names if name not in described]
    if unnamed := listed(name for name in doubtful if _UNNAMED.fullmatch(name)):
        raise LfdError(
            f"A ROS trajectory needs the joints' names, but {unnamed} are unnamed. Name them with ",
            Option("names", python="load_demos(names=...)", command="fit"),
            InPython(" or trajectory.rename({...})"),
            ".",
        )
    angular = [layout.names[column] for rotation in layout.rotations for column in rotation.columns]
    if pose := listed([name for name in doubtful if _CARTESIAN.fullmatch(name)] + angular):
        raise LfdError(
            f"A ROS trajectory holds joints, but {pose} are a pose. Learn from joint angles, "
            "convert the motion by inverse kinematics, or save it as .csv or .h5."
        )
    if degrees := listed(layout.names[c] for c, period in layout.periods.items() if period > TURN):
        raise LfdError(f"ROS takes radians, but {degrees} are in degrees. Convert them with scale.")


def _stretch(motion: Trajectory, derivatives: Array, limits: Limits) -> float:
    """By how much time must stretch for the controller's quintics to keep the limits too."""
    from scipy.interpolate import BPoly

    plain = list(limits.layout.plain)
    step = np.diff(motion.time)[:, None]
    p, (v, a) = motion.position[:, plain], derivatives[:, :, plain]
    halves = [
        [p[end], p[end] + h * v[end], p[end] + 2 * h * v[end] + 1.25 * h**2 * a[end]]
        for end, h in ((slice(-1), step / 5), (slice(1, None), -step / 5))
    ]
    curve = BPoly(np.array(halves[0] + halves[1][::-1]), motion.time.copy())  # must be writable
    lower, upper = limits.low[plain], limits.high[plain]
    # A robot that stands outside its limits may move back in.
    allowed = np.maximum(np.maximum(lower - p[0], p[0] - upper), 0.0) + _MICRORADIAN
    stretch = 1.0
    for fraction in np.linspace(0.0, 1.0, 17)[1:-1]:
        time = motion.time[:-1] + fraction * step[:, 0]
        position = curve(time)
        for point, index in np.argwhere(np.maximum(lower - position, position - upper) > allowed):
            raise InfeasibleError(
                f"Between the points around {time[point]:.3f} s, the controller would take "
                f"{limits.name(index)} {beyond(position[point, index], plain[index], limits)}. "
                "Generate the motion at a higher rate, or further inside the limit."
            )
        for order in (1, 2):
            share = np.abs(curve(time, order)) / limits.derivatives[order - 1]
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
