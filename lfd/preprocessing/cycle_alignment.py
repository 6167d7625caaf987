"""Demos with a repeating step on a common phase, which gives all the same number of cycles.

A demo's cycles become ``p(θ) + g(u) (p(θ) − p̄) + d(u)``: its mean lap ``p`` at the place ``θ``,
with the growth ``g`` and the drift ``d`` at the share ``u`` of the step, where the demos agree.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

from lfd.arrays import Array, Indices
from lfd.model.cycle import Cycle
from lfd.motion import Demonstrations, Keypoint, Layout, Trajectory
from lfd.motion.resampling import normalise_quaternions, snap_switches, values_at
from lfd.motion.smoothing import smooth_step
from lfd.preprocessing.alignment import align_demos
from lfd.preprocessing.cycles import is_scattered
from lfd.preprocessing.gaps import with_samples
from lfd.preprocessing.lap_tracking import N_STATES, LapTrack, smooth_ramp
from lfd.preprocessing.retries import cut_retries

_STEPS = 128  # of a lap
_SEAM = (
    _STEPS // 8
)  # over which an approach takes on the cycle's velocity, and a demo's laps fade in
_NEAR = 0.15  # of a lap, between two entries at the same place
_WHOLE = 0.03  # of a lap: so near to a whole number of laps, the step has one
_TREND, _TREND_ANYWHERE = 1.5, 2.75  # laps that show a drift; if demos enter anywhere
_GROWTH = 2.5  # laps that show a change of size
_CURVED = 5.0  # laps from which a drift may be a cubic


class _Laps(NamedTuple):
    """One demo's cycles.

    Args:
        lap: The mean one, shape (_STEPS, n_channels).
        trend: The growth, then the drift's Legendre coefficients; shape (4, n_channels).
    """

    lap: Array
    trend: Array

    def play(self, entry: float, n_steps: int) -> Array:
        """The channels over a repeating step that begins at a phase."""
        first, share = divmod(entry * _STEPS, 1)
        laps = self.lap[(int(first) + np.arange(n_steps + 2)) % _STEPS]
        laps = laps[:-1] + share * np.diff(laps, axis=0)
        terms = legvander(np.linspace(-1.0, 1.0, n_steps + 1), 3)
        growth = terms[:, 1:2] * self.trend[0] * (laps - self.lap.mean(axis=0))
        return np.asarray(laps + growth + terms[:, 1:] @ self.trend[1:])


def align_cycles(
    demos: Demonstrations,
    layout: Layout,
    tracks: Mapping[int, LapTrack],
    *,
    apart: bool = False,
    count: int | None = None,
) -> tuple[Demonstrations, Cycle, int]:
    """The demos that have a track, on one clock; their repeating step; and the typical count.

    Args:
        apart: As for ``find_cycles``.
        count: Of the cycles that each is to have; by default the typical one. A spline is least
            accurate at its ends, so fewer than three get a spare one on each side.
    """
    own, found = [demos[index] for index in tracks], list(tracks.values())
    leads = [_has_lead(own, layout, found, side, apart) for side in (0, -1)]
    shares = _measure_time_shares(found)
    phases = [_smooth_phase(each, shares) for each in found]
    period = float(np.median(np.hstack([_measure_periods(*each) for each in phases])))
    anywhere = is_scattered(np.array([each.laps[0] for each in found]))
    laps = _fit_laps(own, layout, phases, anywhere)
    (entry, begins), (leaving, ends) = (
        _find_seam(found, shares, side, leads[side]) for side in (0, -1)
    )
    entry, leaving = _to_time_shares(np.array([entry, leaving]), shares)
    typical, part = round(float(np.median(ends - begins)) + 0.1 * sum(leads)), leaving - entry
    part += round(float(np.median(ends - begins)) - part) - typical
    if not leads[1] and (abs(part) < _WHOLE or is_scattered(ends)):
        part = 0.0
    typical = max(typical, 1 + (part < 0))
    count = count or typical + 2 * (typical < 3)
    n_steps = round(_STEPS * (count + max(part, -0.7)))
    middles = np.array([each.play(entry, n_steps) for each in laps])
    parts = [middles[:, :0], middles, middles[:, :0]]
    for side in np.array([0, -1])[leads].tolist():
        pairs = zip(ends if side else begins, found, strict=True)
        times = np.array([np.interp(place, each.laps, each.time) for place, each in pairs])
        parts[side] = _align_lead(own, layout, times, middles, period / _STEPS, side)
    position = snap_switches(np.concatenate(parts, axis=1), layout)
    last, first = position.shape[1] - 1, parts[0].shape[1]
    clock = np.arange(last + 1) * period / _STEPS
    aligned = Demonstrations(
        with_samples(demo, layout, clock, normalise_quaternions(each, layout))
        for demo, each in zip(own, position, strict=True)
    )
    return aligned, Cycle(first / last, (first + n_steps) / last, _STEPS / last, count), typical


def cycle_keypoints(cycle: Cycle, found: Sequence[Keypoint]) -> tuple[Keypoint, ...]:
    """With the entry and the exit, which hold the cycles in place as a contact would.

    A keypoint that lasts through the cycles, such as the contact itself, gives way to those two.
    """
    kept = [
        each
        for each in found
        if min(each.until, cycle.end) - max(each.phase, cycle.begin) < cycle.length
    ]
    for phase, kind in ((cycle.begin, "entry"), (cycle.end, "exit")):
        if 0 < phase < 1 and not any(each.phase <= phase <= each.until for each in kept):
            kept.append(Keypoint(phase, kind))
    return tuple(sorted(kept, key=lambda each: each.phase))


def _has_lead(
    demos: Sequence[Trajectory], layout: Layout, tracks: Sequence[LapTrack], side: int, apart: bool
) -> bool:
    """Whether the demos share an approach (side 0) or a retreat (side -1).

    They do not if they begin on the loop, nor if they come to it from all around.
    """
    switches = list(layout.switches)
    acts = 0
    for demo, track in zip(demos, tracks, strict=True):
        outside = demo.time > track.time[-1] if side else demo.time < track.time[0]
        acts += bool(np.diff(demo.position[outside][:, switches], axis=0).any())
    if 2 * acts > len(demos):
        return True
    away = float(np.median([each.away[side] for each in tracks]))
    if apart or not is_scattered(np.array([each.laps[side] for each in tracks])):
        return away > 0
    ends = np.array([each.ends[side] for each in tracks])
    return bool(away > 0 and np.linalg.norm(ends.std(axis=0)) < 0.7 * away)


def _find_seam(
    tracks: Sequence[LapTrack], shares: Array, side: int, has_lead: bool
) -> tuple[float, Array]:
    """The place at which the step begins (side 0) or ends (-1), and each demo's own, in laps.

    Beside an approach or a retreat it is one that the demos pass in full motion. Where they all but
    stop, as at the end of a stroke, the place would not tell the time.
    """
    inward, places = 2 * side + 1, np.array([each.laps[side] for each in tracks])
    if not has_lead:
        places -= inward * np.minimum([each.outside[side] for each in tracks], _NEAR)
    apart = (places - places[:, None] + 0.5) % 1 - 0.5
    medoid = np.minimum(np.abs(apart), _NEAR).sum(axis=1).argmin()
    near, offsets = np.abs(apart[medoid]) < _NEAR, apart[medoid]
    if not has_lead:
        return float(places[medoid] + offsets[near].mean()), places
    ahead = inward * ((inward * offsets[near]).max() + np.arange(1, N_STATES // 6) / N_STATES)
    seconds = np.diff(shares)[((places[medoid] + ahead) % 1 * N_STATES).astype(np.intp) % N_STATES]
    shift = ahead[(seconds <= max(seconds.min(), 1 / N_STATES)).argmax()]
    return float(places[medoid] + shift), places + np.where(
        near, shift - offsets, inward / N_STATES
    )


def _measure_time_shares(tracks: Sequence[LapTrack]) -> Array:
    """The typical share of a lap's time that has passed at each state."""
    rows = []
    for each in tracks:
        first, last = np.floor(each.laps[0]), np.ceil(each.laps[-1])
        edges = np.arange(first * N_STATES, last * N_STATES + 1) / N_STATES
        seconds = np.diff(np.interp(edges, each.laps, each.time, np.nan, np.nan))
        rows.append(seconds.reshape(-1, N_STATES) / np.nanmedian(seconds))
    seconds = np.vstack([*rows, np.ones(N_STATES)])
    seconds[-1, ~np.isnan(seconds[:-1]).all(axis=0)] = np.nan
    usual = np.nanmean(np.minimum(seconds, 2 * np.nanmedian(seconds, axis=0)), axis=0)
    return np.append(0.0, usual.cumsum() / usual.sum())


