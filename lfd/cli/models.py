"""Model files as commands take and write them."""

import os
from pathlib import Path

from lfd.errors import LfdError
from lfd.files import PathLike, as_path, format_of
from lfd.runs.folder import LEDGER


def model_file(path: PathLike) -> Path:
    """The path itself or, for a run folder, that of its model."""
    path = as_path(path)
    return path / "model.h5" if os.path.lexists(path / LEDGER) else path


def holds(path: PathLike, kind: str) -> bool:
    """Whether a file is marked as our format of this kind, such as "model"."""
    import h5py

    try:
        with h5py.File(as_path(path), "r") as file:
            return format_of(file) == f"lfd {kind}"
    except (OSError, RuntimeError, KeyError, ValueError):
        return False


def refuse_model(output: Path) -> None:
    """Raise if motions are about to be written over a model."""
    if holds(output, "model"):
        raise LfdError(f"{output} is a model, and is not overwritten. Choose another output.")


def refuse_other_data(output: Path, kind: str = "model") -> None:
    """Raise if the output exists and is not of the kind that would replace it."""
    file = output.expanduser()
    if file.is_file() and file.stat().st_size and not holds(file, kind):
        raise LfdError(f"{output} is not a {kind}, and is not overwritten. Choose another output.")
