"""What is found as a keypoint, and what alignment on keypoints keeps and cuts."""

import numpy as np
import pytest

import lfd
from lfd import Keypoint, Trajectory
from tests.preprocessing.motions import (
    HOME,
    OVER_PICK,
    OVER_PLACE,
    PICK,
    PICK_AND_PLACE,
    PLACE,
    reach,
    takes,
)
from tests.synthetic import M, T, five_reaches

pytestmark = pytest.mark.filterwarnings("error")
seeds = pytest.mark.parametrize("seed", range(3))


def places(skill, *kinds):
    """The kind of each such keypoint, and where the mean is as it begins and ends."""
    chosen = [each for each in skill.keypoints if each.kind in kinds]
    ends = [skill.predict([each.phase, each.until]).mean[:, :3] for each in chosen]
    return [each.kind for each in chosen], np.array(ends)


def assert_pick_and_place(skill):
    kinds, ends = places(skill, "grasp", "release")
    assert kinds == ["grasp", "release"]
    assert ends == pytest.approx(np.array([[PICK] * 2, [PLACE] * 2]), abs=0.003)


def seconds(skill, keypoint):
    return (keypoint.until - keypoint.phase) * skill.duration


@seeds
@pytest.mark.parametrize("gripper", ["switch", "analogue"])
@pytest.mark.parametrize("sign", [1, -85])
def test_grasps_and_releases_are_found_whichever_level_is_closed(gripper, sign, seed):
    demos = lfd.Demonstrations(takes([PICK_AND_PLACE] * 5, seed, gripper=gripper))
    skill = lfd.fit(demos.scale({"gripper": sign}))

    assert_pick_and_place(skill)
    assert {each.channels for each in skill.keypoints if each.holds} == {("gripper",)}


def test_a_short_slow_descent_is_no_part_of_the_grasp():
    low = (0.4, 0.0, 0.035)
    script = [HOME, low, PICK, 1, low, OVER_PLACE, PLACE, 0, OVER_PLACE]

    assert_pick_and_place(lfd.fit(takes([script] * 4, noise=0)))


@seeds
def test_a_careful_descent_stays_vertical(seed):
    above = (0.4, 0.0, 0.06)
    script = [HOME, above, PICK, 1, above, OVER_PLACE, PLACE, 0, OVER_PLACE]
    x, _, z, _ = lfd.reproduce(lfd.fit(takes([script] * 4, seed))).position.T

    assert x[z < 0.055] == pytest.approx(0.4, abs=0.003)


def test_an_unnamed_gripper_is_known_by_what_it_does():
    names = [f"action_{index}" for index in range(4)]

    assert_pick_and_place(lfd.fit(takes([PICK_AND_PLACE] * 4, gripper="analogue", names=names)))


def test_a_gripper_under_another_name_may_stand_first():
    demos = takes([PICK_AND_PLACE] * 4, gripper="analogue", names=["x", "y", "z", "effector"])

    skill = lfd.fit([demo.select(["effector", "x", "y", "z"]) for demo in demos])

    assert [each.kind for each in skill.keypoints if each.holds] == ["grasp", "release"]


@pytest.mark.parametrize(("name", "other"), [("effector", "enabled"), ("left_jaw", "right_jaw")])
def test_another_channel_neither_hides_nor_doubles_a_grasp(name, other):
    demos = []
    for demo in takes([PICK_AND_PLACE] * 4, gripper="analogue"):
        beside = demo.position[:, 3] if "jaw" in other else demo.time > 0.2
        demos.append(Trajectory(demo.time, np.c_[demo.position, beside], [*"xyz", name, other]))

    keypoints = lfd.fit(demos).keypoints

    assert [each.kind for each in keypoints if name in each.channels] == ["grasp", "release"]
    assert [each.kind for each in keypoints].count("release") == 1


def test_a_gripper_may_be_numbered_like_the_joints():
    names = [f"joint{number}" for number in range(1, 8)]
    demos = takes([PICK_AND_PLACE] * 4, gripper="analogue")

    skill = lfd.fit(
        [Trajectory(d.time, d.position[:, [0, 1, 2, 0, 1, 2, 3]], names) for d in demos]
    )

    assert [each.kind for each in skill.keypoints if each.holds] == ["grasp", "release"]


def test_the_fingers_of_a_hand_are_one_gripper():
    demos = [
        Trajectory(
            d.time,
            np.c_[d.position[:, :3], np.outer(d.position[:, 3], [0.6, -1.0, 0.3])],
            ["x", "y", "z", "finger_1", "finger_2", "thumb"],
        )
        for d in takes([PICK_AND_PLACE] * 4, gripper="analogue")
    ]

    assert_pick_and_place(lfd.fit(demos))


