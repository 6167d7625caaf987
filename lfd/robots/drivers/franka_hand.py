"""The Franka Hand, whose every call blocks, behind two threads."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lfd.arrays import positive
from lfd.errors import LfdError

SQUEEZE = 0.004
"""Closing aims this many metres inside its target, so that a recorded width grips its object."""

_SPEED = 0.1  # m/s, the hand's highest
_DEADBAND = 0.002  # m; a command takes tenths of a second, so none is spent on noise
_PERIOD = 0.01  # seconds between two turns of a thread


class FrankaHand:
    """Moves to the latest width that it was sent, and grasps with force whatever is in the way."""

    def __init__(self, franky: Any, gripper: Any, force: float) -> None:
        self._franky, self._gripper, self._force = franky, gripper, force
        self._state = gripper.state
        self.max_width: float = self._state.max_width
        self._failure, self._closing = "", threading.Event()
        self._target = self._handled = self.read()
        self._threads = [
            threading.Thread(target=self._repeat, args=[job], daemon=True)
            for job in (self._poll, self._act)
        ]
        for thread in self._threads:
            thread.start()

    @classmethod
    def connect(cls, franky: Any, host: str, force: float, needed: bool) -> FrankaHand | None:
        """The hand at this address; ``None`` if there is none, and it is not ``needed``."""
        try:
            hand = cls(franky, franky.Gripper(host), positive(force, "force"))
        except franky.NetworkException as error:
            if needed:
                raise LfdError(f"No hand answers at {host}. Set it up in Desk.") from error
            return None
        if hand.max_width <= 0:
            hand.close()
            raise LfdError("The hand is not homed. Home it in Desk, or connect with hand=false.")
        return hand

    def read(self) -> float:
        """The measured opening."""
        if self._failure:
            raise LfdError(f"The hand failed: {self._failure}. Check its cable, and home it.")
        return float(min(max(self._state.width, 0.0), self.max_width))

    def send(self, width: float) -> None:
        """Set the target, and return at once."""
        self._target = width

    def toggle(self) -> None:
        """Grasp if the hand is wide open, and otherwise open it."""
        self._target = 0.0 if self._target > self.max_width - SQUEEZE else self.max_width

    def close(self) -> None:
        """Finish the last command, and disconnect. A grasp goes on."""
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self._gripper = None

    def _repeat(self, job: Callable[[], None]) -> None:
        try:
            while not self._closing.is_set():
                job()
                time.sleep(_PERIOD)
            job()
        except Exception as error:  # reported by read(), in the caller's thread
            self._failure = str(error).rstrip(".")

    def _poll(self) -> None:
        self._state = self._gripper.state

    def _act(self) -> None:
        target, before = self._target, self._handled
        if abs(target - before) < _DEADBAND:
            return
        self._handled, state = target, self._gripper.state
        if state.is_grasped and target < state.width + SQUEEZE:
            return  # the width of what is being held is no reason to let go
        if target > before or state.is_grasped:
            self._gripper.move(target, _SPEED)
            return
        # A grasp may close all the way, so it is used only where something stops the fingers.
        if (width := max(target - SQUEEZE, 0.0)) > 0:
            with suppress(self._franky.CommandException):
                self._gripper.move(width, _SPEED)
            if self._gripper.state.width < width + SQUEEZE / 2:
                return
        self._gripper.grasp(width, _SPEED, self._force, self.max_width, self.max_width)
