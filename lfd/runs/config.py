"""A run's config: its sections, checked as a whole before any work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lfd import __version__
from lfd.files import PathLike
from lfd.runs.completions import CompletionConfig
from lfd.runs.config_files import read_config
from lfd.runs.folder import file_stem
from lfd.runs.model import Model
from lfd.runs.replay_config import ReplayConfig
from lfd.runs.reproductions import Reproduction
from lfd.runs.sample_sets import Sampling
from lfd.runs.schema import FilePath, Section, SectionError
from lfd.runs.sources import Source
from lfd.safe_yaml import dump_yaml

MAX_REPRODUCTIONS = 1000


class Config(Section):
    """A whole run. All its paths are absolute."""

    demos: Source
    model: Model = Model.model_construct()
    reproductions: dict[str, Reproduction] = {}  # noqa: RUF012
    samples: dict[str, Sampling] = {}  # noqa: RUF012
    completions: dict[str, CompletionConfig] = {}  # noqa: RUF012
    replay: ReplayConfig | None = None
    evaluate: bool = True
    plots: bool = True
    output: FilePath

    @classmethod
    def expand(cls, data: Any) -> Any:
        """The model's robot is also that of each reproduction and sample that names none."""
        model = data.get("model") if isinstance(data, dict) else None
        if not isinstance(model, dict) or not model.get("robot"):
            return data
        robot = {key: model[key] for key in ("robot", "tool") if key in model}
        return data | {
            section: {
                name: robot | (each or {}) if isinstance(each, dict | None) else each
                for name, each in data[section].items()
            }
            for section in ("reproductions", "samples")
            if isinstance(data.get(section), dict)
        }

    def check(self) -> None:
        if len(self.reproductions) > MAX_REPRODUCTIONS:
            raise SectionError(f"The limit is {MAX_REPRODUCTIONS:,} in one run.", "reproductions")
        seen: set[str] = set()
        for file, name in self._results():
            if file.casefold() in seen:  # some file systems ignore letter case
                message = f"Its file {file} is also another result's. Give it another name."
                section = next(
                    key
                    for key in ("completions", "samples", "reproductions")
                    if name in getattr(self, key)
                )
                raise SectionError(message, section, name)
            seen.add(file.casefold())

    def results(self) -> list[str]:
        """The names of the files that the run makes."""
        return [file for file, _ in self._results()]

    def inputs(self) -> list[Path]:
        """The files that the run reads, but for the config's own."""
        requests: list[Reproduction | Sampling] = [
            *self.reproductions.values(),
            *self.samples.values(),
        ]
        limits = (file for each in requests for file in each.inputs())
        observed = (file for each in self.completions.values() for file in each.observed.files())
        return [*self.demos.files(), *limits, *observed]

    def resolved(self) -> str:
        """YAML that repeats the run from anywhere, with the defaults written out."""
        header = f"# Resolved by lfd {__version__}. Repeat the run with: lfd train config.yaml\n"
        return header + dump_yaml(self.model_dump(exclude_none=True))

    def _results(self) -> list[tuple[str, str]]:
        """Each file, and the reproduction that it belongs to."""
        pictures = [".png"] if self.plots else []
        shared = ["config.yaml", "metrics.json", *(f"model{end}" for end in [".h5", *pictures])]
        endings = [(name, [".csv"]) for name in self.completions]
        endings += [(name, each.endings()) for name, each in self.reproductions.items()]
        own = [(file_stem(name) + end, name) for name, ends in endings for end in ends + pictures]
        own += [(f"{file_stem(name)}.{each.format}", name) for name, each in self.samples.items()]
        return [(file, "") for file in shared] + own


def load_config(path: PathLike, overrides: Sequence[str] = ()) -> Config:
    """The config in a file, after overrides such as ``"model.method=gp"``.

    A path in the file is relative to the file, and one in an override to the working directory.
    Without an ``output``, results go to ``runs/NAME`` beside the file ``NAME.yaml``.
    """
    return read_config(Config, path, overrides)
