"""``lfd record``: add takes to a file."""

import io
import os
import shlex
import sys
import threading
from collections.abc import Callable
from typing import Annotated, Literal

from cyclopts import Parameter

from lfd import robots
from lfd.cli.options import Flag, Hertz, Output, Robot, Seconds
from lfd.cli.terminal import counted, say
from lfd.errors import LfdError, listed
from lfd.motion import Demonstrations
from lfd.motion.channel_names import COMMAND_PREFIX, find_objects


def record(
    *,
    output: Output,
    source: Annotated[Literal["mouse", "robot", "stdin"] | None, Parameter(name="--from")] = None,
    robot: Robot = None,
    duration: Seconds = None,
    rate: Hertz = None,
    headless: Flag = False,
) -> None:
    """Record demonstrations. Takes are added to the file, and Ctrl-C keeps the current one.

    Args:
        output: A .csv or .h5 file.
        source: mouse draws strokes (the default), robot polls one, stdin reads the rows of a CSV.
        duration: How long to poll the robot; until Ctrl-C by default.
        rate: Readings of the robot a second; 100 by default.
        headless: Open no window for a simulated robot.
    """
    source = source or ("robot" if robot else "mouse")
    if source == "robot":
        with robots.opened(robot, realtime=True, window=not headless) as arm:
            toggle = getattr(arm, "grippers", ()) and getattr(arm, "toggle_gripper", None)
            say(
                "Recording. " + "Enter works the gripper. " * bool(toggle) + "Ctrl-C ends the take."
            )
            if toggle and sys.stdin.isatty():
                threading.Thread(target=_on_enter, args=[toggle], daemon=True).start()
            sys.stdout.flush()
            take = robots.record(arm, output, duration=duration, rate=100 if rate is None else rate)
        takes = Demonstrations(take)
    elif (robot, duration, rate) != (None, None, None):
        raise LfdError(f"--robot, --duration and --rate go with --from robot, not --from {source}.")
    elif source == "stdin":
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(errors="replace")  # line noise spoils one row, not the take
        takes = robots.record_stream(sys.stdin, output)
    else:
        takes = robots.record_mouse(output)
    lengths = listed(f"{take.duration:.1f} s" for take in takes)
    say(f"Added {counted(len(takes), 'take')} of {listed(takes.channels)} to {output}: {lengths}.")
    if source == "robot" and (options := _fit_options(takes.channels, arm)):
        say(f"Learn from it with: lfd fit {shlex.quote(str(output))} {shlex.join(options)}")


def _on_enter(action: Callable[[], None]) -> None:
    # Unbuffered, since a thread that holds the lock of sys.stdin would spoil the exit.
    while os.read(sys.stdin.fileno(), 1024):
        action()


def _fit_options(channels: tuple[str, ...], arm: robots.Robot) -> list[str]:
    frames = ",".join(f"{name}={glob}" for name, glob in find_objects(channels).items())
    has_commands = any(name.startswith(COMMAND_PREFIX) for name in channels)
    description = str(getattr(arm, "description", None) or "ARM.urdf")  # frames move the tool
    with_frames = ["--frames", frames, "--robot", description] * bool(frames)
    return with_frames + ["--commands", f"{COMMAND_PREFIX}*"] * has_commands
