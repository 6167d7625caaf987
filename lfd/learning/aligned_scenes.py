"""The tool and the objects of each demo on the common phase."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lfd.arrays import Array, Indices
from lfd.learning.demo_frames import Scenes
from lfd.learning.object_motion import LEVER, ObjectMove, ObjectTrack
from lfd.model.attachments import WORLD
from lfd.motion import Keypoint, transforms

N_DRIFT_STEPS = 17
_RIGID = 0.25  # of its travel: an object that shifts less than this against the tool is carried
_GRASP_AHEAD = 0.6  # of the path's size: a gripper that acts on the move may act this early
_SETTING_OFF = 0.05  # of the path's size: within this, the tool has not yet left a place
_DRIFTING = 3.0  # standard errors by which a frame's mean displacement must differ from none


class AlignedManipulation(NamedTuple):
    """A manipulation on the common phase, in steps.

    Args:
        grasp: Where the gripper closes for it, if that is before it begins; else ``begin``.
        latched: Each demo's time up to which the object has not been moved.
    """

    frame: int
    grasp: int
    begin: int
    end: int
    carried: bool
    latched: Array


class AlignedScenes:
    """Poses on the common phase. A frame counts until the robot moves it, and again once it rests.

    Args:
        tracks: For each frame that was recorded, by index, one for each demo.
        times: Each demo's own time at each step, shape (n_demos, n_steps).
        tool: Its measured pose there, shape (n_demos, n_steps, 4, 4).
        size: Of the tool's path.

    Attributes:
        arc_length: That of the tool's mean path at each step, its rotation included.
        drift: As in ``TaskParameters``.
        scene: The frames as they stand when they are last followed; (n_demos, n_frames, 4, 4).
    """

    def __init__(
        self,
        scenes: Scenes,
        tracks: dict[int, list[ObjectTrack]],
        moves: Sequence[ObjectMove],
        keypoints: Sequence[Keypoint],
        times: Array,
        tool: Array,
        size: float,
    ) -> None:
        self.channels, self.ends, self.n_frames = scenes.channels, scenes.ends, len(scenes.names)
        self.times, self.tool, self.size = times, tool, size
        self._tracks, self._first = tracks, scenes.poses.copy()
        for frame, end in self.ends.items():  # the demos' ends may have been trimmed
            self._first[:, frame] = transforms.from_pose(transforms.origin(tool[:, end]))
        self.phase = np.linspace(0.0, 1.0, times.shape[1])
        self.arc_length = self._arc_length()
        grips = [each for each in keypoints if each.kind in ("grasp", "release")]
        self.manipulations = sorted(self._align_moves(moves, grips), key=lambda each: each.begin)
        self.drift = np.array([self._drift(frame) for frame in range(self.n_frames)])
        last = np.array([len(self.phase) - 1])
        self.scene = np.hstack([self.resting(frame, None, last) for frame in range(self.n_frames)])

    @property
    def home(self) -> Array:
        """The mean scene, as it stands at phase 0; shape (n_frames, 4, 4)."""
        home = transforms.mean(self.scene)
        home[:, :3, 3] -= self.drift[:, 0]
        return home

    def step(self, phase: float) -> int:
        """The step that is nearest to a phase."""
        return round(phase * (len(self.phase) - 1))

    def is_oriented(self, frame: int) -> bool:
        """Whether a frame was ever seen turned."""
        return any(transforms.is_rotated(track.rests) for track in self._tracks.get(frame, ()))

    def moving(self, frame: int, steps: Indices) -> Array:
        """A recorded object's pose, shape (n_demos, n_steps, 4, 4)."""
        pairs = zip(self._tracks[frame], self.times[:, steps], strict=True)
        return np.array([track.at(time) for track, time in pairs])

    def resting(self, frame: int, after: int | None, steps: Indices) -> Array:
        """The pose that counts, at first or after a manipulation.

        Returns:
            Shape (n_demos, n_steps, 4, 4), with one step for all if it cannot change.
        """
        if frame == WORLD:
            return np.tile(transforms.IDENTITY, (len(self.tool), 1, 1, 1))
        if frame not in self._tracks:
            return self._first[:, frame, None]
        if after is not None or self._never_moves(frame):
            return self._latched(frame, after, steps[:1])
        poses = self._latched(frame, after, steps)
        if self.drift[frame].any():
            known = np.linspace(0.0, 1.0, N_DRIFT_STEPS)
            ahead = [np.interp(self.phase[steps], known, each) for each in self.drift[frame].T]
            poses[..., :3, 3] += np.transpose(ahead)
        return poses

    def _never_moves(self, frame: int) -> bool:
        return all(len(track.hops) == 1 for track in self._tracks.get(frame, ()))

    def _latched(self, frame: int, after: int | None, steps: Indices) -> Array:
        later = self.manipulations[0 if after is None else after + 1 :]
        until = next((each.latched for each in later if each.frame == frame), self.times[:, -1])
        times = self.times[:, steps] if after is None else np.full((len(until), len(steps)), np.inf)
        pairs = zip(self._tracks[frame], np.minimum(times, until[:, None]), strict=True)
        return np.array([track.resting(time) for track, time in pairs])

    def _drift(self, frame: int) -> Array:
        if self._never_moves(frame):
            return np.zeros((N_DRIFT_STEPS, 3))
        steps = np.linspace(0, len(self.phase) - 1, N_DRIFT_STEPS).round().astype(np.intp)
        points = transforms.origin(self._latched(frame, None, steps))
        ahead = points[:, -1:] - points
        error = np.sqrt(ahead[:, 0].var(axis=0).sum() / max(len(ahead) - 1, 1))
        mean: Array = ahead.mean(axis=0)
        drifts = np.linalg.norm(mean[0]) > max(_DRIFTING * error, LEVER * self.size)
        return mean if drifts else np.zeros_like(mean)

    def _arc_length(self) -> Array:
        steps = np.unique(np.linspace(0, len(self.phase) - 1, 129).round().astype(np.intp))
        change = np.square(np.diff(self.tool[:, steps], axis=1))
        turning = transforms.matrix(change).sum(axis=(2, 3)) / 2 * (LEVER * self.size) ** 2
        speed = np.sqrt(transforms.origin(change).sum(axis=2) + turning).mean(axis=0)
        way = np.append(0.0, np.cumsum(speed + 1e-6 * self.size))
        return np.asarray(np.interp(np.arange(len(self.phase)), steps, way))

    def _align_moves(
        self, moves: Sequence[ObjectMove], grips: Sequence[Keypoint]
    ) -> Iterator[AlignedManipulation]:
        """A carry lasts from a gripper's action to its next, whichever sign closes it."""
        events, last = [self.step(each.phase) for each in grips], len(self.phase) - 1
        for move in moves:
            found = [np.searchsorted(*each) for each in zip(self.times, move.times, strict=True)]
            begin, end = np.median(found, axis=0).astype(int).clip(1, last).tolist()
            begin, latched = min(begin - 1, end - 1), move.times[:, 0]
            middle = self.arc_length.searchsorted(self.arc_length[[begin, end]].mean())
            before, after = [a for a in events if a < middle], [a for a in events if a >= middle]
            if move.in_motion:  # the tool merely goes along with it, unless it grasps it
                inside = [a for a in events if begin <= a < end]
                if not inside:
                    continue
                begin, latched = inside[0], self.times[:, inside[0]]
                before, after = inside[:1], [a for a in events if a > inside[0]]
            release = max(after[0] if after else end, begin + 1)
            way, near = self.arc_length, _SETTING_OFF * self.size
            gripped = before or way[begin] < near  # or held all along
            carried = bool(gripped) and self._is_rigid(move.frame, begin, min(release, end))
            if carried:
                end = release if after else last
            if carried and before:  # a first hop is seen late; the carry begins as the arm leaves
                off = min(self.step(grips[events.index(before[-1])].until), begin)
                begin = off if way[begin] - way[off] < near else begin
            grasp = min([begin, *before[-1:]])
            if way[begin] - way[grasp] > _GRASP_AHEAD * self.size:
                grasp = begin
            yield AlignedManipulation(move.frame, grasp, begin, end, carried, latched)

    def _is_rigid(self, frame: int, begin: int, end: int) -> bool:
        steps = np.linspace(begin, end, 12).round().astype(np.intp)
        poses = self.moving(frame, steps)
        held = transforms.origin(transforms.inverse(self.tool[:, steps]) @ poses)[:, 3:]
        shift, travel = (
            np.linalg.norm(np.ptp(each, axis=1), axis=1)
            for each in (held, transforms.origin(poses))
        )
        return bool(np.median(shift - _RIGID * travel) < 0)
