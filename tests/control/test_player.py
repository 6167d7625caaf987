import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import lfd
from lfd import InfeasibleError, LfdError, Limits, Player, Sphere, Trajectory, ViaPoint
from tests.reproduction.measures import angular_peaks, tumble
from tests.synthetic import M, T, five_reaches

LIMITS = Limits(lower=-0.5, upper=2.0, velocity=1.0, acceleration=4.0, jerk=60.0)


def arcs():
    heights = (0.7, 0.8, 0.9)
    return [Trajectory(2 * T, np.c_[M, h * np.sin(np.pi * M)], ["x", "y"]) for h in heights]


@pytest.fixture(scope="module")
def skill():
    return lfd.fit(arcs(), align=False)


def play(player, events=None, most=60_000):
    """Time, position, velocity and acceleration until done; ``events`` maps ticks to actions."""
    events, points = events or {}, []
    while not player.done or len(points) <= max(events, default=0):
        if len(points) in events:
            events[len(points)](player)
        points.append(player.step())
        assert len(points) < most
    return tuple(map(np.array, zip(*points, strict=True)))


def assert_smooth(time, position, velocity, acceleration, jerk=2000.0):
    """Each signal's steps are the trapezoids of the next, so that none of them jumps."""
    dt = time[1]
    assert_allclose(
        np.diff(position, axis=0) / dt, (velocity[1:] + velocity[:-1]) / 2, atol=jerk * dt**2
    )
    assert_allclose(
        np.diff(velocity, axis=0) / dt, (acceleration[1:] + acceleration[:-1]) / 2, atol=jerk * dt
    )
    assert np.abs(np.diff(acceleration, axis=0)).max() <= jerk * dt
    assert_array_equal(velocity[[0, -1]], 0.0)


def assert_within_limits(time, position, *_):
    assert -0.5 - 1e-9 <= position.min() <= position.max() <= 2.0 + 1e-9
    for order, limit in enumerate((1.0, 4.0, 60.0), 1):
        assert np.abs(np.diff(position, order, axis=0)).max() / time[1] ** order <= limit * 1.00001


def goal(value):
    return lambda player: player.replan(goal=value)


def speed(value):
    return lambda player: setattr(player, "speed", value)


@pytest.mark.parametrize("limits", [None, LIMITS], ids=["free", "limited"])
def test_the_steps_are_the_motion_that_reproduce_gives_and_then_its_last_pose(method, limits):
    skill = lfd.fit(arcs(), method, align=False)
    request = {"via": [ViaPoint(phase=0.5, position={"y": 1.0})], "limits": limits}
    player, expected = Player(skill, **request), lfd.reproduce(skill, rate=1000, **request)

    time, *signals = play(player)

    assert_allclose(time[: len(expected) - 1], expected.time[:-1])
    for actual, wanted in zip(
        signals, (expected.position, expected.velocity, expected.acceleration), strict=True
    ):
        assert_allclose(actual[: len(expected) - 1], wanted[:-1], atol=1e-8)
    held = [player.step() for _ in range(300)][-1]
    assert_allclose(held.position, expected.position[-1])
    assert not held.velocity.any()
    assert player.done


def test_a_goal_that_changes_halfway_is_reached_on_time_with_no_jump(method):
    played = play(Player(lfd.fit(five_reaches(), method), duration=1.0), {500: goal([1.3])})

    assert_smooth(*played)
    assert played[0][-1] == pytest.approx(1.0)
    assert played[1][-1] == pytest.approx([1.3])
    assert played[1].max() < 1.35


@pytest.mark.parametrize("limits", [None, LIMITS], ids=["free", "limited"])
@pytest.mark.parametrize("tick", [0, 1, 700, 1500, 1900, 1999, 2600, 4000])
def test_a_goal_may_change_at_any_time(skill, tick, limits):
    played = play(Player(skill, limits=limits), {tick: goal([1.6, 0.3])})

    assert_smooth(*played)
    assert played[1][-1] == pytest.approx([1.6, 0.3])
    assert np.abs(played[2]).max() < 1.5 * np.abs(lfd.reproduce(skill).velocity).max()
    if limits:
        assert_within_limits(*played)


@pytest.mark.parametrize("limits", [None, LIMITS], ids=["free", "limited"])
def test_a_goal_that_moves_at_every_tick_is_tracked(skill, limits):
    def target(tick):
        return [1 + 0.2 * np.sin(tick / 250), 0.2 * tick / 1000]

    events = {tick: goal(target(tick)) for tick in range(1000)}
    played = play(Player(skill, rate=200, limits=limits), events)

    assert_smooth(*played, jerk=200)
    assert played[1][999] == pytest.approx(target(999), abs=0.03)
    assert played[1][-1] == pytest.approx(target(999))
    if limits:
        assert_within_limits(*played)


