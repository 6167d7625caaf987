"""The textbook forms agree with gmr, scikit-learn and movement_primitives, and work as skills."""

import numpy as np
import pytest
from gmr import GMM
from movement_primitives.dmp import DMP
from movement_primitives.promp import ProMP
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.mixture import GaussianMixture

import lfd
from lfd import LfdError, Trajectory
from lfd.learning import compare
from tests.scenes import arrival, reaches, scene
from tests.synthetic import minimum_jerk
from tests.tasks import acts, task

S = np.linspace(0, 1, 201)
pytestmark = pytest.mark.filterwarnings("ignore:Meeting .* would swing")


@pytest.fixture(scope="module")
def curves():
    """Six synthetic motions from rest to rest, in two units."""
    rng, m = np.random.default_rng(0), minimum_jerk(S)
    waves = np.cos(np.pi * np.outer(m, np.arange(4)))
    shared = np.array([[0.5, 0.0], [-0.5, 0.3], [0.0, -0.4], [0.1, 0.1]])
    return waves @ (shared + rng.normal(0, 0.03, (6, 4, 2))) * [1, 100]


def fit(curves, method, **options):
    demos = [Trajectory(S, each, ["x", "y"]) for each in curves]
    return lfd.fit(demos, method, align=False, modes=1, textbook=True, **options)


def assert_within_a_percent(actual, expected):
    assert (np.abs(actual - expected).max(axis=0) <= 0.01 * np.abs(expected).max(axis=0)).all()


def test_gmr_is_the_regression_of_a_converged_mixture(curves):
    skill = fit(curves, "gmr", n_components=6)
    ours, rows = skill.mixture, np.concatenate([np.c_[S, each] for each in curves])
    start = {"weights_init": ours.weights, "means_init": ours.means}
    em = GaussianMixture(6, precisions_init=np.linalg.inv(ours.covariances), **start).fit(rows)
    peer = GMM(6, ours.weights, ours.means, ours.covariances)

    expected = [peer.condition(np.array([0]), np.array([s])).to_mvn() for s in S]

    assert em.score(rows) - ours.log_density(rows).mean() < 1e-3
    assert_within_a_percent(skill.predict(S).mean, np.array([each.mean for each in expected]))
    stds = np.sqrt([np.diag(each.covariance) for each in expected])
    assert_within_a_percent(skill.predict(S).std, stds)


def test_gp_is_the_process_of_all_samples(curves):
    skill, x = fit(curves[:3, :, :1] * [1, 1], "gp"), np.tile(S, 3)[:, None]
    process, y = skill.process, curves[:3, :, 0].ravel()
    kernel = process.variance[0] * Matern(process.length_scale, nu=2.5)
    peer = GaussianProcessRegressor(kernel + WhiteKernel(process.noise[0]), optimizer=None)

    mean, std = peer.fit(x, y - y.mean()).predict(S[:, None], return_std=True)

    assert_within_a_percent(skill.predict(S).mean[:, 0], mean + y.mean())
    assert_within_a_percent(skill.predict(S).std[:, 0], std)
    assert process.noise[0] == pytest.approx(curves[:3, :, 0].var(axis=0).mean(), rel=0.05)


@pytest.mark.parametrize("n_basis", [10, 40])
def test_promp_has_the_sample_covariance_and_plain_conditioning(curves, n_basis):
    skill, peer = fit(curves, "promp", n_basis=n_basis), ProMP(2, n_basis)
    weights = np.array([peer.weights(S.copy(), each) for each in curves])
    ridge = 1e-8 * np.repeat(np.ptp(curves, axis=(0, 1)) ** 2, n_basis)
    peer.from_weight_distribution(weights.mean(axis=0), np.cov(weights.T) + np.diag(ridge))
    target = curves[0, 100] + [0.4, -20]

    posterior = lfd.condition(skill, lfd.ViaPoint(phase=0.5, position=target))

    assert_allclose(skill.weight_covariance, peer.weight_cov, rtol=0.01, atol=1e-6)
    for ours, theirs in ((skill, peer), (posterior, peer.condition_position(target, t=0.5))):
        assert_within_a_percent(ours.predict(S).mean, theirs.mean_trajectory(S.copy()))
        assert_within_a_percent(ours.predict(S).std, np.sqrt(theirs.var_trajectory(S.copy())))


