"""The arguments of ``reproduce`` as plain data, from a config or from the command line."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

import lfd
from lfd.errors import LfdError
from lfd.runs.composing import Composition
from lfd.runs.schema import FilePath, Names, OneOrMore, Positive, Section, SectionError, Values


class Via(Section):
    """A ``ViaPoint``."""

    phase: float | None = None
    time: float | None = None
    at: str | int | None = None
    cycle: str | float | None = None
    position: Values = None
    velocity: Values = None
    std: Values = 0.0

    def build(self) -> lfd.ViaPoint:
        return lfd.ViaPoint(**dict(self))

    check = build


_SHAPES = {
    "sphere": {"center", "radius"},
    "box": {"lower", "upper"},
    "cylinder": {"center", "radius", "height"},
}


class Obstacle(Section):
    """A ``Sphere``, a ``Box``, a ``Cylinder`` or a ``SceneFile``, told apart by their keys."""

    center: Values = None
    radius: Positive | None = None
    height: Positive | None = None
    lower: Values = None
    upper: Values = None
    rotation: Values = None
    scene: FilePath | None = None
    ignore: Names = []  # noqa: RUF012
    carried: Annotated[bool, Field(strict=False)] = False  # the command line gives text

    @classmethod
    def expand(cls, data: Any) -> Any:
        """A bare path is a scene, and a shape may stand under its name: ``sphere: {...}``."""
        if isinstance(data, dict) and len(data) == 1 and data.keys() <= _SHAPES.keys():
            return next(iter(data.values()))
        return {"scene": data} if isinstance(data, str) else data

    def build(self) -> lfd.constraints.obstacles.Obstacle:
        given = {key: value for key, value in self if value not in (None, []) and key != "carried"}
        shape: lfd.constraints.obstacles.Obstacle
        if self.scene and given.keys() <= {"scene", "ignore"}:
            shape = lfd.SceneFile(self.scene, self.ignore)
        elif given.keys() == _SHAPES["sphere"]:
            shape = lfd.Sphere(**given)
        elif given.keys() - {"rotation"} in (_SHAPES["box"], _SHAPES["cylinder"]):
            shape = (lfd.Cylinder if self.height else lfd.Box)(**given)
        else:
            raise LfdError(
                "Give center and radius for a sphere, and a height too for a cylinder; lower and "
                "upper for a box; or the URDF or MJCF of a scene."
            )
        return lfd.Carried(shape) if self.carried else shape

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
                raise SectionError("This limit has no value. Give one, or remove the key.", key)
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
    cycles: Annotated[float, Field(ge=1, strict=False, allow_inf_nan=True)] | None = None
    period: Positive | None = None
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


class RobotRequestConfig(RequestConfig, Composition):
    """What a motion must do, the skill that it comes from, and the robot that is to make it."""

    robot: FilePath | None = None
    tool: str | None = None

    def arguments(self) -> dict[str, Any]:
        if self.robot is None:
            return super().arguments()
        from lfd.kinematics.solver import as_kinematics

        # Without a tool the path goes on, so that the skill's own can be taken.
        robot = as_kinematics(self.robot, self.tool) if self.tool else self.robot
        return super().arguments() | {"robot": robot}

    def inputs(self) -> list[Path]:
        """The descriptions, limits and models that it reads."""
        scenes = (obstacle.scene for obstacle in self.obstacles)
        given = (*(self.limits.files if self.limits else ()), self.robot, *scenes)
        return [Path(file) for file in given if file] + self.models()
