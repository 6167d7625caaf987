"""One cell of a sweep: a skill's demos under one model, and its files."""

import hashlib
import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lfd import __version__
from lfd.errors import LfdError, LfdWarning, Part
from lfd.files import atomic
from lfd.learning import Scores
from lfd.motion import Demonstrations
from lfd.primitives import MovementPrimitive, save_primitive
from lfd.runs.folder import file_stem
from lfd.runs.model import Model


@dataclass(frozen=True)
class Cell:
    """What a cell was asked, and what came of it: ``scores`` and ``model``, or a ``failure``."""

    skill: str
    method: str
    options: dict[str, Any]
    scores: Scores | None = None
    model: Path | None = None
    failure: LfdError | None = None
    resumed: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        """The ``model`` section of a config that says the same."""
        return {"method": self.method, **self.options}

    @property
    def variant(self) -> str:
        """Its backend and options in a few words."""
        return " ".join([self.method, *(f"{key}={value}" for key, value in self.options.items())])

    def stem(self, data: str) -> str:
        """The name of its files, which changes with all that its results depend on."""
        asked = json.dumps([__version__, data, self.skill, self.settings], sort_keys=True)
        key = hashlib.sha256(asked.encode()).hexdigest()[:20]
        return f"{file_stem(self.skill)[:40]}-{self.method}-{key}"


def digest(demos: Demonstrations) -> str:
    """Of all that a fit sees of the demos, wherever they came from."""
    total = hashlib.sha256()
    for demo in demos:
        total.update(json.dumps([len(demo), demo.channels, sorted(demo.kinds.items())]).encode())
        total.update(demo.time.tobytes() + demo.position.tobytes())
    return total.hexdigest()


def work(
    demos: Demonstrations, settings: dict[str, Any]
) -> tuple[MovementPrimitive, Scores, list[Part]]:
    """What a worker does, and its warnings. It needs no disk in common with the sweep."""
    model = Model.checked(settings, lambda keys: str(keys[0]) if keys else "options")
    with warnings.catch_warnings(record=True, action="always", category=LfdWarning) as caught:
        skill = model.fit(demos)
    messages = (each.message for each in caught)
    notes: list[Part] = [m if isinstance(m, LfdWarning) else str(m) for m in messages]
    return skill, model.evaluate(demos, skill), notes


def store(path: Path, cell: Cell, skill: MovementPrimitive, scores: Scores) -> None:
    """Write the model file at ``path`` and then, beside it, the record that marks it as done."""
    save_primitive(skill, path)
    record = {"skill": cell.skill, "settings": cell.settings, "scores": scores._asdict()}
    with atomic(path.with_suffix(".json")) as scratch:
        scratch.write_text(json.dumps(record | {"sha256": _checksum(path)}, indent=2) + "\n")


def load_scores(path: Path) -> Scores | None:
    """The scores of the model file at ``path``, if both are as ``store`` left them."""
    try:
        record = json.loads(path.with_suffix(".json").read_bytes())
        return Scores(**record["scores"]) if record["sha256"] == _checksum(path) else None
    except (OSError, ValueError, TypeError, LookupError):
        return None


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
