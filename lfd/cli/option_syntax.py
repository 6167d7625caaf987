"""The short spellings of options, turned into the plain data that a config would hold.

Every option also takes YAML, as in ``--via '{phase: 0.5, position: {z: 0.4}}'``.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from lfd.errors import LfdError
from lfd.safe_yaml import parse_yaml

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_WHEN = rf"(?P<when>{_NUMBER})\s*(?P<unit>s|%)?"
_WHEN_FIRST, _WHEN_LAST = re.compile(rf"@?{_WHEN}\s*:"), re.compile(rf"@\s*{_WHEN}$")
_VIA_KEYS = ("phase", "time", "at", "cycle", "position", "velocity", "std")


def names(words: Sequence[str], _option: str = "") -> list[str]:
    """``x,y``, ``x y`` as two words, or ``[x, y]``."""
    text = ",".join(words).strip()
    if text.startswith("[") and text.endswith("]") and text.count("[") == 1:
        text = text[1:-1]
    return [name.strip(" '\"") for name in text.split(",") if name.strip()]


def renaming(words: Sequence[str], option: str) -> Any:
    """New names as a list, or ``old=new`` pairs."""
    by_name = any("=" in word or "{" in word for word in words)
    return settings(words, option) if by_name else names(words)


def settings(words: Sequence[str], option: str) -> Any:
    """``1``, ``1,2``, ``x=1,y=2``, or ``a=1,2,b.x=3`` for ``{a: [1, 2], b: {x: 3}}``."""
    text = " ".join(words).strip()
    if text.startswith("{"):
        # YAML wants a space after a bare key, which people leave out to spare the shell's quotes.
        return parse_yaml(re.sub(r"(?<=[{,])(\s*\w+):(?=[-+.\d{\[])", r"\1: ", text), option)
    pairs = _pairs(text, option)
    if "" not in pairs:
        return pairs
    if len(pairs) > 1:
        raise LfdError(f"{option} {text}: name every value, as in x=0.1,y=0.2, or none of them.")
    return pairs[""]


def grouped(data: Any, keys: Sequence[str], option: str) -> Any:
    """``{"velocity.z": 1}`` as ``{"velocity": {"z": 1}}``, for the given keys."""
    if not isinstance(data, dict):
        return data
    nested: dict[str, Any] = {}
    for name, value in data.items():
        key, _, channel = name.partition(".")
        if key in keys and channel:
            if key in data:
                raise LfdError(f"{option} gives {key} both as a whole and by channel.")
            nested.setdefault(key, {})[channel] = value
        else:
            nested[name] = value
    return nested


def via_points(words: Sequence[str]) -> list[Any]:
    """``phase=0.5,z=0.4``; or ``0.5:z=0.4`` and ``z=0.4@0.5``, with ``2s`` for a time.

    ``at=grasp,z=0.1`` names a keypoint, and ``at=grasp2`` the second of its kind.
    ``cycle=3`` or ``cycle=each`` puts the point in a repeating step.

    Words make up one point, until one begins with a moment and a colon.
    """
    starts = [n for n, word in enumerate(words) if n == 0 or _WHEN_FIRST.match(word.strip())]
    return [_via_point(" ".join(words[a:b]).strip()) for a, b in pairwise([*starts, len(words)])]


def _via_point(given: str) -> Any:
    text, when = given, {}
    short = _WHEN_FIRST.match(text) or _WHEN_LAST.search(text)
    if short:
        value = float(short["when"]) / (100 if short["unit"] == "%" else 1)
        when = {"time" if short["unit"] == "s" else "phase": value}
        text = text[: short.start()] + text[short.end() :]
    data = settings([text], "--via")
    if not isinstance(data, dict):
        return {**when, "position": data}
    if when and data.keys() & {"phase", "time", "at"}:
        raise LfdError(f"--via {given} says twice when it applies.")
    if isinstance(at := data.get("at"), list | float):  # a kind and its number, or an index
        words = at if isinstance(at, list) else [at]
        data["at"] = " ".join(str(word).removesuffix(".0") for word in words)
    if "position" not in data:
        data = {
            key if key.partition(".")[0] in _VIA_KEYS else f"position.{key}": value
            for key, value in data.items()
        }
    return {**when, **grouped(data, _VIA_KEYS, "--via")}


def poses(words: Sequence[str], option: str = "--frames") -> Any:
    """``cup=0.5,0.3``, and ``cup.rotation=1.57`` or ``cup.qx=0,cup.qy=0,cup.qz=1,cup.qw=0``."""
    data = settings(words, option)
    if not isinstance(data, dict) or words[0].strip().startswith("{"):
        return data
    scene: dict[str, dict[str, Any]] = {}
    for key, value in data.items():
        found = re.fullmatch(r"(.+)\.(?:(origin|rotation)|(q[xyzw]))", key)
        name, whole, part = found.groups() if found else (key, "origin", None)
        scene.setdefault(name, {})[whole or f"rotation.{part}"] = value
    return {name: grouped(pose, ["rotation"], option) for name, pose in scene.items()}


def _pairs(text: str, option: str) -> dict[str, Any]:
    """The values that follow each ``key=``; those before any key are under ``""``."""
    if "=" not in text:
        text = re.sub(r":(?=\s*[-+.\d\[(])", "=", text)
    text = re.sub(r"\s*=\s*[\[(]?\s*(?=\S)", "=", text)
    found: dict[str, list[Any]] = {}
    key = ""
    for word in re.findall(r"[^\s,;]+", text):
        name, equals, value = word.rpartition("=")
        if equals:
            if name in found:
                raise LfdError(f"{option} {text} gives {name} twice.")
            key = name
        value = value.strip("[]()")
        values = found.setdefault(key, [])
        if value:
            values.append(float(value) if re.fullmatch(rf"{_NUMBER}|[-+]?inf", value) else value)
    pairs = {key: values[0] if len(values) == 1 else values for key, values in found.items()}
    return pairs or {"": []}
