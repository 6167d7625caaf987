"""Which frame each step of a task belongs to, and which object the tool carries meanwhile.

An anchor is a phase at which one frame decides: an end, a grasp, or where an object starts or
stops moving. It belongs to the frame in which the demos agree there, and else to the nearest.
Where the robot moves objects, the world is a candidate too, if no frame comes near explaining it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lfd.arrays import Array, Indices
from lfd.learning.aligned_scenes import AlignedScenes, Stretch
from lfd.learning.frame_weights import prior_weights
from lfd.learning.symmetries import PRECISE, Hypothesis, Sightings, choose_symmetry, misfit
from lfd.model.attachments import WORLD, Attachment, Manipulation
from lfd.motion import Keypoint, transforms

# Lengths are shares of the size of the tool's path.
_WINDOW = np.linspace(-0.12, 0.12, 5)  # the way around an anchor on which the demos are compared
_CLOSE = 0.05  # frames nearer than this to the tool are equally near
_VISIT = 0.15  # a frame that the tool comes this near, away from all anchors, is one too
_DECISIVE = 6.0  # the log-likelihood that admits any other frame
_SLIP = 0.08  # how much further than in any demo an object may be from the tool
_SHORT = 0.03  # how much further than the demos' scatter it may end from its place
_PUSHED = 2.0  # times that, for one that is not carried
_EARLY = 0.6  # of the first step's way: what reaching its end along the straight line counts as
_N_SAMPLES = 33  # of what is kept of a manipulation
_LAG = 5  # of those samples, by which a robot may be early or late


class _Candidate(NamedTuple):
    """An attachment with each demo's spin and grasp offset, both of shape (n_demos, 4, 4)."""

    attachment: Attachment
    spins: Array
    grasps: Array


