"""A moment that every demonstration of a task shares."""

from dataclasses import dataclass

KINDS = ("grasp", "release", "contact", "dwell", "corner")


@dataclass(frozen=True)
class Keypoint:
    """A keypoint between a motion's start and its end. The steps of a skill lie between them.

    Args:
        phase: When the arm arrives.
        kind: "grasp" or "release" where a gripper closes or opens, "contact" where the arm touches
            something, "dwell" where it rests, and "corner" for any other sharp feature.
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
    def holds(self) -> bool:
        """Whether the scene fixes its place, so that it stays when the rest of the path moves."""
        return self.kind in ("grasp", "release", "contact")
