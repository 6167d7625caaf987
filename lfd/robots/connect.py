"""The robot that a user names."""

import inspect
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from lfd.errors import LfdError, unknown
from lfd.robots import drivers
from lfd.robots.robot import Robot

DRIVERS = {
    "franka": ("Franka", "franka:172.16.0.2"),
    "ros2": ("Ros2Arm", "ros2:joint_trajectory_controller"),
    "lerobot": ("LeRobotArm", "lerobot:so101_follower,port=/dev/ttyACM0,id=my_arm"),
}
"""For each prefix, its class in ``lfd.robots.drivers`` and an example."""

FACTORY = re.compile(r"(.+):([^\W\d]\w*)")


@contextmanager
def opened(
    name: str | None = None, *, realtime: bool = False, window: bool = False
) -> Iterator[Robot]:
    """The simulated arm, a simulated URDF or MJCF, a shipped driver, or ``module:factory``.

    A driver is named as in ``franka:HOST,hand=false``, with its class's arguments. A factory is
    imported and called, so the name must come from the user and never from a file. At the end of
    the block the robot's ``close()`` is called, if it has one.

    Args:
        realtime: For the simulator, as is ``window``, which opens only where there is a display.
    """
    factory = FACTORY.fullmatch(name or "")
    prefix, _, arguments = (name or "").partition(":")
    is_own_module = factory and any(
        map(Path.is_file, [Path(f"{prefix}.py"), Path(prefix, "__init__.py")])
    )
    if prefix.lower() in DRIVERS and not is_own_module:
        robot = _open_driver(prefix.lower(), arguments)
    else:
        robot = _from_factory(factory[0]) if factory else _open_simulator(name, realtime, window)
    try:
        yield robot
    finally:
        if hasattr(robot, "close"):
            robot.close()


def _open_driver(prefix: str, arguments: str) -> Robot:
    class_name, example = DRIVERS[prefix]
    first, *pairs = (word.strip() for word in arguments.split(","))
    if not first or "=" in first or not all("=" in pair for pair in pairs):
        raise LfdError(f"Name this robot as in {example}, with any options after it as ,key=value.")
    factory = getattr(drivers, class_name)
    parameters = list(inspect.signature(factory).parameters.values())[1:]
    known = {parameter.name: str(parameter.annotation) for parameter in parameters}
    options: dict[str, Any] = {}
    for key, _, text in (pair.partition("=") for pair in pairs):
        *parents, last = path = key.strip().split(".")
        if path[0] not in known and parameters[-1].kind is not inspect.Parameter.VAR_KEYWORD:
            raise unknown(f"option of {prefix}", path[0], known)
        value, table, annotation = _parse_literal(text.strip()), options, known.get(path[0])
        if annotation and ("Mapping" in annotation) != bool(parents):
            form = f"{path[0]}=VALUE" if parents else f"{key}.NAME=VALUE"
            raise LfdError(f"Write the option {key} of {prefix} as {form}.")
        if annotation and ("bool" in annotation) and not isinstance(value, bool):
            raise LfdError(f"The option {key} of {prefix} is true or false, not {text!r}.")
        for parent in parents:
            table = table.setdefault(parent, {})
        table[last] = value
    return cast(Robot, factory(first, **options))


def _parse_literal(text: str) -> object:
    """A number, true or false, or else the text."""
    with suppress(ValueError):
        if isinstance(value := json.loads(text.lower()), int | float):
            return value
    return text


def _open_simulator(name: str | None, realtime: bool, window: bool) -> Robot:
    if name is None or name.lower() in ("sim", "simulator"):
        name = None
    elif Path(name).suffix.lower() not in (".urdf", ".xml"):
        raise LfdError(
            f"The robot {name!r} is neither a .urdf file, an MJCF .xml file, nor module:factory "
            "such as my_driver:MyArm, franka:HOST, ros2:CONTROLLER or lerobot:TYPE,port=PORT. "
            "Expand a xacro file to a URDF first."
        )
    from lfd.robots.simulator import SimulatedArm

    display = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    return SimulatedArm(name, realtime=realtime, window=window and display)


def import_named(name: str, what: str) -> Any:
    """What ``module:name`` stands for. It is imported, so it must come from the user."""
    module, _, attribute = name.rpartition(":")
    folder = Path.cwd()
    if module.endswith(".py"):
        folder, module = Path(module).expanduser().resolve().parent, Path(module).stem
    # An installed command, unlike `python`, does not look for modules in the working folder.
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return getattr(import_module(module), attribute)
    except Exception as error:
        raise LfdError(f"Cannot open the {what} {name}: {error!r}.") from error


def _from_factory(name: str) -> Robot:
    factory = import_named(name, "robot")
    try:
        return cast(Robot, factory())
    except Exception as error:
        raise LfdError(f"Cannot open the robot {name}: {error!r}.") from error
