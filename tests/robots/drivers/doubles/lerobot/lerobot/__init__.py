"""A double of LeRobot's SO-101, with its names and signatures, for where it is not installed."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from tests.robots.drivers.servos import BUSES, GOAL, MOTORS, POSITION, TORQUE


@dataclass(kw_only=True)
class Config:
    port: str
    id: str | None = None
    calibration_dir: str = "."
    use_degrees: bool = False
    disable_torque_on_disconnect: bool = True

    @classmethod
    def get_known_choices(cls):
        return {choice.type: choice for choice in cls.__subclasses__()}


class Bus:
    def __init__(self, config, calibration):
        self.config, self.calibration = config, calibration
        self.motors = {name: SimpleNamespace(id=n) for n, name in enumerate(MOTORS, 1)}

    def sync_read(self):
        self.servos.advance()
        if len(self.servos.alive) < 6:
            raise ConnectionError("Failed to sync read 'Present_Position'.")
        values = self._normalize({n: self.servos.get(n, POSITION) for n in range(1, 7)})
        return {f"{name}.pos": values[n] for n, name in enumerate(MOTORS, 1)}

    def sync_write(self, action):
        self.servos.advance()
        for n, name in enumerate(MOTORS, 1):
            zero, unit = self.scale(n)
            self.servos.put(n, GOAL, int(zero + unit * action[f"{name}.pos"]))

    def enable_torque(self, enabled=True):
        for memory in self.servos.memory.values():
            memory[TORQUE] = enabled

    def disable_torque(self, motors=None, num_retry=0):
        self.enable_torque(False)

    def scale(self, n):
        motor = self.calibration[MOTORS[n - 1]]
        middle, span = (motor.range_min + motor.range_max) / 2, motor.range_max - motor.range_min
        if n == 6:
            return motor.range_min, span / 100
        return middle, 4095 / 360 if self.config.use_degrees else span / 200

    def _normalize(self, ids_values):
        return {n: (tick - self.scale(n)[0]) / self.scale(n)[1] for n, tick in ids_values.items()}


class Device:
    def __init__(self, config):
        path = Path(config.calibration_dir, f"{config.id}.json")
        ranges = json.loads(path.read_text()) if path.exists() else {}
        self.config, self.is_calibrated = config, bool(ranges)
        self.bus = Bus(config, {name: SimpleNamespace(**each) for name, each in ranges.items()})
        self.action_features = {f"{name}.pos": float for name in MOTORS}

    def connect(self, calibrate=True):
        if self.config.port not in BUSES:
            raise ConnectionError(f"Could not connect on port '{self.config.port}'.")
        self.bus.servos = BUSES[self.config.port]
        self.bus.enable_torque(self.config.type.endswith("follower"))

    def disconnect(self):
        if self.config.disable_torque_on_disconnect:
            self.bus.disable_torque()

    def get_observation(self):
        return self.bus.sync_read()

    get_action = get_observation

    def send_action(self, action):
        self.bus.sync_write(action)
        return action
