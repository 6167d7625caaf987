"""What a channel's name suggests about its kind. Where it matters, the values must confirm it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

_GRIPPER = re.compile(r"grip|grasp|finger|jaw|claw|knuckle")
_TOOL = re.compile(
    r"suction|vacuum|valve|switch|button|digital|magnet|trigger|\b(pen|hand|open|closed?)\b"
)
_POSE_PART = re.compile(r"\b([pqrw]?[xyz]|qw|w|roll|pitch|yaw|pose|quat|rot|orientation)\b")
_FORCE = re.compile(r"\b(forces?|torques?|efforts?|wrench|tau|ft|f ext|f ?[xyz]|nm)\b")
_NEWTONS = re.compile(r"[(\[]\s*[km]?N\W?m{0,2}\s*[)\]]")
_MOMENT = re.compile(r"\b[mt](?= ?[xyz]\b)")
_AXIS = re.compile(r"(.*(?:\b|\b[a-z]))([xyz])\b(.*)")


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


def find_forces(names: Sequence[str], columns: Sequence[int]) -> list[int]:
    """The columns that are named as forces or torques.

    ``tx`` and ``mx`` count only beside ``fx`` and another x, since ``tx`` is also a translation.
    """
    texts = {column: words(names[column]) for column in columns}
    forces = [c for c in columns if _FORCE.search(texts[c]) or _NEWTONS.search(names[c])]
    known = {texts[column] for column in forces}
    moments = [c for c in columns if c not in forces and _MOMENT.sub("f", texts[c]) in known]
    others = [c for c in columns if c not in forces and c not in moments]
    if any(texts[c].startswith("q") and _AXIS.match(texts[c]) for c in others) and not any(
        not texts[vector[0]].startswith("q") for vector in find_vectors(names, others)
    ):
        moments = [c for c in moments if not re.search(r"\bt ?[xyz]\b", texts[c])]
    return sorted(forces + moments)


def find_vectors(names: Sequence[str], columns: Iterable[int]) -> list[tuple[int, ...]]:
    """Each three columns whose names differ only in being x, y and z."""
    sets: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for column in columns:
        if found := _AXIS.fullmatch(words(names[column])):
            sets[found[1], found[3]][found[2]] = column
    return [tuple(axes[axis] for axis in "xyz") for axes in sets.values() if len(axes) == 3]
