"""Demos, and the skill that was learned from them."""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from lfd.arrays import Array
from lfd.errors import LfdError, LfdWarning
from lfd.motion import Demonstrations, Frame, Trajectory
from lfd.primitives import MovementPrimitive
from lfd.runs.model import Model
from lfd.runs.schema import Section, dotted
from lfd.teach.spaces import MAX_POINTS, OBJECTS, Space, without_objects
from lfd.teach.workcell import HALF_CUBE, Point, Workcell

PHASE = np.linspace(0.0, 1.0, MAX_POINTS + 1)

_GRASP_FRAMES = {"cube": "grasp", "target": "release"}  # what frames="grasps" calls them

Kind = TypeVar("Kind", bound=Section)


@dataclass(frozen=True, eq=False)
class ModelState:
    """What was shown and what was learned.

    Args:
        section: The ``model`` section of a config that learns the skill from the demos.
    """

    demos: Demonstrations
    section: dict[str, Any]
    skill: MovementPrimitive
    space: Space
    cell: Workcell

    @classmethod
    def learn(cls, demos: Demonstrations, method: str, space: Space, cell: Workcell) -> ModelState:
        """Fit a skill. It follows the cube if the demos moved it, or grasp something as low."""
        section = {"method": method} | (robot_keys(cell) if space.joints else {})

        def fit(demos: Demonstrations, **more: Any) -> ModelState:
            skill = check(Model, section | more).fit(demos)
            return cls(demos, section | more, skill, space, cell)

        if space.on_arm and _moves_cube(demos):
            return fit(demos, frames={"start": "start"} | {name: f"{name}_*" for name in OBJECTS})
        plain = fit(without_objects(demos))
        if not (space.on_arm and plain._picks_from_table()):
            return plain
        # The warnings have been given. Demos that do not all grasp have no such frames.
        with warnings.catch_warnings(action="ignore", category=LfdWarning), suppress(LfdError):
            return fit(plain.demos, frames="grasps")
        return plain

    @property
    def frame_names(self) -> dict[str, str]:
        """The skill's frame for each of the cube and the target that it follows."""
        framing = self.skill.likeliest.framing
        names = _GRASP_FRAMES if self.section.get("frames") == "grasps" else {n: n for n in OBJECTS}
        return {key: name for key, name in names.items() if framing and name in framing.names}

    @cached_property
    def is_above_table(self) -> bool:
        """Whether the tool stays above the robot's base, where the page's table is."""
        return all(self.line(demo)[:, 2].min() > 0 for demo in self.demos)

    def usual_places(self) -> dict[str, Point]:
        """Where the objects that it follows stood in the demos, on average."""
        frames = self.frames({})
        return {key: self.cell.on_table(frames[n].origin) for key, n in self.frame_names.items()}

    def frames(self, places: dict[str, Point]) -> dict[str, Frame]:
        """The skill's scene, with objects at these places. A grasp keeps its height above one."""
        framing = self.skill.likeliest.framing
        frames = framing.frames if framing else {}
        for key, name in self.frame_names.items():
            if key in places:
                raised = 0.0 if name == key else frames[name].origin[2] - HALF_CUBE
                frames[name] = Frame(np.add(places[key], [0.0, 0.0, raised]))
        return frames

    def line(self, motion: Trajectory) -> Array:
        """A motion's path in the view, shape (n_points, 3)."""
        return self.space.line(motion, self.cell)

    def bands(self) -> list[tuple[Array, Array]]:
        """Each mode's mean in the view, (n, 3), and its covariance there, (n, 3, 3)."""
        bands, nudge = [], 1e-4 / self.space.scale
        for mode in self.skill.modes:
            learned = mode.predict(PHASE)
            mean, steps = self._points(learned.mean), nudge * np.eye(len(self.skill.channels))
            jacobian = np.stack([self._points(learned.mean + s) - mean for s in steps], 2) / nudge
            bands.append((mean, jacobian @ learned.covariance @ jacobian.swapaxes(1, 2)))
        return bands

    def _points(self, position: Array) -> Array:
        return self.space.points(self.skill.channels, position, self.cell)

    def _picks_from_table(self) -> bool:
        grasps = [each.middle for each in self.skill.keypoints if each.kind == "grasp"]
        if len(grasps) != 1 or self.cell.gripper.channel not in self.skill.channels:
            return False
        place = self._points(self.skill.predict(grasps).mean)[0]
        return bool(np.linalg.norm(place - self.cell.grip_point(self.cell.on_table(place))) < 0.025)


def robot_keys(cell: Workcell) -> dict[str, Any]:
    """The robot, as a config names it."""
    return {"robot": str(cell.kinematics.description.path), "tool": cell.kinematics.tool}


def check(kind: type[Kind], data: dict[str, Any]) -> Kind:
    """A section of a config. The page works through these, so that a saved one gives the same."""
    return kind.checked(data, lambda keys: dotted(keys) or "The page")


def _moves_cube(demos: Demonstrations) -> bool:
    if not {*OBJECTS["cube"], *OBJECTS["target"]} <= set(demos.channels):
        return False
    return any(np.ptp(d.position, axis=0).max() > HALF_CUBE for d in demos.select(OBJECTS["cube"]))
