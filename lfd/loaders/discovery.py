"""From a file, folder or glob to the recordings that it stands for."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from lfd.errors import LfdError, listed
from lfd.files import PathLike
from lfd.loaders.column_names import natural_order

Source: TypeAlias = PathLike | Iterable[PathLike]

_SUFFIXES = {
    "tables.delimited": ".csv .tsv .txt .dat .tum",
    "formats.numpy_files": ".npy .npz",
    "formats.hdf5": ".h5 .hdf5 .hdf",
    "formats.matlab": ".mat",
    "formats.json_files": ".json .jsonl .ndjson",
    "formats.yaml_files": ".yaml .yml",
    "formats.lerobot": ".parquet",
    "formats.ros_bags": ".bag .db3 .mcap .active",
}
READERS = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
"""The module of this package whose ``read(path, options)`` yields a suffix's recordings."""

_NOT_DEMOS = re.compile(
    r"[.~].*|__\w+__|(read_?me|licen[sc]e|copying|changelog|requirements)\b.*"
    r"|(notes?|meta|metadata|info|config)\.(txt|json|ya?ml)",
    re.IGNORECASE,
)


def find_files(source: Source) -> list[Path]:
    """Every file that ``load_demos(source)`` reads."""
    files = []
    for path in find_recordings(source):
        files += dataset_files(path) if path.is_dir() else [path]
        if path.suffix == ".parquet" and (root := lerobot_root(path)):
            files.append(root / "meta" / "info.json")
    return list(dict.fromkeys(files))


def find_recordings(source: Source) -> dict[Path, bool]:
    """Files and dataset folders in order, each with whether the caller named it outright."""
    several = isinstance(source, Iterable) and not isinstance(source, str | bytes)
    found: dict[Path, bool] = {}
    for entry in source if several else [source]:  # type: ignore[union-attr]
        if not isinstance(entry, str | os.PathLike) or not str(entry):
            raise LfdError(
                f"A source is a file, folder or glob, or a list of them, not {entry!r:.60}. "
                "Wrap arrays in Trajectory(time, position)."
            )
        try:
            path = Path(entry).expanduser()
            found |= {match: match == path for match in _expand(path)}
        except (OSError, ValueError, RuntimeError) as error:
            raise LfdError(f"Cannot read {entry}: {error}.") from error
    if not found:
        raise LfdError("The list of sources is empty. Give a file, folder or glob.")
    return found


def reader_of(path: Path) -> str | None:
    """The reader of a file, of a LeRobot dataset or of a rosbag2 folder."""
    if not path.is_dir():
        return READERS.get(path.suffix.lower())
    if (path / "meta" / "info.json").is_file():
        return "formats.lerobot"
    return "formats.ros_bags" if (path / "metadata.yaml").is_file() and _bag_parts(path) else None


def is_text(path: Path) -> bool:
    """Whether a file of no known suffix may be a table, as a ``.log`` or an ``.out`` often is."""
    if not path.is_file() or path.suffix.lower() in (".pkl", ".pickle", ".py", ".md"):
        return False
    with path.open("rb") as file:
        return not re.search(rb"[\0-\x08]", file.read(4096))


def dataset_files(folder: Path) -> list[Path]:
    """The description of a LeRobot dataset or rosbag2 folder, and then its data."""
    if reader_of(folder) == "formats.ros_bags":
        return [folder / "metadata.yaml", *_bag_parts(folder)]
    return [folder / "meta" / "info.json", *_list_visible(folder.glob("data/**/*.parquet"))]


def lerobot_root(file: Path) -> Path | None:
    """The LeRobot dataset that a Parquet file belongs to."""
    return next(
        (up for up in file.absolute().parents[:3] if reader_of(up) == "formats.lerobot"), None
    )


def _expand(path: Path) -> list[Path]:
    if path.is_file() or (path.is_dir() and reader_of(path)):
        return [path]
    if path.is_dir():
        found = _in_folder(path) or list(filter(is_text, _list_visible(path.iterdir())))
    elif path.exists():
        raise LfdError(f"{path} is neither a regular file nor a folder.")
    else:
        # Brackets in the folders that exist are part of their names.
        base = next(parent for parent in path.parents if parent.is_dir())
        names = glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
        matches = _list_visible(base / name for name in names)
        if not matches:
            raise LfdError(f"There is no file or folder {path}.")
        inside = dict.fromkeys(inner for match in matches for inner in _expand_match(match))
        found = [inner for inner in inside if inside.keys().isdisjoint(inner.parents)]
        found = found or list(filter(is_text, matches))
    if not found:
        raise LfdError(f"{path} holds no recordings. These end in {listed(READERS, 30)}.")
    return found


def _expand_match(path: Path) -> list[Path]:
    if path.is_dir() and not reader_of(path):
        return _in_folder(path)
    return [path] if reader_of(path) or path.suffix == ".log" else []


def _in_folder(folder: Path, depth: int = 2) -> list[Path]:
    """A folder's own recordings or, if it has none, those of its subfolders."""
    entries = _list_visible(folder.iterdir())
    own = [entry for entry in entries if reader_of(entry)]
    if own or not depth:
        return own
    return [path for entry in entries if entry.is_dir() for path in _in_folder(entry, depth - 1)]


def _bag_parts(folder: Path) -> list[Path]:
    return _list_visible([*folder.glob("*.db3*"), *folder.glob("*.mcap*")])


def _list_visible(paths: Iterable[Path]) -> list[Path]:
    kept = [p for p in paths if not _NOT_DEMOS.fullmatch(p.name) and (p.is_file() or p.is_dir())]
    return sorted(sorted(kept), key=lambda path: natural_order(path.with_suffix("")))
