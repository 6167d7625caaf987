"""How each step of a skill is attached to a frame, and where that puts it in a scene.

A step's tool pose is ``base @ local(phase) @ grasp``. The base is a frame's pose, spun about one
of its axes if the task has a symmetry; the grasp offset makes up for how an object is held.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array
from lfd.motion import quaternions, transforms
from lfd.motion.transforms import IDENTITY

WORLD = -1
"""In place of a frame's index: the world, which no scene moves."""

_BEAM = 8  # the cheapest choices among symmetric poses that are followed on to the next step


class Symmetry(NamedTuple):
    """The rotations about one axis of a frame that leave a step as good as it was.

    Args:
        axis: 0, 1 or 2.
        spins: The angles to choose from, as the four of a cube.
        facing: The index of a frame. The step turns with the line towards it.
        free: If any angle will do, as for a cup: the axis of the previous step's base to face.
        flip: The axis of the tool about which half a turn changes nothing, as with two fingers.
    """

    axis: int = 2
    spins: tuple[float, ...] = (0.0,)
    facing: int | None = None
    free: int | None = None
    flip: int | None = None

    def aim(self, pose: Array, scene: Array, previous: Array) -> Array:
        """The spin that ``facing`` or ``free`` asks of a frame's pose; all may be batched.

        Args:
            scene: Shape (..., n_frames, 4, 4).
            previous: The base of the step before.
        """
        if self.facing is not None:
            direction = transforms.origin(scene[..., self.facing, :, :] - pose)
        elif self.free is not None:
            direction = previous[..., :3, self.free]
        else:
            return IDENTITY
        return transforms.about_axis(self.axis, transforms.azimuth(pose, self.axis, direction))

    @property
    def flips(self) -> list[Array]:
        """The equivalent grasp offsets."""
        return (
            [IDENTITY] if self.flip is None else [IDENTITY, transforms.about_axis(self.flip, np.pi)]
        )


class Attachment(NamedTuple):
    """A frame, for as long as some steps follow it.

    Args:
        frame: Its index in the scene, or ``WORLD``.
        after: The index of the manipulation that last left it where it is, if any.
        carrying: The index of the manipulation whose object the tool holds meanwhile, if any.
        tool: The tool's typical pose on the base, where it comes to act.
        twin: The index of an attachment that this one repeats, for the end of a manipulation. On
            a second try that one follows the object, and this one keeps the end where it was.
    """

    frame: int
    after: int | None = None
    carrying: int | None = None
    symmetry: Symmetry = Symmetry()
    tool: Array = IDENTITY
    twin: int | None = None


class Manipulation(NamedTuple):
    """A stretch of phase in which the robot moves an object, by carrying it or by pushing it.

    Args:
        source: The index of the attachment to the object where it stood.
        target: Likewise, of the one that it is brought to.
        retry: The phase to go back to if the object is lost.
        placed: Where it is left, on the target's base.
        tolerance: How far from there it may come to rest; beyond that, it is lost too.
        reach: At even steps of the stretch, the distance from the tool beyond which it is lost.
        held: At the same steps, its typical pose in the tool's axes. Empty if it is not carried.
        oriented: Whether the rotation in ``held`` counts.
    """

    frame: int
    begin: float
    end: float
    retry: float
    source: int
    target: int
    placed: Array
    tolerance: float
    reach: Array
    held: Array
    oriented: bool

    @property
    def is_carried(self) -> bool:
        """Whether the gripper holds the object."""
        return len(self.held) > 0


class ObservedPoses(NamedTuple):
    """What a running motion has seen, and what takes the place of the typical transforms.

    Args:
        left: Where the object of a manipulation was left, by that manipulation's index.
        held: Its grasp offset, likewise.
        kept: The base of a twin on the first try, by the twin's index.
    """

    left: dict[int, Array]
    held: dict[int, Array]
    kept: dict[int, Array]


class Bases(NamedTuple):
    """The base and the grasp offset of each attachment, both of shape (n_attachments, 4, 4)."""

    poses: Array
    grasps: Array


class _Choice(NamedTuple):
    """The attachments so far, and where the last leaves the tool, turned by ``wound`` in all."""

    cost: float
    poses: list[Array]
    grasps: list[Array]
    tool: Array
    wound: Array


def find_bases(
    attachments: Sequence[Attachment],
    manipulations: Sequence[Manipulation],
    scene: Array,
    oriented: bool,
    observed: ObservedPoses | None = None,
    near: Bases | None = None,
) -> Bases:
    """The bases in a scene (n_frames, 4, 4). Among symmetric ones, those that turn the tool least.

    Args:
        oriented: Whether the tool has an orientation. If not, the shortest way counts instead.
        near: Bases to stay closest to instead, so that a running motion keeps its choices.
    """
    left, held, kept = observed or ObservedPoses({}, {}, {})
    beam = [_Choice(0.0, [], [], IDENTITY, np.zeros(3))]
    choosing = any(len(a.symmetry.spins) > 1 or a.symmetry.flip is not None for a in attachments)
    for index, (frame, after, carrying, symmetry, local, twin) in enumerate(attachments):
        grown = []
        for cost, poses, grasps, last, wound in beam:
            if twin is not None:
                pose = kept.get(index, poses[twin])
                grown.append(_Choice(cost, [*poses, pose], [*grasps, grasps[twin]], last, wound))
                continue
            pose, grasp = IDENTITY if frame == WORLD else scene[frame], IDENTITY
            if after is not None:
                brought = manipulations[after]
                pose = left.get(after, poses[brought.target] @ brought.placed)
            if carrying is not None:
                grasp = held.get(carrying, grasps[manipulations[carrying].source])
            pose = pose @ symmetry.aim(pose, scene, poses[-1] if poses else IDENTITY)
            if not choosing:
                grown.append(_Choice(cost, [*poses, pose], [*grasps, grasp], last, wound))
                continue
            if near:
                last, wound = near.poses[index] @ local @ near.grasps[index], 0 * wound
            spun = pose @ transforms.about_axis(symmetry.axis, symmetry.spins)
            for base, flip in product(spun, symmetry.flips):
                tool = base @ local @ (offset := grasp @ flip)
                step = _step(last, tool, oriented) if poses or near else 0 * wound
                total = cost + step @ step + oriented * (wound + step) @ (wound + step)
                grown.append(
                    _Choice(float(total), [*poses, base], [*grasps, offset], tool, wound + step)
                )
        beam = sorted(grown, key=lambda choice: choice.cost)[: 1 if near else _BEAM]
    return Bases(np.array(beam[0].poses), np.array(beam[0].grasps))


def _step(before: Array, after: Array, oriented: bool) -> Array:
    """The rotation vector from one tool pose to the next, or else the translation."""
    if not oriented:
        return transforms.origin(after - before)
    return quaternions.log(quaternions.from_matrix(after[:3, :3] @ before[:3, :3].T))
