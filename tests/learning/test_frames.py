"""Where frames come from, which channels they move, and which frame leads when."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import Frame, LfdError, Trajectory
from tests.scenes import BUMP, reach, reaches, scene
from tests.synthetic import M, T, minimum_jerk

ARC = np.c_[M, 0.3 * BUMP]


def path(skill, **frames):
    return lfd.reproduce(lfd.place(skill, frames)).position


def arcs(names, *others):
    return [Trajectory(T, np.column_stack([k * ARC, *others]), names) for k in (0.9, 1.0, 1.1)]


def test_one_demo_follows_its_ends_even_round_a_loop():
    loop = Trajectory(T, np.c_[1 - np.cos(2 * np.pi * M), np.sin(2 * np.pi * M)])
    placed = path(lfd.fit(loop, frames="ends"), goal=Frame([0.5, -0.5]))

    assert placed[[0, -1]] == pytest.approx(np.array([[0, 0], [0.5, -0.5]]), abs=1e-3)


def test_a_frame_leads_where_the_motion_visits_it():
    def visit(cup):
        there = minimum_jerk(1 - np.abs(2 * T - 1))
        return Trajectory(T, np.outer(there, cup) + np.outer(M * (1 - there), [1.0, 0.0]))

    cups = np.random.default_rng(0).normal([0.5, 0.5], 0.05, (5, 2))
    scenes = [{"table": Frame([0, 0]), "cup": Frame(cup)} for cup in cups]
    placed = path(lfd.fit(map(visit, cups), frames=scenes), cup=Frame([0.2, 0.8]))

    assert np.linalg.norm(placed - [0.2, 0.8], axis=1).min() < 0.005
    assert placed[[0, -1]] == pytest.approx(np.array([[0, 0], [1, 0]]), abs=0.005)


def test_an_object_that_played_no_part_has_no_say():
    demos, scenes = reaches(2)
    rng = np.random.default_rng(7)
    skill = lfd.fit(demos, frames=[s | {"cat": Frame(rng.normal(0.5, 0.2, 2))} for s in scenes])

    assert np.abs(path(skill, cat=Frame([1.5, 0.5])) - path(skill)).max() < 0.02


@pytest.mark.parametrize("seed", range(4))
def test_routes_are_found_among_varied_scenes(seed):
    demos, scenes = reaches(2, seed=seed)
    for index, demo in enumerate(demos):
        detour = np.outer(np.sin(np.pi * M) ** 2, [0, 0.25 if index < 3 else -0.25])
        demos[index] = Trajectory(demo.time, demo.position + detour)

    assert [mode.members for mode in lfd.fit(demos, frames=scenes).modes] == [(0, 1, 2), (3, 4, 5)]


def test_a_route_that_goes_with_a_kind_of_scene_is_chosen_there():
    sides = [0.3, 0.28, 0.33, 0.31, -0.3, -0.32, -0.28]
    demos = [Trajectory(T, np.c_[M, side * (M + BUMP)]) for side in sides]
    skill = lfd.fit(demos, frames="ends")
    left, right = (lfd.place(skill, {"goal": Frame([1, y])}) for y in (0.4, -0.4))

    assert (left.likeliest.members, right.likeliest.members) == ((0, 1, 2, 3), (4, 5, 6))
    assert lfd.place(right, {}).mode_weights == pytest.approx([4 / 7, 3 / 7])


def test_demos_may_face_any_way():
    rng, demos, scenes = np.random.default_rng(0), [], []
    for angle in np.arange(6) * np.pi / 3:
        turn, frames = Frame([0, 0], angle).rotation, scene(rng, 2)
        scenes.append({k: Frame(turn @ f.origin, turn @ f.rotation) for k, f in frames.items()})
        demos.append(reach(scenes[-1], rng))
    skill, frames = lfd.fit(demos, frames=scenes), scene(rng, 2)
    apart = path(skill, **frames)[:, None] - reach(frames, rng).position

    assert len(skill.modes) == 1
    assert np.linalg.norm(apart, axis=2).min(axis=1).max() < 0.08


def test_a_target_may_move_in_a_direction_that_was_never_shown():
    skill = lfd.fit(arcs(["x", "y", "z"], 0 * T), frames="ends")
    via = lfd.ViaPoint(phase=0.5, position={"z": 0.1})

    assert path(skill, goal=Frame([1, 0, 0.4]))[[0, -1], 2] == pytest.approx([0, 0.4], abs=1e-3)
    assert lfd.place(skill, {}).predict(T).std[:, 2].max() < 1e-3
    assert lfd.condition(lfd.place(skill, {}), via).predict(0.5).mean[0, 2] == pytest.approx(0.1)


def test_frames_can_be_channels_of_the_recording():
    demos, scenes = reaches(3)
    names = ["x", "y", "z", *(f"cup_{axis}" for axis in ("x", "y", "z", "qx", "qy", "qz", "qw"))]
    cups = [np.tile(np.r_[s["target"].origin, s["target"].quaternion], (101, 1)) for s in scenes]
    logs = [
        Trajectory(T, np.c_[d.position, cup], names) for d, cup in zip(demos, cups, strict=True)
    ]
    skill = lfd.fit(logs, frames={"home": "start", "cup": "cup_*"})
    cup = scene(np.random.default_rng(1), 3, far=5)["target"]
    placed = path(skill, cup=cup)

    assert skill.channels == ("x", "y", "z")
    assert placed[-1] == pytest.approx(cup.origin, abs=0.01)
    assert (placed[-1] - placed[-15]) @ cup.rotation[:, 0] > 0.95 * np.linalg.norm(
        placed[-1] - placed[-15]
    )


@pytest.mark.parametrize(("turn", "unit"), [(0.5, 1.0), (30.0, np.pi / 180)])
def test_a_heading_turns_and_other_channels_stay(turn, unit):
    skill = lfd.fit(
        arcs(["x", "y", "theta", "jaw_angle", "grip"], turn * M, M, T > 0.5), frames="ends"
    )
    placed = path(skill, start=Frame([0, 0], 1.0), goal=Frame([0, 1], 2.0))

    assert placed[[0, -1], 2] == pytest.approx([1 / unit, turn + 2 / unit], rel=1e-3)
    assert placed[:, 3:] == pytest.approx(lfd.reproduce(skill).position[:, 3:])


def test_euler_angles_turn_with_a_frame_in_the_plane():
    names = ["x", "y", "z", "roll", "pitch", "yaw"]
    skill = lfd.fit(arcs(names, M, 0.2 * M, 0 * M, M), frames=[{"a": Frame([0, 0])}] * 3)
    before, after = path(skill), path(skill, a=Frame([0, 0], np.pi / 2))

    assert after[:, :3] == pytest.approx(before[:, [1, 0, 2]] * [-1, 1, 1], abs=1e-9)
    assert after[:, 3:] == pytest.approx(before[:, 3:] + np.array([0, 0, np.pi / 2]), abs=1e-5)


@pytest.mark.parametrize(
    "names", [["tcp_y", "tcp_x", "f"], ["pos.y", "pos.x", "f"], ["Y", "X", "f"]]
)
def test_position_channels_are_found_by_name(names):
    skill = lfd.fit(arcs(names, M), frames="ends")

    assert path(skill, goal=Frame([5, 7]))[-1] == pytest.approx([7, 5, 1], abs=0.01)


def test_unclear_channels_are_asked_for():
    demos = arcs(["a", "b", "c", "d"], M, M**2)
    with pytest.raises(LfdError, match="frame_channels"):
        lfd.fit(demos, frames="ends")
    skill = lfd.fit(demos, frames="ends", frame_channels=["b", "a"])

    assert path(skill, goal=Frame([5, 7]))[-1] == pytest.approx([7, 5, 1, 1], abs=0.01)


def test_a_channel_that_is_no_part_of_an_objects_pose_is_not_dropped():
    demos = arcs(["x", "y", "cup_x", "cup_y", "cup_width"], 0 * M, 0 * M, 0 * M)
    with pytest.raises(LfdError, match="cup_width"):
        lfd.fit(demos, frames={"cup": "cup_*"})


def test_a_quaternion_of_unknown_order_can_be_shifted_but_not_turned():
    turns = Rotation.from_rotvec(np.outer(M, [0.3, 0.5, 0.7])).as_quat()
    skill = lfd.fit(arcs(None, M, turns), frames="ends")

    assert path(skill, goal=Frame([2, 2, 2]))[-1] == pytest.approx([2, 2, 2, *turns[-1]], abs=0.01)
    with pytest.raises(LfdError, match="quaternion wxyz"):
        path(skill, goal=Frame([2, 2, 2], Rotation.from_rotvec([0, 0, 1])))


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ("end", "'ends'"),
        (3, "'ends'"),
        ({}, "1 to 32"),
        ([{"a": [0, 0]}] * 3, "Frame"),
        ([{"a": Frame([0, 0])}] * 2, "2 dicts for 3 demos"),
        ([{"a": Frame([0, 0])}] * 2 + [{"b": Frame([0, 0])}], "demo 2 has the frames b"),
        ([{"a": Frame([0, 0]), "b": Frame([0, 0, 0])}] * 3, "2-D and some in 3-D"),
        ([{"a": Frame([0, 0, 0])}] * 3, "3 channels"),
        ({"cup": "cup_*"}, "Unknown channel"),
        ({"cup": "*"}, "no motion"),
    ],
)
def test_faulty_frames_are_explained(frames, message):
    with pytest.raises(LfdError, match=message):
        lfd.fit(arcs(["x", "y"]), frames=frames)


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ({"gaol": Frame([0, 0])}, "Did you mean 'goal'"),
        ({"goal": [1, 2]}, "Frame"),
        ({"goal": Frame([0, 0, 0])}, "3-D"),
    ],
)
def test_a_faulty_scene_is_explained(frames, message):
    with pytest.raises(LfdError, match=message):
        lfd.place(lfd.fit(arcs(["x", "y"]), frames="ends"), frames)


def test_only_a_skill_with_frames_can_be_placed():
    with pytest.raises(LfdError, match="frames="):
        lfd.place(lfd.fit(arcs(["x", "y"])), {})


def lining_up(target):
    """A reach that has made its sideways move by a fifth of the way, and then goes straight on."""
    share = minimum_jerk(T)
    return np.c_[target[0] * minimum_jerk((share / 0.2).clip(0, 1)), target[1] * share]


def test_an_axis_that_the_demos_line_up_early_does_so_in_a_new_scene():
    rng = np.random.default_rng(0)
    targets = rng.normal([0.0, 0.5], 0.05, (5, 2))
    demos = [lfd.Trajectory(T, lining_up(each), ["x", "y"]) for each in targets]

    skill = lfd.place(lfd.fit(demos, frames="ends"), {"goal": Frame([0.15, 0.5])})

    x, y = lfd.reproduce(skill).position.T
    assert x[y > 0.13] == pytest.approx(0.15, abs=0.005)


def test_the_hand_over_to_a_moved_goal_is_no_jolt():
    demos = lfd.load_demos(Path(__file__).parents[2] / "demos_data" / "pick_place")
    skill = lfd.fit(demos, frames="ends")
    usual = lfd.reproduce(skill)

    moved = lfd.reproduce(
        lfd.place(skill, {"goal": Frame(usual.position[-1, :3] + [0.1, 0.05, 0])})
    )

    assert np.abs(moved.acceleration[:, :3]).max() < 2.5 * np.abs(usual.acceleration[:, :3]).max()
