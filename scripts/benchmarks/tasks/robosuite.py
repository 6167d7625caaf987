"""How often does a skill, learned from a few demos, succeed on robosuite's Lift, Can and Square?

    python -m scripts.benchmarks.tasks.robosuite
    python -m scripts.benchmarks.tasks.robosuite Square --condition moved

The demos are the successful takes of a scripted demonstrator, not robomimic's human data. It has
its own pace in each take, wavers, grasps off centre and makes up for that while placing. The demos
hold the tool's pose, the gripper command, the pose that was sent, and the poses of the object and
the goal. Test scenes come from other seeds than the demos. A trial succeeds if the environment
raises its own flag within 400 steps. The set-point goes to the Panda's default controller as it
is: no gain, no look-ahead and nothing that depends on the task. The last line printed is the mean
success in %.

Conditions:
    clean      Those demos, and an undisturbed trial.
    untidy     Demos with twice the tremor, an uneven pace and pauses.
    moved      The object slides 5 cm during the approach.
    pushed     In mid-motion the hand is pulled 5 cm away, or is held still for half a second.
"""

import logging

import numpy as np
from scipy.spatial.transform import Rotation

from scripts.benchmarks.tasks.protocol import main, unsteady

logging.disable(logging.WARNING)  # robosuite's advice on import
import robosuite  # noqa: E402

# The environment, and its name for the object.
TASKS = MOVABLE = {
    "Lift": ("Lift", "cube"),
    "Can": ("PickPlaceCan", "Can"),
    "Square": ("NutAssemblySquare", "SquareNut"),
}
RATE = 20
SLIDE = range(3, 8)  # the steps in which the object is moved
OPEN, CLOSED = -1.0, 1.0
REACH, TURN = 0.05, 0.5  # the metres and radians of a full action


def wrap(angle, period=2 * np.pi):
    return (angle + period / 2) % period - period / 2


def rotation(pose):
    return Rotation.from_quat(pose[3:7].copy())


def yaw(pose):
    axis = rotation(pose).apply([1, 0, 0])
    return np.arctan2(axis[1], axis[0])


