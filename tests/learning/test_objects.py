"""Objects that move during the demos: who moves them, what is carried, and symmetries."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import Frame, LfdError, Trajectory
from lfd.reproduction.scene_tracking import SceneTracker
from lfd.runs.example import synthetic_demos
from tests.synthetic import minimum_jerk
from tests.tasks import HOME, PICK, PLACE, UP, XYZ, acts, presses, strokes

FLAT = np.array([1.0, 1.0, 0.0])
FRAMES = {"cube": "cube_*", "tray": "tray_*", "home": "start"}
CUBE, TRAY = np.array([0.6, -0.25, 0.02]), np.array([0.25, 0.55, 0.02])


def recording(time, hand, **others):
    columns = {"": hand, **{f"{name}_": values for name, values in others.items()}}
    grip = columns.pop("gripper_", None)
    names = [prefix + axis for prefix in columns for axis in XYZ]
    values = [np.broadcast_to(each, hand.shape) for each in columns.values()]
    if grip is not None:
        names, values = [*names, "gripper"], [*values, grip]
    return Trajectory(time, np.column_stack(values), names)


def carries(rng, moves, places, off_centre=0.0):
    """Take each named object from where it is to a place, and return the demo's columns."""
    points, where, steps = [HOME], dict(places), []
    for name, target in moves:
        grip = off_centre * rng.normal(size=3) * FLAT
        here, there = where[name] + grip, target + grip
        steps.append((name, len(points) + 1, len(points) + 5, there - here))
        points += [here + UP, here, here, here + UP, there + UP, there, there, there + UP]
        where[name] = target
    seconds = rng.uniform(0.5, 0.7, len(points) - 1)
    time, hand = strokes(np.array(points), seconds, rng, rate=40)
    middles = np.cumsum(seconds) - seconds / 2
    objects, gripper = {name: place + 0 * hand for name, place in places.items()}, 0 * time
    for name, grasp, release, _ in steps:
        first, last = time.searchsorted(middles[[grasp, release]])
        objects[name] += hand[np.arange(len(time)).clip(first, last)] - hand[first]
        gripper[first:last] = 1.0
    return time, hand, objects | {"gripper": gripper}


def picks(change=lambda time, columns, rng: columns, tray_spread=0.06, off_centre=0.0):
    rng, demos = np.random.default_rng(0), []
    for _ in range(5):
        cube, tray = rng.normal([PICK, PLACE], np.outer([0.06, tray_spread], FLAT))
        places = {"cube": cube, "tray": tray}
        time, hand, columns = carries(rng, [("cube", tray)], places, off_centre)
        demos.append(recording(time, hand, **change(time, columns, rng)))
    return demos


def placed_acts(skill, **places):
    return acts(lfd.reproduce(lfd.place(skill, {k: Frame(v) for k, v in places.items()})))


@pytest.fixture(scope="module")
def skill():
    return lfd.fit(picks(off_centre=0.005), frames=FRAMES)


@pytest.mark.parametrize("method", ["promp", "gmr", "gp", "dmp"])
def test_the_grasp_follows_the_cube_and_the_release_the_tray(method):
    skill = lfd.fit(picks(), method, frames=FRAMES)
    grips = [(each.kind, each.frame) for each in skill.keypoints if each.holds]

    assert skill.channels == (*XYZ, "gripper")
    assert grips == [("grasp", "cube"), ("release", "tray")]
    assert placed_acts(skill, cube=CUBE, tray=TRAY) == pytest.approx(
        np.array([CUBE, TRAY]), abs=0.003
    )


@pytest.mark.parametrize(("unit", "seconds", "sign"), [(1000.0, 1.0, 1.0), (1.0, 8.0, -1.0)])
def test_units_pace_and_the_grippers_sign_do_not_matter(unit, seconds, sign):
    demos = [
        Trajectory(d.time * seconds, d.position * [*[unit] * 9, sign], d.channels) for d in picks()
    ]
    found = placed_acts(lfd.fit(demos, frames=FRAMES), cube=unit * CUBE, tray=unit * TRAY)

    assert found / unit == pytest.approx(np.array([CUBE, TRAY]), abs=0.003)


def test_a_noisy_slow_camera_in_the_demos_does_no_harm():
    def film(time, columns, rng):
        held = np.arange(len(time)) // 4 * 4
        return columns | {n: rng.normal(columns[n], 0.002)[held] for n in ("cube", "tray")}

    found = placed_acts(lfd.fit(picks(film), frames=FRAMES), cube=CUBE, tray=TRAY)

    assert found == pytest.approx(np.array([CUBE, TRAY]), abs=0.005)


