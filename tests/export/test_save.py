import json
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import yaml
from scipy.interpolate import BPoly

import lfd
from lfd import InfeasibleError, LfdError, LfdWarning, Limits, Trajectory, save_trajectory
from tests.synthetic import M, T, five_reaches

JOINTS = ["shoulder", "no"]  # YAML reads a bare no as false
LIMITS = Limits(lower=-3.0, upper=3.0, velocity=1.0, acceleration=2.0)
READ_BAG = """
import json, sys, rosbag
((topic, m, _),) = rosbag.Bag(sys.argv[1]).read_messages()
points = [
    [p.time_from_start.to_nsec(), p.positions, p.velocities, p.accelerations] for p in m.points
]
print(json.dumps([m._type, m._md5sum, m.header.stamp.to_nsec(), m.joint_names, points]))
"""


@pytest.fixture(scope="module", params=["gmr", "gp", "promp", "dmp"])
def motion(request):
    demos = [Trajectory(d.time, d.position * [1, -1e-5], JOINTS) for d in five_reaches()]
    return lfd.reproduce(lfd.fit(demos, request.param), duration=3.0)


def reach(duration=3.0, names=JOINTS):
    return Trajectory(duration * T, np.outer(M, np.ones(len(names))), names)


def read_goal(path):
    goal = yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["trajectory"]
    assert goal["header"]["stamp"] == {"sec": 0, "nanosec": 0}
    stamps = [p["time_from_start"] for p in goal["points"]]
    keys = ("positions", "velocities", "accelerations")
    states = np.array([[point[key] for key in keys] for point in goal["points"]])
    assert states.dtype == float
    return goal["joint_names"], np.array([s["sec"] * 10**9 + s["nanosec"] for s in stamps]), states


def assert_as_the_controller_runs_it(nanoseconds, states):
    curve = BPoly.from_derivatives(nanoseconds / 1e9, states)
    time = np.linspace(0, nanoseconds[-1] / 1e9, 5000)
    assert np.abs(curve(time, 1)).max() <= 1.0
    assert np.abs(curve(time, 2)).max() <= 2.0


def test_a_goal_meets_the_controllers_rules(motion, tmp_path):
    save_trajectory(motion, tmp_path / "goal.yaml", limits=LIMITS)
    names, nanoseconds, states = read_goal(tmp_path / "goal.yaml")

    assert names == JOINTS
    assert (np.diff(nanoseconds) > 0).all()
    assert np.array_equal(states[:, 0], motion.position)
    assert np.array_equal(states[:, 1], motion.velocity)
    assert states[-1, 1].tolist() == [0.0, 0.0]


@pytest.mark.parametrize("standing", [-3.0, 3.0])
def test_the_first_point_can_be_reached_from_anywhere(standing, tmp_path):
    save_trajectory(reach(), tmp_path / "goal.yaml", limits=LIMITS)
    _, nanoseconds, states = read_goal(tmp_path / "goal.yaml")

    robot = [[[standing] * 2, [0, 0], [0, 0]]]
    assert_as_the_controller_runs_it(np.append(0, nanoseconds[:3]), np.vstack([robot, states[:3]]))


def test_with_the_current_position_the_goal_starts_there(tmp_path):
    current = {"no": -0.2, "shoulder": 0.3}
    save_trajectory(reach(), tmp_path / "goal.yaml", limits=LIMITS, current=current)
    _, nanoseconds, states = read_goal(tmp_path / "goal.yaml")

    assert nanoseconds[0] == 0
    assert states[0].tolist() == [[0.3, -0.2], [0, 0], [0, 0]]
    assert_as_the_controller_runs_it(nanoseconds, states)


def test_sparse_points_are_spaced_for_the_curves_between_them(tmp_path):
    still = np.zeros((4, 1))
    steps = Trajectory([0, 1, 2, 3], [0, 0.1, 1, 1.1], ["a"], velocity=still, acceleration=still)
    with pytest.warns(LfdWarning, match="slowed"):
        save_trajectory(steps, tmp_path / "goal.yaml", limits=LIMITS, current=[0.0])
    assert_as_the_controller_runs_it(*read_goal(tmp_path / "goal.yaml")[1:])


def test_ros_itself_reads_the_bag(tmp_path):
    pytest.importorskip("rosbags")
    command = ["/usr/bin/python3", "-c", READ_BAG, tmp_path / "motion.bag"]
    for name in ("motion.bag", "goal.yaml"):
        save_trajectory(reach(), tmp_path / name, limits=LIMITS)
    result = None
    with suppress(FileNotFoundError):
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result is None or "No module named 'rosbag'" in result.stderr:
        pytest.skip("Debian's python3-rosbag is not installed")

    assert result.returncode == 0, result.stderr
    kind, checksum, stamp, names, points = json.loads(result.stdout)
    _, nanoseconds, states = read_goal(tmp_path / "goal.yaml")
    assert (kind, stamp, names) == ("trajectory_msgs/JointTrajectory", 0, JOINTS)
    assert checksum == "65b4f94a94d1ed67169da35a02f33d3f"
    assert [point[0] for point in points] == nanoseconds.tolist()
    assert [point[1:] for point in points] == states.tolist()


