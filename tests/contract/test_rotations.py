import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import lfd
from lfd import InfeasibleError, LfdError, Trajectory, ViaPoint
from tests.synthetic import M, T

QUATERNION = ["qx", "qy", "qz", "qw"]
FORMS = {
    "quaternion": (QUATERNION, Rotation.as_quat, Rotation.from_quat),
    "w first": (
        ["qw", "qx", "qy", "qz"],
        lambda turns: np.roll(turns.as_quat(), 1, axis=-1),
        lambda values: Rotation.from_quat(np.roll(values, -1, axis=-1)),
    ),
    "degrees": (
        ["roll", "pitch", "yaw"],
        lambda turns: turns.as_euler("xyz", degrees=True),
        lambda values: Rotation.from_euler("xyz", values, degrees=True),
    ),
    "vector": (
        ["tcp_pose_3", "tcp_pose_4", "tcp_pose_5"],
        Rotation.as_rotvec,
        Rotation.from_rotvec,
    ),
}


def about_z(angle):
    return Rotation.from_rotvec(np.multiply.outer(angle, [0, 0, 1]))


def turning(form, angle=np.pi / 2, tilts=(-0.1, 0.0, 0.1)):
    names, write, _ = FORMS[form]
    tilted = (Rotation.from_rotvec(np.outer(np.sin(np.pi * T), [a, 0, 0])) for a in tilts)
    return [
        Trajectory(T, np.c_[M, write(tilt * about_z(angle * M))], ["x", *names]) for tilt in tilted
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("duration", [0.5, 7.0])
def test_position_and_rotation_stay_in_step(method, form, duration):
    motion = lfd.reproduce(lfd.fit(turning(form), method), duration=duration)

    turns = FORMS[form][2](np.array(motion.position[:, 1:]))

    assert (
        np.degrees((turns * about_z(np.pi / 2 * motion.position[:, 0]).inv()).magnitude()).max() < 1
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_via_point_takes_a_rotation_and_the_derivatives_follow(method, form):
    names, write, read = FORMS[form]
    wanted = Rotation.from_rotvec([0.2, -0.3, 0.9])
    via = ViaPoint(time=0.5, position=dict(zip(names, write(wanted), strict=True)))

    motion = lfd.reproduce(lfd.fit(turning(form), method), [via], duration=1.0, rate=2000)

    assert (read(np.array(motion.position[1000, 1:])) * wanted.inv()).magnitude() < 1e-7
    for signal, rate in [
        (motion.position, motion.velocity),
        (motion.velocity, motion.acceleration),
    ]:
        assert_allclose(np.gradient(signal, motion.time, axis=0), rate, atol=0.02 * rate.max())


def test_a_via_point_takes_the_rate_of_a_rotation():
    via = ViaPoint(time=0.5, position={"yaw": 40}, velocity={"yaw": 100, "roll": 20})

    motion = lfd.reproduce(lfd.fit(turning("degrees")), [via], duration=1.0)

    assert motion.position[50, 3] == pytest.approx(40)
    assert motion.velocity[50, [3, 1]] == pytest.approx([100, 20], rel=1e-5)


def test_either_sign_of_a_quaternion_means_the_same_goal():
    skill, goal = lfd.fit(turning("quaternion")), about_z(2.0).as_quat()

    plus, minus = (lfd.reproduce(skill, goal=[1, *sign * goal]).position for sign in (1, -1))

    assert_allclose(plus, minus, atol=1e-12)
    assert_allclose(np.linalg.norm(plus[:, 1:], axis=1), 1.0)


def test_a_turn_of_more_than_a_full_circle_survives(method):
    motion = lfd.reproduce(lfd.fit(turning("quaternion", angle=7.0), method))

    turns = Rotation.from_quat(np.array(motion.position[:, 1:]))

    assert (turns[1:] * turns[:-1].inv()).as_rotvec()[:, 2].sum() == pytest.approx(7.0, abs=0.02)


def test_the_spread_of_a_rotation_is_that_of_its_gaussian(method):
    skill = lfd.fit(turning("degrees"), method, align=False)

    z = np.random.default_rng(0).standard_normal((400, skill.likeliest.factor.n_latent))
    midway = [path.position(np.array([0.5]))[0] for path in skill.likeliest.paths(z)]

    assert_allclose(skill.predict(0.5).std[0], np.std(midway, axis=0), rtol=0.15)


def test_a_constant_rotation_can_be_turned(method):
    demo = Trajectory(T, np.c_[M, np.tile([0, 0, 0, 1.0], (101, 1))], ["x", *QUATERNION])
    goal = about_z(0.5).as_quat()

    motion = lfd.reproduce(lfd.fit([demo], method), goal=[1, *goal])

    assert_allclose(motion.position[[0, -1], 1:], [[0, 0, 0, 1], goal], atol=1e-8)


@pytest.mark.parametrize(("goal", "message"), [({"qw": 1}, "all of"), ([1, 0, 0, 0, 3], "norm")])
def test_a_quaternion_that_is_no_rotation_is_refused(goal, message):
    with pytest.raises(LfdError, match=message):
        lfd.reproduce(lfd.fit(turning("quaternion")), goal=goal)


def test_a_via_point_that_contradicts_the_gripper_is_refused():
    skill = lfd.fit([Trajectory(T, np.c_[M, T > 0.6], ["x", "gripper"])])

    lfd.reproduce(skill, [ViaPoint(phase=0.8, position=[0.9, 1])])
    with pytest.raises(InfeasibleError, match="gripper"):
        lfd.reproduce(skill, [ViaPoint(phase=0.3, position=[0.2, 1])])


@pytest.mark.parametrize("axis", range(3))
def test_the_pour_moves_with_the_cup(real_data, method, axis):
    names = ["x", "y", "z", "qw", "qx", "qy", "qz"]
    skill = lfd.fit(
        lfd.load_demos(real_data / "robottasks9/pouring.npy", rate=100, names=names), method
    )
    usual, shift = lfd.reproduce(skill).position, 10 * np.eye(3)[axis]

    moved = lfd.reproduce(skill, goal=dict(zip("xyz", usual[-1, :3] + shift, strict=True))).position

    before, after = (FORMS["w first"][2](np.array(each[:, 3:])) for each in (usual, moved))
    pouring = np.degrees((before * before[0].inv()).magnitude()) >= 60
    assert pouring.sum() > 50
    assert np.linalg.norm((moved - usual)[pouring, :3] - shift, axis=1).max() <= 2
    assert np.degrees((after * before.inv()).magnitude())[pouring].max() <= 3
