import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd import LfdError, Trajectory
from lfd.motion import Layout, RotationChannels, checked_kinds, find_layout, unwrap
from tests.synthetic import M, T

TURNING = Rotation.from_rotvec(np.outer(0.5 + 4 * M, [0.6, 0.0, 0.8]))
Q = TURNING.as_quat()
ANGLES = np.c_[0.3 * M, 0.2 * M, M]
NOISE = np.random.default_rng(0).normal(size=(101, 4))


def demo(position, names=None, **options):
    return Trajectory(np.arange(len(position)), position, names and names.split(), **options)


def unwrapped(*demos):
    return [d.position for d in unwrap(demos, find_layout(demos))]


@pytest.mark.parametrize(
    "pattern", ["q{}", "Q{}", "tool_q{}", "pose.orientation.{}", "q{}_left", "quat{}", "Rot {}"]
)
def test_quaternions_are_found_by_name_in_any_order(pattern):
    names = ["height", *(pattern.format(axis) for axis in "wxyz")]
    motion = Trajectory(T, np.c_[M, Q[:, [3, 0, 1, 2]]], names)

    assert find_layout(motion).rotations == (RotationChannels((2, 3, 4, 1)),)


@pytest.mark.parametrize("q", [Q, Q.round(3), np.c_[0 * M, 0 * M, np.sin(M), np.cos(M)]])
def test_an_unnamed_quaternion_is_found_by_its_norm(q):
    layout = find_layout(demo(np.c_[M, M, 0 * M, q, 0 * M]))

    assert layout.rotations == (RotationChannels((3, 4, 5, 6), ordered=False),)


def test_a_constant_quaternion_counts_only_by_name():
    still = np.tile([0, 0, 0, 1.0], (9, 1))

    assert find_layout(demo(still, "qx qy qz qw")).rotations
    assert not find_layout(demo(still)).rotations


@pytest.mark.parametrize(
    ("position", "names", "expected"),
    [
        (ANGLES, "Roll PITCH yaw", ("euler", False)),
        (np.degrees(ANGLES), "roll pitch yaw", ("euler", True)),
        (ANGLES, "roll_deg pitch_deg yaw_deg", ("euler", True)),
        (ANGLES, "actual_TCP_pose_3 actual_TCP_pose_4 actual_TCP_pose_5", ("rotvec", False)),
    ],
)
def test_three_angles_are_found_by_name(position, names, expected):
    assert find_layout(demo(position, names)).rotations == (RotationChannels((0, 1, 2), *expected),)


@pytest.mark.parametrize(
    "motion",
    [
        demo(ANGLES, "WristRoll WristPitch WristYaw"),
        demo(ANGLES, "wrist_roll wrist_pitch wrist_yaw"),
        demo(Q[:, :3], "qx qy qz"),
        demo(np.c_[ANGLES, M], "x y z w"),
        demo(np.c_[np.cos(M), np.sin(M), 0 * M, 0 * M], "x y z grip"),
        demo(np.c_[0.1 * ANGLES, 1 + 0 * M]),
        demo(0.5 + 1e-3 * NOISE),
        demo(-6.23 + 0.83 * M),
        demo(2 * np.pi * M),
        demo([0, 6.28, 3, 6]),
        demo(np.c_[[0, 0, 1, 1, 0], [0, 1, 2, 3, 4]]),
        demo(T > 0.5),
        demo(360.0 * (T > 0.5)),
        demo(np.c_[M, 1.5 + 1e-4 * (T > 0.5)]),
        demo(np.c_[M, 1e-3 * (NOISE[:, 0] > 0)]),
    ],
)
def test_lookalikes_stay_plain_and_as_recorded(motion):
    layout = find_layout(motion)

    assert layout == Layout(motion.channels, grippers=layout.grippers)
    assert unwrap(motion, layout)[0] is motion


def test_a_switch_needs_a_flip_in_some_demo():
    idle, grasp = demo(np.c_[M, 0 * M + 255]), demo(np.c_[M, 255 * (T < 0.4)])

    assert find_layout([idle, grasp]).switches == {1: (0, 255)}
    assert find_layout([idle, demo(np.c_[M, 0 * M])]).switches == {}
    assert find_layout(demo([0, 1, 0], "Gripper")).switches == {0: (0, 1)}


