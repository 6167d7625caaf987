"""Write demos as a LeRobot v3.0 dataset: states, actions and object poses, with no images."""

import json
import math
import os
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from lfd.arrays import count
from lfd.errors import LfdError, Option, needs_extra
from lfd.files import PathLike, as_path
from lfd.loaders.formats.lerobot import ACTION, ENVIRONMENT, OWN_DESCRIPTION, STATE
from lfd.loaders.signals import check_size
from lfd.motion import Demonstrations, find_layout, unwrap
from lfd.motion.channel_names import COMMAND_PREFIX, find_objects
from lfd.motion.kinds import mark_provisional, settled
from lfd.motion.pose_channels import expand_globs
from lfd.motion.resampling import values_at

with needs_extra("lerobot", "Writing a LeRobot dataset"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_DATA, _EPISODES = "data/chunk-000/file-000.parquet", "meta/episodes/chunk-000/file-000.parquet"
_TASKS, _INFO, _STATS = "meta/tasks.parquet", "meta/info.json", "meta/stats.json"
_FILES = {_DATA, _EPISODES, _TASKS, _INFO, _STATS, OWN_DESCRIPTION}
_QUANTILES = (1, 10, 50, 90, 99)


def write(
    demos: Demonstrations,
    path: PathLike,
    rate: float | None,
    objects: str | Sequence[str] | None,
    task: str | None,
) -> None:
    """One episode a demo, on an even clock. An earlier dataset of ours is replaced."""
    folder = as_path(path).resolve()
    _check_replaceable(folder)
    fps, layout = _whole_rate(demos, rate), find_layout(demos)
    lengths = [math.ceil(demo.duration * fps - 1e-6) + 1 for demo in demos]
    check_size(str(path), sum(lengths), len(demos.channels))
    table = np.vstack(
        [
            values_at(demo, layout, np.minimum(np.arange(n) / fps, demo.duration), smooth=False)
            for demo, n in zip(unwrap(demos, layout), lengths, strict=True)
        ]
    )
    names = _sort_channels(demos.channels, objects)
    column = {name: table[:, index] for index, name in enumerate(demos.channels)}
    ends = np.cumsum(lengths)
    index, episode = np.arange(ends[-1]), np.repeat(np.arange(len(demos)), lengths)
    frame, following = index - (ends - lengths)[episode], np.minimum(index + 1, ends[episode] - 1)
    vectors = {key: np.column_stack([column[n] for n in group]) for key, group in names.items()}
    vectors[ACTION] = np.column_stack(
        [column.get(COMMAND_PREFIX + n, column[n][following]) for n in names[STATE]]
    )
    names[ACTION] = names[STATE]
    features = {key: values.astype(np.float32) for key, values in vectors.items()} | {
        "timestamp": (frame / fps).astype(np.float32),
        "frame_index": frame.astype(np.int64),
        "episode_index": episode.astype(np.int64),
        "index": index.astype(np.int64),
        "task_index": np.zeros(len(index), np.int64),
    }
    kinds = settled({name: mark_provisional(kind) for name, kind in layout.kinds.items()})
    documents = {
        _INFO: _describe(features, names, fps, len(demos)),
        _STATS: {key: _statistics(values) for key, values in features.items()},
        OWN_DESCRIPTION: {"channels": demos.channels, "kinds": kinds | settled(demos[0].kinds)},
    }
    _publish(folder, _tabulate(features, ends.tolist(), task or folder.stem), documents)


def _whole_rate(demos: Demonstrations, rate: float | None) -> int:
    if rate is None:
        steps = [np.median(np.diff(demo.time)) for demo in demos[:100]]
        return max(round(1 / float(np.median(steps))), 1)
    whole = int(rate) if isinstance(rate, float) and rate.is_integer() else rate
    return count(whole, "A LeRobot dataset's rate")


def _sort_channels(
    channels: Sequence[str], objects: str | Sequence[str] | None
) -> dict[str, list[str]]:
    """The channels of the robot's state, and those of the environment's. Commands are neither."""
    measured = [
        name for name in channels if name.removeprefix(COMMAND_PREFIX) not in {*channels} - {name}
    ]
    globs = list(find_objects(measured).values()) if objects is None else objects
    chosen = expand_globs(globs, channels) if globs else []
    outside = [name for name in measured if name in chosen] if objects is None else chosen
    state = [name for name in measured if name not in outside]
    if not state:
        raise LfdError(Option("objects"), " takes every channel, and leaves none for the robot.")
    return {STATE: state, ENVIRONMENT: outside} if outside else {STATE: state}


def _describe(
    features: dict[str, Any], names: dict[str, list[str]], fps: int, n_episodes: int
) -> dict[str, Any]:
    return {
        "codebase_version": "v3.0",
        "robot_type": None,
        "total_episodes": n_episodes,
        "total_frames": len(features["index"]),
        "total_tasks": 1,
        "chunks_size": 1000,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": fps,
        "splits": {"train": f"0:{n_episodes}"},
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": None,
        "features": {
            key: {"dtype": str(values.dtype), "shape": [values[0].size], "names": names.get(key)}
            for key, values in features.items()
        },
    }


def _statistics(values: Any) -> dict[str, list[float]]:
    """What policies normalise by."""
    rows = values.reshape(len(values), -1).astype(np.float64)
    ordered = np.sort(rows, axis=0)
    stats = {
        "min": ordered[0],
        "max": ordered[-1],
        "mean": rows.mean(axis=0),
        "std": rows.std(axis=0),
    }
    stats |= {f"q{q:02d}": ordered[round(q / 100 * (len(rows) - 1))] for q in _QUANTILES}
    return {name: each.tolist() for name, each in stats.items()} | {"count": [len(rows)]}


def _tabulate(features: dict[str, Any], ends: list[int], task: str) -> dict[str, Any]:
    """The three Parquet tables, by path."""
    import pandas as pd

    # LeRobot stores a feature of one number as a scalar.
    frames = {
        key: pa.FixedSizeListArray.from_arrays(v.ravel(), v[0].size) if v[0].size > 1 else v.ravel()
        for key, v in features.items()
    }
    places = (
        "data/chunk_index",
        "data/file_index",
        "meta/episodes/chunk_index",
        "meta/episodes/file_index",
    )
    episodes = [
        {
            "episode_index": index,
            "tasks": [task],
            "length": end - start,
            "dataset_from_index": start,
            "dataset_to_index": end,
            **dict.fromkeys(places, 0),
            **{
                f"stats/{key}/{name}": stat
                for key, values in features.items()
                for name, stat in _statistics(values[start:end]).items()
            },
        }
        for index, (start, end) in enumerate(zip([0, *ends], ends, strict=False))
    ]
    tasks = pd.DataFrame({"task_index": [0]}, index=pd.Index([task], name="task"))
    return {
        _DATA: pa.table(frames),
        _EPISODES: pa.Table.from_pylist(episodes),
        _TASKS: pa.Table.from_pandas(tasks),
    }


def _check_replaceable(folder: Path) -> None:
    files = (file for file in folder.rglob("*") if not file.is_dir())
    held = {file.relative_to(folder).as_posix() for file in islice(files, len(_FILES) + 1)}
    if folder.is_file() or (held and held != _FILES):
        raise LfdError(f"{folder} holds other data, and is not overwritten. Choose another name.")


def _publish(folder: Path, tables: dict[str, Any], documents: dict[str, Any]) -> None:
    """Write beside the folder, and swap only once all is written."""
    new, old = (folder.with_name(f".{os.urandom(6).hex()}.partial") for _ in range(2))
    try:
        for name in _FILES:
            (new / name).parent.mkdir(parents=True, exist_ok=True)
        for name, table in tables.items():
            pq.write_table(table, new / name)
        for name, document in documents.items():
            (new / name).write_text(json.dumps(document, indent=2) + "\n")
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise LfdError(f"Cannot write {folder}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
