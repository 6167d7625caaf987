"""The covariance factor: a square root of the covariance of spline coefficients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Deferrable, Indices, read_only
from lfd.motion.spline import Basis
from lfd.stats.threads import one_thread

_NEGLIGIBLE = 1e-9  # a spread below this, in units of a coordinate's scale, counts as none
_PAIRS = np.array(np.triu_indices(4))


class Update(NamedTuple):
    """The result of observing: the posterior mean of ``z``, and the posterior's factor.

    Args:
        distance: The Mahalanobis distance of what was observed.
    """

    z: Array
    factor: Factor
    log_evidence: float
    distance: float


@dataclass(frozen=True, eq=False)
class Factor(Deferrable):
    """The map ``F = blockdiag(blocks) + left @ right`` from ``z`` to spline coefficients.

    The first ``n_coordinates * rank`` entries of ``z`` feed the blocks, one after the other. The
    low-rank term holds what couples the coordinates, and whatever conditioning has taken away.

    Args:
        blocks: Shape (n_coordinates, n_coefficients, rank).
        left: Shape (n_coordinates, n_coefficients, n_shared).
        right: Shape (n_shared, n_latent).
        demos: Shape (n_latent,). For an entry of ``z`` whose column holds one demo's deviation from
            the mean, its weight's standard deviation in a sample; else 0. See ``sampling``.
    """

    blocks: Array
    left: Array
    right: Array
    demos: Array

    def __post_init__(self) -> None:
        for name in ("blocks", "left", "right", "demos"):
            object.__setattr__(self, name, read_only(np.ascontiguousarray(getattr(self, name))))

    @classmethod
    def of(cls, blocks: Array, shared: Array | None = None) -> Factor:
        """From each coordinate's own columns and those that all share, as spline coefficients.

        Both have shape (n_coordinates, n_coefficients, n_columns).
        """
        left = blocks[..., :0] if shared is None else shared
        n_own, n_shared = blocks[:, 0].size, left.shape[2]
        right = np.eye(n_shared, n_own + n_shared, n_own)
        return cls(blocks, left, right, np.zeros(n_own + n_shared))

    @classmethod
    def summed(cls, factors: Sequence[Factor]) -> Factor:
        """The factor of the sum of independent curves."""
        blocks = np.concatenate([factor.blocks for factor in factors], axis=2)
        left = np.concatenate([factor.left for factor in factors], axis=2)
        n_coordinates, _, rank = blocks.shape
        own = np.arange(n_coordinates * rank).reshape(n_coordinates, rank)
        right = np.zeros((left.shape[2], sum(factor.n_latent for factor in factors)))
        row, column, extra = 0, 0, own.size
        demos = np.zeros(right.shape[1])
        for factor in factors:
            mine = own[:, column : column + factor.blocks.shape[2]]
            shared = extra + np.arange(factor.n_latent - mine.size)
            right[row : row + len(factor.right), np.append(mine, shared)] = factor.right
            demos[np.append(mine, shared)] = factor.demos
            row, column, extra = (
                row + len(factor.right),
                column + mine.shape[1],
                extra + len(shared),
            )
        return cls(blocks, left, right, demos)

    def mapped(self, linear: Callable[[Array], Array]) -> Factor:
        """After a linear map of (n_coordinates, n_coefficients, n) that mixes no coordinates."""
        return Factor(linear(self.blocks), linear(self.left), self.right, self.demos)

    def selected(self, coordinates: Indices) -> Factor:
        """These coordinates alone, in this order."""
        n_coordinates, _, rank = self.blocks.shape
        own = np.arange(n_coordinates * rank).reshape(n_coordinates, rank)[coordinates].ravel()
        others = np.setdiff1d(np.arange(self.n_latent), own)
        order = np.append(own, others)
        blocks, left = self.blocks[coordinates], self.left[coordinates]
        return Factor(blocks, left, self.right[:, order], self.demos[order])

    def mixed(self, basis: Basis, coordinates: Indices, matrix: Array) -> Factor:
        """With some coordinates multiplied by a matrix at each phase of the basis' grid.

        Their blocks couple them from then on, and so move to the low-rank term.
        """
        blocks, rank = self.blocks.copy(), self.blocks.shape[2]
        varies = blocks[coordinates].any(axis=(1, 2))
        moving = coordinates[varies]
        own = (moving[:, None] * rank + np.arange(rank)).ravel()
        shared = matrix @ basis.on_grid(self.left[coordinates].swapaxes(0, 1))
        spread = matrix[..., varies, None] * basis.on_grid(blocks[moving].swapaxes(0, 1))[:, None]
        curves = np.concatenate([shared, spread.reshape(*shared.shape[:2], len(own))], axis=2)
        left = np.pad(self.left, [(0, 0), (0, 0), (0, len(own))])
        left[coordinates], blocks[moving] = basis.project(curves).swapaxes(0, 1), 0.0
        right = np.vstack([self.right, own[:, None] == np.arange(self.n_latent)])
        return Factor(blocks, left, right, self.demos)

    def truncated(self, n_shared: int) -> Factor:
        """With only the first columns of the low-rank term, which undoes later observations."""
        return replace(self, left=self.left[..., :n_shared], right=self.right[:n_shared])

    @property
    def n_latent(self) -> int:
        """The length of ``z``."""
        return int(self.right.shape[1])

    def apply(self, z: Array) -> Array:
        """``F @ z`` for columns (n_latent, n); shape (n_coordinates, n_coefficients, n)."""
        n_coordinates, _, rank = self.blocks.shape
        own = z[: n_coordinates * rank].reshape(n_coordinates, rank, z.shape[1])
        return self.blocks @ own + self.left @ (self.right @ z)

    def rows(
        self, basis: Basis, phase: Array, coordinate: Indices, derivative: int | Indices = 0
    ) -> Array:
        """For each pair of phase and coordinate, how it depends on ``z``; shape (n, n_latent)."""
        first, weights = basis.local(phase, derivative)
        alive = coordinate[:, None], first[:, None] + np.arange(4)
        rank = self.blocks.shape[2]
        rows: Array = (weights[:, None] @ self.left[alive])[:, 0] @ self.right
        own = np.arange(len(phase))[:, None], coordinate[:, None] * rank + np.arange(rank)
        rows[own] += (weights[:, None] @ self.blocks[alive])[:, 0]
        return rows

    def observe(self, rows: Array, residual: Array, std: Array) -> Update:
        """The posterior after seeing ``residual = rows @ z + e``, with ``e ~ N(0, diag(std²))``.

        Exact observations that repeat or contradict each other are met in the least-squares
        sense; the caller checks what is left. The factor is worked out when it is first used.
        """
        rows, residual, std, log_rest = _compress(rows, residual, std)
        design = np.hstack([rows, np.diag(std)[:, std > 0]]) if std.any() else rows
        size = np.sqrt(np.maximum((design * design).sum(axis=1), 1.0))
        v, singular, u = np.linalg.svd((design / size[:, None]).T, full_matrices=False)
        informative = singular > _NEGLIGIBLE
        surprise = (u[informative] @ (residual / size)) / singular[informative]
        seen, blurred = v[: self.n_latent, informative], v[self.n_latent :, informative]
        square = float(surprise @ surprise)
        volume = np.log(singular[informative]).sum() + np.log(size).sum()
        evidence = -0.5 * (square + len(surprise) * np.log(2 * np.pi)) - volume
        factor = Factor.deferred(partial(self._without, seen, blurred))
        return Update(seen @ surprise, factor, float(evidence) + log_rest, square**0.5)

    @one_thread
    def _without(self, seen: Array, blurred: Array) -> Factor:
        """After ``z`` lost the covariance ``seen seenᵀ``; ``blurred`` is the part of the noise."""
        lost = gain = self.apply(seen)
        if blurred.size:
            _, kept, axes = np.linalg.svd(blurred, full_matrices=False)
            lost = gain - gain @ (axes.T * (kept / (1 + kept)) @ axes)
        left = np.concatenate([self.left, -lost], axis=2)
        return Factor(self.blocks, left, np.concatenate([self.right, seen.T]), self.demos)

    def solve(self, rows: Array, residual: Array, std: Array, coupling: float) -> Array:
        """``observe``'s mean of ``z``, were the shared entries' standard deviation ``coupling``."""
        prior = np.where(np.arange(self.n_latent) < self.blocks[:, 0].size, 1.0, coupling)
        rows, residual, std, _ = _compress(rows * prior, residual, std)
        design = np.hstack([rows, np.diag(std)[:, std > 0]])
        z: Array = prior * np.linalg.lstsq(design, residual, rcond=_NEGLIGIBLE)[0][: len(prior)]
        return z

    def root(self, coordinate: int | np.integer) -> Array:
        """One coordinate's rows of ``F``, shape (n_coefficients, n_latent)."""
        rank = self.blocks.shape[2]
        root: Array = self.left[coordinate] @ self.right
        root[:, coordinate * rank : (coordinate + 1) * rank] += self.blocks[coordinate]
        return root

    def variance(self, basis: Basis, phase: Array, derivative: int = 0) -> Array:
        """Shape (n_steps, n_coordinates)."""
        first, weights = basis.local(phase, derivative)
        pairs = weights.T.take(_PAIRS[0], axis=0) * weights.T.take(_PAIRS[1], axis=0)
        variance: Array = np.einsum("dpn,pn->dn", self._bands.take(first, axis=2), pairs).T
        return np.maximum(variance, 0.0)

    def covariance(self, basis: Basis, phase: Array, coordinates: Indices) -> Array:
        """Between the chosen coordinates at each step, shape (n_steps, n_chosen, n_chosen)."""
        left, partner = (
            basis.evaluate(part[coordinates].swapaxes(0, 1), phase)
            for part in (self.left, self._partner)
        )
        half = left @ partner.swapaxes(1, 2)
        covariance: Array = half + half.swapaxes(1, 2)
        diagonal = np.arange(len(coordinates))
        covariance[:, diagonal, diagonal] = self.variance(basis, phase)[:, coordinates]
        return covariance

    def log_density(
        self, design: Array, coordinates: Indices, residual: Array, std: Array
    ) -> float:
        """Of ``residual = design @ F z + e`` on the chosen coordinates, by Woodbury's identity.

        Args:
            design: Shape (n_steps, n_coefficients).
            residual: Shape (n_steps, n_chosen).
            std: Of the white noise ``e``, shape (n_chosen,).
        """
        blocks = design @ self.blocks[coordinates]
        own = blocks @ blocks.swapaxes(1, 2) + std[:, None, None] ** 2 * np.eye(len(design))
        pair = [design @ part[coordinates] for part in (self.left, self._partner)]
        columns = np.concatenate([*pair, residual.T[:, :, None]], axis=2)
        flat = (residual.size, columns.shape[2])
        gram = columns.reshape(flat).T @ np.linalg.solve(own, columns).reshape(flat)
        swap = np.roll(np.eye(len(gram) - 1), self.left.shape[2], axis=0)
        core, cross = swap + gram[:-1, :-1], gram[:-1, -1]
        distance = gram[-1, -1] - cross @ np.linalg.solve(core, cross)
        volume = np.linalg.slogdet(own)[1].sum() + np.linalg.slogdet(core)[1]
        return float(-0.5 * (distance + volume + residual.size * np.log(2 * np.pi)))

    @cached_property
    def _partner(self) -> Array:
        """``H`` such that ``F F' = blockdiag(B B') + left H' + H left'``."""
        n_coordinates, _, rank = self.blocks.shape
        own = self.right[:, : n_coordinates * rank].reshape(len(self.right), n_coordinates, rank)
        return self.blocks @ own.transpose(1, 2, 0) + self.left @ (self.right @ self.right.T / 2)

    @cached_property
    def _bands(self) -> Array:
        """Covariances among each span's four coefficients, shape (n_coordinates, 10, n_spans)."""
        x = np.concatenate([self.blocks, self.left, self._partner], axis=2)
        y = np.concatenate([self.blocks, self._partner, self.left], axis=2)
        size, (i, j) = x.shape[1], _PAIRS[:, :, None]
        bands = np.zeros((len(x), 4, size))
        for lag in range(4):
            bands[:, lag, lag:] = (x[:, : size - lag, None] @ y[:, lag:, :, None])[..., 0, 0]
        bands[:, 1:] *= 2  # each such pair stands on both sides of the diagonal
        spans: Array = bands.reshape(len(x), -1).take(
            (j - i) * size + j + np.arange(size - 3), axis=1
        )
        return spans


def _compress(rows: Array, residual: Array, std: Array) -> tuple[Array, Array, Array, float]:
    """The same evidence in no more noisy rows than ``z`` has entries, by a QR decomposition.

    Also the log-density of the rest, on which ``z`` has no bearing.
    """
    soft, n_latent = std > _NEGLIGIBLE, rows.shape[1]
    if (n_spare := int(soft.sum()) - n_latent) <= 0:
        return rows, residual, std, 0.0
    white = np.column_stack([rows[soft], residual[soft]]) / std[soft, None]
    white = np.asarray(np.linalg.qr(white, "r"))
    log_rest = -0.5 * (white[-1, -1] ** 2 + n_spare * np.log(2 * np.pi)) - np.log(std[soft]).sum()
    return (
        np.vstack([rows[~soft], white[:-1, :-1]]),
        np.append(residual[~soft], white[:-1, -1]),
        np.append(std[~soft], np.ones(n_latent)),
        float(log_rest),
    )
