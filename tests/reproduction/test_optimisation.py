from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import lfd
from lfd import Box, Cylinder, InfeasibleError, LfdError, Limits, Sphere, Trajectory, ViaPoint
from lfd.primitives import BACKENDS, MovementPrimitive
from tests.reproduction.trials import clearance
from tests.synthetic import M, T

BUMP = np.sin(np.pi * M)


def arcs(*heights):
    return [Trajectory(T, np.column_stack([M, h * BUMP]), ["x", "y"]) for h in heights]


@pytest.fixture(scope="module")
def line():
    return lfd.fit(arcs(0.0))


@pytest.fixture(scope="module")
def arc():
    return lfd.fit(arcs(0.4, 0.45, 0.5, 0.55, 0.6), align=False)


@pytest.mark.parametrize("method", BACKENDS)
@pytest.mark.parametrize("direction", [[1, 0], [1, 1], [1, 0, 0], [1, -2, 0.5]])
def test_a_straight_line_clears_a_sphere_centred_on_it(method, direction):
    skill = lfd.fit([Trajectory(T, np.outer(M, direction))], method)
    center = 0.5 * np.array(direction)
    motion = lfd.reproduce(skill, obstacles=[Sphere(center, 0.1)], rate=2000)

    assert 0.1 <= np.linalg.norm(motion.position - center, axis=1).min() < 0.101
    assert motion.position[[0, -1]] == pytest.approx(lfd.reproduce(skill).position[[0, -1]])


@pytest.mark.parametrize(
    "obstacles",
    [
        [Box({"x": 0.7, "y": -0.2}, {"x": 0.97, "y": 0.2})],
        [Sphere({"x": 0.5, "y": y}, 0.1) for y in (-0.15, 0.0, 0.15, 0.3)],
        [
            Box({"x": 0.3, "y": -9}, {"x": 0.301, "y": 0.1}),
            Box({"x": 0.6, "y": -0.1}, {"x": 0.601, "y": 9}),
        ],
        [Sphere({"x": 0.503, "y": 0}, 1e-4)],
        [Box({"x": 0.8, "y": -0.1}, {"x": 1.0, "y": 0.1})],
        [Sphere({"x": 0.1, "y": 0}, 0.1)],
    ],
    ids=[
        "just before the goal",
        "a wall of spheres",
        "a slalom of thin walls",
        "a speck",
        "touching the goal",
        "touching the start",
    ],
)
def test_the_way_round_is_found_and_is_no_detour(line, obstacles):
    motion = lfd.reproduce(line, start=[0, 0], goal=[1, 0], obstacles=obstacles, rate=20_000)

    assert all(clearance(obstacle, motion) > -1e-12 for obstacle in obstacles)
    assert motion.position[-1] == pytest.approx([1, 0])
    assert np.abs(motion.position[:, 1]).max() < 0.3


def test_limits_and_via_points_decide_the_side(line):
    post = Sphere([0.5, 0.0], 0.1)
    below = lfd.reproduce(line, obstacles=post, limits=Limits(upper={"y": 0.0}))
    above = lfd.reproduce(line, ViaPoint(phase=0.4, position={"y": 0.08}), obstacles=post)

    assert below.position[:, 1].max() <= 1e-12
    assert above.position[:, 1].min() >= -0.02


def test_a_position_limit_bends_the_path_to_the_most_probable_one(arc):
    motion = lfd.reproduce(arc, limits=Limits(upper={"y": 0.42}), rate=1000)

    mode, phase = arc.likeliest, np.linspace(0, 1, 201)
    paths = mode.paths(np.eye(mode.factor.n_latent))
    mean = mode.path.position(phase)
    effect = np.stack([path.position(phase) - mean for path in paths], axis=-1)
    rules = [
        {
            "type": "ineq",
            "fun": lambda z: 0.42 - mean[:, 1] - effect[:, 1] @ z,
            "jac": lambda z: -effect[:, 1],
        },
        {
            "type": "eq",
            "fun": lambda z: effect[[0, -1], 1] @ z,
            "jac": lambda z: effect[[0, -1], 1],
        },
    ]
    z = minimize(lambda z: (z @ z / 2, z), np.zeros(len(paths)), jac=True, constraints=rules).x
    best = mean + effect @ z
    assert 0.419 < motion.position[:, 1].max() <= 0.42
    assert motion.position[:, 1] == pytest.approx(
        np.interp(motion.position[:, 0], *best.T), abs=2e-3
    )


