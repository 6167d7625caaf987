"""Joint limits from a URDF, an MJCF, or the ``joint_limits.yaml`` of MoveIt or UR."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from lfd.errors import LfdError, unknown, warn
from lfd.files import PathLike, as_path
from lfd.safe_yaml import read_yaml

MAX_URDF_BYTES = 16 * 1024**2

# For each flag has_..._limits, the keys that it switches and the limits that they set.
_KEYS = {
    "position": {"min_position": "lower", "max_position": "upper"},
    "soft": {"soft_lower_limit": "lower", "soft_upper_limit": "upper"},
    "velocity": {"max_velocity": "velocity", "min_velocity": "velocity"},
    "acceleration": {"max_acceleration": "acceleration", "min_acceleration": "acceleration"},
    "deceleration": {"max_deceleration": "acceleration"},
    "jerk": {"max_jerk": "jerk"},
    "effort": {},
}
_KNOWN = [
    *(key for keys in _KEYS.values() for key in keys),
    *(f"has_{flag}_limits" for flag in _KEYS),
    *("max_effort", "k_position", "k_velocity"),  # none bounds a motion
    "angle_wraparound",
]
_ATTRIBUTES = {name: name for name in ("velocity", "acceleration", "jerk")} | {
    "deceleration": "acceleration"
}
_SIDES = {"min": "lower", "max": "upper"}
# Widely copied xacro files lack the $ of ${-2*pi}, so expanding them leaves this.
_MULTIPLE_OF_PI = re.compile(r"\{(-?)(?:(\d+(?:\.\d+)?)\*)?pi(?:/([1-9]\d{0,2}))?\}")


class _Entry(NamedTuple):
    joint: str
    limit: str
    value: float


def read_limits(paths: Sequence[PathLike]) -> dict[str, dict[str, float]]:
    """The tightest value of each limit in the files, by limit and then by joint.

    Continuous joints are listed under that word.
    """
    if not paths:
        raise LfdError("Limits.from_file needs a path: a URDF, MJCF or joint_limits.yaml.")
    limits: dict[str, dict[str, float]] = {}
    for path in paths:
        entries = _read(path)
        if all(entry.limit == "continuous" for entry in entries):
            raise LfdError(f"{path} sets no joint limit.")
        for joint, limit, value in entries:
            table, tightest = limits.setdefault(limit, {}), max if limit == "lower" else min
            table[joint] = tightest(table.get(joint, value), value)
    return limits


def is_description(path: PathLike) -> bool:
    """Whether a file is named as a URDF or an MJCF. Its root element says which."""
    return Path(str(path)).suffix.lower() in (".urdf", ".xml", ".mjcf")


def has_shapes(path: PathLike) -> bool:
    """Whether a description may have collision shapes."""
    root = read_xml(path)
    return root.tag == "mujoco" or root.find("{*}link/{*}collision") is not None


def _read(path: PathLike) -> list[_Entry]:
    if Path(str(path)).suffix.lower() in (".yaml", ".yml"):
        return list(_yaml(path))
    if not is_description(path):
        raise LfdError(
            f"Cannot read limits from {path}: give a .urdf, an MJCF or a joint_limits.yaml, each "
            "as its own argument. Expand a xacro file first: xacro robot.urdf.xacro > robot.urdf."
        )
    root = read_xml(path)
    if root.tag == "mujoco":
        return list(_mjcf(path))
    return [*_urdf(root, path), *_ros2_control(root, path)]


def _mjcf(path: PathLike) -> Iterator[_Entry]:
    """Only MuJoCo's compiler knows what the includes, defaults and angle units add up to."""
    from lfd.constraints.mjcf import joint_limits, mujoco

    try:
        model = mujoco.MjModel.from_xml_path(str(as_path(path)))
    except (ValueError, mujoco.FatalError) as error:
        raise LfdError(f"{path} cannot be read as an MJCF: {str(error).strip()}") from error
    for limit, table in joint_limits(model).items():
        yield from (_Entry(joint, limit, value) for joint, value in table.items())


def _ros2_control(root: ElementTree.Element, path: PathLike) -> Iterator[_Entry]:
    """The bounds of the command interfaces. They can only tighten a joint's own limits."""
    for joint in root.iterfind("{*}ros2_control/{*}joint"):
        name = joint.get("name", "")
        for interface in joint.iterfind("{*}command_interface"):
            kind = interface.get("name", "").strip().lower()
            switches = (*joint.iterfind("{*}limits"), *interface.iterfind("{*}limits"))
            if any(switch.get("enable", "").strip().lower() == "false" for switch in switches):
                continue
            for param in interface.iterfind("{*}param"):
                key = param.get("name", "").strip().lower()
                if key in _SIDES and kind in ("position", *_ATTRIBUTES):
                    where = f"{path}, <ros2_control> joint {name}, {kind} {key}"
                    entry = _entry(name, _ATTRIBUTES.get(kind, _SIDES[key]), param.text, where)
                    if entry.value or kind == "position":
                        yield entry


