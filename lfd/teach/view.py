"""The 3-D view: the robot, the demos, what was learned and the motion."""

from __future__ import annotations

from typing import Any

import numpy as np
import viser.transforms

from lfd.arrays import Array
from lfd.kinematics.description import mujoco
from lfd.motion.resampling import arc_length, linear
from lfd.plotting.figure_data import MAX_DEMOS
from lfd.teach.band import band
from lfd.teach.model_state import PHASE, ModelState
from lfd.teach.planner import Motion
from lfd.teach.server import LocalServer
from lfd.teach.workcell import Point, Workcell

DEMO, LEARNED, MOTION = (225, 228, 235), (70, 170, 255), (255, 125, 20)
GRIP, VIA, OBSTACLE = (20, 220, 140), (255, 205, 30), (190, 90, 200)
KEYPOINT, TARGET, SHOWN = (255, 255, 255), (90, 220, 235), (255, 110, 190)

# The camera's place and what it looks at, for demos straight ahead of the arm.
_OBLIQUE = np.array([[1.55, 0.3, 0.8], [0.38, 0.0, 0.26]])
_FROM_ABOVE = np.array([[1.0, 0.0, 0.7], [0.44, 0.0, 0.1]])
_FIELD = 0.76  # radians, top to bottom
_TABLE, _GRID = (52, 58, 68), (95, 104, 118)  # dark, so that thin lines stand out
_DARKEST = 125  # of any other part, so that the fingers show
_LAST_GROUP = 2  # of geoms; MuJoCo's own viewer hides the later ones, which serve collisions


