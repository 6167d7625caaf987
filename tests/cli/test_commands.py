import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lfd
from lfd import cli
from lfd.cli import terminal
from lfd.progress import track

ROOT = Path(__file__).parents[2]
DEMOS = ROOT / "demos_data" / "pick_place"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "skill.h5"
    assert cli.main(["fit", DEMOS, "-o", path, "--method", "gmr", "--set", "n_components=7"]) == 0
    return path


def test_help_imports_no_heavy_library():
    code = "import sys, lfd.cli; lfd.cli.main(['--help']); print(*sys.modules)"

    shown = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split()

    assert set(cli.COMMANDS) <= set(shown)
    assert not {"numpy", "pydantic", "yaml", "matplotlib"} & set(shown)


def test_fitting_and_reproducing_import_no_library_that_they_do_not_use(tmp_path):
    fit = ["fit", str(DEMOS), "-o", "skill.h5"]
    reproduce = ["reproduce", "skill.h5", "-o", "motion.csv", "--goal", "z=0.3"]
    code = f"import sys, lfd.cli as c; print(c.main({fit}) + c.main({reproduce}), *sys.modules)"

    shown = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)

    failed, *modules = shown.splitlines()[-1].split()
    assert failed == "0"
    assert not {"scipy", "pandas", "matplotlib", "mujoco", "lfd.control.player"} & set(modules)


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_command_has_help_and_is_in_the_manual(run, command):
    assert f"Usage: lfd {command}" in run(f"{command} --help")
    assert f"`{command}`" in (ROOT / "docs" / "commands.md").read_text("utf-8")


def test_the_example_runs_and_keeps_a_users_edits(run):
    run("demo here")
    config = Path("here/pick_place.yaml")
    assert Path("here/runs/pick_place/higher.png").read_bytes().startswith(b"\x89PNG")
    config.write_text(config.read_text().replace("higher", "mine") + "plots: false\n")

    assert "mine.csv" in run("demo here")


def test_options_give_the_motion_that_python_gives(run, model):
    via = "--via phase=0.3 z=0.35 --via 2.5s:y=0.1"

    run(f"reproduce {model} {via} --goal -0.1,0.3,0.1 --duration 4 -o a.csv")

    points = [lfd.ViaPoint(phase=0.3, position={"z": 0.35})]
    points += [lfd.ViaPoint(time=2.5, position={"y": 0.1})]
    motion = lfd.reproduce(lfd.load_primitive(model), points, goal=[-0.1, 0.3, 0.1], duration=4)
    assert lfd.load_demos("a.csv")[0].position == pytest.approx(motion.position, abs=1e-8)


def test_limits_obstacles_and_a_lead_in_are_options(run, model):
    limits = "--limits velocity=0.2 acceleration=1,lower.z=0.1,jerk=inf"
    obstacle = "--obstacle center=0.55,0,0.3,radius=0.05"
    extras = "--current 0.4 -0.3 0.2 --stiffness 10,20 --plot a.svg"

    run(f"reproduce {model} {limits} {obstacle} {extras} -o a.csv")

    motion = lfd.load_demos("a.csv")[0]
    assert motion.position[0] == pytest.approx([0.4, -0.3, 0.2])
    assert np.abs(motion.velocity).max() < 0.2001
    assert np.linalg.norm(motion.position - [0.55, 0, 0.3], axis=1).min() >= 0.05
    assert {file.name for file in Path().iterdir()} == {"a.csv", "a.stiffness.csv", "a.svg"}


@pytest.mark.usefixtures("_examples")
def test_files_may_follow_options_and_a_run_folder_stands_for_its_model(run):
    run("train --set model.method=gp --set plots=false evaluate=false configs/promp.yaml")

    run("reproduce --goal 0.4 0.3 0.2 runs/promp -o a.csv")

    assert lfd.load_demos("a.csv")[0].position[-1] == pytest.approx([0.4, 0.3, 0.2])
    assert "A gp model" in run("inspect runs/promp")
    assert "6 demos of 3 channels" in run("inspect configs/promp.yaml")


def test_inspect_shows_channels_kinds_and_health(run):
    time = np.delete(np.arange(201), range(100, 120)) / 100
    for name, height in zip("abcd", [1, 1.02, 0.98, -3], strict=True):
        rows = np.c_[time, height * np.sin(time), time > 1.5]
        np.savetxt(f"{name}.csv", rows, delimiter=",", header="time,[red]x,grip", comments="")

    lines = run("inspect .").splitlines()

    assert any(line.split()[:2] == ["[red]x", "plain"] for line in lines)
    assert "grip: switch (0 or 1)" in lines
    assert all(word in lines[-1] for word in ["d.csv", "100 Hz", "up to 0.21 s", "unlike"])
    assert "unlike" not in lines[-2]


def test_inspect_lists_what_an_ambiguous_file_holds(run):
    np.savez("a.npz", left=np.eye(9, 2), right=np.eye(9, 3))

    shown = run("inspect a.npz --rate 10", code=2)

    assert all(word in shown for word in ["left", "right", "--channels"])


