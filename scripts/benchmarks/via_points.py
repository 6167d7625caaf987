"""How the time of a request grows with its via-points, and that of a fit with the duration."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import lfd
from scripts.benchmarks.harness import ARM, Row, best_times, demos


def run() -> Iterator[Row]:
    """Each case beside one of a tenth of its size, which it may take 15 times as long as."""
    skill = lfd.fit(demos(ARM), align=False)
    many, few = best_times(*(partial(lfd.reproduce, skill, soft(skill, n)) for n in (800, 80)))
    yield Row("`reproduce`, 800 soft via-points", ARM, many, "80 of them", few, 1 / 15)
    long, short = best_times(*(partial(lfd.fit, weave(seconds)) for seconds in (1800, 180)))
    yield Row("`fit`, a 1 Hz weave", "3 demos of 30 min", long, "3 min of it", short, 1 / 15)


def soft(skill: lfd.MovementPrimitive, n_points: int) -> list[lfd.ViaPoint]:
    """Via-points on three channels, one standard deviation from the mean."""
    band = skill.predict(np.linspace(0.0, 1.0, n_points))
    return [
        lfd.ViaPoint(phase=s, position=dict(zip(skill.channels[:3], x, strict=False)), std=0.01)
        for s, x in zip(band.phase, band.mean + band.std, strict=True)
    ]


def weave(seconds: float) -> list[lfd.Trajectory]:
    """A synthetic seam with a weave of 4 mm, at 50 Hz."""
    rng, time = np.random.default_rng(0), np.arange(0.0, seconds, 0.02)
    way = time / seconds
    path = np.c_[0.5 * way, 0.1 * np.sin(np.pi * way) + 0.002 * np.sin(2 * np.pi * time)]
    return [lfd.Trajectory(time, path + rng.normal(0, 2e-5, path.shape)) for _ in range(3)]
