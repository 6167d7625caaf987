"""Motions within limits: time and duration beside toppra."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import toppra

import lfd
from scripts.benchmarks.harness import ARM, SMALL, Row, Size, best_times, demos
from tests.reproduction.measures import peaks


def run() -> Iterator[Row]:
    """Retiming at several sizes and limits."""
    for size in (SMALL, ARM, Size("wide", 10, 1000, 50)):
        skill = lfd.fit(demos(size), align=False)
        yield retiming("`reproduce`, velocity binds", skill, size, 0.1, 0.1)
        yield retiming("`reproduce`, both limits bind", skill, size, 0.25, 0.03)
        yield retiming("`reproduce`, acceleration binds", skill, size, 1.0, 0.02)
    many, few = best_times(trimming(80), trimming(8))
    yield Row("Position limits bind", "80 channels", many, "8 channels", few, 1 / 30)


def trimming(n_channels: int) -> Callable[[], object]:
    """``reproduce`` under an upper limit that cuts the top off each channel."""
    skill = lfd.fit(demos(Size("", 10, 500, n_channels)), align=False)
    limits = lfd.Limits(upper=lfd.reproduce(skill).position.max(axis=0) - 0.02)
    return partial(lfd.reproduce, skill, limits=limits)


def retiming(name: str, skill: lfd.MovementPrimitive, size: Size, *shares: float) -> Row:
    """The whole of ``reproduce``, with limits at shares of the peaks, beside toppra's retiming."""
    highest = peaks(lfd.reproduce(skill)).max(axis=1, keepdims=True)[:2]
    velocity, acceleration = highest * np.array(shares)[:, None] * np.ones(len(skill.channels))
    limits = lfd.Limits(lower=-100, upper=100, velocity=velocity, acceleration=acceleration)
    ours = partial(lfd.reproduce, skill, limits=limits)
    theirs = _toppra(skill, velocity, acceleration)
    # Its default grid is timed; a fine one gives the time-optimal duration.
    longer = ours().duration / theirs(np.linspace(0.0, 1.0, 2001))
    our_time, peer_time = best_times(ours, partial(theirs, None))
    note = f"lasts {longer:.3f}× the optimum (at most 1.15×)"
    return Row(name, size, our_time, "toppra", peer_time, 2.0, note, longer <= 1.15)


def _toppra(
    skill: lfd.MovementPrimitive, velocity: np.ndarray, acceleration: np.ndarray
) -> Callable[[np.ndarray | None], float]:
    phase = np.linspace(0.0, 1.0, skill.likeliest.basis.n_spans + 1)
    path = toppra.SplineInterpolator(phase, skill.predict(phase).mean)
    constraints = [
        toppra.constraint.JointVelocityConstraint(velocity),
        toppra.constraint.JointAccelerationConstraint(acceleration),
    ]

    def duration(grid: np.ndarray | None) -> float:
        solver = toppra.algorithm.TOPPRA(constraints, path, gridpoints=grid)
        return solver.compute_trajectory(0, 0).duration

    return duration
