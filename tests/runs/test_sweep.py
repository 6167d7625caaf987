import csv
import json
import multiprocessing
import os
import shutil
import socket
import time
from pathlib import Path

import numpy as np
import pytest

import lfd
from lfd import LfdError, cli
from lfd.runs import cells, sweep, workers
from lfd.safe_yaml import dump_yaml

LETTER = Path(__file__).parents[2] / "demos_data" / "letter"


@pytest.fixture
def write_grid(tmp_path):
    """Write a sweep over copies of three demos, whose folder is ``tmp_path / "out"``."""
    (tmp_path / "demos").mkdir()
    for file in LETTER.glob("*_[123].csv"):
        shutil.copy(file, tmp_path / "demos")

    def write(**sections):
        data = {
            "skills": {"letter": "demos"},
            "methods": ["promp", "gmr"],
            "options": {"n_basis": [8, 16]},
            "jobs": 1,
            "plots": False,
            "output": "out",
        }
        (tmp_path / "grid.yaml").write_text(dump_yaml(data | sections), "utf-8")
        return tmp_path / "grid.yaml"

    return write


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def errors(done):
    return [[cell.scores.error, cell.scores.log_likelihood] for cell in done.cells]


def test_each_cell_is_fitted_and_scored_as_it_would_be_alone(write_grid, tmp_path):
    done = sweep(write_grid())

    rows, demos = summary(done.folder), lfd.load_demos(tmp_path / "demos")
    cells = [(row["method"], row["n_basis"]) for row in rows]
    assert cells == [("promp", "8"), ("promp", "16"), ("gmr", "")]
    assert float(rows[1]["via_error"]) == lfd.evaluate(demos, n_basis=16).via_error
    assert lfd.load_primitive(done.folder / rows[0]["model"]).basis(0.5).shape == (1, 8)


