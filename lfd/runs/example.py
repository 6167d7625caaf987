"""Synthetic demonstrations: the source of ``demos_data/`` and of ``lfd demo``.

``python -m lfd.runs.example demos_data`` writes the ones that are missing there.
"""

import math
import sys
from pathlib import Path

import numpy as np

from lfd.arrays import Array
from lfd.files import PathLike, atomic
from lfd.motion import Trajectory

N_DEMOS = 6
RATE = 50.0

# Bézier control points in metres, each followed by its standard deviation between demos.
SHAPES = {
    "pick_place": [
        (0.45, -0.25, 0.12, 0.006),
        (0.45, -0.25, 0.30, 0.012),
        (0.50, -0.20, 0.38, 0.045),
        (0.62, 0.20, 0.38, 0.045),
        (0.55, 0.25, 0.30, 0.012),
        (0.55, 0.25, 0.12, 0.008),
    ],
    "letter": [
        (0.140, 0.175, 0.004),
        (0.100, 0.240, 0.008),
        (-0.120, 0.200, 0.014),
        (-0.080, 0.040, 0.018),
        (0.230, 0.160, 0.018),
        (0.270, 0.000, 0.014),
        (0.050, -0.040, 0.008),
        (0.010, 0.025, 0.004),
    ],
}

CONFIG = """\
# Run with: lfd train pick_place.yaml
demos:
  source: demos_data/pick_place   # synthetic; x, y, z in metres
model:
  method: promp                   # or gmr, gp, dmp
reproductions:                    # each becomes NAME.csv and NAME.png
  higher:
    duration: 4.0
    via:
      - {phase: 0.5, position: {z: 0.4}}
  new_goal:
    goal: {x: 0.45, y: 0.35}
output: runs/pick_place
"""


def synthetic_demos(name: str) -> list[Trajectory]:
    """Demos of one of ``SHAPES``, each with its own path, pace, idle ends and sensor noise."""
    rng = np.random.default_rng(3)
    shape = np.array(SHAPES[name])
    points, spread = shape[:, :-1], shape[:, -1:]
    return [_make_demo(rng.normal(points, spread), rng) for _ in range(N_DEMOS)]


def write_demos(name: str, folder: PathLike) -> None:
    """Write one set of demos into ``folder/name``. Files that are there already stay."""
    for number, demo in enumerate(synthetic_demos(name), start=1):
        rows = [
            ",".join([f"{time:.2f}", *(f"{value:.5f}" for value in position)])
            for time, position in zip(demo.time, demo.position, strict=True)
        ]
        header = ",".join(["time", *demo.channels])
        _write_new(Path(folder, name, f"synthetic_{number}.csv"), "\n".join([header, *rows, ""]))


def write_example(folder: PathLike) -> Path:
    """Write demos and a config for them, and return the config's path. A user's edits stay."""
    write_demos("pick_place", Path(folder, "demos_data"))
    config = Path(folder, "pick_place.yaml")
    _write_new(config, CONFIG)
    return config


def _make_demo(points: Array, rng: np.random.Generator) -> Trajectory:
    before, moving, after = rng.uniform([0.1, 2.6, 0.1], [0.5, 3.4, 0.5])
    time = np.arange(0.0, before + moving + after, 1 / RATE)
    t = np.clip((time - before) / moving, 0.0, 1.0)
    t += rng.uniform(-0.04, 0.04) * np.sin(np.pi * t)
    s = (3 * t**2 - 2 * t**3)[:, None]
    degree = len(points) - 1
    k = np.arange(degree + 1)
    bernstein = [math.comb(degree, i) for i in k] * s**k * (1 - s) ** (degree - k)
    position = rng.normal(bernstein @ points, 1e-4)
    return Trajectory(time, position, ["x", "y", "z"][: points.shape[1]])


def _write_new(path: Path, text: str) -> None:
    if not path.exists():
        with atomic(path) as scratch:
            scratch.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for shape_name in SHAPES:
        write_demos(shape_name, sys.argv[1])
