"""One entry under ``reproductions``: a request, and the files that its motion goes to."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import lfd
from lfd.arrays import Array
from lfd.errors import unknown
from lfd.export import SUFFIXES
from lfd.export.ros import WRITERS
from lfd.export.save import with_lead_in
from lfd.motion import Trajectory
from lfd.runs.request_config import RobotRequestConfig
from lfd.runs.schema import Names, Section, SectionError, Values

STIFFNESS = ".stiffness.csv"


class Gains(Section):
    """The bounds of ``stiffness``."""

    low: Values
    high: Values

    @classmethod
    def expand(cls, data: Any) -> Any:
        pair = isinstance(data, list) and len(data) == 2
        return {"low": data[0], "high": data[1]} if pair else data


class Reproduction(RobotRequestConfig):
    """The arguments of ``reproduce``, and then those of ``save_trajectory``."""

    formats: Names = []  # noqa: RUF012
    current: Values = None
    derivatives: bool = False
    topic: str | None = None
    stiffness: Gains | None = None

    def check(self) -> None:
        for suffix in self.endings():
            if suffix not in (*SUFFIXES, STIFFNESS):
                valid = [known[1:] for known in SUFFIXES]
                raise SectionError(unknown("format", suffix[1:], valid), "formats")
            if suffix in WRITERS and self.limits is None:
                raise SectionError(
                    "A ROS format needs limits on velocity and acceleration.", "formats"
                )
        if self.current is not None and self.limits is None and self.robot is None:
            raise SectionError("A lead-in needs limits on velocity and acceleration.", "current")

    def endings(self) -> list[str]:
        """What follows the reproduction's name in the names of its files."""
        suffixes = ("." + name.lower().lstrip(".") for name in ["csv", *self.formats])
        return [*dict.fromkeys(suffixes), *([STIFFNESS] if self.stiffness else [])]

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | ({"current": self.current} if self.robot else {})

    def save(self, skill: lfd.MovementPrimitive, paths: Iterable[Path]) -> dict[str, Any]:
        """Generate the motion, write it to each path, and return its figures."""
        skill, request = self.composed(skill), self.arguments()
        motion, limits = lfd.reproduce(skill, **request), request["limits"]
        gains = self.stiffness and lfd.stiffness(skill, **dict(self.stiffness), **request)
        options = self.model_dump(include={"current", "derivatives", "topic"}, exclude_none=True)
        if self.robot:
            options |= {"robot": request["robot"], "obstacles": request["obstacles"]}
        placed = {key: options[key] for key in options.keys() & {"current", "robot", "obstacles"}}
        whole = with_lead_in(motion, limits=limits, skill=skill, **placed)
        for path in paths:
            if gains and path.name.endswith(STIFFNESS):
                lfd.save_trajectory(_held_before(gains, whole), path)
            else:
                lfd.save_trajectory(motion, path, limits=limits, skill=skill, **options)
        return {
            "duration": whole.duration,
            "steps": len(whole),
            "peak_velocity": _peaks(whole, whole.velocity),
            "peak_acceleration": _peaks(whole, whole.acceleration),
        }


def _held_before(gains: Trajectory, whole: Trajectory) -> Trajectory:
    """The gains on the clock of a motion with a lead-in, during which the first ones hold."""
    padded = np.pad(gains.position, [(len(whole) - len(gains), 0), (0, 0)], mode="edge")
    return Trajectory(whole.time, padded, gains.channels, kinds=gains.kinds)


def _peaks(motion: Trajectory, rates: Array) -> dict[str, float]:
    return dict(zip(motion.channels, np.abs(rates).max(axis=0).tolist(), strict=True))
