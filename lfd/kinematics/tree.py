"""Forward and differential kinematics, for many postures at once.

By the product of exponentials (Lynch and Park, Modern Robotics, ch. 4 and 5): a link's displacement
from the home posture is ``exp(S₁ θ₁) ⋯ exp(Sₖ θₖ)`` over the joints that carry it. Transforms are
4 × 4 matrices in the world frame, in metres.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.motion import quaternions

POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")
"""The channels of a tool's pose."""

_LONGEST_STEP = 0.25  # radians of one Newton step, within which a linearisation is fair
_CONVERGED = 3e-4  # radians of a last step; convergence is quadratic, so about its square is left
_DAMPING = 1e-9  # keeps a step finite at a singularity
_IDENTITY = np.eye(4)
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


@dataclass(frozen=True, eq=False)
class KinematicTree:
    """Hinges and slides, each after the one that carries it. Each moves the link of its number.

    Args:
        joints: The names of the driven joints, whose positions make up a posture.
        home: The posture in which ``axes`` and ``anchors`` are given; shape (n_joints,), as are
            the position limits ``lower`` and ``upper``.
        parents: For each link the one that carries it, or -1 for the world.
        coupling: How far each link's joint moves with each driven one, shape (n_links, n_joints).
    """

    joints: tuple[str, ...]
    home: Array
    lower: Array
    upper: Array
    parents: Indices
    axes: Array
    anchors: Array
    slides: Mask
    coupling: Array

    @cached_property
    def carriers(self) -> Mask:
        """For each link, and last for the world, the joints that move it."""
        carriers = np.eye(len(self.parents) + 1, len(self.parents), dtype=bool)
        for link, parent in enumerate(self.parents):
            carriers[link] |= carriers[parent]
        return carriers

    def displacements(self, postures: Array) -> Array:
        """Of each link, and last of the world; shape (n_links + 1, n_postures, 4, 4)."""
        angle = self.coupling @ (postures - self.home).T
        terms = np.ones((*angle.shape, 3))
        terms[..., 1] = np.where(self.slides[:, None], angle, np.sin(angle))
        terms[..., 2] -= np.cos(angle)
        moved = np.empty((len(angle) + 1, len(postures), 4, 4))
        own, moved[-1] = (terms @ self._powers).reshape(*angle.shape, 4, 4), _IDENTITY
        for link, parent in enumerate(self.parents.tolist()):
            np.matmul(moved[parent], own[link], out=moved[link])
        return moved

    def twists(self, displacements: Array) -> Array:
        """Each joint's ``(v, ω)``: a point moves at ``v + ω × p``; (n_links, n_postures, 6)."""
        rotation, shift = displacements[:-1, :, :3, :3], displacements[:-1, :, :3, 3]
        turned = rotation @ self._screws[:, None]
        return np.concatenate([turned[..., 0] + cross(shift, turned[..., 1]), turned[..., 1]], -1)

    @cached_property
    def _screws(self) -> Array:
        """The columns ``v`` and ``ω`` at home, shape (n_links, 3, 2)."""
        slides = self.slides[:, None]
        linear = np.where(slides, self.axes, cross(self.anchors, self.axes))
        return np.stack([linear, self.axes * ~slides], axis=-1)

    @cached_property
    def _powers(self) -> Array:
        """``I``, ``[S]`` and ``[S]²``, flattened, for Rodrigues' formula."""
        screw = np.zeros((len(self.parents), 4, 4))
        screw[:, :3, :3] = cross(np.eye(3), self._screws[:, None, :, 1])
        screw[:, :3, 3] = self._screws[..., 0]
        identity = np.broadcast_to(np.eye(4), screw.shape)
        return np.stack([identity, screw, screw @ screw], axis=1).reshape(-1, 3, 16)

    def chain(self, tool: str, link: int, tip: Array) -> SerialChain:
        """The part that carries a frame on a link, whose pose at home is ``tip``."""
        links = np.flatnonzero(self.carriers[link])
        driven = np.flatnonzero(self.coupling[links].any(axis=0))
        return SerialChain(
            tuple(self.joints[index] for index in driven),
            self.home[driven],
            self.lower[driven],
            self.upper[driven],
            np.arange(len(links)) - 1,
            self.axes[links],
            self.anchors[links],
            self.slides[links],
            self.coupling[np.ix_(links, driven)],
            tool,
            tip,
        )


