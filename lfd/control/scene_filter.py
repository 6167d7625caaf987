"""A camera's poses without their noise, outliers and latency."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Mapping

import numpy as np

from lfd.arrays import Array
from lfd.motion import transforms

_SLOWEST_CAMERA = 0.1  # seconds for which one wild reading may be repeated
_MOST_LATENCY = 0.3  # seconds


class SceneFilter:
    """A running median of each frame's pose: in the world, or in the tool while that moves it.

    Args:
        period: Seconds between updates.
        still: The distance within which readings are taken for noise.

    Attributes:
        in_world: Each frame's median in the world, even if it is carried.
    """

    def __init__(self, scene: Mapping[str, Array], period: float, still: float) -> None:
        # One frame can reach into this many updates, and has to stay a minority.
        n_repeats = 1 + math.ceil(_SLOWEST_CAMERA / period - 1e-9)
        self._length, self.in_world = 2 * n_repeats + 1, dict(scene)
        self._world = {name: _Median(pose, self._length, still) for name, pose in scene.items()}
        self._grips: dict[str, _Grip] = {}
        self._tools: deque[Array] = deque(maxlen=2 + int(_MOST_LATENCY / period))

    @property
    def delay(self) -> int:
        """How many readings of a new pose it takes for that to come through."""
        return self._length // 2 + 1

    def update(
        self, seen: Mapping[str, Array], tool: Array, carried: Collection[str]
    ) -> dict[str, Array]:
        """The transform of every frame, from those that are seen now and that of the tool."""
        undone = transforms.inverse(tool)
        self._tools.extendleft([undone] * (1 if self._tools else self._tools.maxlen or 1))
        tools = np.array(self._tools) if carried else undone
        self._grips = {
            name: self._grips.get(name) or _Grip(tools @ self.in_world[name], self._length)
            for name in carried
        }
        for name, pose in seen.items():
            self.in_world[name] = self._world[name].update(pose)
            if name in self._grips:
                self._grips[name].update(pose, tools)
        return self.in_world | {name: tool @ grip.pose for name, grip in self._grips.items()}


class _Median:
    """The median position, and the rotation that is nearest to the median one.

    While an object is on the move, the last three readings that differ are enough, and less late.
    """

    def __init__(self, pose: Array, length: int, still: float = np.inf) -> None:
        self._still, self._distinct = still, deque([transforms.origin(pose)] * 3, maxlen=3)
        self._window, self._n_updates, self._n_equal = np.array([pose] * length), 0, length
        self._last = pose

    def update(self, pose: Array) -> Array:
        window, same = self._window, pose.tobytes() == self._last.tobytes()
        self._n_equal, self._last = self._n_equal + 1 if same else 1, pose
        window[self._n_updates % len(window)] = pose
        self._n_updates += 1
        if not same:
            self._distinct.append(transforms.origin(pose))
        if self._n_equal > len(window) // 2:
            self._distinct.extend([transforms.origin(pose)] * 2)
            return pose
        median: Array = np.sort(window, axis=0)[len(window) // 2]
        recent = np.sort(self._distinct, axis=0)[1]
        if np.abs(recent - median[:3, 3]).max() > self._still:
            median[:3, 3] = recent
        rotations = window[:, :3, :3]
        median[:3, :3] = rotations[np.abs(rotations - median[:3, :3]).sum(axis=(1, 2)).argmin()]
        return median


class _Grip:
    """A carried object's pose in the tool.

    A camera's latency is unknown, so each reading is paired with the recent pose of the tool that
    agrees best with the grip so far. That hides a slip along the motion only until its direction
    changes or it stops.
    """

    def __init__(self, poses: Array, length: int) -> None:
        """From the object's last pose in each recent one of the tool, which may have left since."""
        self.pose = poses[np.linalg.norm(transforms.origin(poses), axis=1).argmin()]
        self._median = _Median(self.pose, length)

    def update(self, seen: Array, tools_undone: Array) -> None:
        poses = tools_undone @ seen
        away = poses - self.pose
        pose = poses[np.abs(transforms.matrix(away)).sum(axis=(1, 2)).argmin()]
        start, step = away[:-1, :3, 3], away[1:, :3, 3] - away[:-1, :3, 3]
        along = -(start * step).sum(axis=1) / ((step * step).sum(axis=1) + 1e-300)
        nearest = start + step * np.minimum(np.maximum(along, 0.0), 1.0)[:, None]
        pose[:3, 3] = self.pose[:3, 3] + nearest[(nearest * nearest).sum(axis=1).argmin()]
        self.pose = self._median.update(pose)
