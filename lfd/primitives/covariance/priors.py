"""Smooth priors over deviations from a mean, all pinned to zero at both ends.

Curves here have shape (n_active, n_steps, n_columns); a prior is the sum over its columns of
their outer products.
"""

import numpy as np

from lfd.arrays import Array
from lfd.motion.smoothing import COARSEST, blur
from lfd.motion.spline import Basis
from lfd.stats.kernels import matern52


def matern(place: Array, length: Array | float) -> Array:
    """A Matérn 5/2 kernel, given that both ends are zero, with an average variance of one.

    Args:
        place: Shape (n_steps,).
        length: A number, or shape (n_kernels, 1) for several kernels.
    """
    scaled = place / length
    kernel = matern52(np.square(scaled[..., :, None] - scaled[..., None, :]))
    edge = kernel[..., [0, -1], :]
    kernel -= edge.swapaxes(-1, -2) @ (np.linalg.inv(edge[..., [0, -1]]) @ edge)
    average = np.trace(kernel, axis1=-2, axis2=-1) / len(place)
    normalised: Array = kernel / average[..., None, None]
    return normalised


def shape_kernel(phase: Array, progress: Array, length: Array | float) -> Array:
    """How a path strays in space: a little as time passes, mostly as the way is travelled."""
    way = 0.95 * progress + 0.05 * phase
    return (
        0.3 * matern(phase, 0.8 * length)
        + 0.4 * matern(way, length)
        + 0.3 * matern(way, 3 * length)
    )


def shape_root(basis: Basis, progress: Array, length: float) -> Array:
    """The columns of ``shape_kernel`` on the basis' grid, shape (n_steps, rank)."""
    kernel = shape_kernel(COARSEST.grid, np.interp(COARSEST.grid, basis.grid, progress), length)
    covariance = COARSEST.project(COARSEST.project(kernel).T)
    # Pinning a long kernel cancels most of its digits, and the diagonal has to cover that.
    root = np.linalg.cholesky(covariance + 1e-9 * np.eye(COARSEST.size)).astype(float)
    return COARSEST.evaluate(root, basis.grid)


def warps(phase: Array, velocity: Array) -> Array:
    """What running early or late does, to first order: sines with a Matérn 3/2 spectrum."""
    frequency = np.pi * np.arange(1, 7)
    delays = np.sin(phase[:, None] * frequency) / (3 / 0.6**2 + frequency**2)
    return of_variance(blur(velocity, 0.04).T[:, :, None] * delays, 1.0)


def timing(phase: Array, velocity: Array, share: float) -> Array:
    """The whole timing prior, of unit variance, for demos that owe ``share`` of theirs to timing.

    Besides smooth warps, a demo may be late throughout. And the mean of demos that differ in
    timing is blurred, so that each of them is sharper: the second-order term.
    """
    plateau = np.sin(np.pi / 2 * np.minimum(np.minimum(phase, 1 - phase) / 0.12, 1))
    bend = np.gradient(blur(velocity, 0.07), phase[1], axis=0)
    throughout = of_variance((velocity.T * plateau)[..., None], 0.12)
    sharper = of_variance((bend.T * np.sin(np.pi * phase) ** 2)[..., None], 0.2 * share)
    return of_variance(np.concatenate([warps(phase, velocity), throughout, sharper], axis=2), 1.0)


def variance_of(columns: Array) -> Array:
    """Each coordinate's variance, averaged over the steps."""
    variance: Array = np.einsum("dnr,dnr->d", columns, columns) / columns.shape[1]
    return variance


def of_variance(columns: Array, total: float) -> Array:
    """The columns, scaled to a total variance. Those that are all but zero stay so."""
    scaled: Array = columns * np.sqrt(total / (variance_of(columns).sum() + 1e-8))
    return scaled
