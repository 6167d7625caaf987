import numpy as np
import pytest

import lfd
from lfd import Box, Frame, LfdError, LfdWarning, Limits, Player, Sphere, Trajectory
from lfd.cli import main
from lfd.robots import Kinematics, SimulatedArm, StoppedError, replay
from lfd.robots.scene import CUBE, TARGET
from lfd.robots.simulator import every
from tests.control import plants
from tests.control.plants import World, picks_among_objects
from tests.robots.fakes import FakeArm, reach

FRAMES = {"cube": "cube_*", "tray": "tray_*", "home": "start"}
TRAY = {"tray": Frame(TARGET)}
pytestmark = pytest.mark.filterwarnings("ignore:The limits slow")


@pytest.fixture(scope="module")
def skill():
    return lfd.fit(picks_among_objects(), frames=FRAMES)


@pytest.fixture(scope="module")
def arm_skill():
    """The same synthetic demos, on the simulated arm's table and with its gripper."""
    demos, names = [], [*"xyz", "gripper", "qx", "qy", "qz", "qw"]
    for demo in picks_among_objects():
        hand, objects = demo.position[:, :3], demo.position[:, 4:]
        start = np.clip(1 - demo.time / 0.6, 0, 1)[:, None] ** 3 * [0.3, 0.2, 0.0]
        shift, down = np.array([0.1, -0.2, 0.0]), np.tile([1.0, 0, 0, 0], (len(hand), 1))
        tool = hand + shift + start + [0, 0, 0.003]
        rows = np.c_[tool, 0.08 * (1 - demo.position[:, 3]), down, objects + np.tile(shift, 2)]
        demos.append(Trajectory(1.5 * demo.time, rows, [*names, *demo.channels[4:]]))
    return lfd.fit(demos, frames=FRAMES)


def gantry(world, **attributes):
    """A real robot whose joints are the hand's x, y and z."""
    limits = Limits(lower=-1, upper=1, velocity=1.0, acceleration=6.0)
    arm = FakeArm(
        (*"xyz", "gripper"), [*plants.HOME, 0], limits, grippers=["gripper"], **attributes
    )
    arm.on_send = lambda: world.act(arm.now, arm.position[:3], arm.position[3])
    return arm


def test_a_replay_follows_the_scene_that_a_function_gives(skill):
    world = World(slide=(0.5, 1.5, [0.05, -0.1, 0]), n_slips=1)
    arm = gantry(world)

    replay(skill, arm, frames=lambda: world.see(arm.now) | {"cube_qw": 1.0}, confirm=False)

    assert world.miss < 0.005
    assert world.n_grasps == 2


def test_a_replay_follows_the_objects_that_the_driver_reports(skill):
    world = World(slide=(0.5, 1.5, [0.05, -0.1, 0]))

    replay(skill, gantry(world, read_objects=lambda: world.see(0)), confirm=False)

    assert world.miss < 0.005


def test_a_scene_that_is_given_once_places_the_skill(skill):
    world = World()

    replay(skill, gantry(world), frames=world.see(0), confirm=False)

    assert (world.miss < 0.005, world.n_grasps) == (True, 1)


def test_a_task_that_fails_or_a_camera_that_does_ends_in_a_gentle_stop(skill):
    world = World(n_slips=3)
    with pytest.raises(StoppedError, match="3 tries"):
        replay(skill, gantry(world), frames=lambda: world.see(0), confirm=False)

    arm = gantry(world := World())
    with pytest.raises(StoppedError, match="scene failed with ZeroDivisionError"):
        replay(skill, arm, frames=lambda: 1 / (arm.now < 0.7) and world.see(0), confirm=False)
    assert arm.peaks()[1] <= 6.0
    assert arm.now < 1.5


def test_nothing_moves_while_no_object_is_seen(skill):
    arm = gantry(World())

    with pytest.raises(LfdError, match="No pose was seen for cube, tray"):
        replay(skill, arm, frames=lambda: {"cube_x": np.nan}, confirm=False)
    with pytest.warns(LfdWarning, match="No pose was seen for tray"):
        replay(skill, arm, frames=lambda: {"cube": Frame(plants.CUBE)}, dry_run=True)
    assert not arm.sent


