"""The most probable joint path that keeps the whole arm clear: sequential quadratic programming.

Distances and the tool's poses are linearised by their Jacobians into rows on ``z``, again and again
until they hold (as in TrajOpt; Schulman et al., 2014). A sweep then proves the way between the
samples clear, or gives further samples.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from lfd.arrays import Array, Mask
from lfd.constraints import Limits
from lfd.errors import InfeasibleError, warn
from lfd.kinematics.arm import Arm, ToolPoses
from lfd.kinematics.collisions import Sweep
from lfd.kinematics.tree import pose_error
from lfd.model import Mode, SplinePath
from lfd.motion import Keypoint
from lfd.reproduction.optimisation.inequalities import BrokenLimits, NearPairs
from lfd.reproduction.optimisation.joint_spread import LONGEST_STEP, MET, JointSpread
from lfd.reproduction.optimisation.margins import Margins, clearance_of, find_margins
from lfd.reproduction.optimisation.programme import Equalities, immovable, least_norm

_SPACING = 0.2  # metres that a link may travel between the first samples
_MOST_STEPS = 30
_N_DETOURS, _MOST_WAYS = 120, 6  # that are drawn where the gradients fail, and that are refined
_WIDEST = 2.0  # radians that a detour may take a joint from its path
_N_STEPS = 400  # at least, of the polyline that stands for the spline; it is off by microns


class _BlockedError(Exception):
    """The pair that was last too close when an attempt failed, or -1; whether no detour helps."""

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
    problem = _ArmOptimiser(
        arm, mode, path, limits, poses, {0.0: "the start", 1.0: "the end", **pins}
    )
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


class _ArmOptimiser:
    """A path as a fine polyline, whose rows are the places at which it is sampled."""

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
        self.postures, self.limits = arm.postures(path, self.phase), limits
        self.carrying = find_carrying(arm, mode.keypoints, self.phase)
        self.first = Sweep(self.clearance, self.postures, self.carrying)
        self.pinned = self.phase.searchsorted(list(pins))
        self.posed = self.phase.searchsorted(poses.phase)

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
                blocked.fixed |= blocked.place in self.pinned or blocked.pair < 0
        else:
            seeds = self._draw_detours(margins, blocked.pair)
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

    def _descend(self, x: Array, margins: Margins, fixed: Equalities | None) -> Array:
        """The variables of a clear path, from a first guess.

        Args:
            fixed: Rows that hold the postures, in place of those that only hold the poses.
        """
        spread, settled, worst = self.spread, not x.any(), (0.0, -1)
        near = NearPairs(self.first, np.union1d(self.first.places(_SPACING), self.pinned), margins)
        limits = BrokenLimits(spread, self.mode, [*self.pins], self.limits)
        if x.any():  # what a detour avoids must not be forgotten on the way back
            near.measure(self.first)
        for _ in range(_MOST_STEPS):
            sweep, postures = self._sweep(x)
            equalities, errors = (fixed, 0.0) if fixed else self._equalities(x, postures)
            unmet = (x.any() and limits.breaks(x)) or np.abs(errors).max() > MET
            near.measure(sweep)
            if settled and not (unmet or near.short.any()):
                if near.prove_clear():
                    return x
                near.measure(sweep)
            if near.short.any():
                worst = near.place[near.short.argmax()], int(near.pair[near.short.argmax()])
            gradients, growth = near.linearise()
            phase = np.interp(near.place, np.arange(len(self.phase)), self.phase)
            rows = spread.rows(self.mode.basis.matrix(phase), gradients[:, self.arm.movable])
            rows, least = limits.append_to(rows, growth + rows @ x)
            # Once the path is clear, what is still unmet is mended by the shortest step.
            origin = x * (settled and not near.short.any())
            met = origin + equalities.nearest(errors + equalities.rows @ (x - origin))
            rows, least = equalities.restrict(rows), least - rows @ met
            stuck = immovable(rows)
            if (hopeless := near.short * stuck[: len(near.short)]).any():
                index = hopeless.argmax()
                raise _BlockedError(near.place[index], int(near.pair[index]), fixed=True)
            if (step := least_norm(rows[~stuck], least[~stuck])) is None:
                break
            longest = float(np.abs(spread.shift(met + step - x)).max())
            settled = longest < LONGEST_STEP
            x = x + (met + step - x) * min(1.0, LONGEST_STEP / max(longest, MET))
            if np.abs(spread.shift(x)).max() > _WIDEST:
                break
        raise _BlockedError(*worst)

    def _draw_detours(self, margins: Margins, pair: int) -> Iterator[Array]:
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
