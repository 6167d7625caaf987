"""Teaching the arm to move the cube."""

import numpy as np
import pytest

import lfd
from lfd.teach import Opened, Session
from lfd.teach.guide import gripper_label, next_step
from tests.kinematics.arms import urdf
from tests.teach.gestures import EYE, drag, grip, play, record_pick_and_place, reopen, settle


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    return record_pick_and_place(Session(tmp_path_factory.mktemp("taught"))).parent


@pytest.fixture
def taught(session, takes):
    reopen(session, takes)
    return session


def test_the_gripper_snaps_to_the_cube_under_the_pointer_and_the_steps_follow(session):
    steps, cube = [next_step(session).title], np.array([0.5, -0.2, 0.02])
    session.start_take()
    in_front = tuple(cube + 0.1 * (EYE - cube))  # 14 cm off, along the line of sight
    for act in (
        lambda: None,
        lambda: drag(session, in_front),
        lambda: grip(session),
        lambda: drag(session, (0.5, 0.21, 0.03)),
        lambda: grip(session),
        session.finish_take,
    ):
        act()
        session.advance(3.0)  # to read the next one
        steps.append(f"{next_step(session).title[:6]} {gripper_label(session)}")

    assert steps == [
        *("Step 1 of 8", "Step 2 ", "Step 3 at the cube", "Step 4 holding the cube"),
        *("Step 5 holding the cube", "Step 6 at the cube", "Step 7 "),
    ]
    assert session.state.model.demos[0].duration < 8
    keypoints = {kind: place for (_, kind), place in session.motion().keypoints.items()}
    assert keypoints["grasp"] == pytest.approx(cube, abs=0.003)
    assert keypoints["release"] == pytest.approx([0.5, 0.2, 0.02], abs=0.003)


def test_one_take_follows_a_cube_and_a_target_that_move_before_and_during_play(taught):
    taught.move_object("cube", (0.4, -0.3, 0.5))
    taught.move_object("target", (0.6, 0.3, 0.0))
    taught.add_obstacle()

    def move_both():
        taught.move_object("cube", (0.45, -0.22, 0.0))
        taught.move_object("target", (0.55, 0.15, 0.0))

    assert play(taught, move_both).success
    taught.advance(2.0)
    assert taught.cell.cube == pytest.approx([0.55, 0.15, 0.02], abs=0.01)


def test_a_miss_is_called_one(taught):
    outcome = play(taught, lambda: taught.move_object("cube", (-0.1, 0.05, 0.0)))

    assert not outcome.success
    assert "never held the cube" in outcome.text


def test_a_new_obstacle_stops_the_motion_that_was_planned_without_it(taught):
    with pytest.warns(lfd.LfdWarning, match="has stopped"):
        assert play(taught, taught.add_obstacle) is None


def test_a_take_that_grips_beside_the_cube_is_left_out(session):
    session.start_take()
    drag(session, (0.5, 0.0, 0.1))
    grip(session)
    assert "closed on nothing" in next_step(session).text
    with pytest.raises(lfd.LfdError, match="beside the cube"):
        session.finish_take()

    assert session.state.model is None
    session.use_demo(0, used=True)
    assert len(session.state.model.demos) == 1


def test_joint_demos_without_the_cube_follow_it_by_their_grasp(session, examples):
    session.open(Opened.of(examples["arm_pick_place"]))
    session.move_object("cube", (0.38, -0.3, 0.0))

    assert play(session).success
    assert session.cell.cube == pytest.approx(session.state.setup.target, abs=0.015)


def test_a_grasp_that_the_demos_cannot_keep_is_refused(reaching):
    with pytest.raises(lfd.LfdError, match="no channel gripper"):
        reaching.toggle_gripper()


def test_a_closed_gripper_stays_closed_when_a_take_begins(taught):
    taught.toggle_gripper()
    taught.start_take()
    drag(taught, (0.4, 0.1, 0.2))

    assert not taught.take.close().select("gripper").position.any()


def test_the_gripper_stays_within_reach_and_above_the_table(session):
    session.guide((0.5, 0.0, -0.3))
    with pytest.raises(lfd.InfeasibleError):
        session.guide((2.0, 0.0, 0.3))
    settle(session)
    assert session.cell.tool == pytest.approx((0.5, 0.0, 0.015), abs=0.001)


@pytest.mark.parametrize(
    ("name", "tool"), [("ur5_robot", "tool0"), ("so101", "gripper_frame_link")]
)
@pytest.mark.filterwarnings("ignore::lfd.LfdWarning")
def test_another_robot_learns_the_task_and_saves_its_own_joints(tmp_path, name, tool):
    session = Session(tmp_path, robot=urdf(name), tool=tool)
    record_pick_and_place(session)
    target = np.add(session.state.setup.target, [-0.04, 0.03, 0.0])
    session.move_object("target", target)

    assert play(session).success
    assert session.cell.cube == pytest.approx(target, abs=0.01)
    joints = lfd.load_demos(session.save() / "joints.csv")[0]
    tool = lfd.robots.Kinematics(urdf(name), tool).to_poses(joints).position[:, :2]
    assert np.linalg.norm(tool - target[:2], axis=1).min() < 0.01
