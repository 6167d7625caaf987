"""From a recording's samples, however noisy or sparse, to a path and a time law."""

from __future__ import annotations

import numpy as np

from lfd.arrays import Array
from lfd.constraints.limit_checks import check_positions
from lfd.constraints.limits import Limits
from lfd.errors import LfdError
from lfd.model import SplinePath
from lfd.motion import Trajectory
from lfd.motion.noise import sensor_noise
from lfd.motion.resampling import resample
from lfd.motion.timing import TimeLaw
from lfd.reproduction.retiming.slowing import even_law, recorded_path, retime
from lfd.reproduction.retiming.utilisation import Curve, utilisation

MAX_TICKS = 2_000_000
FIDELITY = 2e-3
"""How far smoothing may take a joint off its path, in radians or metres, beyond its own noise."""

_FILTER = 0.035  # seconds; it passes up to about 5 Hz, which is all that a hand can guide
_RATE = 100.0  # Hz at which a recording is filtered
_MOST_ROUNDS = 16


def check_length(seconds: float, rate: float) -> None:
    """Refuse a motion that has more than ``MAX_TICKS`` set-points."""
    if seconds * rate > MAX_TICKS:
        raise LfdError(
            f"The motion would take {seconds:.4g} s, past the limit of {MAX_TICKS:,} "
            "set-points. Are its times in seconds?"
        )


def plan_recording(
    motion: Trajectory, limits: Limits, rate: float, speed: float
) -> tuple[SplinePath, TimeLaw]:
    """The motion from rest to rest, without its noise, and slowed where the limits need it."""
    check_positions(motion, limits)
    layout, duration = limits.layout, motion.duration / speed
    check_length(duration, rate)
    # Grippers are sent their samples as they are, on the arm's clock, however that is slowed.
    arm = [c for c in range(len(layout.names)) if c not in (*layout.switches, *layout.grippers)]
    time, values = motion.time, motion.position[:, arm]

    def sampled(at: Array, path: Array) -> Array:
        position = motion.position[time.searchsorted(at + 1e-9) - 1]
        position[:, arm] = path
        return position

    noise = sensor_noise([time], [values]) if arm else np.zeros(0)
    if arm and noise.max() < FIDELITY / 100:  # as a generated motion is
        at = np.linspace(0.0, motion.duration, len(time))
        if (found := _interpolate(time, values, at)) is not None:
            path = recorded_path(at, sampled(at, found), layout, clamped=True)
            law = TimeLaw(np.array([[0, 0, 1 / duration, 0], [duration, 1, 1 / duration, 0]]))
            if _is_playable(path, law, limits, rate):
                return path, law
    at = np.linspace(0.0, motion.duration, max(round(duration * _RATE), 3) + 1)
    denoised, at = _denoise(time, values, at, FIDELITY + 4 * noise) if arm else (values[:1], at)
    position = sampled(at, denoised.clip(limits.low[arm], limits.high[arm]))
    path = recorded_path(np.arange(len(at)) / _RATE, position, layout)
    return path, retime(path, even_law((len(at) - 1) / _RATE), limits)


def _interpolate(time: Array, values: Array, at: Array) -> Array | None:
    """Control points at even times for the cubic through the samples, from rest to rest.

    ``None`` if that swings between the samples.
    """
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(at, CubicSpline(time, values, bc_type="clamped")(at), bc_type="clamped")
    between = at[:-1] + at[1] / 2
    if np.abs(spline(between) - resample(time, values, between)).max(initial=0.0) > FIDELITY:
        return None
    return np.asarray(spline(at) - at[1] ** 2 / 6 * spline(at, 2))


def _is_playable(path: SplinePath, law: TimeLaw, limits: Limits, rate: float) -> bool:
    """Whether it keeps the limits, with the step in acceleration at each end taken in one tick."""
    curve, position = Curve.of(path), path.position(path.space.basis.grid)
    ends = curve.derivatives(law, np.array([0.0, law.duration * (1 - 1e-12)]))
    steps = limits.sizes(np.abs(ends[0]) * rate**2 + np.abs(ends[1]) * rate).max(axis=1)
    inside = ((limits.low - 1e-12 <= position) & (position <= limits.high + 1e-12)).all()
    gentle = (steps <= limits.derivatives[2] / 2).all()
    return bool(inside and gentle and utilisation(curve, law, limits).share.max() <= 1)


def _denoise(time: Array, values: Array, at: Array, allowed: Array) -> tuple[Array, Array]:
    """The path at ``_RATE`` without its noise, which would force a crawl, and each step's time.

    Wherever the low-pass filter would cut a corner, time is stretched until it no longer does.
    """
    from scipy.ndimage import gaussian_filter1d, maximum_filter1d

    width = _FILTER * _RATE
    for _ in range(_MOST_ROUNDS):
        dense = resample(time, values, at)
        path = _low_pass(dense, width)
        path += _low_pass(dense - path, width)  # wins back the curvature that one pass flattens
        cut = (_deviation(path, dense, width) > allowed).any(axis=1)
        if not cut.any():
            return path, at
        near = maximum_filter1d(cut.astype(float), 1 + 2 * round(2 * width))
        ticks = np.append(0.0, np.cumsum(1 + 0.5 * gaussian_filter1d(near, width)[1:]))
        if ticks[-1] > MAX_TICKS:
            break
        even = np.linspace(0.0, ticks[-1], round(ticks[-1]) + 1)
        at = resample(ticks, at[:, None], even)[:, 0]
    # Unfiltered, the corners are all there, and the limits have them taken slowly.
    return resample(time, values, at), at


def _deviation(path: Array, dense: Array, width: float) -> Array:
    """How far a filtered path is beside the true one, or beyond a place where that turns back.

    Stamps jitter, so to be early or late by ``width`` steps is no deviation.
    """
    from scipy.ndimage import maximum_filter1d

    off, step = dense - path, np.gradient(path, axis=0)
    ahead = (off * step).sum(axis=1) / np.maximum((step * step).sum(axis=1), 1e-30)
    beside = np.abs(off - ahead.clip(-width, width)[:, None] * step)
    highest, lowest = (s * maximum_filter1d(s * dense, 3 + 2 * int(width), axis=0) for s in (1, -1))
    return np.asarray(np.max([beside, path - highest, lowest - path], axis=0))


def _low_pass(values: Array, width: float) -> Array:
    """A Gaussian filter that keeps both ends where they are."""
    from scipy.ndimage import gaussian_filter1d

    margin = min(int(5 * width) + 1, len(values) - 1)
    padded = np.pad(values, [(margin, margin), (0, 0)], "reflect", reflect_type="odd")
    return np.array(gaussian_filter1d(padded, width, axis=0, radius=margin)[margin:-margin])
