from .scene_file import SceneFile as SceneFile
from .solver import Kinematics as Kinematics
