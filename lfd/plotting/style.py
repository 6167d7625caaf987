"""The look that all figures share. No global setting of Matplotlib is changed."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lfd.arrays import Array
from lfd.errors import LfdError

Axes: TypeAlias = Any  # of two or of three dimensions

# From the palette of Okabe and Ito, which colour-blind readers can tell apart.
LEARNED, MOTION, OTHER, DEMO = "#0072B2", "#D55E00", "#009E73", "#777777"
BAND = 1.96
"""Standard deviations to each side, which hold 95% of a channel's values."""

TEXT: dict[str, Any] = {"fontsize": 9, "parse_math": False, "usetex": False}
"""For users' text, which is never read as mathematics."""

DEMOS = {"color": DEMO, "linewidth": 0.6, "alpha": 0.7, "zorder": 2, "label": "demonstrations"}
MEAN = {"color": LEARNED, "linewidth": 1.6, "zorder": 3, "label": "learned mean"}
OTHERS = {"color": OTHER, "linewidth": 0.9, "zorder": 4, "label": "other motions"}
REQUESTED = {"color": MOTION, "linewidth": 1.9, "zorder": 5, "label": "motion"}
VIA = {
    "marker": "o",
    "markersize": 6,
    "linestyle": "none",
    "color": "black",
    "markeredgecolor": "white",
    "zorder": 6,
    "label": "via-points",
}
KEYPOINT = VIA | {"marker": "D", "markersize": 5, "color": "#CC79A7", "label": "keypoints"}
KEYPOINT_SPAN = {"color": "#CC79A7", "alpha": 0.25, "linewidth": 1, "zorder": 0}
KEYPOINT_TEXT = {"color": "#8E4A70", "fontsize": 8, "zorder": 6}
MAX_LABELS = 12  # keypoints; the names of more would hide the plot
OBSTACLES = {"facecolor": "0.25", "linewidth": 0, "zorder": 1, "label": "obstacles"}
SPREAD = {"color": LEARNED, "alpha": 0.17, "linewidth": 0, "label": "95% band"}
POSTERIOR_SPREAD = {
    "color": MOTION,
    "linewidth": 0.7,
    "linestyle": "--",
    "zorder": 4,
    "label": "95% band, given the via-points",
}


class _TicksInView(MaxNLocator):
    """Without the tick beyond each end, which is never drawn but takes as long to make."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks, slack = np.asarray(super().tick_values(vmin, vmax)), 1e-9 * abs(vmax - vmin)
        return ticks[(ticks >= min(vmin, vmax) - slack) & (ticks <= max(vmin, vmax) + slack)]


def new_figure(width: float, height: float, **options: Any) -> Figure:
    """A figure that ``pyplot.show`` knows of, sized in inches."""
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), **options)


def resize(figure: Figure | None, width: float, height: float, layout: Any = None) -> Figure:
    """The caller's empty figure or a new one, of this size in inches."""
    figure = figure or new_figure(width, height)
    figure.set_size_inches(width, height)
    figure.set_layout_engine(layout or "none")
    return figure


def axes_or_new(ax: Axes | None, n_dims: int = 2) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        figure = new_figure(5.5, 4.0, layout="constrained")
        return figure.add_subplot(projection="3d" if n_dims == 3 else None)
    if (ax.name == "3d") != (n_dims == 3):
        raise LfdError(
            f"This plot has {n_dims} dimensions, but ax has not. For three, make it with "
            "add_subplot(projection='3d'); for two, name two channels."
        )
    return ax


def finish(ax: Axes, *labels: str) -> None:
    """Light axes with few ticks, and their labels."""
    axes = (ax.xaxis, ax.yaxis, ax.zaxis) if ax.name == "3d" else (ax.xaxis, ax.yaxis)
    for axis, label in zip(axes, labels, strict=True):
        axis.set_label_text(shorten(label), **TEXT)
        axis.set_major_locator(_TicksInView(4, steps=[1, 2, 5, 10]))
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)


def draw_lines(ax: Axes, curves: Sequence[Array], style: dict[str, Any]) -> None:
    """Curves of shape (n_steps, n_dims) as one artist, which is far cheaper than one each."""
    if not curves:
        return
    if ax.name == "3d":
        gap = np.full((1, 3), np.nan)
        ax.plot(*np.vstack([part for curve in curves for part in (curve, gap)]).T, **style)
    else:
        ax.add_collection(LineCollection(curves, **style))
        ax.autoscale_view()


def legend_entries(axes: Iterable[Axes]) -> tuple[list[Any], list[str]]:
    """The handles and labels of these axes, each label once."""
    entries: dict[str, Any] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    return list(entries.values()), list(entries)


def tint(color: str, strength: float) -> tuple[float, ...]:
    """An opaque, paler shade, for shapes that overlap."""
    return tuple(1 - strength * (1 - value) for value in to_rgb(color))


def ellipses(centers: Array, covariances: Array, directions: Array) -> Array:
    """Covariance ellipses at ``BAND`` deviations, shape (n, n_directions, n_dims)."""
    variances, axes = np.linalg.eigh(covariances)
    roots = axes * np.sqrt(np.maximum(variances, 0.0))[:, None] @ axes.swapaxes(1, 2)
    return np.asarray(centers[:, None] + BAND * directions @ roots)


def circle(n_points: int) -> Array:
    """A closed unit circle, shape (n_points, 2)."""
    angle = np.linspace(0.0, 2 * np.pi, n_points)
    return np.column_stack([np.cos(angle), np.sin(angle)])


def shorten(text: str, most: int = 40) -> str:
    """The text, or its end, which is what tells channels with a shared prefix apart."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else "…" + text[1 - most :]