@pytest.mark.parametrize("phase", [0.37, 1.0])
def test_a_via_point_may_lie_exactly_on_a_limit(arc, phase):
    via = ViaPoint(phase=phase, position={"y": 0.3})
    motion = lfd.reproduce(arc, via, limits=Limits(upper={"y": 0.3}), rate=5000)
    assert motion.position[:, 1].max() == pytest.approx(0.3, abs=1e-7)
    assert motion.position[:, 1].max() <= 0.3 + 1e-10


@pytest.mark.parametrize("start", [None, {"x": 0.05}])
def test_ends_and_constant_channels_move_inside_the_limits(line, start):
    motion = lfd.reproduce(line, start=start, limits=Limits(lower={"y": 0.1}, upper={"x": 0.8}))

    assert motion.position[-1] == pytest.approx([0.8, 0.1], abs=0.01)
    assert motion.position[:, 0].max() <= 0.8 + 1e-10
    assert motion.position[:, 1].min() >= 0.1 - 1e-10


def test_a_soft_via_point_gives_way(arc):
    via = ViaPoint(phase=0.5, position={"y": 0.7}, std=0.01)
    assert lfd.reproduce(arc, via, limits=Limits(upper={"y": 0.6})).position[:, 1].max() <= 0.6


def test_samples_obey_limits_and_obstacles_and_still_differ(arc):
    post, limits = Sphere({"x": 0.5, "y": 0.5}, 0.05), Limits(upper={"y": 0.6}, velocity=1)
    motions = lfd.sample(arc, 20, rng=0, limits=limits, obstacles=[post], rate=1000)

    heights = np.array([motion.position[:, 1].max() for motion in motions])
    assert heights.max() <= 0.6
    assert (heights > 0.54).any()
    assert (heights < 0.49).any()
    assert all(clearance(post, motion) >= 0 for motion in motions)
    assert all(np.abs(motion.velocity).max() <= 1 for motion in motions)


@pytest.mark.parametrize(
    "blocked", [{"obstacles": [Sphere([0.5, 0.5], 0.3)]}, {"limits": Limits(upper={"y": 0.2})}]
)
def test_a_blocked_mode_gives_way_to_a_free_one(arc, blocked):
    other = lfd.fit(arcs(-0.45, -0.5, -0.55), align=False)
    skill = MovementPrimitive.weighted([arc.likeliest, other.likeliest], np.log([0.9, 0.1]))

    assert lfd.reproduce(skill).position[:, 1].max() > 0.4
    for motion in [lfd.reproduce(skill, **blocked), *lfd.sample(skill, 5, rng=0, **blocked)]:
        assert motion.position[:, 1].min() < -0.3


