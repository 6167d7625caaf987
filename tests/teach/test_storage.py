"""What the page writes, and opening it again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import lfd
from lfd.cli import main
from lfd.teach import Opened, Session
from tests.teach.gestures import distance, drag, drag_a_new_via, path_of, record, reopen

KINDS = ["pick_place", "letter", "millimetres", "arm_pick_place"]
OLD = Path(__file__).with_name("taught-0.1.0")

pytestmark = pytest.mark.filterwarnings("ignore::lfd.LfdWarning")  # of takes that differ


def in_folder(folder):
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("take-*.csv"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_skill_trains_and_opens_to_the_motion_on_the_page(session, examples, kind):
    session.open(Opened.of(examples[kind]))
    session.choose(method := ["promp", "gmr", "gp", "dmp"][KINDS.index(kind)])
    drag_a_new_via(session)
    session.add_obstacle()
    session.move_object("cube", (0.45, -0.22, 0.0))
    model, shown = session.state.model, path_of(session)
    assert distance(session, session.state.setup.obstacles[0].place) > 0.04 - 1e-4

    folder = session.save()
    folder = folder.rename(folder.with_name("somewhere else"))
    config = str(folder / "config.yaml")
    assert main(["train", config, "--set", "plots=false", "--set", "evaluate=false"]) == 0

    saved = lfd.load_demos(folder / "motion.csv")[0]
    assert saved.channels == examples[kind].channels
    assert max(distance(session, place) for place in model.line(saved)[::20]) < 0.002
    name = "joints.csv" if kind == "pick_place" else "motion.csv"
    assert (folder / "run" / name).read_text() == (folder / name).read_text()

    session.open(Opened())
    session.choose("promp")
    reopen(session, folder)
    assert session.state.method == method
    assert path_of(session) == pytest.approx(shown, abs=1e-3)


def test_the_output_folder_or_a_config_opens_as_the_newest_skill(reaching):
    reaching.save()
    via = drag_a_new_via(reaching)
    folder = reaching.save()

    for path in (folder.parent, folder / "config.yaml"):
        reopen(reaching, path)
        assert len(reaching.state.demos) == 3
        assert reaching.state.setup.vias[0].place == pytest.approx(via.place, abs=1e-4)


@pytest.mark.parametrize(("name", "n_obstacles"), [("skill-1", 1), ("skill-2", 0)])
def test_skills_that_0_1_0_saved_open_with_their_request(session, name, n_obstacles):
    reopen(session, OLD / name)

    setup = session.state.setup
    assert len(setup.obstacles) == n_obstacles
    assert setup.vias[0].place == pytest.approx((0.5, 0.05, 0.3), abs=1e-3)
    assert distance(session, setup.vias[0].place) < 0.002


def test_a_reopened_folder_of_takes_holds_the_set_that_is_listed(session, tmp_path):
    folder = shutil.copytree(OLD / "takes-1", tmp_path / "mine")
    reopen(session, folder)
    assert [demo.used for demo in session.state.demos] == [True, False, False]  # 3 never moved

    for _ in range(2):  # a double click
        session.use_demo(0, used=False)
    assert record(session, (0.5, 0.1, 0.2)).parent == folder
    session.use_demo(1, used=True)

    aside = ["left-out/take-01.csv", "left-out/take-03.csv"]
    assert in_folder(folder) == [*aside, "take-02.csv", "take-04.csv"]
    assert len(session.state.model.demos) == 2
    for _ in range(3):
        session.undo()
    assert in_folder(folder) == [*(f"left-out/take-0{n}.csv" for n in (2, 3, 4)), "take-01.csv"]


@pytest.mark.parametrize("files", [{"take-1.csv": 1, "run.csv": 1}, {"take-1.csv": 2}])
def test_recordings_that_are_only_named_like_takes_open_whole(session, examples, tmp_path, files):
    for name, n_demos in files.items():
        lfd.save_demos(examples["pick_place"][:n_demos], tmp_path / name)
    reopen(session, tmp_path)
    session.use_demo(0, used=False)

    assert len(session.state.demos) == 2
    assert {file.name for file in tmp_path.iterdir()} == files.keys()


def test_a_take_near_the_base_reopens_as_recorded_and_one_left_out_stays_out(session):
    session.start_take()
    drag(session, (0.3, 0.0, 0.5), (0.13, 0.0, 0.55), (0.5, 0.1, 0.2))
    folder = session.finish_take().parent
    shown = path_of(session)

    reopen(session, folder)
    assert path_of(session) == pytest.approx(shown, abs=1e-4)
    session.use_demo(0, used=False)
    reopen(session, folder)
    assert session.state.model is None


def test_ctrl_c_keeps_a_take_and_sets_aside_one_that_never_moved(tmp_path):
    for places in ([], [(0.4, -0.1, 0.3)]):
        session = Session(tmp_path)
        session.start_take()
        session.advance(1.0)
        drag(session, *places)
        session.close()

    assert in_folder(tmp_path) == ["takes-1/left-out/take-01.csv", "takes-2/take-01.csv"]
    end = lfd.load_demos(tmp_path / "takes-2")[0].position[-1, :3]
    assert end == pytest.approx(np.array([0.4, -0.1, 0.3]), abs=0.003)


def test_files_that_are_there_are_never_touched(reaching):
    folder = reaching.storage.folder
    theirs = [folder / name for name in ("skill-1/config.yaml", "skill-2", "takes-1/take-01.csv")]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")

    assert [reaching.save().name, reaching.save().name] == ["skill-3", "skill-4"]
    assert record(reaching, (0.5, 0.1, 0.2)).parent.name == "takes-2"
    assert {file.read_text() for file in theirs} == {"mine"}


def test_a_folder_that_cannot_be_written_is_found_before_the_take(session):
    session.storage.folder.write_text("a file")
    with pytest.raises(lfd.LfdError, match="Cannot write"):
        session.start_take()
    assert not session.take
