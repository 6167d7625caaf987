from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lfd
from lfd import InfeasibleError, LfdError, Trajectory, ViaPoint
from tests.synthetic import M, T, five_reaches
from tests.tasks import XYZ, task


def test_moving_the_goal_keeps_the_path_near_the_demonstrations(method):
    motion = lfd.reproduce(lfd.fit(five_reaches(), method), goal=[1.2])

    assert motion.position[-1] == pytest.approx([1.2])
    assert motion.position.max() < 1.3


def test_a_nearer_goal_is_not_overshot(method):
    motion = lfd.reproduce(lfd.fit([Trajectory(T, M)], method), goal=[0.2])

    assert -0.02 <= motion.position.min() <= motion.position.max() <= 0.22


@pytest.mark.parametrize(
    ("bump", "goal"), [(16 * T**2 * (1 - T) ** 2, 0.01), (np.sin(np.pi * T) ** 2 + 0.01 * M, -0.01)]
)
def test_a_bump_keeps_its_height_when_the_goal_is_near_the_start(method, bump, goal):
    motion = lfd.reproduce(lfd.fit([Trajectory(T, bump)], method), goal=[goal])

    assert motion.position.max() == pytest.approx(1, abs=0.05)
    assert motion.position.min() > -0.05


def test_duration_scales_the_speed_and_keeps_the_path(method):
    skill = lfd.fit([Trajectory(T, M)], method)

    fast, slow = (lfd.reproduce(skill, duration=d, rate=100 / d) for d in (0.5, 2.0))

    assert_allclose(fast.position, slow.position, atol=1e-9)
    assert fast.velocity.max() == pytest.approx(3.75, rel=0.1)
    assert slow.velocity.max() == pytest.approx(0.9375, rel=0.1)


@pytest.mark.parametrize("shape", [M, T], ids=["from rest", "in motion"])
def test_motions_start_and_end_at_rest_with_no_jump_in_acceleration(method, shape):
    motion = lfd.reproduce(lfd.fit([Trajectory(T, shape)], method), goal=[2.0], rate=1000)

    assert_array_equal(motion.velocity[[0, -1]], 0.0)
    assert_array_equal(motion.acceleration[[0, -1]], 0.0)
    assert np.abs(np.diff(motion.acceleration, axis=0)).max() < 0.1 * motion.acceleration.max()


def test_derivatives_are_those_of_the_positions(method, strokes):
    via = [ViaPoint(phase=0.4, position={"y": 0.9})]

    motion = lfd.reproduce(lfd.fit(strokes, method), via, duration=2.0, rate=5000)

    for signal, rate in [
        (motion.position, motion.velocity),
        (motion.velocity, motion.acceleration),
    ]:
        assert_allclose(np.gradient(signal, motion.time, axis=0), rate, atol=0.01 * rate.max())


def test_via_points_are_met_in_any_order_and_leave_the_model_alone(method):
    skill = lfd.fit(five_reaches(), method)
    before = skill.predict(T).mean.copy()
    via = [ViaPoint(phase=s, position=[x]) for s, x in [(0.25, 0.2), (0.5, 0.4), (0.75, 0.95)]]

    together = lfd.condition(skill, via)

    assert together.predict([0.25, 0.5, 0.75]).mean[:, 0] == pytest.approx([0.2, 0.4, 0.95])
    for a, b, c in permutations(via):
        for other in (
            lfd.condition(skill, [a, b, c]),
            lfd.condition(lfd.condition(skill, [a]), [b, c]),
        ):
            assert_allclose(other.predict(T).mean, together.predict(T).mean, atol=1e-8)
            assert_allclose(other.predict(T).std, together.predict(T).std, atol=1e-7)
    assert_array_equal(skill.predict(T).mean, before)


def test_twenty_five_via_points_in_a_row_are_all_met(method):
    phases = T[2::4]
    wanted = M[2::4] + np.random.default_rng(0).normal(0, 0.03, 25)
    skill = lfd.fit(five_reaches(), method)

    for phase, value in zip(phases, wanted, strict=True):
        skill = lfd.condition(skill, ViaPoint(phase=phase, position=[value]))

    assert_allclose(skill.predict(phases).mean[:, 0], wanted, atol=1e-7)
    assert skill.predict(phases).std.max() < 1e-6


