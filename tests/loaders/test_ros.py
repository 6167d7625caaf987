import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rosbags import rosbag1
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import lfd
from lfd.loaders import find_files

STORE = get_typestore(Stores.ROS2_HUMBLE)
TYPES = {name.rpartition("/")[2]: kind for name, kind in STORE.types.items()}
POSE = ("x", "y", "z", "qx", "qy", "qz", "qw")


def new(kind, *fields):
    return TYPES[kind](*fields)


def header(tenths, frame="base"):
    return new("Header", new("Time", tenths // 10, tenths % 10 * 10**8), frame)


def joint_state(tenths, **joints):
    position, none = np.array(list(joints.values()), float), np.empty(0)
    return new("JointState", header(tenths), list(joints), position, none, none)


def pose(x):
    return new("Pose", new("Point", x, 2.0, 3.0), new("Quaternion", 0.0, 0.6, 0.0, 0.8))


def odometry(step):
    still = new("Twist", new("Vector3", 0.0, 0.0, 0.0), new("Vector3", 0.0, 0.0, 0.0))
    place, twist = new("PoseWithCovariance", pose(step), np.zeros(36)), (still, np.zeros(36))
    return new("Odometry", header(10 + step), "tool", place, new("TwistWithCovariance", *twist))


def transforms(step, children=("tool",)):
    move = new("Transform", new("Vector3", step, 2.0, 3.0), pose(0.0).orientation)
    return new("TFMessage", [new("TransformStamped", header(10 + step), c, move) for c in children])


def bag(folder, storage=StoragePlugin.SQLITE3, **topics):
    """Each topic's messages are received one second apart."""
    with Writer(folder / "bag", version=8, storage_plugin=storage) as writer:
        for topic, messages in topics.items():
            link = writer.add_connection(f"/{topic}", messages[0].__msgtype__, typestore=STORE)
            for second, message in enumerate(messages, 100):
                writer.write(link, second * 10**9, STORE.serialize_cdr(message, link.msgtype))
    return folder / "bag"


@pytest.mark.parametrize("storage", StoragePlugin)
def test_joints_go_by_name_and_by_header_stamp(tmp_path, storage):
    states = [joint_state(10, a=1, b=2), joint_state(12, b=6, a=5), joint_state(11, a=3, b=4)]
    folder = bag(tmp_path, storage, joint_states=states, tf=[transforms(0)])
    for source in (tmp_path, folder, find_files(folder)[1]):
        (demo,) = lfd.load_demos(source)
        assert demo.channels == ("a", "b")
        assert_allclose(demo.time, [0, 0.1, 0.2])
        assert_array_equal(demo.position, [[1, 2], [3, 4], [5, 6]])


def test_the_bags_clock_serves_where_headers_are_unset(tmp_path):
    (demo,) = lfd.load_demos(bag(tmp_path, joints=[joint_state(0, a=a) for a in range(3)]))
    assert_allclose(demo.time, [0, 1, 2])


def test_an_arm_and_a_gripper_may_share_a_topic(tmp_path):
    states = [joint_state(10 + n, **({"grip": 1} if n % 2 else {"arm": n})) for n in range(5)]
    with pytest.warns(lfd.LfdWarning, match="filled in"):
        (demo,) = lfd.load_demos(bag(tmp_path, joints=states))
    assert_allclose(demo.position, [[n, 1] for n in range(5)])


@pytest.mark.parametrize(
    "message", [lambda n: new("PoseStamped", header(10 + n), pose(n)), odometry, transforms]
)
def test_poses_give_seven_named_channels(tmp_path, message):
    (demo,) = lfd.load_demos(bag(tmp_path, tool=[message(step) for step in range(3)]))
    assert (demo.channels, demo.duration) == (POSE, pytest.approx(0.2))
    assert_array_equal(demo.position[2], [2, 2, 3, 0, 0.6, 0, 0.8])


def test_a_choice_of_topics_or_frames_is_listed(tmp_path):
    folder = bag(
        tmp_path,
        odom=[odometry(0), odometry(1)],
        joints=[joint_state(10, a=1)],
        tf=[transforms(step, ["tool", "cup"]) for step in range(3)],
    )
    with pytest.raises(lfd.LfdError, match=r"/joints \(sensor_msgs/JointState\), /odom.*topic="):
        lfd.load_demos(folder)
    with pytest.raises(lfd.LfdError, match=r"tool in base, cup in base.*channels="):
        lfd.load_demos(folder, topic="/tf")
    assert lfd.load_demos(folder, topic="odom", channels=["z", "x"]).channels == ("z", "x")
    assert lfd.load_demos(folder, topic="/tf", channels="cup").channels == POSE


@pytest.mark.parametrize("suffix", [".bag", ".mcap", ".yaml"])
def test_exported_trajectories_come_back_with_their_derivatives(tmp_path, suffix):
    t = np.linspace(0, 1, 101)[:, None]
    motion = lfd.Trajectory(
        t.ravel(),
        (10 * t**3 - 15 * t**4 + 6 * t**5) * [1, -1],
        ["elbow", "wrist"],
        velocity=(30 * t**2 - 60 * t**3 + 30 * t**4) * [1, -1],
        acceleration=(60 * t - 180 * t**2 + 120 * t**3) * [1, -1],
    )
    path = tmp_path / f"motion{suffix}"
    lfd.save_trajectory(motion, path, limits=lfd.Limits(velocity=5, acceleration=20))
    (loaded,) = lfd.load_demos(path)
    assert loaded.channels == motion.channels
    for name in ("time", "position", "velocity", "acceleration"):
        assert_allclose(getattr(loaded, name), getattr(motion, name), atol=1e-9)


@pytest.mark.parametrize("storage", StoragePlugin)
def test_a_bag_that_was_cut_short_is_refused(tmp_path, storage):
    folder = bag(tmp_path, storage, joints=[joint_state(10 + n, a=n) for n in range(50)])
    file = find_files(folder)[1]
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(lfd.LfdError, match="cut short or still being written"):
        lfd.load_demos(folder)


def test_a_bag_that_is_still_open_is_refused(load_text):
    with pytest.raises(lfd.LfdError, match="still being recorded"):
        load_text("#ROSBAG V2.0\n", "take.bag.active")


@pytest.mark.parametrize("unset", [0, 2, 4])
def test_a_message_without_a_stamp_takes_its_time_from_the_bag(tmp_path, unset):
    states = [joint_state(0 if n == unset else 17 * 10**9 + 10 * n, a=n) for n in range(5)]
    (demo,) = lfd.load_demos(bag(tmp_path, joints=states))
    assert_allclose(demo.time, range(5))


def test_poses_in_two_parent_frames_are_never_merged(tmp_path):
    parents = ["world"] * 3 + ["tool0"] * 2
    poses = [
        new("PoseStamped", header(10 + n, parent), pose(n)) for n, parent in enumerate(parents)
    ]
    folder = bag(tmp_path, cup=poses)

    with pytest.raises(lfd.LfdError, match="pose in world, pose in tool0") as asked:
        lfd.load_demos(folder)
    (demo,) = lfd.load_demos(folder, channels=asked.value.hints[0].value)
    assert_array_equal(demo.position[:, 0], [0, 1, 2])


def test_two_children_on_one_topic_are_told_apart(tmp_path):
    moves = [transforms(n, ["cup" if n % 2 else "hand"]).transforms[0] for n in range(6)]

    (demo,) = lfd.load_demos(bag(tmp_path, bodies=moves), channels="cup")
    assert_array_equal(demo.position[:, 0], [1, 3, 5])


def test_a_second_publisher_whose_clock_is_off_is_put_on_the_first_ones(tmp_path):
    arm, hand = (lambda n: joint_state(10 * n, arm=n)), (lambda n: joint_state(10 * n + 50, grip=n))
    folder = bag(tmp_path, joints=[(arm if n % 2 else hand)(n) for n in range(1, 8)])

    assert_array_equal(lfd.load_demos(folder, channels="arm")[0].position[:, 0], [1, 3, 5, 7])
    with pytest.warns(lfd.LfdWarning, match="filled in"):
        assert_allclose(lfd.load_demos(folder)[0].position[1:-1, 1], range(2, 7))


def with_second_publisher(folder, every, other):
    """A joint that rises by 0.01 a message, and another value for it in some of the messages."""
    values = [other(n) if n % every == 1 else 1 + 0.01 * n for n in range(60)]
    states = [joint_state(10 + n, a=a, b=0.5) for n, a in enumerate(values)]
    return bag(folder, joints=states)


@pytest.mark.parametrize("every", [2, 3, 5])
def test_a_second_publisher_that_repeats_one_pose_is_left_out(tmp_path, every):
    with pytest.warns(lfd.LfdWarning, match=f"{60 // every} messages repeat one pose of a "):
        (demo,) = lfd.load_demos(with_second_publisher(tmp_path, every, lambda n: 0.0))

    assert len(demo) == 60 - 60 // every
    assert_allclose(demo.position[:, 0], 1 + 0.1 * demo.time)


def test_two_publishers_that_move_one_joint_are_refused(tmp_path):
    folder = with_second_publisher(tmp_path, 3, lambda n: -0.01 * n)

    with pytest.raises(lfd.LfdError, match=r"two publishers .* values of a leap"):
        lfd.load_demos(folder)
    assert len(lfd.load_demos(folder, channels="b")[0]) == 60


@pytest.mark.parametrize("every", [2, 4])
@pytest.mark.parametrize("offset", [0.015, 0.08])
def test_two_publishers_that_nearly_agree_are_refused(tmp_path, offset, every):
    values = np.linspace(0, 1, 800) ** 2 + offset * (np.arange(800) % every == 1)
    states = [joint_state(10 + n, a=a) for n, a in enumerate(values)]

    with pytest.raises(lfd.LfdError, match="two publishers"):
        lfd.load_demos(bag(tmp_path, joints=states))


def test_a_glob_of_joints_means_their_positions_and_efforts_may_chatter(tmp_path):
    states = [joint_state(10 + n, arm_1=0.01 * n, arm_2=0.5) for n in range(60)]
    for n, state in enumerate(states):
        state.effort = np.array([n % 2, 1.0])
    folder = bag(tmp_path, joints=states)

    assert lfd.load_demos(folder, channels="arm*").channels == ("arm_1", "arm_2")
    assert len(lfd.load_demos(folder, channels=["arm*", "*/effort"])[0].channels) == 4


def test_noise_and_flicker_are_no_second_publisher(tmp_path):
    noise = np.random.default_rng(0).normal(size=100)
    states = [joint_state(10 + n, a=a, b=0.005 * (n % 2)) for n, a in enumerate(noise)]

    assert_array_equal(lfd.load_demos(bag(tmp_path, joints=states))[0].position[:, 0], noise)


def test_a_turtles_pose_loads_beside_a_service_event(tmp_path):
    store, kind = get_typestore(Stores.EMPTY), "turtlesim/msg/Pose"
    store.register(get_types_from_msg("float32 x\nfloat32 y\nfloat32 theta", kind))
    with Writer(tmp_path / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        service = {"msgdef": "bool data\n---\nbool success\n", "rihs01": "RIHS01_" + 64 * "0"}
        writer.add_connection("/grip/_service_event", "std_srvs/srv/SetBool_Event", **service)
        link = writer.add_connection("/turtle1/pose", kind, typestore=store)
        for n in range(3):
            writer.write(link, n * 10**8, store.serialize_cdr(store.types[kind](n, 2, 0.5), kind))

    (demo,) = lfd.load_demos(tmp_path / "bag")
    assert (demo.channels, demo.position[2].tolist()) == (("x", "y", "theta"), [2, 2, 0.5])


@pytest.mark.parametrize(("pause", "lengths"), [(0, [10]), (50, [5, 5])])
def test_the_parts_of_a_split_bag_are_one_demo(tmp_path, pause, lengths):
    store, kind = get_typestore(Stores.ROS1_NOETIC), "geometry_msgs/msg/Pose2D"
    for part in range(2):
        with rosbag1.Writer(tmp_path / f"take_{part}.bag") as writer:
            link = writer.add_connection("/pose", kind, typestore=store)
            for n in range(5 * part, 5 * part + 5):
                message = store.serialize_ros1(store.types[kind](n, 0.0, 0.0), kind)
                writer.write(link, (100 + n + part * pause) * 10**8, message)

    assert [len(demo) for demo in lfd.load_demos(tmp_path)] == lengths
