"""The mean of a placed mode, kept up with a scene that changes while the motion runs."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lfd.arrays import Array, read_only
from lfd.model import Mode
from lfd.model.attachments import Manipulation, ObservedPoses
from lfd.motion import Frame, quaternions, transforms
from lfd.motion.rotations import TURN
from lfd.reproduction.placing import Placer

# Shares of the tolerance on where an object is left:
_STEADY = 0.05  # one that gains less than this in _N_STEADY updates has stopped
_SHORT = 0.15  # one that stops further off at the very end is pushed on
_FURTHEST = 2.0  # by at most so much
_N_STEADY = 4
_MOST_PUSHES = 4
_AT_THE_END = 0.9  # of phase: a manipulation that lasts until then lasts until the end
_TOOL_TOLERANCE = 0.02  # of the motion's size: likewise for the tool, if no object is moved


@dataclass
class _Progress:
    """What has been seen of one try at a manipulation.

    Args:
        distances: Of the object from its place, at the last updates.
        pushed: How far the end has been shifted to bring it there, in ``n_pushes`` steps.
    """

    distances: deque[float] = field(default_factory=lambda: deque(maxlen=_N_STEADY))
    pushed: Array = field(default_factory=lambda: np.zeros(3))
    n_pushes: int = 0

    def has_stopped(self, distance: float) -> bool:
        """Take note of a distance. Returns whether it has ceased to shrink."""
        self.distances.append(distance)
        return len(self.distances) == _N_STEADY and self.distances[0] - distance < _STEADY

    def push_on(self, miss: Array, furthest: float) -> None:
        """Shift the end by what the object fell short, and watch it anew."""
        self.pushed = _clip(self.pushed + miss, furthest)
        self.n_pushes += 1
        self.distances.clear()
        self.distances.append(np.inf)


class SceneTracker:
    """Follows each object until the robot moves it, and then steers it rather than the tool.

    Attributes:
        channels: Those of the tool's pose.
        lost: The phase to go back to, while an object does not come along or is left short.
        is_settling: Whether the motion has ended, and its object is still on the way to its place.
    """

    def __init__(self, mode: Mode) -> None:
        self._mode, self._placer = mode, Placer.of(mode)
        self._framing, self.channels = self._placer.framing, self._placer.channels
        self._scene, self._bases = self._framing.scene.copy(), self._framing.bases
        self._observed, self._progress = ObservedPoses({}, {}, {}), dict[int, _Progress]()
        self._followed_after = {each.after for each in self._framing.attachments}
        # The spin of a round object is of no account, and if it rocks the tool is not to tilt.
        self._round = {a.frame for a in self._framing.attachments if a.symmetry.free is not None}
        self._round &= {each.frame for each in self._framing.manipulations}
        self._end, self._corrections = _Progress(), np.zeros((len(self._bases.poses), 3))
        self._misses: dict[int, Array] = {}  # the tool's, by the source that it was approaching
        self._origin = self._coefficients()  # what projection alone changes is no offset
        self._offset, self._state = read_only(np.zeros_like(mode.mean)), self._snapshot()
        self.lost: float | None = None
        self.is_settling = False

    def update(
        self,
        phase: float,
        frames: Mapping[str, Frame | Array],
        measured: Array | None = None,
        late: Mapping[str, Array] | None = None,
        sent: Array | None = None,
    ) -> Array:
        """What to add to the mode's mean; the same array as before if nothing has changed.

        Args:
            phase: Where the motion is. It may go back, to try again.
            frames: Those that are seen now, each a ``Frame`` or its ``transform``.
            measured: All channels of the robot.
            late: The frames with no allowance for a camera's latency, if ``frames`` have one. An
                object counts as lost only if it is so in both.
            sent: The set-point of all channels.
        """
        framing, latest, tool = self._framing, self._advance(phase), None
        if measured is not None and latest:
            (point,), (rotation,) = self.channels.read(measured[None])
            tool = transforms.from_pose(point, rotation if self.channels.oriented else None)
        self.lost, self.is_settling = None, False
        if measured is not None and sent is not None:
            self._watch_tool(phase, sent - measured)
        for name, seen in frames.items():
            frame = framing.names.index(name)
            pose = seen.transform if isinstance(seen, Frame) else seen
            if (index := latest.get(frame)) is None:
                columns = slice(3 if frame in self._round else 0, None)
                self._scene[frame, :, columns] = pose[:, columns]
                if (drift := framing.drift[frame]).any():
                    self._scene[frame, :3, 3] += _at(drift, phase) - drift[0]
                continue
            if tool is not None:
                self._watch(index, phase, pose, tool, late[name] if late else pose)
            if phase > framing.manipulations[index].end and index in self._followed_after:
                self._observed.left[index] = pose
        if (state := self._snapshot()) != self._state:
            self._state = state
            self._bases = framing.find_bases(self._scene, self._observed, self._bases)
            self._offset = read_only(self._coefficients() - self._origin)
        return self._offset

    def _advance(self, phase: float) -> dict[int, int]:
        """Each frame's last manipulation that has begun. What was seen of later ones is dropped."""
        latest = {}
        for index, each in enumerate(self._framing.manipulations):
            if phase < each.begin:
                if index in self._progress:  # the next try makes up for the tool's error in this
                    miss = self._misses.pop(each.source, np.zeros(3))
                    self._corrections[each.source] = _clip(miss, _FURTHEST * each.tolerance)
                for known in (self._observed.left, self._observed.held, self._progress):
                    known.pop(index, None)
                continue
            latest[each.frame] = index
            if index not in self._progress:
                self._progress[index] = _Progress()
                if self._framing.attachments[each.target].twin is not None:
                    self._observed.kept.setdefault(each.target, self._bases.poses[each.target])
        return latest

    def _snapshot(self) -> bytes:
        seen = [pose for known in self._observed for pose in known.values()]
        pushes = [each.pushed for each in self._progress.values() if each.n_pushes]
        shifts = self._end.pushed, self._corrections
        return b"".join(each.tobytes() for each in (self._scene, *seen, *pushes, *shifts))

    def _watch_tool(self, phase: float, behind: Array) -> None:
        """Measure how far the tool is from where the same command took it in the demos.

        A compliant arm sags and lags differently in another place. As in hybrid force/position
        control, only the error across its approach or its pressing is made up for.
        """
        mode, position, manipulations = (
            self._mode,
            self._placer.position,
            self._framing.manipulations,
        )
        if mode.lead is None:
            return
        lead = mode.basis.evaluate(mode.lead, np.array([phase]))[0, position]
        error = behind[list(self.channels.position)] - lead
        for each in manipulations:
            if each.retry <= phase <= (contact := self._contact(each)):
                last_stretch = np.array([(each.retry + contact) / 2, contact])
                points = mode.basis.evaluate(mode.mean + self._offset - mode.lead, last_stretch)
                self._misses[each.source] = _across(error, (points[1] - points[0])[position])
        if phase == 1 and not manipulations and not self._end.n_pushes:
            tolerance = _TOOL_TOLERANCE * (float(np.linalg.norm(mode.scale[position])) or 1.0)
            miss = _across(error, lead)
            distance = float(np.linalg.norm(miss)) / tolerance
            self.is_settling = distance > _SHORT
            if self._end.has_stopped(distance) and self.is_settling:
                self._end.push_on(miss, _FURTHEST * tolerance)

    def _contact(self, each: Manipulation) -> float:
        """The phase at which the gripper closes on an object, or else at which that sets off."""
        grasps = (k.phase for k in self._mode.keypoints if k.kind == "grasp")
        return min([each.begin, *(phase for phase in grasps if phase >= each.retry)])

    def _watch(self, index: int, phase: float, pose: Array, tool: Array, late: Array) -> None:
        """Measure how the object of a manipulation is held, and whether it gets to its place."""
        manipulations, progress = self._framing.manipulations, self._progress[index]
        each = manipulations[index]
        share = (phase - each.begin) / (each.end - each.begin)
        if share > 1 and (
            each.is_carried or any(each.end < m.begin <= phase for m in manipulations)
        ):
            return
        apart = min(np.linalg.norm(transforms.origin(seen - tool)) for seen in (pose, late))
        away = apart > _at(each.reach, share)
        miss = transforms.origin(self._bases.poses[each.target] @ each.placed - pose)
        distance = float(np.linalg.norm(miss)) / each.tolerance
        stopped = progress.has_stopped(distance)
        if away and (each.is_carried or (stopped and distance > 1)):
            self.lost = each.retry
        elif each.is_carried and share < 1:
            typical = each.held[round(share * (len(each.held) - 1))]
            self._observed.held[index] = self._grasp_offset(each, typical, pose, tool)
        elif each.end < _AT_THE_END:
            self.lost = each.retry if share >= 1 and stopped and distance > 1 else self.lost
        elif phase == 1 and distance > _SHORT and not away:
            self.is_settling |= not stopped
            if stopped and progress.n_pushes < _MOST_PUSHES:
                progress.push_on(miss, _FURTHEST * each.tolerance)
                self.is_settling = True
            elif stopped and distance > 1:
                # What is held is not let go for that; it is only brought there again.
                self.lost = (each.begin + each.end) / 2 if each.is_carried else each.retry

    def _grasp_offset(self, each: Manipulation, typical: Array, pose: Array, tool: Array) -> Array:
        """``E`` such that a tool at ``T E`` holds the object as the typical one at ``T`` does."""
        flip = self._bases.grasps[each.source]
        held = flip @ transforms.inverse(tool) @ pose
        if each.oriented:
            symmetry = self._framing.attachments[each.source].symmetry
            spun = held @ transforms.about_axis(symmetry.axis, symmetry.spins)
            held = spun[(spun * typical)[:, :3, :3].sum(axis=(1, 2)).argmax()]
        else:
            held = transforms.from_pose(transforms.origin(held))
        return np.asarray(typical @ transforms.inverse(held) @ flip)

    def _coefficients(self) -> Array:
        """The mean on the present bases, in the mode's own tangent space."""
        poses = self._bases.poses.copy()
        poses[:, :3, 3] += self._corrections + self._end.pushed
        for index, progress in self._progress.items():
            poses[self._framing.manipulations[index].target, :3, 3] += progress.pushed
        mean, rotations = self._placer.mean(self._bases._replace(poses=poses))
        space, rotation = self._mode.space, self.channels.rotation
        if rotation is not None and rotations is not None:
            # Beyond half a turn, the shortest rotation vector would jump.
            apart = quaternions.multiply(rotations, quaternions.inverse(self._placer.reference))
            apart *= np.copysign(1.0, apart[:, 3].sum())
            sine = np.sqrt(quaternions.dot(apart[:, :3], apart[:, :3])) + 1e-150
            angle = np.minimum(2 * np.arctan2(sine, apart[:, 3:]), 0.9 * TURN)
            mean[:, space.tangent(rotation)] = space.basis.project(apart[:, :3] * (angle / sine))
        return mean


def _across(vector: Array, direction: Array) -> Array:
    """The part of a vector at right angles to a direction, in three dimensions."""
    along = direction * (direction @ vector) / (direction @ direction or 1.0)
    return np.append(vector - along, np.zeros(3 - len(vector)))


def _clip(vector: Array, length: float) -> Array:
    return vector / max(float(np.linalg.norm(vector)) / length, 1.0)


def _at(values: Array, share: float) -> Array:
    """Values at even steps from 0 to 1, in between."""
    place = min(max(share, 0.0), 1.0) * (len(values) - 1)
    step = min(int(place), len(values) - 2)
    return np.asarray(values[step] + (place - step) * (values[step + 1] - values[step]))
