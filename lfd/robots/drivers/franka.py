"""Franka's Panda and FR3, through franky."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from lfd.arrays import Array
from lfd.constraints import Limits
from lfd.errors import LfdError, needs_extra, unknown, warn
from lfd.files import PathLike
from lfd.robots.drivers.franka_hand import FrankaHand
from lfd.robots.readings import check_fresh

# From "Robot and interface specifications" in Franka's FCI manual, and libfranka's rate_limiting.h.
# At a distance d from a position limit, speed must stay under sqrt(2·deceleration·d) − offset.
MODELS = {
    "panda": {
        "lower": [-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973],
        "upper": [2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973],
        "velocity": [2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61],
        "acceleration": [15.0, 7.5, 10.0, 12.5, 15.0, 20.0, 20.0],
        "deceleration_limit": [15.0, 7.5, 10.0, 12.5, 15.0, 20.0, 20.0],
        "velocity_offset": [0.0] * 7,
    },
    "fr3": {
        "lower": [-2.7501, -1.7918, -2.9065, -3.0481, -2.8101, 0.54092, -3.0196],
        "upper": [2.7501, 1.7918, 2.9065, -0.1458, 2.8101, 4.5205, 3.0196],
        "velocity": [2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26],
        "acceleration": [10.0] * 7,
        "deceleration_limit": [6.0, 2.585, 3.5, 4.0, 17.0, 5.5, 17.0],
        "velocity_offset": [0.3, 0.2, 0.2, 0.3, 0.35, 0.35, 0.35],
    },
}
GAIN = 20.0
"""Of the position feedback, in 1/s. It is stable up to π/(2·GAIN) = 0.08 s of delay."""
LEAD = 0.015
"""Seconds from sending a velocity until the joints have it."""
WATCHDOG = 0.05
"""Seconds for which a velocity is held. If no other follows, franky brakes the arm."""

_PLANNED = {"velocity": 0.9, "acceleration": 0.5}  # the rest of each limit is for the feedback
_JERK = 2500.0  # rad/s³, within both models' limits; at 500 the feedback oscillates on franky-sim
_CONNECTION = "Check the cable and the address, unlock the joints, and activate FCI in Desk."
_RECOVER = "Free the arm, then guide it by hand or connect with recover=true."
_NOT_READY = {
    "UserStopped": "Its user stop is pressed, or it is not in execution mode. Release it.",
    "Guiding": "It is being guided. Let go of the guiding buttons.",
    "Other": "Unlock its joints, and activate FCI in Desk.",
}


class Franka:
    """A Panda or FR3, as ``joint1`` to ``joint7`` and ``gripper``, the hand's opening in metres.

    Set-points become joint velocities, ``v + GAIN · (q − measured)``, for franky's 1 kHz loop.

    Args:
        host: The address of the robot's control box.
        hand: Whether to use the Franka Hand; by default, if one answers.
        force: Of a grasp, in newtons.
        model: ``panda`` or ``fr3``, for a robot that sends no description. Without it, such a
            robot keeps to the limits of both.
        recover: Clear a reflex on connecting. Nothing else ever clears one.
        description: A URDF or MJCF with the same joint names, for Cartesian motions.
    """

    rate = 100.0

    def __init__(
        self,
        host: str,
        *,
        hand: bool | None = None,
        force: float = 20.0,
        model: str | None = None,
        recover: bool = False,
        description: PathLike | None = None,
    ) -> None:
        if model is not None and model not in MODELS:
            raise unknown("model", model, MODELS)
        with needs_extra("franka", "A Franka arm"):
            import franky

        self._franky, self._name, self.description = franky, f"the Franka at {host}", description
        self._stamp, self._heard = -1.0, 0.0  # the newest state's time, and when it arrived
        self._velocity: Array | None = None
        with self._explaining():
            self._robot = franky.Robot(host, realtime_config=_realtime_config(franky))
            if recover:
                self._robot.recover_from_errors()
        self._hand: FrankaHand | None = None
        with ExitStack() as stack:
            stack.callback(self.close)  # a traceback would otherwise keep the connection
            self._state()
            self._table = _limit_table(self._robot, model)
            # franky's own limits depend on how it was built, and can be those of the other model.
            self._robot.joint_acceleration_limit.set(0.95 * self._table["acceleration"])
            self._robot.joint_jerk_limit.set(np.full(7, _JERK))
            if hand is not False:
                self._hand = FrankaHand.connect(franky, host, force, needed=bool(hand))
            stack.pop_all()
        self.grippers = ("gripper",) if self._hand else ()
        self.joints = (*(f"joint{number}" for number in range(1, 8)), *self.grippers)

    @property
    def limits(self) -> Limits:
        """The model's, less the margins that feedback and braking need."""
        table = self._table
        standstill = table["velocity_offset"] ** 2 / (2 * table["deceleration_limit"])
        rows = {"lower": table["lower"] + standstill, "upper": table["upper"] - standstill}
        rows |= {name: share * table[name] for name, share in _PLANNED.items()}
        named = {name: dict(zip(self.joints, row, strict=False)) for name, row in rows.items()}
        if self._hand:
            named["lower"]["gripper"], named["upper"]["gripper"] = 0.0, self._hand.max_width
        return Limits(**named)

    @property
    def clock(self) -> "Franka":
        """The robot's own, so that set-points never run ahead of it and readings have its time."""
        return self

    def monotonic(self) -> float:
        """Seconds since the robot started."""
        self._state()
        return self._stamp

    def sleep(self, seconds: float, /) -> None:
        """Let this much of the robot's time pass, to the nearest 1 ms cycle."""
        until = self.monotonic() + seconds
        while (left := until - self.monotonic()) > 0.0005:
            time.sleep(left)

    def read(self) -> Array:
        """The measured joints. Reading alone leaves the arm free to be guided by hand."""
        position = np.array(self._state().q)
        return np.append(position, self._hand.read()) if self._hand else position

    def check_ready(self) -> None:
        """Raise an error unless the robot would accept a motion."""
        if reason := _NOT_READY.get(self._state().robot_mode.name):
            raise LfdError(f"Nothing can be sent to {self._name}. {reason}")

    def send(self, position: Array, velocity: Array) -> None:
        """Ramp to the velocity that the next tick needs."""
        franky, state, table = self._franky, self._state(), self._table
        if state.robot_mode.name != "Move":
            self.check_ready()
        previous = velocity[:7] if self._velocity is None else self._velocity
        self._velocity, measured = velocity[:7].copy(), np.array(state.q)
        acceleration = (self._velocity - previous) * self.rate
        command = self._velocity + LEAD * acceleration + GAIN * (position[:7] - measured)
        ahead = measured + WATCHDOG * np.array(state.dq)
        distance = np.maximum([ahead - table["lower"], table["upper"] - ahead], 0.0)
        braking = np.sqrt(2 * table["deceleration_limit"] * distance) - table["velocity_offset"]
        down, up = 0.98 * braking.clip(0.0, table["velocity"])
        ramp = franky.JointVelocityWaypoint(
            command.clip(-down, up),
            minimum_time=franky.Duration(round(1000 / self.rate)),
            hold_target_duration=franky.Duration(round(1000 * WATCHDOG)),
        )
        waypoints = [ramp, franky.JointVelocityWaypoint(np.zeros(7))]
        with self._explaining():
            self._robot.move(franky.JointVelocityWaypointMotion(waypoints), asynchronous=True)
        if self._hand:
            self._hand.send(position[7])

    def stop(self) -> None:
        """Brake at the robot's acceleration limit, and wait for rest. The hand keeps its grip."""
        self._velocity = None
        with self._explaining():
            if self._robot.is_in_control:
                rest = self._franky.JointVelocityWaypoint(np.zeros(7))
                self._robot.move(self._franky.JointVelocityWaypointMotion([rest]), True)
            self._robot.join_motion(2.0)

    def toggle_gripper(self) -> None:
        """Open the hand if it is closed, and grasp if it is open."""
        if self._hand:
            self._hand.toggle()

    def close(self) -> None:
        """Stop, and free the robot's one connection for the next program."""
        if self._robot is not None:
            with suppress(LfdError):  # a robot that does not answer has stopped by itself
                self.stop()
            if self._hand:
                self._hand.close()
            self._robot = None

    def _state(self) -> Any:
        with self._explaining():
            self._robot.poll_motion()  # raises what ended the control loop
            state = self._robot.state
        if (stamp := state.time.to_sec()) != self._stamp:
            self._stamp, self._heard = stamp, time.perf_counter()
        check_fresh(time.perf_counter() - self._heard, self._name, _CONNECTION)
        if state.robot_mode.name == "Reflex":
            raise LfdError(f"A reflex has stopped {self._name}. {_RECOVER}")
        return state

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        franky = self._franky
        remedies = {
            franky.NetworkException: _CONNECTION,
            franky.ControlException: _RECOVER,
            franky.CommandException: "Release the user stop, and activate FCI in Desk.",
            franky.RealtimeException: "Give this user real-time priority (rtprio in limits.conf).",
            franky.IncompatibleVersionException: "Install the build of franky for its system.",
        }
        try:
            yield
        except tuple(remedies) as error:
            cause = str(error).splitlines()[0].removeprefix("libfranka: ").rstrip(".")
            raise LfdError(f"From {self._name}: {cause}. {remedies[type(error)]}") from error


