"""Numbers that a caller gives by channel: a sequence for all channels, or a dict for some."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from lfd.arrays import Array, finite
from lfd.errors import LfdError, listed, unknown

Values: TypeAlias = float | Sequence[float] | Array | Mapping[str, float]


def column(name: str, channels: Sequence[str]) -> int:
    """Where a channel stands; an unknown name is an error."""
    if name not in channels:
        raise unknown("channel", name, channels)
    return channels.index(name)


def frozen_values(values: Values, what: str) -> float | tuple[float, ...] | dict[str, float]:
    """A checked copy, for objects that hold values before they meet any channels."""
    if type(values) is float and math.isfinite(values):
        return values
    if isinstance(values, Mapping):
        numbers = finite(list(values.values()), what)
        if numbers.ndim == 1:
            return dict(zip(values, numbers.tolist(), strict=True))
    else:
        numbers = finite(values, what)
        if numbers.ndim <= 1:
            return tuple(numbers.tolist()) if numbers.ndim else float(numbers)
    raise LfdError(f"{what} takes one number a channel, not an array of shape {numbers.shape}.")


def by_channel(
    values: Values, channels: Sequence[str], what: str, *, broadcast: bool = False
) -> Array:
    """One number a channel, NaN for the channels that a dict leaves out.

    Args:
        what: Names the argument in errors.
        broadcast: Whether a single number stands for every channel.
    """
    values = frozen_values(values, what)
    row = np.full(len(channels), np.nan)
    if isinstance(values, dict):
        for name, value in values.items():
            row[column(name, channels)] = value
    elif (broadcast and isinstance(values, float)) or np.size(values) == len(channels):
        row[:] = values
    else:
        raise LfdError(
            f"{what} has {np.size(values)} values for the {len(channels)} channels "
            f"{listed(channels)}. Give one for each, or a dict that names some."
        )
    return row
