import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import InfeasibleError, Limits, Trajectory, ViaPoint
from lfd.primitives import BACKENDS
from tests.reproduction.measures import angular_peaks, peaks, tumble
from tests.reproduction.trials import shortest
from tests.synthetic import M, T, five_reaches, minimum_jerk

LIMITS = Limits(velocity=2, acceleration=10, jerk=100)


def within(motion, rates=(2, 10, 100)):
    return (rates >= peaks(motion).T).all()


@pytest.fixture(scope="module", params=list(BACKENDS))
def flick(request):
    return lfd.fit([Trajectory(T / 10, M, ["elbow"])], request.param)


@pytest.fixture(scope="module")
def reach():
    return lfd.fit(five_reaches(), align=False)


@pytest.fixture(scope="module")
def dash():
    """Three seconds at leisure, with a dash in the middle one."""
    time = np.linspace(0, 3, 301)
    position = 0.3 * minimum_jerk(time / 3) + minimum_jerk(np.clip(time - 1, 0, 1))
    return lfd.fit([Trajectory(time, position)], align=False)


def test_a_motion_that_is_too_fast_is_slowed_down(flick):
    motion = lfd.reproduce(flick, limits=LIMITS, rate=1000)

    assert within(motion)
    assert 0.8 < motion.duration < 1.0  # the time-optimal move takes 1/2 + 2/10 + 10/100 s
    assert motion.position[[0, -1], 0] == pytest.approx([0, 1], abs=0.01)


def test_a_duration_that_is_too_short_is_refused_with_one_that_works(flick):
    with pytest.raises(InfeasibleError, match=r"limit of elbow \(\d+\)") as refusal:
        lfd.reproduce(flick, limits=LIMITS, duration=0.1)
    duration = shortest(refusal.value)

    motion = lfd.reproduce(flick, limits=LIMITS, duration=duration, rate=1000)
    assert motion.duration == duration
    assert within(motion)
    with pytest.raises(InfeasibleError):
        lfd.reproduce(flick, limits=LIMITS, duration=0.97 * duration)


def test_limits_that_do_not_bind_change_nothing(reach):
    free = lfd.reproduce(reach, rate=1000)
    fine = lfd.reproduce(reach, rate=1e5)
    velocity, acceleration = 1.002 * np.abs([fine.velocity, fine.acceleration]).max(axis=1)
    limits = Limits(lower=-1, upper=2, velocity=velocity, acceleration=acceleration)

    assert np.array_equal(lfd.reproduce(reach, limits=limits, rate=1000).position, free.position)


def test_only_the_part_that_needs_it_is_slowed_and_none_is_sped_up(dash):
    free = lfd.reproduce(dash, rate=1000)
    slow = lfd.reproduce(dash, limits=Limits(velocity=0.5), rate=1000)

    speed = slow.velocity[200:-200, 0]
    demonstrated = np.interp(slow.position[200:-200, 0], free.position[:, 0], free.velocity[:, 0])
    assert (speed <= demonstrated + 1e-3).all()
    assert speed == pytest.approx(np.minimum(demonstrated, 0.5), abs=0.05)
    assert slow.position[:900] == pytest.approx(free.position[:900], abs=1e-3)


def test_a_duration_is_met_by_making_up_time_elsewhere(dash):
    motion = lfd.reproduce(dash, limits=Limits(velocity=0.6, acceleration=5), duration=3, rate=1000)

    assert motion.duration == 3
    assert within(motion, (0.6, 5, np.inf))


@pytest.mark.parametrize("duration", [None, 4.0])
@pytest.mark.parametrize("velocity", [None, [0.3]])
def test_times_and_velocities_of_via_points_survive_retiming(reach, duration, velocity):
    via = ViaPoint(time=1.5, position=[0.5], velocity=velocity)
    limits = Limits(velocity=0.4, acceleration=1)
    motion = lfd.reproduce(reach, via, limits=limits, duration=duration, rate=1000)

    assert within(motion, (0.4, 1, np.inf))
    assert motion.position[1500] == pytest.approx([0.5], abs=1e-7)
    assert velocity is None or motion.velocity[1500] == pytest.approx(velocity, abs=1e-7)


