"""Synthetic pick-and-place tasks of minimum-jerk strokes, whose keypoints are known."""

import numpy as np

from lfd import Trajectory
from tests.synthetic import minimum_jerk

XYZ = ["x", "y", "z"]
HOME, PICK, PLACE = np.array([[0.0, 0.0, 0.3], [0.4, 0.0, 0.02], [0.4, 0.4, 0.02]])
UP = np.array([0.0, 0.0, 0.18])


def strokes(points, durations, rng, noise=1e-4, rate=100):
    """Times and positions of a stroke from each point to the next."""
    starts = np.r_[0, np.cumsum(durations)]
    time = np.arange(0, starts[-1], 1 / rate)
    done = minimum_jerk(((time[:, None] - starts[:-1]) / durations).clip(0, 1))
    position = points[0] + done @ np.diff(points, axis=0)
    return time, position + rng.normal(0, noise, position.shape)


def task(places=(PICK, PLACE), seed=0, *, retreat=True, analogue=False, scatter=0.001, n_demos=5):
    """Demos that grasp and release at the places in turn, and travel above them in between."""
    rng, demos = np.random.default_rng(seed), []
    for _ in range(n_demos):
        points, acts = [HOME + rng.normal(0, 0.01, 3)], []
        for index, place in enumerate(places):
            here = place + rng.normal(0, scatter, 3)
            points += [place + UP + rng.normal(0, 0.01, 3)] * (index > 0) + [here, here]
            acts.append(len(points) - 2)
            points += [here + UP + rng.normal(0, 0.01, 3)] * (retreat or index < len(places) - 1)
        durations = rng.uniform(0.8, 1.2, len(points) - 1)
        time, position = strokes(np.array(points), durations, rng)
        middles = np.cumsum(durations)[acts] - durations[acts] / 2
        steps = minimum_jerk((0.5 + (time[:, None] - middles) / 0.4).clip(0, 1))
        closed = (steps if analogue else steps > 0.5) @ (-1.0) ** np.arange(len(places))
        gripper = 0.08 - 0.05 * closed + rng.normal(0, 2e-4, len(time)) if analogue else closed
        demos.append(Trajectory(time, np.c_[position, gripper], [*XYZ, "gripper"]))
    return demos


def acts(motion):
    """Where the tool is whenever the gripper is halfway; shape (n, 3)."""
    gripper = motion.position[:, -1]
    closed = gripper > (gripper.min() + gripper.max()) / 2
    return motion.position[np.flatnonzero(np.diff(closed)), :3]


def presses():
    """The command goes 2 cm into a table, on which the tool stops with a force along x and z."""
    rng, demos = np.random.default_rng(3), []
    for _ in range(4):
        points = np.array([[0, 0, 0.2], [0.1, 0, -0.02], [0.3, 0, -0.02], [0.4, 0, 0.2]])
        time, sent = strokes(
            points + rng.normal(0, 0.001, 3), rng.uniform(0.8, 1.2, 3), rng, rate=40
        )
        hand = np.maximum(sent, [-1, -1, 0])
        force = np.outer(hand[:, 2] - sent[:, 2], [200, 0, 500])
        names = [*XYZ, *(f"sent_{axis}" for axis in XYZ), "fx", "fy", "fz"]
        demos.append(Trajectory(time, np.c_[hand, sent, force], names))
    return demos
