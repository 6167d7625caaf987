import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import lfd
from lfd import LfdError, Trajectory, ViaPoint
from tests.synthetic import M, T, five_reaches, minimum_jerk


def assert_same_model(actual, expected, scale=1.0, atol=1e-5):
    actual, expected = actual.predict(T), expected.predict(T)
    assert_allclose(actual.mean / scale, expected.mean, atol=atol)
    assert_allclose(actual.std / scale, expected.std, atol=atol)


def test_the_mean_follows_the_demos(method):
    skill = lfd.fit(five_reaches(), method, align=False)

    assert_allclose(skill.predict(T).mean[:, 0], M, atol=0.01)
    assert skill.duration == pytest.approx(1.0)
    assert skill.channels == ("x0",)
    assert skill.mode_weights.tolist() == [1.0]


@pytest.mark.parametrize("align", [True, False])
@pytest.mark.parametrize("start_time", [5.0, 1.7e9])
def test_the_clock_may_start_anywhere(method, start_time, align):
    shifted = lfd.fit(five_reaches(start_time=start_time), method, align=align)

    assert_same_model(shifted, lfd.fit(five_reaches(), method, align=align))


@pytest.mark.parametrize("align", [True, False])
@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_units_carry_through(method, scale, align):
    scaled = lfd.fit(five_reaches(scale), method, align=align)

    assert_same_model(scaled, lfd.fit(five_reaches(), method, align=align), scale)


def test_channels_in_different_units_are_learned_alike(method):
    demos = [Trajectory(T, demo.position * [1, 1000]) for demo in five_reaches()]

    prediction = lfd.fit(demos, method).predict(T)

    assert_allclose(prediction.mean[:, 1] / 1000, prediction.mean[:, 0], atol=1e-6)
    assert_allclose(prediction.std[:, 1] / 1000, prediction.std[:, 0], atol=1e-6)


def test_a_constant_channel_stays_constant_and_disturbs_nothing(method):
    demos = [Trajectory(T, np.c_[demo.position, np.full(101, 0.3)]) for demo in five_reaches()]

    both, alone = lfd.fit(demos, method).predict(T), lfd.fit(five_reaches(), method).predict(T)

    assert_array_equal(both.mean[:, 1], 0.3)
    assert_array_equal(both.std[:, 1], 0.0)
    assert_allclose(both.mean[:, :1], alone.mean, atol=1e-7)
    assert_allclose(both.std[:, :1], alone.std, atol=1e-7)


def test_demos_that_never_move_give_a_skill_that_can_be_moved(method):
    skill = lfd.fit([Trajectory(T, np.full(101, 2.0))], method, align=False)

    assert_array_equal(lfd.reproduce(skill).position, 2.0)
    assert lfd.reproduce(skill, goal=[3.0]).position[[0, -1], 0] == pytest.approx([2.0, 3.0])


def test_the_spread_is_that_of_the_demos_at_each_phase(method):
    start, middle, end = lfd.fit(five_reaches(), method, align=False).predict([0, 0.5, 1]).std[:, 0]

    assert max(start, end) < 0.01
    assert 0.07 < middle < 0.13


@pytest.mark.parametrize("n_demos", [1, 5])
def test_demos_with_no_variation_still_meet_via_points(method, n_demos):
    skill = lfd.fit([Trajectory(T, M)] * n_demos, method)

    motion = lfd.reproduce(skill, [ViaPoint(time=0.5, position=[0.7])], duration=1.0)

    assert motion.position[50] == pytest.approx([0.7], abs=1e-7)
    assert motion.position[[0, -1], 0] == pytest.approx([0, 1], abs=0.01)


def test_keyframes_are_joined_by_a_smooth_curve(method):
    keys = np.linspace(0, 1, 5)

    skill = lfd.fit([Trajectory(keys, 3 + minimum_jerk(keys))], method)

    assert_allclose(skill.predict(keys).mean[:, 0], 3 + minimum_jerk(keys), atol=0.005)
    assert_allclose(skill.predict(T).mean[:, 0], 3 + M, atol=0.03)
    assert np.abs(lfd.reproduce(skill).acceleration).max() < 3 * 5.77  # minimum jerk peaks at 5.77


def test_demos_may_differ_in_length_duration_and_sampling(method):
    rng = np.random.default_rng(0)
    phases = [np.sort(np.r_[0, rng.uniform(size=n), 1]) for n in (60, 250, 900)]
    demos = [Trajectory(s * d, minimum_jerk(s)) for s, d in zip(phases, (1, 2, 3), strict=True)]

    skill = lfd.primitives.BACKENDS[method].fit(demos)

    assert_allclose(skill.predict(T).mean[:, 0], M, atol=0.005)
    assert skill.duration == pytest.approx(2.0)


