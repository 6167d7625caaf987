"""The ``replay`` section of a config: how ``lfd replay`` carries its skill out."""

from __future__ import annotations

from typing import Any

from lfd.runs.frames import Pose, build_scene
from lfd.runs.request_config import RequestConfig
from lfd.runs.schema import Positive, SectionError, Values


class ReplayConfig(RequestConfig):
    """The arguments of ``replay``. A robot and a camera are code, so only a command names them."""

    frames: dict[str, Pose] | None = None
    tool: str | None = None
    current: Values = None
    speed: Positive | None = None
    tolerance: Positive | None = None
    resume: bool | None = None

    def check(self) -> None:
        if self.rate != RequestConfig.model_fields["rate"].default:
            raise SectionError("A replay runs at the robot's own rate.", "rate")

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for ``replay``: those that have a value."""
        given = (
            dict(self) | super().arguments() | {"frames": self.frames and build_scene(self.frames)}
        )
        return {k: v for k, v in given.items() if v is not None and v != [] and k != "rate"}
