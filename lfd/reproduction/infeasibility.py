"""The error for a request that is too fast: which limit, and how long would do."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lfd.errors import InfeasibleError, listed
from lfd.motion.timing import TimeLaw
from lfd.reproduction.request import Request
from lfd.reproduction.retiming import Retiming

_EARLIER = "the times and velocities that the primitive was conditioned on"


def too_fast_error(
    request: Request, failed: Sequence[Retiming], feasible: Callable[[Request], bool]
) -> InfeasibleError:
    """Name the limit, and a duration that has been tried and found to work.

    Args:
        failed: The paths that could not be timed.
    """
    laws = [(retiming, law) for retiming in failed if (law := retiming.fastest())]
    retiming, fastest = min(laws, key=lambda pair: pair[1].duration) if laws else (failed[0], None)
    asked = [f"a duration of {request.duration:g} s"] if request.duration else []
    asked += [point.label for point in request.timed]
    problem = (
        f"No motion meets {listed(asked or [_EARLIER], 4)} within "
        f"{retiming.binding_limit(fastest)}."
    )
    for relaxed in _relaxations(request, retiming, fastest) if fastest else ():
        if feasible(relaxed):
            times = listed(f"{point.time:g} s" for point in relaxed.via_points if point.time)
            later = f"With the via-points' times put off in proportion, to {times}, the"
            return InfeasibleError(
                f"{problem} {'The' if relaxed.via_points is request.via_points else later} "
                f"shortest possible duration is {relaxed.duration:g} s."
            )
    return InfeasibleError(f"{problem} Ask for less speed, or soften the via-points with std.")


def _relaxations(request: Request, retiming: Retiming, fastest: TimeLaw) -> Iterator[Request]:
    """The request with a longer duration, then with later via-points as well."""
    if request.duration:
        for duration in _durations_from(max(fastest.duration, request.duration)):
            yield replace(request, duration=duration)
    if any(point.time for point in request.via_points):
        law, times = retiming.law, np.unique([0.0, *retiming.kept])
        stretch = np.diff(fastest.time_at(law.at(times)[0])) / np.diff(times)
        for duration in _durations_from(
            law.duration * max(stretch.max(), fastest.duration / law.duration)
        ):
            later = [
                each._replace(time=min(_round_up(each.time * duration / law.duration), duration))
                if each.time
                else each
                for each in request.via_points
            ]
            yield replace(request, via_points=later, duration=duration)


def _durations_from(shortest: float) -> list[float]:
    """Durations to try. The path may depend on the duration, so the first can just fail."""
    return [_round_up(shortest * more) for more in (1.0, 1.01, 1.03, 1.1, 1.3, 2.0)]


def _round_up(seconds: float) -> float:
    digits = 3 - math.floor(math.log10(seconds))
    return float(round(math.ceil(seconds * 10.0**digits) / 10.0**digits, digits))
