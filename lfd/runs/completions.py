"""One entry under ``completions``: the beginning of a motion, whose rest is to be predicted."""

from pathlib import Path
from typing import Any

import lfd
from lfd.errors import LfdError
from lfd.primitives.primitive import one_motion
from lfd.runs.schema import Positive, Section
from lfd.runs.sources import Source


class CompletionConfig(Section):
    """The arguments of ``complete``; ``until`` cuts the recording after so many seconds."""

    observed: Source
    until: Positive | None = None
    rate: Positive = 100.0

    def save(self, skill: lfd.MovementPrimitive, path: Path, plot: Path | None) -> dict[str, Any]:
        """Predict the rest, write it and its picture, and return its figures."""
        observed = truncate(one_motion(self.observed.load(), "A completion"), self.until)
        done = lfd.complete(skill, observed, rate=self.rate)
        if plot:
            from lfd.plotting import plot_completion, save_plot

            save_plot(plot, plot_completion, observed, done)
        lfd.save_trajectory(done.rest, path)
        return {"phase": done.phase, "speed": done.speed, "duration": done.rest.duration}


def truncate(motion: lfd.Trajectory, until: float | None) -> lfd.Trajectory:
    """The first ``until`` seconds of a motion, or all of it."""
    if until is not None and until < motion.time[1]:
        raise LfdError(f"{motion.source} has only one sample until {until:g} s. Give a later time.")
    return motion.between(0.0, until)