class FrameSelection:
    """The attachments and manipulations of a task, found anchor by anchor.

    Attributes:
        anchors: The step of each, in order, and the index of its attachment.
    """

    def __init__(self, shown: AlignedScenes, keypoints: Sequence[Keypoint]) -> None:
        self._shown, self._stretches = shown, shown.stretches
        self._chosen: list[_Candidate] = []
        self._sources: dict[int, int] = {}
        self._targets: dict[int, int] = {}
        self._held: dict[int, tuple[Array, Array]] = {}
        self.anchors: list[tuple[int, int]] = []
        for step, role, index in sorted(self._moments(keypoints)):
            self._anchor(step, role, index)
        for frame in set(range(shown.n_frames)) - {each.frame for each in self.attachments}:
            self._visit(frame)

    @property
    def attachments(self) -> tuple[Attachment, ...]:
        """In the order in which the tool comes to them."""
        return tuple(each.attachment for each in self._chosen)

    def bases(self, steps: Indices) -> Array:
        """Shape (n_attachments, n_demos, n_steps, 4, 4)."""
        return np.array([self._base(each, steps) for each in self._chosen])

    def local(self, tool: Array, bases: Array) -> Array:
        """The tool's poses (n_demos, n_steps, 4, 4) on each base, without the grasp offsets."""
        undone = transforms.inverse(np.array([each.grasps for each in self._chosen]))
        return transforms.inverse(bases) @ tool @ undone[:, :, None]

    def prior(self, way: Array) -> Array:
        """The weights that the anchors alone give, shape (n_steps, n_attachments)."""
        shown, anchors = self._shown, sorted(self.anchors)
        # The first step hands over as it nears its end, however long it then hovers there.
        first = next((step for step, index in anchors if index != anchors[0][1]), 0)
        points = transforms.origin(shown.tool[:, : first + 1] - shown.tool[:, :1])
        along = np.einsum("dsi,di->s", points, points[:, -1])
        nearness = np.maximum.accumulate(along) / max(
            along[-1], (_VISIT * shown.size) ** 2 * len(points)
        )
        way = np.maximum(
            way,
            np.interp(way, shown.way[: first + 1], _EARLY * nearness.clip(0, 1) * shown.way[first]),
        )
        return prior_weights(
            [(shown.way[step], index) for step, index in anchors], way, len(self._chosen)
        )

    def manipulations(self) -> Iterator[Manipulation]:
        """What a player must know of each, to steer its object and to notice its loss."""
        shown = self._shown
        for index, stretch in enumerate(self._stretches):
            steps, target = _samples(stretch), self._targets[index]
            apart = transforms.origin(shown.moving(stretch.frame, steps) - shown.tool[:, steps])
            distance = np.pad(np.linalg.norm(apart, axis=2).max(axis=0), _LAG, mode="edge")
            reach = sliding_window_view(distance, 2 * _LAG + 1).max(axis=1) + _SLIP * shown.size * (
                1 if stretch.carried else _PUSHED
            )
            end = np.array([stretch.end])
            left = transforms.inverse(self._base(self._chosen[target], end))
            rest = shown.resting(stretch.frame, index, end)
            settling = transforms.origin(rest - shown.moving(stretch.frame, end))[:, 0]
            left = left @ rest
            scatter = np.vstack([transforms.origin(left[:, 0] - left[:, 0].mean(axis=0)), settling])
            tolerance = np.linalg.norm(scatter, axis=1).max() + _SHORT * shown.size
            before = max([step for step, _ in self.anchors if step < stretch.grasp], default=0)
            halfway = shown.way.searchsorted(shown.way[[before, stretch.begin]].mean())
            retry = min(halfway, max(stretch.grasp - 2, 0))
            yield Manipulation(
                stretch.frame,
                float(shown.phase[stretch.begin]),
                float(shown.phase[stretch.end]),
                float(shown.phase[retry]),
                self._sources[index],
                target,
                transforms.mean(left[:, 0]),
                float(tolerance),
                reach,
                self._held[index][0] if stretch.carried else np.zeros((0, 4, 4)),
                self._is_oriented(index),
            )

    def _moments(self, keypoints: Sequence[Keypoint]) -> Iterator[tuple[int, int, int]]:
        """Each anchor's step, its role (0 start, 1 and 2 a stretch's ends, 3 other), stretch."""
        yield 0, 0, -1
        for index, stretch in enumerate(self._stretches):
            yield from [(stretch.begin, 1, index), (stretch.end, 2, index)]
        for keypoint in keypoints:
            step = self._shown.step(keypoint.phase)
            if keypoint.holds and not any(s.grasp <= step <= s.end for s in self._stretches):
                yield step, 3, -1
        yield len(self._shown.phase) - 1, 3, -1

    def _anchor(self, step: int, role: int, index: int) -> None:
        shown, last = self._shown, len(self._shown.phase) - 1
        own_end = [f for f, end in shown.ends.items() if step == end % (last + 1)]
        if role == 1:
            candidates = [self._attach(self._stretches[index].frame, step)]
        elif own_end and (role != 2 or not step):
            candidates = [self._attach(own_end[0], step)]
        else:
            candidates = self._rivals(step, role == 2)
        best = min(candidates, key=lambda each: self._cost(each, step))
        if role == 2 and best is self._chosen[self._sources[index]]:
            best = best._replace(attachment=best.attachment._replace(twin=self._sources[index]))
        self.anchors.append((step, number := self._admit(best)))
        if role == 1:
            self._sources[index] = number
            if self._stretches[index].carried:
                self._held[index] = self._grasp_offsets(index)
        elif role == 2:
            self._targets[index] = number

    def _rivals(self, step: int, placing: bool) -> list[_Candidate]:
        """The present attachment goes on, or another frame takes over, but no object just left."""
        present = [self._chosen[index] for _, index in self.anchors[-1:]]
        if not placing and self.anchors and self.anchors[-1][0] == step:
            return present
        taken = {each.attachment.frame for each in present}
        way, recent = self._shown.way, _WINDOW[-1] * self._shown.size
        for index in self._targets:
            just_left = not placing and index == list(self._targets)[-1]
            if just_left or way[step] - way[self._stretches[index].end] < recent:
                taken.add(self._stretches[index].frame)
        frames = [*range(self._shown.n_frames), *[WORLD] * bool(self._stretches)]
        return present + [self._attach(frame, step) for frame in frames if frame not in taken]

    def _attach(self, frame: int, step: int) -> _Candidate:
        """The attachment to a frame as things are at a step."""
        done = [i for i in self._targets if self._stretches[i].end < step]
        after = max((i for i in done if self._stretches[i].frame == frame), default=None)
        carries = [
            i for i in self._held if self._stretches[i].begin <= step <= self._stretches[i].end
        ]
        if own := [i for i in carries if self._stretches[i].frame == frame]:
            return self._chosen[self._sources[own[0]]]
        attachment = Attachment(frame, after, min(carries, default=None))
        for known in self._chosen:
            if known.attachment[:3] == attachment[:3]:
                return known
        none = Hypothesis.rigid(len(self._shown.tool)).spins
        plain = _Candidate(attachment, none, self._held[carries[0]][1] if carries else none)
        moved = {frame, *(self._stretches[i].frame for i in done)}
        partners = [f for f in range(self._shown.n_frames) if f not in moved]
        best = Hypothesis.rigid(len(none))
        if frame != WORLD:
            best = choose_symmetry(self._sightings(plain, step), partners if step else [])
        found = _Candidate(attachment, best.spins, plain.grasps @ best.flips)
        seen = self._sightings(found, step)
        tool = transforms.mean((transforms.inverse(seen.frame) @ seen.tool)[:, len(_WINDOW) // 2])
        return found._replace(attachment=attachment._replace(symmetry=best.symmetry, tool=tool))

    def _admit(self, candidate: _Candidate) -> int:
        if not any(each is candidate for each in self._chosen):
            self._chosen.append(candidate)
        return [each is candidate for each in self._chosen].index(True)

    def _cost(self, candidate: _Candidate, step: int) -> float:
        """How ill a frame explains an anchor: the demos' misfit, and the distance as a prior."""
        seen = self._sightings(candidate, step)
        position, _ = misfit(seen, [Hypothesis.rigid(len(seen.tool))])
        apart = transforms.origin(seen.tool - seen.frame)[:, len(_WINDOW) // 2]
        distance = np.linalg.norm(apart, axis=1).mean() / seen.size
        is_world = candidate.attachment.frame == WORLD
        return float(position[0] + (_DECISIVE if is_world else 3 * np.log(distance + _CLOSE)))

    def _visit(self, frame: int) -> None:
        """Admit a frame with no anchor of its own if it explains the demos where they pass it."""
        shown = self._shown
        apart = transforms.origin(shown.tool - shown.scene[:, frame, None])
        distance = np.linalg.norm(apart, axis=2).mean(axis=0) / shown.size
        step = int(distance.argmin())
        candidate, steps = self._attach(frame, step), self._window(step)
        misses = np.array([self._misses(each, steps) for each in self._chosen])
        left = np.einsum("sa,adsi->dsi", self.prior(shown.way[steps]), misses).ravel()
        change = self._misses(candidate, steps).ravel() - left
        floor = len(shown.tool) * len(steps) * (PRECISE * shown.size) ** 2
        share = np.clip(-(left @ change) / (change @ change + floor), 0.0, 1.0)
        mixed, alone = (np.square(left + each * change).sum() + floor for each in (share, 1.0))
        gain = self._sightings(candidate, step).evidence * np.log((left @ left + floor) / mixed)
        clear = min(abs(shown.way[step] - shown.way[at]) for at, _ in self.anchors) / shown.size
        visited = distance[step] < _VISIT < clear and alone < 1.5 * (left @ left + floor)
        if visited or gain > _DECISIVE:
            number = self._admit(candidate)
            if visited or (share > 0.5 and clear > _VISIT):
                self.anchors.append((step, number))

    def _grasp_offsets(self, index: int) -> tuple[Array, Array]:
        """The object's typical pose in the tool along a carry, and each demo's grasp offset."""
        stretch, source = self._stretches[index], self._chosen[self._sources[index]]
        steps = _samples(stretch)
        tool = self._shown.tool[:, steps] @ transforms.inverse(source.grasps)[:, None]
        held = transforms.inverse(tool) @ self._shown.moving(stretch.frame, steps)
        held = held @ source.spins[:, None]
        if not self._is_oriented(index):
            held = transforms.from_pose(transforms.origin(held))
        typical, late = transforms.mean(held), slice(_N_SAMPLES // 2, -2)
        offsets = (typical @ transforms.inverse(held))[:, late].swapaxes(0, 1)
        return typical, transforms.mean(offsets) @ source.grasps

    def _is_oriented(self, index: int) -> bool:
        """Whether it matters, and can be seen, how an object is turned in the tool."""
        frame, _, _, symmetry, *_ = self._chosen[self._sources[index]].attachment
        aimed = symmetry.free is not None or symmetry.facing is not None
        return self._shown.channels.oriented and self._shown.is_oriented(frame) and not aimed

    def _window(self, step: int) -> Indices:
        way = self._shown.way
        steps = way.searchsorted(way[step] + _WINDOW * self._shown.size).clip(0, len(way) - 1)
        steps[len(steps) // 2] = step
        return np.asarray(steps)

    def _base(self, candidate: _Candidate, steps: Indices) -> Array:
        frame, after, *_ = candidate.attachment
        return self._shown.resting(frame, after, steps) @ candidate.spins[:, None]

    def _sightings(self, candidate: _Candidate, step: int) -> Sightings:
        shown, steps = self._shown, self._window(step)
        previous = Hypothesis.rigid(len(shown.tool)).spins
        if self._chosen:
            previous = self._base(self._chosen[-1], np.array([step]))[:, 0]
        tool = shown.tool[:, steps] @ transforms.inverse(candidate.grasps)[:, None]
        base, channels = self._base(candidate, steps), shown.channels
        return Sightings(
            tool, base, shown.scene, previous, shown.size, channels.oriented, channels.axes
        )

    def _misses(self, candidate: _Candidate, steps: Indices) -> Array:
        """How far each demo lies from the attachment's mean, shape (n_demos, n_steps, 3)."""
        base, undone = self._base(candidate, steps), transforms.inverse(candidate.grasps)
        local = (transforms.inverse(base) @ self._shown.tool[:, steps] @ undone[:, None])[
            ..., :3, 3:
        ]
        return np.asarray(transforms.matrix(base) @ (local - local.mean(axis=0)))[..., 0]


def _samples(stretch: Stretch) -> Indices:
    return np.linspace(stretch.begin, stretch.end, _N_SAMPLES).round().astype(np.intp)
