"""Demonstrations from a robot that is guided by hand or teleoperated."""

import math
from collections.abc import Callable
from contextlib import suppress

from lfd.arrays import positive
from lfd.errors import LfdError, listed, warn
from lfd.files import PathLike
from lfd.motion import Trajectory
from lfd.motion.channel_names import COMMAND_PREFIX
from lfd.robots.rate_limiter import RateLimiter
from lfd.robots.robot import Driver, Robot
from lfd.robots.takes import Takes, collect_takes, output_path

_SAME_READING = 0.05  # of a tick: two readings that were measured this close together are one
_SEARCH = 5.0  # seconds to wait for objects to come into sight


def record(
    robot: Robot,
    path: PathLike | None = None,
    *,
    duration: float | None = None,
    rate: float = 100.0,
    until: Callable[[], bool] | None = None,
) -> Trajectory:
    """One take of a robot's joints, at the times when they were measured.

    Where the driver has them, the take also holds what each joint was sent, as ``sent_NAME``, and
    object poses, as ``cup_x`` and so on. The robot is moved by its operator alone. The take ends
    after ``duration`` seconds, when ``until()`` is true, or on Ctrl-C.

    Args:
        path: A ``.csv`` or ``.h5`` file that the take is added to while it is recorded.
        rate: Readings a second, as far as the robot can give them.
    """
    driver, rate = Driver(robot, needs=()), positive(rate, "rate")
    last = math.inf if duration is None else positive(duration, "duration") - 0.5 / rate
    if path is not None:
        output_path(path)  # say so before an operator's input moves the robot
    poses, has_commands = wait_for_objects(driver), driver.teleoperate() is not None
    commands = [COMMAND_PREFIX + name for name in driver.joints if has_commands]
    hidden: set[str] = set()
    with Takes(path, [*driver.joints, *commands, *poses]) as takes, suppress(KeyboardInterrupt):
        driver.read()  # a first reading may be slow, or stale
        began, limiter = driver.clock.monotonic(), RateLimiter(driver.clock, rate)
        previous = -math.inf
        while True:
            command, position = driver.teleoperate(), driver.read()
            elapsed = driver.clock.monotonic() - began
            seen = {k: v for k, v in driver.read_objects().items() if math.isfinite(v)}
            poses |= {name: seen[name] for name in poses.keys() & seen}
            hidden |= poses.keys() - seen
            # A robot that reports less often than it is asked gives the same reading again.
            if (stamp := elapsed - driver.reading_age) > previous + _SAME_READING / rate:
                sent = [] if command is None else command.tolist()
                takes.add(round(stamp, 6), [*position.tolist(), *sent, *poses.values()])
                previous = stamp
            if elapsed >= last or (until and until()):
                break
            limiter.wait()
    if hidden:
        warn(f"{listed(sorted(hidden))} went out of sight; the last value seen is kept meanwhile.")
    return collect_takes(takes)[0]


def wait_for_objects(driver: Driver) -> dict[str, float]:
    """The first poses in which all of a driver's objects are in sight."""
    deadline = driver.clock.monotonic() + _SEARCH
    while True:
        poses = driver.read_objects()
        if not (hidden := [name for name, value in poses.items() if not math.isfinite(value)]):
            return poses
        if driver.clock.monotonic() > deadline:
            raise LfdError(
                f"{driver.name} has no value for {listed(hidden)}. Bring the object into sight, "
                "and check the name of its topic or frame, and that tf links it to the base."
            )
        driver.clock.sleep(0.05)
