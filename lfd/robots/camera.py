"""Films of the simulator. Frames are ray cast, so they need no display and no OpenGL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from lfd.arrays import Array
from lfd.errors import LfdError
from lfd.files import PathLike, atomic
from lfd.kinematics.description import mujoco
from lfd.progress import track
from lfd.robots.robot import Robot
from lfd.robots.scenery import TRACE
from lfd.robots.simulator import SimulatedArm, every

FRAME_TIME = 0.08
MAX_FRAMES = 750
"""A longer film is sped up to this many frames."""

_BACKGROUND = (0.97, 0.975, 0.985)
_LIGHT = np.array([0.5, -0.25, 0.83])
_HALF_HEIGHT = 0.3  # of the picture, over the distance to it


class Camera:
    """A fixed view of a model, from the angle and distance that the model suggests."""

    def __init__(self, model: Any, size: tuple[int, int] = (480, 360)) -> None:
        self._model, self._data, self._size = model, mujoco.MjData(model), size
        azimuth, elevation = np.radians([model.vis.global_.azimuth, model.vis.global_.elevation])
        ahead = np.array(
            [
                np.cos(azimuth) * np.cos(elevation),
                np.sin(azimuth) * np.cos(elevation),
                np.sin(elevation),
            ]
        )
        right = np.array([np.sin(azimuth), -np.cos(azimuth), 0.0])
        self._eye = model.stat.center - 1.8 * model.stat.extent * ahead
        self._axes = np.array([right, np.cross(ahead, right), ahead])
        # Four rays a pixel smooth the edges.
        across, down = (np.linspace(-1, 1, 2 * n) * _HALF_HEIGHT * n / size[1] for n in size)
        rays = ahead + across[:, None] * right + down[:, None, None] * self._axes[1]
        self._rays = (rays / np.linalg.norm(rays, axis=2, keepdims=True)).reshape(-1, 3)
        colours = model.geom_rgba.copy()
        dressed = model.geom_matid >= 0
        colours[dressed] = model.mat_rgba[model.geom_matid[dressed]]
        self._colours = 255 * np.vstack([colours[:, :3], _BACKGROUND]).astype(np.float32)

    def pixels(self, points: Array) -> Array:
        """Where points of shape (n, 3) appear in a picture, for drawing over it."""
        seen = (points - self._eye) @ self._axes.T
        return np.asarray(
            (seen[:, :2] / seen[:, 2:] * self._size[1] / _HALF_HEIGHT + self._size) / 2
        )

    def picture(self, qpos: Array) -> Image.Image:
        """The scene in this state."""
        self._data.qpos[:] = qpos
        mujoco.mj_fwdPosition(self._model, self._data)
        n_rays = len(self._rays)
        geoms, distances = np.empty(n_rays, np.int32), np.empty(n_rays)
        normals = np.empty((n_rays, 3))
        mujoco.mj_multiRay(
            *(self._model, self._data, self._eye, self._rays.ravel(), None, True, -1),
            *(geoms, distances, normals.ravel(), n_rays, mujoco.mjMAXVAL),
        )
        brightness = np.where(geoms < 0, 1.0, 0.68 + 0.32 * (normals @ _LIGHT)).astype(np.float32)
        pixels = (self._colours.take(geoms, axis=0) * brightness[:, None]).astype(np.uint8)
        return Image.fromarray(pixels.reshape(2 * self._size[1], -1, 3)).reduce(2)


@contextmanager
def film(arm: Robot, path: PathLike) -> Iterator[None]:
    """Save what the arm does in this block as a GIF, also if the block ends in an error."""
    if not isinstance(arm, SimulatedArm):
        raise LfdError(f"Only the simulator can be filmed, not a {type(arm).__name__}.")
    if Path(path).suffix.lower() != ".gif":
        raise LfdError(f"A film is saved as a .gif, not as {path}.")
    states: list[Array] = []
    watcher = every(FRAME_TIME, arm, lambda: states.append(arm.data.qpos.copy()))
    arm.watchers.append(watcher)
    try:
        yield
    finally:
        arm.watchers.remove(watcher)
        if len(states) > 1:
            camera, shown = Camera(arm.staged_model()), states[:: 1 + len(states) // MAX_FRAMES]
            pictures = [camera.picture(state) for state in track(shown, "Filming")]
            trace, colour = camera.pixels(arm.scenery.trace), tuple(int(255 * c) for c in TRACE[:3])
            for picture in pictures if len(trace) > 1 else ():
                ImageDraw.Draw(picture).line(trace.ravel().tolist(), fill=colour, width=2)
            save_gif(pictures, path)


def save_gif(pictures: list[Image.Image], path: PathLike) -> None:
    """One palette for all frames keeps the still parts identical, and so the file small."""
    samples = [np.asarray(picture) for picture in pictures[:: 1 + len(pictures) // 6]]
    palette = Image.fromarray(np.vstack(samples)).quantize(96, Image.Quantize.MAXCOVERAGE)
    first, *rest = (p.quantize(palette=palette, dither=Image.Dither.NONE) for p in pictures)
    with atomic(path) as scratch:
        first.save(scratch, save_all=True, append_images=rest, duration=1000 * FRAME_TIME, loop=0)
