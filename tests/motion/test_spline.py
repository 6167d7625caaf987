import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from lfd.motion.spline import Basis


@pytest.mark.parametrize("derivative", range(4))
@pytest.mark.parametrize("n_steps", [7, 5000])
@pytest.mark.parametrize("power", [1, 1.7])
def test_curves_and_derivatives_match_scipy(derivative, n_steps, power):
    rng, breaks = np.random.default_rng(0), np.linspace(0, 1, 13) ** power
    basis, beyond = Basis(breaks), np.arange(1, 4)
    knots = np.r_[-breaks[1] * beyond[::-1], breaks, 1 + (1 - breaks[-2]) * beyond]
    coefficients, phase = rng.normal(size=(15, 2, 3)), np.r_[0, rng.uniform(size=n_steps), 1]

    expected = BSpline(knots, coefficients, 3)(phase, derivative)

    assert_allclose(basis.evaluate(coefficients, phase, derivative), expected, atol=1e-8)
    assert_allclose(
        np.tensordot(basis.matrix(phase, derivative), coefficients, 1), expected, atol=1e-8
    )


def test_projection_keeps_the_ends_of_any_curve():
    basis = Basis(12)
    values = np.random.default_rng(0).normal(size=(25, 2))

    assert_allclose(basis.evaluate(basis.project(values), np.array([0.0, 1.0])), values[[0, -1]])


def test_a_finer_basis_holds_a_curve_exactly():
    coarse, fine, phase = Basis(6), Basis(24), np.linspace(0, 1, 50)
    coefficients = np.random.default_rng(0).normal(size=(9, 1))

    converted = fine.project(coarse.evaluate(coefficients, fine.grid))

    assert_allclose(fine.evaluate(converted, phase), coarse.evaluate(coefficients, phase))


@pytest.mark.parametrize("n_spans", [1, 160, 161, 700])
def test_projection_gives_back_any_spline_on_uneven_knots(n_spans):
    rng = np.random.default_rng(0)
    widths = rng.uniform(1, 10, n_spans).cumsum()
    basis, coefficients = Basis(np.r_[0, widths / widths[-1]]), rng.normal(size=(n_spans + 3, 2))
    values = basis.evaluate(coefficients, basis.grid)

    assert_allclose(basis.on_grid(coefficients), values, atol=1e-10)
    if n_spans > 1:
        assert_allclose(basis.project(values), coefficients, atol=1e-7)
    assert_allclose(basis.evaluate(basis.greville, basis.grid), basis.grid, atol=1e-12)
