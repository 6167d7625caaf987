"""MATLAB files: matrices, cells, structs and struct arrays."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lfd.errors import LfdError, listed, warn
from lfd.files import member
from lfd.loaders import column_names
from lfd.loaders.formats import matlab_v5
from lfd.loaders.formats.hdf5 import defer_read
from lfd.loaders.formats.matlab_v5 import MatlabObject, decode_text
from lfd.loaders.nested import split_recordings
from lfd.loaders.records import build_tree
from lfd.loaders.signals import (
    MAX_DEMOS,
    NoRecordingError,
    ReadOptions,
    Recording,
    Stored,
    check_depth,
    unreadable,
)

_NOT_ARRAYS = ("MATLAB_empty", "MATLAB_sparse")


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """The demos among a file's variables. In LASA's and PbDlib's layout these are ``pos``."""
    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            yield from _recordings(_from_hdf5(file, options.source, 0, set()), options)
    else:
        yield from _recordings((matlab_v5.read_variables(path, options.source),), options)


def _recordings(variables: Any, options: ReadOptions) -> Iterator[Recording]:
    classes: list[str] = []
    tree = _tree(variables, options.source, classes)
    advice = (
        f"{options.source} holds MATLAB objects ({listed(dict.fromkeys(classes))}), which only "
        f"MATLAB reads. "
        "Save their numbers as plain matrices, or a table with writetable(T, 'take.csv')."
    )
    try:
        for recording in split_recordings(tree, options):
            positions = [path for path in recording.signals if path.rpartition("/")[2] == "pos"]
            if classes:
                warn(advice)
                classes.clear()
            yield _default_to(recording, positions[0]) if len(positions) == 1 else recording
    except NoRecordingError as error:
        raise (NoRecordingError(advice) if classes else error) from None


def _default_to(recording: Recording, path: str) -> Recording:
    """These layouts put the steps last, however few they are."""
    signal = recording.signals[path]
    timed = any(map(column_names.is_clock, recording.signals))
    if signal.time_axis is None and not timed and 2 <= signal.shape[0] < signal.shape[-1]:
        signal = replace(signal, time_axis=1)
    return replace(recording, signals={**recording.signals, path: signal}, default=[path])


def _from_hdf5(item: Any, source: str, depth: int, seen: set[Any]) -> Any:
    """Version 7.3, in the form of version 5. Axes are reversed, and cells hold references."""
    check_depth(source, depth)
    if "MATLAB_object_decode" in item.attrs:
        return MatlabObject(np.bytes_(item.attrs.get("MATLAB_class", b"object")).decode("latin-1"))
    if any(mark in item.attrs for mark in _NOT_ARRAYS):
        return None
    if isinstance(item, h5py.Dataset) and not h5py.check_ref_dtype(item.dtype):
        return _dataset(item, source)
    if item.id in seen or getattr(item, "size", 0) > MAX_DEMOS:
        raise LfdError(f"{source} has cells that hold one another, or over {MAX_DEMOS:,} entries.")
    seen.add(item.id)
    if isinstance(item, h5py.Dataset):
        return [_from_hdf5(item.file[link], source, depth + 1, seen) for link in item[()].flat]
    members = {name: member(item, name) for name in item if not name.startswith("#")}
    fields = {name: _from_hdf5(inner, source, depth + 1, seen) for name, inner in members.items()}
    # The fields of a struct array are references too, but unlike cells they have no class.
    if not any(
        isinstance(fields[n], list) and "MATLAB_class" not in members[n].attrs for n in fields
    ):
        return (fields,)
    return tuple(dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))


def _dataset(item: Any, source: str) -> Any:
    if item.is_virtual or item.external:
        raise LfdError(f"{source}: a cell is a link, and links are never followed.")
    array = defer_read(item)
    if not isinstance(array, Stored):
        return None
    if item.attrs.get("MATLAB_class") in (b"char", "char"):
        return decode_text(np.atleast_2d(array.read().T))
    return Stored(array.shape[::-1], array.dtype, lambda: array.read().T)


def _tree(value: Any, source: str, classes: list[str]) -> Any:
    """Dicts, lists and arrays. The class of each object that is left out joins ``classes``."""
    if isinstance(value, MatlabObject):
        classes.append(value.kind)
        return None
    if isinstance(value, tuple):
        return _structs(
            [{f: _tree(v, source, classes) for f, v in entry.items()} for entry in value], source
        )
    if isinstance(value, list):
        are_names = all(isinstance(entry, str) for entry in value)
        return np.array(value) if are_names else [_tree(entry, source, classes) for entry in value]
    return _matrix(value, source) if isinstance(value, Stored) else value


def _matrix(matrix: Stored, source: str) -> Any:
    """Without the axes of length 1 that MATLAB adds; a stack with its demos first."""
    shape = tuple(length for length in matrix.shape if length != 1)
    if not shape:
        return np.asarray(matrix).item()
    if len(shape) > 2 and matrix.dtype.kind == "u":  # images
        return None
    if len(shape) == 3 and shape[0] == max(shape):
        stack = (shape[2], *shape[:2])
        return Stored(
            stack, matrix.dtype, lambda: np.asarray(matrix).reshape(shape).transpose(2, 0, 1)
        )
    if len(shape) == 3 and shape[1] == max(shape):
        return unreadable(
            LfdError(
                f"{source}: an array of shape {shape} may hold {shape[0]} demos or {shape[2]}. "
                "Permute it to steps x channels x demos, or save a cell with one matrix a demo."
            )
        )
    return Stored(shape, matrix.dtype, lambda: np.asarray(matrix).reshape(shape))


def _structs(structs: list[dict[str, Any]], source: str) -> Any:
    """One struct; one struct a demo; or one a sample, if they outnumber each field's values."""
    if len(structs) == 1:
        return structs[0]
    values = [value for entry in structs for value in entry.values()]
    most = (min(len(structs) - 1, 16),)
    if all(
        len(value.shape) == 1 and value.shape <= most
        if isinstance(value, Stored)
        else not isinstance(value, dict | list | np.ndarray)
        for value in values
    ):
        records = [{key: np.asarray(v).tolist() for key, v in entry.items()} for entry in structs]
        return build_tree(records, source)
    return structs
