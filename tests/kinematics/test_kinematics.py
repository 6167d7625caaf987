import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import lfd
from lfd import InfeasibleError, LfdError, Trajectory
from lfd.robots import Kinematics, SimulatedArm, replay
from tests.robots.fakes import reach

POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]
DOWN = [1.0, 0.0, 0.0, 0.0]


@pytest.fixture(scope="module")
def kinematics():
    return Kinematics()


def panda_tool(joints):
    """By Franka's published modified Denavit-Hartenberg table, and its hand's offset."""
    a = [0, 0, 0, 0.0825, -0.0825, 0, 0.088, 0]
    d = [0.333, 0, 0.316, 0, 0.384, 0, 0, 0.107 + 0.1034]
    alpha = np.array([0, -1, 1, 1, -1, 1, 1, 0]) * np.pi / 2
    place, turn = np.zeros(3), Rotation.identity()
    for row in zip(a, d, alpha, [*joints, -np.pi / 4], strict=True):
        turn = turn * Rotation.from_euler("X", row[2])
        place += turn.apply([row[0], 0, row[1]])
        turn = turn * Rotation.from_euler("Z", row[3])
    return place, turn


@pytest.mark.parametrize("seed", range(3))
def test_the_default_arm_has_a_pandas_dimensions(kinematics, seed):
    joints = np.random.default_rng(seed).uniform(-2, 2, 7)
    place, turn = panda_tool(joints)

    pose = list(kinematics.pose(dict(zip(kinematics.joints, joints, strict=True))).values())

    assert pose[:3] == pytest.approx(place)
    assert (Rotation.from_quat(pose[3:]) * turn.inv()).magnitude() < 1e-9


@pytest.mark.parametrize("rotation", ["qx qy qz qw", "qw qx qy qz", "roll pitch yaw"])
def test_the_tool_follows_a_pose_in_any_form_and_the_gripper_is_carried_along(kinematics, rotation):
    line = reach([0.4, -0.2, 0.2, 0.0], [0.5, 0.2, 0.3, 1.0], seconds=1, channels=list("xyzw"))
    angles = np.column_stack([np.tile([np.pi, 0.2], (101, 1)), line.position[:, 3]])
    turns = Rotation.from_euler("xyz", angles)
    values = dict(
        zip([*POSE[3:], "roll", "pitch", "yaw"], [*turns.as_quat().T, *angles.T], strict=True)
    )
    columns = [*line.position.T[:3], *(values[name] for name in rotation.split()), line.time > 0.5]
    names = ["x", "y", "z", *rotation.split(), "gripper"]

    solved = kinematics.to_joints(Trajectory(line.time, np.column_stack(columns), names))

    place, turn = panda_tool(solved.position[-1, :7])
    assert place == pytest.approx([0.5, 0.2, 0.3], abs=1e-5)
    assert (turn * turns[-1].inv()).magnitude() < 1e-5
    assert set(solved.select("gripper").position.flat) == {0.0, 1.0}
    assert kinematics.to_poses(solved).position[-1, :3] == pytest.approx(place)


def test_without_a_rotation_the_tool_keeps_its_own(kinematics):
    place, turn = panda_tool(kinematics.solve({"x": 0.5, "y": 0.2, "z": 0.1}).values())

    assert place == pytest.approx([0.5, 0.2, 0.1], abs=1e-4)
    assert (turn * Rotation.from_quat(DOWN).inv()).magnitude() < 0.01


@pytest.mark.parametrize(
    ("goal", "message"),
    [([1.2, 0, 0.3], r"cannot reach its pose at \d"), ([0.5, 0, -0.05], "finger would hit table")],
)
def test_an_impossible_pose_is_an_error_before_anything_moves(goal, message):
    arm = SimulatedArm()

    with pytest.raises(InfeasibleError, match=message):
        replay(reach([0.5, 0, 0.3, *DOWN], [*goal, *DOWN], 0.5, POSE), arm)

    assert arm.monotonic() == 0


def test_a_path_through_a_singularity_is_refused_as_a_jump(tmp_path):
    (tmp_path / "turret.xml").write_text("""<mujoco><worldbody><body><joint name="turn"/>
        <geom size=".1"/><body><joint name="out" type="slide" axis="1 0 0" range="-.01 1"/>
        <geom size=".1"/><site name="tool"/></body></body></worldbody></mujoco>""")
    past_the_axis = reach([0.3, 0.006], [-0.3, 0.006], seconds=0.2, channels=["x", "y"])

    with pytest.raises(InfeasibleError, match="turn would jump"):
        Kinematics(tmp_path / "turret.xml").to_joints(past_the_axis)


def test_a_quaternion_of_unknown_order_is_not_guessed(kinematics):
    turns = Rotation.from_rotvec(np.linspace([3, 0, 0], [2.5, 1, 0.5], 50)).as_quat()
    poses = np.hstack([np.tile([0.5, 0, 0.3], (50, 1)), turns])

    with pytest.raises(LfdError, match="needs the order"):
        kinematics.to_joints(Trajectory(np.arange(50) / 50, poses, list("xyzabcd")))


def test_an_unknown_tool_lists_the_frames():
    with pytest.raises(LfdError, match="Did you mean 'hand'"):
        Kinematics(tool="hands")


def test_a_recorded_pour_runs_on_the_simulated_arm_at_about_its_own_pace(real_data):
    pour = lfd.load_demos(
        real_data / "robottasks9/pouring.npy",
        names=["x", "y", "z", "qw", "qx", "qy", "qz"],
        rate=100,
        scale=dict.fromkeys("xyz", 0.01),
    )[0]

    done = replay(pour)

    assert done.tracking_error < 0.005
    assert done.plan.motion.duration - done.plan.lead_in < 1.1 * pour.duration
    assert panda_tool(done.measured.position[-1, :7])[0] == pytest.approx(
        pour.position[-1, :3], abs=1e-3
    )


def test_limits_on_the_tool_hold_during_the_lead_in_too():
    time = np.linspace(0.0, 2.0, 21)
    motion = Trajectory(time, np.add([0.5, 0.2, 0.2], np.outer(time, [0, 0.01, 0])), POSE[:3])

    plan = replay(motion, limits=lfd.Limits(velocity=0.1), dry_run=True).plan

    tool = Kinematics().to_poses(plan.motion).position[:, :3]
    assert 0.09 < np.abs(np.diff(tool, axis=0)).max() / plan.motion.time[1] <= 0.1


def test_a_wrist_that_is_named_after_its_gripper_is_part_of_the_arm(tmp_path):
    (tmp_path / "hand.xml").write_text("""<mujoco><worldbody><body><joint name="gripper_roll"/>
        <geom size=".1"/><site name="tool"/><body><joint name="left_finger" type="slide"/>
        <geom size=".1"/></body></body></worldbody></mujoco>""")

    assert SimulatedArm(tmp_path / "hand.xml").grippers == ("left_finger",)


@pytest.mark.parametrize(
    "more", [{"Z": 0.3}, {"qx": 1.0}, {"pitch": 0.4}, dict.fromkeys(["qx", "qy", "qz", "qw"], 0.0)]
)
def test_no_part_of_a_pose_is_ignored(kinematics, more):
    with pytest.raises(LfdError, match=f"{next(iter(more))}.* would be left out"):
        kinematics.solve({"x": 0.5, "y": 0.1} | more)
