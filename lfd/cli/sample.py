"""``lfd sample``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lfd
from lfd.cli import option_syntax
from lfd.cli.models import holds, model_file
from lfd.cli.options import NO_REQUEST, Output, RobotRequestOptions, Values, option_at
from lfd.cli.terminal import say
from lfd.errors import LfdError, listed
from lfd.loaders.writers import DATASET_SUFFIXES, SUFFIXES
from lfd.runs.folder import refuse_inputs
from lfd.runs.sample_sets import Sampling, object_channels


def sample(
    model: Path,
    /,
    *,
    output: Output,
    n: Annotated[int, Parameter(name=["--n", "-n"], metavar="N")] = 10,
    seed: Annotated[int, Parameter(alias="--rng", metavar="N")] = 0,
    frames: Annotated[Values, Parameter(metavar="POSES")] = None,
    scatter: Annotated[float, Parameter(metavar="DISTANCE")] = 0.0,
    task: Annotated[str | None, Parameter(metavar="TEXT")] = None,
    request: RobotRequestOptions = NO_REQUEST,
) -> None:
    """Write random motions of a model to a file, or as a LeRobot dataset.

    Args:
        model: A model file or a run folder.
        output: A .h5 or .csv file or, with no suffix, the folder of a LeRobot v3 dataset.
        n: How many motions; 10 by default.
        seed: The same one gives the same motions; 0 by default.
        frames: A new scene for a skill that was learned with frames: cup=0.5,0.3,0.1.
        scatter: Move each object by up to this in x and y, anew for each motion.
        task: A LeRobot dataset's task, in words.
    """
    given = {
        "n": n,
        "seed": seed,
        "scatter": scatter,
        "frames": frames and option_syntax.poses(frames),
    }
    sampling, model = Sampling.checked(request.data() | given, option_at), model_file(model)
    if output.suffix.lower() not in SUFFIXES:
        raise LfdError(f"-o {output}: name a folder, or end in {listed(filter(None, SUFFIXES))}.")
    refuse_inputs([output], [model, *sampling.inputs()])
    if holds(output, "model"):
        raise LfdError(f"{output} is a model, and is not overwritten. Choose another output.")
    skill = lfd.load_primitive(model)
    motions = sampling.draw(skill)
    objects = [name for name in object_channels(skill) if name in motions.channels]
    is_dataset = output.suffix.lower() in DATASET_SUFFIXES
    lfd.save_demos(motions, output, objects=objects if is_dataset else None, task=task)
    say(f"Wrote {output}: {len(motions)} motions of {listed(motions.channels)}.")
