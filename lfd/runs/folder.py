"""A folder of results, in which a run only ever replaces what a run wrote.

A ledger in the folder holds the digest of every file of ours. Any other file, and any of ours that
has been edited since, is the user's.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lfd.errors import LfdError, listed
from lfd.files import PathLike, as_path

LEDGER = ".lfd-files.json"
LOCK = ".lfd-lock"
INCOMING = ".lfd-incoming"


def file_stem(name: str) -> str:
    """A user's name as that of a visible file which cannot leave its folder."""
    return re.sub(r"^\.|[/\\:\x00-\x1f\x7f]", "_", name)[:60] or "_"


def refuse_inputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Raise if an output is one of the inputs, under whichever name."""
    sources = {_identity(path) for path in inputs} - {None}
    for path in outputs:
        if _identity(path) in sources:
            raise LfdError(f"{path} is an input, and is never overwritten. Choose another output.")


class RunFolder:
    """Where results go, all of them or none.

    Args:
        inputs: Files that the run reads. They are neither replaced nor removed.
    """

    def __init__(self, path: PathLike, inputs: Collection[PathLike] = ()) -> None:
        self.path, self.inputs = Path(path), inputs

    @contextmanager
    def writing(self, names: Collection[str]) -> Iterator[Path]:
        """An empty folder in which to write these files, published if the block succeeds.

        A clash with the user's files is refused before the block runs. Results of an earlier run
        that this one does not make are removed. Of two runs at once, the later to finish wins.
        """
        from filelock import FileLock

        try:
            if self.path.exists():
                with FileLock(self.path / LOCK):
                    self._check(names, self._ours())
            with tempfile.TemporaryDirectory(prefix="lfd-") as scratch:
                yield Path(scratch)
                self.path.mkdir(parents=True, exist_ok=True)
                with FileLock(self.path / LOCK):
                    self._publish(sorted(Path(scratch).iterdir()))
        except OSError as error:
            raise LfdError(f"Cannot write to {self.path}: {error.strerror or error}.") from error

    def _ours(self) -> dict[str, str]:
        """The digest of each file that is as a run left it."""
        try:
            ledger = {tuple(entry) for entry in json.loads((self.path / LEDGER).read_bytes())}
            names = {name for name, _ in ledger}
        except (FileNotFoundError, ValueError, TypeError, RecursionError):
            return {}  # with nothing known to be ours, nothing is replaced
        present = {
            file.name: _digest(file)
            for file in self.path.iterdir()
            if file.name in names and file.is_file() and not file.is_symlink()
        }
        return dict(present.items() & ledger)

    def _check(self, names: Collection[str], ours: Collection[str]) -> None:
        refuse_inputs((self.path / name for name in names), self.inputs)
        theirs = [name for name in names if name not in ours and os.path.lexists(self.path / name)]
        if theirs:
            raise LfdError(
                f"{self.path} holds {listed(theirs)}, which a run did not write or which changed "
                "since, and which this run would overwrite. Move them, or choose another output."
            )

    def _publish(self, files: list[Path]) -> None:
        old, new = self._ours(), {file.name: _digest(file) for file in files}
        self._check(new, old)
        read = {_identity(path) for path in self.inputs}
        kept = {name: old[name] for name in old if _identity(self.path / name) in read}
        incoming = self.path / INCOMING
        shutil.rmtree(incoming, ignore_errors=True)  # what a killed run left
        incoming.mkdir()
        try:
            # All that can fail for want of space happens before the first rename. In between, the
            # ledger owns both generations, so that the next run can finish after a kill.
            moves = [
                _ledger(incoming / "both", [*old.items(), *new.items()]),
                *((shutil.copyfile(f, incoming / str(n)), f.name) for n, f in enumerate(files)),
                _ledger(incoming / "new", [*kept.items(), *new.items()]),
            ]
            for staged, _ in moves:
                with staged.open("r+b") as written:
                    os.fsync(written.fileno())
            for name in old.keys() - new.keys() - kept.keys():
                (self.path / name).unlink()
            for staged, name in moves:
                staged.replace(self.path / name)
        finally:
            shutil.rmtree(incoming, ignore_errors=True)


def _ledger(path: Path, entries: list[tuple[str, str]]) -> tuple[Path, str]:
    path.write_text(json.dumps(entries))
    return path, LEDGER


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _identity(path: PathLike) -> tuple[int, int] | None:
    """The same for every name and link of one file."""
    try:
        status = as_path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