def test_two_targets_at_one_instant_are_an_error_that_names_both(method):
    skill = lfd.fit(five_reaches(), method)
    first, second = ViaPoint(phase=0.5, position=[0.41]), ViaPoint(phase=0.5, position=[0.62])

    with pytest.raises(InfeasibleError, match=r"0\.41.*0\.62"):
        lfd.reproduce(skill, [first, second])
    with pytest.raises(InfeasibleError, match=r"0\.62.*already fixed"):
        lfd.condition(lfd.condition(skill, [first]), [second])
    assert lfd.condition(skill, [first, first]).predict(0.5).mean[0] == pytest.approx([0.41])


def test_targets_that_need_a_wild_swing_are_refused(method):
    via = [ViaPoint(phase=0.5, position=[0.2]), ViaPoint(phase=0.501, position=[0.8])]

    with pytest.raises(InfeasibleError, match="swing"):
        lfd.reproduce(lfd.fit(five_reaches(), method), via)


def test_a_via_point_leaves_the_ends_where_the_demos_agree(method):
    skill = lfd.fit(five_reaches(), method, align=False)

    mean = lfd.condition(skill, [ViaPoint(phase=0.5, position=[0.8])]).predict([0, 0.5, 1]).mean

    assert mean[1] == pytest.approx([0.8])
    assert mean[[0, 2], 0] == pytest.approx([0, 1], abs=0.02)


def test_a_soft_via_point_gives_the_textbook_posterior(method, strokes):
    skill = lfd.fit(strokes, method)
    mean, covariance = skill.predict(0.4).mean[0], skill.predict(0.4).covariance[0]
    gain = covariance[:, 1] / (covariance[1, 1] + 0.05**2)

    after = lfd.condition(skill, [ViaPoint(phase=0.4, position={"y": 1.0}, std=0.05)]).predict(0.4)

    assert_allclose(after.mean[0], mean + gain * (1.0 - mean[1]))
    assert_allclose(after.covariance[0], covariance - np.outer(gain, covariance[1]), atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_random_timed_positions_and_velocities_are_met_by_every_sample(method, strokes, seed):
    rng, skill = np.random.default_rng(seed), lfd.fit(strokes, method)
    usual = lfd.reproduce(skill, duration=3.0)
    steps = np.array([60, 150, 240]) + rng.integers(-25, 25, 3)
    position, velocity = (
        x[steps] + rng.normal(0, 0.1, (3, 2)) for x in (usual.position, usual.velocity)
    )
    via = [
        ViaPoint(time=k / 100, position=x, velocity=v)
        for k, x, v in zip(steps, position, velocity, strict=True)
    ]

    motions = [
        lfd.reproduce(skill, via, duration=3.0),
        *lfd.sample(skill, 2, via=via, duration=3.0),
    ]

    for motion in motions:
        assert_allclose(motion.position[steps], position, atol=1e-7)
        assert_allclose(motion.velocity[steps], velocity, atol=1e-6)


def test_a_velocity_at_one_end_leaves_everything_else_at_rest(method, strokes):
    via = [ViaPoint(phase=1.0, velocity={"x": 0.5})]

    motion = lfd.reproduce(lfd.fit(strokes, method), via, duration=2.0)

    assert_allclose(motion.velocity[[0, -1]], [[0, 0], [0.5, 0]], atol=1e-7)
    assert motion.duration == 2.0


def test_a_via_point_with_no_time_is_met_where_the_path_passes_nearest(method):
    skill = lfd.fit([Trajectory(T, np.c_[M, np.sin(np.pi * M)])], method)
    via = [ViaPoint(position=[0.9, 0.35]), ViaPoint(position=[0.5, 1.05])]

    motion = lfd.reproduce(skill, via, rate=5000)

    for point, time in zip(via, [0.75, 0.5], strict=True):
        distance = np.linalg.norm(motion.position - point.position, axis=1)
        assert distance.min() < 1e-3
        assert motion.time[distance.argmin()] == pytest.approx(time, abs=0.03)


def test_end_values_that_are_not_named_stay_where_they_were(method, strokes):
    skill = lfd.fit(strokes, method)
    usual = lfd.reproduce(skill).position

    moved = lfd.reproduce(skill, goal={"x": 1.5}).position

    assert_allclose(moved[[0, -1]], [usual[0], [1.5, usual[-1, 1]]], atol=1e-8)


def test_a_constant_channel_can_be_moved(method):
    skill = lfd.fit([Trajectory(T, np.c_[M, np.full(101, 0.1)], ["x", "z"])], method)

    motion = lfd.reproduce(skill, [ViaPoint(time=0.5, position={"z": 0.3})], duration=1.0)

    assert motion.position[[0, 50, -1], 1] == pytest.approx([0.1, 0.3, 0.1], abs=0.01)
    assert motion.position[:, 1].max() < 0.31


def test_moving_a_channel_that_only_held_noise_leaves_the_others_alone(method, strokes):
    rng = np.random.default_rng(0)
    drift = [1e-4 * (rng.normal() * np.sin(np.pi * T) + rng.normal(0, 0.2, 101)) for _ in strokes]
    demos = [
        Trajectory(T, np.c_[d.position, z], ["x", "y", "z"])
        for d, z in zip(strokes, drift, strict=True)
    ]
    skill = lfd.fit(demos, method, align=False)

    lifted = lfd.reproduce(skill, [ViaPoint(phase=0.5, position={"z": 0.2})])

    assert_allclose(lifted.position[:, :2], lfd.reproduce(skill).position[:, :2], atol=0.02)


def test_the_rate_sets_the_steps_and_the_duration_is_exact(method):
    motion = lfd.reproduce(lfd.fit(five_reaches(), method), duration=1.234, rate=50)

    assert_allclose(np.diff(motion.time)[:-1], 0.02)
    assert motion.duration == 1.234


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"goal": {"w": 1}}, "Unknown channel 'w'"),
        ({"goal": [1, 2, 3]}, "3 values for the 2 channels"),
        ({"goal": [np.nan, 0]}, "finite"),
        ({"duration": -1}, "positive"),
        ({"duration": 1e-300}, "out of range"),
        ({"goal": [1e300, 0]}, "exceed"),
        ({"rate": 1e9}, "limit"),
        ({"via": [(0.5, [0, 0])]}, "ViaPoint"),
        ({"via": [ViaPoint(time=9, position=[0, 0])], "duration": 2}, "ends after 2 s"),
    ],
)
def test_a_bad_request_gets_a_clear_error(strokes, request_, message):
    with pytest.raises(LfdError, match=message):
        lfd.reproduce(lfd.fit(strokes, align=False), **request_)


