"""Frames as plain data: those of the demos, and those of a new scene."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationInfo

from lfd.motion import Frame
from lfd.runs.schema import Section, SectionError, Values, absolute, under
from lfd.safe_yaml import read_yaml

SUFFIXES = (".yaml", ".yml", ".json")


class Pose(Section):
    """A ``Frame``. A bare list stands for its origin."""

    origin: Values
    rotation: Any = None

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"origin": data} if isinstance(data, list) else data

    def build(self) -> Frame:
        return Frame(self.origin, self.rotation)

    check = build


def build_scene(scene: dict[str, Pose]) -> dict[str, Frame]:
    """What ``place`` takes."""
    return {name: pose.build() for name, pose in scene.items()}


def demo_frames(frames: Any) -> Any:
    """What ``fit`` takes."""
    if isinstance(frames, list):
        return [_scene(scene, str(index)) for index, scene in enumerate(frames)]
    return _scene(frames) if isinstance(frames, dict) else frames


def _scene(data: Any, *keys: str) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise SectionError(
            f"Expected frames by name, such as {{cup: [0.5, 0.2]}}, not {data!r:.60}.", *keys
        )
    scene = dict(data)
    for name, value in data.items():
        words = value if isinstance(value, list) else [value]
        if keys or not all(isinstance(word, str) for word in words):  # else it names channels
            with under(*keys, name):
                scene[name] = Pose.checked(value, lambda _: "Not a pose").build()
    return scene


def read_frames(value: Any, info: ValidationInfo) -> Any:
    """A file's contents take its place, so that the resolved config stands alone."""
    if isinstance(value, str) and value.lower().endswith(SUFFIXES):
        with under():
            value = read_yaml(absolute(value, info))
    if not isinstance(value, list | dict) and str(value).lower() not in ("ends", "grasps"):
        raise SectionError(
            "Expected ends, grasps, each frame's channels as in {cup: cup_*}, a list with the "
            f"frames of each demo, or a YAML file of those; not {value!r:.60}."
        )
    demo_frames(value)
    return value


DemoFrames = Annotated[Any, BeforeValidator(read_frames)]
