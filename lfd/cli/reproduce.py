"""``lfd reproduce``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lfd
from lfd.cli import option_syntax
from lfd.cli.models import holds, model_file
from lfd.cli.options import (
    NO_REQUEST,
    Flag,
    Output,
    Picture,
    RobotRequestOptions,
    Values,
    keyed,
    option_at,
    values,
)
from lfd.cli.terminal import say
from lfd.errors import LfdError, listed
from lfd.primitives import load_primitive
from lfd.runs.folder import refuse_inputs
from lfd.runs.reproductions import STIFFNESS, Gains, Reproduction


def reproduce(
    model: Path,
    /,
    *,
    output: Output,
    frames: Annotated[Values, Parameter(metavar="POSES")] = None,
    current: Values = None,
    derivatives: Flag = False,
    topic: str | None = None,
    stiffness: Annotated[Values, Parameter(metavar="LOW,HIGH")] = None,
    plot: Picture = None,
    request: RobotRequestOptions = NO_REQUEST,
) -> None:
    """Generate a motion from a model.

    Args:
        model: A model file or a run folder.
        output: A .csv or .h5 file, or a ROS trajectory as .yaml, .bag or .mcap.
        frames: A new scene for a skill that was learned with frames: goal=0.5,0.3,0.1.
        current: Where the robot stands; the motion gets a lead-in from there. Needs limits.
        derivatives: Put velocities and accelerations into a CSV file too.
        topic: The topic in a .bag or .mcap file.
        stiffness: Also write gains between these bounds, to NAME.stiffness.csv.
        plot: A PNG, PDF or SVG file for a figure of the motion.
    """
    saving = {
        "formats": [output.suffix],
        "frames": frames and option_syntax.poses(frames),
        "current": values(current, "--current"),
        "derivatives": derivatives,
        "topic": topic,
        "stiffness": stiffness and keyed(stiffness, Gains, "--stiffness"),
    }
    reproduction = Reproduction.checked(
        request.data() | saving, lambda keys: option_at(keys).replace("--formats", f"-o {output}")
    )
    paths = [output, *([output.parent / (output.stem + STIFFNESS)] if stiffness else [])]
    model = model_file(model)
    refuse_inputs(paths, [model, *reproduction.inputs()])
    if holds(output, "model"):
        raise LfdError(f"{output} is a model, and is not overwritten. Choose another output.")
    skill = load_primitive(model)
    figures = reproduction.save(skill, paths)
    say(f"Wrote {listed(paths)}: {figures['duration']:.3g} s, {figures['steps']} steps.")
    if plot:
        lfd.plotting.save_overview(
            reproduction.composed(skill), plot, title=output.stem, **reproduction.arguments()
        )
