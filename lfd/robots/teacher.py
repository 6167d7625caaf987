"""A scripted, noisy teacher who shows the simulated arm how to pick and place its cube.

``python -m lfd.robots.teacher FOLDER`` records the demos of ``demos_data/arm_pick_place``.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import numpy as np

from lfd.arrays import Array, Seed
from lfd.files import PathLike
from lfd.kinematics.solver import Kinematics
from lfd.motion import Demonstrations, Trajectory
from lfd.robots.recording import record
from lfd.robots.scene import CUBE, DOWNWARDS, TARGET
from lfd.robots.simulator import SimulatedArm

# For each demo, how far the cube and the target are from their usual places, in x and y.
_OFFSETS = [
    [(0.0, 0.0), (0.0, 0.0)],
    [(0.06, 0.03), (-0.04, 0.06)],
    [(-0.05, 0.05), (-0.03, -0.05)],
    [(0.04, -0.06), (0.01, -0.04)],
    [(-0.05, -0.02), (0.06, 0.03)],
]
_OPEN, _CLOSED = 0.08, 0.0
_ENCODER_NOISE = 2e-4


class Teacher:
    """Guides the arm as a hand would. Like a teach pendant, it reads the gripper's button."""

    def __init__(self, arm: SimulatedArm, cube: Array, target: Array, rng: Seed = None) -> None:
        self._arm, self._random = arm, np.random.default_rng(rng)
        self.joints, self.clock = arm.joints, self
        poses = _script(cube, target, self._random)
        self._motion = Kinematics().to_joints(poses).select(arm.joints)
        arm.reset(self._motion.position[0])
        arm.put(cube)

    @property
    def duration(self) -> float:
        """Seconds that the showing takes."""
        return self._motion.duration

    def read(self) -> Array:
        """The arm's joints with encoder noise, and the opening that the button asks for."""
        noisy = self._arm.read()[:-1] + self._random.normal(0.0, _ENCODER_NOISE, 7)
        return np.append(noisy.round(4), self._motion.position[self._step(), -1])

    def monotonic(self) -> float:
        """Simulated seconds."""
        return self._arm.monotonic()

    def sleep(self, seconds: float, /) -> None:
        """Move the arm on."""
        for _ in range(round(seconds * self._arm.rate)):
            step = self._step()
            self._arm.send(self._motion.position[step], self._motion.velocity[step])
            self._arm.sleep(1 / self._arm.rate)

    def _step(self) -> int:
        return int(self._motion.time[:-1].searchsorted(self.monotonic()))


def demonstrate(folder: PathLike | None = None, rng: Seed = 0) -> Demonstrations:
    """Record five simulated demos, each with the cube and its target somewhere else."""
    arm, random, demos = SimulatedArm(), np.random.default_rng(rng), []
    for number, offsets in enumerate(_OFFSETS, start=1):
        cube, target = np.add([CUBE, TARGET], np.pad(offsets, [(0, 0), (0, 1)]))
        teacher: Any = Teacher(arm, cube, target, random)
        path = None if folder is None else Path(folder) / f"simulated_{number}.csv"
        demos.append(record(teacher, path, duration=teacher.duration, rate=50))
    return Demonstrations(demos)


def _script(cube: Array, target: Array, random: np.random.Generator) -> Trajectory:
    """Overlapping minimum-jerk strokes, as people make them, with their own aim and pace."""
    home = np.array([0.42, 0.0, 0.3]) + random.normal(0.0, 0.01, 3)
    above_cube, above_target, away = (
        place + random.normal([0.0, 0.0, 0.15], [0.002, 0.002, 0.015])
        for place in (cube, target, target)
    )
    grasp, release = np.array([cube, target]) + random.normal([0, 0, 0.003], 0.001, (2, 3))
    places = [home, above_cube, grasp, above_cube, above_target, release, away]
    lengths = np.array([1.3, 1.0, 0.9, 1.5, 1.0, 0.9]) * random.uniform(0.85, 1.15, 6)
    pauses = np.array([0.3, -0.45, 0.7, -0.45, -0.45, 0.7]) * random.uniform(0.85, 1.15, 6)
    ends = np.cumsum(pauses + lengths)
    time = np.arange(0.0, ends[-1] + 0.3, 0.004)
    u = np.clip((time[:, None] - ends) / lengths + 1, 0.0, 1.0)
    position = home + (10 * u**3 - 15 * u**4 + 6 * u**5) @ np.diff(places, axis=0)
    closed = (time > ends[1] + 0.1) & (time < ends[4] + 0.1)
    downwards = np.tile([*DOWNWARDS.values()], (len(time), 1))
    return Trajectory(
        time,
        np.column_stack([position, downwards, np.where(closed, _CLOSED, _OPEN)]),
        ["x", "y", "z", *DOWNWARDS, "gripper"],
    )


if __name__ == "__main__":
    demonstrate(sys.argv[1])
