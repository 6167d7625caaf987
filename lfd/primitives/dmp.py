"""Dynamic movement primitives (Ijspeert, Nakanishi, Hoffmann, Pastor and Schaal, 2013)."""

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array
from lfd.model.mode import as_phase
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.primitives.rbf import RbfBasis, RbfOptions, choose_basis

_OMEGA = 12.5  # per unit of phase; the customary α = 25, β = α / 4
_NODES = 0.5 + np.sqrt(0.15) * np.array([-1.0, 0.0, 1.0])  # Gauss–Legendre on [0, 1]
_NODE_WEIGHTS = np.array([5.0, 8.0, 5.0]) / 18


class DMP(MovementPrimitive):
    """A critically damped spring about an attractor that travels from start to goal.

    With ``e = x − start − (goal − start) p(s)``, the system is ``e'' = −K e − D e' + Ψ(s) w``.
    The attractor follows the demos' own progress ``p``, so a new goal neither scales the forcing
    term nor jerks the start. The parameters are those of the most probable mode.
    """

    method = "dmp"
    Options = RbfOptions

    stiffness = _OMEGA**2
    damping = 2 * _OMEGA

    @classmethod
    def learn(cls, examples: Examples, options: RbfOptions) -> Learned:
        """The system is linear, so the weights are fitted to positions, not to accelerations."""
        progress = examples.progress
        start, goal = examples.curves[:, :1], examples.curves[:, -1:]
        attractor = start + (goal - start) * progress
        errors = examples.curves - attractor
        radial, design, solver = choose_basis(examples, options, _response, errors.mean(axis=0))
        weights = solver @ errors
        curves = attractor + design @ weights
        mean = examples.in_units(weights.mean(axis=0), shifted=False)
        parameters = {
            **radial._asdict(),
            "start": examples.in_units(examples.mean[0]),
            "goal": examples.in_units(examples.mean[-1]),
            "progress": examples.for_all(progress),
            "launch": mean[1] * _OMEGA,
            "weights": mean[2:] * _OMEGA**2,
        }
        choices = {"n_basis": len(radial.centers), "basis": options.basis}
        return Learned(curves.mean(axis=0), curves.var(axis=0), parameters, choices)

    def basis(self, phase: ArrayLike) -> Array:
        """``Ψ``, shape (n_steps, n_basis)."""
        return RbfBasis.stored(self.likeliest.parameters)(as_phase(phase))

    def progress(self, phase: ArrayLike) -> Array:
        """``p``, shape (n_steps, n_coordinates)."""
        mode = self.likeliest
        return mode.basis.evaluate(mode.basis.project(mode.parameters["progress"]), as_phase(phase))

    @property
    def weights(self) -> Array:
        """``w``, shape (n_basis, n_coordinates)."""
        return self.likeliest.parameters["weights"]

    @property
    def start(self) -> Array:
        """Shape (n_coordinates,)."""
        return self.likeliest.parameters["start"]

    @property
    def goal(self) -> Array:
        """Shape (n_coordinates,)."""
        return self.likeliest.parameters["goal"]

    @property
    def launch(self) -> Array:
        """``e'(0)``, for demos that start in motion; shape (n_coordinates,)."""
        return self.likeliest.parameters["launch"]


def _response(radial: RbfBasis, phase: Array) -> Array:
    """The closed form: ``e`` for a unit of ``e(0)``, of ``e'(0) / ω``, and of each ``w / ω²``.

    A push at phase ``r`` has become ``(s − r) exp(−ω (s − r))`` by phase ``s``.
    """
    steps = np.diff(phase)[:, None]
    nodes = phase[:-1, None] + steps * _NODES
    pushes = radial(nodes.ravel()).reshape(*nodes.shape, -1)
    weights = steps * _NODE_WEIGHTS * np.exp(_OMEGA * nodes)
    integrals = np.zeros((len(phase), 2, len(radial.centers)))
    np.cumsum(np.stack([weights, weights * nodes], axis=1) @ pushes, axis=0, out=integrals[1:])
    forced = _OMEGA**2 * (phase[:, None] * integrals[:, 0] - integrals[:, 1])
    free = [1 + _OMEGA * phase, _OMEGA * phase]
    response: Array = np.exp(-_OMEGA * phase)[:, None] * np.column_stack([*free, forced])
    return response
