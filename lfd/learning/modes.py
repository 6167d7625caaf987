"""Tell distinct routes from ordinary spread.

Along any principal direction of one Gaussian, the demos' scores point in a uniformly random
direction, whatever the covariance. So the chance that they fall into tight groups by accident is
known. Demos are split only if that chance is small and the gap between the groups is wide.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.preprocessing.paths import N_STEPS, Paths

MOST_MODES = 16
_PHASE = np.linspace(0.0, 1.0, N_STEPS)[::2]
_LINE = np.array([1 - _PHASE, _PHASE])
_RISK = 0.04  # of splitting one route, where the gap is as wide as can be
# Shares of that risk, beside a channel's own size:
_ANY_CHANNEL = 0.04  # for a route in a channel that is tiny, as it may have another unit
_GOALS, _OFFSET = 0.05, 0.1  # for a gap between ends, and the least size of a channel that has one
_NARROW, _WIDE = 0.12, 0.65  # gaps, as shares of a channel's range: never split; at the full risk
_DETOUR = 0.12  # of the motion's size: so far to the other side, even one demo is a route
_EVEN = 0.28  # of the gap between the sides: the least on either side of the line, for three demos
_TIGHT = 0.14  # of that lesser part: the spread of two demos on one side; more may spread more
_RESTLESS = 5.0  # times its range that a channel travels, if it is noise or vibration
_WOBBLE = 0.5  # the least range of a quaternion's parts, since a wrist wobbles by a few degrees
_ISLAND = 1.7  # times any distance between neighbours, from one of many groups to the next
_FEW = 8  # demos, of which two make a route; of more, it takes three
_MOST_GROUPS = 5  # in one cut; each group is then searched again


class _Curves(NamedTuple):
    """Demos in units of each channel's range, shape (n_channels, n_demos, n_steps).

    Args:
        sizes: Those ranges, as shares of the largest of their kind.
    """

    values: Array
    sizes: Array

    @property
    def rows(self) -> Array:
        """One row a demo, for distances between whole demos."""
        weighted = self.values * np.sqrt(self.sizes)[:, None, None]
        return np.asarray(weighted.swapaxes(0, 1).reshape(weighted.shape[1], -1))


def find_modes(paths: Paths, n_modes: int | None, shown: Paths | None = None) -> list[list[int]]:
    """The demos of each route, the most travelled first.

    Args:
        paths: With rotations as quaternions.
        n_modes: ``None`` for as many as the demos clearly show.
        shown: The same demos before frames moved them, which can blur a gap as well as close one.
            Groups among these count if the gap is still there in ``paths``.
    """
    members = np.arange(len(paths.demos))
    if n_modes == 1 or (n_modes is None and len(members) < 2):
        return [members.tolist()]
    views = [_scale_curves(each) for each in (paths, shown) if each]
    groups = _split(views, members)
    if len(groups) != (n_modes or min(len(groups), MOST_MODES)):
        groups = _cluster(views[0], n_modes or MOST_MODES)
    return sorted((group.tolist() for group in groups), key=lambda group: (-len(group), group))


def _scale_curves(paths: Paths) -> _Curves:
    """Of the arm's channels by arc length, and of those that hold still at different levels."""
    layout = paths.layout
    values = np.ascontiguousarray(paths.by_arc_length[..., ::2].swapaxes(0, 1))
    extents = (values.max(axis=(1, 2)) - values.min(axis=(1, 2))).tolist()
    ranges = {c: extents[c] for c in layout.spatial if extents[c] > 1e-12 * abs(values[c, 0, 0])}
    # Noise and vibration go to and fro, in no phase that the demos share. They are no route.
    travel = np.abs(paths.samples[..., 1:] - paths.samples[..., :-1]).sum(axis=2).min(axis=0)
    for column in [c for c, extent in ranges.items() if travel[c] > _RESTLESS * extent]:
        if paths.samples[:, column].var(axis=0).mean() > paths.samples[:, column].var() / 3:
            del ranges[column]
    largest = max(ranges.values(), default=1.0)
    sizes = {column: extent / largest for column, extent in ranges.items()}
    for rotation in layout.rotations:
        extent = max(extents[column] for column in rotation.columns)
        ranges |= dict.fromkeys(rotation.columns, max(extent, _WOBBLE))
        sizes |= dict.fromkeys(rotation.columns, min(extent, 1.0))
    units = np.array([*ranges.values()])[:, None, None]
    return _Curves(values[list(ranges)] / units, np.array([*sizes.values()]))


