"""The backends on one set of demos: their scores, and their skills side by side."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import lfd
from lfd.errors import LfdWarning
from lfd.learning import Scores, compare
from lfd.learning.model_selection import arguments_for
from lfd.learning.pipeline import Preparation, learn, prepare
from lfd.runs.model import Model
from lfd.runs.tables import SCORES, score_cells, write_table

RESULTS = ("compare.csv", "compare.png")
HEADER = ("rank", "method", *SCORES)


class Comparison(NamedTuple):
    """The backends' scores under a model's settings, the best first."""

    demos: lfd.Demonstrations
    model: Model
    ranking: list[Scores]

    @classmethod
    def of(cls, demos: lfd.Demonstrations, model: Model, methods: Sequence[str] | None) -> Self:
        return cls(
            demos, model, compare(demos, methods, **{"textbook": "both", **model.arguments()})
        )

    def rows(self) -> list[list[object]]:
        """The cells under ``HEADER``."""
        places = enumerate(self.ranking, 1)
        return [[place, scores.method, *score_cells(scores)] for place, scores in places]

    def save(self, path: Path) -> None:
        """Write the table to a CSV file, or else a picture of each backend's skill."""
        if path.suffix.lower() == ".csv":
            write_table(path, HEADER, self.rows())
        else:
            plot, shown = lfd.plotting.plot_comparison, self._skills()
            lfd.plotting.save_plot(path, plot, shown, demos=self.demos, align=self.model.align)

    def _skills(self) -> dict[str, lfd.MovementPrimitive]:
        """Each backend fitted to all the demos, under its place and its errors."""
        preparation, options = Preparation.split(self.model.arguments())
        skills = {}
        with warnings.catch_warnings(action="ignore", category=LfdWarning):  # compare has warned
            routes = prepare(self.demos, preparation)
            for place, scores in enumerate(self.ranking, 1):
                title = f"{place}. {scores.method}"
                if scores.n_folds:
                    title += f"\nerror {scores.error:.2%}, with via-points {scores.via_error:.2%}"
                own = arguments_for(scores, options)
                skills[title] = learn(routes, own.pop("method"), own)
        return skills
