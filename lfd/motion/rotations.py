"""The columns that hold one rotation, and the way between their form and quaternions."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from lfd.arrays import Array, Mask
from lfd.motion import quaternions
from lfd.motion.quaternions import dot

Form: TypeAlias = Literal["quaternion", "euler", "rotvec"]

ROLES: dict[str, tuple[str, ...]] = {
    "quaternion": ("x", "y", "z", "w"),
    "euler": ("roll", "pitch", "yaw"),
    "rotvec": ("x", "y", "z"),
}
TURN = 2 * np.pi
_QUARTER_PITCH = np.array([0.0, np.pi / 2, 0.0])
_SINGULAR = 1e-8  # below this length, a direction is rounding error


@dataclass(frozen=True)
class RotationChannels:
    """One rotation among a trajectory's channels.

    Args:
        columns: In the order x, y, z, w or roll, pitch, yaw (about fixed x, y, z).
        ordered: False where the names give no order; the columns are taken as they stand, which
            is right for learning but says nothing about axes in the world.
        axes: For Euler angles about moving axes: "intrinsic" for x, y′, z″, or "zyz".
    """

    columns: tuple[int, ...]
    form: Form = "quaternion"
    degrees: bool = False
    ordered: bool = True
    axes: str = ""

    @property
    def unit(self) -> float:
        """Radians in one unit of the columns."""
        return np.pi / 180 if self.degrees else 1.0

    def to_quaternion(self, values: Array) -> Array:
        """Unit quaternions, shape (..., 4), from the values of ``columns``."""
        if self.form == "quaternion":
            return values / np.sqrt(dot(values, values))
        if self.form == "rotvec":
            return quaternions.exp(values * self.unit)
        return self._from_fixed(_from_euler(self._to_rpy(values)))

    def from_quaternion(self, q: Array, near: Array) -> Array:
        """Of all the values that stand for each ``q``, those closest to ``near``."""
        if self.form == "quaternion":
            return np.where(dot(q, near) < 0, -q, q)
        convert = _euler_near if self.form == "euler" else _rotvec_near
        return self._from_rpy(convert(self._to_fixed(q), self._to_rpy(near)))

    def along(self, q: Array, first: Array) -> Array:
        """The continuous values for a series ``q``, shape (n, 4), that start nearest ``first``."""
        start = self.from_quaternion(q[0], first)
        if self.form == "quaternion":
            return quaternions.continuous(np.vstack([start, q[1:]]))
        convert = _euler_along if self.form == "euler" else _rotvec_along
        return self._from_rpy(convert(self._to_fixed(q), self._to_rpy(start)))

    # Other conventions are roll, pitch and yaw in disguise, with F(r, p, y) = Rz(y) Ry(p) Rx(r):
    # Rx(a) Ry(b) Rz(c) = F(−a, −b, −c)⁻¹, and Rz(a) Ry(b) Rz(c) = F(c, b − 90°, a) Ry(90°).

    def _to_rpy(self, values: Array) -> Array:
        angles = values * self.unit
        if self.axes == "zyz":
            return np.asarray(angles[..., ::-1] - _QUARTER_PITCH)
        return -angles if self.axes else angles

    def _from_rpy(self, angles: Array) -> Array:
        if self.axes == "zyz":
            return np.asarray(np.flip(angles + _QUARTER_PITCH, axis=-1) / self.unit)
        return (-angles if self.axes else angles) / self.unit

    def _to_fixed(self, q: Array) -> Array:
        if self.axes == "zyz":
            return quaternions.multiply(q, quaternions.exp(-_QUARTER_PITCH))
        return quaternions.inverse(q) if self.axes else q

    def _from_fixed(self, q: Array) -> Array:
        if self.axes == "zyz":
            return quaternions.multiply(q, quaternions.exp(_QUARTER_PITCH))
        return self._to_fixed(q)


def wrapped(angle: Array, period: float = TURN) -> Array:
    """The equivalent angle that is closest to zero."""
    return np.asarray(angle - period * np.round(angle / period))


def _from_euler(angles: Array) -> Array:
    roll, pitch, yaw = np.moveaxis(angles / 2, -1, 0)
    up, down = np.cos(pitch) + np.sin(pitch), np.cos(pitch) - np.sin(pitch)
    a, b = up * np.exp(1j * (yaw - roll)), down * np.exp(1j * (yaw + roll))
    return np.stack([(b - a).imag / 2, (a - b).real / 2, (a + b).imag / 2, (a + b).real / 2], -1)


def _half_angles(q: Array) -> tuple[Array, Array]:
    """(yaw − roll) / 2 and (yaw + roll) / 2, and lengths that vanish where they are undefined."""
    x, y, z, w = np.moveaxis(q, -1, 0)
    cosines, sines = np.stack([w + y, w - y], axis=-1), np.stack([z - x, z + x], axis=-1)
    return np.arctan2(sines, cosines), np.hypot(sines, cosines)


def _euler(halves: Array, lengths: Array) -> Array:
    pitch = 2 * np.arctan2(lengths[..., 0], lengths[..., 1]) - np.pi / 2
    return np.stack([halves[..., 1] - halves[..., 0], pitch, halves.sum(axis=-1)], axis=-1)


def _halves_of(angles: Array) -> Array:
    return np.stack([angles[..., 2] - angles[..., 0], angles[..., 2] + angles[..., 0]], axis=-1) / 2


def _mirrored(angles: Array) -> Array:
    """The same rotation with its pitch on the other side of 90°."""
    return np.asarray(angles * [1.0, -1.0, 1.0] + np.pi)


def _mirror_is_nearer(angles: Array, near: Array) -> Mask:
    direct, mirrored = wrapped(angles - near), wrapped(_mirrored(angles) - near)
    return dot(mirrored, mirrored) < dot(direct, direct)


def _euler_near(q: Array, near: Array) -> Array:
    halves, lengths = _half_angles(q)
    angles = _euler(np.where(lengths > _SINGULAR, halves, _halves_of(near)), lengths)
    return near + wrapped(
        np.where(_mirror_is_nearer(angles, near), _mirrored(angles), angles) - near
    )


def _euler_along(q: Array, start: Array) -> Array:
    halves, lengths = _half_angles(q)
    angles = np.vstack([start, _euler(_held(halves, lengths, _halves_of(start)), lengths)])
    mirror = np.logical_xor.accumulate(_mirror_is_nearer(angles[1:], angles[:-1]))
    angles[1:] = np.where(mirror, _mirrored(angles[1:]), angles[1:])
    return np.unwrap(angles, axis=0)[1:]


def _direction(vector: Array) -> tuple[Array, Array]:
    length = np.sqrt(dot(vector, vector))
    return vector / np.maximum(length, 1e-150), length


def _rotvec_near(q: Array, near: Array) -> Array:
    rotvec = quaternions.log(q)
    axis, angle = _direction(rotvec)
    axis = np.where(angle > _SINGULAR, axis, _direction(near)[0])
    return rotvec + axis * TURN * np.round(dot(near - rotvec, axis) / TURN)


def _rotvec_along(q: Array, start: Array) -> Array:
    rotvec = np.vstack([start, quaternions.log(q)])
    axis = quaternions.continuous(_held(*_direction(rotvec), np.array([1.0, 0.0, 0.0])))
    angle = dot(rotvec, axis)
    series: Array = rotvec + axis * (np.unwrap(angle, axis=0) - angle)
    return series[1:]


def _held(values: Array, lengths: Array, first: Array) -> Array:
    """The series with each undefined value replaced by the one before it."""
    rows = np.where(lengths > _SINGULAR, np.arange(1, len(values) + 1)[:, None], 0)
    return np.take_along_axis(np.vstack([first, values]), np.maximum.accumulate(rows), axis=0)
