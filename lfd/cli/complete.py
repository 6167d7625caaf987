"""``lfd complete``."""

from pathlib import Path

from lfd.cli.models import model_file, refuse_model
from lfd.cli.options import NO_LOAD_OPTIONS, Hertz, LoadOptions, Output, Picture, Seconds, option_at
from lfd.cli.terminal import say
from lfd.primitives import load_primitive
from lfd.runs.completions import CompletionConfig
from lfd.runs.folder import refuse_inputs


def complete(
    model: Path,
    observed: str,
    /,
    *,
    output: Output,
    until: Seconds = None,
    output_rate: Hertz = None,
    plot: Picture = None,
    load: LoadOptions = NO_LOAD_OPTIONS,
) -> None:
    """Predict the rest of a motion from its beginning.

    Args:
        model: A model file or a run folder.
        observed: A recording of the beginning, in all of the model's channels or some.
        output: A .csv or .h5 file for the rest.
        until: Use only so many seconds of the recording.
        output_rate: Samples a second in the rest; 100 by default.
        plot: A PNG, PDF or SVG file for a figure of both.
    """
    source = load.section([observed]).model_dump()
    data = {"observed": source, "until": until, "rate": output_rate}
    beginning = CompletionConfig.checked(
        data, lambda k: option_at(k).replace("--rate", "--output-rate")
    )
    model = model_file(model)
    refuse_inputs([output], [model, *beginning.observed.files()])
    refuse_model(output)
    found = beginning.save(load_primitive(model), output, plot)
    say(f"At phase {found['phase']:.2f}, at {found['speed']:.2f} times the skill's speed.")
    say(f"Wrote {output}: the remaining {found['duration']:.3g} s.")
