"""A moment that every demonstration of a task shares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

from lfd.arrays import as_list
from lfd.errors import LfdError, Option, unknown

KINDS = ("grasp", "release", "contact", "dwell", "corner", "entry", "exit")


@dataclass(frozen=True)
class Keypoint:
    """A keypoint between a motion's start and its end. The steps of a skill lie between them.

    Args:
        phase: When the arm arrives.
        kind: "grasp" or "release" where a gripper closes or opens, "contact" where the arm touches
            something, "dwell" where it rests, and "corner" for any other sharp feature. A
            repeating step is joined at its "entry" and left at its "exit".
        frame: The name of the frame that it follows, if any.
        until: The phase at which the arm goes on. Left out, it is ``phase``.
        channels: The gripper's channels for a grasp or a release, and the force's for a contact.
    """

    phase: float
    kind: str = "dwell"
    frame: str | None = None
    until: float = 0.0
    channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "until", max(self.until, self.phase))

    @property
    def middle(self) -> float:
        """The phase that stands for its place; at its edges, the arm may still creep."""
        return (self.phase + self.until) / 2

    @property
    def holds(self) -> bool:
        """Whether the scene fixes its place, so that it stays when the rest of the path moves."""
        return self.kind in ("grasp", "release", "contact", "entry", "exit")


Keypoints: TypeAlias = str | Iterable[Keypoint | Mapping[str, Any] | float | str] | None


def parse_keypoints(given: Keypoints) -> tuple[Keypoint | str, ...]:
    """A caller's ``keypoints`` as the keypoints to set, and the kinds of found ones to keep."""
    if given is None or given is True:  # type: ignore[comparison-overlap]
        return KINDS
    items = [] if given is False else as_list(given)  # type: ignore[comparison-overlap]
    return tuple(each for item in items for each in _parse_item(item))


def override_keypoints(
    found: Iterable[Keypoint], chosen: tuple[Keypoint | str, ...]
) -> tuple[Keypoint, ...]:
    """Those that the caller sets, and the found ones of the chosen kinds that lie elsewhere."""
    own = [each for each in chosen if isinstance(each, Keypoint)]
    kept = [
        each
        for each in found
        if each.kind in chosen and all(o.until < each.phase or o.phase > each.until for o in own)
    ]
    return tuple(sorted(own + kept, key=lambda keypoint: keypoint.phase))


def _parse_item(item: Any) -> tuple[Keypoint | str, ...]:
    if isinstance(item, str):
        name, _, phase = item.strip().lower().replace("@", "=").partition("=")
        if name in ("auto", "none") and not phase:
            return KINDS * (name == "auto")
        if not phase and not name[:1].isdigit() and not name.startswith("."):
            if name not in KINDS:
                raise unknown("kind of keypoint", item, [*KINDS, "auto", "none"])
            return (name,)
        item = {"kind": name, "phase": phase} if phase else name
    try:
        if isinstance(item, Mapping):
            numbers = {key: float(item[key]) for key in ("phase", "until") if key in item}
            item = Keypoint(**{"kind": "contact", **item, **numbers})
        elif isinstance(item, Real | str):
            item = Keypoint(float(item), "contact")
        keypoint = replace(item, channels=tuple(item.channels))
    except (TypeError, ValueError, AttributeError):
        keypoint = None
    if not isinstance(keypoint, Keypoint) or not 0 <= keypoint.phase <= keypoint.until <= 1:
        raise LfdError(
            f"{item!r:.80} is no keypoint. Give phases from 0 to 1, or kinds to keep, as in ",
            Option("keypoints", ["grasp", 0.6]),
            ".",
        )
    if keypoint.kind not in KINDS:
        raise unknown("kind of keypoint", keypoint.kind, KINDS)
    return (keypoint,)
