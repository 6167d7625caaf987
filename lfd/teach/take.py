"""One demo as it is being shown, on disk from its first moments."""

from __future__ import annotations

from contextlib import ExitStack

import numpy as np

from lfd.errors import LfdError, listed
from lfd.motion import Trajectory
from lfd.robots.takes import Takes
from lfd.teach.arm import GuidedArm
from lfd.teach.model_state import ModelState
from lfd.teach.spaces import AXES, GRIPPER, Cartesian, Point, opens_in_metres
from lfd.teach.storage import Storage

_STILL = 0.002  # metres


class Take:
    """Records the arm in the channels and the units of the open demos, if there are any.

    Attributes:
        trail: Where the gripper has been dragged.
        duration: Simulated seconds so far.
    """

    def __init__(self, arm: GuidedArm, model_state: ModelState | None, storage: Storage) -> None:
        self._arm, self._model_state = arm, model_state
        self._channels = model_state.recorded.channels if model_state else (*AXES, GRIPPER)
        if foreign := [name for name in self._channels if not self._can_show(name)]:
            raise LfdError(
                f"The open demos have {listed(foreign)}, which dragging the gripper cannot show "
                "in their units. Open them with fewer channels, or start afresh."
            )
        self.path, self._closing = storage.new_take(), ExitStack()
        self._writer = self._closing.enter_context(Takes(self.path, self._channels))
        self.trail: list[Point] = []
        self.duration = 0.0
        self._began: float | None = None

    def sample(self) -> None:
        """Add the arm as it is now."""
        now, reading = self._arm.sim.monotonic(), self._reading()
        self._began = now if self._began is None else self._began
        self.duration = round(now - self._began, 6)
        self._writer.add(self.duration, [reading[name] for name in self._channels])
        if self.trail[-1:] != [self._arm.target]:
            self.trail.append(self._arm.target)

    def close(self) -> None:
        """Write the rest."""
        self._closing.close()

    def demo(self) -> Trajectory:
        """What a closed take has shown."""
        if np.ptp(self.trail, axis=0).max() < _STILL:
            raise LfdError("The gripper did not move. Drag it while the take runs.")
        shown = self._writer.finished[0]
        kinds = self._model_state.recorded[0].kinds if self._model_state else None
        return Trajectory(
            shown.time, shown.position, shown.channels, kinds=kinds, source=str(self.path)
        )

    def _can_show(self, name: str) -> bool:
        if name == GRIPPER and self._model_state:
            return all(map(opens_in_metres, self._model_state.recorded))
        return name in self._reading()

    def _reading(self) -> dict[str, float]:
        reading = self._arm.reading()
        if self._model_state and isinstance(space := self._model_state.space, Cartesian):
            named = space.values((reading["x"], reading["y"], reading["z"]))
            return ({GRIPPER: reading[GRIPPER]} if space.moved else reading) | named
        return reading
