"""The binary layout of MAT-files from version 5 to 7.2.

SciPy reads it too, but a damaged file crashes its reader and the interpreter with it.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lfd.errors import LfdError
from lfd.loaders.signals import Stored, check_depth, check_size

_COMPRESSED = 15
_CELL, _STRUCT, _OBJECT, _CHAR, _OPAQUE = 1, 2, 3, 4, 17
_UTF8 = 16
_COMPLEX = 0x800
_CLASSES = dict(enumerate(["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 6))
_STORED_AS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}
_STORED_AS |= {12: "i8", 13: "u8", 16: "u1", 17: "u2", 18: "u4"}


class MatlabObject(NamedTuple):
    """An instance of a class, such as a table or a timeseries, which only MATLAB can read."""

    kind: str


def decode_text(codes: Any) -> str | list[str]:
    """A char matrix as its text or, with several rows, as one text a row."""
    rows = ["".join(map(chr, row)) for row in codes.reshape(len(codes), -1).tolist()]
    return rows[0] if len(rows) == 1 else rows


def read_variables(path: Path, source: str) -> dict[str, Any]:
    """By name: a matrix, a text, a list for a cell, or a tuple of dicts for a struct array."""
    check_size(source, path.stat().st_size // 8)
    data = memoryview(path.read_bytes())
    order = {b"IM": "<", b"MI": ">"}.get(bytes(data[126:128]))
    if order is None:
        raise LfdError(f"{source} is no MAT-file of version 5 or later. Save it again with -v7.")
    found, n_bytes = {}, 0
    for kind, body in _elements(data[128:], order):
        if kind == _COMPRESSED:
            inflater = zlib.decompressobj()
            _, size = struct.unpack(f"{order}II", inflater.decompress(body, 8))
            check_size(source, (n_bytes := n_bytes + size) // 8)
            body = memoryview(inflater.decompress(inflater.unconsumed_tail, size + 1))
            if not inflater.eof:  # only there is the checksum tested
                raise ValueError("a compressed variable is incomplete")
        name, value = _array(body, order, source, 0)
        found[name] = value
    return {name: value for name, value in found.items() if name}


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each element's type and bytes. Four bytes or fewer are packed into the tag."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 8][: kind >> 16]
            size = 0
        elif at + 8 + size > len(data):
            raise ValueError("a variable runs past the end")
        else:
            yield kind, data[at + 8 : at + 8 + size]
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _array(data: memoryview, order: str, source: str, depth: int) -> tuple[str, Any]:
    """A name and a value; ``None`` for empty, sparse and complex arrays."""
    check_depth(source, depth)
    parts = list(_elements(data, order))

    def numbers(index: int) -> Any:
        return np.frombuffer(parts[index][1], order + _STORED_AS[parts[index][0]])

    def children(first: int) -> list[Any]:
        return [_array(body, order, source, depth + 1)[1] for _, body in parts[first:]]

    flags = int(numbers(0)[0]) if parts else 0
    kind = flags & 0xFF
    if kind in (_OBJECT, _OPAQUE):
        name, of_class = (
            bytes(parts[i][1]).decode("latin-1") for i in (2 if kind == _OBJECT else 1, 3)
        )
        return name, MatlabObject(of_class)
    if flags & _COMPLEX or kind not in (_CELL, _STRUCT, _CHAR, *_CLASSES):
        return "", None
    shape, name = tuple(numbers(1).tolist()), bytes(parts[2][1]).decode("latin-1")
    if not math.prod(shape):
        return name, None
    if kind == _CELL:
        return name, children(3)
    if kind == _STRUCT:
        fields = np.frombuffer(parts[4][1], f"S{int(numbers(3)[0]) or 1}").astype(str).tolist()
        values, n_fields = children(5), len(fields) or 1
        rows = (values[start : start + n_fields] for start in range(0, len(values), n_fields))
        return name, tuple(dict(zip(fields, row, strict=True)) for row in rows)
    if kind == _CHAR:
        codes = numbers(3)
        if parts[3][0] == _UTF8:
            codes = np.array([ord(each) for each in codes.tobytes().decode(errors="replace")])
        is_whole = codes.size == math.prod(shape)
        return name, decode_text(codes.reshape(shape, order="F") if is_whole else codes[None])
    # MATLAB stores doubles in the smallest type that holds them.
    matrix = numbers(3).reshape(shape, order="F")
    return name, Stored(
        matrix.shape, np.dtype(_CLASSES[kind]), lambda: matrix.astype(_CLASSES[kind])
    )
