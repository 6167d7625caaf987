"""``lfd place``, ``lfd blend`` and ``lfd chain``: a new model from others."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lfd
from lfd.cli import option_syntax
from lfd.cli.models import model_file, refuse_other_data
from lfd.cli.options import Output, Picture, Values, option_at
from lfd.cli.terminal import say
from lfd.primitives import MovementPrimitive, load_primitive, save_primitive
from lfd.runs.composing import Composition
from lfd.runs.folder import refuse_inputs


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
    _derive(lambda skills: scene.composed(*skills), [model], output, plot)


def blend(
    models: list[Path],
    /,
    *,
    output: Output,
    weights: Annotated[Values, Parameter(metavar="WEIGHTS")] = None,
    plot: Picture = None,
) -> None:
    """Make a skill that lies between others.

    Args:
        models: Model files with the same channels.
        output: The model file to write.
        weights: One a model, as in 0.7,0.3; equal by default. 1,0:0,1 changes them on the way.
        plot: A PNG, PDF or SVG file for a figure of the blend.
    """
    rows = " ".join(weights or ["1"] * len(models)).split(":")
    table = [option_syntax.settings([row], "--weights") for row in rows]
    _derive(partial(lfd.blend, weights=table), models, output, plot)


def chain(models: list[Path], /, *, output: Output, plot: Picture = None) -> None:
    """Join skills, one after the other.

    Args:
        models: Model files with the same channels, in the order in which they run.
        output: The model file to write.
        plot: A PNG, PDF or SVG file for a figure of the chain.
    """
    _derive(lfd.chain, models, output, plot)


def _derive(
    operation: Callable[[list[MovementPrimitive]], MovementPrimitive],
    models: Sequence[Path],
    output: Path,
    plot: Path | None,
) -> None:
    """Load the models, and write what the operation makes of them."""
    files = [model_file(model) for model in models]
    refuse_inputs([output], files)
    refuse_other_data(output)
    skill = operation([load_primitive(file) for file in files])
    save_primitive(skill, output)
    say(f"Wrote {output}: {skill}")
    if plot:
        lfd.plotting.save_overview(skill, plot, title=output.stem)
