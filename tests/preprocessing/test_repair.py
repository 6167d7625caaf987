from pathlib import Path

import numpy as np
import pytest

import lfd
from lfd import LfdError, LfdWarning, Trajectory
from lfd.preprocessing import health, repair
from tests.preprocessing.motions import arch, cut, dips, reach
from tests.synthetic import M, T, five_reaches, minimum_jerk

pytestmark = pytest.mark.filterwarnings("error")
TIME = np.arange(401) / 100


@pytest.mark.parametrize(
    "demos",
    [
        five_reaches(),
        dips(0),
        [Trajectory([0, 0.1, 0.2, 3, 3.1], [0, 0.1, 0.2, 0.9, 1])],
        [Trajectory(np.cumsum([1, 1, 2, 1, 9, 1, 3, 1, 1, 2]), [0, 1, 1, 2, 9, 9, 8, 7, 7, 6])],
        [Trajectory(TIME, reach(TIME) + reach(TIME, 2.5))],
        [Trajectory(TIME, np.minimum(TIME, 1) + np.maximum(TIME - 2, 0))],
        [Trajectory(TIME, np.floor(TIME * 2))],
    ],
    ids=["clean", "noisy", "keyframes", "many keyframes", "pause", "abrupt pause", "steps"],
)
def test_sound_recordings_come_back_as_they_are(demos):
    assert list(repair(demos)) == demos


def test_dropped_frames_are_bridged():
    kept = np.delete(T, [30, 60, 61, 62])
    (mended,) = repair(Trajectory(kept, minimum_jerk(kept)))

    assert mended.time == pytest.approx(T)
    assert mended.position[:, 0] == pytest.approx(M, abs=2e-4)


