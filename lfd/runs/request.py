"""The arguments of ``reproduce`` as plain data, from a config or from the command line."""

from __future__ import annotations

from typing import Annotated, Any

import lfd
from lfd.errors import LfdError
from lfd.runs.schema import FilePath, OneOrMore, Positive, Problem, Section, Values


class Via(Section):
    """A ``ViaPoint``."""

    phase: float | None = None
    time: float | None = None
    at: str | int | None = None
    position: Values = None
    velocity: Values = None
    std: Values = 0.0

    def build(self) -> lfd.ViaPoint:
        return lfd.ViaPoint(**dict(self))

    check = build


class Obstacle(Section):
    """A ``Sphere`` or a ``Box``, told apart by their keys."""

    center: Values = None
    radius: Positive | None = None
    lower: Values = None
    upper: Values = None

    @classmethod
    def expand(cls, data: Any) -> Any:
        named = isinstance(data, dict) and list(data) in (["sphere"], ["box"])
        return next(iter(data.values())) if named else data

    def build(self) -> lfd.Sphere | lfd.Box:
        if self.radius is not None and self.model_fields_set == {"center", "radius"}:
            return lfd.Sphere(self.center, self.radius)
        if self.model_fields_set == {"lower", "upper"}:
            return lfd.Box(self.lower, self.upper)
        raise LfdError("Give center and radius for a sphere, or lower and upper for a box.")

    check = build


class LimitsConfig(Section):
    """``Limits``: inline, from files, or the tightest of both."""

    files: Annotated[list[FilePath], OneOrMore] = []  # noqa: RUF012
    lower: Values = None
    upper: Values = None
    velocity: Values = None
    acceleration: Values = None
    jerk: Values = None

    @classmethod
    def expand(cls, data: Any) -> Any:
        for key, value in data.items() if isinstance(data, dict) else ():
            if value is None:  # more likely forgotten than meant
                raise Problem("This limit has no value. Give one, or remove the key.", key)
        return {"files": data} if isinstance(data, str | list) else data

    def build(self) -> lfd.Limits:
        inline = lfd.Limits(**self.model_dump(exclude={"files"}))
        return lfd.Limits.from_file(*self.files) & inline if self.files else inline

    check = build


class RequestConfig(Section):
    """What a motion must do."""

    via: Annotated[list[Via], OneOrMore] = []  # noqa: RUF012
    start: Values = None
    goal: Values = None
    duration: Positive | None = None
    rate: Positive = 100.0
    limits: LimitsConfig | None = None
    obstacles: Annotated[list[Obstacle], OneOrMore] = []  # noqa: RUF012

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for ``reproduce``, ``sample`` or a ``Player``."""
        return {name: getattr(self, name) for name in RequestConfig.model_fields} | {
            "via": [point.build() for point in self.via],
            "limits": self.limits and self.limits.build(),
            "obstacles": [obstacle.build() for obstacle in self.obstacles],
        }
