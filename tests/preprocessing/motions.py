"""Synthetic recordings with the faults that preparation has to mend."""

import numpy as np

from lfd import Trajectory
from tests.synthetic import minimum_jerk


def reach(time, begin=0.0, duration=1.0):
    return minimum_jerk(np.clip((time - begin) / duration, 0, 1))


def dips(seed, width=0.02):
    """Six passes along x with a dip of depth 1 in z, each with its own delay and uneven speed."""
    rng, demos = np.random.default_rng(seed), []
    for _ in range(6):
        delay, duration = rng.uniform(0, 1.5), rng.uniform(2, 4)
        time = np.arange(0, delay + duration + rng.uniform(0, 1), 0.01)
        u = np.clip((time - delay) / duration, 0, 1)
        s = u + np.sin(np.pi * np.outer(u, [1, 2])) @ rng.uniform([-0.15, -0.05], [0.15, 0.05])
        position = np.c_[minimum_jerk(s), -np.exp(-0.5 * ((s - 0.5) / width) ** 2), 0 * s]
        demos.append(Trajectory(time, position + rng.normal(0, 1e-3, position.shape), list("xzy")))
    return demos


def arch(time, height=1.0, delay=0.0, duration=4.0, source=""):
    """Along x, and up and down again in the middle fifth."""
    x = reach(time, delay, duration)
    z = height * np.exp(-0.5 * (((time - delay) / duration - 0.5) / 0.05) ** 2)
    return Trajectory(time, np.c_[x, z], ["x", "z"], source=source)


def cut(demo, begin, end):
    keep = (demo.time <= begin) | (demo.time >= end)
    return Trajectory(demo.time[keep], demo.position[keep], demo.channels, source=demo.source)


HOME, PICK, PLACE = (0.0, 0.0, 0.3), (0.4, 0.0, 0.02), (0.4, 0.4, 0.02)
OVER_PICK, OVER_PLACE = (0.4, 0.0, 0.2), (0.4, 0.4, 0.2)
PICK_AND_PLACE = [HOME, PICK, 1, OVER_PICK, OVER_PLACE, PLACE, 0, OVER_PLACE]


def perform(script, rng, *, gripper="switch", names=None, noise=1e-4, source=""):
    """Minimum-jerk strokes at an uneven pace. A script begins with a point, and goes on with
    points, levels that the gripper takes during a stop, and pauses, given as text in seconds."""
    here, level = np.array(script[0]) + rng.normal(0, 0.001, 3), 0.0
    rows = [np.append(here, level)[None]]
    for item in script[1:]:
        seconds = float(item) if isinstance(item, str) else rng.uniform(0.6, 1.4)
        u = np.arange(1, round(100 * seconds) + 1) / round(100 * seconds)
        goal = np.array(item) + rng.normal(0, 0.001, 3) if isinstance(item, tuple) else here
        after = level if isinstance(item, tuple | str) else item
        closing = reach(u, rng.uniform(0.15, 0.45), 0.4)
        closing = closing.round() if gripper == "switch" else closing
        rows.append(
            np.c_[here + np.outer(reach(u), goal - here), level + closing * (after - level)]
        )
        here, level = goal, after
    position = np.vstack(rows)
    position += rng.normal(0, noise, position.shape) * [1, 1, 1, 20 * (gripper == "analogue")]
    names = names or ["x", "y", "z", "gripper"][: 4 if gripper else 3]
    return Trajectory(
        np.arange(len(position)) / 100, position[:, : len(names)], names, source=source
    )


def takes(scripts, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [perform(s, rng, source=f"take_{i}.csv", **options) for i, s in enumerate(scripts)]
