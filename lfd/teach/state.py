"""All that Undo brings back: the demos, the skill and its setup. A state never changes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from lfd.errors import InfeasibleError, warn
from lfd.motion import Demonstrations
from lfd.primitives import BACKENDS
from lfd.teach.model_state import ModelState
from lfd.teach.planner import Motion
from lfd.teach.setup import Setup, read_entry
from lfd.teach.spaces import Space
from lfd.teach.storage import Demo, Opened
from lfd.teach.take import is_motionless
from lfd.teach.workcell import Workcell


@dataclass(frozen=True, eq=False)
class State:
    """A set of demos, and what has been made of it.

    Args:
        space: One for all states of the same set.
        model: ``None`` while no demo is used.
        folder: Where the set's takes lie, once it has any.
    """

    method: str
    setup: Setup
    demos: tuple[Demo, ...] = ()
    space: Space = field(default_factory=Space)
    model: ModelState | None = None
    folder: Path | None = None

    @classmethod
    def open(cls, opened: Opened, method: str, cell: Workcell) -> State:
        """With the objects where the demos had them, and whatever a config asks for."""
        if opened.config and opened.config.model.method.lower() in BACKENDS:
            method = opened.config.model.method.lower()
        demos = tuple(
            demo._replace(used=False)
            if demo.file and is_motionless(demo.trajectory, cell.gripper.channel)
            else demo
            for demo in opened.demos
        )
        state = cls(method, Setup(cell.cube_home, cell.target_home), demos, folder=opened.folder)
        if shown := [demo for demo in demos if demo.used] or demos:
            space = Space.of(Demonstrations(demo.trajectory for demo in shown), cell)
            state = replace(state, space=space).learn(cell)._fit_to_arm(cell)
        if state.model and opened.reproduction:
            state = replace(state, setup=read_entry(state.model, opened.reproduction, state.setup))
        return state

    @property
    def request(self) -> object:
        """What a player is planned for. It follows the objects, but no change of this."""
        return self.model, self.setup.vias, self.setup.obstacles

    def learn(self, cell: Workcell) -> State:
        """With the skill fitted anew to the demos that are used."""
        if not (used := [demo.trajectory for demo in self.demos if demo.used]):
            return replace(self, model=None)
        model = ModelState.learn(Demonstrations(used), self.method, self.space, cell)
        return replace(self, model=model)

    def keep_takes(self, later: State) -> State:
        """With the takes that a later state of the same set has gained, all left out."""
        if later.space is not self.space:
            return self
        gained = (demo._replace(used=False) for demo in later.demos[len(self.demos) :])
        return replace(self, demos=(*self.demos, *gained), folder=later.folder)

    def _fit_to_arm(self, cell: Workcell) -> State:
        if not self.model:
            return self
        state = replace(self, setup=self.setup.placing(self.model.usual_places()))
        if self.space.on_arm and not self.space.joints:
            try:
                Motion.find(self.model, state.setup)
            except InfeasibleError:  # poses from another robot may well be beyond this one's wrist
                warn("This arm cannot follow the demos, so it acts them out, pointing down.")
                return replace(state, space=replace(self.space, on_arm=False)).learn(cell)
        return state
