"""A robot in its surroundings, seen through the channels of a joint motion."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints.obstacles import WORLD, Obstacles, Region, regions
from lfd.errors import LfdError, Option, listed
from lfd.kinematics.collisions import check_shapes
from lfd.kinematics.description import Description
from lfd.kinematics.solver import Kinematics
from lfd.kinematics.tree import cross
from lfd.model import SplinePath
from lfd.motion import Layout
from lfd.motion.values import Values, by_channel


class ToolPoses(NamedTuple):
    """Poses that frames of a robot must have, each at a phase.

    Args:
        link: Of the kinematic tree; ``tip`` is the frame's transform at home.
        goal: Transforms, shape (n, 4, 4).
        std: How far each entry of ``pose_error`` may be off, shape (n, 6); ``inf`` leaves it free.
    """

    phase: Array
    link: Indices
    tip: Array
    goal: Array
    std: Array

    @classmethod
    def joined(cls, parts: Sequence[ToolPoses]) -> ToolPoses:
        """All of them."""
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Arm:
    """The joints of a description that a layout has. Postures have those on their last axis.

    Args:
        rest: The positions of all the description's joints, at which the others stay.
        obstacles: Regions of ``WORLD``.
    """

    robot: Kinematics
    layout: Layout
    rest: Array
    obstacles: Sequence[Region] = ()

    @classmethod
    def of(
        cls, robot: Kinematics, layout: Layout, obstacles: Obstacles, current: Values | None
    ) -> Arm:
        """Check a caller's arguments.

        Args:
            current: A dict, or a sequence for the channels, the tool's joints or all joints.
        """
        description, solids = robot.description, regions(obstacles, WORLD)
        check_shapes(description, solids)
        if not isinstance(current, Mapping | None):
            options = (layout.names, robot.joints, description.joints)
            own = next((each for each in options if len(each) == np.size(current)), layout.names)
            current = dict(zip(own, by_channel(current, own, "current"), strict=True))
        names = list(dict.fromkeys([*description.joints, *layout.names]))
        given = by_channel(current or {}, names, "current")[: len(description.joints)]
        named = {*layout.names, *(current or ())}
        missing = [name for name in robot.joints if name not in named]
        if missing or not set(robot.joints) & set(layout.names):
            raise LfdError(
                f"The channels are {listed(layout.names)}, but {robot.tool} is moved by "
                f"{listed(missing or robot.joints)}. Name the channels as the description's "
                "joints, or as a pose x, y, z, qx, qy, qz, qw, with ",
                Option("names", command="fit"),
                ". Joints that stand still go in ",
                Option("current"),
                ".",
            )
        return cls(robot, layout, _standing_posture(description, given), solids)

    def __post_init__(self) -> None:
        angles = {self.layout.names[c] for r in self.layout.rotations for c in r.columns}
        if names := [name for name in self.joints if name in angles]:
            raise LfdError(
                f"{listed(names)} were learned as a rotation, but are joints. Fit with ",
                Option("robot", command="fit"),
                ".",
            )

    @cached_property
    def joints(self) -> tuple[str, ...]:
        """In the layout's order, grippers included."""
        return tuple(name for name in self.layout.names if name in self.robot.description.joints)

    @cached_property
    def slots(self) -> Indices:
        """Where ``joints`` stand among the description's."""
        return np.array([self.robot.description.joints.index(name) for name in self.joints])

    @cached_property
    def columns(self) -> Indices:
        """Where ``joints`` stand among the channels."""
        return np.array([self.layout.names.index(name) for name in self.joints])

    @cached_property
    def movable(self) -> Mask:
        """Which of ``joints`` may give way: all but grippers."""
        grippers = set(self.robot.description.grippers) - set(self.robot.joints)
        plain = {self.layout.names[column] for column in self.layout.plain}
        return np.array([name in plain and name not in grippers for name in self.joints])

    @cached_property
    def coordinates(self) -> Indices:
        """Of the movable joints, in a mode."""
        return np.searchsorted(self.layout.plain, self.columns[self.movable])

    @cached_property
    def tools(self) -> list[tuple[int, Array]]:
        """The link and home transform of the tool, and of the last link of any other arm."""
        tree, tool = self.robot.description.tree, self.robot.description.locate(self.robot.tool)
        moving = np.asarray(tree.coupling[:, self.slots[self.movable]].any(axis=1))
        last = moving & ((tree.carriers[:-1] & moving[:, None]).sum(axis=0) == 1)
        tools = [tool]
        for link in np.flatnonzero(last & ~tree.carriers[tool[0]]).tolist():
            tools.append((link, np.eye(4)))
            tools[-1][1][:3, 3] = tree.anchors[link]
        return tools

    def postures(self, path: SplinePath, phase: Array) -> Array:
        """Along a path."""
        return self.select(path.position(phase))

    def select(self, position: Array) -> Array:
        """From all channels. A gripper's commands may have their own unit, and end at its stops."""
        postures, tree = position[:, self.columns], self.robot.description.tree
        if not self.movable.all():
            slots, grippers = self.slots[~self.movable], ~self.movable
            postures[:, grippers] = postures[:, grippers].clip(tree.lower[slots], tree.upper[slots])
        return postures

    def linearise(self, postures: Array, link: Indices, tip: Array) -> tuple[Array, Array]:
        """A frame's transform in each posture, and its Jacobian, shape (n, 6, n_movable)."""
        tree, whole = self.robot.description.tree, np.empty((len(postures), len(self.rest)))
        whole[:], whole[:, self.slots] = self.rest, postures
        moved = tree.displacements(whole)
        poses, twists = moved[link, np.arange(len(link))] @ tip, tree.twists(moved)
        twists[..., :3] += cross(twists[..., 3:], poses[:, :3, 3])
        twists *= tree.carriers[link].T[..., None]
        return poses, twists.transpose(1, 2, 0) @ tree.coupling[:, self.slots[self.movable]]

    def holding(self, path: SplinePath, phases: Sequence[float]) -> ToolPoses:
        """The poses that a path gives the tools at some phases, as exact ones."""
        phase = np.repeat(np.asarray(phases, dtype=float), len(self.tools))
        link, tip = (np.array(each * len(phases)) for each in zip(*self.tools, strict=True))
        link, tip = link.astype(np.intp), tip.reshape(-1, 4, 4)
        goal = self.linearise(self.postures(path, phase), link, tip)[0] if len(phase) else tip
        return ToolPoses(phase, link, tip, goal, np.zeros((len(phase), 6)))


def _standing_posture(description: Description, given: Array) -> Array:
    """All joints: as given, or at home where that is NaN. A gripper ends at its stops."""
    lower, upper = description.bounds
    posture = np.where(np.isnan(given), description.tree.home, given)
    inside = posture.clip(lower, upper)
    grips = np.array([name in description.grippers for name in description.joints])
    # An arm may stand a little outside limits that are narrower than its stops, but not so far.
    for joint in np.flatnonzero((np.abs(posture - inside) > (upper - lower) / 2) & ~grips):
        raise LfdError(
            f"current has {description.joints[joint]} at {posture[joint]:g}, far outside its "
            f"limits of {lower[joint]:.3g} to {upper[joint]:.3g}. Give it in radians and metres."
        )
    return np.where(grips, inside, posture)
