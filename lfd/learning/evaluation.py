"""How well a backend predicts demonstrations that it has not seen."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lfd import preprocessing
from lfd.arrays import count
from lfd.learning.demo_frames import Frames, read_scenes
from lfd.learning.metrics import Metrics
from lfd.learning.modes import find_modes
from lfd.learning.pipeline import fit_backend
from lfd.learning.task_frames import prepared_in_frames
from lfd.motion import Demonstrations, Demos, Trajectory, find_layout
from lfd.preprocessing.gaps import with_samples
from lfd.progress import track
from lfd.stats.threads import one_thread

FOLDS = 10
_SCORED_A_FOLD = 5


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


def evaluate(
    demos: Demos,
    method: str = "promp",
    *,
    align: bool = True,
    folds: int = FOLDS,
    frames: Frames = None,
    frame_channels: str | Sequence[str] | None = None,
    **options: Any,
) -> Scores:
    """Leave each demo out in turn, fit the others, and score the prediction of it.

    Args:
        align: Compare on the common phase of all the demos, which forgives their timing.
        folds: The most fits to make. With more demos than that, each fit leaves out up to five.
        frames: As for ``fit``. The demos are compared as they would have been in the mean scene.
        options: As for ``fit``.
    """
    return CrossValidation(demos, align, folds, frames, frame_channels).score(method, options)


class CrossValidation:
    """Prepared demos and their folds, on which any number of backends can be scored."""

    def __init__(
        self,
        demos: Demos,
        align: bool = True,
        folds: int = FOLDS,
        frames: Frames = None,
        frame_channels: str | Sequence[str] | None = None,
    ) -> None:
        folds = count(folds, "folds", 2)
        self.demos = _prepared(Demonstrations(demos), align, frames, frame_channels)
        n_scored = min(len(self.demos), _SCORED_A_FOLD * folds)
        picked = np.linspace(0, len(self.demos) - 1, n_scored).round().astype(int).tolist()
        self.folds = [picked[first::folds] for first in range(min(folds, n_scored))]
        scored = Demonstrations(self.demos[index] for index in picked)
        self._metrics = Metrics(scored, find_layout(self.demos))

    @one_thread
    def score(self, method: str, options: Mapping[str, Any]) -> Scores:
        """Fit and score every fold."""
        seconds, verdicts = [], []
        for fold in track(self.folds, f"Evaluating {method}"):
            kept = [demo for i, demo in enumerate(self.demos) if i not in fold] or self.demos
            # A fold may be left with too few demos for the modes that all of them allow.
            fewer = {"modes": len(kept)} if options.get("modes") == len(self.demos) else {}
            began = time.perf_counter()
            skill = fit_backend(kept, method, align=False, **{**options, **fewer})
            seconds.append(time.perf_counter() - began)
            verdicts += [self._metrics.judge(skill, self.demos[index]) for index in fold]
        rows, misses, means = map(np.array, zip(*verdicts, strict=True))
        timed = self._metrics.smoothness(means), float(np.median(seconds))
        if len(self.demos) == 1:
            return Scores._make([method.lower(), *[None] * rows.shape[1], *timed, 0, {}])
        by_channel = dict(zip(self._metrics.names, misses.mean(axis=0).tolist(), strict=True))
        averages = rows.mean(axis=0).tolist()
        return Scores._make([method.lower(), *averages, *timed, len(self.folds), by_channel])


def _prepared(
    demos: Demonstrations, align: bool, frames: Frames, channels: str | Sequence[str] | None
) -> Demonstrations:
    """The demos as a backend is given them, with each route aligned on its own.

    They declare their kinds, so that a fold without the one demo that shows a kind still has it.
    """
    demos, layout = preprocessing.repaired(demos)
    if frames is None:
        ready = preprocessing.aligned(demos, layout) if align else demos
    else:
        prepare = preprocessing.align if align else preprocessing.repair
        demos, scenes = read_scenes(demos, frames, channels)
        demos = ready = prepared_in_frames(demos, scenes, range(len(demos)), prepare)[0]
        layout = find_layout(ready)

    def declared(some: Iterable[Trajectory]) -> Demonstrations:
        return Demonstrations(with_samples(d, layout, d.time, d.position) for d in some)

    routes = find_modes(ready, layout, None) if align else []
    if len(routes) < 2:
        return declared(ready)
    apart = (Demonstrations(demos[index] for index in route) for route in routes)
    return declared(demo for some in apart for demo in preprocessing.aligned(some, layout))
