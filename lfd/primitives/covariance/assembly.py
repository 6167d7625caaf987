"""From columns of a covariance on the grid to a mode's factor."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.model.factor import Factor
from lfd.model.panel import steps_around, zero_cut_edges
from lfd.model.sampling import DEMO_WEIGHT
from lfd.motion.resampling import linear
from lfd.primitives.examples import Examples

_MOST_DEMOS = 32  # that are kept for samples
# A stepped channel changes by more than _JUMP of its range a sample, for fewer than _JUMP_SAMPLES
# in a row and less than _JUMPING of the time. Between jumps it drifts by less than _DRIFT.
_JUMP, _JUMP_SAMPLES, _JUMPING, _DRIFT = 0.05, 3, 0.2, 0.25
_CLOSEST = 0.1  # as a singular value: stops that lie closer together are corrected as one
_TILE = 64  # spans: columns that begin and end in the same tiles of the basis form one panel


class Columns(NamedTuple):
    """Roots of a covariance that is zero outside some steps of the grid.

    Args:
        own: For each coordinate alone, shape (n_coordinates, n_steps, n_columns). A further row, if
            there is one, is for the constant coordinates.
        shared: For all coordinates together, likewise.
    """

    coordinates: Indices
    steps: slice
    own: Array
    shared: Array


class Relation(NamedTuple):
    """Curves that follow how far some coordinates travel between two phases."""

    curves: Array
    coordinates: Indices
    ends: Array


def assemble_factor(
    examples: Examples, parts: Sequence[Columns], relations: Sequence[Relation], scale: float
) -> Factor:
    """The columns times ``scale`` as splines, with the demos' for samples and the relations'."""
    basis, demos = examples.space.basis, _demo_columns(examples)
    n_tiles = max(basis.n_spans // _TILE, 1)
    groups: dict[tuple[int, ...], list[Columns]] = defaultdict(list)
    for part in parts:
        ends = (part.steps.start, part.steps.stop - 1)
        groups[tuple(step * n_tiles // len(basis.grid) for step in ends)].append(part)
    whole = groups.pop((0, n_tiles - 1), [])
    stretches = [_project(examples, group, scale) for group in groups.values()]
    stretches.append(_project(examples, whole, scale, demos))
    factor, n_demos = Factor.of_stretches(stretches, basis.size), demos.shape[2]
    factor.demos[factor.n_latent - n_demos :] = 1 / np.sqrt(max(n_demos - 1, 1))
    if not relations:
        return factor
    lefts, rights = [], []
    for slopes, coordinates, phases in relations:
        start, end = (
            factor.rows(basis, np.full(len(coordinates), at), coordinates) for at in phases
        )
        lefts.append(basis.project(slopes.swapaxes(0, 1)).swapaxes(0, 1))
        rights.append((end - start) * (factor.demos == 0))
    return replace(factor, left=np.concatenate(lefts, axis=2), right=np.vstack(rights))


def _demo_columns(examples: Examples) -> Array:
    """Some demos' deviations from their mean, shape (n_steps, n_coordinates, n_demos)."""
    demos = examples.curves[:: 1 + (len(examples.curves) - 1) // _MOST_DEMOS]
    columns = np.zeros((len(examples.phase), len(examples.scale), len(demos) * (len(demos) > 1)))
    columns[:, examples.active] = DEMO_WEIGHT * (demos - demos.mean(axis=0)).transpose(1, 2, 0)
    # A sum of steps that come at different times is no step, and passes the levels.
    columns[:, examples.space.grippers | _find_stepped(examples)] = 0.0
    return columns


def _find_stepped(examples: Examples) -> Mask:
    """Which coordinates jump from level to level, as a tool's command does."""
    unit = np.where(examples.scale > 0, examples.scale, np.inf)
    stride = max(examples.values.shape[1] // examples.n_recorded, 1)
    values = examples.values[:_MOST_DEMOS, ::stride].swapaxes(1, 2)
    stepped: Mask = np.abs(values[0, :, 1:] - values[0, :, :-1]).max(axis=1) > _JUMP * unit
    if stepped.any():
        changes = np.diff(values) / unit[:, None]
        fast = np.abs(changes) > _JUMP
        n_jumps = (np.diff(fast.astype(int), prepend=0) > 0).sum(axis=(0, 2))
        drift = np.ptp((changes * ~fast).cumsum(axis=2), axis=2).mean(axis=0)
        n_fast = fast.sum(axis=(0, 2))
        stepped &= (n_fast < _JUMP_SAMPLES * n_jumps) & (drift < _DRIFT)
        stepped &= fast.mean(axis=(0, 2)) < _JUMPING
    return stepped


def _project(
    examples: Examples, parts: Sequence[Columns], scale: float, demos: Array | None = None
) -> tuple[int, Array, int]:
    """A panel's first span, its columns and the number of own ones. The demos' come last."""
    basis, n = examples.space.basis, len(examples.scale)
    first, around = 0, slice(0, len(basis.grid))
    if demos is None:
        low, high = min(p.steps.start for p in parts), max(p.steps.stop for p in parts)
        first, around = steps_around(basis, slice(low, high))
        demos = np.zeros((around.stop - around.start, n, 0))
    # Different groups of coordinates put their own columns side by side in the same places.
    filled = np.zeros(n, np.intp)
    for part in parts:
        filled[part.coordinates] += part.own.shape[2]
    n_own = column = int(filled.max())
    n_priors = n_own + sum(part.shared.shape[2] for part in parts)
    curves = np.zeros((len(demos), n, n_priors + demos.shape[2]))
    constant = np.ones(n, bool)
    constant[examples.active] = False
    for coordinates, steps, own, shared in parts:
        here = curves[steps.start - around.start : steps.stop - around.start].swapaxes(0, 1)
        filled[coordinates] -= own.shape[2]
        places = slice(filled[coordinates[0]], filled[coordinates[0]] + own.shape[2])
        here[coordinates, :, places] = scale * own[: len(coordinates)]
        if len(own) > len(coordinates) and len(examples.active) < n:
            here[constant, :, places] = scale * own[-1]
        here[coordinates, :, column : column + shared.shape[2]] = scale * shared
        column += shared.shape[2]
    curves[..., n_priors:] = demos
    splines = basis.project(curves, first)
    if parts:
        _remove_leaks(examples, first, curves[..., :n_priors], splines[..., :n_priors])
    columns = zero_cut_edges(splines.swapaxes(0, 1), first > 0, around.stop < len(basis.grid))
    return first, columns, n_own


def _remove_leaks(examples: Examples, first: int, curves: Array, splines: Array) -> None:
    """Make the projection of curves from the span ``first`` on exact at the stops, in place.

    The least leak from a step would outweigh a keypoint's own spread, and a request there would be
    met by magnifying that ringing.
    """
    basis, stops = examples.space.basis, examples.keypoints
    if not (stops := tuple(each for each in stops if each.holds or each.kind == "dwell")):
        return
    phase, flat = basis.grid[2 * first :][: len(curves)], curves.reshape(len(curves), -1)
    low, high = np.array([(each.phase, each.until) for each in stops]).T
    acts_at = basis.greville[first:][: len(splines)].clip(phase[0], phase[-1])
    within = ((low <= acts_at[:, None]) & (acts_at[:, None] <= high) & (low < high)).any(axis=1)
    splines[within] = linear(phase, flat, acts_at[within]).reshape(-1, *curves.shape[1:])
    # A brief stop has no coefficient of its own.
    middles = (low + high) / 2
    if (middles := middles[(middles >= phase[0]) & (middles <= phase[-1])]).size:
        design = basis.matrix(middles)[:, first : first + len(splines)]
        exact = linear(phase, flat, middles).reshape(-1, *curves.shape[1:])
        leak = exact - np.tensordot(design, splines, 1)
        splines += np.tensordot(np.linalg.pinv(design, _CLOSEST), leak, 1)