def test_a_gripper_that_travels_closed_grasps_when_it_closes_on_the_object():
    script = [HOME, 1, PICK, 0.4, OVER_PICK, OVER_PLACE, PLACE, 1, HOME, 0]

    assert_pick_and_place(lfd.fit(takes([script] * 4, gripper="analogue")))


def test_a_grasp_before_the_arm_sets_off_is_a_grasp():
    script = [PICK, 1, OVER_PICK, PLACE, 0, OVER_PLACE, PICK, 1, OVER_PICK, PLACE, 0]

    assert places(lfd.fit(takes([script] * 3)), "grasp", "release")[0] == ["grasp", "release"] * 2


@pytest.mark.parametrize("n_demos", [1, 5])
def test_without_alignment_grasps_are_keypoints_too(n_demos):
    skill = lfd.fit(takes([PICK_AND_PLACE] * n_demos), align=False)
    grasp, release = skill.keypoints
    closed = skill.predict([grasp.phase - 0.01, grasp.until + 0.01, release.until + 0.01])

    assert (grasp.kind, release.kind) == ("grasp", "release")
    assert closed.mean[:, 3].tolist() == [0, 1, 0]


def test_a_gripper_that_closes_on_the_move_does_not_stop_the_arm():
    demos = [Trajectory(T, np.c_[M, M**2, at < T], ["x", "y", "grip"]) for at in (0.42, 0.5, 0.56)]
    skill = lfd.fit(demos)
    (grasp,) = skill.keypoints
    motion = lfd.reproduce(skill)

    assert grasp.phase == pytest.approx(0.5, abs=0.03)
    assert motion.position[:, 0] == pytest.approx(reach(motion.time), abs=0.03)


def test_the_wait_for_the_fingers_stays_though_the_arm_settles_first():
    time = np.arange(61) / 20
    z = np.interp(time, [0, 1.0, 1.5, 3], [0.3, 0.0, 0.0, 0.4])
    demos = [
        Trajectory(time, np.c_[g * z, z, time > 0.92], ["x", "z", "grip"]) for g in (0.9, 1, 1.1)
    ]

    skill = lfd.fit(demos)

    assert skill.duration == pytest.approx(3, abs=0.05)
    assert skill.keypoints[-1].until * skill.duration == pytest.approx(1.5, abs=0.1)


def test_a_force_shows_a_contact():
    demos = []
    for demo in takes([[HOME, PICK, 1, 0, OVER_PICK, HOME]] * 4, gripper="analogue"):
        wrench = np.outer(demo.position[:, 3], [0.5, 0.2, -12.0]) + np.array([0, 0, 3.0])
        names = ["x", "y", "z", "fx", "fy", "fz"]
        demos.append(Trajectory(demo.time, np.c_[demo.position[:, :3], wrench], names))

    kinds, ends = places(lfd.fit(demos), "contact", "grasp", "dwell")

    assert kinds == ["contact"]
    assert ends[0] == pytest.approx(np.array([PICK] * 2), abs=0.003)


@seeds
@pytest.mark.parametrize("noise", [0, 5e-4])
def test_a_shared_dwell_stays_and_other_pauses_are_cut(noise, seed):
    scripts = [
        [HOME, PICK, wait, OVER_PICK, OVER_PLACE, PLACE] for wait in ["0.5", "1", "1", "1.5", "3"]
    ]
    scripts[1].insert(4, "2")
    scripts[3].insert(5, "4")
    skill = lfd.fit(takes(scripts, seed, gripper=None, noise=noise))
    (dwell,) = (each for each in skill.keypoints if each.kind == "dwell")

    assert places(skill, "dwell")[1][0] == pytest.approx(np.array([PICK] * 2), abs=0.004)
    assert seconds(skill, dwell) == pytest.approx(1.1, abs=0.2)
    assert skill.duration == pytest.approx(5, abs=0.7)


def test_tremor_in_a_channel_that_hardly_moves_hides_no_dwell():
    rng, demos = np.random.default_rng(0), []
    for demo in takes([[HOME, PICK, "1", OVER_PICK]] * 4, gripper=None):
        position = demo.position.copy()
        tremor = np.convolve(rng.normal(0, 2e-4, len(demo)), np.ones(4), "same")
        position[:, 1] = 0.004 * reach(demo.time) + tremor
        demos.append(Trajectory(demo.time, position, demo.channels))

    assert [each.kind for each in lfd.fit(demos).keypoints] == ["dwell"]


