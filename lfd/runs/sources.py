"""The ``demos`` section of a config: what to learn from."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import lfd
from lfd.errors import LfdError
from lfd.runs.schema import FilePath, Names, OneOrMore, Positive, Renaming, Section, Values


class Source(Section):
    """The arguments of ``load_demos``, and whether to ``split`` what it reads."""

    source: Annotated[list[FilePath], OneOrMore]
    channels: Names | None = None
    names: Renaming = None
    time: str | None = None
    rate: Positive | None = None
    topic: str | None = None
    scale: Values = None
    kinds: dict[str, str | float] | None = None
    transpose: bool = False
    split: bool = False

    @classmethod
    def expand(cls, data: object) -> object:
        return {"source": data} if isinstance(data, str | list) else data

    def load(self) -> lfd.Demonstrations:
        demos = lfd.load_demos(**{key: value for key, value in self if key != "split"})
        return lfd.split(demos) if self.split else demos

    def files(self) -> list[Path]:
        """Every file that ``load`` reads."""
        from lfd.loaders import find_files

        return find_files(self.source)

    def would_read(self, files: Iterable[Path]) -> bool:
        """Whether any of these files, once written, would be taken for a demo."""
        homes = {demo.parent.resolve() for demo in self.files()}
        entries = [Path(entry).resolve() for entry in self.source]
        return any(_covers(entry, file.resolve(), homes) for file in files for entry in entries)


def refuse_as_demos(sources: Iterable[Source], folder: Path, names: Iterable[str]) -> None:
    """Raise if results of these names would be taken for demos of one of the sources."""
    files = [folder / name for name in names]
    if any(source.would_read(files) for source in sources):
        raise LfdError(
            f"The results in {folder} would be read as demos next time. Choose another output."
        )


def _covers(entry: Path, file: Path, homes: set[Path]) -> bool:
    if not entry.exists():  # a glob
        return any(path.match(str(entry)) for path in (file, file.parent))
    # A folder stands for its own recordings or, having none, for those of its subfolders.
    return entry == file.parent or (entry in file.parents and entry not in homes)
