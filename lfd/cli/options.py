"""Groups of options that several commands share.

A command takes a group as ``load: LoadOptions = NO_LOAD_OPTIONS``. Both groups are checked as the
config section of the same meaning, so that a key and its option never drift apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from cyclopts import Parameter, Token

from lfd.cli import option_syntax
from lfd.constraints.limit_files import is_description
from lfd.errors import LfdError
from lfd.motion import Demonstrations
from lfd.runs.config import COMMAND_OF
from lfd.runs.request_config import LimitsConfig, Obstacle, RequestConfig
from lfd.runs.schema import Section
from lfd.runs.sources import Source
from lfd.safe_yaml import Keys, read_yaml


def _by_use(_: object, tokens: Sequence[Token]) -> list[list[str]]:
    """The words of a repeated option, one list for each time that it was given."""
    uses: list[list[str]] = []
    for token in tokens:
        if token.index == 0:
            uses.append([])
        uses[-1].append(token.value)
    return uses


def _uses(metavar: str, *alias: str) -> Parameter:
    return Parameter(
        alias=alias, metavar=metavar, converter=_by_use, consume_multiple=1, accepts_keys=False
    )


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
Uses: TypeAlias = list[Any] | None
Overrides: TypeAlias = Annotated[
    tuple[str, ...], _WORDS, Parameter(name="--set", metavar="KEY=VALUE")
]


@Parameter(name="*", group="Reading recordings")
@dataclass(frozen=True)
class LoadOptions:
    channels: Names = None
    """Columns or datasets to read, by name or glob: x,y,z. With a leading ! they are left out."""
    names: Names = None
    """New names for all the channels, or old=new for some."""
    time: str | None = None
    """The column or dataset that holds the time."""
    rate: Hertz = None
    """Sampling rate, for files that have no time."""
    topic: str | None = None
    """The topic of a ROS bag."""
    scale: Values = None
    """Factors that convert units: 0.01, or x=0.01,y=0.01."""
    kinds: Values = None
    """Kinds that override those found: gripper=switch, or "{rx ry rz: rotvec}"."""
    transpose: Flag = False
    """The files have a channel a row, and a sample a column."""
    split: Flag = False
    """Cut recordings that hold many repetitions into one demo for each."""

    def section(self, source: Sequence[object]) -> Source:
        """The ``demos`` section of a config that says the same."""
        data = vars(self) | {
            "source": [str(path) for path in source],
            "channels": self.channels and option_syntax.names(self.channels),
            "names": self.names and _renaming(self.names),
            "scale": values(self.scale, "--scale"),
            "kinds": values(self.kinds, "--kinds"),
        }
        return Source.checked(data, option_at)

    def load(self, *source: object) -> Demonstrations:
        """The demos in these files, folders or globs."""
        return self.section(source).load()


@Parameter(name="*", group="What the motion must do")
@dataclass(frozen=True)
class RequestOptions:
    via: Annotated[Uses, _uses("POINT")] = None
    """A via-point: phase=0.5,z=0.4 or time=2,position=0.5,0,0.4,std=0.01. Repeat for more."""
    start: Values = None
    """Where to start: 0.4,0,0.1 for all channels, or z=0.1 for some."""
    goal: Values = None
    """Where to end, likewise."""
    duration: Seconds = None
    """How long to take. By default as demonstrated, or slower if the limits need it."""
    cycles: Annotated[float | None, Parameter(metavar="COUNT")] = None
    """How often to do a repeating step; as demonstrated by default. In a replay, inf too."""
    period: Seconds = None
    """How long each of those cycles takes."""
    rate: Hertz = None
    """Samples a second; 100 by default."""
    limits: Annotated[Values, Parameter(metavar="LIMITS")] = None
    """URDF and joint_limits.yaml files, or values: velocity=0.5,acceleration=2,upper.z=0.6."""
    obstacles: Annotated[Uses, _uses("SHAPE", "--obstacle")] = None
    """center=0.5,0,0.3,radius=0.05, with height= a cylinder; lower=0,0,0,upper=1,1,0.1; either
    with rotation= or carried=true; or the URDF or MJCF of a scene. Repeat for more."""

    def data(self) -> dict[str, Any]:
        """The options as the plain data of a config's reproduction."""
        return vars(self) | {
            "via": [point for words in self.via or () for point in option_syntax.via_points(words)],
            "start": values(self.start, "--start"),
            "goal": values(self.goal, "--goal"),
            "limits": self.limits and _limits(self.limits),
            "obstacles": [_obstacle(words) for words in self.obstacles or ()],
        }

    def arguments(self) -> dict[str, Any]:
        """Keyword arguments for ``reproduce``, ``sample`` or a ``Player``."""
        return RequestConfig.checked(self.data(), option_at).arguments()


@Parameter(name="*", group="What the motion must do")
@dataclass(frozen=True)
class RobotRequestOptions(RequestOptions):
    robot: Annotated[str | None, Parameter(metavar="FILE")] = None
    """A URDF or MJCF. Targets may then name the tool's pose, and every link is kept clear."""
    tool: str | None = None
    """The link or site whose pose is meant; by default the one that the skill was fitted with."""


NO_LOAD_OPTIONS = LoadOptions()
NO_REQUEST = RobotRequestOptions()


def values(words: Sequence[str] | None, option: str) -> Any:
    """What an option of the type ``Values`` holds: a number, a list, a dict, or ``None``."""
    return option_syntax.settings(words, option) if words else None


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
    return " ".join([f"--{keys[0]}", *inner]) if keys else "The options"


def _renaming(words: Sequence[str]) -> Any:
    by_name = any("=" in word or "{" in word for word in words)
    return option_syntax.settings(words, "--names") if by_name else option_syntax.names(words)


def keyed(words: Sequence[str], section: type[Section], option: str) -> Any:
    """An option that spells out a whole section, such as ``low=1,high.z=2``."""
    return option_syntax.grouped(
        option_syntax.settings(words, option), list(section.model_fields), option
    )


def _obstacle(words: Sequence[str]) -> Any:
    """A scene's file may stand first, without its key."""
    if not is_description(words[0]) or "=" in words[0]:
        return keyed(words, Obstacle, "--obstacle")
    return {"scene": words[0], **(keyed(words[1:], Obstacle, "--obstacle") if words[1:] else {})}


def _limits(words: Sequence[str]) -> Any:
    """Files come first; the values begin at the first word that has a key."""
    if words[0].startswith("{"):
        return keyed(words, LimitsConfig, "--limits")
    n_files = next((n for n, word in enumerate(words) if "=" in word), len(words))
    files = [word for word in words if word.lower().endswith((".urdf", ".xml", ".yaml", ".yml"))]
    files = list(dict.fromkeys([*words[:n_files], *files]))
    inline = [word for word in words if word not in files]
    bounds = keyed(inline, LimitsConfig, "--limits") if inline else {}
    if not isinstance(bounds, dict) or (files and "files" in bounds):
        raise LfdError("--limits takes files, and values by name, as in velocity=0.5.")
    return {"files": option_syntax.names(files), **bounds}
