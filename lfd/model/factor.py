"""The covariance factor: a square root of the covariance of spline coefficients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from lfd.arrays import Array, Deferrable, Indices, Mask, read_only
from lfd.model.latent import LatentPosterior, regress
from lfd.model.panel import PAIRS, Panel, span_products
from lfd.motion.spline import Basis
from lfd.stats.threads import one_thread

_FOUR = np.arange(4)


@dataclass(frozen=True, eq=False)
class Factor(Deferrable):
    """The map ``F = P + left @ right`` from ``z`` to spline coefficients.

    ``P`` is block-sparse: a sum of panels, each on its own stretch and its own entries of ``z``.
    The low-rank term holds what conditioning has taken away, and shapes that scale with a travel.

    Args:
        left: Shape (n_coordinates, n_coefficients, rank).
        right: Shape (rank, n_latent).
        coupling: Which entries of ``z`` stand for a learned correlation between coordinates.
        demos: Shape (n_latent,). For an entry of ``z`` whose column holds one demo's deviation from
            the mean, its weight's standard deviation in a sample; else 0. See ``sampling``.
    """

    panels: tuple[Panel, ...]
    left: Array
    right: Array
    coupling: Mask
    demos: Array

    def __post_init__(self) -> None:
        for name in ("left", "right"):
            object.__setattr__(self, name, read_only(np.ascontiguousarray(getattr(self, name))))

    @classmethod
    def of(cls, own: Array, shared: Array | None = None) -> Factor:
        """From each coordinate's own columns and those that all share, as spline coefficients.

        Both have shape (n_coordinates, n_coefficients, n_columns).
        """
        columns = own if shared is None else np.concatenate([own, shared], axis=2)
        return cls.of_stretches([(0, columns, own.shape[2])], own.shape[1])

    @classmethod
    def of_stretches(cls, stretches: Sequence[tuple[int, Array, int]], size: int) -> Factor:
        """From the ``first``, ``columns`` and ``n_own`` of each panel, on a basis of this size."""
        panels, coupling, n_latent = [], [], 0
        for first, columns, n_own in stretches:
            n, _, width = columns.shape
            panels.append(Panel.numbered(first, columns, n_own, n_latent))
            coupling.append(np.arange((n - 1) * n_own + width) >= n * n_own)
            n_latent += len(coupling[-1])
        left, right = np.zeros((n, size, 0)), np.zeros((0, n_latent))
        return cls(tuple(panels), left, right, np.concatenate(coupling), np.zeros(n_latent))

    @classmethod
    def summed(cls, factors: Sequence[Factor]) -> Factor:
        """The factor of the sum of independent curves."""
        left = np.concatenate([factor.left for factor in factors], axis=2)
        right = np.zeros((left.shape[2], sum(factor.n_latent for factor in factors)))
        panels, row, start = [], 0, 0
        for factor in factors:
            panels += [replace(panel, latent=panel.latent + start) for panel in factor.panels]
            right[row : row + factor.rank, start : start + factor.n_latent] = factor.right
            row, start = row + factor.rank, start + factor.n_latent
        coupling = np.concatenate([factor.coupling for factor in factors])
        return cls(tuple(panels), left, right, coupling, np.concatenate([f.demos for f in factors]))

    @property
    def n_latent(self) -> int:
        """The length of ``z``."""
        return len(self.demos)

    @property
    def rank(self) -> int:
        """The number of columns in the low-rank term."""
        return len(self.right)

    def truncated(self, rank: int) -> Factor:
        """With only the first columns of the low-rank term, which undoes later observations."""
        return replace(self, left=self.left[..., :rank], right=self.right[:rank])

    def scaled(self, ratio: Array) -> Factor:
        """With each coordinate multiplied by a number."""
        return self.changed(lambda p: replace(p, columns=p.columns * ratio[:, None, None]))

    def selected(self, coordinates: Indices) -> Factor:
        """These coordinates alone, in this order."""
        panels = tuple(
            replace(panel, columns=panel.columns[coordinates], latent=panel.latent[coordinates])
            for panel in self.panels
        )
        return replace(self, panels=panels, left=self.left[coordinates])

    def marginal(self, coordinates: Indices) -> Factor:
        """The covariance of ``selected``, with as short a ``z`` as is easily had."""
        factor = self.selected(coordinates)
        used = np.unique(np.concatenate([panel.latent.ravel() for panel in factor.panels]))
        panels = tuple(replace(p, latent=used.searchsorted(p.latent)) for p in factor.panels)
        # The other entries act only through the low-rank term, so a few can stand for them all.
        others = np.delete(self.right, used, axis=1)
        others = np.asarray(np.linalg.qr(others.T, "r")).T if others.size else others[:, :0]
        right, more = np.hstack([self.right[:, used], others]), (0, others.shape[1])
        coupling = np.pad(self.coupling[used], more, constant_values=True)
        return Factor(panels, factor.left, right, coupling, np.pad(self.demos[used], more))

    def inserted(self, at: Indices) -> Factor:
        """With new coordinates that have no spread, before those at these indices."""
        panels = []
        for panel in self.panels:
            latent = np.where(
                np.arange(len(panel.latent[0])) < panel.n_own, self.n_latent, panel.latent[0]
            )
            columns = np.insert(panel.columns, at, 0.0, axis=0)
            latent = np.insert(panel.latent, at, latent, axis=0)
            panels.append(replace(panel, columns=columns, latent=latent))
        left, right = np.insert(self.left, at, 0.0, axis=0), np.pad(self.right, [(0, 0), (0, 1)])
        coupling, demos = np.append(self.coupling, False), np.append(self.demos, 0.0)
        return Factor(tuple(panels), left, right, coupling, demos)

    def mapped(self, linear: Callable[[Array], Array]) -> Factor:
        """After a linear map of (n_coordinates, n_coefficients, n) that mixes no coordinates."""
        size = self.left.shape[1]
        return self.changed(lambda p: replace(p, first=0, columns=linear(p.padded(size)))).cropped()

    def warped(self, old: Basis, new: Basis, source: Array, gain: Array | None = None) -> Factor:
        """The factor of ``gain(s) x(source(s))``; both are given on the grid of the new basis."""

        def weigh(curves: Array, steps: slice) -> Array:
            return curves if gain is None else gain[steps, None, None] * curves

        return self.changed(lambda panel: panel.reprojected(old, new, source, weigh))

    def mixed(self, basis: Basis, coordinates: Indices, matrix: Array) -> Factor:
        """With some coordinates multiplied by a matrix at each phase of the basis' grid."""
        return self.changed(lambda panel: panel.mixed(basis, coordinates, matrix))

    def changed(self, change: Callable[[Panel], Panel]) -> Factor:
        """After a linear map of each panel. ``left`` is one more, which must stay whole."""
        left = change(Panel.numbered(0, self.left, 0)).columns
        return replace(self, panels=tuple(map(change, self.panels)), left=left)

    def cropped(self) -> Factor:
        """With each panel cut to the stretch on which it is not negligible."""
        return replace(self, panels=tuple(panel.cropped() for panel in self.panels))

    def apply(self, z: Array) -> Array:
        """``F @ z`` for columns (n_latent, n); shape (n_coordinates, n_coefficients, n)."""
        shape = (*self.left.shape[:2], z.shape[1])
        return self._add_panels(z, self.left @ (self.right @ z) if self.rank else np.zeros(shape))

    def _add_panels(self, z: Array, coefficients: Array) -> Array:
        for panel in self.panels:
            coefficients[:, panel.coefficients] += panel.columns @ z.take(panel.latent, axis=0)
        return coefficients

    def rows(
        self, basis: Basis, phase: Array, coordinate: Indices, derivative: int | Indices = 0
    ) -> Array:
        """For each pair of phase and coordinate, how it depends on ``z``; shape (n, n_latent)."""
        span, weights = basis.local(phase, derivative)
        weights, alive = weights[:, None], span[:, None] + _FOUR
        rows, index = np.zeros((len(phase), self.n_latent)), np.arange(len(phase))[:, None]
        for panel in self.panels:
            inside = panel.covers(span) if len(panel.columns[0]) < basis.size else slice(None)
            own = coordinate[inside]
            columns = panel.columns[own[:, None], alive[inside] - panel.first]
            rows[index[inside], panel.latent.take(own, axis=0)] = (weights[inside] @ columns)[:, 0]
        if self.rank:
            rows += (weights @ self.left[coordinate[:, None], alive])[:, 0] @ self.right
        return rows

    def summed_rows(self, design: Array, weights: Array) -> Array:
        """How weighted sums of the coordinates depend on ``z``; shape (n_rows, n_latent).

        Args:
            design: The spline basis at each row's phase, shape (n_rows, n_coefficients).
            weights: Shape (n_rows, n_coordinates).
        """
        each = weights.T[:, None]
        rows: Array = self.right.T @ (self.left.swapaxes(1, 2) @ design.T * each).sum(axis=0)
        for panel in self.panels:
            terms = panel.columns.swapaxes(1, 2) @ design.T[panel.coefficients] * each
            rows[panel.latent[:, : panel.n_own]] += terms[:, : panel.n_own]
            rows[panel.latent[0, panel.n_own :]] += terms[:, panel.n_own :].sum(axis=0)
        return rows.T

    def root(self, coordinate: int | np.integer) -> Array:
        """One coordinate's rows of ``F``, shape (n_coefficients, n_latent)."""
        root: Array = self.left[coordinate] @ self.right
        for panel in self.panels:
            root[panel.coefficients, panel.latent[coordinate]] += panel.columns[coordinate]
        return root

    def cross_covariance(self, coordinate: int, design: Array) -> Array:
        """Of one coordinate's coefficients ``c`` with ``design @ c``; (n_coefficients, n_rows)."""
        left, partner = self.left[coordinate], self._partner[coordinate]
        cross: Array = left @ (design @ partner).T + partner @ (design @ left).T
        for panel in self.panels:
            columns = panel.columns[coordinate]
            cross[panel.coefficients] += columns @ (design[:, panel.coefficients] @ columns).T
        return cross

    def observe(self, rows: Array, std: Array | None = None) -> Factor:
        """The posterior's, after ``rows @ z`` was seen with this noise, or exactly."""
        zeros = np.zeros(len(rows))
        return self.given(regress(rows, zeros, zeros if std is None else std))

    def given(self, z: LatentPosterior) -> Factor:
        """``F`` times a root of the covariance of ``z``; worked out when it is first used."""
        return Factor.deferred(partial(self._given, z))

    @one_thread
    def _given(self, z: LatentPosterior) -> Factor:
        lost = gain = self.apply(z.seen)
        if z.noise.size:
            _, kept, axes = np.linalg.svd(z.noise, full_matrices=False)
            lost = gain - gain @ (axes.T * (kept / (1 + kept)) @ axes)
        left = np.concatenate([self.left, -lost], axis=2)
        right = np.concatenate([self.right, z.seen.T])
        return Factor(self.panels, left, right, self.coupling, self.demos)

    def variance(self, basis: Basis, phase: Array, derivative: int = 0) -> Array:
        """Shape (n_steps, n_coordinates)."""
        span, weights = basis.local(phase, derivative)
        pairs = weights.T.take(PAIRS[0], axis=0) * weights.T.take(PAIRS[1], axis=0)
        variance: Array = np.einsum("dpn,pn->dn", self._span_covariances.take(span, 2), pairs).T
        return np.maximum(variance, 0.0)

    def covariance(self, basis: Basis, phase: Array, coordinates: Indices) -> Array:
        """Between the chosen coordinates at each step, shape (n_steps, n_chosen, n_chosen)."""
        covariance, span = np.zeros((len(phase), *coordinates.shape * 2)), basis.span(phase)
        if self.rank:
            left, partner = (
                basis.evaluate(part[coordinates].swapaxes(0, 1), phase)
                for part in (self.left, self._partner)
            )
            covariance += left @ partner.swapaxes(1, 2) + partner @ left.swapaxes(1, 2)
        for panel in self.panels:
            shared = panel.columns[coordinates, :, panel.n_own :].swapaxes(0, 1)
            curves = basis.evaluate(shared, phase[inside := panel.covers(span)], start=panel.first)
            covariance[inside] += curves @ curves.swapaxes(1, 2)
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
        own = std[:, None, None] ** 2 * np.eye(len(design))
        low_rank = [design @ part[coordinates] for part in (self.left, self._partner)]
        for panel in self.panels:
            curves = design[:, panel.coefficients] @ panel.columns[coordinates]
            own += curves[..., : panel.n_own] @ curves[..., : panel.n_own].swapaxes(1, 2)
            low_rank.append(curves[..., panel.n_own :])
        columns = np.concatenate([*low_rank, residual.T[:, :, None]], axis=2)
        flat = (residual.size, columns.shape[2])
        gram = columns.reshape(flat).T @ np.linalg.solve(own, columns).reshape(flat)
        middle = np.eye(len(gram) - 1)  # pairs ``left`` with its partner, and the rest with itself
        middle[: 2 * self.rank] = np.roll(middle[: 2 * self.rank], self.rank, axis=0)
        core, cross = middle + gram[:-1, :-1], gram[:-1, -1]
        distance = gram[-1, -1] - cross @ np.linalg.solve(core, cross)
        volume = np.linalg.slogdet(own)[1].sum() + np.linalg.slogdet(core)[1]
        return float(-0.5 * (distance + volume + residual.size * np.log(2 * np.pi)))

    @cached_property
    def _partner(self) -> Array:
        """``H`` such that ``F Fᵀ = P Pᵀ + left Hᵀ + H leftᵀ``."""
        partner: Array = self.left @ (self.right @ self.right.T / 2)
        return self._add_panels(self.right.T, partner)

    @cached_property
    def _span_covariances(self) -> Array:
        """``span_products`` of ``F`` with itself."""
        pair = [self.left, self._partner]
        spans = span_products(np.concatenate(pair, axis=2), np.concatenate(pair[::-1], axis=2))
        for panel in self.panels:
            own = panel.span_covariances
            spans[..., panel.first : panel.first + own.shape[2]] += own
        return spans
