"""The beginning of a motion and its predicted rest."""

import numpy as np
from matplotlib.figure import Figure

from lfd.motion import Trajectory
from lfd.plotting import style
from lfd.plotting.channels import MAX_CHANNELS, grid
from lfd.primitives import MovementPrimitive


def plot_completion(
    observed: Trajectory,
    completion: tuple[float, Trajectory, float, MovementPrimitive],
    *,
    figure: Figure | None = None,
) -> Figure:
    """Each channel on the observation's clock: what was seen, and the rest with its band.

    Args:
        completion: What ``complete`` made of the observation.
    """
    phase, rest, speed, skill = completion
    names = rest.channels[:MAX_CHANNELS]
    n_rows, n_columns = grid(len(names))
    figure = style.resize(figure, 1 + 4.5 * n_columns, 1.2 + 1.3 * n_rows, "constrained")
    steps = np.linspace(0, len(rest) - 1, 200).round().astype(int)
    time, mean = observed.duration + rest.time[steps], rest.position[steps]
    reach = style.BAND * skill.predict(np.linspace(phase, 1.0, len(steps))).std
    for column, name in enumerate(names):
        ax: style.Axes = figure.add_subplot(n_rows, n_columns, column + 1)
        if name in observed.channels:
            seen = observed.position[:, observed.channels.index(name)]
            ax.plot(observed.time, seen, color="black", linewidth=1.6, label="observed")
        ax.plot(time, mean[:, column], **style.MEAN | {"label": "predicted rest"})
        ax.fill_between(time, (mean - reach)[:, column], (mean + reach)[:, column], **style.SPREAD)
        ax.set_xlim(0.0, time[-1])
        style.finish(ax, "time (s)" if column + n_columns >= len(names) else "", name)
    figure.suptitle(f"At phase {phase:.2f}, at {speed:.2f} times the skill's speed", fontsize=10)
    entries = style.legend_entries(figure.axes)
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure
