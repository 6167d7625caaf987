import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sys

import pytest

import lfd
from lfd import LfdError
from lfd.runs import train
from lfd.runs.example import write_demos


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def visible(folder):
    return sorted(file.name for file in folder.glob("[!.]*"))


def test_a_new_run_replaces_its_own_results_and_keeps_the_users_files(write_config, tmp_path):
    out = train(write_config()).folder
    (out / "notes.txt").write_text("mine")

    train(write_config(reproductions={"plain": None}))

    assert visible(out) == ["config.yaml", "metrics.json", "model.h5", "notes.txt", "plain.csv"]


@pytest.mark.parametrize("ran_before", [False, True])
def test_a_file_that_the_user_wrote_or_edited_is_never_replaced(write_config, tmp_path, ran_before):
    (out := tmp_path / "out").mkdir()
    if ran_before:
        train(write_config())
    (out / "higher.csv").write_text("mine")

    with pytest.raises(LfdError, match=r"higher\.csv, which a run did not write"):
        train(write_config())
    train(write_config(reproductions={}))
    assert (out / "higher.csv").read_text() == "mine"


def test_a_link_in_the_folder_is_not_written_through(write_config, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "model.h5").symlink_to(tmp_path / "elsewhere")

    with pytest.raises(LfdError, match=r"model\.h5"):
        train(write_config())
    assert not (tmp_path / "elsewhere").exists()


def test_an_earlier_result_that_is_now_an_input_survives(write_config):
    motion = train(write_config()).folder / "higher.csv"
    before = motion.read_bytes()

    with pytest.raises(LfdError, match="is an input"):
        train(write_config(demos="out/higher.csv"))
    train(write_config(demos="out/higher.csv", reproductions={}))
    assert motion.read_bytes() == before


@pytest.mark.parametrize(
    ("source", "output"), [("d/letter", "d/letter"), ("d/letter/*.csv", "d/letter"), ("d", "d/out")]
)
def test_results_never_land_among_the_demos(write_config, tmp_path, source, output):
    write_demos("letter", tmp_path / "d")

    with pytest.raises(LfdError, match="read as demos next time"):
        train(write_config(demos=source, output=output))


def test_a_failed_run_leaves_the_previous_results_whole(write_config):
    before = contents(out := train(write_config()).folder)
    reproductions = {"higher": {"duration": 9}, "bad": {"goal": {"zz": 1}}}

    with pytest.raises(LfdError, match=r"reproductions\.bad: Unknown channel 'zz'"):
        train(write_config(reproductions=reproductions))
    assert contents(out) == before


def test_a_full_disk_leaves_the_previous_results_whole(write_config, monkeypatch):
    before, copy = contents(out := train(write_config()).folder), shutil.copyfile

    def filling(source, target):
        if source.name == "model.h5":
            raise OSError(28, "No space left on device")
        return copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", filling)
    with pytest.raises(LfdError, match="No space left"):
        train(write_config(model="gp"))
    assert contents(out) == before


def test_odd_names_stay_text_and_inside_the_folder(write_config, tmp_path):
    names = ["=1+1", "$x^$", "<b>", "../x", str(tmp_path / "y"), ""]
    demos = {"source": "d/letter", "names": ["$x^$", "../x"]}
    write_demos("letter", tmp_path / "d")

    run = train(write_config(demos=demos, reproductions=dict.fromkeys(names)))

    assert visible(tmp_path) == ["d", "out", "run.yaml"]
    assert visible(run.folder) == sorted(run.files)
    assert list(json.loads((run.folder / "metrics.json").read_text())["reproductions"]) == names
    assert lfd.load_demos(run.folder / "=1+1.csv").channels == ("$x^$", "../x")


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    slow = ["lfd.learning", "lfd.loaders.tables.delimited", "dtaidistance", "h5py"]
    context.set_forkserver_preload([__name__, *slow])
    return context


def train_until_killed(config, n_changes, scratch):
    """Die, with no clean-up, just before one of the changes to the run folder."""
    os.environ["TMPDIR"], left = str(scratch), itertools.count(n_changes, -1)

    def hook(event, arguments):
        changes = event in ("os.rename", "os.remove", "shutil.copyfile", "os.rmdir")
        if changes and str(config.parent / "out") in str(arguments) and not next(left):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    train(config)


def test_after_a_kill_at_any_step_every_file_opens_and_the_next_run_works(
    write_config, tmp_path, processes
):
    old = write_config(evaluate=False)
    new = write_config("new.yaml", model="dmp", reproductions={"other": None}, evaluate=False)

    for n_changes in itertools.count():
        out = train(old).folder
        assert visible(out) == ["config.yaml", "higher.csv", "metrics.json", "model.h5"]
        process = processes.Process(target=train_until_killed, args=(new, n_changes, tmp_path))
        process.start()
        process.join()

        lfd.load_primitive(out / "model.h5")
        assert all(json.loads(file.read_text()) for file in out.rglob("*.json"))
        assert all(lfd.load_demos(file) for file in out.rglob("*.csv"))
        if process.exitcode != -signal.SIGKILL:
            break
    assert (process.exitcode, n_changes > 8) == (0, True)


def test_runs_at_once_leave_the_whole_results_of_one(write_config, tmp_path, processes):
    methods = ["gp", "gmr", "promp"]
    configs = [write_config(f"{m}.yaml", model=m, reproductions={m: None}) for m in methods]
    runs = [processes.Process(target=train, args=(config,)) for config in configs]

    for step in ("start", "join"):
        for run in runs:
            getattr(run, step)()

    winner = lfd.load_primitive(tmp_path / "out" / "model.h5").method
    assert [run.exitcode for run in runs] == [0, 0, 0]
    assert [file.stem for file in (tmp_path / "out").glob("*.csv")] == [winner]
    assert f"method: {winner}" in (tmp_path / "out" / "config.yaml").read_text()
