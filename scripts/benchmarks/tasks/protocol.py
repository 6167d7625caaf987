"""The protocol that both simulators share: record, learn, and count the successful trials.

Policies:
    lfd        fit with frames and commands, then a Player that sees the hand and the scene.
    open-loop  fit on the commands, place in the first scene, reproduce; no feedback.
    nearest    The commands of the demo with the most similar scene, shifted with the object.
    expert     The demonstrator itself.
"""

import argparse
import itertools
import sys
import warnings

import numpy as np

import lfd


def unsteady(rng, rate):
    """A teleoperator's pace (0 in a pause) and tremor (of unit size), step by step."""
    usual, phase = rng.uniform(0.5, 0.8), rng.uniform(0, 2 * np.pi)
    tremor, memory = np.zeros(3), np.exp(-4 / rate)
    for step in itertools.count():
        if rng.random() < 0.5 / rate:  # a pause every two seconds or so
            yield from [(0.0, tremor)] * round(rate * rng.uniform(0.2, 0.5))
        tremor = memory * tremor + np.sqrt(1 - memory**2) * rng.normal(size=3)
        yield usual * (1 + 0.25 * np.sin(phase + 4 * step / rate)), tremor


def pose_channels(name, pose):
    return [f"{name}_{axis}" for axis in ("x", "y", "z", "qx", "qy", "qz", "qw")[: len(pose)]]


def frame(pose):
    turn = dict(zip(("qx", "qy", "qz", "qw"), pose[3:], strict=False))
    return lfd.Frame(pose[:3], turn or None)


def scene(objects, home):
    return {name: frame(pose) for name, pose in objects.items()} | {"home": frame(home[:3])}


def record(task, seed, untidy, take):
    """One take of the demonstrator: a trajectory, or None if it failed."""
    task.reset(seed)
    names = [*task.channels, *pose_channels("sent", task.tool)]
    names += [c for name, pose in task.objects().items() for c in pose_channels(name, pose)]
    points, rows, since = task.demonstrate(np.random.default_rng(seed), untidy, take), [], 0
    for point in itertools.islice(points, task.horizon):
        hand, objects = task.hand(), np.concatenate(list(task.objects().values()))
        sent, success = task.send(point)
        rows.append([*hand, *point[len(hand) :], *sent, *objects])
        since += success or since > 0
        if since >= task.encore:
            break
    return lfd.Trajectory(np.arange(len(rows)) / task.rate, rows, names) if since else None


def successful_takes(task, args):
    demos = []
    for seed in range(1000 * args.seed, 1000 * (args.seed + 1)):
        demo = record(task, seed, args.condition == "untidy", len(demos))
        demos += [] if demo is None else [demo]
        if len(demos) == args.demos:
            return demos
    raise SystemExit(f"The demonstrator succeeded only {len(demos)} times.")


def columns(demo, names):
    return demo.position[:, [demo.channels.index(name) for name in names]]


def commanded(task, demo):
    return columns(demo, [f"sent_{c}" if c in task.tool else c for c in task.channels])


def first_poses(task, demo):
    return {k: columns(demo, pose_channels(k, pose))[0] for k, pose in task.objects().items()}


def then_hold(task, path):
    return itertools.chain(path, [path[-1]] * task.rate)


# A policy learns from the demos, and returns a function that yields one trial's set-points.


def closed_loop(task, demos, args):
    frames = {name: f"{name}_*" for name in task.objects()} | {"home": "start"}
    commands = {channel: f"sent_{channel}" for channel in task.tool}
    skill = lfd.fit(demos, *args.method, frames=frames, commands=commands)
    order = [skill.channels.index(channel) for channel in task.channels]

    def play(rng):
        home = task.hand()
        current = dict(zip(task.channels, [*home, task.gripper], strict=False))
        player = lfd.Player(
            skill, frames=scene(task.objects(), home), current=current, rate=task.rate
        )
        while True:
            measured = dict(zip(task.tool, task.hand(), strict=True))
            yield player.step(measured, frames=scene(task.objects(), home)).position[order]

    return play


