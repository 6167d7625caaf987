"""``lfd reproduce``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lfd
from lfd.cli.models import model_file, refuse_model
from lfd.cli.options import Flag, Output, Picture, Values, option_at, parsed
from lfd.cli.request_options import GROUP, RobotRequestOptions, keyed
from lfd.cli.terminal import say
from lfd.errors import listed
from lfd.primitives import load_primitive
from lfd.runs.folder import refuse_inputs
from lfd.runs.reproductions import STIFFNESS, Gains, Reproduction


@Parameter(name="*", group=GROUP)
@dataclass(frozen=True)
class ReproductionOptions(RobotRequestOptions):
    current: Values = parsed()
    """Where the robot stands; the motion gets a lead-in from there. Needs limits."""
    derivatives: Flag = False
    """Put velocities and accelerations into a CSV file too."""
    topic: str | None = None
    """The topic in a .bag or .mcap file."""
    stiffness: Annotated[Values, Parameter(metavar="LOW,HIGH")] = parsed(
        lambda words, option: keyed(words, Gains, option)
    )
    """Also write gains between these bounds, to NAME.stiffness.csv."""


def reproduce(
    model: Path,
    /,
    *,
    output: Output,
    plot: Picture = None,
    request: ReproductionOptions = ReproductionOptions(),
) -> None:
    """Generate a motion from a model.

    Args:
        model: A model file or a run folder.
        output: A .csv or .h5 file, or a ROS trajectory as .yaml, .bag or .mcap.
        plot: A PNG, PDF or SVG file for a figure of the motion.
    """
    reproduction = Reproduction.checked(
        request.data() | {"formats": [output.suffix]},
        lambda keys: option_at(keys).replace("--formats", f"-o {output}"),
    )
    paths = [output, *([output.parent / (output.stem + STIFFNESS)] if request.stiffness else [])]
    model = model_file(model)
    refuse_inputs(paths, [model, *reproduction.inputs()])
    refuse_model(output)
    skill = load_primitive(model)
    figures = reproduction.save(skill, paths)
    say(f"Wrote {listed(paths)}: {figures['duration']:.3g} s, {figures['steps']} steps.")
    if plot:
        lfd.plotting.save_overview(
            reproduction.composed(skill), plot, title=output.stem, **reproduction.arguments()
        )
