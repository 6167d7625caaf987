"""Find a recording's time stamps and turn them into seconds."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from lfd.arrays import Array, Indices
from lfd.errors import LfdError, Option, Part, warn
from lfd.loaders import column_names
from lfd.loaders.numeric_cells import holds_numbers, read_cells, read_numbers
from lfd.loaders.selection import match_paths
from lfd.loaders.signals import ReadOptions, Recording, Signal

_DAY = 86_400
_SLOWEST, _FASTEST = 1.0, 20_000.0  # Hz; a file that states a rate beyond these means another thing
_LONGEST_STEP = 1000.0  # seconds, even between keyframes
_DATE = (1e4, 1e6)  # days, as spreadsheets and MATLAB count dates
_DATE_STEP = 2e-5  # days; as seconds, no recording has so short a step
_EPOCH = (3e8, 5e9)  # seconds since 1970 that lie between the years 1979 and 2128


@dataclass(frozen=True)
class Timestamps:
    """One stamp a row, in ticks. ``per_second`` is ``None`` where the file states no unit."""

    path: str
    ticks: Any
    per_second: float | None


def find_timestamps(recording: Recording, options: ReadOptions, beside: str) -> Timestamps | None:
    """The stamps of the signal ``beside``, if the file has any."""
    if options.time is not None:
        paths = match_paths(recording, options.time)
        if not paths:
            raise LfdError(
                f"{recording.source} has no time column {options.time!r} "
                f"(found: {recording.contents()}). Name one of these with ",
                Option("time"),
                ".",
            )
    elif recording.clock is not None:
        paths = [recording.clock]
    else:
        paths = _candidates(recording, beside)
    if not paths:
        return _from_periods(recording)
    whole, fraction = _pair(recording, paths[0])
    if fraction is not None:
        return _from_pair(whole, read_numbers(recording, whole), *fraction)
    return _from_signal(recording, whole)


def to_seconds(
    recording: Recording, options: ReadOptions, clock: Timestamps, rows: Indices | slice
) -> Array:
    """The times of one demo's rows, from 0."""
    ticks = clock.ticks[rows]
    _check_order(recording, clock, rows)
    elapsed: Array = (ticks - ticks[0]).astype(np.float64, copy=False)
    if options.time_unit:
        return elapsed * options.time_unit
    epochs = (unit for unit in (1, 1e3, 1e6, 1e9) if _EPOCH[0] < ticks[0] / unit < _EPOCH[1])
    elapsed /= clock.per_second or next(epochs, 1)
    if clock.per_second or len(ticks) < 2:
        return elapsed
    steps = np.sort(np.diff(elapsed[:1000]))
    step = float(steps[len(steps) // 2])
    # A few keyframes may be seconds apart. Many samples that far apart are in another unit.
    is_whole = ticks.dtype.kind in "iu"
    too_slow = (len(ticks) >= 20 and step >= 1) if is_whole else (len(ticks) >= 50 and step > 1.5)
    in_days = 0 < step < _DATE_STEP and _DATE[0] < ticks[0] < _DATE[1]
    if not (too_slow or in_days or step >= _LONGEST_STEP):
        return elapsed
    if options.rate:
        return elapsed / step / options.rate
    unit, name = (_DAY, "days") if in_days else (0.001, "milliseconds")
    remedies: list[Part] = ["State its unit, e.g. ", Option("scale", {"time": unit})]
    remedies += [f" for {name}, or give ", Option("rate"), "."]
    if step == 1:
        remedies = ["If it counts samples, give their rate, e.g. ", Option("rate", 100)]
        remedies += ["; else its unit, e.g. ", Option("scale", {"time": 1}), " for seconds."]
    raise LfdError(
        f"{recording.source}: {clock.path} has no unit, and read as seconds it puts samples "
        f"{step:g} s apart. ",
        *remedies,
    )


def find_rate(recording: Recording, options: ReadOptions, names: list[str], values: Array) -> float:
    """The rate of a recording without stamps, given its channels. It is never guessed."""
    stated = recording.rate
    if stated and _SLOWEST < stated.hertz <= _FASTEST:
        if options.rate and abs(stated.hertz / options.rate - 1) > 0.01:
            given = Option("rate", options.rate)
            warn(f"{options.source} states {stated.hertz:g} Hz, so ", given, " is unused.")
        return stated.hertz
    if options.rate:
        return options.rate
    if stated:
        # A period may be in milliseconds, and a "rate" may hold the period.
        likely = 1000 * stated.hertz if stated.as_period else 1 / stated.hertz
        raise LfdError(
            f"{recording.source} states a rate of {stated.hertz:g} Hz, which no recording of a "
            "motion has. Give the sampling rate, e.g. ",
            Option("rate", float(f"{likely:.6g}") if _SLOWEST < likely <= _FASTEST else 100),
            ".",
        )
    problem = f"{recording.source} has no time column (found: {recording.contents()}). "
    if clock := _find_ramp(names, values):
        advice = f"{clock} rises like one: if it is, give ", Option("time", clock), "; if not, "
        raise LfdError(problem, *advice, "the sampling rate, e.g. ", Option("rate", 100), ".")
    advice = "Give the sampling rate, e.g. ", Option("rate", 100), ", or name the column with "
    raise LfdError(problem, *advice, Option("time"), ".")


def _find_ramp(names: list[str], values: Array) -> str | None:
    """The first channel that rises steadily from start to end, unless all of them do.

    One that counts the rows comes last.
    """
    some = values[:: 1 + len(values) // 1000]
    ramp = np.linspace(some[0], some[-1], len(some))
    steady = np.abs(some - ramp).max(axis=0) < 0.05 * (some[-1] - some[0])
    steady &= (np.diff(some, axis=0) > 0).mean(axis=0) > 0.9
    counts = (np.diff(values[:1000], axis=0) == 1).all(axis=0)
    best = int((steady * (2 - counts)).argmax())
    return names[best] if steady.any() and not steady.all() and len(some) > 4 else None


def _candidates(recording: Recording, beside: str) -> list[str]:
    """Signals named like time, best first: the right length, then nearest, then best named."""
    lengths = set(recording.signals[beside].shape)
    found: list[tuple[bool, int, int, int, str]] = []
    for path, signal in recording.signals.items():
        rank = None if signal.names else column_names.clock_rank(path)
        if rank is None or (
            rank == column_names.GUESSED_CLOCK and not _mostly_rises(recording, path)
        ):
            continue
        nearness = len(set(path.split("/")[:-1]) & set(beside.split("/")[:-1]))
        unfit = lengths.isdisjoint(signal.shape) or (recording.is_table and _is_unset(signal, path))
        found.append((unfit, -nearness, rank, len(found), path))
    return [entry[-1] for entry in sorted(found)]


def _is_unset(signal: Signal, path: str) -> bool:
    """Whether a topic's own stamps are zero, or missing from the rows of other topics."""
    if "/" not in path or signal.is_text:
        return False
    stamps = np.asarray(signal.values)
    return bool(np.isnan(stamps).any() or not stamps.any())


def _mostly_rises(recording: Recording, path: str) -> bool:
    """Whether a signal mostly rises, as a clock does and a ``cycle_time`` does not."""
    values = read_cells(recording, path).ravel()[:1000]
    if recording.signals[path].is_text:
        return len(set(map(str, values))) > len(values) / 2
    return bool(np.sum(values[1:] > values[:-1]) > 4 * np.sum(values[1:] < values[:-1]))


def _pair(recording: Recording, path: str) -> tuple[str, tuple[Any, float] | None]:
    """The seconds of a (sec, nsec) pair of columns, and the fraction's values and unit."""
    stem = column_names.words(path).split()[:-1]
    parts = {
        column_names.ticks_a_second(other): other
        for other, signal in recording.signals.items()
        if column_names.words(other).split()[:-1] == stem
        and other.rpartition("/")[0] == path.rpartition("/")[0]
        and not signal.is_text
    }
    for unit in (1e9, 1e6, 1e3):
        if 1.0 in parts and unit in parts and path in (parts[1.0], parts[unit]):
            whole, fraction = read_cells(recording, parts[1.0]), read_cells(recording, parts[unit])
            if whole.shape == fraction.shape and not np.any((fraction >= unit) | (whole % 1 > 0)):
                return parts[1.0], (fraction, unit)
    return path, None


def _from_pair(path: str, whole: Any, fraction: Any, unit: float) -> Timestamps:
    whole = whole.astype(np.float64).ravel()
    return Timestamps(path, (whole - whole[:1]) * unit + fraction.ravel(), unit)


def _from_signal(recording: Recording, path: str) -> Timestamps:
    if not holds_numbers(recording, path) or recording.signals[path].values.dtype.kind in "mM":
        return Timestamps(path, _date_times(recording, path), 1.0)
    ticks = np.atleast_1d(np.squeeze(read_numbers(recording, path)))
    if ticks.ndim == 2 and 2 in ticks.shape:
        whole, fraction = ticks if len(ticks) == 2 else ticks.T
        return _from_pair(path, whole, fraction, 1e9)
    if ticks.ndim != 1:
        raise LfdError(
            f"{recording.source}: {path} has shape {ticks.shape}, which is not one stamp a "
            "sample. Name the time stamps with ",
            Option("time"),
            ".",
        )
    unit = column_names.ticks_a_second(recording.signals[path].unit)
    ticks = ticks if ticks.dtype.kind in "iu" else ticks.astype(np.float64, copy=False)
    return Timestamps(path, ticks, unit or column_names.ticks_a_second(path))


def _from_periods(recording: Recording) -> Timestamps | None:
    """Stamps from a ``dt`` or ``fps`` column, each value being the step that led to its row."""
    for path, signal in recording.signals.items():
        name = column_names.words(path)
        if signal.names or signal.is_text or len(signal.shape) != 1:
            continue
        if name.split()[:1] == ["dt"] or name == "fps":
            values = read_cells(recording, path).astype(np.float64)
            if (values[1:] > 0).all():
                steps = 1 / values[1:] if name == "fps" else values[1:]
                ticks = np.append(0.0, np.cumsum(steps))
                return Timestamps(path, ticks, column_names.ticks_a_second(path))
    return None


def _date_times(recording: Recording, path: str) -> Array:
    """Seconds from dates with times, times of day, or durations such as ``01:02.5``."""
    import pandas as pd

    text = pd.Series(read_cells(recording, path).ravel()).astype(str).str.strip()
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    text = text.str.replace(r"^(\d+:\d\d(?:\.\d*)?)$", r"0:\1", regex=True)
    is_dateless = bool(text.str.fullmatch(r"(\d+ days? )?\d+:\d\d?:[\d.]+").any())
    with warnings.catch_warnings(action="ignore"):
        readings = [pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")]
        if is_dateless:
            readings = [pd.to_timedelta(text, errors="coerce")]
        elif readings[0].isna().any():
            readings += [
                pd.to_datetime(text, format="mixed", dayfirst=first, utc=True, errors="coerce")
                for first in (False, True)
            ]
    # Day or month first matters only across midnight, where the wrong order adds a month.
    spans = [(stamps - stamps.min()).dt.total_seconds().to_numpy(float) for stamps in readings]
    best: Array = min(spans, key=lambda span: (np.isnan(span).sum(), np.nansum(span)))
    midnights = np.cumsum(np.diff(best, prepend=best[0]) < -0.9 * _DAY)
    return best + _DAY * midnights * is_dateless


def _check_order(recording: Recording, clock: Timestamps, rows: Indices | slice) -> None:
    ticks = clock.ticks[rows]
    if np.isfinite(ticks[[0, -1]]).all() and (ticks[1:] >= ticks[:-1]).all():
        return
    missing, backwards = ~np.isfinite(ticks), np.append(False, ticks[1:] < ticks[:-1])
    step = int((missing | backwards).argmax())
    place = f"{recording.source}, {recording.place(int(np.arange(len(clock.ticks))[rows][step]))}"
    if missing[step]:
        raise LfdError(f"{place}: {clock.path} holds no readable time. Correct or delete that row.")
    raise LfdError(
        f"{place}: time runs backwards, from {ticks[step - 1]} to {ticks[step]} in {clock.path}. "
        "Sort the rows by time or, if a new demo starts there, add a demo column."
    )