def _urdf(root: ElementTree.Element, path: PathLike) -> Iterator[_Entry]:
    for joint in root.iterfind("{*}joint"):
        name, kind = joint.get("name", ""), joint.get("type", "").strip().lower()
        where = f"{path}, joint {name}"
        if kind in ("fixed", "floating", "planar"):
            continue
        if kind not in ("revolute", "prismatic", "continuous"):
            raise LfdError(f"{where}: the type {kind!r} is not one of URDF's.")
        given = {
            key: value
            for tag in ("limit", "safety_controller")
            for element in joint.iterfind("{*}" + tag)
            for key, value in element.items()
        }
        keys = dict(_ATTRIBUTES)
        if kind == "continuous":
            yield _Entry(name, kind, 1.0)
        else:
            keys |= {"lower": "lower", "upper": "upper"} | _KEYS["soft"]
            if given.keys() & {"lower", "upper"}:
                given = {"lower": "0", "upper": "0"} | given  # URDF's defaults
            else:
                warn(f"{where}: it is {kind}, but has no lower and no upper limit.")
        for key in keys.keys() & given.keys():
            entry = _entry(name, keys[key], given[key], f"{where}, {key}")
            if entry.value or key not in _ATTRIBUTES:
                yield entry
            else:  # what CAD exporters write for a limit that nobody filled in
                warn(f"{where}: {key} is 0, which is taken as no {key} limit.")


def read_xml(path: PathLike) -> ElementTree.Element:
    """The root element of a URDF or an MJCF."""
    try:
        with as_path(path).open("rb") as file:
            text = file.read(MAX_URDF_BYTES + 1)
        if len(text) > MAX_URDF_BYTES:
            raise LfdError(f"{path} is larger than the {MAX_URDF_BYTES:,} bytes of a URDF.")
        return ElementTree.fromstring(text.lstrip())
    except OSError as error:
        raise LfdError(f"Cannot read {path}: {error.strerror}.") from error
    except (ElementTree.ParseError, ValueError, LookupError, RuntimeError) as error:
        raise LfdError(f"{path} is not a well-formed URDF or MJCF: {error}.") from error


def _yaml(path: PathLike) -> Iterator[_Entry]:
    data = read_yaml(path, tags={"!degrees": math.radians, "!radians": float})
    tables = list(_tables(data, path))
    if not tables:
        raise LfdError(f"{path} has no joint_limits: section, as MoveIt's and UR's files have.")
    for key, factor in data.items():
        if key.endswith("_scaling_factor") and factor != 1:
            warn(
                f"{path}: {key} is a default for MoveIt's requests and no limit, so it is not "
                "applied. For a slower motion, give a duration or add tighter limits."
            )
    for table in tables:
        for joint, given in table.items():
            if isinstance(given, Mapping):
                yield from _joint(joint, given, f"{path}, joint {joint}")
            elif not joint.endswith("_scaling_factor"):
                raise LfdError(f"{path}: {joint} must hold keys such as max_velocity, indented.")


def _tables(data: object, path: PathLike) -> Iterator[Mapping[str, Any]]:
    """Every ``joint_limits`` section; a ROS 2 parameter file nests it under a node's name."""
    for key, value in data.items() if isinstance(data, Mapping) else ():
        if key.lower() == "joint_limits" and isinstance(value, Mapping):
            yield value
        elif key.lower() in _KNOWN:
            raise LfdError(f"{path}: {key} stands outside the joint_limits: section; indent it.")
        else:
            yield from _tables(value, path)


def _joint(joint: str, given: Mapping[str, Any], where: str) -> Iterator[_Entry]:
    given = {key.lower(): value for key, value in given.items()}
    for key in given:
        if key not in _KNOWN:
            raise LfdError(f"{where}: {unknown('key', key, _KNOWN)}")
    if given.get("angle_wraparound", False) not in (True, False):
        raise LfdError(f"{where}: angle_wraparound must be true or false.")
    if given.get("angle_wraparound"):
        yield _Entry(joint, "continuous", 1.0)
    for kind, keys in _KEYS.items():
        flag = f"has_{kind}_limits"
        enabled = given.get(flag, "unsaid")
        if flag in given and enabled not in (True, False):
            raise LfdError(f"{where}: {flag} must be true or false, not {enabled!r}.")
        present = [key for key in keys if key in given and enabled]
        if flag in given and enabled and keys and not present:
            raise LfdError(f"{where}: {flag} is true, but {next(iter(keys))} is missing.")
        for key in present:
            entry = _entry(joint, keys[key], given[key], f"{where}, {key}")
            if entry.limit in _ATTRIBUTES and not entry.value:
                raise LfdError(f"{where}: {key} is 0. Give the limit, or set {flag}: false.")
            yield entry


def _entry(joint: str, limit: str, text: Any, where: str) -> _Entry:
    if found := _MULTIPLE_OF_PI.fullmatch(str(text).replace(" ", "")):
        sign, times, over = found.groups()
        text = float(sign + (times or "1")) * math.pi / int(over or 1)
    try:
        value = math.nan if isinstance(text, bool) else float(text)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if math.isnan(value):
        hint = "Expand the xacro first" if "$" in str(text) else "Write one such as 1.5"
        raise LfdError(f"{where}: {text!r:.40} is not a number. {hint}.")
    return _Entry(joint, limit, abs(value) if limit in _ATTRIBUTES else value)
