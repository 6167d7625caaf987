"""All that is asked of a motion, matched to a skill's channels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lfd.arrays import Array, positive
from lfd.constraints.limit_checks import TOLERANCE, beyond
from lfd.constraints.limits import Limits, as_limits
from lfd.constraints.obstacles import Obstacles, Region, regions
from lfd.constraints.via_points import ResolvedViaPoint, Via, resolve_via_points
from lfd.errors import InfeasibleError, LfdError, Option
from lfd.kinematics.tree import POSE
from lfd.motion.values import Values
from lfd.primitives import MovementPrimitive

if TYPE_CHECKING:
    from lfd.kinematics.solver import KinematicsLike
    from lfd.reproduction.robot_request import RobotRequest

_NO_LIMITS = Limits()


@dataclass(frozen=True, eq=False)
class Request:
    """Targets, duration, limits and obstacles, matched to a skill's channels.

    Args:
        hold_ends: Once a via-point names a value at either end, pin the end values that none names.
        robot: With one, the motion and ``limits`` are in its joints, and it has the obstacles.
        period: The seconds a cycle that were demanded, which the skill already has.
    """

    via_points: Sequence[ResolvedViaPoint]
    duration: float | None
    limits: Limits
    regions: Sequence[Region]
    hold_ends: bool
    robot: RobotRequest | None = None
    period: float | None = None

    @classmethod
    def parse(
        cls,
        skill: MovementPrimitive,
        via: Via = (),
        *,
        start: Values | None = None,
        goal: Values | None = None,
        duration: float | None = None,
        period: float | None = None,
        limits: Limits | None = None,
        obstacles: Obstacles = (),
        robot: KinematicsLike | None = None,
        current: Values | None = None,
        hold_ends: bool = True,
    ) -> Request:
        """Check the arguments of ``reproduce``. Only with a robot does ``current`` matter."""
        duration = None if duration is None else positive(duration, "duration")
        limits = _NO_LIMITS if limits is None else as_limits(limits)
        if robot is None:
            via_points = resolve_without_robot(skill, via, start, goal)
            return cls(
                via_points,
                duration,
                limits,
                regions(obstacles, skill.layout),
                hold_ends,
                None,
                period,
            )
        from lfd.reproduction.robot_request import RobotRequest

        own = RobotRequest.of(skill, robot, obstacles, current)
        own, limits = own.match_limits(skill, limits)
        if own.in_poses:
            via_points = resolve_via_points(skill.channels, via, start, goal)
        else:
            own, via_points = own.parse(via, start, goal)
        return cls(via_points, duration, limits, (), hold_ends, own, period)

    @property
    def timed(self) -> list[ResolvedViaPoint]:
        """The via-points that tie down the time law: by a time or a velocity other than rest."""
        return [point for point in self.via_points if point.time or point.moves]

    def check_via_points(self, reached: Array, limits: Limits) -> None:
        """Refuse an exact via-point that lies beyond a limit or in an obstacle.

        Args:
            reached: The position at each via-point, with wrapping angles on the path's branch.
        """
        layout, plain = limits.layout, list(limits.layout.plain)
        for point, met in zip(self.via_points, reached, strict=True):
            exact = point.std == 0
            rounded = np.abs(met - point.position) < 1e-6 * (1 + np.abs(met))
            position = np.where(rounded, point.position, met)
            position[~exact | np.isnan(point.position)] = np.nan
            excess = np.maximum(limits.low - position, position - limits.high)
            outside = excess > 1e-11 * np.abs(reached).max()  # rounding aside
            for column in np.flatnonzero(outside).tolist():
                raise InfeasibleError(
                    f"{layout.names[column]} is {beyond(position[column], column, limits)} at "
                    f"{point.label}. Move it inside the limits, or soften it with std."
                )
            shares = np.abs(point.velocity * exact)[plain] / limits.derivatives[0, : len(plain)]
            for part in np.flatnonzero(shares > 1 + TOLERANCE).tolist():
                raise InfeasibleError(
                    f"No motion meets {point.label} within {limits.describe(0, part)}. "
                    "Ask for less speed there."
                )
            for region in self.regions:
                if region.contains(position[plain][region.coordinates]):
                    raise InfeasibleError(f"{region.label} contains {point.label}. Move either.")


def resolve_without_robot(
    skill: MovementPrimitive, via: Via, start: Values | None, goal: Values | None
) -> list[ResolvedViaPoint]:
    """``resolve_via_points``, with advice where they name a tool's pose."""
    try:
        return resolve_via_points(skill.channels, via, start, goal)
    except LfdError as error:
        if "x" in skill.channels or not any(
            f"Unknown channel {name!r}" in str(error) for name in POSE
        ):
            raise
        raise LfdError(error, " To name the pose of a tool, give ", Option("robot"), ".") from None
