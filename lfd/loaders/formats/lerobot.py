"""LeRobot datasets, v2.1 and v3.0, and plain Parquet tables. Images are never read."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from lfd.errors import LfdError, needs_extra, warn
from lfd.loaders.discovery import dataset_files, lerobot_root
from lfd.loaders.formats.actions import commands_positions
from lfd.loaders.signals import ReadOptions, Recording, Signal, StatedRate, Stored, check_size
from lfd.motion.channel_names import COMMAND_PREFIX

with needs_extra("lerobot", "Reading LeRobot data or Parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

STATE, ACTION, ENVIRONMENT = "observation.state", "action", "observation.environment_state"
OWN_DESCRIPTION = "meta/lfd.json"
"""The channels and kinds of a dataset that ``save_demos`` wrote."""
_PLACEHOLDER = re.compile(r"(motor|dim|joint)?_?\d+")


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """One recording a data file, whose ``episode_index`` tells the episodes apart."""
    try:
        root = path if path.is_dir() else lerobot_root(path)
        if root is None:
            yield Recording(options.source, _signals(path, {}), is_table=True)
        else:
            yield from _dataset(root, path, options)
    except pa.ArrowException as error:
        raise ValueError(error) from error


def _dataset(root: Path, path: Path, options: ReadOptions) -> Iterator[Recording]:
    description, *files = dataset_files(root)
    info = json.loads(description.read_bytes())
    if not files:
        raise LfdError(f"{root} has no Parquet files under data/. Download the episodes.")
    own = (
        json.loads((root / OWN_DESCRIPTION).read_bytes())
        if (root / OWN_DESCRIPTION).exists()
        else {}
    )
    default, episodes = None, set[int]()
    for file in files if path.is_dir() else [path]:
        signals = _signals(file, dict(info["features"]))
        if own and STATE in signals:
            signals |= _restore_channels(signals, own["channels"])
        default = ["channels"] if "channels" in signals and own else default or _default(signals)
        if "timestamp" in signals:
            signals["timestamp"] = replace(signals["timestamp"], unit="s")
        if "episode_index" in signals:
            episodes.update(np.unique(np.asarray(signals["episode_index"].values)))
        source = str(file.relative_to(root / "data")) if path.is_dir() else options.source
        yield Recording(
            source,
            signals,
            default,
            rate=StatedRate(float(info["fps"])),
            kinds=own.get("kinds", {}),
            is_table=True,
        )
    if path.is_dir() and 0 < len(episodes) < info.get("total_episodes", 0):
        warn(
            f"{options.source} lists {info['total_episodes']} episodes; {len(episodes)} are there."
        )


def _restore_channels(signals: dict[str, Signal], channels: list[str]) -> dict[str, Signal]:
    """The channels of a dataset of ours as one signal, as they were saved."""
    columns = {
        prefix + name: values
        for key, prefix in ((ACTION, COMMAND_PREFIX), (STATE, ""), (ENVIRONMENT, ""))
        if (signal := signals.get(key))
        for name, values in zip(
            signal.names or (), np.atleast_2d(np.asarray(signal.values).T), strict=False
        )
    }
    if not columns.keys() >= set(channels):  # LeRobot's tools have edited it since
        return {}
    return {
        "channels": Signal(np.column_stack([columns[name] for name in channels]), tuple(channels))
    }


def _signals(file: Path, features: dict[str, Any]) -> dict[str, Signal]:
    parquet = pq.ParquetFile(file)
    n_rows = parquet.metadata.num_rows
    signals = {}
    for field in parquet.schema_arrow:
        kind, is_vector = field.type, hasattr(field.type, "value_field")
        kind = kind.value_type if is_vector else kind
        is_number = pa.types.is_primitive(kind) and not pa.types.is_temporal(kind)
        if pa.types.is_nested(kind) or "binary" in str(kind) or not n_rows:
            continue
        width = _width(parquet, field.name) if is_vector else 1
        shape = (n_rows, width) if width != 1 else (n_rows,)
        values = cache(partial(_column, parquet, field.name, shape))
        is_feature = is_vector or field.name in (STATE, ACTION, ENVIRONMENT)
        names = (
            _names(dict(features.get(field.name, {})).get("names"), width) if is_feature else None
        )
        dtype = np.dtype(float if is_number else object)
        if width:
            signals[field.name] = Signal(Stored(shape, dtype, values), names, time_axis=0)
    return signals


def _width(parquet: Any, name: str) -> int:
    return len(next(parquet.iter_batches(1, columns=[name]))[0][0].as_py() or ())


def _column(parquet: Any, name: str, shape: tuple[int, ...]) -> Any:
    check_size(name, *shape)
    column = parquet.read(columns=[name], use_threads=False)[0].combine_chunks()
    flat = column.flatten() if hasattr(column.type, "value_field") else column
    if (pa.types.is_floating(flat.type) or pa.types.is_integer(flat.type)) and not flat.null_count:
        return np.from_dlpack(flat).reshape(shape)  # to_numpy would import pandas
    return flat.to_numpy(zero_copy_only=False).reshape(shape)


def _names(names: Any, width: int) -> tuple[str, ...] | None:
    """From a list, a list in a list, ``{"motors": [...]}`` or ``{name: index}``."""
    if isinstance(names, dict):
        indexed = all(isinstance(index, int) for index in names.values())
        names = sorted(names, key=names.__getitem__) if indexed else list(names.values())
    flat = [name for part in names or () for name in (part if isinstance(part, list) else [part])]
    return tuple(map(str, flat)) if len(set(flat)) == len(flat) == width else None


def _default(signals: dict[str, Signal]) -> list[str] | None:
    """The commands, which keep the grip's squeeze, where they are for the measured joints."""
    state, action = signals.get(STATE), signals.get(ACTION)
    if state is None:
        return None
    names = [set(each.names) for each in (state, action) if each and each.names]
    is_named = len(names) == 2 and not all(map(_PLACEHOLDER.fullmatch, names[0]))
    if action is None or (is_named and names[0] != names[1]):
        return [STATE]
    return [ACTION if commands_positions(action, state) else STATE]
