"""Via-points that name a tool's pose, as via-points of the most probable posture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.constraints.via_points import ResolvedViaPoint
from lfd.errors import InfeasibleError, LfdError, listed
from lfd.kinematics.arm import Arm, ToolPoses
from lfd.kinematics.pose_path import FULL_POSE
from lfd.kinematics.tree import POSE, from_transforms, pose_error
from lfd.model import Mode
from lfd.motion.transforms import from_rows
from lfd.primitives import MovementPrimitive
from lfd.reproduction.conditioning import condition_modes
from lfd.reproduction.observation_model import check_quaternion, phase_of
from lfd.reproduction.optimisation.joint_spread import LONGEST_STEP, MET, JointSpread
from lfd.reproduction.optimisation.programme import Equalities, immovable, least_norm

_MOST_STEPS = 40
_SETTLING = 12  # steps after which the poses are only met, and no longer more probably
_INSIDE = 1e-4  # radians that a posture keeps from the joints' limits
_CLOSE = np.array([1e-4] * 3 + [2e-3] * 3)  # what rounded numbers may leave, on too few joints
_PREFERRED = 0.02  # radians within which an unnamed rotation is kept, if it cannot be exactly
_NEARLY = 1e-3  # metres and radians; from this miss on, the shortest step mends what is left


class ToolTargets(NamedTuple):
    """What is asked of a joint skill, once the tool's part of it has become postures.

    Args:
        via_points: In the skill's own channels, each at its phase.
        poses: What the postures were solved for.
        spread: The mode given only what was asked of the joints themselves.
    """

    via_points: list[ResolvedViaPoint]
    poses: ToolPoses
    spread: Mode


class _PoseTarget(NamedTuple):
    """One frame's part of a via-point, as rows of ``POSE``."""

    target: int
    frame: str
    position: Array
    velocity: Array
    std: Array


def resolve(
    arm: Arm,
    prior: Mode,
    via_points: Sequence[ResolvedViaPoint],
    frames: Sequence[str],
    limits: Limits,
    *,
    hold_ends: bool,
) -> ToolTargets:
    """Via-points on the skill's channels and on the poses of ``frames``, as ones on joints alone.

    Args:
        hold_ends: At an end or a keypoint, keep what a target leaves unnamed of the tool's pose.
    """
    n = len(arm.layout.names)
    own = [
        p._replace(position=p.position[:n], velocity=p.velocity[:n], std=p.std[:n])
        for p in via_points
    ]
    parts = [slice(n + 7 * k, n + 7 * k + 7) for k in range(len(frames))]
    asked = [
        _PoseTarget(index, frame, point.position[part], point.velocity[part], point.std[part])
        for index, point in enumerate(via_points)
        for frame, part in zip(frames, parts, strict=True)
        if not np.isnan([point.position[part], point.velocity[part]]).all()
    ]
    for each in asked:
        _check(each, via_points[each.target].label)
        if phase_of(prior, own[each.target]) is None:
            own[each.target] = own[each.target]._replace(phase=_nearest_phase(arm, prior, each))
    named = [point for point in own if not np.isnan([point.position, point.velocity]).all()]
    spread = condition_modes(MovementPrimitive((prior,)), named)[0].mode if named else prior
    if not asked:
        return ToolTargets(own, arm.holding(spread.path, []), spread)

    phase = np.array([phase_of(spread, own[each.target]) for each in asked], dtype=float)
    link, tip = map(
        np.array, zip(*(arm.robot.description.locate(a.frame) for a in asked), strict=True)
    )
    position, std = np.array([[each.position, each.std] for each in asked]).swapaxes(0, 1)
    free = np.isnan(position)
    if free.any():
        usual = arm.linearise(arm.postures(spread.path, phase), link, tip)[0]
        position = np.where(free, from_transforms(usual), position)
    goal = from_rows(position)
    std = np.hstack([std[:, :3], np.repeat(std[:, 3:].max(axis=1, keepdims=True), 3, axis=1)])
    free, kept = free[:, :6], np.zeros((len(asked), 1), dtype=bool)
    if hold_ends and free.any():
        anchors = np.array([0.0, 1.0, *(k.phase for k in prior.keypoints if k.holds)])
        kept[:, 0] = prior.names_anchors(phase, anchors).any(axis=1)
    # What is unnamed at an end or a keypoint is kept: exactly; or its position alone; or not.
    choices = [np.zeros(6), np.repeat([0.0, _PREFERRED], 3)] if (free & kept).any() else []
    for unnamed in (*choices, np.full(6, np.inf)):
        poses = ToolPoses(
            phase, link, tip, goal, np.where(free, np.where(kept, unnamed, np.inf), std)
        )
        postures, reached, jacobian = _most_probable(
            JointSpread(arm, spread, spread.path, poses), limits
        )
        errors = pose_error(goal, reached)
        if not (unmet := ((np.abs(errors) > _CLOSE) & (poses.std == 0)).any(axis=1)).any():
            break
    else:
        row = int(unmet.argmax())
        error = errors[row] * (poses.std[row] == 0)
        raise _out_of_reach(
            arm, asked[row].frame, via_points[asked[row].target].label, postures[row], error, limits
        )

    for row, each in enumerate(asked):
        joints = np.flatnonzero(arm.movable)[jacobian[row].any(axis=0)]
        moved = arm.columns[joints]
        point = own[each.target]
        point = point._replace(position=point.position.copy(), std=point.std.copy())
        if not np.isnan(each.position).all():
            point.position[moved], point.std[moved] = postures[row, joints], 0
        if not np.isnan(each.velocity).all():
            point = _with_velocity(arm, spread, point, each, jacobian[row], phase[row])
        own[each.target] = point
    return ToolTargets(own, poses._replace(goal=reached), spread)


