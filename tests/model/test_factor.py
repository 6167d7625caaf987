"""The block-sparse factor agrees with the dense matrix that it stands for."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal

import lfd
from lfd.model.factor import Factor
from lfd.motion.spline import Basis
from tests.tasks import task

BASIS, N = Basis(200), 3
PHASE = np.linspace(0.0, 1.0, 37)
DESIGN = BASIS.matrix(PHASE)


@pytest.fixture(scope="module")
def pair():
    """Three overlapping panels and a soft observation; and their covariance, built densely."""
    rng, stretches, roots = np.random.default_rng(0), [], []
    for first, last in [(0, 80), (60, 150), (130, BASIS.size)]:
        whole = np.zeros((N, BASIS.size, 6))
        alive = slice(first + 3 * (first > 0), last - 3 * (last < BASIS.size))
        whole[:, alive] = rng.normal(size=whole[:, alive].shape)
        stretches.append((first, whole[:, first:last], 4))
        roots += [block_diag(*whole[..., :4]), whole[..., 4:].reshape(-1, 2)]
    prior, factor = np.hstack(roots) @ np.hstack(roots).T, Factor.of_stretches(stretches, 203)
    row = np.kron([0, 1, 0], BASIS.matrix(np.array([0.35]))[0])
    covariance = prior - np.outer(prior @ row, prior @ row) / (row @ prior @ row + 0.25)
    rows = factor.rows(BASIS, np.array([0.35]), np.array([1]))
    return factor.observe(rows, np.array([0.5])), covariance


def at_phases(factor, basis=BASIS):
    """The covariance of all coordinates at all of ``PHASE``."""
    n = len(factor.left)
    rows = factor.rows(basis, np.tile(PHASE, n), np.arange(n).repeat(len(PHASE)))
    return rows @ rows.T


def test_every_view_of_a_factor_gives_the_dense_covariance(pair):
    factor, covariance = pair
    root, design = factor.apply(np.eye(factor.n_latent)), np.kron(np.eye(N), DESIGN)
    expected = design @ covariance @ design.T
    blocks = np.einsum("anbn->nab", expected.reshape(N, len(PHASE), N, -1))
    residual, weights = np.random.default_rng(1).normal(size=(2, len(PHASE), N))
    sums = factor.summed_rows(DESIGN, weights)

    assert np.allclose(np.vstack(root) @ np.vstack(root).T, covariance)
    assert np.allclose(factor.root(2), root[2])
    assert np.allclose(factor.cross_covariance(0, DESIGN), covariance[:203, :203] @ DESIGN.T)
    assert np.allclose(at_phases(factor), expected)
    assert np.allclose(factor.covariance(BASIS, PHASE, np.arange(N)), blocks)
    assert np.allclose(np.square(sums).sum(1), np.einsum("na,nab,nb->n", weights, blocks, weights))
    assert factor.log_density(DESIGN, np.arange(N), residual, np.ones(N)) == pytest.approx(
        multivariate_normal(cov=expected + np.eye(len(expected))).logpdf(residual.T.ravel())
    )


def test_linear_maps_of_a_factor_are_those_of_its_covariance(pair):
    factor, covariance = pair
    rng, finer, every = np.random.default_rng(2), Basis(400), np.arange(N)
    turns = [np.eye(N), np.eye(N)]
    mixed = factor
    for turn, group in zip(turns, [every[:2], every[1:]], strict=True):
        turn[np.ix_(group, group)] = part = rng.normal(size=(2, 2))
        mixed = mixed.mixed(BASIS, group, np.tile(part, (len(BASIS.grid), 1, 1)))
    cases = [
        (mixed, turns[1] @ turns[0], BASIS),
        (factor.scaled(1.0 + every), np.diag(1.0 + every), BASIS),
        (factor.mapped(np.negative), np.eye(N), BASIS),
        (factor.marginal(every[[2, 0]]), np.eye(N)[[2, 0]], BASIS),
        (factor.inserted(every[1:2]), np.insert(np.eye(N), 1, 0, axis=0), BASIS),
        (Factor.summed([factor, factor]), np.sqrt(2) * np.eye(N), BASIS),
        (factor.warped(BASIS, finer, finer.grid, np.full(801, 2.0)), 2 * np.eye(N), finer),
    ]
    for result, matrix, basis in cases:
        design = np.kron(matrix, DESIGN)
        expected = design @ covariance @ design.T
        assert np.allclose(at_phases(result, basis), expected, atol=1e-7)
        assert np.allclose(result.variance(basis, PHASE).T.ravel(), expected.diagonal(), atol=1e-7)


@pytest.mark.filterwarnings("ignore::lfd.LfdWarning")
def test_the_file_of_a_long_task_grows_in_proportion_and_round_trips(tmp_path):
    sizes = []
    for n_picks in (1, 6):
        places = np.random.default_rng(0).uniform([0.2, -0.3, 0], [0.6, 0.4, 0], (2 * n_picks, 3))
        skill = lfd.fit(task(places, n_demos=3))
        lfd.save_primitive(skill, tmp_path / "skill.h5")
        sizes.append((tmp_path / "skill.h5").stat().st_size)
    loaded = lfd.load_primitive(tmp_path / "skill.h5")

    assert sizes[1] < 9 * sizes[0]
    assert np.array_equal(loaded.predict(PHASE).covariance, skill.predict(PHASE).covariance)
