"""What ROS messages need, whether they come in a bag, a table, JSON or YAML."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdError, Option, listed, warn
from lfd.loaders.signals import Signal, check_size

_CLOCK_OFFSET = 10**8  # nanoseconds between two publishers' lags that no transport explains

# Where two publishers take turns, a joint leaps between their values, and back. A leap is over:
_OF_OWN_RANGE, _OF_LARGEST_RANGE, _LEAST_LEAP = 0.1, 0.01, 0.01  # the last is above encoder ticks
_LOOK_BACK = 5  # messages; those of a rarer publisher are repaired as glitches
_NEAR = 0.2  # of a leap: so near to an earlier value, it is a return
_RETURNING = 0.7  # of the leaps; in white noise, under half return
_FEWEST_RETURNS = 10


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


def drop_second_publisher(position: Array, names: Sequence[str], source: str) -> Array:
    """Joint positions, with NaN for those of a second publisher that repeats one pose.

    That is what ``joint_state_publisher`` does beside a driver. Messages do not name their sender.

    Raises:
        LfdError: If two publishers give the same joints, and the values do not tell which is right.
    """
    if not (leaps := _find_alternations(position)):
        return position
    joints = listed(names[column] for column in leaps)
    rows = np.concatenate([*leaps.values()])
    poses = np.nan_to_num(position, nan=np.inf)
    seen, counts = np.unique(poses[rows], axis=0, return_counts=True)
    is_idle = (poses == seen[counts.argmax()]).all(axis=1)
    ranges = _ranges(position[~is_idle])
    kept = np.where(is_idle[:, None] & ~np.isnan(ranges), np.nan, position)
    if not (ranges > _LEAST_LEAP).any() or _find_alternations(kept):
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


def _find_alternations(position: Array) -> dict[int, Indices]:
    """For each column that alternates between two signals, the rows on both sides of its leaps."""
    if len(position) <= _FEWEST_RETURNS:
        return {}
    ranges, found = np.nan_to_num(_ranges(position)), {}
    least = np.maximum(_OF_OWN_RANGE * ranges, max(_OF_LARGEST_RANGE * ranges.max(), _LEAST_LEAP))
    for column in np.flatnonzero(ranges > least).tolist():
        rows = np.flatnonzero(np.isfinite(position[:, column]))
        values = position[rows, column]
        steps = np.abs(np.diff(values))
        before = np.flatnonzero(steps > least[column])
        earlier = values[(before[:, None] - np.arange(1, _LOOK_BACK)).clip(0)]
        returns = np.abs(earlier - values[before + 1, None]).min(axis=1) < _NEAR * steps[before]
        if returns.sum() >= max(_FEWEST_RETURNS, _RETURNING * len(before)):
            found[column] = rows[np.r_[before, before + 1]]
    return found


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
