from .scene import SceneFile as SceneFile
from .solver import Kinematics as Kinematics
