"""What counts as a step that repeats, and what does not."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import Trajectory
from lfd.preprocessing import repair_demos
from lfd.preprocessing.cycles import find_cycles
from tests.cyclic import SHAPES, drawn_loops, stirs, through, wipes, wobble
from tests.tasks import PICK, PLACE, XYZ, task

T = np.linspace(0, 1, 300)
TURN = 2 * np.pi * T


def laps(demos):
    return [track.n_laps for track in find_cycles(*repair_demos(demos)).values()]


@pytest.mark.parametrize("seed", range(4))
def test_uneven_noisy_strokes_are_counted(seed):
    demos = wipes(np.random.default_rng(seed), scatter=0.01, noise=1e-3, hand=0.003)

    assert laps(demos) == pytest.approx([3, 4, 5, 6, 7], abs=0.4)


@pytest.mark.parametrize("shape", SHAPES)
def test_single_laps_that_are_joined_anywhere_are_a_cycle(shape):
    assert len(laps(drawn_loops(shape, np.random.default_rng(0), (0.95, 1.15)))) == 6


def with_rotation(demo, vectors):
    table = np.c_[demo.position, Rotation.from_rotvec(vectors).as_quat()]
    return Trajectory(demo.time, table, [*demo.channels, "qx", "qy", "qz", "qw"])


def test_an_orientation_that_wanders_does_not_hide_the_strokes():
    rng = np.random.default_rng(0)
    demos = [with_rotation(demo, wobble(demo.time, rng, 0.25, 3)) for demo in wipes(rng)]

    assert laps(demos) == pytest.approx([3, 4, 5, 6, 7], abs=0.4)


def test_a_twist_on_the_spot_is_a_cycle():
    still = Trajectory(4 * T, np.zeros((len(T), 3)), [*"xyz"])
    twist = with_rotation(still, np.outer(np.sin(4 * TURN), [0, 0, 0.5]))

    assert laps([twist]) == pytest.approx([4], abs=0.2)


def test_a_tool_that_turns_with_a_crank_keeps_doing_so():
    angle = 4 * TURN
    crank = Trajectory(4 * T, 0.1 * np.c_[np.cos(angle), np.sin(angle), 0 * T], [*"xyz"])
    skill = lfd.fit([with_rotation(crank, np.outer(angle, [0, 0, 1]))])
    motion = lfd.reproduce(skill, cycles=5).position

    pointing = Rotation.from_quat(motion[:, 3:].copy()).apply([0.1, 0, 0])
    assert pointing == pytest.approx(motion[:, :3], abs=0.005)


def test_a_lone_demo_needs_two_laps():
    rng = np.random.default_rng(0)

    assert laps(stirs(rng, [2])) == pytest.approx([2], abs=0.1)
    assert not laps(stirs(rng, [1.4]))


@pytest.mark.parametrize("n_demos", [1, 5])
@pytest.mark.parametrize(
    "path",
    [
        np.c_[np.cos(1.1 * TURN), np.sin(1.1 * TURN)],
        np.c_[2 * T, np.cos(2 * TURN)],
        (1 - T[:, None]) * np.c_[np.cos(2 * TURN), np.sin(2 * TURN)],
        np.c_[np.sin(TURN) ** 2 * (1 + 3 * T)],
    ],
    ids=["o", "w", "spiral", "two unlike bumps"],
)
def test_shapes_that_only_turn_do_not_repeat(path, n_demos):
    rng = np.random.default_rng(0)
    demos = [Trajectory(3 * T, path + wobble(T, rng, 0.02, path.shape[1])) for _ in range(n_demos)]

    assert not laps(demos)


@pytest.mark.parametrize(("name", "opening"), [("gripper", 0.08), ("tool", 60.0)])
def test_picking_several_things_is_no_cycle(name, opening):
    rng, demos = np.random.default_rng(0), []
    for _ in range(4):
        stops = [[opening, 0, 0, 0.3]]
        for x in (0.1, 0.13, 0.17, 0.19):
            for y, before, after in ((0.2, opening, 0), (-0.2, 0, opening)):
                stops += [
                    [before, x, y, 0.1],
                    [before, x, y, 0],
                    [after, x, y, 0],
                    [after, x, y, 0.1],
                ]
        time, path = through(stops, rng.uniform(0.4, 0.7, len(stops) - 1))
        path += rng.normal(0, [opening / 200, 2e-4, 2e-4, 2e-4], path.shape)
        demos.append(Trajectory(time, path, [name, *"xyz"]))

    assert not laps(demos)


@pytest.mark.parametrize("n_demos", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_picks_from_a_pile_are_no_cycle_even_without_a_gripper(seed, n_demos):
    places = np.random.default_rng(seed).normal([PICK, PLACE] * 4, [0.04, 0.04, 0])

    assert not laps([demo.select(XYZ) for demo in task(places, seed, n_demos=n_demos)])


@pytest.mark.parametrize("counts", [[2], [2, 2, 2], [3, 3], [2, 3, 3]])
@pytest.mark.parametrize("advance", [0.03, 0.07])
def test_few_strokes_that_advance_quickly_are_cycles(counts, advance):
    demos = wipes(np.random.default_rng(0), counts, drift=(advance * min(counts), 0, 0))
    skill = lfd.fit(demos)
    x, y, z = lfd.reproduce(skill, cycles=6).position.T

    assert skill.cycles == np.median(counts)
    assert np.ptp(y[z < 0.002]) == pytest.approx(0.1, abs=0.01)
    assert x.max() == pytest.approx(0.3 + advance * min(counts), abs=0.015)


def test_a_grasp_before_the_strokes_stays_a_keypoint():
    demos = []
    for n in (3, 4, 6):
        stops = [[0, 0, 0.2, 0], [0.1, 0.2, 0, 0], [0.1, 0.2, 0, 1], [0.2, 0.1, 0.1, 1]]
        stops += [[0.3, 0.1 * (k % 2), 0, 1] for k in range(2 * n + 1)] + [[0.3, 0, 0.2, 1]]
        time, path = through(stops, np.r_[1, 0.5, 0.8, 0.8, [0.4] * 2 * n, 1])
        demos.append(Trajectory(time, np.c_[path[:, :3], path[:, 3] > 0.5], [*"xyz", "gripper"]))
    skill = lfd.fit(demos)
    motion = lfd.reproduce(skill, cycles=20, start={"z": 0.05})

    assert [each.kind for each in skill.keypoints] == ["grasp", "entry", "exit"]
    assert motion.position[motion.position[:, 3].argmax(), :3] == pytest.approx(
        [0.1, 0.2, 0], abs=2e-3
    )


def test_a_demo_that_does_not_go_round_is_left_out():
    demos = [
        *stirs(np.random.default_rng(0)),
        Trajectory(T, np.c_[0.56 - 0.1 * T, 0.1 * T], [*"xy"]),
    ]

    with pytest.warns(lfd.LfdWarning, match="demo 4 is left out: it does not go round"):
        assert lfd.fit(demos).likeliest.members == (0, 1, 2, 3)


@pytest.mark.filterwarnings("ignore::lfd.LfdWarning")
def test_nothing_repeats_in_the_public_sets(real_data):
    files = [*real_data.glob("helloworld/*.npy"), *real_data.glob("robottasks9/*.npy")]
    sets = [lfd.load_demos(file, rate=100) for file in files] + [
        lfd.load_demos(real_data / "ur5e-h5", channels="tf_info/pos_rot_data"),
        lfd.load_demos(real_data / "sawyer-json", channels=["robot/position", "orientation"]),
        lfd.load_demos(real_data / "intprim", rate=20),
        lfd.load_demos(real_data / "lerobot-v2"),
        lfd.load_demos(real_data / "optitrack"),
    ]

    assert not any(map(laps, sets))


@pytest.mark.filterwarnings("ignore:.*empty cells")
def test_real_reaches_in_one_take_are_cycles_with_a_word_about_split(real_data):
    take = lfd.load_demos(real_data / "qualisys/recording.tsv", channels="hand_top*")

    with pytest.warns(lfd.LfdWarning, match="learned as cycles.*split"):
        assert lfd.fit(take).cycles == 21  # counted on a plot, by a model
