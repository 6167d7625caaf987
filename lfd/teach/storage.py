"""Where a session's takes and skills go. Everything is written into folders that it has made."""

from __future__ import annotations

import shutil
from itertools import count
from pathlib import Path
from typing import Any

import lfd
from lfd.errors import LfdError
from lfd.files import PathLike, atomic
from lfd.motion import Trajectory
from lfd.safe_yaml import dump_yaml
from lfd.teach.model_state import ModelState


class Storage:
    """A folder that gains ``takes-N`` for each set of demos and ``skill-N`` for each save."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise LfdError(f"{folder} is a file. Name a folder for the takes and the skills.")
        self._takes: Path | None = None
        self._numbers = count(1)

    def new_take(self) -> Path:
        """The name of a file that does not exist yet."""
        self._takes = self._takes or self._new_folder("takes")
        names = (self._takes / f"take-{number:02}.csv" for number in self._numbers)
        return next(name for name in names if not name.exists())

    def new_set(self) -> None:
        """Keep later takes apart from earlier ones, which may have other channels."""
        self._takes, self._numbers = None, count(1)

    def set_aside(self, take: Path) -> Path:
        """Move a take to where opening its folder no longer finds it."""
        aside = take.parent / "left-out" / take.name
        aside.parent.mkdir(exist_ok=True)
        return take.rename(aside) if take.exists() and not aside.exists() else take

    def save(self, model_state: ModelState, request: dict[str, Any], motion: Trajectory) -> Path:
        """A new folder with the demos, the model, the motion and a config that repeats it."""
        config = {
            "demos": {"source": "demos.h5"},
            "model": {"method": model_state.skill.method},
            "reproductions": {"motion": request},
            "output": "run",
        }
        folder = self._new_folder("skill")
        try:
            lfd.save_demos(model_state.demos, folder / "demos.h5")
            lfd.save_primitive(model_state.skill, folder / "model.h5")
            lfd.save_trajectory(motion, folder / "motion.csv")
            with atomic(folder / "config.yaml") as scratch:
                header = "# Saved by lfd teach. Repeat the motion with: lfd train config.yaml\n"
                scratch.write_text(header + dump_yaml(config), encoding="utf-8")
        except LfdError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder

    def _new_folder(self, stem: str) -> Path:
        """Making it is what claims the name, so two sessions never share one."""
        numbers = count(1)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            while not _made(folder := self.folder / f"{stem}-{next(numbers)}"):
                pass
        except OSError as error:
            raise LfdError(f"Cannot write to {self.folder}: {error.strerror or error}.") from error
        return folder


def _made(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True
