"""The demos on one even grid, which all checks of their paths share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion import Demonstrations, Layout, Trajectory
from lfd.motion.branches import to_quaternions
from lfd.motion.resampling import linear
from lfd.preprocessing.channel_roles import find_moving_channels, gripper_columns
from lfd.preprocessing.warping import apply_warps, arc_length_warps

N_STEPS = 101


@dataclass(frozen=True, eq=False)
class Paths:
    """Each demo at even shares of its duration.

    Args:
        samples: Of all the layout's channels, shape (n_demos, n_channels, n_steps).
        columns: Those that place the arm.
        units: Of those. For plain channels the largest range, so that small ones count little.
    """

    demos: Demonstrations
    layout: Layout
    samples: Array
    columns: Indices
    units: Array

    @classmethod
    def of(
        cls,
        demos: Demonstrations,
        layout: Layout,
        columns: Indices | None = None,
        n_steps: int = N_STEPS,
    ) -> Paths:
        """By default, the arm's channels are those that show more than noise and are no gripper."""
        samples = sample_evenly(demos, n_steps)
        if columns is None:
            moving = find_moving_channels(samples, layout)[0].tolist()
            grippers = gripper_columns(demos, layout)
            columns = np.array([column for column in moving if column not in grippers], np.intp)
        units = np.ones(len(layout.names))
        for rotation in layout.rotations:  # two radians, as for a quaternion
            if rotation.form != "quaternion":
                units[list(rotation.columns)] = 2.0 / rotation.unit
        plain = [column for column in columns.tolist() if column in layout.plain]
        ranges = (samples.max(axis=2) - samples.min(axis=2)).take(plain, axis=1)
        units[plain] = sorted(ranges.max(axis=1, initial=0).tolist())[len(demos) // 2] or 1.0
        return cls(demos, layout, samples, columns, units[columns])

    @classmethod
    def of_poses(
        cls, demos: Demonstrations, layout: Layout, columns: Indices | None = None
    ) -> Paths:
        """With each rotation as a quaternion: Euler angles part widely near gimbal lock."""
        return cls.of(*to_quaternions(demos, layout), columns)

    def select(self, rows: Sequence[int]) -> Paths:
        """Of some of the demos, in rising order."""
        if len(rows) == len(self.demos):
            return self
        demos = select_demos(self.demos, self.layout, rows)
        return replace(self, demos=demos, samples=self.samples[list(rows)])

    def of_route(self, demos: Demonstrations, layout: Layout) -> Paths:
        """The same channels of some of these demos, after alignment or a change of scene."""
        return self if demos is self.demos else Paths.of_poses(demos, layout, self.columns)

    @cached_property
    def values(self) -> Array:
        """The arm's channels in their units, shape (n_demos, n_columns, n_steps)."""
        return self.arm(self.samples)

    @cached_property
    def steps(self) -> Array:
        """The distance from each of those to the next, shape (n_demos, n_steps - 1)."""
        moves = self.values[..., 1:] - self.values[..., :-1]
        return np.asarray(np.sqrt(np.einsum("mcn,mcn->mn", moves, moves)))

    @cached_property
    def sizes(self) -> Array:
        """The diagonal of each path's bounding box."""
        return np.asarray(np.hypot.reduce(self.values.max(axis=2) - self.values.min(axis=2), 1))

    @cached_property
    def by_arc_length(self) -> Array:
        """Like ``samples``, but at even shares of the arm's way, which timing cannot change."""
        return apply_warps(self.samples, arc_length_warps(self.steps))

    def arm(self, samples: Array) -> Array:
        """The arm's channels of such samples, in their units."""
        return np.asarray(samples.take(self.columns, axis=1) / self.units[:, None])


def sample_evenly(demos: Demonstrations, n_steps: int) -> Array:
    """Each demo on an even grid over its duration, shape (n_demos, n_channels, n_steps)."""
    curves = np.empty((len(demos), len(demos.channels), n_steps))
    shares = np.arange(n_steps) / (n_steps - 1)
    for curve, demo in zip(curves, demos, strict=True):
        curve[:] = linear(demo.time, demo.position, shares * demo.duration).T
    return curves


def select_demos(demos: Demonstrations, layout: Layout, rows: Sequence[int]) -> Demonstrations:
    """Some of the demos, in rising order, with the names and kinds that they have among all."""
    if len(rows) == len(demos):
        return demos
    return Demonstrations(
        Trajectory(d.time, d.position, d.channels, kinds=layout.kinds, source=demos.name(index))
        for index, d in ((index, demos[index]) for index in rows)
    )
