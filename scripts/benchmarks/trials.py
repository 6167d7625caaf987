"""1,000 random requests on the public recordings in the folder that LFD_REAL_DATA names.

It takes some minutes, most of them for judging each motion at 1 kHz.
"""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import lfd
from lfd.primitives import BACKENDS
from scripts.benchmarks.harness import Row
from tests.reproduction.trials import around_a_witness, trial

N_REQUESTS = 1000
POSE = {"rate": 200, "names": ["x", "y", "z", "qw", "qx", "qy", "qz"]}
RECORDINGS = {
    "helloworld/h.npy": {"rate": 250},
    "helloworld/w.npy": {"rate": 250},
    "robottasks9/pouring.npy": POSE,
    "robottasks9/openbox.npy": POSE,
    "ur5e-h5": {"channels": "joint_state_info/joint_positions"},
    "sawyer-json": {"channels": "robot/joint_angle"},
    "intprim": {"rate": 30},
}


def run() -> Iterator[Row]:
    """One row, or none without the recordings."""
    if folder := os.environ.get("LFD_REAL_DATA"):
        yield random_requests(Path(folder))


def random_requests(folder: Path) -> Row:
    """Feasible requests with limits, obstacles and via-points, judged at 1 kHz."""
    with warnings.catch_warnings(action="ignore", category=lfd.LfdWarning):
        recorded = [lfd.load_demos(folder / name, **how) for name, how in RECORDINGS.items()]
        skills = [lfd.fit(each, method) for each in recorded for method in BACKENDS]
    refused = replaced = wrong = 0
    began = time.perf_counter()
    for seed in range(N_REQUESTS):
        skill = skills[seed % len(skills)]
        try:
            trial(skill, np.random.default_rng(seed))
        except AssertionError as error:
            wrong += 1
            print(f"Request {seed}: {error}", file=sys.stderr)
        except lfd.InfeasibleError as error:
            limits = around_a_witness(skill, np.random.default_rng(seed))["limits"]
            if "never replace" in str(error) and replaces_the_motion(limits, skill):
                replaced += 1
            else:
                refused += 1
                print(f"Request {seed}: {error}", file=sys.stderr)
    each = (time.perf_counter() - began) / N_REQUESTS
    note = (
        f"{wrong} wrong; {replaced} refused as its limits would replace the motion, {refused} "
        "otherwise; the time includes a variant and judging both"
    )
    name = f"{N_REQUESTS:,} random requests"
    return Row(name, "real recordings", each, "none", each, 1.0, note, not refused + wrong)


def replaces_the_motion(limits: lfd.Limits, skill: lfd.MovementPrimitive) -> bool:
    """Whether limits cut off half of a channel's range and, at some phase, all of its 95% band.

    A witness is drawn with up to twice the skill's spread, so limits around one can do that.
    """
    shown = skill.likeliest.predict(np.linspace(0.0, 1.0, 501))
    inside = shown.mean.clip(limits.lower, limits.upper)
    halved = np.ptp(inside, axis=0) < np.ptp(shown.mean, axis=0) / 2
    return bool((halved & (np.abs(shown.mean - inside) > 2 * shown.std).any(axis=0)).any())
