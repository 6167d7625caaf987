"""Via-points, obstacles and Undo."""

import numpy as np
import pytest

import lfd
from lfd.constraints.obstacles import WORLD
from lfd.kinematics.collisions import find_collision
from lfd.teach import Opened
from tests.teach.gestures import distance, drag_a_new_via, path_of, play, record

KINDS = ["pick_place", "letter", "millimetres", "arm_pick_place"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_path_follows_a_via_point_and_returns_when_it_is_removed(session, examples, kind):
    session.open(Opened.of(examples[kind]))
    free = path_of(session)

    via = drag_a_new_via(session)
    assert distance(session, via.place) < 0.002
    assert np.abs(path_of(session) - free).max() > 0.02

    session.remove("vias", 0)
    session.edit("vias", 0, place=(0.0, 0.0, 0.0))  # the end of a drag, arriving late
    assert path_of(session) == pytest.approx(free)


def test_via_points_outlast_a_change_of_backend(reaching, method):
    via = drag_a_new_via(reaching)
    reaching.choose(method)

    assert reaching.state.model.skill.method == method
    assert distance(reaching, via.place) < 0.002


def test_a_click_on_a_long_path_lands_where_it_was_made(session):
    time = np.linspace(0.0, 33.0, 1651)
    dash = 0.25 * np.tanh(3 * (time - 16.2))
    path = np.c_[0.45 + 0.05 * np.sin(time / 3), dash, 0.2 + time / 300]
    session.open(Opened.of(lfd.Demonstrations([lfd.Trajectory(time, path, [*"xyz"])])))

    for place in (path[806], np.add(path[806], [0, 0, 0.1]), path[806], path_of(session)[-1]):
        session.click(tuple(np.add(place, [1, 0, 0])), (-1.0, 0.0, 0.0))

    on_the_dash, goal = session.state.setup.vias
    assert on_the_dash.place == pytest.approx(path[806], abs=0.004)
    assert goal.phase == 1.0


def test_several_obstacles_count_for_the_whole_arm(session, examples):
    session.open(Opened.of(examples["arm_pick_place"]))
    over_the_path = session.motion().place_at(0.5)
    session.add_obstacle()
    session.add_obstacle()
    session.edit("obstacles", 1, place=tuple(over_the_path + np.array([0.06, 0.0, 0.17])))

    joints = lfd.load_demos(session.save() / "motion.csv")[0]
    balls = [lfd.Sphere(ball.place, ball.radius - 1e-3) for ball in session.state.setup.obstacles]
    solids = [ball.regions(WORLD)[0].solid() for ball in balls]
    description, shown = session.cell.kinematics.description, examples["arm_pick_place"][0]
    assert find_collision(description, shown.channels, shown.position, solids[1:])
    assert not find_collision(description, joints.channels, joints.position, solids)


def _second_via_just_before(session):
    session.edit("vias", 0, phase=0.5)
    session.add_via(0.49)
    session.edit("vias", 1, place=(0.45, 0.25, 0.4))


def _obstacle_on_the_goal(session):
    session.remove("vias", 0)
    goal = session.motion().place_at(1.0)
    session.add_obstacle()
    session.edit("obstacles", 0, place=goal)


@pytest.mark.parametrize("kind", ["pick_place", "millimetres", "arm_pick_place"])
def test_an_impossible_request_is_explained_at_once_and_is_never_played_or_saved(
    session, examples, kind
):
    session.open(Opened.of(examples[kind]))
    session.add_via()
    sound = session.state
    for spoil, cause in [
        (lambda s: s.edit("vias", 0, place=(0.5, 0.0, -0.08)), "the table"),
        (lambda s: s.edit("vias", 0, place=(1.4, 0.0, 0.3)), "reach"),
        (_second_via_just_before, "via-point 1"),
        (_obstacle_on_the_goal, "bstacle 1"),
    ]:
        session.state = sound
        spoil(session)
        for use in (session.motion, session.play, session.save):
            with pytest.raises(lfd.InfeasibleError, match=cause) as error:
                use()
        assert not any(word in str(error.value) for word in ("{", "ViaPoint", "std", "scale"))
    assert not session.storage.folder.exists()


def test_undo_takes_back_one_drag_or_one_opening_at_a_time(reaching, examples):
    first = drag_a_new_via(reaching)
    reaching.end_drag()
    for height in (0.3, 0.32):
        reaching.edit("vias", 0, place=(0.5, 0.0, height))
    reaching.open(Opened.of(examples["letter"]))
    reaching.open(Opened())

    reaching.undo()
    reaching.undo()
    assert distance(reaching, (0.5, 0.0, 0.32)) < 0.002
    reaching.undo()
    assert reaching.state.setup.vias == (first,)


def test_demos_with_no_path_are_refused_and_change_nothing(reaching, examples):
    before, five = reaching.state, [f"joint{n}" for n in range(1, 6)]
    with pytest.raises(lfd.LfdError, match="channels="):
        reaching.open(Opened.of(examples["arm_pick_place"].select(five)))
    assert reaching.state is before


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore::lfd.LfdWarning")  # the take is unlike the others
def test_a_take_joins_open_demos_in_their_units_from_where_they_begin(session, examples, kind):
    session.open(Opened.of(examples[kind]))
    record(session, (0.45, 0.1, 0.2))

    model = session.state.model
    assert len(model.demos) == len(examples[kind]) + 1
    assert model.line(model.demos[-1])[0] == pytest.approx(model.line(model.demos[-2])[0], abs=2e-3)


def test_a_take_is_refused_where_the_gripper_cannot_show_a_channel(session, examples):
    forceful = [
        lfd.Trajectory(demo.time, np.c_[demo.position, demo.time], [*"xyz", "force"])
        for demo in examples["pick_place"]
    ]
    session.open(Opened.of(lfd.Demonstrations(forceful)))
    with pytest.raises(lfd.LfdError, match="force"):
        session.start_take()
    assert not session.take


def test_a_letter_is_acted_out_above_the_table(session, examples):
    session.open(Opened.of(examples["letter"]))

    assert play(session).success
    assert session.cell.tool == pytest.approx(path_of(session)[-1], abs=0.002)


def test_real_poses_of_another_robot_play_with_the_gripper_down(session, real_data):
    names = ["x", "y", "z", "qx", "qy", "qz", "qw"]
    with pytest.warns(lfd.LfdWarning) as said:  # noqa: PT031
        demos = lfd.load_demos(real_data / "ur5e-h5", channels="*pos_rot_data", names=names)
        session.open(Opened.of(demos[:3]))

    assert any("pointing down" in str(each.message) for each in said)
    assert play(session).success
