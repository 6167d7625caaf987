"""Whole commands as new processes, imports included, beside the scripts that they replace."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lfd
from lfd.primitives import BACKENDS
from scripts.benchmarks.growth import LINEAR, picks
from scripts.benchmarks.harness import ARM, LARGE, SMALL, Row, Size, best_times, positions

CONFIG = """\
demos: demos
reproductions:
  through: {via: [{phase: 0.5, position: {j0: 0.4}}]}
"""
SWEEP = "skills: {picks: demos}\nmethods: [promp, gmr]\n"
PEER = "pandas and scikit-learn"
MORE = "ours also aligns, scores and reproduces; it draws two figures, and the peer one"
FIT = """\
import glob, numpy, pandas, sklearn.mixture
demos = [pandas.read_csv(file).to_numpy() for file in glob.glob("demos/*.csv")]
mixture = sklearn.mixture.GaussianMixture(8, random_state=0).fit(numpy.vstack(demos))
numpy.savez("mixture", mixture.weights_, mixture.means_, mixture.covariances_)
"""
PLOT = """\
from matplotlib.figure import Figure
figure = Figure()
for column, ax in enumerate(figure.subplots(demos[0].shape[1] - 1), start=1):
    for demo in demos[:40]:
        ax.plot(demo[:, 0], demo[:, column])
figure.savefig("demos.png")
"""
COMMANDS = [
    "inspect demos",
    "fit demos -o skill.h5 --frames ends",
    "reproduce skill.h5 -o motion.csv --goal z=0.25",
    "reproduce skill.h5 -o motion.csv --limits velocity=0.5,acceleration=2 --plot motion.png",
    "sample skill.h5 -n 20 -o samples.h5",
    "place skill.h5 -o placed.h5 --frames goal=0.35,0.4,0.25",
    "blend skill.h5 placed.h5 -o blended.h5 --weights 0.5,0.5",
    "chain skill.h5 skill.h5 -o chained.h5",
    "complete skill.h5 demos/0.csv --until 2 -o rest.csv",
    "train run.yaml",
    "compare demos",
    "sweep sweep.yaml --jobs 1",
    "convert demos -o joints.h5",
    "convert joints.h5 -o poses.csv",
    "replay joints.h5 --headless",
    "replay skill.h5 --headless",
    "record --from stdin -o takes.h5",
]


def run() -> Iterator[Row]:
    yield from beside_scripts()
    yield from growth()


def growth() -> Iterator[Row]:
    """Each command on a task of ten picks, beside one of a single pick."""
    with TemporaryDirectory() as home:
        folders = [_picks(Path(home, str(n_picks)), n_picks) for n_picks in (10, 1)]
        for line in COMMANDS:
            long, short = best_times(*(partial(_afresh, folder, line) for folder in folders))
            yield Row(f"`lfd {line}`", "ten picks", long, "one pick", short, LINEAR)


def _picks(folder: Path, n_picks: int) -> Path:
    """The folder, with synthetic demos of so many picks and the configs for them."""
    (folder / "demos").mkdir(parents=True)
    (folder / "run.yaml").write_text(CONFIG.replace("j0: 0.4", "z: 0.25"))
    (folder / "sweep.yaml").write_text(SWEEP)
    for index, demo in enumerate(picks(n_picks)):
        within_reach = demo.position * [0.5, 1, 1, -0.08] + [0.3, 0, 0, 0.08]  # of the built-in arm
        demo = lfd.Trajectory(demo.time, within_reach, demo.channels)
        lfd.save_demos(demo, folder / f"demos/{index}.csv")
    return folder


def _afresh(folder: Path, line: str) -> None:
    """Run a command with a demo as its input, and without what it would resume or add to."""
    shutil.rmtree(folder / "runs", ignore_errors=True)
    (folder / "takes.h5").unlink(missing_ok=True)
    _python(folder, "-m", "lfd", *line.split(), stdin=(folder / "demos/0.csv").read_bytes())


def beside_scripts() -> Iterator[Row]:
    with TemporaryDirectory() as home:
        for size in (SMALL, ARM, LARGE):
            folder = _recorded(Path(home, size.name), size)
            ours, theirs = _seconds(folder, ["fit demos -m gmr -o skill.h5"], FIT)
            yield Row("`lfd fit`, GMR", size, ours, PEER, theirs, note="ours also aligns")
            methods = ["promp"] if size == LARGE else BACKENDS
            runs = [f"train run.yaml --set model={method}" for method in methods]
            *trained, theirs = _seconds(folder, runs, FIT + PLOT)
            for method, ours in zip(methods, trained, strict=True):
                yield Row(f"`lfd train`, {method}", size, ours, PEER, theirs, note=MORE)


def _seconds(folder: Path, commands: list[str], script: str) -> list[float]:
    """The time of each of our commands, and then of the script."""
    calls = [*(["-m", "lfd", *line.split()] for line in commands), ["-c", script]]
    return best_times(*(partial(_python, folder, *call) for call in calls), budget=4)


def _python(folder: Path, *arguments: str, stdin: bytes = b"") -> None:
    # As in an installed package, no module is compiled twice.
    cached = {"PYTHONPYCACHEPREFIX": str(folder.parent / "cache"), "PYTHONDONTWRITEBYTECODE": ""}
    env = os.environ | cached | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=env, input=stdin, capture_output=True, check=True)


def _recorded(folder: Path, size: Size) -> Path:
    """The folder, with synthetic demos as CSV files and a config for them."""
    (folder / "demos").mkdir(parents=True)
    (folder / "run.yaml").write_text(CONFIG)
    header = ",".join(["time", *(f"j{index}" for index in range(size.n_channels))])
    for index, demo in enumerate(positions(size)):
        table = np.column_stack([np.arange(size.n_steps) / 100, demo])
        np.savetxt(folder / f"demos/{index}.csv", table, "%.6f", ",", header=header, comments="")
    return folder
