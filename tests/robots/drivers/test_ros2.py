import math
from types import SimpleNamespace

import numpy as np
import pytest

import lfd
from lfd import LfdError
from lfd.cli import main
from lfd.robots import check_driver, opened, replay
from lfd.robots.drivers import ros2_peripherals
from tests.robots.drivers.targets import wait_until
from tests.robots.fakes import reach

pytestmark = pytest.mark.filterwarnings("ignore::lfd.LfdWarning")


def test_a_late_set_point_makes_no_step_in_what_the_controller_commands(ros2):
    with opened(ros2.name) as arm:
        send, n_sent = arm.send, iter(range(10**6))
        arm.send = lambda *point: ros2.clock.sleep(0.04 * (next(n_sent) == 70)) or send(*point)
        replay(reach(0.0, 0.4, 1.5, ["joint1"]), arm, confirm=False)

    angle = np.array(ros2("commands"))[:, 1]
    assert np.diff(angle).min() > -2e-3  # the measured angle, 7 mrad behind, is never returned to
    assert angle[-1] == pytest.approx(0.4, abs=2e-3)


def test_an_endless_joint_that_wraps_is_read_without_a_jump(ros2):
    with opened(ros2.name) as arm:
        before = arm.read()
        ros2("set", "wraps", -1)
        ros2.clock.sleep(0.1)

        assert arm.continuous == ["joint7"]
        assert arm.read() == pytest.approx(before, abs=0.005)


def test_a_take_holds_the_objects_and_is_replayed_as_it_is(ros2, tmp_path, capsys):
    name, takes = f"{ros2.name},objects.cube=/cube/pose", tmp_path / "takes.csv"

    assert main(["record", "--robot", name, "--duration", "0.3", "-o", takes]) == 0
    assert main(["replay", takes, "--robot", name, "--yes"]) == 0

    (take,) = lfd.load_demos(takes)
    assert " ".join(take.channels[8:]) == "cube_x cube_y cube_z cube_qx cube_qy cube_qz cube_qw"
    assert take.position[-1, 10:] == pytest.approx([0.02, 0, 0, 0, 1], abs=1e-3)
    assert "--frames 'cube=cube_*' --robot ARM.urdf" in capsys.readouterr().out


def test_poses_are_carried_into_the_base_and_lost_when_they_cease(ros2, monkeypatch):
    import tf2_ros
    from geometry_msgs.msg import TransformStamped

    camera = TransformStamped()  # static: 1 m up, and turned by 90° about z
    camera.transform.translation.z = 1.0
    camera.transform.rotation.z = camera.transform.rotation.w = 0.5**0.5
    monkeypatch.setitem(tf2_ros.TRANSFORMS, ("base", "camera"), camera)
    ros2("set", "cube_frame", "camera")
    x, y, z = lfd.robots.SimulatedArm().locate()

    with opened(f"{ros2.name},objects.cube=/cube/pose,objects.eye=camera,objects.cup=cup") as arm:
        wait_until(lambda: arm.read_objects()["cube_z"] > 0)
        seen = arm.read_objects()
        ros2("set", "cube_frame", None)
        wait_until(lambda: math.isnan(arm.read_objects()["cube_x"]))

        assert arm.read_objects()["eye_z"] == 1.0
    assert [seen[f"cube_{axis}"] for axis in "xyz"] == pytest.approx([-y, x, z + 1], abs=1e-3)
    assert seen["cube_qz"] == pytest.approx(0.5**0.5)
    assert math.isnan(seen["cup_x"])


def test_an_inactive_controller_fails_the_check_and_a_wrong_name_lists_the_right_ones(ros2):
    ros2("protective_stop")

    with opened(ros2.name) as arm:
        assert arm.limits.upper["joint4"] == pytest.approx(-0.0698)
        with pytest.raises(LfdError, match="--activate arm_controller"):
            check_driver(arm)
    wrong = opened("ros2:arm_controler,timeout=4")
    with pytest.raises(LfdError, match=r"Those that do: .*/arm_controller"), wrong:
        pass


@pytest.mark.parametrize(
    ("kind", "command", "expected"),
    [
        ("GripperCommand", {}, {"position": 0.7, "max_effort": 40.0}),
        ("ParallelGripperCommand", {"name": []}, {"name": ["finger"], "position": [0.7]}),
    ],
)
def test_a_gripper_action_gets_one_goal_for_each_target(kind, command, expected, monkeypatch):
    goals = []
    client = SimpleNamespace(server_is_ready=lambda: True, send_goal_async=goals.append)
    action = SimpleNamespace(Goal=lambda: SimpleNamespace(command=SimpleNamespace(**command)))
    known = {f"control_msgs.action:{kind}": action, "rclpy.action:ActionClient": lambda *_: client}
    monkeypatch.setattr(ros2_peripherals, "ros", known.__getitem__)
    topic = {"/hand/gripper_cmd/_action/feedback": f"control_msgs/action/{kind}_FeedbackMessage"}
    link = SimpleNamespace(
        node=SimpleNamespace(resolve_topic_name="/{}".format),
        timeout=1.0,
        topics=lambda: topic,
        parameter=lambda _, name: {"joint": "finger", "max_effort": 40.0}[name],
    )

    gripper = ros2_peripherals.Ros2Gripper(link, "hand")
    for target, measured in [(0.0, 0.0), (0.7, 0.0), (0.7, 0.4), (0.4, 0.4)]:
        gripper.send(target, measured, span=0.8)

    assert [vars(goal.command) for goal in goals] == [expected]
