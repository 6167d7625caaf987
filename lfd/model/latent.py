"""Bayesian linear regression for ``z ~ N(0, I)``: ``residual = rows @ z + e``, ``e ~ N(0, std²)``.

Exact rows that repeat or contradict each other are met in the least-squares sense; the caller
checks what is left.
"""

from typing import NamedTuple

import numpy as np

from lfd.arrays import Array

_NEGLIGIBLE = 1e-9  # a spread below this, in units of a coordinate's scale, counts as none
_LOG_2PI = float(np.log(2 * np.pi))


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
    """The posterior, by a singular value decomposition of the rows beside their noise."""
    rows, residual, std, log_rest = _compress(rows, residual, std)
    design = np.hstack([rows, np.diag(std)[:, std > 0]]) if std.any() else rows
    size = np.sqrt(np.maximum((design * design).sum(axis=1), 1.0))
    v, singular, u = np.linalg.svd((design / size[:, None]).T, full_matrices=False)
    informative = singular > _NEGLIGIBLE
    white = (u[informative] @ (residual / size)) / singular[informative]
    seen, noise = v[: rows.shape[1], informative], v[rows.shape[1] :, informative]
    square = float(white @ white)
    volume = np.log(singular[informative]).sum() + np.log(size).sum()
    evidence = -0.5 * (square + len(white) * _LOG_2PI) - float(volume) + log_rest
    return LatentPosterior(seen @ white, seen, noise, evidence, square**0.5)


def _compress(rows: Array, residual: Array, std: Array) -> tuple[Array, Array, Array, float]:
    """The same evidence in no more noisy rows than ``z`` has entries, by a QR decomposition.

    Also the log-density of the rest, on which ``z`` has no bearing.
    """
    soft, n_latent = std > _NEGLIGIBLE, rows.shape[1]
    if (n_spare := int(soft.sum()) - n_latent) <= 0:
        return rows, residual, std, 0.0
    white = np.column_stack([rows[soft], residual[soft]]) / std[soft, None]
    white = np.asarray(np.linalg.qr(white, "r"))
    log_rest = -0.5 * (white[-1, -1] ** 2 + n_spare * _LOG_2PI) - np.log(std[soft]).sum()
    return (
        np.vstack([rows[~soft], white[:-1, :-1]]),
        np.append(residual[~soft], white[:-1, -1]),
        np.append(std[~soft], np.ones(n_latent)),
        float(log_rest),
    )
