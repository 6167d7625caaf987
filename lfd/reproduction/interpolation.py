"""Exact via-points that are denser than a mode's own detail, met by kernel interpolation."""

from dataclasses import replace

import numpy as np

from lfd.arrays import Array
from lfd.model import Mode, Observations
from lfd.model.tangent_space import TangentSpace
from lfd.motion.smoothing import COARSEST
from lfd.motion.spline import Basis
from lfd.stats.kernels import matern52

_MOST_SPANS = 3000


def interpolate(mode: Mode, exact: Observations, reach: float) -> Mode | None:
    """The mode with local corrections, after which all its paths meet rows of one coordinate each.

    A path ``x`` becomes ``x + K H' (H K H')⁺ (value − H x)``, with ``H`` the rows and ``K`` a
    Matérn kernel of ``reach`` spans. The basis is refined until two spans lie between any two rows;
    None if that takes too many.
    """
    if (basis := _resolving_basis(mode.basis, np.unique(exact.phase))) is None:
        return None
    mode = _on_basis(mode, basis)
    mean, corrections = mode.mean.copy(), []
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
            kernel = matern52(np.square((np.arange(basis.size)[:, None] - used) / reach))
            cross = kernel @ design[:, used].T
            gains[key] = cross @ np.linalg.pinv(design @ cross, 1e-12, hermitian=True)
        mean[:, coordinate] += gains[key] @ (miss[own] / size)
        corrections.append((coordinate, gains[key], design))

    def pin(columns: Array) -> Array:
        pinned = columns.copy()
        for coordinate, gain, design in corrections:
            pinned[coordinate] -= gain @ (design @ columns[coordinate])
        return pinned

    return replace(mode, mean=mean, factor=mode.factor.mapped(pin))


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
