"""One motion: named channels over time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lfd.arrays import Array, finite, read_only
from lfd.errors import LfdError, Option, listed, warn
from lfd.motion.channel_names import find_named_quaternions
from lfd.motion.detection import Detection, detect_kinds
from lfd.motion.detection.samples import Samples
from lfd.motion.kinds import checked_kinds, mark_provisional, scale_kind, settled
from lfd.motion.layout import Layout
from lfd.motion.values import Values, by_channel, column


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Trajectory:
    """An immutable motion.

    Args:
        time: Seconds, shape (n_steps,). It is shifted to start at 0. Of samples that share a
            stamp, the last is kept.
        position: Shape (n_steps, n_channels), or (n_steps,) for one channel.
        channels: Names; ``x0``, ``x1``, ... by default.
        velocity: Per second. Estimated on first use when not given, as is ``acceleration``.
        kinds: Kinds that override those found from the data, by channel name.
        source: Where it came from, for messages.
    """

    time: Array
    position: Array
    channels: tuple[str, ...]
    kinds: Mapping[str, str]
    source: str
    gap_remedy: Option | None = None  # how to load it without the channels that have gaps
    _derivatives: Callable[[], tuple[Array | None, Array | None]] | None = None

    def __init__(
        self,
        time: ArrayLike,
        position: ArrayLike,
        channels: Sequence[str] | None = None,
        *,
        velocity: ArrayLike | None = None,
        acceleration: ArrayLike | None = None,
        kinds: Mapping[str, str] | None = None,
        source: str = "",
    ) -> None:
        prefix = f"{source}: " if source else ""
        stamps = _stamps(time, prefix)
        given = {"position": position, "velocity": velocity, "acceleration": acceleration}
        signals = {
            name: _signal(values, len(stamps), prefix + name)
            for name, values in given.items()
            if values is not None or name == "position"
        }
        if len({signal.shape for signal in signals.values()}) > 1:
            shapes = listed(f"{name} {signal.shape}" for name, signal in signals.items())
            raise LfdError(f"{prefix}The shapes differ: {shapes}.")
        if not (rises := stamps[1:] > stamps[:-1]).all():
            _check_order(time, prefix)
            last = np.append(rises, True)
            _report_repeats(stamps, signals["position"], prefix)
            stamps = stamps[last]
            signals = {name: read_only(signal[last]) for name, signal in signals.items()}
        names = _names(channels, signals["position"].shape[1], prefix)
        vars(self).update(
            time=read_only(stamps),
            position=signals.pop("position"),
            channels=names,
            kinds=checked_kinds(kinds, names) if kinds else {},
            source=source,
            _derivatives=_Given(**signals) if signals else None,
        )

    @classmethod
    def generated(
        cls,
        time: Array,
        position: Array,
        channels: tuple[str, ...],
        kinds: Mapping[str, str],
        derivatives: Callable[[], tuple[Array, Array]],
    ) -> Trajectory:
        """Wrap arrays that we computed, unchecked and uncopied, with derivatives on first use."""
        self = object.__new__(cls)
        vars(self).update(
            time=read_only(time),
            position=read_only(position),
            channels=channels,
            kinds=kinds,
            source="",
            _derivatives=derivatives,
        )
        return self

    @property
    def duration(self) -> float:
        """Seconds from the first sample to the last."""
        return float(self.time[-1])

    @cached_property
    def layout(self) -> Layout:
        """The kinds that it carries. Those of a channel that has none are found from its values."""
        return detect_kinds(
            Samples(self.channels, [self.time], [self.position]), self.kinds
        ).certain()

    @cached_property
    def known_derivatives(self) -> tuple[Array | None, Array | None]:
        """Velocity and acceleration where they were given or are analytic, else ``None``."""
        return self._derivatives() if self._derivatives else (None, None)

    @cached_property
    def velocity(self) -> Array:
        """Per second, shape (n_steps, n_channels)."""
        known = self.known_derivatives[0]
        return read_only(self._differentiate(self.position) if known is None else known)

    @cached_property
    def acceleration(self) -> Array:
        """Per second squared, shape (n_steps, n_channels)."""
        known = self.known_derivatives[1]
        return read_only(self._differentiate(self.velocity) if known is None else known)

    def select(self, channels: str | Sequence[str]) -> Trajectory:
        """Only these channels, in this order."""
        names = [channels] if isinstance(channels, str) else list(channels)
        if tuple(names) == self.channels:
            return self
        columns = [column(name, self.channels) for name in names]
        return self._transform(
            lambda signal: signal[:, columns], dict(zip(names, names, strict=True))
        )

    def rename(self, mapping: Mapping[str, str]) -> Trajectory:
        """The same motion with some channels renamed, ``{old: new}``."""
        for name in mapping:
            column(name, self.channels)
        names = {name: mapping.get(name, name) for name in self.channels}
        known = self if len(self.kinds) == len(names) else with_found_kinds([self])[0]
        renamed = known._transform(lambda signal: signal, names)
        # New names may tell more than the values did, or put a quaternion's parts in another order.
        kinds = {n: k for n, k in renamed.kinds.items() if n not in mapping.values()}
        kinds |= settled(renamed.kinds)
        for group, _ in find_named_quaternions(renamed.channels, range(len(names))):
            parts = [renamed.channels[c] for c in group]
            if set(parts) & set(mapping.values()) and "quaternion" in kinds.get(parts[0], ""):
                kinds = {name: kind for name, kind in kinds.items() if name not in parts}
        return renamed._with_checked_kinds(kinds)

    def scale(self, factors: Values) -> Trajectory:
        """The same motion in other units: one factor, one a channel, or a dict for some."""
        gain = np.nan_to_num(by_channel(factors, self.channels, "scale", broadcast=True), nan=1.0)
        scaled = self._transform(
            lambda signal: signal * gain, {name: name for name in self.channels}
        )
        changed = {
            name: by for name, by in zip(self.channels, gain.tolist(), strict=True) if by != 1
        }
        kinds = {name: kind for name, kind in self.kinds.items() if name not in changed}
        kinds |= {
            n: scale_kind(k, changed[n]) for n, k in settled(self.kinds).items() if n in changed
        }
        return scaled._with_checked_kinds(kinds)

    def between(self, start: float | None = None, end: float | None = None) -> Trajectory:
        """The samples from ``start`` to ``end``, in seconds, on a clock that starts at 0."""
        low, high = finite([start or 0.0, self.duration if end is None else end], "start and end")
        slack = 1e-9 * self.duration
        rows = slice(*self.time.searchsorted([low - slack, high + slack]))
        if len(self.time[rows]) < 2:
            raise LfdError(
                f"Fewer than two samples lie between {low:g} s and {high:g} s. This motion runs "
                f"from 0 to {self.duration:g} s."
            )
        return self._transform(
            lambda signal: signal[rows], {name: name for name in self.channels}, rows
        )

    def with_kinds(self, kinds: Mapping[Any, str]) -> Trajectory:
        """The same motion, with these kinds in place of those that it has for their channels."""
        named = checked_kinds(kinds, self.channels)
        others = {name: kind for name, kind in self.kinds.items() if name not in named}
        return self._with_checked_kinds(checked_kinds({**others, **kinds}, self.channels))

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Trajectory({len(self)} steps, {self.duration:.3g} s, {listed(self.channels)})"

    def _with_checked_kinds(self, kinds: Mapping[str, str]) -> Trajectory:
        other = object.__new__(type(self))
        vars(other).update(
            {each.name: getattr(self, each.name) for each in fields(self)}, kinds=kinds
        )
        return other

    def _transform(
        self, change: Callable[[Array], Array], names: Mapping[str, str], rows: slice = slice(None)
    ) -> Trajectory:
        velocity, acceleration = (None if d is None else change(d) for d in self.known_derivatives)
        mapped = Trajectory(
            self.time[rows],
            change(self.position),
            list(names.values()),
            velocity=velocity,
            acceleration=acceleration,
            kinds={names[name]: kind for name, kind in self.kinds.items() if name in names},
            source=self.source,
        )
        vars(mapped)["gap_remedy"] = self.gap_remedy
        return mapped

    def _differentiate(self, signal: Array) -> Array:
        rate: Array = np.gradient(signal, self.time, axis=0, edge_order=2 if len(self) > 2 else 1)
        rate[:, [self.kinds.get(name, "").startswith("switch") for name in self.channels]] = 0.0
        return rate


def detect_together(demos: Sequence[Trajectory]) -> Detection:
    """The kinds of demos with the same channels. Those that are declared, and agree, hold."""
    samples = Samples(demos[0].channels, [d.time for d in demos], [d.position for d in demos])
    return detect_kinds(samples, _agreed_kinds(demos))


def with_found_kinds(demos: Sequence[Trajectory]) -> list[Trajectory]:
    """The demos, each carrying the kind of every channel that is not in doubt."""
    declared, (layout, doubts) = _agreed_kinds(demos), detect_together(demos)
    in_doubt = {layout.names[column] for column in doubts}
    kinds = {
        name: text if name in declared else mark_provisional(text)
        for name, text in layout.kinds.items()
        if name not in in_doubt
    }
    kinds |= {name: text for name, text in declared.items() if name in in_doubt}
    return [demo._with_checked_kinds(kinds) for demo in demos]


def _agreed_kinds(demos: Sequence[Trajectory]) -> dict[str, str]:
    texts: dict[str, set[str]] = defaultdict(set)
    for kinds in {id(demo.kinds): demo.kinds for demo in demos}.values():
        for name, text in settled(kinds).items():
            texts[name].add(text)
    return {name: found.pop() for name, found in texts.items() if len(found) == 1}


@dataclass(frozen=True)
class _Given:
    velocity: Array | None = None
    acceleration: Array | None = None

    def __call__(self) -> tuple[Array | None, Array | None]:
        return self.velocity, self.acceleration


def _stamps(time: ArrayLike, prefix: str) -> Array:
    stamps = finite(time, f"{prefix}time")
    if stamps.ndim != 1:
        raise LfdError(f"{prefix}time must have shape (n_steps,), not {stamps.shape}.")
    if len(stamps) < 2 or stamps[-1] == stamps[0]:
        _check_order(stamps, prefix)
        raise LfdError(f"{prefix}A trajectory needs samples at two different times or more.")
    return stamps - stamps[0] if stamps[0] else stamps


def _check_order(time: ArrayLike, prefix: str) -> None:
    stamps = np.asarray(time, dtype=float)
    backwards = np.flatnonzero(stamps[1:] < stamps[:-1])
    if backwards.size:
        step = backwards[0] + 1
        raise LfdError(
            f"{prefix}time runs backwards at sample {step}, from {stamps[step - 1]} to "
            f"{stamps[step]}. Sort the samples, or split them into separate demos."
        )


def _signal(values: ArrayLike | None, n_steps: int, name: str) -> Array:
    signal = finite([] if values is None else values, name)
    if signal.ndim not in (1, 2) or len(signal) != n_steps or not signal.size:
        raise LfdError(
            f"{name} has shape {signal.shape}, but there are {n_steps} times. "
            "Put time first: (n_steps, n_channels)."
        )
    return signal.reshape(n_steps, -1)


def _names(channels: Sequence[str] | None, n_channels: int, prefix: str) -> tuple[str, ...]:
    if channels is None:
        return tuple(f"x{index}" for index in range(n_channels))
    names = (channels,) if isinstance(channels, str) else tuple(channels)
    if len(names) != n_channels or not all(isinstance(name, str) and name for name in names):
        raise LfdError(f"{prefix}{n_channels} channels need as many names, not: {listed(names)}.")
    if len(set(names)) < len(names):
        repeated = [name for name, uses in Counter(names).items() if uses > 1]
        raise LfdError(f"{prefix}Each channel needs its own name, but {listed(repeated)} repeats.")
    return tuple(map(str, names))


def _report_repeats(stamps: Array, position: Array, prefix: str) -> None:
    lost = (stamps[1:] == stamps[:-1]) & (position[1:] != position[:-1]).any(axis=1)
    if lost.any():
        warn(
            f"{prefix}{lost.sum()} samples, the first at {stamps[lost.argmax()]:.3f} s, share "
            "their stamp with a different later sample. The last of each stamp is kept."
        )
