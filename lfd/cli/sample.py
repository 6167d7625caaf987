"""``lfd sample``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import lfd
from lfd.cli.models import model_file, refuse_model
from lfd.cli.options import Output, option_at
from lfd.cli.request_options import GROUP, RobotRequestOptions
from lfd.cli.terminal import say
from lfd.errors import LfdError, listed
from lfd.loaders.writers import DATASET_SUFFIXES, SUFFIXES
from lfd.runs.folder import refuse_inputs
from lfd.runs.sample_sets import Sampling, object_channels


@Parameter(name="*", group=GROUP)
@dataclass(frozen=True)
class SamplingOptions(RobotRequestOptions):
    n: Annotated[int | None, Parameter(name=["--n", "-n"], metavar="N")] = None
    """How many motions; 10 by default."""
    seed: Annotated[int | None, Parameter(alias="--rng", metavar="N")] = None
    """The same one gives the same motions; 0 by default."""
    scatter: Annotated[float | None, Parameter(metavar="DISTANCE")] = None
    """Move each object by up to this in x and y, anew for each motion."""


def sample(
    model: Path,
    /,
    *,
    output: Output,
    task: Annotated[str | None, Parameter(metavar="TEXT")] = None,
    request: SamplingOptions = SamplingOptions(),
) -> None:
    """Write random motions of a model to a file, or as a LeRobot dataset.

    Args:
        model: A model file or a run folder.
        output: A .h5 or .csv file or, with no suffix, the folder of a LeRobot v3 dataset.
        task: A LeRobot dataset's task, in words.
    """
    sampling, model = Sampling.checked(request.data(), option_at), model_file(model)
    if output.suffix.lower() not in SUFFIXES:
        raise LfdError(f"-o {output}: name a folder, or end in {listed(filter(None, SUFFIXES))}.")
    refuse_inputs([output], [model, *sampling.inputs()])
    refuse_model(output)
    skill = lfd.load_primitive(model)
    motions = sampling.draw(skill)
    objects = [name for name in object_channels(skill) if name in motions.channels]
    is_dataset = output.suffix.lower() in DATASET_SUFFIXES
    lfd.save_demos(motions, output, objects=objects if is_dataset else None, task=task)
    say(f"Wrote {output}: {len(motions)} motions of {listed(motions.channels)}.")
