"""The spread around a path as one surface: the boundary of the union of each step's ellipsoid.

A tube of cross-sections would crumple wherever the path turns within its own width, as every
pick and place does.
"""

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion.resampling import arc_length, linear
from lfd.plotting.style import BAND

_N_CELLS, _N_STEPS = 56, 120
_THINNEST = 0.001  # metres: the standard deviation that gives a flat band some thickness


def band(mean: Array, covariance: Array) -> tuple[Array, Indices]:
    """Vertices and triangles, for means of shape (n, 3) and covariances (n, 3, 3)."""
    mean, covariance = _subdivide(mean, covariance)
    reach = BAND * np.sqrt(covariance.diagonal(axis1=1, axis2=2) + _THINNEST**2)
    lowest, highest = (mean - reach).min(axis=0), (mean + reach).max(axis=0)
    cell = (highest - lowest) / (_N_CELLS - 6)
    corner = lowest - 3 * cell
    # In units of cells. Half a cell is added, since a thinner band would fall through the grid.
    precision = np.linalg.inv(covariance / np.outer(cell, cell) + 0.2 * np.eye(3))
    vertices, triangles = _isosurface(_distances((mean - corner) / cell, precision) - BAND)
    return corner + cell * vertices, triangles


def _subdivide(mean: Array, covariance: Array) -> tuple[Array, Array]:
    """With more steps at equal distances, so that a fast stretch does not fall into beads."""
    along = arc_length(mean, padding=1e-12)
    steps = np.union1d(along[::2], np.linspace(0.0, along[-1], _N_STEPS))
    even = linear(along, np.hstack([mean, covariance.reshape(-1, 9)]), steps)
    return even[:, :3], even[:, 3:].reshape(-1, 3, 3)


def _distances(mean: Array, precision: Array) -> Array:
    """Each grid point's least Mahalanobis distance, as quadratic forms in ``[x, y, z, 1]``."""
    shift = np.concatenate([np.tile(np.eye(3), (len(mean), 1, 1)), -mean[..., None]], axis=2)
    forms = (shift.swapaxes(1, 2) @ precision @ shift).reshape(-1, 16)
    points = np.indices((*[_N_CELLS + 1] * 3, 1), dtype=float).reshape(4, _N_CELLS + 1, -1)
    points[3] = 1.0
    layers = ((layer[:, None] * layer).reshape(16, -1) for layer in points.swapaxes(0, 1))
    squares = np.array([(forms @ layer).min(axis=0) for layer in layers])
    return np.reshape(np.sqrt(squares.clip(min=0.0)), [_N_CELLS + 1] * 3)


def _isosurface(field: Array) -> tuple[Array, Indices]:
    """Surface nets: a quad around each grid edge that crosses zero, and a vertex in each cell."""
    quads, crossings = [], []
    for axis in range(3):
        along, left, up = np.roll(np.eye(3, dtype=np.intp), -axis, axis=0)
        starts = np.argwhere(np.diff(field < 0, axis=axis))
        here, there = field[*starts.T], field[*(starts + along).T]
        crossings.append(starts + np.outer(here / (here - there), along))
        around = starts[:, None] - [0 * up, left, left + up, up]
        cells = np.ravel_multi_index(tuple(around.T), field.shape).T
        quads.append(np.where(here[:, None] < 0, cells, cells[:, ::-1]))
    corners = np.unique(np.vstack(quads).ravel(), return_inverse=True)[1]
    sums = [np.bincount(corners, values.repeat(4)) for values in np.vstack(crossings).T]
    vertices = np.transpose(sums) / np.bincount(corners)[:, None]
    return vertices, corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
