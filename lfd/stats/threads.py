"""The process-wide locks, and one BLAS thread while our own linear algebra runs.

That consists of many small products. More threads gain nothing on those, and on a busy computer
each product waits for a thread that is not running, which makes a fit several times slower.
"""

from __future__ import annotations

import sys
import threading
from contextlib import ContextDecorator
from functools import cache
from typing import Any

_LOCKS: list[threading.Lock] = []


def shared_lock() -> threading.Lock:
    """A lock for the life of the process. Background work is never suspended while it is held."""
    _LOCKS.append(threading.Lock())
    return _LOCKS[-1]


def is_any_lock_held() -> bool:
    """Whether a thread holds one of the shared locks."""
    return any(lock.locked() for lock in _LOCKS)


class _OneThread(ContextDecorator):
    """The setting is the whole process's, so the last caller to leave restores it."""

    def __init__(self) -> None:
        self._lock, self._depth = shared_lock(), 0
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            for library in _libraries("scipy.linalg" in sys.modules):
                if (n_threads := library.num_threads or 1) > 1:
                    self._before.append((library, n_threads))
                    library.set_num_threads(1)
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            while self._before and not self._depth:
                library, n_threads = self._before.pop()
                library.set_num_threads(n_threads)


one_thread = _OneThread()


@cache
def _libraries(_with_scipy: bool) -> list[Any]:
    """Those that are loaded. SciPy brings its own, so they are sought again once it is there."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)
