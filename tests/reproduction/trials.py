"""Random requests that are feasible by construction, and an independent judge of the answers.

The property test and the benchmark's long run share them.
"""

import re

import numpy as np
from scipy.spatial.transform import Rotation

import lfd
from tests.reproduction.measures import angular_peaks, peaks

RATE = 1000.0


def trial(skill, rng):
    """Ask one random request in each of its forms; raise at a refusal or at a wrong answer."""
    request = around_a_witness(skill, rng)
    motion = answer(skill, request)
    form = rng.choice(["duration", "too short", "time", "velocity", "sample"])
    moment = int(len(motion) * rng.uniform(0.2, 0.8))
    plain = {skill.channels[column]: column for column in skill.layout.plain}
    if form == "duration":
        answer(skill, request | {"duration": motion.duration * rng.choice([1.0, 1.02, 1.5])})
    elif form == "too short":
        try:
            answer(skill, request | {"duration": 0.3 * motion.duration})
        except lfd.InfeasibleError as error:
            duration = shortest(error)
        else:
            return
        assert duration <= 1.02 * motion.duration, f"{duration} s is not the shortest"
        answer(skill, request | {"duration": duration})
    elif form == "sample":
        judge(skill, lfd.sample(skill, 1, rng=rng, rate=RATE, **request)[0], request)
    else:
        given = {"position": {name: motion.position[moment, c] for name, c in plain.items()}}
        if form == "velocity":
            given["velocity"] = {name: motion.velocity[moment, c] for name, c in plain.items()}
        point = lfd.ViaPoint(time=motion.time[moment], **given)
        answer(skill, request | {"via": [*request["via"], point]})


def shortest(error):
    """The duration that an error names."""
    found = re.search(r"shortest possible duration is (\S+) s", str(error))
    assert found, error
    return float(found[1])


def answer(skill, request):
    motion = lfd.reproduce(skill, rate=RATE, **request)
    judge(skill, motion, request)
    return motion


def judge(skill, motion, request):
    """By finite differences at 1 kHz: within limits, clear of obstacles, through the via-points."""
    limits, plain = request["limits"], list(skill.layout.plain)
    position = motion.position[:, plain]
    size = np.ptp(position, axis=0).max()
    rates = np.array([limits.velocity, limits.acceleration, limits.jerk])
    noise = 1e-14 * np.abs(position).max() * RATE ** np.array([[1], [2], [3]])
    assert (peaks(motion)[:, plain] <= rates[:, plain] + noise).all(), "a rate limit is broken"
    for rotation in skill.layout.rotations:
        turned = angular_peaks(motion, _turns(motion, rotation))
        assert (turned <= rates[:, rotation.columns[0]]).all(), "an angular limit is broken"
    assert (motion.position >= limits.lower).all(), "a lower limit is broken"
    assert (motion.position <= limits.upper).all(), "an upper limit is broken"
    for obstacle in request["obstacles"]:
        assert clearance(obstacle, motion) >= 0, f"{obstacle} is hit"
    assert abs(motion.duration - request.get("duration", motion.duration)) < 1e-9
    assert not motion.velocity[[0, -1]].any()
    for point in request["via"]:
        miss = np.abs(position - list(point.position.values())).max(axis=1)
        if point.time is None:  # it lies within half a step of some sample
            assert miss.min() <= np.abs(np.diff(position, axis=0)).max(), f"{point} is missed"
            continue
        step = round(point.time * RATE)
        assert miss[step] <= 1e-6 * size, f"{point} is missed"
        if point.velocity:
            wrong = motion.velocity[step, plain] - list(point.velocity.values())
            assert np.abs(wrong).max() <= 1e-6 * size, f"the velocity of {point} is missed"


def around_a_witness(skill, rng):
    """A request that one unusual path of the skill obeys, and that its mean mostly does not."""
    mode, plain = skill.likeliest, list(skill.layout.plain)
    names = [skill.channels[column] for column in plain]
    path = mode.paths(rng.normal(0, rng.uniform(1, 2), (1, mode.factor.n_latent)))[0]
    witness = path.position(np.linspace(0, 1, 2001))[:, plain]
    size = np.ptp(witness, axis=0)

    steps = [0, *rng.choice([500, 1000, 1500], rng.integers(3), replace=False), 2000]
    via = [
        lfd.ViaPoint(phase=k / 2000, position=dict(zip(names, witness[k], strict=True)))
        for k in steps
    ]
    ranges = np.full((2, len(skill.channels)), [[-np.inf], [np.inf]])
    room = size * rng.choice([0.002, 0.02, 1.0]) + 1e-9
    ranges[:, plain] = witness.min(axis=0) - room, witness.max(axis=0) + room

    obstacles, chosen = [], np.sort(np.argsort(-size)[:3])
    for phase in rng.uniform(0.1, 0.9, rng.integers(4)):
        center = mode.path.position(np.array([phase]))[0, plain][chosen]
        offsets, axes = witness[:, chosen] - center, [names[index] for index in chosen]
        if rng.random() < 0.5:
            radius = 0.9 * np.linalg.norm(offsets, axis=1).min()
            obstacles.append(lfd.Sphere(dict(zip(axes, center, strict=True)), radius))
        else:
            shape = rng.uniform(0.3, 1, len(chosen))
            half = 0.9 * shape * np.abs(offsets / shape).max(axis=1).min()
            corners = (dict(zip(axes, center + h, strict=True)) for h in (-half, half))
            obstacles.append(lfd.Box(*corners))

    usual = lfd.reproduce(skill)
    rates = np.maximum(peaks(usual), 0.1 * peaks(usual)[:, plain].max(axis=1, keepdims=True))
    for rotation in skill.layout.rotations:
        rates[:, rotation.columns] = angular_peaks(usual, _turns(usual, rotation))[:, None]
    rates *= rng.uniform(0.3, 1.1, (3, 1)) ** np.array([[1], [2], [3]])
    rates[1:][rng.random(2) < [0.15, 0.4]] = np.inf
    limits = lfd.Limits(
        lower=ranges[0], upper=ranges[1], velocity=rates[0], acceleration=rates[1], jerk=rates[2]
    )
    return {"via": via, "limits": limits, "obstacles": obstacles}


def _turns(motion, rotation):
    return Rotation.from_quat(motion.position[:, rotation.columns])


def clearance(obstacle, motion):
    if isinstance(obstacle, lfd.Sphere):
        offset = motion.select(list(obstacle.center)).position - list(obstacle.center.values())
        return np.linalg.norm(offset, axis=1).min() - obstacle.radius
    position = motion.select(list(obstacle.lower)).position
    lower, upper = list(obstacle.lower.values()), list(obstacle.upper.values())
    return np.maximum(lower - position, position - upper).max(axis=1).min()
