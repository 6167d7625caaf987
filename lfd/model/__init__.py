"""The fitted data: modes, their covariance factors, tangent spaces and spline paths."""

from lfd.model.mode import Mode, Observations, Prediction
from lfd.model.spline_path import SplinePath

__all__ = ["Mode", "Observations", "Prediction", "SplinePath"]
