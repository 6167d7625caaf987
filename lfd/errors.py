"""The errors and the warning of ``lfd``, and the messages that many parts share."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from difflib import get_close_matches
from typing import TypeAlias


@dataclass(frozen=True)
class Option:
    """A remedy within a message: an argument, which each interface spells in its own way.

    Args:
        value: What to give; ``None`` for any. Within a dict, ``...`` stands for any number.
        python: Its spelling in Python, where that is not ``name=value``.
        command: The command that takes it, where that is not the one that failed.
    """

    name: str
    value: object = None
    _: KW_ONLY
    python: str = ""
    command: str = ""

    def __str__(self) -> str:
        return self.python or f"{self.name}={'' if self.value is None else repr(self.value)}"


class InPython(str):
    """A part of a message that only Python's callers can use."""


Part: TypeAlias = "str | Option | HintedMessage"


class HintedMessage(Exception):
    """Text and options, in the order in which they are read. A part may be another message."""

    def __init__(self, *parts: Part) -> None:
        self.parts: tuple[str | Option, ...] = tuple(
            each
            for part in parts
            for each in (part.parts if isinstance(part, HintedMessage) else [part])
        )
        super().__init__("".join(map(str, self.parts)))

    @property
    def hints(self) -> tuple[Option, ...]:
        """The options that the message advises, best first."""
        return tuple(part for part in self.parts if isinstance(part, Option))

    def spell(self, syntax: Callable[[Option], str]) -> str:
        """The text for an interface other than Python, whose ``syntax`` spells an option."""
        shown = (part for part in self.parts if not isinstance(part, InPython))
        return "".join(syntax(part) if isinstance(part, Option) else str(part) for part in shown)


class LfdError(HintedMessage):
    """Root of all our errors. The message says what arrived and what to do."""


class InfeasibleError(LfdError):
    """A well-formed request that no motion can meet."""


class LfdWarning(HintedMessage, UserWarning):
    """A repair worth knowing of."""


def warn(*parts: Part) -> None:
    """Report a repair."""
    warnings.warn(LfdWarning(*parts), stacklevel=3)


@contextmanager
def located(place: str) -> Iterator[None]:
    """Begin the message of any error in the block with ``place``."""
    try:
        yield
    except LfdError as error:
        HintedMessage.__init__(error, f"{place}: ", error)
        raise


def listed(names: Iterable[object], most: int = 20) -> str:
    """Names joined for a message, cut short where there are many."""
    words = [str(name) for name in names]
    more = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def unknown(what: str, name: object, valid: Iterable[str]) -> LfdError:
    """The error for a failed look-up, with the nearest valid name and all the others."""
    names = list(valid)
    lowered = {option.lower(): option for option in names}
    nearest = get_close_matches(str(name).lower(), lowered, n=1)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    return LfdError(f"Unknown {what} {name!r}.{hint} Choose from: {listed(names) or 'nothing'}.")


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that their failure gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise LfdError(
            f"{purpose} needs the package {error.name}. "
            f"Install it with: pip install 'robot-lfd[{extra}]'"
        ) from error
