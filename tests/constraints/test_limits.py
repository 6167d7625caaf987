import contextlib
import math
import warnings

import numpy as np
import pytest

import lfd
from lfd import InfeasibleError, LfdError, LfdWarning, Limits, Trajectory
from lfd.reproduction import check_limits
from tests.reproduction.measures import tumble
from tests.synthetic import M, T

URDF = """<?xml version="1.0"?>
<robot name="arm">
  <joint name="mount" type="fixed"/>
  <joint name="shoulder" type="revolute">
    <limit lower="-2" upper="2" velocity="3" effort="80"/>
    <safety_controller soft_lower_limit="-1.9" soft_upper_limit="2.5" k_velocity="40"/>
  </joint>
  <joint name="wrist" type="continuous"><limit lower="0" upper="0" velocity="4e0"/></joint>
  <transmission name="drive"><joint name="shoulder"/></transmission>
</robot>
"""
YAML = """default_velocity_scaling_factor: 1.0
joint_limits:
  shoulder:
    has_position_limits: true
    min_position: !degrees -180.0
    max_position: !degrees 90
    has_velocity_limits: true
    max_velocity: !degrees 180.0
    has_acceleration_limits: true
    max_acceleration: 1e1
    max_effort: 56.0
  wrist:
    has_acceleration_limits: false
    max_acceleration: 0
    max_jerk: 500
"""


def written(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def reach(*names):
    return Trajectory(T, np.tile(M[:, None], len(names)), names)


@pytest.mark.parametrize(
    ("name", "peak"), [("upper", 1.0), ("velocity", 1.875), ("acceleration", 5.7735), ("jerk", 55)]
)
def test_a_motion_is_judged_by_its_known_peaks(name, peak):
    check_limits(reach("a", "b"), Limits(**{name: {"b": 1.001 * peak}}))
    with pytest.raises(InfeasibleError, match=rf"(?=.*\bb\b)(?=.*{name})"):
        check_limits(reach("a", "b"), Limits(**{name: [math.inf, 0.98 * peak]}))


def test_given_derivatives_are_checked_too():
    motion = Trajectory(T, M, velocity=np.full(len(T), 9.0))
    with pytest.raises(InfeasibleError, match="reaches 9"):
        check_limits(motion, Limits(velocity=2))


def test_switches_and_wraps_are_no_jumps():
    angle = (3 + M + np.pi) % (2 * np.pi) - np.pi
    check_limits(Trajectory(T, np.column_stack([angle, T > 0.5])), Limits(velocity=2, jerk=100))


def test_a_rotation_is_limited_by_its_angular_speed():
    turns = tumble(M)
    speed = (turns[1:] * turns[:-1].inv()).magnitude().max() / T[1]
    signs = np.where(T > 0.5, -1, 1)[:, None]
    motion = Trajectory(T, signs * turns.as_quat(), ["qx", "qy", "qz", "qw"])

    check_limits(motion, Limits(velocity=1.01 * speed))
    with pytest.raises(InfeasibleError, match="qx qy qz qw"):
        check_limits(motion, Limits(velocity={"qw": 0.99 * speed}))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"velocity": 0}, "above zero"),
        ({"jerk": {"a": -1}}, "above zero"),
        ({"upper": math.nan}, "finite"),
        ({"lower": math.inf}, "wrong side"),
        ({"velocity": "fast"}, "numbers"),
        ({"velocity": {"c": 1}}, "Unknown channel 'c'"),
        ({"velocity": [1, 2, 3]}, "3 values"),
        ({"lower": 2, "upper": {"b": 1}}, "lower limit of b"),
    ],
)
def test_a_limit_that_cannot_apply_is_an_error(given, message):
    with pytest.raises(LfdError, match=message):
        check_limits(reach("a", "b"), Limits(**given))


def test_files_give_the_tightest_of_each_limit(tmp_path):
    paths = written(tmp_path, "arm.urdf", URDF), written(tmp_path, "joint_limits.yaml", YAML)
    limits = lfd.Limits.from_file(*paths)

    assert limits.lower == {"shoulder": -1.9}
    assert limits.upper == {"shoulder": math.pi / 2}
    assert limits.velocity == {"shoulder": 3.0, "wrist": 4.0}
    assert limits.acceleration == {"shoulder": 10.0}
    assert limits.jerk == {"wrist": 500.0}


