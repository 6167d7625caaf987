"""The recipes of the manual, word for word, on the public recordings."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy.interpolate import BPoly

import lfd
from lfd.robots import Kinematics
from tests.kinematics.arms import Judge, urdf

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text("utf-8")
JOINTS = ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
UR_JOINT = """\
  {0}_joint:
    has_acceleration_limits: false
    has_position_limits: true
    has_velocity_limits: true
    max_position: !degrees {1}
    min_position: !degrees -{1}
    max_velocity: !degrees 180.0
"""


@pytest.fixture
def follow(run, real_data):
    """Follow the recipe that holds these words, beside the folder of recordings that it reads."""

    def follow(words, folder):
        Path(folder).symlink_to(real_data / folder)
        blocks = re.findall(r"```(sh|yaml)\n(.*?)```", PAGE, re.DOTALL)
        ((language, block),) = [each for each in blocks if words in each[1]]
        lines = re.findall(r"^(?:# )?lfd (.*)", block.replace("\\\n", ""), re.MULTILINE)
        if language == "yaml":
            Path(lines[0].split()[1]).write_text(block + "plots: false\nevaluate: false\n")
        for line in lines:
            run(line + " --headless" * line.startswith("replay"))

    return follow


def test_raw_logs_become_a_ros_trajectory_within_the_arms_limits(follow):
    limits = (UR_JOINT.format(name, 180 if name == "elbow" else 360) for name in JOINTS)
    Path("joint_limits.yaml").write_text("joint_limits:\n" + "".join(limits))

    follow("ur5e.yaml", "ur5e-h5")

    goal = yaml.load(Path("runs/ur5e/goal.yaml").read_text(), yaml.CSafeLoader)["trajectory"]
    position = np.array([point["positions"] for point in goal["points"]])
    stamps = [point["time_from_start"] for point in goal["points"]]
    time = np.array([stamp["sec"] + stamp["nanosec"] / 1e9 for stamp in stamps])
    velocity = np.gradient(position, time, axis=0)
    assert goal["joint_names"] == [f"{name}_joint" for name in JOINTS]
    assert position[0] == pytest.approx([0, -1.57, 1.57, 0, -6.2, 3])
    assert position[-1, 0] == pytest.approx(1.6, abs=0.15)
    assert np.abs(position).max() <= 2 * np.pi
    assert np.abs(velocity).max() <= np.pi
    assert np.abs(np.gradient(velocity, time, axis=0)).max() <= 2.001


def test_raw_logs_reach_a_new_tool_goal_past_a_box(follow, monkeypatch):
    monkeypatch.setattr("lfd.robots.camera.MAX_FRAMES", 2)
    Path("ur_description").symlink_to(urdf("ur5_robot").parents[1])

    follow("preview.gif", "ur5e-h5")

    points = yaml.load(Path("goal.yaml").read_text(), yaml.CSafeLoader)["trajectory"]["points"]
    time = [p["time_from_start"]["sec"] + p["time_from_start"]["nanosec"] / 1e9 for p in points]
    states = [[p[key] for key in ("positions", "velocities", "accelerations")] for p in points]
    path = BPoly.from_derivatives(time, states)(np.linspace(0, time[-1], 200))
    judge = Judge(urdf("ur5_robot"), [f"{name}_joint" for name in JOINTS])
    box = lfd.Box([0.08, 0.35, -0.1], [0.18, 0.55, 0.25])
    assert Path("goal.yaml").stat().st_size < 128 * 1024
    assert path[0] == pytest.approx([0, -1.57, 1.57, 0, -6.2, 3])
    assert judge.pose(path[-1])[:3] == pytest.approx([-0.3, 0.5, 0.05], abs=1e-4)
    assert not judge.hits(path, [box])
    assert judge.hits(lfd.reproduce(lfd.load_primitive("reach.h5")).position[::10], [box])
    red, green, blue = np.asarray(Image.open("preview.gif").convert("RGB"), dtype=int).T
    assert (red - blue > 150).sum() > 200  # the trace
    assert (green - np.maximum(red, blue) > 8).sum() > 1000  # the box


def test_the_simulated_arm_pours_into_the_moved_cup(follow):
    follow("pour.h5", "robottasks9")

    poses = Kinematics().to_poses(lfd.load_demos("poured.csv")[0])
    shown = np.load("robottasks9/pouring.npy")[:, -1].mean(axis=0)
    end = poses.select(["x", "y", "z", "qw", "qx", "qy", "qz"]).position[-1]
    assert end[:3] == pytest.approx([0.46, -0.41, shown[2] / 100], abs=0.002)
    assert abs(end[3:] @ shown[3:]) > 0.99


def test_a_lerobot_dataset_ranks_all_backends(follow):
    follow("lfd compare", "lerobot-v2")

    rows = list(csv.DictReader(Path("runs/compare/compare.csv").read_text().splitlines()))
    coverage = {row["method"]: float(row["coverage"]) for row in rows}
    methods = ["dmp", "gmr", "gp", "promp"]
    assert sorted(coverage) == sorted([*methods, *(f"{name} textbook" for name in methods)])
    assert all(0.85 < coverage[name] <= 1 for name in methods)
