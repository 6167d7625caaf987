"""MuJoCo's viewer, opened and closed so that it cannot take the program down with it."""

import sys
import threading
import warnings
from itertools import pairwise
from typing import Any

import numpy as np

from lfd.errors import warn
from lfd.kinematics.description import mujoco
from lfd.robots.scenery import TRACE, Geom, Scenery


class Window:
    """A live view of a simulation. Where none can be opened, it warns and shows nothing."""

    def __init__(self, model: Any, data: Any) -> None:
        from mujoco import viewer

        self._viewer, others = None, set(threading.enumerate())
        try:
            if sys.platform != "darwin":  # there, only mjpython's own thread may open windows
                _try_display(viewer.glfw)
            self._viewer = viewer.launch_passive(model, data, show_left_ui=False)
        except RuntimeError as error:
            warn(f"The simulation runs without a window: {error}.")
        self._threads = set(threading.enumerate()) - others

    def draw(self, scenery: Scenery) -> None:
        """Show shapes and a trace beside the model, in place of any before."""
        if self._viewer:
            with self._viewer.lock():
                draw(self._viewer.user_scn, scenery)

    def refresh(self) -> None:
        """Show the present state, and take over what was changed with the viewer's sliders."""
        if self._viewer:
            self._viewer.sync()

    def close(self) -> None:
        """Also wait for the viewer's thread; Python hangs if it exits while that still draws."""
        if self._viewer:
            self._viewer.close()
        for thread in self._threads:
            thread.join(5.0)


def draw(scene: Any, scenery: Scenery) -> None:
    """Fill a ``mujoco.MjvScene``."""
    geoms, blank = scene.geoms, (np.zeros(3), np.zeros(3), np.eye(3))
    segments = [Geom(mujoco.mjtGeom.mjGEOM_CAPSULE, *blank, TRACE)] * (len(scenery.trace) - 1)
    shown = [*segments, *scenery.geoms][: scene.maxgeom]
    for slot, geom in zip(geoms, shown, strict=False):
        colour = np.array(geom.rgba, dtype=np.float32)
        mujoco.mjv_initGeom(slot, geom.type, geom.size, geom.pos, geom.axes.ravel(), colour)
    for slot, (start, end) in zip(geoms, pairwise(scenery.trace), strict=False):
        mujoco.mjv_connector(slot, mujoco.mjtGeom.mjGEOM_CAPSULE, 0.002, start, end)
    scene.ngeom = len(shown)


def _try_display(glfw: Any) -> None:
    """The viewer itself ends the whole process if it gets no window."""
    with warnings.catch_warnings(action="ignore"):
        works = glfw.init()
        if works:
            glfw.window_hint(glfw.VISIBLE, False)
            works = bool(glfw.create_window(1, 1, "", None, None))
            glfw.terminate()
    if not works:
        raise RuntimeError("the display cannot be opened, or has no OpenGL")
