"""The mean of a placed mode, kept up with a scene that changes while the motion runs."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping

import numpy as np

from lfd.arrays import Array, read_only
from lfd.model import Mode
from lfd.model.attachments import Manipulation
from lfd.motion import Frame, quaternions, transforms
from lfd.motion.rotations import TURN
from lfd.reproduction.placing import Placer

# An object is stuck if, in this many updates, it gains less than this share of its tolerance.
_N_STEADY, _STEADY = 4, 0.1


class SceneTracker:
    """Follows each object until the robot moves it, and then steers it rather than the tool.

    Attributes:
        channels: Those of the tool's pose.
        lost: The phase to go back to, while an object that should come along does not.
    """

    def __init__(self, mode: Mode) -> None:
        self._mode, self._placer = mode, Placer.of(mode)
        self._framing, self.channels = self._placer.framing, self._placer.channels
        self._scene, self._bases = self._framing.scene.copy(), self._framing.bases
        self._left: dict[int, Array] = {}
        self._held: dict[int, Array] = {}
        self._kept: dict[int, Array] = {}
        self._distances: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=_N_STEADY))
        self._followed_after = {each.after for each in self._framing.attachments}
        self._origin = self._coefficients()  # what projection alone changes is no offset
        self._offset = read_only(np.zeros_like(mode.mean))
        self.lost: float | None = None

    def carried(self, phase: float) -> tuple[str, ...]:
        """The frames that move with the tool at a phase."""
        framing = self._framing
        moving = (each for each in framing.manipulations if each.begin <= phase < each.end)
        return tuple(framing.names[each.frame] for each in moving if len(each.held))

    def update(
        self, phase: float, frames: Mapping[str, Frame | Array], measured: Array | None = None
    ) -> Array:
        """What to add to the mode's mean; the same array as before if nothing has changed.

        Args:
            phase: Where the motion is. It may go back, to try again.
            frames: Those that are seen now, each a ``Frame`` or its ``transform``.
            measured: All channels of the robot.
        """
        framing, tool = self._framing, None
        if measured is not None and any(each.begin <= phase for each in framing.manipulations):
            points, rotations = self.channels.read(measured[None])
            tool = transforms.from_pose(points[0], rotations[0] if self.channels.oriented else None)
        before = self._scene.copy(), dict(self._left), dict(self._held)
        for known in (self._left, self._held, self._distances):
            for index in [i for i in known if phase < framing.manipulations[i].begin]:
                del known[index]
        for each in framing.manipulations:
            if each.begin <= phase and framing.attachments[each.target].twin is not None:
                self._kept.setdefault(each.target, self._bases.poses[each.target])
        self.lost = None
        for name, seen in frames.items():
            frame, pose = (
                framing.names.index(name),
                seen.transform if isinstance(seen, Frame) else seen,
            )
            own = [
                i
                for i, each in enumerate(framing.manipulations)
                if each.frame == frame and each.begin <= phase
            ]
            if not own:
                self._scene[frame] = pose
                if (drift := framing.drift[frame]).any():
                    self._scene[frame, :3, 3] += _at(drift, phase) - drift[0]
                continue
            if tool is not None:
                self._watch(own[-1], phase, pose, tool)
            if phase > framing.manipulations[own[-1]].end and own[-1] in self._followed_after:
                self._left[own[-1]] = pose
        if np.array_equal(before[0], self._scene) and all(
            map(_same, before[1:], (self._left, self._held))
        ):
            return self._offset
        self._bases = framing.find_bases(
            self._scene, near=self._bases, left=self._left, held=self._held, kept=self._kept
        )
        self._offset = read_only(self._coefficients() - self._origin)
        return self._offset

    def _is_stuck(self, index: int, pose: Array) -> bool:
        """Whether the object of a manipulation is not at its place, and comes no nearer to it."""
        each, recent = self._framing.manipulations[index], self._distances[index]
        place = self._bases.poses[each.target] @ each.placed
        recent.append(float(np.linalg.norm(transforms.origin(pose - place))))
        steady = len(recent) == recent.maxlen and recent[0] - recent[-1] < _STEADY * each.tolerance
        return steady and recent[-1] > each.tolerance

    def _watch(self, index: int, phase: float, pose: Array, tool: Array) -> None:
        """Notice that the object of a manipulation is lost, or else measure how it is held."""
        manipulations = self._framing.manipulations
        each, stuck = manipulations[index], self._is_stuck(index, pose)
        share, carried = (phase - each.begin) / (each.end - each.begin), len(each.held) > 0
        away = np.linalg.norm(transforms.origin(pose - tool)) > _at(each.reach, share)
        if carried and share <= 1:
            if away:
                self.lost = each.retry
            elif share < 1:
                typical = each.held[round(share * (len(each.held) - 1))]
                self._held[index] = self._grasp_offset(each, typical, pose, tool)
            elif stuck:  # what is held is not let go for that; it is only brought there again
                self.lost = (each.begin + each.end) / 2
        elif stuck and not carried and (away or share >= 1):
            moved_on = any(each.end < later.begin <= phase for later in manipulations)
            self.lost = self.lost if moved_on else each.retry

    def _grasp_offset(self, each: Manipulation, typical: Array, pose: Array, tool: Array) -> Array:
        """``E`` such that a tool at ``T E`` holds the object as the typical one at ``T`` does."""
        flip = self._bases.grasps[each.source]
        held = flip @ transforms.inverse(tool) @ pose
        if each.oriented:
            symmetry = self._framing.attachments[each.source].symmetry
            spun = held @ transforms.spin(symmetry.axis, symmetry.spins)
            held = spun[(spun * typical)[:, :3, :3].sum(axis=(1, 2)).argmax()]
        else:
            held = transforms.from_pose(transforms.origin(held))
        return np.asarray(typical @ transforms.inverse(held) @ flip)

    def _coefficients(self) -> Array:
        """The mean on the present bases, in the mode's own tangent space."""
        space, (mean, rotations) = self._mode.space, self._placer.mean(self._bases)
        if (index := self.channels.rotation) is not None and rotations is not None:
            # Beyond half a turn, the shortest rotation vector would jump.
            apart = quaternions.multiply(rotations, quaternions.inverse(self._placer.reference))
            apart *= np.copysign(1.0, apart[:, 3].sum())
            sine = np.sqrt(quaternions.dot(apart[:, :3], apart[:, :3])) + 1e-150
            angle = np.minimum(2 * np.arctan2(sine, apart[:, 3:]), 0.9 * TURN)
            mean[:, space.tangent(index)] = space.basis.project(apart[:, :3] * (angle / sine))
        return mean


def _at(values: Array, share: float) -> Array:
    """Values at even steps from 0 to 1, in between."""
    place = min(max(share, 0.0), 1.0) * (len(values) - 1)
    step = min(int(place), len(values) - 2)
    return np.asarray(values[step] + (place - step) * (values[step + 1] - values[step]))


def _same(old: Mapping[int, Array], new: Mapping[int, Array]) -> bool:
    return old.keys() == new.keys() and all(np.array_equal(old[key], new[key]) for key in old)
