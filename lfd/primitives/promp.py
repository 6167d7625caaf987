"""Probabilistic movement primitives (Paraschos, Daniel, Peters and Neumann, 2013)."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, read_only
from lfd.model.factor import Factor
from lfd.model.mode import as_phase
from lfd.motion.spline import Basis, anchored_solver
from lfd.primitives import textbook
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.primitives.rbf import RbfBasis, RbfOptions, choose_basis

_WIDTH = 0.592  # times 1 / n_basis, for the textbook form: as in movement_primitives


@dataclass(frozen=True)
class ProMPOptions(RbfOptions):
    """The textbook form has its own correlation across time, and so no ``correlation_length``."""

    def __post_init__(self) -> None:
        super().__post_init__()
        textbook.refuse_options(self, "correlation_length")


class ProMP(MovementPrimitive):
    """A demo is ``Ψ w + ε`` on normalised radial basis functions, with ``w ~ N(μ, Σ)``.

    The parameters are those of the most probable mode. ``w`` holds the weights of the first
    coordinate, then those of the second, and so on.
    """

    method = "promp"
    Options = ProMPOptions
    resolution = "n_basis"

    @classmethod
    def learn(cls, examples: Examples, options: RbfOptions) -> Learned:
        """Each demo's weights by least squares."""
        rbf, design, solver = choose_basis(examples, options, RbfBasis.__call__, examples.mean)
        weights = solver @ examples.curves
        mean = weights.mean(axis=0)
        return Learned(
            design @ mean,
            (design @ weights).var(axis=0),
            {**rbf._asdict(), "weight_mean": examples.in_units(mean).T.ravel()},
            {"n_basis": len(mean), "basis": options.basis},
        )

    @classmethod
    def learn_textbook(cls, examples: Examples, options: RbfOptions) -> Learned:
        """``wᵢ = (ΨᵀΨ + λI)⁻¹ Ψᵀ xᵢ``; ``μ`` is their mean, ``Σ`` their covariance plus a ridge."""
        n_basis = options.n_basis or textbook.default_size(examples)
        space = textbook.refine_space(examples.space, 1 / (2.4 * n_basis))
        rbf, solver, splines = _ridge_regression(n_basis, len(examples.sample_phase), space.basis)
        weights = solver @ examples.samples
        mean = weights.mean(axis=0)
        root = (weights - mean) / np.sqrt(max(len(weights) - 1, 1))
        if len(root) > mean.size:
            root = np.reshape(np.linalg.qr(root.reshape(len(root), -1), "r"), (-1, *mean.shape))
        ridge = np.sqrt(textbook.RIDGE) * splines[None].repeat(len(examples.scale), axis=0)
        return Learned(
            space.basis.on_grid(splines @ mean),
            examples.curves.var(axis=0),
            {
                **rbf._asdict(),
                "weight_mean": examples.in_units(mean).T.ravel(),
                "weight_root": examples.in_units(root, shifted=False).T.reshape(-1, len(root)),
            },
            {"n_basis": n_basis},
            Factor.of(ridge, textbook.widen(examples, splines @ root.T)),
            space,
        )

    def basis(self, phase: ArrayLike) -> Array:
        """``Ψ``, shape (n_steps, n_basis)."""
        return RbfBasis.stored(self.likeliest.parameters)(as_phase(phase))

    @property
    def weight_mean(self) -> Array:
        """``μ``, shape (n_coordinates * n_basis,)."""
        return self.likeliest.parameters["weight_mean"]

    @cached_property
    def weight_covariance(self) -> Array:
        """``Σ``. In the default form it includes the smooth prior, as far as ``Ψ`` can hold it."""
        mode = self.likeliest
        if mode.textbook:
            root = mode.parameters["weight_root"]
            ridge = textbook.RIDGE * np.repeat(mode.scale**2, len(mode.parameters["centers"]))
            return read_only(root @ root.T + np.diag(ridge))
        grid = mode.basis.grid
        to_weights = anchored_solver(self.basis(grid), ridge=1e-10) @ mode.basis.matrix(grid)
        factor = mode.scale[:, None, None] * mode.factor.apply(np.eye(mode.factor.n_latent))
        root = (to_weights @ factor).reshape(-1, mode.factor.n_latent)
        return read_only(root @ root.T)

    @property
    def noise(self) -> Array:
        """The variance of ``ε``, the sensor's noise, for each coordinate."""
        return (self.likeliest.noise * self.likeliest.scale) ** 2


@lru_cache(maxsize=4)
def _ridge_regression(n_basis: int, n_samples: int, spline: Basis) -> tuple[RbfBasis, Array, Array]:
    """The textbook basis, the operator from even samples to weights, and ``Ψ`` as splines."""
    rbf = RbfBasis(np.linspace(0.0, 1.0, n_basis), np.full(n_basis, _WIDTH / n_basis))
    design = rbf(np.linspace(0.0, 1.0, n_samples))
    solver = np.linalg.solve(design.T @ design + 1e-10 * np.eye(n_basis), design.T)
    return rbf, read_only(solver), read_only(spline.project(rbf(spline.grid)))
