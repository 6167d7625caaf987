"""The fitted data: modes, their covariance factors, tangent spaces and spline paths."""

from lfd.model.mode import Mode
from lfd.model.observations import Observations
from lfd.model.prediction import Prediction
from lfd.model.spline_path import SplinePath

__all__ = ["Mode", "Observations", "Prediction", "SplinePath"]
