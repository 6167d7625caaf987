"""The freedom of timing that a skill keeps after its demos were aligned.

Aligned demos all run on time. Learned from them alone, a skill would bend its path to meet a
via-point that lies on it and is merely a little early or late.
"""

import numpy as np

from lfd.motion import Demonstrations
from lfd.motion.interpolation import linear

_MOST = 0.02  # of phase; more widens the band and hardly helps
_PHASE = np.linspace(0.0, 1.0, 33)


def residual_phase_variance(recorded: Demonstrations, aligned: Demonstrations) -> float:
    """The spread in phase that alignment took away, up to a bound."""
    before, after = (
        np.array([linear(demo.time, demo.position, _PHASE * demo.duration) for demo in demos[:16]])
        for demos in (recorded, aligned)
    )
    ranges = np.ptp(after, axis=(0, 1))
    unit = np.where(ranges > 1e-12 * np.abs(after[0, 0]), ranges, np.inf)
    removed = ((before / unit).var(axis=0) - (after / unit).var(axis=0)).sum()
    speed = np.square(np.gradient(after.mean(axis=0) / unit, _PHASE[1], axis=0)).sum()
    return min(float(np.sqrt(max(removed, 0.0) / (speed + 1e-12))), _MOST)
