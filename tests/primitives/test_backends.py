"""Each backend is its own model: its parameters give its prediction by the textbook's formulas."""

from pathlib import Path

import numpy as np
import pytest
from gmr import GMM
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.mixture import GaussianMixture

import lfd
from lfd import LfdError, Trajectory
from tests.synthetic import M, T, five_reaches

FINE = np.linspace(0, 1, 1000)
SHARP = np.sin(np.pi * FINE) + 0.6 * np.exp(-0.5 * ((FINE - 0.6) / 0.02) ** 2)


@pytest.fixture(scope="module")
def demos():
    """A reach, a swing in other units that starts in motion, and a constant channel."""
    swing = 500 + 100 * np.sin(5 * T)
    return [
        Trajectory(T, np.c_[demo.position, swing + 40 * demo.position[:, 0], np.full(101, 2.0)])
        for demo in five_reaches()
    ]


def test_promp_is_a_gaussian_over_the_weights_of_its_basis(demos):
    skill = lfd.ProMP.fit(demos, n_basis=25)
    psi, prediction = np.kron(np.eye(3), skill.basis(T)), skill.predict(T)

    std = np.sqrt(np.diag(psi @ skill.weight_covariance @ psi.T)).reshape(3, -1).T

    assert_allclose(skill.basis(T).sum(axis=1), 1.0)
    assert_allclose(
        (psi @ skill.weight_mean).reshape(3, -1).T, prediction.mean, rtol=1e-5, atol=1e-5
    )
    assert (np.abs(std - prediction.std) <= 0.02 * prediction.std.max(axis=0)).all()


def test_promp_reports_the_sensor_noise():
    rng = np.random.default_rng(0)
    demos = [Trajectory(FINE, np.sin(3 * FINE) + rng.normal(0, 0.01, 1000)) for _ in range(4)]

    assert np.sqrt(lfd.ProMP.fit(demos).noise) == pytest.approx([0.01], rel=0.15)


def test_gmr_is_the_regression_of_its_mixture(demos):
    skill = lfd.GMR.fit(demos)
    mixture = skill.mixture

    peer = GMM(mixture.n_components, mixture.weights, mixture.means, mixture.covariances)

    assert_allclose(
        peer.predict(np.array([0]), T[:, None]), skill.predict(T).mean, rtol=1e-4, atol=1e-4
    )
    std = skill.predict(T).std[:, :2]
    miss = np.abs(mixture.regress(0, T).std[:, :2] - std) / std.max(axis=0)
    assert miss.max() < 0.05


@pytest.mark.parametrize("gains", [[1], [1, -1e-5], [1, 2, 3, 4, 5, 6]])
def test_the_mean_has_little_ripple_in_its_acceleration(method, gains):
    demos = [Trajectory(T, demo.position * gains) for demo in five_reaches()]

    mean = lfd.fit(demos, method, align=False).predict(T).mean[:, 0]

    assert_allclose(np.diff(mean, 2)[5:-5], np.diff(M, 2)[5:-5], atol=0.1 * np.diff(M, 2).max())


@pytest.mark.parametrize("n_components", [None, 8])
def test_the_mixture_of_gmr_is_a_density_of_the_demos(n_components):
    demos = lfd.load_demos(Path(__file__).parents[2] / "demos_data" / "letter")
    rows = np.concatenate([np.c_[demo.time / demo.duration, demo.position] for demo in demos])
    skill = lfd.GMR.fit(demos, n_components=n_components)

    peer = GaussianMixture(8, reg_covar=1e-9, random_state=0).fit(rows)

    # The skill's band is that of the next demo, and so a little wider than the most likely one.
    assert skill.mixture.log_density(rows).mean() > peer.score(rows) - 2
    std = skill.predict(T).std
    assert (np.abs(skill.mixture.regress(0, T).std - std) < 0.2 * std.max(axis=0)).all()