def test_only_what_is_new_changed_or_damaged_is_done_again(write_grid, tmp_path):
    def resumed(**sections):
        return [cell.resumed for cell in sweep(write_grid(**sections)).cells]

    first = sweep(write_grid())
    assert resumed() == [True, True, True]
    assert resumed(options={"n_basis": [8, 17]}) == [True, False, True]
    assert resumed(skills={"letter": {"source": "demos", "scale": 2}}) == [False] * 3

    first.cells[0].model.write_bytes(b"cut")
    first.cells[1].model.with_suffix(".json").write_text("[")
    assert resumed() == [False, False, True]

    demo = tmp_path / "demos" / "synthetic_1.csv"
    before = demo.stat()
    demo.write_text(demo.read_text().replace("0.11", "0.12", 1))
    os.utime(demo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert resumed() == [False] * 3


def test_a_failing_cell_is_reported_and_loses_no_other(write_grid, tmp_path, capsys):
    grid = write_grid(skills={"gone": "nowhere", "letter": "demos"}, options={"n_basis": [-1, 8]})

    assert cli.main(["sweep", grid]) == 1

    failures = [row["failure"] for row in summary(tmp_path / "out")]
    assert all("nowhere" in failure for failure in failures[:3])
    assert "n_basis" in failures[3]
    assert failures[4:] == ["", ""]
    assert "failed: letter, promp n_basis=-1: " in capsys.readouterr().err


def test_a_workers_warning_reaches_the_user(write_grid, tmp_path):
    demo = tmp_path / "demos" / "synthetic_1.csv"
    lines = demo.read_text().splitlines(keepends=True)
    demo.write_text("".join(lines[:60] + lines[110:]))

    with pytest.warns(lfd.LfdWarning, match="letter: .*synthetic_1.csv"):
        sweep(write_grid(methods="dmp", options={}))


def test_a_fault_or_a_dead_worker_costs_only_its_own_job():
    def work(number):
        return os._exit(1) if number == 2 else 6 // number

    results = dict(workers.run_on_cores(work, {str(n): (n,) for n in (0, 1, 2, 3, 6)}, 2))

    assert [results[name] for name in "136"] == [6, 2, 1]
    assert "ZeroDivisionError" in str(results["0"])
    assert "died" in str(results["2"])


def test_processes_and_a_cluster_give_the_same_results(write_grid):
    distributed = pytest.importorskip("distributed")
    grid = write_grid(options={"n_basis": [8]})
    alone, parallel = sweep(grid), sweep(grid, ["jobs=2", f"output={grid.parent / 'two'}"])

    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        there = [f"scheduler={cluster.scheduler_address}", f"output={grid.parent / 'dask'}"]
        remote = sweep(grid, [*there, "options.n_basis=[8, -1]"])
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 3

    assert "n_basis" in str(remote.cells.pop(1).failure)
    assert np.array(errors(parallel)) == pytest.approx(np.array(errors(alone)), rel=1e-9)
    assert np.array(errors(remote)) == pytest.approx(np.array(errors(alone)), rel=1e-9)


def test_a_scheduler_that_does_not_answer_is_an_error(write_grid, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "CONNECTING", 0.1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and not listened on
        with pytest.raises(LfdError, match="Cannot reach a Dask scheduler"):
            sweep(write_grid(scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}"))


@pytest.fixture
def fork():
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("needs fork")
    return multiprocessing.get_context("fork").Process


def test_a_sweep_that_is_killed_leaves_whole_files_and_resumes(write_grid, tmp_path, fork):
    grid = write_grid(options={"n_basis": [8, 10, 12, 14, 16]})
    began = time.monotonic()
    expected = errors(sweep(grid, [f"output={tmp_path / 'whole'}"]))
    seconds = time.monotonic() - began

    for share in np.random.default_rng(0).uniform(0.05, 0.5, 8):
        process = fork(target=sweep, args=(grid,))
        process.start()
        process.join(share * seconds)
        process.kill()
        process.join()
        for file in (tmp_path / "out").glob("cells/[!.]*"):
            lfd.load_primitive(file) if file.suffix == ".h5" else json.loads(file.read_text())

    assert errors(sweep(grid)) == expected
    assert not list((tmp_path / "out").rglob("*partial*"))


@pytest.mark.filterwarnings("ignore:Another sweep")
def test_two_sweeps_at_once_do_each_cell_once(write_grid, tmp_path, fork, monkeypatch):
    def work(*job, work=cells.work):
        with (tmp_path / "log").open("a") as log:
            log.write("x")
        return work(*job)

    monkeypatch.setattr(cells, "work", work)
    grid = write_grid()
    both = [fork(target=sweep, args=(grid,)) for _ in range(2)]

    for step in ("start", "join"):
        for process in both:
            getattr(process, step)()

    assert [process.exitcode for process in both] == [0, 0]
    assert (tmp_path / "log").read_text() == "xxx"
    assert len(summary(tmp_path / "out")) == 3


def test_names_stay_text_and_inside_the_folder(write_grid, tmp_path):
    names = ["=1+1", "$x^$", "<b>", "../x", "__/x", "@a,\n-b", "𝔁" * 200]
    grid = write_grid(skills=dict.fromkeys(names, "demos"), methods="dmp", options={}, plots=True)
    before = set(tmp_path.rglob("*"))

    done = sweep(grid)

    assert all(done.folder in (file, *file.parents) for file in set(tmp_path.rglob("*")) - before)
    assert len({cell.model for cell in done.cells}) == len(names)
    shown = [row["skill"] for row in summary(done.folder)]
    assert shown == ["'=1+1", *names[1:5], "'@a,\n-b", names[6]]


def test_a_users_file_is_never_replaced(write_grid, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "summary.csv").write_text("mine")

    with pytest.raises(LfdError, match="did not write"):
        sweep(write_grid())


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"options": {"n_bases": [3]}}, r"line \d+, options.n_bases.*Did you mean 'n_basis'"),
        ({"methods": ["gp"]}, "Unknown option 'n_basis'"),
        ({"options": {"method": ["gp"]}}, "Unknown option 'method'"),
        ({"methods": ["prop"]}, "Did you mean 'promp'"),
        ({"options": {"n_basis": [*range(200)], "modes": [*range(200)]}}, "limit is 10,000"),
        ({"skills": {}}, "skills"),
        ({"output": "demos"}, "read as demos"),
    ],
)
def test_mistakes_are_found_before_any_work(write_grid, sections, message):
    with pytest.raises(LfdError, match=message):
        sweep(write_grid(**sections))


def test_a_sweep_tries_the_textbook_forms_and_reads_files_beside_its_config(write_grid, tmp_path):
    (tmp_path / "scenes.yaml").write_text("[{pen: [0, 0]}, {pen: [0, 0]}, {pen: [0, 0]}]")
    options = {"textbook": [False, True], "frames": ["scenes.yaml"]}
    done = sweep(write_grid(methods=["promp"], options=options, jobs=1)).cells

    skills = [lfd.load_primitive(cell.model) for cell in done]
    assert [bool(skill.likeliest.choices.get("textbook")) for skill in skills] == [False, True]
    assert all(skill.likeliest.framing.names == ("pen",) for skill in skills)
