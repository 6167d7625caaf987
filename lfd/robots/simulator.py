"""An arm in MuJoCo that behaves as a ``Robot``."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite
from lfd.constraints.obstacles import Obstacles
from lfd.errors import LfdError, listed, unknown
from lfd.files import PathLike
from lfd.kinematics.description import Description, load_description, mujoco
from lfd.kinematics.servos import BANDWIDTH, TIMESTEP
from lfd.motion import Trajectory, quaternions
from lfd.motion.values import Values, by_channel
from lfd.robots.readings import pose_channels
from lfd.robots.scenery import Scenery
from lfd.robots.window import Window

if TYPE_CHECKING:
    from lfd.constraints import Limits

_SAME_OPENING = 5e-4


class SimulatedArm:
    """A robot with real dynamics and contacts, on its own clock.

    Args:
        description: A URDF or MJCF file. The default is a 7-joint arm with a Franka Panda's
            dimensions and limits, a ``gripper`` (its opening in metres), a table and a cube.
        realtime: Whether to keep to the real clock rather than run as fast as possible.
        window: Whether to show it in MuJoCo's viewer, in real time.

    Attributes:
        parsed: The ``Description``.
        model: The ``mujoco.MjModel``.
        data: The ``mujoco.MjData``.
        scenery: What its window and its films show beside the model; see ``show``.
        watchers: Functions that are called each time the simulation has advanced.
    """

    rate = 250.0
    simulated = True

    def __init__(
        self,
        description: PathLike | Description | None = None,
        *,
        realtime: bool = False,
        window: bool = False,
    ) -> None:
        if not isinstance(description, Description):
            description = load_description(description)
        self.parsed = parsed = description
        self.description, self.joints = parsed.path, parsed.joints
        self.grippers, self.continuous = parsed.grippers, parsed.continuous
        self.model, self.data = parsed.model, mujoco.MjData(parsed.model)
        self.watchers: list[Callable[[], None]] = []
        self.scenery = Scenery([], np.empty((0, 3)))
        self.clock = self
        self._slots, self._bounds = parsed.slots, parsed.bounds
        self._arm = np.array([name not in self.grippers for name in self.joints])
        self._grips = [(c, int(self._slots[c])) for c in np.flatnonzero(~self._arm).tolist()]
        self._qpos, self._ctrl = self.data.qpos, self.data.ctrl  # views, each slow to ask for
        self._advance: Array | float = 0.0
        self._n_steps = 0
        self._realtime, self._wall = realtime or window, 0.0
        self.reset()
        self._window = Window(self.model, self.data) if window else None
        if self._window:
            self.watchers.append(every(1 / 60, self, self._window.refresh))

    @property
    def limits(self) -> Limits:
        """From the description. An MJCF gives rates as ``<numeric name="velocity">`` and so on."""
        return self.parsed.limits

    def read(self) -> Array:
        """The joints' positions. MuJoCo's stops are soft; a real encoder never reads past one."""
        lower, upper = self._bounds
        position: Array = np.minimum(np.maximum(self._qpos[self._slots], lower), upper)
        return position

    def send(self, position: Array, velocity: Array) -> None:
        """Aim the servos ahead by their own lag, which feeds the velocity forward."""
        self._advance = np.multiply(velocity, TIMESTEP)
        targets = position + self._advance * (2 / BANDWIDTH / TIMESTEP)
        for column, slot in self._grips:
            # A gripper that is asked for the opening that it has goes on squeezing what it holds.
            if abs(targets.item(column) - self._qpos.item(slot)) < _SAME_OPENING:
                targets[column] = self._ctrl[column]
        self._ctrl[:] = targets

    def stop(self) -> None:
        """Hold the arm where it is. The gripper keeps its grip."""
        self.data.ctrl[self._arm], self._advance = self.read()[self._arm], 0.0

    def monotonic(self) -> float:
        """Simulated seconds since the last ``reset``."""
        return self._n_steps * TIMESTEP

    def sleep(self, seconds: float, /) -> None:
        """Advance the physics."""
        steps = round(seconds / TIMESTEP)
        self._n_steps += steps
        if steps:
            # A tick is two steps. Stairs in the target would drive the motors to their limits.
            mujoco.mj_step(self.model, self.data)
            self._ctrl += self._advance
            self._advance = 0.0
            mujoco.mj_step(self.model, self.data, steps - 1)
        for watcher in self.watchers:
            watcher()
        if self._realtime:
            now = time.monotonic()
            self._wall = max(self._wall, now - 0.05) + steps * TIMESTEP
            time.sleep(max(self._wall - now, 0.0))

    def reset(self, position: Values | None = None) -> None:
        """Put the scene back as it began, with the arm at rest at home or at these positions."""
        given = by_channel({} if position is None else position, self.joints, "position")
        joints = np.where(np.isnan(given), self.parsed.home[self._slots], given)
        if (outside := joints != joints.clip(*self._bounds)).any():
            names = listed(np.array(self.joints)[outside])
            raise LfdError(f"The position is outside the limits of {names}.")
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[:] = self.parsed.qpos(joints)
        self.data.ctrl[:] = joints
        self._advance, self._n_steps = 0.0, 0
        mujoco.mj_forward(self.model, self.data)

    def show(self, motion: Trajectory, tool: str | None = None, obstacles: Obstacles = ()) -> None:
        """Draw the tool's trace for a motion, the obstacles, and a floor if the model has none."""
        self.scenery = Scenery.of(self.parsed, motion, tool, obstacles)
        if self._window:
            self._window.draw(self.scenery)

    def staged_model(self) -> Any:
        """A model to take pictures of, with the scenery's shapes in it."""
        if not self.scenery.geoms:
            return self.model
        spec = self.parsed.spec.copy()
        spec.compiler.discardvisual = False
        for geom in self.scenery.geoms:
            orientation = np.roll(quaternions.from_matrix(geom.axes), 1)
            spec.worldbody.add_geom(
                type=geom.type, size=geom.size, pos=geom.pos, quat=orientation, rgba=geom.rgba
            )
        model = spec.compile()
        points = np.vstack([self.scenery.trace, self.parsed.tree.anchors[:1]])
        if self.parsed.is_urdf and len(points) > 1:  # which suggests no view of its own
            model.stat.center[:] = (points.min(axis=0) + points.max(axis=0)) / 2
            model.stat.extent = 1.7 * np.linalg.norm(points - points[-1], axis=1).max()
            away = points[-1] - points.mean(axis=0)
            model.vis.global_.azimuth = np.degrees(np.arctan2(away[1], away[0]))
            model.vis.global_.elevation = -25.0
        return model

    def locate(self, body: str = "cube") -> Array:
        """Where a body is: x, y, z."""
        mujoco.mj_kinematics(self.model, self.data)
        return np.array(self.data.xpos[self._body(body).id])

    def poses(self) -> dict[str, float]:
        """The pose of each loose body by channel, from ``cube_x`` to ``cube_qw``: a scene."""
        poses: dict[str, float] = {}
        for index in np.flatnonzero(self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE):
            name = self.model.body(self.model.jnt_bodyid[index]).name
            pose = self.data.joint(index).qpos[[0, 1, 2, 4, 5, 6, 3]]  # MuJoCo has w first
            poses |= zip(pose_channels(name), pose.tolist(), strict=True)
        return poses

    def put(self, position: ArrayLike, body: str = "cube") -> None:
        """Set a loose body down, upright and at rest, with its centre at x, y, z."""
        place, found = finite(position, "position"), self._body(body)
        if place.shape != (3,) or found.dofnum[0] != 6:
            raise LfdError(f"put takes x, y, z and a loose body, not {place} and {body!r}.")
        joint = self.data.joint(found.jntadr[0])
        joint.qpos[:], joint.qvel[:] = [*place, 1, 0, 0, 0], 0.0
        mujoco.mj_forward(self.model, self.data)

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window:
            self._window.close()

    def _body(self, name: str) -> Any:
        names = [self.model.body(index).name for index in range(self.model.nbody)]
        if name not in names:
            raise unknown("body", name, names)
        return self.model.body(name)


def every(seconds: float, arm: SimulatedArm, action: Callable[[], None]) -> Callable[[], None]:
    """A watcher that acts once in each such span of simulated time."""
    last = -1

    def watch() -> None:
        nonlocal last
        span = int(arm.monotonic() / seconds)
        if span != last:
            last = span
            action()

    return watch
