"""The part of a request that concerns a robot: its tool's targets, its limits, its clearance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from lfd.arrays import Array, as_list
from lfd.constraints import Limits, ViaPoint
from lfd.constraints.obstacles import Obstacles
from lfd.constraints.via_points import ResolvedViaPoint, Via, resolve_via_points
from lfd.errors import InfeasibleError
from lfd.kinematics.arm import Arm, ToolPoses
from lfd.kinematics.solver import SAME_BRANCH, KinematicsLike, as_kinematics
from lfd.kinematics.tree import POSE, displace
from lfd.model import Mode, SplinePath
from lfd.motion import Layout
from lfd.motion.rotations import wrapped
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.motion.values import Values, by_channel
from lfd.primitives import MovementPrimitive
from lfd.reproduction.conditioning import Conditioned, condition_modes
from lfd.reproduction.cycles import in_each_cycle
from lfd.reproduction.joint_modes import PoseFollower, follower_mode, joint_layout, observe_poses
from lfd.reproduction.optimisation.joint_spread import MET
from lfd.reproduction.optimisation.path_search import bend, held_phases
from lfd.reproduction.optimisation.whole_arm import bend_arm
from lfd.reproduction.retiming.utilisation import RateLimits
from lfd.reproduction.tool_limits import FOLLOWING, POSE_LAYOUT, Tool, split_limits
from lfd.reproduction.tool_targets import ToolTargets, resolve

_MOST_BRANCHES = 3  # of the inverse kinematics, on which a way round the obstacles is sought


@dataclass(frozen=True, eq=False)
class RobotRequest:
    """A robot that is to carry out a skill, which may be in its joints or in its tool's poses.

    Args:
        arm: With the layout of the motion, which is always in joints.
        standing: Whether ``arm.rest`` is where the arm stands.
        frames: On a joint skill, the frames whose poses follow its channels in the targets.
        tool_limits: The limits that name the tool's pose, whose channels are ``pose_layout``.
        basis: For the joint path of a skill in poses; by default one that is fine enough.
    """

    arm: Arm
    in_poses: bool
    standing: bool
    frames: tuple[str, ...] = ()
    tool_limits: Limits = Limits()  # noqa: RUF009
    pose_layout: Layout = POSE_LAYOUT
    basis: Basis | None = None

    @classmethod
    def of(
        cls,
        skill: MovementPrimitive,
        robot: KinematicsLike,
        obstacles: Obstacles,
        current: Values | None,
    ) -> RobotRequest:
        """Check a caller's arguments."""
        kinematics = as_kinematics(robot, skill.likeliest.choices.get("tool"))
        in_poses = bool(set(POSE[:3]) & set(skill.channels) - set(kinematics.description.joints))
        layout = joint_layout(skill.layout, kinematics.joints) if in_poses else skill.layout
        return cls(Arm.of(kinematics, layout, obstacles, current), in_poses, current is not None)

    def match_limits(self, skill: MovementPrimitive, limits: Limits) -> tuple[RobotRequest, Limits]:
        """The caller's limits and the description's on the joints, apart from those on the tool."""
        poses = skill.layout if self.in_poses else POSE_LAYOUT
        on_tool, limits = split_limits(self.arm.robot, limits, self.arm.layout.names, poses.names)
        return replace(self, tool_limits=on_tool, pose_layout=poses), limits

    @cached_property
    def tool(self) -> Tool:
        """The tool, with its limits."""
        return Tool(self.arm, self.tool_limits.match(self.pose_layout))

    def check_tool(self, path: SplinePath, limits: Limits) -> RateLimits:
        """Refuse a joint path past the tool's position limits; add its rate limits to others."""
        if self.tool_limits == Limits():
            return RateLimits(limits)
        self.tool.check_positions(path, FOLLOWING if self.in_poses else 10 * MET)
        if not self.tool.has_rate_limits:
            return RateLimits(limits)
        return RateLimits(self.tool.joined_to(limits), self.tool.curve)

    def parse(
        self, via: Via, start: Values | None, goal: Values | None
    ) -> tuple[RobotRequest, list[ResolvedViaPoint]]:
        """Targets on the motion's channels, and after those on the poses of ``frames``.

        The tool's pose is ``x`` to ``qw``, and any other frame's ``name.x`` to ``name.qw``.
        """
        channels = self.arm.layout.names

        def by_name(values: Values | None) -> Values | None:
            if isinstance(values, Mapping | None) or np.ndim(values) == 0:
                return values
            return dict(zip(channels, by_channel(values, channels, "A target"), strict=True))

        start, goal, points = by_name(start), by_name(goal), as_list(via)
        targets = [start, goal]
        for index, point in enumerate(points):
            if isinstance(point, ViaPoint):
                parts: Any = {
                    k: by_name(getattr(point, k)) for k in ("position", "velocity", "std")
                }
                points[index] = replace(point, **parts)
                targets += parts.values()
        keys = {key for target in targets if isinstance(target, Mapping) for key in target}
        robot, prefixes = self.arm.robot, {str(k).rpartition(".")[0] for k in keys - {*channels}}
        frames = {f"{name}.": name for name in robot.description.frames if name in prefixes}
        frames = frames if set(POSE) & set(channels) else {"": robot.tool, **frames}
        names = [*channels, *(prefix + name for prefix in frames for name in POSE)]
        via_points = resolve_via_points(names, points, start, goal)
        return replace(self, frames=tuple(frames.values())), via_points

    def resolve(
        self,
        prior: Mode,
        via_points: Sequence[ResolvedViaPoint],
        limits: Limits,
        *,
        hold_ends: bool,
    ) -> ToolTargets:
        """Targets that ``parse`` gave, as ones on the joints of a mode."""
        via_points = in_each_cycle(prior, via_points)
        return resolve(self.arm, prior, via_points, self.frames, limits, hold_ends=hold_ends)

    def condition(
        self,
        skill: MovementPrimitive,
        via_points: Sequence[ResolvedViaPoint],
        duration: float | None,
        limits: Limits,
    ) -> list[Conditioned]:
        """The posterior of each mode of a joint skill that can meet the targets."""
        found, failures = [], []
        for mode in skill.modes:
            mode = replace(mode, timing=mode.timing.lasting(duration)) if duration else mode
            try:
                joints = self.resolve(mode, via_points, limits.match(skill.layout), hold_ends=True)
                found += condition_modes(MovementPrimitive((mode,)), joints.via_points)
            except InfeasibleError as error:
                failures.append(error)
        if not found:
            raise failures[0]
        return found

    def resolve_to_joints(
        self, mode: Mode, via: Via, goal: Values | None, limits: Limits
    ) -> list[ResolvedViaPoint]:
        """A replan's targets, which may name the tool's pose, as ones on a mode's joints."""
        request, via_points = self.parse(via, None, goal)
        return request.resolve(mode, via_points, limits, hold_ends=True).via_points

    def with_tool_spread(self, met: Mode, asked: ToolTargets) -> Mode:
        """A mode that holds the targets' postures, with the spread that their poses leave."""
        return observe_poses(self.arm, replace(met, factor=asked.spread.factor), asked.poses)

    def clear(
        self,
        met: Conditioned,
        path: SplinePath,
        asked: ToolTargets,
        limits: Limits,
        usual: SplinePath,
    ) -> tuple[SplinePath, float]:
        """A joint skill's path, with the tool at its targets and keypoints, and the arm clear."""
        arm, mode, poses = self.arm, met.mode, asked.poses
        pins = _pins(met, asked.via_points)
        kept = [*held_phases(mode)]
        sampled = path is not mode.path and mode.choices.get("tool") == arm.robot.tool
        held = arm.holding(path, np.setdiff1d(kept + [0.0, 1.0] * sampled, poses.phase).tolist())
        if sampled and held.phase.size:
            # fit(robot=) learns the tool's spread through the Jacobian, so a sample's tool belongs
            # where that linear map puts it; see lfd.learning.tool_demos.
            mean, own = (arm.postures(each, held.phase) for each in (mode.path, path))
            middle, jacobian = arm.linearise(mean, held.link, held.tip)
            moved = (jacobian @ (own - mean)[:, arm.movable, None])[..., 0]
            held = held._replace(goal=displace(middle, moved))
        spread = replace(mode, factor=asked.spread.factor)
        shown = arm.postures(usual, usual.space.basis.grid)
        return bend_arm(arm, spread, path, limits, ToolPoses.joined([poses, held]), pins, [shown])

    def follow(
        self,
        met: Conditioned,
        path: SplinePath,
        timing: TimeLaw,
        via_points: Sequence[ResolvedViaPoint],
        limits: Limits,
    ) -> tuple[Conditioned, SplinePath, float]:
        """A path in poses as joints, with the arm clear: their mode, their path, and its cost."""
        follower = PoseFollower(self.arm, path, limits, self._first_posture(met.mode))
        pins, failure = _pins(met, via_points), None
        for joints in islice(follower.branches(timing, self.basis), _MOST_BRANCHES):
            mode = follower_mode(self.arm, met.mode, joints, timing)
            poses = follower.poses(sorted({0.0, 1.0, *pins}), joints)
            try:
                joints = bend(mode, joints, limits, (), [*pins])[0]  # a spline may overshoot a stop
                joints, cost = bend_arm(self.arm, mode, joints, limits, poses, pins)
                return met._replace(mode=mode), joints, cost
            except InfeasibleError as error:
                failure = failure or error
        raise failure or AssertionError("branches raises if it has none")

    def _first_posture(self, mode: Mode) -> Array | None:
        """That of the demos or, on their branch, of the arm; None if neither is known."""
        joints, shown = self.arm.robot.joints, mode.choices.get("posture", {})
        here = self.arm.rest[self.arm.slots[: len(joints)]] if self.standing else None
        if set(shown) != set(joints):
            return here
        usual = np.array([shown[name] for name in joints])
        return (
            here
            if here is not None and np.abs(wrapped(here - usual)).max() < SAME_BRANCH
            else usual
        )


def _pins(met: Conditioned, via_points: Sequence[ResolvedViaPoint]) -> dict[float, str]:
    """The phases at which a path is held, and what holds it."""
    earlier = dict.fromkeys(met.mode.observed.phase.tolist(), "a via-point")
    own = {phase: point.label for point, phase in zip(via_points, met.phases, strict=False)}
    return earlier | {0.0: "the start", 1.0: "the end"} | held_phases(met.mode) | own
