"""The most probable joint path that keeps the whole arm clear: sequential quadratic programming.

Distances and the tool's poses are linearised by their Jacobians into rows on ``z``, again and again
until they hold (as in TrajOpt; Schulman et al., 2014). A sweep then proves the way between the
samples clear, or gives further samples.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints import Limits
from lfd.errors import InfeasibleError, warn
from lfd.kinematics.arm import Arm, ToolPoses
from lfd.kinematics.clearance import SELF, Measured
from lfd.kinematics.collisions import Contacts, Sweep
from lfd.kinematics.tree import pose_error
from lfd.model import Mode, SplinePath
from lfd.motion import Keypoint
from lfd.reproduction.optimisation.hulls import BezierHulls
from lfd.reproduction.optimisation.joint_spread import LONGEST_STEP, MET, JointSpread
from lfd.reproduction.optimisation.margins import Margins, clearance_of, find_margins
from lfd.reproduction.optimisation.programme import Equalities, immovable, least_norm

_BAND = 0.02  # metres beyond its margin within which a pair becomes a row
_SPACING = 0.2  # metres that a link may travel between the first samples
_SURPLUS = 0.15  # of the way out of a collision: a step aims further, as linearising falls short
_MOST_STEPS = 30
_MOST_NEW_SAMPLES = 12
_N_DETOURS, _MOST_WAYS = 120, 6  # that are drawn where the gradients fail, and that are refined
_WIDEST = 2.0  # radians that a detour may take a joint from its path
_N_STEPS = 400  # at least, of the polyline that stands for the spline; it is off by microns


class _BlockedError(Exception):
    """The pair that was last too close when an attempt failed, or -1; whether it lies at a pin."""

    def __init__(self, place: float, pair: int, *, fixed: bool = False) -> None:
        self.place, self.pair, self.fixed = place, pair, fixed


def bend_arm(
    arm: Arm,
    mode: Mode,
    path: SplinePath,
    limits: Limits,
    poses: ToolPoses,
    pins: Mapping[float, str],
    usual: Sequence[Array] = (),
) -> tuple[SplinePath, float]:
    """The path, moved as little as the mode's spread measures it, and ``‖z‖² / 2``.

    Args:
        poses: What the tool must keep. The joints stay at an end that has none of them.
        pins: What holds the path at each phase, for margins and for messages.
        usual: Paths through postures that a robot has made, such as the mean of joint demos.
    """
    problem = _Problem(arm, mode, path, limits, poses, {0.0: "the start", 1.0: "the end", **pins})
    margins = problem.margins(usual)
    try:
        return problem.search(margins)
    except _BlockedError as error:
        blocked = error
    if not blocked.fixed:
        narrow = problem.margins(usual, share=0.2)
        with suppress(_BlockedError):
            found = problem.search(narrow.lowered() if arm.obstacles else narrow)
            problem.report_sinking(found[0], margins)
            return found
    raise problem.explain(blocked, margins)


@dataclass(eq=False)
class _Samples:
    """Places on the path, and for each pair there a lower bound on its distance.

    Args:
        active: What has been too close, and stays a row so that the path cannot spring back.
        watched: The pairs that are measured at each step; the others only by the sweep.
    """

    place: Array
    postures: Array
    distance: Array
    active: Mask
    watched: Mask

    def add(self, place: Array, sweep: Sweep) -> None:
        merged, index = np.unique(np.append(self.place, place), return_index=True)
        fresh = (len(place), len(self.watched))
        self.place, self.postures = merged, np.vstack([self.postures, sweep.at(place)[0]])[index]
        self.distance = np.vstack([self.distance, np.full(fresh, -np.inf)])[index]
        self.active = np.vstack([self.active, np.zeros(fresh, dtype=bool)])[index]


class _Problem:
    def __init__(
        self,
        arm: Arm,
        mode: Mode,
        path: SplinePath,
        limits: Limits,
        poses: ToolPoses,
        pins: Mapping[float, str],
    ) -> None:
        self.arm, self.mode, self.pins, basis = arm, mode, pins, mode.basis
        self.spread, self.clearance = JointSpread(arm, mode, path, poses), clearance_of(arm)
        even = basis.subdivided(max(8, _N_STEPS // basis.n_spans))
        self.phase = np.union1d(even, [*pins, *poses.phase])
        self.postures, self.carrying = (
            arm.postures(path, self.phase),
            find_carrying(arm, mode.keypoints, self.phase),
        )
        self.first = Sweep(self.clearance, self.postures, self.carrying)
        self.pinned = self.phase.searchsorted(list(pins))
        self.posed = self.phase.searchsorted(poses.phase)
        plain = list(limits.layout.plain)
        self.low, self.high = limits.low[plain], limits.high[plain]
        self._hulls: BezierHulls | None = None

    def margins(self, usual: Sequence[Array], share: float = 1.0) -> Margins:
        pins, known = self.pinned.astype(float), usual or [self.postures]
        return find_margins(self.arm, self.first, pins, known, shown=bool(usual), share=share)

    def search(self, margins: Margins) -> tuple[SplinePath, float]:
        """With the held postures as they are; failing that, free, and from each way round."""
        zero, found = np.zeros(self.spread.n_variables), []
        rigid = self._fixed_postures()
        for fixed in [rigid, None] if rigid and self.spread.poses.phase.size else [rigid]:
            try:
                found.append(self._descend(zero, margins, fixed))
                break
            except _BlockedError as error:
                blocked = error
                blocked.fixed |= (
                    blocked.place in self.pinned or blocked.pair < 0
                )  # no detour helps at a pin
        else:
            seeds = self._ways_round(margins, blocked.pair)
            for seed in islice(seeds, 0 if blocked.fixed else _MOST_WAYS):
                with suppress(_BlockedError):
                    found.append(self._descend(seed, margins, rigid))
                if len(found) > 1:
                    break
            if not found:
                raise blocked
        x = min(found, key=lambda x: x @ x)
        return self.spread.path(x), float(x @ x) / 2

    def _sweep(self, x: Array) -> tuple[Sweep, Array]:
        if not x.any():
            return self.first, self.postures
        postures = self.postures.copy()
        postures[:, self.arm.movable] += self.mode.basis.evaluate(self.spread.shift(x), self.phase)
        return Sweep(self.clearance, postures, self.carrying), postures

    def _fixed_postures(self) -> Equalities | None:
        """Rows that keep the joints wherever there is a pose or an end, if the poses are met."""
        poses = self.spread.poses
        if poses.phase.size:
            reached = self.arm.linearise(self.postures[self.posed], poses.link, poses.tip)[0]
            if (np.abs(pose_error(poses.goal, reached))[poses.std == 0] > MET).any():
                return None
        return Equalities(self.spread.held_rows(np.array([*{0.0, 1.0, *poses.phase.tolist()}])))

    def _equalities(self, x: Array, postures: Array) -> tuple[Equalities, Array]:
        """The rows that keep the poses, and the joints at an end without one; and their errors."""
        phase = self.spread.poses.phase
        rows, errors = self.spread.pose_rows(x, postures[self.posed], self.spread.root)[:2]
        ends = self.spread.held_rows(np.array([end for end in (0.0, 1.0) if end not in phase]))
        return Equalities(np.vstack([rows, ends])), np.append(errors, np.zeros(len(ends)))

    def _design(self, place: Array) -> Array:
        return self.mode.basis.matrix(np.interp(place, np.arange(len(self.phase)), self.phase))

    def _samples(self, margins: Margins) -> _Samples:
        place = np.union1d(self.first.places(_SPACING), self.pinned)
        distance = np.full((len(place), len(margins.aim)), -np.inf)
        watched = (self.clearance.kind != SELF) & np.isfinite(margins.aim)
        return _Samples(place, self.first.at(place)[0], distance, distance > 0, watched)

    def _descend(
        self,
        x: Array,
        margins: Margins,
        fixed: Equalities | None,
    ) -> Array:
        samples, settled = self._samples(margins), not x.any()
        bounded: set[tuple[int, int, int]] = set()
        worst, sweep = (0.0, -1), None
        if x.any():  # what the detour avoids must not be forgotten on the way back
            self._measure(samples, self.first, margins)
        for _ in range(_MOST_STEPS):
            if sweep is None:
                sweep, postures = self._sweep(x)
                equalities, errors = (
                    (fixed, np.zeros(len(fixed.rows))) if fixed else self._equalities(x, postures)
                )
                broken = self._broken_limits(x)
                bounded |= broken
            measured, sample, pair = self._measure(samples, sweep, margins)
            short = np.maximum(margins.least[pair] - measured.distance, 0.0)
            colliding = bool((short > 0).any())
            if colliding:
                worst = samples.place[sample[short.argmax()]], int(pair[short.argmax()])
            clear = not (colliding or broken or (np.abs(errors) > MET).any())
            if clear and settled:
                contacts = sweep.contacts(
                    margins.least, margins.slack, samples.place, samples.distance
                )
                if not contacts.pair.size:
                    return x
                self._sample_at(contacts, samples, sweep, margins)
                continue
            rows, least = self._rows(x, samples, measured, sample, pair, margins)
            rows, least = self._with_limits(rows, least, bounded)
            # Once the path has settled, only what is still unmet is mended, by the shortest step.
            origin = x * (settled and not colliding)
            met = origin + equalities.nearest(errors + equalities.rows @ (x - origin))
            rows, least = equalities.restrict(rows), least - rows @ met
            stuck, near = immovable(rows), measured.exact
            if (hopeless := short[near] * stuck[: len(near)]).max(initial=0.0) > 0:
                index = near[hopeless.argmax()]
                raise _BlockedError(samples.place[sample[index]], int(pair[index]), fixed=True)
            if (step := least_norm(rows[~stuck], least[~stuck])) is None:
                break
            target = met + step
            longest = np.abs(self.spread.shift(target - x)).max()
            settled = bool(longest < LONGEST_STEP)
            x, sweep = x + (target - x) * min(1.0, LONGEST_STEP / max(longest, MET)), None
            if np.abs(self.spread.shift(x)).max() > _WIDEST:
                break
        raise _BlockedError(*worst)

    def _measure(
        self, samples: _Samples, sweep: Sweep, margins: Margins
    ) -> tuple[Measured, Indices, Indices]:
        """The watched pairs that may be near, given how far the joints have moved since."""
        postures = sweep.at(samples.place)[0]
        samples.distance -= np.abs(postures - samples.postures) @ self.clearance.lever.T
        samples.postures, within = postures, margins.aim + _BAND * ~margins.floor
        sample, pair = np.nonzero(((samples.distance < within) & samples.watched) | samples.active)
        active = samples.active[sample, pair]
        measured = sweep.measure(
            samples.place, sample, pair, np.where(active, np.inf, within[pair]), points=True
        )
        samples.distance[sample, pair] = measured.distance
        samples.active[sample, pair] |= measured.distance < margins.least[pair]
        near = (measured.distance < within[pair]) | active
        return measured.only(near), sample, pair

    def _rows(
        self,
        x: Array,
        samples: _Samples,
        measured: Measured,
        sample: Indices,
        pair: Indices,
        margins: Margins,
    ) -> tuple[Array, Array]:
        """``rows @ x ≥ least``, which keeps the near pairs at their margins to first order."""
        near = measured.exact
        gradients = self.clearance.gradients(measured, sample, pair)[:, self.arm.movable]
        rows = self.spread.rows(self._design(samples.place[sample[near]]), gradients)
        distance, pair = measured.distance[near], pair[near]
        # What is accepted already need not be improved, which may be impossible near a pin.
        aim = np.where(
            distance < margins.least[pair],
            margins.aim[pair] + _SURPLUS * (margins.aim[pair] - distance),
            np.minimum(distance, margins.aim[pair]),
        )
        return rows, aim - distance + rows @ x

    def _sample_at(
        self, contacts: Contacts, samples: _Samples, sweep: Sweep, margins: Margins
    ) -> None:
        """Add the worst contact between each two samples, and watch the pairs that met."""
        order = np.argsort(contacts.distance - margins.least[contacts.pair])
        worst = np.unique(samples.place.searchsorted(contacts.place[order]), return_index=True)[1]
        samples.watched[contacts.pair] = True
        samples.add(contacts.place[order[np.sort(worst)[:_MOST_NEW_SAMPLES]]], sweep)

    def _broken_limits(self, x: Array) -> set[tuple[int, int, int]]:
        """The side, Bézier point and coordinate of each position limit that a path breaks."""
        if not x.any():
            return set()
        path = self.spread.path(x)
        plain = path.coefficients[:, : len(self.low)]
        if ((plain >= self.low) & (plain <= self.high)).all():
            return set()
        if self._hulls is None:
            self._hulls = BezierHulls(
                self.mode, self.spread.start, [*self.pins], self.low, self.high
            )
        return set(
            zip(
                *(each.tolist() for each in self._hulls.beyond(self._hulls.points(path))),
                strict=True,
            )
        )

    def _with_limits(
        self, rows: Array, least: Array, bounded: set[tuple[int, int, int]]
    ) -> tuple[Array, Array]:
        if not bounded or self._hulls is None:
            return rows, least
        side, point, coordinate = np.array(sorted(bounded)).T
        sign, start = 1.0 - 2 * side, self._hulls.start.points[point, coordinate]
        weights = (coordinate[:, None] == self.arm.coordinates) * sign[:, None]
        room = sign * (start - np.array([self.low, self.high])[side, coordinate])
        added = self.spread.rows(self._hulls.design(point), weights)
        return np.vstack([rows, added]), np.append(least, np.minimum(MET - room, 0.0))

    def _ways_round(self, margins: Margins, pair: int) -> Iterator[Array]:
        """Random detours at the middle of a collision: the likeliest that clear it, then the rest.

        A link that goes straight through an obstacle is pushed back as it enters and on as it
        leaves, so the distances' own gradients lead nowhere.
        """
        spread, place = self.spread, self.first.places(_SPACING / 2)
        least = np.where(
            (self.clearance.second == self.clearance.second[pair]) | margins.floor,
            margins.least,
            -np.inf,
        )

        def depth(x: Array) -> Array:
            short = least - np.maximum(self._sweep(x)[0].distances(place, least), -1.0)
            return np.asarray(short.max(axis=1, initial=0.0))

        if not (hit := place[depth(np.zeros(spread.n_variables)) > 0]).size:
            return
        middle = self.phase[[int(np.median(hit))]]
        held = spread.held_rows(np.array([*{0.0, 1.0, *spread.poses.phase.tolist()}]))
        moving = Equalities(Equalities(held).restrict(spread.held_rows(middle)))
        offsets = np.random.default_rng(0).normal(size=(_N_DETOURS, len(moving.rows)))
        offsets *= np.linspace(0.05, 0.4, _N_DETOURS)[:, None] * _WIDEST
        detours = sorted((moving.nearest(offset) for offset in offsets), key=lambda x: x @ x)
        others = []
        for x in (x for x in detours if np.abs(spread.shift(x)).max() < _WIDEST):
            if left := depth(x).sum():
                others.append((left, x))
            else:
                yield x
        yield from (x for _, x in sorted(others, key=lambda pair: pair[0]))

    def report_sinking(self, path: SplinePath, margins: Margins) -> None:
        """Warn if a detour takes a link lower than the demos did, where nobody named a table."""
        sweep = Sweep(self.clearance, self.arm.postures(path, self.phase), self.carrying)
        floor = np.where(margins.floor, margins.least, -np.inf)
        depth = floor - np.maximum(sweep.closest(floor), -1.0)
        if depth.max() > 0:
            link = self.clearance.shapes.name[self.clearance.first[depth.argmax()]]
            warn(
                f"To clear the obstacles, {link} goes {1000 * depth.max():.0f} mm lower than "
                "in the demos. If a table is there, give it as an obstacle too."
            )

    def explain(self, blocked: _BlockedError, margins: Margins) -> InfeasibleError:
        """The error that names the link, what it meets, and the moment."""
        if blocked.pair < 0:
            return InfeasibleError(
                f"No smooth path keeps {self.arm.robot.tool} at its targets within the limits."
            )
        phase = float(np.interp(blocked.place, np.arange(len(self.phase)), self.phase))
        what, timing = margins.describe(self.clearance, blocked.pair), self.mode.timing
        when = f"at {timing.time_at(phase).item():.2f} s" if timing.duration else "in the lead-in"
        if phase in self.pins:
            return InfeasibleError(f"At {self.pins[phase]}, {when}, {what}. Move either.")
        return InfeasibleError(
            f"No smooth path was found that keeps the arm clear: {what} {when}. "
            "Leave more room, or add a via-point that shows the way."
        )


def find_carrying(arm: Arm, keypoints: Sequence[Keypoint], phase: Array) -> Mask | None:
    """From each grasp to the next release; throughout if there is neither."""
    events = [keypoint for keypoint in keypoints if keypoint.kind in ("grasp", "release")]
    if not events or not any(region.carried for region in arm.obstacles):
        return None
    held = np.array([events[0].kind == "release", *(event.kind == "grasp" for event in events)])
    return np.asarray(held[np.searchsorted([event.phase for event in events], phase)])
