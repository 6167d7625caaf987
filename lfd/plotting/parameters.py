"""The backends' own parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection

from lfd.arrays import count
from lfd.errors import LfdError, unknown
from lfd.plotting import style
from lfd.plotting.figure_data import Scene
from lfd.plotting.style import Axes
from lfd.primitives import MovementPrimitive
from lfd.stats import GaussianMixture


def plot_mixture(
    model: GaussianMixture | MovementPrimitive | Scene,
    dims: Sequence[int | str] = (0, 1),
    *,
    ax: Axes | None = None,
    **shown: Any,
) -> Axes:
    """The ellipse of each component, 1.96 standard deviations wide, in two dimensions.

    Args:
        model: A mixture, or a GMR skill, in which case ``shown`` goes to ``Scene.of``.
        dims: Indices; for a skill also names, such as ``("phase", "z")`` or ``("x", "y")``.
    """
    if isinstance(model, GaussianMixture):
        mixture, tables = model, []
        names = [f"x{dim}" for dim in range(model.means.shape[1])]
    else:
        scene = Scene.of(model, **shown)
        mixture, space = _parameter(scene.skill, "mixture"), scene.skill.likeliest.space
        names = ["phase", *map(space.name, range(space.n_coordinates))]
        tables = [np.c_[demo.at, space.encode(demo.position, demo.at)] for demo in scene.demos]
    if len(dims) != 2:
        raise LfdError(f"dims takes two dimensions, not {dims!r}.")
    chosen = [_dimension(dim, names) for dim in dims]
    centers, covariances = mixture.means[:, chosen], mixture.covariances[:, chosen][..., chosen]
    ellipses = style.ellipses(centers, covariances, style.circle(61))
    ax, colors = style.axes_or_new(ax), _colors(len(centers))
    style.draw_lines(ax, [table[:, chosen] for table in tables], style.DEMOS)
    faces = colors * [1, 1, 1, 0.3]
    ax.add_collection(PolyCollection(list(ellipses), facecolors=faces, edgecolors=colors, zorder=3))
    ax.plot(*centers.T, "k+", markersize=4, zorder=4)
    style.finish(ax, *(names[dim] for dim in chosen))
    return ax


def plot_basis(skill: MovementPrimitive | Scene, *, ax: Axes | None = None) -> Axes:
    """The basis functions of a ProMP or a DMP over phase."""
    scene, ax = Scene.of(skill), style.axes_or_new(ax)
    phase = np.linspace(0.0, 1.0, 2 * len(scene.phase) - 1)
    values = _parameter(scene.skill, "basis")(phase)
    curves = [np.c_[phase, function] for function in values.T]
    ax.add_collection(LineCollection(curves, colors=_colors(len(curves)), linewidth=1.1))
    ax.autoscale_view()
    style.finish(ax, "phase", "basis functions")
    return ax


def parameter_plot(skill: MovementPrimitive) -> Callable[..., Axes] | None:
    """The plot that shows this backend's parameters, if there is one."""
    plots: dict[str, Callable[..., Axes]] = {"mixture": plot_mixture, "basis": plot_basis}
    return next((plot for name, plot in plots.items() if hasattr(type(skill), name)), None)


def _parameter(skill: MovementPrimitive, name: str) -> Any:
    if not hasattr(type(skill), name):
        raise LfdError(f"{skill} has no {name} to plot. Use a backend that has, as it was fitted.")
    return getattr(skill, name)


def _dimension(dim: int | str, names: list[str]) -> int:
    if not isinstance(dim, str):
        return count(dim, "A dimension", 0, len(names) - 1)
    if dim not in names:
        raise unknown("dimension", dim, names)
    return names.index(dim)


def _colors(n: int) -> Any:
    return colormaps["viridis"](np.linspace(0.0, 0.85, n))
