"""Gaussian mixtures over (phase, coordinates), fitted to the demos by EM."""

from functools import partial

import numpy as np

from lfd.arrays import Array
from lfd.primitives.coordinates import DETAIL
from lfd.primitives.examples import Examples
from lfd.stats import GaussianMixture

_MOST_DEMOS = 8  # in the regularised fit; this bounds its cost
_MOST_DIMS = 4  # principal components; with all of 50 channels, a fit takes 20 times as long
_FLOOR_SPREADS = 2.0  # its floor: the demos' standard deviation times this, so none is split off
_FLOOR_RANGE = 0.04  # and this share of the range, so that neighbouring components overlap
_TOLERANCE = 1e-3  # of the log-likelihood a sample, at which EM has converged

_TEXTBOOK_FLOOR = 1e-6  # of each column's variance
_TEXTBOOK_TOLERANCE = 1e-4
_STEPS_A_COMPONENT = 12  # of each demo, in the first rounds of the textbook fit


def fit_mixture(examples: Examples, n_components: int) -> GaussianMixture:
    """A regularised fit, in which each component holds a stretch of the motion in all demos.

    It is over the phase and the motion's first principal components. In more dimensions, or without
    the floor under the covariances, EM is slow and comes to follow single demos.
    """
    centered = examples.mean - examples.mean.mean(axis=0)
    variances, axes = np.linalg.eigh(centered.T @ centered / len(centered))
    curves = examples.curves @ axes[:, variances > DETAIL**2][:, -_MOST_DIMS:]
    rows = _with_phase(examples.phase, curves[:: 1 + (len(curves) - 1) // _MOST_DEMOS])
    # At an edge of its data EM narrows a component, so they go on for half of one past each end.
    n_beyond = len(examples.phase) // (2 * n_components)
    rows = np.pad(rows, [(0, 0), (n_beyond, n_beyond), (0, 0)], "reflect", reflect_type="odd")
    spread = _FLOOR_SPREADS**2 * curves.var(axis=0).mean(axis=0) + _FLOOR_RANGE**2
    floor = np.append(np.diff(examples.phase).min() ** 2, spread)
    shares = _time_slices(examples, n_components, n_beyond)
    weights = shares.sum(axis=1)
    shares /= weights[:, None]
    means = shares @ rows.mean(axis=0)
    moments = np.tensordot(shares, rows.transpose(1, 2, 0) @ rows.swapaxes(0, 1), 1) / len(rows)
    covariances = moments - means[:, :, None] * means[:, None] + np.diag(floor)
    x = rows.reshape(-1, rows.shape[2])
    return GaussianMixture.fit(
        x,
        init=GaussianMixture(weights, means, covariances),
        tol=_TOLERANCE,
        regularization=floor / x.var(axis=0),
    )


def fit_textbook_mixture(examples: Examples, n_components: int) -> GaussianMixture:
    """Maximum likelihood on all samples, from equal slices of time.

    Neighbouring samples are nearly equal, so EM first converges on a few of each demo.
    """
    rows = _with_phase(examples.sample_phase, examples.samples)
    stride = max(rows.shape[1] // (_STEPS_A_COMPONENT * n_components), 1)
    staggered = [each[index * stride // len(rows) :: stride] for index, each in enumerate(rows)]
    fit = partial(
        GaussianMixture.fit, tol=_TEXTBOOK_TOLERANCE, max_iter=5000, regularization=_TEXTBOOK_FLOOR
    )
    mixture = fit(np.concatenate(staggered), n_components, init="time")
    return fit(np.concatenate(rows), init=mixture) if stride > 1 else mixture


def _with_phase(phase: Array, curves: Array) -> Array:
    """Curves (n_demos, n_steps, n_coordinates) with the phase as their first column."""
    return np.concatenate([np.broadcast_to(phase[:, None], (*curves.shape[:2], 1)), curves], axis=2)


def _time_slices(examples: Examples, n_components: int, n_beyond: int) -> Array:
    """Overlapping slices that are shorter where the mean bends more; (n_components, n_steps).

    A line's error grows with curvature times length squared, hence the square root.
    """
    steps = np.gradient(examples.phase)[:, None]
    bend = np.linalg.norm(np.gradient(examples.velocity, axis=0) * steps, axis=1) ** 0.5
    bend = np.pad(bend, n_beyond, "reflect")
    total = np.cumsum(np.convolve(bend + bend.mean() + 1e-11, np.hanning(9), "same"))
    place = n_components * (total - total[0]) / (total[-1] - total[0])
    offsets = place - np.arange(n_components)[:, None] - 0.5
    return np.asarray(np.exp(-2 * np.minimum(offsets**2, 50)))
