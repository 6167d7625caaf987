"""Name a table's columns: by its header, or as the program that exported it means them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lfd.errors import LfdError, Option, listed, unknown, warn
from lfd.loaders import column_names
from lfd.loaders.numeric_cells import number, read_numbers
from lfd.loaders.pose_names import POSE, name_poses
from lfd.loaders.ros_messages import merge_stamps, tabulate_joints
from lfd.loaders.signals import ReadOptions, Recording, Signal, StatedRate
from lfd.loaders.tables.dialect import Row, TableLayout
from lfd.loaders.tables.headers import DERIVATIVES, literal

_VICON = re.compile(r"^\"?([A-Z][\w ]*)\"?[,;\t]*\n[\d.]+[,;\t]*\n(?=.*\nFrame.Sub Frame)", re.M)
_SETTING = re.compile(r"(?P<name>[^\d:=]{1,30})[ :=] *(?P<value>\d+\.?\d*)( ?(Hz|s))?")
_TUM = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]


def interpret_table(
    layout: TableLayout, columns: list[Any], place: Callable[[int], str], options: ReadOptions
) -> Recording:
    """The recording in a table's columns."""
    lowered = [name.lower().removeprefix("%") for name in layout.header]
    is_motive = "Type" in _motive_rows(layout) and lowered[0] == "frame"
    is_vicon = lowered[:2] == ["frame", "sub frame"] and len(layout.above) > 2
    is_rostopic = "time" in lowered and any(name.startswith("field.") for name in lowered)
    header = _motive_header(layout) if is_motive else _header(layout, is_vicon)
    header = lowered if is_rostopic else header
    signals = {}
    for index, (name, values) in enumerate(zip(_unique(header, options), columns, strict=True)):
        if name or not _is_empty(values):
            names = (plain,) if (plain := literal(name)) else None
            signals[name or f"x{index}"] = Signal(values, names, layout.units[index])
    table = Recording(options.source, signals, rate=_rate(layout), is_table=True, place=place)
    if not any(header):
        _check_orientation(columns, options)
        is_tum = options.source.lower().endswith(".tum") and len(signals) == 1 + len(POSE)
        return _tum(table, options) if is_tum else _headerless(table)
    if is_motive:
        return _motive(table)
    if is_vicon:
        return _vicon(table, layout)
    if is_rostopic:
        return _rostopic(table)
    if header[1:] == _TUM:
        return _tum(table, options)
    return name_poses(_attach_derivatives(table))


def select_vicon_section(text: str, options: ReadOptions) -> str:
    """Of a Vicon export, the section that ``topic`` names; other tables are returned whole."""
    found = list(_VICON.finditer(text)) if "Sub Frame" in text[:100_000] else []
    if len(found) < 2:
        return text
    ends = [match.start() for match in found[1:]] + [len(text)]
    sections = {match[1]: (match.start(), end) for match, end in zip(found, ends, strict=True)}
    name = options.topic or next((s for s in ("Trajectories", "Objects") if s in sections), None)
    if name not in sections:
        raise LfdError(f"{options.source}: ", unknown("topic", name, sections))
    start, end = sections[name]
    return "\n" * text.count("\n", 0, start) + text[start:end]


def _rate(layout: TableLayout) -> StatedRate | None:
    """From a line above the header such as ``# fps: 50`` or ``dt,0.02``."""
    stated = (_SETTING.fullmatch(" ".join(row).strip()) for row in layout.above)
    rates = (column_names.stated_rate(m["name"], float(m["value"])) for m in stated if m)
    return next(filter(None, rates), None)


def _is_empty(values: Any) -> bool:
    return values.dtype.kind == "f" and bool(np.isnan(values).all())


def _header(layout: TableLayout, is_vicon: bool) -> Row:
    """Names that repeat are told apart by the row above, whose cells span to the right."""
    header = layout.header
    if any(header) and not header[0]:
        header = ["Unnamed: 0", *header[1:]]
    named = [name for name in header if name]
    if not layout.above or not (is_vicon or len(set(named)) < len(named)):
        return header
    groups, group = [], ""
    for cell in (layout.above[-1] + [""] * len(header))[: len(header)]:
        groups.append(group := cell or group)
    return [f"{g}/{name}" if g and name else name for g, name in zip(groups, header, strict=True)]


def _unique(header: Row, options: ReadOptions) -> Row:
    if len(set(header)) == len(header):
        return header
    seen: Counter[str] = Counter()
    unique = []
    for name in header:
        seen[name] += 1
        unique.append(f"{name}_{seen[name]}" if name and seen[name] > 1 else name)
    if unique != header:
        renamed = [new for new, old in zip(unique, header, strict=True) if new != old]
        warn(f"{options.source} repeats column names; the repeats are called {listed(renamed)}.")
    return unique


def _check_orientation(columns: list[Any], options: ReadOptions) -> None:
    """Refuse a table without a header that seems to have a channel a row."""
    n_rows, series = len(columns[0]), [c for c in columns if c.dtype.kind in "iuf"]
    if options.transpose or len(series) <= max(n_rows, 8):
        return
    table = np.array(series[:1000], dtype=float)
    across, down = (np.nan_to_num(np.abs(np.diff(table, axis=axis))).sum() for axis in (0, 1))
    if len(series) > 64 or 2 * across < down:
        raise LfdError(
            f"{options.source} has {n_rows} rows of {len(columns)} values. If each row is a "
            f"channel, give ",
            Option("transpose", True),
            "; if it is a sample, name the columns in a header.",
        )


