"""What ROS messages need, whether they come in a bag, a table, JSON or YAML."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from lfd.loaders.signals import Signal, check_size

_CLOCK_OFFSET = 10**8  # nanoseconds between two publishers' lags that no transport explains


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
