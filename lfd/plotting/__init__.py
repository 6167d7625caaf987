"""Figures of skills, of their parameters and of requested motions."""

from lfd.plotting.channels import plot_channel, plot_channels
from lfd.plotting.comparison import plot_comparison, plot_grid
from lfd.plotting.completion_figure import plot_completion
from lfd.plotting.figure_data import Scene
from lfd.plotting.overview import plot_overview, save_overview, save_plot
from lfd.plotting.parameters import plot_basis, plot_mixture
from lfd.plotting.paths import plot_path
from lfd.plotting.repetitions import plot_repetitions

__all__ = [
    "Scene",
    "plot_basis",
    "plot_channel",
    "plot_channels",
    "plot_comparison",
    "plot_completion",
    "plot_grid",
    "plot_mixture",
    "plot_overview",
    "plot_path",
    "plot_repetitions",
    "save_overview",
    "save_plot",
]
