import io
import runpy
import sys
from pathlib import Path

import pytest

import lfd
from lfd.cli import main
from tests.robots.fakes import reach

ROOT = Path(__file__).parents[2]
DEMOS = ROOT / "demos_data/arm_pick_place"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    lfd.save_demos(reach(0.0, 0.5), "a.csv")


def test_the_script_replays_a_demo_and_records_what_the_arm_did(monkeypatch, capsys):
    words = [str(DEMOS), "--demo", "3", "--record", "did.h5", "--headless"]
    monkeypatch.setattr(sys, "argv", ["replay_demo.py", *words])

    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(ROOT / "scripts/replay_demo.py", run_name="__main__")

    did, demo = lfd.load_demos("did.h5")[0], lfd.load_demos(DEMOS)[3]
    assert "Tracking error" in capsys.readouterr().out
    assert did.position[-1] == pytest.approx(demo.position[-1], abs=0.005)
    assert did.position[:, -1].min() == pytest.approx(0.04, abs=0.002)  # it held the cube


def test_a_model_is_replayed_to_a_new_goal():
    lfd.save_primitive(lfd.fit(lfd.load_demos(DEMOS)), "model.h5")
    words = ["model.h5", "--goal", "joint1=0.5", "--record", "did.csv", "--headless"]

    assert main(["replay", *words, "--cube", "0.7,0.5"]) == 0

    assert lfd.load_demos("did.csv")[0].position[-1, 0] == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize(
    ("words", "typed", "moves"),
    [([], "y\n", True), ([], "n\n", False), ([], "", False), (["--yes"], "", True)],
)
def test_a_users_driver_is_asked_about_first(words, typed, moves, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    robot = ["--robot", "tests.robots.fakes:FakeArm"]

    code = main(["replay", "a.csv", *robot, "--record", "did.csv", *words])

    assert (code, Path("did.csv").exists()) == ((0, True) if moves else (2, False))


def test_a_driver_in_the_working_folder_is_found_and_closed():
    Path("lab_arm.py").write_text(
        "from pathlib import Path\nfrom tests.robots.fakes import FakeArm\n"
        "def connect(): return FakeArm(close=Path('closed').touch)"
    )

    assert main(["replay", "a.csv", "--robot", "lab_arm:connect", "--dry-run"]) == 0
    assert Path("closed").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no joint a"),
        (["--robot", "panda"], "module:factory"),
        (["--robot", "no_such_driver:Arm"], "No module named"),
        (["--robot", "missing.urdf"], "no file missing.urdf"),
        (["--demo", "1"], "from 0 to 0"),
        (["--names", "joint4"], "above its upper limit"),
        (["--names", "joint1", "--via", "phase=0.5,joint1=1"], "takes no via"),
        (["--names", "joint1", "--video", "film.mp4"], ".gif"),
    ],
)
def test_a_mistake_is_one_clear_message(words, message, capsys):
    assert main(["replay", "a.csv", "--headless", *words]) == 2
    assert message in capsys.readouterr().err
