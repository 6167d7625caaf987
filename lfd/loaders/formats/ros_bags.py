"""ROS 1 bags, and rosbag2 folders, db3 and MCAP files, with no ROS installed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from lfd.errors import LfdError, Option, listed, needs_extra
from lfd.loaders.pose_names import POSE
from lfd.loaders.ros_messages import merge_stamps, tabulate_joints
from lfd.loaders.signals import ReadOptions, Recording, Signal, check_size

with needs_extra("ros", "Reading a ROS bag"):
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

Messages = list[tuple[int, Any]]
"""Each message with the nanosecond at which the bag received it."""

_OVERTAKEN = 5 * 10**8  # nanoseconds by which a message may arrive after a younger one
_SEAMLESS = 25 * 10**7  # nanoseconds between two parts of one bag; starting a recorder takes longer
_PART = re.compile(r".*_(\d+)\.(bag|db3|mcap)")
_TURTLE = "float32 x\nfloat32 y\nfloat32 theta\nfloat32 linear_velocity\nfloat32 angular_velocity"


def read(path: Path, options: ReadOptions) -> Iterator[Recording]:
    """The motion on one topic."""
    logs = [path.with_name(path.name + end) for end in ("-journal", "-wal")]
    if path.suffix == ".active" or any(log.exists() and log.stat().st_size for log in logs):
        raise LfdError(f"{path} is still being recorded. Stop the recorder, or reindex the bag.")
    try:
        with ExitStack() as stack:
            bags = [stack.enter_context(_open(part)) for part in (path, *options.continued_in)]
            topics = {name: topic for bag in bags[::-1] for name, topic in bag.topics.items()}
            name = _topic(topics, options)
            decode, messages, n_bytes = _decoder(topics[name], path.suffix == ".bag"), [], 0
            for bag in (bag for bag in bags if name in bag.topics):
                for link, received, raw in bag.messages(bag.topics[name].connections):
                    check_size(options.source, (n_bytes := n_bytes + len(raw)) // 8)
                    messages.append((received, decode(raw, link.msgtype)))
        if not messages:
            problem = f"{options.source} has no messages on {name}. Choose another "
            raise LfdError(problem, Option("topic"), ".")
        yield from _CONVERTERS[_kind(topics[name])](messages, options)
    except (LfdError, Warning, PermissionError):
        raise
    except Exception as error:  # rosbags passes on the errors of SQLite and of each compressor
        raise ValueError(error) from error


def group_parts(paths: list[Path]) -> list[list[Path]]:
    """The paths, with each bag that takes up where the one numbered before it ends in its group."""
    groups: list[list[Path]] = []
    ends: dict[int, tuple[list[Path], int]] = {}
    for path in paths:
        groups.append(group := [path])
        if not (part := _PART.fullmatch(path.name)):
            continue
        # A bag that does not open is reported when it is read.
        with suppress(Exception), _open(path) as bag:
            earlier, end = ends.get(int(part[1]) - 1, (group, 0))
            if end and -_SEAMLESS // 25 < bag.start_time - end < _SEAMLESS:
                group = earlier
                group += groups.pop()
            ends[int(part[1])] = group, bag.end_time
    return groups


def _open(path: Path) -> Any:
    return (rosbag1 if path.suffix == ".bag" else rosbag2).Reader(path)


def _decoder(topic: Any, is_ros1: bool) -> Callable[[bytes, str], Any]:
    """From this topic's definition alone: that of another, such as a service's, may not parse."""
    # Bags of ROS 2 before Iron hold no definitions, and the standard types have not changed since.
    store = get_typestore(Stores.EMPTY if is_ros1 else Stores.ROS2_HUMBLE)
    if topic.msgtype not in store.fielddefs:
        definition = topic.connections[0].msgdef
        text = definition.data if definition.format.name == "MSG" else _TURTLE
        store.register(get_types_from_msg(text, topic.msgtype))
    return store.deserialize_ros1 if is_ros1 else store.deserialize_cdr


def _kind(topic: Any) -> str:
    return str(topic.msgtype).replace("/msg/", "/")


def _topic(topics: dict[str, Any], options: ReadOptions) -> str:
    """The topic asked for, or the only one of motion. Transforms merely restate other topics."""
    usable = [name for name, topic in topics.items() if _kind(topic) in _CONVERTERS]
    if options.topic:
        found = [name for name in usable if name.strip("/") == options.topic.strip("/")]
        problem = f"has no topic {options.topic!r} with a motion"
    else:
        usable = [name for name in usable if topics[name].msgcount and "tf_static" not in name]
        found = [name for name in usable if not _kind(topics[name]).startswith("tf")] or usable
        problem = f"has {len(found) or 'no'} topics with a motion"
    if len(found) != 1:
        held = listed((f"{name} ({_kind(topic)})" for name, topic in topics.items()), most=60)
        # Joints are what a robot takes, and the busiest topic is rather a sensor than a command.
        best = max(
            usable, key=lambda n: ("Joint" in _kind(topics[n]), topics[n].msgcount), default=""
        )
        advice = ("Choose one, e.g. ", Option("topic", best), ".")
        known = (f"These types are read: {listed(_CONVERTERS)}.",)
        raise LfdError(
            f"{options.source} {problem} (found: {held}). ", *(advice if best else known)
        )
    return found[0]


def _nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def _stamps(messages: Messages, publishers: list[str] | None = None) -> Any:
    own = [_nanoseconds(m.header.stamp) if hasattr(m, "header") else 0 for _, m in messages]
    return merge_stamps(np.array(own), np.array([received for received, _ in messages]), publishers)


def _recording(
    stamps: Any, signals: dict[str, Signal], default: list[str], source: str
) -> Recording:
    late = (np.maximum.accumulate(stamps) - stamps).max()
    order = np.argsort(stamps, kind="stable") if 0 < late < _OVERTAKEN else slice(None)
    signals = {"header/stamp": Signal(stamps, unit="ns"), **signals}
    signals = {path: replace(s, values=s.values[order]) for path, s in signals.items()}
    return Recording(source, signals, default, "header/stamp", place="message {}".format)


def _joint_states(messages: Messages, options: ReadOptions) -> Iterator[Recording]:
    names = [m.name or [f"x{i}" for i in range(len(m.position))] for _, m in messages]
    signals = {}
    for field in ("position", "velocity", "effort"):
        signal = tabulate_joints(names, [getattr(m, field) for _, m in messages], options.source)
        suffix = "" if field == "position" else f"/{field}"
        if signal.names:
            signals[field] = replace(signal, names=tuple(name + suffix for name in signal.names))
    if "position" not in signals:
        raise LfdError(
            f"{options.source}: the joint states hold no positions. Try another ",
            Option("topic"),
            ".",
        )
    stamps = _stamps(messages, [min(joints, default="") for joints in names])
    yield replace(_recording(stamps, signals, ["position"], options.source), interleaved=True)


def _joint_trajectories(messages: Messages, options: ReadOptions) -> Iterator[Recording]:
    """One demo a message, or one in all from a stream of single points."""
    if all(len(message.points) < 2 for _, message in messages):
        sent = zip(_stamps(messages), (message for _, message in messages), strict=True)
        demos = [[(start, m.joint_names, point) for start, m in sent for point in m.points]]
    else:
        demos = [[(0, m.joint_names, point) for point in m.points] for _, m in messages if m.points]
    for index, demo in enumerate(demos):
        source = options.source + (len(demos) > 1) * f", message {index}"
        starts, names, points = zip(*demo, strict=True)
        position, *rates = (
            tabulate_joints(names, [getattr(point, field) for point in points], source)
            for field in ("positions", "velocities", "accelerations")
        )
        velocity, acceleration = (r.values if r.names == position.names else None for r in rates)
        stamps = np.add(starts, [_nanoseconds(point.time_from_start) for point in points])
        signals = {
            "time_from_start": Signal(stamps, unit="ns"),
            "positions": replace(position, derivatives=(velocity, acceleration)),
        }
        yield Recording(source, signals, ["positions"], "time_from_start", place="point {}".format)


def _pose(message: Any) -> list[float]:
    while hasattr(message, "pose"):
        message = message.pose
    if hasattr(message, "theta"):
        return [message.x, message.y, message.theta]
    if hasattr(message, "transform"):
        p, q = message.transform.translation, message.transform.rotation
    else:
        p, q = message.position, message.orientation
    return [p.x, p.y, p.z, q.x, q.y, q.z, q.w]


def _poses(messages: Messages, options: ReadOptions) -> Iterator[Recording]:
    """The pose of one frame in one parent. Where there are several, ``channels`` names it."""
    streams: dict[tuple[str, str], Messages] = {}
    for received, message in messages:
        for pose in getattr(message, "transforms", [message]):
            parent = pose.header.frame_id.strip("/") if hasattr(pose, "header") else ""
            child = getattr(pose, "child_frame_id", "").strip("/") or "pose"
            streams.setdefault((parent, child), []).append((received, pose))
    patterns = [pattern.strip("/") for pattern in options.channels or ()]
    n_parents = Counter(child for _, child in streams)
    labels = {key: ":".join(key) if n_parents[key[1]] > 1 else key[1] for key in streams}
    chosen = [
        key
        for key in streams
        if any(fnmatchcase(n, p) for n in (key[1], labels[key]) for p in patterns)
    ]
    chosen = sorted(chosen or streams, key=lambda key: -len(streams[key]))
    if len(chosen) != 1:
        held = listed((f"{child} in {parent or 'no frame'}" for parent, child in chosen), 60)
        raise LfdError(
            f"{options.source} holds poses that do not make one motion: {held or 'none'}. Name "
            f"one with ",
            Option("channels", labels[chosen[0]] if chosen else None),
            ".",
        )
    values = np.array([_pose(pose) for _, pose in streams[chosen[0]]])
    is_named = (
        hasattr(messages[0][1], "transforms") or len(streams) > 1 or labels[chosen[0]] in patterns
    )
    path = labels[chosen[0]] if is_named else "pose"
    signal = Signal(values, POSE if values.shape[1] == len(POSE) else ("x", "y", "theta"))
    yield _recording(_stamps(streams[chosen[0]]), {path: signal}, [path], options.source)


_CONVERTERS: dict[str, Callable[[Messages, ReadOptions], Iterator[Recording]]] = {
    "sensor_msgs/JointState": _joint_states,
    "trajectory_msgs/JointTrajectory": _joint_trajectories,
    "geometry_msgs/PoseStamped": _poses,
    "geometry_msgs/PoseWithCovarianceStamped": _poses,
    "geometry_msgs/Pose": _poses,
    "geometry_msgs/Pose2D": _poses,
    "geometry_msgs/TransformStamped": _poses,
    "nav_msgs/Odometry": _poses,
    "tf2_msgs/TFMessage": _poses,
    "tf/tfMessage": _poses,
    "turtlesim/Pose": _poses,
    "turtlesim_msgs/Pose": _poses,
}
