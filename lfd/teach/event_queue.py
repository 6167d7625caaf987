"""What the browser has asked for and the page has not yet done."""

import threading
from collections.abc import Callable, Hashable

Action = Callable[[], object]


class EventQueue:
    """Actions in their order, in which a drag keeps only its latest position."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[int, Hashable], Action] = {}
        self._n_clicks, self._changed = 0, threading.Condition()

    def put(self, action: Action, key: Hashable = None) -> None:
        """With a key, it replaces a waiting action of that key, unless one without came between."""
        with self._changed:
            self._n_clicks += key is None
            self._waiting[self._n_clicks, key] = action
            self._changed.notify()

    def take(self, timeout: float) -> list[Action]:
        """All that waits, as soon as anything does."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, timeout)
            waiting, self._waiting = self._waiting, {}
        return list(waiting.values())