def test_inspect_shows_every_choice_of_a_model(run, model):
    shown = [line.split() for line in run(f"inspect {model}").splitlines()]

    assert ["n_components", "7"] in shown
    assert set(lfd.load_primitive(model).modes[0].choices) <= {line[0] for line in shown if line}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian x", "train"),
        ("fit x.csv", "--output"),
        ("fit missing -o a.h5", "no file or folder"),
        ("fit demo.csv -o demo.csv", "is not overwritten"),
        ("fit demo.csv -o a.h5 --method gmm", "--method: Unknown method 'gmm'"),
        ("fit demo.csv -o a.h5 --channels x,w", "'w'"),
        ("fit demo.csv -o a.h5 --rate fast", "--rate"),
        ("reproduce demo.csv -o a.csv", "not an lfd model"),
        ("reproduce skill.h5 -o skill.h5", "is an input"),
        ("reproduce skill.h5 -o a.csv --via zz=1", "Did you mean 'z'"),
        ("reproduce skill.h5 -o a.csv --duration -1", "--duration"),
        ("reproduce skill.h5 -o a.csv --duration 1 --limits velocity=0.1", "velocity limit"),
        ("reproduce skill.h5 -o a.mcap", "-o a.mcap: A ROS format needs limits"),
        ("reproduce skill.h5 -o a.xyz", "a.xyz"),
        ("reproduce skill.h5 -o a.csv --plot a.xyz", "picture format"),
        ("reproduce skill.h5 -o demo.csv/a.csv", "Cannot write"),
        ("reproduce skill.h5 -o a.csv --limits", "--limits requires"),
        ("reproduce skill.h5 -o a.csv --limits '' --rate 10", "after --limits is empty"),
        ("reproduce skill.h5 -o a.csv --goal=", "is empty"),
        ("reproduce skill.h5 -o other.h5", "is a model, and is not overwritten"),
        ("chain skill.h5 other.h5 -o demo.csv", "is not a model, and is not overwritten"),
        (f"fit {DEMOS} -o demo.csv", "is not a model, and is not overwritten"),
        (f"recognize --class {DEMOS} -o skill.h5", "is not a recognizer"),
        ("inspect ~$demo.csv", "names no user"),
        ("train missing.yaml", "Cannot read missing.yaml"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message_and_writes_nothing(run, model, words, message):
    shutil.copy(DEMOS / "synthetic_1.csv", "demo.csv")
    shutil.copy(model, "skill.h5")
    shutil.copy(model, "other.h5")
    before = {file: file.read_bytes() for file in Path().iterdir()}

    shown = run(words, code=2)

    assert shown.startswith("error: ")
    assert message in shown
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_ctrl_c_ends_a_command_quietly(run, monkeypatch):
    def interrupted(**_):
        raise KeyboardInterrupt

    monkeypatch.setattr(lfd, "load_demos", interrupted)

    assert run(f"inspect {DEMOS}", code=130) == "error: Interrupted.\n"


def test_a_repair_is_one_line_and_names_cannot_steer_the_terminal(run):
    Path("\x1b[2Ja.csv").write_text("time,x\n0,0\n1,1\n1,2\n2,3\n3,5\n")

    shown = run("inspect .")

    assert shown.count("warning: ") == 1
    assert "\x1b" not in shown


def test_a_long_loop_gets_a_bar_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "PATIENCE", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")

    with terminal.reporting():
        assert [list(track([n], "Inner")) for n in track([1, 2], "[b]Outer")] == [[1], [2]]

    shown = capsys.readouterr().err
    assert ("[b]Outer" in shown, "Inner" in shown) == (True, False)


@pytest.mark.parametrize("method", ["promp", "gmr", "gp", "dmp"])
@pytest.mark.filterwarnings("ignore:Meeting the goal")  # z ends where it starts, which a DMP scales
def test_a_command_and_a_config_give_the_textbook_model_that_python_gives(run, method):
    source = DEMOS / "*_[123].csv"
    Path("run.yaml").write_text(
        f"{{demos: '{source}', model: {{method: {method}, textbook: true}}, plots: false, "
        "evaluate: false, reproductions: {moved: {goal: {z: 0.125}}}}"
    )
    run(f"fit '{source}' -o a.h5 -m {method} --textbook")
    run("reproduce a.h5 -o a.csv --goal z=0.125")
    run("train run.yaml")
    run("train runs/run/config.yaml -o again")

    demos = lfd.load_demos(source)
    wanted, usual = (
        lfd.reproduce(lfd.fit(demos, method, textbook=form), goal={"z": 0.125}).position
        for form in (True, False)
    )
    assert wanted.shape != usual.shape or not np.allclose(wanted, usual, atol=1e-4)
    for file in ("a.csv", "runs/run/moved.csv", "again/moved.csv"):
        np.testing.assert_allclose(lfd.load_demos(file)[0].position, wanted, atol=1e-6)


def test_convert_overwrites_neither_a_recording_of_its_folder_nor_a_model(run, model):
    shutil.copytree(DEMOS, "takes")

    assert "is an input" in run("convert takes -o takes/synthetic_1.csv", 2)
    assert "is a model" in run(f"convert takes -o {model}", 2)


def test_fit_points_out_objects_that_it_takes_for_the_robot(run):
    shown = run(f"fit {ROOT}/demos_data/move_cube -o a.h5").splitlines()[-1]
    run(f"fit {ROOT}/demos_data/move_cube -o a.h5 {shown.partition('give ')[2]}")

    assert set(lfd.load_primitive("a.h5").likeliest.framing.names) >= {"cube", "tray"}
