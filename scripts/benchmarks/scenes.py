"""Mode search and placing, beside a whole fit and a textbook TP-GMM."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import lfd
from lfd.learning.modes import find_modes
from lfd.motion import find_layout
from lfd.preprocessing.paths import Paths
from lfd.runs.example import synthetic_demos
from scripts.benchmarks.harness import ARM, LARGE, SMALL, Row, Size, compare, demos
from tests.scenes import arrival, reaches, scene
from tests.synthetic import T

N_COMPONENTS = 5


def run() -> Iterator[Row]:
    """All on synthetic demos."""
    for size in (SMALL, ARM, LARGE):
        yield mode_search(size)
    for n_dims in (2, 3):
        yield from placing(n_dims)
    yield moving_frames()


def mode_search(size: Size) -> Row:
    """A ratio of 5 means that the search adds a fifth to a fit."""
    recorded = demos(size)
    aligned = lfd.align(recorded)
    layout = find_layout(aligned)

    def search() -> None:
        find_modes(Paths.of_poses(aligned, layout), None)

    fit = partial(lfd.fit, recorded, modes=1)
    return compare("mode search", size, search, "fit with modes=1", fit, 5.0)


def placing(n_dims: int) -> Iterator[Row]:
    """The mean at 101 phases in a new scene, from six reaches between two frames."""
    shown, scenes = reaches(n_dims)
    skill, textbook = lfd.fit(shown, frames=scenes), tp_gmm(shown, scenes)
    frames, size = scene(np.random.default_rng(0), n_dims, far=5), f"6 reaches in {n_dims}-D"
    place = lambda: lfd.place(skill, frames).predict(T).mean  # noqa: E731
    ours, theirs = accuracy(n_dims, placed), accuracy(n_dims, tp_gmm)
    row = compare("place", size, place, "textbook TP-GMM", lambda: textbook(frames), 1.0)
    note = f"five deviations out, median (worst): {summary(ours)}; TP-GMM {summary(theirs)}"
    yield row._replace(note=note, valid=bool((ours.max(axis=0) < [0.02, 5.0]).all()))
    if n_dims == 3:
        posed = lfd.fit(reaches(3, oriented=True)[0], frames=scenes)
        ours = lambda: lfd.place(posed, frames).predict(T).mean  # noqa: E731
        peer = "textbook TP-GMM, position only"
        yield compare("place with orientation", size, ours, peer, lambda: textbook(frames), None)


def moving_frames() -> Row:
    """A ratio of 1/3 means that following the objects through the demos triples a fit."""
    shown, frames = synthetic_demos("move_cube"), {"cube": "cube_*", "tray": "tray_*"}
    framing = lfd.fit(shown, frames=frames).likeliest.framing
    scenes = [framing.read(dict(zip(d.channels, d.position[0], strict=True))) for d in shown]
    tools = [demo.select(framing.channels.layout.names) for demo in shown]
    moving, still = lambda: lfd.fit(shown, frames=frames), lambda: lfd.fit(tools, frames=scenes)
    return compare("fit, moving frames", "5 picks", moving, "with still frames", still, 1 / 3)


def accuracy(n_dims: int, learn: Callable) -> np.ndarray:
    """The miss and the angle of arrival, in ten scenes for each of ten sets of demos."""
    rng, results = np.random.default_rng(1), []
    for seed in range(10):
        shown, scenes = reaches(n_dims, seed=seed)
        generate = learn(shown, scenes)
        for frames in (scene(rng, n_dims, far=5) for _ in range(10)):
            results.append(arrival(generate(frames), frames["target"], shown, scenes))
    return np.array(results)


def summary(results: np.ndarray) -> str:
    (miss, angle), (worst_miss, worst_angle) = np.median(results, axis=0), results.max(axis=0)
    return f"misses by {miss:.1%} ({worst_miss:.1%}), {angle:.1f}° ({worst_angle:.1f}°) off"


def placed(shown: list[lfd.Trajectory], scenes: list[dict]) -> Callable:
    """Our motion for a scene."""
    skill = lfd.fit(shown, "gmr", frames=scenes)
    return lambda frames: lfd.reproduce(lfd.place(skill, frames)).position


def tp_gmm(shown: list[lfd.Trajectory], scenes: list[dict]) -> Callable:
    """Calinon (2016): EM on all frames at once, a product a component, regression on time."""
    views = []
    for name in scenes[0]:
        pairs = [(demo, frames[name]) for demo, frames in zip(shown, scenes, strict=True)]
        local = [(d.position[:, : len(f.origin)] - f.origin) @ f.rotation for d, f in pairs]
        views.append(np.vstack([np.c_[T, each] for each in local]))
    x = np.array(views)
    resp = np.eye(N_COMPONENTS)[np.minimum(x[0, :, 0] * N_COMPONENTS, N_COMPONENTS - 1).astype(int)]
    for _ in range(50):
        shares = resp / resp.sum(axis=0)
        means = shares.T @ x
        apart = x[:, None] - means[:, :, None]
        covariances = (apart * shares.T[..., None]).swapaxes(2, 3) @ apart + 1e-6 * np.eye(
            x.shape[2]
        )
        distance = (apart @ np.linalg.inv(covariances) * apart).sum(axis=3)
        logs = -0.5 * (distance + np.linalg.slogdet(covariances)[1][..., None]).sum(axis=0).T
        resp = normalised(logs + np.log(resp.mean(axis=0)))

    def generate(frames: dict) -> np.ndarray:
        turn = np.tile(np.eye(x.shape[2]), (len(frames), 1, 1, 1))
        turn[:, 0, 1:, 1:] = [frame.rotation for frame in frames.values()]
        shift = np.array([np.r_[0, frame.origin] for frame in frames.values()])[:, None, :, None]
        precisions = np.linalg.inv(turn @ covariances @ turn.swapaxes(2, 3))
        sigma = np.linalg.inv(precisions.sum(axis=0))
        mu = (sigma @ (precisions @ (turn @ means[..., None] + shift)).sum(axis=0))[..., 0]
        since, variance = T[:, None] - mu[:, 0], sigma[:, 0, 0]
        h = normalised(np.log(resp.mean(axis=0) / np.sqrt(variance)) - since**2 / variance / 2)
        return h @ mu[:, 1:] + (h * since / variance) @ sigma[:, 0, 1:]

    return generate


def normalised(logs: np.ndarray) -> np.ndarray:
    return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