@dataclass(frozen=True, eq=False)
class SerialChain(KinematicTree):
    """The joints from the base to one frame, named ``tool``, whose pose at home is ``tip``."""

    tool: str
    tip: Array

    def poses(self, postures: Array) -> Array:
        """The tool's transforms, shape (n_postures, 4, 4)."""
        return np.asarray(self.displacements(postures)[-2] @ self.tip)

    def linearise(self, postures: Array) -> tuple[Array, Array]:
        """The tool's transforms, and the geometric Jacobians, shape (n_postures, 6, n_joints)."""
        moved = self.displacements(postures)
        poses, twists = moved[-2] @ self.tip, self.twists(moved)
        twists[..., :3] += cross(twists[..., 3:], poses[:, :3, 3])
        return poses, twists.transpose(1, 2, 0) @ self.coupling

    def reach(self, goals: Array, seeds: Array, weights: Array, n_steps: int = 60) -> Array:
        """Postures near the seeds that minimise the weighted ``pose_error`` within the limits.

        Damped Gauss–Newton steps. A goal may be out of reach, so check what is left.
        """
        postures, busy = seeds.clip(self.lower, self.upper), np.arange(len(seeds))
        for _ in range(n_steps):
            now = postures[busy]
            poses, jacobian = self.linearise(now)
            error, jacobian = weights * pose_error(goals[busy], poses), weights[:, None] * jacobian
            step = _least_squares(jacobian, error)
            stuck = ((now <= self.lower) & (step < 0)) | ((now >= self.upper) & (step > 0))
            if stuck.any():
                step = _least_squares(jacobian * ~stuck[:, None], error)
            size = np.abs(step).max(axis=1)
            step *= (_LONGEST_STEP / np.maximum(size, _LONGEST_STEP))[:, None]
            postures[busy] = (now + step).clip(self.lower, self.upper)
            if not (busy := busy[size > _CONVERGED]).size:
                break
        return postures


def _least_squares(jacobian: Array, error: Array) -> Array:
    transposed = jacobian.swapaxes(1, 2)
    normal = transposed @ jacobian + _DAMPING * np.eye(jacobian.shape[2])
    return np.asarray(np.linalg.solve(normal, transposed @ error[..., None])[..., 0])


def cross(a: Array, b: Array) -> Array:
    """``numpy.cross`` over the last axis, without its overhead on small arrays."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def pose_error(goals: Array, poses: Array) -> Array:
    """The translation and the rotation vector that take each pose to its goal; shape (n, 6)."""
    relative = goals[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2)
    # The offset gives half a turn an axis.
    axis = relative[:, _LAST, _NEXT] - relative[:, _NEXT, _LAST] + 1e-14
    sine = np.sqrt((axis * axis).sum(axis=1))
    angle = np.arctan2(sine, np.einsum("nii->n", relative) - 1)
    return np.concatenate([(goals - poses)[:, :3, 3], axis * (angle / sine)[:, None]], axis=1)


def displace(poses: Array, by: Array) -> Array:
    """The transforms whose ``pose_error`` from these is ``by``."""
    moved = poses.copy()
    moved[:, :3, 3] += by[:, :3]
    moved[:, :3, :3] = quaternions.to_matrix(quaternions.exp(by[:, 3:])) @ poses[:, :3, :3]
    return moved


def from_transforms(transforms: Array) -> Array:
    """From 4 × 4 matrices to rows of ``POSE``, with no change of the quaternion's sign."""
    orientation = quaternions.continuous(quaternions.from_matrix(transforms[:, :3, :3]))
    return np.hstack([transforms[:, :3, 3], orientation])
