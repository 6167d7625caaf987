"""What every demo agrees on is kept: rows K1 to K12 of the pitfalls, on every backend."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lfd
from lfd import InfeasibleError, Trajectory, ViaPoint
from tests.synthetic import M, T, minimum_jerk
from tests.tasks import HOME, PICK, PLACE, UP, XYZ, acts, strokes, task


@cache
def pick_and_place(method, **options):
    return lfd.fit(task(**options), method)


def between(skill, first=0):
    """The phase midway from one grasp or release to the next."""
    held = [keypoint for keypoint in skill.keypoints if keypoint.holds]
    return (held[first].until + held[first + 1].phase) / 2


@pytest.mark.parametrize("analogue", [False, True])
def test_a_request_leaves_the_grasp_and_the_release_that_it_does_not_name(method, analogue):
    skill = pick_and_place(method, analogue=analogue)
    higher = ViaPoint(phase=between(skill), position={"z": 0.4, "x": 0.5})

    for request in ({"start": {"z": 0.15}}, {"goal": {"y": 0.5}}, {"via": higher}):
        motion = lfd.reproduce(skill, **request)

        assert_allclose(acts(motion), [PICK, PLACE], atol=0.002)
        assert motion.position[:, 2].min() > 0.015
        assert np.ptp(motion.position[:, 3]) == pytest.approx(0.05 if analogue else 1, abs=0.003)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.8])
def test_a_velocity_within_a_grasp_does_not_make_the_motion_ring(share):
    skill = pick_and_place("promp")
    usual, grasp = lfd.reproduce(skill), next(k for k in skill.keypoints if k.holds)
    phase = grasp.phase + share * (grasp.until - grasp.phase)
    met = lfd.condition(skill, ViaPoint(phase=phase, velocity={"y": 0.2}), goal={"y": 0.45})

    for motion in (lfd.reproduce(met), *lfd.sample(met, 3, rng=0)):
        assert np.abs(motion.acceleration).max() < 3 * np.abs(usual.acceleration).max()
        assert np.abs(np.diff(motion.position[:, 1])).sum() < 0.45 + 0.3
        assert_allclose(acts(motion)[1], PLACE, atol=0.005)


def test_a_velocity_in_a_long_motion_changes_it_only_nearby():
    rng = np.random.default_rng(0)
    points = rng.normal(0, 0.1, (60, 3))
    takes = (strokes(points + rng.normal(0, 0.005, (60, 3)), np.ones(59), rng) for _ in range(3))
    skill = lfd.ProMP.fit([Trajectory(*each, XYZ) for each in takes])
    usual = lfd.reproduce(skill)
    faster = ViaPoint(time=30.5, velocity={"x": usual.velocity[3050, 0] + 0.2})

    motion = lfd.reproduce(skill, faster)

    assert motion.velocity[3050, 0] == pytest.approx(faster.velocity["x"])
    assert np.abs(motion.position - usual.position).max() < 0.1


def test_a_far_via_point_beside_a_grasp_takes_more_time_unless_the_duration_is_given():
    skill = pick_and_place("promp")
    usual, grasp = lfd.reproduce(skill), next(k for k in skill.keypoints if k.holds)
    vias = [
        ViaPoint(phase=grasp.until + gap, position={"y": -0.3}) for gap in np.arange(2, 8) / 100
    ]

    motions = {lfd.reproduce(skill, via).duration: via for via in vias}
    aside = motions[max(motions)]
    motion, limited = (lfd.reproduce(skill, aside, limits=v) for v in (None, lfd.Limits(jerk=1e9)))

    assert np.abs(motion.acceleration).max() < 3.5 * np.abs(usual.acceleration).max()
    assert usual.duration < motion.duration == limited.duration < 1.1 * usual.duration
    assert_allclose(acts(motion), [PICK, PLACE], atol=0.005)
    assert lfd.reproduce(skill, aside, duration=usual.duration).duration == usual.duration
    conditioned = lfd.condition(skill, aside)
    assert lfd.reproduce(conditioned).duration == motion.duration
    assert lfd.chain([conditioned, skill]).duration == pytest.approx(2 * usual.duration)


def test_a_far_request_in_one_channel_excuses_no_swing_in_another():
    skill = pick_and_place("promp")
    phases = between(skill) + np.array([0.0, 0.01])
    wanted = skill.predict(phases).mean[:, :3] + [[0.3, 0, 0.05], [0.3, 0, -0.05]]
    via = [
        ViaPoint(phase=phase, position=dict(zip(XYZ, point, strict=True)))
        for phase, point in zip(phases, wanted, strict=True)
    ]

    with pytest.raises(InfeasibleError, match="would swing z"):
        lfd.reproduce(skill, via)


def test_a_release_at_the_goal_moves_with_it(method):
    motion = lfd.reproduce(pick_and_place(method, retreat=False), goal={"y": 0.5})

    assert_allclose(acts(motion), [PICK, [0.4, 0.5, 0.02]], atol=0.002)


def test_a_release_follows_the_goal_where_the_demos_show_that(method):
    shifts = [[0, y, 0] for y in (-0.1, -0.04, 0.0, 0.05, 0.09)]
    demos = [task((PICK, PLACE + by), seed, n_demos=1)[0] for seed, by in enumerate(shifts)]

    motion = lfd.reproduce(lfd.fit(demos, method), goal={"y": 0.6})

    assert_allclose(acts(motion)[0], PICK, atol=0.002)
    assert_allclose(acts(motion)[1], [0.4, 0.6, 0.02], atol=0.02)


def test_a_lower_start_does_not_push_a_level_approach_through_the_table(method):
    rng, points = np.random.default_rng(0), np.array([HOME, [0, 0, 0.03], PICK, PICK, PICK + UP])
    takes = [strokes(points, rng.uniform(0.9, 1.1, 4), rng) for _ in range(4)]
    demos = [Trajectory(t, np.c_[x, t > 0.62 * t[-1]], [*XYZ, "gripper"]) for t, x in takes]

    motion = lfd.reproduce(lfd.fit(demos, method), start={"z": 0.1})

    assert motion.position[:, 2].min() > 0.01


@pytest.mark.parametrize("retreat", [False, True])
def test_a_via_point_can_name_a_keypoint(method, retreat):
    skill, moved = pick_and_place(method, retreat=retreat), [0.5, -0.1, 0.05]

    for at, expected in (("grasp", [moved, PLACE]), ("release", [PICK, moved])):
        via = ViaPoint(at=at, position=dict(zip(XYZ, moved, strict=True)))
        motion = lfd.reproduce(skill, via, start={"z": 0.25})

        assert_allclose(acts(motion), expected, atol=0.002)
        assert motion.position[:, 2].min() > 0.015


def test_keypoints_are_named_by_kind_and_number():
    skill = lfd.fit(task((PICK, PLACE, PICK + 0.1, PLACE + 0.1), n_demos=3))
    grasps = [keypoint for keypoint in skill.keypoints if keypoint.kind == "grasp"]
    names = ["grasp 2", "Grasp_2", grasps[1], skill.keypoints.index(grasps[1]), "goal"]

    phases = [lfd.reproduction.locate(skill, ViaPoint(at=at, position={"z": 0.1})) for at in names]

    assert np.ravel(phases).tolist() == [(grasps[1].phase + grasps[1].until) / 2] * 4 + [1.0]
    for at in ("grasp", "grasp 3", "weld", 99):
        with pytest.raises(lfd.LfdError, match=r"'grasp 1' at phase 0\.\d\d.*'release 2'"):
            lfd.reproduce(skill, ViaPoint(at=at, position={"z": 0.1}))


def test_a_chain_closes_its_gap_in_free_motion(method):
    first = pick_and_place(method, retreat=False)
    late = [(demo, np.argmax(demo.position[:, 3]) - 20) for demo in task()]
    from_the_grasp = lfd.fit([Trajectory(d.time[k:], d.position[k:], d.channels) for d, k in late])

    for second in (pick_and_place(method), from_the_grasp):
        chained = lfd.chain([first, second])
        motion = lfd.reproduce(chained)

        assert_allclose(acts(motion), [PICK, PLACE] * 2, atol=0.003)
        assert motion.position[:, 2].min() > 0.015
        assert np.abs(motion.velocity).max() < 2 * np.abs(lfd.reproduce(first).velocity).max()
        held = [keypoint.phase for keypoint in chained.keypoints if keypoint.holds]
        assert_allclose(chained.predict(held).mean[:, :3], [PICK, PLACE] * 2, atol=0.006)


def test_samples_keep_the_keypoints_and_the_range_of_the_demos(method):
    skill, shown = pick_and_place(method), np.vstack([demo.position for demo in task()])
    via = ViaPoint(phase=between(skill), position={"z": 0.3})

    free, lifted = lfd.sample(skill, 40, rng=0), lfd.sample(skill, 10, via, rng=0)

    assert max(np.abs(acts(each) - [PICK, PLACE]).max() for each in [*free, *lifted]) < 0.005
    drawn, margin = np.vstack([each.position for each in free]), 0.15 * np.ptp(shown, axis=0)
    assert ((drawn >= shown.min(axis=0) - margin) & (drawn <= shown.max(axis=0) + margin)).all()
    assert np.std([each.position[0, 0] for each in free]) > 0.003


def test_the_channels_of_a_sample_vary_together_as_the_demos_do(method):
    bulges = np.outer([-0.1, -0.04, 0.0, 0.06, 0.08], np.sin(np.pi * T))
    demos = [Trajectory(T, np.c_[M + bulge, M**2 - bulge]) for bulge in bulges]

    drawn = lfd.sample(lfd.fit(demos, method, align=False), 300, rng=0, duration=1, rate=2)

    midway = np.array([each.position[1] for each in drawn])
    assert_allclose(midway.sum(axis=1), 0.75, atol=0.005)
    assert midway[:, 0].std() == pytest.approx(bulges[:, 50].std(ddof=1), rel=0.2)


@pytest.mark.parametrize("shift", [0.03, 0.2])
def test_equal_shifts_of_both_ends_shift_everything(method, shift):
    rng, demos = np.random.default_rng(0), []
    for pace in rng.uniform(0.5, 1.5, 4):
        time = np.arange(0, 2, 0.01)
        angle = 2 * np.pi * time + 0.1 * np.sin(pace * time)
        circle = 0.06 * np.c_[np.cos(angle), np.sin(angle)]
        demos.append(Trajectory(time, circle + rng.normal(0, 2e-4, circle.shape)))
    skill = lfd.fit(demos, method)
    usual = lfd.reproduce(skill).position

    moved = lfd.reproduce(skill, start=usual[0] + shift, goal=usual[-1] + shift).position

    assert_allclose(moved, usual + shift, atol=0.001)


@pytest.mark.parametrize(("goal", "n_demos"), [(0.2, 3), (0.9, 5)])
def test_arcs_that_scale_with_their_goal_do_so_for_a_new_one(method, goal, n_demos):
    rng, arc = np.random.default_rng(0), np.c_[M, 0.5 * np.sin(np.pi * M)]
    reaches = np.linspace(0.2, 0.6, n_demos)
    demos = [Trajectory(T, x * arc + rng.normal(0, 5e-4, arc.shape), ["x", "z"]) for x in reaches]

    motion = lfd.reproduce(lfd.fit(demos, method), goal={"x": goal})

    assert motion.position[:, 1].max() == pytest.approx(goal / 2, abs=0.01)


@pytest.mark.parametrize(("seconds", "width", "rate"), [(4, 0.03, 1000), (20, 0.1, 30)])
def test_a_brief_tap_is_kept_when_the_goal_moves(method, seconds, width, rate):
    rng, demos = np.random.default_rng(0), []
    for _ in range(5):
        time = np.arange(0, seconds * rng.uniform(0.9, 1.1), 1 / rate)
        u, x = minimum_jerk(time / time[-1]), (time - time[-1] * rng.uniform(0.45, 0.55)) / width
        z = 0.1 - 0.02 * np.where(abs(x) < 0.5, np.cos(np.pi * x) ** 2, 0)
        path = np.c_[0.3 * u, 0.1 * np.sin(np.pi * u), z]
        demos.append(Trajectory(time, path + rng.normal(0, 5e-5, path.shape), XYZ))
    depth = np.mean([0.1 - demo.position[:, 2].min() for demo in demos])

    motion = lfd.reproduce(lfd.fit(demos, method), goal={"x": 0.4}, rate=2000)

    assert 0.1 - motion.position[:, 2].min() == pytest.approx(depth, rel=0.12)
    assert motion.position[:, 2].max() < 0.101
    assert motion.velocity[:, 0].max() < 3 * 0.4 / seconds


def test_a_slow_insertion_of_two_millimetres_is_kept(method):
    rng, points = np.random.default_rng(0), [[0, 0, 0.5], [0.4, 0.3, 0.1], [0.4, 0.3, 0.098]]
    takes = [strokes(points, [2, 5] * rng.uniform(0.9, 1.1, 2), rng, 1e-5) for _ in range(4)]

    motion = lfd.reproduce(lfd.fit([Trajectory(*take, XYZ) for take in takes], method))

    z = np.interp([2.3, 4.5, 99], motion.time, motion.position[:, 2])
    assert_allclose(z, [0.1, 0.099, 0.098], atol=4e-4)


def test_a_fine_weave_is_kept_however_long_it_goes_on(method):
    rng, time = np.random.default_rng(0), np.arange(0, 150, 0.04)
    weave = 0.0005 * np.sin(2 * np.pi * time)
    path = np.c_[0.5 * minimum_jerk(time / 150), 0.4 * minimum_jerk(time / 150) + weave]
    demos = [Trajectory(time, path + rng.normal(0, 1e-5, path.shape)) for _ in range(2)]

    skill = lfd.fit(demos, method, align=False)

    assert_allclose(skill.predict(time / time[-1]).mean, path, atol=2.5e-4)


@pytest.mark.parametrize("apart", [0.001, 0.005, 0.02])
def test_close_via_points_move_the_path_about_as_far_as_asked(method, apart):
    skill = pick_and_place(method)
    phases = between(skill) + np.array([0, apart])
    z = skill.predict(phases).mean[:, 2] + [0, 0.001]
    via = [ViaPoint(phase=s, position={"z": value}) for s, value in zip(phases, z, strict=True)]

    try:
        met = lfd.reproduce(skill, via, duration=skill.duration)
    except InfeasibleError:
        assert apart < 0.005
    else:
        assert np.abs(met.position - lfd.reproduce(skill).position).max() < 0.008


def test_far_via_points_give_one_path_in_one_call_or_in_two(method, tmp_path):
    skill = pick_and_place(method)
    first = ViaPoint(phase=between(skill) - 0.08, position={"z": 0.5})
    second = ViaPoint(phase=between(skill) + 0.08, position={"z": 0.1})
    lfd.save_primitive(lfd.condition(skill, first), tmp_path / "skill.h5")

    in_two = lfd.reproduce(lfd.load_primitive(tmp_path / "skill.h5"), second, goal={"x": 0.5})

    in_one = lfd.reproduce(skill, [first, second], goal={"x": 0.5})
    assert_allclose(in_two.position, in_one.position, atol=1e-7)


def test_a_timed_via_point_is_met_by_samples_that_limits_slow_down(method):
    skill = lfd.condition(pick_and_place(method), ViaPoint(time=3.5, position={"z": 0.3}))
    limits = lfd.Limits(velocity=1.01 * np.abs(lfd.reproduce(skill).velocity).max())

    for motion in lfd.sample(skill, 6, rng=0, limits=limits):
        assert motion.position[350, 2] == pytest.approx(0.3, abs=1e-5)


def test_a_nearly_exact_via_point_survives_a_replan(method):
    demos = [Trajectory(T, np.c_[M, (1 + a) * np.sin(np.pi * M)], ["x", "z"]) for a in (0, 0.1)]
    via = ViaPoint(phase=0.6, position=[0.7, 0.8], std=1e-6)
    player = lfd.Player(lfd.condition(lfd.fit(demos, method), via), duration=3, rate=500)
    player.step()

    player.replan(goal={"x": 1.2})

    path = np.array([player.step().position for _ in range(1400)])
    assert np.linalg.norm(path - via.position, axis=1).min() < 0.002


@pytest.mark.parametrize("name", ["gripper", "tool"])
def test_a_gripper_of_three_levels_stays_within_them(method, name):
    demos = [
        Trajectory(
            T, np.c_[M, np.take([-1, 1, 2, 1, -1], np.digitize(T - late, edges))], ["x", name]
        )
        for late, edges in zip((0, 0.02, 0.04), [[0.3, 0.5, 0.6, 0.8]] * 3, strict=True)
    ]

    gripper = lfd.reproduce(lfd.fit(demos, method), goal={"x": 1.2}, rate=1000).position[:, 1]
    samples = lfd.sample(lfd.fit(demos, method, align=False), 30, rng=0, rate=1000)

    assert [gripper.min(), gripper.max()] == pytest.approx([-1, 2], abs=0.02)
    assert max(np.abs(each.position[:, 1] - 0.5).max() for each in samples) < 1.5 + 0.02


def test_samples_of_one_demo_keep_an_analogue_gripper_within_its_levels():
    samples = lfd.sample(lfd.fit(task(analogue=True, n_demos=1)), 20, rng=0)

    assert max(np.abs(each.position[:, 3] - 0.055).max() for each in samples) < 0.0255
    assert np.std([each.position[50, 0] for each in samples]) > 0.001


@pytest.mark.parametrize("gripper", [True, False])
def test_pauses_of_differing_length_leave_the_band_a_tube(method, gripper):
    rng, demos = np.random.default_rng(0), []
    corners = np.array([PICK + UP, PICK, PICK + UP, PLACE + UP, PLACE])
    for _ in range(3):
        durations = np.ravel(np.c_[np.full(4, 0.4), rng.uniform(0.5, 2.5, 4)])
        points = np.repeat(corners + rng.normal(0, 0.002, (5, 3)), 2, axis=0)[1:]
        time, position = strokes(points, durations, rng)
        closed = (time > 0.4 + durations[1] / 2) & (time < time[-1] - durations[-1] / 2)
        columns = np.c_[position, closed][:, : 3 + gripper]
        demos.append(Trajectory(time, columns, [*XYZ, "gripper"][: 3 + gripper]))

    band = lfd.fit(demos, method).predict(np.linspace(0, 1, 1000))

    mean, width = band.mean[:, :3], 2 * band.std[:, :3]
    assert (mean - width).min(axis=0) == pytest.approx(corners.min(axis=0), abs=0.03)
    assert (mean + width).max(axis=0) == pytest.approx(corners.max(axis=0), abs=0.03)
    assert width.max() < 0.04
    assert width[np.linalg.norm(mean - corners[2], axis=1) < 0.005].min(axis=0).max() < 0.02


@pytest.mark.parametrize("n_demos", [3, 5])
def test_a_dwell_on_which_the_demos_converge_is_kept_without_a_gripper(method, n_demos):
    skill = lfd.fit([demo.select(XYZ) for demo in task(n_demos=n_demos)], method)
    first, second = (each for each in skill.keypoints if each.kind == "dwell")
    leaving = first.until + 0.02
    moved = ViaPoint(phase=leaving, position=skill.predict(leaving).mean[0] + 0.03)

    assert 2 * skill.predict([first.middle, second.middle]).std.max() < 0.01
    assert lfd.reproduce(skill, start={"z": 0.15}).position[:, 2].min() > 0.015
    assert (
        np.abs(lfd.reproduce(skill, moved).position - lfd.reproduce(skill).position).max() < 0.045
    )


def test_a_request_at_a_dwell_or_within_a_grasp_neither_rings_nor_moves_the_release(method):
    rng, points = np.random.default_rng(0), np.array([HOME, PICK, PLACE + UP, PLACE]).repeat(2, 0)
    demos = []
    for _ in range(3):
        durations = rng.uniform(0.9, 1.1, 6) * [0.5, 2, 0.5, 2, 0.5, 1]
        time, position = strokes(points[1:] + rng.normal(0, 0.001, 3), durations, rng)
        closed = (time > durations[0] + 1) & (time < time[-1] - 0.5)
        demos.append(Trajectory(time, np.c_[position, closed], [*XYZ, "gripper"]))
    skill = lfd.fit(demos, method)
    usual, (grasp, dwell, release) = lfd.reproduce(skill), skill.keypoints
    lifted = ViaPoint(phase=dwell.middle, position={"z": 0.3})
    creeping = ViaPoint(phase=grasp.middle, velocity={"z": 0.02})
    elsewhere = ViaPoint(phase=release.phase + 0.01, position={"z": 0.06})

    for via in (lifted, creeping, elsewhere):
        motion = lfd.reproduce(skill, via)

        assert np.abs(motion.acceleration).max() < 1.3 * np.abs(usual.acceleration).max()
        assert np.abs(np.diff(motion.position - usual.position, axis=0)).sum() < 0.25
        assert via is elsewhere or acts(motion) == pytest.approx(acts(usual), abs=0.005)


def test_a_dwell_shifts_with_ends_that_are_as_precise(method):
    rng, points = np.random.default_rng(0), np.array([HOME, PLACE, PLACE, PLACE + UP])
    takes = [
        strokes(points + rng.normal(0, 5e-4, 3), rng.uniform(0.9, 1.1, 3), rng) for _ in "abcd"
    ]
    skill = lfd.fit([Trajectory(*take, XYZ) for take in takes], method)
    usual = lfd.reproduce(skill).position

    moved = lfd.reproduce(skill, start=usual[0] + 0.1, goal=usual[-1] + 0.1).position

    assert [each.kind for each in skill.keypoints] == ["dwell"]
    assert_allclose(moved, usual + 0.1, atol=0.003)


@pytest.mark.parametrize("seed", range(2))
def test_no_request_moves_a_keypoint_that_it_does_not_concern(method, seed):
    rng = np.random.default_rng([seed, len(method), ord(method[-1])])
    angles = np.cumsum(rng.uniform(0.8, 2.0, 2 * rng.integers(1, 5)))
    places = np.c_[0.4 * np.cos(angles), 0.4 * np.sin(angles), rng.uniform(0.02, 0.1, len(angles))]
    scatter, analogue = rng.choice([0.0005, 0.003]), rng.random() < 0.5
    skill = lfd.fit(task(places, seed, scatter=scatter, analogue=analogue, n_demos=4), method)
    if chained := len(places) <= 4 and rng.random() < 0.6:
        skill = lfd.chain([skill, skill])
    usual = lfd.reproduce(skill)
    phases = [between(skill, first) for first in rng.permutation(len(places) - 1)[:2]]
    points = skill.predict(phases).mean[:, :3]

    def near(point):
        return dict(zip(XYZ, point[:3] + rng.uniform(-0.08, 0.08, 3), strict=True))

    motion = lfd.reproduce(
        skill,
        [ViaPoint(phase=phases[0], position=near(points[0]))],
        start=near(usual.position[0]),
        goal=near(usual.position[-1]),
        obstacles=[lfd.Sphere(dict(zip(XYZ, point, strict=True)), 0.04) for point in points[1:]],
    )

    assert_allclose(acts(usual), np.tile(places, (1 + chained, 1)), atol=0.001 + 2 * scatter)
    assert_allclose(acts(motion), acts(usual), atol=0.002)


def test_channels_that_vary_together_at_a_grasp_move_together_there():
    shifts = [[x, -x, 0] for x in (-0.05, -0.02, 0.0, 0.03, 0.06)]
    demos = [task((PICK + by, PLACE), seed, n_demos=1)[0] for seed, by in enumerate(shifts)]

    motion = lfd.reproduce(lfd.fit(demos), ViaPoint(at="grasp", position={"x": 0.45}))

    assert_allclose(acts(motion), [[0.45, -0.05, 0.02], PLACE], atol=0.005)
