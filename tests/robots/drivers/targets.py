"""Each kind of robot as the tests meet it: a name for ``--robot``, and a way to meddle with it."""

import os
import time
from importlib.util import find_spec

import pytest

from tests.robots.drivers.console import Remote
from tests.robots.drivers.servos import GOAL, ServoBus
from tests.robots.fakes import FakeArm

REMOTES = {
    "franka": ("franky_sim", "franka:127.0.0.1"),
    "ros2": ("rclpy", "ros2:arm_controller,gripper=hand_controller,timeout=60"),
}


def start_remote(kind, *arguments):
    package, name = REMOTES[kind]
    if find_spec(package) is None or not os.environ.get("LFD_ISOLATED"):
        pytest.skip(f"needs {package} and a network namespace: make test-drivers")
    remote = Remote(f"{kind}_target", *arguments)
    remote.name, remote.clock = name, time
    return remote


class LeRobotTarget:
    """An SO-101 and its leader, called as a ``Remote`` is. The double has a make-believe clock."""

    is_real = find_spec("lerobot") is not None

    def __init__(self, folder):
        self.clock = time if self.is_real else FakeArm().clock
        self.arm, self.leader = ServoBus(self.clock), ServoBus(self.clock)
        self.arm.save_calibration(folder / "arm.json")
        options = f"id=arm,calibration_dir={folder}"
        self.name = f"lerobot:so101_follower,port={self.arm.port},{options}"
        leader = f"port={self.leader.port},{options}".split(",")
        self.with_leader = ",leader.".join([self.name, *leader])

    def __call__(self, method):
        return getattr(self, method)()

    def position(self):
        return self.arm.position()

    def reset(self):
        self.arm.ticks[0] = 2048
        self.arm.put(1, GOAL, 2048)

    def disconnect(self):
        self.arm.alive.clear()

    def drop_joint(self):
        self.arm.alive.remove(3)

    def guide(self):
        self.leader.guided = self.clock.monotonic()

    def close(self):
        self.arm.close()
        self.leader.close()


def wait_until(condition, seconds=30.0):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
