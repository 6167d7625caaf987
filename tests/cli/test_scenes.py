"""Modes, frames, blends and chains from the command line and from a config."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import lfd
from lfd import plotting
from lfd.safe_yaml import dump_yaml
from tests.scenes import reaches, round_a_post
from tests.tasks import acts, presses, task

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _reaches(tmp_path):
    """``reaches.h5``, and ``a.h5`` with frames."""
    lfd.save_demos(reaches(2)[0], tmp_path / "reaches.h5")
    lfd.save_primitive(lfd.fit(reaches(2)[0], frames="ends"), tmp_path / "a.h5")


def ends(file):
    return lfd.load_primitive(file).predict([0, 1]).mean


def test_inspect_says_which_demos_went_where(run):
    lfd.save_demos(round_a_post(), "post.h5")
    run("fit post.h5 -o two.h5")
    run("fit post.h5 -o one.h5 --modes 1")

    assert "from demos 3, 4, 5" in run("inspect two.h5")
    assert "Mode 2" not in run("inspect one.h5")


@pytest.mark.parametrize("frames", ["ends", "home=start,goal=goal", "frames.yaml"])
def test_a_skill_is_fitted_with_frames_and_reproduced_in_a_new_scene(run, frames):
    poses = [(s["target"].origin.tolist(), s["target"].rotation.tolist()) for s in reaches(2)[1]]
    scenes = [{"goal": {"origin": o, "rotation": r}, "table": [0, 0]} for o, r in poses]
    Path("frames.yaml").write_text(dump_yaml(scenes))
    run(f"fit reaches.h5 -o b.h5 --frames {frames} --frame-channels x,y")
    run("reproduce b.h5 -o out.csv --frames goal=2,-1 goal.rotation=-1")

    assert lfd.load_demos("out.csv")[0].position[-1] == pytest.approx([2, -1], abs=0.01)


@pytest.mark.parametrize(
    "pose",
    [
        "goal=2,1,goal.rotation=3.1415927",
        "goal.origin=2,1 goal.qx=0,goal.qy=0,goal.qz=1,goal.qw=0",
        "'{goal: {origin: [2, 1], rotation: [[-1, 0], [0, -1]]}}'",
    ],
)
def test_every_spelling_of_a_pose_places_alike(run, pose):
    run(f"place a.h5 -o b.h5 --frames {pose}")

    assert "at 2, 1; turned" in run("inspect b.h5")
    assert lfd.load_primitive("b.h5").modes[0].framing.frames["goal"].rotation == pytest.approx(
        -np.eye(2), abs=1e-6
    )


def test_models_are_blended_and_chained(run):
    run("place a.h5 -o b.h5 --frames start=1,0 goal=2,1")
    run("blend a.h5 b.h5 -o even.h5")
    run("blend a.h5 b.h5 -o across.h5 --weights 1,0:0,1")
    run("chain a.h5 b.h5 -o both.h5")
    a, b = ends("a.h5"), ends("b.h5")

    assert ends("even.h5") == pytest.approx((a + b) / 2)
    assert ends("across.h5") == pytest.approx(np.array([a[0], b[1]]))
    assert ends("both.h5") == pytest.approx(np.array([a[0], b[1]]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit reaches.h5 -o b.h5 --frames both", "Expected ends"),
        ("fit reaches.h5 -o b.h5 --frames none.yaml", "none.yaml"),
        ("fit reaches.h5 -o b.h5 --frames cup=cup_*", "Unknown channel"),
        ("place a.h5 -o b.h5 --frames cup=1,2", "Unknown frame"),
        ("place a.h5 -o b.h5 --frames 1,2", "--frames"),
        ("place a.h5 -o b.h5 --frames goal=1,2 goal.rotation=0,0,0,1", "ambiguous"),
        ("place a.h5 -o a.h5 --frames goal=1,2", "a.h5"),
        ("blend a.h5 a.h5 -o b.h5 --weights 1,2,3", "2 skills"),
        ("blend a.h5 a.h5 -o b.h5 --weights a=1", "weights"),
        ("chain a.h5 reaches.h5 -o b.h5", "not an lfd model"),
    ],
)
def test_a_mistake_gets_one_clear_message(run, line, message):
    assert message in run(line, code=2)


def test_the_example_config_places_blends_and_chains(run):
    for folder in ("demos_data/pick_place", "configs"):
        shutil.copytree(ROOT / folder, folder)
    run("train configs/frames.yaml --set plots=false evaluate=false")
    shelf, changed, back = (
        lfd.load_demos(f"runs/frames/{name}.csv")[0].position
        for name in ("onto_a_shelf", "changing_its_mind", "there_and_back")
    )

    assert shelf[-1] == pytest.approx([0.35, 0.4, 0.25], abs=0.002)
    assert changed[-1] == pytest.approx(shelf[-1])
    assert back[-1] == pytest.approx(back[0], abs=0.01)


def test_a_path_is_drawn_with_its_frames():
    from matplotlib.figure import Figure

    skill = lfd.fit(reaches(2)[0], frames={"$home^$": "start", "cup": "goal"})
    ax = plotting.plot_path(lfd.place(skill, {"cup": lfd.Frame([2, 1])}), ax=Figure().subplots())
    ax.figure.draw_without_rendering()

    assert [text.get_text().strip() for text in ax.texts] == ["$home^$", "cup"]
    assert ax.texts[1].get_position() == pytest.approx((2, 1))


@pytest.mark.parametrize("commands", ["'sent_*'", "x=sent_x,y=sent_y,z=sent_z"])
def test_commands_are_named_on_the_command_line(run, commands):
    lfd.save_demos(presses(), "press.h5")
    run(f"fit press.h5 --commands {commands} -o skill.h5")

    assert lfd.load_primitive("skill.h5").predict(0.5).mean[0, 2] == pytest.approx(-0.02, abs=0.002)


def test_frames_are_taken_from_the_grasps_on_the_command_line(run):
    lfd.save_demos(task(scatter=0.03), "picks.h5")
    run("fit picks.h5 --frames grasps -o skill.h5")
    run("reproduce skill.h5 --frames grasp=0.6,-0.2,0.02 -o motion.csv")

    assert acts(lfd.load_demos("motion.csv")[0])[0] == pytest.approx([0.6, -0.2, 0.02], abs=0.003)
