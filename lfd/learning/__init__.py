"""Fitting, modes, frames and evaluation."""

from lfd.learning.evaluation import Scores, evaluate
from lfd.learning.fitting import fit
from lfd.learning.model_selection import compare

__all__ = ["Scores", "compare", "evaluate", "fit"]
