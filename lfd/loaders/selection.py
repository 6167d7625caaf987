"""Choose a recording's channels, and name them."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from lfd.errors import LfdError, Option, unknown, warn
from lfd.loaders import column_names
from lfd.loaders.numeric_cells import holds_numbers, read_cells
from lfd.loaders.signals import MAX_CHANNELS, ReadOptions, Recording
from lfd.loaders.tables.headers import heading
from lfd.motion.channel_names import is_gripper


@dataclass(frozen=True)
class Channel:
    """One column of a signal."""

    path: str
    column: int
    name: str


def match_paths(recording: Recording, pattern: str) -> list[str]:
    """The signals that a name, the end of a path, a group or a glob stands for."""
    if pattern in recording.signals:
        return [pattern]
    wanted = pattern.strip("/").lower()
    paths = {path: f"/{recording.group}/{path}".lower() for path in recording.signals}
    whole = [path for path in paths if path.lower().strip("/") == wanted]
    ends = [path for path, low in paths.items() if low.endswith(f"/{wanted}")]
    if len(ends) > 1 and not whole:
        raise LfdError(
            f"{recording.source}: {pattern!r} could be {' or '.join(ends[:10])}. "
            "Give more of its path."
        )
    return (
        whole[:1]
        or ends
        or [path for path, low in paths.items() if f"/{wanted}/" in low.replace(".", "/")]
        or [path for path, low in paths.items() if fnmatchcase(low, f"*/{wanted}")]
    )


def split_off_time(recording: Recording, options: ReadOptions) -> Recording:
    """Where ``time`` names a column of a matrix, that matrix is read as a table."""
    if not options.time or match_paths(recording, options.time):
        return recording
    matrices = [path for path, signal in recording.signals.items() if len(signal.shape) == 2]
    asked = [path for name in options.channels or () for path in match_paths(recording, name)]
    own = [path for path in matrices if path not in recording.shared]
    preferred = [path for path in asked or recording.default or own if path in matrices]
    tables = [
        (path, names)
        for path in preferred or matrices
        for label in ("", path.rpartition("/")[2])
        if options.time in (names := _column_names(recording, path, label))
    ]
    if len({path for path, _ in tables}) != 1:
        return recording
    (path, names), signals = tables[0], dict(recording.signals)
    paths = names if recording.is_table else [f"{path}/{name}" for name in names]
    signals |= signals.pop(path).columns(paths, time_axis(recording, path))
    clock = paths[names.index(options.time)]
    default = [each for each in paths if each != clock] if preferred == [path] else None
    return replace(recording, signals=signals, default=default, clock=clock)


def default_paths(recording: Recording, options: ReadOptions) -> list[str]:
    """What loads when the caller names nothing: a table's numbers, or a layout's positions."""
    if recording.default is not None:
        return list(recording.default)
    clocks = match_paths(recording, options.time) if options.time else [recording.clock]
    paths = [p for p in recording.signals if p not in clocks and not _is_bookkeeping(recording, p)]
    paths = [path for path in paths if _is_usable(recording, path)]
    if not paths:
        raise LfdError(
            f"{recording.source} holds no signal to learn from (found: {recording.contents()}). "
            "If one of these is a signal, name it with ",
            Option("channels"),
            ".",
        )
    shapes = {recording.signals[path].shape for path in paths}
    if len(paths) == 1 or (len(shapes) == 1 and len(shapes.pop()) == 1):
        return paths
    paths = [path for path in paths if path not in recording.shared] or paths
    if len(paths) == 1:
        return paths
    primary = [
        path for path in paths if not column_names.DERIVED.fullmatch(column_names.words(path))
    ]
    arm = [path for path in primary if not is_gripper(path, two_state=False)]
    if len(arm) == 1 and column_names.POSITION.fullmatch(column_names.words(arm[0])):
        return primary
    raise _ambiguous(recording, primary or paths)


def _ambiguous(recording: Recording, paths: list[str]) -> LfdError:
    """The error for a file that holds several things to learn from."""
    arrays = [path for path in paths if len(recording.signals[path].shape) > 1] or paths
    example = min(arrays, key=lambda path: ("pos" not in column_names.words(path), "next" in path))
    return LfdError(
        f"{recording.source} holds several signals: {recording.contents()}. "
        f"Choose among them with ",
        Option("channels", example),
        ".",
    )


def choose_channels(recording: Recording, options: ReadOptions) -> list[Channel]:
    """The channels to load, in the order that the caller names them."""
    patterns = options.channels or ()
    unwanted = [p[1:] for p in patterns if p.startswith("!") and p not in recording.signals]
    wanted = tuple(p for p in patterns if not p.startswith("!") or p in recording.signals)
    if wanted:
        chosen = _choose_named(recording, options, wanted)
    else:
        chosen = _name_channels(recording, default_paths(recording, options))
    left_out: set[Channel] = set()
    for pattern in unwanted:
        found = [c for c in chosen if pattern in (c.name, c.path)] or _by_name(chosen, pattern)
        if not found:
            raise LfdError(
                f"{recording.source}: ", unknown("channel", pattern, (c.name for c in chosen))
            )
        left_out.update(found)
    if len(left_out) == len(chosen):
        raise LfdError(f"{recording.source}: ", Option("channels"), " leaves out every channel.")
    return [channel for channel in chosen if channel not in left_out]


def _choose_named(
    recording: Recording, options: ReadOptions, patterns: Sequence[str]
) -> list[Channel]:
    found = [_find(recording, options, pattern) for pattern in patterns]
    paths = [item for items in found for item in items if isinstance(item, str)]
    alone = len(paths) == sum(map(len, found))
    by_path: dict[str | Channel, list[Channel]] = {}
    for channel in _name_channels(recording, list(dict.fromkeys(paths)), alone):
        by_path.setdefault(channel.path, []).append(channel)
    chosen = [channel for items in found for item in items for channel in by_path.get(item, [item])]
    unique = {(c.path, c.column): c for c in chosen if isinstance(c, Channel)}
    spelled = {pattern.lower(): pattern for pattern in patterns}
    return [
        c if c.name in patterns else Channel(*key, spelled.get(c.name.lower(), c.name))
        for key, c in unique.items()
    ]


def time_axis(recording: Recording, path: str) -> int:
    """Which axis of a signal is time: the layout's, else the clock's, else a far longer last."""
    signal = recording.signals[path]
    if signal.time_axis is not None or signal.names or len(signal.shape) != 2:
        return signal.time_axis or 0
    rows, columns = signal.shape
    clocks = [s for p, s in recording.signals.items() if column_names.is_clock(p)]
    lengths = {max(clock.shape, default=0) for clock in clocks}
    if rows in lengths or columns in lengths:
        return int(rows not in lengths)
    if rows >= 8 and max(rows, 16) < columns <= 128 and not signal.is_text:
        # It may be a short demo of many joints, which changes less from row to row.
        values = read_cells(recording, path)
        down, across = (np.abs(np.diff(1.0 * values, axis=axis)).mean() for axis in (0, 1))
        return int(not 2 * down < across)
    return int(rows == 1 or columns > max(rows, 16))


def _find(recording: Recording, options: ReadOptions, pattern: str) -> list[str] | list[Channel]:
    """Whole signals by path, or else single columns by name."""
    for path in (heading(pattern), pattern):
        if path in recording.signals:
            return [path]
    order = dict.fromkeys([*(recording.default or ()), *recording.signals])
    columns = [
        Channel(path, column, name)
        for path in order
        if _width(recording, path) <= MAX_CHANNELS
        for column, name in enumerate(_column_names(recording, path, path.rpartition("/")[2]))
    ]
    named = [c for c in columns if c.name == pattern and recording.signals[c.path].names]
    if named:
        return named[:1]
    paths = match_paths(recording, pattern)
    if len(paths) > 1:
        paths = [path for path in paths if path != recording.clock]
        paths = [
            p for p in paths if not _is_bookkeeping(recording, p) and holds_numbers(recording, p)
        ]
    if paths:
        return paths
    # A glob of joint names means their positions, and not their velocities and efforts too.
    if positions := _by_name([c for c in columns if c.path in (recording.default or ())], pattern):
        return positions
    if not _by_name(columns, pattern) and re.fullmatch(r"x[\d*?\[\]-]+", pattern):
        columns = _name_channels(recording, default_paths(recording, options))
    if not _by_name(columns, pattern):
        given = [c.name for c in columns if recording.signals[c.path].names]
        valid = [path for path, signal in recording.signals.items() if not signal.names] + given
        valid += [path for path, signal in recording.signals.items() if len(signal.names or ()) > 1]
        raise LfdError(f"{recording.source}: ", unknown("channel", pattern, dict.fromkeys(valid)))
    return _by_name(columns, pattern)


def _by_name(columns: list[Channel], pattern: str) -> list[Channel]:
    first: dict[str, Channel] = {}
    for channel in columns:
        if fnmatchcase(channel.name.lower(), pattern.lower()):
            first.setdefault(channel.name, channel)
    return list(first.values())


def _name_channels(recording: Recording, paths: list[str], alone: bool = True) -> list[Channel]:
    """Every column of these signals, under the shortest names that tell them apart."""
    if alone and len(paths) == 1 and (paths == ["data"] or _width(recording, paths[0]) > 1):
        labels = [""]
    else:
        leaves = Counter(path.rpartition("/")[2] for path in paths)
        short = max(leaves.values(), default=0) == 1 and not recording.is_table
        labels = [path.rpartition("/")[2] if short else path for path in paths]
    channels = [
        Channel(path, column, name)
        for path, label in zip(paths, labels, strict=True)
        for column, name in enumerate(_column_names(recording, path, label))
    ]
    if len({channel.name for channel in channels}) == len(channels):
        return channels
    return [
        Channel(c.path, c.column, f"{c.path}/{c.name}") if recording.signals[c.path].names else c
        for c in channels
    ]


def _width(recording: Recording, path: str) -> int:
    if len(shape := list(recording.signals[path].shape)) == 1:
        return 1
    del shape[time_axis(recording, path)]
    return math.prod(shape)


def _column_names(recording: Recording, path: str, label: str) -> list[str]:
    width = _width(recording, path)
    if width > MAX_CHANNELS:
        raise LfdError(
            f"{recording.source}: {path} has {width:,} columns, past the limit of "
            f"{MAX_CHANNELS:,} channels. Choose another signal with ",
            Option("channels"),
            ".",
        )
    if names := recording.signals[path].names:
        return list(names)
    if width == 1:
        return [label or "x0"]
    return [f"{label}_{column}" if label else f"x{column}" for column in range(width)]


def _is_bookkeeping(recording: Recording, path: str) -> bool:
    """Whether a signal is time, a rate, a counter or a demo's label, by name and by values."""
    signal, name = recording.signals[path], column_names.words(path)
    if signal.names or not column_names.is_bookkeeping(path):
        return False
    if signal.is_text or column_names.clock_rank(path) == 0 or column_names.PERIOD.fullmatch(name):
        return True
    if len(signal.shape) > 1 and min(signal.shape) > 2:
        return False
    values = read_cells(recording, path).ravel()[:1000].astype(np.float64)
    values = values[np.isfinite(values)]
    if column_names.RATE.fullmatch(name):
        return name == "fps" or len(set(values)) == 1
    if column_names.ticks_a_second(path) and column_names.clock_rank(path) == 1:
        return True
    if column_names.DEMO_LABEL.fullmatch(name) or name == "sub frame":
        return bool((values % 1 == 0).all())
    if name in ("i", "k", "n") and len(set(values)) == 1:  # as a quaternion's parts may be
        return False
    if path.endswith("T") and len(name) == 1:  # beside a clock, a temperature, torque or thrust
        return not any(column_names.is_clock(other) for other in recording.signals if other != path)
    rises = np.sum(values[1:] < values[:-1]) <= len(values) / 4
    return bool(rises and (column_names.clock_rank(path) is not None or (values % 1 == 0).all()))


def _is_usable(recording: Recording, path: str) -> bool:
    """Whether a signal has numbers. Text that changes, and so may matter, is reported."""
    signal = recording.signals[path]
    if not holds_numbers(recording, path):
        lengths = {max(s.shape) for s in recording.signals.values() if not s.is_text}
        is_series = len(signal.shape) == 1 and (recording.is_table or signal.shape[0] in lengths)
        if is_series and len(set(map(str, read_cells(recording, path)))) > 1:
            warn(f"{recording.source}: {path} holds text, and is left out.")
        return False
    is_read = isinstance(signal.values, np.ndarray) and not signal.is_text
    if is_read and math.isnan(next(signal.values.flat, 0)) and np.isnan(signal.values).all():
        warn(f"{recording.source}: {path} is empty, and is left out.")
        return False
    return True
