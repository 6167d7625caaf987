"""Blends and chains are primitives like any other, whatever their parts' backends."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from tests.scenes import BUMP, round_a_post
from tests.synthetic import M, T

NAMES = ["x", "y", "qx", "qy", "qz", "qw", "grip"]


def skill_of(
    method, start, goal, *, bulge=0.2, yaw=(0, 90), grip=T > 0.5, seconds=1.0, names=NAMES
):
    demos = []
    for extra in (-0.03, 0.0, 0.03):
        angle = np.radians(yaw[0] + (yaw[1] - yaw[0]) * M) + extra * BUMP
        turns = Rotation.from_rotvec(np.outer(angle, [0, 0, 1])).as_quat()
        position = np.c_[start + (goal - start) * M, (bulge + extra) * BUMP, turns, grip]
        demos.append(lfd.Trajectory(seconds * T, position, NAMES).select(names))
    return lfd.fit(demos, method, align=False)


def yaw_of(position):
    return np.degrees(np.unwrap(2 * np.arctan2(position[:, 4], position[:, 5])))


def flips(motion):
    return motion.time[1:][np.diff(motion.position[:, -1]) != 0]


@pytest.fixture
def first(method):
    return skill_of(method, 0.0, 1.0)


@pytest.fixture(scope="module")
def second():
    """It starts a little away from the first one's goal, and lists its channels backwards."""
    options = {"bulge": -0.4, "yaw": (110, 200), "grip": T < 0.7, "names": NAMES[::-1]}
    return skill_of("gmr", 1.2, 2.0, seconds=2.0, **options)


def test_all_the_weight_on_one_skill_gives_it_back(first, second):
    same, other = lfd.blend([first, second], (1, 0)), lfd.blend([first, second], (0, 1))

    assert np.array_equal(lfd.reproduce(same).position, lfd.reproduce(first).position)
    assert np.array_equal(same.predict(T).std, first.predict(T).std)
    assert other.predict(T).mean == pytest.approx(second.predict(T).mean[:, ::-1])
    assert other.predict(T).std == pytest.approx(second.predict(T).std[:, ::-1])


def test_a_blend_lies_between_its_skills_as_the_weights_say(first, second):
    blend = lfd.blend([first, second], [3, 1])
    a, b, both = first.predict(T), second.predict(T), blend.predict(T)

    between = 0.75 * a.mean[:, :2] + 0.25 * b.mean[:, :-3:-1]
    assert both.mean[:, :2] == pytest.approx(between)
    assert yaw_of(both.mean) == pytest.approx(0.25 * 110 + 90 * M, abs=0.5)
    assert both.mean[:, -1] == pytest.approx(a.mean[:, -1])
    assert blend.duration == pytest.approx(1.25)


def test_blending_a_skill_with_itself_keeps_its_spread(first):
    assert lfd.blend([first] * 2, [1, 2]).predict(T).std == pytest.approx(
        first.predict(T).std, abs=1e-4
    )


@pytest.mark.parametrize(
    "weights", [[[1, 0], [0, 1]], lambda s: (1 - s, s), [1 - T, T], [lambda s: 1 - s, lambda s: s]]
)
def test_varying_weights_lead_from_one_skill_to_the_other(first, second, weights):
    blend = lfd.blend([first, second], weights)
    mean = lfd.condition(blend, lfd.ViaPoint(phase=0.5, position={"y": 0.0})).predict(T).mean

    assert blend.predict([0, 0.5, 1]).mean[:, 0] == pytest.approx([0, 1.05, 2], abs=0.01)
    assert yaw_of(mean)[[0, -1]] == pytest.approx([0, 200], abs=0.5)
    assert mean[50, 1] == pytest.approx(0.0, abs=1e-9)


def test_a_blend_never_averages_the_two_sides_of_a_post(method):
    wide = lfd.fit(round_a_post([-0.5, -0.52, -0.48, 0.5, 0.52, 0.48]), method)
    blend = lfd.blend([lfd.fit(round_a_post(), method), wide], [1, 1])

    assert [m.predict(0.5).mean[0, 1] for m in blend.modes] == pytest.approx([0.4, -0.4], abs=0.01)


