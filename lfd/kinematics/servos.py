"""A description made fit to simulate, with a position servo on every driven joint."""

from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.constraints.mjcf import mujoco

TIMESTEP = 0.002
BANDWIDTH = 150.0
"""Of the critically damped servos, in rad/s: they lag by ``acceleration / BANDWIDTH²``."""


def compile_with_servos(
    spec: Any, joints: tuple[str, ...], home: Array, bounds: tuple[Array, Array]
) -> Any:
    """The ``mujoco.MjModel`` of a spec, which is changed.

    Args:
        home: The whole model's ``qpos``.
        bounds: Of the driven ``joints``.
    """
    _add_servos(spec, joints)
    spec.option.timestep = TIMESTEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    _ignore_overlaps(spec, home)
    model = spec.compile()
    _tune_servos(model, joints, home, bounds)
    return model


def _add_servos(spec: Any, joints: tuple[str, ...]) -> None:
    """Replace the model's actuators, and cancel gravity as an arm's own controller does."""
    for actuator in list(spec.actuators):
        spec.delete(actuator)
    for sensor in list(spec.sensors):  # they may read the actuators
        spec.delete(sensor)
    for key in spec.keys:
        key.ctrl, key.act = [], []
    for tie in spec.equalities:
        if tie.type == mujoco.mjtEq.mjEQ_JOINT:  # a mimic is geared: stiff, and with no own stops
            tie.solref, tie.solimp[:3] = [2.5 * TIMESTEP, 1.0], [0.99, 0.999, 0.001]
            spec.joint(tie.name1).limited = mujoco.mjtLimited.mjLIMITED_FALSE
    for joint in map(spec.joint, joints):
        servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.gaintype, servo.biastype = mujoco.mjtGain.mjGAIN_FIXED, mujoco.mjtBias.mjBIAS_AFFINE
        servo.dyntype, servo.gear[0], servo.inheritrange = mujoco.mjtDyn.mjDYN_NONE, 1.0, 0.0
        servo.ctrllimited = servo.forcelimited = mujoco.mjtLimited.mjLIMITED_FALSE
        for body in (joint.parent, *joint.parent.find_all("body")):
            body.gravcomp = 1.0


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


def _tune_servos(
    model: Any, joints: tuple[str, ...], home: Array, bounds: tuple[Array, Array]
) -> None:
    """Set each joint's gains by the largest inertia that it feels in a spread of postures."""
    data = mujoco.MjData(model)
    ids = [model.joint(name).id for name in joints]
    dofs, slots = model.jnt_dofadr[ids], model.jnt_qposadr[ids]
    inertia = np.zeros(len(dofs))
    moments = np.empty(model.nv)
    postures = np.random.default_rng(0).uniform(-np.pi, np.pi, (20, len(dofs)))
    data.qpos[:] = home
    for posture in postures.clip(*bounds):
        data.qpos[slots] = posture
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_makeM(model, data)
        for index, dof in enumerate(dofs):
            mujoco.mj_mulM(model, data, moments, np.eye(model.nv)[dof])
            inertia[index] = max(inertia[index], moments[dof])
    model.actuator_gainprm[:, 0] = inertia * BANDWIDTH**2
    model.actuator_biasprm[:, :3] = -np.outer(inertia, [0.0, BANDWIDTH**2, 2 * BANDWIDTH])