@pytest.mark.parametrize(
    "arguments",
    [
        {"phase": 0.5},
        {"phase": 1.5, "position": [0]},
        {"time": -1, "position": [0]},
        {"phase": 0.5, "time": 1, "position": [0]},
        {"position": [0], "std": -1},
        {"position": "up"},
    ],
)
def test_a_malformed_via_point_is_refused_at_once(arguments):
    with pytest.raises(LfdError, match="via-point"):
        ViaPoint(**arguments)


def test_a_via_point_that_is_only_early_changes_the_pace_and_not_the_shape(method):
    def circle(turn):
        return np.c_[np.cos(2 * np.pi * turn), np.sin(2 * np.pi * turn)]

    demos = [Trajectory(T, circle(T + delay * np.sin(np.pi * T))) for delay in (-0.08, 0, 0.08)]

    motion = lfd.reproduce(lfd.fit(demos, method), ViaPoint(phase=0.5, position=circle(0.53)[0]))

    assert_allclose(np.linalg.norm(motion.position, axis=1), 1, atol=0.04)


@pytest.mark.parametrize("phase", [0.03, 0.1, 0.9, 0.97])
def test_a_lift_near_an_end_is_not_magnified_in_the_middle(method, phase):
    demos = [lfd.Trajectory(T, (1 + a) * np.sin(np.pi * M)) for a in (-0.02, 0.0, 0.01, 0.02)]
    skill = lfd.fit(demos, method)
    lifted = lfd.ViaPoint(phase=phase, position=skill.predict(phase).mean[0] + 0.3)

    usual = lfd.reproduce(skill).position
    moved = lfd.reproduce(skill, lifted, goal=usual[-1]).position - usual

    assert moved.max() < 1.3 * 0.3
    assert moved.min() > -0.15 * 0.3


