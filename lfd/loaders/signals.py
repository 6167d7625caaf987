"""What a reader is asked for, and the named arrays that it answers with."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lfd.errors import LfdError, Option, listed
from lfd.files import MAX_BYTES

MAX_CHANNELS = 10_000
MAX_DEMOS = 100_000
MAX_DEPTH = 32

MATRICES = ((3, 3), (3, 4), (4, 4))
"""The shapes of one sample's rotation or transform, which are never taken for a demo."""


class NoRecordingError(LfdError):
    """A sound file of another purpose, such as notes or settings. In a folder it is passed over."""


@dataclass(frozen=True)
class ReadOptions:
    """What the caller of ``load_demos`` wants of one file.

    Args:
        source: What messages call the file.
        time_unit: Seconds in one unit of the time column, where the caller says so.
        transpose: Whether tables and matrices have a channel a row.
        continued_in: The files that go on with this recording, as the parts of a split bag do.
    """

    source: str
    channels: tuple[str, ...] | None = None
    time: str | None = None
    rate: float | None = None
    topic: str | None = None
    time_unit: float | None = None
    transpose: bool = False
    continued_in: tuple[Path, ...] = ()


class StatedRate(NamedTuple):
    """The sampling rate that a file states, and whether it states it as a period."""

    hertz: float
    as_period: bool = False


@dataclass(frozen=True)
class Signal:
    """One column or array of a file.

    Args:
        values: An array, or anything with a ``shape`` that ``np.asarray`` reads on demand.
        names: One a column. A signal that its reader names is never taken for time or a counter.
        unit: As the file spells it.
        time_axis: Where the layout settles it.
        derivatives: Velocity and acceleration, shaped like ``values``, where they are exact.
    """

    values: Any
    names: tuple[str, ...] | None = None
    unit: str = ""
    time_axis: int | None = None
    derivatives: tuple[Any, Any] = (None, None)

    @property
    def shape(self) -> tuple[int, ...]:
        """Known without reading the values."""
        return tuple(self.values.shape)

    @property
    def is_text(self) -> bool:
        """Whether any cell holds something other than a number."""
        return self.values.dtype.kind not in "biuf"

    def columns(self, names: Sequence[str], time_axis: int) -> dict[str, "Signal"]:
        """A matrix as one signal a column, so that one of them can be the time."""
        check_size(listed(names, 3), *self.shape)
        columns = np.moveaxis(np.asarray(self.values), time_axis, 1)
        return dict(zip(names, map(Signal, columns), strict=True))


@dataclass(frozen=True)
class Stored:
    """An array that stays in its file until it is chosen."""

    shape: tuple[int, ...]
    dtype: Any
    read: Callable[[], Any]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.read())


@dataclass(frozen=True)
class Recording:
    """Signals by path, holding one demo, or several that a demo column tells apart.

    Args:
        default: The paths to load when the caller names none, where the layout settles them.
        clock: The path of the time stamps, where the layout settles it.
        shared: The paths that lie outside the demo, and are common to all in the file.
        interleaved: Whether publishers take turns, so that a row may hold no chosen channel.
        group: The group that holds the demo, such as ``data/demo_3``, which its paths leave out.
        is_table: Whether paths are column headings, which name their channels in full.
        place: Where a row stands in the file, for messages.
    """

    source: str
    signals: Mapping[str, Signal]
    default: Sequence[str] | None = None
    clock: str | None = None
    rate: StatedRate | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    group: str = ""
    is_table: bool = False
    shared: Collection[str] = ()
    interleaved: bool = False
    place: Callable[[int], str] = "sample {}".format

    def contents(self) -> str:
        """The signals, with the shapes of those that are more than a column."""
        return listed(
            (
                f"{path} {signal.shape}" if len(signal.shape) > 1 else path
                for path, signal in self.signals.items()
            ),
            most=60,
        )


def unreadable(reason: LfdError) -> Stored:
    """A signal that is harmless until it is chosen, and then gives the reason."""

    def refuse() -> None:
        raise reason

    return Stored((2,), np.dtype(float), refuse)


def check_depth(source: str, depth: int) -> None:
    """Refuse data that is nested past the limit."""
    if depth > MAX_DEPTH:
        raise LfdError(f"{source} is nested more than {MAX_DEPTH} levels deep. Save it flatter.")


def check_size(source: str, *shape: int) -> None:
    """Refuse an array of this shape before it is allocated, if it is past the limit."""
    if 8 * math.prod(shape) > MAX_BYTES:
        raise LfdError(
            f"{source} takes the load to {math.prod(shape):,} numbers, past the limit of "
            f"{MAX_BYTES >> 30} GiB. Load fewer files, or fewer signals with ",
            Option("channels"),
            ".",
        )
