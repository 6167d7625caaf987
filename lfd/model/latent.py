"""Bayesian linear regression for the latent vector ``z ~ N(0, I)`` of a mode."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Mask

TRUSTED = 4.0
"""The standard deviations within which the demos' correlations are believed."""
MAGNIFICATION = 3.0
"""How many times further from the prior rows may lie together than they do one by one."""
LEAST_COUPLING = 1e-3
"""What is left of the correlations between coordinates far beyond that."""

_NEGLIGIBLE = 1e-9  # a spread below this, in units of a coordinate's scale, counts as none
_WELL_CONDITIONED = 1e-5  # a Gram matrix with this ratio of eigenvalues still gives 11 digits
_LOG_2PI = float(np.log(2 * np.pi))


class LinearSystem(NamedTuple):
    """``residual = rows @ z + e``, with ``e ~ N(0, diag(std²))``."""

    rows: Array
    residual: Array
    std: Array


class LatentPosterior(NamedTuple):
    """``z ~ N(mean, I − seen seenᵀ)``.

    Args:
        seen: Shape (n_latent, rank).
        noise: The rows for ``e`` that make the columns of ``seen`` orthonormal.
        distance: The Mahalanobis distance of the residual.
    """

    mean: Array
    seen: Array
    noise: Array
    log_evidence: float
    distance: float


def regress(rows: Array, residual: Array, std: Array) -> LatentPosterior:
    """The posterior given a ``LinearSystem``, by a singular value decomposition.

    Exact rows that repeat or contradict each other are met in the least-squares sense; the caller
    checks what is left.
    """
    design, log_rest, n_latent = rows, 0.0, rows.shape[1]
    if np.count_nonzero(std):
        rows, residual, std, log_rest = _compress(rows, residual, std)
        design = np.hstack([rows, np.diag(std)[:, std > 0]])
    u, singular, v, log_size = _decompose(design)
    white = residual @ u / singular
    square, seen = float(white @ white), v[:n_latent]
    volume = float(np.log(singular).sum()) + log_size
    evidence = -0.5 * (square + len(white) * _LOG_2PI) - volume + log_rest
    return LatentPosterior(seen @ white, seen, v[n_latent:], evidence, square**0.5)


def marginal_distance(system: LinearSystem) -> float:
    """The Mahalanobis distance of the residual, were the rows independent."""
    rows, residual, std = system
    variance = (rows[:, None] @ rows[..., None]).ravel() + (std * std + _NEGLIGIBLE**2)
    return math.sqrt(residual @ (residual / variance))


def robust_mean(
    system: LinearSystem, exact: LatentPosterior, coupling: Mask
) -> tuple[Array, float]:
    """The mean of ``exact``, unless the residual is far out. Also the ``marginal_distance``.

    Correlations between coordinates were learned within the demos' spread, so they fade for rows
    far outside it: lifting a tool by 100 standard deviations must not fling it sideways.

    Args:
        coupling: The entries of ``z`` that stand for those correlations.
    """
    (rows, residual, std), distance = system, marginal_distance(system)
    trusted = min(math.sqrt(len(rows)) + TRUSTED - 1, MAGNIFICATION * distance)
    if not (exact.distance > trusted > 0 and coupling.any()):
        return exact.mean, distance
    prior = np.where(coupling, max((trusted / exact.distance) ** 2, LEAST_COUPLING), 1.0)
    return prior * regress(rows * prior, residual, std).mean, distance


def _decompose(design: Array) -> tuple[Array, Array, Array, float]:
    """``uᵀ design = diag(singular) vᵀ`` with orthonormal ``v``, and ``−log |det u|``."""
    if 0 < len(design) <= design.shape[1]:
        # Several times quicker than the SVD below, and as good unless rows nearly repeat.
        power, u = np.linalg.eigh(design @ design.T)
        if power[0] > _WELL_CONDITIONED * power[-1] + _NEGLIGIBLE**2:
            singular = np.sqrt(power)
            return u, singular, design.T @ (u / singular), 0.0
    size = np.sqrt(np.maximum((design * design).sum(axis=1), 1.0))
    v, singular, u = np.linalg.svd((design / size[:, None]).T, full_matrices=False)
    kept = singular > _NEGLIGIBLE
    return (u[kept] / size).T, singular[kept], v[:, kept], float(np.log(size).sum())


def _compress(rows: Array, residual: Array, std: Array) -> tuple[Array, Array, Array, float]:
    """The same evidence in no more noisy rows than the entries of ``z`` that they concern, by QR.

    Also the log-density of the rest, on which ``z`` has no bearing.
    """
    soft = std > _NEGLIGIBLE
    used = np.flatnonzero(rows[soft].any(axis=0))
    if (n_spare := int(soft.sum()) - len(used)) <= 0:
        return rows, residual, std, 0.0
    white = np.column_stack([rows[np.ix_(soft, used)], residual[soft]]) / std[soft, None]
    white = np.asarray(np.linalg.qr(white, "r"))
    log_rest = -0.5 * (white[-1, -1] ** 2 + n_spare * _LOG_2PI) - np.log(std[soft]).sum()
    few = np.zeros((len(used), rows.shape[1]))
    few[:, used] = white[:-1, :-1]
    return (
        np.vstack([rows[~soft], few]),
        np.append(residual[~soft], white[:-1, -1]),
        np.append(std[~soft], np.ones(len(used))),
        float(log_rest),
    )
