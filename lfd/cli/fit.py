"""``lfd fit``."""

from typing import Annotated, Literal

from cyclopts import Parameter

import lfd
from lfd.cli import option_syntax
from lfd.cli.models import refuse_other_data
from lfd.cli.options import (
    NO_LOAD_OPTIONS,
    LoadOptions,
    Names,
    Output,
    Overrides,
    Picture,
    Values,
    config_in,
)
from lfd.cli.terminal import say
from lfd.errors import LfdError
from lfd.primitives import save_primitive
from lfd.runs.config import overridden
from lfd.runs.frames import SUFFIXES
from lfd.runs.model import Model


def fit(
    source: list[str],
    /,
    *,
    output: Output,
    method: Annotated[str, Parameter(alias="-m", metavar="NAME")] = "promp",
    textbook: bool = False,
    align: bool = True,
    modes: Annotated[int | Literal["auto"], Parameter(metavar="N")] = "auto",
    frames: Annotated[Values, Parameter(metavar="FRAMES")] = None,
    frame_channels: Names = None,
    commands: Annotated[Values, Parameter(metavar="CHANNELS")] = None,
    keypoints: Annotated[Values, Parameter(metavar="KEYPOINTS")] = None,
    keep_all: bool = False,
    robot: Annotated[str | None, Parameter(metavar="FILE")] = None,
    tool: str | None = None,
    overrides: Overrides = (),
    plot: Picture = None,
    load: LoadOptions = NO_LOAD_OPTIONS,
) -> None:
    """Learn a skill from recordings.

    Args:
        source: Files, folders or globs.
        output: The model file to write, such as skill.h5.
        method: promp (the default), gmr, gp, dmp, or auto for the one that predicts best.
        textbook: The method as its paper has it, with its own spread and plain conditioning.
        align: Trim idle ends and warp time to a common phase; on by default.
        modes: How many distinct routes the demos take; by default as many as they clearly show.
        frames: Objects to follow: ends, grasps, channels as in cup=cup_*,home=start, or YAML.
        frame_channels: The position and orientation that frames move, if names do not tell.
        commands: What the robot was sent: a glob such as 'sent_*', or pairs as in x=sent_x.
        keypoints: In place of those found: kinds to keep, phases as in 0.4 or grasp=0.4, or none.
        keep_all: Learn also from demos that do not belong, which are otherwise left out.
        robot: A URDF or MJCF, by which joint demos keep what they agree on at the tool.
        tool: That robot's link or site, if its name is not a usual one.
        overrides: An option of the backend, as in n_basis=20. Repeat for more.
        plot: A PNG, PDF or SVG file for a figure of the skill.
    """
    if config := config_in(source, load):
        raise LfdError(f"{config} is a config. Run it with: lfd train {config}")
    flags = {
        "method": method,
        "textbook": textbook,
        "align": align,
        "modes": modes,
        "frames": frames and _frames(frames),
        "frame_channels": frame_channels and option_syntax.names(frame_channels),
        "commands": commands and option_syntax.settings(commands, "--commands"),
        "keypoints": keypoints and option_syntax.names(keypoints),
        "keep_all": keep_all,
        "robot": robot,
        "tool": tool,
    }
    data = overridden(flags, [each.removeprefix("model.") for each in overrides])
    model = Model.checked(
        data, lambda keys: f"--{keys[0]}" if keys and keys[0] in flags else "--set"
    )
    refuse_other_data(output)
    demos = load.load(*source)
    skill = model.fit(demos)
    save_primitive(skill, output)
    n_kept = sum(len(mode.members) for mode in skill.modes)
    used = n_kept if n_kept == len(demos) else f"{n_kept} of {len(demos)}"
    say(f"Learned {skill} from {used} demos. Wrote {output}")
    if plot:
        shown = {"robot": model.kinematics()} if model.robot else {}
        lfd.plotting.save_overview(
            skill, plot, demos=demos, align=model.align, title=type(skill).__name__, **shown
        )


def _frames(words: list[str]) -> object:
    is_file = words[0].lower().endswith(SUFFIXES)
    return " ".join(words) if is_file else option_syntax.settings(words, "--frames")
