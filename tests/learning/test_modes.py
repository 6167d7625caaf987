"""What counts as a route of its own, and what as ordinary spread."""

from itertools import combinations

import numpy as np
import pytest

import lfd
from lfd.learning.modes import find_modes
from lfd.motion import find_layout
from lfd.preprocessing import repair
from lfd.preprocessing.paths import Paths
from tests.scenes import BUMP, round_a_post
from tests.synthetic import M, T, five_reaches, minimum_jerk

SIDES = [[0, 1, 2], [3, 4, 5]]


def groups(positions):
    demos = lfd.Demonstrations(lfd.Trajectory(T, position) for position in positions)
    return find_modes(Paths.of_poses(demos, find_layout(demos)), None)


def members(demos, **options):
    return [list(mode.members) for mode in lfd.fit(demos, **options).modes]


def wobble(rng, n_channels, size):
    orders = np.arange(1, 4)
    return np.sin(np.pi * T[:, None] * orders) / orders @ rng.normal(0, size, (3, n_channels))


def early_or_late(rng):
    s = minimum_jerk(T + rng.choice([-0.15, 0.15]) * BUMP)
    return np.c_[s, np.sin(2 * np.pi * s)] + wobble(rng, 2, 0.005)


ORDINARY = {
    "bulges": lambda rng, _: np.c_[M, rng.normal(0, 0.1) * BUMP],
    "goals": lambda rng, _: np.outer(M, rng.uniform([0.6, -0.5], [1.4, 0.5])),
    "many channels": lambda rng, _: M[:, None] + wobble(rng, 14, 0.05),
    "timing": lambda rng, _: early_or_late(rng),
    "an outlier": lambda rng, index: np.c_[M, (rng.normal(0, 0.03) + 0.5 * (index == 0)) * BUMP],
}


@pytest.mark.parametrize("spread", ORDINARY)
def test_ordinary_spread_is_rarely_split(spread):
    rng = np.random.default_rng(0)
    sizes = [*range(3, 11)] * 12 + [100]
    splits = [len(groups(ORDINARY[spread](rng, i) for i in range(n))) > 1 for n in sizes]

    assert np.mean(splits) < 0.04


def test_three_widely_spread_demos_are_rarely_split():
    bulges = np.random.default_rng(0).normal(0, 0.35, (300, 3))

    assert np.mean([len(groups(np.c_[M, b * BUMP] for b in row)) > 1 for row in bulges]) < 0.03


@pytest.mark.parametrize("n_channels", [2, 7, 14])
@pytest.mark.parametrize("others", [0.0, 1.0], ids=["idle", "moving"])
def test_two_sides_of_a_post_are_found_in_one_channel_among_many(n_channels, others):
    rng = np.random.default_rng(1)
    for _ in range(15):
        bulges = np.repeat([0.3, -0.3], 3) + rng.normal(0, 0.03, 6)
        rest = [others * M[:, None] + wobble(rng, n_channels - 2, 0.03) for _ in bulges]

        assert groups(np.c_[M, b * BUMP, r] for b, r in zip(bulges, rest, strict=True)) == SIDES


@pytest.mark.parametrize("scale", [[1e3, 1e3], [1e3, 1.0], [1.0, 1e3]])
def test_routes_are_found_in_any_units(scale):
    assert (
        members(
            lfd.Demonstrations(round_a_post([0.29, 0.3, 0.31, -0.29, -0.3, -0.31])).scale(scale)
        )
        == SIDES
    )


@pytest.mark.parametrize(("n_left", "n_right"), [(2, 1), (3, 1), (5, 1), (8, 2), (20, 1)])
def test_a_rarely_taken_side_of_a_post_is_a_route_too(n_left, n_right):
    bulges = np.repeat([0.3, -0.3], [n_left, n_right])
    bulges += np.random.default_rng(0).normal(0, 0.02, len(bulges))

    assert list(map(len, members(round_a_post(bulges)))) == [n_left, n_right]


@pytest.mark.parametrize("bulges", [(0.25, -0.5), (0.25, 0.27, -0.5), (0.5, 0.47, -0.25)])
def test_few_demos_may_pass_a_post_closer_on_one_side(bulges):
    assert list(map(len, members(round_a_post(bulges)))) == [len(bulges) - 1, 1]


@pytest.mark.parametrize(
    "bulges", [(1, -1), (1, 1.05, -1), (1, 1.1, 0.95, -1), (1, 1.1, 0.9, 1, -3.5)]
)
@pytest.mark.parametrize("heading", [0.0, 0.8])
def test_a_thin_post_is_found_whichever_way_the_path_heads(bulges, heading):
    turn = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])

    assert groups(np.c_[M, 0.15 * b * BUMP] @ turn for b in bulges)[-1] == [len(bulges) - 1]


@pytest.mark.parametrize("n_demos", [3, 4, 7])
def test_loud_vibration_is_no_route(n_demos):
    rng = np.random.default_rng(0)

    for _ in range(20):
        assert (
            len(groups(np.c_[M, 5 * np.sin(30 * T + p)] for p in rng.uniform(0, 7, n_demos))) == 1
        )


