"""Atomic writes, and the container that all our HDF5 formats share."""

import io
import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from lfd.errors import LfdError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2 * 1024**3
"""The most numbers, counted as float64, that one load may hold."""


def as_path(path: PathLike) -> Path:
    """A caller's path, with ``~`` expanded where it names a home."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise LfdError(f"A file's path is needed here, not {path!r:.60}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on an unknown user)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path to write to, which replaces ``path`` only once the block has succeeded."""
    target = as_path(path).resolve()
    scratch = target.with_name(f".{os.urandom(6).hex()}.partial{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise LfdError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def write_hdf5(path: PathLike, kind: str, version: int) -> Iterator[Any]:
    """A new ``h5py.File`` marked as our format ``kind``, written atomically."""
    import h5py
    import numpy as np

    # Built in memory, because the HDF5 library crashes when the disk fills up. Version 1.10 of the
    # container is the first with checksums on all its metadata.
    image = io.BytesIO()
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        # Of fixed length: HDF5 keeps other text where no checksum guards it, and hangs on damage.
        file.attrs["format"] = np.bytes_(f"lfd {kind}")
        file.attrs["version"] = version
        yield file
    with atomic(path) as scratch:
        scratch.write_bytes(image.getvalue())


@contextmanager
def read_hdf5(path: PathLike, kind: str, version: int) -> Iterator[Any]:
    """An open ``h5py.File`` of our format ``kind``, no newer than ``version``.

    Whatever goes wrong while the block reads it is reported as damage to the file.
    """
    import h5py

    source = as_path(path)
    if not source.is_file():
        raise LfdError(f"There is no file {path}.")
    try:
        with h5py.File(source, "r") as file:
            found = format_of(file) or "other data"
            if found != f"lfd {kind}":
                raise LfdError(f"{path} is not an lfd {kind} file: it holds {found}.")
            if file.attrs["version"] > version:
                raise LfdError(
                    f"{path} has format version {file.attrs['version']}, newer than the "
                    f"{version} that this lfd reads. Upgrade lfd to open it."
                )
            yield file
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise LfdError(f"{path} is damaged or is not an lfd {kind} file ({error}).") from error


def format_of(file: Any) -> str:
    """What an open ``h5py.File`` is marked as, such as "lfd model"; empty if it has no mark."""
    mark = file.attrs.get("format", "")
    return mark.decode("latin-1") if isinstance(mark, bytes) else str(mark)


def member(group: Any, name: str) -> Any:
    """A group's dataset or subgroup, provided that it is stored in this very file."""
    _open(group, name)
    return group[name]


def _open(group: Any, name: str) -> Any:
    """``member``, as an identifier of h5py's low-level interface, which is twice as quick."""
    from h5py import h5d, h5l, h5o

    if group.id.links.get_info(name.encode()).type == h5l.TYPE_HARD:
        item = h5o.open(group.id, name.encode())
        if not isinstance(item, h5d.DatasetID):
            return item
        storage = item.get_create_plist()
        if storage.get_layout() != h5d.VIRTUAL and not storage.get_external_count():
            return item
    raise LfdError(f"{group.file.filename}: {name} is a link, and links are never followed.")


def write_arrays(group: Any, arrays: Mapping[str, Any]) -> None:
    """One dataset for each, under a checksum."""
    for name, values in arrays.items():
        group.create_dataset(name, data=values, fletcher32=bool(values.size and values.ndim))


def read_array(group: Any, name: str, shape: tuple[int | None, ...] | None = None) -> Any:
    """A dataset of finite numbers as float64, of a shape in which ``None`` is any length."""
    import numpy as np
    from h5py import h5s

    dataset = _open(group, name)
    found = dataset.shape
    fits = all(n in (None, own) for own, n in zip(found, shape or found, strict=True))
    if not fits or 8 * math.prod(found) > MAX_BYTES:
        raise ValueError(f"{group.name}/{name} has shape {found}")
    values = np.empty(found)
    dataset.read(h5s.ALL, h5s.ALL, values)
    return np.asarray_chkfinite(values)


def write_metadata(group: Any, metadata: Mapping[str, Any]) -> None:
    """A group's names and settings, as the bytes of JSON: HDF5 has no checksum for its strings."""
    import numpy as np

    write_arrays(group, {"json": np.frombuffer(json.dumps(metadata).encode(), np.uint8)})


def read_metadata(group: Any) -> Any:
    """What ``write_metadata`` wrote."""
    return json.loads(read_array(group, "json", (None,)).astype("u1").tobytes())


def require(group: Any, *conditions: object) -> None:
    """Within ``read_hdf5``, report a group whose parts do not fit together as damage."""
    if not all(conditions):
        raise ValueError(f"the parts of {group.name} do not fit together")
