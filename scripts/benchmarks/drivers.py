"""How closely the Franka and ROS 2 drivers track, on their test targets and in real time."""

import json
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import lfd
from lfd.robots import opened, replay
from scripts.benchmarks.harness import Row

ROOT = Path(__file__).parents[2]
TARGETS = {"franka": ("franky_sim", 0.010), "ros2": ("rclpy", np.inf)}  # and the error allowed


def measure(kind: str) -> Iterator[tuple[str, float, float, float]]:
    """For each motion: its name, the seconds taken and planned, and the tracking error."""
    from tests.robots.drivers.targets import start_remote
    from tests.robots.fakes import reach

    demos = lfd.load_demos(ROOT / "demos_data/arm_pick_place")
    target = start_remote(kind)
    try:
        with opened(target.name) as arm:
            home = arm.read()[:7]
            fastest = reach(
                home, home + 0.8 * np.array([1, 0.3, 1, 0.5, 1, 1, 1]), 0.3, arm.joints[:7]
            )
            motions = {"a recording": demos[0], "a skill": lfd.fit(demos), "at the limits": fastest}
            for name, motion in motions.items():
                began = time.perf_counter()
                done = replay(motion, arm, confirm=False)
                taken = time.perf_counter() - began
                yield name, taken, done.plan.motion.duration, done.tracking_error
    finally:
        target.close()


def run() -> Iterator[Row]:
    """Each target that is installed, in a network namespace of its own."""
    for kind, (package, allowed) in TARGETS.items():
        if find_spec(package):
            command = [ROOT / "scripts/isolated", sys.executable, "-m", __name__, kind]
            rows = json.loads(subprocess.check_output(command, cwd=ROOT))
            for name, taken, planned, error in rows:
                note = f"tracking error {1000 * error:.1f} mrad"
                yield Row(kind, name, taken, "the plan", planned, None, note, error < allowed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", lfd.LfdWarning)
    print(json.dumps([*measure(sys.argv[1])]))