def test_an_object_counts_where_it_is_when_the_robot_comes():
    def slide(time, columns, rng):
        late = np.outer(np.interp(time, [0.1, 0.4], [1, 0]), rng.normal(0, 0.06, 3) * FLAT)
        return columns | {"cube": columns["cube"] + late}

    found = placed_acts(lfd.fit(picks(slide), frames=FRAMES), cube=CUBE, tray=TRAY)

    assert found == pytest.approx(np.array([CUBE, TRAY]), abs=0.003)


def test_a_part_on_a_conveyor_is_met_where_it_will_be():
    def convey(time, columns, rng):
        ahead = np.interp(time, [0, time[columns["gripper"].argmax()]], [0.2, 0])
        return columns | {"cube": columns["cube"] - np.outer(ahead, [0, 1, 0])}

    found = placed_acts(lfd.fit(picks(convey), frames=FRAMES), cube=CUBE - [0, 0.2, 0], tray=TRAY)

    assert found == pytest.approx(np.array([CUBE, TRAY]), abs=0.01)


@pytest.mark.parametrize("speed", [0.0, 0.05])
def test_an_object_that_plays_no_part_has_no_say_even_if_it_wanders(speed):
    def add_cat(time, columns, rng):
        start, way = rng.normal([[0.3, 0.2, 0], [0, 0, 0]], np.outer([0.1, speed], FLAT))
        return columns | {"cat": start + np.outer(np.sin(time), way)}

    skill = lfd.fit(picks(add_cat), frames=FRAMES | {"cat": "cat_*"})
    here, there = (lfd.reproduce(lfd.place(skill, {"cat": Frame(at)})) for at in (PICK, -PLACE))

    assert here.position == pytest.approx(there.position)


def test_what_the_demos_keep_in_one_place_stays_there_without_a_frame():
    demos = picks(lambda time, columns, rng: {k: columns[k] for k in ("cube", "gripper")}, 0.0)
    found = placed_acts(lfd.fit(demos, frames={"cube": "cube_*"}), cube=CUBE)

    assert found == pytest.approx(np.array([CUBE, PLACE]), abs=0.003)


def test_a_second_object_is_stacked_on_the_first_where_that_was_left():
    rng, demos, top = np.random.default_rng(1), [], np.array([0, 0, 0.04])
    for _ in range(5):
        cube, lid, tray = rng.normal([PICK, PICK * [1, 0, 1] + [-0.2, 0.2, 0], PLACE], 0.05 * FLAT)
        places = {"cube": cube, "lid": lid, "tray": tray}
        time, hand, columns = carries(rng, [("cube", tray), ("lid", tray + top)], places)
        demos.append(recording(time, hand, **columns))
    skill, lid = lfd.fit(demos, frames=FRAMES | {"lid": "lid_*"}), np.array([0.1, 0.0, 0.02])

    assert placed_acts(skill, cube=CUBE, lid=lid, tray=TRAY) == pytest.approx(
        np.array([CUBE, TRAY, lid, TRAY + top]), abs=0.004
    )


def test_a_push_without_a_gripper_turns_with_the_line_to_the_goal():
    rng, demos = np.random.default_rng(2), []
    for angle in (-0.6, -0.3, 0.0, 0.25, 0.6):
        puck, way = rng.normal(PICK, 0.04 * FLAT), np.array([np.cos(angle), np.sin(angle), 0])
        goal = puck + rng.uniform(0.2, 0.3) * way
        points = [HOME, puck - 0.1 * way + UP, puck - 0.1 * way, goal - 0.03 * way]
        time, hand = strokes(np.array(points), rng.uniform(0.8, 1.2, 3), rng, rate=40)
        pushed = np.maximum((hand - puck) @ way + 0.03, 0) * (hand[:, 2] < 0.03)
        demos.append(recording(time, hand, puck=puck + np.outer(pushed, way), goal=goal))
    skill = lfd.fit(demos, frames={"puck": "puck_*", "goal": "goal_*", "home": "start"})
    path = lfd.reproduce(lfd.place(skill, {"puck": Frame(PICK), "goal": Frame(PLACE)})).position
    low = path[path[:, 2] < 0.025]

    assert low[:, 0] == pytest.approx(PICK[0], abs=0.01)
    assert low[[0, -1], 1] == pytest.approx([-0.1, PLACE[1] - 0.03], abs=0.01)


