"""Values between samples, linear and monotone cubic; and the arc length of a polyline."""

import math

import numpy as np

from lfd.arrays import Array
from lfd.motion.layout import Layout
from lfd.motion.trajectory import Trajectory


def resample(phase: Array, values: Array, grid: Array) -> Array:
    """Monotone cubic Hermite interpolation of values (n_steps, n_columns) at the grid.

    Slopes are limited to three times the secants (Hyman, 1983), so it never overshoots a sample.
    """
    step = (phase[-1] - phase[0]) / len(phase)
    if len(phase) == len(grid) and abs(phase - grid).max() < 1e-3 * step:
        return values
    width = np.diff(phase)[:, None]
    secant = np.diff(values, axis=0) / width
    before, after = np.vstack([secant[:1], secant]), np.vstack([secant, secant[-1:]])
    slope = np.gradient(values, phase, axis=0, edge_order=2 if len(phase) > 2 else 1)
    bound = 3 * np.minimum(np.abs(before), np.abs(after))
    slope = np.clip(slope, -bound, bound) * ((before * after > 0) & (slope * after > 0))
    piece = np.searchsorted(phase[1:-1], grid, side="right")
    since = (grid - phase[piece])[:, None]
    u, chord = since / width[piece], secant[piece]
    bulge = (1 - u) * ((1 - u) * (slope[piece] - chord) - u * (slope[piece + 1] - chord))
    resampled: Array = values[piece] + since * (chord + bulge)
    return resampled


def linear(time: Array, values: Array, at: Array) -> Array:
    """Rows of ``values`` at the times ``at``, on straight lines between the samples."""
    left = time[1:-1].searchsorted(at, side="right")
    start, before = time[left], values.take(left, axis=0)
    share = (at - start) / (time[1:][left] - start)
    return np.asarray(before + share[:, None] * (values[1:].take(left, axis=0) - before))


def arc_length(points: Array, padding: float = 0.0) -> Array:
    """The length of a polyline (n_steps, n_columns) up to each point.

    Args:
        padding: Added to each chord, so that the length rises strictly through a rest.
    """
    return np.append(0.0, (np.linalg.norm(np.diff(points, axis=0), axis=1) + padding).cumsum())


def thin_by_distance(points: Array, least: float | np.floating) -> list[int]:
    """The first row, and each that lies further than ``least`` from the last one kept."""
    rows, kept = points.tolist(), [0]
    for step, row in enumerate(rows):
        if math.dist(row, rows[kept[-1]]) > least:
            kept.append(step)
    return kept


def values_at(demo: Trajectory, layout: Layout, at: Array, *, smooth: bool) -> Array:
    """A demo's position at other times, with unit quaternions and with switches that hold."""
    position = np.array((resample if smooth else linear)(demo.time, demo.position, at))
    if layout.switches:
        columns = list(layout.switches)
        # A time that is a rounding error short of a sample means that sample.
        rows = np.searchsorted(demo.time, at + 1e-12 * demo.duration, side="right") - 1
        position[:, columns] = demo.position[:, columns][rows]
    return normalise_quaternions(position, layout)


def snap_switches(position: Array, layout: Layout) -> Array:
    """The same array (..., n_channels), after each switch took its nearer value in place."""
    for column, (low, high) in layout.switches.items():
        position[..., column] = np.where(position[..., column] > (low + high) / 2, high, low)
    return position


def normalise_quaternions(position: Array, layout: Layout) -> Array:
    """The same array, after its quaternions were scaled to unit norm in place."""
    for rotation in layout.rotations:
        if rotation.form == "quaternion":
            position[:, rotation.columns] = rotation.to_quaternion(position[:, rotation.columns])
    return position