def _realtime_config(franky: Any) -> Any:
    flag = Path("/sys/kernel/realtime")
    if flag.exists() and flag.read_text().strip() == "1":
        return franky.RealtimeConfig.Enforce
    warn(
        "This computer has no real-time kernel. A Franka stops with a reflex if packets come "
        "late; Franka asks for PREEMPT_RT."
    )
    return franky.RealtimeConfig.Ignore


def _limit_table(robot: Any, model: str | None) -> dict[str, Array]:
    """The model's limits, updated by the robot's own URDF, and within what franky accepts."""
    urdf = ElementTree.fromstring(getattr(robot, "model_urdf", "") or "<robot/>")
    name = (model or urdf.get("name", "")).lower()
    candidates = [limits for key, limits in MODELS.items() if key in name] or [*MODELS.values()]
    table = {}
    for key in MODELS["fr3"]:
        tightest = np.max if key in ("lower", "velocity_offset") else np.min
        table[key] = tightest([limits[key] for limits in candidates], axis=0)
    joints = urdf.findall("joint[@type='revolute']")
    for column, joint in enumerate(joints if len(joints) == 7 else ()):
        for element in (*joint.iter("limit"), *joint.iter("position_based_velocity_limits")):
            for key in table.keys() & element.attrib.keys():
                table[key][column] = float(element.attrib[key])
    for key in _PLANNED:
        table[key] = np.minimum(table[key], getattr(robot, f"joint_{key}_limit").get())
    return table