@pytest.mark.parametrize("n_steps", [50, 101, 1000])
def test_sensor_noise_does_not_reach_the_acceleration(method, n_steps):
    rng, t = np.random.default_rng(1), np.linspace(0, 1, n_steps)
    demos = [Trajectory(t, minimum_jerk(t) + rng.normal(0, 0.01, n_steps)) for _ in range(4)]

    skill = lfd.fit(demos, method, align=False)

    assert_allclose(skill.predict(T).mean[:, 0], M, atol=0.015)
    assert np.abs(lfd.reproduce(skill).acceleration).max() < 2.5 * 5.77


def test_a_phase_may_be_a_number_or_a_sequence(method):
    skill, phases = lfd.fit(five_reaches(), method), np.array([0.5, 0.6])

    one, listed, two = skill.predict(0.5), skill.predict([0.5]), skill.predict(phases)

    assert (one.mean.shape, one.std.shape, one.covariance.shape) == ((1, 1), (1, 1), (1, 1, 1))
    assert (two.mean.shape, two.std.shape, two.covariance.shape) == ((2, 1), (2, 1), (2, 1, 1))
    assert_array_equal(one.mean, listed.mean)
    assert_allclose(two.mean[:1], one.mean)
    assert phases.tolist() == [0.5, 0.6]
    assert phases.flags.writeable
    with pytest.raises(LfdError, match="from 0 to 1"):
        skill.predict(100)


def test_long_demos_need_no_matrix_of_all_samples(method):
    t = np.linspace(0, 5, 5000)
    demos = [Trajectory(t, np.sin(t) * (1 + 0.02 * k)) for k in range(10)]

    tracemalloc.start()
    lfd.fit(demos, method, align=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 8 * 5000**2 / 10


def test_samples_have_the_covariance_of_the_demos(method, strokes):
    skill = lfd.fit(strokes, method, align=False)

    samples = lfd.sample(skill, 1000, rng=0, duration=1.0, rate=4)

    midway, shown = (np.array([m.position[len(m) // 2] for m in ms]) for ms in (samples, strokes))
    assert_allclose(midway.mean(axis=0), shown.mean(axis=0), atol=0.2 * shown.std(axis=0).max())
    assert_allclose(midway.std(axis=0), shown.std(axis=0, ddof=1), rtol=0.3)


def test_the_likelihood_is_a_gaussian_density_that_prefers_like_motions(method, strokes):
    skill = lfd.fit(strokes[1:], method, align=False)
    mode, phase = skill.modes[0], np.linspace(0, 1, 51)
    rows = mode.basis.matrix(phase) @ mode.factor.apply(np.eye(mode.factor.n_latent))
    root = (mode.scale[:, None, None] * rows).reshape(102, -1)
    covariance = root @ root.T + np.diag(np.repeat(0.005 * mode.scale, 51) ** 2)
    density = multivariate_normal(skill.predict(phase).mean.T.ravel(), covariance)

    score = skill.log_likelihood(strokes[0])

    assert score == pytest.approx(density.logpdf(strokes[0].position[::2].T.ravel()))
    assert score > skill.log_likelihood(Trajectory(T, strokes[0].position[::-1], ["x", "y"])) + 100


def test_a_saved_model_comes_back_identical(method, strokes, tmp_path):
    skill = lfd.fit(strokes, method)
    for original in (skill, lfd.condition(skill, goal=[1.2, 0.1])):
        lfd.save_primitive(original, tmp_path / "skill.h5")

        loaded = lfd.load_primitive(tmp_path / "skill.h5")

        assert type(loaded) is type(original)
        assert loaded.modes[0].choices == original.modes[0].choices
        assert_array_equal(loaded.predict(T).covariance, original.predict(T).covariance)
        assert_array_equal(*(lfd.sample(s, 1, rng=0)[0].position for s in (loaded, original)))
        for name, values in original.modes[0].parameters.items():
            assert_array_equal(loaded.modes[0].parameters[name], values)


def test_the_same_demos_give_the_same_model(method, strokes):
    assert_same_model(lfd.fit(strokes, method), lfd.fit(strokes, method), atol=0)


def test_motions_can_be_sent_to_other_processes(strokes):
    motion = lfd.reproduce(lfd.fit(strokes))

    assert_array_equal(pickle.loads(pickle.dumps(motion)).velocity, motion.velocity)


def test_a_misspelt_option_is_named(method):
    with pytest.raises(LfdError, match=r"Unknown .* option 'colour'"):
        lfd.fit(five_reaches(), method, colour=3)


def test_demos_that_converge_give_a_narrow_band_that_a_via_point_does_not_blow_up(method):
    starts = (-0.12, -0.05, 0.0, 0.06, 0.11)
    demos = [Trajectory(T, np.sin(np.pi * T) + a * np.clip(1 - 2 * T, 0, 1) ** 2) for a in starts]
    skill = lfd.fit(demos, method, align=False)

    before = skill.predict(T)
    after = lfd.condition(skill, ViaPoint(phase=0.6, position=before.mean[60] + 0.2)).predict(T)

    assert before.std[60:].max() < 0.2 * before.std[0, 0]
    assert np.abs(after.mean - before.mean).max() < 0.3
