"""Whether an arm that moves along a path would hit itself, its scene or an obstacle.

A pair's distance changes by at most ``lever @ travel`` between two postures. Where that does not
prove the way between them clear, it is divided (Schwarzer, Saha and Latombe, 2004).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints.obstacles import Region
from lfd.errors import LfdError, listed
from lfd.kinematics.clearance import CARRIED, SELF, Clearance, Measured
from lfd.kinematics.description import Description
from lfd.kinematics.shapes import has_moving_shapes
from lfd.kinematics.tree import POSE
from lfd.motion import Trajectory
from lfd.primitives import MovementPrimitive

DEPTH = 0.002
"""A description's own shapes may overlap by this many metres, since a hull exceeds its link."""
RESOLUTION = 0.001
"""The deepest collision, in metres, that can pass unseen between two samples."""

_SPACING = 0.1  # metres that a link may travel between the first samples
_MOST_PARTS = 16  # into which an interval is divided at once
_OUT_OF_REACH = 20.0  # metres from the first joint; if no obstacle is nearer, the unit is wrong
_BLOCK = 500_000  # distances at once, which bounds the memory


class Contacts(NamedTuple):
    """Pairs that come too close, at places that count a path's rows and may lie between two."""

    place: Array
    pair: Indices
    distance: Array


