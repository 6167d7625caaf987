"""A robot's description, URDF or MJCF: its joints, limits and frames, and a model to simulate."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lfd.arrays import Array, Indices, read_only
from lfd.constraints import Limits
from lfd.constraints.limit_files import read_xml
from lfd.constraints.mjcf import (
    HINGE,
    SLIDE,
    ancestors,
    driven_joints,
    joint_limits,
    linkage_joints,
)
from lfd.constraints.mjcf import mujoco as mujoco
from lfd.errors import LfdError, listed, unknown, warn
from lfd.files import PathLike, as_path
from lfd.kinematics.servos import compile_with_servos
from lfd.kinematics.tree import KinematicTree, SerialChain
from lfd.kinematics.urdf import read_urdf
from lfd.motion.channel_names import is_gripper

OWN_ARM = Path(__file__).with_name("arm.xml")
ASSUMED_VELOCITY = 1.0
"""Of a joint, in rad/s or m/s, where an MJCF gives none."""
N_SPARE = 256
"""Geoms that ``geometry`` has beyond the description's own, to stand for obstacles."""

_NEAR_STOP = 0.05  # of a joint's range


@dataclass(frozen=True, eq=False)
class Description:
    """A parsed description. Its driven joints are the hinges and slides that follow no other.

    Args:
        spec: A ``mujoco.MjSpec``.
        geometry: That spec compiled, with the world's last ``N_SPARE`` geoms added.
        unread: The collision meshes that could not be found or read.
    """

    path: Path
    spec: Any
    geometry: Any
    is_urdf: bool
    unread: tuple[str, ...]

    @cached_property
    def joints(self) -> tuple[str, ...]:
        """The driven joints."""
        return driven_joints(self.geometry)

    @cached_property
    def ids(self) -> Indices:
        """MuJoCo's numbers for the driven joints."""
        return np.array([self.geometry.joint(name).id for name in self.joints], dtype=np.intp)

    @cached_property
    def slots(self) -> Indices:
        """Where the driven joints stand in ``qpos``."""
        slots: Indices = self.geometry.jnt_qposadr[self.ids].astype(np.intp)
        return slots

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """Lowest and highest positions, infinite where a joint has no limits."""
        limited = self.geometry.jnt_limited[self.ids, None]
        lower, upper = np.where(limited, self.geometry.jnt_range[self.ids], [-np.inf, np.inf]).T
        return lower, upper

    @cached_property
    def limits(self) -> Limits:
        """The description's own, with ``ASSUMED_VELOCITY`` where an MJCF has none."""
        if self.is_urdf:
            return Limits.from_file(self.path)
        assumed = {"velocity": dict.fromkeys(self.joints, ASSUMED_VELOCITY)}
        return Limits.from_tables(assumed | joint_limits(self.geometry), [self.path])

    @cached_property
    def grippers(self) -> tuple[str, ...]:
        """The joints that are named as gripping, or that work such a joint or a final linkage."""
        model, tree = self.geometry, self.tree
        named = [is_gripper(model.joint(index).name, two_state=False) for index in self._moving]
        looped = np.isin(self._moving, list(linkage_joints(model)))
        # A linkage that carries further joints is part of the arm.
        final = ~(tree.carriers[:-1] & ~looped[:, None]).any(axis=0) & ~looped.all()
        grips = tree.coupling[named | (looped & final)].any(axis=0)
        return tuple(self.joints[index] for index in np.flatnonzero(grips))

    @property
    def continuous(self) -> tuple[str, ...]:
        """The hinges without limits."""
        return tuple(joint_limits(self.geometry)["continuous"])

    @cached_property
    def home(self) -> Array:
        """The whole model's ``qpos`` at the start."""
        return _follow_leaders(self.geometry, _home(self.geometry))

    def qpos(self, position: Array) -> Array:
        """The whole model's ``qpos`` at these positions of the driven joints, mimics included."""
        qpos = self.home.copy()
        qpos[self.slots] = position
        return _follow_leaders(self.geometry, qpos)

    @cached_property
    def at_home(self) -> Any:
        """A ``mujoco.MjData`` with the poses of all bodies, sites and geoms."""
        data = mujoco.MjData(self.geometry)
        data.qpos[:] = self.home
        mujoco.mj_kinematics(self.geometry, data)
        return data

    @cached_property
    def tree(self) -> KinematicTree:
        """The driven joints and their mimics. Passive joints stay as they are at home."""
        model, moving, home = self.geometry, self._moving, self.home[self.slots]
        parents = []
        for link, joint in enumerate(moving):
            carriers = np.isin(model.jnt_bodyid[moving], ancestors(model, model.jnt_bodyid[joint]))
            parents.append(np.flatnonzero(carriers[:link]).max(initial=-1))
        return KinematicTree(
            self.joints,
            home,
            *self.bounds,
            np.array(parents, dtype=np.intp),
            self.at_home.xaxis[moving],
            self.at_home.xanchor[moving],
            model.jnt_type[moving] == SLIDE,
            self._coupling[moving],
        )

    @cached_property
    def frames(self) -> list[str]:
        """The names of the links and sites."""
        model = self.geometry
        names = [model.body(index).name for index in range(1, model.nbody)]
        names += [model.site(index).name for index in range(model.nsite)]
        return list(dict.fromkeys(filter(None, names)))

    def link(self, body: int) -> int:
        """The link of ``tree`` to which a body is fixed; -1 for the world."""
        links = self._links
        return next((links[each] for each in ancestors(self.geometry, body) if each in links), -1)

    @cached_property
    def _links(self) -> dict[int, int]:
        """For each body with joints that move, the link of its last one."""
        return {body: k for k, body in enumerate(self.geometry.jnt_bodyid[self._moving].tolist())}

    def locate(self, frame: str) -> tuple[int, Array]:
        """The link that a site or body is on, and its transform at home."""
        if frame not in self.frames:
            raise unknown("tool", frame, self.frames)
        return self._located[frame]

    @cached_property
    def _located(self) -> dict[str, tuple[int, Array]]:
        return {frame: self._place(frame) for frame in self.frames}

    def _place(self, frame: str) -> tuple[int, Array]:
        model, pose = self.geometry, np.eye(4)
        on_site = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, frame) >= 0
        placed = self.at_home.site(frame) if on_site else self.at_home.body(frame)
        pose[:3, :3], pose[:3, 3] = placed.xmat.reshape(3, 3), placed.xpos
        return self.link(model.site(frame).bodyid[0] if on_site else placed.id), read_only(pose)

    def chain(self, frame: str) -> SerialChain:
        """The joints that move a site or body."""
        chain = self.tree.chain(frame, *self.locate(frame))
        if not chain.joints:
            raise LfdError(f"{frame} is not moved by any driven joint. Name another tool.")
        return chain

    @cached_property
    def model(self) -> Any:
        """A ``mujoco.MjModel`` to simulate, with a position servo on every driven joint."""
        with _reading(self.path):
            return compile_with_servos(self.spec.copy(), self.joints, self.home, self.bounds)

    @cached_property
    def _coupling(self) -> Array:
        """How far each of the model's joints moves with each driven one, about home."""
        home, step = self.home[self.slots], 1e-3
        moved = [self.qpos(home + nudge) - self.home for nudge in step * np.eye(len(home))]
        slopes = np.reshape(moved, (len(home), len(self.home))).T / step
        return np.asarray(slopes[self.geometry.jnt_qposadr].round(9))

    @cached_property
    def _moving(self) -> Indices:
        scalar = np.isin(self.geometry.jnt_type, [HINGE, SLIDE])
        return np.flatnonzero(scalar & self._coupling.any(axis=1))


