"""Where a robot has just been, and so where it left its path."""

from __future__ import annotations

from collections import deque

import numpy as np

from lfd.arrays import Array
from lfd.control.gates import REACTION
from lfd.control.interpolator import Interpolator
from lfd.control.tracking_error import LAGGING, STEADY, TrackingError

_LENGTH = 100  # readings; at least a second
_RUN_UP = 0.25  # tolerances: how far before the place of a stall the second attempt begins


class Trail:
    """The latest readings of a robot, with the time and the phase of each.

    Attributes:
        phase: The last at which it was on track.
        position: Its channels then.
    """

    def __init__(self, playing: Interpolator, error: TrackingError) -> None:
        self._playing, self._error = playing, error
        self._readings: deque[tuple[float, float, bool, Array]] = deque(maxlen=_LENGTH)
        self.restart(0.0)

    def restart(self, phase: float) -> None:
        """Forget all, since the motion goes on from another phase."""
        self.phase, self.position, self._stalled_at = phase, self._playing.last.position, -1.0
        self._readings.clear()

    def extend(self, phase: float) -> None:
        """Add the latest reading."""
        measured, on_track = self._error.measured, self._error.lag <= LAGGING
        self._readings.append((self._playing.now, phase, on_track, measured))
        if on_track:
            self.phase, self.position = phase, measured

    def rewind_to_stall(self, earliest: float) -> bool:
        """If the robot has stopped gaining on its set-point, move ``phase`` to before it did.

        A set-point runs on for a while before a stall shows. A robot that was let go would cut
        straight to it, past a grasp or into an edge. Each place counts only once.

        Args:
            earliest: The phase beyond which it is not moved back.
        """
        if not self._readings or self.phase <= self._stalled_at:
            return False
        playing = self._playing
        time, phase, on_track, measured = map(np.array, zip(*self._readings, strict=True))
        points = self._scaled(np.vstack([measured, self._error.measured, playing.last.position]))
        just_now = min(int(time.searchsorted(playing.now - REACTION)), len(time) - 1)
        before, now = np.linalg.norm(points[[just_now, -2]] - points[-1], axis=1)
        if before - now > STEADY:
            return False
        last = np.flatnonzero(on_track).max(initial=0)
        apart = np.abs(points[:last] - points[last]).max(axis=1)
        run_up = phase[np.flatnonzero(apart > _RUN_UP).max(initial=0)]
        self.phase = min(self.phase, max(run_up, earliest))
        self._stalled_at = playing.phase
        self._readings.clear()
        return True

    def was_pushed(self, stood: Array) -> bool:
        """Whether the robot has left a place, and not for its set-point as one that lags does."""
        positions = np.array([stood, self._error.measured, self._playing.last.position])
        then, now, set_point = self._scaled(positions)
        moved, ahead, before = np.abs([now - then, now - set_point, then - set_point]).max(axis=1)
        return bool(moved > 1 and ahead > before)

    def _scaled(self, positions: Array) -> Array:
        """Coordinates in units of the tolerance."""
        space, phase = self._playing.reference.path.space, self._playing.phase
        points = space.encode(positions, np.full(len(positions), phase))
        return np.asarray(points / self._error.tolerance)
