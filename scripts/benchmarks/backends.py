"""Fitting, conditioning and sampling on each backend. Ours include every automatic choice."""

import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import celerite2
import numpy as np
from movement_primitives.dmp import DMP
from movement_primitives.promp import ProMP
from scipy.optimize import minimize
from sklearn.mixture import GaussianMixture
from threadpoolctl import ThreadpoolController

import lfd
from scripts.benchmarks.harness import ARM, LARGE, SMALL, Row, Size, compare, demos, positions
from tests.tasks import XYZ, task

N_WEIGHTS = 20
PHASE = np.linspace(0.0, 1.0, 1000)


def peer_mixture(curves: np.ndarray) -> None:
    rows = np.concatenate([np.column_stack([PHASE, demo]) for demo in curves])
    GaussianMixture(8, random_state=0).fit(rows)


def peer_process(curves: np.ndarray) -> None:
    """One process a channel, over all samples, with hyperparameters by L-BFGS."""
    phase = np.repeat(PHASE, len(curves))
    for y in curves.transpose(2, 1, 0).reshape(curves.shape[2], -1):

        def cost(logs: np.ndarray, y: np.ndarray = y) -> float:
            sigma, rho, noise = np.exp(logs)
            kernel = celerite2.terms.Matern32Term(sigma=sigma, rho=rho)
            process = celerite2.GaussianProcess(kernel, mean=y.mean())
            process.compute(phase, yerr=noise, quiet=True)
            return -process.log_likelihood(y)

        minimize(cost, np.log([y.std(), 0.2, 0.1 * y.std()]), method="L-BFGS-B")


def peer_promp(curves: np.ndarray) -> ProMP:
    """The peer's quickest route: least squares for each demo, then the sample covariance."""
    promp = ProMP(curves.shape[2], N_WEIGHTS)
    weights = np.array([promp.weights(PHASE, demo) for demo in curves])
    covariance = np.cov(weights.T) + 1e-8 * np.eye(weights.shape[1])
    return promp.from_weight_distribution(weights.mean(axis=0), covariance)


def peer_imitate(curves: np.ndarray) -> None:
    ProMP(curves.shape[2], 10).imitate(np.tile(PHASE, (len(curves), 1)), curves)


def fitting(size: Size) -> Iterator[Row]:
    curves, shown, small = positions(size), demos(size), size == SMALL
    peers = [
        ("gmr", "scikit-learn, 8 components", peer_mixture, 3),
        ("gp", "celerite2 with L-BFGS", peer_process, 5),
        ("promp", "movement_primitives `weights`, `np.cov`", peer_promp, 2),
        *([("promp", "movement_primitives `imitate`", peer_imitate, 3)] if small else []),
    ]
    for method, name, peer, target in peers:
        ours = partial(lfd.fit, shown, method, align=False)
        yield compare(f"`fit`, {method}", size, ours, name, partial(peer, curves), target)

    for textbook in (False, True):
        name = f"`ProMP.fit(textbook={textbook})`, which takes the demos as they are"
        ours = partial(lfd.ProMP.fit, shown, textbook=textbook)
        yield compare(name, size, ours, peers[2][1], partial(peer_promp, curves), None)

    def our_dmp() -> None:
        lfd.reproduce(lfd.fit(shown[:1], "dmp", align=False))

    def peer_dmp() -> None:
        dmp = DMP(size.n_channels, execution_time=0.999, dt=0.001, n_weights_per_dim=N_WEIGHTS)
        dmp.imitate(0.999 * PHASE, curves[0])
        dmp.open_loop()

    name = "movement_primitives, Cython"
    yield compare("DMP: fit one demo, roll out", size, our_dmp, name, peer_dmp, 5)


def fitting_textbook(size: Size) -> Iterator[Row]:
    """The peer's mixture runs to the same tolerance, with as many components."""
    curves, shown = positions(size), demos(size)
    rows = np.concatenate([np.column_stack([PHASE, demo]) for demo in curves])
    mixture = GaussianMixture(10, tol=1e-4, max_iter=5000, random_state=0)
    dmp = DMP(size.n_channels, execution_time=1.0, dt=0.001, n_weights_per_dim=N_WEIGHTS)

    def peer_dmp() -> None:
        dmp.imitate(PHASE, curves.mean(axis=0))
        dmp.open_loop()

    peers = [
        ("gmr", "scikit-learn", partial(mixture.fit, rows), 10),
        ("gp", "celerite2 with L-BFGS", partial(peer_process, curves), 2),
        ("promp", "movement_primitives `weights`, `np.cov`", partial(peer_promp, curves), 2),
        ("dmp", "movement_primitives `imitate`, `open_loop`", peer_dmp, 2),
    ]
    for method, name, peer, target in peers:
        ours = partial(lfd.fit, shown, method, align=False, textbook=True)
        yield compare(f"`fit`, textbook {method}", size, ours, name, peer, target)


