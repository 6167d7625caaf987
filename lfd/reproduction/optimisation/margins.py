"""How far apart each pair of shapes has to stay."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints.obstacles import WORLD, Box, Region
from lfd.kinematics.arm import Arm
from lfd.kinematics.clearance import CARRIED, OBSTACLE, SELF, Clearance
from lfd.kinematics.collisions import DEPTH, RESOLUTION, Sweep
from lfd.kinematics.description import Description
from lfd.kinematics.shapes import arm_links

MARGIN = 0.01
"""Metres that a detour keeps from obstacles, unless the request itself comes closer."""
NARROW = 0.2
"""The share of the margins that will do where the whole ones leave no way."""

_OWN_MARGIN = 0.005  # between links, of which some stand only 14 mm apart for good
_AIMED = 0.9  # of the room that there is, so that a step need not hit it exactly
_ACCEPTED = 0.3  # of an aim; the rest is for the error of linearising, and between the samples
_SINKING = 0.005  # how far a link may go below its lowest at the samples
_DATUM = 5.0  # heights are measured as distances from a floor this far down
_FLOOR = Box({"z": -_DATUM - 1}, {"z": -_DATUM}).regions(WORLD)[0].solid()


class Margins(NamedTuple):
    """For each pair, what a step aims at, what is accepted, and what more may pass unseen.

    Args:
        floor: The pairs whose distance is a link's height.
    """

    aim: Array
    least: Array
    slack: Array
    floor: Mask

    def lowered(self) -> Margins:
        """With each link free to go down to the plane z = 0, on which robots are mounted."""
        drop = np.where(self.floor, np.maximum(self.least - _DATUM, 0.0), 0.0)
        return self._replace(aim=self.aim - drop, least=self.least - drop)

    def describe(self, clearance: Clearance, pair: int) -> str:
        """A broken margin in words."""
        if self.floor[pair]:
            return (
                f"{clearance.shapes.name[clearance.first[pair]]} would go lower than in the demos"
            )
        return clearance.describe(pair)


def clearance_of(arm: Arm) -> Clearance:
    """The arm's pairs, with a floor as the last obstacle."""
    obstacles: list[Region] = [*arm.obstacles, _FLOOR]
    clearance = Clearance(arm.robot.description, arm.joints, obstacles, arm.robot.tool, arm.rest)
    tree = clearance.tree
    # A first joint that turns about the vertical, or slides across it, changes no height.
    level = (tree.parents < 0) & (np.abs(np.abs(tree.axes[:, 2]) - ~tree.slides) < 1e-9)
    lifting = tree.coupling[~level][:, clearance.columns].any(axis=0)
    clearance.lever[clearance.second == len(clearance.shapes.geom) - 1] *= lifting
    return clearance


def find_margins(
    arm: Arm,
    sweep: Sweep,
    pins: Array,
    usual: Sequence[Array],
    *,
    shown: bool,
    share: float = 1.0,
) -> Margins:
    """Margins that the request's own postures, and the demos, can meet.

    No link goes lower than it does in those. Where obstacles are given, one may go as low as the
    hand does, since a detour needs the room.

    Args:
        pins: The places of the sweep at which the path is held.
        usual: Paths through postures, the first of them the one that the request has moved.
        shown: Whether a robot has made those, so that their overlaps are not real.
        share: Of the usual margins.
    """
    clearance = sweep.clearance
    kind, shapes = clearance.kind, clearance.shapes
    floor = clearance.second == len(shapes.geom) - 1
    links = floor & (kind == OBSTACLE)
    pinned = sweep.distances(pins, np.where(links, np.inf, MARGIN))
    key = arm.robot.description, arm.joints, arm.rest.tobytes()
    known = [_measure_usual(*key, postures.tobytes()) for postures in usual]
    closest = np.min([each.closest for each in known], axis=0)
    aim = share * np.where(kind == SELF, _OWN_MARGIN, MARGIN)
    aim[kind == SELF] = np.minimum(aim[kind == SELF], np.where(shown | (closest > 0), closest, 1.0))
    # Hulls may graze where an object is set down or picked up.
    grazing = np.select([kind == SELF, kind == CARRIED], [DEPTH / 2, 2 * DEPTH], 0.0)
    aim = np.minimum(aim, np.where(pinned > -grazing, pinned, np.inf).min(axis=0, initial=np.inf))
    aim -= np.maximum((1 - _AIMED) * aim, RESOLUTION / 10 * (kind != OBSTACLE))
    least = np.minimum(_ACCEPTED * aim, aim - RESOLUTION / 2 * (kind != OBSTACLE))

    # A request that lowers both ends lowers the whole motion.
    heights = pinned[:, links]
    sunk = (heights[[pins.argmin(), pins.argmax()]] - known[0].ends).max(axis=0).clip(max=0.0)
    lowest = np.min([each.lowest for each in known], axis=0) + sunk
    lowest = _share_heights(
        arm, shapes.link[clearance.first[links]], np.minimum(lowest, heights.min(axis=0))
    )
    aim[links], least[links] = lowest - (1 - _AIMED) * _SINKING, lowest - _SINKING
    aim[floor & ~links] = least[floor & ~links] = -np.inf
    return Margins(aim, least, np.where(floor, MARGIN, np.maximum(least, RESOLUTION / 2)), floor)


def _share_heights(arm: Arm, link: Indices, lowest: Array) -> Array:
    """For shapes on some links, the lowest of those on the same link or, for a detour, the hand."""
    of_arm = arm_links(arm.robot.description)
    together = of_arm[link, None] == of_arm[link]
    if any(not region.carried for region in arm.obstacles):
        together |= of_arm[link] == of_arm[arm.tools[0][0]]
    return np.asarray(np.where(together, lowest, np.inf).min(axis=1, initial=np.inf))


class _Usual(NamedTuple):
    """On a path: each own pair's least distance; each shape's height, least and at both ends."""

    closest: Array
    lowest: Array
    ends: Array


@lru_cache(maxsize=16)  # a skill's mean is the same for each request
def _measure_usual(
    description: Description, joints: tuple[str, ...], rest: bytes, postures: bytes
) -> _Usual:
    clearance = Clearance(description, joints, [_FLOOR], rest=np.frombuffer(rest))
    own = clearance.kind == SELF
    path = np.frombuffer(postures).reshape(-1, len(joints))
    sweep, within = Sweep(clearance, path), np.where(own, _OWN_MARGIN, np.inf)
    closest, ends = sweep.closest(within), sweep.distances(np.array([0.0, len(path) - 1]), within)
    return _Usual(closest[own], closest[~own], ends[:, ~own])