class View:
    """Draws what it is given, and knows nothing of why."""

    def __init__(self, server: LocalServer, cell: Workcell) -> None:
        self._server, self._size, model = server, cell.size, cell.sim.model
        self._scene = scene = server.scene
        scene.configure_environment_map("city", environment_intensity=0.55)
        scene.add_grid(
            "/grid", cell.size, 1.2 * cell.size, cell_size=0.1, section_size=10.0,
            position=(0.3 * cell.size, 0.0, 0.0005), cell_color=_GRID, section_color=_GRID,
            cell_thickness=0.8, shadow_opacity=0.0,
        )  # fmt: skip
        self._bodies = [scene.add_frame(f"/arm/{n}", show_axes=False) for n in range(model.nbody)]
        for geom in map(model.geom, range(model.ngeom)):
            if geom.group[0] <= _LAST_GROUP or geom.name.endswith("table"):
                self._add_shape(model, geom)
        self._motion = self._lines("/motion", [], MOTION, 4.0)
        self._trail = self._lines("/trail", [], GRIP, 3.0)
        self._demo = self._lines("/demo", [], SHOWN, 4.0)
        self._keypoints: dict[tuple[int, str], Any] = {}
        self._poses, self._n_places = np.zeros((model.nbody, 7)), 0

    def face(self, model: ModelState | None) -> None:
        """Turn every camera to the demos."""
        x, y, _ = model.line(model.demos[0]).mean(axis=0) if model else (1.0, 0.0, 0.0)
        view = self._size * (_FROM_ABOVE if model and model.space.flat else _OBLIQUE)
        eye, middle = viser.transforms.SO3.from_z_radians(np.arctan2(y, x)).apply(view)
        cameras: list[Any] = [client.camera for client in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position, camera.look_at, camera.fov = eye, middle, _FIELD

    def show_arm(self, poses: Array) -> None:
        """Move the bodies that have moved."""
        for index in np.flatnonzero(np.abs(poses - self._poses).max(axis=1) > 1e-4):
            self._bodies[index].position, self._bodies[index].wxyz = np.split(poses[index], [3])
            self._poses[index] = poses[index]

    def show_model(self, model: ModelState | None) -> None:
        """The demos, and each mode's mean inside a band that holds 95% in every direction."""
        self._scene.remove_by_name("/model")
        if not model:
            return
        self._scene.add_frame("/model", show_axes=False)
        shown = model.demos[:: 1 + (len(model.demos) - 1) // MAX_DEMOS]
        self._lines("/model/demos", [model.line(demo) for demo in shown], DEMO, 1.0)
        for index, (mean, covariance) in enumerate(model.bands()):
            self._scene.add_point_cloud(  # beads, which show where the motion lies on the mean
                f"/model/mean{index}", _space_evenly(mean, 0.03 * self._size), LEARNED,
                point_size=0.0085 * self._size, point_shape="circle", precision="float32",
            )  # fmt: skip
            self._scene.add_mesh_simple(
                f"/model/spread{index}", *band(mean, covariance), color=LEARNED,
                opacity=0.2, cast_shadow=False, receive_shadow=False,
            )  # fmt: skip

    def show_motion(self, motion: Motion | None) -> None:
        """The requested path and its keypoints; none rather than one that misses the request."""
        self._motion.points = _segments([motion.points(PHASE)] if motion else [])
        places = motion.keypoints if motion else {}
        for key in self._keypoints.keys() - places.keys():
            self._keypoints.pop(key).remove()
        for key, place in places.items():
            if key not in self._keypoints:
                self._keypoints[key] = self._add_keypoint(*key)
            self._keypoints[key].position = place

    def show_demo(self, line: Array | None) -> None:
        """One demo, picked out from the others."""
        self._demo.points = _segments([] if line is None else [line])

    def show_trail(self, places: list[Point]) -> None:
        """Where the gripper has been during a take."""
        if len(places) != self._n_places:
            self._n_places = len(places)
            self._trail.points = _segments([np.reshape(places, (-1, 3))])

    def _add_keypoint(self, number: int, kind: str) -> Any:
        name = f"/keypoint{number}{kind}"
        mark = self._scene.add_icosphere(name, 0.008, KEYPOINT, subdivisions=1)
        if kind != "corner":  # which is plain to see
            beside = (0.0, 0.03, 0.0)
            self._scene.add_label(f"{name}/label", kind, position=beside, anchor="center-left")
        return mark

    def _lines(self, name: str, lines: list[Array], color: Any, pixels: float) -> Any:
        return self._scene.add_line_segments(
            name, _segments(lines), color, thickness=pixels, thickness_units="screen"
        )

    def _add_shape(self, model: Any, geom: Any) -> None:
        name, (radius, half, _) = f"/arm/{geom.bodyid[0]}/{geom.id}", geom.size.tolist()
        rgb = 255 * (model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba)[:3] + 1e-3
        lit = (rgb * max(_DARKEST / rgb.max(), 1.0)).astype(np.uint8)
        color = _TABLE if geom.name.endswith("table") else lit
        scene, placed = self._scene, {"color": color, "position": geom.pos, "wxyz": geom.quat}
        kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_")
        if kind == "MESH":
            mesh = model.mesh(geom.dataid[0])
            vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
            faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
            scene.add_mesh_simple(name, vertices, faces, flat_shading=True, **placed)
        elif kind == "BOX":
            scene.add_box(name, dimensions=2 * geom.size, **placed)
        elif kind in ("SPHERE", "ELLIPSOID"):
            scene.add_icosphere(name, scale=radius if kind == "SPHERE" else geom.size, **placed)
        elif kind in ("CYLINDER", "CAPSULE"):
            scene.add_cylinder(name, radius, 2 * half, **placed)
            for end in (-half, half) if kind == "CAPSULE" else ():
                scene.add_icosphere(f"{name}/{end}", radius, color, position=(0, 0, end))


def _space_evenly(line: Array, spacing: float) -> Array:
    along = arc_length(line, padding=1e-12)
    return linear(along, line, np.linspace(0.0, along[-1], 2 + int(along[-1] / spacing)))


def _segments(lines: list[Array]) -> Array:
    pairs = [np.stack([line[:-1], line[1:]], axis=1) for line in lines]
    return np.concatenate([np.empty((0, 2, 3)), *pairs])
