"""How well a backend predicts demonstrations that it has not seen."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lfd import preprocessing
from lfd.arrays import count
from lfd.errors import LfdWarning
from lfd.learning.metrics import Metrics
from lfd.learning.pipeline import Preparation, Route, learn, prepare
from lfd.model import Mode
from lfd.motion import Demonstrations, Demos, Trajectory
from lfd.motion.resampling import linear, values_at
from lfd.preprocessing.gaps import with_samples
from lfd.primitives import backend
from lfd.progress import track
from lfd.reproduction import place
from lfd.stats.threads import one_thread

FOLDS = 10
_SCORED_A_FOLD = 5
_LAP = np.arange(128) / 128


class Scores(NamedTuple):
    """Averages over held-out demos. With one demo, what needs a held-out one is ``None``.

    Attributes:
        error: RMS distance to the mean of the nearest mode, in shares of each channel's range.
        via_error: Likewise, once the model is given the demo's start, middle and end.
        coverage: The share of values within 1.96 standard deviations; 0.95 is honest.
        via_coverage: Likewise, of the values between those via-points.
        log_likelihood: Of one demo.
        smoothness: The demos' RMS acceleration over that of the mean through those via-points.
            Below 1, the model is rougher than what it was shown.
        fit_time: Seconds for one fit, preparation aside.
        channel_errors: ``error`` in each channel's own unit. A rotation's is in radians, and a
            switch's is the share of the motion in which it is wrong.
    """

    method: str
    error: float | None
    via_error: float | None
    coverage: float | None
    via_coverage: float | None
    log_likelihood: float | None
    smoothness: float
    fit_time: float
    n_folds: int
    channel_errors: dict[str, float]


def evaluate(demos: Demos, method: str = "promp", *, folds: int = FOLDS, **options: Any) -> Scores:
    """Cross-validate: leave each demo out in turn, ``fit`` the others, and score its prediction.

    Args:
        folds: The most fits to make. With more demos than that, each fit leaves out up to five.
        options: As for ``fit``. With ``align``, a held-out demo is compared on the skill's phase,
            which forgives its timing; with ``frames``, as it would have been in the mean scene.
    """
    preparation, options = Preparation.split(options)
    backend(method).check_options(options)
    return CrossValidation(demos, preparation, folds, keep=False).score(method, options)


class _Fold(NamedTuple):
    routes: list[Route]
    held_out: list[Trajectory]


class CrossValidation:
    """Folds, each prepared as ``fit`` prepares it, on which any backend can be scored.

    Args:
        keep: Whether to keep the folds for the next backend. Each holds a copy of the demos.
    """

    def __init__(
        self, demos: Demos, preparation: Preparation, folds: int = FOLDS, *, keep: bool = True
    ) -> None:
        folds = count(folds, "folds", 2)
        demos, layout = preprocessing.repair_demos(demos)
        # With declared kinds, a fold without the one demo that shows a kind still has it.
        self._demos = [with_samples(demo, layout, demo.time, demo.position) for demo in demos]
        self._preparation, self._routes = preparation, prepare(self._demos, preparation)
        self._places = {
            member: (route, row)
            for route in self._routes
            for row, member in enumerate(route.members)
        }
        members = sorted(self._places)
        n_scored = min(len(members), _SCORED_A_FOLD * folds)
        scored = [members[round(i)] for i in np.linspace(0, len(members) - 1, n_scored)]
        shown = Demonstrations(route.demos[row] for route, row in (self._places[i] for i in scored))
        self._metrics = Metrics(shown, self._routes[0].layout)
        self._held_out = [scored[first::folds] for first in range(min(folds, n_scored))]
        self._kept = [*map(self._fold, self._held_out)] if keep else []

    @one_thread
    def score(self, method: str, options: Mapping[str, Any]) -> Scores:
        """Fit and score every fold."""
        seconds, scores = [], []
        for index in track(range(len(self._held_out)), f"Evaluating {method}"):
            fold = self._kept[index] if self._kept else self._fold(self._held_out[index])
            began = time.perf_counter()
            with warnings.catch_warnings(action="ignore", category=LfdWarning):
                skill = learn(fold.routes, method, options)
            seconds.append(time.perf_counter() - began)
            if framing := self._routes[0].framing:
                skill = place(skill, framing.frames)
            held_out = (_on_cycle_of(skill.likeliest, self._routes[0], d) for d in fold.held_out)
            scores += [self._metrics.score(skill, demo) for demo in held_out]
        rows, misses, means = map(np.array, zip(*scores, strict=True))
        timed = self._metrics.smoothness(means), float(np.median(seconds))
        if len(self._places) == 1:
            return Scores._make([method.lower(), *[None] * rows.shape[1], *timed, 0, {}])
        by_channel = dict(zip(self._metrics.names, misses.mean(axis=0).tolist(), strict=True))
        averages = rows.mean(axis=0).tolist()
        return Scores._make([method.lower(), *averages, *timed, len(seconds), by_channel])

    def _fold(self, held_out: list[int]) -> _Fold:
        kept = [index for index in sorted(self._places) if index not in held_out] or held_out
        options = self._preparation
        if not isinstance(options.modes, str):  # too few demos may be left for that many
            options = replace(options, modes=min(options.modes, len(kept)))
        if isinstance(options.frames, Sequence) and not isinstance(options.frames, str):
            options = replace(options, frames=[options.frames[index] for index in kept])
        with warnings.catch_warnings(action="ignore", category=LfdWarning):  # given once, above
            routes = prepare([self._demos[index] for index in kept], options)
        routes = [replace(r, members=tuple(kept[m] for m in r.members)) for r in routes]
        if cycle := self._routes[0].cycle:  # as many as the held-out demos were given
            routes = [replace(route, n_cycles=cycle.count) for route in routes]
        return _Fold(routes, [_on_phase_of(routes, *self._places[index]) for index in held_out])


def _on_phase_of(routes: list[Route], whole: Route, row: int) -> Trajectory:
    """A demo of a route that was aligned with all demos, on the phase that a fold has for it.

    The demos that are in both tell how the two phases correspond.
    """
    demo = whole.demos[row]
    route = max(routes, key=lambda each: len(set(each.members) & set(whole.members)))
    shared = sorted(set(route.members) & set(whole.members))
    if route.times is None or whole.times is None or not shared:
        return demo
    pairs = (
        (route.times[route.members.index(m)], whole.times[whole.members.index(m)]) for m in shared
    )
    at = np.mean([np.interp(ours, theirs, demo.time) for ours, theirs in pairs], axis=0)
    position = values_at(demo, whole.layout, at, smooth=False)
    return with_samples(demo, whole.layout, route.demos[0].time, position)


def _on_cycle_of(mode: Mode, whole: Route, demo: Trajectory) -> Trajectory:
    """Likewise where a step repeats, which a fold may enter elsewhere on the loop than all do."""
    ours, theirs = mode.cycle, whole.cycle
    if not ours or not theirs:
        return demo
    phase = demo.time / demo.duration
    mean = np.mean([each.position for each in whole.demos], axis=0)
    middle = ours.count // 2 + _LAP
    lap = mode.path.position(ours.begin + ours.length * middle)
    shown = linear(phase, mean, theirs.begin + theirs.length * middle)
    misses = [np.square(np.roll(shown, -step, axis=0) - lap).sum() for step in range(len(_LAP))]
    begin = theirs.begin + theirs.length * ((_LAP[np.argmin(misses)] + 0.5) % 1 - 0.5)
    end = begin + (ours.end - ours.begin) * theirs.length / ours.length
    marks = {0.0: 0.0, 1.0: 1.0, ours.begin: begin, ours.end: end}
    at = np.interp(phase, sorted(marks), [marks[mark] for mark in sorted(marks)])
    at += theirs.length * ((at < 0).astype(float) - (at > 1))  # the same place, a lap on or back
    position = values_at(demo, whole.layout, at * demo.duration, smooth=False)
    return with_samples(demo, whole.layout, demo.time, position)
