"""Crash-safe CSV and HDF5 files that takes are added to. Each opens at every moment."""

import csv
import io
import os
from collections.abc import Sequence
from pathlib import Path

from lfd.arrays import Array
from lfd.errors import LfdError, listed, warn
from lfd.files import atomic, read_hdf5
from lfd.loaders import load_demos, save_demos
from lfd.loaders.formats import native
from lfd.loaders.tables.delimited import is_torn
from lfd.loaders.tables.headers import heading
from lfd.motion import Trajectory


class CsvFile:
    """Rows are appended, so what is already written is never touched."""

    def __init__(self, path: Path, channels: Sequence[str]) -> None:
        self._path, self._starts, self._n_saved = path, list[int](), 0
        names = [heading(name) for name in channels]
        text = path.read_bytes() if _holds_data(path) else b""
        first, *rows = text.splitlines() or [_encode_row(["time", *names, "demo"])]
        header = next(csv.reader([first.decode("utf-8-sig", "replace")[:100_000]]), [])
        numbered = header[-1:] == ["demo"]
        found = header[1 : -1 if numbered else None]
        if header[:1] != ["time"] or sorted(found) != sorted(names):
            raise _channel_mismatch(path, header, channels)
        self._columns = [0, *(1 + names.index(name) for name in found)]
        rows = [row for row in rows if row.strip()]
        unended = [] if text.endswith(b"\n") else [row.decode(errors="replace") for row in rows]
        if unended and is_torn(unended, ",", header[-1]):
            warn(f"The last row of {path} was cut short, and is removed.")
            rows.pop()
        if not numbered:
            first, rows = first + b",demo", [row + b",0" for row in rows]
        labels = {row.rpartition(b",")[2].strip().removesuffix(b".0") for row in rows}
        self._label = 1 + max((int(label) for label in labels if label.isdigit()), default=-1)
        # A new or mended file is written only together with its first new rows.
        mended = b"\n".join([first, *rows, b""])
        self._pending_head = None if mended == text else mended

    def save(self, take: Array) -> None:
        """Bring the current take, rows of a stamp and the channels, up to date."""
        rows = take[self._n_saved :, self._columns].tolist()
        label = self._label + len(self._starts) - bool(self._n_saved)
        lines = [f"{','.join(map(repr, row))},{label}\n".encode() for row in rows]
        if not self._n_saved:
            self._begin_take(b"".join(lines[:2]))
            self._n_saved, lines = 2, lines[2:]
        self._append(b"".join(lines), divisible=True)
        self._n_saved = len(take)

    def end_take(self) -> None:
        """Make the next rows a new take."""
        self._n_saved = 0

    def drop_take(self) -> None:
        """Remove the last finished take."""
        os.truncate(self._path, self._starts.pop())
        if not self._starts and not self._label:
            self._pending_head = self._path.read_bytes()
            self._path.unlink()

    def _begin_take(self, two_rows: bytes) -> None:
        """One row is no demo, so a take's first two are written together or not at all."""
        if self._pending_head is None:
            self._append(two_rows, divisible=False)
        else:
            with atomic(self._path) as scratch:
                scratch.write_bytes(self._pending_head + two_rows)
            self._pending_head = None
        self._starts.append(self._path.stat().st_size - len(two_rows))

    def _append(self, lines: bytes, *, divisible: bool) -> None:
        with self._path.open("r+b", buffering=0) as file:
            start, n_written = file.seek(0, os.SEEK_END), 0
            try:
                while n_written < len(lines):
                    n_written += file.write(lines[n_written:])
                os.fsync(file.fileno())
            except OSError:
                file.truncate(start + divisible * (lines.rfind(b"\n", 0, n_written) + 1))
                raise


class Hdf5File:
    """HDF5 does not survive an interrupted write, so the file is replaced as a whole."""

    def __init__(self, path: Path, channels: Sequence[str]) -> None:
        self._path, self._channels, self._open = path, channels, False
        self._demos: list[Trajectory] = []
        if _holds_data(path):
            with read_hdf5(path, native.KIND, native.VERSION):  # never rewrite a stranger's file
                self._demos = list(load_demos(path))
            if set(self._demos[0].channels) != set(channels):
                raise _channel_mismatch(path, self._demos[0].channels, channels)

    def save(self, take: Array) -> None:
        """Bring the current take, rows of a stamp and the channels, up to date."""
        earlier = self._demos[:-1] if self._open else self._demos
        self._demos = [*earlier, Trajectory(take[:, 0], take[:, 1:], self._channels)]
        self._open = True
        save_demos(self._demos, self._path)

    def end_take(self) -> None:
        """Make the next rows a new take."""
        self._open = False

    def drop_take(self) -> None:
        """Remove the last finished take."""
        self._demos.pop()
        if self._demos:
            save_demos(self._demos, self._path)
        else:
            self._path.unlink()


FILES: dict[str, type[CsvFile | Hdf5File]] = {".csv": CsvFile, ".h5": Hdf5File, ".hdf5": Hdf5File}


def _holds_data(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _encode_row(cells: Sequence[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().rstrip("\r\n").encode()


def _channel_mismatch(path: Path, found: Sequence[str], channels: Sequence[str]) -> LfdError:
    return LfdError(
        f"{path} holds {listed(found):.300}, so takes of {listed(channels)} cannot be added to it. "
        "It is left as it is; record to another file."
    )
