"""Empty cells: short runs are bridged, and a long hole stays a gap in time."""

from collections.abc import Sequence

import numpy as np

from lfd.arrays import Array, Mask
from lfd.errors import LfdError, Option, listed, warn

_HOLE_SECONDS = 0.25
_HOLE_STEPS = 5


def fill_empty_cells(
    time: Array, position: Array, channels: Sequence[str], source: str, asked: Sequence[str]
) -> tuple[Mask, Option | None]:
    """Fill the NaN of ``position`` in place.

    Returns:
        Which rows to keep, and the ``channels`` that would keep more: those that were ``asked``
        for, less the ones with holes, such as a hidden marker's.
    """
    empty = np.isnan(position)
    if empty.all(axis=0).any():
        names = np.compress(empty.all(axis=0), channels)
        raise LfdError(
            f"{source} has no values for {listed(names)}. Choose others with ",
            _without(asked, names.tolist()) if len(names) < len(channels) else Option("channels"),
            ".",
        )
    together: dict[bytes, list[int]] = {}
    for column in np.flatnonzero(empty.any(axis=0)):
        together.setdefault(empty[:, column].tobytes(), []).append(int(column))
    blank = np.asarray(empty.all(axis=1))
    keep = np.ones(len(time), dtype=bool)
    occluded: list[str] = []
    for columns in together.values():
        known = ~empty[:, columns[0]]
        stamps, values = time[known], position[known][:, columns]
        held = _is_held(values)
        position[:, columns], in_hole = _fill(time, stamps, values, known, held)
        beyond = (time < stamps[0]) | (time > stamps[-1])
        # A gripper that reports only when it moves has no holes: its last value stands.
        keep &= ~((in_hole | beyond) & blank) & (~in_hole | held)
        if not held and (in_hole & ~blank).any():
            occluded += [channels[column] for column in columns]
    remedy = _without(asked, occluded) if 0 < len(occluded) < len(channels) else None
    _report(time, empty, keep, channels, source, remedy)
    return keep, remedy


def _without(asked: Sequence[str], names: Sequence[str]) -> Option:
    return Option("channels", [*asked, *(f"!{name}" for name in names)])


def _fill(time: Array, stamps: Array, values: Array, known: Mask, held: bool) -> tuple[Array, Mask]:
    """Columns that were sampled together, at every time, and which rows lie in long holes."""
    before = np.maximum(np.cumsum(known) - 1, 0)
    after = np.minimum(before + 1, len(stamps) - 1)
    span = stamps[after] - stamps[before]
    share = np.clip((time - stamps[before]) / np.where(span > 0, span, np.inf), 0, 1)
    jumps = np.append(_jumps(stamps, values) | held, False)[before]
    share[jumps] = np.floor(share[jumps])
    share[known] = 0
    steps = np.diff(np.unique(stamps))
    usual = float(np.quantile(steps, 0.5, method="lower")) if steps.size else 0.0
    in_hole = ~known & (time > stamps[0]) & (span > max(_HOLE_SECONDS, _HOLE_STEPS * usual))
    return values[before] + share[:, None] * (values[after] - values[before]), in_hole


def _is_held(values: Array) -> bool:
    """Whether a signal only steps between a few levels, as a gripper or a key's command does."""
    n_levels = max(len(np.unique(column)) for column in values.T)
    return n_levels == 1 or n_levels == 2 < len(values) or n_levels <= min(5, len(values) // 10)


def _jumps(stamps: Array, values: Array) -> Mask:
    """The steps that no value lies within: a switch, a wrapping angle, a quaternion's sign flip."""
    change = np.abs(np.diff(values, axis=0))
    if len(change) < 2:
        return np.zeros(len(change), dtype=bool)
    speed = change / np.maximum(np.diff(stamps), 1e-9)[:, None]
    padded = np.pad(speed, ((1, 1), (0, 0)), mode="reflect")
    sudden = speed > 5 * np.minimum(padded[:-2], padded[2:])
    large = change > 0.5 * np.ptp(values, axis=0)
    return np.asarray((sudden & large).any(axis=1))


def _report(
    time: Array,
    empty: Mask,
    keep: Mask,
    channels: Sequence[str],
    source: str,
    remedy: Option | None,
) -> None:
    bridged = empty & keep[:, None]
    if bridged.any():
        names = np.compress(bridged.any(axis=0), channels)
        warn(
            f"{source}: {bridged.sum()} empty cells of {listed(names, 8)}, the first at "
            f"{time[bridged.any(axis=1).argmax()]:.3f} s, are filled in from their neighbours."
        )
    if not keep.all():
        advice = " To keep them, leave out the channels that have the holes: ", remedy or "", "."
        warn(
            f"{source}: {(~keep).sum()} rows, the first at {time[keep.argmin()]:.3f} s, are left "
            "out because their values are missing for too long, or at an end.",
            *(advice if remedy else ()),
        )
