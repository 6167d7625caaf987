"""Demos resampled on their common phase."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from lfd.arrays import Array
from lfd.motion import Demonstrations, Demos, Keypoint, Layout
from lfd.motion.branches import to_quaternions
from lfd.motion.resampling import linear, values_at
from lfd.preprocessing.anchoring import find_anchors, join_steps
from lfd.preprocessing.channel_roles import gripper_columns
from lfd.preprocessing.events import Event
from lfd.preprocessing.gaps import with_samples
from lfd.preprocessing.grippers import find_contacts, find_grips
from lfd.preprocessing.motion_events import find_corners, find_dwells, find_taps
from lfd.preprocessing.onset import find_activity, widen
from lfd.preprocessing.phases import find_phases
from lfd.preprocessing.repairs import repair_demos
from lfd.preprocessing.rests import ArmMotion
from lfd.preprocessing.retries import cut_retries
from lfd.progress import track

_DENSE = 101  # samples from which straight lines between them are as good as a curve
_COMPARED = 16  # demos, which are enough to measure the spread in phase
_MOST_SPREAD = 0.02  # of phase; more widens the band and hardly helps


@dataclass(frozen=True, eq=False)
class Alignment:
    """Which moment of each demo corresponds to each step of the common phase.

    Args:
        recorded: The demos, on their own clocks.
        times: Each one's own time at even steps of phase, shape (n_demos, n_steps).
        duration: The typical one, in seconds.
    """

    recorded: Demonstrations
    layout: Layout
    times: Array
    duration: float
    keypoints: tuple[Keypoint, ...] = ()

    @cached_property
    def demos(self) -> Demonstrations:
        """The demos at ``times``, on one even clock."""
        clock, warped = np.linspace(0.0, self.duration, self.times.shape[1]), []
        for index in track(range(len(self.times)), "Resampling"):
            demo, at = self.recorded[index], self.times[index]
            position = values_at(demo, self.layout, at, smooth=len(demo) < _DENSE)
            ends = np.array([0, -1])[np.abs(at[[0, -1]] - demo.time[[0, -1]]) < 1e-12 * at[-1]]
            position[ends] = demo.position[ends]
            warped.append(with_samples(demo, self.layout, clock, position))
        return Demonstrations(warped)

    @property
    def phase_spread(self) -> float:
        """The standard deviation in phase that alignment took away, up to a bound.

        Aligned demos all run on time. Without this freedom, a skill would bend its path to meet a
        via-point that lies on it and is merely a little early or late.
        """
        phase = np.linspace(0.0, 1.0, 33)
        before, after = (
            np.array([linear(d.time, d.position, phase * d.duration) for d in demos[:_COMPARED]])
            for demos in (self.recorded, self.demos)
        )
        ranges = np.ptp(after, axis=(0, 1))
        unit = np.where(ranges > 1e-12 * np.abs(after[0, 0]), ranges, np.inf)
        removed = ((before / unit).var(axis=0) - (after / unit).var(axis=0)).sum()
        speed = np.square(np.gradient(after.mean(axis=0) / unit, phase[1], axis=0)).sum()
        return min(float(np.sqrt(max(removed, 0.0) / (speed + 1e-12))), _MOST_SPREAD)


def align(demos: Demos) -> Demonstrations:
    """The demos repaired, trimmed of idle ends and warped to a common phase.

    The results share one even time grid, with the demos' typical duration and speed profile.
    """
    demos, layout = repair_demos(demos)
    return align_demos(cut_retries(demos, layout), layout).demos


def align_demos(demos: Demonstrations, layout: Layout, events: Array | None = None) -> Alignment:
    """Align repaired demos on their keypoints, and by a smooth time warp in between.

    Args:
        events: Times of further contacts that the caller knows of, shape (n_demos, n_events).
    """
    alignment = _align(*to_quaternions(demos, layout), events)
    return replace(alignment, recorded=demos, layout=layout)


def _align(demos: Demonstrations, layout: Layout, events: Array | None) -> Alignment:
    activity = find_activity(demos, layout)
    actions = [*find_contacts(demos, layout), *find_taps(demos, layout, activity.spans)]
    for time in () if events is None else np.transpose(events):
        actions.append(Event("contact", np.column_stack([time, time])))
    if actions:
        times = np.sort(np.hstack([event.times for event in actions]))[:, [0, -1]]
        durations = np.array([demo.duration for demo in demos])
        activity = activity._replace(spans=widen(activity.spans, times, durations))
    motion = ArmMotion.of(demos, layout, activity)
    actions = [*find_grips(demos, layout, motion), *actions]
    clocks, duration = _stop_clocks_at_rest(motion)
    phases = find_phases(demos, activity, clocks)
    features = [*find_dwells(motion, phases, actions), *find_corners(motion, phases)]
    n_steps = _count_steps(demos, activity.spans)
    if not actions and not features:
        return Alignment(demos, layout, phases.all_times(np.linspace(0, 1, n_steps)), duration)
    anchors = find_anchors(actions, features, motion, phases)
    return Alignment(demos, layout, *join_steps(anchors, motion, phases, duration, n_steps))


def unaligned_keypoints(demos: Demonstrations, layout: Layout) -> tuple[Keypoint, ...]:
    """The grasps, releases and contacts, at their median shares of the demos' durations."""
    events = list(find_contacts(demos, layout))
    if layout.switches or gripper_columns(demos, layout):
        events += find_grips(
            demos, layout, ArmMotion.of(demos, layout, find_activity(demos, layout))
        )
    durations, keypoints = np.array([[demo.duration] for demo in demos]), []
    for event in events:
        begin, end = np.median(event.times / durations, axis=0).tolist()
        keypoints.append(Keypoint(begin, event.kind, None, end, event.channels))
    return tuple(sorted(keypoints, key=lambda keypoint: keypoint.phase))


def _stop_clocks_at_rest(motion: ArmMotion) -> tuple[list[Array], float]:
    """Clocks on which no demo idles or pauses, and the typical time in motion."""
    clocks, durations = [], []
    for time, clock, (begin, end) in zip(motion.time, motion.clock, motion.spans, strict=True):
        nodes = np.concatenate([[begin], time[(time > begin) & (time < end)], [end]])
        moved = np.interp(nodes, time, clock)
        durations.append(moved[-1] - moved[0])
        clocks.append(np.array([(moved - moved[0]) / durations[-1], nodes]))
    return clocks, float(median(durations))


def _count_steps(demos: Demonstrations, spans: Array) -> int:
    """As many steps as the demos typically have in motion, and enough to miss no keyframe."""
    counts = [
        demo.time.searchsorted(end, "right") - demo.time.searchsorted(begin)
        for demo, (begin, end) in zip(demos, spans, strict=True)
    ]
    n_steps = max(int(median(counts)), 2)
    # Whole subdivisions keep evenly spaced samples on the grid.
    return (n_steps - 1) * -((1 - _DENSE) // (n_steps - 1)) + 1
