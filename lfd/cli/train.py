"""``lfd train``, and ``lfd demo``, which trains an example."""

from pathlib import Path

from lfd.cli.options import Folder, Overrides, with_output
from lfd.cli.terminal import counted, say
from lfd.errors import listed
from lfd.runs import training
from lfd.runs.example import write_example


def train(
    config: Path,
    /,
    *,
    overrides: Overrides = (),
    output: Folder = None,
) -> None:
    """Run a YAML config: fit, reproduce and plot.

    Args:
        config: The YAML file.
        overrides: Replaces a value of the config, as in model.method=gp. Repeat for more.
        output: The run folder, in place of the config's.
    """
    run = training.train(config, with_output(overrides, output))
    say(f"Learned {run.skill} from {counted(len(run.metrics['demos']), 'demo')}.")
    for name, figures in run.metrics["reproductions"].items():
        say(f"Reproduced {name}: {figures['duration']:.3g} s, {figures['steps']} steps.")
    for name, number in run.metrics["samples"].items():
        say(f"Sampled {name}: {number} motions.")
    for name, figures in run.metrics["completions"].items():
        say(f"Completed {name}: {figures['duration']:.3g} s from phase {figures['phase']:.2f}.")
    say(f"Wrote {run.folder}: {listed(sorted(run.files))}")


def demo(folder: Path = Path("lfd-demo"), /) -> None:
    """Write an example with its config, and run it.

    Args:
        folder: Where to put it; lfd-demo by default. Files that are there already are kept.
    """
    config = write_example(folder.expanduser())
    train(config)
    say(f"The demos are synthetic. Edit {config}, then run: lfd train {config}")
