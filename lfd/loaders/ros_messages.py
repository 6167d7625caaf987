"""What ROS messages need, whether they come in a bag, a table, JSON or YAML."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdError, Option, listed, warn
from lfd.loaders.signals import Signal, check_size

_CLOCK_OFFSET = 10**8  # nanoseconds between two publishers' lags that no transport explains

# Where two publishers take turns, a joint leaps between their values, and back.
_OF_OWN_RANGE, _OF_LARGEST_RANGE = 0.1, 0.01  # a leap over both counts, however seldom it comes
_LEAST_LEAP = 0.01  # radians or metres; above an encoder's ticks
_LOOK_BACK = 5  # messages; those of a rarer publisher are repaired as glitches
_NEAR = 0.2  # of a leap: so near to an earlier value, it is a return
_RETURNING = 0.7  # of the leaps; in white noise, under half return
_FEWEST_RETURNS = 10
# Smaller leaps count if they are frequent, and well above the encoder's tick and the noise.
_FREQUENT, _FEWEST_SMALL_RETURNS = 0.1, 50  # a share of the messages; a number
_SMALLEST, _TICKS = 1e-3, 4
_TREND = 21  # messages over which the motion is averaged


def tabulate_joints(labels: Sequence[Sequence[str]], rows: Sequence[Any], source: str) -> Signal:
    """One column a joint, from rows that each list their own joints; NaN where one is missing.

    Publishers that share a topic list different joints, or the same ones in another order.
    """
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, (names, row) in enumerate(zip(labels, rows, strict=True)):
        if len(names) == len(row):
            alike[tuple(names)].append(index)
    joints = dict.fromkeys(name for names in alike for name in names)
    columns = {name: column for column, name in enumerate(joints)}
    check_size(source, len(rows), len(columns))
    table = np.full((len(rows), len(columns)), np.nan)
    for names, indices in alike.items():
        if names:
            table[np.ix_(indices, [columns[name] for name in names])] = [rows[i] for i in indices]
    return Signal(table, tuple(columns))


def drop_second_publisher(
    position: Array, columns: list[int], names: Sequence[str], source: str
) -> Array:
    """Joint positions, with NaN for those of a second publisher that repeats one pose.

    That is what ``joint_state_publisher`` does beside a driver. Messages do not name their sender.

    Args:
        columns: Those of positions. Velocities and efforts are too noisy to show a leap.

    Raises:
        LfdError: If two publishers give the same joints, and the values do not tell which is right.
    """
    if not (leaps := _find_alternations(position, columns)):
        return position
    joints = listed(names[column] for column in leaps)
    rows = np.concatenate([*leaps.values()])
    poses = np.nan_to_num(position, nan=np.inf)
    seen, counts = np.unique(poses[rows], axis=0, return_counts=True)
    is_idle = (poses == seen[counts.argmax()]).all(axis=1)
    ranges = _ranges(position[~is_idle])
    kept = np.where(is_idle[:, None] & ~np.isnan(ranges), np.nan, position)
    if not (ranges > _LEAST_LEAP).any() or _find_alternations(kept, columns):
        raise LfdError(
            f"{source}: two publishers seem to take turns, as the values of {joints} leap back and "
            "forth. Record each on a topic of its own, or leave those joints out of ",
            Option("channels"),
            ".",
        )
    warn(
        f"{source}: {is_idle.sum()} messages repeat one pose of {joints} in between the others. "
        "They are taken for a second publisher's, and left out."
    )
    return kept


def _ranges(position: Array) -> Array:
    """Of each column; NaN for an empty one."""
    return np.asarray(np.fmax.reduce(position) - np.fmin.reduce(position))


def _find_alternations(position: Array, columns: list[int]) -> dict[int, Indices]:
    """For each column that alternates between two signals, the rows on both sides of its leaps."""
    if len(position) <= _FEWEST_RETURNS:
        return {}
    found: dict[int, Indices] = {}
    ranges = np.nan_to_num(_ranges(position)) * np.isin(range(position.shape[1]), columns)
    least = np.maximum(_OF_OWN_RANGE * ranges, max(_OF_LARGEST_RANGE * ranges.max(), _LEAST_LEAP))
    for column in np.flatnonzero(ranges > _SMALLEST).tolist():
        rows = np.flatnonzero(np.isfinite(position[:, column]))
        values = position[rows, column]
        leaps = _returning_leaps(values, least[column], _FEWEST_RETURNS)
        if not leaps.size and len(values) > _FEWEST_SMALL_RETURNS:
            leaps = _small_returning_leaps(values)
        if leaps.size:
            found[column] = rows[np.r_[leaps, leaps + 1]]
    return found


def _returning_leaps(values: Array, least: float, fewest: float) -> Indices:
    """The steps larger than ``least``, if enough of them go back to a recent value; else none."""
    steps = np.abs(np.diff(values))
    leaps = np.flatnonzero(steps > least)
    earlier = values[(leaps[:, None] - np.arange(1, _LOOK_BACK)).clip(0)]
    returns = np.abs(earlier - values[leaps + 1, None]).min(axis=1) < _NEAR * steps[leaps]
    return leaps if returns.sum() >= max(fewest, _RETURNING * len(leaps)) else leaps[:0]


def _small_returning_leaps(values: Array) -> Indices:
    """With the joint's own motion taken out, which would hide a return."""
    trend = np.convolve(np.pad(values, _TREND // 2, "edge"), np.full(_TREND, 1 / _TREND), "valid")
    ripple, tick = values - trend, np.diff(np.unique(values)).min()
    steps = np.abs(np.diff(ripple))
    leap = np.quantile(steps, 1 - _FREQUENT)
    if (np.abs(steps - leap / 2) < leap / 4).mean() > _FREQUENT:  # a vibration has all sizes
        return np.empty(0, np.intp)
    least = max(leap / 2, _TICKS * tick, _SMALLEST)
    return _returning_leaps(ripple, least, max(_FEWEST_SMALL_RETURNS, _FREQUENT * len(values)))


def merge_stamps(headers: Any, received: Any, publishers: Any = None) -> Any:
    """Nanoseconds: the publisher's where it set them, and in between by the receiver's clock.

    Args:
        publishers: A label a message. One whose clock is off is put on that of the busiest.
    """
    is_set = headers > 0
    # Simulated time may start at zero.
    is_set[:1] |= (headers[1:2] > 0).any() and headers[1] < 10**10
    if not is_set.any() or headers[is_set].min() == headers.max():
        return received
    if publishers is not None:
        headers = _on_one_clock(headers, received, np.asarray(publishers), is_set)
    rows, lags = np.arange(len(headers)), (received - headers)[is_set]
    between = np.interp(rows, rows[is_set], lags - lags[0]).astype(np.int64)
    return np.where(is_set, headers, received - lags[0] - between)


def _on_one_clock(headers: Any, received: Any, publishers: Any, is_set: Any) -> Any:
    labels, counts = np.unique(publishers[is_set], return_counts=True)
    main, headers = is_set & (publishers == labels[counts.argmax()]), headers.copy()
    lags, rows = received - headers, np.arange(len(headers))
    # Against the busiest one's lag at that moment, which drifts where time is simulated.
    excess = lags - lags[main][0] - np.interp(rows, rows[main], lags[main] - lags[main][0])
    for label in labels[:100]:
        own = is_set & (publishers == label)
        if abs(offset := int(np.median(excess[own]))) > _CLOCK_OFFSET:
            headers[own] += offset
    return headers
