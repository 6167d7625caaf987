"""Kernel interpolation, for via-points that a mode's own covariance cannot meet smoothly."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, Indices, Mask
from lfd.model import Mode, Observations
from lfd.model.tangent_space import TangentSpace
from lfd.motion.smoothing import COARSEST
from lfd.motion.spline import Basis
from lfd.stats.kernels import matern32, matern52

_MOST_SPANS = 3000
_STROKE = 2.0  # times the RMS speed over the RMS acceleration: a stroke's length, as a kernel's
_RISE = 2.5  # spans: a spline that had to leave its rest for a row within fewer would ring
_LONGEST = 0.3  # of phase, for a channel that hardly accelerates


def interpolate(mode: Mode, exact: Observations, reach: float) -> Mode | None:
    """The mode with local corrections, after which all its paths meet rows of one coordinate each.

    A path ``x`` becomes ``x + K H' (H K H')⁺ (value − H x)``, with ``H`` the rows and ``K`` a
    Matérn kernel of ``reach`` spans. The basis is refined until two spans lie between any two rows;
    None if that takes too many.
    """
    if (basis := _resolving_basis(mode.basis, np.unique(exact.phase))) is None:
        return None
    mode = _on_basis(mode, basis)
    mean, corrections = _correct(mode, exact, np.arange(basis.size) / reach, matern52)

    def pin(columns: Array) -> Array:
        pinned = columns.copy()
        for coordinate, gain, design in corrections:
            pinned[coordinate] -= gain @ (design @ columns[coordinate])
        return pinned

    return replace(mode, mean=mean, factor=mode.factor.mapped(pin))


def deform(mode: Mode, exact: Observations) -> Mode:
    """The mode with a mean that meets the rows by a correction as long as its own strokes.

    The correction peaks at its largest row. It leaves the ends, the stops and the dwells as they
    are, but for what a row there asks.
    """
    basis, coordinate, placed = mode.basis, exact.coordinate, exact.derivative == 0
    named, miss = np.unique(coordinate), np.abs(exact.value - mode.expected(exact)) * placed
    speed, acceleration = (
        np.linalg.norm(mode.path.coordinates(basis.greville, order)[:, named] / mode.unit[named])
        for order in (1, 2)
    )
    length = np.clip(_STROKE * speed / (acceleration + 1e-9), 3 / basis.n_spans, _LONGEST)
    kept: list[tuple[ArrayLike, ArrayLike, int]] = []  # phases, coordinates and a derivative

    def unnamed(rows: Mask, first: float, last: float) -> Indices:
        within = rows & (first <= exact.phase) & (exact.phase <= last)
        return named.compress((named != coordinate[within, None]).all(axis=0))

    index = np.arange(len(basis.breaks))
    moved = np.interp(exact.phase[miss > 1e-9 * mode.scale[coordinate]], basis.breaks, index)
    still = basis.breaks[(np.abs(index[:, None] - moved) > _RISE).all(axis=1)]
    for each in mode.keypoints:
        if each.holds or each.kind == "dwell":
            during = still[(each.phase < still) & (still < each.until)]
            kept.append((each.middle, unnamed(placed, each.phase, each.until), 0))
            kept.append((during[:, None], unnamed(~placed, each.phase, each.until), 1))
    kept += [(end, unnamed(placed, end - length / 2, end + length / 2), 0) for end in (0.0, 1.0)]
    for own in unnamed(~placed, 0.0, 1.0):
        kept.append((exact.phase[(miss * (coordinate == own)).argmax()], own, 1))
    rows = Observations.joined(Observations.of_coordinates(len(mode.scale), *each) for each in kept)
    place = basis.greville / length
    mean, _ = _correct(mode, Observations.joined([exact, mode.as_met(rows)]), place, matern32)
    return replace(mode, mean=mean)


def _correct(
    mode: Mode, exact: Observations, place: Array, kernel: Callable[[Array], Array]
) -> tuple[Array, list[tuple[int, Array, Array]]]:
    """The corrected mean, and each coordinate's gain and ``H``.

    Args:
        place: Of each coefficient, in lengths of the kernel.
    """
    basis, mean, corrections = mode.basis, mode.mean.copy(), []
    miss = exact.value - mode.expected(exact)
    gains: dict[bytes, Array] = {}  # coordinates that are observed alike share one solve
    coordinates = exact.coordinate
    for coordinate in np.unique(coordinates):
        own = coordinates == coordinate
        first, weights = basis.local(exact.phase[own], exact.derivative[own])
        size = np.abs(weights).max(axis=1)
        design = np.zeros((len(first), basis.size))
        np.put_along_axis(design, first[:, None] + np.arange(4), weights / size[:, None], axis=1)
        if (key := design.tobytes()) not in gains:
            used = np.flatnonzero(design.any(axis=0))
            cross = kernel(np.square(place[:, None] - place[used])) @ design[:, used].T
            gains[key] = cross @ np.linalg.pinv(design @ cross, 1e-12, hermitian=True)
        mean[:, coordinate] += gains[key] @ (miss[own] / size)
        corrections.append((coordinate, gains[key], design))
    return mean, corrections


def roughness(mode: Mode) -> Array:
    """Each coordinate's largest second derivative over phase, in units of its range."""
    curvature = np.abs(mode.path.coordinates(mode.basis.breaks, 2)).max(axis=0)
    least = COARSEST.n_spans / 8  # about that of a minimum-jerk move
    return np.asarray(np.maximum(curvature / mode.unit, least))


def _resolving_basis(basis: Basis, phase: Array) -> Basis | None:
    gaps = np.diff(phase)
    room = np.minimum(np.append(gaps, 1.0), np.append(1.0, gaps)) / 2
    while (wide := basis.widths[spans := basis.span(phase)] > room).any():
        near = (spans[wide, None] + np.arange(-1, 2)).clip(0, basis.n_spans - 1)
        basis = Basis(np.union1d(basis.breaks, basis.grid[2 * near + 1]))
        if basis.n_spans > _MOST_SPANS or basis.widths.min() < 1e-6:
            return None
    return basis


def _on_basis(mode: Mode, basis: Basis) -> Mode:
    """The same distribution on a basis with more knots. It can no longer be placed."""
    if basis == mode.basis:
        return mode

    def convert(coefficients: Array) -> Array:
        origin = coefficients[0]  # taken out, so that a constant stays exactly constant
        return np.asarray(
            origin + basis.project(mode.basis.evaluate(coefficients - origin, basis.grid))
        )

    old = mode.space
    references = tuple(
        each._replace(coefficients=convert(each.coefficients)) for each in old.references
    )
    return replace(
        mode,
        space=TangentSpace(old.layout, basis, references, old.flips),
        mean=convert(mode.mean),
        factor=mode.factor.warped(mode.basis, basis, basis.grid),
        lead=None if mode.lead is None else convert(mode.lead),
        framing=None,
    )