def test_files_must_cover_each_channel_that_moves(tmp_path):
    limits = Limits.from_file(written(tmp_path, "arm.urdf", URDF))
    check_limits(reach("wrist"), limits)
    check_limits(Trajectory(T, np.column_stack([M, 0 * M]), ["wrist", "idle"]), limits)
    check_limits(reach("wrist", "elbow"), limits & Limits(velocity={"elbow": 2}))

    with pytest.raises(LfdError, match="no limits for elbow"):
        check_limits(reach("wrist", "elbow"), limits)
    with pytest.raises(LfdError, match="no limits for Shoulder"):
        check_limits(reach("Shoulder"), limits & Limits(acceleration=100))
    with pytest.raises(InfeasibleError, match="acceleration"):
        check_limits(reach("wrist"), limits & Limits(acceleration=5))


@pytest.mark.parametrize(("narrowed", "turns"), [({}, 2), ({"lower": -20, "upper": 20}, 0)])
def test_a_continuous_joint_is_not_unwound_unless_it_has_limits(tmp_path, narrowed, turns):
    limits = Limits.from_file(written(tmp_path, "arm.urdf", URDF)) & Limits(**narrowed)

    whole = lfd.lead_in(reach("wrist"), [4 * np.pi], limits)

    assert whole.position[[0, -1], 0] == pytest.approx([4 * np.pi, 2 * np.pi * turns + 1])


def test_limits_are_found_inside_a_ros2_parameter_file(tmp_path):
    text = "/**:\n  ros__parameters:\n    joint_limits:\n      a: {max_deceleration: -3}\n"
    assert Limits.from_file(written(tmp_path, "node.YML", text)).acceleration == {"a": 3.0}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('velocity="3"', 'velocity="0"', "velocity is 0"), ('lower="-2" upper="2"', "", "no lower")],
)
def test_a_limit_that_nobody_filled_in_is_reported(tmp_path, old, new, message):
    with pytest.warns(LfdWarning, match=f"shoulder: .*{message}"):
        Limits.from_file(written(tmp_path, "a.urdf", URDF.replace(old, new)))


def test_a_scaling_factor_is_not_ignored_in_silence(tmp_path):
    with pytest.warns(LfdWarning, match="default_velocity_scaling_factor"):
        Limits.from_file(written(tmp_path, "a.yaml", YAML.replace("factor: 1.0", "factor: 0.1")))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.yaml", YAML.replace("max_jerk", "max_jrek"), "Did you mean 'max_jerk'"),
        ("a.yaml", YAML.replace("    max_acceleration: 1e1\n", ""), "max_acceleration is missing"),
        ("a.yaml", YAML.replace("1e1", "1,5"), "not a number"),
        ("a.yaml", YAML.replace("1e1", "0"), "is 0"),
        ("a.yaml", YAML.replace("  wrist:", "wrist:"), "outside"),
        ("a.yaml", "a: 1", "no joint_limits"),
        ("a.urdf", URDF.replace('"-2"', '"${-pi}"'), "xacro"),
        ("a.urdf", URDF[:200], "well-formed"),
        ("a.urdf", "<robot/>", "no joint limit"),
        ("a.urdf.xacro", URDF, "Expand"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, name, text, message):
    with pytest.raises(LfdError, match=message):
        Limits.from_file(written(tmp_path, name, text))


@pytest.mark.parametrize(("name", "text"), [("a.urdf", URDF), ("a.yaml", YAML)])
def test_a_mangled_file_gives_limits_or_our_error(tmp_path, name, text):
    rng = np.random.default_rng(0)
    scraps = [*'<>"/:-&*![]{}\n \0é', "nan", "inf", "1e999", "null", ""]
    n_read = 0
    for _ in range(300):
        start = rng.integers(len(text))
        mangled = text[:start] + rng.choice(scraps) + text[start + rng.integers(12) :]
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(LfdError):
            check_limits(reach("shoulder"), Limits.from_file(written(tmp_path, name, mangled)))
            n_read += 1
    assert n_read > 10


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        (1, 0.1, 0.1),
        ([1, 0.2], [0.1, 3], (0.1, 0.2)),
        ({"a": 1, "b": 0.2}, {"a": 0.1}, {"a": 0.1, "b": 0.2}),
        ({"a": 0.1}, 1, {"a": 0.1, "*": 1}),
    ],
)
def test_combined_limits_show_the_tightest_in_either_order(first, second, both):
    a, b = Limits(velocity=first), Limits(velocity=second, lower=-1)

    assert (a & b).velocity == both
    assert (a & b).lower == -1
    assert a & b == b & a
    with pytest.raises(InfeasibleError, match=r"velocity limit of a \(0.1"):
        check_limits(reach("a", "b"), b & a)


