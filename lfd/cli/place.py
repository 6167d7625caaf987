"""``lfd place``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lfd.cli import option_syntax
from lfd.cli.models import derive
from lfd.cli.options import Output, Picture, option_at
from lfd.runs.composing import Composition


def place(
    model: Path,
    /,
    *,
    output: Output,
    frames: Annotated[list[str], Parameter(metavar="POSES", consume_multiple=1)],
    plot: Picture = None,
) -> None:
    """Move a skill that was learned with frames to a new scene.

    Args:
        model: A model file, from lfd fit --frames.
        output: The model file to write.
        frames: goal=0.5,0.3 and to turn it goal.rotation=1.57, or in space goal.qx=0,goal.qy=...
        plot: A PNG, PDF or SVG file for a figure of the placed skill.
    """
    scene = Composition.checked({"frames": option_syntax.poses(frames)}, option_at)
    derive(lambda skills: scene.composed(*skills), [model], output, plot)