def test_the_mean_of_gp_is_the_exact_posterior(demos):
    skill = lfd.GP.fit(demos)
    process, phase = skill.process, np.linspace(0, 1, 97)
    y = np.interp(phase, T, M)
    kernel = process.variance[0] * Matern(float(np.mean(process.length_scale)), nu=2.5)

    peer = GaussianProcessRegressor(kernel, alpha=process.noise[0], optimizer=None)
    expected = peer.fit(phase[:, None], y - y.mean()).predict(T[:, None]) + y.mean()

    assert_allclose(skill.predict(T).mean[:, 0], expected, atol=2e-4)
    assert_allclose(process.predict(T).mean, skill.predict(T).mean, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("basis", ["grid", "gmm"])
@pytest.mark.parametrize("shift", [0.0, 0.5])
def test_the_closed_form_of_the_dmp_solves_its_differential_equation(demos, basis, shift):
    skill = lfd.DMP.fit(demos[2:3], basis=basis)
    goal = skill.goal + shift * np.array([1, 100, 0])

    def spring(s, state):
        error, rate = state.reshape(2, 3)
        forcing = skill.basis(s)[0] @ skill.weights
        return np.r_[rate, forcing - skill.stiffness * error - skill.damping * rate]

    solved = solve_ivp(spring, (0, 1), np.r_[0, 0, 0, skill.launch], t_eval=T, rtol=1e-8, atol=1e-9)
    expected = skill.start + (goal - skill.start) * skill.progress(T) + solved.y[:3].T

    actual = lfd.condition(skill, start=skill.start, goal=goal).predict(T).mean
    assert_allclose(actual / [1, 100, 1], expected / [1, 100, 1], atol=1e-3)


@pytest.mark.parametrize("method", ["promp", "dmp"])
@pytest.mark.parametrize("n_basis", [12, 20])
def test_a_basis_from_a_mixture_beats_an_even_one_on_a_sharp_feature(method, n_basis):
    def error(basis):
        skill = lfd.fit(
            [Trajectory(FINE, SHARP)], method, align=False, basis=basis, n_basis=n_basis
        )
        return np.sqrt(np.mean((skill.predict(FINE).mean[:, 0] - SHARP) ** 2))

    assert error("gmm") < 0.6 * error("grid")


def test_the_automatic_size_holds_a_sharp_feature(method):
    skill = lfd.fit([Trajectory(FINE, SHARP)], method, align=False)

    assert_allclose(skill.predict(FINE).mean[:, 0], SHARP, atol=0.01)


def test_every_choice_is_an_option_that_gives_the_same_model(method, demos):
    chosen = lfd.fit(demos, method, align=False)

    given = lfd.fit(demos, method, align=False, **chosen.modes[0].choices)

    assert_allclose(given.predict(T).mean, chosen.predict(T).mean, rtol=1e-6, atol=1e-6)
    assert_allclose(given.predict(T).std, chosen.predict(T).std, rtol=1e-4, atol=1e-6)


def test_overrides_change_the_variation(demos):
    def pull(**options):
        skill = lfd.ProMP.fit(five_reaches()[2:3], **options)
        return (
            lfd.condition(skill, lfd.ViaPoint(phase=0.5, position=[0.6])).predict(0.3).mean - M[30]
        )

    wide, usual = (lfd.ProMP.fit(demos, spread_scale=k).predict(T).std for k in (2, 1))

    assert pull(correlation_length=0.02) < 0.01 < 0.05 < pull(correlation_length=1.0)
    assert_allclose(wide, 2 * usual)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("promp", {"n_basis": 1}),
        ("promp", {"n_basis": 2.5}),
        ("dmp", {"basis": "fourier"}),
        ("gmr", {"n_components": True}),
        ("gp", {"kernel": "linear"}),
        ("gp", {"length_scale": -1}),
        ("gp", {"shrinkage": 2}),
        ("gp", {"timing_share": "much"}),
    ],
)
def test_a_bad_option_is_named(method, options):
    with pytest.raises(LfdError, match=next(iter(options))):
        lfd.fit(five_reaches(), method, **options)


@pytest.mark.parametrize(
    ("method", "option", "values"),
    [
        ("promp", "n_basis", [2, 3, 400]),
        ("dmp", "n_basis", [2, 3, 400]),
        ("gmr", "n_components", [1, 2, 120]),
        ("promp", "shrinkage", [0, 1]),
        ("promp", "timing_share", [0, 1]),
        ("promp", "correlation_length", [0.01, 2]),
    ],
)
def test_extreme_options_still_give_a_usable_model(method, option, values):
    for value in values:
        skill = lfd.fit(five_reaches(), method, align=False, **{option: value})

        motion = lfd.reproduce(skill, lfd.ViaPoint(time=0.5, position=[0.55]))

        assert_allclose(motion.position[:, 0], M, atol=0.2)


def test_detail_beyond_a_backends_reach_is_kept(method):
    time = np.arange(5000) / 50

    skill = lfd.primitives.BACKENDS[method].fit([Trajectory(time, np.sin(12 * time))])

    assert_allclose(skill.predict(time / time[-1]).mean[:, 0], np.sin(12 * time), atol=0.03)