def test_a_cube_is_grasped_by_the_faces_that_need_the_least_turn():
    skill = lfd.fit(synthetic_demos("move_cube"), frames=FRAMES)
    for degrees, least in ((20, 20), (110, 20), (-125, -35), (170, -10)):
        cube = Frame([0.5, -0.2, 0.02], Rotation.from_euler("z", degrees, degrees=True))
        motion = lfd.reproduce(lfd.place(skill, {"cube": cube}))
        closed = motion.position[motion.position[:, -1] < 0.04]
        across = Rotation.from_quat(closed[[0, -1], 3:7]).apply([1, 0, 0])

        assert np.degrees(np.arctan2(across[:, 1], across[:, 0])) == pytest.approx(least, abs=3)


def test_an_off_centre_grasp_is_made_up_for_at_the_release(skill):
    mode, grip = (
        lfd.place(skill, {"cube": Frame(CUBE), "tray": Frame(TRAY)}).likeliest,
        [0.015, 0, 0],
    )
    release = next(each.middle for each in mode.keypoints if each.kind == "release")
    hand, tracker = mode.predict(0.5).mean[0], SceneTracker(mode)
    offset = tracker.update(0.5, {"cube": Frame(hand[:3] + grip)}, hand)
    steered = mode.basis.evaluate(mode.mean + offset, np.array([release]))[0]

    assert tracker.lost is None
    assert steered + grip == pytest.approx(TRAY, abs=0.002)


@pytest.mark.parametrize(("as_seen", "is_lost"), [(0.0, False), (0.3, True)])
def test_an_object_that_is_seen_in_the_hand_is_not_lost_for_a_stale_grip(skill, as_seen, is_lost):
    mode = skill.likeliest
    hand = mode.predict(0.5).mean[0]
    stale, late = (Frame(hand[:3] - [0, 0, below]).transform for below in (0.3, as_seen))
    tracker = SceneTracker(mode)

    tracker.update(0.5, {"cube": stale}, hand, {"cube": late})

    assert (tracker.lost is not None) == is_lost


def test_an_object_that_is_in_the_hand_from_the_start_is_carried():
    lifted = [d.between(d.time[d.position[:, -1].argmax()] + 0.7, d.duration) for d in picks()]
    mode = lfd.place(lfd.fit(lifted, frames=FRAMES), {"tray": Frame(TRAY)}).likeliest

    assert [each.is_carried for each in mode.framing.manipulations] == [True]
    assert mode.predict(1.0).mean[0, :3] == pytest.approx(TRAY + UP, abs=0.003)


def test_a_far_scene_takes_longer_rather_than_outrun_the_demos(skill):
    fastest = max(np.linalg.norm(d.velocity[:, :3], axis=1).max() for d in picks(off_centre=0.005))
    motion = lfd.reproduce(lfd.place(skill, {"tray": Frame([0.4, 2.0, 0.02])}))

    assert np.linalg.norm(motion.velocity[:, :3], axis=1).max() < 1.15 * fastest


def test_a_scene_may_be_given_under_the_demos_channel_names(skill):
    row = {
        f"{name}_{a}": v
        for name, p in (("cube", CUBE), ("tray", TRAY))
        for a, v in zip(XYZ, p, strict=True)
    }

    assert acts(lfd.reproduce(lfd.place(skill, row))) == pytest.approx(
        placed_acts(skill, cube=CUBE, tray=TRAY)
    )


def test_a_placed_task_survives_its_file_and_a_pickle(tmp_path):
    skill = lfd.fit(synthetic_demos("move_cube"), frames=FRAMES)
    first, second = ({"cube": Frame(CUBE, Rotation.from_euler("z", angle))} for angle in (1.0, 2.5))
    lfd.save_primitive(lfd.place(skill, first), tmp_path / "task.h5")
    direct = lfd.reproduce(lfd.place(skill, second)).position

    for copy in (
        lfd.load_primitive(tmp_path / "task.h5"),
        pickle.loads(pickle.dumps(lfd.place(skill, first))),
    ):
        assert lfd.reproduce(lfd.place(copy, second)).position == pytest.approx(direct, abs=1e-5)


