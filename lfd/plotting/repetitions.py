"""Long recordings, and where ``split`` cuts them."""

import numpy as np
from matplotlib.figure import Figure

from lfd.motion import Demonstrations, Demos
from lfd.plotting import style
from lfd.preprocessing import find_repetitions

_MAX_TAKES, _MAX_CHANNELS, _MAX_POINTS = 12, 6, 20_000


def plot_repetitions(demos: Demos, *, figure: Figure | None = None) -> Figure:
    """Each recording's widest channels over time, with its repetitions and broken-off tries."""
    demos = Demonstrations(demos)[:_MAX_TAKES]
    figure = style.resize(figure, 12, 0.8 + 1.8 * len(demos), "constrained")
    for index, demo in enumerate(demos):
        ax: style.Axes = figure.add_subplot(len(demos), 1, index + 1)
        rows = slice(None, None, 1 + len(demo) // _MAX_POINTS)
        for column in np.sort(np.argsort(-np.ptp(demo.position, axis=0))[:_MAX_CHANNELS]):
            moved = demo.position[rows, column] - demo.position[0, column]
            line = {"color": f"C{column}", "label": style.shorten(demo.channels[column])}
            ax.plot(demo.time[rows], moved, linewidth=0.9, **line)
        looks = (style.OTHER, "repetition"), (style.MOTION, "broken off")
        for spans, (color, label) in zip(find_repetitions(demo), looks, strict=True):
            if len(spans):
                bars = np.column_stack([spans[:, 0], np.diff(spans)])
                look = {"color": color, "alpha": 0.18, "linewidth": 0, "label": label}
                ax.broken_barh(bars, (0, 1), transform=ax.get_xaxis_transform(), **look)
        ax.set_xlim(0.0, demo.duration)
        ax.set_title(demos.name(index), loc="left", **style.TEXT)
        style.finish(ax, "time (s)" if index == len(demos) - 1 else "", "from the start")
    entries = style.legend_entries(figure.axes)
    legend = figure.legend(*entries, loc="outside lower center", ncols=8, frameon=False)
    for text in legend.get_texts():
        text.update(style.TEXT)
    return figure
