"""A set of demonstrations of one motion."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias, overload

from lfd.errors import LfdError, Option, listed
from lfd.motion.layout import Layout
from lfd.motion.trajectory import Trajectory, detect_together, with_found_kinds
from lfd.motion.values import Values

Demos: TypeAlias = Trajectory | Iterable[Trajectory]


class Demonstrations(Sequence[Trajectory]):
    """An immutable sequence of trajectories with the same channels, in the first one's order."""

    def __init__(self, demos: Demos) -> None:
        if isinstance(demos, Demonstrations):
            self._demos: tuple[Trajectory, ...] = demos._demos
            return
        several = isinstance(demos, Iterable) and not isinstance(demos, str)
        self._demos = tuple(demos) if several else (demos,)  # type: ignore[arg-type, assignment]
        if not self._demos:
            raise LfdError("There are no demonstrations; at least one is needed.")
        for demo in self._demos:
            if not isinstance(demo, Trajectory):
                raise LfdError(
                    f"A demonstration must be a Trajectory, not {type(demo).__name__}. Read files "
                    "with load_demos(source), and wrap arrays in Trajectory(time, position)."
                )
        if len({demo.channels for demo in self._demos}) > 1:
            self._demos = tuple(self._in_order(index) for index in range(len(self)))

    @property
    def channels(self) -> tuple[str, ...]:
        """The names that all demos share."""
        return self._demos[0].channels

    def name(self, index: int) -> str:
        """What messages call a demo: its source, or else its place."""
        return self._demos[index].source or f"demo {index}"

    def select(self, channels: str | Sequence[str]) -> Demonstrations:
        """Only these channels, in this order."""
        return Demonstrations(demo.select(channels) for demo in self)

    def rename(self, mapping: Mapping[str, str]) -> Demonstrations:
        """The same demos with some channels renamed, ``{old: new}``."""
        return Demonstrations(demo.rename(mapping) for demo in with_found_kinds(self))

    def scale(self, factors: Values) -> Demonstrations:
        """The same demos in other units: one factor, one a channel, or a dict for some."""
        return Demonstrations(demo.scale(factors) for demo in self)

    @overload
    def __getitem__(self, index: int) -> Trajectory: ...
    @overload
    def __getitem__(self, index: slice) -> Demonstrations: ...
    def __getitem__(self, index: int | slice) -> Trajectory | Demonstrations:
        if isinstance(index, slice):
            return Demonstrations(self._demos[index])
        return self._demos[index]

    def __iter__(self) -> Iterator[Trajectory]:
        return iter(self._demos)

    def __len__(self) -> int:
        return len(self._demos)

    def __add__(self, others: Iterable[Trajectory]) -> Demonstrations:
        return Demonstrations([*self, *others])

    def __repr__(self) -> str:
        return f"Demonstrations({len(self)} of {listed(self.channels)})"

    def _in_order(self, index: int) -> Trajectory:
        demo = self._demos[index]
        if set(demo.channels) != set(self.channels):
            raise LfdError(
                f"{self.name(index)} has the channels {listed(demo.channels)}, but {self.name(0)} "
                f"has {listed(self.channels)}. Choose the ones that they share with ",
                Option("channels"),
                ".",
            )
        return demo.select(self.channels)


def find_layout(demos: Demos) -> Layout:
    """The kinds that demos have together. One trajectory has those that it carries.

    Declared kinds hold. Channels whose kind is provisional, or on which demos disagree, are
    examined across all the demos.
    """
    if isinstance(demos, Trajectory):
        return demos.layout
    return detect_together(Demonstrations(demos)).certain()
