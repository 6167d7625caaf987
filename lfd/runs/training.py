"""From a config to a run folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lfd.errors import located
from lfd.files import PathLike, as_path
from lfd.loaders import save_demos
from lfd.motion import Demonstrations
from lfd.primitives import MovementPrimitive, save_primitive
from lfd.progress import track
from lfd.runs.config import Config, load_config
from lfd.runs.folder import RunFolder, file_stem
from lfd.runs.model import describe
from lfd.runs.sources import refuse_as_demos


class Run(NamedTuple):
    """A finished run; ``metrics`` is what ``metrics.json`` holds."""

    folder: Path
    files: list[str]
    skill: MovementPrimitive
    metrics: dict[str, Any]


def train(path: PathLike, overrides: Sequence[str] = ()) -> Run:
    """Run the config in a file, after overrides such as ``"model.method=gp"``.

    The folder changes only once every result has been made.
    """
    config, file = load_config(path, overrides), as_path(path)
    folder, names = Path(config.output), config.results()
    # A config that lies in its own run folder is an input, and describes the run already.
    if file.resolve() == (folder / "config.yaml").resolve() and (
        not overrides or config == load_config(path)
    ):
        names.remove("config.yaml")
    refuse_as_demos([config.demos], folder, names)
    with RunFolder(folder, [file, *config.inputs()]).writing(names) as scratch:
        demos = config.demos.load()
        skill = config.model.fit(demos)
        save_primitive(skill, scratch / "model.h5")
        metrics = {
            "demos": [demos.name(index) for index in range(len(demos))],
            "model": describe(skill),
            "scores": config.model.evaluate(demos, skill)._asdict() if config.evaluate else None,
            "reproductions": _reproduce(config, skill, scratch),
            "samples": _sample(config, skill, scratch),
            "completions": _complete(config, skill, scratch),
        }
        (scratch / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
        if "config.yaml" in names:
            (scratch / "config.yaml").write_text(config.resolved(), encoding="utf-8")
        if config.plots:
            _plot(config, skill, demos, scratch)
    return Run(folder, names, skill, metrics)


def _reproduce(config: Config, skill: MovementPrimitive, scratch: Path) -> dict[str, Any]:
    figures = {}
    for name, reproduction in track(config.reproductions.items(), "Reproducing"):
        paths = [scratch / (file_stem(name) + end) for end in reproduction.endings()]
        with located(f"reproductions.{name}"):
            figures[name] = reproduction.save(skill, paths)
    return figures


def _sample(config: Config, skill: MovementPrimitive, scratch: Path) -> dict[str, int]:
    for name, sampling in config.samples.items():
        with located(f"samples.{name}"):
            save_demos(sampling.draw(skill), scratch / f"{file_stem(name)}.{sampling.format}")
    return {name: sampling.n for name, sampling in config.samples.items()}


def _complete(config: Config, skill: MovementPrimitive, scratch: Path) -> dict[str, Any]:
    figures = {}
    for name, beginning in config.completions.items():
        rest, picture = (scratch / (file_stem(name) + end) for end in (".csv", ".png"))
        with located(f"completions.{name}"):
            figures[name] = beginning.save(skill, rest, picture if config.plots else None)
    return figures


def _plot(config: Config, skill: MovementPrimitive, demos: Demonstrations, scratch: Path) -> None:
    from lfd.plotting import save_overview

    scene = config.model.scene(skill, demos)
    save_overview(scene, scratch / "model.png", title=type(skill).__name__)
    for name, reproduction in track(config.reproductions.items(), "Plotting"):
        picture = scratch / f"{file_stem(name)}.png"
        composed = reproduction.composed(skill)
        save_overview(
            scene if composed is skill else composed,
            picture,
            title=name,
            **reproduction.arguments(),
        )
