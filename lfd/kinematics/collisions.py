"""Whether an arm would run into itself, or into a fixed part of its description."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.kinematics.description import Description, mujoco

DEPTH = 0.002
"""Shapes may overlap by this many metres, since a hull is larger than the link inside it."""

_STEP = 0.02  # joint travel between two looks


def first_collision(
    description: Description, joints: Sequence[str], position: Array, *, standing: bool = False
) -> tuple[int, str] | None:
    """The first step of a path at which shapes overlap, and in words which. Loose bodies give way.

    Args:
        position: Shape (n_steps, n_joints); joints that the description lacks are ignored.
        standing: Whether the robot is at the first step, whose overlaps are therefore not real.
    """
    model, data = description.model, mujoco.MjData(description.model)
    known = [column for column, name in enumerate(joints) if name in description.joints]
    slots = description.slots[[description.joints.index(joints[column]) for column in known]]
    loose = model.body_dofnum[model.body_rootid[model.geom_bodyid]] == 6
    travel = np.cumsum(np.abs(np.diff(position, axis=0, prepend=position[:1])).max(axis=1))
    data.qpos[:] = description.home
    excused: dict[tuple[int, int], float] = {}
    for step in np.unique(travel // _STEP, return_index=True)[1].tolist():
        data.qpos[slots] = position[step, known]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        for index in np.flatnonzero(data.contact.dist < -DEPTH):
            (first, second), depth = sorted(data.contact.geom[index]), -data.contact.dist[index]
            known_depth = excused.get((first, second), 0.0)
            if standing and step == 0:
                excused[first, second] = max(depth, known_depth)
            elif depth > known_depth + DEPTH and not (loose[first] or loose[second]):
                return step, f"{_name(model, second)} would hit {_name(model, first)}"
    return None


def _name(model: Any, geom: int) -> str:
    body = model.geom_bodyid[geom]
    return str((model.body(body).name if body else model.geom(geom).name) or "the scene")