class Sweep:
    """An arm that moves in straight lines through postures, shape (n_steps, n_joints).

    Args:
        carrying: At which steps it holds the carried object.
    """

    def __init__(self, clearance: Clearance, postures: Array, carrying: Mask | None = None) -> None:
        self.clearance, self._carrying = clearance, carrying
        self._n_joints = postures.shape[1]
        self._table = np.zeros((len(postures), 2 * self._n_joints))
        self._table[:, : self._n_joints] = postures
        np.cumsum(np.abs(postures[1:] - postures[:-1]), 0, out=self._table[1:, self._n_joints :])

    def at(self, place: Array) -> tuple[Array, Array]:
        """The postures at some places, and how far each joint has travelled to get there."""
        before = place.astype(np.intp)
        rows, after = self._table.take(before, 0), self._table.take(before + 1, 0, mode="clip")
        rows += (place - before)[:, None] * (after - rows)
        return rows[:, : self._n_joints], rows[:, self._n_joints :]

    def places(self, spacing: float = _SPACING) -> Array:
        """From end to end, so that no link travels further than ``spacing`` between two."""
        travel = self._table[:, self._n_joints :] @ self.clearance.lever.max(axis=0, initial=0.0)
        even = np.linspace(0.0, travel[-1], 2 + int(travel[-1] / spacing))
        inner = np.interp(even[1:-1], travel, np.arange(len(travel)))
        return np.concatenate([[0.0], inner, [len(travel) - 1.0]])

    def measure(
        self, place: Array, sample: Indices, pair: Indices, within: Array, *, points: bool = False
    ) -> Measured:
        """As ``Clearance.measure``. An object is at no distance from anything until it is held."""
        if self._carrying is None:
            return self.clearance.measure(self.at(place)[0], sample, pair, within, points=points)
        empty = ~self._carrying[place.astype(np.intp)][sample]
        absent = empty & (self.clearance.kind[pair] == CARRIED)
        measured = self.clearance.measure(
            self.at(place)[0], sample, pair, np.where(absent, -np.inf, within), points=points
        )
        measured.distance[absent] = np.maximum(measured.distance, within)[absent]
        return measured

    def distances(self, place: Array, within: Array) -> Array:
        """Of all pairs, shape (n_places, n_pairs); lower bounds where at least ``within``."""
        n_pairs, blocks = len(self.clearance.kind), []
        n_rows = max(_BLOCK // max(n_pairs, 1), 1)
        for part in (place[first : first + n_rows] for first in range(0, len(place), n_rows)):
            sample, pair = np.divmod(np.arange(len(part) * n_pairs), max(n_pairs, 1))
            found = self.measure(part, sample, pair, within[pair]).distance
            blocks.append(found.reshape(len(part), n_pairs))
        return np.concatenate(blocks)

    def closest(self, within: Array | float) -> Array:
        """Each pair's least distance along the path, up to ``within``."""
        limit, place = np.zeros(len(self.clearance.kind)) + within, self.places(_SPACING / 8)
        # After a coarse pass, bounding volumes rule out most of the fine one.
        for some in (place[::16], place):
            limit = np.minimum(self.distances(some, limit).min(0), limit)
        return limit

    def contacts(
        self, least: Array, slack: Array, place: Array | None = None, known: Array | None = None
    ) -> Contacts:
        """Where pairs are closer than ``least``. With none, all stay above ``least − slack``.

        Args:
            place: Where to look first; ``known`` has lower bounds on the distances there, which
                are raised in place.
        """
        lever, floor = self.clearance.lever, np.maximum(least - slack, -1e9)
        place = self.places() if place is None else place
        travel = np.diff(self.at(place)[1], axis=0) @ lever.T
        padded = np.vstack([travel[:1], travel, travel[-1:]])
        within = np.maximum(least, floor + np.maximum(padded[:-1], padded[1:]) / 2)
        distance = np.full(within.shape, -np.inf) if known is None else known
        n_rows = max(_BLOCK // max(len(least), 1), 1)
        for rows in (slice(first, first + n_rows) for first in range(0, len(place), n_rows)):
            sample, pair = np.nonzero(distance[rows] < within[rows])
            measured = self.measure(place[rows], sample, pair, within[rows][sample, pair])
            distance[rows][sample, pair] = measured.distance
        sample, pair = np.nonzero(hit := distance < least)
        contacts = [Contacts(place[sample], pair, distance[sample, pair])]
        room = np.where(hit, np.inf, distance - floor)  # one contact is enough for an interval
        sample, pair = np.nonzero(room[:-1] + room[1:] < travel)
        ends, length = np.array([sample, sample + 1]), travel[sample, pair]
        place, room = place[ends], room[ends, pair]
        while pair.size:
            # Powers of two, so that the pairs share their postures.
            n_parts = 2 ** np.ceil(np.log2((0.6 * length / room.min(0)).clip(2, _MOST_PARTS)))
            counts = n_parts.astype(np.intp) + 1
            item, last = np.repeat(np.arange(len(pair)), counts), np.cumsum(counts) - 1
            share = (np.arange(len(item)) - last[item]) / n_parts[item]
            place, pair = place[1, item] + share * (place[1] - place[0])[item], pair[item]
            distinct, sample = np.unique(place, return_inverse=True)
            joints = self.at(distinct)[1][sample]
            length = np.einsum("nj,nj->n", joints[1:] - joints[:-1], lever[pair[1:]])
            inner, own = (share > -1) & (share < 0), pair[(share > -1) & (share < 0)]
            within = np.maximum(least[own], floor[own] + 0.6 * length[inner[1:]])
            distance = self.measure(distinct, sample[inner], own, within).distance
            hit = distance < least[own]
            contacts.append(Contacts(place[inner][hit], own[hit], distance[hit]))
            known_room, room = room, np.empty(len(item))
            room[last - counts + 1], room[last] = known_room
            room[inner] = np.where(hit, np.inf, distance - floor[own])
            unproved = np.flatnonzero((room[:-1] + room[1:] < length) & (share[:-1] < 0))
            ends = np.array([unproved, unproved + 1])
            place, room, pair, length = place[ends], room[ends], pair[unproved], length[unproved]
        return Contacts(*map(np.concatenate, zip(*contacts, strict=True)))


def check_shapes(description: Description, obstacles: Sequence[Region] = ()) -> None:
    """Refuse a description by which nothing could be called clear, or obstacles in another unit."""
    if description.unread:
        raise LfdError(
            f"The arm cannot be kept clear, since {description.path.name} has collision meshes "
            f"that cannot be found or read: {listed(description.unread, 3)}. Keep the file in its "
            "package, or source the ROS workspace that has the meshes."
        )
    if obstacles and not has_moving_shapes(description):
        raise LfdError(
            f"The arm cannot be kept clear of obstacles, since no moving link in "
            f"{description.path.name} has a collision shape. Add some to the description."
        )
    fixed = [each for each in obstacles if not each.carried]
    if fixed and all(_distance_from(description, each) > _OUT_OF_REACH for each in fixed):
        raise LfdError(
            f"{fixed[0].label} lies {_distance_from(description, fixed[0]):.0f} m from the robot. "
            "Give obstacles in metres, in the description's world frame."
        )


def _distance_from(description: Description, obstacle: Region) -> float:
    base = description.tree.anchors[0, obstacle.coordinates]
    return float(np.linalg.norm(obstacle.nearest(base) - base))


def find_collision(
    description: Description,
    joints: Sequence[str],
    postures: Array,
    obstacles: Sequence[Region] = (),
    usual: Sequence[Array] = (),
) -> tuple[float, str] | None:
    """The first place on a path at which shapes overlap, and in words which. Loose bodies give way.

    Args:
        postures: Shape (n_steps, n_joints). Joints that the description lacks are ignored, and so
            are the links beyond a joint that is not given.
        usual: Paths that are known to be possible. The description's shapes may overlap as deeply
            as they do on those.
    """
    known = [column for column, name in enumerate(joints) if name in description.joints]
    names = [joints[column] for column in known]
    fixed = tuple(each for each in obstacles if not each.carried)
    clearance, least = _pairs_to_check(description, tuple(names), fixed)
    low, high = (bound[clearance.columns] for bound in description.bounds)
    grips = np.isin(names, description.grippers)  # their commands may have units of their own
    low, high = np.where(grips, low, -np.inf), np.where(grips, high, np.inf)
    sweep, *shown = (Sweep(clearance, p[:, known].clip(low, high)) for p in (postures, *usual))
    found = sweep.contacts(least, slack := np.full(len(least), RESOLUTION))
    if found.pair.size and shown:
        overlap = np.min([each.closest(0.0) for each in shown], axis=0)
        found = sweep.contacts(least + np.where(clearance.kind == SELF, overlap, 0.0), slack)
    if not found.pair.size:
        return None
    first = np.lexsort([found.distance, found.place])[0]
    return float(found.place[first]), clearance.describe(found.pair[first])


@lru_cache(maxsize=16)
def _pairs_to_check(
    description: Description, joints: tuple[str, ...], obstacles: tuple[Region, ...]
) -> tuple[Clearance, Array]:
    """With each pair's least distance. One that depends on another joint of the arm has none."""
    clearance = Clearance(description, joints, obstacles)
    tree, link = description.tree, clearance.shapes.link
    others = ~np.isin(tree.joints, [*joints, *description.grippers])
    between = tree.carriers[link[clearance.first]] ^ tree.carriers[link[clearance.second]]
    unknown = (between & tree.coupling[:, others].any(axis=1)).any(axis=1)
    return clearance, np.select([unknown, clearance.kind == SELF], [-np.inf, -DEPTH], 0.0)


def mean_postures(skill: object, motion: Trajectory) -> list[Array]:
    """The mean of each mode of a joint skill, in a motion's channels; none for anything else."""
    if not isinstance(skill, MovementPrimitive) or set(POSE[:3]) & set(skill.channels):
        return []
    shared = [name for name in skill.channels if name in motion.channels]
    means = []
    for mode in skill.modes:
        mean = mode.unconditioned.path.position(mode.basis.grid)
        means.append(np.tile(motion.position[0], (len(mean), 1)))
        columns = [[names.index(n) for n in shared] for names in (motion.channels, skill.channels)]
        means[-1][:, columns[0]] = mean[:, columns[1]]
    return means