def using(size: Size) -> Iterator[Row]:
    curves = positions(size)
    peer, target = peer_promp(curves), curves[0, 500]

    def theirs() -> None:
        posterior = peer.condition_position(target, t=0.5)
        posterior.mean_trajectory(PHASE), posterior.var_trajectory(PHASE)

    def their_samples() -> None:
        peer.sample_trajectories(PHASE, 100, np.random.RandomState(0))

    for method in lfd.primitives.BACKENDS:
        skill = lfd.fit(demos(size), method, align=False)

        def ours(skill: lfd.MovementPrimitive = skill) -> object:
            prediction = lfd.condition(skill, lfd.ViaPoint(phase=0.5, position=target)).predict(
                PHASE
            )
            return prediction.mean, prediction.std

        name, samples = "movement_primitives", partial(lfd.sample, skill, 100, rng=0)
        yield compare(f"condition, mean and spread, {method}", size, ours, name, theirs, 20)
        yield compare(f"100 samples, {method}", size, samples, name, their_samples, 2)


def holding() -> Iterator[Row]:
    """A via-point between a grasp and a release, which a second solve keeps in place."""
    shown = task()
    rows = [np.linspace(0, len(demo) - 1, len(PHASE)).astype(int) for demo in shown]
    peer = peer_promp(np.array([d.position[at, :3] for d, at in zip(shown, rows, strict=True)]))
    skill = lfd.fit(shown)
    target = skill.predict(0.5).mean[0, :3] + 0.01

    def ours() -> object:
        via = lfd.ViaPoint(phase=0.5, position=dict(zip(XYZ, target, strict=True)))
        prediction = lfd.condition(skill, via).predict(PHASE)
        return prediction.mean, prediction.std

    def theirs() -> None:
        posterior = peer.condition_position(target, t=0.5)
        posterior.mean_trajectory(PHASE), posterior.var_trajectory(PHASE)

    name = "condition, mean and spread, grasps held"
    yield compare(name, "pick and place", ours, "movement_primitives", theirs)


def sampling_with_torch(size: Size) -> Iterator[Row]:
    """Only where MP_PyTorch is installed, since PyTorch is too large to ask for."""
    import torch
    from mp_pytorch.mp import MPFactory

    torch.set_num_threads(1)
    basis = {"num_basis": N_WEIGHTS, "basis_bandwidth_factor": 2, "num_basis_outside": 0}
    peer, n = MPFactory.init_mp("promp", basis, size.n_channels, tau=1), N_WEIGHTS * size.n_channels
    peer.update_inputs(torch.linspace(0, 1, 1000), torch.zeros(n), torch.eye(n))
    ours = partial(lfd.sample, lfd.fit(demos(size), align=False), 100, rng=0)
    theirs = partial(peer.sample_trajectories, num_smp=100)
    yield compare("100 samples, promp", size, ours, "MP_PyTorch", theirs, 2)


def scaling() -> Iterator[Row]:
    """Against our own time on a tenth of the demos: a ratio of 1/12 is the bound."""
    many = demos(LARGE)
    for method in lfd.primitives.BACKENDS:
        ours, tenth = (partial(lfd.fit, shown, method) for shown in (many, many[:20]))
        yield compare(f"`fit` with alignment, {method}", LARGE, ours, "20 of them", tenth, 1 / 12)


def resources() -> Iterator[Row]:
    many, controller = demos(LARGE), ThreadpoolController()

    def on_two_threads() -> None:
        with controller.limit(limits=2):
            lfd.fit(many, "gmr")

    row = compare(
        "`fit`, two BLAS threads", LARGE, on_two_threads, "one", partial(lfd.fit, many, "gmr"), None
    )
    tracemalloc.start()
    lfd.fit(many, "gmr")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield row._replace(note=f"allocates {peak / 1e6:.0f} MB at its peak")


def start_up() -> Iterator[Row]:
    def python(*arguments: str) -> partial[object]:
        return partial(
            subprocess.run, [sys.executable, *arguments], capture_output=True, check=True
        )

    numpy = python("-c", "import numpy")
    yield compare("`import lfd`", "", python("-c", "import lfd"), "`import numpy`", numpy, 1 / 2)
    yield compare("`lfd --help`", "", python("-m", "lfd", "--help"), "`import numpy`", numpy, 1 / 3)


def run() -> Iterator[Row]:
    for size in (SMALL, ARM):
        yield from fitting(size)
        yield from fitting_textbook(size)
        yield from using(size)
        if find_spec("mp_pytorch"):
            yield from sampling_with_torch(size)
    yield from holding()
    yield from scaling()
    yield from resources()
    yield from start_up()
