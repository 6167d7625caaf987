"""Channels over time."""

import math
from collections.abc import Iterable, Sequence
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
_LINE = 9  # points from one line of small text to the next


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
        curves = [np.column_stack([at, demo.position[:, column]]) for at, demo in demos]
        style.draw_lines(ax, curves, scene.demo_style)
        for learned in scene.learned:
            ax.plot(time, learned.mean[:, column], **style.MEAN)
            ax.fill_between(time, *_band(learned, column), **style.SPREAD)
        _draw_keypoints(ax, scene, time, labelled=ax is axes[0])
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


def _draw_keypoints(ax: Axes, scene: Scene, time: Array, labelled: bool) -> None:
    """A bar for each, with its kind above the axes; neighbours take turns between two lines."""
    if not (keypoints := scene.skill.keypoints):
        return
    spans = np.interp([(each.phase, each.until) for each in keypoints], scene.phase, time)
    full_height = ax.get_xaxis_transform()
    bars = np.column_stack([spans[:, 0], np.diff(spans)])
    ax.broken_barh(bars, (0, 1), transform=full_height, **style.KEYPOINT_SPAN)
    if labelled and len(keypoints) <= style.MAX_LABELS:
        lowest = _LINE * _has_long_names(scene.skill.channels)
        for index, (keypoint, span) in enumerate(zip(keypoints, spans, strict=True)):
            offset = 0, 2 + lowest + _LINE * (index % 2)
            place = {"xycoords": full_height, "textcoords": "offset points", "ha": "center"}
            ax.annotate(keypoint.kind, (span.mean(), 1), offset, **place, **style.KEYPOINT_TEXT)


def _has_long_names(names: Iterable[str]) -> bool:
    """Whether they stand above their panels, and not beside them."""
    return max(map(len, names)) > 10


def tighten(axes: Sequence[Axes], n_rows: int) -> None:
    """Fix the labels of panels that fill columns, which spares measuring the ticks.

    Only the bottom panel of each column shows the time.
    """
    named_above = _has_long_names(ax.get_ylabel() for ax in axes)
    for index, ax in enumerate(axes, start=1):
        if named_above:
            ax.set_title(ax.get_ylabel(), loc="right", y=1, pad=2, **style.TEXT)
            ax.set_ylabel("")
        else:
            ax.set_title("", y=1)
        inches = ax.get_position().width * ax.figure.get_figwidth()
        ax.yaxis.set_label_coords(-0.55 / inches, 0.5)
        if index % n_rows and index < len(axes):
            ax.xaxis.set_visible(False)
        else:
            ax.xaxis.get_major_locator().set_params(nbins=6)


def _band(prediction: Prediction, column: int) -> tuple[Array, Array]:
    mean, reach = prediction.mean[:, column], style.BAND * prediction.std[:, column]
    return mean - reach, mean + reach
