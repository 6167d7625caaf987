"""From joints to the pose of a tool and back. Poses are in the description's world frame."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from lfd.arrays import Array
from lfd.errors import InfeasibleError, LfdError, Option, listed, needs_extra, unknown
from lfd.files import PathLike
from lfd.kinematics.collisions import first_collision
from lfd.kinematics.description import load_description, mujoco
from lfd.kinematics.pose_path import POSE, PosePath
from lfd.motion import Trajectory, quaternions
from lfd.motion.values import Values, by_channel

with needs_extra("sim", "Inverse kinematics"):
    import mink

MISS = 5e-4
"""How far a solution may be from its pose, in metres and in radians."""
JUMP = 0.3
"""The largest joint step, in radians, between two neighbouring poses of a path."""

_USUAL_TOOLS = ("tool", r"(.*_)?tcp", r"(.*_)?tool0", "attachment_site", r"(.*_)?ee(_link)?")
_MARGIN = 0.005  # solutions keep this far inside the joints' limits


class Kinematics:
    """The kinematics of one tool. Joint values are a dict, or a sequence for all driven joints.

    Args:
        description: A URDF or MJCF file, such as a robot's ``description``; by default our own arm.
        tool: A site or link. It may be left out if its name is usual: tool, tcp, tool0, ee_link.

    Attributes:
        joints: The joints that move the tool.
    """

    def __init__(self, description: PathLike | None = None, tool: str | None = None) -> None:
        self._loaded = load_description(description)
        model = self._loaded.model
        frames = {model.body(index).name: "body" for index in range(1, model.nbody)}
        frames |= {model.site(index).name: "site" for index in range(model.nsite)}
        self.tool = _tool([name for name in frames if name], tool)
        self._kind = frames[self.tool]
        self.joints = self._chain()
        self._columns = [self._loaded.joints.index(name) for name in self.joints]
        self._slots = self._loaded.slots[self._columns]
        self._state = mink.Configuration(model, self._loaded.home)
        self._limits = [mink.ConfigurationLimit(model, min_distance_from_limits=_MARGIN)]

    def pose(self, position: Values | None = None) -> dict[str, float]:
        """The tool's ``x y z qx qy qz qw`` at these joint positions; the others are at home."""
        return dict(zip(POSE, self._pose(self._filled(position)).tolist(), strict=True))

    def solve(self, pose: Mapping[str, float], near: Values | None = None) -> dict[str, float]:
        """Joint positions for one pose, named as the channels of ``to_joints`` are."""
        held = Trajectory([0.0, 0.001], [list(pose.values())] * 2, list(pose))
        solved = self.to_joints(held, near)
        return dict(zip(solved.channels, solved.position[0].tolist(), strict=True))

    def to_poses(self, motion: Trajectory) -> Trajectory:
        """The motion with the tool's pose in place of the joints that move it."""
        poses = np.array([self._pose(row) for row in motion.select(self.joints).position])
        poses[:, 3:] = quaternions.continuous(poses[:, 3:])
        return _swapped(motion, self.joints, POSE, poses)

    def to_joints(self, motion: Trajectory, start: Values | None = None) -> Trajectory:
        """The motion with joints in place of the tool's pose; other channels are carried along.

        A coordinate that the motion leaves out stays as it is at ``start``. So does the rotation,
        as far as the arm can manage. Of several solutions, the nearest to ``start`` is taken that
        has a clear, straight way to it.

        Raises:
            InfeasibleError: A pose is out of reach, the joints would have to jump, or the arm
                would hit itself or a fixed part of its description.
        """
        first = self._filled(start)
        path = PosePath(motion, self._pose(first))
        task = mink.FrameTask(self.tool, self._kind, 1.0, 0.3 if path.turns else 0.001)
        failure, joints = None, None
        for posture in self._postures(task, path, first):
            way_there = np.linspace(first, posture, 200 if start is not None else 1)
            blocked = first_collision(self._loaded, self.joints, way_there, standing=True)
            if blocked and joints is not None:
                continue
            try:
                joints = self._follow(task, path, posture)
            except InfeasibleError as error:
                failure = failure or error
                continue
            if not blocked:
                break
        if joints is None:
            raise failure or self._out_of_reach(path, 0)
        return _swapped(path.motion, path.channels, self.joints, joints)

    def _postures(self, task: mink.FrameTask, path: PosePath, start: Array) -> Iterator[Array]:
        """Solutions for the first pose: the one that ``start`` leads to, then the nearest."""
        if (nearest := self._reach(task, path, 0, start)) is not None:
            yield nearest
        lower, upper = (bound[self._columns] for bound in self._loaded.bounds)
        seeds = np.random.default_rng(0).normal(start, 1.0, (16, len(start))).clip(lower, upper)
        found = (self._reach(task, path, 0, seed) for seed in seeds)
        yield from sorted((q for q in found if q is not None), key=lambda q: abs(q - start).sum())

    def _follow(self, task: mink.FrameTask, path: PosePath, first: Array) -> Array:
        joints = [first]
        for step in range(1, len(path.poses)):
            solution = self._reach(task, path, step, joints[-1])
            if solution is None:
                raise self._out_of_reach(path, step)
            change = np.abs(solution - joints[-1])
            if change.max() > JUMP:
                raise InfeasibleError(
                    f"{self.joints[change.argmax()]} would jump by {change.max():.2f} rad to keep "
                    f"{self.tool} on its path{path.describe(step)}. The path is at a singularity "
                    "or a joint limit there; move it, or start from another posture."
                )
            joints.append(solution)
        if hit := first_collision(self._loaded, self.joints, np.array(joints)):
            raise InfeasibleError(f"With {self.tool} at its pose{path.describe(hit[0])}, {hit[1]}.")
        return np.array(joints)

    def _reach(self, task: mink.FrameTask, path: PosePath, step: int, seed: Array) -> Array | None:
        """Damped Newton steps within the limits. mink itself never says that it fell short."""
        task.set_target(mink.SE3(path.poses[step, [6, 3, 4, 5, 0, 1, 2]]))
        self._state.update(self._qpos(seed))
        checked = slice(6 if path.turns else 3)
        for _ in range(100):
            move = mink.solve_ik(self._state, [task], 1.0, "daqp", 1e-8, limits=self._limits)
            size = np.abs(move).max()
            self._state.integrate_inplace(move, 0.2 / max(size, 0.2))
            if size < 3e-4:  # convergence is quadratic, so about the square of this is left
                break
        reached = np.abs(task.compute_error(self._state)[checked]).max() < MISS
        return np.array(self._state.q[self._slots]) if reached else None

    def _out_of_reach(self, path: PosePath, step: int) -> InfeasibleError:
        return InfeasibleError(
            f"{self.tool} cannot reach its pose{path.describe(step)}. Poses must be in metres in "
            "the robot's base frame (",
            Option("scale"),
            " converts units), and within its joints' limits.",
        )

    def _filled(self, position: Values | None) -> Array:
        given = by_channel({} if position is None else position, self._loaded.joints, "position")
        return np.where(np.isnan(given), self._loaded.home[self._loaded.slots], given)[
            self._columns
        ]

    def _qpos(self, position: Array) -> Array:
        qpos = self._loaded.home.copy()
        qpos[self._slots] = position
        return qpos

    def _pose(self, position: Array) -> Array:
        self._state.update(self._qpos(position))
        transform = self._state.get_transform_frame_to_world(self.tool, self._kind)
        return np.array(transform.wxyz_xyz[[4, 5, 6, 1, 2, 3, 0]])

    def _chain(self) -> tuple[str, ...]:
        model = self._loaded.model
        on_site = self._kind == "site"
        body = model.site(self.tool).bodyid[0] if on_site else model.body(self.tool).id
        bodies = []
        while body:
            bodies.append(body)
            body = model.body_parentid[body]
        ids = np.flatnonzero(np.isin(model.jnt_bodyid, bodies))
        chain = tuple(mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_JOINT, j) for j in ids)
        if not chain or not set(chain) <= set(self._loaded.joints):
            raise LfdError(f"{self.tool} is not moved by driven joints alone. Name another tool.")
        return chain


def _tool(frames: list[str], tool: str | None) -> str:
    if tool is not None:
        if tool not in frames:
            raise unknown("tool", tool, frames)
        return tool
    for pattern in _USUAL_TOOLS:
        found = [name for name in frames if re.fullmatch(pattern, name, re.IGNORECASE)]
        if len(found) == 1:
            return found[0]
    raise LfdError(
        "Name the end-effector's frame with ",
        Option("tool"),
        f". Choose from: {listed(frames, 40)}.",
    )


def _swapped(
    motion: Trajectory, old: tuple[str, ...], new: tuple[str, ...], values: Array
) -> Trajectory:
    kept = [name for name in motion.channels if name not in old]
    return Trajectory(
        motion.time,
        np.hstack([values, motion.position[:, [motion.channels.index(name) for name in kept]]]),
        [*new, *kept],
        kinds={name: kind for name, kind in motion.kinds.items() if name in kept},
        source=motion.source,
    )
