"""How well each backend predicts a held-out demo from its start, middle and end.

    python scripts/accuracy.py SOURCE... [--channels x0 x1 x2] [--rate 100] [--train 6 3]

Each source is a folder with one skill an entry (a file or a subfolder), or a single skill; anything
that ``lfd.load_demos`` reads. docs/accuracy.md describes the protocol.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import lfd
from lfd.loaders.discovery import find_files, reader_of

PHASE = np.linspace(0.0, 1.0, 101)
GIVEN = [0, 50, 100]
OTHERS = np.setdiff1d(np.arange(101), GIVEN)
INTERPOLATE = np.column_stack([np.interp(PHASE, PHASE[GIVEN], unit) for unit in np.eye(3)])

Band = tuple[np.ndarray, np.ndarray]
Predictor = Callable[[np.ndarray, np.ndarray], tuple[Band, Band]]


def ours(
    method: str, train: np.ndarray, points: np.ndarray, align: bool = False, **options: bool
) -> tuple[Band, Band]:
    """Mean and standard deviation, before and after conditioning."""
    skill = lfd.fit([lfd.Trajectory(PHASE, demo) for demo in train], method, align=align, **options)
    via = [lfd.ViaPoint(phase=s, position=x) for s, x in zip(PHASE[GIVEN], points, strict=True)]
    before, after = skill.predict(PHASE), lfd.condition(skill, via).predict(PHASE)
    return (before.mean, before.std), (after.mean, after.std)


def peer(train: np.ndarray, points: np.ndarray) -> tuple[Band, Band]:
    """The ProMP of movement_primitives, with its defaults."""
    from movement_primitives.promp import ProMP

    before = after = ProMP(train.shape[2])
    before.imitate(np.tile(PHASE, (len(train), 1)), train)
    for phase, point in zip(PHASE[GIVEN], points, strict=True):
        after = after.condition_position(point, t=phase)
    return tuple(
        (model.mean_trajectory(PHASE), np.sqrt(np.abs(model.var_trajectory(PHASE))))
        for model in (before, after)
    )


def folds(demos: np.ndarray, n_train: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for k, held_out in enumerate(demos):
        yield demos[(k + 1 + np.arange(n_train)) % len(demos)], held_out


def distance(a: np.ndarray, b: np.ndarray) -> float:
    return np.sqrt(np.square(a - b).sum(axis=1).mean())


def untimed_distance(a: np.ndarray, b: np.ndarray) -> float:
    """The RMS distance between points at the same share of each path's length."""

    def by_length(path: np.ndarray) -> np.ndarray:
        travelled = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
        return np.column_stack([np.interp(PHASE * travelled[-1], travelled, x) for x in path.T])

    return distance(by_length(a), by_length(b))


def score(predict: Predictor, skills: list[np.ndarray], n_train: int) -> list[float]:
    """Error over the baseline's, coverage without and with via-points, the worst roughness."""
    ratios, covered, roughness = [], [], []
    for demos in skills:
        errors = []
        for train, truth in folds(demos, n_train):
            bands, usual = predict(train, truth[GIVEN]), train.mean(axis=0)
            baseline, mean = usual + INTERPOLATE @ (truth - usual)[GIVEN], bands[1][0]
            errors.append([distance(mean, truth), distance(baseline, truth)])
            covered.append([(np.abs(m - truth) <= 1.96 * std)[OTHERS].mean() for m, std in bands])
            roughness.append(np.abs(np.diff(mean, 2, 0)).max() / np.abs(np.diff(train, 2, 1)).max())
        ratios.append(np.divide(*np.sum(errors, axis=0)))
    return [np.mean(ratios), *np.mean(covered, axis=0), max(roughness)]


def alignment_gain(skills: list[np.ndarray], n_train: int) -> list[float]:
    """The untimed error with alignment over that without; unconditioned, then given both ends."""

    def errors(train: np.ndarray, truth: np.ndarray, align: bool) -> list[float]:
        skill = lfd.fit([lfd.Trajectory(PHASE, demo) for demo in train], align=align)
        adapted = lfd.condition(skill, start=truth[0], goal=truth[-1])
        return [untimed_distance(each.predict(PHASE).mean, truth) for each in (skill, adapted)]

    totals = [
        [np.sum([errors(*fold, align) for fold in folds(demos, n_train)], 0) for demos in skills]
        for align in (True, False)
    ]
    return np.divide(*totals).mean(axis=0).tolist()


def load_skills(source: Path, **options: object) -> list[np.ndarray]:
    """Each skill's demos on 101 even steps. Entries that hold one demo each are one skill."""
    entries = [source]
    if not reader_of(source):
        files = find_files(source)
        entries = [entry for entry in sorted(source.iterdir()) if entry.is_dir() or entry in files]
    skills = [lfd.load_demos(entry, **options) for entry in entries]
    if max(map(len, skills)) == 1:
        skills = [lfd.load_demos(source, **options)]
    return [np.array([resampled(demo) for demo in demos]) for demos in skills]


def resampled(demo: lfd.Trajectory) -> np.ndarray:
    return np.column_stack(
        [np.interp(PHASE * demo.duration, demo.time, x) for x in demo.position.T]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", nargs="+", type=Path)
    parser.add_argument("--channels", nargs="+", help="the channels to use, as for load_demos")
    parser.add_argument(
        "--first", type=int, help="use only this many channels, such as 3 for x y z"
    )
    parser.add_argument("--rate", type=float, help="Hz, for files without time; any value serves")
    parser.add_argument("--train", nargs="+", type=int, default=[6, 3], help="demos to train on")
    parser.add_argument("--no-peer", action="store_true", help="leave out the slow peer")
    given = parser.parse_args()
    predictors = {method: partial(ours, method) for method in lfd.primitives.BACKENDS}
    predictors |= {
        f"{name}, textbook": partial(each, textbook=True) for name, each in predictors.items()
    }
    warnings.filterwarnings("ignore", "Meeting .* would swing")  # the error column tells of it
    if find_spec("movement_primitives") and not given.no_peer:
        predictors["movement_primitives"] = peer

    print(
        "| Data | n | Model | Error | Coverage | With via-points | Roughness |\n" + "|---" * 7 + "|"
    )
    gains = []
    for source in given.source:
        loaded = load_skills(source, channels=given.channels, rate=given.rate)
        for n in given.train:
            skills = [demos[..., : given.first] for demos in loaded if len(demos) > n]
            for name, predict in predictors.items() if skills else ():
                cells = "{:.3f} | {:.1%} | {:.1%} | {:.2f}".format(*score(predict, skills, n))
                print(f"| {source.name} | {n} | {name} | {cells} |", flush=True)
            if skills:
                gains.append(
                    "| {} | {} | {:.2f} | {:.2f} |".format(
                        source.name, n, *alignment_gain(skills, n)
                    )
                )
    print(
        "\n| Data | n | Aligned over unaligned | Given both ends |\n" + "|---" * 4 + "|",
        *gains,
        sep="\n",
    )


if __name__ == "__main__":
    main()