def _check(asked: _PoseTarget, label: str) -> None:
    if not np.isnan(asked.velocity[3:]).all():
        raise LfdError(f"A tool's velocity is given in x, y and z only, unlike in {label}.")
    check_quaternion(asked.position[3:], asked.velocity[3:], POSE[3:], label)


def _nearest_phase(arm: Arm, mode: Mode, asked: _PoseTarget) -> float:
    """Where the mean takes the frame closest to what is asked."""
    phase = mode.basis.subdivided(8)[1:-1]
    link, tip = arm.robot.description.locate(asked.frame)
    poses = arm.linearise(arm.postures(mode.path, phase), np.full(len(phase), link), tip)[0]
    goals = np.where(np.isnan(asked.position), from_transforms(poses), asked.position)
    error = pose_error(from_rows(goals), poses) * FULL_POSE
    return float(phase[np.argmin((error * error).sum(axis=1) + 1e-9 * (phase - 0.5) ** 2)])


def _most_probable(spread: JointSpread, limits: Limits) -> tuple[Array, Array, Array]:
    """The postures at the poses' phases, by Gauss–Newton steps on ``z``; their poses; Jacobians."""
    arm, poses, root = spread.arm, spread.poses, spread.root
    flat = root.reshape(-1, root.shape[2])
    if len(flat) < flat.shape[1]:  # only the part of z that moves these postures matters
        flat = np.asarray(np.linalg.qr(flat.T, "r")).T
        root = flat.reshape(*root.shape[:2], -1)
    postures, columns = arm.postures(spread.start, poses.phase), arm.columns[arm.movable]
    low, high = limits.low[columns] + _INSIDE, limits.high[columns] - _INSIDE
    start = now = postures[:, arm.movable]
    x, n = np.zeros(flat.shape[1] + spread.noise.shape[1]), flat.shape[1]
    bounded = np.zeros((2, *start.shape), dtype=bool)
    for count in range(_MOST_STEPS):
        equal, errors, reached, jacobian = spread.pose_rows(x, postures, root)
        broken, miss = np.array([now < low - MET, now > high + MET]), np.abs(errors).max(initial=0)
        if miss < MET and not broken.any():
            return postures, reached, jacobian
        origin, equalities = x * (count > _SETTLING or miss < _NEARLY), Equalities(equal)
        target = origin + equalities.nearest(errors + equal @ (x - origin))
        if (bounded := bounded | broken).any():
            side, row, joint = np.nonzero(bounded)
            sign = 1.0 - 2 * side
            rows = np.pad(root[row, joint] * sign[:, None], [(0, 0), (0, len(x) - n)])
            least = sign * (np.array([low, high])[side, joint] - start[row, joint])
            rows, least = equalities.restrict(rows), least - rows @ target
            step = least_norm(rows[~immovable(rows)], least[~immovable(rows)])
            target += 0.0 if step is None else step
        if (longest := np.abs(flat @ (target - x)[:n]).max()) < MET / 100:
            break
        x += (target - x) * min(1.0, LONGEST_STEP / longest)
        postures[:, arm.movable] = now = start + root @ x[:n]
    postures[:, arm.movable] = postures[:, arm.movable].clip(low - MET, high + MET)
    return postures, *arm.linearise(postures, poses.link, poses.tip)


def _with_velocity(
    arm: Arm, mode: Mode, point: ResolvedViaPoint, asked: _PoseTarget, jacobian: Array, phase: float
) -> ResolvedViaPoint:
    """With the joint velocity nearest to the mean's that gives the tool's."""
    columns, named = arm.columns[arm.movable], np.flatnonzero(~np.isnan(asked.velocity))
    usual = mode.path.time_derivatives(mode.timing, mode.timing.time_at([phase]))[0][0, columns]
    usual *= bool(np.abs(asked.velocity[named]).any())  # a tool at rest is an arm at rest
    lacking = asked.velocity[named] - jacobian[named] @ usual
    velocity = point.velocity.copy()
    velocity[columns] = usual + np.linalg.lstsq(jacobian[named], lacking, rcond=None)[0]
    return point._replace(velocity=velocity)


def _out_of_reach(
    arm: Arm, frame: str, label: str, posture: Array, error: Array, limits: Limits
) -> InfeasibleError:
    room = np.minimum(posture - limits.low[arm.columns], limits.high[arm.columns] - posture)
    stopped = [
        name for name, at in zip(arm.joints, (room < 2 * _INSIDE) & arm.movable, strict=True) if at
    ]
    if stopped:
        cause = f"{listed(stopped)} would have to pass its limit."
    elif len(arm.robot.joints) < 6 and error[3:].any():
        cause = f"{len(arm.robot.joints)} joints cannot take every rotation; give a position alone."
    else:
        cause = "Poses are in metres, in the description's world frame."
    return InfeasibleError(
        f"From the demonstrated posture, {frame} cannot reach {label}: it misses by "
        f"{1000 * np.linalg.norm(error[:3]):.1f} mm and "
        f"{np.degrees(np.linalg.norm(error[3:])):.1f}°. {cause}"
    )
