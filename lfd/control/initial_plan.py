"""The motion that a player starts with, from a skill and its request or from a recording."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import match_to_motion
from lfd.constraints.limits import Limits, as_limits
from lfd.constraints.obstacles import Obstacles
from lfd.control.approach import read_current
from lfd.control.position_constraints import PositionConstraints
from lfd.control.recordings import plan_recording
from lfd.errors import InfeasibleError, LfdError, Option, listed
from lfd.model import Mode, SplinePath
from lfd.motion import Trajectory, transforms
from lfd.motion.timing import TimeLaw
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive
from lfd.reproduction.placing import place
from lfd.reproduction.planning import plan
from lfd.reproduction.request import Request
from lfd.reproduction.retiming.slowing import retime
from lfd.reproduction.tool_limits import POSE_LAYOUT, Tool, split_limits

if TYPE_CHECKING:
    from lfd.kinematics.arm import Arm
    from lfd.kinematics.solver import KinematicsLike

Scene: TypeAlias = Mapping[str, Any]
"""A ``Frame`` for each name, or values under the demos' own channel names."""


class Derating(NamedTuple):
    """How far below a robot's limits, and at what pace, its motion is planned.

    Args:
        speed: Scales the planned motion, and unlike ``Player.speed`` not the lead-in.
        shares: Of the velocity, acceleration and jerk limits. The rest is left for braking.
        lead_in_velocity: A further velocity limit on the lead-in.
    """

    speed: float = 1.0
    shares: tuple[float, float, float] = (1.0, 1.0, 1.0)
    lead_in_velocity: float = np.inf

    def apply(self, limits: Limits) -> Limits:
        """The shares of limits that are matched to channels."""
        return limits if min(self.shares) == 1 else limits.scaled(np.array(self.shares)[:, None])


NO_DERATING = Derating()


class InitialMotion(NamedTuple):
    """A path under a time law, and what a player needs to change it. A recording has no modes.

    Args:
        limits: The whole ones, matched to the path.
        prior: The path's mode, under this law; ``posterior`` is that given the request.
        source: The skill's own mode. It is in poses, where a robot's joints follow those.
        arm: The robot's, if there is one, and ``tool`` likewise.
    """

    path: SplinePath
    law: TimeLaw
    limits: Limits
    prior: Mode | None = None
    posterior: Mode | None = None
    request: Request | None = None
    source: Mode | None = None
    arm: Arm | None = None
    tool: Tool | None = None

    @property
    def in_poses(self) -> bool:
        """Whether the path is a robot's joints for a skill in poses."""
        return bool(self.request and self.request.robot and self.request.robot.in_poses)

    def constraints(self) -> PositionConstraints:
        """Where the motion may go."""
        if not (self.arm and self.tool):
            return PositionConstraints(self.limits, self.request.regions if self.request else ())
        from lfd.control.arm_constraints import ArmConstraints

        keypoints = self.prior.keypoints if self.prior else ()
        return ArmConstraints(self.limits, self.arm, self.tool, self.path, keypoints)

    def as_taught(self, position: Array) -> Array:
        """The skill's own channels for the path's: a pose for joints, where it is in poses."""
        if not (self.in_poses and self.tool and self.source and self.source.framing):
            return position
        pose = self.tool.poses(position[None, list(self.path.space.layout.plain)])
        channels = self.source.framing.channels
        points = transforms.origin(pose)[:, : len(channels.position)]
        row = np.zeros((1, len(channels.layout.names)))
        return np.asarray(channels.write(row, points, transforms.quaternion(pose))[0])

    def plan_again(self, displacement: Array) -> SplinePath:
        """The joints for a displaced skill in poses, on the same basis and branch."""
        request, source = self.request, self.source
        assert request
        assert request.robot
        assert source
        first = self.path.position(np.zeros(1))
        arm, rest = request.robot.arm, request.robot.arm.rest.copy()
        rest[arm.slots] = arm.select(first)[0]
        robot = replace(
            request.robot, arm=replace(arm, rest=rest), standing=True, basis=self.path.space.basis
        )
        # Only the path is wanted: the player slows down as it needs.
        untimed = replace(request, robot=robot, limits=self.limits.scaled(np.inf), duration=None)
        moved = replace(source, mean=source.mean + displacement, timing=self.law)
        return plan(MovementPrimitive((moved,)), untimed).path

    @property
    def scale(self) -> Array:
        """Each coordinate's range."""
        return self.posterior.scale if self.posterior else np.ptp(self.path.coefficients, axis=0)

    def near(self, current: Values | None) -> tuple[InitialMotion, Array]:
        """With continuous joints on the turn that the robot is on; and where that stands."""
        space, first = self.path.space, self.path.position(np.zeros(1))[0]
        if self.arm and isinstance(current, Mapping):  # it may name joints that stand still
            still = set(self.arm.robot.description.joints) - set(space.layout.names)
            current = {name: value for name, value in current.items() if name not in still}
        here = first if current is None else read_current(current, first, space.layout)
        plain, turns = list(space.layout.plain), np.zeros(space.n_coordinates)
        turns[: len(plain)] = self.limits.whole_turns(here - first)[plain]
        if not turns.any():
            return self, here
        path = SplinePath(space, self.path.coefficients + turns)
        prior, posterior = (
            m and replace(m, mean=m.mean + turns) for m in (self.prior, self.posterior)
        )
        return self._replace(path=path, prior=prior, posterior=posterior), here


