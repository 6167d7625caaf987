"""Any arm under ros2_control, through its joint trajectory controller."""

import math
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from lfd.arrays import Array, positive
from lfd.constraints import Limits
from lfd.constraints.limit_files import read_limits
from lfd.errors import LfdError, listed
from lfd.files import PathLike
from lfd.motion.channel_names import is_gripper
from lfd.robots.drivers.ros2_node import SpinningNode, ros, wait_until
from lfd.robots.drivers.ros2_peripherals import Ros2Gripper, Ros2Objects, trajectory_point
from lfd.robots.readings import STALE, check_fresh

LOOKAHEAD = 0.06
"""Seconds for which each trajectory follows the set-point, before it brakes."""
BRAKING = 0.25
"""Seconds from full speed to rest, for a joint without an acceleration limit."""

_PRESS = 0.01  # rad or m by which a stopped arm's command may lie beyond what holds it back
_NO_DRIVER = "Check that the arm's driver and joint_state_broadcaster run, and ROS_DOMAIN_ID."


class Ros2Arm:
    """Reads ``joint_states``, and publishes to ``CONTROLLER/joint_trajectory``.

    The controller joins a new trajectory to the *measured* state, which makes a stream of single
    points lag and chatter. So each message starts in the past, on the curve that the last one
    gave; joins the extrapolated set-point; and ends at rest, in case no other follows.

    Args:
        controller: A joint trajectory controller. Its namespace is that of the other topics.
        gripper: A gripper's own controller.
        objects: For each name, a ``PoseStamped`` topic, which begins with ``/``, or a tf frame.
        base: The frame in which objects are given; the description's root link by default.
        description: The arm's URDF, in place of ``robot_description``; also for Cartesian motions.
        limits: A ``joint_limits.yaml`` with further limits, such as accelerations.
        timeout: Seconds to wait for the arm to be discovered.
    """

    rate = 100.0

    def __init__(
        self,
        controller: str,
        *,
        gripper: str | None = None,
        objects: Mapping[str, str] | None = None,
        base: str | None = None,
        description: PathLike | None = None,
        limits: PathLike | None = None,
        timeout: float = 10.0,
    ) -> None:
        namespace, _, self._controller = controller.strip("/").rpartition("/")
        self.description, self.reading_age = description, 0.0
        self._readings: dict[str, tuple[float, int, float]] = {}  # position, stamp in ns, arrival
        self.continuous: list[str] = []
        self._states: dict[str, str] | None = None
        self._curve: tuple[int, CubicHermiteSpline] | None = None
        self._velocity: Array | None = None
        with ExitStack() as stack:
            link = self._link = SpinningNode(f"/{namespace}", positive(timeout, "timeout"))
            stack.callback(link.close)
            link.subscribe("sensor_msgs.msg:JointState", "joint_states", self._keep_joints)
            kind = ros("trajectory_msgs.msg:JointTrajectory")
            self._out = link.node.create_publisher(kind, f"{self._controller}/joint_trajectory", 1)
            self._find_controller()
            urdf = self._read_description(limits)
            self._arm = link.parameter(self._controller, "joints") or _driven_joints(urdf)
            self._gripper = Ros2Gripper(link, gripper) if gripper else None
            self.joints = (*self._arm, *([self._gripper.joint] if self._gripper else []))
            own = [name for name in self._arm if is_gripper(name, two_state=False)]
            self.grippers = (*own, *self.joints[len(self._arm) :])
            self.continuous = [j for j in self.joints if j in self._table.get("continuous", ())]
            self._objects = Ros2Objects(link, objects or {}, base or _root_link(urdf))
            self._watch_controllers()
            if not wait_until(lambda: self._readings.keys() >= {*self.joints}, link.timeout):
                missing = [name for name in self.joints if name not in self._readings]
                raise LfdError(
                    f"joint_states gives no position for {listed(missing)}. {_NO_DRIVER}"
                )
            stack.pop_all()

    @property
    def limits(self) -> Limits:
        """Those of the description and the limits file."""
        kinds = self._table.keys() - {"continuous"}
        return Limits(
            **{k: {j: v for j, v in self._table[k].items() if j in self.joints} for k in kinds}
        )

    def read(self) -> Array:
        """The latest positions on ``joint_states``."""
        # A long computation here keeps messages waiting; they get a moment to come through.
        wait_until(lambda: max(self._ages().values()) < STALE, STALE / 5)
        ages = self._ages()
        silent = [name for name in self.joints if ages[name] > STALE]
        check_fresh(max(ages.values()), f"{listed(silent)} on joint_states", _NO_DRIVER)
        self.reading_age = ages[self.joints[0]]
        return np.array([self._readings[name][0] for name in self.joints])

    def read_objects(self) -> dict[str, float]:
        """The objects' poses by channel; NaN for one that is out of sight."""
        return self._objects.read()

    def check_ready(self) -> None:
        """Raise an error unless the controllers would act on a set-point."""
        if not self._out.get_subscription_count():
            raise LfdError(f"{self._controller} no longer listens. {_NO_DRIVER}")
        for name in [self._controller, *([self._gripper.controller] if self._gripper else [])]:
            if (state := (self._states or {}).get(name, "active")) != "active":
                raise LfdError(
                    f"The controller {name} is {state}, as after a protective stop. Clear any stop "
                    "and start the robot's program, or run: ros2 control switch_controllers "
                    f"--activate {name}"
                )

    def send(self, position: Array, velocity: Array) -> None:
        """Replace the controller's trajectory, without a step in position or velocity."""
        self.check_ready()
        target, speed = position[: len(self._arm)], velocity[: len(self._arm)]
        change = 0.0 if self._velocity is None else (speed - self._velocity) * self.rate * LOOKAHEAD
        now, start = self._commanded() or (self._now(), (target, np.zeros_like(speed)))
        self._velocity, fastest = speed.copy(), self._limit("velocity", math.inf)
        aim = np.clip(speed + change, -fastest, fastest)
        ahead = self._within_range(target + (speed + aim) / 2 * LOOKAHEAD)
        seconds = self._braking_time(aim)
        rest = self._within_range(ahead + aim * seconds / 2)
        times = [0.0, LOOKAHEAD, LOOKAHEAD + seconds]
        self._publish(now, times, [start[0], ahead, rest], [start[1], aim, np.zeros_like(aim)])
        if gripper := self._gripper:
            lower, upper = (
                self._table.get(k, {}).get(gripper.joint, 0) for k in ("lower", "upper")
            )
            gripper.send(float(position[-1]), self._readings[gripper.joint][0], upper - lower)

    def stop(self) -> None:
        """Brake to rest. An arm that is held back stays there, and a gripper keeps its grip."""
        if commanded := self._commanded():
            now, (position, velocity) = commanded
            seconds = self._braking_time(velocity)
            rest = position + velocity * seconds / 2
            with suppress(LfdError):
                measured, reach = self.read()[: len(rest)], _PRESS + np.abs(velocity) * seconds
                free = np.isin(self._arm, self.grippers)
                held = np.where(free, rest, rest.clip(measured - reach, measured + reach))
                seconds, rest = max(seconds, BRAKING * np.any(held != rest)), held
            times, still = [0.0, seconds], np.zeros_like(velocity)
            self._publish(now, times, [position, self._within_range(rest)], [velocity, still])
            time.sleep(seconds)
        self._curve = self._velocity = None

    def close(self) -> None:
        """Stop, and leave the ROS graph."""
        self.stop()
        self._link.close()

    def _find_controller(self) -> None:
        if not wait_until(self._out.get_subscription_count, self._link.timeout):
            topics = (name.rpartition("/") for name in self._link.topics())
            found = [name for name, _, last in topics if last == "joint_trajectory"]
            found.remove(self._out.topic_name.rpartition("/")[0])
            advice = f"Those that do: {listed(found)}." if found else _NO_DRIVER
            raise LfdError(f"No controller {self._controller} takes trajectories. {advice}")

    def _read_description(self, limits: PathLike | None) -> ElementTree.Element:
        with tempfile.TemporaryDirectory() as folder:
            if (path := self.description) is None:
                path, heard = Path(folder, "robot_description.urdf"), list[Any]()
                self._link.subscribe("std_msgs.msg:String", "robot_description", heard.append, True)
                if not wait_until(lambda: heard, self._link.timeout):
                    raise LfdError(
                        "Nothing publishes robot_description, which gives the limits. Start "
                        "robot_state_publisher, or connect with description=ARM.urdf."
                    )
                path.write_text(heard[0].data.lstrip(), "utf-8")
            self._table = read_limits([path, *([limits] if limits else [])])
            return ElementTree.parse(Path(path).expanduser()).getroot()

    def _watch_controllers(self) -> None:
        """Controllers have no lifecycle services, so their manager is asked, where there is one."""
        try:
            service = ros("controller_manager_msgs.srv:ListControllers")
        except LfdError:
            return
        client = self._link.node.create_client(service, "controller_manager/list_controllers")

        def keep(answer: Any) -> None:
            self._states = {each.name: each.state for each in answer.result().controller}

        if client.wait_for_service(self._link.timeout / 5):
            self._link.node.create_timer(
                0.1, lambda: client.call_async(service.Request()).add_done_callback(keep)
            )
            wait_until(lambda: self._states is not None, self._link.timeout)

    def _keep_joints(self, message: Any) -> None:
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        for name, position in zip(message.name, message.position, strict=False):
            before, stamped, _ = self._readings.get(name, (position, 0, 0.0))
            if name in self.continuous and math.isfinite(position - before):  # some arms wrap them
                position = before + math.remainder(position - before, math.tau)
            if not stamp or stamp != stamped:  # a message that repeats its stamp is no new reading
                self._readings[name] = position, stamp, time.perf_counter()

    def _ages(self) -> dict[str, float]:
        return {name: time.perf_counter() - self._readings[name][2] for name in self.joints}

    def _now(self) -> int:
        """The controller's time in ns. Taken from its stamps, it needs no synchronised clocks."""
        _, stamp, arrival = self._readings[self.joints[0]]
        return stamp + round(1e9 * (time.perf_counter() - (arrival if stamp else 0.0)))

    def _commanded(self) -> tuple[int, tuple[Array, Array]] | None:
        """The controller's time, and the position and velocity that it is commanding."""
        if self._curve is None:
            return None
        now, (began, curve) = self._now(), self._curve
        elapsed = min(max((now - began) / 1e9, 0.0), curve.x[-1])
        return max(now, began), (curve(elapsed), curve(elapsed, 1))

    def _publish(
        self, now: int, times: list[float], position: list[Array], velocity: list[Array]
    ) -> None:
        message = self._out.msg_type(joint_names=list(self._arm))
        if self._readings[self.joints[0]][1]:
            message.header.stamp.sec, message.header.stamp.nanosec = divmod(now, 10**9)
        rows = zip(times, position, velocity, strict=True)
        message.points = [trajectory_point(t, q.tolist(), v.tolist()) for t, q, v in rows]
        self._out.publish(message)
        self._curve = now, CubicHermiteSpline(times, position, velocity)

    def _limit(self, kind: str, default: float) -> Array:
        return np.array([self._table.get(kind, {}).get(name, default) for name in self._arm])

    def _within_range(self, position: Array) -> Array:
        return position.clip(self._limit("lower", -math.inf), self._limit("upper", math.inf))

    def _braking_time(self, velocity: Array) -> float:
        known = self._limit("acceleration", math.inf)
        limit = np.where(np.isinf(known), self._limit("velocity", math.inf) / BRAKING, known)
        return max(float(np.max(np.abs(velocity) / limit)), LOOKAHEAD)


def _driven_joints(urdf: ElementTree.Element) -> list[str]:
    """For a controller that does not name its joints: all that move, but for a gripper's."""
    moving = (j for j in urdf.findall("joint") if j.get("type") != "fixed")
    names = (joint.get("name", "") for joint in moving if joint.find("mimic") is None)
    return [name for name in names if not is_gripper(name, two_state=False)]


def _root_link(urdf: ElementTree.Element) -> str:
    children = {child.get("link") for child in urdf.findall("joint/child")}
    links = (link.get("name", "") for link in urdf.findall("link"))
    return next((name for name in links if name not in children), "world")
