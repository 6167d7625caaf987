"""Types of options, and the group that says how recordings are read.

A command takes a group as ``load: LoadOptions = NO_LOAD_OPTIONS``. A group has the fields of the
config section of the same meaning, and is checked as that section.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from cyclopts import Parameter

from lfd.cli import option_syntax
from lfd.errors import LfdError
from lfd.motion import Demonstrations
from lfd.runs.config_files import COMMAND_OF
from lfd.runs.sources import Source
from lfd.safe_yaml import Keys, read_yaml


def _check_picture(_: object, path: Path | None) -> None:
    if path:
        from lfd.plotting.overview import format_of

        format_of(path)


Picture: TypeAlias = Annotated[Path | None, Parameter(metavar="FILE", validator=_check_picture)]
Output: TypeAlias = Annotated[Path, Parameter(alias="-o", metavar="FILE")]
_WORDS = Parameter(consume_multiple=1)
Names: TypeAlias = Annotated[list[str] | None, _WORDS, Parameter(metavar="NAMES")]
Values: TypeAlias = Annotated[list[str] | None, _WORDS, Parameter(metavar="VALUES")]
Folder: TypeAlias = Annotated[Path | None, Parameter(alias="-o", metavar="FOLDER")]
Flag: TypeAlias = Annotated[bool, Parameter(negative=())]
Seconds: TypeAlias = Annotated[float | None, Parameter(metavar="SECONDS")]
Hertz: TypeAlias = Annotated[float | None, Parameter(metavar="HZ")]
Robot: TypeAlias = Annotated[
    str | None,
    Parameter(
        help="franka:HOST, ros2:CONTROLLER, lerobot:TYPE,port=PORT, module:factory for your own "
        "driver, or a URDF or MJCF; the simulated arm by default."
    ),
]
Overrides: TypeAlias = Annotated[
    tuple[str, ...], _WORDS, Parameter(name="--set", metavar="KEY=VALUE")
]


def parsed(parse: Callable[[Any, str], Any] = option_syntax.settings) -> Any:
    """A field of a group whose words ``parse(words, option)`` turns into a config's value."""
    return field(default=None, metadata={"parse": parse})


@dataclass(frozen=True)
class Options:
    """A group of options."""

    def data(self) -> dict[str, Any]:
        """What a config would hold for the options that were given."""
        data = {}
        for each in fields(self):
            if (value := getattr(self, each.name)) != each.default:
                parse = each.metadata.get("parse")
                data[each.name] = parse(value, option_at([each.name])) if parse else value
        return data


@Parameter(name="*", group="Reading recordings")
@dataclass(frozen=True)
class LoadOptions(Options):
    channels: Names = parsed(option_syntax.names)
    """Columns or datasets to read, by name or glob: x,y,z. With a leading ! they are left out."""
    names: Names = parsed(option_syntax.renaming)
    """New names for all the channels, or old=new for some."""
    time: str | None = None
    """The column or dataset that holds the time."""
    rate: Hertz = None
    """Sampling rate, for files that have no time."""
    topic: str | None = None
    """The topic of a ROS bag."""
    scale: Values = parsed()
    """Factors that convert units: 0.01, or x=0.01,y=0.01."""
    kinds: Values = parsed()
    """Kinds that override those found: gripper=switch, or "{rx ry rz: rotvec}"."""
    transpose: Flag = False
    """The files have a channel a row, and a sample a column."""
    split: Flag = False
    """Cut recordings that hold many repetitions into one demo for each."""

    def section(self, source: Sequence[object]) -> Source:
        """The ``demos`` section of a config that says the same."""
        return Source.checked(self.data() | {"source": list(map(str, source))}, option_at)

    def load(self, *source: object) -> Demonstrations:
        """The demos in these files, folders or globs."""
        return self.section(source).load()


NO_LOAD_OPTIONS = LoadOptions()


def with_output(overrides: Sequence[str], output: Path | None) -> list[str]:
    """A config's overrides, with ``-o`` among them."""
    return [*overrides, *([f"output={output.expanduser().absolute()}"] if output else [])]


def config_in(source: Sequence[str], load: LoadOptions) -> Path | None:
    """The config that a command was given in place of recordings, which may be YAML too."""
    path = Path(source[0]).expanduser() if len(source) == 1 else Path()
    if path.suffix.lower() not in (".yaml", ".yml"):
        return None
    try:
        data = read_yaml(path)
    except LfdError:
        return None
    if not isinstance(data, dict) or not data.keys() & {"model", *COMMAND_OF}:
        return None
    if load != NO_LOAD_OPTIONS:
        raise LfdError(f"{path} says how its recordings are read. Leave out the options that do.")
    return path


def option_at(keys: Keys) -> str:
    """The option that stands for a place in a config."""
    inner = (f"number {key + 1}" if isinstance(key, int) else key for key in keys[1:])
    return " ".join([f"--{keys[0]}".replace("_", "-"), *inner]) if keys else "The options"
