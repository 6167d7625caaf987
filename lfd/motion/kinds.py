"""Channel kinds as text: what users declare, and what a trajectory carries.

A trajectory carries one text a channel: the kind, its role in a rotation, its unit, and a number
from the second rotation on, as in ``"switch"``, ``"angle degrees"`` or ``"quaternion w #2"``. So a
declaration survives when channels are renamed or reordered.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

from lfd.errors import LfdError, listed, unknown
from lfd.motion.rotations import ROLES

UNORDERED = ("1", "2", "3", "4")  # the roles in a rotation of unknown order

_SPELLINGS = {
    "plain": "plain|linear|continuous|position|none",
    "quaternion": "quaternions?|quat",
    "euler": "euler( angles?)?|rpy|roll pitch yaw",
    "rotvec": "rotvec|rotation vector|axis angle",
    "angle": "(wrapping |wrapped )?angles?|wrap(ping|ped)?|period(ic)?|circular",
    "switch": "switch|binary|bool(ean)?",
    "gripper": "gripper",
    "force": "forces?|torques?|wrench|efforts?",
    "derivative": "derivative|velocity|acceleration",
}
_OTHER_ROLES = {
    "quaternion": (*UNORDERED, "xyzw", "wxyz"),
    "euler": UNORDERED[:3],
    "rotvec": UNORDERED[:3],
    "switch": ("inferred",),
    "force": ("x", "y", "z"),
}
_PERIOD = re.compile(
    r"([a-z_ ]*?)[\s:=(]*(?:period)?[\s:=]*(\d+\.?\d*(?:e[-+]?\d+)?)\)?(?: ticks)?"
)
_DETAILS = (
    r"(?: (?P<axes>intrinsic|zyz))?"
    r"(?: (?P<role>[xyzw1-4]|roll|pitch|yaw|xyzw|wxyz|inferred))?"
    r"(?:(?: in)? (?P<unit>deg|rad)(?:rees?|ians?)?)?(?: #(?P<group>\d{1,4}))?"
)


class Provisional(str):
    """A kind that rests on the values seen so far, and that other demos may overturn.

    A check of one trajectory takes it as it stands. Learning examines all its demos anew.
    """


class Kind(NamedTuple):
    """A parsed kind. An empty ``unit`` is left to be found from the data."""

    form: str
    role: str = ""
    unit: str = ""
    group: int = 1
    axes: str = ""
    period: float = 0.0

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, text: str) -> "Kind":
        """Read a kind in any of its spellings."""
        found = _PERIOD.fullmatch(text.lower().strip())
        is_angle = found and re.fullmatch(f"{_SPELLINGS['angle']}|", found[1].strip())
        if found and is_angle and 0 < float(found[2]) < math.inf:
            return cls("angle", period=float(found[2]))
        words = " ".join(re.findall(r"#?[^\W_]+", text.lower()))
        for form, spelling in _SPELLINGS.items():
            if found := re.fullmatch(f"(?:{spelling}){_DETAILS}", words):
                unit = {"deg": "degrees", "rad": "radians", None: ""}[found["unit"]]
                role = found["role"] or ""
                roles = ("", *ROLES.get(form, ()), *_OTHER_ROLES.get(form, ()))
                if role in roles and (form == "euler" or not found["axes"]):
                    return cls(form, role, unit, int(found["group"] or 1), found["axes"] or "")
        raise unknown(
            "kind", text, [*_SPELLINGS, "quaternion wxyz", "euler degrees", "angle period 4096"]
        )

    def __str__(self) -> str:
        group = f"#{self.group}" if self.group > 1 else ""
        period = f"period {self.period!r}".removesuffix(".0") if self.period else ""
        return " ".join(filter(None, [self.form, self.axes, self.role, self.unit, period, group]))


def checked_kinds(kinds: Mapping[Any, str] | None, channels: Sequence[str]) -> dict[str, str]:
    """A caller's ``kinds=`` as one text a channel.

    Args:
        kinds: A key is a name, a glob, or several of them in a tuple or separated by spaces, as in
            ``{"joint_*": "angle degrees", "a b c d": "quaternion wxyz", "grip": "switch"}``.
    """
    if not isinstance(kinds, Mapping | None):
        raise LfdError(f"kinds must be a dict such as {{'gripper': 'switch'}}, not {kinds!r}.")
    given = kinds or {}
    checked = _checked(tuple((key, str(text)) for key, text in given.items()), tuple(channels))
    return checked | {name: text for name, text in given.items() if isinstance(text, Provisional)}


@lru_cache(maxsize=64)  # thousands of demos carry the same declaration
def _checked(texts: tuple[tuple[object, str], ...], channels: tuple[str, ...]) -> dict[str, str]:
    checked: dict[str, Kind] = {}
    loose: dict[Kind, list[str]] = defaultdict(list)
    for key, text in texts:
        kind, names = Kind.parse(text), list(match_channels(key, channels))
        if kind.form in ROLES and kind.role not in (*ROLES[kind.form], *UNORDERED):
            loose[kind] += names
        else:
            checked |= dict.fromkeys(names, kind)
    for kind, names in loose.items():
        for members, roles in _rotations(kind, list(dict.fromkeys(names))):
            group = 1 + max((k.group for k in checked.values() if k.form in ROLES), default=0)
            for name, role in zip(members, roles, strict=True):
                checked[name] = kind._replace(role=role, group=group)
    return {name: str(checked[name]) for name in channels if name in checked}


def mark_provisional(text: str) -> str:
    """A kind that was found, marked as provisional unless names had a part in it."""
    kind = Kind.parse(text)
    by_values = kind.form in ("plain", "angle", "derivative")
    return Provisional(text) if by_values or kind.role in ("inferred", *UNORDERED) else text


def settled(kinds: Mapping[str, str]) -> dict[str, str]:
    """The kinds that are not provisional."""
    return {name: text for name, text in kinds.items() if not isinstance(text, Provisional)}


def scale_kind(text: str, factor: float) -> str:
    """The kind of a channel that is multiplied by a factor. An unusual unit must be found anew."""
    kind = Kind.parse(text)
    conversions = {"degrees": math.degrees(1), "radians": math.radians(1)}
    units = (
        unit for unit, each in conversions.items() if math.isclose(abs(factor), each, rel_tol=1e-2)
    )
    unit = kind.unit if abs(factor) == 1 else next(units, "") if kind.unit else ""
    return str(kind._replace(unit=unit, period=kind.period * abs(factor)))


def match_channels(key: object, channels: Sequence[str]) -> Iterator[str]:
    """The channels that a name, a glob, or several in a tuple or a text stand for."""
    if key in channels:
        yield str(key)
        return
    parts = key if isinstance(key, tuple) else str(key).replace(",", " ").split() or [""]
    for part in map(str, parts):
        names = [part] if part in channels else [c for c in channels if fnmatchcase(c, part)]
        if not names:
            raise unknown("channel", part, channels)
        yield from names


def _rotations(kind: Kind, names: list[str]) -> Iterator[tuple[list[str], Sequence[str]]]:
    """The names, one rotation at a time, with the role of each."""
    roles = ROLES[kind.form]
    if len(names) % len(roles):
        raise LfdError(
            f"kinds marks {len(names)} channels as {kind.form} ({listed(names)}), but one such "
            f"rotation takes {len(roles)}. Name all of its channels."
        )
    for start in range(0, len(names), len(roles)):
        members = names[start : start + len(roles)]
        named = [next((r for r in roles if name.lower().endswith(r)), "") for name in members]
        if kind.role:
            yield members, tuple(kind.role)
        elif set(named) == set(roles):
            yield members, named
        else:
            yield members, UNORDERED if kind.form == "quaternion" else roles
