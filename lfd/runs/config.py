"""A run's config: read, overridden and checked as a whole before any work."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from lfd import __version__
from lfd.errors import LfdError
from lfd.files import PathLike, as_path
from lfd.runs.completions import CompletionConfig
from lfd.runs.folder import file_stem
from lfd.runs.model import Model
from lfd.runs.replay_config import ReplayConfig
from lfd.runs.reproductions import Reproduction
from lfd.runs.sample_sets import Sampling
from lfd.runs.schema import FilePath, Section, SectionError, Typed, dotted
from lfd.runs.sources import Source
from lfd.safe_yaml import Keys, dump_yaml, line_of, parse_yaml, read_yaml

MAX_REPRODUCTIONS = 1000
COMMAND_OF = {"demos": "train", "skills": "sweep", "classes": "recognize", "motions": "recognize"}
"""The keys that tell the kinds of config apart, and the command that runs each."""

Kind = TypeVar("Kind", bound=Section)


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


def read_config(kind: type[Kind], path: PathLike, overrides: Sequence[str] = ()) -> Kind:
    """Like ``load_config``, for any kind of config."""
    data = read_yaml(path)
    if not isinstance(data, dict):
        first = next(iter(kind.model_fields))
        raise LfdError(f"{path} is not a config, which starts with '{first}:'. Try: lfd demo")
    marks = data.keys() & COMMAND_OF
    if marks and not marks & kind.model_fields.keys():
        command = f"lfd {COMMAND_OF[min(marks)]} {path}"
        raise LfdError(f"{path} is another kind of config. Run it with: {command}")
    file = as_path(path).absolute()
    # Shorthands are written out first, so that demos.rate=100 applies to "demos: PATH" too.
    data |= {key: part.expand(data[key]) for key, part in kind.parts().items() if key in data}
    data = overridden({"output": f"runs/{file.stem}", **data}, overrides)
    changed = [override.partition("=")[0].strip() for override in overrides]

    def place(keys: Keys) -> str:
        name = dotted(keys)
        if any(f"{name}.".startswith(f"{key}.") or key.startswith(f"{name}.") for key in changed):
            return f"--set {name}"
        return f"{path}, line {line_of(path, keys)}, {name}" if keys else str(path)

    return kind.checked(data, place, file.parent)


def overridden(data: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """The data after each ``key=value``, in which a dot steps into a mapping or a list."""
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals or not key:
            raise LfdError(f"--set takes key=value, not {override!r}.")
        data = _with(data, key.split("."), _value(text, f"--set {key}"), key)
    return data


def _value(text: str, name: str) -> Any:
    """YAML, but for a bare word or path, which may hold symbols that YAML would act on."""
    is_yaml = text.startswith(tuple("[{'\"")) or not set(text) & set("*&!#:@%`|>")
    return _typed(parse_yaml(text, name) if is_yaml else text)


def _typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    return Typed(value) if isinstance(value, str) else value


def _with(data: Any, keys: list[str], value: Any, name: str) -> Any:
    """A copy with one value replaced; what an alias shares with another place stays as it was."""
    if not keys:
        return value
    key, rest = keys[0], keys[1:]
    if isinstance(data, list) and key in map(str, range(len(data))):
        return [_with(x, rest, value, name) if str(n) == key else x for n, x in enumerate(data)]
    if not isinstance(data, dict | None) or len(keys) > 32:
        raise LfdError(f"--set {name}: there is no {key!r} in {data!r:.60}. Set it as a whole.")
    data = data or {}
    return {**data, key: _with(data.get(key), rest, value, name)}
