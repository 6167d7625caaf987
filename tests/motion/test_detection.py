"""Kinds that the values must confirm: three-channel rotations, periods, forces and derivatives."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import LfdError, Trajectory
from lfd.motion import RotationChannels, find_layout, unwrap
from tests.synthetic import M, T

PATH = np.c_[0.4 + 0.2 * M, 0.1 * M, 0.3 - 0.1 * np.sin(np.pi * M)]
RNG = np.random.default_rng(0)


def euler(axes, degrees=False):
    return (
        lambda rotation: rotation.as_euler(axes, degrees=degrees),
        lambda values: Rotation.from_euler(axes, values, degrees=degrees),
    )


ROTVEC = Rotation.as_rotvec, Rotation.from_rotvec
NAMINGS = [
    ("rx ry rz", ROTVEC),
    ("ee.wx ee.wy ee.wz", ROTVEC),
    ("alpha beta gamma", ROTVEC),
    ("roll pitch yaw", ROTVEC),  # as some data sets mislabel it
    (None, ROTVEC),
    ("rx ry rz", euler("xyz", degrees=True)),
    ("ee_roll ee_pitch ee_yaw", euler("xyz")),
    ("A B C", euler("ZYX", degrees=True)),
    ("W P R", euler("xyz", degrees=True)),
    ("A B C", euler("ZYZ", degrees=True)),
    (None, euler("xyz")),
    (None, euler("XYZ", degrees=True)),
]


def poses(values, names="rx ry rz", **options):
    names = names and f"x y z {names}".split()
    return [Trajectory(T, np.c_[PATH, each], names, **options) for each in values]


def pointing_down(crossing):
    """Within 2° of straight down. Each demo keeps to one side of it, or crosses over."""
    tilts = [tilt + crossing * 0.03 * (M - 0.5) for tilt in (0.005, 0.01, 0.015, -0.01, -0.005)]
    angles = (np.c_[np.pi + tilt, 0.01 + 0 * M, 0.3 + 0.5 * M] for tilt in tilts)
    return [Rotation.from_euler("xyz", each) for each in angles]


@pytest.mark.parametrize("crossing", [False, True])
@pytest.mark.parametrize(("names", "form"), NAMINGS)
def test_a_tool_that_points_down_stays_down_in_every_form(names, form, crossing):
    write, read = form
    motion = lfd.reproduce(lfd.fit(poses(map(write, pointing_down(crossing)), names), align=False))
    wanted = Rotation.from_euler("xyz", [[np.pi, 0.01, 0.3], [np.pi, 0.01, 0.8]])
    got = read(motion.position[:, 3:].copy())

    assert np.degrees(np.arccos(-got.as_matrix()[:, 2, 2])).max() < 2
    assert np.degrees((got[[0, -1]] * wanted.inv()).magnitude()).max() < 2


@pytest.mark.parametrize(
    ("axes", "scipy_axes"), [("", "xyz"), ("intrinsic", "XYZ"), ("zyz", "ZYZ")]
)
def test_euler_conventions_agree_with_scipy(axes, scipy_axes):
    angles = np.c_[170 + 30 * M, 20 + 40 * M, -50 * M]
    channels = RotationChannels((0, 1, 2), "euler", degrees=True, axes=axes)
    q = Rotation.from_euler(scipy_axes, angles, degrees=True).as_quat()

    assert np.abs((channels.to_quaternion(angles) * q).sum(axis=1)) == pytest.approx(1)
    assert channels.along(q, angles[0]) == pytest.approx(angles)
    assert channels.from_quaternion(q, angles + 1) == pytest.approx(angles)


def test_a_form_that_matters_and_cannot_be_told_is_asked_for():
    values = [np.outer(0.8 + 0.2 * M, [2 * np.cos(a), np.sin(a), a]) for a in (-0.9, 0, 0.9)]

    with pytest.raises(LfdError, match="rotation vector or Euler angles") as asked:
        lfd.fit(poses(values))
    declared = poses(values, kinds=asked.value.hints[0].value)
    assert find_layout(declared).rotations == (RotationChannels((3, 4, 5), "rotvec"),)


def test_a_form_that_does_not_matter_is_asked_for_only_where_axes_do():
    layout = find_layout(poses(np.outer(M, [0.5, 0.2, a]) for a in (0.1, 0.11)))

    with pytest.raises(LfdError, match=r"kinds=\{'rx ry rz': 'rotvec radians'\}"):
        layout.require_axes("A turned frame")


def test_renaming_keeps_a_kind():
    names = [f"actual_TCP_pose_{index}" for index in range(6)]
    recorded = Trajectory(T, np.c_[PATH, np.outer(M, [0.3, 0.2, 0.1]), M, M], [*names, "fz", "jaw"])
    layout = recorded.rename(dict(zip(recorded.channels, "abcdefgh", strict=True))).layout

    assert layout.rotations == (RotationChannels((3, 4, 5), "rotvec"),)
    assert (layout.forces, layout.grippers) == ((6,), (7,))


def test_renaming_corrects_a_quaternions_order():
    recorded = Trajectory(T, pointing_down(True)[0].as_quat(), ["qx", "qy", "qz", "qw"])
    renamed = recorded.rename({"qx": "qw", "qy": "qx", "qz": "qy", "qw": "qz"})

    assert renamed.layout.rotations == (RotationChannels((1, 2, 3, 0)),)


@pytest.mark.parametrize("seed", range(10))
def test_joints_and_positions_are_never_taken_for_a_rotation(seed):
    rng = np.random.default_rng(seed)
    size = [3.0, 180.0][seed % 2]
    ends = rng.uniform(-size, size, (2, 6))
    takes = [ends + rng.normal(0, 0.05 * size, (2, 6)) for _ in range(5)]
    layout = find_layout([Trajectory(T, a + np.outer(M, b - a)) for a, b in takes])

    assert set(layout.kinds.values()) == {"plain"}


def test_a_gimbal_that_passes_90_degrees_of_pitch_keeps_its_limits():
    takes = (
        np.outer(M, RNG.normal([0.2, 1.9, 0.3], 0.05)) + RNG.normal(0, 0.05, 3) for _ in range(5)
    )
    skill = lfd.fit([Trajectory(2 * T, take, ["roll", "pitch", "yaw"]) for take in takes])
    motion = lfd.reproduce(skill, limits=lfd.Limits(velocity=1), rate=500)

    assert np.abs(np.diff(motion.position, axis=0)).max() * 500 < 1.01


def test_an_orientation_near_gimbal_lock_is_not_advised_to_be_plain():
    turns = (Rotation.from_rotvec(np.outer(M, [0, 2.2, 0]) + tilt) for tilt in (0.01, 0.02))
    skill = lfd.fit(poses((each.as_euler("xyz") for each in turns), "roll pitch yaw"))

    with pytest.raises(lfd.InfeasibleError, match=r"gimbal lock.*quaternion") as error:
        lfd.reproduce(skill, limits=lfd.Limits(velocity=1))
    assert [hint.name for hint in error.value.hints] == ["robot"]


def test_a_few_degrees_are_not_read_as_radians():
    takes = [np.outer(M, [5, -4, 3]) + offset for offset in ([1, -1, 0], [-1, 1, 1], [0, 0, -1])]
    mean = lfd.fit(poses(takes, "roll pitch yaw"), align=False, modes=1).predict([0.0, 1.0]).mean

    assert mean[:, 3:] == pytest.approx(np.array([[0, 0, 0], [5, -4, 3]]), abs=0.1)
    with pytest.raises(LfdError, match=r"kinds=\{'a b c': 'euler degrees'\}"):
        find_layout(poses(takes, "a b c", kinds={"a b c": "euler"}))


@pytest.mark.parametrize(
    ("period", "lowest", "whole"),
    [
        (4096, 0, True),
        (65536, -32768, True),
        (3200, 0, True),
        (1.0, 0, False),
        (200.0, -100, False),
    ],
)
def test_an_encoder_is_unwrapped_whatever_its_period(period, lowest, whole):
    true = [lowest + period * (start + 0.2 * M) for start in (0.86, 0.9, 0.94)]
    true = [each.round() if whole else each for each in true]
    demos = [Trajectory(T, np.c_[M, (each - lowest) % period + lowest]) for each in true]
    layout = find_layout(demos)

    assert layout.periods == {1: period}
    assert np.array([d.position[:, 1] for d in unwrap(demos, layout)]) == pytest.approx(
        np.array(true)
    )


@pytest.mark.parametrize(
    "values",
    [
        np.r_[M[::2], M[::2]][:101],
        250 * (T > 0.5) + RNG.normal(3, 1, 101).round(),
        np.where(np.abs(T - 0.5) < 0.05, 0, 100 + 10 * M),
    ],
)
def test_a_reset_a_step_and_a_dropout_are_no_wrap(values):
    assert Trajectory(T, np.c_[M, values]).layout.periods == {}


@pytest.mark.parametrize("text", ["angle period 4096", "period=4096", "angle 4096", 4096])
def test_a_period_can_be_declared_and_is_scaled_with_its_channel(text):
    demo = Trajectory(T, M, ["wrist"], kinds={"wrist": text})

    assert demo.layout.periods == {0: 4096}
    assert demo.scale(0.25).layout.periods == {0: 1024}


@pytest.mark.parametrize(
    "names",
    [
        "fx fy fz",
        "Fx Fy Fz",
        "force_x force_y force_z",
        "wrench/force/x wrench/force/y wrench/force/z",
    ],
)
def test_forces_beside_a_motion_are_a_kind_of_their_own(names):
    layout = poses([np.outer(M, [1, 2, 30])], names)[0].layout

    assert (layout.forces, layout.force_vectors) == ((3, 4, 5), ((3, 4, 5),))


def test_tx_is_a_torque_only_beside_another_position():
    values, wrench = np.c_[PATH, pointing_down(True)[0].as_quat(), PATH], "qx qy qz qw fx fy fz"
    translated = Trajectory(T, values, f"tx ty tz {wrench}".split())
    twisted = Trajectory(T, np.c_[values, PATH], f"x y z {wrench} tx ty tz".split())

    assert translated.layout.forces == (7, 8, 9)
    assert twisted.layout.force_vectors == ((7, 8, 9), (10, 11, 12))


def test_only_declared_switches_and_named_grippers_are_exempt():
    step = 1.0 * (T > 0.5)
    names = ["gripper_x", "elbow", "suction", "tool", "finger_width"]
    demo = Trajectory(T, np.c_[M, step, step, step, M], names, kinds={"tool": "switch"})
    generated = lfd.reproduce(lfd.fit(demo))

    for layout in (demo.layout, generated.layout):
        assert (layout.exempt_switches, layout.grippers) == ((2, 3), (2, 3, 4))


@pytest.mark.parametrize("names", ["x y vx vy", "q0 q1 qd0 qd1", "a b a_dot b_dot", None])
def test_velocity_columns_are_left_out_of_a_skill(names):
    position = np.c_[M, np.sin(np.pi * M)]
    velocity = np.gradient(position, T, axis=0) + RNG.normal(0, 0.05, (101, 2))
    demo = Trajectory(T, np.c_[position, velocity], names and names.split())

    with pytest.warns(lfd.LfdWarning, match="left out"):
        assert lfd.fit(demo).channels == demo.channels[:2]


def test_the_values_must_confirm_a_velocity():
    circles = np.c_[np.sin(T), np.sin(T + 1), np.cos(T), np.cos(T + 1)]

    assert not Trajectory(T, circles).layout.derivatives
    assert not Trajectory(T, np.c_[M, 1 - M], ["x", "vx"]).layout.derivatives


@pytest.mark.parametrize(("names", "form"), [NAMINGS[0], NAMINGS[6], NAMINGS[7], NAMINGS[8]])
def test_a_real_task_gives_the_same_rotations_in_every_form(names, form):
    if "LFD_REAL_DATA" not in os.environ:
        pytest.skip("LFD_REAL_DATA is not set")
    takes = np.load(Path(os.environ["LFD_REAL_DATA"], "robottasks9", "pouring.npy"))[:, ::5]

    def learn(names, write, read):
        tables = (np.c_[t[:, :3], write(Rotation.from_quat(t[:, [4, 5, 6, 3]]))] for t in takes)
        demos = [Trajectory(np.arange(200) / 20, t, f"x y z {names}".split()) for t in tables]
        return read(lfd.fit(demos).predict(T).mean[:, 3:].copy())

    wanted = learn("qx qy qz qw", Rotation.as_quat, Rotation.from_quat)
    assert np.degrees((learn(names, *form) * wanted.inv()).magnitude()).max() < 2


@pytest.mark.parametrize("form", [ROTVEC, euler("ZYZ"), euler("ZYZ", degrees=True)])
@pytest.mark.parametrize(
    "names", ["u1 u2 u3 x y z", "hand x0 x1 x2 u1 u2 u3", "p q x y z u1 u2 u3"]
)
def test_a_rotation_is_found_wherever_its_pose_stands(names, form):
    (write, read), names = form, names.split()
    first = names.index("u1")
    others = {"hand": T > 0.5, "p": M, "q": M**2, **dict(zip("xyz", PATH.T, strict=True))}
    demos = []
    for rotation in pointing_down(crossing=False):
        table = np.column_stack([others.get(name, 0.1 * M) for name in names])
        table[:, first : first + 3] = write(rotation)
        demos.append(Trajectory(T, table, names))

    got = read(lfd.fit(demos).predict(T).mean[:, first : first + 3].copy())

    assert np.degrees(np.arccos(-got.as_matrix()[:, 2, 2])).max() < 2


@pytest.mark.parametrize("seam", [0.001, 0.998])
@pytest.mark.parametrize("period", [1000, 4096])
def test_a_wrap_nearly_at_rest_is_unwrapped_or_asked_about(period, seam):
    ticks = np.floor(period * (1 + (M - seam) / 6)) % period
    demo = Trajectory(T, np.c_[ticks, M], ["motor", "lift"])
    try:
        skill = lfd.fit([demo])
    except LfdError as error:
        skill = lfd.fit([demo.with_kinds(error.hints[0].value)])

    assert np.ptp(skill.predict(T).mean[:, 0]) == pytest.approx(period / 6, rel=0.02)


def test_roll_pitch_and_yaw_of_a_few_degrees_are_no_rotation_vector():
    for frequencies in np.random.default_rng(0).uniform(1, 8, (30, 3)):
        demos = poses([5.5 * np.sin(np.outer(T, frequencies))] * 2, "roll pitch yaw")

        assert "rotvec" not in [each.form for each in find_layout(demos).rotations]


@pytest.mark.parametrize("middle", [-6.2, 0.1])
def test_an_unnamed_wrist_that_differs_between_demos_is_no_rotation(middle):
    wrists = [np.c_[first + M, middle + 0.1 * M, 3 - first - 0.2 * M] for first in (-0.5, 0, 0.3)]

    assert not find_layout(poses(wrists, None)).rotations


def test_unnamed_angles_that_wrap_are_aligned_as_their_quaternions_are():
    forms = {"euler": [], "quaternion": []}
    for pace in (0.8, 1.0, 1.3):
        s = M**pace
        angles = np.c_[3.1 + 0.1 * np.sin(5 * s * pace), 0.4 * s, 1.5 * np.sin(3 * s)]
        forms["euler"].append(Rotation.from_euler("xyz", angles).as_euler("xyz"))
        forms["quaternion"].append(Rotation.from_euler("xyz", angles).as_quat())

    angles, turns = (lfd.align(poses(each, None))[0].position for each in forms.values())

    assert angles[:, :3] == pytest.approx(turns[:, :3], abs=1e-6)


@pytest.mark.parametrize(
    ("names", "order", "unit"),
    [
        ("x y z gx gy gz", [0, 1, 2, 3, 4, 5], 1),
        ("lage_a tempo_a lage_b tempo_b lage_c tempo_c", [0, 3, 1, 4, 2, 5], 1),
        ("a b c d e f", [0, 1, 2, 3, 4, 5], 1e-3),
    ],
)
def test_velocities_are_found_under_any_name_order_and_unit(names, order, unit):
    position = np.c_[M, np.sin(np.pi * M), np.cos(3 * M) * T]
    velocity = np.gradient(position, T, axis=0) + RNG.normal(0, 0.05, (101, 3))
    demo = Trajectory(T, np.c_[position, unit * velocity][:, order], names.split())

    assert demo.layout.derivatives == tuple(c for c in range(6) if order[c] > 2)


def test_one_lift_that_looks_like_the_speed_of_a_reach_stays():
    table = np.c_[M, np.cos(3 * M), np.gradient(M, T), M**2]

    assert not Trajectory(T, table, ["a", "b", "lift", "c"]).layout.derivatives


def test_numbered_joints_are_never_velocities_of_one_another():
    position = np.c_[M, np.sin(np.pi * M)]
    table = np.c_[position, np.gradient(position, T, axis=0)]

    assert not Trajectory(T, table, [f"joint{n}" for n in range(4)]).layout.derivatives


def test_forces_under_unknown_names_are_asked_about():
    pressed = np.c_[5 * M, 3 * np.sin(7 * M), 20 * M**4]
    names = ["x", "y", "z", "s1", "s2", "s3"]
    demo = Trajectory(T, np.c_[PATH, pressed + RNG.normal(0, 0.2, (101, 3))], names)
    with pytest.raises(LfdError, match=r"s1 s2 s3 .* forces") as asked:
        lfd.fit(demo)
    skill = lfd.fit(demo.with_kinds(asked.value.hints[0].value))

    assert lfd.reproduce(skill, limits=lfd.Limits(velocity=1.0)).duration < 1.1
    assert not Trajectory(T, np.c_[PATH, pressed], names).layout.forces


@pytest.mark.parametrize("metres", [False, True])
def test_unnamed_zyz_near_gimbal_lock_is_found_beside_metres_and_else_asked_about(metres):
    leans = [0.1 * np.array([np.cos(a), np.sin(a), 0]) for a in (0.2, 1.0, 1.8, 2.6)]
    down = Rotation.from_euler("ZYZ", np.c_[0 * M, np.pi + 0 * M, -1.2 + 0.3 * M])
    write, read = euler("ZYZ", degrees=True)
    place = PATH * (1 if metres else 100)
    demos = [Trajectory(T, np.c_[place, write(Rotation.from_rotvec(v) * down)]) for v in leans]
    if not metres:
        with pytest.raises(LfdError, match="or a wrist's joints") as asked:
            lfd.fit(demos)
        demos = [demo.with_kinds(asked.value.hints[0].value) for demo in demos]

    got = read(lfd.fit(demos, align=False).predict(T).mean[:, 3:].copy())
    wanted = Rotation.from_rotvec(np.mean(leans, axis=0)) * down
    assert np.degrees((got * wanted.inv()).magnitude()).max() < 0.3