def stepping(name, **kinds):
    return Trajectory(T, np.column_stack([M, 1.57 * (T > 0.5)]), ["a", name], kinds=kinds)


@pytest.mark.parametrize("velocity", [2, {"a": 2, "elbow": 2}])
def test_a_joint_that_steps_once_is_no_switch(velocity):
    with pytest.raises(InfeasibleError, match="velocity limit of elbow"):
        check_limits(stepping("elbow"), Limits(velocity=velocity))


@pytest.mark.parametrize("velocity", [1, {"rail": 1}])
@pytest.mark.parametrize("kinds", [{}, {"rail": "plain"}])
def test_a_joint_that_steps_once_moves_within_its_limit(kinds, velocity):
    skill = lfd.fit([stepping("rail", **kinds).select(["rail", "a"])])
    skill = lfd.condition(skill, lfd.ViaPoint(phase=0.8, position={"a": 1.0}))
    request = {"limits": Limits(velocity=velocity), "goal": {"a": 1.2}}

    for motion in (lfd.reproduce(skill, **request), *lfd.sample(skill, 1, rng=0, **request)):
        assert np.abs(np.diff(motion.position[:, 0])).max() <= 0.01
        assert motion.position[-1] == pytest.approx([1.57, 1.2], abs=0.01)


def test_an_on_off_signal_is_ramped_only_by_a_limit_that_names_it():
    skill = lfd.fit([Trajectory(T, np.column_stack([M, T > 0.5]), ["a", "b"])])

    with pytest.raises(InfeasibleError, match="'b': 'switch'"):
        lfd.reproduce(skill, limits=Limits(velocity=1))
    motion = lfd.reproduce(skill, limits=Limits(velocity={"b": 1}))
    assert np.diff(motion.position[:, 1]).max() <= 0.01


def test_a_switch_of_a_version_1_file_stays_exempt_unless_it_is_a_joint():
    stored = {"names": ["a", "b", "elbow", "rail"], "rotations": [], "periods": []}

    layout = lfd.motion.Layout.from_dict(stored | {"switches": [[1, 0, 1], [2, 0, 1], [3, 0, 0.3]]})

    assert layout.exempt_switches == (1,)


def test_the_advice_on_units_converts_every_joint():
    demo = Trajectory(T, np.outer(M, [90, 3, 1]), ["j1", "j2", "gripper"])

    with pytest.raises(InfeasibleError, match="degrees") as error:
        check_limits(demo, Limits(lower=-3, upper=3))
    assert list(error.value.hints[0].value) == ["j1", "j2"]


@pytest.mark.parametrize("motion", [stepping("gripper"), stepping("out", out="switch")])
def test_a_gripper_or_a_declared_switch_is_exempt(motion):
    check_limits(motion, Limits(velocity=dict.fromkeys(motion.channels, 2), upper=1.1))


@pytest.mark.parametrize("force", ["fz", "force_z"])
def test_one_number_skips_a_force_but_its_own_limit_holds(force):
    motion = Trajectory(T, np.outer(M, [0.1, 40]), ["z", force])

    check_limits(motion, Limits(velocity=0.5, upper=1))
    with pytest.raises(InfeasibleError, match=force):
        check_limits(motion, Limits(velocity={force: 50}) & Limits(velocity=0.5))


@pytest.mark.parametrize(
    ("name", "factor", "unit"), [("elbow", 180 / np.pi, "degrees"), ("x", 1000, "millimetres")]
)
def test_limits_in_another_unit_are_refused_with_the_scale_that_mends_it(name, factor, unit):
    skill = lfd.fit([Trajectory(T, factor * (M - 0.3), [name])])

    with pytest.raises(InfeasibleError, match=unit) as caught:
        lfd.reproduce(skill, limits=Limits(lower=-1.7, upper=1.7))

    assert caught.value.hints[0].value[name] == pytest.approx(1 / factor, rel=1e-5)


