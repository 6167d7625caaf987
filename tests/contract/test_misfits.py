"""Demos that do not belong do no harm (rows D1 to D3)."""

import warnings

import numpy as np
import pytest

import lfd
from tests.preprocessing.motions import (
    HOME,
    OVER_PICK,
    OVER_PLACE,
    PICK,
    PICK_AND_PLACE,
    PLACE,
    takes,
)
from tests.scenes import BUMP, round_a_post
from tests.synthetic import M, T
from tests.tasks import strokes, task

pytestmark = pytest.mark.filterwarnings("error")
PATH = [HOME, PICK, OVER_PICK, OVER_PLACE, PLACE]


def with_third(script, usual=PATH, **options):
    return takes([usual, usual, script, usual, usual], **{"gripper": None, **options})


def in_millimetres():
    demos = with_third(PATH)
    demos[2] = demos[2].scale(1000)
    return demos


MISFITS = {
    "aborted early": (lambda: with_third(PATH[:2]), "only a part"),
    "aborted late": (lambda: with_third(PATH[:4]), "only a part"),
    "begun late": (lambda: with_third(PATH[2:]), "only a part"),
    "gone home": (lambda: with_third([HOME, PICK, HOME], [*PATH, OVER_PLACE, HOME]), "only a part"),
    "never released": (
        lambda: with_third(PICK_AND_PLACE[:5], PICK_AND_PLACE, gripper="analogue"),
        "1 of the 2 changes of gripper",
    ),
    "motionless": (lambda: with_third([HOME, "3"]), "does not move"),
    "millimetres": (in_millimetres, "times the size"),
    "another task": (lambda: with_third([HOME, (-0.3, -0.3, 0.5)]), "ends far"),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_misfit_is_left_out_by_name_and_changes_nothing(method, name):
    make, reason = MISFITS[name]
    demos = make()

    with pytest.warns(lfd.LfdWarning, match=f"take_2.csv is left out: .*{reason}.*keep_all"):
        skill = lfd.fit(demos, method)

    assert [(mode.members, mode.weight) for mode in skill.modes] == [((0, 1, 3, 4), 1.0)]
    without = lfd.fit(demos[:2] + demos[3:], method)
    assert skill.predict(T).mean == pytest.approx(without.predict(T).mean)


@pytest.mark.parametrize("name", MISFITS)
def test_an_option_keeps_it(name):
    with warnings.catch_warnings(action="ignore"):
        skill = lfd.fit(MISFITS[name][0](), keep_all=True)

    assert sorted(member for mode in skill.modes for member in mode.members) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("analogue", [False, True])
def test_of_three_takes_one_that_stops_at_its_release_is_left_out(analogue):
    demos = task(analogue=analogue, n_demos=3)
    demos[1] = task(analogue=analogue, retreat=False, seed=1)[0]

    with pytest.warns(lfd.LfdWarning, match="left out: it shows only a part"):
        skill = lfd.fit(demos)

    assert lfd.reproduce(skill).position[-1, :3] == pytest.approx([0.4, 0.4, 0.2], abs=0.02)


@pytest.mark.parametrize(("n_demos", "n_cut"), [(3, 1), (10, 3)])
def test_takes_that_were_cut_off_in_motion_are_left_out(n_demos, n_cut):
    ends = 1 + 0.03 * np.sin(2.0 * np.arange(n_demos))
    demos = [lfd.Trajectory(T, np.c_[end * M, 0.2 * np.sin(np.pi * M)]) for end in ends]
    demos[:n_cut] = [demo.between(0, 0.6) for demo in demos[:n_cut]]

    with pytest.warns(lfd.LfdWarning, match="only a part"):
        skill = lfd.fit(demos)

    assert [mode.members for mode in skill.modes] == [tuple(range(n_cut, n_demos))]


@pytest.mark.parametrize(("n_demos", "scatter"), [(3, 0.003), (5, 0.02), (12, 0.04)])
def test_a_lone_demo_that_ends_a_third_of_the_way_off_is_left_out(n_demos, scatter):
    goals = np.random.default_rng(0).normal([1, 0], scatter, (n_demos, 2))
    goals[1, 1] = 0.35

    with pytest.warns(lfd.LfdWarning, match="demo 1 is left out: it ends far"):
        skill = lfd.fit([lfd.Trajectory(T, np.outer(M, goal)) for goal in goals])

    assert skill.predict(1.0).mean[0] == pytest.approx(np.delete(goals, 1, 0).mean(0), abs=0.003)


def test_a_stray_end_does_not_make_its_channel_pass_for_drift():
    early = np.sin(np.pi / 2 * np.minimum(2 * T, 1))  # sets off at full speed, and rests later
    demos = [np.c_[early, early**2, 0.2 * early] * size for size in (1, 1.02, 0.98, 1.01)]
    demos[0][:, 2] += np.maximum(2 * T - 1, 0)

    with pytest.warns(lfd.LfdWarning, match="demo 0 is left out: it ends far"):
        lfd.fit([lfd.Trajectory(T, demo) for demo in demos])


def test_two_demos_in_different_units_are_refused():
    with pytest.raises(lfd.LfdError, match="factor of 1000"):
        lfd.fit([lfd.Trajectory(T, M), lfd.Trajectory(T, 1000 * M)])


def test_members_keep_their_numbers_in_each_mode():
    demos = [lfd.Trajectory(T, np.zeros((101, 2)), ["x", "y"]), *round_a_post()]

    with pytest.warns(lfd.LfdWarning, match="demo 0 is left out"):
        assert [mode.members for mode in lfd.fit(demos).modes] == [(1, 2, 3), (4, 5, 6)]


def test_goals_near_and_far_along_one_line_all_belong():
    rng = np.random.default_rng(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for n_demos in [3, 4, 5, 6] * 10:
            lfd.fit([lfd.Trajectory(T, g * np.c_[M, M]) for g in rng.uniform(0.5, 1.5, n_demos)])

    assert len(caught) <= 3  # of 180 demos


def test_a_mean_that_resembles_no_demo_is_not_returned(method):
    angle = 2 * np.pi * M
    shapes = [np.c_[np.sin(k * angle + k), np.cos((k + 1) * angle)] for k in (1, 2, 3)]

    with pytest.warns(lfd.LfdWarning, match="resembles none"):
        skill = lfd.fit([lfd.Trajectory(T, shape) for shape in shapes], method)

    assert min(np.abs(skill.predict(T).mean - shape).max() for shape in shapes) < 0.05


def test_two_demos_on_either_side_of_a_post_do_not_lead_into_it(method):
    assert abs(lfd.fit(round_a_post([0.3, -0.31]), method).predict(0.5).mean[0, 1]) > 0.29


def test_three_widely_spread_demos_of_one_route_are_one_mode(method):
    demos = [lfd.Trajectory(T, np.c_[M, bulge * BUMP]) for bulge in (0.25, 0.5, -0.3)]

    assert len(lfd.fit(demos, method).modes) == 1


def test_a_demo_that_ends_at_the_goal_but_leaves_out_the_last_stroke_is_left_out():
    rng = np.random.default_rng(0)
    points = np.array([HOME, PICK, OVER_PICK, OVER_PLACE, PLACE, OVER_PLACE])
    takes = [points[:n] + rng.normal(0, 0.015, (n, 3)) for n in (6, 4, 6, 6)]
    demos = [lfd.Trajectory(*strokes(each, np.ones(len(each) - 1), rng)) for each in takes]

    with pytest.warns(lfd.LfdWarning, match="demo 1 is left out: it shows only a part"):
        assert lfd.fit(demos).modes[0].members == (0, 2, 3)
