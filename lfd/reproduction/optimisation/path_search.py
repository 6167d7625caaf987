"""The most probable path that keeps within position limits and clear of obstacles."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.constraints.limit_checks import beyond, rounding
from lfd.constraints.limits import Limits
from lfd.constraints.obstacles import Region, unit
from lfd.errors import InfeasibleError, listed
from lfd.model import Mode
from lfd.model.spline_path import SplinePath
from lfd.model.tangent_space import TangentSpace
from lfd.motion import Layout
from lfd.reproduction.optimisation.hulls import Bent, BezierHulls, HalfSpaces
from lfd.reproduction.posterior import unfreeze

_MOST_BRANCHES = 100  # collisions at which the ways round are compared, before giving up
_MOST_REFINEMENTS, _LEAST_GAIN = 12, 0.005  # the share of its cost that a refinement must save
_GREED = 0.8  # each collision already dealt with discounts a branch, so the search goes deep
_THIN = 0.02  # of the largest range among an obstacle's channels; less counts as constant
_BRIEF = 0.05  # of phase: a keypoint that lasts longer is also held where it begins and ends
_GROUP = 8  # coordinates whose limits are met in one programme; its time grows with their cube
_GRAZE = 0.01  # of a channel's range: a limit may move a keypoint by this much


class _Branch(NamedTuple):
    """A path, and by region the normal of the plane that each cell is kept beyond, or zero."""

    bent: Bent
    sides: dict[Region, Array]


def bend(
    mode: Mode,
    path: SplinePath,
    limits: Limits,
    regions: Sequence[Region],
    pins: Sequence[float] = (),
) -> tuple[SplinePath, float]:
    """A path of the mode, moved as little as the mode's spread measures it, and ``‖z‖² / 2``.

    Its start and goal stay, except for values that are themselves out of limits or in a region.
    So do its grasps, releases and contacts, which only a limit that they graze may move.

    Args:
        pins: The phases of the via-points that the mode meets.
    """
    plain = list(limits.layout.plain)
    lower, upper = limits.low[plain], limits.high[plain]
    # A spline lies within the hull of its coefficients, which settles most requests at once.
    coefficients = path.coefficients[:, : len(plain)]
    breaking = np.flatnonzero(((coefficients < lower) | (coefficients > upper)).any(axis=0))
    cost = 0.0
    if len(breaking) > _GROUP:
        path, cost = _bend_in_groups(mode, path, limits, breaking, pins)
    if regions or 0 < len(breaking) <= _GROUP:
        pins = [*pins, *held_phases(mode)]
        hulls = BezierHulls(mode, path, pins, lower, upper)
        broken = hulls.outside(hulls.start.points)
        unbent = _Branch(hulls.start, {})
        hit = [region for region in regions if _find_colliding(hulls, unbent, region).any()]
        if hit or broken.point.size:
            mode = _loosen(mode, broken, hulls.start.points, regions)
            mode = _hold(mode, path, limits, hit)
            bent = _search(BezierHulls(mode, path, pins, lower, upper), regions)
            if bent is None:
                raise _no_path(mode, broken, hit)
            path, cost = bent.path, cost + bent.cost
    _check_unbendable(path, limits)
    return path, cost


def _bend_in_groups(
    mode: Mode, path: SplinePath, limits: Limits, coordinates: Indices, pins: Sequence[float]
) -> tuple[SplinePath, float]:
    """Within the limits, a few coordinates at a time, each few under their marginal Gaussian."""
    coefficients, cost = path.coefficients.copy(), 0.0
    for group in np.array_split(coordinates, -(-len(coordinates) // _GROUP)):
        others = tuple(np.flatnonzero(~mode.space.spatial[group]).tolist())
        space = TangentSpace(
            Layout(tuple(map(mode.space.name, group)), grippers=others), mode.basis
        )
        factor = mode.factor.marginal(group)
        scale, noise = mode.scale[group], mode.noise[group]
        few = Mode(space, coefficients[:, group], scale, factor, noise, mode.timing, mode.keypoints)
        bent, own_cost = bend(few, few.path, limits.match(space.layout), (), pins)
        coefficients[:, group], cost = bent.coefficients, cost + own_cost
    return SplinePath(path.space, coefficients), cost


def _loosen(mode: Mode, broken: HalfSpaces, points: Array, regions: Sequence[Region]) -> Mode:
    """The mode with a scale for each constant coordinate that may have to move."""
    scale = mode.scale.copy()
    for region in regions:
        own = mode.scale[region.coordinates]
        borrowed = own.max() or region.reach.min()
        scale[region.coordinates[own < _THIN * borrowed]] = borrowed
    coordinate = np.abs(broken.normal).argmax(axis=1)
    short = broken.offset - (broken.normal * points[broken.point]).sum(axis=1)
    return unfreeze(replace(mode, scale=scale), coordinate, short, broken.offset)


def held_phases(mode: Mode) -> dict[float, str]:
    """Where the grasps, releases and contacts are, each with its name for a message."""
    return {
        phase: f"the {each.kind} at phase {each.phase:.2f}"
        for each in mode.keypoints
        if each.holds
        for phase in [each.middle, *[each.phase, each.until] * (each.until > each.phase + _BRIEF)]
    }


def _hold(mode: Mode, path: SplinePath, limits: Limits, hit: Sequence[Region]) -> Mode:
    """The mode without spread at its ends and keypoints: to miss those is no way round a wall."""
    named, plain = held_phases(mode), list(limits.layout.plain)
    phases = np.array([0.0, 1.0, *named])
    points, held = path.coordinates(phases), np.ones((len(phases), len(mode.scale)), dtype=bool)
    excess = np.zeros_like(points)
    own = points[:, : len(plain)]
    excess[:, : len(plain)] = np.maximum(limits.low[plain] - own, own - limits.high[plain])
    held &= excess <= 1e-10 * mode.scale
    held[2:] &= mode.space.spatial
    for row, point in zip(held[:2], points, strict=False):
        for region in hit:
            row[region.coordinates] &= not region.contains(point[region.coordinates])
    for label, point, beyond_limit in zip(named.values(), points[2:], excess[2:], strict=True):
        for region in (each for each in hit if each.contains(point[each.coordinates])):
            raise InfeasibleError(f"{region.label} contains {label}. Move either.")
        for index in np.flatnonzero((beyond_limit > _GRAZE * mode.scale) & mode.space.spatial):
            raise InfeasibleError(
                f"{mode.space.name(int(index))} is {beyond(point[index], plain[index], limits)} at "
                f"{label}, which would be missed. Move it with a via-point there."
            )
    step, coordinate = np.nonzero(held)
    rows = mode.factor.rows(mode.basis, phases[step], coordinate)
    return replace(mode, factor=mode.factor.observe(rows)) if len(rows) else mode


def _search(hulls: BezierHulls, regions: Sequence[Region]) -> Bent | None:
    """Best first: each collision branches into the ways round, and each way only adds cost."""
    first, order = hulls.solve(), count()
    branches = [(0.0, next(order), 0, _Branch(first, {}))] if first else []
    for _ in range(_MOST_BRANCHES):
        if not branches:
            break
        *_, depth, branch = heapq.heappop(branches)
        collisions = {region: _find_colliding(hulls, branch, region) for region in regions}
        if not any(cells.any() for cells in collisions.values()):
            return _refine(hulls, branch, regions) if depth else branch.bent
        region, cells = max(collisions.items(), key=lambda pair: pair[1].sum())
        run = _run(cells, cells & (cells.cumsum() == 1))
        points = hulls.of_cells(branch.bent, region.coordinates)[:, run]
        ways = region.ways_round(points[0, run.sum() // 2], points[-1, -1] - points[0, 0])
        for way in (*ways, *-ways):
            if dodged := _dodge(hulls, branch, region, run, way):
                rank = dodged.bent.cost * _GREED**depth
                heapq.heappush(branches, (rank, next(order), depth + 1, dodged))
    return None


def _dodge(
    hulls: BezierHulls, branch: _Branch, region: Region, run: Mask, way: Array
) -> _Branch | None:
    """Take a run of colliding cells past a region, and those next to it that collide in turn."""
    along = hulls.of_cells(branch.bent, region.coordinates) @ way
    near, far = region.support(way), -region.support(-way)
    if along[:, run].min() < far and along[:, run].max() > near:
        run = _run(along.min(axis=0) < near, run)  # straight through: all beyond must come back
    normals, done = branch.sides.get(region, np.zeros((len(run), len(way)))).copy(), run
    while run.any():
        normals[run] = _side(hulls, branch.bent, region, np.flatnonzero(run), way)
        if not (moved := _solve(hulls, branch.sides | {region: normals})):
            return None
        branch = moved
        run = _run(_find_colliding(hulls, branch, region) | done, done) & ~done
        done = done | run
    return branch


def _side(hulls: BezierHulls, bent: Bent, region: Region, cells: Indices, way: Array) -> Array:
    """Normals that take cells past a region. Those close to a pin first get out on its side."""
    normals = region.facing(hulls.of_cells(bent, region.coordinates)[:, cells].mean(axis=0), way)
    edges = np.unique(hulls.anchor[hulls.pinned])
    distance = np.abs(cells[:, None] + 0.5 - edges)
    pins = bent.points[3 * edges[distance.argmin(axis=1)]][:, region.coordinates]
    # Nudged outwards, since one that lies on the surface has a side too.
    pins += 10 * hulls.slack[region.coordinates] * (pins - region.center) / region.reach
    own = unit(pins - region.nearest(pins))
    behind = (pins * normals).sum(axis=1) < region.support(normals)
    close = (distance.min(axis=1) < 1 + len(cells) / 3) & own.any(axis=1)
    return np.where((behind & close)[:, None], own, normals)


def _run(cells: Mask, seeds: Mask) -> Mask:
    """Those of the cells that are joined to a seed by an unbroken row of them."""
    labels = np.cumsum(~cells)
    return cells & np.isin(labels, labels[cells & seeds])


def _refine(hulls: BezierHulls, branch: _Branch, regions: Sequence[Region]) -> Bent:
    """Turn the planes to face the clear path, and solve again, while that still pays."""
    for _ in range(_MOST_REFINEMENTS):
        sides = {}
        for region in regions:
            points = hulls.of_cells(branch.bent, region.coordinates)
            normals, gaps = region.separate(points, branch.sides.get(region))
            moved = np.abs(points - hulls.of_cells(hulls.start, region.coordinates)).max()
            sides[region] = normals * (gaps < moved)[:, None]
        better = _solve(hulls, sides)
        if not better or any(_find_colliding(hulls, better, region).any() for region in regions):
            break
        branch, cost = better, branch.bent.cost
        if better.bent.cost > (1 - _LEAST_GAIN) * cost:
            break
    return branch.bent


def _find_colliding(hulls: BezierHulls, branch: _Branch, region: Region) -> Mask:
    """The cells that cannot be proved clear."""
    points = hulls.of_cells(branch.bent, region.coordinates)
    gaps = region.separate(points, branch.sides.get(region))[1]
    return np.asarray(gaps < -hulls.slack[region.coordinates].sum())


def _solve(hulls: BezierHulls, sides: dict[Region, Array]) -> _Branch | None:
    """Put each cell's four points beyond the plane that touches a region with the cell's normal."""
    planes = []
    for region, normals in sides.items():
        cells = np.flatnonzero(normals.any(axis=1))
        whole = np.zeros((4, len(cells), len(hulls.mode.scale)))
        whole[:, :, region.coordinates] = normals[cells]
        offsets = np.tile(region.support(normals[cells]), 4)
        planes.append(HalfSpaces(hulls.cells[:, cells].ravel(), np.concatenate(whole), offsets))
    bent = hulls.solve(planes)
    return None if bent is None else _Branch(bent, sides)


def _check_unbendable(path: SplinePath, limits: Limits) -> None:
    """Position limits on switches and on the channels of a rotation hold, or are an error."""
    layout = limits.layout
    limited = np.flatnonzero(np.isfinite(limits.low) | np.isfinite(limits.high)).tolist()
    if columns := [column for column in limited if column not in layout.plain]:
        flips = [phases[phases >= 0] for phases in path.space.flips]
        phase = np.concatenate([np.linspace(0.0, 1.0, 64 * path.space.basis.n_spans), *flips])
        position = path.position(phase)
        excess = np.maximum(limits.low - position, position - limits.high) - rounding(position)
        for column in columns:
            if excess[:, column].max() > 0:
                value = position[excess[:, column].argmax(), column]
                raise InfeasibleError(
                    f"{layout.names[column]} reaches {value:.6g}, {beyond(value, column, limits)}. "
                    "A switch or a rotation is not bent to fit: steer it with via-points, or give "
                    "the limit for other channels only, in a dict."
                )


def _no_path(mode: Mode, broken: HalfSpaces, hit: list[Region]) -> InfeasibleError:
    names = dict.fromkeys(map(mode.space.name, np.abs(broken.normal).argmax(axis=1).tolist()))
    tasks = [f"clears {listed((region.label for region in hit), 3)}"] if hit else []
    tasks += [f"keeps {listed(names)} within the position limits"] if names else []
    return InfeasibleError(
        f"No smooth path was found that {' and '.join(tasks)}, and still meets the rest of the "
        "request. Leave more room around the via-points, or add one that shows the way."
    )
