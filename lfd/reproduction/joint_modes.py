"""Modes over an arm's joints, for paths that were not learned in them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.errors import InfeasibleError, warn
from lfd.kinematics.arm import Arm, ToolPoses
from lfd.kinematics.pose_path import (
    FULL_POSE,
    MISS,
    POSITION_FIRST,
    PoseReader,
    find_misses,
    follow,
    jump_error,
    pose_columns,
    reach_error,
)
from lfd.kinematics.tree import POSE, SerialChain, pose_error
from lfd.model import Mode, Observations, SplinePath
from lfd.model.tangent_space import TangentSpace
from lfd.motion import Layout
from lfd.motion.spline import Basis
from lfd.motion.timing import TimeLaw
from lfd.reproduction.smooth_prior import RANK, smooth_mode

_TUBE = np.repeat([0.05, 0.1], 3)  # metres and radians within which a detour keeps the tool's path
_MOST_HALVINGS = 9  # of a span near a singularity; what is still off then is a jump
_MOST_BRANCHES = 8
_STRIDES = 0.15, 0.005  # metres between poses solved in turn; long ones can skip a singularity
_JOINT_MISS = 0.05  # radians between the spline and the solutions, which a pose may not show
_TILT = np.radians(2.0)  # that an arm with too few joints may be off without a warning


def joint_layout(layout: Layout, joints: tuple[str, ...]) -> Layout:
    """The layout of a skill in poses, with the joints in place of the pose."""
    pose = pose_columns(layout, joints)
    kept = [c for c, name in enumerate(layout.names) if c not in pose and name not in joints]
    new = {column: len(joints) + index for index, column in enumerate(kept)}
    return Layout(
        (*joints, *(layout.names[column] for column in kept)),
        periods={new[c]: period for c, period in layout.periods.items() if c in new},
        switches={new[c]: levels for c, levels in layout.switches.items() if c in new},
        grippers=tuple(new[column] for column in layout.grippers if column in new),
        forces=tuple(new[column] for column in layout.forces),
        force_vectors=tuple(tuple(map(new.__getitem__, each)) for each in layout.force_vectors),
    )


class PoseFollower:
    """Inverse kinematics of a spline path in poses.

    Args:
        near: A posture on the branch to follow, unless the path has joints beside its poses.
    """

    def __init__(self, arm: Arm, path: SplinePath, limits: Limits, near: Array | None) -> None:
        self._arm, self._path = arm, path
        chain, n, layout = arm.robot.chain, len(arm.robot.joints), path.space.layout
        low = np.maximum(chain.lower, limits.low[:n])
        high = np.minimum(chain.upper, limits.high[:n])
        self._chain: SerialChain = replace(chain, lower=low, upper=high)
        self._weights = FULL_POSE if layout.rotations and n >= 6 else POSITION_FIRST
        shown = set(chain.joints) <= set(layout.names)
        self._shown = [layout.names.index(name) for name in chain.joints] if shown else []
        near = path.position(np.zeros(1))[0, self._shown] if shown else near
        self._has_branch, self._near = near is not None, chain.home if near is None else near
        rest = chain.poses(self._near[None])[0]
        self._reader = PoseReader(layout, path.position(path.space.basis.grid), rest, chain.joints)

    def goals(self, phase: Array) -> Array:
        """The tool's transforms. What the path leaves out stays as in the first posture."""
        return self._reader.transforms(self._path.position(phase))

    def poses(self, phases: list[float], path: SplinePath) -> ToolPoses:
        """What a joint path must keep at some phases: exactly the pose that was asked."""
        held = self._arm.holding(path, phases)
        own = held.link == self._arm.tools[0][0]
        exact = slice(None) if self._weights is FULL_POSE else slice(3, 4)
        held.goal[own, :, exact] = self.goals(held.phase[own])[..., exact]
        if self._weights is not FULL_POSE:
            held.std[own, 3:] = _TILT
        return held

    def branches(self, timing: TimeLaw, basis: Basis | None = None) -> Iterator[SplinePath]:
        """Joint paths that follow the poses, the one nearest to the demos or to the arm first.

        Args:
            basis: To hold them on. By default the path's own, with more knots where needed.
        """
        phase = self._path.space.basis.subdivided(8)
        goals, failure, found = self.goals(phase), None, False
        for guesses in islice(self._guesses(phase, goals), _MOST_BRANCHES):
            for postures in guesses:
                try:
                    self._check_reach(phase, goals, postures, timing)
                    path = self._fit(phase, postures, timing, basis)
                except InfeasibleError as error:
                    failure = failure or error
                    continue
                found = True
                yield path
                if self._has_branch:  # another branch would be a surprise
                    return
                break
        if not found:
            raise failure or reach_error(self._chain, goals[0], 0.0)

    def _guesses(self, phase: Array, goals: Array) -> Iterator[Iterable[Array]]:
        """For each branch, ever more careful attempts to follow it."""
        chain, weights = self._chain, self._weights
        if self._shown:
            yield [chain.reach(goals, self._path.position(phase)[:, self._shown], weights)]
        firsts = self._arm.robot.solutions(goals[0], self._near, weights)
        if not self._has_branch:
            firsts = iter(sorted(firsts, key=self._rank))
        for first in firsts:
            start = chain.reach(goals[:1], first[None], weights)[0]
            yield map(partial(follow, chain, goals, start, weights), _STRIDES)

    def _rank(self, posture: Array) -> float:
        """Elbow up, and then near home."""
        moved = self._chain.displacements(posture[None])[:-1, 0]
        heights = (moved[:, 2, :3] * self._chain.anchors).sum(axis=1) + moved[:, 2, 3]
        return float(0.01 * np.linalg.norm(posture - self._near) - heights.mean())

    def _fit(
        self, known: Array, postures: Array, timing: TimeLaw, fixed: Basis | None
    ) -> SplinePath:
        """A spline through the solutions. Near a singularity the joints need shorter spans."""
        chain, basis = self._chain, fixed or self._path.space.basis
        for _ in range(_MOST_HALVINGS):
            phase = basis.subdivided(4)
            goals = self.goals(phase)
            seeds = np.column_stack([np.interp(phase, known, joint) for joint in postures.T])
            known, postures = phase, chain.reach(goals, seeds, self._weights)
            coefficients = basis.project(postures[::2])
            fitted = basis.evaluate(coefficients, phase)
            error = pose_error(chain.poses(postures), chain.poses(fitted)) * self._weights
            off = np.abs(error).max(axis=1) > (4 * MISS if fixed else MISS)
            off |= np.abs(fitted - postures).max(axis=1) > _JOINT_MISS
            if fixed or not off.any():
                break
            basis = Basis(np.union1d(basis.breaks, basis.grid[2 * basis.span(phase[off]) + 1]))
        self._check_reach(phase, goals, postures, timing)
        if off.any():
            change = np.diff(postures, axis=0)
            step = np.abs(change).max(axis=1).argmax()
            raise jump_error(chain, goals[step], timing.time_at(phase[step]).item(), change[step])
        tilt = np.linalg.norm(pose_error(goals, chain.poses(postures))[:, 3:], axis=1).max()
        if self._reader.is_oriented and tilt > _TILT:
            warn(f"With too few joints, the tool's rotation is up to {np.degrees(tilt):.0f}° off.")
        return self._with_other_channels(basis, coefficients)

    def _with_other_channels(self, basis: Basis, joints: Array) -> SplinePath:
        old, layout = self._path.space, self._arm.layout
        others = [old.layout.names.index(layout.names[c]) for c in layout.plain[joints.shape[1] :]]
        carried = self._path.coefficients[:, [old.layout.plain.index(c) for c in others]]
        if basis is not old.basis and others:
            carried = basis.project(old.basis.evaluate(carried, basis.grid))
        flips = dict(
            zip((old.layout.names[c] for c in old.layout.switches), old.flips, strict=True)
        )
        space = TangentSpace(
            layout, basis, (), tuple(flips[layout.names[c]] for c in layout.switches)
        )
        return SplinePath(space, np.hstack([joints, carried]) if others else joints)

    def _check_reach(self, phase: Array, goals: Array, postures: Array, timing: TimeLaw) -> None:
        chain = self._chain
        for step in np.flatnonzero(find_misses(chain, goals, postures, self._weights)):
            time = timing.time_at(phase[step]).item()
            raise reach_error(chain, goals[step], time, postures[step] if step else None)


