from .config import Config as Config
from .config import load_config as load_config
from .sweeping import Sweep as Sweep
from .sweeping import sweep as sweep
from .training import Run as Run
from .training import train as train