@pytest.mark.parametrize("stretch", [1.0, 2.0, -0.5])
def test_dmp_scales_its_forcing_term_with_the_goal(curves, stretch):
    skill, mean = fit(curves, "dmp", n_basis=20), curves.mean(axis=0)
    peer, goal = DMP(2, dt=0.0005, n_weights_per_dim=20), mean[0] + stretch * (mean[-1] - mean[0])
    peer.imitate(S, mean)
    peer.forcing_term.weights_ *= stretch
    peer.configure(goal_y=goal)

    actual = lfd.condition(skill, start=mean[0], goal=goal).predict(S).mean

    assert_within_a_percent(actual - mean[0], peer.open_loop()[1][:2001:10] - mean[0])


def test_a_textbook_skill_survives_its_file(curves, method, tmp_path):
    skill = fit(curves, method)
    lfd.save_primitive(skill, tmp_path / "skill.h5")

    loaded = lfd.load_primitive(tmp_path / "skill.h5")

    assert loaded.likeliest.choices["textbook"]
    assert_allclose(*(lfd.reproduce(each, goal=[2, 0]).position for each in (skill, loaded)))


@pytest.mark.parametrize("n_demos", [1, 4])
def test_a_textbook_skill_meets_requests_with_a_rotation_and_a_constant(curves, method, n_demos):
    names = ["x", "y", "z", "qx", "qy", "qz", "qw"]
    demos = [
        Trajectory(S, np.c_[x, y / 100, 0 * S, 0 * S, 0 * S, np.sin(x / 2), np.cos(x / 2)], names)
        for x, y in curves[:n_demos].swapaxes(1, 2)
    ]
    skill = lfd.fit(demos, method, textbook=True)
    via = lfd.ViaPoint(phase=0.5, position={"x": 0.55, "z": 0.02})

    motions = [lfd.reproduce(skill, via, limits=lfd.Limits(velocity=0.5), rate=500)]
    motions += lfd.sample(skill, 2, via, rng=0, rate=2000)

    assert np.abs(np.diff(motions[0].position[:, :3], axis=0)).max() * 500 <= 0.501
    for motion in motions:
        assert np.abs(motion.position[:, [0, 2]] - [0.55, 0.02]).sum(axis=1).min() < 0.003
        assert_allclose(np.linalg.norm(motion.position[:, 3:], axis=1), 1.0)


def test_a_textbook_skill_grasps_near_the_object(method):
    demos = task()

    motion = lfd.reproduce(lfd.fit(demos, method, textbook=True))

    assert_allclose(acts(motion), acts(demos[0]), atol=0.03)


def test_a_textbook_skill_plays_to_its_goal(curves, method):
    player = lfd.Player(fit(curves, method), rate=100, goal=[0.9, -50.0])

    points = [player.step() for _ in range(200)]

    assert_allclose(points[-1].position, [0.9, -50.0], atol=1e-5)


def test_a_textbook_skill_follows_its_frames(method):
    demos, scenes = reaches(2, seed=3)
    skill = lfd.fit(demos, method, frames=scenes, textbook=True)
    frames = scene(np.random.default_rng(1), 2, far=3)

    path = lfd.reproduce(lfd.place(skill, frames)).position

    assert arrival(path, frames["target"], demos, scenes)[0] < 0.05
    assert_allclose(path[0], frames["start"].origin, atol=0.05)


def test_textbook_skills_blend_and_chain(curves, method):
    there, back = fit(curves, method), fit(curves[:, ::-1], method)
    ends = there.predict([0, 1]).mean

    blended = lfd.blend([there, back], [3, 1]).predict([0, 1]).mean
    chained = lfd.reproduce(lfd.chain([there, back])).position

    assert_within_a_percent(blended, 0.75 * ends + 0.25 * back.predict([0, 1]).mean)
    assert_allclose(chained[[0, -1]] / [1, 100], ends[[0, 0]] / [1, 100], atol=0.03)
    assert np.abs((chained - ends[1]) / [1, 100]).max(axis=1).min() < 0.03


@pytest.mark.parametrize("options", [{"shrinkage": 0.5}, {"basis": "gmm"}])
def test_an_option_of_the_default_form_is_refused(curves, options):
    with pytest.raises(LfdError, match=next(iter(options))):
        fit(curves, "promp", **options)


def test_compare_scores_both_forms(curves):
    demos = [Trajectory(S, each) for each in curves[:3]]

    scores = compare(demos, ["promp"], textbook="both", align=False)

    assert {each.method for each in scores} == {"promp", "promp textbook"}
