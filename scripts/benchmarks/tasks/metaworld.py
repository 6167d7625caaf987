"""How often does a skill, learned from a few demos, succeed on Meta-World's 50 tasks?

    python -m scripts.benchmarks.tasks.metaworld
    python -m scripts.benchmarks.tasks.metaworld pick-place hammer --condition moved

The demos are the successful takes of Meta-World's scripted expert. They hold the hand's position,
the gripper command, the set-point that was sent, and the positions of the objects and the goal.
Test scenes come from other seeds than the demos. A trial succeeds if the environment raises its
own flag within its 500 steps. The set-point goes to the environment as it is: no gain, no
look-ahead and nothing that depends on the task. The last line printed is the mean success in %.

Conditions:
    clean      The expert's own demos, and an undisturbed trial.
    untidy     Demos with a teleoperator's tremor, uneven pace and pauses.
    moved      The loose object slides 5 cm during the approach. Only the tasks in MOVABLE.
    pushed     In mid-motion the hand is dragged 5 cm away, or is held still for half a second.
"""

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

from scripts.benchmarks.tasks.protocol import main, unsteady

TASKS = [name.removesuffix("-v3") for name in ALL_V3_ENVIRONMENTS]
# The tasks with a loose object in which the expert, after the slide, won at least 18 of 20 trials.
MOVABLE = [
    "assembly",
    "basketball",
    "box-close",
    "coffee-push",
    "hand-insert",
    "peg-insert-side",
    "pick-out-of-hole",
    "pick-place",
    "push",
    "push-back",
    "shelf-place",
    "stick-pull",
    "stick-push",
    "sweep",
    "sweep-into",
]
RATE = 80
SETTLE = 15  # idle steps first: objects drop into place, and reset's own observation can be stale
SLIDE = range(5, 15)  # the steps in which the object is moved


class Task:
    names, movable, rate, slide_steps = TASKS, MOVABLE, RATE, SLIDE
    tool = ("x", "y", "z")
    channels = (*tool, "gripper")
    horizon = 500 - SETTLE
    encore = 10  # steps for which a demo goes on after its success

    def __init__(self, name):
        self.env = env = ALL_V3_ENVIRONMENTS[f"{name}-v3"]()
        # Show the goal, and draw a new scene from the seed at each reset.
        env._partially_observable = env._freeze_rand_vec = False
        env._set_task_called = env.seeded_rand_vec = True
        del env.sawyer_observation_space  # cached while the goal was hidden
        self.expert = ENV_POLICY_MAP[f"{name}-v3"]()

    def reset(self, seed):
        self.env.seed(seed)
        self.env.reset()
        self.gripper = -1.0
        for _ in range(SETTLE):
            self.seen = self.env.step(np.array([0, 0, 0, self.gripper]))[0]
        self.has_second = self.seen[11:14].any()

    def hand(self):
        return self.seen[:3].copy()

    def objects(self):
        poses = {"object": self.seen[4:7], "goal": self.seen[-3:]}
        return poses | ({"second": self.seen[11:14]} if self.has_second else {})

    def send(self, point):
        """An action moves the arm's set-point. Returns the set-point in force, and the flag."""
        move = (point[:3] - self.env.data.mocap_pos[0]) / self.env.action_scale
        action = np.clip([*move, point[3]], -1, 1)
        self.seen, *_, info = self.env.step(action)
        self.gripper = action[3]
        return self.env.data.mocap_pos[0].copy(), bool(info["success"])

    def slide(self, shift):
        model = self.env.model
        first = model.jnt_qposadr[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)][0]
        self.env.data.qpos[first : first + 2] += shift

    def demonstrate(self, rng, untidy, take):
        habits, steady_for = unsteady(rng, RATE), 0
        while True:
            action = np.clip(self.expert.get_action(self.seen.copy()), -1, 1)
            # The expert closes its fingers on the move, and would miss if it dawdled meanwhile.
            steady_for = RATE // 4 if action[3] != self.gripper else max(steady_for - 1, 0)
            pace, tremor = next(habits) if untidy and not steady_for else (1.0, 0.0)
            move = self.env.action_scale * pace * (action[:3] + 0.25 * tremor)
            yield np.r_[self.env.data.mocap_pos[0] + move, action[3]]


if __name__ == "__main__":
    main(Task, __doc__)
