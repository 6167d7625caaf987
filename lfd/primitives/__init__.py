"""The backends and their model file."""

from lfd.primitives.backends import BACKENDS, backend
from lfd.primitives.covariance.estimation import VariationOptions
from lfd.primitives.dmp import DMP
from lfd.primitives.examples import Examples
from lfd.primitives.gmr import GMR
from lfd.primitives.gp import GP
from lfd.primitives.model_file import load_primitive, save_primitive
from lfd.primitives.primitive import Learned, MovementPrimitive, check_skill
from lfd.primitives.promp import ProMP

__all__ = [
    "BACKENDS",
    "DMP",
    "GMR",
    "GP",
    "Examples",
    "Learned",
    "MovementPrimitive",
    "ProMP",
    "VariationOptions",
    "backend",
    "check_skill",
    "load_primitive",
    "save_primitive",
]
