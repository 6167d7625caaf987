from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import LfdError, Limits, Player, Sphere, Trajectory
from tests.control.plants import CUBE, TRAY, held, picks, run
from tests.synthetic import M, T, minimum_jerk

RATES = np.array([0.8, 4.0, 80.0])
LIMITS = Limits(lower=-1, upper=1, velocity=RATES[0], acceleration=RATES[1], jerk=RATES[2])
with_and_without_limits = pytest.mark.parametrize("limits", [None, LIMITS], ids=["free", "limited"])


@pytest.fixture(scope="module")
def skill():
    return lfd.fit(picks())


@cache
def ending_at_the_release(method):
    return lfd.fit(picks(retreat=False), method)


def assert_task_done(played, player, limits):
    assert player.status == "done"
    assert played.arm[played.flips()] == pytest.approx(np.array([CUBE, TRAY]), abs=0.012)
    assert (played.peaks(player.rate) <= (RATES * 1.0001 if limits else [2, 40, np.inf])).all()


def test_an_arm_that_follows_is_sent_what_a_blind_player_sends(skill):
    played, blind = run(Player(skill, rate=100)), Player(skill, rate=100)

    assert np.array_equal(played.sent, [blind.step().position for _ in played.sent])
    assert blind.done
    assert set(played.status) == {"playing", "done"}


@with_and_without_limits
@pytest.mark.parametrize("lag", [0.1, 0.5])
def test_the_gripper_acts_only_once_a_lagging_arm_has_arrived(skill, limits, lag):
    player = Player(skill, rate=100, limits=limits)

    assert_task_done(run(player, lag=lag), player, limits)


@with_and_without_limits
@pytest.mark.parametrize("start", [0.3, 1.2, 3.9, 5.2])
def test_an_arm_that_is_held_is_waited_for(skill, limits, start):
    player = Player(skill, rate=100, limits=limits)

    played = run(player, lag=0.03, disturb=held(start, 2.5))

    assert_task_done(played, player, limits)
    assert "waiting" in played.status
    assert np.abs(played.sent[:, :3] - played.arm).max() < 0.25


@with_and_without_limits
@pytest.mark.parametrize("seed", range(4))
def test_an_arm_that_is_pushed_anywhere_is_fetched_and_led_back(skill, limits, seed):
    rng = np.random.default_rng(seed)
    start, place = rng.uniform(0.1, 5.0), rng.uniform([-0.5, -0.5, 0.45], 0.9)
    player = Player(skill, rate=[20, 100, 250, 50][seed], limits=limits)

    played = run(player, disturb=held(start, 6.0, place))

    let_go = int((start + 6.0) * player.rate) - 1
    assert_task_done(played, player, limits)
    assert np.abs(played.sent[let_go, :3] - place).max() < 0.25


def test_a_steady_offset_does_not_make_the_set_points_run_away(skill):
    player, offset = Player(skill, rate=100, patience=np.inf), np.array([0.0, 0.0, -0.1])
    point = player.step()
    for _ in range(1500):
        point = player.step(dict(zip("xyz", point.position[:3] + offset, strict=True)))

    assert player.status == "waiting"
    assert point["z"] > 0.15


def test_a_tool_that_is_twisted_is_waited_for():
    names, turns = ["x", "qx", "qy", "qz", "qw"], Rotation.from_rotvec(np.outer(M, [0, 0, 1.5]))
    player = Player(lfd.fit([Trajectory(2 * T, np.c_[M, turns.as_quat()], names)]), rate=100)
    twisted = -Rotation.from_rotvec([1.0, 0.0, 0.3]).as_quat()

    played = run(player, names[1:], disturb=held(0.5, 3.0, twisted))

    assert played.status[300] == "waiting"
    assert np.abs(played.sent[:340, 1:] @ twisted).max() == pytest.approx(1.0)
    assert played.sent[-1] == pytest.approx([1.0, *turns[-1].as_quat()], abs=1e-3)
    assert np.abs(np.diff(played.sent, axis=0)).max() < 0.02


@pytest.mark.parametrize("guard", [{"resume": False}, {"patience": 1.0}])
def test_a_guarded_player_stops_for_good_and_says_why(skill, guard):
    player = Player(skill, rate=100, limits=LIMITS, **guard)

    played = run(player, disturb=held(0.9, 5.0))

    assert (player.status, played.flips().size) == ("failed", 0)
    assert "stopped following" in player.reason
    assert (played.peaks(100) <= RATES * 1.0001).all()
    for _ in range(100):
        assert np.array_equal(player.step(played.sent[-1]).position, played.sent[-1])


