"""The closed loop on a SCARA, whose pose is a position and a heading, in other people's units."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import Frame, Player, Trajectory
from lfd.motion import find_layout
from tests.control.plants import CUBE, HOME, pick_and_place
from tests.kinematics.arms import UR_START, Judge, ur5, urdf
from tests.synthetic import M, T

TOOL = ["tcp_x", "tcp_y", "tcp_z", "tcp_yaw"]
CHANNELS = [*TOOL, "gripper", "cube_x", "cube_y", "cube_z", "cube_yaw"]
in_any_units = pytest.mark.parametrize(("metre", "turn"), [(1, 360), (1000, 2 * np.pi)])


def wrap(angle, turn):
    return (angle + turn / 2) % turn - turn / 2


def record(metre, turn, yaws=(0.36, 0.39, 0.42, 0.45, 0.48)):
    """The hand turns from 0.4 of a turn to the cube's yaw, and back while it carries it."""
    rng, demos = np.random.default_rng(1), []
    for yaw in yaws:
        cube = rng.normal(CUBE, [0.06, 0.06, 0.0])
        time, hand, grip = pick_and_place(rng, cube)
        first, last = time[grip][[0, -1]]
        turns = np.interp(time, [0.1, 0.7, first + 0.5, last - 1], [0.4, yaw, yaw, 0.4])
        tool = np.c_[metre * hand, wrap(turn * turns, turn)]
        held = np.arange(len(time)).clip(*np.flatnonzero(grip)[[0, -1]])
        demos.append(Trajectory(time, np.c_[tool, grip, tool[held]], CHANNELS))
    return lfd.Demonstrations(demos)


@cache
def learn(metre, turn):
    return lfd.fit(record(metre, turn), frames={"cube": "cube_*", "home": "start"})


def until_grasp(player, turn, stuck=()):
    """The set-points for an arm that reports its heading wrapped, and has some channels stuck."""
    sent = [player.step().position]
    while not sent[-1][-1] and len(sent) < 400:
        arm = dict(zip(TOOL, [*sent[-1][:3], wrap(sent[-1][3], turn)], strict=True))
        sent.append(player.step(arm | {TOOL[c]: sent[0][c] for c in stuck}).position)
    return np.array(sent)


@in_any_units
def test_a_heading_follows_its_object_past_half_a_turn_where_no_demo_went(metre, turn):
    cube = Frame(metre * CUBE, Rotation.from_euler("z", -0.45 * 2 * np.pi))
    current = dict(zip(TOOL, [*metre * HOME, -0.49 * turn], strict=True))
    player = Player(learn(metre, turn), frames={"cube": cube}, current=current, rate=50)

    sent = until_grasp(player, turn)

    assert sent[-1, -1] == 1
    assert wrap(sent[-1, 3], turn) / turn == pytest.approx(-0.45, abs=0.005)
    assert np.ptp(sent[:, 3]) < 0.2 * turn


@in_any_units
@pytest.mark.parametrize("stuck", [1, 3], ids=["position", "heading"])
@pytest.mark.parametrize("tolerance", [None, 0.04])
def test_positions_and_angles_are_each_judged_in_their_own_unit(metre, turn, stuck, tolerance):
    cube = [*metre * (CUBE + np.array([0, 0.1, 0])), 0.49 * turn]
    scene = dict(zip(CHANNELS[-4:], cube, strict=True))
    tolerance = tolerance and metre * tolerance
    player = Player(learn(metre, turn), frames=scene, rate=50, tolerance=tolerance, patience=np.inf)

    sent = until_grasp(player, turn, [stuck])

    assert (player.status, sent[-1, -1]) == ("waiting", 0)


def test_an_object_that_is_seen_a_little_tilted_still_turns_a_heading():
    def yaw(tilt):
        cube = Frame(CUBE, Rotation.from_euler("xz", [tilt, 2.9]))
        return until_grasp(Player(learn(1, 360), frames={"cube": cube}, rate=50), 360)[-1, 3]

    assert yaw(0.03) == pytest.approx(np.degrees(2.9), abs=1)
    with pytest.raises(lfd.LfdError, match="only turn about z"):
        yaw(1.0)


def test_a_wrapping_heading_and_its_neighbours_are_no_euler_angles():
    layout = find_layout(record(1, 360, (0.45, 0.55, 0.58)))

    assert (layout.rotations, layout.periods) == ((), {3: 360, 8: 360})


