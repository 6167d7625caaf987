"""Array types, and the checks that turn a caller's numbers into them."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lfd.errors import LfdError

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None


class Deferrable:
    """A base for immutable data that is costly to compute and often not looked at."""

    @classmethod
    def deferred(cls, build: Callable[[], Self]) -> Self:
        """A stand-in that takes the attributes of ``build()`` when the first one is asked for."""
        self = object.__new__(cls)
        vars(self)["_build"] = build
        return self

    if not TYPE_CHECKING:  # which would then let any attribute pass

        def __getattr__(self, name):
            if not name.startswith("__") and (build := vars(self).get("_build")):
                vars(self).update(vars(build()), _build=None)
            return object.__getattribute__(self, name)


def finite(values: ArrayLike, name: str) -> Array:
    """A read-only float64 copy of a caller's numbers, all of them finite."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise LfdError(f"{name} must be numbers in a regular array: {error}.") from error
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        where = f" at index {place}" if place else ""
        raise LfdError(f"{name} holds {array[tuple(place)]}{where}; every value must be finite.")
    return read_only(array)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """The same array, no longer writable."""
    array.flags.writeable = False
    return array


def as_list(given: object) -> list[Any]:
    """A caller's one item, several or ``None`` as a list. A text or a dict is one item."""
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        return list(given)
    return [] if given is None else [given]


def positive(value: object, name: str) -> float:
    """A caller's number, which must be finite and above zero."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise LfdError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def count(value: object, name: str, least: int = 1, most: float = math.inf) -> int:
    """A caller's whole number, which must lie within the bounds."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        bounds = f"from {least} to {most:,}" if most < math.inf else f"of at least {least}"
        raise LfdError(f"{name} must be a whole number {bounds}, not {value!r}.")
    return int(value)
