"""NumPy's ``.npy`` and ``.npz``. Pickles are never loaded."""

import zipfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from numpy.lib import format as npy

from lfd.errors import LfdError
from lfd.loaders.nested import split_recordings
from lfd.loaders.signals import ReadOptions, Recording, Stored, check_size, unreadable


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """One array, or one array a signal."""
    if path.suffix.lower() == ".npy":
        yield from split_recordings(_array(lambda: path.open("rb"), options.source), options)
        return
    with zipfile.ZipFile(path) as archive:
        tree = {
            name.removesuffix(".npy"): _array(partial(archive.open, name), f"{path.name}: {name}")
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        yield from split_recordings(_unnamed_as_demos(tree), options)


def _array(opened: Callable[[], IO[bytes]], source: str) -> Any:
    with opened() as file:
        short = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(file)

    if dtype.hasobject:
        return unreadable(
            LfdError(
                f"{source} holds pickled Python objects, which could run code and are never "
                "loaded. Save plain arrays instead, e.g. np.savez(path, demo_0=..., demo_1=...)."
            )
        )

    @cache
    def values() -> Any:
        check_size(source, *shape, -(-dtype.itemsize // 8))
        with opened() as file:
            return npy.read_array(file, allow_pickle=False)

    if dtype.names:
        return {name: values()[name] for name in dtype.names}
    return Stored(shape, dtype, values)


def _unnamed_as_demos(tree: dict[str, Any]) -> Any:
    """``np.savez(path, *demos)`` calls its matrices ``arr_0``, ``arr_1``, ..."""
    unnamed = [name for name in tree if name.startswith("arr_")]
    shapes = [getattr(tree[name], "shape", ()) for name in unnamed]
    is_matrix = {len(shape) for shape in shapes} == {2}
    if not is_matrix or all(len(set(lengths)) > 1 for lengths in zip(*shapes, strict=True)):
        return tree
    return {name.replace("arr_", "demo_"): array for name, array in tree.items()}