def test_the_mcap_package_reads_the_mcap(tmp_path):
    typesys = pytest.importorskip("rosbags.typesys")
    reader = pytest.importorskip("mcap.reader")
    for _ in range(2):
        save_trajectory(reach(), tmp_path / "motion.mcap", limits=LIMITS, topic="/arm/command")
    with (tmp_path / "motion.mcap").open("rb") as file:
        ((schema, channel, message),) = reader.make_reader(file, validate_crcs=True).iter_messages()

    assert [path.name for path in tmp_path.iterdir()] == ["motion.mcap"]
    assert (schema.name, schema.encoding) == ("trajectory_msgs/msg/JointTrajectory", "ros2msg")
    assert (channel.topic, channel.message_encoding) == ("/arm/command", "cdr")
    store = typesys.get_typestore(typesys.Stores.ROS2_JAZZY)
    content = store.deserialize_cdr(message.data, schema.name)
    assert content.joint_names == JOINTS
    assert content.header.stamp.sec == content.header.stamp.nanosec == 0
    assert [point.positions[0] for point in content.points] == M.tolist()


@pytest.mark.parametrize("suffix", [".yaml", ".bag", ".mcap"])
def test_ros_files_are_read_back_with_their_derivatives(suffix, tmp_path):
    pytest.importorskip("rosbags")
    motion = lfd.reproduce(lfd.fit([reach(1.0)]), limits=LIMITS)
    save_trajectory(motion, tmp_path / f"motion{suffix}", limits=LIMITS)
    (saved,) = lfd.load_demos(tmp_path / f"motion{suffix}")

    assert saved.channels == motion.channels
    assert saved.time == pytest.approx(motion.time, abs=1e-8)
    assert np.array_equal(saved.velocity, motion.velocity)


@pytest.mark.parametrize("suffix", [".csv", ".H5"])
def test_tables_are_checked_and_led_in_when_asked(suffix, tmp_path):
    path = tmp_path / f"motion{suffix}"
    save_trajectory(reach(0.1), path)
    assert lfd.load_demos(path)[0].position == pytest.approx(reach().position)
    save_trajectory(reach(), path, limits=LIMITS, current=[0.5, 0.0])
    assert lfd.load_demos(path)[0].position[0].tolist() == [0.5, 0.0]

    with pytest.raises(InfeasibleError, match="shoulder"):
        save_trajectory(reach(0.1), path, limits=LIMITS)
    with pytest.raises(LfdError, match="needs limits"):
        save_trajectory(reach(), path, current=[0.5, 0.0])


@pytest.mark.parametrize(
    ("trajectory", "limits", "message"),
    [
        (reach(), None, "needs velocity and acceleration limits"),
        (reach(), Limits(velocity=1), "no acceleration limit for shoulder"),
        (reach(0.5), LIMITS, "breaks"),
        (reach(names=["x0"]), LIMITS, "unnamed"),
        (reach(names=["x", "y", "z"]), LIMITS, "pose"),
        (reach(names=["pose.position.x"]), LIMITS, "pose"),
        (reach(names=["hand_x [m]", "hand_y [m]"]), LIMITS, "pose"),
        (reach(names=["roll", "pitch", "yaw"]), LIMITS, "pose"),
        (Trajectory(T, 0.3 * T**3, ["a"]), LIMITS, "ends in motion"),
        (Trajectory(T, 0.3 * (1 - T) ** 3, ["a"]), LIMITS, "starts in motion"),
        (Trajectory([0, 1e-10, 1], [0, 0, 0], ["a"]), LIMITS, "one nanosecond"),
        ([reach()], LIMITS, "one Trajectory"),
    ],
)
def test_what_a_controller_must_not_get_is_not_written(trajectory, limits, message, tmp_path):
    with pytest.raises(LfdError, match=message):
        save_trajectory(trajectory, tmp_path / "goal.yaml", limits=limits)
    assert not list(tmp_path.iterdir())


def test_an_unknown_suffix_lists_the_formats(tmp_path):
    with pytest.raises(LfdError, match=r"\.mcap"):
        save_trajectory(reach(), tmp_path / "motion.txt")


def test_a_long_goal_fits_one_command_line_argument_and_is_the_same_motion(tmp_path):
    def wave(time):
        return 0.4 * (1 - np.cos(np.outer(time, np.arange(1, 7)) * np.pi / 10))

    time = np.linspace(0, 40, 4001)
    motion = Trajectory(time, wave(time), list("abcdef"))

    save_trajectory(motion, tmp_path / "goal.yaml", limits=LIMITS)

    _, nanoseconds, states = read_goal(tmp_path / "goal.yaml")
    curve = BPoly.from_derivatives((nanoseconds - nanoseconds[0]) / 1e9, states)
    assert (tmp_path / "goal.yaml").stat().st_size < 128 * 1024
    assert np.abs(curve(time) - wave(time)).max() < 1e-4
    assert_as_the_controller_runs_it(nanoseconds - nanoseconds[0], states)


def test_a_position_controller_is_not_sent_forces(tmp_path):
    motion = Trajectory(3 * T, np.outer(M, [1, 40]), ["shoulder", "force_z"])

    save_trajectory(motion, tmp_path / "goal.yaml", limits=LIMITS)

    assert read_goal(tmp_path / "goal.yaml")[0] == ["shoulder"]