def test_via_points_ahead_survive_a_new_goal_unless_they_are_replaced(skill):
    via = [ViaPoint(time=1.2, position={"y": 1.0}, velocity={"x": 0.5})]
    other = [ViaPoint(time=1.4, position=[0.7, 0.2])]

    kept = play(Player(skill, via), {400: goal([1.2, 0.1])})
    replaced = play(Player(skill, via, goal=[1.2, 0.1]), {400: lambda player: player.replan(other)})

    assert (kept[1][1200, 1], kept[2][1200, 0]) == pytest.approx((1.0, 0.5))
    assert replaced[1][1400] == pytest.approx([0.7, 0.2])
    assert replaced[1][1200, 1] < 0.8
    for played in (kept, replaced):
        assert_smooth(*played)
        assert played[1][-1] == pytest.approx([1.2, 0.1])


@pytest.mark.parametrize("velocity", [None, {"x": 0.5}])
def test_via_points_built_into_the_skill_survive_a_replan(skill, velocity):
    conditioned = lfd.condition(skill, ViaPoint(time=1.3, position={"x": 0.9}, velocity=velocity))
    other = [ViaPoint(time=1.0, position=[0.4, 0.9])]
    events = {400: goal([1.4, 0.1]), 500: lambda player: player.replan(other)}

    for chosen in ({400: events[400]}, events):
        _, position, speeds, _ = play(Player(conditioned), chosen)

        assert position[[1300, -1], 0] == pytest.approx([0.9, 1.4])
        assert not velocity or speeds[1300, 0] == pytest.approx(0.5, abs=1e-3)


def test_an_untimed_via_point_is_met_on_the_way_that_is_left(skill):
    point = ViaPoint(position={"y": 0.3})

    _, position, *_ = play(Player(skill), {1000: lambda player: player.replan(point)})

    assert np.abs(position[1000:, 1] - 0.3).min() < 1e-3


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"goal": [2.5, 0]}, "above its upper limit"),
        ({"goal": [1.5, 1.5]}, "contains"),
        ({"via": [ViaPoint(phase=0.1, position=[0, 0])]}, "too late"),
        ({"via": [ViaPoint(time=1.05, position=[1.9, 0])]}, "old plan goes on"),
    ],
)
def test_a_replan_that_cannot_be_met_leaves_the_old_plan_running(skill, request_, message):
    def refused(player):
        with pytest.raises(InfeasibleError, match=message):
            player.replan(**request_)

    given = {"limits": LIMITS, "obstacles": [Sphere([1.5, 1.5], 0.1)]}

    assert_array_equal(
        play(Player(skill, **given), {1000: refused})[1], play(Player(skill, **given))[1]
    )


def test_a_replan_goes_round_an_obstacle_that_the_old_plan_missed(skill):
    free = play(Player(skill), {300: goal([1.8, 0.0])})[1]
    ball = Sphere(free[1300], 0.1)

    played = play(Player(skill, obstacles=[ball]), {300: goal([1.8, 0.0])})

    assert_smooth(*played)
    assert np.linalg.norm(played[1] - ball.center, axis=1).min() >= 0.1
    assert played[1][-1] == pytest.approx([1.8, 0.0])


@pytest.mark.parametrize("limits", [None, LIMITS], ids=["free", "limited"])
def test_a_pause_is_eased_and_stays_on_the_path(skill, limits):
    played = play(Player(skill, limits=limits), {700: speed(0), 3000: speed(1)})

    _, position, velocity, _ = played
    path = lfd.reproduce(skill, rate=5000).position
    assert_smooth(*played)
    assert not velocity[2500:3000].any()
    assert 0.05 < position[2500, 0] < 0.95
    assert KDTree(path).query(position)[0].max() < 1e-3
    if limits:
        assert_within_limits(*played)


@pytest.mark.parametrize("tick", [200, 400, 900, 1500])
def test_a_pause_comes_soon_though_a_wavy_motion_runs_at_its_limits(tick):
    wavy = np.c_[1.5 * M, 0.2 * np.sin(5 * np.pi * M)]
    player = Player(lfd.fit([Trajectory(T, wavy)], align=False), limits=LIMITS)

    played = play(player, {tick: speed(0), tick + 1000: speed(1)})

    assert not played[2][tick + 800 : tick + 1000].any()
    assert_smooth(*played, jerk=61)
    assert_within_limits(*played)


