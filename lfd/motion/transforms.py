"""Rigid transforms as homogeneous 4 × 4 matrices, batched over leading axes.

A pose in the plane has z = 0 and turns about z.
"""

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, read_only
from lfd.motion import quaternions

IDENTITY = read_only(np.eye(4))


def from_pose(points: Array, rotations: Array | None = None) -> Array:
    """From points (..., 2 or 3) and quaternions (..., 4); without those, pure translations."""
    transform = np.empty((*points.shape[:-1], 4, 4))
    transform[...] = IDENTITY
    transform[..., : points.shape[-1], 3] = points
    if rotations is not None:
        transform[..., :3, :3] = quaternions.to_matrix(rotations)
    return transform


def from_rows(poses: Array) -> Array:
    """From rows of a position and then a quaternion, which need not have unit norm."""
    rotations = poses[..., -4:]
    return from_pose(poses[..., :-4], rotations / np.sqrt(quaternions.dot(rotations, rotations)))


def origin(transform: Array) -> Array:
    """The translation, shape (..., 3), as a view."""
    return transform[..., :3, 3]


def matrix(transform: Array) -> Array:
    """The rotation, shape (..., 3, 3), as a view."""
    return transform[..., :3, :3]


def quaternion(transform: Array) -> Array:
    """The rotation, shape (..., 4), with w ≥ 0."""
    return quaternions.from_matrix(matrix(transform))


def inverse(transform: Array) -> Array:
    """``[Rᵀ, −Rᵀ t]``."""
    undone = transform.copy()
    undone[..., :3, :3] = back = matrix(transform).swapaxes(-1, -2)
    undone[..., :3, 3:] = -back @ transform[..., :3, 3:]
    return undone


def mean(transforms: Array) -> Array:
    """Over axis 0: the mean translation and the chordal mean rotation."""
    return from_pose(origin(transforms).mean(axis=0), quaternions.mean(quaternion(transforms)))


def is_rotated(transforms: Array) -> bool:
    """Whether any of them is more than a translation."""
    return bool(np.abs(matrix(transforms) - IDENTITY[:3, :3]).max() > 1e-12)


def about_axis(axis: int, angle: ArrayLike) -> Array:
    """Rotations about the x, y or z axis, which is 0, 1 or 2."""
    i, j = (axis + 1) % 3, (axis + 2) % 3
    transform = np.empty((*np.shape(angle), 4, 4))
    transform[...] = IDENTITY
    transform[..., i, i] = transform[..., j, j] = np.cos(angle)
    transform[..., j, i] = np.sin(angle)
    transform[..., i, j] = -transform[..., j, i]
    return transform


def azimuth(transform: Array, axis: int, direction: Array) -> Array:
    """The angle about a pose's own axis after which its next axis faces a direction."""
    local = (direction[..., None, :] @ matrix(transform))[..., 0, :]
    angle: Array = np.arctan2(local[..., (axis + 2) % 3], local[..., (axis + 1) % 3])
    return angle
