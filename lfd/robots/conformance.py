"""A check that a driver keeps the contract of ``Robot``, to run before its first replay."""

from collections.abc import Callable

import numpy as np

from lfd.constraints import Limits
from lfd.errors import LfdError, listed
from lfd.motion import Trajectory
from lfd.robots.preflight import Preview
from lfd.robots.recording import wait_for_objects
from lfd.robots.replaying import STILL, replay
from lfd.robots.robot import Driver, Robot

NUDGE = 0.4
"""How far each joint is moved, as a share of the tracking tolerance: 0.02 rad for most robots."""


def check_driver(
    robot: Robot, *, move: bool = False, confirm: bool | Callable[[Preview], bool] = True
) -> list[str]:
    """Raise an ``LfdError`` at the first fault of a driver, or return what was found in order.

    Args:
        move: Also move each joint of the arm a little and back, one at a time, and stop.
        confirm: As for ``replay``.
    """
    driver = Driver(robot)
    limits = driver.limits
    found = [_check_limits(driver, limits), _check_reading(driver, limits)]
    if driver.description is not None:
        found.append(_check_description(driver))
    if poses := wait_for_objects(driver):
        found.append(f"Objects are in sight: {listed(poses)}.")
    driver.check_ready()
    if move and driver.arm:
        found += [_check_following(driver, limits, confirm), _check_stopping(driver)]
    return found


def _check_limits(driver: Driver, limits: Limits) -> str:
    bounded = np.isfinite([limits.low, limits.high]).all(axis=0)
    wrong = np.array(driver.joints)[
        bounded == ((limits.period > 0) | np.isin(driver.joints, driver.continuous))
    ]
    if wrong.size:
        raise LfdError(
            f"{listed(wrong)}: a joint must have lower and upper limits or be listed in "
            f"{driver.name}.continuous, and not both."
        )
    return f"Limits cover {listed(driver.joints)}."


def _check_reading(driver: Driver, limits: Limits) -> str:
    driver.read()
    began = driver.clock.monotonic()
    readings = np.array([driver.read() for _ in range(20)])
    seconds = (driver.clock.monotonic() - began) / len(readings)
    outside = (readings < limits.low - STILL) | (readings > limits.high + STILL)
    for column in np.flatnonzero(outside.any(axis=0)):
        raise LfdError(
            f"{driver.joints[column]} reads {readings[-1, column]:g}, outside its limits. read() "
            "must give radians and metres, in the order of joints."
        )
    if seconds > 1.1 / driver.rate:
        raise LfdError(
            f"read() takes {1000 * seconds:.1f} ms, too long for {driver.rate:g} Hz. Return the "
            "latest state without waiting, or lower the driver's rate."
        )
    return f"read() is within the limits, and takes {1000 * seconds:.2f} ms."


def _check_description(driver: Driver) -> str:
    described = driver.parsed.joints
    if missing := [driver.joints[c] for c in driver.arm if driver.joints[c] not in described]:
        raise LfdError(f"{driver.description} has {listed(described)}, but no {listed(missing)}.")
    return "The description has the same joints."


def _check_following(
    driver: Driver, limits: Limits, confirm: bool | Callable[[Preview], bool]
) -> str:
    here, arm = driver.read().clip(limits.low, limits.high), driver.arm
    nudge = NUDGE * driver.tolerance
    towards_room = np.where(limits.high - here > here - limits.low, nudge, -nudge)
    time = np.linspace(0.0, len(arm), 100 * len(arm) + 1)
    bumps = np.sin(np.pi * np.clip(time[:, None] - np.arange(len(arm)), 0, 1)) ** 4
    names = [driver.joints[column] for column in arm]
    nudges = Trajectory(time, here[arm] + bumps * towards_room[arm], names)
    done = replay(nudges, driver.robot, tolerance=nudge / 2, confirm=confirm)
    if done.measured and (rate := len(done.measured) / done.measured.duration) < 0.9 * driver.rate:
        raise LfdError(
            f"The loop ran at {rate:.0f} Hz, not {driver.rate:g}. send() must not wait for the "
            "robot; or lower the driver's rate."
        )
    return f"Each joint follows its own set-points, within {1000 * done.tracking_error:.1f} mrad."


def _check_stopping(driver: Driver) -> str:
    driver.stop()
    before = driver.read()
    driver.clock.sleep(0.3)
    drift = np.abs(driver.read() - before)
    if drift.max() > STILL:
        raise LfdError(f"After stop(), {driver.joints[drift.argmax()]} moved by {drift.max():.3f}.")
    return "stop() holds the robot still."