class Task:
    names, movable, rate, slide_steps = TASKS, MOVABLE, RATE, SLIDE
    tool = ("x", "y", "z", "qx", "qy", "qz", "qw")
    channels = (*tool, "gripper")
    horizon = encore = 400  # a demo goes on until the demonstrator has finished

    def __init__(self, name):
        self.name, (kind, self.thing) = name, TASKS[name]
        blind = {"has_renderer": False, "has_offscreen_renderer": False, "use_camera_obs": False}
        self.env = robosuite.make(
            kind, robots="Panda", control_freq=RATE, hard_reset=False, ignore_done=True, **blind
        )

    def reset(self, seed):
        np.random.seed(seed)  # noqa: NPY002 (robosuite draws its scenes from the global state)
        self.env.reset()
        self.gripper = OPEN
        for _ in range(6):  # the objects drop onto the table
            self.seen = self.env.step([0] * 6 + [OPEN])[0]

    def hand(self):
        data, site = self.env.sim.data, self.env.robots[0].eef_site_id["right"]
        turn = Rotation.from_matrix(data.site_xmat[site].reshape(3, 3))
        return np.r_[data.site_xpos[site], turn.as_quat()]

    def objects(self):
        poses = {"object": np.r_[self.seen[f"{self.thing}_pos"], self.seen[f"{self.thing}_quat"]]}
        if self.name == "Can":
            poses["goal"] = np.r_[self.env.target_bin_placements[3], 0, 0, 0, 1]
        if self.name == "Square":
            poses["goal"] = np.r_[self.env.sim.data.body_xpos[self.env.peg1_body_id], 0, 0, 0, 1]
        return poses

    def send(self, point):
        """An action is a set-point relative to the tool. Returns it as clipped, and the flag."""
        hand = self.hand()
        move = np.clip(point[:3] - hand[:3], -REACH, REACH)
        turn = np.clip((rotation(point) * rotation(hand).inv()).as_rotvec(), -TURN, TURN)
        self.gripper = np.clip(point[7], -1, 1)
        self.seen = self.env.step([*move / REACH, *turn / TURN, self.gripper])[0]
        sent = np.r_[hand[:3] + move, (Rotation.from_rotvec(turn) * rotation(hand)).as_quat()]
        return sent, bool(self.env._check_success())

    def slide(self, shift):
        joint = f"{self.thing}_joint0"
        pose = self.env.sim.data.get_joint_qpos(joint).copy()
        pose[:2] += shift
        self.env.sim.data.set_joint_qpos(joint, pose)

    def demonstrate(self, rng, untidy, take):
        habits, steady_pace = unsteady(rng, RATE), rng.uniform(0.6, 1)
        if not untidy:
            habits = ((steady_pace, tremor / 2) for pace, tremor in habits if pace)

        def move(where, heading, gripper, tolerance=0.0, steps=80):
            """Steer to where(), pointing down with the yaw heading(), until near or out of time."""
            while steps:
                hand, (pace, tremor) = self.hand(), next(habits)
                gap, askew = where() - hand[:3], wrap(heading() - yaw(hand))
                if np.linalg.norm(gap) < tolerance and abs(askew) < 8 * tolerance:
                    return
                lead = 2 * (gap + tremor * min(0.016, 0.2 * np.linalg.norm(gap)))
                lead *= pace * REACH / max(pace * REACH, np.abs(lead).max(), 1e-9)
                angle = yaw(hand) + np.clip(askew, -pace * TURN / 2, pace * TURN / 2)
                down = Rotation.from_euler("xz", [np.pi, angle])
                yield np.r_[hand[:3] + lead, down.as_quat(), gripper]
                steps -= pace > 0

        def thing():
            return self.objects()["object"]

        def grasp(height=0.0):
            return thing()[:3] + rotation(thing()).apply(spot) + [0, 0, height]

        def over_goal(height):
            return np.r_[self.objects()["goal"][:2], height] + self.hand()[:3] - thing()[:3]

        def placing():
            """The least turn that fits the nut, except the one that is out of the arm's reach."""
            askew = min(wrap(yaw(thing()) - np.radians([90, 180, 270])), key=abs)
            return yaw(self.hand()) - askew if square else heading

        square, heading = self.name == "Square", yaw(self.hand())
        if self.name != "Can":  # the smallest turn that lines the fingers up
            heading += wrap(yaw(thing()) + np.pi / 2 - heading, np.pi if square else np.pi / 2)
        heading += rng.normal(0, 0.04)
        spot = np.array([*rng.normal(0, 0.003, 2), 0.01 * (self.name == "Can")])
        if square:  # anywhere along the handle
            spot = np.array([rng.uniform(0.052, 0.068), 0, 0])
        hover = rng.uniform(0.07, 0.1)
        high = {"Lift": 0.92, "Can": 1.05, "Square": 1.0}[self.name] + rng.uniform(0, 0.03)

        yield from move(lambda: grasp(hover), lambda: heading, OPEN, 0.015)
        yield from move(grasp, lambda: heading, OPEN, 0.006, 25)
        held = grasp()
        yield from move(lambda: held, lambda: heading, CLOSED, steps=8)
        yield from move(lambda: np.r_[held[:2], high], lambda: heading, CLOSED, 0.03)
        if self.name == "Lift":
            return
        yield from move(lambda: over_goal(high), placing, CLOSED, 0.004 if square else 0.012)
        yield from move(lambda: over_goal(0.87 if square else 0.92), placing, CLOSED, 0.008, 30)
        end = self.hand()
        yield from move(lambda: end[:3], lambda: yaw(end), OPEN, steps=7)
        yield from move(lambda: np.add(end[:3], [0, 0, 0.08]), lambda: yaw(end), OPEN, steps=12)


if __name__ == "__main__":
    main(Task, __doc__)
