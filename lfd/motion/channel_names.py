"""What a channel's name suggests about its kind. Where it matters, the values must confirm it."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

COMMAND_PREFIX = "sent_"
"""Before a channel's name, it marks what the robot was sent for that channel."""

_ROBOT = re.compile(r"\b(ee|tcp|tool|hand|gripper|wrist|flange|robot|arm|pos|rot|ori|quat|euler)")
_GRIPPER = re.compile(
    r"grip|grasp|finger|jaw|claw|knuckle|thumb|pinky|hand (index|middle|ring|little)|aperture"
    r"|\bopening\b"
)
_TOOL = re.compile(
    r"suction|vacuum|valve|switch|button|digital|magnet|trigger|relay|pump|laser|spray|weld|gpio"
    r"|\b(pen|hand|tool|open|closed?|d?io|do|out(put)?)\b"
)
_POSE_PART = re.compile(r"\b([pqrw]?[xyz]|qw|w|roll|pitch|yaw|pose|quat|rot|orientation)\b")
_FORCE = re.compile(
    r"\b(forces?|torques?|efforts?|wrench|tau|ft|f ext|f ?[xyz]|nm|kraft|fuerza|moments?)\b"
)
_NEWTONS = re.compile(r"[(\[]\s*[km]?N\W?m{0,2}\s*[)\]]")
_MOMENT = re.compile(r"\b[mt](?= ?[xyz]\b)")
_AXIS = r".*(?:\b|\b[a-z]|pos)([xyz])\b"
_POSITION_AXIS = r".*(?:\b|\b[pt]|pos)([xyz])\b"  # not vx, rx or qx
_JOINT = re.compile(
    r"joint|wrist|elbow|shoulder|forearm|waist|torso|hip|knee|ankle|neck|head|motor|servo|axis \d"
    r"|gantry|prismatic|\b(q|qpos|j|a) \d"
)
_DERIVATIVE = re.compile(
    r"\b(q?vel\w*|q?acc\w*|speed|twist|omega|rate|d?dot"
    r"|[vaw] ?[xyz]|v|d?d ?[xyzq]|[xyzq]dd?(ot)?)\b"
)
_PER_SECOND = re.compile(r"(m|rad|deg|°)(/|_per_)s")
_QUATERNION_PART = r".*(?:(?<![a-z])|q|quat|quaternion|orientation|rot|rotation)([xyzw])(?![a-z])"
_ROTVEC = re.compile(r"rotvec|rot(ation)? vec|axis angle|tcp pose")
_EULER = re.compile(r"euler|rpy")
_ANGLE = r"rot|rotation|rotvec|ori|orientation|euler|rpy|angles?|vec|vector"
# The part of a name that tells three angles apart, its values in order, and the forms it suggests.
_THREE_ANGLES = [
    (r"\b(roll|pitch|yaw)\b", ("roll", "pitch", "yaw"), ("euler",)),
    (r"(?:^|\b(?:pos|pose|tcp|ee|tool) )([wpr])\b", "wpr", ("euler",)),  # FANUC
    (r"(?:^|\b(?:pos|pose|tcp|ee|tool|act|ist) )([abc])\b", "abc", ("euler",)),  # KUKA, and others
    (rf"\b(?:[rw]|{_ANGLE}) ?([xyz])\b", "xyz", ("rotvec", "euler")),
    (rf"\b(?:{_ANGLE}) (\d)$", "012", ("rotvec", "euler")),
    (r"\b(?:pose|cartesian position) ([3-6])$", "345", ("rotvec", "euler")),  # with 6, a quaternion
]


class NamedAngles(NamedTuple):
    """Three columns that may be one rotation.

    Args:
        forms: Those that the names allow; none if the names do not suggest a rotation.
        certain: Whether the names settle the form and the axes.
        degrees: Where the names state the unit.
    """

    columns: tuple[int, ...]
    forms: tuple[str, ...] = ()
    certain: bool = False
    degrees: bool | None = None
    beside_position: bool = False


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """A name as lower-case words: ``obs/jointPos_2`` gives ``obs joint pos 2``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[-200:]).lower()
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced))


def is_gripper(name: str, two_state: bool) -> bool:
    """Whether a name is a gripper's opening or, for a two-state channel, any tool's switch.

    ``gripper_x`` is where the gripper is, and no opening.
    """
    text = words(name)
    named = _GRIPPER.search(text) or (two_state and _TOOL.search(text))
    return bool(named) and not _POSE_PART.search(text)


def is_joint(name: str) -> bool:
    """Whether a name is a joint's, such as ``WristRoll``, which is no part of an orientation."""
    return bool(_JOINT.search(words(name)))


def is_derivative(name: str) -> bool:
    """Whether a name, or the unit in it, may be a velocity's or an acceleration's."""
    return bool(_DERIVATIVE.search(words(name)) or _PER_SECOND.search(name))


