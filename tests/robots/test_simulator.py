from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import lfd
from lfd import InfeasibleError, LfdError, LfdWarning
from lfd.robots import Kinematics, SimulatedArm, replay
from lfd.robots.scene import CUBE, TARGET, pick_and_place
from lfd.robots.teacher import demonstrate
from tests.robots.fakes import reach

DEMOS = Path(__file__).parents[2] / "demos_data/arm_pick_place"
URDF = """<robot name="spinner"><link name="base"/>
  <link name="disc"><collision><geometry><mesh filename="package://gone/disc.stl"/></geometry>
  </collision></link>
  <joint name="spin" type="continuous"><parent link="base"/><child link="disc"/>
  <axis xyz="0 0 1"/><limit effort="10" velocity="3"/></joint></robot>"""


@pytest.fixture(scope="module")
def demos():
    return lfd.load_demos(DEMOS)


def test_the_example_demos_are_what_the_teacher_records(demos):
    for stored, fresh in zip(demos, demonstrate(), strict=True):
        np.testing.assert_allclose(fresh.position, stored.position, atol=2e-3)


def test_a_replayed_demo_is_tracked_closely_and_so_is_a_replay_of_that_replay(demos):
    motion = demos[0]
    for _ in range(2):  # the second has the gripper's measured opening, not its command
        arm = SimulatedArm()

        done = replay(motion, arm)

        assert done.tracking_error < 0.005
        assert arm.locate() == pytest.approx(TARGET, abs=0.01)
        motion = done.measured


def test_the_cube_stays_in_the_grip_through_a_motion_that_leaves_the_gripper_out(demos):
    arm, demo = SimulatedArm(), demos[0]
    replay(lfd.Trajectory(demo.time[:180], demo.position[:180], demo.channels), arm)

    for start, goal in [(0.0, 0.6), (0.6, -0.6), (-0.6, 0.0)]:
        replay(reach(start, goal, channels=["joint1"]), arm)

    assert arm.locate()[2] > 0.08


@pytest.mark.parametrize("method", ["promp", "gmr", "gp", "dmp"])
def test_a_skill_carries_the_cube_between_places_outside_the_demonstrated_area(method, demos):
    skill, arm = lfd.fit(demos, method), SimulatedArm()
    for offset in np.array([[0.1, -0.1, 0], [-0.11, 0.08, 0]]):
        arm.reset()
        arm.put(CUBE + offset)

        replay(skill, arm, via=pick_and_place(skill, CUBE + offset, TARGET - offset))

        assert np.linalg.norm(arm.locate() - (TARGET - offset)) < 0.02


def test_a_motion_into_the_table_is_refused_before_anything_moves():
    arm = SimulatedArm()

    with pytest.raises(InfeasibleError, match="would hit table"):
        replay(reach(-0.3, 1.2, channels=["joint2"]), arm)

    assert arm.monotonic() == 0


def test_a_skill_may_touch_as_deeply_as_its_mean_but_no_deeper():
    skill = lfd.fit([reach(-0.3, 0.62, channels=["joint2"])])
    with pytest.raises(InfeasibleError, match="would hit table"):
        replay(lfd.reproduce(skill), dry_run=True)

    replay(skill, dry_run=True)
    with pytest.raises(InfeasibleError, match="would hit table"):
        replay(skill, goal=[0.7], dry_run=True)


def test_a_lead_in_through_the_table_is_refused():
    arm = SimulatedArm()
    arm.reset({"joint1": 2.5, "joint2": 1.0})  # low down, beside the table

    with pytest.raises(InfeasibleError, match=r"straight way .* would hit table"):
        replay(reach(-2.5, -2.4, channels=["joint1"]), arm)


def test_a_urdfs_continuous_joint_runs_on_from_its_present_turn(tmp_path):
    (tmp_path / "spinner.urdf").write_text(URDF)
    with pytest.warns(LfdWarning, match="disc.stl"):
        arm = SimulatedArm(tmp_path / "spinner.urdf")
    arm.reset([4 * np.pi])

    done = replay(reach(0.0, 2 * np.pi, seconds=5, channels=["spin"]), arm)

    assert done.measured.position[[0, -1], 0] == pytest.approx([4 * np.pi, 6 * np.pi], abs=2e-3)


@pytest.mark.parametrize("name", ["panda_description/urdf/panda", "ur_description/urdf/ur5_robot"])
def test_published_urdfs_follow_a_cartesian_line(name):
    try:
        files = metadata.files("example-robot-data")
    except metadata.PackageNotFoundError:
        pytest.skip("example-robot-data is not installed")
    path = next(file.locate() for file in files if file.match(f"{name}.urdf"))
    arm = SimulatedArm(path)

    done = replay(reach([0.5, -0.2, 0.3], [0.4, 0.2, 0.4], channels=list("xyz")), arm)

    assert done.tracking_error < 0.005
    assert list(Kinematics(path).pose(arm.read()).values())[:3] == pytest.approx(
        [0.4, 0.2, 0.4], abs=1e-3
    )


@pytest.mark.parametrize("text", ["", "<robot", "<mujoco/>", "<robot name='a'><link/></robot>"])
def test_a_broken_description_is_a_clear_error(text, tmp_path):
    (tmp_path / "arm.urdf").write_text(text)

    with pytest.raises(LfdError, match=r"arm\.urdf"):
        SimulatedArm(tmp_path / "arm.urdf")


def test_a_film_shows_the_motion(tmp_path):
    replay(reach(0.0, 0.3, seconds=0.6, channels=["joint1"]), video=tmp_path / "film.gif")

    with Image.open(tmp_path / "film.gif") as gif:
        first = np.array(gif.convert("L"), dtype=float)
        gif.seek(gif.n_frames - 1)
        assert np.mean(np.abs(np.array(gif.convert("L")) - first) > 30) > 0.005
