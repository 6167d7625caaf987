import sys
from pathlib import Path

import pytest

from tests.robots.drivers.targets import LeRobotTarget, start_remote

DOUBLES = Path(__file__).with_name("doubles")


@pytest.fixture(scope="session")
def remotes():
    """At most one target's process, which is kept from test to test: each takes a whole core."""
    running = {}

    def start(*key):
        if key not in running:
            while running:
                running.popitem()[1].close()
            running[key] = start_remote(*key)
        return running[key]

    yield start
    for remote in running.values():
        remote.close()


@pytest.fixture
def franka(remotes):
    remotes("franka")("reset")
    return remotes("franka")


@pytest.fixture
def ros2(remotes, monkeypatch):
    remote = remotes("ros2")
    monkeypatch.syspath_prepend(DOUBLES / "ros2")
    remote("reset")
    yield remote
    assert remote("reset") == [], "the controller refused a trajectory"


@pytest.fixture
def lerobot(tmp_path, monkeypatch):
    """The real package where it is installed, and otherwise its double."""
    pytest.importorskip("tty")
    if not LeRobotTarget.is_real:
        monkeypatch.syspath_prepend(DOUBLES / "lerobot")
    target = LeRobotTarget(tmp_path)
    monkeypatch.setattr("lfd.robots.drivers.lerobot_arm.SystemClock", lambda: target.clock)
    yield target
    target.close()
    for name in [*sys.modules]:
        if not LeRobotTarget.is_real and name.split(".")[0] in ("lerobot", "draccus"):
            del sys.modules[name]
