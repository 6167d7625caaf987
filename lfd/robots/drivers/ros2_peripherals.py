"""What stands beside a ROS 2 arm: a gripper's controller, and the poses of objects."""

import math
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from lfd.errors import LfdError
from lfd.robots.drivers.ros2_node import SpinningNode, ros, wait_until
from lfd.robots.readings import pose_channels

UNSEEN = 1.0
"""Seconds without a new pose, after which an object counts as out of sight."""

_DEADBAND = 0.02  # of a gripper's range; each new goal interrupts the one before
_TRAVEL = 0.3  # seconds that a trajectory controller is given to move a gripper
_INTERFACES = ("gripper_cmd/_action/feedback", "joint_trajectory", "commands")


class Ros2Gripper:
    """One joint under a gripper action, trajectory or forward position controller."""

    def __init__(self, link: SpinningNode, controller: str) -> None:
        node, prefix = link.node, link.node.resolve_topic_name(controller)

        def interfaces() -> list[str]:
            return [name for name in _INTERFACES if f"{prefix}/{name}" in link.topics()]

        if not wait_until(interfaces, link.timeout):
            raise LfdError(
                f"There is no gripper controller {controller}. `ros2 control list_controllers` "
                "shows the names."
            )
        self.controller, self._interface = controller, interfaces()[0]
        self._target = math.nan
        topic = f"{prefix}/{self._interface}"
        package, folder, kind = link.topics()[topic].removesuffix("_FeedbackMessage").split("/")
        if (package, folder) not in {
            ("control_msgs", "action"),
            ("trajectory_msgs", "msg"),
            ("std_msgs", "msg"),
        }:
            raise LfdError(f"{topic} takes {package}/{kind}, which is no gripper's command.")
        self._kind = ros(f"{package}.{folder}:{kind}")
        if folder == "action":
            self.joint, self._effort = (link.parameter(prefix, p) for p in ("joint", "max_effort"))
            self._out = ros("rclpy.action:ActionClient")(node, self._kind, f"{prefix}/gripper_cmd")
            wait_until(self._out.server_is_ready, link.timeout)
        else:
            joints = link.parameter(prefix, "joints") or []
            self.joint = joints[0] if len(joints) == 1 else None
            self._out = node.create_publisher(self._kind, topic, 1)
            wait_until(self._out.get_subscription_count, link.timeout)
        if not self.joint:
            raise LfdError(
                f"{controller} must name one joint in its parameters, as a gripper does."
            )

    def send(self, target: float, measured: float, span: float) -> None:
        """Pass on a new target. One that equals the reading leaves the grip as it is."""
        if any(abs(target - same) < _DEADBAND * span for same in (self._target, measured)):
            return
        self._target = target
        if self._interface == "commands":
            self._out.publish(self._kind(data=[target]))
        elif self._interface == "joint_trajectory":
            point = trajectory_point(_TRAVEL, [target], [0.0])
            self._out.publish(self._kind(joint_names=[self.joint], points=[point]))
        else:
            goal = self._kind.Goal()
            if hasattr(goal.command, "name"):  # ParallelGripperCommand holds a JointState
                goal.command.name, goal.command.position = [self.joint], [target]
            else:
                goal.command.position, goal.command.max_effort = target, self._effort or 0.0
            self._out.send_goal_async(goal)


class Ros2Objects:
    """Poses in the frame ``base``, each from a ``PoseStamped`` topic (``/…``) or a tf frame."""

    def __init__(self, link: SpinningNode, sources: Mapping[str, str], base: str) -> None:
        self._link, self._sources, self._base = link, dict(sources), base
        self._messages: dict[str, Any] = {}
        self._seen: dict[str, tuple[object, float]] = {}
        self._buffer: Any = None
        for name, source in self._sources.items():
            if source.startswith("/"):
                link.subscribe("geometry_msgs.msg:PoseStamped", source, partial(self._keep, name))

    def read(self) -> dict[str, float]:
        """Each pose by channel; NaN for an object that is out of sight."""
        values: dict[str, float] = {}
        for name, source in self._sources.items():
            pose = self._from_topic(name) if source.startswith("/") else self._from_tf(name, source)
            is_seen = pose and time.perf_counter() - self._seen[name][1] < UNSEEN
            values |= zip(pose_channels(name), pose if is_seen else [math.nan] * 7, strict=True)
        return values

    def _keep(self, name: str, message: Any) -> None:
        self._seen[name], self._messages[name] = (None, time.perf_counter()), message

    def _from_topic(self, name: str) -> list[float]:
        if (message := self._messages.get(name)) is None:
            return []
        pose = _numbers(message.pose.position, message.pose.orientation)
        if message.header.frame_id in ("", self._base):
            return pose
        if not (parent := self._look_up(message.header.frame_id)[0]):
            return []
        from scipy.spatial.transform import Rotation

        rotation = Rotation.from_quat(parent[3:])
        turned = rotation * Rotation.from_quat(pose[3:])
        return [*(parent[:3] + rotation.apply(pose[:3])), *turned.as_quat()]

    def _from_tf(self, name: str, frame: str) -> list[float]:
        pose, stamp = self._look_up(frame)
        # tf keeps the last transform for ever. Only a static one has the stamp 0.
        if pose and (stamp == (0, 0) or stamp != self._seen.get(name, (None,))[0]):
            self._seen[name] = stamp, time.perf_counter()
        return pose

    def _look_up(self, frame: str) -> tuple[list[float], tuple[int, int]]:
        tf2 = ros("tf2_ros")
        if self._buffer is None:
            self._buffer = tf2.Buffer()
            self._listener = tf2.TransformListener(self._buffer, self._link.node)
        try:
            found = self._buffer.lookup_transform(self._base, frame, ros("rclpy.time:Time")())
        except tf2.TransformException:
            return [], (0, 0)
        pose = _numbers(found.transform.translation, found.transform.rotation)
        return pose, (found.header.stamp.sec, found.header.stamp.nanosec)


def trajectory_point(seconds: float, position: list[float], velocity: list[float]) -> Any:
    """A ``JointTrajectoryPoint``."""
    point = ros("trajectory_msgs.msg:JointTrajectoryPoint")(positions=position, velocities=velocity)
    point.time_from_start.sec, point.time_from_start.nanosec = divmod(round(seconds * 1e9), 10**9)
    return point


def _numbers(position: Any, rotation: Any) -> list[float]:
    return [position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w]
