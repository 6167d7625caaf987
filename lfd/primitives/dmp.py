"""Dynamic movement primitives (Ijspeert, Nakanishi, Hoffmann, Pastor and Schaal, 2013)."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, read_only
from lfd.model.factor import Factor
from lfd.model.mode import as_phase
from lfd.motion.spline import Basis
from lfd.primitives import textbook
from lfd.primitives.examples import Examples
from lfd.primitives.primitive import Learned, MovementPrimitive
from lfd.primitives.rbf import LeastSquares, RbfBasis, RbfOptions, choose_basis

_OMEGA = 12.5  # per unit of phase; the customary α = 25, β = α / 4
_NODES = 0.5 + np.sqrt(0.15) * np.array([-1.0, 0.0, 1.0])  # Gauss–Legendre on [0, 1]
_NODE_WEIGHTS = np.array([5.0, 8.0, 5.0]) / 18

# The textbook form. The first two are as in movement_primitives.
_DECAY = float(np.log(100.0))  # the canonical system ends at 0.01
_OVERLAP = 0.8  # a basis function's value at the next centre
_LEAST_AMPLITUDE = 0.005  # of the range: with start and goal closer, scaling divides by about zero
_LEAST_SPREAD = 0.001  # of the range, midway: more than the ends' ridge, so that via-points bend it


class DMP(MovementPrimitive):
    """A critically damped spring, driven by a learned forcing term ``Ψ(s) w``.

    In the default form ``e = x − start − (goal − start) p(s)`` obeys ``e'' = −K e − D e' + Ψ w``,
    so a new goal neither scales the forcing term nor jerks the start. In the textbook form
    ``x'' = K (g − x) − D x' + Ψ w (g − x₀) / (goal − start)``, for any start ``x₀`` and goal ``g``.
    The parameters are those of the most probable mode.
    """

    method = "dmp"
    Options = RbfOptions
    resolution = "n_basis"

    stiffness = _OMEGA**2
    damping = 2 * _OMEGA

    @classmethod
    def learn(cls, examples: Examples, options: RbfOptions) -> Learned:
        """The system is linear, so the weights are fitted to positions, not to accelerations."""
        start, goal = examples.curves[:, :1], examples.curves[:, -1:]
        attractor = start + (goal - start) * examples.progress
        errors = examples.curves - attractor
        rbf, design, solver = choose_basis(examples, options, _response, errors.mean(axis=0))
        curves = attractor + design @ (solver @ errors)
        choices = {"n_basis": len(rbf.centers), "basis": options.basis}
        parameters = {**rbf._asdict(), **_ends(examples)}
        return Learned(curves.mean(axis=0), curves.var(axis=0), parameters, choices)

    @classmethod
    def learn_textbook(cls, examples: Examples, options: RbfOptions) -> Learned:
        """Least squares on the forces ``x'' + D x' − K (goal − x)`` of the demos' mean."""
        examples = examples.for_backend()
        basis = examples.space.basis
        n_basis = options.n_basis or textbook.default_size(examples)
        rbf, solver, response = _force_regression(n_basis, basis)
        start, goal = examples.mean[[0, -1]]
        weights = solver @ basis.project(examples.mean - goal)
        unforced = (1 - response[:, :1]).repeat(len(examples.scale), axis=1)
        mean = goal + response[:, :1] * (start - goal) + response[:, 2:] @ weights / _OMEGA**2

        # The solution is x₀ + (g − x₀) p(s). It ends near g; p is scaled to end exactly there.
        progress, travel = unforced / unforced[-1], mean[-1] - start
        scaled = np.minimum(np.abs(travel), np.abs(goal - start)) > _LEAST_AMPLITUDE
        progress[:, examples.active[scaled]] = (mean - start)[:, scaled] / travel[scaled]
        root, choices = textbook.stand_in(basis, options)
        parameters = {
            **rbf._asdict(),
            **_ends(examples),
            "progress": progress,
            "launch": np.zeros(len(examples.scale)),
            "weights": examples.in_units(weights, shifted=False),
        }
        factor = _goal_scaling_factor(examples, progress, root)
        return Learned(
            mean,
            examples.curves.var(axis=0),
            parameters,
            {"n_basis": n_basis, **choices},
            factor,
            examples.space,
        )

    def basis(self, phase: ArrayLike) -> Array:
        """``Ψ``, shape (n_steps, n_basis); the textbook form's includes the canonical system."""
        mode, at = self.likeliest, as_phase(phase)
        rbf = RbfBasis.stored(mode.parameters)
        return _gate_basis(rbf, at) if mode.textbook else rbf(at)

    def progress(self, phase: ArrayLike) -> Array:
        """``p``: the share of a goal's move that the path follows; (n_steps, n_coordinates)."""
        basis = self.likeliest.basis
        return basis.evaluate(basis.project(self._system["progress"]), as_phase(phase))

    @property
    def weights(self) -> Array:
        """``w``, shape (n_basis, n_coordinates)."""
        return self._system["weights"]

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
        return self._system["launch"]

    @cached_property
    def _system(self) -> Mapping[str, Array]:
        """Unless stored, ``p`` is the mode's response to its goal, and ``w`` gives the rest."""
        mode, basis = self.likeliest, self.likeliest.basis
        if "weights" in mode.parameters:
            return mode.parameters
        held = [0.0, *(keypoint.middle for keypoint in mode.keypoints if keypoint.holds)]
        progress = basis.on_grid(mode.response(1.0, held))
        errors = basis.on_grid(mode.mean) - self.start - (self.goal - self.start) * progress
        fit = LeastSquares.of(RbfBasis.stored(mode.parameters), _response, basis)
        weights = fit.solver @ errors
        return {
            "progress": progress,
            "launch": read_only(weights[1] * _OMEGA),
            "weights": read_only(weights[2:] * _OMEGA**2),
        }


