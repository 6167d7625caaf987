import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import lfd
from lfd import LfdError, MovementPrimitive, Trajectory
from tests.synthetic import minimum_jerk
from tests.tasks import PICK, PLACE, task

TIME = np.linspace(0.0, 2.0, 201)
S = minimum_jerk(TIME / 2)
HEIGHTS = (0.6, 0.8, 1.0, 1.2, 1.4, 0.7, 1.3)


def handover(height):
    """The partner's reach mirrors the height of the arc."""
    return Trajectory(
        TIME, np.c_[S, height * np.sin(np.pi * S), -height * S], ["x", "y", "partner"]
    )


def beginning(demo, share, speed=1.0):
    n = round(share * (len(demo) - 1)) + 1
    return Trajectory(demo.time[:n] / speed, demo.position[:n], demo.channels)


@pytest.fixture(scope="module")
def skill():
    return lfd.fit([handover(height) for height in HEIGHTS], align=False)


@pytest.mark.parametrize("speed", [0.5, 2.0])
def test_phase_speed_and_rest_are_found_on_every_backend(method, speed):
    skill, truth = lfd.fit([handover(height) for height in HEIGHTS], method), handover(1.25)

    done = lfd.complete(skill, beginning(truth, 0.45, speed).select(["y", "x"]))

    assert done.phase == pytest.approx(0.45, abs=0.04)
    assert done.speed == pytest.approx(speed, rel=0.15)
    assert done.rest.duration == pytest.approx(1.1 / speed, rel=0.2)
    assert done.rest.channels == truth.channels
    assert done.rest.position[-1] == pytest.approx([1.0, 0.0, -1.25], abs=0.1)


@pytest.mark.parametrize("share", [0.01, 0.2, 0.5, 0.9, 1.0])
def test_the_rest_starts_at_the_last_sample_and_ends_at_rest(skill, share):
    seen = beginning(handover(1.6), share)
    seen = Trajectory(seen.time, seen.position + 0.03, seen.channels)

    rest = lfd.complete(skill, seen).rest

    assert_allclose(rest.position[0], seen.position[-1], atol=1e-9)
    assert_allclose(rest.velocity[0], handover(1.6).velocity[len(seen) - 1], atol=0.15)
    assert (rest.velocity[-1] == 0.0).all()
    assert np.abs(rest.velocity).max() < 1.3 * np.abs(handover(1.6).velocity).max()


def test_waiting_pausing_and_noise_do_not_mislead(skill):
    steps = np.r_[[0] * 300, 0:70, [70] * 100, 70:121]
    noise = np.random.default_rng(0).normal(0, 0.002, (len(steps), 3))
    seen = Trajectory(np.arange(len(steps)) / 100, handover(0.9).position[steps] + noise)

    done = lfd.complete(skill, seen.rename({"x0": "x", "x1": "y", "x2": "partner"}))

    assert done.phase == pytest.approx(0.6, abs=0.04)
    assert 0.5 < done.speed < 1.2


def test_after_a_halt_the_rest_starts_from_rest(skill):
    steps = np.r_[0:100, [100] * 50]
    seen = Trajectory(np.arange(150) / 100, handover(1.0).position[steps], skill.channels)

    done = lfd.complete(skill, seen)

    assert done.phase == pytest.approx(0.5, abs=0.04)
    assert np.abs(done.rest.velocity[0]).max() < 0.05


def test_the_observation_chooses_the_mode():
    sides = [lfd.fit([handover(sign * h) for h in HEIGHTS]).modes[0] for sign in (1, -1)]
    skill = MovementPrimitive.weighted(sides, np.log([0.9, 0.1]))

    done = lfd.complete(skill, beginning(handover(-1.0), 0.4).select(["x", "y"]))

    assert done.skill.mode_weights[1] > 0.99
    assert done.rest.position[-1, 2] == pytest.approx(1.0, abs=0.1)


def pose(turn, form, closing=1.0):
    turns = Rotation.from_euler("xz", np.c_[0.3 * S, turn * S])
    names = ["qx", "qy", "qz", "qw"] if form == "quaternion" else ["roll", "pitch", "yaw"]
    values = turns.as_quat() if form == "quaternion" else turns.as_euler("xyz")
    return Trajectory(TIME, np.c_[S, values, closing < TIME], ["x", *names, "grip"])


@pytest.mark.parametrize(("form", "sign"), [("quaternion", 1), ("quaternion", -1), ("euler", 1)])
def test_a_rotation_continues_as_it_was_written(form, sign):
    skill = lfd.fit([pose(turn, form) for turn in (4.6, 4.8, 5.0, 5.2)])
    seen = beginning(pose(4.9, form), 0.7)
    seen = seen.select(seen.channels[1:-1]).scale(sign)

    done = lfd.complete(skill, seen)

    turning = done.rest.select(seen.channels).position
    assert done.phase == pytest.approx(0.7, abs=0.04)
    assert_allclose(turning[0], seen.position[-1], atol=1e-9)
    assert np.abs(np.diff(turning, axis=0)).max() < 0.06
    assert_allclose(turning[-1], sign * pose(4.9, form).position[-1, 1:-1], atol=0.1)


