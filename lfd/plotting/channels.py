"""Channels over time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError
from lfd.model import Prediction
from lfd.plotting import style
from lfd.plotting.figure_data import Scene
from lfd.plotting.style import Axes
from lfd.primitives import MovementPrimitive

MAX_CHANNELS = 64


def plot_channel(
    skill: MovementPrimitive | Scene, channel: str, *, ax: Axes | None = None, **shown: Any
) -> Axes:
    """One channel over time: demos, mean, band and via-points. ``shown`` goes to ``Scene.of``."""
    scene = Scene.of(skill, **shown)
    columns, ax = scene.columns(channel), style.axes_or_new(ax)
    draw_channels(scene, columns, [ax])
    return ax


def plot_channels(
    skill: MovementPrimitive | Scene,
    channels: Sequence[str] | None = None,
    *,
    ax: Sequence[Axes] | None = None,
    **shown: Any,
) -> list[Axes]:
    """All channels or some, each on its own axes. ``shown`` goes to ``Scene.of``."""
    scene = Scene.of(skill, **shown)
    columns = scene.columns(scene.skill.channels if channels is None else channels)
    if ax is None:
        n_rows, n_columns = grid(len(columns))
        figure = style.new_figure(4.5 * n_columns, 1 + 1.3 * n_rows, layout="constrained")
        axes = [figure.add_subplot(n_rows, n_columns, n + 1) for n in range(len(columns))]
    else:
        axes = list(np.ravel(np.array(ax, dtype=object)))
    if len(axes) < len(columns):
        raise LfdError(f"{len(columns)} channels need as many axes, but ax holds {len(axes)}.")
    draw_channels(scene, columns, axes[: len(columns)])
    return axes


def grid(n_panels: int) -> tuple[int, int]:
    """Rows and columns for wide, flat panels."""
    n_columns = max(1, math.ceil(math.sqrt(n_panels) / 2))
    return math.ceil(n_panels / n_columns), n_columns


def draw_channels(scene: Scene, columns: Sequence[int], axes: Sequence[Axes]) -> None:
    """Draw each column on its axes."""
    time, requested = scene.timing.time_at(scene.phase), scene.requested
    demo_times = [np.interp(demo.at, scene.phase, time) for demo in scene.demos]
    for column, ax in zip(columns, axes, strict=True):
        demos = zip(demo_times, scene.demos, strict=True)
        style.draw_lines(
            ax, [np.c_[at, demo.position[:, column]] for at, demo in demos], style.DEMOS
        )
        for learned in scene.learned:
            ax.plot(time, learned.mean[:, column], **style.MEAN)
            ax.fill_between(time, *_band(learned, column), **style.SPREAD)
        for keypoint in scene.skill.keypoints:
            begin, end = np.interp([keypoint.phase, keypoint.until], scene.phase, time)
            ax.axvspan(begin, end, **style.KEYPOINT_SPAN)
            if ax is axes[0] and len(scene.skill.keypoints) <= style.MAX_LABELS:
                above = {"xycoords": ax.get_xaxis_transform(), "va": "top", "rotation": 90}
                ax.annotate(
                    keypoint.kind, (begin, 0.98), ha="right", **above, **style.KEYPOINT_TEXT
                )
        style.draw_lines(
            ax, [np.c_[m.at, m.position[:, column]] for m in scene.motions], style.OTHERS
        )
        if requested:
            ax.plot(time, requested.position[:, column], **style.REQUESTED)
            if requested.spread:
                edges = [np.c_[time, edge] for edge in _band(requested.spread, column)]
                style.draw_lines(ax, edges, style.POSTERIOR_SPREAD)
            values = requested.via.position[:, column]
            if not np.isnan(values).all():
                ax.plot(scene.timing.time_at(requested.via.at), values, **style.VIA)
        ax.margins(0.02, 0.08)
        style.finish(ax, "time (s)", scene.skill.channels[column])


def tighten(axes: Sequence[Axes], n_columns: int) -> None:
    """Fixed places for the labels, which spares measuring the ticks; time only at the bottom."""
    named_above = max(len(ax.get_ylabel()) for ax in axes) > 10
    for index, ax in enumerate(axes):
        if named_above:
            ax.set_title(ax.get_ylabel(), loc="right", y=1, pad=2, **style.TEXT)
            ax.set_ylabel("")
        else:
            ax.set_title("", y=1)
        inches = ax.get_position().width * ax.figure.get_figwidth()
        ax.yaxis.set_label_coords(-0.55 / inches, 0.5)
        if index + n_columns < len(axes):
            ax.set_xlabel("")
            ax.xaxis.set_label_coords(0.5, 0.0)
            ax.tick_params(labelbottom=False)


def _band(prediction: Prediction, column: int) -> tuple[Array, Array]:
    mean, reach = prediction.mean[:, column], style.BAND * prediction.std[:, column]
    return mean - reach, mean + reach
