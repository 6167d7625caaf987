"""Nested data, as HDF5, MATLAB, JSON and NumPy files hold it, cut into demos of named arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from lfd.errors import LfdError, Option, listed
from lfd.loaders import column_names
from lfd.loaders.pose_names import name_poses
from lfd.loaders.selection import match_paths
from lfd.loaders.signals import (
    MATRICES,
    MAX_DEMOS,
    NoRecordingError,
    ReadOptions,
    Recording,
    Signal,
    StatedRate,
    Stored,
    check_size,
)


@dataclass
class _Leaves:
    """The arrays and single values of one demo, or those outside any demo."""

    label: str = ""
    group: str = ""
    signals: dict[str, Signal] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)


def split_recordings(
    tree: Any, options: ReadOptions, rate: StatedRate | None = None
) -> Iterator[Recording]:
    """The demos in a tree of dicts, lists, arrays, signals and single values.

    A list holds one entry a demo, as do a 3-D array and numbered groups such as ``demo_3``.
    What lies outside them, such as a ``dt``, is shared by all.
    """
    shared = _Leaves()
    families: dict[str, list[_Leaves]] = {}
    _collect(tree, "", shared, families, options)
    # A stack as long as the signals beside it holds a picture a sample, such as depth.
    beside = [
        s for p, s in shared.signals.items() if len(s.shape) == 2 and not column_names.is_clock(p)
    ]
    lengths = {signal.shape[0] for signal in beside if signal.shape[0] > 16}
    families = {path: demos for path, demos in families.items() if len(demos) not in lengths}
    demos = _choose_demos(families, shared, options)
    _find_time_axes(demos)
    for demo in demos:
        signals, metadata = shared.signals | demo.signals, shared.metadata | demo.metadata
        if not any(max(signal.shape) > 1 and not signal.is_text for signal in signals.values()):
            raise NoRecordingError(f"{options.source} holds no series of numbers.")
        source = f"{options.source}, {demo.label}" if len(demos) > 1 else options.source
        common = shared.signals.keys() - demo.signals.keys() if demo.signals else set()
        named = _apply_listed_names(signals, metadata)
        yield name_poses(
            Recording(source, named, rate=rate or _rate(metadata), group=demo.group, shared=common)
        )


def _collect(
    node: Any, path: str, into: _Leaves, families: dict[str, list[_Leaves]], options: ReadOptions
) -> None:
    members = _members(node, path, options) if not into.label or isinstance(node, list) else {}
    if len(members) > MAX_DEMOS:
        raise LfdError(f"{options.source} holds more than the limit of {MAX_DEMOS:,} demos.")
    for label, member in members.items():
        group = f"{path}/{label}".lstrip("/") if isinstance(node, Mapping) else ""
        demo = _Leaves(f"{into.label} {label}".strip(), group)
        _collect(member, "" if group else path, demo, families, options)
        if demo.signals:
            demo.metadata = into.metadata | demo.metadata if into.label else demo.metadata
            families.setdefault(path, []).append(demo)
    if isinstance(node, Mapping):
        for key, child in node.items():
            if key not in members:
                _collect(child, f"{path}/{key}".lstrip("/"), into, families, options)
    elif not members and not isinstance(node, list):
        _add_leaf(node, path or "data", into)


def _members(node: Any, path: str, options: ReadOptions) -> dict[str, Any]:
    """The demos that a node holds: by label."""
    if isinstance(node, list):
        return {f"demo {index}": member for index, member in enumerate(node)}
    if isinstance(node, Mapping):
        keys = [key for key in node if column_names.DEMO_GROUP.fullmatch(column_names.words(key))]
        if not all(isinstance(node[k], Mapping | list) or _rank(node[k]) == 2 for k in keys):
            keys = [key for key in keys if not key.isdigit()]
        keys.sort(key=column_names.natural_order)
        return {key: node[key] for key in keys}
    if _rank(node) != 3 or isinstance(node, Signal) or not _is_stack(node, path):
        return {}

    @cache
    def whole() -> Any:
        check_size(f"{options.source}: {path}", *node.shape)
        return np.asarray(node)

    def layer(index: int) -> Stored:
        return Stored(node.shape[1:], node.dtype, lambda: whole()[index])

    return {f"demo {i}": layer(i) for i in range(min(node.shape[0], MAX_DEMOS + 1))}


def _rank(node: Any) -> int:
    return len(getattr(node, "shape", None) or ())


def _is_stack(array: Any, path: str) -> bool:
    """Whether a 3-D array is (n_demos, n_steps, n_channels), and not matrices or images."""
    is_image = column_names.IMAGE.search(path) or array.dtype.kind not in "fi"
    return not is_image and array.shape[1:] not in MATRICES


def _add_leaf(node: Any, path: str, into: _Leaves) -> None:
    if not _rank(node):
        into.metadata[path] = np.asarray(node)[()] if hasattr(node, "shape") else node
        return
    signal = node if isinstance(node, Signal) else Signal(node)
    is_encoded = signal.values.dtype == np.uint8 and column_names.IMAGE.search(path)
    is_image = is_encoded or (len(signal.shape) > 2 and np.prod(signal.shape[1:], dtype=float) > 16)
    if is_image or 0 in signal.shape or signal.values.dtype.kind not in "biufOUSMm":
        return
    if (
        signal.is_text
        and len(signal.shape) == 1
        and column_names.NAME_LIST.fullmatch(column_names.words(path))
    ):
        check_size(path, *signal.shape)
        cells = np.asarray(signal.values)
        into.metadata[path] = tuple(np.char.strip(cells.astype(str)).ravel().tolist())
    elif max(signal.shape) == 1:
        into.metadata[path] = np.asarray(signal.values).item()
    else:
        into.signals[path] = signal


def _choose_demos(
    families: dict[str, list[_Leaves]], shared: _Leaves, options: ReadOptions
) -> list[_Leaves]:
    """The demos that hold what is asked for. Lists of equal length are read side by side."""

    def has_match(demo: _Leaves, patterns: tuple[str, ...]) -> bool:
        recording = Recording(options.source, demo.signals, group=demo.group)
        return any(match_paths(recording, pattern) for pattern in patterns)

    asked = tuple(name for name in options.channels or () if not name.startswith("!"))
    if asked and all(name in shared.signals for name in asked):
        return [_Leaves()]
    found = {
        path: demos for path, demos in families.items() if any(has_match(d, asked) for d in demos)
    }
    if not found and (not families or has_match(shared, asked)):
        return [_Leaves()]
    found = found or {path: demos for path, demos in families.items() if path == "demos"}
    clocks = {
        path: demos
        for path, demos in families.items()
        if column_names.is_clock(path) or path == options.time
    }
    found = found or {path: families[path] for path in families.keys() - clocks.keys()} or clocks
    counts = {len(demos) for demos in found.values()}
    if len(counts) > 1:
        held = listed(path for demos in found.values() for path in demos[0].signals)
        raise LfdError(
            f"{options.source} holds several sets of demos: {held}. Choose one with ",
            Option("channels"),
            ".",
        )
    found |= {path: demos for path, demos in clocks.items() if len(demos) in counts}
    merged = [
        _Leaves(
            parts[0].label,
            parts[0].group,
            {path: signal for part in parts for path, signal in part.signals.items()},
            {path: value for part in parts for path, value in part.metadata.items()},
        )
        for parts in zip(*(found[path] for path in families if path in found), strict=True)
    ]
    _distribute_stamps(shared, merged)
    named = [demo for demo in merged if any(demo.label in path.split("/") for path in asked)]
    return named or merged


def _distribute_stamps(shared: _Leaves, demos: list[_Leaves]) -> None:
    """Beside a stack of demos, a matrix of stamps has one row a demo."""
    for path, signal in shared.signals.items():
        if (
            column_names.is_clock(path)
            and len(signal.shape) == 2
            and signal.shape[0] == len(demos) > 1
        ):
            check_size(path, *signal.shape)
            for demo, stamps in zip(demos, np.asarray(signal.values), strict=True):
                demo.signals[path] = Signal(stamps, unit=signal.unit)


def _find_time_axes(demos: list[_Leaves]) -> None:
    """Where demos differ in length, time is the axis that differs."""
    shapes: dict[str, set[tuple[int, ...]]] = {}
    for demo in demos:
        for path, signal in demo.signals.items():
            shapes.setdefault(path, set()).add(signal.shape)
    for demo in demos:
        for path, signal in demo.signals.items():
            varies = [len(set(sizes)) > 1 for sizes in zip(*shapes[path], strict=False)]
            if sorted(varies) == [False, True] and signal.time_axis is None:
                demo.signals[path] = replace(signal, time_axis=varies.index(True))


def _apply_listed_names(signals: dict[str, Signal], metadata: dict[str, Any]) -> dict[str, Signal]:
    """A list such as ``joint_names`` names the columns of the positions that it fits."""
    for names in (value for value in metadata.values() if isinstance(value, tuple)):
        fits = [p for p, s in signals.items() if len(s.shape) == 2 and len(names) in s.shape]
        joints = [
            path for path in fits if column_names.POSITION.fullmatch(column_names.words(path))
        ]
        if len(joints or fits) != 1 or len(set(names)) < len(names):
            continue
        (path,) = joints or fits
        signal, axis = signals[path], int(signals[path].shape[1] != len(names))
        if any(map(column_names.is_clock, names)):
            signals |= signals.pop(path).columns(names, axis)
        elif not signal.names:
            signals[path] = replace(signal, names=names, time_axis=axis)
    return signals


def _rate(metadata: dict[str, Any]) -> StatedRate | None:
    """Where a single value states it; a demo's own comes first."""
    rates = (
        column_names.stated_rate(path, float(value))
        for path, value in reversed(metadata.items())
        if isinstance(value, int | float | np.integer | np.floating)
    )
    return next(filter(None, rates), None)
