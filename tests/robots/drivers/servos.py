"""Six simulated STS3215 servos on a pseudo-terminal, which speak Feetech's serial protocol."""

import json
import os
import select
import threading

import numpy as np

from tests.robots.drivers.console import guided_offset

MOTORS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
RANGES = [(1048, 3048)] * 4 + [(0, 4095), (2000, 3400)]
BUSES = {}
"""By port, for the double of ``lerobot``, which skips the serial protocol."""

MODEL, MIN, MAX, TORQUE, GOAL, POSITION = 3, 9, 11, 40, 42, 56  # addresses of registers
PING, READ, WRITE, SYNC_READ, SYNC_WRITE = 0x01, 0x02, 0x03, 0x82, 0x83
LAG = 0.04  # seconds


class ServoBus:
    def __init__(self, clock):
        import tty

        self.clock, self.guided = clock, None
        self.memory = {n: bytearray(256) for n in range(1, 7)}
        self.ticks, self.then = np.array([2048.0] * 5 + [3400.0]), self.clock.monotonic()
        self.alive, self.blocked, self.lock = set(self.memory), {}, threading.Lock()
        for n, (lowest, highest) in enumerate(RANGES, 1):
            for address, value in {MODEL: 777, MIN: lowest, MAX: highest}.items():
                self.put(n, address, value)
            self.put(n, GOAL, self.ticks[n - 1])
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.port, self.open = os.ttyname(self.slave), True
        BUSES[self.port] = self
        self.thread = threading.Thread(target=self.serve, daemon=True)
        self.thread.start()

    def save_calibration(self, path):
        ranges = {
            name: {"id": n, "drive_mode": 0, "homing_offset": 0, "range_min": a, "range_max": b}
            for n, (name, (a, b)) in enumerate(zip(MOTORS, RANGES, strict=True), 1)
        }
        path.write_text(json.dumps(ranges))

    def get(self, n, address):
        return int.from_bytes(self.memory[n][address : address + 2], "little")

    def put(self, n, address, value):
        self.memory[n][address : address + 2] = round(value).to_bytes(2, "little")

    def advance(self):
        """Each servo with torque closes on its goal as a first-order lag, up to any obstacle."""
        with self.lock:
            elapsed, self.then = self.clock.monotonic() - self.then, self.clock.monotonic()
            if self.guided is not None:
                self.ticks[0] = 2048 + 652 * guided_offset(self.then - self.guided)
            for n, memory in self.memory.items():
                if memory[TORQUE]:
                    goal = np.clip(self.get(n, GOAL), *self.blocked.get(n, RANGES[n - 1]))
                    self.ticks[n - 1] = goal + (self.ticks[n - 1] - goal) * np.exp(-elapsed / LAG)
                self.put(n, POSITION, self.ticks[n - 1])

    def position(self):
        """Radians from the middle of each range, and the gripper's share of its own."""
        self.advance()
        angles = (self.ticks[:5] - np.mean(RANGES[:5], axis=1)) * 2 * np.pi / 4095
        return [*angles, (self.ticks[5] - 2000) / 1400]

    def serve(self):
        pending = b""
        while self.open:
            if select.select([self.master], [], [], 0.02)[0]:
                pending += os.read(self.master, 4096)
            while len(pending) > 3 and len(pending) >= (size := pending[3] + 4):
                self.obey(pending[2], pending[4], pending[5 : size - 1])
                pending = pending[size:]

    def obey(self, n, instruction, data):
        self.advance()
        if instruction == SYNC_WRITE:
            for at in range(2, len(data), data[1] + 1):
                self.memory[data[at]][data[0] : data[0] + data[1]] = data[at + 1 :][: data[1]]
        elif instruction in (READ, SYNC_READ):
            for each in data[2:] or [n]:
                self.answer(each, self.memory[each][data[0] : data[0] + data[1]])
        elif n in self.alive:
            if instruction == WRITE:
                self.memory[n][data[0] : data[0] + len(data) - 1] = data[1:]
            self.answer(n, b"")

    def answer(self, n, data):
        if n in self.alive:
            body = bytes([n, len(data) + 2, 0, *data])
            os.write(self.master, b"\xff\xff" + body + bytes([~sum(body) & 0xFF]))

    def close(self):
        self.open = False
        self.thread.join()
        os.close(self.master)
        os.close(self.slave)
