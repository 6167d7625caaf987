from .evaluation import Scores as Scores
from .evaluation import evaluate as evaluate
from .fitting import fit as fit
from .model_selection import compare as compare