def open_loop(task, demos, args):
    taught = [lfd.Trajectory(demo.time, commanded(task, demo), task.channels) for demo in demos]
    scenes = [scene(first_poses(task, demo), demo.position[0]) for demo in demos]
    skill = lfd.fit(taught, *args.method, frames=scenes)

    def play(rng):
        motion = lfd.reproduce(lfd.place(skill, scene(task.objects(), task.hand())))
        times = np.arange(0, motion.duration + 1 / task.rate, 1 / task.rate)
        path = [np.interp(times, motion.time, c) for c in columns(motion, task.channels).T]
        return then_hold(task, np.column_stack(path))

    return play


def nearest(task, demos, args):
    def shifts(demo):
        now = task.objects()
        return {name: now[name][:3] - pose[:3] for name, pose in first_poses(task, demo).items()}

    def play(rng):
        demo = min(demos, key=lambda demo: np.linalg.norm(list(shifts(demo).values())))
        path = commanded(task, demo)
        path[:, :3] += shifts(demo)["object"]
        return then_hold(task, path)

    return play


def expert(task, demos, args):
    return lambda rng: task.demonstrate(rng, args.condition == "untidy", 0)


POLICIES = {"lfd": closed_loop, "open-loop": open_loop, "nearest": nearest, "expert": expert}


def trial(task, play, seed, condition, usual_steps):
    """Whether one trial succeeds. Every policy meets the same scene and the same disturbance."""
    task.reset(seed)
    rng = np.random.default_rng(seed)
    angle, onset = rng.uniform(0, 2 * np.pi), round(rng.uniform(0.2, 0.6) * usual_steps)
    shift = 0.05 * np.array([np.cos(angle), np.sin(angle)])
    for step, point in enumerate(itertools.islice(play(rng), task.horizon)):
        if condition == "moved" and step in task.slide_steps:
            task.slide(shift / len(task.slide_steps))
        if condition == "pushed" and step == onset:
            forced = task.hand()
            forced[:2] += shift * (seed % 2)  # dragged in odd scenes, held in even ones
        if condition == "pushed" and onset <= step < onset + task.rate / (4 if seed % 2 else 2):
            point = np.r_[forced, point[len(forced) :]]  # the gripper still obeys
        if task.send(point)[1]:
            return True
    return False


def measure(task, name, args):
    """Each policy's success in %. What lfd refuses to learn or to play counts as a failure."""
    demos = successful_takes(task, args)
    usual_steps = np.median([len(demo.time) for demo in demos])
    first = 1_000_000 + 1000 * args.seed
    for policy in args.policy:
        play, wins = None, 0
        for seed in range(first, first + args.scenes):
            try:
                play = play or POLICIES[policy](task, demos, args)
                wins += trial(task, play, seed, args.condition, usual_steps)
            except lfd.LfdError as error:
                print(f"{name}, {policy}: {error}", file=sys.stderr)
                if play is None:
                    break
        yield 100 * wins / args.scenes


def main(simulator, description):
    """Measure the tasks that the command line names, in one simulator's ``Task`` class."""
    parser = argparse.ArgumentParser(
        description=description + __doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("tasks", nargs="*", help="all by default")
    add("--condition", choices=["clean", "untidy", "moved", "pushed"], default="clean")
    add("--policy", type=lambda text: text.split(","), default=["lfd"], help="one, or a,b,c")
    add("--method", nargs=1, default=[], help="lfd's backend; its own default otherwise")
    add("--demos", type=int, default=5)
    add("--scenes", type=int, default=10)
    add("--seed", type=int, default=0)
    args = parser.parse_args()
    tasks = simulator.movable if args.condition == "moved" else simulator.names
    for given, known in ((args.tasks, tasks), (args.policy, POLICIES)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    if min(args.demos, args.scenes) < 1 or args.seed < 0:
        parser.error("--demos and --scenes are at least 1, and --seed is at least 0")
    warnings.simplefilter("ignore")

    print(f"{'task':26}" + "".join(f"{policy:>10}" for policy in args.policy))
    rows = []
    for name in args.tasks or tasks:
        rows.append(list(measure(simulator(name), name, args)))
        print(f"{name:26}" + "".join(f"{rate:10.0f}" for rate in rows[-1]), flush=True)
    print(f"{'mean':26}" + "".join(f"{rate:10.1f}" for rate in np.mean(rows, axis=0)))