def _tum(table: Recording, options: ReadOptions) -> Recording:
    """Time, then ``tx ty tz qx qy qz qw``. Who asks for the file's own names gets those."""
    clock, *paths = table.signals
    if len(paths) != len(POSE) or any(
        name in paths and name not in POSE for name in options.channels or ()
    ):
        return table
    pose = {
        path: replace(table.signals[path], names=(name,))
        for path, name in zip(paths, POSE, strict=True)
    }
    return replace(table, signals={**table.signals, **pose}, clock=clock if clock == "x0" else None)


def _headerless(table: Recording) -> Recording:
    """A first column of dates, or of rising stamps since 1970, is the clock."""
    path, first = next(iter(table.signals.items()), ("", Signal(np.empty(0))))
    start = first.values[:100]
    if first.is_text:
        is_clock = all(re.search(r"\d:\d\d", str(cell)) for cell in start)
    else:
        is_clock = start.size and start[0] > 3e8 and (start[1:] >= start[:-1]).all()
    return replace(table, clock=path) if is_clock else table


def _attach_derivatives(table: Recording) -> Recording:
    """Attach the ``velocity(x)`` and ``acceleration(x)`` columns of our own files to ``x``."""
    if not any(path.endswith(")") for path in table.signals):
        return table
    signals = dict(table.signals)
    for path, signal in table.signals.items():
        headings = [form.format(path) for form in DERIVATIVES]
        if all(heading in signals for heading in headings):
            velocity, acceleration = (read_numbers(table, heading) for heading in headings)
            signals[path] = replace(signal, derivatives=(velocity, acceleration))
            del signals[headings[0]], signals[headings[1]]
    return replace(table, signals=signals)


def _motive_rows(layout: TableLayout) -> dict[str, Row]:
    return {row[1].title(): row for row in layout.above if len(row) > 1}


def _motive_header(layout: TableLayout) -> Row:
    """``body/Position/X``, from the rows of types, names, quantities and axes."""
    rows = _motive_rows(layout)
    if "Name" not in rows:
        return layout.header
    header = layout.header[:2]
    stacked = zip(rows["Type"], rows["Name"], layout.above[-1], layout.header, strict=False)
    for kind, name, quantity, axis in list(stacked)[2:]:
        owner = name if kind.title() in ("Rigid Body", "Bone") else f"{kind}/{name}"
        header.append("/".join(filter(None, (owner, quantity.title(), axis.upper()))))
    return header + layout.header[len(header) :]


def _motive(table: Recording) -> Recording:
    """The poses of the rigid bodies or, without any, the markers."""
    parts = [f"Position/{axis}" for axis in "XYZ"] + [f"Rotation/{axis}" for axis in "XYZW"]
    bodies = [
        path.removesuffix("/Rotation/X") for path in table.signals if path.endswith("/Rotation/X")
    ]
    paths = [f"{body}/{part}" for body in bodies for part in parts]
    default = [path for path in paths if path in table.signals]
    return name_poses(replace(table, default=default or None))


def _vicon(table: Recording, layout: TableLayout) -> Recording:
    """Frames and subframes count time at the rate on the section's second line."""
    rate = number(layout.above[-2][0])
    if not rate or not rate > 0:
        return table
    frame, subframe = (read_numbers(table, path) for path in list(table.signals)[:2])
    subframe = np.nan_to_num(subframe)
    time = Signal(((frame - frame[0]) * (subframe.max() + 1) + subframe) / rate, unit="s")
    return replace(table, signals={"time": time, **table.signals}, clock="time")


def _rostopic(table: Recording) -> Recording:
    """``rostopic echo -p``: nanoseconds, and a JointState's names in columns of their own."""
    signals = {path: replace(signal, unit="ns") for path, signal in table.signals.items()}
    clock = next((path for path in signals if path.endswith("header.stamp")), "time")
    slots = [path for path in signals if re.fullmatch(r"field\.name\d+", path)]
    for path in (path for path in signals if path.endswith("frame_id") and not slots):
        if len(frames := dict.fromkeys(map(str, signals[path].values))) > 1:
            raise LfdError(
                f"{table.source} mixes the frames {listed(frames)} in {path}. Export each on its "
                f"own."
            )
    publishers = signals[slots[0]].values.astype(str) if slots else None
    stamps = merge_stamps(read_numbers(table, clock), read_numbers(table, "time"), publishers)
    signals[clock] = Signal(stamps, unit="ns")
    table = replace(table, signals=signals, clock=clock)
    positions = [path.replace("name", "position") for path in slots]
    if not slots or not all(path in signals for path in positions):
        pose = [
            p for p in signals if re.search(r"(position|translation|orientation|rotation)\.", p)
        ]
        return name_poses(replace(table, default=pose if len(pose) == len(POSE) else None))
    cells = np.column_stack([signals[path].values for path in slots])
    labels = [[str(name).strip() for name in row if name == name] for row in cells]
    values = np.column_stack([read_numbers(table, path) for path in positions])
    rows = [row[: len(names)] for row, names in zip(values, labels, strict=True)]
    signals["position"] = tabulate_joints(labels, rows, table.source)
    return replace(table, signals=signals, default=["position"], interleaved=True)
