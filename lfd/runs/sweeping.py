"""Skills × backends × options: every cell fitted and scored, in parallel, and only once."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from filelock import FileLock, Timeout
from pydantic import Field, ValidationInfo, field_validator

from lfd.errors import LfdError, unknown, warn
from lfd.files import PathLike
from lfd.learning.model_selection import options_for
from lfd.primitives import BACKENDS
from lfd.progress import track
from lfd.runs import cells, workers
from lfd.runs.cells import Cell
from lfd.runs.config_files import read_config
from lfd.runs.folder import RunFolder
from lfd.runs.frames import read_frames
from lfd.runs.model import AUTO, option_names
from lfd.runs.schema import FilePath, Names, OneOrMore, Section, SectionError, absolute, under
from lfd.runs.sources import Source, refuse_as_demos
from lfd.runs.tables import SCORES, score_cells, write_table

MAX_CELLS = 10_000
CELLS = "cells"


class Grid(Section):
    """A sweep's config."""

    skills: Annotated[dict[str, Source], Field(min_length=1)]
    methods: Annotated[Names, Field(min_length=1)] = list(BACKENDS)  # noqa: RUF012
    options: dict[str, Annotated[list[Any], Field(min_length=1), OneOrMore]] = {}  # noqa: RUF012
    jobs: Annotated[int, Field(ge=1)] | None = None
    scheduler: Annotated[str, Field(min_length=1)] | None = None
    plots: bool = True
    output: FilePath

    @field_validator("options")
    @classmethod
    def _resolve_files(cls, options: dict[str, list[Any]], info: ValidationInfo) -> Any:
        """Their paths start from the config's folder, which a worker does not know."""
        resolvers = {"robot": absolute, "frames": read_frames}
        return options | {
            key: [value and resolvers[key](value, info) for value in options[key]]
            for key in options.keys() & resolvers
        }

    def check(self) -> None:
        with under("methods"):
            valid = [n for method in self.methods for n in option_names(method) if n != "method"]
        for key in self.options:
            if key not in valid:
                raise SectionError(unknown("option", key, dict.fromkeys(valid)), "options", key)
        sizes = map(len, [self.skills, self.methods, *self.options.values()])
        if (n_cells := math.prod(sizes)) > MAX_CELLS:
            raise LfdError(f"The sweep has {n_cells:,} cells; the limit is {MAX_CELLS:,}.")

    def cells(self) -> list[Cell]:
        """In the config's order. A backend is not repeated for an option that it lacks."""
        variants = {}
        for method, *values in itertools.product(self.methods, *self.options.values()):
            method, options = method.lower(), dict(zip(self.options, values, strict=True))
            options = options if method == AUTO else options_for(method, options)
            variants[json.dumps([method, options])] = method, options
        return [Cell(skill, *variant) for skill in self.skills for variant in variants.values()]


class Sweep(NamedTuple):
    """A finished sweep."""

    folder: Path
    cells: list[Cell]


def sweep(path: PathLike, overrides: Sequence[str] = ()) -> Sweep:
    """Run the sweep in a file, after overrides such as ``"jobs=4"``; finished cells are kept."""
    grid = read_config(Grid, path, overrides)
    folder, names = Path(grid.output), ["summary.csv", *(["summary.png"] if grid.plots else [])]
    # A skill whose files cannot be found fails in its own cells.
    found = (source for source in grid.skills.values() if _exists(source))
    refuse_as_demos(found, folder, [*names, f"{CELLS}/model.h5"])
    with _lock_folder(folder / CELLS), RunFolder(folder, [path]).writing(names) as scratch:
        results = _run(grid, folder / CELLS)
        _summarise(results, scratch / "summary.csv")
        if grid.plots:
            _draw(results, scratch / "summary.png")
    return Sweep(folder, results)


def _exists(source: Source) -> bool:
    try:
        return bool(source.files())
    except LfdError:
        return False


def _run(grid: Grid, store: Path) -> list[Cell]:
    results: list[Cell] = []
    places: dict[str, int] = {}
    jobs = {}
    for skill, group in itertools.groupby(grid.cells(), lambda cell: cell.skill):
        try:
            demos = grid.skills[skill].load()
        except LfdError as error:
            results += [replace(cell, failure=error) for cell in group]
            continue
        data = cells.digest(demos)
        for cell in group:
            name = f"{cell.stem(data)}.h5"
            if scores := cells.load_scores(store / name):
                results.append(replace(cell, scores=scores, model=store / name, resumed=True))
            else:
                places[name], jobs[name] = len(results), (demos, cell.settings)
                results.append(cell)
    if grid.scheduler:
        finished = workers.run_on_cluster(cells.work, jobs, grid.scheduler)
    else:
        finished = workers.run_on_cores(cells.work, jobs, grid.jobs)
    for (name, result), _ in zip(finished, track(range(len(jobs)), "Sweeping"), strict=True):
        cell = results[places[name]]
        if isinstance(result, LfdError):
            results[places[name]] = replace(cell, failure=result)
        else:
            fitted, scores, notes = result
            cells.store(store / name, cell, fitted, scores)
            results[places[name]] = replace(cell, scores=scores, model=store / name)
            for note in notes:
                warn(f"{cell.skill}: ", note)
    return results


@contextmanager
def _lock_folder(store: Path) -> Iterator[None]:
    """A second sweep on a folder waits for the first, and then finds its cells done."""
    lock = FileLock(store / ".lfd-sweep-lock")
    try:
        store.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            warn(f"Another sweep is writing to {store.parent}; waiting for it.")
            lock.acquire()
    except OSError as error:
        raise LfdError(f"Cannot write to {store.parent}: {error.strerror or error}.") from error
    try:
        for leftover in store.glob(".*.partial.*"):  # of a sweep that was killed
            leftover.unlink()
        yield
    finally:
        lock.release()


def _summarise(results: Sequence[Cell], path: Path) -> None:
    options = list(dict.fromkeys(key for cell in results for key in cell.options))
    rows = [
        [
            cell.skill,
            cell.method,
            *map(cell.options.get, options),
            *score_cells(cell.scores),
            cell.model and f"{CELLS}/{cell.model.name}",
            cell.failure and str(cell.failure),
        ]
        for cell in results
    ]
    write_table(path, ["skill", "method", *options, *SCORES, "model", "failure"], rows)


def _draw(results: Sequence[Cell], path: Path) -> None:
    from lfd.plotting import plot_grid, save_plot

    skills = list(dict.fromkeys(cell.skill for cell in results))
    n_variants = len(results) // len(skills)
    errors = [cell.scores.via_error if cell.scores else None for cell in results]
    table = [errors[first::n_variants] for first in range(n_variants)]
    variants = [cell.variant for cell in results[:n_variants]]
    save_plot(path, plot_grid, table, variants, skills, title="Via-point error, in shares of range")
