"""A skill in joints, as the path of its tool."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lfd.arrays import Array
from lfd.constraints.obstacles import WORLD
from lfd.model import Mode
from lfd.model.factor import Factor
from lfd.model.tangent_space import TangentSpace
from lfd.primitives import MovementPrimitive

if TYPE_CHECKING:
    from lfd.kinematics.arm import Arm


def tool_points(arm: Arm, position: Array) -> tuple[Array, Array]:
    """Where the tool is for each row of channels, and the Jacobian of that."""
    link, tip = arm.tools[0]
    poses, jacobian = arm.linearise(arm.select(position), np.full(len(position), link), tip)
    return poses[:, :3, 3], jacobian[:, :3]


def tool_skill(arm: Arm, skill: MovementPrimitive) -> MovementPrimitive:
    """The skill in the tool's x, y and z, with its spread linearised about the mean."""
    return MovementPrimitive(tuple(_tool_mode(arm, mode) for mode in skill.modes))


def _tool_mode(arm: Arm, mode: Mode) -> Mode:
    basis, joints = mode.basis, arm.coordinates
    points, jacobian = tool_points(arm, mode.path.position(basis.grid))
    root = np.stack([mode.factor.root(joint) * mode.scale[joint] for joint in joints], axis=1)
    columns = basis.project(jacobian @ basis.on_grid(root)).swapaxes(0, 1)
    factor = replace(Factor.of(columns[..., :0], columns), demos=mode.factor.demos)
    own = Mode(
        TangentSpace(WORLD, basis),
        basis.project(points),
        np.ones(3),
        factor,
        np.zeros(3),
        mode.timing,
    )
    return replace(own, keypoints=mode.keypoints, weight=mode.weight)
