"""franky-sim, with the faults that it never has by itself."""

import sys
import time
import xml.etree.ElementTree as ET

import numpy as np
from franky_sim import SimulationServer
from franky_sim.base_simulator import BaseRobot
from franky_sim.franka_robot_protocol import BaseCommand, MoveStatus, RobotCommand, RobotMode
from franky_sim.mujoco_simulator import MujocoSimulator

from tests.robots.drivers.console import guided_offset, serve

HOME = np.array([0.0, 0.0, 0.0, -1.57, 0.0, 1.57, 0.785])


class FrankaTarget:
    def __init__(self):
        if "--no-hand" in sys.argv:
            BaseRobot.has_gripper = False
        self.sim = MujocoSimulator().__enter__()
        self.robot = self.sim.add_robot(HOME, initial_hand_width=0.08)
        if "--no-hand" not in sys.argv:  # a block of 4 cm, which stands between the fingers at home
            block = {"type": "cylinder", "size": "0.02 0.02", "pos": "0 0 -1", "name": "block"}
            ET.SubElement(ET.SubElement(self.sim.worldbody, "body", mocap="true"), "geom", block)
        self.server = SimulationServer(self.sim, ["127.0.0.1"]).__enter__()
        (self.fci,) = self.server.robot_servers
        self.fci._get_state_bytes = lambda: self.state().pack_state()
        self.robot.set_hand_goal = self.noting(self.robot.set_hand_goal)
        self.mode, self.silent, self.guided, self.hand_goals = None, False, None, []

    def state(self):
        state = self.fci.robot_state
        return state if self.mode is None else state.replace(robot_mode=self.mode)

    def noting(self, set_goal):
        return lambda *goal: self.hand_goals.append(goal) or set_goal(*goal)

    def tick(self):
        if self.guided is not None:
            self.guided += 0.001
            self.hold(HOME + np.eye(7)[0] * guided_offset(self.guided))
        if self.silent:
            self.fci.process_commands()
            self.sim.step()
            time.sleep(0.001)
        else:
            self.server.run_once()

    def hold(self, position):
        self.fci._FrankaRobotServer__holding_q = tuple(position)

    def reset(self):
        self.mode, self.silent, self.guided = None, False, None
        self.put_block(False)
        self.robot.data.qpos[:9], self.robot.data.qvel[:] = [*HOME, 0.04, 0.04], 0.0
        self.robot.set_hand_goal(0.08, 0.1, 20.0)
        self.hand_goals.clear()
        if self.fci.gripper_server:
            self.fci.gripper_server._is_grasping = False
        self.hold(HOME)
        for _ in range(400):  # until the jump has left franky-sim's filtered derivatives
            self.fci.process_commands()
            self.hold(HOME)
            self.sim.step()

    def put_block(self, present=True):
        if self.robot.model.nmocap:
            tool = self.robot.state.O_T_EE[12:15]
            self.robot.data.mocap_pos[0] = np.add(tool, [0, 0, 1]) if present else 0.0

    def position(self):
        return [*self.robot.inner_state.q, self.robot.hand_width]

    def last_hand_goal(self):
        return self.hand_goals[-1] if self.hand_goals else None

    def guide(self):
        self.mode, self.guided = RobotMode.kGuiding, 0.0

    def fall_silent(self):
        self.silent = True

    def disconnect(self):
        self.fci.reset_state()

    def press_user_stop(self):
        self.mode = RobotMode.kUserStopped

    def protective_stop(self):
        """A reflex: the robot stops, says so in its state, and aborts the running motion."""
        self.mode, motion = RobotMode.kReflex, self.fci.current_motion_id
        self.fci.stop_motion(send_preemption_signal=False)
        self.fci.reset_current_motion_id()
        if motion:
            status = MoveStatus.kReflexAborted
            BaseCommand.send_response(self.fci._tcp_socket, RobotCommand.kMove, motion, status)


if __name__ == "__main__":
    serve(FrankaTarget)
