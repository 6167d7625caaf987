"""Frame weights: how much of the tool's pose each frame decides, at each phase.

The prior hands over from the frame of one anchor to that of the next. In between, the demos show
when each axis does so, by a regression on their frames. At an anchor, where a wrong weight would
miss the object, they overrule the prior only if that explains them significantly better.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lfd.arrays import Array, Indices
from lfd.motion.smoothing import smooth_step
from lfd.motion.spline import Basis

# The shares of a step's way between which its frames hand over. Nothing holds the start.
_HANDOVER, _FIRST_HANDOVER = (0.2, 0.85), (0.0, 0.6)
_PRIOR = 1.0  # the precision of a weight's prior
_SIGNIFICANT = 4.0  # χ² below which the demos do not overrule the prior at an anchor
_AXIS_SIGNIFICANT = 8.0  # likewise, for a weight of one axis alone
_AT_ANCHOR = 16  # the power of the prior's largest weight, which scales that χ² in between
_N_NEAREST = 3  # attachments that compete at a step; among many, some would fit the noise
_POOLED = 0.2  # of the axes' mean variance is added to each, since a few demos estimate it badly
_MOST_DEMOS = 12  # further ones repeat their demonstrator's habits, and add no evidence
_TRACE = 1e-3  # of the precision is the same on all axes, which keeps rotated products well posed
_SMALL = 0.15  # a weight below this is an error of estimate, which a far scene would magnify
_N_SMOOTHINGS = 4
_LEAST = 1e-12  # weight, so that each Gaussian stays proper


def prior_weights(anchors: Sequence[tuple[float, int]], way: Array, n_attachments: int) -> Array:
    """Weights of shape (n_steps, n_attachments) that are 1 at each anchor.

    Args:
        anchors: The way at each, in order, and the attachment that it belongs to.
        way: The tool's arc length at each step.
    """
    weights = np.zeros((len(way), n_attachments))
    weights[:, anchors[0][1]] = 1.0
    for (start, _), (end, reached) in pairwise(anchors):
        done = (way - start) / max(end - start, 1e-9 * way[-1] + 1e-300)
        first, last = _HANDOVER if start > 0 else _FIRST_HANDOVER
        handed_over = smooth_step((done - first) / (last - first))[:, None]
        weights += handed_over * (np.eye(n_attachments)[reached] - weights)
    return weights


def regress_weights(
    residuals: Array, prior: Array, floor: float, *, by_axis: bool = False
) -> Array:
    """The weights, non-negative and adding up to 1, whose mix of the residuals varies least.

    The demonstrator's own unsteadiness is in every frame's residual alike, so it biases no weight.

    Args:
        residuals: How far each demo lies from what each attachment expects, at even steps of phase;
            shape (n_attachments, n_demos, n_steps, n_axes).
        floor: The standard deviation below which demos count as equal.
        by_axis: Allow weights that differ by axis, as when a table gives the height alone.

    Returns:
        Shape (n_steps, n_axes, n_attachments).
    """
    n_demos, n_axes = residuals.shape[1], residuals.shape[3]
    columns = residuals.transpose(2, 3, 0, 1)
    gram, nearest = columns @ columns.swapaxes(2, 3), _nearest_attachments(prior)
    at_anchor = prior.max(axis=1)[:, None, None] ** _AT_ANCHOR

    def information(weights: Array, pooled: bool) -> Array:
        """An axis counts as far as these weights leave it precise."""
        variance = (weights[..., None, :] @ gram @ weights[..., None]) / max(n_demos - 2, 1)
        variance += _POOLED * variance.mean(axis=1, keepdims=True) + floor**2
        each = gram / variance * min(1.0, _MOST_DEMOS / n_demos)
        return _smooth(each.sum(axis=1, keepdims=True) if pooled else each)

    weights = prior[:, None]
    for pooled, threshold in [(True, _SIGNIFICANT), (False, _AXIS_SIGNIFICANT)][: 1 + by_axis]:
        # The noise is what a first fit leaves, if there are demos to spare for estimating it.
        first = weights
        if n_demos > nearest.shape[1] + 1:
            first = _update(weights, information(weights, pooled), nearest, 0 * at_anchor)
        fitted = _update(weights, information(first, pooled), nearest, threshold * at_anchor)
        weights = fitted if pooled else fitted + _TRACE * (weights - fitted)
    weights = np.maximum(weights, 0.0)
    weights = weights**5 / (weights**4 + _SMALL**4)
    weights /= weights.sum(axis=2, keepdims=True)
    for _ in range(_N_SMOOTHINGS):  # a kink in a weight is a jolt in a far scene
        weights = _smooth(weights)
    weights = np.maximum(weights, 0.0) + _LEAST
    weights /= weights.sum(axis=2, keepdims=True)
    return np.broadcast_to(weights, (len(prior), n_axes, prior.shape[1]))


def at_phases(values: Array, phase: Array) -> Array:
    """Values at even steps, smoothly at other phases. Their ends, signs and sums are kept."""
    return Basis(len(values) - 1).evaluate(_mirror(values), phase)


def _nearest_attachments(prior: Array) -> Indices:
    """For each step, those whose anchors are nearest, and all that have none."""
    steps, anchored = np.arange(len(prior)), prior.any(axis=0)
    distances = np.zeros(prior.shape)
    for index in np.flatnonzero(anchored):
        own = np.flatnonzero(prior[:, index])
        distances[:, index] = np.abs(steps[:, None] - own).min(axis=1)
    return np.argsort(distances - prior, kind="stable")[:, : _N_NEAREST + (~anchored).sum()]


def _update(prior: Array, information: Array, free: Indices, significant: Array) -> Array:
    """The weights, shrunk towards the prior as by James-Stein. Only the ``free`` ones change."""
    rows = free[:, None]
    own = np.take_along_axis(information, rows[..., None], axis=2)
    own = np.take_along_axis(own, rows[:, :, None], axis=3)
    start = np.take_along_axis(prior, rows, axis=2)
    change = _solve_on_simplex(start, own) - start
    chi_square = (change[..., None, :] @ own @ change[..., None])[..., 0]
    trust = np.maximum(1 - (significant / (chi_square + 1e-12)) ** 2, 0.0)
    weights = np.zeros(information.shape[:3]) + prior
    np.put_along_axis(weights, rows, start + trust * change, axis=2)
    return weights


def _solve_on_simplex(prior: Array, information: Array) -> Array:
    """The minimum of ``wᵀ H w + λ |w − prior|²`` with ``w ≥ 0`` and ``Σ w = 1``."""
    identity = np.eye(prior.shape[-1])
    hessian = information + _PRIOR * identity
    sides = np.stack([_PRIOR * prior, np.ones_like(prior)], axis=-1)
    stiff, barred = 1e9 * hessian.max(axis=(2, 3))[..., None], np.zeros(hessian.shape[:-1], bool)
    while True:  # an active set: negative weights are held at zero until there are none
        free, unit = np.moveaxis(
            np.linalg.solve(hessian + (stiff * barred)[..., None] * identity, sides), -1, 0
        )
        weights = free + unit * (1 - free.sum(axis=-1, keepdims=True)) / unit.sum(
            axis=-1, keepdims=True
        )
        negative = (weights < -1e-6) & ~barred
        if not negative.any():
            return np.asarray(weights)
        barred |= negative


def _smooth(values: Array) -> Array:
    """Two binomial filters along the steps, which keep the ends."""
    for _ in range(2):
        padded = _mirror(values)
        values = (padded[:-2] + 2 * values + padded[2:]) / 4
    return values


def _mirror(values: Array) -> Array:
    return np.concatenate([2 * values[:1] - values[1:2], values, 2 * values[-1:] - values[-2:-1]])
