"""Which channels hold a position and an orientation, and so move with a frame."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, listed
from lfd.motion import quaternions, transforms
from lfd.motion.channel_names import find_positions
from lfd.motion.demonstrations import Demonstrations
from lfd.motion.frame import Frame
from lfd.motion.kinds import match_channels
from lfd.motion.layout import Layout
from lfd.motion.rotations import TURN, RotationChannels

_HEADING = re.compile(r"yaw|theta|heading|angle|phi|psi", re.I)
_UNIT = re.compile(r"[\W_]*(deg|rad)\w*\W*|", re.I)
_UPRIGHT = np.cos(0.2)  # a camera sees an upright object tilted by less than this angle


@dataclass(frozen=True)
class PoseChannels:
    """Columns of a layout.

    Args:
        rotation: The index of one of the layout's rotations.
        heading: The column of an angle about z, which serves instead in the plane.
        period: A full turn of that angle.
    """

    layout: Layout
    position: tuple[int, ...]
    rotation: int | None = None
    heading: int | None = None
    period: float = TURN

    @classmethod
    def find(
        cls,
        demos: Demonstrations,
        layout: Layout,
        n_dims: int | None,
        names: Sequence[str] | None,
        remedy: str,
    ) -> PoseChannels:
        """The one pose among the named channels, or among all.

        Its position is ``x y z`` by name, or else the only two or three plain channels.
        """
        columns = [layout.names.index(name) for name in names or layout.names]
        plain = [column for column in columns if column in layout.plain]
        headings = [column for column in plain if _HEADING.search(layout.names[column])]
        headings = headings if names else named_pose(layout)[1]
        free = [column for column in plain if column not in (*headings, *layout.periods)]
        named = find_positions(layout.names, free)
        position = named[0][:n_dims] if len(named) == 1 else free
        rotations = [i for i, each in enumerate(layout.rotations) if {*each.columns} & {*columns}]
        unused = names and set(plain).difference(position, headings[:1], *named)
        if len(position) not in ((n_dims,) if n_dims else (2, 3)) or len(rotations) > 1 or unused:
            raise LfdError(
                f"Cannot tell which of {listed(layout.names[c] for c in columns)} are the "
                f"{n_dims or '2 or 3'} channels of one position, and its orientation. {remedy}"
            )
        if rotations or len(headings) != 1:
            return cls(layout, tuple(position), rotations[0] if rotations else None)
        largest = max(np.abs(demo.position[:, headings]).max() for demo in demos)
        period = full_turn(layout, headings[0], largest)
        # It wraps in some other scene, even if it did in no demo.
        layout = replace(layout, periods={**layout.periods, headings[0]: period})
        return cls(layout, tuple(position), None, headings[0], period)

    @property
    def plain(self) -> list[int]:
        """The columns of the position and of the heading."""
        return [column for column in (*self.position, self.heading) if column is not None]

    @property
    def orientation(self) -> RotationChannels | None:
        """The channels of ``rotation``."""
        return None if self.rotation is None else self.layout.rotations[self.rotation]

    @property
    def oriented(self) -> bool:
        """Whether there is an orientation."""
        return self.rotation is not None or self.heading is not None

    @property
    def axes(self) -> tuple[int, ...]:
        """Those about which this pose can be turned."""
        if self.orientation and not self.orientation.ordered:
            return ()
        return (2,) if self.heading is not None or len(self.position) == 2 else (0, 1, 2)

    def check(self, frames: Array) -> None:
        """Refuse frames, shape (..., 4, 4), whose rotation these channels cannot follow."""
        if not self.axes and transforms.is_rotated(frames):
            self.check_order()
        if self.heading is not None and frames[..., 2, 2].min() < _UPRIGHT:
            raise LfdError(
                f"The orientation {self.layout.names[self.heading]} is one angle, so frames can "
                "only turn about z. To leave it as it is, name the position in frame_channels."
            )

    def check_order(self) -> None:
        """Refuse an orientation whose axes are not known, before it is turned."""
        columns = self.orientation.columns if self.orientation else self.layout.plain
        self.layout.require_axes("A turned frame", columns)

    def read(self, values: Array) -> tuple[Array, Array]:
        """Points and continuous quaternions, from channels of shape (n_steps, n_channels)."""
        if self.orientation:
            rotations = self.orientation.to_quaternion(values[:, self.orientation.columns])
            return values[:, self.position], quaternions.continuous(rotations)
        rotvec = np.zeros((len(values), 3))
        if self.heading is not None:
            rotvec[:, 2] = values[:, self.heading] * (TURN / self.period)
        return values[:, self.position], quaternions.exp(rotvec)

    def read_frame(self, values: Mapping[str, Any]) -> Frame | None:
        """The pose in one value for each channel, or None if any is missing or not finite."""
        try:
            row = np.array([[values.get(name) for name in self.layout.names]], dtype=float)
        except (TypeError, ValueError) as error:
            raise LfdError(f"{listed(self.layout.names)} must be numbers: {error}.") from error
        columns = self.orientation.columns if self.orientation else ()
        if not np.isfinite(row).all() or (len(columns) == 4 and not row[:, columns].any()):
            return None
        (point,), (rotation,) = self.read(row)
        return Frame(point, quaternions.to_matrix(rotation) if self.oriented else None)

    def rotate_forces(self, values: Array, matrices: Array) -> Array:
        """The same array, after its force vectors were turned in place, each step by its matrix."""
        for columns in self.layout.force_vectors:
            values[:, columns] = (matrices @ values[:, columns, None])[..., 0]
        return values

    def write(self, values: Array, points: Array, rotations: Array) -> Array:
        """A copy of the channels with another pose, whose angles start on the nearest branch."""
        values = values.copy()
        values[:, self.position] = points
        if self.orientation:
            columns = list(self.orientation.columns)
            values[:, columns] = self.orientation.along(rotations, values[0, columns])
        elif self.heading is not None:
            full_turns = np.unwrap(_yaw(rotations)) / TURN
            branch = np.rint(full_turns[0] - values[0, self.heading] / self.period)
            values[:, self.heading] = (full_turns - branch) * self.period
        return values


def expand_globs(patterns: str | Sequence[str], channels: Sequence[str]) -> list[str]:
    """The channels that some names or globs stand for, in the order given."""
    key = (patterns,) if isinstance(patterns, str) else tuple(patterns)
    return list(dict.fromkeys(match_channels(key, channels)))


def named_pose(layout: Layout) -> tuple[list[int], list[int]]:
    """The columns of the one position that is named by its axes, and of angles named as headings.

    A heading is bare or named like the position: ``tcp_yaw`` beside ``tcp_x``, not ``wrist_yaw``.
    """
    named = find_positions(layout.names, [c for c in layout.plain if c not in layout.periods])
    position = named[0] if len(named) == 1 else []
    x, headings = layout.names[position[0]] if position else "", []
    for column in layout.plain:
        before, *after = _HEADING.split(layout.names[column], maxsplit=1)
        if after and x.startswith(before) and (x.endswith(after[0]) or _UNIT.fullmatch(after[0])):
            headings.append(column)
    return position, headings


def full_turn(layout: Layout, column: int, largest: float) -> float:
    """An angle's period: as declared, or by its name and its largest magnitude."""
    degrees = largest > 2 * TURN or "deg" in layout.names[column].lower()
    return layout.periods.get(column, 360.0 if degrees else TURN)


def tool_heading(layout: Layout, joints: Sequence[str]) -> int | None:
    """The column that stands for the rotation of a robot's tool, as in ``x y z yaw``, if any."""
    headings = [c for c in named_pose(layout)[1] if layout.names[c] not in joints]
    return headings[0] if len(headings) == 1 and not layout.rotations else None


def with_heading(rotation: Array, angles: Array) -> Array:
    """A quaternion turned about the world's z, so that its yaw is each of some angles."""
    rotvec = np.outer(angles - _yaw(rotation), [0.0, 0.0, 1.0])
    return quaternions.multiply(quaternions.exp(rotvec), rotation)


def _yaw(rotations: Array) -> Array:
    """The azimuth of the x axis, which is the last of roll, pitch and yaw."""
    x, y, z, w = rotations.T
    return np.asarray(np.arctan2(2 * (x * y + z * w), w * w + x * x - y * y - z * z))