def _split(views: list[_Curves], members: Indices) -> list[Indices]:
    if len(members) >= (2 if len(members) == views[0].values.shape[1] else 3):
        own = [_Curves(values[:, members], sizes) for values, sizes in views]
        values, sizes = own[0]
        gaps = chain(*(_gap_cuts(*view) for view in own), _spanning_tree_cuts(own[0]))
        for groups in chain((_merge_strays(own[0], each) for each in gaps), _side_cuts(own[0])):
            if len(groups) > 1 and not _on_a_grid(values, sizes, groups):
                return [part for group in groups for part in _split(views, members[group])]
    return [members]


def _side_cuts(curves: _Curves) -> Iterator[list[Indices]]:
    """Left and right of the line from start to goal, if every demo stays far from that line.

    This takes no test of chance, which few demos cannot pass: the mean would go where none went.
    """
    paths = curves.values * curves.sizes[:, None, None]
    swings = _between_ends(paths)
    apart = swings - swings[:, :1]
    if np.square(apart).sum(axis=0).max() < (2 * _DETOUR) ** 2:
        return
    apart = (apart - apart.mean(axis=1, keepdims=True)).reshape(len(paths), -1)
    across = np.linalg.eigh(apart @ apart.T)[1][:, -1]  # the direction in which they differ most
    swings = np.tensordot(across, swings, 1)
    left = swings.sum(axis=1) > 0
    if left.any() and not left.all():
        ours, theirs = swings[left], -swings[~left]
        clearances = np.array([ours.min(axis=0), theirs.min(axis=0)])
        gap = clearances.sum(axis=0).max()
        # A few demos of one wide route miss its middle by chance, but then seldom agree.
        spread = max(np.ptp(side.max(axis=1)) for side in (ours, theirs))
        wide = gap > _WIDE * np.ptp(np.tensordot(across, paths, 1))
        clearance = clearances.min(axis=0).max()
        evidence = max(len(left) - 2, 1)
        even = clearance > max(_DETOUR, _EVEN * gap / evidence)
        if wide and even and spread <= _TIGHT * evidence**2 * clearance:
            yield [np.flatnonzero(left), np.flatnonzero(~left)]


def _spanning_tree_cuts(curves: _Curves) -> Iterator[Indices]:
    """Many groups, which overlap along any one direction, by the long edges of a spanning tree."""
    rows = curves.rows
    if len(rows) < 9:
        return
    squares = np.square(rows).sum(axis=1)
    order, edges, nearest = [0], [], np.full(len(rows), np.inf)
    for _ in range(len(rows) - 1):  # Prim's order keeps each group together
        last = order[-1]
        nearest = np.minimum(nearest, squares - 2 * (rows @ rows[last]) + squares[last])
        nearest[last] = squares[last] = np.inf
        order.append(int(nearest.argmin()))
        edges.append(nearest[order[-1]])
    longest = np.sort(edges)[::-1][:MOST_MODES]
    for shortest in longest[:-1][longest[:-1] > _ISLAND**2 * longest[1:] + 1e-9][::-1]:
        labels = np.cumsum(np.append(0.0, edges) >= shortest)[np.argsort(order)]
        if labels.max() >= 2 and np.bincount(labels).min() >= 3:
            yield labels


def _gap_cuts(values: Array, sizes: Array) -> Iterator[Indices]:
    """Labels of each grouping that is unlikely to be an accident, the least likely first."""
    n_demos = values.shape[1]
    if n_demos < 4:
        return
    deviations = values - values.mean(axis=1, keepdims=True)
    # Goals are meant to vary, so a gap between them takes far more evidence than one between
    # routes. A channel that hardly moves beside the others may hold nothing but an offset.
    parts = np.concatenate([_between_ends(deviations), deviations])
    shares = np.append(sizes + _ANY_CHANNEL, _GOALS * sizes * (sizes > _OFFSET))
    kept = (np.ptp(parts, axis=1).max(axis=1) > _NARROW) & (shares > 0)
    if not kept.any():
        return
    parts, shares = parts[kept], shares[kept]
    scores, widths, shares = _find_directions(parts, shares)
    risk = _RISK * min(max(4 / n_demos, 0.3), 1.0) ** 3  # more demos make true groups far clearer
    budget = np.log(risk * shares / max(shares.sum(), 1.0) + 1e-300)
    found = []
    for n_groups in range(2, min(_MOST_GROUPS, n_demos - 2) + 1):
        labels, log_chance, gap = _cut(scores, n_groups)
        width = np.minimum(np.abs(gap) * widths / _WIDE, 1.0)
        margin = log_chance - budget - 3 * np.log(width + 1e-300)
        passed = np.flatnonzero((margin < 0) & (gap * widths > _NARROW))
        found += [(margin[index], labels[index]) for index in passed]
    yield from (labels for _, labels in sorted(found, key=lambda each: each[0])[:8])


