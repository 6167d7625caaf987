"""The one step from a reader's named arrays to demonstrations."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from lfd.arrays import Array, Indices, Mask
from lfd.errors import LfdError, Option, listed
from lfd.loaders import column_names
from lfd.loaders.empty_cells import fill_empty_cells
from lfd.loaders.numeric_cells import read_cells, read_numbers
from lfd.loaders.ros_messages import drop_second_publisher
from lfd.loaders.selection import Channel, choose_channels, split_off_time, time_axis
from lfd.loaders.signals import MAX_DEMOS, ReadOptions, Recording, Stored, check_size
from lfd.loaders.timestamps import find_rate, find_timestamps, to_seconds
from lfd.motion import Trajectory

_LARGEST = 1e100  # squares and products of larger values overflow
_BLOCK = 8192  # rows that are turned from columns within the cache


def assemble(recording: Recording, options: ReadOptions, n_loaded: int) -> Iterator[Trajectory]:
    """The demos of a recording, given that the load already holds ``n_loaded`` numbers."""
    recording = split_off_time(_transpose(recording) if options.transpose else recording, options)
    channels = choose_channels(recording, options)
    names = [channel.name for channel in channels]
    n_steps = _common_length(recording, channels)
    check_size(recording.source, n_loaded + n_steps * len(channels))
    position, has_gaps = _positions(recording, channels, n_steps)
    if recording.interleaved:
        joints = [c for c, channel in enumerate(channels) if channel.path == "position"]
        position = drop_second_publisher(position, joints, names, recording.source)
        has_gaps = has_gaps or bool(np.isnan(position).any())
    clock = find_timestamps(recording, options, channels[0].path)
    if clock and len(clock.ticks) != n_steps:
        raise LfdError(
            f"{recording.source}: {clock.path} has {len(clock.ticks)} stamps, but "
            f"{channels[0].path} has {n_steps} samples. Name its own stamps with ",
            Option("time"),
            ".",
        )
    derivatives = [_derivative(recording, channels, order) for order in (0, 1)]
    kinds = {name: kind for name, kind in recording.kinds.items() if name in names}
    for source, rows in _demo_rows(recording, channels, n_steps):
        if recording.interleaved and has_gaps:
            heard = ~np.isnan(position[rows]).all(axis=1)
            rows = np.arange(n_steps)[rows][heard] if heard.any() else rows
        values = position[rows]
        if clock:
            time = to_seconds(recording, options, clock, rows)
        else:
            time = np.arange(len(values)) / find_rate(recording, options, names, values)
        keep: Mask | slice = slice(None)
        remedy = None
        if has_gaps:
            keep, remedy = fill_empty_cells(time, values, names, source, options.channels or ())
        velocity, acceleration = (None if d is None else d[rows][keep] for d in derivatives)
        demo = Trajectory(
            time[keep],
            _without_copy(values[keep]),
            names,
            velocity=velocity,
            acceleration=acceleration,
            kinds=kinds,
            source=source,
        )
        vars(demo)["gap_remedy"] = remedy
        yield demo


def _transpose(recording: Recording) -> Recording:
    """With time along the rows of each matrix. A table of text was turned before it was parsed."""
    signals = {
        path: replace(signal, time_axis=1)
        if len(signal.shape) == 2 and not signal.names
        else signal
        for path, signal in recording.signals.items()
    }
    return replace(recording, signals=signals)


def _without_copy(values: Array) -> Stored:
    """Our own array, in a form that a trajectory keeps without copying it once more."""
    return Stored(values.shape, values.dtype, lambda: values)


def _common_length(recording: Recording, channels: list[Channel]) -> int:
    paths = dict.fromkeys(channel.path for channel in channels)
    lengths = {path: recording.signals[path].shape[time_axis(recording, path)] for path in paths}
    if len(set(lengths.values())) > 1:
        found = listed(f"{path} has {length}" for path, length in lengths.items())
        raise LfdError(
            f"{recording.source}: the signals differ in their number of samples ({found}). "
            "Choose ones that were sampled together with ",
            Option("channels"),
            ".",
        )
    n_steps = max(lengths.values(), default=0)
    if n_steps < 2:
        raise LfdError(f"{recording.source} has too few samples; a demo needs two or more.")
    return n_steps


def _positions(recording: Recording, channels: list[Channel], n_steps: int) -> tuple[Array, bool]:
    """The chosen columns side by side, and whether any cell may be empty."""
    tables = {
        path: read_numbers(recording, path).swapaxes(time_axis(recording, path), 0)
        for path in dict.fromkeys(channel.path for channel in channels)
    }
    columns = [tables[c.path].reshape(n_steps, -1)[:, c.column] for c in channels]
    position = _stack_columns(columns)
    if np.vdot(position, position) < _LARGEST:  # one quick pass rules out NaN too
        return position, False
    for row, column in np.argwhere(np.abs(position) > _LARGEST):
        raise LfdError(
            f"{recording.source}, {recording.place(row)}: {channels[column].name} holds "
            f"{position[row, column]}. Correct or empty that cell."
        )
    return position, True


def _stack_columns(columns: list[Array]) -> Array:
    """``np.column_stack``, which for a large table would take half as long as parsing it."""
    if len(columns[0]) <= _BLOCK:
        return np.column_stack(columns).astype(np.float64, copy=False)
    table = np.empty((len(columns[0]), len(columns)))

    def fill(first: int, last: int) -> None:
        for start in range(first, last, _BLOCK):
            block = slice(start, min(start + _BLOCK, last))
            table[block] = np.array([column[block] for column in columns]).T

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, (0, len(table) // 2), (len(table) // 2, len(table))))
    return table


def _derivative(recording: Recording, channels: list[Channel], order: int) -> Array | None:
    """Velocity (order 0) or acceleration, if the file has it in full for every channel."""
    given = [recording.signals[channel.path].derivatives[order] for channel in channels]
    if any(values is None for values in given):
        return None
    pairs = zip(given, channels, strict=True)
    table = np.column_stack([values.reshape(len(values), -1)[:, c.column] for values, c in pairs])
    return table if np.isfinite(table).all() else None


def _demo_rows(
    recording: Recording, channels: list[Channel], n_steps: int
) -> list[tuple[str, Indices | slice]]:
    """The name and the rows of each demo that the demo columns tell apart."""
    chosen = {channel.path for channel in channels}
    labels = {
        path: _labels(read_cells(recording, path))
        for path, signal in recording.signals.items()
        if not signal.names
        and signal.shape == (n_steps,)
        and path not in chosen
        and column_names.DEMO_LABEL.fullmatch(column_names.words(path))
    }
    if not labels:
        return [(recording.source, slice(None))]
    changes = np.any([column[1:] != column[:-1] for column in labels.values()], axis=0)
    runs: dict[str, list[Indices]] = {}
    for run in np.split(np.arange(n_steps), np.flatnonzero(changes) + 1):
        label = " ".join(f"{path} {column[run[0]]}" for path, column in labels.items())
        runs.setdefault(f"{recording.source}, {label.removesuffix('.0')}", []).append(run)
        if len(runs) > MAX_DEMOS:
            raise LfdError(f"{recording.source} holds more than the limit of {MAX_DEMOS:,} demos.")
    return [(source, np.concatenate(parts)) for source, parts in runs.items()]


def _labels(column: Any) -> Any:
    """A demo column in which an empty cell continues the demo above it."""
    written = (column == column) & (column != None)  # noqa: E711
    if not written.any():
        return np.zeros(len(column), dtype=int)
    filled = column[np.flatnonzero(written)[np.maximum(np.cumsum(written) - 1, 0)]]
    return np.char.strip(filled.astype(str)) if filled.dtype == object else filled