def test_routes_are_found_in_a_channel_with_a_small_unit():
    rng = np.random.default_rng(0)
    bulges = np.repeat([0.0, 0.3], 3) + rng.normal(0, 0.01, (20, 6))

    assert np.mean([groups(np.c_[1e5 * M, b * BUMP] for b in row) == SIDES for row in bulges]) > 0.8


def test_three_routes_are_three_modes():
    bulges = [0.4, 0.0, -0.4] * 3 + np.random.default_rng(0).normal(0, 0.02, 9)

    assert members(round_a_post(bulges)) == [[0, 3, 6], [1, 4, 7], [2, 5, 8]]


def test_goals_on_a_grid_are_one_mode_but_two_distant_bins_are_two():
    def to(x, y):
        return np.c_[x * M, y * M, 0.3 * BUMP]

    assert len(groups(to(x, y) for x in (0.6, 1.0, 1.4) for y in (-0.4, 0.0, 0.4))) == 1
    assert groups(to(1.0, y) for y in (0.5, 0.51, 0.48, -0.5, -0.49, -0.52)) == SIDES


def test_a_circle_drawn_both_ways_is_two_modes():
    angle = 2 * np.pi * M
    radii = [1.0, 1.05, 0.95, -1.0, -1.05, -0.95]

    assert groups(np.c_[abs(r) * (1 - np.cos(angle)), r * np.sin(angle)] for r in radii) == SIDES


def test_a_turn_of_the_wrist_either_way_is_two_modes():
    halves = [a * BUMP / 2 for a in (1.0, 1.1, 0.9, -1.0, -1.1, -0.9)]

    assert groups(np.c_[M, np.outer(np.sin(h), [0.6, 0.8, 0]), np.cos(h)] for h in halves) == SIDES


@pytest.mark.parametrize("align", [True, False])
def test_evenly_spread_reaches_are_one_mode(align):
    assert members(five_reaches(), align=align) == [[0, 1, 2, 3, 4]]


def test_the_number_of_modes_can_be_given():
    assert members(round_a_post(), modes=1) == [[0, 1, 2, 3, 4, 5]]
    assert members(round_a_post([0.3, -0.3, 0.25]), modes=2) == [[0, 2], [1]]
    assert len(members(round_a_post([0.3] * 4), modes=4)) == 4


@pytest.mark.parametrize("modes", [0, 7, 2.5, True, None, "two"])
def test_an_impossible_number_of_modes_is_refused(modes):
    with pytest.raises(lfd.LfdError, match="from 1 to 6"):
        lfd.fit(round_a_post(), modes=modes)


def test_the_same_demos_give_the_same_modes_in_any_order():
    demos = round_a_post()
    first, again = (lfd.fit(demos).modes[1] for _ in range(2))

    assert np.array_equal(first.mean, again.mean)
    assert members([demos[i] for i in (3, 0, 1, 4, 5, 2)]) == [[0, 3, 4], [1, 2, 5]]


def test_each_recorded_skill_is_one_mode(real_data):
    arrays = sorted([*real_data.glob("helloworld/*.npy"), *real_data.glob("robottasks9/*.npy")])
    skills = [lfd.load_demos(path, rate=100) for path in [*arrays, real_data / "intprim"]]
    skills += [lfd.load_demos(real_data / "lerobot-v2")]

    assert [len(lfd.fit(demos).modes) for demos in skills] == [1] * 18


def test_any_two_letters_are_told_apart(real_data):
    letters = [lfd.load_demos(path, rate=100) for path in real_data.glob("helloworld/*.npy")]

    for first, second in combinations(letters, 2):
        assert members(first[:3] + second[:3]) == SIDES
    everything = [demo for letter in letters for demo in letter[:3]]
    assert members(everything) == np.arange(21).reshape(7, 3).tolist()


def test_two_demos_each_of_two_real_tasks_are_told_apart(real_data):
    tasks = [lfd.load_demos(p, rate=100)[:2] for p in sorted(real_data.glob("robottasks9/*.npy"))]
    paths = [[demo.position[np.r_[:1000:10, 999]] for demo in repair(task)] for task in tasks]

    assert np.mean([groups(a + b) == [[0, 1], [2, 3]] for a, b in combinations(paths, 2)]) > 0.9


def test_a_wrist_that_wobbles_by_a_degree_either_way_is_one_route():
    halves = [a * BUMP / 2 for a in (0.020, 0.021, 0.019, -0.020, -0.021, -0.019)]

    assert len(groups(np.c_[M, np.outer(np.sin(h), [0.6, 0.8, 0]), np.cos(h)] for h in halves)) == 1


def test_a_glitch_is_repaired_once_whichever_mode_its_demo_joins():
    t = np.linspace(0, 1, 301)
    level = np.tile([0, 0, 0, 1.0], (301, 1))
    rows = [np.c_[t, a * np.sin(np.pi * t), level] for a in (0.28, 0.3, 0.32, -0.28, -0.3, -0.32)]
    rows[4][100, 2:] = 0
    demos = [lfd.Trajectory(t, row, ["x", "y", "qx", "qy", "qz", "qw"]) for row in rows]

    with pytest.warns(lfd.LfdWarning, match="zero quaternion") as caught:
        skill = lfd.fit(demos)

    assert [mode.members for mode in skill.modes] == [(0, 1, 2), (3, 4, 5)]
    assert len(caught) == 1
