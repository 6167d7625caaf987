import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lfd import InfeasibleError, LfdError, Limits, Trajectory, lead_in
from tests.reproduction.measures import angular_peaks, peaks, tumble
from tests.synthetic import M, T

LIMITS = Limits(velocity=0.5, acceleration=1.0, jerk=5.0)


def test_the_lead_in_starts_where_the_robot_is_and_keeps_the_whole_motion():
    motion = Trajectory(T, 1.5 + 0.1 * M)
    whole = lead_in(motion, [0.0], Limits(velocity=0.5))

    assert whole.position[0] == 0.0
    assert whole.velocity[0] == 0.0
    assert 3.0 <= whole.duration - motion.duration < 6.0
    assert np.array_equal(whole.position[-len(T) :], motion.position)
    assert np.diff(whole.time) == pytest.approx(0.01)


@pytest.mark.parametrize("seed", range(20))
def test_the_lead_in_is_straight_and_within_limits(seed):
    rng = np.random.default_rng(seed)
    rates = rng.uniform(1, 3, (3, 4)) * 10 ** rng.uniform(-1, 1, (3, 1))
    away = rng.normal(size=4) * 10 ** rng.uniform(-6, 0, 4)
    limits = Limits(velocity=rates[0], acceleration=rates[1], jerk=rates[2])
    whole = lead_in(Trajectory(T, 1e-3 * np.outer(M, [1, 1, 1, 0])), away, limits)

    assert (peaks(whole) <= rates).all()
    assert np.linalg.matrix_rank(whole.position[: -len(T)], tol=1e-9) == 1


def test_a_motion_that_starts_moving_is_joined_at_its_speed():
    whole = lead_in(Trajectory(T, np.outer(T + 0.2 * T**2, [0.3, -0.1])), [1.0, 0.0], LIMITS)
    assert (peaks(whole).T <= [0.5, 1.0, 5.0]).all()


def test_a_run_up_never_passes_a_position_limit():
    with pytest.raises(InfeasibleError, match="run-up"):
        lead_in(Trajectory(T, 0.3 * T), [1.0], LIMITS & Limits(lower=0))


def test_a_robot_outside_its_limits_is_led_back_in():
    whole = lead_in(Trajectory(T, 0.05 * M), [1.1], LIMITS & Limits(upper=1))
    assert whole.position.max() == 1.1


def test_a_switch_keeps_its_place_in_the_motion():
    motion = Trajectory(T, np.column_stack([0.05 * M, T >= 0.5]), ["arm", "gripper"])
    whole = lead_in(motion, {"arm": 1.0}, LIMITS)

    (flip,) = np.flatnonzero(np.diff(whole.position[:, 1]))
    assert whole.duration - whole.time[flip + 1] == pytest.approx(0.5)


def test_a_wrapping_angle_goes_the_short_way_unless_it_has_limits():
    motion = Trajectory(T, 0.05 * M, ["a"], kinds={"a": "angle"})

    assert lead_in(motion, [4 * np.pi], LIMITS).position[-1] == pytest.approx(4 * np.pi + 0.05)
    assert lead_in(motion, [4 * np.pi], LIMITS & Limits(upper=13)).position[-1] == 0.05


def test_a_rotation_is_led_in_by_its_angular_speed():
    motion = Trajectory(40 * T, tumble(M).as_quat(), ["qx", "qy", "qz", "qw"])
    here = Rotation.from_rotvec([0.0, 2.5, 1.0])
    whole = lead_in(motion, -here.as_quat(), LIMITS)

    move = Trajectory(whole.time[: -len(T)], whole.position[: -len(T)])
    assert (angular_peaks(move, Rotation.from_quat(move.position)) <= [0.5, 1.0, 5.0]).all()
    assert Rotation.from_quat(whole.position[0]).approx_equal(here)
    assert np.abs(np.diff(whole.position, axis=0)).max() < 0.05


def test_a_robot_at_the_start_needs_no_lead_in():
    assert lead_in(Trajectory(T, 0.05 * M), [0.0], LIMITS).duration == pytest.approx(1.0, abs=0.011)


@pytest.mark.parametrize(
    ("current", "limits", "message"),
    [
        ({"x0": 1.0}, LIMITS, "no value for x1"),
        ([1.0, 1.0], Limits(velocity={"x0": 1}), "move x1"),
        ([1.0, np.nan], LIMITS, "finite"),
        ([1.0, 1.0], Limits(velocity=0.01), "breaks the velocity limit"),
        ([1.0, 1.0], {"velocity": 1}, "must be a Limits"),
    ],
)
def test_a_lead_in_is_never_guessed(current, limits, message):
    with pytest.raises(LfdError, match=message):
        lead_in(Trajectory(T, np.outer(M, [0.05, 0.05])), current, limits)


def test_a_still_joint_that_passes_for_a_switch_is_not_made_to_jump():
    flicker = 1e-4 * (T > 0.5)
    motion = Trajectory(10 * T, np.column_stack([M, flicker]), ["shoulder", "elbow"])

    whole = lead_in(motion, [0.0, 1.0], Limits(velocity=0.5))

    assert np.abs(np.diff(whole.position[:, 1]) / np.diff(whole.time)).max() <= 0.5
