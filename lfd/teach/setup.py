"""All that can be dragged on the page, and the same as a config's reproduction."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lfd.errors import warn
from lfd.runs.reproductions import Reproduction
from lfd.teach.model_state import ModelState, check, robot_keys
from lfd.teach.workcell import TABLE, Point, as_point


class Via(NamedTuple):
    """A via-point as a place in the view, so that it outlasts a change of backend."""

    phase: float
    place: Point


class Ball(NamedTuple):
    """An obstacle in the view."""

    place: Point
    radius: float


class Setup(NamedTuple):
    """All that can be dragged. ``cube`` is where the cube stands when a motion or a take begins."""

    cube: Point
    target: Point
    vias: tuple[Via, ...] = ()
    obstacles: tuple[Ball, ...] = ()

    @property
    def places(self) -> dict[str, Point]:
        """Of the objects, by name."""
        return {"cube": self.cube, "target": self.target}

    def placing(self, places: dict[str, Point]) -> Setup:
        """With some of the objects elsewhere."""
        return Setup(**self.places | places, vias=self.vias, obstacles=self.obstacles)

    def replacing(self, kind: str, index: int, *new: Via | Ball) -> Setup:
        """With one of the ``vias`` or ``obstacles`` replaced, or else removed."""
        items = getattr(self, kind)
        return self._replace(**{kind: (*items[:index], *new, *items[index + 1 :])})


def read_entry(model: ModelState, reproduction: Reproduction, setup: Setup) -> Setup:
    """The setup that a config's reproduction asks for."""
    space, cell = model.space, model.cell

    def locate(values: Any) -> Point | None:
        known = isinstance(values, dict) and any(
            values.keys() == set(names) for names in (space.channels, cell.kinematics.joints)
        )
        if not known:
            return None
        return as_point(space.points(tuple(values), np.array([[*values.values()]], float), cell)[0])

    ends = ((0.0, reproduction.start), (1.0, reproduction.goal))
    asked = [*(end for end in ends if end[1]), *((v.phase, v.position) for v in reproduction.via)]
    vias = [
        Via(phase, at) for phase, values in asked if phase is not None and (at := locate(values))
    ]
    shapes = [
        each for each in reproduction.obstacles if not each.carried and each.upper != TABLE["upper"]
    ]
    balls = [
        Ball(at, each.radius * space.scale)
        for each in shapes
        if each.radius and not each.height and (at := locate(each.center))
    ]
    frames = reproduction.frames or {}
    places = {
        key: cell.on_table(frames[name].build().origin)
        for key, name in model.frame_names.items()
        if name in frames
    }
    if (
        reproduction.robot
        and Path(reproduction.robot).name != cell.kinematics.description.path.name
    ):
        warn(f"This was saved for {reproduction.robot}. To use that robot, open it with lfd teach.")
    others = reproduction.limits or reproduction.duration or reproduction.models()
    if others or len(vias) < len(asked) or len(balls) < len(shapes):
        warn("Of the config's request, the page takes only via-points at a phase, and spheres.")
    return setup.placing(places)._replace(vias=tuple(vias), obstacles=tuple(balls))


def write_entry(model: ModelState, setup: Setup) -> dict[str, Any]:
    """What a config holds under ``reproductions`` to ask for a setup."""
    space, cell = model.space, model.cell
    decimals = 4 + math.ceil(math.log10(space.scale))  # 0.1 mm in the view: short to read

    def tidy(place: Point) -> dict[str, float]:
        return {name: round(value, decimals) for name, value in space.values(place).items()}

    obstacles: list[dict[str, Any]] = [
        {"center": tidy(ball.place), "radius": round(ball.radius / space.scale, decimals)}
        for ball in setup.obstacles
    ]
    frames = model.frames(setup.places)
    entry = {
        "frames": {n: frames[n].origin.round(4).tolist() for n in model.frame_names.values()},
        "via": [{"phase": via.phase, "position": tidy(via.place)} for via in setup.vias],
        "obstacles": obstacles,
    }
    if space.on_arm:
        entry |= robot_keys(cell)
        if obstacles and frames:
            obstacles.append(cell.carried_cube)
        if not cell.has_scene and model.is_above_table:
            obstacles.append(TABLE)
    return {key: value for key, value in entry.items() if value}


def reword(text: str, entry: dict[str, Any]) -> str:
    """A planner's message, with things named as the page labels them."""
    for number, obstacle in enumerate(check(Reproduction, entry).obstacles, 1):
        name = f"obstacle {number}" if obstacle.radius else "table"
        text = text.replace(repr(obstacle.build()), name)
    text = re.sub(r", ViaPoint\([^()]*\)| Move either\.", "", text)
    return text.replace("the carried object", "the cube").replace("hit table", "hit the table")
