"""A player on a step that repeats."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy.signal import find_peaks
from scipy.spatial.transform import Rotation

import lfd
from lfd import Player
from tests.cyclic import stirs, wipes

RATE = 200
HARDEST = 1.2 * 5.77 * 0.1 / 0.34**2  # a fifth above the acceleration of the quickest stroke shown


@pytest.fixture(scope="module")
def sanding():
    return lfd.fit(wipes(np.random.default_rng(0), (3, 4, 5), drift=(0, 0, -0.01)))


def play(player, seconds=60.0, **each_step):
    points = []
    while len(points) < seconds * RATE and not player.done:
        points.append(player.step(**each_step))
    return points


def smooth(points, acceleration):
    """The positions, after a check that they have no jump up to their second differences."""
    position = np.array([point.position for point in points])
    second = np.diff(position, 2, axis=0) * RATE**2
    assert np.abs(second).max() < acceleration
    assert np.abs(np.diff(second, axis=0)).max() < 0.3 * acceleration
    return position


def reaches(position):
    peaks = find_peaks(position[:, 1], prominence=0.01)[0]
    return peaks[position[peaks, 2] < 0.05]


def test_endless_cycles_go_on_until_finish_and_never_deeper(sanding):
    player = Player(sanding, cycles=math.inf, period=0.8, rate=RATE)

    points = play(player, 41.5)
    assert not player.done
    assert len(player.preview()) < 6 * RATE
    player.finish()
    rest = play(player)

    position = smooth(points + rest, HARDEST)
    assert len(rest) < 3 * RATE
    assert position[reaches(position), 1] == pytest.approx([0.1] * 51, abs=0.003)
    assert np.diff(reaches(position)) == pytest.approx(0.8 * RATE, abs=2)
    assert position[:, 2].min() > -0.003
    assert position[-1] == pytest.approx([0, 0.1, 0.2], abs=0.002)


def test_endless_cycles_need_no_more_memory(sanding):
    player, held = Player(sanding, cycles=math.inf, rate=20), []

    tracemalloc.start()
    for _ in range(2):
        for _ in range(500):
            player.step()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()

    assert held[1] < held[0] + 20_000


@pytest.mark.parametrize(("after", "n_strokes"), [(0.2, 1), (4.2, 4)])
def test_an_early_finish_leaves_the_rest_of_the_drift_undone(sanding, after, n_strokes):
    player = Player(sanding, cycles=40, rate=RATE)

    points = play(player, after)
    player.finish()
    position = smooth(points + play(player), HARDEST)

    assert len(reaches(position)) == n_strokes
    assert position[:, 2].min() > -0.003
    assert position[-1] == pytest.approx([0, 0.1, 0.2], abs=0.002)


def test_endless_cycles_keep_limits_and_obstacles_as_the_speed_changes():
    skill, post = lfd.fit(stirs(np.random.default_rng(0), (3, 4))), np.array([0.5, 0.065])
    limits = lfd.Limits(velocity=0.3, acceleration=2.0)
    player = Player(
        skill, cycles=math.inf, rate=RATE, limits=limits, obstacles=[lfd.Sphere(post, 0.015)]
    )

    points = []
    for player.speed in (1.0, 0.5, 0.0, 3.0):
        points += play(player, 2 if player.speed < 1 else 15)
    assert not player.done
    player.finish()
    position = np.array([point.position for point in points + play(player)])

    assert player.status == "done"
    assert np.abs(np.diff(position, axis=0)).max() * RATE < 0.301
    assert np.abs(np.diff(position, 2, axis=0)).max() * RATE**2 < 2.02
    assert np.linalg.norm(position - post, axis=1).min() > 0.015 - 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_endless_cycles_go_on_in_a_plan_that_is_at_its_limits(seed):
    skill = lfd.fit(wipes(np.random.default_rng(seed), (3, 4), scatter=0.008, hand=0.003))
    limits = lfd.Limits(velocity=0.1, acceleration=0.4, jerk=10)
    player = Player(skill, cycles=math.inf, rate=20, limits=limits)

    velocity = np.array([player.step().velocity for _ in range(1000)])

    assert not player.done
    assert 0.09 < np.abs(velocity[-100:]).max() < 0.1001


def test_a_held_arm_is_waited_for_and_the_cycles_go_on(sanding):
    player = Player(sanding, cycles=math.inf, rate=RATE)
    arm, statuses = player.step().position, set()

    for tick in range(14 * RATE):
        point = player.step(arm)
        arm = arm if 5 * RATE < tick < 6 * RATE else point.position
        statuses.add(player.status)

    assert statuses == {"playing", "waiting"}
    assert player.status == "playing"
    assert abs(arm[2]) < 0.003


def test_a_rotation_a_switch_and_a_force_come_along():
    demos = []
    for demo in wipes(np.random.default_rng(1), (3, 4, 5)):
        _, y, z = demo.position.T
        down = z < 0.002
        tilt = Rotation.from_rotvec(np.outer(4 * y, [1, 0, 0])).as_quat()
        table = np.c_[demo.position, tilt, down & (y > 0.05), -10 * np.exp(-300 * z.clip(0))]
        demos.append(
            lfd.Trajectory(demo.time, table, [*"xyz", "qx", "qy", "qz", "qw", "valve", "fz"])
        )
    player = Player(lfd.fit(demos), cycles=math.inf, period=0.8, rate=RATE)

    points = play(player, 12)
    player.finish()
    position = np.array([point.position for point in points + play(player)])

    strokes = reaches(position)
    assert 2 * np.arcsin(position[:, 3]) == pytest.approx(4 * position[:, 1], abs=0.01)
    assert np.abs(np.diff(position[:, 3], 2)).max() * RATE**2 < 2 * HARDEST
    assert (np.diff(position[:, 7]) > 0).sum() == len(strokes) > 12
    assert position[strokes, 7:] == pytest.approx(np.tile([1, -10], (len(strokes), 1)), abs=0.5)


def test_the_cycles_follow_a_frame_that_moves():
    rng, demos, scenes = np.random.default_rng(2), [], []
    for demo, angle in zip(wipes(rng), [-0.9, -0.3, 0, 0.5, 1.0], strict=True):
        turn, origin = Rotation.from_rotvec([0, 0, angle]), rng.normal(0, 0.1, 3)
        demos.append(lfd.Trajectory(demo.time, turn.apply(demo.position.copy()) + origin, [*"xyz"]))
        scenes.append({"table": lfd.Frame(origin, turn.as_matrix())})
    skill = lfd.fit(demos, frames=scenes)
    first, second = (
        {"table": lfd.Frame(origin, np.eye(3))} for origin in ([0, 0, 0], [0.05, 0, 0.03])
    )
    player = Player(skill, cycles=math.inf, rate=RATE, frames=first)

    points = play(player, 6, frames=first) + play(player, 8, frames=second)

    position = smooth(points, 1.3 * HARDEST)[-4 * RATE :]
    assert position.min(axis=0) == pytest.approx([0.35, 0, 0.03], abs=0.004)
    assert position.max(axis=0) == pytest.approx([0.35, 0.1, 0.03], abs=0.004)
