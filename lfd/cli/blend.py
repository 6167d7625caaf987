"""``lfd blend``."""

from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lfd
from lfd.cli import option_syntax
from lfd.cli.models import derive
from lfd.cli.options import Output, Picture, Values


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
    derive(partial(lfd.blend, weights=table), models, output, plot)
