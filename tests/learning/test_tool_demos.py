from functools import cache

import numpy as np
import pytest

import lfd
from lfd import Frame, LfdError, Trajectory, ViaPoint
from lfd.cli import main
from lfd.robots import Kinematics
from tests.kinematics.arms import Judge, strokes, urdf

START = np.array([0, -0.3, 0, -2.1, 0, 1.8, 0.8])
CUP, TRAY = np.array([0.5, -0.2, 0.1]), np.array([0.45, 0.25, 0.12])
UP = np.array([0, 0, 0.2])
HOME = {"table": Frame([0, 0, 0])}


@cache
def panda():
    return Kinematics(urdf("panda"))


@cache
def judge():
    return Judge(urdf("panda"), panda().joints)


def record(elbow, cup=CUP):
    """A pick and place with the elbow swung by some angle."""
    near = START + elbow * np.array([1, 0, -1, 0, 0, 0, 0])
    places = [cup + UP, cup, cup, cup + UP, TRAY, TRAY, TRAY + UP]
    poses = (panda().pose(START) | dict(zip("xyz", place, strict=True)) for place in places)
    keys = [START, *([*panda().solve(pose, near).values()] for pose in poses)]
    arm = strokes(np.array(keys), panda().joints, 7.0, 40)
    position = np.column_stack([arm.position, (arm.time < 2.5) | (arm.time > 5.5)])
    return Trajectory(arm.time, position, [*arm.channels, "gripper"])


@cache
def demos():
    return [record(elbow) for elbow in (-0.6, -0.3, 0.0, 0.3, 0.6)]


def grasp(motion):
    step = np.flatnonzero(np.diff(motion.select("gripper").position[:, 0]))[0]
    return judge().pose(motion.select(panda().joints).position[step], "panda_hand_tcp")[:3]


@pytest.mark.parametrize("method", ["promp", "gmr", "gp", "dmp"])
def test_the_mean_and_the_samples_grasp_where_all_demos_do(method, tmp_path):
    lfd.save_primitive(lfd.fit(demos(), method, robot=panda(), modes=1), tmp_path / "skill.h5")
    skill = lfd.load_primitive(tmp_path / "skill.h5")

    samples = lfd.sample(skill, 5, robot=panda(), rng=0)

    assert grasp(lfd.reproduce(skill)) == pytest.approx(CUP, abs=1e-3)
    assert np.array([*map(grasp, samples)]) == pytest.approx(np.tile(CUP, (5, 1)), abs=2e-3)
    assert np.ptp([each.position[len(each) // 3, 0] for each in samples]) > 0.2


def test_without_the_robot_the_mean_misses_that_grasp():
    assert np.linalg.norm(grasp(lfd.reproduce(lfd.fit(demos(), modes=1))) - CUP) > 0.005


def test_frames_work_on_joint_demos():
    cups = CUP + np.random.default_rng(0).uniform(-0.08, 0.08, (4, 3)) * [1, 1, 0]
    scenes = [{"cup": Frame(cup)} for cup in cups]
    skill = lfd.fit(
        [record(0.3, cup) for cup in cups], robot=panda(), frames=[each | HOME for each in scenes]
    )
    new = np.array([0.38, -0.32, 0.1])

    motion = lfd.reproduce(lfd.place(skill, {"cup": Frame(new)} | HOME), robot=urdf("panda"))

    assert motion.channels == (*panda().joints, "gripper")
    assert grasp(motion) == pytest.approx(new, abs=3e-3)
    assert motion.position[0, :7] == pytest.approx(START, abs=0.01)


def test_a_posterior_on_the_tool_holds_for_later_requests():
    skill = lfd.fit(demos(), robot=panda(), modes=1)

    moved = lfd.condition(skill, ViaPoint(at="grasp", position={"x": 0.56}), robot=panda())

    for motion in (lfd.reproduce(moved), *lfd.sample(moved, 3, rng=0)):
        assert grasp(motion) == pytest.approx([0.56, *CUP[1:]], abs=2e-3)


def test_demos_in_degrees_or_under_other_names_are_refused():
    with pytest.raises(LfdError, match="degrees"):
        lfd.fit([demos()[0].scale(dict.fromkeys(panda().joints, 57.3))], robot=panda())
    with pytest.raises(LfdError, match="moved by panda_joint1"):
        lfd.fit([demos()[0].rename({"panda_joint1": "j1"})], robot=panda())


def test_joint_demos_with_commands_follow_a_moved_cup_and_wait_for_the_arm():
    joints = list(panda().joints)
    names = [*joints, "gripper", *(f"sent_{name}" for name in joints), "cup_x", "cup_y", "cup_z"]
    taught = []
    for cup in CUP + np.random.default_rng(0).uniform(-0.08, 0.08, (4, 3)) * [1, 1, 0]:
        demo = record(0.3, cup)
        held = np.arange(len(demo)).clip(*np.flatnonzero(demo.position[:, -1] == 0)[[0, -1]])
        carried = panda().to_poses(demo).position[held, :3]
        columns = np.c_[demo.position[:-2], demo.position[2:, :7], carried[:-2]]
        taught.append(Trajectory(demo.time[:-2], columns, names))
    frames = {"cup": "cup_*", "home": "start"}
    skill = lfd.fit(taught, robot=panda(), frames=frames, commands="sent_*")
    arm, new = np.append(START, 1.0), np.array([0.42, -0.3, 0.1])
    player = lfd.Player(skill, robot=panda(), frames={"cup": Frame(CUP)}, current=arm, rate=25)

    for tick in range(250):
        point = player.step(arm, frames={"cup": Frame(CUP if tick < 10 else new)})
        if not point["gripper"]:
            break
        arm = arm if 30 < tick < 100 else (arm + point.position) / 2

    assert 100 < tick < 200
    assert judge().pose(arm[:7], "panda_hand_tcp")[:3] == pytest.approx(new, abs=5e-3)


def test_the_convert_command_turns_joints_into_poses_and_back(tmp_path):
    files = [str(tmp_path / f"{name}.csv") for name in ("joints", "poses", "back")]
    lfd.save_demos([demos()[2]], files[0])
    robot = ["--robot", str(urdf("panda"))]

    assert main(["convert", files[0], "-o", files[1], *robot]) == 0
    assert (
        main(["convert", files[1], "-o", files[2], *robot, "--current", ",".join(map(str, START))])
        == 0
    )

    poses, back = (lfd.load_demos(file)[0] for file in files[1:])
    assert poses.select(["x", "y", "z"]).position[100] == pytest.approx(CUP, abs=1e-3)
    assert back.position[0, :7] == pytest.approx(START, abs=1e-3)
    assert grasp(back) == pytest.approx(CUP, abs=1e-3)
