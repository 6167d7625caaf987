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
from lfd.motion.rotations import wrapped

N_DEMOS = 6
RATE = 50.0
TASK = "move_cube"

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

STROKES = (4, 6, 5, 7, 5, 3)  # in each demo of the wipe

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
    """Demos of ``TASK``, "wipe" or one of ``SHAPES``, each with its own path, pace and noise."""
    rng = np.random.default_rng(3)
    if name == TASK:
        return [_move_cube(rng) for _ in range(5)]
    if name == "wipe":
        return [_make_wipe(n_strokes, rng) for n_strokes in STROKES]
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


def _move_cube(rng: np.random.Generator) -> Trajectory:
    """An unsteady hand grasps a cube by its nearest faces, pauses, and sets it down on a tray."""
    cube, tray = rng.normal([[0.5, -0.18, 0.02], [0.5, 0.2, 0.0]], [0.05, 0.04, 0.0])
    yaw, up = rng.uniform(-np.pi, np.pi), np.array([0.0, 0.0, 0.12, 0.0])
    pick = np.append(cube + rng.normal([0, 0, 0.003], 0.001), wrapped(np.array(yaw), np.pi / 2))
    drop = np.append(tray + pick[:3] - cube * [1, 1, 0], pick[3])
    home = rng.normal([0.35, 0.0, 0.35, 0.0], 0.01)
    stops = np.array([home, pick + up, pick, pick, pick + up, drop + up, drop, drop, drop + up])
    seconds = rng.uniform(0.8, 1.2, 8) * [1.2, 0.8, 0.7, 0.6, 1.3, 0.8, 0.6, 0.6]
    starts = np.cumsum(seconds + 0.4 * (np.arange(8) == rng.choice([1, 4, 5]))) - seconds
    time = np.arange(0.0, starts[-1] + seconds[-1] + 0.1, 1 / RATE)
    u = np.clip((time[:, None] - starts) / seconds, 0.0, 1.0)
    hand = stops[0] + (u**3 * (10 - 15 * u + 6 * u**2)) @ np.diff(stops, axis=0)
    tremor = np.sin(time[:, None] * rng.uniform(3, 7, 4) + rng.uniform(0, 7, 4))
    hand += 0.04 * (hand[:, 2:3] - pick[2]) * tremor  # steady only near the table
    closed = (u[:, 2] > 0.2) & (u[:, 6] < 0.2)
    held = np.clip(np.arange(len(time)), *np.flatnonzero(closed)[[0, -1]])
    carried = hand[held] - pick + np.append(cube, yaw)
    zero, angle, spin = 0 * time, hand[:, 3] / 2, carried[:, 3] / 2
    columns = {
        "x y z qx qy qz qw": [*hand.T[:3], np.cos(angle), np.sin(angle), zero, zero],
        "gripper": [0.08 * ~closed],
        "cube_x cube_y cube_z": rng.normal(carried[:, :3], 3e-4).T,
        "cube_qx cube_qy cube_qz cube_qw": [zero, zero, np.sin(spin), np.cos(spin)],
        "tray_x tray_y tray_z": tray[:, None] + zero,
    }
    return Trajectory(time, np.vstack(list(columns.values())).T, " ".join(columns).split())


def _make_wipe(n_strokes: int, rng: np.random.Generator) -> Trajectory:
    """Down to a table, strokes of 0.2 m there and back that advance by 0.15 m in all, and up."""
    turns = np.arange(2 * n_strokes + 1)
    table = np.column_stack(
        [0.4 + 0.15 * turns / turns[-1], 0.2 * (turns % 2) - 0.1, 0 * turns + 0.02]
    )
    points = np.vstack([(0.35, 0.0, 0.25), table, (0.5, 0.0, 0.25)])
    points = rng.normal(points, [0.002, 0.005, 0.0003])
    seconds = np.r_[1.5, np.full(2 * n_strokes, 0.6), 1.5] * rng.uniform(0.85, 1.15, len(turns) + 1)
    starts = rng.uniform(0.1, 0.5) + np.append(0.0, seconds.cumsum())
    time = np.arange(0.0, starts[-1] + 0.3, 1 / RATE)
    moves = (1 - np.cos(np.pi * np.clip((time[:, None] - starts[:-1]) / seconds, 0, 1))) / 2
    position = rng.normal(points[0] + moves @ np.diff(points, axis=0), 1e-4)
    return Trajectory(time, position, ["x", "y", "z"])


def _write_new(path: Path, text: str) -> None:
    if not path.exists():
        with atomic(path) as scratch:
            scratch.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for shape_name in (*SHAPES, TASK, "wipe"):
        write_demos(shape_name, sys.argv[1])
