"""Running a long computation a little in each tick, so that it never holds one up."""

from __future__ import annotations

import sys
import threading
import time
import weakref
from collections.abc import Callable, Generator
from concurrent.futures import Future
from types import FrameType
from typing import Generic, TypeVar

from lfd.stats.threads import is_any_lock_held

T = TypeVar("T")

_BUDGET = 0.3  # of a tick


class TimeSliced(Generic[T]):
    """A function that runs only during ``advance``, and is suspended at its next call after that.

    A free-running thread would not do: it keeps the interpreter for 5 ms at a time.
    """

    def __init__(self, function: Callable[[], T]) -> None:
        self.future: Future[T] = Future()
        self._turns = turns = _Turns()
        weakref.finalize(self, turns.grant, float("inf"))  # dropped work just runs to its end
        threading.Thread(target=turns.run, args=(function, self.future), daemon=True).start()

    def advance(self, seconds: float) -> bool:
        """Let it run for about this long, and return whether it has finished."""
        if not self.future.done():
            self._turns.grant(seconds)
            # A long call into compiled code cannot be suspended, but need not be waited for.
            self._turns.yielded.wait(2 * seconds)
        return self.future.done()


class _Turns:
    """The hand-over between the loop's thread and the worker's."""

    def __init__(self) -> None:
        self._granted, self.yielded, self._deadline = threading.Event(), threading.Event(), 0.0

    def grant(self, seconds: float) -> None:
        self.yielded.clear()
        self._deadline = time.perf_counter() + seconds
        self._granted.set()

    def run(self, function: Callable[[], T], future: Future[T]) -> None:
        sys.setprofile(self._yield_if_due)  # for this thread alone
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)
        finally:
            sys.setprofile(None)
            self.yielded.set()

    def _yield_if_due(self, frame: FrameType, event: str, _: object) -> None:
        if time.perf_counter() > self._deadline and _holds_no_lock(frame):
            self._granted.clear()
            if time.perf_counter() > self._deadline:
                self.yielded.set()
                self._granted.wait()


def _holds_no_lock(frame: FrameType) -> bool:
    """Whether a thread can be suspended here, and not deadlock a loop that calls the same code.

    Other libraries' locks are unknown. An import holds one, and in Python 3.11 so does the
    computation of a ``cached_property``, for all instances at once.
    """
    if not (frame.f_globals.get("__package__") or "").startswith("lfd") or is_any_lock_held():
        return False
    caller = frame.f_back
    while caller and caller.f_globals.get("__name__") not in ("functools", "importlib._bootstrap"):
        caller = caller.f_back
    return caller is None


def in_background(function: Callable[[], T], rate: float) -> Generator[bool, None, T]:
    """Yield true once a tick, until a function has run to its end in a share of each tick."""
    job = TimeSliced(function)
    while not job.advance(_BUDGET / rate):
        yield True
    return job.future.result()
