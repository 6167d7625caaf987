from lerobot import Config, Device


class TeleoperatorConfig(Config):
    pass


def make_teleoperator_from_config(config):
    return Device(config)