def find_named_quaternions(
    names: Sequence[str], columns: Iterable[int]
) -> Iterator[tuple[tuple[int, ...], bool]]:
    """The x, y, z and w columns of each, and whether the names say "quaternion" outright."""
    texts = {column: names[column].lower() for column in columns}
    for stem, group in _groups(texts, _QUATERNION_PART, "xyzw"):
        yield group, bool(re.search(r"q[\W_]?\*|quat", stem))


def find_named_angles(names: Sequence[str], columns: Sequence[int]) -> Iterator[NamedAngles]:
    """Each three columns that are named like Euler angles or a rotation vector."""
    texts = {column: words(names[column]) for column in columns}
    for index, (pattern, roles, suggested) in enumerate(_THREE_ANGLES):
        for stem, group in _groups(texts, pattern, roles):
            others = [column for column in range(len(names)) if column not in group]
            places = [words(names[vector[0]]) for vector in find_vectors(names, others)]
            bare = re.sub(r"\*|\b(deg|rad)\w*", "", stem).strip()
            owned = any(place.startswith(bare) for place in places)
            needs_position = index in (1, 2) or (index == 0 and bare)
            if (is_joint(stem) and not owned) or (needs_position and not places):
                continue
            if is_derivative(re.sub(r"\bw ?\*", "", stem)) or re.search(r"\b(delta|angular)", stem):
                continue
            told = [
                form for form, rule in (("rotvec", _ROTVEC), ("euler", _EULER)) if rule.search(stem)
            ]
            certain = index < 2 or told == ["rotvec"] or "rpy" in stem
            unit = re.search(r"\b(deg|rad)", stem) or re.search("(°)", names[group[0]])
            degrees = unit[1] != "rad" if unit else None
            yield NamedAngles(group, tuple(told[:1] or suggested), certain, degrees, bool(places))


def _groups(
    texts: dict[int, str], pattern: str, *role_sets: Sequence[str]
) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Stem and columns of each full set of names that differ only in the pattern's group."""
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for column, text in texts.items():
        if found := re.search(pattern, text):
            groups[f"{text[: found.start(1)]}*{text[found.end(1) :]}"][found[1]] = column
    for stem, members in groups.items():
        for roles in role_sets:
            if set(members) == set(roles):
                yield stem, tuple(members[role] for role in roles)


def find_forces(names: Sequence[str], columns: Sequence[int]) -> list[int]:
    """The columns that are named as forces or torques.

    ``tx`` and ``mx`` count only beside ``fx``, and not where ``tx`` is a pose's translation.
    """
    texts = {column: words(names[column]) for column in columns}
    forces = [c for c in columns if _FORCE.search(texts[c]) or _NEWTONS.search(names[c])]
    known = {texts[column] for column in forces}
    moments = [c for c in columns if c not in forces and _MOMENT.sub("f", texts[c]) in known]
    others = [c for c in columns if c not in forces and c not in moments]
    is_pose = moments and any(find_named_quaternions(names, others))
    if is_pose and len(find_vectors(names, others)) < 2:  # the quaternion's x, y and z are one
        moments = [c for c in moments if not re.search(r"\bt ?[xyz]\b", texts[c])]
    return sorted(forces + moments)


def find_objects(names: Sequence[str]) -> dict[str, str]:
    """Each pose such as ``cup_x cup_y ...`` that is not the robot's: its name, and its glob."""
    stems = [n[:-1] for n in names if re.search(r".[\W_]x$", n) and f"{n[:-1]}y" in names]
    stems = [s for s in stems if not (_ROBOT.search(words(s)) or _FORCE.search(words(s + "x")))]
    stems = [s for s in stems if not (is_derivative(s + "x") or s.startswith(COMMAND_PREFIX))]
    if all(name.startswith((*stems, COMMAND_PREFIX)) for name in names):
        return {}
    return {stem[:-1]: f"{glob.escape(stem)}*" for stem in stems}


def find_positions(names: Sequence[str], columns: Iterable[int]) -> list[list[int]]:
    """Each point's columns, named by x, y and perhaps z. Bare ``x y z`` stand for themselves alone.

    Beside them, other points are objects or markers.
    """
    texts = {column: words(names[column]) for column in columns}
    points = dict(_groups(texts, _POSITION_AXIS, "xyz", "xy"))
    return [list(point) for stem, point in points.items() if stem == "*" or "*" not in points]


def find_vectors(names: Sequence[str], columns: Iterable[int]) -> list[tuple[int, ...]]:
    """Each three columns whose names differ only in being x, y and z."""
    texts = {column: words(names[column]) for column in columns}
    return [vector for _, vector in _groups(texts, _AXIS, "xyz")]