def observe_poses(arm: Arm, mode: Mode, poses: ToolPoses) -> Mode:
    """A mode with the spread that is left once its mean's own poses are seen, with their noise."""
    jacobian = arm.linearise(arm.postures(mode.path, poses.phase), poses.link, poses.tip)[1]
    named = np.isfinite(poses.std)
    seen = Observations.of_coordinates(len(mode.scale), poses.phase[np.nonzero(named)[0]])
    seen.weights[:], seen.weights[:, arm.coordinates] = 0.0, jacobian[named]
    rows, unit = mode.rows(seen)
    return replace(
        mode, factor=mode.factor.observe(rows, poses.std[named] / np.maximum(unit, 1e-9))
    )


def follower_mode(arm: Arm, mode: Mode, path: SplinePath, timing: TimeLaw) -> Mode:
    """The mode of a joint path that follows a mode in poses; it would rather not move the tool."""
    smooth = smooth_mode(path, timing)
    tube = arm.holding(path, np.linspace(0.0, 1.0, RANK // 2).tolist())
    factor = observe_poses(arm, smooth, tube._replace(std=tube.std + _TUBE)).factor
    # The via-points go on as rows on the joints, so that their times and phases stay known.
    seen = mode.observed
    phase, derivative, timed = np.unique([seen.phase, seen.derivative, seen.timed], axis=1)
    n, n_joints = len(smooth.scale), len(arm.coordinates)
    pins = Observations.of_coordinates(n, phase[:, None], arm.coordinates, derivative[:, None])
    pins = smooth.as_met(pins._replace(timed=np.repeat(timed > 0, n_joints)))
    smooth = smooth if mode.lead is None else _with_lead(arm, mode, smooth)
    return replace(
        smooth, factor=factor, history=pins, keypoints=mode.keypoints, weight=mode.weight
    )


def _with_lead(arm: Arm, poses: Mode, joints: Mode) -> Mode:
    """With the command's lead over the measured pose, as the joints' lead."""
    assert poses.lead is not None
    assert poses.lead_std is not None
    space, grid, n = poses.space, joints.basis.grid, len(arm.robot.joints)
    names = [space.name(index) for index in range(space.n_coordinates)]
    into_pose = np.zeros((6, len(names)))
    into_pose[:3] = np.array(POSE[:3])[:, None] == names
    if space.references:
        into_pose[3:, space.tangent(0)] = np.eye(3)
    jacobian = arm.robot.chain.linearise(joints.path.coordinates(grid)[:, :n])[1]
    own = np.array([joints.space.name(index) for index in range(len(joints.scale))])
    mapping = np.tile(own[:, None] == names, (len(grid), 1, 1)).astype(float)
    mapping[:, :n] = np.linalg.pinv(jacobian, 0.01) @ into_pose
    lead = (mapping @ space.basis.evaluate(poses.lead, grid)[..., None])[..., 0]
    spread = np.sqrt(np.mean(mapping**2 @ poses.lead_std**2, axis=0))
    return replace(joints, lead=joints.basis.project(lead), lead_std=spread)