@pytest.mark.parametrize("form", ["quaternion", "euler"])
def test_a_rotation_unlike_all_the_demos_is_still_continued(form):
    skill = lfd.fit([pose(turn, form) for turn in (1.8, 2.0)])
    for turn in np.linspace(-9, 9, 7):
        seen = beginning(pose(turn, form), 0.6)

        assert_allclose(lfd.complete(skill, seen).rest.position[0], seen.position[-1], atol=1e-9)


def test_one_euler_angle_is_enough():
    skill = lfd.fit([pose(turn, "euler") for turn in (1.8, 2.0, 2.2)])
    seen = beginning(pose(2.0, "euler"), 0.4).select("yaw")

    done = lfd.complete(skill, seen)

    assert done.phase == pytest.approx(0.4, abs=0.05)
    assert done.rest.select("yaw").position[0] == pytest.approx(seen.position[-1], abs=1e-9)


def test_a_wrapping_angle_continues_on_the_branch_of_its_last_sample():
    def wrist(end):
        return Trajectory(TIME, (2.5 + end * S + np.pi) % (2 * np.pi) - np.pi)

    seen = beginning(wrist(2.0), 0.6)

    rest = lfd.complete(lfd.fit([wrist(end) for end in (1.9, 2.0, 2.1)]), seen).rest

    assert rest.position[[0, -1], 0] == pytest.approx([seen.position[-1, 0], 4.5 - 2 * np.pi], 0.03)


@pytest.mark.parametrize(("closing", "share", "closed"), [(0.8, 0.45, 1.0), (1.3, 0.55, 0.0)])
def test_a_switch_that_is_early_or_late_flips_once_in_all(closing, share, closed):
    skill = lfd.fit([pose(turn, "euler") for turn in (1.8, 2.0, 2.2)], align=False)

    rest = lfd.complete(skill, beginning(pose(2.0, "euler", closing), share)).rest

    grip = rest.select("grip").position[:, 0]
    assert (grip[0], grip[-1]) == (closed, 1.0)
    assert np.count_nonzero(np.diff(grip)) == 1 - closed


def test_one_demo_a_constant_channel_or_a_switch_alone_still_complete():
    demo = Trajectory(TIME, np.c_[S, np.ones(201), TIME > 1], ["x", "flat", "grip"])
    skill = lfd.fit(demo, align=False)

    for channels in (["x", "flat"], ["flat"], ["grip"]):
        seen = beginning(demo.scale({"flat": 1.1}), 0.3).select(channels)
        done = lfd.complete(skill, seen)
        assert done.phase == pytest.approx(0.3, abs=0.06)
        assert_allclose(done.rest.select(channels).position[0], seen.position[-1], atol=1e-9)


def test_mistakes_are_named(skill):
    poses = [pose(turn, "quaternion") for turn in (1.0, 1.1)]

    with pytest.raises(LfdError, match="Unknown channel 'x0'"):
        lfd.complete(skill, Trajectory(TIME, S))
    with pytest.raises(LfdError, match="one trajectory, not 2"):
        lfd.complete(skill, poses)
    with pytest.raises(LfdError, match="all of qx, qy, qz, qw"):
        lfd.complete(lfd.fit(poses), poses[0].select(["x", "qw"]))


def test_one_arm_tells_what_the_other_will_do(real_data):
    demos = list(lfd.load_demos(real_data / "intprim", rate=30))
    first, errors = demos[0].channels[:6], np.zeros(2)
    for k, demo in enumerate(demos):
        skill, seen = lfd.fit(demos[:k] + demos[k + 1 :]), beginning(demo, 0.4)
        truth, rest = demo.position[len(seen) :, 6:], lfd.complete(skill, seen.select(first)).rest
        steps = np.linspace(0, len(rest) - 1, len(truth)).round().astype(int)
        guesses = rest.position[steps], skill.predict(np.linspace(0.4, 1, len(truth))).mean
        errors += [np.sqrt(np.mean((guess[:, 6:] - truth) ** 2)) for guess in guesses]

    assert errors[0] < 0.7 * errors[1]


def test_a_glitch_changes_neither_the_phase_nor_the_speed(skill):
    seen = beginning(handover(1.25), 0.45)
    position = seen.position.copy()
    position[40] += 5.0

    with pytest.warns(lfd.LfdWarning, match="glitches"):
        done = lfd.complete(skill, Trajectory(seen.time, position, seen.channels))

    assert (done.phase, done.speed) == pytest.approx((0.45, 1.0), abs=0.05)


def test_an_observation_in_other_units_is_refused(skill):
    seen = beginning(handover(1.25), 0.45)

    with pytest.raises(LfdError, match="units and the frame"):
        lfd.complete(skill, seen.scale(1000))
    with pytest.raises(LfdError, match="times as fast"):
        lfd.complete(skill, beginning(seen, 1.0, speed=1000))


def test_waiting_at_a_grasp_does_not_hurry_the_rest():
    *shown, new = task(n_demos=7)
    skill = lfd.fit(shown)

    for share in (0.6, 0.7, 0.8):
        assert lfd.complete(skill, beginning(new, share)).speed == pytest.approx(1, abs=0.35)


def test_the_rest_of_a_long_task_sets_off_as_observed_and_stays_above_the_table():
    *demos, seen = task([PICK, PLACE] * 5, n_demos=4)
    skill = lfd.fit(demos)

    for share in np.linspace(0.2, 0.8, 7):
        rest = lfd.complete(skill, seen.between(0, share * seen.duration), rate=20).rest

        assert rest.position[:, 2].min() > PICK[2] - 0.015
