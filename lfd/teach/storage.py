"""The folders of takes and of saved skills: what is written to them, and how they open again."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import lfd
from lfd.errors import LfdError, warn
from lfd.files import PathLike, atomic
from lfd.kinematics.description import OWN_ARM
from lfd.loaders.discovery import reader_of
from lfd.motion import Demonstrations, Trajectory
from lfd.runs.config import Config, load_config
from lfd.runs.reproductions import Reproduction
from lfd.runs.sources import Source
from lfd.safe_yaml import dump_yaml, read_yaml
from lfd.teach.model_state import check
from lfd.teach.planner import Motion

LEFT_OUT = "left-out"


class Demo(NamedTuple):
    """One of the page's list.

    Args:
        file: For a take, where it lies while it is used. Other demos' files are never touched.
    """

    name: str
    trajectory: Trajectory
    used: bool = True
    file: Path | None = None


class Opened(NamedTuple):
    """Demos, with the folder of takes or the config that they came from, if any."""

    demos: tuple[Demo, ...] = ()
    folder: Path | None = None
    config: Config | None = None

    @classmethod
    def of(cls, demos: Demonstrations, config: Config | None = None) -> Opened:
        """Recordings, each named after its file if that holds no other."""
        names = [Path(demos.name(index)).stem for index in range(len(demos))]
        if len(set(names)) < len(names):
            names = [f"demo {number}" for number in range(1, len(demos) + 1)]
        return cls(tuple(map(Demo, names, demos)), config=config)

    @classmethod
    def read(cls, source: Source) -> Opened:
        """Recordings, a folder of takes, a saved skill, a config, or the newest in ``taught``."""
        if source != check(Source, {"source": source.source[:1]}):
            return cls.of(source.load())
        path = Path(source.source[0])
        saved = _numbered(path, r"skill-(\d+)") or _numbered(path, r"takes-(\d+)")
        path = saved[-1] if saved else path
        if (takes := _find_takes(path)) and set(filter(reader_of, path.iterdir())) <= set(takes):
            demos = tuple(demo for file in takes for demo in _read_take(file))
            if len(demos) == len({demo.file for demo in demos}):  # else the page did not write them
                return cls(demos, path)
        if file := _find_config(path):
            config = load_config(file)
            return cls.of(config.demos.load(), config)
        return cls.of(source.load())

    @property
    def reproduction(self) -> Reproduction | None:
        """The config's first."""
        return next(iter(self.config.reproductions.values()), None) if self.config else None


class Storage:
    """A folder that gains ``takes-N`` for each set of demos and ``skill-N`` for each save."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise LfdError(f"{folder} is a file. Name a folder for the takes and the skills.")

    def new_take(self, folder: Path | None) -> Path:
        """A name that no take has in a folder, which by default is a new one."""
        folder = folder or self._new_folder("takes")
        last = max(map(_take_number, _find_takes(folder)), default=0)
        return folder / f"take-{last + 1:02}.csv"

    def save(self, motion: Motion) -> Path:
        """A new folder with the demos, the model, the motion and a config that repeats it."""
        model, entry = motion.model, motion.entry
        name = "joints" if model.space.on_arm and not model.space.joints else "motion"
        folder = self._new_folder("skill")
        try:
            lfd.save_demos(model.demos, folder / "demos.h5")
            lfd.save_primitive(model.skill, folder / "model.h5")
            check(Reproduction, entry).save(model.skill, [folder / f"{name}.csv"])
            if name == "joints":
                _save_tool_path(motion, folder)
            config = {
                "demos": {"source": "demos.h5"},
                "model": _with_own_arm(model.section, folder),
                "reproductions": {name: _with_own_arm(entry, folder)},
                "output": "run",
            }
            with atomic(folder / "config.yaml") as scratch:
                header = "# Saved by lfd teach. Repeat the motion with: lfd train config.yaml\n"
                scratch.write_text(header + dump_yaml(config), encoding="utf-8")
        except (LfdError, OSError):
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder

    def _new_folder(self, stem: str) -> Path:
        """Making it is what claims the name, so two sessions never share one."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            earlier = _numbered(self.folder, rf"{stem}-(\d+)")
            numbers = count(int(earlier[-1].name.partition("-")[2]) + 1 if earlier else 1)
            while not _made(folder := self.folder / f"{stem}-{next(numbers)}"):
                pass
        except OSError as error:
            raise LfdError(f"Cannot write to {self.folder}: {error.strerror or error}.") from error
        return folder


def arrange(demos: Iterable[Demo]) -> None:
    """Move takes so that their folder holds those that are used, and ``left-out`` the others."""
    for demo in demos:
        if demo.file:
            aside = demo.file.parent / LEFT_OUT / demo.file.name
            old, new = (aside, demo.file) if demo.used else (demo.file, aside)
            if old.exists() and not new.exists():
                new.parent.mkdir(exist_ok=True)
                old.rename(new)


def _numbered(folder: Path, pattern: str) -> list[Path]:
    """The entries of a folder whose names match, by the number in them."""
    entries = folder.iterdir() if folder.is_dir() else ()
    found = ((re.fullmatch(pattern, entry.name), entry) for entry in entries)
    return [entry for _, entry in sorted((int(match[1]), entry) for match, entry in found if match)]


def _find_takes(folder: Path) -> list[Path]:
    found = (_numbered(each, r"take-(\d+)\.csv") for each in (folder, folder / LEFT_OUT))
    return sorted((file for files in found for file in files), key=_take_number)


def _take_number(file: Path) -> int:
    return int(file.stem.partition("-")[2])


def _read_take(file: Path) -> list[Demo]:
    used = file.parent.name != LEFT_OUT
    try:
        found = lfd.load_demos(file)
    except LfdError as error:
        warn(f"{file.name} is passed over: ", error)
        return []
    home = file if used else file.parents[1] / file.name
    return [Demo(file.stem, trajectory, used, home) for trajectory in found]


def _find_config(path: Path) -> Path | None:
    """A config itself, or that of a saved skill. Recordings may be YAML too."""
    file = path / "config.yaml" if (path / "demos.h5").is_file() else path
    if not file.is_file() or file.suffix.lower() not in (".yaml", ".yml"):
        return None
    data = read_yaml(file)
    return file if isinstance(data, dict) and data.keys() & {"model", "reproductions"} else None


def _save_tool_path(motion: Motion, folder: Path) -> None:
    """The planned joints as the demos' own ``x y z``, with a quaternion if they have a rotation."""
    skill = motion.model.skill
    poses = motion.model.cell.kinematics.to_poses(lfd.load_demos(folder / "joints.csv")[0])
    kept = poses.channels if skill.layout.rotations else skill.channels
    lfd.save_trajectory(poses.select(kept), folder / "motion.csv")


def _with_own_arm(section: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The built-in arm's file goes along, since it lies elsewhere on another computer."""
    if section.get("robot") != str(OWN_ARM.resolve()):
        return section
    return section | {"robot": Path(shutil.copyfile(OWN_ARM, folder / OWN_ARM.name)).name}


def _made(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True
