"""How an arm's joints may vary about a path, and the rows that keep its tool at given poses."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.kinematics.arm import Arm, ToolPoses
from lfd.kinematics.tree import pose_error
from lfd.model import Mode, SplinePath

LONGEST_STEP = 0.4
"""Radians by which a joint may move in one step, within which a linearisation is fair."""
MET = 1e-6
"""A pose is met to this many metres and radians."""

_STIFFEST = 0.2  # of the widest joint's range: a joint that hardly moved can still give way


class PoseRows(NamedTuple):
    """``rows @ step = errors`` meets some poses to first order, from where they are ``reached``."""

    rows: Array
    errors: Array
    reached: Array
    jacobian: Array


class JointSpread:
    """Paths ``path + F z`` that differ in the arm's joints alone, and poses that they must meet.

    The variables are ``z``, and then one for the error of each soft entry of the poses.
    """

    def __init__(self, arm: Arm, mode: Mode, path: SplinePath, poses: ToolPoses) -> None:
        self.arm, self.start, self.poses = arm, path, poses
        whole = np.array_equal(arm.coordinates, np.arange(len(mode.scale)))
        self._factor = mode.factor if whole else mode.factor.selected(arm.coordinates)
        self._basis = mode.basis
        scale = mode.scale[arm.coordinates]
        self._scale = np.maximum(scale, _STIFFEST * scale.max()) if scale.any() else scale + 1.0
        self._named = np.isfinite(poses.std)
        std = poses.std[self._named]
        self.noise = np.diag(std)[:, std > 0] if std.any() else np.empty((len(std), 0))
        self.n_variables = self._factor.n_latent + self.noise.shape[1]

    def held_rows(self, phase: Array) -> Array:
        """How each movable joint at each of the phases depends on the variables."""
        n, n_latent = len(self._scale), self._factor.n_latent
        own = self._factor.rows(self._basis, phase.repeat(n), np.arange(n * len(phase)) % n)
        rows = np.zeros((len(phase), n, self.n_variables))
        rows[..., :n_latent] = own.reshape(len(phase), n, n_latent) * self._scale[:, None]
        return rows.reshape(-1, self.n_variables)

    def shift(self, x: Array) -> Array:
        """Of the movable joints' coefficients, shape (n_coefficients, n_movable)."""
        return np.asarray(
            self._factor.apply(x[: self._factor.n_latent, None])[..., 0].T * self._scale
        )

    def path(self, x: Array) -> SplinePath:
        """The path of some values of the variables."""
        coefficients = self.start.coefficients.copy()
        coefficients[:, self.arm.coordinates] += self.shift(x)
        return SplinePath(self.start.space, coefficients)

    def rows(self, design: Array, weights: Array) -> Array:
        """How weighted sums of the movable joints depend on the variables.

        Args:
            design: The spline basis at each row's phase, shape (n_rows, n_coefficients).
        """
        rows = np.zeros((len(design), self.n_variables))
        rows[:, : self._factor.n_latent] = self._factor.summed_rows(design, weights * self._scale)
        return rows

    def pose_rows(self, x: Array, postures: Array, root: Array) -> PoseRows:
        """The poses, linearised about a path.

        Args:
            postures: At the poses' phases.
            root: How those depend on ``z``, shape (n_poses, n_movable, n_latent). The variables
                ``x`` begin with that ``z``.
        """
        now, jacobian = self.arm.linearise(postures, self.poses.link, self.poses.tip)
        rows, errors = (jacobian @ root)[self._named], pose_error(self.poses.goal, now)[self._named]
        if self.noise.size:
            rows, errors = np.hstack([rows, self.noise]), errors - self.noise @ x[root.shape[2] :]
        return PoseRows(rows, errors, now, jacobian)

    @cached_property
    def root(self) -> Array:
        """How the postures at the poses' phases depend on ``z``, as ``pose_rows`` takes it."""
        shape = len(self.poses.phase), len(self._scale), self._factor.n_latent
        return self.held_rows(self.poses.phase)[:, : shape[2]].reshape(shape)