def test_fifty_channels_are_bent_and_slowed():
    rng = np.random.default_rng(0)
    demos = [Trajectory(T, np.outer(BUMP, rng.uniform(0.8, 1.2, 50))) for _ in range(5)]
    limits = Limits(upper=0.7, velocity=1, acceleration=3)
    motion = lfd.reproduce(lfd.fit(demos, align=False), limits=limits)

    assert motion.position.max() <= 0.7
    assert np.median(motion.position.max(axis=0)) > 0.699
    assert np.abs(motion.acceleration).max() <= 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"goal": [1.2, 0], "limits": Limits(upper=1.1)}, "x is above its upper limit.*goal"),
        ({"goal": [1, 0], "obstacles": Sphere([1, 0.05], 0.1)}, "Sphere.*contains the goal"),
        ({"obstacles": Box({"x": 0.4}, {"x": 0.6})}, "clears Box"),
        (
            {"obstacles": Sphere([0.5, 0], 0.2), "limits": Limits(lower=-0.1, upper={"y": 0.1})},
            "clears Sphere",
        ),
    ],
)
def test_what_no_path_can_meet_is_refused(line, given, message):
    with pytest.raises(InfeasibleError, match=message):
        lfd.reproduce(line, **given)


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        (Sphere([0, 0, 0], 1), "names grip"),
        (Sphere({"z": 0}, 1), "Unknown channel"),
        (Box({"x": 0}, {"y": 1}), "same channels"),
        (Box({"x": 1}, {"x": 0}), "empty"),
        ((0, 0, 1), "takes Sphere, Box"),
    ],
)
def test_an_obstacle_that_cannot_apply_is_an_error(obstacle, message):
    skill = lfd.fit([Trajectory(T, np.column_stack([M, BUMP, M > 0.5]), ["x", "y", "grip"])])
    with pytest.raises(LfdError, match=message):
        lfd.reproduce(skill, obstacles=[obstacle])


def test_a_position_limit_on_a_switch_is_checked():
    skill = lfd.fit([Trajectory(T, np.column_stack([M, M > 0.5]), ["x", "grip"])])
    lfd.reproduce(skill, limits=Limits(upper={"grip": 1}))
    with pytest.raises(InfeasibleError, match="grip reaches 1"):
        lfd.reproduce(skill, limits=Limits(upper={"grip": 0.5}))


def test_a_via_point_just_outside_a_sphere_is_met():
    skill = lfd.fit(lfd.load_demos(Path(__file__).parents[2] / "demos_data/pick_place"))
    point = lfd.ViaPoint(phase=0.51, position=[0.5613, 0.0394, 0.3269])
    ball = lfd.Sphere([0.54, 0.03, 0.25], 0.08)

    position = lfd.reproduce(skill, point, obstacles=ball, rate=1000).position

    assert np.linalg.norm(position - ball.center, axis=1).min() >= 0.08
    assert np.linalg.norm(position - point.position, axis=1).min() < 5e-4


@pytest.mark.parametrize(
    "obstacle",
    [
        Box([0.4, -0.05, -0.3], [0.6, 0.05, 0.3], rotation=[0.2, 0.3, 0.7]),
        Cylinder([0.5, 0.01, 0.0], 0.08, 0.6, rotation=[0.2, 0.3, 0.7]),
    ],
)
def test_a_path_clears_a_turned_shape_closely(obstacle):
    skill = lfd.fit([Trajectory(T, np.outer(M, [1, 0, 0]), list("xyz"))])

    path = lfd.reproduce(skill, obstacles=obstacle, rate=2000).position

    turn = Rotation.from_euler("xyz", [0.2, 0.3, 0.7]).inv()
    if isinstance(obstacle, Box):
        gap = (np.abs(turn.apply(path - [0.5, 0, 0])) - [0.1, 0.05, 0.3]).max(axis=1)
    else:
        local = turn.apply(path - [0.5, 0.01, 0])
        gap = np.maximum(np.hypot(*local.T[:2]) - 0.08, np.abs(local[:, 2]) - 0.3)
    assert 0 <= gap.min() < 0.01


def test_many_channels_keep_their_limits_and_a_via_point():
    heights = np.random.default_rng(0).uniform(0.9, 1.1, (4, 20))
    skill = lfd.fit([Trajectory(T, np.outer(np.sin(np.pi * M), each)) for each in heights])
    via = ViaPoint(time=0.3, position=[0.5] * 20)

    motion = lfd.reproduce(skill, via, limits=Limits(upper=0.8), duration=1.0, rate=1000)

    assert motion.position.max(axis=0) == pytest.approx(0.795, abs=0.005)
    assert motion.position[300] == pytest.approx(0.5)