@pytest.mark.parametrize(
    ("resume", "seconds", "stops_by"), [(None, 1.0, 2.0), (True, 60.0, 8.0), (True, 1.0, None)]
)
def test_a_real_arm_that_was_held_moves_again_only_if_asked_and_soon(resume, seconds, stops_by):
    arm = FakeArm()
    arm.on_send = lambda: setattr(arm, "stuck", 1.0 < arm.now < 1.0 + seconds)
    motion = reach(0.0, 2.0, seconds=4)

    if stops_by:
        with pytest.raises(StoppedError, match="stopped following"):
            replay(motion, arm, resume=resume, confirm=False)
        assert arm.now < stops_by
    else:
        replay(motion, arm, resume=resume, confirm=False)
        assert arm.position == pytest.approx([2.0])
    assert (arm.peaks() <= [2.0, 10.0, 100.001]).all()


def test_the_simulated_arm_picks_a_cube_that_is_moved_under_its_hand(arm_skill):
    arm = SimulatedArm()
    moved = [CUBE + np.array([-0.06, 0.05, 0.0])]
    arm.watchers.append(
        every(0.1, arm, lambda: arm.monotonic() > 1.5 and moved and arm.put(moved.pop()))
    )

    replay(arm_skill, arm, frames=lambda: arm.poses() | TRAY)

    assert arm.locate() == pytest.approx(TARGET, abs=0.01)


def test_a_scene_that_would_lead_the_arm_into_an_obstacle_ends_in_a_stop(arm_skill):
    arm, post = SimulatedArm(), Box([0.47, -0.45, 0.0], [0.53, -0.39, 0.3])

    def see():
        return {"cube": Frame(CUBE if arm.monotonic() < 0.5 else [0.5, -0.37, 0.02])} | TRAY

    with pytest.raises(StoppedError, match="No motion fits the scene"):
        replay(arm_skill, arm, frames=see, obstacles=post)


def test_the_command_follows_the_cube_with_the_settings_of_a_config(tmp_path, capsys):
    world = World()
    lfd.save_demos(picks_among_objects(), tmp_path / "demos.csv")
    (tmp_path / "cell.py").write_text(
        "from tests.robots.test_closed_loop import World, gantry\n"
        "world = World(slide=(0.5, 1.5, [0.05, -0.1, 0]))\n"
        "arm = lambda: gantry(world)\n"
        "see = lambda: world.see(0)\n"
    )
    (tmp_path / "run.yaml").write_text(
        "demos: demos.csv\nmodel: {frames: {cube: cube_*, tray: tray_*}}\n"
        f"replay: {{speed: 0.5, resume: true, frames: {{cube: {world.cube.tolist()}}}}}\n"
    )
    cell, words = tmp_path / "cell.py", ["replay", str(tmp_path / "run.yaml"), "--yes"]

    assert not main([*words, "--robot", f"{cell}:arm", "--frames", f"{cell}:see"])

    assert __import__("cell").world.miss < 0.005
    seconds = float(capsys.readouterr().out.split("Motion: ")[1].split()[0])
    assert seconds == pytest.approx(2 * 8 * 0.7, rel=0.15)  # eight strokes, at half speed


def tool_path(position):
    robot = Kinematics()
    return robot.to_poses(
        Trajectory(np.arange(len(position)), position[:, :7], robot.joints)
    ).position


def test_a_player_with_a_robot_leads_in_round_an_obstacle_and_replans_for_its_tool():
    robot, home = Kinematics(), SimulatedArm().read()[:7]
    start, here = home + np.eye(7)[0] * 0.8, home - np.eye(7)[0] * 0.8
    ball = Sphere(tool_path(np.array([home, home]))[0, :3], 0.05)
    motion = reach(start, start + 0.2, channels=robot.joints)
    player = Player(lfd.fit([motion]), current=here, robot=robot, obstacles=ball, rate=100)
    height = tool_path(motion.position)[-1, 2] + 0.05
    player.replan(goal={"z": height})

    whole = lfd.lead_in(
        motion, here, Limits(velocity=1.0, acceleration=3.0), robot=robot, obstacles=ball
    )

    for played in (player.preview(), whole):
        assert played.position[0] == pytest.approx(here)
        assert np.linalg.norm(tool_path(played.position)[:, :3] - ball.center, axis=1).min() > 0.05
    assert tool_path(player.preview().position)[-1, 2] == pytest.approx(height, abs=1e-3)