def test_stale_rows_leave_no_staircase_and_move_no_switch():
    read_at = TIME[np.arange(401) // 5 * 5]
    (mended,) = repair(Trajectory(TIME, np.c_[reach(read_at, 0, 4), TIME > 2.025]))

    assert mended.position[:, 0] == pytest.approx(reach(mended.time, 0, 4), abs=1e-3)
    assert mended.time[mended.position[:, 1].argmax()] == pytest.approx(2.03)


def test_a_slower_sensor_beside_a_faster_one_is_interpolated():
    read_at = TIME[np.arange(401) // 10 * 10]
    (mended,) = repair(Trajectory(TIME, np.c_[TIME, read_at**2]))

    assert mended.position == pytest.approx(np.c_[TIME, TIME**2], abs=3e-3)


def test_a_hole_is_supplied_by_the_demos_on_the_same_route():
    whole, longer = arch(TIME, source="run_1.csv"), np.arange(700) / 100
    others = [arch(longer, 1, 1.5, 5), arch(longer, 1, 0.5, 3), arch(longer, -1, 1, 4)]
    x, z = whole.position.T
    side = [Trajectory(d.time, np.c_[d.position, np.sin(np.pi * d.position[:, 0])]) for d in others]
    side[2] = side[2].scale([1, 1, -1])
    holed = cut(Trajectory(TIME, np.c_[x, z, np.sin(np.pi * x)], source="run_1.csv"), 1.5, 2.5)

    with pytest.warns(LfdWarning, match=r"run_1\.csv.*1\.50 s to 2\.50 s"):
        mended = repair([holed, *side])[0]

    assert mended.position[:, :2] == pytest.approx(whole.position, abs=0.06)


@pytest.mark.parametrize("n_demos", [1, 3])
def test_a_hole_that_no_demo_covers_is_an_error(n_demos):
    with pytest.raises(LfdError, match=r"run\.csv.*1\.50 s to 2\.50 s.*no other demo"):
        repair([cut(arch(TIME, source="run.csv"), 1.5, 2.5)] * n_demos)


def test_a_frozen_sensor_is_a_hole():
    frozen = np.where((TIME > 1.5) & (TIME < 2.5), 1.5, TIME)

    with pytest.raises(LfdError, match=r"1\.50 s to 2\.50 s"):
        repair(Trajectory(TIME, reach(frozen, 0, 4)))


def test_a_gap_at_rest_is_no_hole():
    (mended,) = repair(cut(Trajectory(TIME, reach(TIME, 2.5)), 0.5, 2.0))

    assert mended.position[:, 0] == pytest.approx(reach(TIME, 2.5))


def test_a_clock_that_leaps_at_rest_does_not_fill_the_memory():
    assert len(repair(Trajectory(np.append(T, 1e9), np.append(M, 1)))[0]) < 1000


def test_a_measured_gripper_declared_as_a_switch_gets_two_values():
    opening = 0.08 * reach(T, 0.4, 0.1)
    (mended,) = repair(Trajectory(T, np.c_[M, opening], kinds={"x1": "switch"}))

    assert set(mended.position[:, 1]) == {0, 0.08}


def test_health_reports_gaps_idling_and_the_odd_one_out():
    longer = np.arange(801) / 100
    demos = [cut(arch(TIME, source="a"), 0.5, 1.5), arch(longer), arch(TIME, 1.1), arch(TIME, -1)]

    holed, idle, *_ = records = health(demos)

    assert (holed.name, holed.samples, holed.gaps, holed.longest_gap) == ("a", 302, 1, 1.0)
    assert (idle.rate, idle.idle_share) == pytest.approx((100, 0.5), abs=0.02)
    assert [record.unlike for record in records] == [False, False, False, True]


def test_demos_in_different_scenes_are_not_unlike_each_other():
    demos = lfd.load_demos(Path(__file__).parents[2] / "demos_data/move_cube")

    assert not any(record.unlike for record in health(demos))


def test_health_counts_quaternion_flips():
    q = np.c_[0 * M, 0 * M, np.sin(M), np.cos(M)] * np.where(abs(T - 0.5) < 0.2, -1, 1)[:, None]

    assert health(Trajectory(T, q))[0].flips == 2


def test_a_stall_after_the_first_sample_of_every_demo_is_bridged():
    with pytest.warns(LfdWarning, match="bridged"):
        mended = repair([cut(Trajectory(TIME, reach(TIME, 0, 4)), 0, 1.2)] * 2)

    assert mended[0].position[:, 0] == pytest.approx(reach(TIME, 0, 4), abs=0.02)


def tracked(rows, value=0.0, columns=slice(None)):
    """A noisy pose far from the origin, with some cells overwritten."""
    s = reach(TIME, 0.5, 3)
    noise = np.random.default_rng(0).normal(0, 1e-4, (401, 3))
    place = np.c_[0.5 + 0.3 * s, 0.2 + 0.1 * np.sin(np.pi * s), 0.4 + 0 * s] + noise
    position = np.c_[place, 0 * s, 0 * s, np.sin(s), np.cos(s)]
    position[rows, columns] = value
    return Trajectory(TIME, position, ["x", "y", "z", "qx", "qy", "qz", "qw"], source="take.csv")


@pytest.mark.parametrize(
    "glitch",
    [
        ([200], 0.0),
        (slice(200, 215), 0.0, slice(3)),
        (slice(8), 0.0, slice(3)),
        ([100, 102, 300], 0.0),
        ([200], 1e6, 1),
        ([200, 201], 0.7, 0),
        ([0], 0.6, 0),
        ([400], 0.41, 2),
    ],
    ids=["pose", "long", "late tracker", "flicker", "huge", "two", "first", "last"],
)
def test_glitches_are_removed_with_a_warning(glitch):
    with pytest.warns(LfdWarning, match=r"take\.csv.*glitches"):
        (mended,) = repair(tracked(*glitch))

    assert len(mended) > 390
    first = 0 if glitch[0] == [400] else 401 - len(mended)
    assert mended.position == pytest.approx(tracked([]).position[first:][: len(mended)], abs=2e-3)


@pytest.mark.parametrize(
    "feature",
    [
        np.exp(-0.5 * (np.arange(401) - 200.0) ** 2),
        np.interp(TIME, [1.98, 2, 2.02], [0, 1, 0]),
        1.0 * (np.abs(TIME - 2) < 0.04),
        1.0 * (TIME > 2),
    ],
    ids=["dip of one sample's deviation", "corner", "pulse", "step"],
)
def test_a_narrow_real_feature_is_no_glitch(feature):
    demo = tracked(slice(None), tracked([]).position[:, 2] - 0.1 * feature, 2)

    assert repair(demo)[0] is demo


@pytest.mark.parametrize("begin", [1.2, 1.7, 1.75, 1.8])
def test_a_hole_on_the_flank_of_a_sharp_feature_is_filled_closely(begin):
    longer = np.arange(700) / 100
    others = [arch(longer, 1, 1.5, 5), arch(longer, 1, 0.5, 3)]

    with pytest.warns(LfdWarning, match="supply"):
        mended = repair([cut(arch(TIME), begin, begin + 1), *others])[0]

    assert mended.position == pytest.approx(arch(mended.time).position, abs=0.02)


def test_a_swapped_marker_is_left_out_but_a_pulse_in_every_demo_stays():
    time = np.linspace(0, 3, 301)
    path = np.c_[np.sin(time), np.cos(time)]
    swapped = path + [0.5, 0] * (np.abs(time - 1.5) < 0.1)[:, None]
    clean, wild = (lfd.Trajectory(time, each) for each in (path, swapped))

    with pytest.warns(lfd.LfdWarning, match="glitches"):
        mended = lfd.preprocessing.repair([wild, clean, clean])[0]
    assert np.abs(mended.position[:, 0] - np.sin(mended.time)).max() < 0.01
    assert lfd.preprocessing.repair([wild, wild, wild])[0].position == pytest.approx(swapped)


def test_a_coarse_zigzag_and_a_jerky_channel_have_no_glitches():
    time, rng = np.arange(200) / 100, np.random.default_rng(0)
    stairs = np.repeat([0.0, 1.0, 0.0, 2.0], 50) + rng.normal(0, 1e-3, 200)
    stairs[20] = 1.0
    jerky = np.repeat(rng.normal(size=10), 20) + rng.normal(0, 1e-3, 200)
    jerky[30] += 1.0

    for position in (stairs[:50], np.c_[reach(time, 0, 2), jerky]):
        demo = Trajectory(time[: len(position)], position)
        if len(position) == 50:
            demo = Trajectory(time[:50], np.where(time[:50] > 0.3, 0.2, 0.0) + position)
        assert repair(demo)[0].position == pytest.approx(demo.position)
