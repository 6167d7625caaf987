"""The hyperparameters of the covariance model, each estimated on a few phases of a step.

With a handful of demos a single optimum is mostly noise. So each value is a posterior mean over a
grid, about a default; and as neighbouring phases and channels repeat each other, the likelihood is
tempered.
"""

import numpy as np

from lfd.arrays import Array, Indices
from lfd.primitives.covariance import constants, priors
from lfd.primitives.covariance.steps import Step

_MOST_FOLDS = 12
_FEW, _MANY = np.arange(1, 8) / 8, np.linspace(0.0, 1.0, 25)  # phases
_REST = priors.matern_sines(_MANY, 0.16, 24)  # what a time warp leaves unexplained
_REST_PRECISION = np.linalg.inv(_REST @ _REST.T + 0.01 * np.eye(len(_MANY)))


def timing_part(phase: Array, warps: Array, deviations: Array) -> Array:
    """The part of each deviation that the warps explain: its posterior mean."""
    steps, size = _nearest(phase, _MANY), priors.variance_of(deviations) + 1e-4
    weighted = (_REST_PRECISION @ warps[:, steps] / (0.2 * size[:, None, None])).swapaxes(1, 2)
    precision = (weighted @ warps[:, steps]).sum(axis=0) + np.eye(warps.shape[2]) / size.sum()
    explained: Array = warps @ np.linalg.solve(precision, (weighted @ deviations[:, steps]).sum(0))
    return explained


def correlation_length(step: Step, deviations: Array) -> float:
    """By the marginal likelihood of deviations that are standardised by coordinate."""
    n_active, _, n_demos = deviations.shape
    if n_demos == 1:
        return constants.LENGTH
    steps, lengths = _nearest(step.phase, _FEW), constants.LENGTH * 2 ** np.linspace(-1.5, 1.5, 7)
    roots = priors.shape_root(step.clock[steps], step.way[steps], lengths[:, None, None], 24)
    kernels = roots @ roots.swapaxes(1, 2) + 0.01 * np.eye(7)
    curves = deviations[:, steps].swapaxes(0, 1).reshape(7, -1)
    distance = (np.linalg.inv(kernels) * (curves @ curves.T + 1e-6 * kernels[3])).sum(axis=(1, 2))
    cost = (n_demos - 1) * n_active**0.5 * (np.linalg.slogdet(kernels)[1] + 7 * np.log(distance))
    return _posterior_mean(lengths, cost, constants.LENGTH, 0.5)


def shrinkage(phase: Array, own: Array, root: Array, shared: Array, deviations: Array) -> float:
    """The prior's weight against the demos' own covariance, by leaving one demo out.

    Args:
        own: The variance, for each coordinate, that scales the columns ``root`` of its own prior.
        shared: The prior's columns across coordinates.
    """
    n_demos: int = deviations.shape[2]
    if n_demos < 3:
        return constants.PRIOR_DEMOS / (constants.PRIOR_DEMOS + n_demos - 1)
    steps = _nearest(phase, _FEW)
    kept = deviations[:, steps, :: 1 + (n_demos - 1) // _MOST_FOLDS] * np.sqrt(n_demos - 1)
    n_folds, n_shared = kept.shape[2], shared.shape[2]
    columns = np.concatenate([shared[:, steps], kept - kept.mean(axis=2, keepdims=True)], axis=2)
    whiten = np.linalg.inv(np.linalg.cholesky(root[steps] @ root[steps].T + 0.02 * np.eye(7)))
    white = (whiten @ (columns / np.sqrt(own[:, None, None]))).reshape(-1, columns.shape[2])
    # Inner products of the demos under the whole prior, by Woodbury's identity.
    gram = white.T @ white
    cross, core = gram[:n_shared, n_shared:], gram[:n_shared, :n_shared] + np.eye(n_shared)
    gram = gram[n_shared:, n_shared:] - cross.T @ np.linalg.solve(core, cross)

    # For each fold, the other demos about their own mean.
    eye = np.eye(n_folds)
    others = (eye + eye[:, None] / (n_folds - 1))[eye == 0].reshape(n_folds, -1, n_folds)
    others /= np.sqrt(n_folds - 2)
    power, axes = np.linalg.eigh(others @ gram @ others.swapaxes(1, 2))
    overlap = (axes.swapaxes(1, 2) @ others @ gram[:, :, None])[..., 0]
    default = (n_folds - 1) / constants.PRIOR_DEMOS
    odds = default * 2 ** np.linspace(-3, 4, 15)[:, None, None]
    stretch = 1 + odds * np.maximum(power, 0.0)
    distance = np.maximum(np.diag(gram) - (odds * overlap**2 / stretch).sum(axis=2), 1e-6)
    cost = (len(white) * np.log(distance).sum(axis=1) + np.log(stretch).sum(axis=(1, 2))) / len(own)
    best = _posterior_mean(odds.ravel(), cost, default, 0.7)
    return float(1 / (1 + best * (n_demos - 1) / (n_folds - 1)))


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


def _nearest(phase: Array, at: Array) -> Indices:
    return np.asarray((phase[1:] + phase[:-1]).searchsorted(2 * at))


def _posterior_mean(values: Array, cost: Array, default: float, width: float) -> float:
    """The geometric mean under a log-normal prior; ``cost`` is twice the negative likelihood."""
    logs = -0.5 * (constants.TEMPER * cost + (np.log(values / default) / width) ** 2)
    weights = np.exp(logs - logs.max())
    return float(np.exp(weights @ np.log(values) / weights.sum()))
