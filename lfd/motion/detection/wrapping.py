"""Find angles that wrap, and their period."""

import math

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, Option
from lfd.motion.channel_names import is_gripper, words
from lfd.motion.detection.samples import Samples
from lfd.motion.rotations import TURN, wrapped

_FEWEST_TICKS = 1024  # in an encoder's turn; a byte that steps from 0 to 255 is a command
_WRAP = 0.8  # of a period, that a channel spans and a step crosses if it wraps
_DENSE = 1 / 8  # of a period: the largest step of a motion that is sampled densely
_SEAM = 0.02  # of a period: how near both its ends the values come, if they lie on either side
_TRAVEL = 0.02  # of a period: a channel that moves less between its jumps only steps


def find_period(samples: Samples, column: int) -> float | None:
    """The period at which a channel wraps, within a demo or from one demo to another."""
    low, high = samples.low[column], samples.high[column]
    name = samples.names[column]
    jumps = samples.jumps(column)
    if not (jumps or high - low > _WRAP * TURN) or is_gripper(name, two_state=False):
        return None
    if words(name) in ("x", "y", "z"):
        return None
    for period in _usual_periods(samples, column):
        if not _WRAP * period < high - low < (1 + _SEAM) * period:
            continue
        if (jumps and _jumps_by(samples, column, period)) or _lies_apart(samples, column, period):
            return period
    return _measured_period(samples, column) if jumps else None


def doubt_period(samples: Samples, column: int) -> LfdError | None:
    """The question about a channel that may have wrapped while nearly at rest, or else stepped.

    Its only jumps span its whole range, it moves on from there, and it never visits the middle.
    """
    name, span = samples.names[column], samples.high[column] - samples.low[column]
    if not samples.jumps(column) or is_gripper(name, two_state=True):
        return None
    steps = samples.steps(column)
    jumps = np.abs(steps) > _DENSE * span
    if not 0 < jumps.mean() < 0.1 or np.abs(steps[jumps]).min() < (1 - _SEAM) * span:
        return None
    gap = np.diff(np.sort(samples.rows[column])).max()
    step = np.abs(steps[~jumps]).max()
    if words(name) in ("x", "y", "z") or not span / 4 < gap < span - max(_TRAVEL * span, 8 * step):
        return None
    period = _roundest(np.array([span]), max(span - np.abs(steps[jumps]).min(), step / 2))
    return LfdError(
        f"{name} jumps across its whole range. If it is an angle that wraps, declare it with ",
        Option("kinds", {name: f"angle period {period:g}"}),
        "; if the jump is meant, as 'plain'.",
    )


def _usual_periods(samples: Samples, column: int) -> list[float]:
    """2π, 360 and, for whole numbers, the power of two that they span."""
    low, high = samples.low[column], samples.high[column]
    ticks = 2.0 ** math.ceil(math.log2(max(high - low, 1)))
    is_encoder = ticks >= _FEWEST_TICKS and not (samples.few[column] % 1).any()
    return [TURN, 360.0, ticks] if is_encoder and _is_within(low, high, ticks) else [TURN, 360.0]


def _is_within(low: float, high: float, period: float) -> bool:
    """Whether values lie in the turn that starts at zero, or in the one that is centred on it."""
    return (low >= 0 and high <= 1.001 * period) or max(-low, high) <= 0.5005 * period


def _jumps_by(samples: Samples, column: int, period: float) -> bool:
    """Whether the channel jumps by the period in one step, and then carries on as before."""
    steps = samples.steps(column)
    jumps = np.flatnonzero(np.abs(steps) > _WRAP * period)
    rest = np.pad(np.abs(wrapped(steps, period)), 2)
    around = np.max([rest[jumps + offset] for offset in (0, 1, 3, 4)], axis=0)
    dense = around < _DENSE * period
    smooth = rest[jumps + 2] < 3 * around + period / 200
    commanded_step = (around == 0) & (samples.low[column] == 0) & (rest.sum() < _TRAVEL * period)
    return bool((dense & smooth & ~commanded_step).any())


def _lies_apart(samples: Samples, column: int, period: float) -> bool:
    """Whether some demos keep to one end of the turn, and the others to the other."""
    low, high = samples.low[column], samples.high[column]
    if high - low < (1 - _SEAM) * period or not _is_within(low, high, period):
        return False
    values = samples.grid[..., column]
    apart = np.ptp(values, axis=0) > period / 2
    around = np.ptp(wrapped(values - values[0], period), axis=0)
    return bool(apart.mean() > 0.9 and around.max() < period / 4)


def _measured_period(samples: Samples, column: int) -> float | None:
    """Any other period: the channel runs off one end of its range, and on at the other."""
    span = samples.high[column] - samples.low[column]
    steps = samples.steps(column)
    jumps = np.flatnonzero(np.abs(steps) > _WRAP * span)
    if not jumps.size:
        return None
    # The three steps on each side of a jump; positive if they run the way that it wraps.
    beside = np.pad(steps, 3)[np.add.outer(jumps, [0, 1, 2, 4, 5, 6])]
    beside *= -np.sign(steps[jumps, None])
    slowest, fastest = beside.min(axis=1), beside.max(axis=1)
    # A signal that is reset while at rest, such as a stroke after a stroke, has not wrapped.
    brisk = np.quantile(np.abs(steps) * (np.abs(steps) < span / 2), 0.9)
    carries_on = (slowest > fastest / 4) & (slowest > brisk / 5) & (fastest < _DENSE * span)
    if 2 * carries_on.sum() < len(jumps):
        return None
    estimates = (np.abs(steps[jumps]) + beside[:, 2:4].mean(axis=1))[carries_on]
    tolerance = np.median((fastest - slowest + 0.02 * fastest)[carries_on])
    period = _roundest(estimates, float(tolerance))
    return period if np.abs(estimates - period).max() < 2 * fastest[carries_on].max() else None


def _roundest(estimates: Array, tolerance: float) -> float:
    """The number with the fewest digits within ``tolerance`` of the estimates' median."""
    estimate = float(np.median(estimates))
    numbers = [
        2.0 ** round(math.log2(estimate)),
        *(float(f"{estimate:.{n}g}") for n in range(1, 6)),
    ]
    return next((number for number in numbers if abs(number - estimate) <= tolerance), estimate)
