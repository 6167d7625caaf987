"""ROS 1 bags, and rosbag2 folders, db3 and MCAP files, with no ROS installed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from lfd.errors import LfdError, Option, listed, needs_extra
from lfd.loaders.pose_names import POSE
from lfd.loaders.recording import ReadOptions, Recording, Signal, check_size
from lfd.loaders.ros_messages import by_name, message_stamps

with needs_extra("ros", "Reading a ROS bag"):
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_typestore

Messages = list[tuple[int, Any]]
"""Each message with the nanosecond at which the bag received it."""

_OVERTAKEN = 5 * 10**8  # nanoseconds by which a message may arrive after a younger one


def read(path: Path, request: ReadOptions) -> Iterator[Recording]:
    """The motion on one topic."""
    logs = [path.with_name(path.name + end) for end in ("-journal", "-wal")]
    if path.suffix == ".active" or any(log.exists() and log.stat().st_size for log in logs):
        raise LfdError(f"{path} is still being recorded. Stop the recorder, or reindex the bag.")
    try:
        # Bags of ROS 2 before Iron hold no type definitions.
        store = None if path.suffix == ".bag" else get_typestore(Stores.ROS2_HUMBLE)
        with AnyReader([path], default_typestore=store) as bag:
            topic = _topic(bag.topics, request)
            kind = _kind(bag.topics[topic])
            messages, n_bytes = [], 0
            for link, received, raw in bag.messages(bag.topics[topic].connections):
                check_size(request.source, (n_bytes := n_bytes + len(raw)) // 8)
                messages.append((received, bag.deserialize(raw, link.msgtype)))
        if not messages:
            raise LfdError(
                f"{request.source} has no messages on {topic}. Choose another ",
                Option("topic"),
                ".",
            )
        yield from _CONVERTERS[kind](messages, request)
    except (LfdError, Warning, PermissionError):
        raise
    except Exception as error:  # rosbags passes on the errors of SQLite and of each compressor
        raise ValueError(error) from error


def _kind(topic: Any) -> str:
    return str(topic.msgtype).rpartition("/")[2].replace("tfMessage", "TFMessage")


def _topic(topics: dict[str, Any], request: ReadOptions) -> str:
    """The topic asked for, or the only one of motion. Transforms merely restate other topics."""
    usable = [name for name, topic in topics.items() if _kind(topic) in _CONVERTERS]
    if request.topic:
        found = [name for name in usable if name.strip("/") == request.topic.strip("/")]
        problem = f"has no topic {request.topic!r} with a motion"
    else:
        usable = [name for name in usable if topics[name].msgcount and "tf_static" not in name]
        found = [name for name in usable if _kind(topics[name]) != "TFMessage"] or usable
        problem = f"has {len(found) or 'no'} topics with a motion"
    if len(found) != 1:
        held = listed((f"{name} ({_kind(topic)})" for name, topic in topics.items()), most=60)
        raise LfdError(
            f"{request.source} {problem} (found: {held}). With ",
            Option("topic"),
            f", choose one of these types: {listed(_CONVERTERS)}.",
        )
    return found[0]


def _nanoseconds(stamp: Any) -> int:
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


def _stamps(messages: Messages) -> Any:
    own = [_nanoseconds(m.header.stamp) if hasattr(m, "header") else 0 for _, m in messages]
    return message_stamps(np.array(own), np.array([received for received, _ in messages]))


def _recording(
    stamps: Any, signals: dict[str, Signal], default: list[str], source: str
) -> Recording:
    late = (np.maximum.accumulate(stamps) - stamps).max()
    order = np.argsort(stamps, kind="stable") if 0 < late < _OVERTAKEN else slice(None)
    signals = {"header/stamp": Signal(stamps, unit="ns"), **signals}
    signals = {path: replace(s, values=s.values[order]) for path, s in signals.items()}
    return Recording(source, signals, default, "header/stamp", place="message {}".format)


def _joint_states(messages: Messages, request: ReadOptions) -> Iterator[Recording]:
    names = [m.name or [f"x{i}" for i in range(len(m.position))] for _, m in messages]
    signals = {}
    for field in ("position", "velocity", "effort"):
        signal = by_name(names, [getattr(m, field) for _, m in messages], request.source)
        suffix = "" if field == "position" else f"/{field}"
        if signal.names:
            signals[field] = replace(signal, names=tuple(name + suffix for name in signal.names))
    if "position" not in signals:
        raise LfdError(
            f"{request.source}: the joint states hold no positions. Try another ",
            Option("topic"),
            ".",
        )
    yield _recording(_stamps(messages), signals, ["position"], request.source)


def _joint_trajectories(messages: Messages, request: ReadOptions) -> Iterator[Recording]:
    """One demo a message, or one in all from a stream of single points."""
    if all(len(message.points) < 2 for _, message in messages):
        sent = zip(_stamps(messages), (message for _, message in messages), strict=True)
        demos = [[(start, m.joint_names, point) for start, m in sent for point in m.points]]
    else:
        demos = [[(0, m.joint_names, point) for point in m.points] for _, m in messages if m.points]
    for index, demo in enumerate(demos):
        source = request.source + (len(demos) > 1) * f", message {index}"
        starts, names, points = zip(*demo, strict=True)
        position, *rates = (
            by_name(names, [getattr(point, field) for point in points], source)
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
    if hasattr(message, "transform"):
        p, q = message.transform.translation, message.transform.rotation
    else:
        p, q = message.position, message.orientation
    return [p.x, p.y, p.z, q.x, q.y, q.z, q.w]


def _poses(messages: Messages, request: ReadOptions) -> Iterator[Recording]:
    pose = Signal(np.array([_pose(message) for _, message in messages]), POSE)
    yield _recording(_stamps(messages), {"pose": pose}, ["pose"], request.source)


def _transforms(messages: Messages, request: ReadOptions) -> Iterator[Recording]:
    """The pose of one child frame in its parent. ``channels`` names the frame."""
    frames: dict[str, Messages] = {}
    for received, message in messages:
        for transform in message.transforms:
            frames.setdefault(transform.child_frame_id.strip("/"), []).append((received, transform))
    patterns = [pattern.strip("/") for pattern in request.channels or ()]
    chosen = [name for name in frames if any(fnmatchcase(name, glob) for glob in patterns)]
    chosen = chosen or list(frames)
    if len(chosen) != 1:
        raise LfdError(
            f"{request.source} holds the transforms of {listed(chosen, 60) or 'no frame'}. "
            "Name one child frame with ",
            Option("channels"),
            ".",
        )
    for recording in _poses(frames[chosen[0]], request):
        signals = {
            chosen[0] if path == "pose" else path: s for path, s in recording.signals.items()
        }
        yield replace(recording, signals=signals, default=chosen)


_CONVERTERS: dict[str, Callable[[Messages, ReadOptions], Iterator[Recording]]] = {
    "JointState": _joint_states,
    "JointTrajectory": _joint_trajectories,
    "PoseStamped": _poses,
    "PoseWithCovarianceStamped": _poses,
    "Pose": _poses,
    "Odometry": _poses,
    "TransformStamped": _poses,
    "TFMessage": _transforms,
}
