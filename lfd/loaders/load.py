"""``load_demos``: find the files, read each, and name, scale and type the result."""

import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from lfd.arrays import positive
from lfd.errors import LfdError, Option, listed, warn
from lfd.loaders.assemble import assemble
from lfd.loaders.discovery import READERS, Source, find_recordings, is_text, reader_of
from lfd.loaders.signals import NoRecordingError, ReadOptions
from lfd.motion import Demonstrations, Trajectory
from lfd.motion.trajectory import with_found_kinds
from lfd.motion.values import Values
from lfd.progress import track

# The ways in which the libraries that parse files report a damaged one.
_DAMAGE = (
    *(OSError, ValueError, TypeError, LookupError, EOFError, ArithmeticError, RuntimeError),
    *(MemoryError, SyntaxError, struct.error, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def load_demos(
    source: Source,
    *,
    channels: str | Sequence[str] | None = None,
    names: Sequence[str] | Mapping[str, str] | None = None,
    time: str | None = None,
    rate: float | None = None,
    topic: str | None = None,
    scale: Values | None = None,
    kinds: Mapping[Any, str] | None = None,
    transpose: bool = False,
) -> Demonstrations:
    """Read demonstrations from recordings.

    Args:
        source: A file, folder or glob, or a list of them.
        channels: Columns or datasets, by name, path or glob. By default, a table's numeric
            signals, or the positions of a known layout. A leading ``!`` leaves channels out.
        names: New names for all the result's channels, or ``{old: new}`` for some.
        time: The column or dataset of time stamps, where its name does not say so.
        rate: Hz, for files that hold no time.
        topic: The topic of a ROS bag, or the section of a Vicon export.
        scale: Factors that convert units, by the channels' final names. The key ``"time"``
            gives the seconds in one unit of the time column.
        kinds: Channel kinds that override those found from the data.
        transpose: Whether tables and matrices have a channel a row, and a sample a column.
    """
    time_unit = None
    if isinstance(scale, Mapping) and "time" in scale:
        time_unit = positive(scale["time"], "The scale of time")
        scale = {name: factor for name, factor in scale.items() if name != "time"} or None
    options = ReadOptions(
        source="",
        channels=None if channels is None else _texts(channels, "channels"),
        time=None if time is None else _texts([time], "time")[0],
        rate=None if rate is None else positive(rate, "rate"),
        topic=None if topic is None else _texts([topic], "topic")[0],
        time_unit=time_unit,
        transpose=bool(transpose),
    )
    demos = Demonstrations(_read_all(find_recordings(source), options))
    if names is not None:
        demos = demos.rename(_map_names(names, demos.channels))
    if scale is not None:
        demos = demos.scale(scale)
    declared = demos if kinds is None else [demo.with_kinds(kinds) for demo in demos]
    return Demonstrations(with_found_kinds(declared))


def _read_all(paths: Mapping[Path, bool], options: ReadOptions) -> list[Trajectory]:
    demos: list[Trajectory] = []
    passed_over: list[NoRecordingError] = []
    n_loaded = 0
    folder = os.path.commonpath([path.absolute().parent for path in paths])
    for path, *later in track(_join_split_bags(list(paths)), "Reading"):
        source = str(path.absolute().relative_to(folder))
        asked = replace(options, source=source, continued_in=tuple(later))
        try:
            with _report_damage(path):
                for recording in import_module(f"lfd.loaders.{_reader(path)}").read(path, asked):
                    for demo in assemble(recording, asked, n_loaded):
                        demos.append(demo)
                        n_loaded += demo.position.size
        except NoRecordingError as error:
            if paths[path]:
                raise
            passed_over.append(error)
    if passed_over and not demos:
        raise passed_over[0]
    for reason in passed_over:
        warn(reason, " It is passed over.")
    return demos


def _join_split_bags(paths: list[Path]) -> list[list[Path]]:
    """The files of each recording: one, but for a bag that its recorder split."""
    if sum(READERS.get(path.suffix.lower()) == "formats.ros_bags" for path in paths) < 2:
        return [[path] for path in paths]
    from lfd.loaders.formats.ros_bags import group_parts

    return group_parts(paths)


def _reader(path: Path) -> str:
    if path.is_file() and not path.stat().st_size:
        raise LfdError(f"{path} is empty. Record it again, or remove it.")
    reader = reader_of(path) or ("tables.delimited" if is_text(path) else None)
    if reader is None:
        raise LfdError(
            f"Cannot read {path}: {path.suffix} is not a known format. "
            f"Save it as one of {listed(READERS, 30)}."
        )
    return reader


@contextmanager
def _report_damage(path: Path) -> Iterator[None]:
    try:
        # Damaged bytes read as any number at all; those are refused by value, not by warning.
        with np.errstate(all="ignore"):
            yield
    except RecursionError as error:
        raise LfdError(f"{path} is nested too deeply. Save it flatter.") from error
    except PermissionError as error:
        raise LfdError(f"Cannot read {path}: {error.strerror}.") from error
    except _DAMAGE as error:
        raise LfdError(
            f"{path} is damaged, cut short or still being written ({str(error).strip():.200}). "
            "Close the program that records it, or copy or export it again."
        ) from error


def _texts(value: object, what: str) -> tuple[str, ...]:
    items = list(value) if isinstance(value, Sequence | np.ndarray) else []
    items = [value] if isinstance(value, str) else items
    if not items or not all(isinstance(item, str) and item for item in items):
        raise LfdError(
            Option(what), f" takes names, not {value!r:.60}. Unnamed columns are called x0, x1, ..."
        )
    return tuple(map(str, items))


def _map_names(names: Sequence[str] | Mapping[str, str], old: Sequence[str]) -> Mapping[str, str]:
    if isinstance(names, Mapping):
        return names
    new = _texts(names, "names")
    if len(new) != len(old):
        raise LfdError(
            Option("names"),
            f" gives {len(new)} names for the {len(old)} channels {listed(old)}. "
            "Give one for each, or choose fewer channels with ",
            Option("channels"),
            ".",
        )
    return dict(zip(old, new, strict=True))