def test_a_chain_keeps_each_parts_time_switches_and_goal(first, second):
    motion, alone = lfd.reproduce(lfd.chain([first, second])), lfd.reproduce(first)

    assert (np.diff(np.rint(motion.time * 1e9)) > 0).all()
    assert motion.duration == pytest.approx(3.0)
    assert motion.position[:101] == pytest.approx(alone.position, abs=1e-4)
    assert flips(motion) == pytest.approx(
        [*flips(alone), *1 + flips(lfd.reproduce(second).select(NAMES))]
    )
    assert motion.position[-1, :2] == pytest.approx([2, 0], abs=1e-3)
    assert yaw_of(motion.position)[-1] == pytest.approx(200, abs=0.5)
    assert not motion.velocity[[0, -1]].any()


def test_a_chain_and_its_samples_are_smooth_across_a_gap(method):
    first = skill_of(method, 0.0, 1.0, grip=T < 0)  # with no grasp, a gap closes over a whole skill
    second = skill_of("gmr", 1.2, 2.0, seconds=2.0, bulge=-0.4, yaw=(110, 200), grip=T < 0)
    chain = lfd.chain([first, second, first])
    hardest = np.abs(lfd.reproduce(first, start={"x": 2.0}, rate=2000).acceleration).max()
    motions = [lfd.reproduce(chain, rate=2000), *lfd.sample(chain, 2, rng=0, rate=2000)]

    for motion in motions:
        acceleration = np.diff(motion.position[:, :6], 2, axis=0) * 2000**2
        assert np.abs(acceleration).max() < 1.2 * hardest
        assert np.abs(np.diff(acceleration, axis=0)).max() < 0.03 * hardest
        assert acceleration == pytest.approx(motion.acceleration[1:-1, :6], abs=0.01 * hardest)


def test_a_chain_can_be_conditioned_and_limited(first, second):
    chain = lfd.chain([first, second])
    via = [
        lfd.ViaPoint(time=1.0, position={"y": 0.1}),
        lfd.ViaPoint(time=2.0, position={"y": -0.2}),
    ]
    motion = lfd.reproduce(chain, via, goal={"x": 2.3})
    slow = lfd.reproduce(chain, limits=lfd.Limits(acceleration={"x": 1.0}))

    assert motion.position[[100, 200], 1] == pytest.approx([0.1, -0.2])
    assert motion.position[-1, 0] == pytest.approx(2.3)
    assert np.abs(motion.position[:, 1]).max() < 0.35
    assert np.abs(slow.acceleration[:, 0]).max() <= 1 + 1e-9


def test_a_parts_via_point_survives_the_join(first, second):
    pinned = lfd.condition(second, lfd.ViaPoint(time=0.8, position={"x": 1.5}))

    assert lfd.reproduce(lfd.chain([first, pinned])).position[180, 0] == pytest.approx(
        1.5, abs=1e-4
    )


def test_a_gripper_that_stays_closed_in_one_part_is_still_a_switch(method, first):
    carry = skill_of(method, 1.0, 2.0, yaw=(90, 120), grip=np.ones_like(T))
    motion = lfd.reproduce(lfd.chain([carry, first]))

    assert set(motion.position[:, -1]) == {0.0, 1.0}
    assert flips(motion) == pytest.approx([1.0, 1.5], abs=0.021)


def test_a_chain_has_a_mode_for_each_choice_of_routes(method):
    skill = lfd.fit(round_a_post(), method)
    back = lfd.fit([demo.scale({"x": -1}) for demo in round_a_post()[:3]], method)
    chain = lfd.chain([skill, back])

    assert chain.mode_weights == pytest.approx([0.5, 0.5], abs=0.01)
    assert [m.predict(0.25).mean[0, 1] for m in chain.modes] == pytest.approx([0.3, -0.3], abs=0.02)
