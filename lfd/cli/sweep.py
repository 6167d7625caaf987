"""``lfd sweep``."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lfd.cli.hints import as_keys
from lfd.cli.options import Folder, Overrides, with_output
from lfd.cli.terminal import complain, say, table
from lfd.runs import sweeping
from lfd.runs.tables import SCORES, score_cells


def sweep(
    config: Path,
    /,
    *,
    jobs: Annotated[int | None, Parameter(alias="-j")] = None,
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    overrides: Overrides = (),
    output: Folder = None,
) -> int:
    """Fit and score skills, backends and options in parallel. Exits with 1 if a cell fails.

    Args:
        config: The YAML file.
        jobs: How many processes to use; one for each core by default.
        scheduler: A Dask scheduler to run on, such as tcp://127.0.0.1:8786.
        overrides: Replaces a value of the config, as in methods=gp. Repeat for more.
        output: The sweep's folder, in place of the config's.
    """
    given = {"jobs": jobs, "scheduler": scheduler}
    changes = [f"{key}={value}" for key, value in given.items() if value is not None]
    folder, cells = sweeping.sweep(config, with_output([*overrides, *changes], output))
    rows = [[cell.skill, cell.variant, *score_cells(cell.scores)] for cell in cells if cell.scores]
    if rows:
        table(["skill", "model", *SCORES], rows)
    for cell in cells:
        if cell.failure:
            complain("failed", f"{cell.skill}, {cell.variant}: {as_keys(cell.failure)}")
    kept, failed = sum(cell.resumed for cell in cells), len(cells) - len(rows)
    say(f"{len(cells)} cells, {kept} done before, {failed} failed. Wrote {folder / 'summary.csv'}")
    return 1 if failed else 0
