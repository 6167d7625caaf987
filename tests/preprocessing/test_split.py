"""Long takes are cut into one demo a repetition."""

import warnings

import numpy as np
import pytest

import lfd
from lfd import Trajectory
from lfd.motion import find_layout, unwrap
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
from tests.tasks import task

pytestmark = pytest.mark.filterwarnings("error")
PATH = [HOME, PICK, OVER_PICK, OVER_PLACE, PLACE]


def join(demos, pause=1.0, back=1.5):
    """End to end at 100 Hz, with pauses around a straight way back that takes ``back`` seconds."""
    rows, wait = [], np.zeros(round(100 * pause))
    share = np.r_[wait, reach(np.arange(round(100 * back)) / 100, 0, back or 1), 1 + wait][:, None]
    for demo, following in zip(demos, [*demos[1:], None], strict=True):
        rows.append(demo.position)
        if following is not None:
            rows.append(demo.position[-1] + share * (following.position[0] - demo.position[-1]))
    rows = np.vstack(rows)
    return Trajectory(np.arange(len(rows)) / 100, rows, demos[0].channels, source="long.csv")


def assert_recovered(pieces, demos, tolerance=0.005):
    assert len(pieces) == len(demos)
    for piece, demo in zip(pieces, demos, strict=True):
        assert piece.position[[0, -1]] == pytest.approx(demo.position[[0, -1]], abs=tolerance)
        assert piece.duration == pytest.approx(demo.duration, abs=0.8)


@pytest.mark.parametrize("n_repetitions", [2, 5])
@pytest.mark.parametrize(("pause", "back"), [(0, 1.5), (4, 3), (0.5, 0)])
@pytest.mark.parametrize("gripper", [None, "switch", "analogue"])
def test_idle_time_and_the_way_back_are_left_out(gripper, pause, back, n_repetitions):
    demos = takes([PICK_AND_PLACE[:-1] if gripper else PATH] * n_repetitions, gripper=gripper)

    pieces = lfd.split(join(demos, pause, back))

    assert_recovered(pieces, demos, 0.02 if gripper == "analogue" else 0.005)
    assert pieces[1].source == "long.csv, repetition 2"


def test_a_way_back_that_retraces_the_task_is_left_out():
    (take,) = takes([[HOME, *[*PATH[1:], *PATH[-2::-1]] * 3]], gripper=None)

    assert [tuple(piece.position[-1].round(2)) for piece in lfd.split(take)] == [PLACE] * 3


def test_a_repetition_that_does_not_stop_at_the_goal_ends_there_too():
    ends = [piece.position[-1] for piece in lfd.split(join(task(seed=1), pause=0, back=2.5))]

    assert len(ends) == 5
    assert np.ptp(ends, axis=0).max() < 0.05


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("tried", [PATH[:2], PATH[:4]])
def test_a_broken_off_try_is_left_out(tried, place):
    demos = takes([tried if index == place else PATH for index in range(5)], gripper=None)

    with warnings.catch_warnings(action="ignore"):
        assert_recovered(lfd.split(join(demos)), demos[:place] + demos[place + 1 :])


@pytest.mark.parametrize("parked", [(-0.6, 0.5, 0.6), (-0.15, 0.0, 0.4)])
def test_the_way_to_the_first_start_is_left_out(parked):
    (take,) = takes([[parked, *[HOME, "1", *PATH[1:], "1"] * 4]], gripper=None)

    pieces = lfd.split(take)

    assert [tuple(piece.position[0].round(2)) for piece in pieces] == [HOME] * 4


def test_a_task_may_pass_through_its_start():
    demos = takes([[HOME, PICK, HOME, (-0.1, 0.45, 0.02)]] * 3, gripper=None)

    assert_recovered(lfd.split(join(demos)), demos)


def test_a_closed_loop_has_no_way_back():
    angle = 2 * np.pi * reach(np.arange(301) / 100, 0, 3)
    loops = [
        Trajectory(np.arange(301) / 100, r * np.c_[1 - np.cos(angle), np.sin(angle)])
        for r in (1, 0.9, 1.1)
    ]

    assert_recovered(lfd.split(join(loops, back=0)), loops)


def test_a_single_demo_stays_as_it_is():
    demos = takes([[*PICK_AND_PLACE, HOME], PICK_AND_PLACE])

    assert list(lfd.split(demos)) == demos


def test_fit_says_when_a_demo_looks_like_several():
    take = join(takes([PICK_AND_PLACE] * 5))

    with pytest.warns(lfd.LfdWarning, match=r"long.csv looks like 5 demos.*lfd.split"):
        lfd.fit(take)
    assert lfd.fit(lfd.split(take)).duration < take.duration / 6


def test_between_slices_by_seconds():
    time = np.arange(101) / 100
    demo = Trajectory(time, time**2, ["x"], velocity=2 * time, source="a.csv")

    piece = demo.between(0.3, 0.6)

    assert piece.time == pytest.approx(time[:31])
    assert piece.position[[0, -1], 0] == pytest.approx([0.09, 0.36])
    assert piece.velocity[0] == pytest.approx([0.6])
    assert (piece.source, len(demo.between(end=0.5)), len(demo.between(0.5))) == ("a.csv", 51, 51)
    with pytest.raises(lfd.LfdError, match="from 0 to 1 s"):
        demo.between(0.6, 0.3)


def test_real_reaches_that_drift_and_speed_up(real_data):
    take = lfd.load_demos(real_data / "qualisys/recording.tsv", channels="hand_top*")

    with pytest.warns(lfd.LfdWarning, match="looks like 21 demos"):
        lfd.fit(take)
    reaches = lfd.split(take)

    assert len(reaches) == 21  # counted on a plot, by a model
    assert np.ptp([each.position[-1] for each in reaches], axis=0).max() < 80
    assert max(each.duration for each in reaches[1:]) < 2.5


@pytest.mark.parametrize(("pause", "back"), [(1, 3), (0.3, 1)])
def test_real_tasks_that_are_joined_come_apart_again(real_data, pause, back):
    for path in sorted(real_data.glob("robottasks9/*.npy")):
        demos = lfd.load_demos(path, rate=100)
        demos = list(unwrap(demos, find_layout(demos)))

        pieces = lfd.split(join(demos, pause, back))

        assert len(pieces) == 9, path.name
        for piece, demo in zip(pieces, demos, strict=True):
            size = np.ptp(demo.position, axis=0).max()
            assert np.abs(piece.position[[0, -1]] - demo.position[[0, -1]]).max() < 0.1 * size, (
                path.name
            )


def test_many_picks_that_all_demos_share_are_no_long_take():
    places = np.random.default_rng(0).uniform([0.2, -0.3, 0.02], [0.6, 0.4, 0.02], (20, 3))

    assert len(lfd.fit(task(places)).keypoints) >= 20


def test_a_take_may_begin_beside_the_goal():
    demos = takes([PICK_AND_PLACE] * 5)
    lead_in = takes([[(0.3, 0.5, 0.35), HOME]])[0]

    ends = [piece.position[[0, -1], :3] for piece in lfd.split(join([lead_in, *demos]))]

    assert ends == pytest.approx(np.array([[HOME, OVER_PLACE]] * 5), abs=0.005)
