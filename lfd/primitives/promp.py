"""Probabilistic movement primitives (Paraschos, Daniel, Peters and Neumann, 2013)."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, read_only
from lfd.model.mode import as_phase
from lfd.motion.spline import anchored_solver
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.primitives.rbf import RbfBasis, RbfOptions, choose_basis


class ProMP(MovementPrimitive):
    """A demo is ``Ψ w + ε`` on normalised radial basis functions, with ``w ~ N(μ, Σ)``.

    The parameters are those of the most probable mode. ``w`` holds the weights of the first
    coordinate, then those of the second, and so on.
    """

    method = "promp"
    Options = RbfOptions

    @classmethod
    def learn(cls, examples: Examples, options: RbfOptions) -> Learned:
        """Each demo's weights by least squares."""
        radial, design, solver = choose_basis(examples, options, RbfBasis.__call__, examples.mean)
        weights = solver @ examples.curves
        mean = weights.mean(axis=0)
        return Learned(
            design @ mean,
            (design @ weights).var(axis=0),
            {**radial._asdict(), "weight_mean": examples.in_units(mean).T.ravel()},
            {"n_basis": len(mean), "basis": options.basis},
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
        """``Σ``: the demos' own covariance with the smooth prior, as far as ``Ψ`` can hold it."""
        mode = self.likeliest
        grid = mode.basis.grid
        to_weights = anchored_solver(self.basis(grid), ridge=1e-10) @ mode.basis.matrix(grid)
        factor = mode.scale[:, None, None] * mode.factor.apply(np.eye(mode.factor.n_latent))
        root = (to_weights @ factor).reshape(-1, mode.factor.n_latent)
        return read_only(root @ root.T)

    @property
    def noise(self) -> Array:
        """The variance of ``ε``, the sensor's noise, for each coordinate."""
        return (self.likeliest.noise * self.likeliest.scale) ** 2