def test_a_far_via_point_does_not_drag_the_ends_out_of_their_band(method):
    rng = np.random.default_rng(0)
    ends = rng.normal([0.0, 1.0], 0.01, (6, 2))
    skill = lfd.fit([lfd.Trajectory(T, a + (b - a) * M) for a, b in ends], method)

    motion = lfd.reproduce(skill, lfd.ViaPoint(phase=0.75, position=[1.4]))

    assert motion.position[[0, -1], 0] == pytest.approx([0.0, 1.0], abs=0.06)


def test_the_likelihood_of_several_motions_is_refused_and_not_that_of_the_first():
    with pytest.raises(lfd.LfdError, match="one trajectory, not 5"):
        lfd.fit(five_reaches()).log_likelihood(five_reaches())


@pytest.mark.parametrize("verb", ["condition", "place", "complete", "save_primitive"])
def test_demos_in_place_of_a_skill_get_a_clear_error(verb):
    with pytest.raises(lfd.LfdError, match=f"{verb} takes a skill"):
        getattr(lfd, verb)(five_reaches(), {})


def test_locate_gives_the_phase_of_each_via_point_and_of_the_goal(method):
    skill = lfd.fit(five_reaches(), method, align=False)

    phases = lfd.reproduction.locate(skill, lfd.ViaPoint(position=[0.5]), goal=[1.0])

    assert phases == pytest.approx([0.5, 1.0], abs=0.05)


def test_arguments_of_the_wrong_kind_get_a_clear_error(strokes):
    skill = lfd.fit(strokes)
    mistakes = [
        lambda: lfd.reproduce(strokes),
        lambda: lfd.sample("skill.h5", 3),
        lambda: lfd.Player(strokes),
        lambda: lfd.sample(skill, 3, rng="a"),
        lambda: lfd.save_primitive(skill, None),
        lambda: lfd.load_primitive("~nobody-at-all/skill.h5"),
    ]
    for mistake in mistakes:
        with pytest.raises(LfdError):
            mistake()


@pytest.mark.parametrize("n_points", [50, 150])
def test_many_exact_points_of_a_noisy_demo_are_met_smoothly(method, n_points):
    demos, phases = task(n_demos=3), np.linspace(0, 1, n_points)
    skill, shown = lfd.fit(demos, method), lfd.align(demos)[0]
    along = np.column_stack(
        [np.interp(phases * shown.duration, shown.time, x) for x in shown.position.T[:3]]
    )
    via = [
        ViaPoint(phase=s, position=dict(zip(XYZ, x, strict=True)))
        for s, x in zip(phases, along, strict=True)
    ]

    met = lfd.condition(skill, via)

    assert_allclose(met.predict(phases).mean[:, :3], along, atol=1e-7)
    assert met.predict(phases).std[:, :3].max() < 1e-6
    assert_allclose(
        met.predict(shown.time / shown.duration).mean[:, :3], shown.position[:, :3], atol=0.003
    )
    hardest = np.abs(lfd.reproduce(skill).acceleration).max()
    assert np.abs(lfd.reproduce(met).acceleration).max() < 2 * hardest


def test_more_soft_via_points_than_the_model_has_freedom_give_the_textbook_posterior():
    skill, phases = lfd.fit(five_reaches(), align=False), np.linspace(0, 1, 300)
    mode, before = skill.likeliest, skill.predict(phases).mean[:, 0]
    root = mode.scale * mode.basis.matrix(phases) @ mode.factor.root(0)
    offset, prior = 0.05 * np.sin(np.pi * phases), root @ root.T
    via = [
        ViaPoint(phase=s, position=[x], std=0.1)
        for s, x in zip(phases, before + offset, strict=True)
    ]

    after = lfd.condition(skill, via).predict(phases)

    gain = np.linalg.solve(prior + 0.01 * np.eye(300), prior).T
    assert_allclose(after.mean[:, 0], before + gain @ offset, atol=1e-9)
    assert_allclose(after.std[:, 0] ** 2, np.diag(prior - gain @ prior), atol=1e-12)
