from .discriminant import GaussianDiscriminant as GaussianDiscriminant
from .gaussian import Gaussian as Gaussian
from .mixture import GaussianMixture as GaussianMixture
from .process import GaussianProcess as GaussianProcess