def test_a_tool_that_turns_with_its_object_does_so_whichever_way_it_comes():
    sideways = []
    for demo in record(1, 360, np.linspace(0.35, 0.46, 9)):
        position = demo.position.copy()
        position[:, 0] -= (
            position[:, 2] - CUBE[2]
        )  # along the world's x, however the cube is turned
        position[:, 5] -= position[:, 7] - CUBE[2]
        sideways.append(Trajectory(demo.time, position, CHANNELS))
    skill = lfd.fit(sideways, frames={"cube": "cube_*", "home": "start"})
    cube = Frame(CUBE, Rotation.from_euler("z", 100, degrees=True))

    sent = until_grasp(Player(skill, frames={"cube": cube}, rate=50), 360)

    assert sent[-1, 3] == pytest.approx(100, abs=2)


def test_without_a_start_frame_the_start_stays_and_the_grasp_turns_with_its_object():
    demos = record(1, 360)
    rng = np.random.default_rng(0)
    mugs = rng.normal([-0.2, -0.2, 0.0], [0.02, 0.02, 0.0], (len(demos), 3))
    names = [*CHANNELS, "mug_x", "mug_y", "mug_z"]
    demos = [
        Trajectory(demo.time, np.c_[demo.position, np.tile(mug, (len(demo), 1))], names)
        for demo, mug in zip(demos, mugs, strict=True)
    ]
    skill = lfd.fit(demos, frames={"cube": "cube_*", "mug": "mug_*"})
    cube = Frame(CUBE, Rotation.from_euler("z", 100, degrees=True))

    sent = until_grasp(Player(skill, frames={"cube": cube, "mug": Frame([1, 1, 0])}, rate=50), 360)

    assert sent[0, :3] == pytest.approx(HOME, abs=0.02)
    assert sent[-1, :4] == pytest.approx([*CUBE, 100], rel=0.02, abs=0.005)


def test_euler_angles_that_whirl_near_gimbal_lock_are_refused_under_a_velocity_limit():
    pitched = Rotation.from_euler("y", np.radians(60 + 60 * M)[:, None])
    angles = (Rotation.from_euler("x", 1, degrees=True) * pitched).as_euler("xyz")
    names = ["x", "y", "z", "roll", "pitch", "yaw"]
    demo = Trajectory(2 * T, np.c_[0.2 * M, 0 * M, 0 * M, angles], names)
    limits = lfd.Limits(velocity=1.0)

    with pytest.raises(lfd.InfeasibleError, match="gimbal lock"):
        lfd.reproduce(
            lfd.fit([demo.with_kinds({"roll pitch yaw": "euler radians"})]), limits=limits
        )
    plain = lfd.fit([demo.with_kinds({"roll pitch yaw": "plain"})])
    motion = lfd.reproduce(plain, limits=limits, rate=200)
    assert np.abs(np.diff(motion.position, axis=0)).max() * 200 < 1.01


def test_a_robot_turns_its_tool_to_the_heading_of_a_skill_or_a_recording():
    arm, judge = ur5(), Judge(urdf("ur5_robot"), ur5().joints)
    names = {f"tcp_{axis}": axis for axis in ("x", "y", "z", "yaw")}
    demos = lfd.Demonstrations(
        Trajectory(d.time, d.position + np.tile([0.2, 0.1, 0.1, 0, 0], 2)[:9], CHANNELS).rename(
            names
        )
        for d in record(1, 360)
    )
    skill = lfd.fit(demos, frames={"cube": "cube_*", "home": "start"})
    cube = Frame([0.55, 0.05, 0.12], Rotation.from_euler("z", 120, degrees=True))
    player = Player(skill, robot=arm, frames={"cube": cube}, current=[*UR_START, 0], rate=25)

    point = player.step()
    while not point["gripper"]:
        point = player.step(point.position, frames={"cube": cube})
    recording = demos[0].select(["x", "y", "z", "yaw"]).between(0.0, 1.0)
    solved = arm.to_joints(recording, UR_START)

    assert (player.channels, solved.channels) == ((*arm.joints, "gripper"), arm.joints)
    for posture, yaw in [(point.position[:6], 120), (solved.position[-1], 0.36 * 360)]:
        turned = Rotation.from_quat(judge.pose(posture)[3:]).as_euler("xyz", degrees=True)
        assert (abs(turned[0]), *turned[1:]) == pytest.approx([180, 0, yaw], abs=1)
