"""Everything about a skill or a motion in one figure.

Panels are placed by arithmetic, in inches: a layout engine would draw each of them twice more.
"""

import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from lfd.errors import unknown
from lfd.files import PathLike, atomic
from lfd.plotting import style
from lfd.plotting.channels import MAX_CHANNELS, draw_channels, grid, tighten
from lfd.plotting.figure_data import Scene
from lfd.plotting.parameters import parameter_plot
from lfd.plotting.paths import plot_path, spatial_channels
from lfd.plotting.style import Axes
from lfd.primitives import MovementPrimitive

_QUICK_PNG = {"compress_level": 1, "compress_type": zlib.Z_RLE}  # as small, for a plain background
_FORMATS = {".png": {"pil_kwargs": _QUICK_PNG}, ".pdf": {}, ".svg": {}}
_HEADER, _FOOTER, _GUTTER, _GAP, _SIDE = 0.8, 0.5, 0.9, 0.22, 4.6


def plot_overview(
    skill: MovementPrimitive | Scene, *, title: str = "", figure: Figure | None = None, **shown: Any
) -> Figure:
    """The channels over time, the path if they have one, and a legend.

    Without a request, the backend's parameters are drawn too. ``shown`` goes to ``Scene.of``.

    Args:
        figure: An empty one, which is resized to fit.
    """
    scene = Scene.of(skill, **shown)
    names, spatial = scene.skill.channels, spatial_channels(scene.in_space.skill)
    parameters = None if scene.requested else parameter_plot(scene.skill)
    n_shown = min(len(names), MAX_CHANNELS)
    # The parameters stand under the path or, without one, take the cell after the last channel.
    n_rows, n_columns = grid(n_shown + bool(parameters and not spatial))
    left_width = max(n_columns * (5.2 if n_columns == 1 else 3.8), 0.0 if spatial else 7.0)
    height = max(1.05 * n_rows, 5.4 if spatial and parameters else 3.9 if spatial else 3.0)
    below = _FOOTER * bool(parameters and not spatial)  # room for the time axis above that cell
    width = left_width + _SIDE * bool(spatial) + 0.2
    figure = style.resize(figure, width, _HEADER + height + below + _FOOTER)

    across, down = left_width / n_columns, height / n_rows
    corners = [(i // n_rows * across, i % n_rows * down + _GAP) for i in range(n_shown + 1)]
    axes = [_axes(figure, x, y, across, down - _GAP) for x, y in corners[:-1]]
    draw_channels(scene, range(n_shown), axes)
    tighten(axes, n_rows)
    if parameters:
        x, y = corners[-1]
        box = (
            (left_width, height - 1.5, _SIDE, 1.5)
            if spatial
            else (x, y + below, across, down - _GAP)
        )
        parameters(scene, ax=_axes(figure, *box))
    if spatial:
        side = min(height - 2.1 * bool(parameters), _SIDE)
        axes.append(plot_path(scene, ax=_path_axes(figure, len(spatial), left_width, side)))

    omitted = f"  (first {n_shown} of {len(names)} channels)" if n_shown < len(names) else ""
    _header(figure, style.shorten(title, 70) + omitted, axes)
    return figure


def save_overview(skill: MovementPrimitive | Scene, path: PathLike, **options: Any) -> None:
    """Write ``plot_overview`` to a PNG, PDF or SVG file, atomically, and without ``pyplot``."""
    save_plot(path, plot_overview, skill, **options)


def save_plot(path: PathLike, plot: Callable[..., Figure], *shown: Any, **options: Any) -> None:
    """Like ``save_overview``, for any plot that takes a ``figure``."""
    saving = format_of(path)
    figure = plot(*shown, figure=Figure(), **options)
    with atomic(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(scratch, dpi=130, **saving)


def format_of(path: PathLike) -> dict[str, Any]:
    """Matplotlib's options for a picture file, or an error for another suffix."""
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise unknown("picture format", suffix, _FORMATS)
    return _FORMATS[suffix]


def _axes(figure: Figure, x: float, y: float, width: float, height: float, **options: Any) -> Axes:
    """Axes in a cell that has its tick labels on the left; ``y`` counts down from the header."""
    across, up = figure.get_size_inches()
    bottom = 1 - (_HEADER + y + height) / up
    box = (x + _GUTTER) / across, bottom, (width - _GUTTER) / across, height / up
    return figure.add_axes(box, **options)


def _path_axes(figure: Figure, n_dims: int, x: float, height: float) -> Axes:
    if n_dims == 2:
        return _axes(figure, x, _GAP, _SIDE, height - _GAP)
    return _axes(figure, x - _GUTTER, -0.1, _SIDE + 0.5, height + 0.3, projection="3d", fc="none")


def _header(figure: Figure, title: str, axes: list[Axes]) -> None:
    width, height = figure.get_size_inches()
    x = _GUTTER / width
    figure.text(x, 1 - 0.3 / height, title, style.TEXT | {"fontsize": 11})
    figure.legend(
        *style.legend_entries(axes),
        loc="upper left",
        bbox_to_anchor=(x, 1 - 0.42 / height),
        ncols=7 if width > 9 else 4,
        frameon=False,
        fontsize=8,
        borderaxespad=0,
        borderpad=0,
    )