def test_limits_may_trim_up_to_half_of_a_range():
    skill = lfd.fit([reach("a")])

    assert lfd.reproduce(skill, limits=Limits(upper=0.55)).position.max() <= 0.55
    with pytest.raises(InfeasibleError, match="never replace"):
        lfd.reproduce(skill, limits=Limits(upper=0.45))


@pytest.mark.parametrize("factor", [1, 180 / np.pi])
def test_limits_within_the_demos_spread_replace_nothing_unless_their_unit_differs(factor):
    demos = [np.column_stack([M, 0.1 * M + wrist]) for wrist in (-0.1, 0.1, 0.3, 0.5, 0.7)]
    skill = lfd.fit([Trajectory(T, demo * [1, factor], ["elbow", "wrist"]) for demo in demos])
    limits = Limits(lower=-2, upper={"elbow": 2, "wrist": 0.2})

    if factor == 1:  # the first two demos keep these limits
        assert lfd.reproduce(skill, limits=limits).position[:, 1].max() <= 0.2
    else:
        with pytest.raises(InfeasibleError, match="degrees"):
            lfd.reproduce(skill, limits=limits)


def test_the_command_interfaces_of_ros2_control_tighten_a_urdf(tmp_path):
    control = """<ros2_control name="h" type="system"><joint name="shoulder">
      <command_interface name="position"><param name="max">0.5</param></command_interface>
      <command_interface name="velocity"><param name="min">-1</param></command_interface>
      <command_interface name="effort"><param name="max">0.1</param></command_interface></joint>
      <joint name="wrist"><limits enable="false"/>
      <command_interface name="velocity"><param name="max">1</param></command_interface></joint>
    </ros2_control></robot>"""

    limits = Limits.from_file(written(tmp_path, "arm.xml", URDF.replace("</robot>", control)))

    assert (limits.lower, limits.upper) == ({"shoulder": -1.9}, {"shoulder": 0.5})
    assert limits.velocity == {"shoulder": 1, "wrist": 4}


def test_multiples_of_pi_that_xacro_left_in_braces_are_read(tmp_path):
    control = """<ros2_control name="h" type="system"><joint name="shoulder">
      <command_interface name="position"><param name="min">{-pi/4}</param>
      <param name="max">{0.5*pi}</param></command_interface></joint></ros2_control></robot>"""

    limits = Limits.from_file(written(tmp_path, "arm.urdf", URDF.replace("</robot>", control)))

    assert (limits.lower["shoulder"], limits.upper["shoulder"]) == (-np.pi / 4, np.pi / 2)


def test_angle_wraparound_makes_a_joint_continuous(tmp_path):
    text = "joint_limits: {j: {angle_wraparound: true, max_velocity: 2}}"

    whole = lfd.lead_in(reach("j"), [4 * np.pi], Limits.from_file(written(tmp_path, "a.yml", text)))

    assert whole.position[-1] == pytest.approx([4 * np.pi + 1])


def test_an_mjcf_gives_its_limits_through_defaults_and_in_radians(tmp_path):
    text = """<mujoco><default><joint range="-90 45"/></default>
      <custom><numeric name="velocity" data="2"/></custom>
      <worldbody><body><joint name="j"/><geom size=".1"/></body></worldbody></mujoco>"""

    limits = Limits.from_file(written(tmp_path, "arm.xml", text))

    assert limits.upper == pytest.approx({"j": np.pi / 4})
    assert limits.velocity == {"j": 2}


def test_no_other_unit_is_advised_for_a_motion_that_fits_radians():
    time = np.linspace(0, 1, 101)
    skill = lfd.fit([lfd.Trajectory(time, 1 - np.cos(np.pi * time), ["elbow"])])

    with pytest.raises(lfd.InfeasibleError, match="Check the units") as refusal:
        lfd.reproduce(skill, limits=lfd.Limits(lower=-0.3, upper=0.3))

    assert "degrees" not in str(refusal.value)