def plan_playback(
    recording: Trajectory,
    limits: Limits | None,
    rate: float,
    derating: Derating,
    robot: KinematicsLike | None,
    obstacles: Obstacles,
    current: Values | None,
) -> InitialMotion:
    """A recording within the derated limits. With a robot it is in joints, and must be clear."""
    limits = Limits() if limits is None else as_limits(limits)
    if robot is not None:
        from lfd.kinematics.arm import Arm
        from lfd.kinematics.solver import as_kinematics

        arm = Arm.of(as_kinematics(robot), recording.layout, obstacles, current)
        on_tool, limits = split_limits(arm.robot, limits, recording.channels)
    motion, limits = match_to_motion(recording, limits)
    first = InitialMotion(
        *plan_recording(motion, derating.apply(limits), rate, derating.speed), limits
    )
    if robot is None:
        return first
    first = first._replace(arm=arm, tool=Tool(arm, on_tool.match(POSE_LAYOUT)))
    grid = first.path.space.basis.grid
    if collision := first.constraints().obstacle_on(first.path.coordinates(grid), grid):
        raise InfeasibleError(
            f"In the recording, {collision}. A model that is fitted to it goes round."
        )
    return first


def plan_skill(skill: MovementPrimitive, request: Request, derating: Derating) -> InitialMotion:
    """What ``reproduce`` gives within the derated limits."""
    robot = request.robot
    if min(derating.shares) < 1:
        whole = request.limits.match(robot.arm.layout if robot else skill.layout)
        best = plan(skill, replace(request, limits=derating.apply(whole)))
    else:
        best = plan(skill, request)
        whole = best.limits
    law = best.timing
    if derating.speed != 1:
        law = retime(best.path, law.lasting(law.duration / derating.speed), best.limits)
    met = best.source.met.mode if best.source else best.posterior.mode
    source = next((mode for mode in skill.modes if mode.space is met.space), met)
    prior = source if met.space is best.path.space else replace(best.posterior.mode, history=None)
    posterior = replace(best.posterior.mode, mean=best.path.coefficients, timing=law)
    first = InitialMotion(
        best.path, law, whole, replace(prior, timing=law), posterior, request, source
    )
    return first._replace(arm=robot.arm, tool=robot.tool) if robot else first


def place_at(
    skill: MovementPrimitive, scene: Scene, current: Values | None, robot: KinematicsLike | None
) -> MovementPrimitive:
    """The skill in a scene, whose frames that are a demo's start default to ``current``."""
    framing = skill.likeliest.framing
    if framing is None:
        raise no_frames_error()
    frames = framing.read(scene)
    if current is not None and framing.starts:
        first = skill.predict(0.0).mean[0]
        if robot is not None and "x" in skill.channels:
            from lfd.reproduction.robot_request import RobotRequest

            arm = RobotRequest.of(skill, robot, (), current).arm
            pose = arm.robot.pose(dict(zip(arm.robot.description.joints, arm.rest, strict=True)))
            current = [
                pose[n] if n in ("x", "y", "z") else v
                for n, v in zip(skill.channels, first, strict=True)
            ]
        frames = framing.start_frames(read_current(current, first, skill.layout)) | frames
    return place(skill, framing.frames | frames)


def no_frames_error() -> LfdError:
    """The error for a scene that is given to what cannot follow one."""
    return LfdError(
        "Only a skill that was fitted with ", Option("frames", command="fit"), " follows a scene."
    )


def refuse_request(request: Mapping[str, object]) -> None:
    """Refuse what only a skill can be asked for."""
    given = {name: value for name, value in request.items() if value is not None}
    if names := [name for name, value in given.items() if not isinstance(value, tuple) or value]:
        raise LfdError(
            f"A recording is played as it is, and takes no {listed(names)}. Change its pace with ",
            Option("speed"),
            ", or fit a model to it and play that.",
        )