def _ends(examples: Examples) -> dict[str, Array]:
    start, goal = examples.in_units(examples.mean[[0, -1]])
    return {"start": start, "goal": goal}


def _response(forcing: RbfBasis | Callable[[Array], Array], phase: Array) -> Array:
    """The closed form: ``e`` for a unit of ``e(0)``, of ``e'(0) / ω``, and of each ``w / ω²``.

    It is the convolution of each basis function with the impulse response ``s exp(−ω s)``.
    """
    steps = np.diff(phase)[:, None]
    nodes = phase[:-1, None] + steps * _NODES
    forces = forcing(nodes.ravel()).reshape(*nodes.shape, -1)
    weights = steps * _NODE_WEIGHTS * np.exp(_OMEGA * nodes)
    integrals = np.zeros((len(phase), 2, forces.shape[2]))
    np.cumsum(np.stack([weights, weights * nodes], axis=1) @ forces, axis=0, out=integrals[1:])
    forced = _OMEGA**2 * (phase[:, None] * integrals[:, 0] - integrals[:, 1])
    free = [1 + _OMEGA * phase, _OMEGA * phase]
    response: Array = np.exp(-_OMEGA * phase)[:, None] * np.column_stack([*free, forced])
    return response


def _gate_basis(rbf: RbfBasis, phase: Array) -> Array:
    """``u ψ(u)``, where the canonical system ``u' = −αᵤ u`` starts at 1."""
    canonical = np.exp(-_DECAY * phase)
    return canonical[:, None] * rbf(canonical)


@lru_cache(maxsize=4)
def _force_regression(n_basis: int, spline: Basis) -> tuple[RbfBasis, Array, Array]:
    """The textbook basis, the operator from the spline ``x − goal`` to ``w``, and ``_response``."""
    centers = np.exp(-_DECAY * np.linspace(0.0, 1.0, n_basis))
    gaps = -np.diff(centers)
    rbf = RbfBasis(centers, np.append(gaps, gaps[-1]) / np.sqrt(-2 * np.log(_OVERLAP)))
    n_parts = 4 + n_basis // spline.n_spans
    edges = spline.subdivided(n_parts)
    phase, roots = (edges[1:] + edges[:-1]) / 2, np.sqrt(np.diff(edges))[:, None]
    gains = (DMP.stiffness, DMP.damping, 1.0)
    forces = sum(gain * spline.matrix(phase, order) for order, gain in enumerate(gains))
    solver = np.linalg.pinv(roots * _gate_basis(rbf, phase), 3e-8) @ (roots * forces)
    response = _response(partial(_gate_basis, rbf), spline.subdivided(2 * n_parts))[::n_parts]
    return rbf, read_only(solver), read_only(response)


def _goal_scaling_factor(examples: Examples, progress: Array, root: Array) -> Factor:
    """Independent offsets of start and goal, which act through ``p``, and a spread between them.

    That spread is the demos' own, and vanishes at both ends. Conditioning on the ends therefore
    gives the system's solution for them.
    """
    phase, deviations = examples.phase[:, None], examples.curves - examples.mean
    ends = deviations[:, [0, -1]]
    inside = deviations - np.hstack([1 - phase, phase]) @ ends
    at_ends, between = (
        textbook.widen(examples, np.square(each).sum(axis=0).T / max(len(each) - 1, 1))
        for each in (ends, inside)
    )
    ramps = np.stack([1 - progress.T, progress.T], axis=2)
    # With start and goal close together p is huge, and would magnify their spread.
    ramps *= np.sqrt(at_ends + textbook.RIDGE)[:, None] / np.abs(ramps).max(axis=1, keepdims=True)
    stds = np.sqrt(between + np.square(4 * _LEAST_SPREAD * phase * (1 - phase)).T)
    columns = np.concatenate([ramps, stds[..., None] * root], axis=2)
    return Factor.of(examples.space.basis.project(columns.swapaxes(0, 1)).swapaxes(0, 1))
