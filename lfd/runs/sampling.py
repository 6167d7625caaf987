"""One entry under ``samples``: many random motions in one file, as training data."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import Field

import lfd
from lfd.errors import unknown
from lfd.export.save import check_clear
from lfd.runs.composing import Composition
from lfd.runs.request import RequestConfig
from lfd.runs.schema import Problem

FORMATS = ("h5", "csv")


class Sampling(RequestConfig, Composition):
    """The arguments of ``sample``.

    Args:
        seed: The same one gives the same motions.
        format: Of its file in a run folder.
    """

    n: Annotated[int, Field(ge=1)] = 10
    seed: Annotated[int, Field(ge=0)] = 0
    format: str = FORMATS[0]

    def check(self) -> None:
        if self.format not in FORMATS:
            raise Problem(unknown("format", self.format, FORMATS), "format")

    def inputs(self) -> list[Path]:
        """The files that it reads."""
        return [*map(Path, self.limits.files if self.limits else ()), *self.models()]

    def draw(self, skill: lfd.MovementPrimitive) -> lfd.Demonstrations:
        """The motions. One that collides in the robot's description is an error."""
        skill, request = self.composed(skill), self.arguments()
        motions = lfd.sample(skill, self.n, rng=self.seed, **request)
        for motion in motions:
            check_clear(motion, request["limits"], None, (), skill, standing=False)
        return motions
