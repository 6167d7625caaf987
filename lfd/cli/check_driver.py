"""``lfd check-driver``."""

from typing import Annotated

from cyclopts import Parameter

from lfd import robots
from lfd.cli.options import Flag, Robot
from lfd.cli.terminal import say


def check_driver(
    *,
    robot: Robot = None,
    move: Flag = False,
    yes: Annotated[Flag, Parameter(alias="-y")] = False,
) -> None:
    """Check a robot's names, limits, units and readings, and that it is ready to move.

    Args:
        move: Also move each joint a little and back, one at a time, and stop.
        yes: Move a real robot without asking.
    """
    with robots.opened(robot) as arm:
        say("\n".join(robots.check_driver(arm, move=move, confirm=not yes)))
    if not move:
        say("Nothing was moved. Next, run this again with --move.")