@pytest.mark.parametrize("phase", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("speed", [0.1, 0.39])
def test_a_velocity_at_a_phase_survives_retiming(reach, phase, speed):
    via = ViaPoint(phase=phase, position=[phase], velocity=[speed])
    motion = lfd.reproduce(reach, via, limits=Limits(velocity=0.4, acceleration=1), rate=1000)

    assert within(motion, (0.4, 1, np.inf))
    step = {0.0: 0, 1.0: -1}.get(phase, np.abs(motion.position - 0.5).argmin())
    assert motion.velocity[step] == pytest.approx([speed], abs=1e-3)


def test_a_via_point_that_comes_too_early_is_refused_with_a_time_that_works(reach):
    with pytest.raises(InfeasibleError, match=r"via-point 1.*limit of x0") as refusal:
        lfd.reproduce(reach, ViaPoint(time=0.2, position=[0.5]), limits=LIMITS)
    time = float(re.search(r"proportion, to (\S+) s", str(refusal.value))[1])

    later = ViaPoint(time=time, position=[0.5])
    assert within(lfd.reproduce(reach, later, duration=shortest(refusal.value), limits=LIMITS))


def test_a_velocity_above_the_limit_is_refused(reach):
    with pytest.raises(InfeasibleError, match=r"via-point 1.*velocity limit of x0"):
        lfd.reproduce(reach, ViaPoint(phase=0.5, velocity=[2.1]), limits=LIMITS)


def test_a_soft_velocity_gives_way_to_the_limit(reach):
    via = ViaPoint(phase=0.5, velocity=[2.5], std=0.1)
    assert within(lfd.reproduce(reach, via, limits=LIMITS))


def test_times_that_were_promised_earlier_are_not_broken_in_silence(reach):
    promised = lfd.condition(reach, ViaPoint(time=0.5, position=[0.6]))
    with pytest.raises(lfd.InfeasibleError, match="was conditioned on"):
        lfd.reproduce(promised, limits=Limits(velocity=1), rate=1000)

    motion = lfd.reproduce(promised, limits=Limits(velocity=5), rate=1000)

    assert peaks(motion)[0] <= 5
    assert motion.position[500] == pytest.approx([0.6])


def test_a_rotation_is_limited_by_angular_speed_and_a_switch_not_at_all():
    position = np.column_stack([0.1 * M, tumble(M).as_quat(), M > 0.5])
    skill = lfd.fit([Trajectory(T, position, ["x", "qx", "qy", "qz", "qw", "grip"])])
    motion = lfd.reproduce(skill, limits=Limits(velocity=1, acceleration=2, jerk=20), rate=1000)

    reached = angular_peaks(motion, Rotation.from_quat(motion.position[:, 1:5]))
    assert (reached <= [1, 2, 20]).all()
    assert reached[0] > 0.97
    (flip,) = np.flatnonzero(np.diff(motion.position[:, 5]))
    assert motion.position[flip, 0] == pytest.approx(0.05, abs=0.003)


def test_a_fast_tumble_keeps_its_angular_jerk():
    skill = lfd.fit([Trajectory(T, tumble(3 * M).as_quat(), ["qx", "qy", "qz", "qw"])])
    motion = lfd.reproduce(skill, limits=Limits(acceleration=2, jerk=3), rate=1000)
    assert (angular_peaks(motion, Rotation.from_quat(motion.position))[1:] <= [2, 3]).all()


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_units_do_not_matter(reach, scale):
    limits = Limits(upper=0.9 * scale, velocity=0.5 * scale, acceleration=scale, jerk=9 * scale)
    scaled = lfd.reproduce(lfd.fit(five_reaches(scale), align=False), limits=limits)

    usual = lfd.reproduce(reach, limits=Limits(upper=0.9, velocity=0.5, acceleration=1, jerk=9))
    assert scaled.duration == pytest.approx(usual.duration, rel=1e-3)


@pytest.mark.parametrize(("velocity", "acceleration"), [(0.1, 1.0), (0.3, 0.2), (9.0, 0.2)])
def test_the_slowed_motion_is_nearly_time_optimal(velocity, acceleration):
    toppra = pytest.importorskip("toppra")
    waves = np.random.default_rng(0).normal(0, 0.4, (4, 7))
    skill = lfd.fit([Trajectory(T, np.cos(np.pi * np.outer(M, [1, 2, 3, 4])) @ waves)])
    phase = np.linspace(0, 1, 401)
    constraints = [
        toppra.constraint.JointVelocityConstraint(np.full(7, velocity)),
        toppra.constraint.JointAccelerationConstraint(np.full(7, acceleration)),
    ]
    path = toppra.SplineInterpolator(phase, skill.predict(phase).mean)
    best = toppra.algorithm.TOPPRA(constraints, path, gridpoints=phase).compute_trajectory(0, 0)

    motion = lfd.reproduce(skill, limits=Limits(velocity=velocity, acceleration=acceleration))
    assert 0.98 < motion.duration / best.duration < 1.15