def load_description(path: PathLike | None = None, *, driven: bool = True) -> Description:
    """Read a URDF or MJCF file; our own arm by default.

    Args:
        driven: Whether it is a robot, and must have a joint to drive.
    """
    source = OWN_ARM if path is None else as_path(path).resolve()
    if not source.is_file():
        raise LfdError(f"There is no file {path}.")
    root = read_xml(source)
    with _reading(source):
        is_urdf = root.tag != "mujoco"
        if is_urdf:
            spec, unread = read_urdf(root, source)
        else:
            spec, unread = mujoco.MjSpec.from_file(str(source)), []
        description = Description(source, spec, compile_geometry(spec), is_urdf, tuple(unread))
    if driven and not description.joints:
        raise LfdError(f"{source} has no named hinge or slide joint to drive.")
    if unread:
        warn(f"{source.name} is used without meshes that cannot be read: {listed(unread, 3)}.")
    return description


def compile_geometry(spec: Any, meshes: tuple[Array, ...] = (), n_spare: int = N_SPARE) -> Any:
    """The model with further geoms last in its world: meshes from vertices, then spare ones."""
    spec, world = (copy := spec.copy()), copy.worldbody
    apart = {"contype": 0, "conaffinity": 0, "pos": [0, 0, 0], "mass": 0}
    spec.compiler.discardvisual = False
    for index, vertices in enumerate(meshes):
        mesh = spec.add_mesh(name=f"lfd/{index}", uservert=vertices.ravel(), scale=[1, 1, 1])
        world.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name, quat=[1, 0, 0, 0])
    for _ in range(n_spare):
        world.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[1, 1, 1], **apart)
    return spec.compile()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, mujoco.FatalError) as error:
        raise LfdError(
            f"{path} cannot be read as a URDF (expand xacro first) or an MJCF: {str(error).strip()}"
        ) from error


def _follow_leaders(model: Any, qpos: Array) -> Array:
    """Put each mimic where its leader has it. A leader may be a mimic itself."""
    ties = np.flatnonzero(model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT))
    for tie in np.tile(ties, min(len(ties), 3)):
        mimic, leader = model.jnt_qposadr[[model.eq_obj1id[tie], model.eq_obj2id[tie]]]
        led = (qpos[leader] - model.qpos0[leader]) * (model.eq_obj2id[tie] >= 0)
        qpos[mimic] = model.qpos0[mimic] + np.polyval(model.eq_data[tie, 4::-1], led)
    return qpos


def _home(model: Any) -> Array:
    """The first keyframe, or else zero, but mid-range for joints that zero leaves near a stop."""
    if model.nkey:
        return np.array(model.key_qpos[0])
    home = np.array(model.qpos0)
    for joint in map(model.joint, np.flatnonzero(model.jnt_limited)):
        if abs(home[joint.qposadr[0]] - joint.range.mean()) > (0.5 - _NEAR_STOP) * np.ptp(
            joint.range
        ):
            home[joint.qposadr[0]] = joint.range.mean()
    return home
