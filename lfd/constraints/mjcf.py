"""The driven joints of a compiled MuJoCo model, and their limits."""

from typing import Any

import numpy as np

from lfd.errors import needs_extra
from lfd.motion.values import by_channel

with needs_extra("sim", "Reading a robot's description"):
    import mujoco as mujoco  # other modules take it from here, for this message

HINGE, SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)


def driven_joints(model: Any) -> tuple[str, ...]:
    """The named hinges and slides that neither mimic another nor are passive in a linkage."""
    mimics = model.eq_obj1id[model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)].tolist()
    passive = linkage_joints(model) - _actuated_joints(model)
    return tuple(
        joint.name
        for joint in map(model.joint, range(model.njnt))
        if joint.type[0] in (HINGE, SLIDE) and joint.name and joint.id not in {*mimics, *passive}
    )


def linkage_joints(model: Any) -> set[int]:
    """The joints of closed kinematic loops, such as a four-bar gripper's."""
    closing = [int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD)]
    bodies: set[int] = set()
    for tie in np.flatnonzero(np.isin(model.eq_type, closing) & model.eq_active0.astype(bool)):
        ends = np.array([model.eq_obj1id[tie], model.eq_obj2id[tie]])
        if model.eq_objtype[tie] == int(mujoco.mjtObj.mjOBJ_SITE):
            ends = model.site_bodyid[ends]
        if (model.body_mocapid[ends] < 0).all():  # a mocap body only drags the arm about
            bodies |= set(ancestors(model, ends[0])) ^ set(ancestors(model, ends[1]))
    return set(np.flatnonzero(np.isin(model.jnt_bodyid, list(bodies))).tolist())


def ancestors(model: Any, body: int) -> list[int]:
    """A body and those that carry it, from itself down to just above the world."""
    return [int(body), *ancestors(model, model.body_parentid[body])] if body else []


def joint_limits(model: Any) -> dict[str, dict[str, float]]:
    """By limit and driven joint: ranges, and numerics named ``velocity`` and so on.

    Hinges without a range are listed under ``continuous``.
    """
    names = driven_joints(model)
    limited = [joint for joint in map(model.joint, names) if joint.limited[0]]
    hinges = [joint for joint in map(model.joint, names) if joint.type[0] == HINGE]
    tables = {
        "lower": {joint.name: float(joint.range[0]) for joint in limited},
        "upper": {joint.name: float(joint.range[1]) for joint in limited},
        "continuous": {joint.name: 1.0 for joint in hinges if not joint.limited[0]},
    }
    for numeric in map(model.numeric, range(model.nnumeric)):
        if numeric.name in ("velocity", "acceleration", "jerk"):
            values = by_channel(numeric.data, names, f"The numeric {numeric.name}")
            tables[numeric.name] = dict(zip(names, values.tolist(), strict=True))
    return tables


def _actuated_joints(model: Any) -> set[int]:
    """Those that an actuator moves, directly or through a fixed tendon."""
    kinds, joints = mujoco.mjtTrn, set()
    for kind, target in zip(model.actuator_trntype, model.actuator_trnid[:, 0], strict=True):
        if kind in (int(kinds.mjTRN_JOINT), int(kinds.mjTRN_JOINTINPARENT)):
            joints.add(int(target))
        elif kind == int(kinds.mjTRN_TENDON):
            wraps = model.tendon_adr[target] + np.arange(model.tendon_num[target])
            on_joints = model.wrap_type[wraps] == int(mujoco.mjtWrap.mjWRAP_JOINT)
            joints |= set(model.wrap_objid[wraps[on_joints]].tolist())
    return joints
