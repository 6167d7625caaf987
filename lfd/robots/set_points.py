"""From a motion's samples, however noisy or sparse, to one set-point a tick within the limits."""

from contextlib import suppress

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.errors import InfeasibleError, LfdError
from lfd.motion import Trajectory
from lfd.motion.resampling import resample
from lfd.motion.smoothing import sensor_noise
from lfd.reproduction import check_limits, slow_down

MAX_TICKS = 2_000_000
FIDELITY = 2e-3
"""How far smoothing may take a joint off its path, in radians or metres, beyond its own noise."""

_FILTER = 0.035  # seconds; it passes up to about 5 Hz, which is all that a hand can guide
_MOST_ROUNDS = 16
_CLOCK = "the motion's own time"


def set_points(motion: Trajectory, envelope: Limits, rate: float, speed: float) -> Array:
    """Positions from rest to rest, shape (n_ticks, n_channels), slowed where the limits need it."""
    n_ticks = motion.duration / speed * rate
    if n_ticks > MAX_TICKS:
        raise LfdError(
            f"The motion would take {n_ticks / rate:.4g} s, past the limit of {MAX_TICKS:,} "
            "set-points. Are its times in seconds?"
        )
    clock = np.linspace(0.0, motion.duration, max(round(n_ticks), 3) + 1)
    columns = envelope.columns(motion.channels)
    arm = np.isfinite(envelope.derivatives[0, columns])
    position = np.empty((len(clock), len(columns)))
    if arm.any():
        moving = motion.select(np.array(motion.channels)[arm].tolist())
        path, clock = _within_limits(moving, clock, envelope, rate)
        position = np.empty((len(clock), len(columns)))
        position[:, arm] = path
    # Grippers follow the arm's clock, however that was slowed.
    position[:, ~arm] = motion.position[motion.time.searchsorted(clock + 1e-9) - 1][:, ~arm]
    return position


def on_ticks(position: Array, channels: tuple[str, ...], rate: float) -> Trajectory:
    """Set-points as a trajectory of plain channels: a joint's step must never pass for a switch."""
    time = np.arange(len(position)) / rate
    return Trajectory(time, position, channels, kinds=dict.fromkeys(channels, "plain"))


def between_rests(position: Array) -> Array:
    """With the standing before and after it, so that a check also sees the start and the stop."""
    return np.pad(position, [(2, 2), (0, 0)], mode="edge")


def _within_limits(
    motion: Trajectory, clock: Array, envelope: Limits, rate: float
) -> tuple[Array, Array]:
    """The arm's set-points, and the motion's own time at each."""
    limits = envelope
    noise = sensor_noise([motion.time], [motion.position])
    if noise.max() < FIDELITY / 100:  # as a generated motion is, which may need no change at all
        exact = CubicSpline(motion.time, motion.position, bc_type="clamped")(clock)
        with suppress(InfeasibleError):
            check_limits(on_ticks(between_rests(exact), motion.channels, rate), limits)
            if np.abs(exact - resample(motion.time, motion.position, clock)).max() < FIDELITY:
                return exact, clock
    path, clock = _smoothed(motion, clock, rate, FIDELITY + 4 * noise)
    columns = envelope.columns(motion.channels)
    path = np.column_stack([path.clip(envelope.low[columns], envelope.high[columns]), clock])
    slowed = slow_down(on_ticks(path, (*motion.channels, _CLOCK), rate), limits, rate=rate)
    return slowed.position[:, :-1], slowed.position[:, -1]


def _smoothed(motion: Trajectory, clock: Array, rate: float, allowed: Array) -> tuple[Array, Array]:
    """The path without its noise, which would force a crawl, and the clock that goes with it.

    Wherever the filter would cut a corner, time is stretched until it no longer does.
    """
    width = _FILTER * rate
    for _ in range(_MOST_ROUNDS):
        dense = resample(motion.time, motion.position, clock)
        path = _blurred(dense, width)
        path += _blurred(dense - path, width)  # wins back the curvature that one pass flattens
        cut = (_deviation(path, dense, width) > allowed).any(axis=1)
        if not cut.any():
            return path, clock
        near = maximum_filter1d(cut.astype(float), 1 + 2 * round(2 * width))
        ticks = np.append(0.0, np.cumsum(1 + 0.5 * gaussian_filter1d(near, width)[1:]))
        if ticks[-1] > MAX_TICKS:
            break
        even = np.linspace(0.0, ticks[-1], round(ticks[-1]) + 1)
        clock = resample(ticks, clock[:, None], even)[:, 0]
    # Unfiltered, the corners are all there, and the limits have them taken slowly.
    return resample(motion.time, motion.position, clock), clock


def _deviation(path: Array, dense: Array, width: float) -> Array:
    """How far a filtered path is beside the true one, or beyond a place where that turns back.

    Stamps jitter, so to be early or late by ``width`` ticks is no deviation.
    """
    off, step = dense - path, np.gradient(path, axis=0)
    ahead = (off * step).sum(axis=1) / np.maximum((step * step).sum(axis=1), 1e-30)
    beside = np.abs(off - ahead.clip(-width, width)[:, None] * step)
    highest, lowest = (s * maximum_filter1d(s * dense, 3 + 2 * int(width), axis=0) for s in (1, -1))
    return np.asarray(np.max([beside, path - highest, lowest - path], axis=0))


def _blurred(values: Array, width: float) -> Array:
    """A Gaussian filter that keeps both ends where they are."""
    margin = min(int(5 * width) + 1, len(values) - 1)
    padded = np.pad(values, [(margin, margin), (0, 0)], "reflect", reflect_type="odd")
    return np.array(gaussian_filter1d(padded, width, axis=0, radius=margin)[margin:-margin])