@seeds
def test_corners_keep_their_points(seed):
    skill = lfd.fit(takes([[HOME, PICK, OVER_PICK, OVER_PLACE, PLACE]] * 5, seed, gripper=None))
    kinds, ends = places(skill, "corner", "dwell")

    assert kinds == ["corner"] * 3
    assert ends[:, 0] == pytest.approx(np.array([PICK, OVER_PICK, OVER_PLACE]), abs=0.003)


def test_noise_on_a_slow_motion_makes_no_dwells():
    time, rng = np.arange(6000) / 100, np.random.default_rng(0)
    path = np.c_[reach(time, 0, 60), 0.4 * np.sin(np.pi * reach(time, 0, 60))]
    skill = lfd.fit([Trajectory(time, path + rng.normal(0, 2e-3, path.shape)) for _ in range(4)])

    assert skill.keypoints == ()
    assert skill.duration == pytest.approx(60, rel=0.03)


def test_smooth_motions_have_no_keypoints():
    angle = 2 * np.pi * M
    circles = [Trajectory(T, r * np.c_[np.cos(angle), np.sin(angle)]) for r in (0.9, 1, 1.1)]

    for demos in (five_reaches(), circles, [Trajectory(T, 16 * T**2 * (1 - T) ** 2)]):
        assert lfd.fit(demos).keypoints == ()


@pytest.mark.parametrize("gripper", ["switch", "analogue"])
@pytest.mark.parametrize("retried", [[2], [0, 1, 3]])
def test_a_missed_grasp_and_its_retry_are_cut_out(gripper, retried):
    beside, lifted = (0.43, 0.02, 0.02), (0.43, 0.02, 0.12)
    twice = [HOME, beside, 1, lifted, 0, *PICK_AND_PLACE[1:]]
    demos = takes([twice if i in retried else PICK_AND_PLACE for i in range(5)], gripper=gripper)

    with pytest.warns(lfd.LfdWarning, match=r"take_\d.csv misses a grasp") as caught:
        skill = lfd.fit(demos)

    assert len(caught) == len(retried)
    assert skill.likeliest.members == (0, 1, 2, 3, 4)
    assert_pick_and_place(skill)
    speeds = [np.abs(each.velocity[:, :3]).max() for each in (lfd.reproduce(skill), *demos)]
    assert speeds[0] < 1.2 * max(speeds[1:])


def test_picks_from_one_feeder_are_no_retries():
    twice = [*PICK_AND_PLACE, *PICK_AND_PLACE[1:], HOME]

    with pytest.warns(lfd.LfdWarning, match="take_1.csv is left out: it has 2 of the 4 changes"):
        skill = lfd.fit(takes([twice, PICK_AND_PLACE, twice, twice]))

    assert places(skill, "grasp", "release")[0] == ["grasp", "release"] * 2


@pytest.mark.parametrize(
    ("keypoints", "kinds"),
    [
        ([], []),
        ("none", []),
        ("grasp", ["grasp"]),
        (["release", 0.05], ["contact", "release"]),
        (["dwell=0.05", {"phase": 0.97, "kind": "corner"}], ["dwell", "corner"]),
        ([Keypoint(0.5, "grasp", until=0.6)], ["grasp"]),
    ],
)
def test_keypoints_can_be_overridden(keypoints, kinds):
    skill = lfd.fit(takes([PICK_AND_PLACE] * 3), keypoints=keypoints)

    assert [each.kind for each in skill.keypoints] == kinds


def test_a_phase_that_is_given_holds():
    skill = lfd.fit(five_reaches(), keypoints=[0.5])

    bent = lfd.condition(skill, [lfd.ViaPoint(phase=0.75, position=[1.2])])

    assert bent.predict(0.5).mean == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("keypoints", [[1.5], ["grap"], [{"at": 0.5}], [None], ["grasp=x"]])
def test_a_wrong_keypoint_is_named(keypoints):
    with pytest.raises(lfd.LfdError, match="keypoint"):
        lfd.fit(five_reaches(), keypoints=keypoints)


def test_real_recordings_have_the_keypoints_of_their_tasks(real_data):
    with pytest.warns(lfd.LfdWarning, match="100 episodes"):
        bottle = lfd.fit(lfd.load_demos(real_data / "lerobot-v2"))
    letters = [lfd.load_demos(path, rate=100) for path in real_data.glob("helloworld/*.npy")]

    assert [each.kind for each in bottle.keypoints if each.holds] == ["grasp", "release"]
    assert max(len(lfd.fit(demos).keypoints) for demos in letters) <= 2
