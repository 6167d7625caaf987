"""The pose of an object, in the plane or in space."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite, read_only
from lfd.errors import LfdError, listed
from lfd.motion import quaternions, transforms

_PARTS = ("qx", "qy", "qz", "qw")
_SLACK = 0.02  # rotations are typed with few digits


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Frame:
    """Where an object stands, in the units and axes of the demonstrations.

    Args:
        origin: Two or three numbers, or a dict of ``x``, ``y`` and perhaps ``z``.
        rotation: From the object's axes to the world's: a matrix, a SciPy ``Rotation``, a dict of
            ``qx qy qz qw``, or in the plane an angle in radians. ``None`` is the world's own axes.
    """

    _origin: Array
    _unit: Array

    def __init__(self, origin: ArrayLike | Mapping[str, float], rotation: Any = None) -> None:
        if isinstance(origin, Mapping):
            origin = _named(origin, tuple("xyz"[: max(len(origin), 2)]), "origin")
        point = finite(origin, "A frame's origin")
        if point.shape not in ((2,), (3,)):
            raise LfdError(f"A frame's origin is 2 or 3 numbers, not of shape {point.shape}.")
        unit = _quaternion(rotation, len(point))
        if len(point) == 2 and np.abs(unit[:2]).max() > 1e-9:
            raise LfdError("A frame in the plane can only turn about z. Give an angle in radians.")
        vars(self).update(_origin=point, _unit=unit / np.linalg.norm(unit))

    # These are copies, because SciPy's Rotation refuses read-only arrays.
    @property
    def origin(self) -> Array:
        """Shape (2,) or (3,)."""
        return self._origin.copy()

    @property
    def quaternion(self) -> Array:
        """In the order x, y, z, w."""
        return self._unit.copy()

    @property
    def rotation(self) -> Array:
        """The matrix whose columns are the frame's axes."""
        return self.transform[: self.n_dims, : self.n_dims].copy()

    @property
    def n_dims(self) -> int:
        """2 or 3."""
        return len(self._origin)

    @cached_property
    def transform(self) -> Array:
        """The homogeneous matrix from the frame's axes to the world's, shape (4, 4)."""
        return read_only(
            transforms.from_pose(self._origin, self._unit if self._unit[:3].any() else None)
        )

    def __repr__(self) -> str:
        rotvec = np.degrees(quaternions.log(self.quaternion))
        angle = rotvec[2] if self.n_dims == 2 else np.linalg.norm(rotvec)
        return f"Frame(at {listed(f'{x:.4g}' for x in self.origin)}; turned {angle:.3g}°)"


def _named(values: Mapping[str, float], keys: tuple[str, ...], what: str) -> list[float]:
    if set(values) != set(keys):
        raise LfdError(f"A frame's {what} takes the keys {listed(keys)}, not: {listed(values)}.")
    return [values[key] for key in keys]


def _quaternion(rotation: Any, n_dims: int) -> Array:
    if rotation is None:
        return np.array([0.0, 0.0, 0.0, 1.0])
    if isinstance(rotation, Mapping):
        unit = finite(_named(rotation, _PARTS, "rotation"), "A frame's rotation")
        if unit.shape != (4,) or abs(np.linalg.norm(unit) - 1) > _SLACK:
            raise LfdError(f"A frame's {listed(_PARTS)} must have norm 1, unlike {unit.tolist()}.")
        return unit
    given = rotation.as_matrix() if hasattr(rotation, "as_matrix") else rotation
    values = finite(given, "A frame's rotation")
    if values.shape == () and n_dims == 2:
        return quaternions.exp(np.array([0.0, 0.0, values]))
    if values.shape not in ((n_dims, n_dims), (3, 3)):
        raise LfdError(
            f"{values.tolist()!r:.60} is ambiguous as the rotation of a frame in {n_dims}-D. Give "
            "a matrix, a SciPy Rotation, a dict of qx qy qz qw, or in 2-D an angle in radians."
        )
    matrix = np.eye(3)
    matrix[: len(values), : len(values)] = values
    if np.abs(matrix @ matrix.T - np.eye(3)).max() > _SLACK or np.linalg.det(matrix) < 0:
        raise LfdError(
            f"A frame's matrix {values.tolist()} is no rotation: its columns must be unit vectors "
            "at right angles, and right-handed."
        )
    return quaternions.from_matrix(matrix)
