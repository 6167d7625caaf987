"""HDF5: our own files, robomimic, ALOHA, and any ad hoc tree of datasets."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from lfd.errors import LfdError, Option, warn
from lfd.files import format_of, member
from lfd.loaders import column_names
from lfd.loaders.formats import native
from lfd.loaders.formats.actions import commands_positions
from lfd.loaders.nested import split_recordings
from lfd.loaders.pose_names import POSE
from lfd.loaders.signals import (
    NoRecordingError,
    ReadOptions,
    Recording,
    Signal,
    StatedRate,
    Stored,
    check_depth,
    check_size,
    unreadable,
)

_UNIT_KEYS = ("unit", "units")
_ROBOSUITE = 1  # robomimic's number for that kind of environment
_ALOHA_RATE = StatedRate(50.0)
_ALOHA_ARM = "waist shoulder elbow forearm_roll wrist_angle wrist_rotate gripper".split()  # noqa: SIM905
_ALOHA_JOINTS = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in _ALOHA_ARM)


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """The demos of a file. A dataset is read only once it is chosen."""
    with h5py.File(path, "r") as file:
        kind = format_of(file)
        if kind == f"lfd {native.KIND}":
            yield from native.read(path, options)
            return
        if kind.startswith("lfd "):
            raise NoRecordingError(f"{options.source} is an {kind} file, not a recording.")
        tree = _tree(file, set())
        environment = _environment(tree)
        for recording in split_recordings(tree, options, _control_rate(environment)):
            yield _aloha(_robomimic(recording, environment), options)


def defer_read(dataset: Any) -> Any:
    """A dataset to be read on demand; one of named fields is a group of them."""
    source = f"{Path(dataset.file.filename).name}: {dataset.name}"

    def values() -> Any:
        check_size(source, dataset.nbytes // 8)
        return (dataset.asstr() if h5py.check_string_dtype(dataset.dtype) else dataset)[()]

    if dataset.shape is None:
        return None
    if dataset.dtype.names:
        table = values()
        return {name: table[name] for name in dataset.dtype.names}
    if h5py.check_vlen_dtype(dataset.dtype) not in (None, str, bytes):
        return None  # compressed images
    return Stored(dataset.shape, dataset.dtype, values)


def _tree(group: Any, seen: set[Any]) -> dict[str, Any]:
    check_depth(group.file.filename, group.name.count("/"))
    seen.add(group.id)
    tree = _attributes(group)
    for name in group:
        try:
            item = member(group, name)
        except LfdError as error:
            tree[name] = unreadable(error)
            continue
        if isinstance(item, h5py.Dataset):
            tree[name] = _attach_unit(defer_read(item), item)
            tree |= _attributes(item)
        elif isinstance(item, h5py.Group) and item.id not in seen:
            tree[name] = _tree(item, seen)
    return {str(name): node for name, node in tree.items()}


def _attach_unit(values: Any, dataset: Any) -> Any:
    """Time stamps with the unit that their attribute states."""
    unit = next((dataset.attrs[key] for key in dataset.attrs if key.lower() in _UNIT_KEYS), None)
    if not (isinstance(unit, str | bytes) and isinstance(values, Stored) and values.shape):
        return values
    is_clock = column_names.clock_rank(dataset.name) is not None
    text = unit if isinstance(unit, str) else unit.decode("latin-1")
    return Signal(values, unit=text) if is_clock else values


def _attributes(item: Any) -> dict[str, Any]:
    """The attributes that tell the rate or name the columns."""
    meanings = (column_names.RATE, column_names.PERIOD, column_names.NAME_LIST)
    return {
        name: item.attrs[name]
        for name in item.attrs
        if name == "env_args" or any(m.fullmatch(column_names.words(name)) for m in meanings)
    }


def _environment(tree: dict[str, Any]) -> dict[str, Any]:
    """robomimic's ``env_args``; empty if there are none."""
    try:
        return dict(json.loads(tree["data"]["env_args"]))
    except (LookupError, TypeError, ValueError):
        return {}


def _control_rate(environment: dict[str, Any]) -> StatedRate | None:
    try:
        rate = float(environment["env_kwargs"]["control_freq"])
    except (LookupError, TypeError, ValueError):
        return None
    return StatedRate(rate) if 0 < rate < 1e9 else None


def _robomimic(recording: Recording, environment: dict[str, Any]) -> Recording:
    """Its arrays are time first. ``eef_quat`` is x y z w from robosuite, but not from Isaac Lab."""
    if not any(path.startswith("obs/") for path in recording.signals):
        return recording
    signals = {path: replace(signal, time_axis=0) for path, signal in recording.signals.items()}
    for path, signal in signals.items():
        owner, _, part = path.rpartition("/")[2].rpartition("eef_")
        is_numbered = re.match(r"robot\d+_", owner) and "isaac" not in str(environment).lower()
        by_robosuite = environment.get("type", _ROBOSUITE if is_numbered else None) == _ROBOSUITE
        names = {"pos": POSE[:3], "quat": POSE[3:] if by_robosuite else ()}.get(part, ())
        if "eef_" in path and signal.shape[1:] == (len(names),):
            signals[path] = replace(signal, names=tuple(f"{owner}eef_{name}" for name in names))
    return replace(recording, signals=signals)


def _aloha(recording: Recording, options: ReadOptions) -> Recording:
    """The commands, which keep the grip's squeeze, where they are for the measured joints."""
    state, action = (recording.signals.get(path) for path in ("observations/qpos", "action"))
    if state is None:
        return recording
    signals = {path: replace(signal, time_axis=0) for path, signal in recording.signals.items()}
    default = "action" if action and commands_positions(action, state) else "observations/qpos"
    rate = recording.rate
    if state.shape[1:] == (len(_ALOHA_JOINTS),):
        for path in {default, "observations/qpos"}:
            signals[path] = Signal(signals[path].values, signals[path].names or _ALOHA_JOINTS)
        timed = options.time or any(column_names.clock_rank(path) is not None for path in signals)
        if not (rate or options.rate or timed):
            warn(
                "ALOHA files state no rate, so ALOHA's 50 Hz is used. Give ",
                Option("rate"),
                " for another.",
            )
            rate = _ALOHA_RATE
    return replace(recording, signals=signals, default=[default], rate=rate)
