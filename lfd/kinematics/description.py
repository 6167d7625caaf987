"""A robot's description, URDF or MJCF, as a MuJoCo model with a servo on every driven joint."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdError, listed, needs_extra, warn
from lfd.files import PathLike, as_path

with needs_extra("sim", "Simulation and inverse kinematics"):
    import mujoco as mujoco  # the other modules take it from here, for this message

OWN_ARM = Path(__file__).with_name("arm.xml")
TIMESTEP = 0.002
BANDWIDTH = 150.0
"""Of the critically damped servos, in rad/s: they lag by ``acceleration / BANDWIDTH²``."""

_GRIPPER = re.compile("grip|finger|knuckle|jaw", re.IGNORECASE)
_HINGE, _SLIDE = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE


@dataclass(frozen=True, eq=False)
class Description:
    """A compiled model and its driven joints: the hinges and slides that mimic no other.

    Args:
        model: A ``mujoco.MjModel``.
        home: The whole model's ``qpos`` at the start.
    """

    path: Path
    model: Any
    joints: tuple[str, ...]
    home: Array

    @property
    def ids(self) -> Indices:
        """MuJoCo's numbers for the driven joints."""
        return np.array([self.model.joint(name).id for name in self.joints])

    @property
    def slots(self) -> Indices:
        """Where the driven joints stand in ``qpos``."""
        slots: Indices = self.model.jnt_qposadr[self.ids].astype(np.intp)
        return slots

    @property
    def bounds(self) -> tuple[Array, Array]:
        """Lowest and highest positions, infinite where a joint has no limits."""
        limited = self.model.jnt_limited[self.ids, None]
        lower, upper = np.where(limited, self.model.jnt_range[self.ids], [-np.inf, np.inf]).T
        return lower, upper

    @property
    def grippers(self) -> tuple[str, ...]:
        """The joints whose names say that they grip."""
        return tuple(filter(_GRIPPER.search, self.joints))

    @property
    def continuous(self) -> tuple[str, ...]:
        """The hinges without limits."""
        joints = map(self.model.joint, self.joints)
        return tuple(j.name for j in joints if j.type[0] == int(_HINGE) and not j.limited[0])

    def qpos(self, position: Array) -> Array:
        """The whole model's ``qpos`` at these positions of the driven joints, mimics included."""
        model, qpos = self.model, self.home.copy()
        qpos[self.slots] = position
        for tie in np.flatnonzero(model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)):
            mimic, leader = model.jnt_qposadr[[model.eq_obj1id[tie], model.eq_obj2id[tie]]]
            qpos[mimic] = np.polyval(model.eq_data[tie, 4::-1], qpos[leader])
        return qpos


def load_description(path: PathLike | None = None) -> Description:
    """Read a URDF or MJCF file; our own arm by default."""
    source = OWN_ARM if path is None else as_path(path).resolve()
    if not source.is_file():
        raise LfdError(f"There is no file {path}.")
    try:
        spec = mujoco.MjSpec.from_file(str(source))
        if is_urdf(source):
            _mend_urdf(spec, source)
        joints = _add_servos(spec, source)
        spec.option.timestep = TIMESTEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        home = _home(spec.compile())
        _ignore_overlaps(spec, home)
        description = Description(source, spec.compile(), joints, home)
    except (ValueError, mujoco.FatalError) as error:
        raise LfdError(
            f"{path} cannot be read as a URDF (.urdf; expand xacro first) or an MJCF (.xml): "
            f"{str(error).strip()}"
        ) from error
    _tune_servos(description)
    return description


def is_urdf(path: Path) -> bool:
    """Whether the file is a URDF rather than an MJCF."""
    return path.suffix.lower() == ".urdf"


