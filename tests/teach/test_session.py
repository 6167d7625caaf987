import numpy as np
import pytest

import lfd
from lfd.cli import main
from lfd.robots import Kinematics

KINDS = ["pick_place", "letter", "millimetres", "arm_pick_place"]


def path_of(session):
    return session.model_state.points(session.motion().position)


def distance(session, place):
    return np.linalg.norm(path_of(session) - place, axis=1).min()


def drag_a_new_via(session, by=(0.03, 0.02, 0.04)):
    number = session.add_via()
    session.move_via(number, tuple(np.add(session.pins[number].place, by)))
    return number


def glide(session, *places, seconds=0.6):
    for place in places:
        for step in np.linspace(session.arm.target, place, 9)[1:]:
            session.arm.aim(tuple(step))
            session.advance(seconds / 8)
    session.advance(0.3)


def show(session, *places):
    session.start_take()
    glide(session, *places)
    return session.finish_take()


@pytest.mark.parametrize("kind", KINDS)
def test_the_path_follows_a_via_point_and_returns_when_it_is_removed(session, examples, kind):
    session.open(examples[kind])
    free = path_of(session)

    number = drag_a_new_via(session)
    assert distance(session, session.pins[number].place) < 0.004
    assert np.abs(path_of(session) - free).max() > 0.02

    session.remove_via(number)
    session.move_via(number, (0.0, 0.0, 0.0))  # the end of a drag, arriving late
    assert path_of(session) == pytest.approx(free)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore:An obstacle stands in space")
def test_training_on_the_saved_config_gives_the_motion_on_the_page(session, examples, kind):
    session.open(examples[kind])
    session.choose(["promp", "gmr", "gp", "dmp"][KINDS.index(kind)])
    drag_a_new_via(session)
    session.add_obstacle()
    assert distance(session, session.obstacle.place) > 0.05 - 1e-4  # the config has 0.1 mm

    folder = session.save()
    moved = folder.rename(folder.with_name("somewhere else"))
    assert main(["train", str(moved / "config.yaml"), "--set", "plots=false"]) == 0

    for file in ("motion.csv", "run/motion.csv"):
        motion = lfd.load_demos(moved / file)[0]
        assert motion.position == pytest.approx(session.motion().position, abs=1e-9)
    assert lfd.load_primitive(moved / "model.h5").method == session.method


def test_joint_demos_are_saved_as_joints_with_the_tool_at_the_via_point(session, examples):
    session.open(examples["arm_pick_place"])
    pin = session.pins[drag_a_new_via(session)]

    folder = session.save()
    assert main(["train", str(folder / "config.yaml"), "--set", "plots=false"]) == 0

    motion = lfd.load_demos(folder / "run/motion.csv")[0]
    assert motion.channels == examples["arm_pick_place"].channels
    tool = Kinematics().to_poses(motion).position[:, :3]
    assert np.linalg.norm(tool - pin.place, axis=1).min() < 0.004


def test_via_points_outlast_a_change_of_backend(reaching, method):
    pin = reaching.pins[drag_a_new_via(reaching)]
    reaching.choose(method)

    assert reaching.model_state.skill.method == method
    assert distance(reaching, pin.place) < 0.004


def test_a_click_means_the_phase_under_it(reaching):
    down = (0.0, 0.0, -1.0)
    middle = reaching.model_state.skill.predict(0.5).mean[0]
    eye = np.add(middle, [0, 0, 1])

    assert reaching.phase_under(eye, down) == pytest.approx(0.5, abs=0.011)
    assert reaching.phase_under(np.add(eye, [0.2, 0, 0]), down) is None
    assert reaching.phase_under(np.add(path_of(reaching)[-1], [1, 0, 0]), (-1, 0, 0)) == 1.0
    reaching.add_via(0.5)
    assert reaching.phase_under(eye, down) is None


def test_a_via_point_can_be_added_where_the_path_grazes_the_obstacle(session, examples):
    session.open(examples["pick_place"])
    session.add_obstacle()
    session.move_obstacle(radius=0.1)
    for phase in np.linspace(0.4, 0.6, 11).tolist():
        number = session.add_via(phase)
        assert distance(session, session.obstacle.place) > 0.1 - 1e-4
        session.remove_via(number)


def test_an_impossible_request_is_neither_played_nor_saved(reaching):
    pin = reaching.pins[reaching.add_via()]
    reaching.add_obstacle()
    reaching.move_obstacle(pin.place)

    for use in (reaching.play, reaching.save):
        with pytest.raises(lfd.InfeasibleError):
            use()
    assert not reaching.storage.folder.exists()


