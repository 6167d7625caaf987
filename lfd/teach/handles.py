"""Things in the view that are dragged with the mouse."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import viser
from viser.transforms import SO3

from lfd.arrays import Array
from lfd.teach.workcell import Point, as_point

UP = np.array([0.0, 0.0, 1.0])
BESIDE = 0.05
"""Metres along y from a ball's surface to where its arrows meet, so that they cover none of it."""

_AXIS_COLORS = ((235, 90, 90), (110, 210, 110), (110, 140, 255))
_ONTO_AXES = (SO3.from_y_radians(np.pi / 2), SO3.from_x_radians(-np.pi / 2), SO3.identity())
_NO_SHADOW: dict[str, Any] = {"cast_shadow": False, "receive_shadow": False}


class Drag(NamedTuple):
    """Where a handle has been dragged to.

    Args:
        sight: The eye and a point under the pointer; ``None`` for a drag along an arrow.
    """

    place: Point
    sight: tuple[Point, Point] | None
    ended: bool


class Handle:
    """A shape that is dragged across the view, or else in its own level plane.

    It only reports a drag, on the server's thread, and moves when it is shown elsewhere.
    """

    def __init__(
        self, scene: viser.SceneApi, name: str, moved: Callable[[Drag], None], *, level: bool
    ) -> None:
        self._scene, self._name, self._moved, self._level = scene, name, moved, level
        self._frame = scene.add_frame(name, show_axes=False)
        self._label = scene.add_label(f"{name}/label", "", anchor="bottom-right", visible=False)
        self._origin = self._grabbed = np.zeros(3)

    def add_shape(self, add: Callable[..., Any], **look: Any) -> Any:
        """What the mouse takes hold of, made by a method of the scene."""
        shape = add(f"{self._name}/shape", **look, **_NO_SHADOW)
        shape.on_drag(partial(self._drag, None))
        return shape

    def show(self, place: Point, text: str = "", *, visible: bool = True) -> None:
        """Go to a place. viser sends only what has changed."""
        if not np.allclose(self._frame.position, place, rtol=0.0, atol=1e-4):
            self._frame.position = place
        self._frame.visible = visible
        self._label.text, self._label.visible = text, bool(text)

    def remove(self) -> None:
        """Leave the view."""
        self._frame.remove()

    # A coroutine, because viser runs plain functions in a pool, where they overtake each other.
    async def _drag(self, axis: Array | None, event: viser.SceneNodeDragEvent[Any]) -> None:
        camera, pointer = event.client.camera, np.array(event.end_position)
        if event.phase == "start":
            self._origin = self._frame.position.copy()
            self._grabbed = np.array(event.start_position)
        eye, ray = camera.position, pointer - camera.position
        normal = UP if self._level and axis is None else camera.look_at - eye
        if axis is not None:  # the plane through the arrow that best faces the eye
            normal = normal - (normal @ axis) * axis
        distance = (self._grabbed - eye) @ normal / (ray @ normal or 1e-9)
        shift = eye + np.clip(distance, 0.0, 10.0) * ray - self._grabbed
        place = self._origin + (shift if axis is None else (shift @ axis) * axis)
        sight = (as_point(eye), as_point(pointer)) if axis is None else None
        self._moved(Drag(as_point(place), sight, event.phase == "end"))


class BallHandle(Handle):
    """A ball with a line down to the table, and beside it an arrow for each axis."""

    def __init__(
        self,
        scene: viser.SceneApi,
        name: str,
        moved: Callable[[Drag], None],
        *,
        level: bool = False,
        **look: Any,
    ) -> None:
        super().__init__(scene, name, moved, level=level)
        self.ball = self.add_shape(scene.add_icosphere, subdivisions=2, **look)
        self._drop = scene.add_line_segments(
            f"{name}/drop", np.zeros((3, 2, 3)), look["color"], thickness=1.5,
            thickness_units="screen",
        )  # fmt: skip
        self._arrows, self._drawn = [], (0.0, 0.0)
        for index, axis in enumerate(np.eye(3)[: 2 if level else 3]):
            arrow = scene.add_mesh_simple(
                f"{name}/{'xyz'[index]}", *_arrow(), color=_AXIS_COLORS[index],
                wxyz=_ONTO_AXES[index].wxyz, **_NO_SHADOW,
            )  # fmt: skip
            arrow.on_drag(partial(self._drag, axis))
            self._arrows.append(arrow)

    def show(self, place: Point, text: str = "", *, visible: bool = True) -> None:
        super().show(place, text, visible=visible)
        height, radius = round(place[2], 3), self.ball.radius
        if height != self._drawn[0]:
            cross = 0.012 * np.array([[[-1, 0, 0], [1, 0, 0]], [[0, -1, 0], [0, 1, 0]]])
            self._drop.points = np.vstack([[[height * UP, 0 * UP]], cross]) - (height - 0.001) * UP
        if radius != self._drawn[1]:
            self._label.position = (0.0, -0.8 * radius, 0.8 * radius)
            for arrow in self._arrows:
                arrow.position = (0.0, radius + BESIDE, 0.0)
        self._drawn = height, radius


def _arrow() -> tuple[Array, Array]:
    """Vertices and triangles of one along z: a profile, turned about that axis."""
    start, end = 0.0, 0.06
    profile = [(0.0, start), (0.005, start), (0.005, end - 0.025), (0.012, end - 0.025), (0.0, end)]
    turn = np.linspace(0.0, 2 * np.pi, 9)
    vertices = np.array([[r * np.cos(a), r * np.sin(a), z] for r, z in profile for a in turn])
    corners = np.arange(len(vertices)).reshape(len(profile), -1)[:-1, :-1].reshape(-1, 1)
    return vertices, (corners + np.array([0, 1, 10, 0, 10, 9])).reshape(-1, 3)