@pytest.mark.parametrize("unit", [1, 180 / np.pi])
def test_a_wrapping_joint_is_put_on_the_branch_of_most_demos(unit):
    crossing, beyond = demo(unit * np.r_[3.10, 3.14, -3.10]), demo(unit * np.r_[-3.13, -3.1, -3])

    first, second, _ = unwrapped(crossing, beyond, crossing)
    assert np.ptp(first) / unit == pytest.approx(0.083, abs=1e-3)
    assert second[0] / unit == pytest.approx(2 * np.pi - 3.13)
    assert unwrapped(crossing, beyond, beyond)[0][0] / unit == pytest.approx(3.1 - 2 * np.pi)


def test_quaternions_get_one_sign_and_unit_norm():
    half = np.where(T[:, None] > 0.5, -Q, Q)

    for position in unwrapped(*(demo(q, "qx qy qz qw") for q in (half, -Q, 1.01 * Q))):
        assert position == pytest.approx(Q)


def test_euler_angles_and_rotation_vectors_lose_their_jumps():
    angles = np.c_[170 + 20 * M, 60 + 60 * M, 10 * M]
    folded = Rotation.from_euler("xyz", angles, degrees=True)[::3].as_euler("xyz", degrees=True)
    rotvec = demo(TURNING.as_rotvec(), "pose_3 pose_4 pose_5")

    assert unwrapped(demo(folded, "roll pitch yaw"))[0] == pytest.approx(angles[::3])
    assert unwrapped(rotvec)[0] == pytest.approx(np.outer(0.5 + 4 * M, [0.6, 0.0, 0.8]))


def test_a_zero_quaternion_is_refused_with_its_time():
    lost = demo(Q * (T != 0.5)[:, None], "qx qy qz qw", source="run.csv")

    with pytest.raises(LfdError, match=r"run\.csv.* 50\.000 s"):
        unwrapped(lost)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ({"a b c d": "quaternion wxyz"}, RotationChannels((1, 2, 3, 0))),
        ({"[a-d]": "Quat"}, RotationChannels((0, 1, 2, 3), ordered=False)),
        ({("c", "b", "a"): "rpy (deg)"}, RotationChannels((2, 1, 0), "euler", True)),
        (dict.fromkeys("bcd", "rotation_vector"), RotationChannels((1, 2, 3), "rotvec")),
    ],
)
def test_rotations_can_be_declared_in_many_ways(kinds, expected):
    assert find_layout(demo(Q, "a b c d", kinds=kinds)).rotations == (expected,)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"a": "swich"}, "Did you mean 'switch'"),
        ({"e*": "switch"}, "Unknown channel"),
        ({"a b": "euler"}, "takes 3"),
        (["a"], "must be a dict"),
    ],
)
def test_a_bad_declaration_is_refused(kinds, message):
    with pytest.raises(LfdError, match=message):
        checked_kinds(kinds, list("abcd"))


def test_a_declaration_overrides_what_would_be_found():
    assert not find_layout(demo(Q, "qx qy qz qw", kinds={"q*": "plain"})).rotations


@pytest.fixture
def mixed():
    position = np.c_[Q, M, Q, np.degrees(ANGLES), (3 + M + np.pi) % (2 * np.pi), T > 0.5]
    return demo(position, "qw qx qy qz h a b c d roll pitch yaw joint grip")


def test_a_layout_survives_json_and_being_carried_as_kinds(mixed):
    layout = find_layout(mixed)
    blank = Trajectory(T, np.zeros((101, 14)), layout.names, kinds=layout.kinds)

    assert Layout.from_dict(json.loads(json.dumps(layout.to_dict()))) == layout
    assert find_layout(blank).kinds == layout.kinds
    assert (layout.plain, len(layout.describe())) == ((4, 12), 5)


def test_declared_kinds_follow_their_channels(mixed):
    motion = Trajectory(T, mixed.position, mixed.channels, kinds=find_layout(mixed).kinds)
    chosen = motion.select(["qz", "qy", "qx", "qw", "a", "b"]).rename({"qx": "i"})
    radians = motion.select(["roll", "pitch", "yaw"]).scale(np.pi / 180)

    assert find_layout(chosen).rotations == (RotationChannels((2, 1, 0, 3)),)
    assert find_layout(radians).rotations == (RotationChannels((0, 1, 2), "euler"),)


@pytest.mark.parametrize(
    "damage",
    [
        {"names": None},
        {"periods": [[99, 360]]},
        {"periods": [[4, 0]]},
        {"switches": [[0, 0, 1]]},
        {"rotations": [{"columns": [0, 1], "form": "euler"}]},
    ],
)
def test_a_damaged_layout_is_refused(mixed, damage):
    with pytest.raises(LfdError, match="damaged"):
        Layout.from_dict(find_layout(mixed).to_dict() | damage)