def test_demos_with_no_path_are_refused_and_change_nothing(reaching, examples):
    before = reaching.model_state
    with pytest.raises(lfd.LfdError, match="channels="):
        reaching.open(examples["arm_pick_place"].select([f"joint{n}" for n in range(1, 6)]))
    assert reaching.model_state is before


def test_a_skill_shown_by_dragging_carries_the_cube(session):
    above, over = np.array([0.5, -0.2, 0.15]), np.array([0.5, 0.1, 0.15])
    session.start_take()
    glide(session, above, (0.5, -0.2, 0.02))
    session.arm.closed = True
    glide(session, (0.5, -0.2, 0.02), above, over, (0.5, 0.1, 0.025))
    session.arm.closed = False
    glide(session, (0.5, 0.1, 0.025), over)
    take = lfd.load_demos(session.finish_take())[0]

    assert take.channels == ("x", "y", "z", "gripper")
    assert take.position[-1] == pytest.approx([*over, 0.08], abs=0.002)
    cube = session.play().frames[-1][session.arm.sim.model.body("cube").id, :3]
    assert cube == pytest.approx([0.5, 0.1, 0.02], abs=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_a_take_joins_open_demos_in_their_units_from_where_they_begin(session, examples, kind):
    demos = examples[kind]
    session.open(demos)
    show(session, (0.45, 0.1, 0.2))

    assert len(session.model_state.demos) == len(demos) + 1
    starts = [session.model_state.line(demo)[0] for demo in session.model_state.demos[-2:]]
    assert starts[1] == pytest.approx(starts[0], abs=0.002)


def test_a_take_is_refused_where_the_gripper_cannot_show_a_channel(session, examples):
    forceful = [
        lfd.Trajectory(demo.time, np.c_[demo.position, demo.time], [*"xyz", "force"])
        for demo in examples["pick_place"]
    ]
    session.open(lfd.Demonstrations(forceful))
    with pytest.raises(lfd.LfdError, match="force"):
        session.start_take()
    assert not session.take


def test_no_take_is_ever_lost(session):
    kept = show(session, (0.5, 0.1, 0.2))
    show(session, (0.5, 0.12, 0.2))
    left_out = session.leave_out_last()
    assert len(lfd.load_demos(kept.parent)) == len(session.model_state.demos) == 1

    session.start_take()
    with pytest.raises(lfd.LfdError, match="did not move"):
        session.finish_take()
    session.open(None)
    session.start_take()
    glide(session, (0.4, -0.1, 0.3))
    unfinished = session.take.path
    session.close()

    for path, y in ((kept, 0.1), (left_out, 0.12), (unfinished, -0.1)):
        assert lfd.load_demos(path)[0].position[-1, 1] == pytest.approx(y, abs=0.003)


def test_files_that_are_there_are_never_touched(reaching):
    folder = reaching.storage.folder
    theirs = [folder / name for name in ("skill-1/config.yaml", "skill-2", "takes-1/take-01.csv")]
    for file in theirs:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")

    assert [reaching.save().name, reaching.save().name] == ["skill-3", "skill-4"]
    assert show(reaching, (0.5, 0.1, 0.2)).parent.name == "takes-2"
    assert {file.read_text() for file in theirs} == {"mine"}


def test_a_folder_that_cannot_be_written_is_found_before_the_take(session):
    session.storage.folder.write_text("a file")
    with pytest.raises(lfd.LfdError, match="Cannot write"):
        session.start_take()
    assert not session.take


def test_the_gripper_stays_within_reach_and_above_the_table(session):
    session.arm.aim((0.5, 0.0, -0.3))
    with pytest.raises(lfd.InfeasibleError):
        session.arm.aim((2.0, 0.0, 0.3))
    assert session.arm.target == pytest.approx((0.5, 0.0, 0.015))


def test_real_poses_of_another_robot_play_with_the_gripper_down(session, real_data):
    names = ["x", "y", "z", "qx", "qy", "qz", "qw"]
    with pytest.warns(lfd.LfdWarning) as said:  # noqa: PT031
        session.open(lfd.load_demos(real_data / "ur5e-h5", channels="*pos_rot_data", names=names))
        film = session.play()

    assert "pointing down" in str(said[-1].message)
    assert film.tracking_error < 0.005
