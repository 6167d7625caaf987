"""The scene that a replay follows: given once, or asked for again and again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from lfd.control.initial_plan import Scene
from lfd.errors import LfdError, listed, warn
from lfd.motion import Frame
from lfd.robots.robot import Driver

SceneSource: TypeAlias = Callable[[], Scene | None]

_SEARCH = 2.0  # seconds for which the first look waits for every object to be seen


def open_scene(
    frames: Scene | SceneSource | None, skill: Any, driver: Driver
) -> tuple[Scene | None, SceneSource | None]:
    """The scene to start in, and the function that gives later ones, if there is any.

    Without ``frames``, a skill follows those of its objects that the robot's driver reports.
    """
    framing = getattr(getattr(skill, "likeliest", None), "framing", None)
    if framing is None:  # a scene is then refused with the rest of the request
        return ({} if callable(frames) else frames), None
    channels = {name for source in framing.sources.values() for name in source.layout.names}
    if frames is None and channels & driver.read_objects().keys():
        frames = driver.read_objects
    if not callable(frames):
        return frames, None

    def look() -> Scene | None:
        try:
            seen = frames()
        except LfdError:
            raise
        except Exception as error:
            raise LfdError(f"The function that gives the scene failed with {error!r}.") from error
        if not isinstance(seen, Mapping):
            return seen
        # A camera may report more channels than the skill was taught with.
        return {k: v for k, v in seen.items() if k in channels or isinstance(v, Frame)}

    scene: dict[str, Frame] = {}
    deadline = driver.clock.monotonic() + _SEARCH
    while True:
        seen = look()
        scene |= {} if seen is None else framing.read(seen)
        unseen = [name for name in framing.names if name not in (*scene, *framing.starts)]
        if not unseen or driver.clock.monotonic() > deadline:
            break
        driver.clock.sleep(0.05)
    if unseen and not scene:
        raise LfdError(f"No pose was seen for {listed(unseen)}, so nothing has moved.")
    if unseen:
        warn(f"No pose was seen for {listed(unseen)}; each is taken to stand as in the skill.")
    return scene, look