def test_a_goal_that_moves_back_is_not_reached_by_way_of_the_old_one():
    limits = Limits(velocity=0.6, acceleration=1.5)
    player = Player(lfd.fit([Trajectory(2 * T, M)]), limits=limits)

    _, position, velocity, _ = play(player, {1250: goal([0.0])})

    assert position.max() < position[1250] + 0.3 < 0.9
    assert position[-1] == pytest.approx([0.0], abs=1e-9)
    assert np.abs(velocity).max() <= 0.6


def test_a_slowed_path_does_not_slow_the_moves_after_it(skill):
    def seconds_to_follow(*first_goal):
        player = Player(skill, limits=LIMITS)
        end = play(player, {500: goal(first_goal)})[1][-1]
        return len(play(player, {0: goal(end - 0.1)})[0]) / 1000

    assert seconds_to_follow(1.9, 1.5) == pytest.approx(seconds_to_follow(1.0, 0.0), rel=0.1)


def test_a_lead_in_is_gentle_under_a_velocity_limit_alone(skill):
    acceleration = play(Player(skill, current=[0.1, 0.0], limits=Limits(velocity=2.0)))[3]

    assert np.abs(acceleration[:300]).max() < 3.0


def test_a_rotation_at_its_jerk_limit_takes_a_lead_in():
    names = ["x", "qx", "qy", "qz", "qw"]
    skill = lfd.fit([Trajectory(2 * T, np.c_[M, tumble(M).as_quat()], names)], align=False)
    limits = Limits(velocity=2, acceleration=10, jerk=100)

    first = Player(skill, current=[-0.3, 0, 0, 0, 1], limits=limits).step()
    assert first.position[0] == pytest.approx(-0.3, abs=1e-15)


def test_a_chain_can_change_its_speed_up_to_its_very_end(skill):
    player = Player(lfd.chain([skill, skill]), limits=Limits(velocity=5.0), rate=100)
    play(player)

    player.speed = 0.5

    assert not player.step().velocity.any()


def test_speed_scales_the_duration_as_far_as_the_limits_allow(skill):
    assert play(Player(skill), {0: speed(0.5)})[0][-1] == pytest.approx(4.0)
    assert_within_limits(*play(Player(skill, limits=LIMITS), {200: speed(3)}))
    with pytest.raises(LfdError, match="speed"):
        Player(skill).speed = -1


def test_a_lead_in_starts_at_the_robot_and_holds_back_the_gripper_and_the_clock():
    skill = lfd.fit(
        [Trajectory(T, np.c_[1.5 + 0.2 * M, T > 0.5], ["joint", "gripper"])], align=False
    )
    player = Player(skill, current=[0.0, 1.0], limits=Limits(velocity=0.5))
    via = [ViaPoint(time=0.5, position={"joint": 1.62})]

    time, position, velocity, _ = play(player, {10: lambda player: player.replan(via)})

    arrival = np.argmax(position[:, 1] == 0)
    assert_allclose(position[0], [0, 1], atol=1e-12)
    assert time[arrival] >= 3.0
    assert position[[arrival, arrival + 500], 0] == pytest.approx([1.5, 1.62], abs=1e-3)
    assert np.abs(velocity).max() <= 0.5
    assert np.abs(play(Player(skill, current=[1.0, 1.0]))[2]).max() < 1.2 * 1.875 * 0.2
    with pytest.raises(InfeasibleError, match="switch gripper"):
        player.replan(goal=[1.7, 0.0])


def test_a_freely_turning_joint_starts_from_its_nearest_turn():
    turn = Trajectory(T, 2 * np.pi * M, ["wrist"], kinds={"wrist": "angle"})

    player = Player(lfd.fit([turn]), current=[4 * np.pi], limits=Limits(velocity=20.0))

    assert play(player)[1][[0, -1], 0] == pytest.approx([4 * np.pi, 6 * np.pi], abs=0.01)


def test_a_pose_is_replanned_within_its_angular_limits():
    names = ["x", "qx", "qy", "qz", "qw"]
    turns = Rotation.from_rotvec(np.outer(M, [0, 0, 1.5]))
    skill = lfd.fit([Trajectory(T, np.c_[M, turns.as_quat()], names)])
    tilted, here = Rotation.from_rotvec([[0.5, 0, 1.5], [0, 0.3, 0]]).as_quat()
    limits = Limits(velocity=1.5, acceleration=5.0)
    player = Player(skill, current=[0, *here], limits=limits, rate=500)

    played = play(player, {600: goal(dict(zip(names[1:], tilted, strict=True)))})

    rotations = Rotation.from_quat(played[1][:, 1:])
    spin = (rotations[1:] * rotations[:-1].inv()).as_rotvec() * 500
    assert_smooth(*played)
    assert_allclose(played[1][[0, -1], 1:], [here, tilted], atol=1e-7)
    assert np.linalg.norm(spin, axis=1).max() <= 1.5
    assert np.linalg.norm(np.diff(spin, axis=0), axis=1).max() * 500 <= 5.0


