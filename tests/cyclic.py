"""Synthetic demonstrations with a step that repeats."""

import numpy as np

import lfd


def ease(u):
    u = np.clip(u, 0, 1)
    return u**3 * (10 - 15 * u + 6 * u * u)


def wobble(time, rng, size, n=1, hertz=0.6):
    """Smooth noise, as a hand makes it."""
    rates = rng.uniform(0.2, 2, (4, n)) * hertz * 2 * np.pi
    waves = np.sin(time[:, None, None] * rates + rng.uniform(0, 7, (4, n)))
    return size * waves.sum(axis=1) / np.sqrt(2)


SHAPES = {
    "circle": lambda a: np.c_[np.cos(a), np.sin(a)],
    "eight": lambda a: np.c_[np.sin(a), 0.5 * np.sin(2 * a)],
    "flower": lambda a: (1 + 0.3 * np.cos(3 * a))[:, None] * np.c_[np.cos(a), np.sin(a)],
    "bean": lambda a: np.c_[np.cos(a) + 0.6 * np.cos(2 * a), np.sin(a)],
    "box": lambda a: np.tanh(3 * np.c_[np.cos(a), np.sin(a)]) * [1, 0.4],
    "curl": lambda a: np.c_[np.cos(a) + np.cos(2 * a), np.sin(a) + np.sin(2 * a)] / 2,
}


def drawn_loops(shape, rng, laps=(1.0, 2.0), n=6, hand=0.03, away=0.7):
    """Each joins the curve anywhere, from inside or outside, and stops anywhere."""
    demos = []
    for _ in range(n):
        period, turns, lead = rng.uniform(2, 3), rng.uniform(*laps), 0.25 * (away > 0)
        time = np.arange(0, period * (turns + lead), 0.02)
        done = time / period + wobble(time, rng, 0.02, hertz=0.25)[:, 0] - lead
        path = SHAPES[shape](2 * np.pi * (done + rng.uniform())) * rng.uniform(0.96, 1.04)
        offset = rng.normal(size=2)
        offset *= away * rng.uniform(0.4, 1.4) / np.linalg.norm(offset)
        path += offset * (-done / 0.25).clip(0)[:, None] ** 2 + wobble(time, rng, hand, 2)
        demos.append(lfd.Trajectory(time, path + rng.normal(0, 0.003, path.shape), ["x", "y"]))
    return demos


def through(points, seconds):
    """Minimum-jerk moves from rest to rest, at 100 Hz."""
    points, starts = np.array(points, float), np.r_[0, np.cumsum(seconds)]
    time = np.arange(0, starts[-1] + 0.005, 0.01)
    moves = ease((time[:, None] - starts[:-1]) / seconds)
    return time, points[0] + moves @ np.diff(points, axis=0)


def wipes(rng, counts=(3, 4, 5, 6, 7), drift=(0, 0, 0), scatter=0.0, noise=1e-4, hand=0.0):
    """From above to (0.3, 0, 0), strokes of 0.1 in y that take 0.8 s there and back, and up."""
    demos = []
    for count in counts:
        turns = [[0.3, 0.1 * (k % 2), 0] for k in range(2 * count + 1)]
        turns += np.linspace(0, 1, len(turns))[:, None] * drift
        turns += rng.normal(0, scatter, turns.shape) * [0.3, 1, 0]
        seconds = np.r_[1.5, 0.4 * rng.uniform(0.85, 1.15, 2 * count), 1.5]
        time, path = through([[0, 0, 0.2], *turns, [0, 0.1, 0.2]], seconds)
        path += wobble(time, rng, hand, 3) + rng.normal(0, noise, path.shape)
        demos.append(lfd.Trajectory(time, path, ["x", "y", "z"]))
    return demos


def stirs(rng, counts=(4, 5, 6, 7)):
    """Circles of radius 0.06 about (0.5, 0), about 1 s each, with no approach."""
    demos = []
    for count in counts:
        time = np.arange(0, count * (period := rng.uniform(0.9, 1.1)), 0.01)
        angle = 2 * np.pi * time / period + 0.1 * np.sin(time * rng.uniform(0.5, 1.5))
        path = [0.5, 0] + 0.06 * SHAPES["circle"](angle) + rng.normal(0, 2e-4, (len(time), 2))
        demos.append(lfd.Trajectory(time, path, ["x", "y"]))
    return demos


def loop_error(motion, shape):
    """The Hausdorff distance from the curve, over the curve's diameter."""
    curve = SHAPES[shape](np.linspace(0, 2 * np.pi, 400))
    apart = np.linalg.norm(motion.position[:, None] - curve, axis=2)
    size = np.linalg.norm(curve[:, None] - curve, axis=2).max()
    return max(apart.min(axis=0).max(), apart.min(axis=1).max()) / size
