"""The path through space, in two or three dimensions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from lfd.arrays import Array
from lfd.constraints.obstacles import Region
from lfd.errors import LfdError, Option, listed
from lfd.model import Prediction
from lfd.motion import Trajectory
from lfd.motion.channel_names import find_positions
from lfd.plotting import style
from lfd.plotting.figure_data import Scene
from lfd.plotting.style import Axes
from lfd.primitives import MovementPrimitive

_FRAME_COLORS = ("#CC3311", "#009E73", "#332288")


def plot_path(
    skill: MovementPrimitive | Scene,
    channels: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    **shown: Any,
) -> Axes:
    """Two or three channels against each other, to scale. ``shown`` goes to ``Scene.of``.

    Args:
        channels: By default those of ``spatial_channels``; the first two of them on flat axes.
    """
    scene = Scene.of(skill, **shown)
    if channels is None or set(channels) <= {"x", "y", "z"}:
        scene = scene.in_space
    if channels is None:
        channels = spatial_channels(scene.skill)[: 2 if ax and ax.name != "3d" else 3]
    columns = scene.columns(channels)
    if len(columns) not in (2, 3):
        raise LfdError(
            "A path needs ",
            Option("channels"),
            f", two or three of {listed(scene.skill.channels)}.",
        )
    ax, requested = style.axes_or_new(ax, len(columns)), scene.requested
    if ax.name == "3d":
        ax.computed_zorder = False
    style.draw_lines(ax, [demo.position[:, columns] for demo in scene.demos], scene.demo_style)
    for learned in scene.learned:
        ax.plot(*learned.mean[:, columns].T, **style.MEAN)
        _draw_band(ax, learned, columns)
    style.draw_lines(ax, [motion.position[:, columns] for motion in scene.motions], style.OTHERS)
    if requested:
        position, via = requested.position[:, columns], requested.via
        ax.plot(*position.T, **style.REQUESTED)
        on_path = np.column_stack([np.interp(via.at, scene.phase, values) for values in position.T])
        asked = via.position[:, columns]
        if len(asked):
            ax.plot(*np.where(np.isnan(asked), on_path, asked).T, **style.VIA)
        _draw_obstacles(ax, scene, requested.obstacles, columns)
    _draw_frames(ax, scene, columns)
    _draw_keypoints(ax, scene.skill, columns)
    style.finish(ax, *channels)
    _equalise_axes(ax)
    return ax


def spatial_channels(skill: MovementPrimitive | Trajectory) -> list[str]:
    """``x y z`` or ``x y`` with a shared prefix; else the arm's channels, if two or three."""
    columns = skill.layout.spatial
    chosen = next(iter(find_positions(skill.channels, columns)), columns)
    return [skill.channels[column] for column in chosen] if len(chosen) in (2, 3) else []


def _draw_keypoints(ax: Axes, skill: MovementPrimitive, columns: list[int]) -> None:
    if skill.keypoints:
        points = skill.predict([each.middle for each in skill.keypoints]).mean[:, columns]
        ax.plot(*points.T, **style.KEYPOINT)
        for keypoint, point in zip(skill.keypoints, points, strict=True):
            if len(points) <= style.MAX_LABELS:
                ax.text(*point, f"  {keypoint.kind}", **style.KEYPOINT_TEXT)


def _draw_band(ax: Axes, prediction: Prediction, columns: list[int]) -> None:
    """In the plane, the union of each step's ellipse; in space, a tube of their cross-sections."""
    mean, covariance = prediction.mean[:, columns], prediction.covariance[:, columns][..., columns]
    if len(columns) == 2:
        ellipses = style.ellipses(mean, covariance, style.circle(25))
        look = {"color": style.tint(style.LEARNED, 0.17), "linewidth": 0.5, "zorder": 0}
        _draw_polygons(ax, [*ellipses, *_tangent_strips(mean, covariance)], look)
        return
    mean, covariance = mean[::5], covariance[::5]
    across = _cross_sections(mean)
    flat = style.ellipses(
        0 * mean[:, :2], across @ covariance @ across.swapaxes(1, 2), style.circle(13)
    )
    tube = _tube_faces(mean[:, None] + flat @ across)
    _draw_polygons(ax, tube, {"facecolor": style.LEARNED, "alpha": 0.09, "linewidth": 0})


def _tangent_strips(mean: Array, covariance: Array) -> Array:
    """Quadrilaterals, (n_steps - 1, 4, 2), from the flanks of each ellipse to those of the next."""
    normal = np.diff(mean, axis=0)[:, ::-1] * [-1, 1]
    flanks = []
    for end in (slice(-1), slice(1, None)):
        # An ellipse reaches farthest along n at Σn / √(nᵀΣn).
        reach = np.einsum("nij,nj->ni", covariance[end], normal)
        reach *= style.BAND / np.sqrt(np.maximum((reach * normal).sum(axis=1), 1e-300))[:, None]
        flanks.append(np.stack([mean[end] - reach, mean[end] + reach], axis=1))
    return np.concatenate([flanks[0], flanks[1][:, ::-1]], axis=1)


