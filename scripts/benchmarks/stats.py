"""The models of ``lfd.stats``, beside scikit-learn and gmr."""

import os
from collections.abc import Iterator
from pathlib import Path

import gmr
import numpy as np
from sklearn import mixture
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from lfd.stats import GaussianDiscriminant, GaussianMixture, GaussianProcess
from scripts.benchmarks.harness import ARM, SMALL, Row, Size, compare, positions

N_COMPONENTS = 16
N_CLUSTERS = 4
RECORDINGS = ("helloworld/h.npy", "robottasks9/pouring.npy")


def run() -> Iterator[Row]:
    """Synthetic demos at two sizes, and public recordings if LFD_REAL_DATA names their folder."""
    for size in (SMALL, ARM):
        x = rows(positions(size))
        yield fitting(size, x)
        yield from regression(size, x)
        yield discriminant(size, x)
    for n_rows, n_dims, distance in ((200, 2, 3), (500, 40, 3), (3000, 64, 3), (2000, 30, 0.5)):
        label = f"{n_rows:,} × {n_dims}, {'distinct' if distance > 1 else 'overlapping'} clusters"
        yield fitting(label, clusters(n_rows, n_dims, distance), N_CLUSTERS, target=2)
    yield process(SMALL, positions(SMALL))
    if folder := os.environ.get("LFD_REAL_DATA"):
        for name in RECORDINGS:
            yield fitting(name, rows(np.load(Path(folder, name))))


def rows(demos: np.ndarray) -> np.ndarray:
    """The rows ``[time, channels]`` of all demos."""
    time = np.linspace(0.0, 1.0, demos.shape[1])
    return np.concatenate([np.column_stack([time, demo]) for demo in demos])


def clusters(n_rows: int, n_dims: int, distance: float) -> np.ndarray:
    """Unit Gaussians whose centres have the standard deviation ``distance``."""
    random = np.random.default_rng(0)
    centers = random.normal(0.0, distance, (N_CLUSTERS, n_dims))
    return random.choice(centers, n_rows) + random.normal(size=(n_rows, n_dims))


def fitting(
    size: Size | str, x: np.ndarray, n_components: int = N_COMPONENTS, target: float = 10
) -> Row:
    """Both with default settings. Our log-likelihood may be at most 0.1 a row below the peer's."""
    peer = mixture.GaussianMixture(n_components, random_state=0)
    row = compare(
        f"mixture fit, {n_components} components",
        size,
        lambda: GaussianMixture.fit(x, n_components),
        "scikit-learn",
        lambda: peer.fit(x),
        target,
    )
    lead = GaussianMixture.fit(x, n_components).log_density(x).mean() - peer.score(x)
    return row._replace(note=f"log-likelihood {lead:+.2f} a row", valid=lead >= -0.1)


def regression(size: Size, x: np.ndarray) -> Iterator[Row]:
    """The channels from time, on the same mixture."""
    ours = GaussianMixture.fit(x, N_COMPONENTS)
    peer = gmr.GMM(N_COMPONENTS, ours.weights.copy(), ours.means.copy(), ours.covariances.copy())
    dims, times = np.array([0]), np.linspace(0.0, 1.0, 1000)[:, None]
    yield compare(
        "regression with covariance, 1,000 queries",
        size,
        lambda: ours.regress(dims, times).covariance,
        "gmr",
        lambda: [peer.condition(dims, time).to_mvn() for time in times],
        target=300,
    )
    for label, queries, target in (("1,000 queries", times, 2), ("one query", times[500:501], 10)):
        yield compare(
            f"regression, mean only, {label}",
            size,
            lambda queries=queries: ours.regress(dims, queries).mean,
            "gmr",
            lambda queries=queries: peer.predict(dims, queries),
            target,
        )


def process(size: Size, demos: np.ndarray) -> Row:
    """All three hyperparameters learned. The demos are replicates, which the peer ignores."""
    x, y = rows(demos[:, :: size.n_steps // 100])[:, :2].T
    peer = GaussianProcessRegressor(1.0 * RBF(0.1) + WhiteKernel(0.01))
    row = compare(
        "Gaussian process fit, 100 phases of one channel",
        size,
        lambda: GaussianProcess.fit(x, y, mean=0.0),
        "scikit-learn",
        lambda: peer.fit(x[:, None], y),
    )
    ours = GaussianProcess.fit(x, y, mean=0.0)
    lead = ours.log_marginal_likelihood - peer.log_marginal_likelihood_value_
    return row._replace(note=f"log-likelihood {lead:+.2f}", valid=lead >= -0.1)


def discriminant(size: Size, x: np.ndarray) -> Row:
    """Which tenth of the motion each pose comes from, beside the peer's fastest solver."""
    poses, labels = np.ascontiguousarray(x[:, 1:]), np.minimum(10 * x[:, 0], 9).astype(int)
    return compare(
        "discriminant fit and predict, 10 classes",
        size,
        lambda: GaussianDiscriminant.fit(poses, labels).predict(poses),
        "scikit-learn",
        lambda: LinearDiscriminantAnalysis(solver="lsqr").fit(poses, labels).predict(poses),
    )
