"""What commands show: messages, tables, warnings and progress. Users' text is never markup."""

import re
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack, contextmanager
from typing import Any

from lfd.errors import LfdWarning
from lfd.progress import shown_by

PATIENCE = 0.3
"""Seconds that a loop runs before it gets a progress bar."""


def say(text: object = "") -> None:
    """Print a result."""
    print(_printable(text))


def complain(kind: str, message: object) -> None:
    """Print an error or a warning."""
    print(f"{kind}: {_printable(message)}", file=sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. No cell is wrapped or cut, so that names can be copied."""
    lines = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def counted(number: int, noun: str) -> str:
    """``1 demo``, ``2 demos``."""
    return f"{number} {noun}{'s' * (number != 1)}"


def cell(value: object) -> str:
    """A value in few characters."""
    if isinstance(value, dict):
        return ", ".join(f"{key} {cell(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(cell, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


@contextmanager
def reporting(reword: Callable[[object], str] = str) -> Iterator[None]:
    """Within the block, a warning is one line, and a long loop has a bar on a terminal."""
    with warnings.catch_warnings(), shown_by(_Bars()):
        warnings.simplefilter("default", LfdWarning)
        warnings.showwarning = lambda message, *_: complain("warning", reword(message))
        yield


class _Bars:
    """Shows the outermost tracked loop; bars of inner loops would only flicker."""

    busy = False

    def __call__(self, items: Iterable[Any], description: str) -> Iterable[Any]:
        return items if self.busy or not sys.stderr.isatty() else self._track(items, description)

    def _track(self, items: Iterable[Any], description: str) -> Iterator[Any]:
        self.busy, bar, began = True, None, time.monotonic()
        with ExitStack() as stack:
            stack.callback(setattr, self, "busy", False)
            for done, item in enumerate(items):
                if bar is None and time.monotonic() - began > PATIENCE:
                    bar = stack.enter_context(_bar(description))
                    task = bar.add_task("", total=len(items) if isinstance(items, Sized) else None)
                if bar is not None:
                    bar.update(task, completed=done)
                yield item


def _bar(description: str) -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, RenderableColumn
    from rich.text import Text

    columns = RenderableColumn(Text(_printable(description))), BarColumn(), MofNCompleteColumn()
    console = Console(stderr=True, markup=False, highlight=False)
    return Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())


def _printable(text: object) -> str:
    """Escape what a terminal would obey, and what it cannot encode."""
    plain = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda m: repr(m[0])[1:-1], str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)
