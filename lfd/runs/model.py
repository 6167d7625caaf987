"""The ``model`` section of a config, and the facts of a fitted skill."""

import warnings
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict

import lfd
from lfd.arrays import count
from lfd.errors import LfdWarning, unknown
from lfd.motion import Demonstrations
from lfd.motion.keypoint import parse_keypoints
from lfd.primitives import BACKENDS, MovementPrimitive, backend
from lfd.runs.frames import DemoFrames, demo_frames
from lfd.runs.schema import FilePath, Names, Section, SectionError, under

if TYPE_CHECKING:
    from lfd.kinematics.solver import Kinematics
    from lfd.learning import Scores
    from lfd.plotting import Scene

AUTO = "auto"


class Model(Section):
    """The arguments of ``fit``. Any other key is an option of the backend."""

    model_config = ConfigDict(extra="allow")

    method: str = "promp"
    align: bool = True
    modes: Any = "auto"
    frames: DemoFrames = None
    frame_channels: Names | None = None
    commands: str | dict[str, str] | None = None
    keypoints: Any = None
    keep_all: bool = False
    robot: FilePath | None = None
    tool: str | None = None

    @classmethod
    def expand(cls, data: object) -> object:
        return {"method": data} if isinstance(data, str) else data

    def check(self) -> None:
        with under("method"):
            valid = option_names(self.method)
        if self.modes != "auto":
            with under("modes"):
                count(self.modes, "modes, unless auto,")
        with under("keypoints"):
            parse_keypoints(self.keypoints)
        if self.tool and not self.robot:
            raise SectionError("A tool is a frame of a robot. Give robot too.", "tool")
        options = self.model_extra or {}
        for key in options:
            if key not in valid:
                raise SectionError(unknown(f"{self.method.lower()} option", key, valid), key)
        for method in _backends(self.method):
            own = option_names(method)
            backend(method).check_options({k: v for k, v in options.items() if k in own})

    def arguments(self) -> dict[str, Any]:
        """Those of ``fit``, but for the method."""
        given = {key: value for key, value in self if key not in ("method", "tool")}
        return given | {"frames": demo_frames(self.frames), "robot": self.kinematics()}

    def kinematics(self) -> "Kinematics | None":
        """The robot, if the section names one."""
        if self.robot is None:
            return None
        from lfd.kinematics.solver import as_kinematics

        return as_kinematics(self.robot, self.tool)

    def fit(self, demos: Demonstrations) -> MovementPrimitive:
        return lfd.fit(demos, self.method, **self.arguments())

    def scene(self, skill: MovementPrimitive, demos: Demonstrations) -> "Scene":
        """What a figure shows of the skill that ``fit`` learned from these demos."""
        robot: dict[str, Any] = {"robot": self.kinematics()} if self.robot else {}
        return lfd.plotting.Scene.of(skill, demos=demos, align=self.align, **robot)

    def evaluate(self, demos: Demonstrations, skill: MovementPrimitive) -> "Scores":
        """Of the backend that ``fit`` chose, whose repairs are not reported a second time."""
        with warnings.catch_warnings(action="ignore", category=LfdWarning):
            return lfd.evaluate(demos, skill.method, **self.arguments())


def option_names(method: str) -> list[str]:
    """The keys that a ``model`` section with this method may have."""
    options = (field.name for name in _backends(method) for field in fields(backend(name).Options))
    return [*Model.model_fields, *dict.fromkeys(options)]


def _backends(method: str) -> list[str]:
    return list(BACKENDS) if method.lower() == AUTO else [method]


def describe(skill: MovementPrimitive) -> dict[str, Any]:
    """What a skill is, and every choice that was made from the data, as plain data."""
    return {
        "method": skill.method,
        "channels": list(skill.channels),
        "kinds": skill.layout.describe(),
        "duration": skill.duration,
        "cycles": skill.cycles,
        "period": skill.period,
        "modes": [
            {
                "weight": mode.weight,
                "duration": mode.duration,
                "demos": list(mode.members),
                "keypoints": [asdict(k) | {"channels": list(k.channels)} for k in mode.keypoints],
                "choices": dict(mode.choices),
            }
            for mode in skill.modes
        ],
    }
