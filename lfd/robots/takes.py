"""Samples collected into takes, and kept on disk as they arrive."""

from __future__ import annotations

import threading
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError
from lfd.files import MAX_BYTES, PathLike, as_path
from lfd.motion import Demonstrations, Trajectory
from lfd.robots.take_files import FILES, CsvFile, Hdf5File

SAVE_INTERVAL = 0.2
"""Seconds between two writes, and so about what a killed recorder loses."""
MAX_TAKE_BYTES = MAX_BYTES // 2
TOO_LONG = f"The take has reached the limit of {MAX_TAKE_BYTES >> 30} GiB, and ends."


class Takes:
    """A context that adds takes to a ``.csv`` or ``.h5`` file, or with no path to memory alone.

    A thread does the writing, so that a slow disk never delays a sample. Leaving the block, for
    any reason, ends the current take and keeps it.

    Attributes:
        finished: The takes that this recorder has ended.
    """

    def __init__(self, path: PathLike | None, channels: Sequence[str]) -> None:
        self.path, self.channels = path, tuple(channels)
        self.finished: list[Trajectory] = []
        self._samples, self._n_saved = array("d"), 0
        self._file: CsvFile | Hdf5File | None = None
        self._failure: LfdError | None = None
        self._writing, self._closing = threading.RLock(), threading.Event()

    def __enter__(self) -> Takes:
        with ExitStack() as stack:
            if self.path is not None:
                self._file = self._open(output_path(self.path), stack)
                writer = threading.Thread(target=self._save_periodically, daemon=True)
                writer.start()
                stack.callback(writer.join)
                stack.callback(self._closing.set)
            stack.callback(self.end_take)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def add(self, time: float, values: Iterable[float]) -> None:
        """One sample of the current take. Stamps are in seconds and must not decrease."""
        if self._failure:
            raise self._failure
        if 8 * len(self._samples) > MAX_TAKE_BYTES:
            raise LfdError(TOO_LONG)
        self._samples.fromlist([time, *values])

    def extend(self, rows: Array) -> None:
        """Samples that were collected elsewhere, each a stamp and then the channels."""
        self._samples.frombytes(rows.tobytes())

    def end_take(self) -> None:
        """Finish the current take. One that spans no time is no motion, and is dropped."""
        with self._writing:
            take = self._save()
            self._samples, self._n_saved = array("d"), 0
            if len(take):
                self.finished.append(Trajectory(take[:, 0], take[:, 1:], self.channels))
            if self._file:
                self._file.end_take()

    def undo(self) -> None:
        """Remove this recorder's last take. Those of earlier runs are never removed."""
        with self._writing, self._reporting_write_errors():
            self.end_take()
            if self.finished and self.finished.pop() and self._file:
                self._file.drop_take()

    def _open(self, path: Path, stack: ExitStack) -> CsvFile | Hdf5File:
        from filelock import FileLock, Timeout

        with self._reporting_write_errors():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(path.with_name(f".{path.name}.lock"), timeout=0))
            except Timeout:
                raise LfdError(
                    f"Another recorder is writing to {self.path}. Wait for it, or record to "
                    "another file in the same folder; load_demos reads a whole folder."
                ) from None
            return FILES[path.suffix.lower()](path, self.channels)

    def _save(self) -> Array:
        """Write what is new, and return the take so far: empty until it spans some time."""
        take = np.frombuffer(self._samples[:]).reshape(-1, 1 + len(self.channels))
        # The first stamp may repeat, but a file's first two rows must be a motion already.
        first = take[:, 0].searchsorted(take[0, 0], side="right") - 1 if len(take) else 0
        take = take[first:] if len(take) - first > 1 else take[:0]
        if self._failure:
            raise self._failure
        if self._file and len(take) > self._n_saved:
            with self._reporting_write_errors():
                self._file.save(take)
            self._n_saved = len(take)
        return take

    def _save_periodically(self) -> None:
        while not self._closing.wait(SAVE_INTERVAL) and not self._failure:
            with self._writing:
                try:
                    self._save()
                except LfdError as error:
                    self._failure = error

    @contextmanager
    def _reporting_write_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:  # h5py reports a full disk as either
            self._failure = LfdError(
                f"Cannot write {self.path}: {getattr(error, 'strerror', None) or error}. "
                "What was saved before is intact."
            )
            raise self._failure from error


def output_path(path: PathLike) -> Path:
    """The file that takes go to, if its name gives a format that they can be added to."""
    resolved = as_path(path).resolve()
    if resolved.suffix.lower() not in FILES or resolved.is_dir():
        raise LfdError(f"Cannot record to {path}. Name a file that ends in .csv, .h5 or .hdf5.")
    return resolved


def collect_takes(takes: Takes) -> Demonstrations:
    """The finished takes, of which there must be one."""
    if not takes.finished:
        raise LfdError("Nothing was recorded: a take needs samples at two different times.")
    return Demonstrations(takes.finished)