def _tube_faces(rings: Array) -> Array:
    """The quadrilaterals that join neighbouring rings, from (n, m, n_dims) to (k, 4, n_dims)."""
    corners = rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]
    return np.stack(corners, axis=2).reshape(-1, 4, rings.shape[2])


def _cross_sections(path: Array) -> Array:
    """The two normals of a rotation-minimising frame along the path, (n_steps, 2, 3)."""
    frames = [np.linalg.svd((path[1:] - path[:1])[len(path) // 8][None])[2][1:]]
    for step in np.gradient(path, axis=0):
        along = step / max(float(np.linalg.norm(step)), 1e-300)
        left, _, right = np.linalg.svd(frames[-1] - np.outer(frames[-1] @ along, along))
        frames.append(left @ right[:2])
    return np.array(frames[1:])


def _draw_obstacles(ax: Axes, scene: Scene, regions: Sequence[Region], columns: list[int]) -> None:
    """Each one projected on these channels; as wide as the path in one that it does not name."""
    if not regions:
        return
    from scipy.spatial import ConvexHull

    path = np.vstack([learned.mean[:, columns] for learned in scene.learned])
    size = np.ptp(path, axis=0).max() or 1.0
    directions, faces = _directions(len(columns)), []
    across = np.where(directions > 0, path.max(axis=0) + size / 10, path.min(axis=0) - size / 10)
    for region in regions:
        named = np.take(scene.skill.layout.plain, region.coordinates)
        onto = (named[:, None] == columns).astype(float)
        if not onto.any():
            continue
        # The point of a convex region that is nearest to a far one lies on its outline.
        far = region.center + 1e3 * region.reach.max() * directions @ onto.T
        points = np.where(onto.any(axis=0), region.nearest(far) @ onto, across)
        points = points.clip(path.min(axis=0) - size / 2, path.max(axis=0) + size / 2)  # a wall
        hull = ConvexHull(points, qhull_options="QJ")
        faces += list(points[hull.simplices]) if len(columns) == 3 else [points[hull.vertices]]
    _draw_polygons(ax, faces, style.OBSTACLES | {"alpha": 0.2 if len(columns) == 3 else 0.35})


def _directions(n_dims: int) -> Array:
    """Unit vectors that cover the circle or the sphere."""
    ring = style.circle(49)
    if n_dims == 2:
        return ring
    return np.array([(r * x, r * y, z) for z, r in ring[:25:2] for x, y in ring[:-1:2]])


def _draw_frames(ax: Axes, scene: Scene, columns: list[int]) -> None:
    """Each frame's x, y and z axes in red, green and blue, if these columns are its position."""
    framing = scene.skill.likeliest.framing
    if not framing or not set(columns) <= set(framing.channels.position):
        return
    shown = [framing.channels.position.index(column) for column in columns]
    length = 0.1 * np.ptp(scene.learned[0].mean[:, columns], axis=0).max()
    for name, frame in framing.frames.items():
        origin = frame.origin[shown]
        tips = origin + length * frame.rotation[shown].T
        for tip, color in zip(tips, _FRAME_COLORS, strict=False):
            ax.plot(*np.transpose([origin, tip]), color=color, linewidth=1.4, zorder=6)
        label = style.shorten(name, 20) + " "
        ax.text(*origin, label, ha="right", va="top", **style.TEXT)


def _draw_polygons(ax: Axes, polygons: Sequence[Array] | Array, look: dict[str, Any]) -> None:
    """Filled polygons, which the view takes in."""
    if ax.name != "3d":
        ax.add_collection(PolyCollection(list(polygons), **look))
    elif len(polygons):
        ax.add_collection3d(Poly3DCollection(polygons, **look))
        ax.auto_scale_xyz(*np.reshape(polygons, (-1, 3)).T, had_data=True)


def _equalise_axes(ax: Axes) -> None:
    if ax.name != "3d":
        shared = len(ax.get_shared_x_axes().get_siblings(ax)) > 1
        ax.set_aspect("equal", adjustable="box" if shared else "datalim")
        ax.autoscale_view()
        return
    views = np.array([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()])
    spans = np.ptp(views, axis=1)
    spans = np.maximum(spans, 0.5 * spans.max())  # a sliver leaves no room for its ticks
    for setter, middle, span in zip(
        (ax.set_xlim, ax.set_ylim, ax.set_zlim), views.mean(axis=1), spans, strict=True
    ):
        setter(middle - span / 2, middle + span / 2)
    ax.set_box_aspect(spans, zoom=0.95)
    # Look across the longer side, so that the path does not hide itself.
    ax.view_init(elev=22, azim=-25 if spans[1] > spans[0] else -65)
    ax.grid(False)
    ax.tick_params(pad=1)
