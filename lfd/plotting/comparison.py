"""Several skills side by side, and tables of numbers as shaded grids."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lfd.errors import LfdError
from lfd.motion import Demos
from lfd.plotting import style
from lfd.plotting.channels import draw_channels, tighten
from lfd.plotting.figure_data import Scene
from lfd.plotting.paths import plot_path, spatial_channels
from lfd.primitives import MovementPrimitive

COMPARED_CHANNELS = 4
MAX_ROWS, MAX_COLUMNS = 60, 40


def plot_comparison(
    skills: Mapping[str, MovementPrimitive],
    *,
    demos: Demos | None = None,
    align: bool = True,
    figure: Figure | None = None,
) -> Figure:
    """A column for each skill, under its title: its path if it has one, and its busiest channels.

    Args:
        demos: Those that all the skills were fitted to, with this ``align``.
    """
    if not skills:
        raise LfdError("There are no skills to compare. Give {title: skill, ...}.")
    first = Scene.of(next(iter(skills.values())), demos=demos, align=align)
    names, plane = _busiest(first), _widest_plane(first)
    heights = [2.6] * bool(plane) + [1.1] * len(names)
    width, height = 0.8 + 3.0 * len(skills), 1.4 + 1.2 * sum(heights)
    figure = style.resize(figure, width, height)
    margins = {"left": 0.8 / width, "right": 1 - 0.15 / width, "wspace": 0.3, "hspace": 0.45}
    margins |= {"top": 1 - 0.65 / height, "bottom": 0.75 / height}
    axes = figure.subplots(
        len(heights), len(skills), squeeze=False, height_ratios=heights, gridspec_kw=margins
    )
    for (title, skill), column in zip(skills.items(), axes.T, strict=True):
        scene, panels = replace(Scene.of(skill), demos=first.demos), column[-len(names) :]
        if plane:
            plot_path(scene, plane, ax=column[0])
        draw_channels(scene, scene.columns(names), panels)
        tighten(panels, n_rows=len(panels))
        middle = column[0].get_position().intervalx.mean()
        figure.text(middle, 1 - 0.1 / height, title, ha="center", va="top", **style.TEXT)
    for row in axes[-len(names) :]:
        for ax in row[1:]:
            ax.sharey(row[0])
        row[0].autoscale_view()
    entries = style.legend_entries(axes.flat)
    figure.legend(*entries, loc="lower center", ncols=4, frameon=False, fontsize=8)
    return figure


def _busiest(scene: Scene) -> list[str]:
    """The channels that move the most for their spread, such as the working arm's of two."""
    learned = scene.learned[0]
    travel, spread = np.ptp(learned.mean, axis=0), learned.std.max(axis=0)
    share = travel / np.maximum(travel + spread, 1e-300)
    chosen = np.sort(np.argsort(-share, kind="stable")[:COMPARED_CHANNELS])
    return [scene.skill.channels[column] for column in chosen]


def _widest_plane(scene: Scene) -> list[str]:
    """The two axes along which the path extends farthest, if there is a path."""
    spatial = spatial_channels(scene.skill)
    extent = np.ptp(scene.learned[0].mean[:, scene.columns(spatial)], axis=0)
    return [spatial[index] for index in sorted(np.argsort(extent)[-2:])]


def plot_grid(
    values: ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    title: str = "",
    figure: Figure | None = None,
) -> Figure:
    """Numbers, shape (n_rows, n_columns), darker where they are larger; NaN stays blank."""
    table = np.asarray(values, dtype=float)
    shown = table[:MAX_ROWS, :MAX_COLUMNS]
    n_rows, n_columns = shown.shape
    if shown.size < table.size:
        title += f" (first {n_rows} rows and {n_columns} columns)"
    figure = style.resize(figure, 4.5 + 0.6 * n_columns, 2.8 + 0.28 * n_rows, "constrained")
    ax: style.Axes = figure.add_subplot()
    most = np.nanmax(shown, initial=1e-12)
    ax.imshow(shown, cmap="Blues", vmin=0.0, vmax=most, aspect="auto")
    text = style.TEXT | {"fontsize": 8}
    ax.set_yticks(range(n_rows), [style.shorten(name, 50) for name in rows[:n_rows]], **text)
    labels = [style.shorten(name, 30) for name in columns[:n_columns]]
    ax.set_xticks(range(n_columns), labels, rotation=35, ha="right", **text)
    for row, column in np.argwhere(np.isfinite(shown)):
        value = shown[row, column]
        color = "white" if value > 0.6 * most else "black"
        ax.text(column, row, f"{value:.3f}", ha="center", va="center", color=color, **text)
    figure.suptitle(title, **style.TEXT | {"fontsize": 10})
    return figure