def test_frames_can_be_taken_from_the_grasps():
    skill = lfd.fit([demo.select([*XYZ, "gripper"]) for demo in picks()], frames="grasps")

    assert list(skill.likeliest.framing.frames) == ["start", "grasp", "release"]
    assert placed_acts(skill, grasp=CUBE, release=TRAY) == pytest.approx(
        np.array([CUBE, TRAY]), abs=0.003
    )
    with pytest.raises(LfdError, match="no grasp"):
        lfd.fit([demo.select(XYZ) for demo in picks()], frames="grasps")


@pytest.mark.parametrize("frames", [None, "ends"])
@pytest.mark.parametrize("commands", ["sent_*", {axis: f"sent_{axis}" for axis in XYZ}])
def test_with_commands_the_motion_presses_as_shown(commands, frames, tmp_path):
    lfd.save_primitive(lfd.fit(presses(), commands=commands, frames=frames), tmp_path / "press.h5")
    mode = lfd.load_primitive(tmp_path / "press.h5").likeliest

    assert mode.space.layout.names == (*XYZ, "fx", "fy", "fz")
    assert mode.predict(0.5).mean[0, 2] == pytest.approx(-0.02, abs=0.002)
    assert mode.basis.evaluate(mode.lead, np.array([0.05, 0.5]))[:, 2] == pytest.approx(
        [0, -0.02], abs=0.002
    )


def test_a_command_follows_a_moved_goal_as_far_ahead_of_the_robot_as_in_the_demos():
    time, shift = np.linspace(0, 1.2, 61), np.array([0, 0.2, 0])
    sent, hand = (minimum_jerk((time - delay).clip(0, 1))[:, None] for delay in (0, 0.15))
    goals = np.random.default_rng(0).normal(PICK, 0.06, (5, 3))
    demos = [recording(time, HOME + hand * way, sent=HOME + sent * way) for way in goals - HOME]
    skill = lfd.fit(demos, frames="ends", commands="sent_*")
    here, there = (
        lfd.place(skill, {"goal": Frame(goal)}).predict(np.linspace(0, 1, 101)).mean
        for goal in (PICK, PICK + shift)
    )
    halfway = np.abs(here[:, 0] - (HOME + PICK)[0] / 2).argmin()

    assert (there - here)[[0, -1]] == pytest.approx(np.outer([0, 1], shift), abs=0.002)
    assert (there - here)[halfway] == pytest.approx(shift / 2, abs=0.015)


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("snt_*", "Unknown channel"),
        ({"x": "sent_w"}, "sent_w"),
        ({"x": "sent_x", "y": "sent_x"}, "twice"),
        (["sent_x"], "one glob"),
    ],
)
def test_faulty_commands_are_explained(commands, message):
    with pytest.raises(LfdError, match=message):
        lfd.fit(presses(), commands=commands)


def test_a_force_turns_with_the_frame():
    skill = lfd.fit(presses(), commands="sent_*", frames={"part": Frame([0, 0, 0])})
    turned = lfd.place(skill, {"part": Frame([0, 0, 0], Rotation.from_euler("z", np.pi / 2))})

    assert turned.predict(0.5).mean[0, 3:] == pytest.approx([0, 4, 10], abs=0.5)


def test_a_quick_approach_in_a_long_task_comes_straight_down_on_the_object():
    rng, demos, scenes = np.random.default_rng(0), [], []
    home, up, tray = np.array([[0.0, 0.0, 0.15], [0.0, 0.0, 0.1], [0.3, 0.5, 0.0]])
    for cube in rng.uniform([0.1, -0.2, 0], [0.3, 0.1, 0], (5, 3)):
        points = np.array([home, cube + up, cube, cube, cube + up, tray + up, tray, tray])
        time, position = strokes(points, np.array([0.6, 0.5, 0.5, 2, 6, 2, 0.5]), rng)
        closed = (time > 1.35) & (time < 11.85)
        demos.append(lfd.Trajectory(time, np.c_[position, closed], ["x", "y", "z", "gripper"]))
        scenes.append({"home": lfd.Frame(home), "cube": lfd.Frame(cube), "tray": lfd.Frame(tray)})
    cube = np.array([0.4, -0.4, 0.0])

    placed = lfd.place(lfd.fit(demos, frames=scenes), scenes[0] | {"cube": lfd.Frame(cube)})

    path = lfd.reproduce(placed).position
    assert np.linalg.norm(path[np.argmax(path[:, 2] < 0.08), :2] - cube[:2]) < 0.005
