"""Two-dimensional demonstrations, drawn with the mouse."""

import time
from contextlib import suppress
from typing import Any

import numpy as np

from lfd.errors import LfdError
from lfd.files import PathLike
from lfd.motion import Demonstrations
from lfd.robots.takes import Takes, collect_takes

_UNDO_KEYS = ("u", "backspace", "ctrl+z", "cmd+z")
_RESTING_PERIOD = 0.02  # seconds between the samples of a mouse that rests, and so sends no events


def record_mouse(path: PathLike | None = None) -> Demonstrations:
    """Open a window in which each stroke is a take of ``x`` and ``y``, from 0 to 1."""
    import matplotlib.pyplot as plt

    figure = plt.figure("lfd record", figsize=(6, 6))
    try:
        if figure.canvas.required_interactive_framework is None:
            raise LfdError(
                "Drawing needs a window, but Matplotlib has no display or no toolkit (install "
                "tkinter or PyQt6). Without one, record from a robot or from stdin."
            )
        with Takes(path, ["x", "y"]) as takes, suppress(KeyboardInterrupt):
            pad = Sketchpad(figure, takes)
            plt.show(block=True)
            pad.release()
    finally:
        plt.close(figure)
    return collect_takes(takes)


class Sketchpad:
    """Turns a figure's mouse and key events into takes."""

    def __init__(self, figure: Any, takes: Takes) -> None:
        self._takes, self._canvas = takes, figure.canvas
        self._axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1), aspect="equal")
        self._axes.set_navigate(False)
        self._stroke: list[tuple[float, float, float]] = []
        self._began = 0.0
        self._canvas.mpl_connect("button_press_event", self._press)
        self._canvas.mpl_connect("motion_notify_event", self._move)
        self._canvas.mpl_connect("button_release_event", self.release)
        self._canvas.mpl_connect("key_press_event", self._key)
        self._redraw()

    def release(self, _: object = None) -> None:
        """End the stroke. A click without a move is no demonstration."""
        if self._stroke:
            moved, n_takes = np.ptp(self._stroke, axis=0)[1:].any(), len(self._takes.finished)
            self._stroke = []
            self._takes.end_take()
            if not moved and len(self._takes.finished) > n_takes:
                self._takes.undo()
            self._redraw()

    def _press(self, event: Any) -> None:
        if event.button == 1 and event.inaxes is self._axes:
            self.release()
            self._began = time.perf_counter()
            self._axes.plot([], [], color="tab:red")
            self._add(0.0, event.xdata, event.ydata)

    def _move(self, event: Any) -> None:
        if self._stroke:
            now, (then, x, y) = time.perf_counter() - self._began, self._stroke[-1]
            rests = np.arange(then + _RESTING_PERIOD, now - _RESTING_PERIOD, _RESTING_PERIOD)
            for rested in rests.tolist():
                self._add(rested, x, y)
            self._add(now, *self._axes.transData.inverted().transform((event.x, event.y)).tolist())
            self._axes.lines[-1].set_data(*np.transpose(self._stroke)[1:])
            self._canvas.draw_idle()

    def _key(self, event: Any) -> None:
        if event.key in _UNDO_KEYS and not self._stroke:
            self._takes.undo()
            self._redraw()

    def _add(self, seconds: float, x: float, y: float) -> None:
        self._stroke.append((seconds, x, y))
        self._takes.add(seconds, [x, y])

    def _redraw(self) -> None:
        for line in list(self._axes.lines):
            line.remove()
        for take in self._takes.finished:
            self._axes.plot(*take.position.T, color="tab:blue", alpha=0.6)
        n_strokes = len(self._takes.finished)
        self._axes.set_title(f"Strokes: {n_strokes}. Drag to draw, U to undo, Q to finish.")
        self._canvas.draw_idle()
