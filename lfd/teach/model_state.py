"""Demos, the skill that was learned from them, and its answer to via-points and an obstacle."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import lfd
from lfd.arrays import Array
from lfd.motion import Demonstrations, Trajectory
from lfd.primitives import MovementPrimitive
from lfd.robots import Kinematics
from lfd.runs.request import RequestConfig
from lfd.safe_yaml import Keys
from lfd.teach.spaces import Ball, Cartesian, Joints, Pin, Space, space_of, tool_space

MAX_POINTS = 200
"""Of one line in the view."""

PHASE = np.linspace(0.0, 1.0, MAX_POINTS + 1)


@dataclass(frozen=True, eq=False)
class ModelState:
    """What was shown and what was learned.

    Args:
        recorded: The demos as they were opened or recorded.
        demos: What the skill was fitted to: the same, or with the tool's pose in place of joints.
    """

    recorded: Demonstrations
    demos: Demonstrations
    skill: MovementPrimitive
    space: Space

    @classmethod
    def learn(
        cls,
        recorded: Demonstrations,
        method: str,
        kinematics: Kinematics,
        *,
        by_pose: bool = False,
        space: Space | None = None,
    ) -> ModelState:
        """Fit a skill. Without a ``space``, one is chosen for the demos."""
        demos = Demonstrations(map(kinematics.to_poses, recorded)) if by_pose else recorded
        skill = lfd.fit(demos, method)
        space = tool_space() if by_pose else space or space_of(skill, demos, kinematics)
        return cls(recorded, demos, skill, space)

    @property
    def by_pose(self) -> bool:
        """Whether joint demos were learned as poses of the tool."""
        return self.demos is not self.recorded

    @property
    def of_joints(self) -> bool:
        """Whether the demos show the arm's joints."""
        return self.by_pose or isinstance(self.space, Joints)

    def line(self, motion: Trajectory) -> Array:
        """A motion's path in the view, shape (n_points, 3)."""
        steps = np.linspace(0, len(motion) - 1, min(len(motion), MAX_POINTS)).round().astype(int)
        return self.points(motion.position[steps])

    def points(self, position: Array) -> Array:
        """Rows of all channels as places in the view."""
        return self.space.points(position[:, self._columns])

    def bands(self) -> list[tuple[Array, Array]]:
        """Each mode's mean in the view, (n, 3), and its covariance there, (n, 3, 3)."""
        bands, nudge = [], 1e-3
        for mode in self.skill.modes:
            learned, columns = mode.predict(PHASE), self._columns
            mean = self.points(learned.mean)
            # Linearised along each principal axis, which is exact for all but joints.
            variances, axes = np.linalg.eigh(learned.covariance[:, columns][..., columns])
            roots = (axes * np.sqrt(variances.clip(min=0.0))[:, None]).transpose(2, 0, 1)
            nudged = [self.space.points(learned.mean[:, columns] + nudge * root) for root in roots]
            moves = (np.array(nudged) - mean) / nudge
            bands.append((mean, np.einsum("kni,knj->nij", moves, moves)))
        return bands

    def request(self, pins: Iterable[Pin], obstacle: Ball | None) -> dict[str, Any]:
        """The entry under a config's ``reproductions`` that asks for these."""
        space = self.space
        decimals = 4 + math.ceil(math.log10(space.scale))  # 0.1 mm in the view: short to read

        def tidy(values: dict[str, float]) -> dict[str, float]:
            return {name: round(value, decimals) for name, value in values.items()}

        request: dict[str, Any] = {
            "via": [
                {"phase": pin.phase, "position": tidy(space.via(pin, self.skill))} for pin in pins
            ]
        }
        if obstacle and isinstance(space, Cartesian):
            size = tidy({"radius": obstacle.radius / space.scale})
            request["obstacles"] = [{"center": tidy(space.values(obstacle.place)), **size}]
        return request

    def reproduce(self, request: dict[str, Any]) -> Trajectory:
        """The motion, by way of the config's own schema so that the two cannot differ."""
        return lfd.reproduce(self.skill, **_arguments(request))

    def phases(self, request: dict[str, Any], motion: Trajectory) -> Array:
        """The phase of each step of the request's motion."""
        timing = lfd.condition(self.skill, _arguments(request)["via"]).likeliest.timing
        phases: Array = timing.lasting(motion.duration).at(motion.time)[0]
        return phases

    @cached_property
    def _columns(self) -> list[int]:
        return [self.skill.channels.index(name) for name in self.space.channels]


def _arguments(request: dict[str, Any]) -> dict[str, Any]:
    def place(keys: Keys) -> str:
        return "The request"

    arguments = RequestConfig.checked(request, place).arguments()
    return {name: arguments[name] for name in request}
