"""A step that repeats, on every backend."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import find_peaks

import lfd
from lfd import ViaPoint
from tests.cyclic import drawn_loops, loop_error, stirs, wipes

METHODS = ["promp", "gmr", "gp", "dmp"]
pytestmark = pytest.mark.filterwarnings("error::lfd.LfdWarning")


@cache
def wiping(method="promp", drift=(0, 0, 0)):
    return lfd.fit(wipes(np.random.default_rng(0), drift=drift), method)


@cache
def stirring(method="promp"):
    return lfd.fit(stirs(np.random.default_rng(0), (3, 4, 4, 5)), method)


def strokes(motion):
    """The time and the reach of each stroke on the table."""
    peaks, _ = find_peaks(motion.position[:, 1], prominence=0.003)
    peaks = peaks[motion.position[peaks, 2] < 0.05]
    return motion.time[peaks], motion.position[peaks, 1]


def radius(motion, centre=(0.5, 0)):
    return np.linalg.norm(motion.position - centre, axis=1)


@pytest.mark.parametrize("method", METHODS)
def test_demos_with_unequal_counts_give_the_typical_count_at_full_size(method):
    assert wiping(method).cycles == 5
    assert strokes(lfd.reproduce(wiping(method)))[1] == pytest.approx([0.1] * 5, abs=0.003)
    assert radius(lfd.reproduce(stirring(method))) == pytest.approx(0.06, abs=0.002)


@pytest.mark.parametrize(
    ("method", "shape", "laps"),
    [*zip(METHODS, ["eight", "curl", "bean", "box"], [(0.9, 1.15), (1, 2.3)] * 2, strict=True)],
)
def test_loops_that_are_entered_anywhere_give_the_loop(method, shape, laps):
    skill = lfd.fit(drawn_loops(shape, np.random.default_rng(1), laps), method)

    assert loop_error(lfd.reproduce(skill, cycles=3), shape) < 0.05


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("cycles", [1, 2, 30])
def test_any_count_and_period_keep_the_strokes_and_the_ends(method, cycles):
    motion = lfd.reproduce(wiping(method), cycles=cycles, period=0.7, rate=500)
    times, reaches = strokes(motion)

    assert reaches == pytest.approx([0.1] * cycles, abs=0.003)
    assert np.diff(times) == pytest.approx(0.7, abs=0.01)
    assert motion.position[[0, -1]] == pytest.approx(
        np.array([[0, 0, 0.2], [0, 0.1, 0.2]]), abs=2e-3
    )
    assert motion.position[:, 2].min() > -0.002


@pytest.mark.parametrize("method", METHODS)
def test_the_seams_have_no_stop_and_no_jump_in_acceleration(method):
    motion = lfd.reproduce(stirring(method), cycles=12, period=0.7, rate=1000).between(0.5, 8)
    omega = 2 * np.pi / 0.7

    assert np.linalg.norm(motion.velocity, axis=1) == pytest.approx(0.06 * omega, rel=0.1)
    assert np.linalg.norm(motion.acceleration, axis=1) == pytest.approx(0.06 * omega**2, rel=0.25)


@pytest.mark.parametrize("cycles", [2, 40])
def test_a_drift_is_spread_evenly_over_any_count(cycles):
    motion = lfd.reproduce(wiping(drift=(0.15, 0, -0.01)), cycles=cycles)
    reached = motion.position[motion.time.searchsorted(strokes(motion)[0])]
    done = (np.arange(cycles) + 0.5) / cycles

    assert reached[:, 0] == pytest.approx(0.3 + 0.15 * done, abs=0.007)
    assert reached[:, 2] == pytest.approx(-0.01 * done, abs=0.001)
    assert motion.position[:, 2].min() > -0.0108


@pytest.mark.parametrize("method", METHODS)
def test_new_ends_leave_the_strokes_on_the_table(method):
    motion = lfd.reproduce(wiping(method), cycles=9, start=[0.1, 0.2, 0.05], goal={"z": 0.4})
    times, reaches = strokes(motion.between(1.4))

    assert reaches == pytest.approx([0.1] * 9, abs=0.003)
    assert np.abs(motion.between(times[0] + 1.4, times[-1] + 1.4).position[:, 2]).max() < 0.002


def test_a_loop_stays_for_a_new_start_and_moves_with_both_ends():
    led_in = lfd.reproduce(stirring(), start=[0.7, 0.1], cycles=3)
    moved = lfd.reproduce(stirring(), start=[0.76, 0.2], goal=[0.76, 0.2], cycles=7)

    assert led_in.position[0] == pytest.approx([0.7, 0.1])
    assert radius(led_in.between(0.8)) == pytest.approx(0.06, abs=0.002)
    assert radius(moved, (0.7, 0.2)) == pytest.approx(0.06, abs=0.003)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("cycle", "longer"), [(3, [2]), (-1, [19]), ("each", slice(None))])
def test_a_via_point_changes_the_cycles_that_it_names(method, cycle, longer):
    via = ViaPoint(cycle=cycle, position={"y": 0.14})
    expected = np.full(20, 0.1)
    expected[longer] = 0.14

    motion = lfd.reproduce(wiping(method), via, cycles=20)

    assert strokes(motion)[1] == pytest.approx(expected, abs=0.003)


def test_a_timed_via_point_changes_one_cycle():
    plain = lfd.reproduce(stirring(), cycles=10)
    motion = lfd.reproduce(
        stirring(), ViaPoint(time=5.0, position=plain.position[500] + 0.03), cycles=10
    )
    moved = np.linalg.norm(motion.position - plain.position, axis=1)

    assert motion.position[500] == pytest.approx(plain.position[500] + 0.03)
    assert moved[np.abs(motion.time - 5) > 0.6].max() < 1e-3


def test_rate_limits_slow_all_cycles_alike_or_name_the_shortest_period():
    limits = lfd.Limits(velocity=0.2, acceleration=1.0, jerk=30.0)
    motion = lfd.reproduce(wiping(), cycles=20, limits=limits)

    assert np.abs(motion.velocity).max() <= 0.2001
    assert np.abs(motion.acceleration).max() <= 1.001
    assert np.ptp(np.diff(strokes(motion)[0])) < 0.03
    with pytest.raises(lfd.InfeasibleError, match="shortest possible period") as error:
        lfd.reproduce(wiping(), period=0.7, limits=limits)
    lfd.reproduce(wiping(), period=float(str(error.value).split()[-2]), limits=limits)


@pytest.mark.parametrize("cycles", [3, 30])
def test_every_cycle_bends_round_an_obstacle(cycles):
    motion = lfd.reproduce(stirring(), cycles=cycles, obstacles=[lfd.Sphere([0.5, 0.065], 0.015)])

    assert radius(motion, (0.5, 0.065)).min() >= 0.015 - 1e-6
    assert radius(motion)[motion.position[:, 1] < 0] == pytest.approx(0.06, abs=0.008)


def test_samples_keep_the_count_and_the_size():
    for motion in lfd.sample(wiping(), 5, cycles=8, rng=0):
        assert strokes(motion)[1] == pytest.approx([0.1] * 8, abs=0.005)


def test_the_model_file_keeps_the_cycle(tmp_path):
    lfd.save_primitive(wiping(), tmp_path / "wipe.h5")
    loaded = lfd.load_primitive(tmp_path / "wipe.h5")

    assert np.array_equal(*(lfd.reproduce(s, cycles=7).position for s in (loaded, wiping())))


def test_dense_via_points_before_the_cycles_can_be_saved_and_keep_their_count(tmp_path):
    phases = wiping().likeliest.cycle.begin - np.linspace(0.02, 1e-4, 20)
    points = wiping().predict(phases).mean + np.outer(np.sin(40 * phases), [1e-3, 0, 0])
    via = [ViaPoint(phase=s, position=point) for s, point in zip(phases, points, strict=True)]
    lfd.save_primitive(lfd.condition(wiping(), via), tmp_path / "wipe.h5")
    loaded = lfd.load_primitive(tmp_path / "wipe.h5")

    assert loaded.predict(phases).mean == pytest.approx(points)
    with pytest.raises(lfd.InfeasibleError, match="in one call"):
        lfd.reproduce(loaded, cycles=8)


@pytest.mark.parametrize("seed", [2, 7])
def test_dense_via_points_a_millimetre_off_the_mean_are_met(seed):
    skill = lfd.fit(wipes(np.random.default_rng(seed)))
    phases = skill.likeliest.cycle.begin - np.linspace(0.02, 1e-4, 20)
    points = skill.predict(phases).mean + np.array([1e-3, 0, 0])
    via = [ViaPoint(phase=s, position=point) for s, point in zip(phases, points, strict=True)]

    met = lfd.condition(skill, via)

    assert met.predict(phases).mean == pytest.approx(points)
    before, after = (each.predict(np.linspace(0, 1, 500)) for each in (skill, met))
    assert (np.abs(after.mean - before.mean) < 2 * before.std + 1e-3).all()


def test_gains_are_refused_for_a_period_that_the_motion_cannot_have():
    with pytest.raises(lfd.InfeasibleError, match="shortest possible period"):
        lfd.stiffness(wiping(), period=0.2, limits=lfd.Limits(velocity=0.3), low=1, high=2)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"cycles": 0}, "whole number"),
        ({"cycles": 2.5}, "whole number"),
        ({"cycles": np.inf}, "Only a Player"),
        ({"period": -1}, "period"),
        ({"period": 1, "duration": 9}, "not both"),
        ({"via": ViaPoint(cycle=6, position={"y": 0.1})}, "There are 5 cycles"),
    ],
)
def test_a_bad_request_is_refused(asked, message):
    with pytest.raises(lfd.LfdError, match=message):
        lfd.reproduce(wiping(), **asked)


def test_a_skill_in_which_nothing_repeats_takes_no_cycles():
    skill = lfd.fit(stirs(np.random.default_rng(0), (1, 1, 1)))

    assert skill.cycles == 0
    with pytest.raises(lfd.LfdError, match="Nothing repeats"):
        lfd.reproduce(skill, cycles=3)
