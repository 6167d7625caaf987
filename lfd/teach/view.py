"""The 3-D view: the arm, the demos, what was learned, the motion and the handles."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import viser
import viser.transforms

from lfd.arrays import Array
from lfd.plotting.figure_data import MAX_DEMOS
from lfd.teach.band import band
from lfd.teach.model_state import ModelState
from lfd.teach.server import LocalServer
from lfd.teach.spaces import Point, as_point

DEMO, LEARNED, MOTION = (225, 228, 235), (70, 170, 255), (255, 125, 20)
GRIP, VIA, OBSTACLE = (20, 220, 140), (255, 205, 30), (190, 90, 200)

# The camera's place and what it looks at, for demos straight ahead of the arm.
_OBLIQUE = np.array([[1.55, 0.5, 0.8], [0.36, 0.0, 0.33]])
_FROM_ABOVE = np.array([[1.0, 0.0, 0.7], [0.44, 0.0, 0.1]])
_FIELD = 0.76  # radians, top to bottom
_TABLE, _GRID = (52, 58, 68), (95, 104, 118)  # dark, so that thin lines stand out
_DARKEST = 125  # of any other part, so that the fingers show


class View:
    """Draws what it is given, and knows nothing of why."""

    def __init__(self, server: LocalServer, model: Any) -> None:
        self._server = server
        self._scene = scene = server.scene
        scene.configure_environment_map("city", environment_intensity=0.55)
        scene.add_grid(
            "/grid", 1.0, 1.2, cell_size=0.1, section_size=10.0, position=(0.3, 0.0, 0.0005),
            cell_color=_GRID, section_color=_GRID, cell_thickness=0.8, shadow_opacity=0.0,
        )  # fmt: skip
        self._bodies = [scene.add_frame(f"/arm/{n}", show_axes=False) for n in range(model.nbody)]
        for index in range(model.ngeom):
            self._add_shape(model.geom(index))
        self._motion = self._lines("/motion", [], MOTION, 5.0)
        self._trail = self._lines("/trail", [], GRIP, 3.0)
        self._poses, self._n_places = np.zeros((model.nbody, 7)), 0

    def face(self, model_state: ModelState | None) -> None:
        """Turn every camera to the demos."""
        x, y, _ = (
            model_state.line(model_state.demos[0]).mean(axis=0) if model_state else (1.0, 0.0, 0.0)
        )
        view = _FROM_ABOVE if model_state and model_state.space.flat else _OBLIQUE
        turn = viser.transforms.SO3.from_z_radians(np.arctan2(y, x))
        cameras: list[Any] = [client.camera for client in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position, camera.look_at, camera.fov = *(turn @ view), _FIELD

    def show_arm(self, poses: Array) -> None:
        """Move the bodies that have moved."""
        for index in np.flatnonzero(np.abs(poses - self._poses).max(axis=1) > 1e-4):
            self._bodies[index].position, self._bodies[index].wxyz = np.split(poses[index], [3])
            self._poses[index] = poses[index]

    def show_model_state(self, model_state: ModelState | None) -> None:
        """The demos, and each mode's mean inside a band that holds 95% in every direction."""
        self._scene.remove_by_name("/model_state")
        if not model_state:
            return
        self._scene.add_frame("/model_state", show_axes=False)
        shown = model_state.demos[:: 1 + (len(model_state.demos) - 1) // MAX_DEMOS]
        self._lines("/model_state/demos", [model_state.line(demo) for demo in shown], DEMO, 1.0)
        for index, (mean, covariance) in enumerate(model_state.bands()):
            self._lines(f"/model_state/mean{index}", [mean], LEARNED, 2.5)
            self._scene.add_mesh_simple(
                f"/model_state/spread{index}", *band(mean, covariance), color=LEARNED,
                opacity=0.2, cast_shadow=False, receive_shadow=False,
            )  # fmt: skip

    def show_motion(self, line: Array | None) -> None:
        """The requested path; none at all rather than one that does not meet the request."""
        self._motion.points = _segments([] if line is None else [line])

    def show_trail(self, places: list[Point]) -> None:
        """Where the gripper has been during a take."""
        if len(places) != self._n_places:
            self._n_places = len(places)
            self._trail.points = _segments([np.reshape(places, (-1, 3))])

    def _lines(self, name: str, lines: list[Array], color: Any, pixels: float) -> Any:
        return self._scene.add_line_segments(
            name, _segments(lines), color, thickness=pixels, thickness_units="screen"
        )

    def _add_shape(self, geom: Any) -> None:
        name, (radius, half, _) = f"/arm/{geom.bodyid[0]}/{geom.id}", geom.size.tolist()
        rgb = 255 * geom.rgba[:3]
        lit = (rgb * max(_DARKEST / rgb.max(), 1.0)).astype(np.uint8)
        color = _TABLE if geom.name == "table" else lit
        placed = {"color": color, "position": geom.pos, "wxyz": geom.quat}
        if geom.type[0] == int(mujoco.mjtGeom.mjGEOM_BOX):
            self._scene.add_box(name, dimensions=2 * geom.size, **placed)
            return
        self._scene.add_cylinder(name, radius, 2 * half, **placed)
        if geom.type[0] == int(mujoco.mjtGeom.mjGEOM_CAPSULE):
            for end in (-half, half):
                self._scene.add_icosphere(f"{name}/{end}", radius, color, position=(0, 0, end))


class Handle:
    """A ball that is dragged freely, inside arrows that drag it along one axis or in one plane.

    Args:
        moved: Called on the server's thread with each new place.
    """

    def __init__(
        self,
        server: LocalServer,
        name: str,
        place: Point,
        moved: Callable[[Point], None],
        *,
        flat: bool = False,
        **look: Any,
    ) -> None:
        self._moved, self._held, self._offset = moved, False, np.zeros(3)
        self._arrows = server.scene.add_transform_controls(
            name, 0.11, line_width=3.0, active_axes=(True, True, not flat), position=place,
            disable_rotations=True, depth_test=False,
        )  # fmt: skip
        self._ball = server.scene.add_icosphere(f"{name}/ball", **look)
        self._arrows.on_update(self._by_arrow)
        self._ball.on_drag(self._by_ball)
        self._flat = flat

    def show(self, place: Point, *, radius: float | None = None, visible: bool = True) -> None:
        """Go to a place, unless the mouse is holding it."""
        if not self._held and not np.allclose(self._arrows.position, place):
            self._arrows.position = place
        self._arrows.visible = visible
        if radius:
            self._ball.radius = radius

    def remove(self) -> None:
        """Leave the view."""
        self._arrows.remove()

    # Coroutines, because viser runs plain functions in a pool, where they overtake each other.
    async def _by_arrow(self, event: viser.TransformControlsEvent) -> None:
        self._held = event.phase != "end"
        self._moved(as_point(self._arrows.position))

    async def _by_ball(self, event: viser.SceneNodeDragEvent[Any]) -> None:
        self._held, pointer = event.phase != "end", np.array(event.end_position)
        if self._flat:  # where the line of sight meets the plane
            eye, height = event.client.camera.position, self._arrows.position[2]
            pointer = eye + (pointer - eye) * (height - eye[2]) / ((pointer - eye)[2] or 1.0)
        if event.phase == "start":
            grabbed = pointer if self._flat else np.array(event.start_position)
            self._offset = self._arrows.position - grabbed
        self._arrows.position = pointer + self._offset
        self._moved(as_point(self._arrows.position))


def _segments(lines: list[Array]) -> Array:
    pairs = [np.stack([line[:-1], line[1:]], axis=1) for line in lines]
    return np.concatenate([np.empty((0, 2, 3)), *pairs])