@pytest.mark.parametrize("left", [4.0, 1.0, 0.65])
@with_and_without_limits
def test_after_a_new_goal_the_release_comes_at_rest_at_that_goal(method, limits, left):
    player = Player(ending_at_the_release(method), rate=100, limits=limits)
    tick, points = len(player.preview()) - round(100 * left), []
    while not player.done:
        points.append(player.step())
        if len(points) == tick:
            player.replan(goal={"y": 0.6})

    position, velocity = np.array([point[1:3] for point in points]).swapaxes(0, 1)
    grasp, release = np.flatnonzero(np.diff(position[:, 3])) + 1
    assert position[grasp, :3] == pytest.approx(CUBE, abs=0.005)
    assert position[release, :3] == pytest.approx([0.4, 0.6, 0.02], abs=0.005)
    assert np.abs(velocity[release]).max() < 0.03


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"measured": {"w": 0.0}}, "Unknown channel 'w'"),
        ({"measured": [0.0, 1.0]}, "a number for each of x, y, z, gripper"),
        ({"frames": {"cube": lfd.Frame(CUBE)}}, "fitted with frames"),
    ],
)
def test_a_faulty_reading_is_a_clear_error(skill, given, message):
    with pytest.raises(LfdError, match=message):
        Player(skill).step(**given)


def test_a_reading_of_nan_counts_as_none(skill):
    player = Player(skill, rate=50)

    run(player, disturb=held(1.0, 99, [np.nan] * 3), lag=0.01)

    assert player.status == "done"


def test_the_way_back_from_a_push_goes_round_an_obstacle(skill):
    ball, place = Sphere({"x": 0.4, "y": -0.25, "z": 0.2}, 0.1), [0.4, -0.5, 0.2]
    player = Player(skill, rate=50, limits=LIMITS, obstacles=ball)

    played = run(player, disturb=held(0.7, 6.0, place))

    assert_task_done(played, player, LIMITS)
    assert np.abs(played.sent[:, :3] - place).max(axis=1).min() < 1e-6
    assert np.linalg.norm(played.sent[:, :3] - [0.4, -0.25, 0.2], axis=1).min() >= 0.1 - 1e-4


def test_an_arm_that_presses_as_it_did_in_the_demos_is_not_waited_for():
    sent = np.c_[M, 0.3 - 0.5 * np.sin(np.pi * M)]
    table = np.maximum(sent, [-np.inf, 0.0])
    demo = Trajectory(3 * T, np.c_[table, sent], ["x", "z", "sent_x", "sent_z"])
    player = Player(lfd.fit([demo], commands="sent_*"), rate=100)
    points = [player.step()]
    while not player.done:
        points.append(player.step(np.maximum(points[-1].position, [-np.inf, 0.0])))

    assert min(point["z"] for point in points) == pytest.approx(-0.2, abs=0.01)
    assert points[-1].time < 3.1


def test_an_arm_that_is_held_near_a_grasp_is_not_taken_to_press_if_the_demos_only_lagged():
    names = [*"xyz", "gripper", "sent_x", "sent_y", "sent_z"]
    demos = [
        Trajectory(d.time[5:], np.c_[d.position[:-5], d.position[5:, :3]], names) for d in picks()
    ]
    player = Player(lfd.fit(demos, commands="sent_*"), rate=50, limits=LIMITS)
    stuck = CUBE + np.array([0, 0, 0.07])

    def hold(time, arm):
        return stuck if time < 6 and arm[2] <= stuck[2] else None

    played = run(player, lag=0.05, disturb=hold)

    assert played.flips()[0] > 6 * 50
    assert played.arm[played.flips()[0]] == pytest.approx(CUBE, abs=0.01)


def test_by_default_a_blocked_arm_ends_in_a_failure_after_a_few_seconds(skill):
    player = Player(skill, rate=100)

    played = run(player, disturb=held(0.9, np.inf))

    assert "stopped following" in player.reason
    assert 5.9 < len(played.sent) / 100 < 8


def test_waits_at_one_place_add_up_until_the_player_gives_up(skill):
    player = Player(skill, rate=50, patience=2.0)

    def pushed_off(time, arm):
        pushed_off.until = time + 1.0 if arm[2] < 0.15 else pushed_off.until
        return CUBE + np.array([0, 0.1, 0.3]) if time < pushed_off.until else None

    pushed_off.until = 0.0
    run(player, disturb=pushed_off)

    assert "stopped following" in player.reason


def test_endless_patience_outlasts_a_long_hold(skill):
    player = Player(skill, rate=20, patience=np.inf)

    run(player, disturb=held(0.9, 20.0))

    assert player.status == "done"


@pytest.mark.parametrize("start", [0.8, 0.9, 1.0])
def test_an_arm_that_is_held_for_a_moment_does_not_cut_the_corner_ahead(start):
    time = np.linspace(0, 2, 200)
    corner = np.c_[minimum_jerk(time.clip(0, 1)), minimum_jerk((time - 1).clip(0, 1))]
    player = Player(lfd.fit([lfd.Trajectory(time, corner, ["x", "y"])]), rate=100, tolerance=0.2)

    played = run(player, "xy", lag=0.02, disturb=held(start - 0.1, 1.1))

    assert np.linalg.norm(played.arm - [1, 0], axis=1).min() < 0.01


@pytest.mark.parametrize("fitted", [False, True], ids=["recording", "skill"])
def test_backing_off_from_a_stall_just_after_a_grasp_does_not_open_the_gripper(skill, fitted):
    player = Player(skill if fitted else picks()[0], rate=100)
    grasp = player.preview().position[:, 3].argmax() / 100

    played = run(player, disturb=held(grasp + 0.1, 1.0))

    assert "waiting" in played.status
    assert (player.status, played.flips().size) == ("done", 2)