def _mend_urdf(spec: Any, source: Path) -> None:
    """URDFs are written for ROS: meshes in packages, frames as massless links, no rotor inertia."""
    spec.compiler.fusestatic = False
    spec.compiler.balanceinertia = True
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-3, 1e-6
    for joint in spec.joints:
        joint.armature = max(joint.armature, 0.1)
    missing = []
    for mesh in list(spec.meshes):
        if found := _find_mesh(mesh.file, source):
            mesh.file = str(found)
            continue
        missing.append(mesh.file)
        for geom in [geom for geom in spec.geoms if geom.meshname == mesh.name]:
            spec.delete(geom)
        spec.delete(mesh)
    if missing:
        warn(f"{source.name} is used without meshes not found as STL or OBJ: {listed(missing, 3)}.")


def _find_mesh(address: str, source: Path) -> Path | None:
    name = Path(re.sub("^(package|file)://", "", address))
    places = (folder / tail for folder in source.parents for tail in (name, Path(*name.parts[1:])))
    readable = name.suffix.lower() in (".stl", ".obj")
    return next((place for place in places if readable and place.is_file()), None)


def _add_servos(spec: Any, source: Path) -> tuple[str, ...]:
    """Replace the model's actuators, and cancel gravity as an arm's own controller does."""
    mimics = {tie.name1 for tie in spec.equalities if tie.type == mujoco.mjtEq.mjEQ_JOINT}
    driven = [j for j in spec.joints if j.type in (_HINGE, _SLIDE) and j.name not in {"", *mimics}]
    if not driven:
        raise LfdError(f"{source} has no named hinge or slide joint to drive.")
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    for key in spec.keys:
        key.ctrl, key.act = [], []
    for joint in driven:
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.gaintype, servo.biastype = mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtBias.mjBIAS_AFFINE
        servo.dyntype, servo.gear[0], servo.inheritrange = mujoco.mjtDyn.mjDYN_NONE, 1.0, 0.0
        servo.ctrllimited = servo.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
        for body in (joint.parent, *joint.parent.find_all("body")):
            body.gravcomp = 1.0
    return tuple(joint.name for joint in driven)


def _home(model: Any) -> Array:
    """The first keyframe, or else zero, but mid-range for joints that zero leaves near a stop."""
    if model.nkey:
        return np.array(model.key_qpos[0])
    home = np.array(model.qpos0)
    for joint in map(model.joint, np.flatnonzero(model.jnt_limited)):
        if abs(home[joint.qposadr[0]] - joint.range.mean()) > 0.45 * np.ptp(joint.range):
            home[joint.qposadr[0]] = joint.range.mean()
    return home


def _ignore_overlaps(spec: Any, home: Array) -> None:
    """Links whose hulls overlap at home, as a base and its first link do, must not jam."""
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[:] = home
    mujoco.mj_forward(model, data)
    pairs = {tuple(sorted(pair)) for pair in model.geom_bodyid[data.contact.geom].tolist()}
    for first, second in (map(model.body, pair) for pair in pairs):
        if first.rootid == second.rootid and first.name and second.name:
            spec.add_exclude(bodyname1=first.name, bodyname2=second.name)


def _tune_servos(description: Description) -> None:
    """Set each joint's gains by the largest inertia that it feels in a spread of postures."""
    model, data = description.model, mujoco.MjData(description.model)
    dofs = model.jnt_dofadr[description.ids]
    inertia = np.zeros(len(dofs))
    moments = np.empty(model.nv)
    postures = np.random.default_rng(0).uniform(-np.pi, np.pi, (20, len(dofs)))
    data.qpos[:] = description.home
    for posture in postures.clip(*description.bounds):
        data.qpos[description.slots] = posture
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_makeM(model, data)
        for index, dof in enumerate(dofs):
            mujoco.mj_mulM(model, data, moments, np.eye(model.nv)[dof])
            inertia[index] = max(inertia[index], moments[dof])
    model.actuator_gainprm[:, 0] = inertia * BANDWIDTH**2
    model.actuator_biasprm[:, :3] = -np.outer(inertia, [0.0, BANDWIDTH**2, 2 * BANDWIDTH])
