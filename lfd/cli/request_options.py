"""The options that say what a motion must do, for ``reproduce``, ``sample`` and ``replay``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from cyclopts import Parameter, Token

from lfd.cli import option_syntax
from lfd.cli.options import Hertz, Options, Seconds, Values, parsed
from lfd.constraints.limit_files import is_description
from lfd.errors import LfdError
from lfd.runs.request_config import LimitsConfig, Obstacle
from lfd.runs.schema import Section

GROUP = "What the motion must do"
Uses: TypeAlias = list[Any] | None
Poses: TypeAlias = Annotated[Values, Parameter(metavar="POSES")]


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


def keyed(words: Sequence[str], section: type[Section], option: str) -> Any:
    """An option that spells out a whole section, such as ``low=1,high.z=2``."""
    return option_syntax.grouped(
        option_syntax.settings(words, option), list(section.model_fields), option
    )


def _via_points(uses: list[list[str]], _option: str) -> list[Any]:
    return [point for words in uses for point in option_syntax.via_points(words)]


def _obstacles(uses: list[list[str]], _option: str) -> list[Any]:
    return list(map(_obstacle, uses))


def _obstacle(words: Sequence[str]) -> Any:
    """A scene's file may stand first, without its key."""
    if not is_description(words[0]) or "=" in words[0]:
        return keyed(words, Obstacle, "--obstacle")
    return {"scene": words[0], **(keyed(words[1:], Obstacle, "--obstacle") if words[1:] else {})}


def _limits(words: Sequence[str], option: str) -> Any:
    """Files come first; the values begin at the first word that has a key."""
    if words[0].startswith("{"):
        return keyed(words, LimitsConfig, option)
    n_files = next((n for n, word in enumerate(words) if "=" in word), len(words))
    files = [word for word in words if word.lower().endswith((".urdf", ".xml", ".yaml", ".yml"))]
    files = list(dict.fromkeys([*words[:n_files], *files]))
    inline = [word for word in words if word not in files]
    bounds = keyed(inline, LimitsConfig, option) if inline else {}
    if not isinstance(bounds, dict) or (files and "files" in bounds):
        raise LfdError("--limits takes files, and values by name, as in velocity=0.5.")
    return {"files": option_syntax.names(files), **bounds}


@dataclass(frozen=True)
class RequestOptions(Options):
    via: Annotated[Uses, _uses("POINT")] = parsed(_via_points)
    """A via-point: phase=0.5,z=0.4 or time=2,position=0.5,0,0.4,std=0.01. Repeat for more."""
    start: Values = parsed()
    """Where to start: 0.4,0,0.1 for all channels, or z=0.1 for some."""
    goal: Values = parsed()
    """Where to end, likewise."""
    duration: Seconds = None
    """How long to take. By default as demonstrated, or slower if the limits need it."""
    cycles: Annotated[float | None, Parameter(metavar="COUNT")] = None
    """How often to do a repeating step; as demonstrated by default. In a replay, inf too."""
    period: Seconds = None
    """How long each of those cycles takes."""
    limits: Annotated[Values, Parameter(metavar="LIMITS")] = parsed(_limits)
    """URDF and joint_limits.yaml files, or values: velocity=0.5,acceleration=2,upper.z=0.6."""
    obstacles: Annotated[Uses, _uses("SHAPE", "--obstacle")] = parsed(_obstacles)
    """center=0.5,0,0.3,radius=0.05, with height= a cylinder; lower=0,0,0,upper=1,1,0.1; either \
with rotation= or carried=true; or the URDF or MJCF of a scene. Repeat for more."""


@dataclass(frozen=True)
class RobotRequestOptions(RequestOptions):
    frames: Poses = parsed(option_syntax.poses)
    """A new scene for a skill that was learned with frames: cup=0.5,0.3,0.1."""
    rate: Hertz = None
    """Samples a second; 100 by default."""
    robot: Annotated[str | None, Parameter(metavar="FILE")] = None
    """A URDF or MJCF. Targets may then name the tool's pose, and every link is kept clear."""
    tool: str | None = None
    """The link or site whose pose is meant; by default the one that the skill was fitted with."""
