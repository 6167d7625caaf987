"""The simulated robot at its table, with a cube. The frame is the robot's own, in metres."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask
from lfd.constraints.obstacles import WORLD, Box
from lfd.errors import LfdError, Option
from lfd.files import PathLike
from lfd.kinematics.collisions import check_shapes, find_collision
from lfd.kinematics.description import OWN_ARM, Description, compile_geometry, mujoco
from lfd.kinematics.pose_path import FULL_POSE, POSITION_FIRST, find_misses
from lfd.kinematics.solver import as_kinematics
from lfd.motion.transforms import from_rows
from lfd.robots import SimulatedArm
from lfd.robots.scene import CUBE, TARGET

Point = tuple[float, float, float]

HALF_CUBE = float(CUBE[2])
TABLE = {"lower": {"z": -1.0}, "upper": {"z": 0.0}}
"""As an obstacle, for a description that has no table of its own."""

_READY = np.array([0.45, 0.0, 0.28])
_REACH = 0.95  # metres, of the built-in arm, for which the scene is laid out
_GRIPPED = 0.022  # metres that the tool may be from where it best grips the cube
_CLOSING = 0.3  # of its stroke, from which a gripper counts as closed; the cube stops it at half
_APART = 1 << 20  # a contact class that no description uses


class Gripper(NamedTuple):
    """A channel and its two values. An arm with no gripper has one all the same, as a magnet."""

    channel: str = "gripper"
    opened: float = 0.08
    closed: float = 0.0

    def accepts(self, values: Array) -> bool:
        """Whether they all lie between open and closed."""
        return bool(((values - self.opened) * (values - self.closed) <= 1e-9).all())


class Workcell:
    """A robot, a table and a cube.

    A description with a ``cube`` of its own, as the built-in arm's, holds it by friction. Any other
    is given both, and its gripper carries whatever it closes on: hulls make poor fingers.

    Attributes:
        size: Of the scene, against that of the built-in arm.
        ready: A posture with the tool pointing down, above the middle of the table.
        lowest: The height below which the tool would press on the table.
        closed: Whether the gripper is told to close.
    """

    def __init__(self, robot: PathLike | None = None, tool: str | None = None) -> None:
        self.kinematics = as_kinematics(robot or OWN_ARM, tool)
        description, chain = self.kinematics.description, self.kinematics.chain
        check_shapes(description)
        self.has_scene = "cube" in description.frames
        lower, upper = np.clip([chain.lower, chain.upper], -np.pi, np.pi)
        postures = np.random.default_rng(0).uniform(lower, upper, (2000, len(chain.joints)))
        reached = chain.poses(postures)[:, :3, 3]
        self._middle = np.array([0.0, 0.0, np.median(reached[:, 2])])
        self._reach = float(np.linalg.norm(reached - self._middle, axis=1).max())
        self.size = 1.0 if self.has_scene else np.hypot(*reached.T[:2]).max().item() / _REACH
        self.cube_home, self.target_home = (self.on_table(self.size * p) for p in (CUBE, TARGET))
        self.sim = SimulatedArm(description if self.has_scene else self._add_scene(description))
        self.gripper, self.closed = Gripper(), False
        self._carried: Array | None = None
        self.ready = self._find_ready_posture()
        self.reset(self.ready)
        if description.grippers:
            self.gripper = self._find_gripper(description.grippers[0])
            self.reset(self.ready)
        self.lowest = self._find_overhang() + 0.004
        self._grip_height = max(HALF_CUBE * (1 if description.grippers else 2), self.lowest)

    @property
    def posture(self) -> Array:
        """The measured joints that move the tool."""
        return self.sim.read()[[self.sim.joints.index(name) for name in self.kinematics.joints]]

    @property
    def tool(self) -> Array:
        """Where the tool is."""
        return np.asarray(self.locate_tool(self.posture[None])[0])

    @property
    def cube(self) -> Array:
        """Where the cube is."""
        return self.sim.locate()

    @property
    def at_cube(self) -> bool:
        """Whether closing the gripper would grip the cube."""
        return bool(np.linalg.norm(self.tool - self.grip_point(self.cube)) < _GRIPPED)

    @property
    def holding(self) -> bool:
        """Whether the cube is in the gripper."""
        return self.closed and self.at_cube if self.has_scene else self._carried is not None

    def locate_tool(self, postures: Array) -> Array:
        """From shape (n, n_joints) to (n, 3)."""
        return self.kinematics.chain.poses(postures)[:, :3, 3]

    def _points_down(self, posture: Array) -> bool:
        """Whether the tool's z axis does."""
        return bool(self.kinematics.chain.poses(posture[None])[0, 2, 2] < -0.999)

    def stand_at(self, places: Array) -> tuple[Array, Mask]:
        """Postures near ``ready`` for places of shape (n, 3), and which are out of reach."""
        chain, seeds = self.kinematics.chain, np.tile(self.ready, (len(places), 1))
        goals = chain.poses(seeds)
        goals[:, :3, 3] = places
        postures = chain.reach(goals, seeds, POSITION_FIRST)
        return postures, find_misses(chain, goals, postures, POSITION_FIRST)

    def grip_point(self, cube: Array | Point) -> Point:
        """Where the tool grips a cube that is there."""
        return as_point(np.add(cube, [0.0, 0.0, self._grip_height - HALF_CUBE]))

    @property
    def carried_cube(self) -> dict[str, object]:
        """As an obstacle in the tool's frame, without the part that may touch the table."""
        middle = self._grip_height - HALF_CUBE
        return {
            "lower": [-HALF_CUBE, -HALF_CUBE, round(middle - HALF_CUBE, 4)],
            "upper": [HALF_CUBE, HALF_CUBE, round(middle + HALF_CUBE / 2, 4)],
            "carried": True,
        }

    def on_table(self, place: Array | Point) -> Point:
        """The nearest place at which the cube stands on the table."""
        x, y = np.clip(place[:2], *self.size * np.array([[-0.15, -0.55], [0.75, 0.55]]))
        return float(x), float(y), HALF_CUBE

    def is_near(self, points: Array) -> bool:
        """Whether the arm is long enough for places of shape (n, 3)."""
        return bool(np.linalg.norm(points - self._middle, axis=1).max() < self._reach)

    def reaches(self, points: Array) -> bool:
        """Whether a path lies above the table, within reach, and mostly outside the base."""
        return bool(
            self.is_near(points)
            and np.median(np.hypot(*points.T[:2])) > 0.15 * self.size
            and points[:, 2].min() > 0
        )

    def name(self, posture: Array) -> dict[str, float]:
        """A posture by joint."""
        return dict(zip(self.kinematics.joints, posture.tolist(), strict=True))

    def reset(self, posture: Array, cube: Array | Point | None = None) -> None:
        """Stand still in a posture, with the cube at a place or at home."""
        grips = {name: self.opening for name in self.sim.grippers if name == self.gripper.channel}
        self.sim.reset(self.name(posture) | grips)
        self.sim.put(self.cube_home if cube is None else cube)
        self._carried, self._sent = None, self.sim.read()

    @property
    def opening(self) -> float:
        """The value that the gripper is told to have."""
        return self.gripper.closed if self.closed else self.gripper.opened

    def step(self, channels: Sequence[str], position: Array, velocity: Array) -> None:
        """Send one set-point, and let one tick of the simulator pass. Other joints hold still."""
        sim, gripper, was_closed = self.sim, self.gripper, self.closed
        rates = np.zeros(len(sim.joints))
        for name, value, rate in zip(channels, position, velocity, strict=True):
            if name in sim.joints:
                joint = sim.joints.index(name)
                self._sent[joint], rates[joint] = value, rate * (name not in sim.grippers)
            if name == gripper.channel:
                closure = (value - gripper.opened) / (gripper.closed - gripper.opened)
                self.closed = bool(closure > _CLOSING)
        sim.send(self._sent, rates)
        sim.sleep(1 / sim.rate)
        if self.closed != was_closed and not self.has_scene:
            self._carried = self.cube - self.tool if self.closed and self.at_cube else None
        if self._carried is not None:
            sim.put(self.tool + self._carried)

    def bodies(self) -> Array:
        """Each body's ``x y z qw qx qy qz``, shape (n_bodies, 7)."""
        return np.hstack([self.sim.data.xpos, self.sim.data.xquat])

    def _add_scene(self, description: Description) -> Description:
        spec = description.spec.copy()
        box = {"type": mujoco.mjtGeom.mjGEOM_BOX, "contype": _APART, "conaffinity": _APART}
        size = [0.5 * self.size, 0.6 * self.size, 0.02]
        spec.worldbody.add_geom(name="lfd/table", pos=[0.3 * self.size, 0, -0.02], size=size, **box)
        cube = spec.worldbody.add_body(name="cube", pos=self.cube_home)
        cube.add_freejoint()
        cube.add_geom(size=[HALF_CUBE] * 3, rgba=[0.88, 0.3, 0.2, 1.0], **box)
        cube.mass, cube.inertia, cube.ipos, cube.explicitinertial = 0.05, [1e-5] * 3, [0] * 3, True
        for key in spec.keys:
            key.qpos, key.qvel = [*description.home, *self.cube_home, 1, 0, 0, 0], []
        return replace(description, spec=spec, geometry=compile_geometry(spec))

    def _find_ready_posture(self) -> Array:
        """The nearest to the description's home that is clear of the table. A short arm stoops."""
        kinematics, home = self.kinematics, self.kinematics.chain.home
        table = Box(**TABLE).regions(WORLD)[0].solid()
        for share in (1.0, 0.7, 0.5):
            postures = self._point_down(self.size * _READY * [1.0, 1.0, share])
            for posture in sorted(postures, key=lambda each: np.linalg.norm(each - home).item()):
                still = np.array([posture, posture])
                if not find_collision(kinematics.description, kinematics.joints, still, [table]):
                    return posture
        raise LfdError(
            f"The z axis of {kinematics.tool} cannot point down at a table on which the robot "
            "stands. Name another frame with ",
            Option("tool"),
            ".",
        )

    def _point_down(self, place: Array) -> Iterator[Array]:
        """Postures with the tool at a place, turned about the vertical in four ways."""
        kinematics = self.kinematics
        weights = FULL_POSE if len(kinematics.joints) >= 6 else POSITION_FIRST
        for half in np.radians([0, 45, 90, 135]):
            goal = from_rows(np.array([[*place, np.cos(half), np.sin(half), 0.0, 0.0]]))[0]
            found = kinematics.solutions(goal, kinematics.chain.home, weights)
            yield from filter(self._points_down, islice(found, 1 if self.has_scene else 8))

    def _find_gripper(self, joint: str) -> Gripper:
        """Open is the end of its range at which the fingers are further from the tool."""
        description, spreads = self.kinematics.description, {}
        for end in np.clip(description.bounds, -np.pi, np.pi)[:, description.joints.index(joint)]:
            self.sim.reset(self.name(self.ready) | {joint: end})
            spreads[float(end)] = np.linalg.norm(self.sim.data.geom_xpos - self.tool, axis=1).sum()
        return Gripper(joint, *sorted(spreads, key=spreads.__getitem__, reverse=True))

    def _find_overhang(self) -> float:
        """How far the hand reaches below the tool."""
        model, data = self.sim.model, self.sim.data
        table = next(g for g in range(model.ngeom) if model.geom(g).name.endswith("table"))
        on_arm = model.body_rootid[model.geom_bodyid] != model.body("cube").id
        on_arm &= np.linalg.norm(data.geom_xpos - self.tool, axis=1) < 0.2 * self.size
        hand = np.flatnonzero(on_arm)
        heights = (mujoco.mj_geomDistance(model, data, geom, table, 1.0, None) for geom in hand)
        return max(float(self.tool[2] - min(heights, default=np.inf)), 0.0)


def as_point(place: Array | Sequence[float]) -> Point:
    """Three plain numbers."""
    x, y, z = map(float, place)
    return x, y, z
