"""The hyperparameters of the covariance model, each estimated on a few phases of a step.

With a handful of demos a single optimum is mostly noise. So each value is a posterior mean over a
grid, about a default; and as neighbouring phases and channels repeat each other, the likelihood is
tempered.
"""

import math

import numpy as np

from lfd.arrays import Array
from lfd.primitives.covariance import constants, priors
from lfd.primitives.covariance.steps import Step, nearest_steps

_MOST_FOLDS = 12
_N_SINES = 24  # of a kernel on the few phases
_FEW, _MANY = np.arange(1, 8) / 8, np.linspace(0.0, 1.0, 25)  # phases
_WHITE = 0.01 * np.eye(len(_FEW))  # the share of a variance there that no smooth kernel explains
# The values that are tried, as factors on the default, and the log-normal prior's width.
_LENGTHS, _LENGTH_WIDTH = 2 ** np.linspace(-1.5, 1.5, 7), 0.5
_ODDS, _ODDS_WIDTH = 2 ** np.linspace(-3, 4, 15), 0.7
# What a time warp leaves unexplained: a fifth of the variance, correlated over 0.16 of a step.
_REST = priors.matern_sines(_MANY, 0.16, _N_SINES)
_REST_PRECISION = np.linalg.inv(0.2 * (_REST @ _REST.T + 0.01 * np.eye(len(_MANY))))


def timing_part(phase: Array, warps: Array, deviations: Array) -> Array:
    """The part of each deviation that the warps explain: its posterior mean."""
    steps = nearest_steps(phase, _MANY)
    size = priors.variance_of(deviations) + constants.SMALL_VARIANCE
    design, n_warps = warps.take(steps, axis=1), warps.shape[2]
    weighted = (_REST_PRECISION @ design / size[:, None, None]).reshape(-1, n_warps).T
    precision = weighted @ design.reshape(-1, n_warps) + np.eye(n_warps) / size.sum()
    seen = weighted @ deviations.take(steps, axis=1).reshape(-1, deviations.shape[2])
    explained: Array = warps @ np.linalg.solve(precision, seen)
    return explained


def correlation_length(step: Step, deviations: Array) -> float:
    """By the marginal likelihood of deviations that are standardised by coordinate."""
    n_active, _, n_demos = deviations.shape
    if n_demos == 1:
        return constants.LENGTH
    steps, lengths = nearest_steps(step.phase, _FEW), constants.LENGTH * _LENGTHS
    roots = priors.shape_root(step.clock[steps], step.way[steps], lengths[:, None, None], _N_SINES)
    kernels = roots @ roots.swapaxes(1, 2) + _WHITE
    curves = deviations.swapaxes(0, 1).take(steps, axis=0).reshape(len(_FEW), -1)
    scatter = curves @ curves.T + 1e-6 * kernels[len(kernels) // 2]  # equal demos give the default
    distance = np.linalg.inv(kernels).reshape(len(kernels), -1) @ scatter.ravel()
    cost = np.linalg.slogdet(kernels)[1] + len(_FEW) * np.log(distance)
    cost *= (n_demos - 1) * n_active**0.5
    return constants.LENGTH * _posterior_mean(_LENGTHS, cost, _LENGTH_WIDTH)


def shrinkage(phase: Array, own: Array, root: Array, shared: Array, deviations: Array) -> float:
    """The prior's weight against the demos' own covariance, by leaving one demo out.

    Args:
        own: The variance, for each coordinate, that scales the columns ``root`` of its own prior.
        shared: The prior's columns across coordinates.
    """
    n_demos: int = deviations.shape[2]
    if n_demos < 3:
        return constants.PRIOR_DEMOS / (constants.PRIOR_DEMOS + n_demos - 1)
    steps = nearest_steps(phase, _FEW)
    kept = deviations[:, steps, :: 1 + (n_demos - 1) // _MOST_FOLDS] * (n_demos - 1) ** 0.5
    n_folds, n_shared, root = kept.shape[2], shared.shape[2], root[steps]
    kept -= kept.sum(axis=2, keepdims=True) / n_folds
    columns = np.concatenate([shared[:, steps], kept], axis=2)
    weighted = np.linalg.inv(root @ root.T + 2 * _WHITE) @ columns / own[:, None, None]
    # Inner products of the demos under the whole prior, by Woodbury's identity.
    gram = columns.reshape(-1, n_shared + n_folds).T @ weighted.reshape(-1, n_shared + n_folds)
    cross, core = gram[:n_shared, n_shared:], gram[:n_shared, :n_shared] + np.eye(n_shared)
    power, axes = np.linalg.eigh(
        gram[n_shared:, n_shared:] - cross.T @ np.linalg.solve(core, cross)
    )

    # Leaving a demo out is a rank-one downdate of the scatter (Sherman and Morrison).
    default, power = (n_folds - 1) / constants.PRIOR_DEMOS, np.maximum(power, 0.0)
    weight = default / (n_folds - 2) * _ODDS[:, None]
    with_all = power / (1 + weight * power) @ np.square(axes).T
    downdate = 1 - weight * n_folds / (n_folds - 1) * with_all
    distance = np.maximum(with_all / downdate, 1e-6)
    volume = n_folds * np.log1p(weight * power).sum(axis=1) + np.log(downdate).sum(axis=1)
    cost = len(_FEW) * np.log(distance).sum(axis=1) + volume / len(own)
    odds = default * _posterior_mean(_ODDS, cost, _ODDS_WIDTH)
    return float(1 / (1 + odds * (n_demos - 1) / (n_folds - 1)))


def spread_scale(n_demos: int) -> float:
    """How much wider the next demo's 95% band is than that of the demos seen.

    It is Student's quantile over the normal one, with about three degrees of freedom a demo since
    the variances are pooled over phase, and a margin for the heavy tails of human motion.
    """
    if n_demos == 1:
        return 1.0
    freedom = max(3 * n_demos - 5, 3)
    return float(
        constants.HEAVY_TAILS * np.sqrt(1 + 1 / n_demos) * (1 + 1.21 / freedom + 1.44 / freedom**2)
    )


def _posterior_mean(factors: Array, cost: Array, width: float) -> float:
    """The geometric mean under a log-normal prior about 1; ``cost`` is −2 log-likelihood."""
    logs = np.log(factors)
    cost = constants.TEMPER * cost + (logs / width) ** 2
    weights = np.exp((cost.min() - cost) / 2)
    return math.exp(weights @ logs / weights.sum())
