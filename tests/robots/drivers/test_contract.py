"""What every driver promises, on the simulator and on each shipped driver's test target.

Franka and ROS 2 run in real time, so nothing here asserts a time or a small tracking error.
"""

import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

import lfd
from lfd import LfdError
from lfd.cli import main
from lfd.robots import StoppedError, check_driver, opened, record, replay
from tests.robots.drivers.targets import wait_until
from tests.robots.fakes import reach

pytestmark = pytest.mark.filterwarnings("ignore::lfd.LfdWarning")
FAULTS = {
    "franka": {
        "fall_silent": "s old. Check the cable",
        "disconnect": "Check the cable",
        "protective_stop": "(?i)reflex.* recover=true",
    },
    "ros2": {
        "fall_silent": "s old. Check that the arm's driver",
        "disconnect": "s old. Check that the arm's driver",
        "protective_stop": "arm_controller is inactive.*switch_controllers",
        "drop_joint": "reading of joint3 on joint_states",
    },
    "lerobot": {"disconnect": "Check the power", "drop_joint": "Check the power"},
}


@pytest.fixture(scope="module", params=["simulator", *FAULTS])
def kind(request):
    return request.param


@pytest.fixture
def target(kind, request):
    if kind == "simulator":
        pytest.skip("the simulator has no connection")
    return request.getfixturevalue(kind)


@pytest.fixture
def arm(kind, request):
    with opened(None if kind == "simulator" else request.getfixturevalue(kind).name) as robot:
        yield robot


def turn(arm, angle, seconds):
    here = arm.read()[0]
    return reach(here, here + angle, seconds, arm.joints[:1])


@contextmanager
def after_moving(arm, angle, action):
    """Act once, when the first joint has been sent this far."""
    send, start, pending = arm.send, arm.read()[0], [action]

    def watched(position, velocity):
        send(position, velocity)
        if pending and position[0] > start + angle:
            pending.pop()()

    arm.send = watched
    yield
    del arm.send


def resting_place(target):
    places = [target("position")[0]]

    def is_at_rest():
        target.clock.sleep(0.3)
        places.append(target("position")[0])
        return abs(places[-1] - places[-2]) < 1e-3

    wait_until(is_at_rest)
    return places[-1]


def test_the_check_passes_and_a_recording_moves_nothing(arm):
    before = arm.read()

    check_driver(arm)
    take = record(arm, duration=0.3)

    assert take.channels == tuple(arm.joints)
    assert take.position == pytest.approx(np.tile(before, (len(take), 1)), abs=3e-3)


def test_each_joint_arrives_where_it_is_sent_and_stays_there(arm):
    here = arm.read()[:-1]
    goal = here + 0.02 * np.arange(1, len(here) + 1) * (-1) ** np.arange(len(here))

    replay(reach(here, goal, 1.0, arm.joints[:-1]), arm, confirm=False)
    arm.stop()

    assert arm.read()[:-1] == pytest.approx(goal, abs=0.005)


def test_the_gripper_closes_and_a_motion_without_it_leaves_it_closed(arm):
    (here, *_, wide), clock = arm.read(), getattr(arm, "clock", time)
    rows = [[here, wide], [here, wide], [here, 0], [here, 0]]
    closing = lfd.Trajectory([0, 0.1, 0.2, 0.3], rows, [arm.joints[0], "gripper"])

    replay(closing, arm, confirm=False)
    wait_until(lambda: clock.sleep(0.05) or arm.read()[-1] < 0.02 * wide)
    replay(turn(arm, 0.02, 0.3), arm, confirm=False)

    assert arm.read()[-1] < 0.02 * wide


@pytest.mark.parametrize("fault", ["fall_silent", "disconnect", "protective_stop", "drop_joint"])
def test_a_fault_stops_the_motion_and_says_what_to_do(kind, fault, request):
    if fault not in FAULTS.get(kind, ()):
        pytest.skip("this robot cannot have that fault")
    target = request.getfixturevalue(kind)

    with (
        opened(target.name) as arm,
        after_moving(arm, 0.005, lambda: target(fault)),
        pytest.raises(StoppedError, match=FAULTS[kind][fault]),
    ):
        replay(turn(arm, 0.5, 8.0), arm, confirm=False)

    assert resting_place(target) < 0.25


def test_killing_the_process_leaves_the_arm_at_rest(kind, target, tmp_path):
    name = {"lerobot": "shoulder_pan"}.get(kind, "joint1")
    lfd.save_demos(reach(0.0, 1.4, 8.0, [name]), tmp_path / "turn.csv")
    if kind == "lerobot" and not target.is_real:
        pytest.skip("the double does not reach into another process")
    command = ["replay", tmp_path / "turn.csv", "--robot", target.name, "--yes"]

    with subprocess.Popen([sys.executable, "-m", "lfd", *command]) as process:
        try:
            wait_until(lambda: process.poll() is not None or target("position")[0] > 0.1, 120)
            assert process.poll() is None
        finally:
            process.kill()
    when_killed = target("position")[0]

    assert resting_place(target) == pytest.approx(when_killed, abs=0.06)


def test_three_commands_record_fit_and_replay(kind, target, tmp_path):
    takes, model, played = (tmp_path / name for name in ("takes.csv", "skill.h5", "played.csv"))
    shown_on = target.with_leader if kind == "lerobot" else target.name
    options = ["--commands", "sent_*"] * (kind == "lerobot")

    target("guide")
    assert main(["record", "--robot", shown_on, "--duration", "1.5", "-o", takes]) == 0
    assert main(["fit", takes, "-o", model, *options]) == 0
    target("reset")
    assert main(["replay", model, "--robot", target.name, "--yes", "--record", played]) == 0

    shown = lfd.load_demos(takes)[0].position[:, 0]
    assert np.ptp(shown) > 0.02
    assert lfd.load_demos(played)[0].position[-1, 0] == pytest.approx(shown[-1], abs=0.01)
    assert target("position")[0] == pytest.approx(shown[-1], abs=0.01)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("franka:127.0.0.1", r"pip install 'robot-lfd\[franka\]'"),
        ("ros2:arm_controller", r"source /opt/ros.*apt install ros-\$ROS_DISTRO-rclpy"),
        ("lerobot:so101_follower,port=COM3", r"pip install 'lerobot\[feetech\]'"),
        ("franka", "as in franka:172.16.0.2"),
        ("lerobot:port=COM3", "as in lerobot:so101_follower,port="),
        ("franka:127.0.0.1,hands=false", "Did you mean 'hand'"),
        ("franka:127.0.0.1,recover=no", "true or false, not 'no'"),
        ("ros2:arm,objects=cup", r"as objects\.NAME=VALUE"),
    ],
)
def test_a_missing_library_or_a_misspelt_name_says_what_to_type(name, message, monkeypatch):
    for module in ("franky", "rclpy", "lerobot", "lerobot.robots"):
        monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(LfdError, match=message), opened(name):
        pass


def test_a_users_five_member_driver_may_be_named_like_a_shipped_one(tmp_path, monkeypatch, capsys):
    (tmp_path / "franka.py").write_text(
        "import lfd\n"
        "class Mine:\n"
        "    joints, limits = ['a'], lfd.Limits(lower=-1, upper=1, velocity=1)\n"
        "    def read(self): return [0.0]\n"
        "    def send(self, position, velocity): pass\n"
        "    def stop(self): pass\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    assert main(["check-driver", "--robot", "franka:Mine"]) == 0
    assert "Limits cover a." in capsys.readouterr().out