@pytest.mark.parametrize("seed", range(12))
def test_random_changes_never_break_a_limit_and_the_last_goal_is_reached(skill, seed):
    rng, events, last = np.random.default_rng(seed), {}, None
    for tick in np.sort(rng.choice(2000, 8, replace=False)):
        if rng.random() < 0.6 or last is None:
            last = rng.uniform(-0.4, 1.9, 2)
            events[tick] = goal(last)
        else:
            events[tick] = speed(rng.choice([0, 0.3, 1, 2]))
    events[2000] = speed(1.0)
    via = [ViaPoint(phase=0.6, position=[0.6, 0.9])]
    player = Player(skill, via, current=rng.uniform(-0.3, 0.3, 2), limits=LIMITS, rate=400)

    played = play(player, events)

    assert_smooth(*played, jerk=61)
    assert_within_limits(*played)
    assert np.linalg.norm(played[1] - [0.6, 0.9], axis=1).min() < 2e-3
    assert played[1][-1] == pytest.approx(last)


def test_memory_stays_flat_while_a_goal_is_tracked(skill):
    player = Player(skill, rate=50)

    def used(n_ticks):
        for tick in range(n_ticks):
            player.replan(goal=[1 + 0.1 * np.sin(tick / 20), 0])
            player.step()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before, after = used(150), used(300)
    tracemalloc.stop()

    assert after - before < 30_000


def test_an_empty_list_drops_the_via_points_so_that_a_replan_may_slow_down(skill):
    via = [ViaPoint(time=1.9, position={"y": 0.0})]
    limits, far = Limits(velocity=1.5), [4.0, 0.0]
    dropped = Player(skill, via, limits=limits)

    position = play(dropped, {100: lambda player: player.replan([], goal=far)})[1]
    kept = play(Player(skill, via, limits=limits), {100: goal(far)})[1]

    assert kept[1900, 1] == pytest.approx(0.0, abs=1e-6)
    assert position[1900, 1] > 0.1
    assert position[-1] == pytest.approx(far)


@pytest.mark.parametrize("tick", [150, 400, 900])
def test_a_rotation_at_its_limits_is_braked_along_its_path(tick):
    skill = lfd.fit([Trajectory(T, tumble(M).as_quat(), ["qx", "qy", "qz", "qw"])], align=False)
    limits = Limits(velocity=2.0, acceleration=4.0, jerk=40.0)

    time, position, velocity, _ = play(
        Player(skill, limits=limits, rate=500), {tick: speed(0), tick + 700: speed(1)}
    )

    peaks = angular_peaks(Trajectory(time, position), Rotation.from_quat(position))
    path = lfd.reproduce(skill, rate=20_000).position
    assert not velocity[tick + 600 : tick + 700].any()
    assert (peaks <= np.array([2.0, 4.0, 40.0]) * 1.001).all()
    assert KDTree(path).query(position)[0].max() < 1e-3


def test_a_recording_is_played_within_the_limits_and_can_be_paused():
    noise = np.random.default_rng(0).normal(0, 5e-4, len(T))
    recording = Trajectory(T, np.c_[1.5 * T + noise, T > 0.5], ["joint", "gripper"])
    player = Player(recording, current=[-0.3, 0.0], limits=LIMITS)

    time, position, velocity, _ = play(player, {1500: speed(0), 2500: speed(1)})

    assert_within_limits(time, position[:, :1])
    assert not velocity[2400].any()
    assert position[[0, -1], 0] == pytest.approx([-0.3, 1.5], abs=2e-3)
    assert position[position[:, 1].argmax(), 0] == pytest.approx(0.76, abs=0.02)
    with pytest.raises(LfdError, match="fit a model"):
        player.replan(goal=[1.0, 1.0])
    with pytest.raises(LfdError, match="takes no goal"):
        Player(recording, goal=[1.0, 1.0])


def test_a_set_point_is_read_by_name_and_still_is_a_tuple(skill):
    point = pickle.loads(pickle.dumps(Player(skill, current=[0.25, -0.5]).step()))

    assert (point["x"], point["y"]) == pytest.approx((0.25, -0.5))
    assert point[1] is point.position
    with pytest.raises(LfdError, match="Unknown channel 'z'"):
        point["z"]
