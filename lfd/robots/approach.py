"""The set-points that take a robot from where it stands to where its motion starts."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.constraints.limits import DERIVATIVES
from lfd.constraints.obstacles import Obstacles, regions
from lfd.control import lead_in
from lfd.errors import InfeasibleError
from lfd.kinematics.pose_path import POSE
from lfd.motion import Layout, Trajectory
from lfd.reproduction import slow_down
from lfd.robots.robot import Driver
from lfd.robots.set_points import on_ticks

if TYPE_CHECKING:
    from lfd.kinematics.solver import Kinematics

LEAD_IN_LIMIT = 1.0
"""In rad/s or m/s. Nobody has shown the robot its lead-in, so that stays well below this speed."""


def approach(here: Array, start: Array, envelope: Limits, driver: Driver) -> Array:
    """The set-points before the motion's first. Grippers wait for the motion's own clock."""
    arm = np.isin(np.arange(len(here)), driver.arm)
    if np.array_equal(here[arm], start[arm]):
        return here[None]
    rates = envelope.derivatives.copy()
    rates[0] = np.minimum(rates[0], LEAD_IN_LIMIT)
    waiting = on_ticks(np.tile(np.where(arm, start, here), (3, 1)), driver.joints, driver.rate)
    gentle = envelope.with_derivatives(rates).without_positions()
    return np.vstack([here, lead_in(waiting, here, gentle).position[1:-3]])


class Surroundings(NamedTuple):
    """What a motion was given in its own channels. That holds on the way to its start as well.

    Args:
        kinematics: If the motion is Cartesian, as is ``on_tool``.
    """

    layout: Layout
    kinematics: Kinematics | None
    on_tool: Limits | None
    obstacles: Obstacles

    def kept_by(self, lead: Array, envelope: Limits, driver: Driver) -> Array:
        """The approach, slowed to the tool's limits; an error if anything is in its way."""
        layout, kinematics = self.layout, self.kinematics
        joints = on_ticks(lead, driver.joints, driver.rate)
        way = kinematics.to_poses(joints) if kinematics and self.obstacles else joints
        for region in regions(self.obstacles, layout):
            names = [layout.names[layout.plain[index]] for index in region.coordinates]
            if not region.is_missed_by(way.select(names).position):
                raise blocked(f"the robot would meet {region.label}")
        if not (kinematics and self.on_tool):
            return lead
        bounds = self.on_tool.match(layout)
        return _within_tool_limits(joints, kinematics, bounds, envelope, driver.rate)


def _within_tool_limits(
    joints: Trajectory, kinematics: Kinematics, bounds: Limits, envelope: Limits, rate: float
) -> Array:
    poses, layout = kinematics.to_poses(joints).select(POSE), bounds.layout
    rates = dict(zip(joints.channels, envelope.derivatives.T, strict=True))
    for part, columns in enumerate(bounds.parts):
        name = layout.names[columns[0]]
        if len(columns) > 1:
            rates["qw"] = bounds.derivatives[:, part]
        elif name in POSE:
            rates[name], values = bounds.derivatives[:, part], poses.select(name).position
            excess = np.maximum(bounds.low[columns] - values, values - bounds.high[columns])
            # A tool that stands outside its limits may move back in.
            if excess.max() > max(excess[0, 0], excess[-1, 0], 0.0) + 1e-4:
                raise blocked(f"{name} of {kinematics.tool} would pass its limits")
    tables = {
        kind: {name: row[k] for name, row in rates.items()} for k, kind in enumerate(DERIVATIVES)
    }
    both = Trajectory(
        joints.time,
        np.hstack([joints.position, poses.position]),
        [*joints.channels, *POSE],
        kinds=dict.fromkeys([*joints.channels, *POSE[:3]], "plain"),
    )
    return slow_down(both, Limits(**tables), rate=rate).position[:, : len(joints.channels)]


def blocked(reason: str) -> InfeasibleError:
    """The error for an approach that must not be made."""
    return InfeasibleError(
        f"On the straight way to the motion's start, {reason}. Bring the robot nearer to that "
        "start first, or have the motion start elsewhere."
    )
