"""Joint demos as their tool sees them, for ``fit(robot=)``.

People repeat where the tool goes, and not how the arm stands. A Gaussian over joints loses that:
its mean posture has another pose than the demos' mean pose, and so has each sample. So the demos
are linearised. Their mean ``q̄`` is moved to the mean pose, and each deviation ``δq`` is changed
as little as it takes for ``J(q̄) δq`` to be that demo's deviation at the tool. ``sample(robot=)``
undoes this at the keypoints and the ends.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import check_trimming
from lfd.errors import LfdError, Option, listed
from lfd.kinematics.tree import POSE, SerialChain, displace, pose_error
from lfd.motion import Demonstrations, Trajectory, find_layout, unwrap
from lfd.motion.resampling import linear

if TYPE_CHECKING:
    from lfd.kinematics.solver import Kinematics, KinematicsLike

_WEIGHTS = np.repeat([1.0, 0.1], 3)  # an arm with too few joints keeps the position first
_DAMPING = 0.01  # metres a radian: a direction in which the tool moves less is singular
_MOST_STEPS = 1000


def in_joints(demos: Demonstrations, robot: Kinematics) -> bool:
    """Whether demos hold the robot's joints rather than only a pose; an error if neither."""
    missing = [name for name in robot.joints if name not in demos.channels]
    if missing and not set(POSE[:3]) & set(demos.channels):
        raise LfdError(
            f"The demos have {listed(demos.channels)}, but {robot.tool} is moved by "
            f"{listed(missing)}. Name the channels as the description's joints, with ",
            Option("names"),
            ".",
        )
    return not missing


def read_robot(
    demos: Demonstrations, given: KinematicsLike | None
) -> tuple[Demonstrations, Kinematics | None]:
    """A caller's ``robot=``, and the demos with none of its joints taken for another kind."""
    if given is None:
        return demos, None
    from lfd.kinematics.solver import as_kinematics

    if not in_joints(demos, robot := as_kinematics(given)):
        return demos, robot
    layout, grippers = find_layout(demos), robot.description.grippers
    odd = (name for column, name in enumerate(layout.names) if column not in layout.plain)
    arm = [name for name in odd if name in robot.description.joints and name not in grippers]
    if arm:
        demos = Demonstrations(demo.with_kinds(dict.fromkeys(arm, "plain")) for demo in demos)
    first = demos[0].select(robot.joints)
    first = unwrap(first, first.layout)[0]
    check_trimming(first.position, robot.description.limits.match(first.layout))  # of their unit
    return demos, robot


def on_robot(
    demos: Demonstrations, measured: Demonstrations | None, robot: Kinematics, *, as_poses: bool
) -> tuple[Demonstrations, Demonstrations | None, SerialChain | None, dict[str, Any]]:
    """What is to be learned, the chain to ``linearise`` it by, and the mode's choices."""
    choices: dict[str, Any] = {"tool": robot.tool}
    if not in_joints(demos, robot):
        return demos, measured, None, choices
    if not as_poses:
        return demos, measured, robot.chain, choices
    choices["posture"] = _first_posture(demos, robot)
    return to_poses(demos, robot), measured and to_poses(measured, robot), None, choices


def to_poses(demos: Demonstrations, robot: Kinematics) -> Demonstrations:
    """With the tool's pose in place of the joints, and of any pose recorded beside them."""
    kept = [name for name in demos.channels if name not in POSE]
    return Demonstrations(robot.to_poses(demo.select(kept)) for demo in demos)


def _first_posture(demos: Demonstrations, robot: Kinematics) -> dict[str, float]:
    """The most typical one that a demo began in, which settles the branch of a skill in poses."""
    starts = np.array([demo.select(robot.joints).position[0] for demo in demos])
    typical = starts[np.abs(starts - np.median(starts, axis=0)).sum(axis=1).argmin()]
    return dict(zip(robot.joints, typical.tolist(), strict=True))


def linearise(demos: Demonstrations, chain: SerialChain) -> Demonstrations:
    """Demos on a common phase, changed so that their mean and covariance are true at the tool."""
    if len(demos) < 2:
        return demos
    columns = [demos.channels.index(name) for name in chain.joints]
    phases = [demo.time / demo.duration for demo in demos]
    grid = phases[0][:: 1 + len(phases[0]) // _MOST_STEPS]
    joints = np.array(
        [linear(own, d.position[:, columns], grid) for own, d in zip(phases, demos, strict=True)]
    )
    poses, mean = [chain.poses(each) for each in joints], joints.mean(axis=0)
    deviations, middle = joints - mean, chain.poses(mean)
    middle = displace(middle, np.mean([pose_error(each, middle) for each in poses], axis=0))
    for _ in range(3):
        reached, jacobian = chain.linearise(mean)
        mean = mean + _solve(jacobian, pose_error(middle, reached))
    changed = []
    for demo, phase, own, deviation, pose in zip(
        demos, phases, joints, deviations, poses, strict=True
    ):
        lacking = pose_error(pose, middle) - (jacobian @ deviation[..., None])[..., 0]
        position = demo.position.copy()
        position[:, columns] += linear(
            grid, mean + deviation + _solve(jacobian, lacking) - own, phase
        )
        changed.append(
            Trajectory(demo.time, position, demo.channels, kinds=demo.kinds, source=demo.source)
        )
    return Demonstrations(changed)


def _solve(jacobian: Array, error: Array) -> Array:
    """The damped least-squares step of the joints for each row of pose errors."""
    weighted = (_WEIGHTS[:, None] * jacobian).swapaxes(1, 2)
    normal = weighted @ weighted.swapaxes(1, 2) + _DAMPING**2 * np.eye(jacobian.shape[2])
    return np.asarray(np.linalg.solve(normal, weighted @ (_WEIGHTS * error)[..., None])[..., 0])
