"""Distinct routes stay distinct, whatever the backend."""

import numpy as np
import pytest

import lfd
from tests.scenes import BUMP, round_a_post
from tests.synthetic import M, T


def midway(motion):
    return np.interp(0.5, *motion.position[:, :2].T)


def test_the_motion_takes_one_side_of_a_post_and_never_the_middle(method):
    skill = lfd.fit(round_a_post(), method)

    assert skill.method == method
    assert [mode.members for mode in skill.modes] == [(0, 1, 2), (3, 4, 5)]
    assert skill.mode_weights == pytest.approx([0.5, 0.5])
    assert abs(midway(lfd.reproduce(skill))) == pytest.approx(0.3, abs=0.01)


def test_the_most_travelled_route_is_reproduced_and_samples_take_all(method):
    skill = lfd.fit(round_a_post([0.3, -0.29, -0.3, 0.31, -0.31, -0.32]), method)
    sides = np.array([midway(motion) for motion in lfd.sample(skill, 90, rng=0)])

    assert midway(lfd.reproduce(skill)) < -0.25
    assert np.mean(sides > 0) == pytest.approx(1 / 3, abs=0.15)
    assert np.abs(sides).min() > 0.15


def test_a_via_point_or_an_obstacle_chooses_the_route(method):
    skill = lfd.fit(round_a_post(), method)
    via = lfd.ViaPoint(phase=0.3, position={"y": -0.22})
    blocked = lfd.reproduce(skill, obstacles=[lfd.Sphere([0.5, 0.3], 0.15)])

    assert lfd.condition(skill, via).likeliest.members == (3, 4, 5)
    assert midway(blocked) == pytest.approx(-0.3, abs=0.02)


@pytest.mark.parametrize("goal", [[1.05, 0.0], [1.5, 0.0], [1.0, 0.1]])
def test_a_goal_that_is_new_to_both_routes_keeps_the_most_travelled(method, goal):
    bulges = [0.27, 0.28, 0.29, 0.3, 0.3, 0.31, 0.32, 0.33, -0.28, -0.3, -0.32]

    motion = lfd.reproduce(lfd.fit(round_a_post(bulges), method), goal=goal)

    assert motion.position[:, 1].max() > 0.25


def test_each_route_keeps_its_own_duration_rotation_and_switch(method):
    def demo(bulge, seconds, closes):
        position = np.c_[M, bulge * BUMP, 0 * T, 0 * T, 2 * bulge * M, closes < T]
        return lfd.Trajectory(seconds * T, position, ["x", "y", "roll", "pitch", "yaw", "grip"])

    left = [demo(bulge, 1.0, 0.3) for bulge in (0.28, 0.3, 0.32)]
    right = [demo(-bulge, 3.0, 2.0) for bulge in (0.28, 0.3, 0.32)]
    first, second = lfd.fit(left + right, method).modes

    assert first.space.layout is second.space.layout
    assert (first.duration, second.duration) == pytest.approx((1.0, 3.0), rel=0.1)
    assert first.predict(1.0).mean[0, 4:] == pytest.approx([0.6, 1.0], abs=0.01)
    assert second.predict(1.0).mean[0, 4:] == pytest.approx([-0.6, 0.0], abs=0.01)