def _between_ends(curves: Array) -> Array:
    """What is left of curves once the line from their start to their goal is taken out."""
    return np.asarray(curves - curves[..., :: len(_PHASE) - 1] @ _LINE)


def _find_directions(parts: Array, shares: Array) -> tuple[Array, Array, Array]:
    """Scores along each channel's main direction of spread.

    Returns:
        Unit scores (n_directions, n_demos); the largest move in any channel that a unit of each
        makes; and each one's share of the risk.
    """
    own = parts[np.arange(len(parts)), :, np.square(parts).sum(axis=1).argmax(axis=1)]
    # One step of power iteration: where there are groups, their direction stands far out.
    own = (parts @ (own[:, None] @ parts).swapaxes(1, 2))[..., 0]
    own /= np.linalg.norm(own, axis=1, keepdims=True)
    widths = np.abs(own[:, None] @ parts).max(axis=(1, 2))
    return own, widths, shares * np.minimum(np.ptp(own, axis=1) * widths / _WIDE, 1.0) ** 3


def _cut(scores: Array, n_groups: int) -> tuple[Indices, Array, Array]:
    """Each row of scores cut at its widest gaps.

    Returns:
        The labels; the log of the chance that one Gaussian gives groups as tight; and the
        narrowest distance between the means of neighbouring groups.
    """
    n_demos = scores.shape[1]
    ranked = np.sort(scores, axis=1)
    gaps = np.diff(ranked)
    cuts = np.argsort(gaps, axis=1)[:, 1 - n_groups :]
    labels = (scores[..., None] > np.take_along_axis(ranked, cuts, axis=1)[:, None]).sum(axis=2)
    member = labels[..., None] == np.arange(n_groups)
    counts = np.maximum(member.sum(axis=1), 1)
    means = (scores[:, None] @ member)[:, 0] / counts
    left = np.clip(1 - (counts * means**2).sum(axis=1), 1e-12, 1 - 1e-9)
    # The tail of the beta distribution, times the number of ways to form groups of these sizes.
    a, b = (n_demos - n_groups) / 2, (n_groups - 1) / 2
    tail = a * np.log(left) + math.lgamma(a + b) - math.lgamma(a + 1) - math.lgamma(b)
    log_factorial = np.append(0.0, np.cumsum(np.log(np.arange(1, n_demos + 1))))
    ways = log_factorial[-1] - log_factorial[counts].sum(axis=1) - log_factorial[n_groups]
    even = counts.min(axis=1) == counts.max(axis=1)
    sizes = np.where(even, 0.0, np.log(n_demos * (n_groups - 1)))
    return labels, tail + ways + sizes, np.diff(means).min(axis=1)


def _merge_strays(curves: _Curves, labels: Indices) -> list[Indices]:
    """The groups. Demos that are too few for a route join the nearest one."""
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    groups.sort(key=len, reverse=True)
    means = np.array([curves.values[:, group].mean(axis=1) for group in groups])
    routes = groups[: max(sum(len(group) >= 2 + (len(labels) > _FEW) for group in groups), 1)]
    for group, mean in zip(groups[len(routes) :], means[len(routes) :], strict=True):
        nearest = np.square(means[: len(routes)] - mean).sum(axis=(1, 2)).argmin()
        routes[nearest] = np.union1d(routes[nearest], group)
    return routes


def _on_a_grid(values: Array, sizes: Array, groups: list[Indices]) -> bool:
    """Whether groups differ only in ends that vary about as much within each, as on a grid."""
    parts = [values[:, group] * sizes[:, None, None] for group in groups]
    gaps = np.diff([part.mean(axis=1) for part in parts], axis=0)
    whole, inside = (np.linalg.norm(each, axis=1).max() for each in (gaps, _between_ends(gaps)))
    within = np.mean([part[..., [0, -1]].var(axis=1).sum() for part in parts]) ** 0.5
    return bool(inside < whole / 4 and within > whole / 4)


def _cluster(curves: _Curves, n_modes: int) -> list[Indices]:
    """Exactly so many groups, by Ward's method."""
    from scipy.cluster.hierarchy import cut_tree, ward

    labels = cut_tree(ward(np.pad(curves.rows, ((0, 0), (0, 1)))), n_modes)[:, 0]
    return [np.flatnonzero(labels == label) for label in range(n_modes)]
