"""The simulated arm behind a node that keeps the rules of ``joint_trajectory_controller``.

Those are: every joint named, in any order; times that increase; zero final velocity; a stamp of 0
means now, and a trajectory that has already ended is refused; cubic segments, of which the first
starts at the *measured* state; a new trajectory replaces the old; the last point is held.
"""

import sys
import time
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.interpolate import CubicHermiteSpline
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from lfd.robots import SimulatedArm
from tests.robots.drivers.console import guided_offset, serve

DOUBLES = Path(__file__).with_name("doubles") / "ros2"
PERIOD = 0.004
EPOCH = 1000.0  # the robot's computer keeps another time than ours


def describe(arm):
    """A URDF with the arm's joints and position limits, no geometry, and an endless last joint."""
    parts = ['<robot name="arm"><link name="base"/>']
    for name, parent in zip(arm.joints, ("base", *arm.joints), strict=False):
        lower, upper = arm.model.joint(name).range
        kind = "continuous" if name == "joint7" else "revolute"
        parts.append(
            f'<link name="{name}"/><joint name="{name}" type="{kind}"><parent link="{parent}"/>'
            f'<child link="{name}"/><limit lower="{lower}" upper="{upper}" velocity="2"/></joint>'
        )
    return "".join([*parts, "</robot>"])


def seconds(stamp):
    return stamp.sec + stamp.nanosec / 1e9


class Controller:
    def __init__(self, target, name, joints):
        self.target, self.name, self.joints = target, name, list(joints)
        self.columns = [target.arm.joints.index(joint) for joint in joints]
        self.node = rclpy.create_node(name, enable_rosout=False)
        self.node.declare_parameter("joints", self.joints)
        self.node.create_subscription(JointTrajectory, "~/joint_trajectory", self.receive, 1)
        self.state, self.curve = "active", None

    def receive(self, message):
        now, arm = self.target.now(), self.target.arm
        start = seconds(message.header.stamp) or now
        times = np.array([start + seconds(point.time_from_start) for point in message.points])
        if sorted(message.joint_names) != sorted(self.joints) or np.any(np.diff(times) <= 0):
            self.target.refused.append("names or times")
        elif np.abs(message.points[-1].velocities).max() > 1.19e-7:
            self.target.refused.append("final velocity")
        elif self.state == "active" and times[-1] > now:
            order = [list(message.joint_names).index(joint) for joint in self.joints]
            position = np.array([point.positions for point in message.points])[:, order]
            velocity = np.array([point.velocities for point in message.points])[:, order]
            if times[0] > now:
                times = [now, *times]
                position = [arm.read()[self.columns], *position]
                velocity = [arm.data.qvel[self.columns], *velocity]
            self.curve = CubicHermiteSpline(times, position, velocity)

    def update(self, command):
        if self.curve is not None:
            command[self.columns] = self.curve(np.clip(self.target.now(), *self.curve.x[[0, -1]]))


class Ros2Target:
    def __init__(self):
        sys.path.insert(0, str(DOUBLES))
        from controller_manager_msgs.srv import ListControllers

        rclpy.init()
        self.arm, self.began, self.refused = SimulatedArm(), time.monotonic(), []
        self.controllers = [
            Controller(self, "arm_controller", self.arm.joints[:7]),
            Controller(self, "hand_controller", self.arm.joints[7:]),
        ]
        node = rclpy.create_node("controller_manager", enable_rosout=False)
        node.create_service(ListControllers, "~/list_controllers", self.list_controllers)
        self.states = node.create_publisher(JointState, "joint_states", 5)
        self.cube = node.create_publisher(PoseStamped, "cube/pose", 5)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.description = node.create_publisher(String, "robot_description", latched)
        self.description.publish(String(data=describe(self.arm)))
        self.executor = SingleThreadedExecutor()
        for each in (node, *(controller.node for controller in self.controllers)):
            self.executor.add_node(each)
        self.n_ticks = 0
        self.reset()

    def now(self):
        return EPOCH + time.monotonic() - self.began

    def list_controllers(self, _, response):
        response.result.names = [controller.name for controller in self.controllers]
        response.result.prefixes = [controller.state for controller in self.controllers]
        return response

    def tick(self):
        self.executor.spin_once(timeout_sec=max(self.simulated + PERIOD - self.now(), 0.0))
        if (n_steps := int((self.now() - self.simulated) / PERIOD)) < 1:
            return
        self.simulated += n_steps * PERIOD
        for controller in self.controllers:
            controller.update(self.command)
        if self.guided is not None:
            self.command[0] = guided_offset(self.now() - self.guided)
        self.log.append([self.now(), *self.command.tolist()])
        self.arm.send(self.command.copy(), np.zeros(8))  # a position interface, so it lags
        self.arm.sleep(n_steps * PERIOD)
        self.n_ticks += 1
        self.publish()

    def publish(self):
        shown = [c for c in (7, 1, 2, 3, 4, 5, 6, 0) if self.arm.joints[c] != self.dropped]
        reported = self.arm.read() + 2 * np.pi * self.wraps * np.eye(8)[6]
        names = [self.arm.joints[c] for c in shown]
        state = JointState(name=names, position=reported[shown].tolist())
        self.stamp = self.stamp if self.frozen else round(self.now() * 1e9)
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(self.stamp, 10**9)
        if not self.silent:
            self.states.publish(state)
        if self.n_ticks % 10 == 0 and self.cube_frame:
            cube = PoseStamped()
            cube.header.frame_id, place = self.cube_frame, cube.pose.position
            place.x, place.y, place.z = self.arm.locate().tolist()
            self.cube.publish(cube)

    def reset(self):
        self.arm.reset()
        self.command, self.simulated, self.log = self.arm.read(), self.now(), []
        self.silent, self.frozen, self.dropped, self.guided = False, False, None, None
        self.cube_frame, self.wraps = "base", 0
        for controller in self.controllers:
            controller.state, controller.curve = "active", None
        refused, self.refused = self.refused, []
        return refused

    def position(self):
        return self.arm.read().tolist()

    def commands(self):
        return self.log

    def set(self, name, value):
        setattr(self, name, value)

    def guide(self):
        self.protective_stop()  # free drive, too, deactivates the controller
        self.guided = self.now()

    def fall_silent(self):
        self.frozen = True

    def disconnect(self):
        self.silent = True

    def drop_joint(self):
        self.dropped = "joint3"

    def protective_stop(self):
        """As in the driver of Universal Robots, which deactivates the controller."""
        self.controllers[0].state, self.controllers[0].curve = "inactive", None


if __name__ == "__main__":
    serve(Ros2Target)
