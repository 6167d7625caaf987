"""``lfd compare``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lfd.cli import option_syntax
from lfd.cli.options import NO_LOAD_OPTIONS, LoadOptions, Names, Overrides, Picture, config_in
from lfd.cli.terminal import say, table
from lfd.errors import listed
from lfd.runs.comparing import HEADER, RESULTS, Comparison
from lfd.runs.config import load_config
from lfd.runs.config_files import overridden
from lfd.runs.folder import RunFolder, refuse_inputs
from lfd.runs.model import AUTO, Model
from lfd.runs.sources import refuse_as_demos


def compare(
    source: list[str],
    /,
    *,
    methods: Annotated[Names, Parameter(alias=("-m", "--method"))] = None,
    align: bool | None = None,
    textbook: bool | None = None,
    overrides: Overrides = (),
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    plot: Picture = None,
    load: LoadOptions = NO_LOAD_OPTIONS,
) -> None:
    """Rank the backends by how they predict held-out demos, and draw them side by side.

    Args:
        source: Files, folders or globs; or a config, whose demos and model are used.
        methods: Some of promp, gmr, gp and dmp; all by default.
        align: Trim idle ends and warp time to a common phase; on by default.
        textbook: Only the methods as their papers have them, or none of those; both by default.
        overrides: An option such as n_basis=20; with a config, model.n_basis=20. Repeat for more.
        output: A folder for compare.csv and compare.png; runs/compare by default, or compare in a
            config's run folder. Or a CSV file for the table alone.
        plot: A PNG, PDF or SVG file for the picture.
    """
    given = {"align": align, "textbook": textbook}
    flags = [f"{key}={value}" for key, value in given.items() if value is not None]
    if path := config_in(source, load):
        config = load_config(path, [*overrides, *(f"model.{each}" for each in flags)])
        recordings, model, home = config.demos, config.model, Path(config.output)
    else:
        recordings, home = load.section(source), Path("runs")
        model = Model.checked(overridden({"method": AUTO}, [*overrides, *flags]), lambda _: "--set")
    files = [plot] if plot else []
    if output and output.suffix.lower() in (".csv", ".png", ".pdf", ".svg"):
        files, output = [output, *files], None
    elif not (output or plot):
        output = home / "compare"
    refuse_inputs(files, recordings.files())
    if output:
        refuse_as_demos([recordings], output.expanduser(), RESULTS)
    done = Comparison.of(recordings.load(), model, methods and option_syntax.names(methods))
    table(HEADER, done.rows())
    if done.ranking[0].n_folds:
        say("Errors are shares of each channel's range. Within 1%, the earlier backend leads.")
    else:
        say("One demo leaves none to hold out. Record more to rank the backends.")
    for file in files:
        done.save(file)
        say(f"Wrote {file}")
    if output:
        with RunFolder(output.expanduser(), recordings.files()).writing(RESULTS) as scratch:
            for name in RESULTS:
                done.save(scratch / name)
        say(f"Wrote {output}: {listed(RESULTS)}")
