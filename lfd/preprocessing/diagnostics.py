"""The state of each recording, for a look before learning."""

import warnings
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from lfd.errors import LfdError, LfdWarning
from lfd.motion import Demonstrations, Demos, Keypoint, Layout, Trajectory, quaternions
from lfd.preprocessing.alignment import align_demos
from lfd.preprocessing.gaps import find_gaps
from lfd.preprocessing.onset import find_activity
from lfd.preprocessing.outliers import remove_glitches
from lfd.preprocessing.paths import Paths
from lfd.preprocessing.retries import cut_retries
from lfd.preprocessing.screening import find_misfits, find_strays
from lfd.preprocessing.splitting import find_repetitions


class Health(NamedTuple):
    """One demo, as it was recorded.

    Attributes:
        duration: Seconds, as is ``longest_gap``, which is 0 where there are no ``gaps``.
        rate: Samples a second, by the median time between them.
        gaps: How many times frames are missing.
        idle_share: The share of the duration that ``align`` trims from the ends.
        flips: How many times a quaternion changes sign.
        unlike: Whether its path is far from those of the rest, timing aside, or ``fit`` would
            leave it out.
        repetitions: Into how many demos ``split`` cuts it.
    """

    name: str
    samples: int
    duration: float
    rate: float
    gaps: int
    longest_gap: float
    idle_share: float
    flips: int
    unlike: bool
    repetitions: int


def health(demos: Demos) -> list[Health]:
    """A record for each demo. Holes are reported, not refused."""
    demos = Demonstrations(demos)
    sound, layout, *_ = remove_glitches(demos)
    in_motion, paths = (
        np.diff(find_activity(sound, layout).spans)[:, 0],
        Paths.of_poses(sound, layout),
    )
    records, misfits, strays = [], _misfits(paths), find_strays(paths)
    for index, demo in enumerate(demos):
        steps = np.diff(demo.time)
        gaps = steps[find_gaps(demo.time)[0]]
        record = Health(
            name=demos.name(index),
            samples=len(demo),
            duration=demo.duration,
            rate=float(1 / np.median(steps)),
            gaps=len(gaps),
            longest_gap=float(gaps.max(initial=0.0)),
            idle_share=float(1 - in_motion[index] / demo.duration),
            flips=_flips(demo, layout),
            unlike=bool(strays[index]) or index in misfits,
            repetitions=len(find_repetitions(demo)[0]),
        )
        records.append(record)
    return records


def _flips(demo: Trajectory, layout: Layout) -> int:
    series = (demo.position[:, r.columns] for r in layout.rotations if r.form == "quaternion")
    return sum(int((quaternions.dot(q[1:], q[:-1]) < 0).sum()) for q in series)


def find_keypoints(demos: Demos) -> tuple[Keypoint, ...]:
    """Those that the demos share as one route, less any that ``fit`` would leave out."""
    with warnings.catch_warnings(action="ignore", category=LfdWarning):  # health reports them
        sound, layout, *_ = remove_glitches(Demonstrations(demos))
        sound = cut_retries(sound, layout)
    misfits = _misfits(Paths.of_poses(sound, layout))
    kept = [demo for index, demo in enumerate(sound) if index not in misfits] or list(sound)
    return align_demos(Demonstrations(kept), layout).keypoints


def _misfits(paths: Paths) -> Container[int]:
    try:
        return find_misfits(paths)
    except LfdError:  # no majority tells which of them do not belong
        return range(len(paths.demos))