def _to_time_shares(laps: Array, shares: Array) -> Array:
    """From laps by arc length to laps by the typical time."""
    return np.asarray(laps // 1 + np.interp(laps % 1, np.linspace(0, 1, len(shares)), shares))


def _smooth_phase(track: LapTrack, shares: Array) -> tuple[Array, Array]:
    """Even times, and the laps done by then: a smooth warp, which keeps a reversal's timing."""
    time = np.linspace(track.time[0], track.time[-1], round(N_STATES * track.n_laps) + 1)
    phase = np.interp(time, track.time, _to_time_shares(track.laps, shares))
    return time, smooth_ramp(phase, N_STATES // 16)


def _measure_periods(time: Array, phase: Array) -> Array:
    """The seconds that each lap takes."""
    marks = np.linspace(phase[0], phase[-1], max(int(np.ptp(phase)), 1) + 1)
    return np.asarray(np.diff(np.interp(marks, phase, time)) / np.diff(marks))


def _fit_laps(
    demos: Sequence[Trajectory],
    layout: Layout,
    phases: Sequence[tuple[Array, Array]],
    anywhere: bool,
) -> list[_Laps]:
    """Each demo's mean lap and trend. What it has not shown of either, the others supply.

    Args:
        anywhere: They enter at different places. It then takes more laps to show a trend.
    """
    n_laps = np.array([np.ptp(phase) for _, phase in phases])
    degree = 3 if np.median(n_laps) >= _CURVED else 1
    seen = [_Samples.of(demo, layout, *each) for demo, each in zip(demos, phases, strict=True)]
    trends = np.zeros((len(demos), 4, len(layout.names)))
    if (long := np.flatnonzero(n_laps >= (_TREND_ANYWHERE if anywhere else _TREND))).size:
        fits, scatter = map(np.array, zip(*(seen[i].fit_trend(degree) for i in long), strict=True))
        chance = np.maximum(
            min(len(long), 3) * fits.std(axis=0) / max(len(long) - 1, 1) ** 0.5,
            3 * scatter.mean(axis=0) / n_laps[long].sum() ** 0.5,
        )
        trends[:], trends[long] = fits.mean(axis=0), fits
        trends *= np.abs(fits.mean(axis=0)) > chance
        trends[:, 0] *= np.median(n_laps) >= _GROWTH
        trends[..., list(layout.switches)] = 0.0
    laps, weights = map(np.array, zip(*map(_Samples.mean_lap, seen, trends), strict=True))
    cover = np.minimum(weights, 1.0)
    common = (cover * laps).sum(axis=0) / np.maximum(cover.sum(axis=0), 1e-12)
    shown = np.flatnonzero(cover.any(axis=0))
    common = np.column_stack(
        [np.interp(np.arange(_STEPS), shown, each, period=_STEPS) for each in common[shown].T]
    )
    return list(map(_Laps, common + cover * (laps - common), trends))


class _Samples(NamedTuple):
    """A demo's channels at each step of its laps, with weights that fade at both ends."""

    steps: Indices
    values: Array
    weights: Array

    @classmethod
    def of(cls, demo: Trajectory, layout: Layout, time: Array, phase: Array) -> _Samples:
        steps = np.arange(np.ceil(phase[0] * _STEPS), phase[-1] * _STEPS).astype(np.intp)
        values = values_at(demo, layout, np.interp(steps / _STEPS, phase, time), smooth=True)
        inside = np.minimum(steps - steps[0], steps[-1] - steps) + 1
        return cls(steps % _STEPS, values, smooth_step(inside / _SEAM)[:, None])

    @property
    def terms(self) -> Array:
        """The Legendre polynomials 1 to 3 over the laps."""
        return np.asarray(legvander(np.linspace(-1.0, 1.0, len(self.steps)), 3)[:, 1:])

    def fold(self, values: Array) -> tuple[Array, Array]:
        """The mean over the laps at each step of a lap, and its weight."""
        sums = np.zeros((_STEPS, values.shape[1] + 1))
        np.add.at(sums, self.steps, np.hstack([self.weights * values, self.weights]))
        return sums[:, :-1] / np.maximum(sums[:, -1:], 1e-12), sums[:, -1:]

    def fit_trend(self, degree: int) -> tuple[Array, Array]:
        """The trend by least squares, and the size that chance gives it in one lap."""
        root, terms = np.sqrt(self.weights), self.terms[:, :degree]
        design, values = (root * (x - self.fold(x)[0][self.steps]) for x in (terms, self.values))
        trend = np.zeros((4, values.shape[1]))
        trend[1 : degree + 1] = np.linalg.lstsq(design, values)[0]
        rest = values - design @ trend[1 : degree + 1]
        lap = self.fold(self.values - terms @ trend[1 : degree + 1])[0]
        swing = design[:, :1] * (lap - lap.mean(axis=0))[self.steps]
        trend[0] = (swing * rest).sum(axis=0) / ((swing * swing).sum(axis=0) + 1e-300)
        scatter = (rest - swing * trend[0]).std(axis=0)
        return trend, np.array([2 * scatter / (lap.std(axis=0) + 1e-12), *3 * [scatter]])

    def mean_lap(self, trend: Array) -> tuple[Array, Array]:
        """Without the trend; and its weight."""
        values = self.values - self.terms @ trend[1:]
        lap = self.fold(values)[0]
        return self.fold(values - self.terms[:, :1] * trend[0] * (lap - lap.mean(0))[self.steps])


def _align_lead(
    demos: Sequence[Trajectory],
    layout: Layout,
    times: Array,
    middles: Array,
    step: float,
    side: int,
) -> Array:
    """The approaches (side 0) or the retreats (side -1), aligned and bent to join the cycles."""
    pieces = []
    for demo, time in zip(demos, times, strict=True):
        # With a part of the cycles, so that alignment trims nothing at the seam.
        lead = max(demo.duration - time if side else time, 4 * step)
        seconds = min(lead + _STEPS / 3 * step, demo.duration)
        at = np.linspace(0.0, seconds, max(round(len(demo) * seconds / demo.duration), 8))
        position = values_at(demo, layout, at - side * (demo.duration - seconds), smooth=True)
        pieces.append(with_samples(demo, layout, at, position))
    whole = cut_retries(Demonstrations(pieces), layout)
    events = [_STEPS / 3 * step if side else each.duration - _STEPS / 3 * step for each in whole]
    found = align_demos(whole, layout, np.array(events).clip(0)[:, None])
    # On the demos' typical clock: that of the alignment hurries through a slow corner.
    clock = np.append(0.0, (np.median(np.diff(found.times), axis=0) + 1e-12).cumsum())
    seams = [np.interp(*each, clock) for each in zip(events, found.times, strict=True)]
    seam = float(np.clip(np.median(seams), 0.01 * clock[-1], 0.99 * clock[-1]))
    low, high = (seam, clock[-1]) if side else (0.0, seam)
    share = np.linspace(0.0, 1.0, max(round((high - low) / step), _SEAM) + 1)
    moments = (np.interp(low + (high - low) * share, clock, each) for each in found.times)
    curves = np.array(
        [values_at(d, layout, at, smooth=True) for d, at in zip(whole, moments, strict=True)]
    )
    grips = [each.phase if side else each.until for each in found.keypoints if each.channels]
    held = (np.interp(grips, np.linspace(0.0, 1.0, len(clock)), clock) - low) / (high - low)
    held = [1 - each if side else each for each in held.tolist() if 0 < each < 1]
    if side:  # a retreat is an approach, backwards
        curves, middles = curves[:, ::-1], middles[:, ::-1]
    smooth = ~np.isin(np.arange(curves.shape[2]), list(layout.switches))
    free = max(1 - max(held, default=0.0), _SEAM * share[1])
    curves += (
        smooth_step(1 - (1 - share) / free)[:, None] * (middles[:, :1] - curves[:, -1:]) * smooth
    )
    mismatch = (middles[:, 2] - middles[:, 0] - curves[:, -1] + curves[:, -3])[:, None] / 2
    reach = min(2 * _SEAM, int(free / share[1]), len(share) - 1)
    before = np.arange(-reach, 1.0)[:, None]
    curves[:, -reach - 1 :] += before * (1 + before / reach) ** 3 * mismatch * smooth
    return curves[:, -2::-1] if side else curves[:, :-1]
