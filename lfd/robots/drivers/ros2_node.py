"""A ROS 2 node that spins in a thread of its own, and waits for answers with a deadline."""

import os
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from lfd.errors import LfdError


def ros(name: str) -> Any:
    """A module or class of the user's ROS 2, such as ``sensor_msgs.msg:JointState``."""
    module, _, member = name.partition(":")
    try:
        imported = import_module(module)
    except ImportError as error:
        package = module.split(".")[0]
        raise LfdError(
            f"A ROS 2 arm needs the package {package} ({error}). Run: source /opt/ros/*/setup.bash"
            f", with that ROS's Python. Install it with: apt install "
            f"ros-$ROS_DISTRO-{package.replace('_', '-')}"
        ) from error
    return getattr(imported, member) if member else imported


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    """Whether the condition came true in time."""
    deadline = time.perf_counter() + seconds
    while not condition():
        if time.perf_counter() > deadline:
            return False
        time.sleep(0.005)
    return True


class SpinningNode:
    """A node in a context of its own, so that a program's other nodes and signals are left alone.

    Attributes:
        node: The ``rclpy`` node.
        timeout: Seconds to wait for what must exist to be discovered.
    """

    def __init__(self, namespace: str, timeout: float) -> None:
        rclpy, self.timeout = ros("rclpy"), timeout
        self._context = rclpy.Context()
        self._context.init(args=[])
        self.node = rclpy.create_node(
            f"lfd_{os.getpid()}",
            context=self._context,
            namespace=namespace,
            enable_rosout=False,
            start_parameter_services=False,
        )
        self._executor = ros("rclpy.executors:SingleThreadedExecutor")(context=self._context)
        self._executor.add_node(self.node)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def subscribe(
        self, kind: str, topic: str, callback: Callable[[Any], None], latched: bool = False
    ) -> None:
        """Best effort, which any publisher matches; or else the message that was latched."""
        qos = ros("rclpy.qos")
        durable = qos.QoSProfile(depth=1, durability=qos.DurabilityPolicy.TRANSIENT_LOCAL)
        profile = durable if latched else qos.qos_profile_sensor_data
        self.node.create_subscription(ros(kind), topic, callback, profile)

    def topics(self) -> dict[str, str]:
        """The type of each topic that has been discovered."""
        return {name: kinds[0] for name, kinds in self.node.get_topic_names_and_types()}

    def parameter(self, owner: str, name: str) -> Any:
        """Another node's parameter; ``None`` if it has none of that name, or serves none."""
        service = ros("rcl_interfaces.srv:GetParameters")
        client = self.node.create_client(service, f"{owner}/get_parameters")
        answers: list[Any] = []

        def ask() -> bool:  # the first requests after discovery can be lost
            answers.append(client.call_async(service.Request(names=[name])))
            return wait_until(lambda: any(answer.done() for answer in answers), 0.5)

        if not (client.wait_for_service(self.timeout / 5) and wait_until(ask, self.timeout)):
            return None
        values = next(answer for answer in answers if answer.done()).result().values
        value = values[0] if values else None
        return value and (value.string_array_value or value.string_value or value.double_value)

    def close(self) -> None:
        """Leave the ROS graph."""
        if not self._closing.is_set():
            self._closing.set()
            self._thread.join()
            self._executor.shutdown()
            self.node.destroy_node()
            self._context.shutdown()

    def _spin(self) -> None:
        while not self._closing.is_set():
            self._executor.spin_once(timeout_sec=0.05)
