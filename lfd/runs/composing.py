"""The keys of a reproduction that change the skill itself: ``frames``, ``blend`` and ``chain``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import lfd
from lfd.primitives import MovementPrimitive
from lfd.runs.frames import Pose, build_scene
from lfd.runs.schema import FilePath, OneOrMore, Section


class Part(Section):
    """Another skill: a model file, or else the run's own, perhaps in another scene."""

    model: FilePath | None = None
    frames: dict[str, Pose] | None = None

    @classmethod
    def expand(cls, data: Any) -> Any:
        return {"model": data} if isinstance(data, str) else data

    def build(self, own: MovementPrimitive) -> MovementPrimitive:
        return _place(lfd.load_primitive(self.model) if self.model else own, self.frames)


class Blend(Section):
    """What to blend with. The run's own skill has the first weight."""

    skills: Annotated[list[Part], OneOrMore]
    weights: list[Any]


class Composition(Section):
    """A skill is placed, then blended, then followed by others."""

    frames: dict[str, Pose] | None = None
    blend: Blend | None = None
    chain: Annotated[list[Part] | None, OneOrMore] = None

    def composed(self, own: MovementPrimitive) -> MovementPrimitive:
        """The skill that the request is put to."""
        skill = _place(own, self.frames)
        if self.blend:
            others = [part.build(own) for part in self.blend.skills]
            skill = lfd.blend([skill, *others], self.blend.weights)
        return lfd.chain([skill, *(p.build(own) for p in self.chain)]) if self.chain else skill

    def models(self) -> list[Path]:
        """The model files that it reads."""
        parts = [*(self.blend.skills if self.blend else ()), *(self.chain or ())]
        return [Path(part.model) for part in parts if part.model]


def _place(skill: MovementPrimitive, frames: dict[str, Pose] | None) -> MovementPrimitive:
    return skill if frames is None else lfd.place(skill, build_scene(frames))
