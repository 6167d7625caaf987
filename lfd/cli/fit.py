"""``lfd fit``."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import Parameter

import lfd
from lfd.cli import option_syntax
from lfd.cli.hints import as_options
from lfd.cli.models import refuse_other_data
from lfd.cli.options import (
    NO_LOAD_OPTIONS,
    LoadOptions,
    Names,
    Options,
    Output,
    Overrides,
    Picture,
    Values,
    config_in,
    option_at,
    parsed,
)
from lfd.cli.terminal import counted, say
from lfd.errors import LfdError, Option, listed
from lfd.motion.channel_names import find_objects
from lfd.primitives import save_primitive
from lfd.runs.config_files import overridden
from lfd.runs.frames import SUFFIXES
from lfd.runs.model import Model


def _frames(words: list[str], option: str) -> object:
    is_file = words[0].lower().endswith(SUFFIXES)
    return " ".join(words) if is_file else option_syntax.settings(words, option)


@Parameter(name="*", group="The model")
@dataclass(frozen=True)
class ModelOptions(Options):
    method: Annotated[str | None, Parameter(alias="-m", metavar="NAME")] = None
    """promp (the default), gmr, gp, dmp, or auto for the one that predicts best."""
    textbook: bool = False
    """The method as its paper has it, with its own spread and plain conditioning."""
    align: bool = True
    """Trim idle ends and warp time to a common phase; on by default."""
    modes: Annotated[int | Literal["auto"], Parameter(metavar="N")] = "auto"
    """How many distinct routes the demos take; by default as many as they clearly show."""
    frames: Annotated[Values, Parameter(metavar="FRAMES")] = parsed(_frames)
    """Objects to follow: ends, grasps, channels as in cup=cup_*,home=start, or YAML."""
    frame_channels: Names = parsed(option_syntax.names)
    """The position and orientation that frames move, if names do not tell."""
    commands: Annotated[Values, Parameter(metavar="CHANNELS")] = parsed()
    """What the robot was sent: a glob such as 'sent_*', or pairs as in x=sent_x."""
    keypoints: Annotated[Values, Parameter(metavar="KEYPOINTS")] = parsed(option_syntax.names)
    """In place of those found: kinds to keep, phases as in 0.4 or grasp=0.4, or none."""
    keep_all: bool = False
    """Learn also from demos that do not belong, which are otherwise left out."""
    robot: Annotated[str | None, Parameter(metavar="FILE")] = None
    """A URDF or MJCF, by which joint demos keep what they agree on at the tool."""
    tool: str | None = None
    """That robot's link or site, if its name is not a usual one."""


def fit(
    source: list[str],
    /,
    *,
    output: Output,
    options: ModelOptions = ModelOptions(),
    overrides: Overrides = (),
    plot: Picture = None,
    load: LoadOptions = NO_LOAD_OPTIONS,
) -> None:
    """Learn a skill from recordings.

    Args:
        source: Files, folders or globs.
        output: The model file to write, such as skill.h5.
        overrides: An option of the backend, as in n_basis=20. Repeat for more.
        plot: A PNG, PDF or SVG file for a figure of the skill.
    """
    if config := config_in(source, load):
        raise LfdError(f"{config} is a config. Run it with: lfd train {config}")
    given = options.data()
    data = overridden(given, [each.removeprefix("model.") for each in overrides])
    model = Model.checked(
        data, lambda keys: option_at(keys[:1]) if keys and keys[0] in given else "--set"
    )
    refuse_other_data(output)
    demos = load.load(*source)
    skill = model.fit(demos)
    save_primitive(skill, output)
    n_kept = sum(len(mode.members) for mode in skill.modes)
    used = f"{n_kept} of " * (n_kept != len(demos)) + counted(len(demos), "demo")
    say(f"Learned {skill} from {used}. Wrote {output}")
    if not model.frames and (objects := find_objects(skill.channels)):
        frames = as_options(LfdError(Option("frames", objects)))
        say(f"It takes {listed(objects)} for part of the robot. To follow objects, give {frames}")
    if plot:
        lfd.plotting.save_overview(model.scene(skill, demos), plot, title=type(skill).__name__)
