from lerobot import Config, Device


class RobotConfig(Config):
    pass


def make_robot_from_config(config):
    return Device(config)
