"""From a first guess to a joint path that keeps the arm clear: sequential quadratic programming.

Distances and the tool's poses are linearised by their Jacobians into rows on ``z``, again and again
until they hold (as in TrajOpt; Schulman et al., 2014). A sweep then proves the way between the
samples clear, or gives further samples.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy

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

SPACING = 0.2
"""Metres that a link may travel between the first samples."""
WIDEST = 2.0
"""Radians that a detour may take a joint from its path."""

_MOST_STEPS = 30
_N_STEPS = 400  # at least, of the polyline that stands for the spline; it is off by microns


class BlockedError(Exception):
    """An attempt has failed.

    Args:
        pair: The one that was last too close, at ``place``; -1 if there was none.
        hopeless: Whether no detour can help, as the path is held there.
    """

    def __init__(self, place: float, pair: int, *, hopeless: bool = False) -> None:
        self.place, self.pair, self.hopeless = place, pair, hopeless


class ArmOptimiser:
    """The problem of one path, as a fine polyline. A *place* counts that polyline's points."""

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
        """See ``find_margins``. Without paths that a robot has made, the given one stands in."""
        pins, known = self.pinned.astype(float), usual or [self.postures]
        return find_margins(self.arm, self.first, pins, known, shown=bool(usual), share=share)

    def displaced(self, obstacle: int, offset: Array) -> ArmOptimiser:
        """The same problem, with one of the clearance's fixed shapes standing elsewhere."""
        moved = copy(self)
        moved.clearance = self.clearance.displaced(obstacle, offset)
        moved.first = Sweep(moved.clearance, self.postures, self.carrying)
        return moved

    def sweep(self, x: Array) -> tuple[Sweep, Array]:
        """Along the path of some values of the variables; and its postures."""
        if not x.any():
            return self.first, self.postures
        postures = self.postures.copy()
        postures[:, self.arm.movable] += self.mode.basis.evaluate(self.spread.shift(x), self.phase)
        return Sweep(self.clearance, postures, self.carrying), postures

    def held_postures(self) -> Equalities | None:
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

    def descend(
        self, x: Array, margins: Margins, held: Equalities | None, *, nearest: bool = False
    ) -> Array:
        """The variables of a clear path, from a first guess.

        Args:
            held: Rows that hold the postures, in place of those that only hold the poses.
            nearest: Stay near the guess, rather than seek the most probable path.
        """
        spread, settled, worst = self.spread, nearest or not x.any(), (0.0, -1)
        near = NearPairs(self.first, np.union1d(self.first.places(SPACING), self.pinned), margins)
        limits = BrokenLimits(spread, self.mode, [*self.pins], self.limits)
        if x.any() and not nearest:  # what a detour avoids must not be forgotten on the way back
            near.measure(self.first)
        for _ in range(_MOST_STEPS):
            sweep, postures = self.sweep(x)
            equalities, errors = (held, 0.0) if held else self._equalities(x, postures)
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
            origin = x * (nearest or (settled and not near.short.any()))
            met = origin + equalities.nearest(errors + equalities.rows @ (x - origin))
            rows, least = equalities.restrict(rows), least - rows @ met
            stuck = immovable(rows)
            if (hopeless := near.short * stuck[: len(near.short)]).any():
                index = hopeless.argmax()
                raise BlockedError(near.place[index], int(near.pair[index]), hopeless=True)
            if (step := least_norm(rows[~stuck], least[~stuck])) is None:
                break
            longest = float(np.abs(spread.shift(met + step - x)).max())
            settled = longest < LONGEST_STEP
            x = x + (met + step - x) * min(1.0, LONGEST_STEP / max(longest, MET))
            if np.abs(spread.shift(x)).max() > WIDEST:
                break
        raise BlockedError(*worst, hopeless=worst[0] in self.pinned or worst[1] < 0)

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

    def explain(self, blocked: BlockedError, margins: Margins) -> InfeasibleError:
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
