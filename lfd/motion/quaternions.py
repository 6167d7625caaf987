"""Unit quaternions in the order x, y, z, w, batched over leading axes."""

import numpy as np

from lfd.arrays import Array

# The Hamilton product: a ⊗ b = b @ M, where M is a @ _PRODUCT as a 4 × 4 matrix.
_PART = [[3, 2, 1, 0], [2, 3, 0, 1], [1, 0, 3, 2], [0, 1, 2, 3]]
_SIGN = [[1, 1, -1, -1], [-1, 1, 1, -1], [1, -1, 1, -1], [1, 1, 1, 1]]
_PRODUCT = (np.eye(4)[:, _PART] * _SIGN).reshape(4, 16)
_IDENTITY = np.eye(4)


def multiply(a: Array, b: Array) -> Array:
    """The rotation ``b`` followed by ``a``."""
    product: Array = np.einsum("...jk,...j->...k", (a @ _PRODUCT).reshape(*a.shape[:-1], 4, 4), b)
    return product


def inverse(q: Array) -> Array:
    """The opposite rotation."""
    return np.concatenate([-q[..., :3], q[..., 3:]], axis=-1)


def dot(a: Array, b: Array) -> Array:
    """The inner product over the last axis, which is kept with length 1."""
    product: Array = np.einsum("...i,...i->...", a, b)[..., None]
    return product


def exp(rotvec: Array) -> Array:
    """The quaternion of a rotation vector in radians."""
    angle = np.sqrt(dot(rotvec, rotvec))
    return np.concatenate([rotvec * (np.sinc(angle / (2 * np.pi)) / 2), np.cos(angle / 2)], axis=-1)


def log(q: Array) -> Array:
    """The shortest rotation vector, in radians."""
    vector, w = q[..., :3], q[..., 3:]
    sine = np.maximum(np.sqrt(dot(vector, vector)), 1e-150)
    rotvec: Array = vector * np.copysign(2 * np.arctan2(sine, np.abs(w)) / sine, w)
    return rotvec


def continuous(q: Array) -> Array:
    """The same rotations with no change of sign along axis 0; the first keeps its own."""
    signs = np.cumprod(np.where(dot(q[1:], q[:-1]) < 0, -1.0, 1.0), axis=0)
    return np.concatenate([q[:1], q[1:] * signs])


def mean(q: Array) -> Array:
    """The chordal mean over axis 0, whatever the signs, in the hemisphere of the first."""
    rows = np.moveaxis(q, 0, -2)
    average = np.linalg.eigh(np.swapaxes(rows, -1, -2) @ rows)[1][..., -1]
    return np.where(dot(average, q[0]) < 0, -average, average)


# A rotation matrix is linear in q qᵀ: its columns are the axes v, turned as q ⊗ v ⊗ q⁻¹.
_SANDWICH = multiply(multiply(_IDENTITY[:, None, None], _IDENTITY[:3]), inverse(_IDENTITY)[:, None])
_QUADRATIC = (_SANDWICH + _SANDWICH.swapaxes(0, 1))[..., :3].swapaxes(2, 3).reshape(16, 9) / 2


def to_matrix(q: Array) -> Array:
    """Rotation matrices, shape (..., 3, 3)."""
    outer = (q[..., :, None] * q[..., None, :]).reshape(*q.shape[:-1], 16)
    matrix: Array = (outer @ _QUADRATIC).reshape(*q.shape[:-1], 3, 3)
    return matrix


def from_matrix(matrix: Array) -> Array:
    """The quaternion of each rotation matrix, with w ≥ 0."""
    # These are 4 q qᵀ. Every row is a multiple of q, and the longest is the most accurate.
    outer = (matrix.reshape(-1, 9) @ _QUADRATIC.T).reshape(-1, 4, 4) + _IDENTITY
    q = outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(axis=1)]
    unit: Array = q / np.copysign(np.sqrt(dot(q, q)), q[:, 3:])
    return unit.reshape(*matrix.shape[:-2], 4)
