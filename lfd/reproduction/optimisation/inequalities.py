"""The distances and position limits that matter to a joint path, as rows ``rows @ x ≥ least``.

Only what is near or broken becomes a row. What was broken once stays one, so that the path cannot
spring back.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.kinematics.clearance import SELF
from lfd.kinematics.collisions import Sweep
from lfd.model import Mode
from lfd.reproduction.optimisation.hulls import BezierHulls
from lfd.reproduction.optimisation.joint_spread import MET, JointSpread
from lfd.reproduction.optimisation.margins import Margins

_BAND = 0.01  # metres beyond its margin within which a pair becomes a row
_SURPLUS = 0.3  # of the way out of a collision: a step aims further, as linearising falls short
_MOST_NEW_SAMPLES = 12


class NearPairs:
    """Samples of a path that changes, with a lower bound on each pair's distance at each.

    Pairs with an obstacle are measured at every step, and the others once a sweep has met them.

    Attributes:
        place: Of each pair that was near at the last ``measure``, as are ``pair`` and ``short``.
        short: By how much it is closer than is accepted.
    """

    def __init__(self, sweep: Sweep, places: Array, margins: Margins) -> None:
        self._margins, self._places, self._postures = margins, places, sweep.at(places)[0]
        self._distance = np.full((len(places), len(margins.aim)), -np.inf)
        self._active = np.zeros(self._distance.shape, dtype=bool)
        self._watched = (sweep.clearance.kind != SELF) & np.isfinite(margins.aim)

    def measure(self, sweep: Sweep) -> None:
        """Measure what may be near, given how far the joints have moved since the last time."""
        margins, postures = self._margins, sweep.at(self._places)[0]
        self._distance -= np.abs(postures - self._postures) @ sweep.clearance.lever.T
        self._postures, self._sweep, within = postures, sweep, margins.aim + _BAND * ~margins.floor
        sample, pair = np.nonzero(((self._distance < within) & self._watched) | self._active)
        within = np.where(self._active[sample, pair], np.inf, within[pair])
        measured = sweep.measure(self._places, sample, pair, within, points=True)
        self._distance[sample, pair] = measured.distance
        self._active[sample, pair] |= measured.distance < margins.least[pair]
        near = measured.only(measured.distance < within)
        self._measured = near, sample, pair
        self.place, self.pair = self._places[sample[near.exact]], pair[near.exact]
        self.short = np.maximum(margins.least[self.pair] - near.distance[near.exact], 0.0)

    def linearise(self) -> tuple[Array, Array]:
        """The near pairs' gradients by the joints, and how much each distance has to grow."""
        measured = self._measured[0]
        lacking = self._margins.aim[self.pair] - measured.distance[measured.exact]
        # What is accepted already need not be improved, which may be impossible near a pin.
        growth = np.where(self.short > 0, (1 + _SURPLUS) * lacking, np.minimum(lacking, 0.0))
        return self._sweep.clearance.gradients(*self._measured), growth

    def prove_clear(self) -> bool:
        """Sweep the way between the samples. Where it is not clear, add the worst places."""
        margins, sweep = self._margins, self._sweep
        contacts = sweep.contacts(margins.least, margins.slack, self._places, self._distance)
        if not contacts.pair.size:
            return True
        places = contacts.place[np.argsort(contacts.distance - margins.least[contacts.pair])]
        worst = np.unique(self._places.searchsorted(places), return_index=True)[1]
        places = places[np.sort(worst)[:_MOST_NEW_SAMPLES]]
        self._watched[contacts.pair], fresh = True, (len(places), len(self._watched))
        self._places, index = np.unique(np.append(self._places, places), return_index=True)
        self._postures = np.vstack([self._postures, sweep.at(places)[0]])[index]
        self._distance = np.vstack([self._distance, np.full(fresh, -np.inf)])[index]
        self._active = np.vstack([self._active, np.zeros(fresh, dtype=bool)])[index]
        return False


class BrokenLimits:
    """The Bézier points at which paths have left the position limits that the first one kept."""

    def __init__(
        self, spread: JointSpread, mode: Mode, pins: Sequence[float], limits: Limits
    ) -> None:
        plain = list(limits.layout.plain)
        self._spread, self._mode, self._pins = spread, mode, pins
        self._limits = np.array([limits.low[plain], limits.high[plain]])
        self._hulls: BezierHulls | None = None
        self._broken = np.empty((3, 0), dtype=np.intp)

    def breaks(self, x: Array) -> bool:
        """Whether a path breaks a limit, which then becomes a row."""
        (low, high), path = self._limits, self._spread.path(x)
        plain = path.coefficients[:, : len(low)]
        if ((plain >= low) & (plain <= high)).all():  # a spline lies within its coefficients
            return False
        self._hulls = self._hulls or BezierHulls(
            self._mode, self._spread.start, self._pins, low, high
        )
        broken = np.array(self._hulls.beyond(self._hulls.points(path)))
        self._broken = np.unique(np.hstack([self._broken, broken]), axis=1)
        return bool(broken.size)

    def append_to(self, rows: Array, least: Array) -> tuple[Array, Array]:
        """Other rows, and then these."""
        if not (self._hulls and self._broken.size):
            return rows, least
        side, point, coordinate = self._broken
        sign, start = 1.0 - 2 * side, self._hulls.start.points[point, coordinate]
        weights = (coordinate[:, None] == self._spread.arm.coordinates) * sign[:, None]
        room = sign * (start - self._limits[side, coordinate])
        own = self._spread.rows(self._hulls.design(point), weights)
        return np.vstack([rows, own]), np.append(least, np.minimum(MET - room, 0.0))
